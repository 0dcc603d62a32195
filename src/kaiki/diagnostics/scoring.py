"""How well a model predicts responses that it was not fitted on. Each score is a mean weighted by w."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from kaiki.data.sums import weighted_sum
from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.diagnostics.observed import ObservedRows
from kaiki.diagnostics.ranking import Ranking, area_under_curve, in_order
from kaiki.estimation.records import Columns, Estimates
from kaiki.inference.new_rows import NewRows
from kaiki.likelihoods.likelihood import FAR, Likelihood
from kaiki.likelihoods.loss import Order, Totals
from kaiki.messages import Message
from kaiki.notes import Note, silenced, warn

# Of categories this near in probability the first is the likeliest, so that no rounding error decides.
_TIED = 1e-7


class Tally(NamedTuple):
    """Sums over some rows. `extreme` counts those that were ruled out, or else held within bounds."""

    nobs: float
    weight: float
    #: Σ w · loss, by the score's name. That of "rmse" is the squared error.
    losses: dict[str, float]
    extreme: float
    ranking: Ranking | None


class Bounds(NamedTuple):
    """The least probability, and the least and the greatest mean, that stand in for a limit."""

    chance: float
    low: float
    high: float

    @staticmethod
    def of(likelihood: Likelihood, totals: Totals) -> "Bounds":
        """What n rows have never shown is given the chance 1/2n, as if half a row had shown it."""
        chance = 0.5 / max(totals.count, totals.weight)
        if likelihood.models_events:
            return Bounds(chance, chance, 1 - chance)
        low = max(totals.y_range[0], chance * totals.y_mean if likelihood.mean_range[0] == 0 else -np.inf)
        return Bounds(chance, low, totals.y_range[1])


@dataclass(frozen=True)
class Scorer:
    """Tallies a block of rows. Without `bounds`, a response that the model rules out has infinite deviance.

    The ranking keeps `room` scores, from those `above` one. `places` are those of the likelihood's categories
    among the responses', if it lacks some.
    """

    likelihood: Likelihood
    room: int
    above: float | None = None
    bounds: Bounds | None = None
    places: Array | None = None

    def __call__(self, frame: Frame, etas: list[Any]) -> Tally:
        likelihood, y, weight = self.likelihood, frame.y, frame.weight
        ranking = None
        if likelihood.models_categories:
            losses, extreme = self._of_categories(y.astype(np.intp), etas)
        else:
            mean, deviance, extreme = (self._of_parts if likelihood.has_margins else self._of_one_mean)(
                y, etas
            )
            errors = y - mean
            losses = {"deviance": deviance, "rmse": errors * errors, "mae": np.abs(errors)}
            if likelihood.models_events:
                losses["brier"] = losses["rmse"] + y * (1 - y)  # over the single trials
                ranking = Ranking.of(rising(likelihood) * etas[0], y, weight, self.room, self.above)
        ones = np.ones(len(y))
        return Tally(
            weighted_sum(ones, frame.frequency),
            weighted_sum(ones, weight),
            {name: weighted_sum(values, weight) for name, values in losses.items()},
            weighted_sum(1.0 * extreme, frame.frequency) if extreme.any() else 0.0,
            ranking,
        )

    def _of_one_mean(self, y: Array, etas: list[Any]) -> tuple[Array, Array, Array]:
        likelihood, eta = self.likelihood, etas[0]
        low, high = likelihood.eta_range
        beyond = ~((low < eta) & (eta < high))
        if is_beyond := beyond.any():
            ends = likelihood.link.inverse(np.clip(eta, low, high))
            if self.bounds:
                eta = np.where(beyond, likelihood.link.link(np.clip(ends, *self.bounds[1:])), eta)
        etas = [eta, *etas[1:]]
        mean, deviance = likelihood.predict(etas)[0], likelihood.derivatives(y, etas, Order.SCORE).deviance
        if self.bounds or not is_beyond:
            return mean, deviance, beyond
        wrong = beyond & (y != ends)
        return mean, np.where(wrong, np.inf, np.where(beyond, 0.0, deviance)), wrong

    def _of_parts(self, y: Array, etas: list[Any]) -> tuple[Array, Array, Array]:
        """An η at its limit is only far out. A response is ruled out if going farther makes it worse."""
        likelihood = self.likelihood
        mean, deviance = likelihood.predict(etas)[0], likelihood.derivatives(y, etas, Order.SCORE).deviance
        if (ruled_out := ~(deviance < FAR)).any():
            farther = [eta + np.sign(eta) * 50 * (np.abs(eta) > FAR / 2) for eta in etas]
            ruled_out &= ~(np.abs(likelihood.derivatives(y, farther, Order.SCORE).deviance - deviance) < 1)
        if self.bounds:
            mean = np.where(mean < 1e100, mean, self.bounds.high)
        return mean, np.where(ruled_out, self._worst, deviance), ruled_out

    def _of_categories(self, y: Array, etas: list[Any]) -> tuple[dict[str, Array], Array]:
        """Brier's score is Σₖ (pₖ - 1(y = k))², from 0 to 2."""
        chances = np.array(self.likelihood.predict(etas))
        is_own = (np.arange(len(chances)) if self.places is None else self.places)[:, None] == y
        own = (chances * is_own).sum(axis=0)
        likeliest = (chances >= chances.max(axis=0) - _TIED).argmax(axis=0)
        losses = {
            "deviance": np.where(own > 0, -2 * np.log(own), self._worst),
            "brier": np.square(chances - is_own).sum(axis=0) + ~is_own.any(axis=0),
            "accuracy": 1.0 * is_own[likeliest, np.arange(len(y))],
        }
        return losses, ~(own > 0)

    @property
    def _worst(self) -> float:
        return -2 * float(np.log(self.bounds.chance)) if self.bounds else np.inf


def rising(likelihood: Likelihood) -> float:
    """1 if a probability rises with η, else -1."""
    link = likelihood.link
    return float(np.sign(link.derivative(link.link(np.array([0.5]))))[0])


def means_of(tally: Tally, beyond: Callable[[float], Tally]) -> dict[str, float]:
    """The scores in the order of their columns, with "rmse" still squared.

    `beyond` tallies the same rows again, with the ranking from above a score.
    """
    means = {name: total / tally.weight for name, total in tally.losses.items()}
    if tally.ranking is None:
        return means

    def ranking(above: float) -> Ranking:
        with silenced():
            found = beyond(above).ranking
        assert found
        return found

    brier = means.pop("brier")
    return means | {"auc": area_under_curve(in_order(tally.ranking, ranking)), "brier": brier}


def score(model: Estimates, rows: NewRows) -> Columns:
    """One row of scores."""
    observed = ObservedRows(model, rows)
    scorer = Scorer(model.likelihood, observed.room)
    tally = observed.sum(scorer)
    means = means_of(tally, lambda above: observed.sum(replace(scorer, above=above)))
    if "rmse" in means:
        means["rmse"] **= 0.5
    if tally.extreme:
        message = Message(
            "The deviance is infinite: the model rules out the response in {count} of these rows, as a "
            "separated fit can.",
            count=tally.extreme,
        )
        warn([Note("ruled_out", message, warning=True)])
    if np.isnan(means.get("auc", 0)):
        message = Message("There is no AUC, as that needs both events and non-events.")
        warn([Note("no_auc", message, warning=True)])
    return {"nobs": [int(tally.nobs)]} | {name: [value] for name, value in means.items()}
