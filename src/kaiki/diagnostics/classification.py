"""How well a fit tells events from non-events, and whether its probabilities come true."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from kaiki.data.by_key import ByKey
from kaiki.data.table import Array
from kaiki.data.threads import Arithmetic
from kaiki.design.frames import Frame
from kaiki.diagnostics.bins import FittedValueBins
from kaiki.diagnostics.category_groups import CategoryGroups
from kaiki.diagnostics.observed import ObservedRows
from kaiki.diagnostics.ranking import Ranking, Ranks, area_under_curve, in_order
from kaiki.diagnostics.scoring import rising
from kaiki.errors import KaikiError
from kaiki.estimation.records import Estimates, Regression
from kaiki.inference.distributions import critical_value
from kaiki.inference.new_rows import NewRows
from kaiki.inference.quoted import quoted_level
from kaiki.likelihoods.likelihood import Likelihood
from kaiki.notes import silenced

EXACT_ROWS = 100_000
CALIBRATION_BINS = 10
_CURVE_POINTS = 1000
_Reader: TypeAlias = Callable[[Frame, list[Any]], tuple[Array, Array]]


@dataclass(frozen=True, eq=False)
class Calibration:
    """Bins of about equal weight, in rising order of the fitted probability. Ties stay together."""

    #: The mean fitted probability.
    predicted: Array
    #: The share of events.
    observed: Array
    #: The trials: the sum of the rows' weights.
    size: Array

    @property
    def limits(self) -> tuple[Array, Array]:
        """Wilson's interval for each share: (p + z²/2n ± z √(p(1 - p)/n + z²/4n²)) / (1 + z²/n)."""
        share, spread = self.observed, critical_value(quoted_level(), np.inf) ** 2 / self.size
        centre, margin = share + spread / 2, np.sqrt(spread * share * (1 - share) + spread**2 / 4)
        return (centre - margin) / (1 + spread), (centre + margin) / (1 + spread)


@dataclass(frozen=True, eq=False)
class Lift:
    """What is gained by taking the rows in falling order of their probability."""

    #: The share of the trials that have been taken, up to 1.
    share: Array
    #: The share of all the events that are among them.
    gain: Array

    @property
    def lift(self) -> Array:
        """Their rate of events over that of all the rows."""
        return np.asarray(self.gain / self.share)

    def at(self, shares: Array) -> "Lift":
        """At other shares. Tied rows are taken in no order, so the gain is linear between its points."""
        return Lift(shares, np.interp(shares, np.append(0, self.share), np.append(0, self.gain)))


@dataclass(frozen=True, eq=False)
class Classification:
    """The ROC curve from (0, 0) to (1, 1), the area under it, and the calibration.

    The rates and the area are NaN if there are no events or nothing else.
    """

    false_positive_rate: Array
    true_positive_rate: Array
    auc: float
    calibration: Calibration

    @property
    def lift(self) -> Lift:
        """At each point of the ROC curve but the first."""
        rate = np.average(self.calibration.observed, weights=self.calibration.size)
        share = rate * self.true_positive_rate + (1 - rate) * self.false_positive_rate
        return Lift(share[share > 0], self.true_positive_rate[share > 0])


@Arithmetic()
def classification(regression: Regression) -> Classification:
    """AUC = P(an event has a higher fitted probability than a non-event), with ties counting half.

    It is exact for up to `EXACT_ROWS` rows. Beyond that, rows in the same narrow bin count as ties.
    """
    equation = regression.estimates.equation
    _require_events(equation.likelihood)
    by_mean = FittedValueBins.of(regression, EXACT_ROWS)

    def task(frame: Frame) -> ByKey:
        etas = equation.etas(frame)[1]
        columns = (frame.y, 1 - frame.y, equation.likelihood.predict(etas)[0])
        return by_mean.sums(etas[0], *(c if frame.weight is None else c * frame.weight for c in columns))

    return _classification(*regression.rows.sum(task).totals()[1])


@Arithmetic()
def classification_by_group(regression: Regression, groups: CategoryGroups) -> list[Classification]:
    """The same for each group of a response's categories, against all the others."""
    equation, totals = regression.estimates.equation, regression.rows.totals
    logit = equation.likelihood.mean_link.link
    bins = [FittedValueBins(c, 1.0, totals.rows <= EXACT_ROWS) for c in logit(groups.members @ totals.shares)]

    def task(frame: Frame) -> tuple[ByKey, ...]:
        weight = 1.0 if frame.weight is None else frame.weight
        fitted = np.minimum(
            groups.members @ np.array(equation.likelihood.predict(equation.etas(frame)[1])), 1
        )
        return tuple(
            own.sums(logit(p), weight * y, weight * (1 - y), weight * p)
            for own, y, p in zip(bins, groups.observed(frame.y), fitted, strict=True)
        )

    return [_classification(*sums.totals()[1]) for sums in regression.rows.sum(task)]


@Arithmetic()
def new_classification(model: Estimates, rows: NewRows) -> Classification:
    """`classification` of new rows, which were opened with `scored_columns`. Its AUC is always exact."""
    _require_events(model.likelihood)
    sign, link = rising(model.likelihood), model.likelihood.link
    return _of_new_rows(
        ObservedRows(model, rows), partial(_by_eta, sign), lambda key: link.inverse(sign * key)
    )


@Arithmetic()
def new_classification_by_group(
    model: Estimates, rows: NewRows, groups: CategoryGroups
) -> list[Classification]:
    """`classification_by_group` of new rows."""
    observed = ObservedRows(model, rows)
    found: list[Classification] = []
    for members in groups.members:
        with silenced() if found else nullcontext():
            found.append(_of_new_rows(observed, partial(_by_chance, model.likelihood, members), np.asarray))
    return found


def _by_eta(sign: float, frame: Frame, etas: list[Any]) -> tuple[Array, Array]:
    return sign * etas[0], frame.y


def _by_chance(likelihood: Likelihood, members: Array, frame: Frame, etas: list[Any]) -> tuple[Array, Array]:
    return np.minimum(members @ np.array(likelihood.predict(etas)), 1), members[frame.y.astype(np.intp)]


def _ranking(read: _Reader, room: int, above: float | None, frame: Frame, etas: list[Any]) -> Ranking:
    return Ranking.of(*read(frame, etas), frame.weight, room, above)


def _of_new_rows(rows: ObservedRows, read: _Reader, chance: Callable[[Array], Array]) -> Classification:
    """`read` gives each row's score and its share of events, and `chance` is the probability at a score."""
    task, thinned = partial(_ranking, read, rows.room), []

    def beyond(above: float) -> Ranking:
        with silenced():
            return rows.sum(partial(task, above))

    def noted(ranks: Ranks) -> Ranks:
        sums = [ranks.events, ranks.others, (ranks.events + ranks.others) * chance(ranks.scores)]
        firsts = np.arange(0, len(ranks.scores), len(ranks.scores) // EXACT_ROWS + 1)
        thinned.append(np.add.reduceat(sums, firsts, axis=1))
        return ranks

    auc = area_under_curve(map(noted, in_order(rows.sum(partial(task, None)), beyond)))
    return replace(_classification(*np.hstack(thinned)), auc=auc)


def _require_events(likelihood: Likelihood) -> None:
    if not likelihood.models_events:
        raise KaikiError(
            "ROC curves and calibration are for the binomial family, and this model is {family}.",
            family=likelihood.name,
        )


def _classification(events: Array, others: Array, expected: Array) -> Classification:
    """From the weights at each score, in rising order, and their sum times the probability."""
    false, true = (np.append(0.0, counts[::-1].cumsum()) for counts in (others, events))
    false, true = false / false[-1], true / true[-1]
    shown = _corners(false + true)
    auc = float(np.trapezoid(true, false))
    return Classification(false[shown], true[shown], auc, _calibration(events, events + others, expected))


def _corners(distance: Array) -> Array:
    """The places of enough points to draw the curve, given how far along it each one lies."""
    if len(distance) <= _CURVE_POINTS or np.isnan(distance[-1]):
        return np.arange(min(len(distance), _CURVE_POINTS))
    after = np.searchsorted(distance, np.linspace(0, 2, _CURVE_POINTS // 2))
    return np.unique(np.concatenate([np.maximum(after - 1, 0), after]))


def _calibration(events: Array, sizes: Array, expected: Array) -> Calibration:
    middles = (sizes.cumsum() - sizes / 2) / sizes.sum()
    bins = np.minimum(middles * CALIBRATION_BINS + 1e-9, CALIBRATION_BINS - 1).astype(np.intp)
    events, sizes, expected = ByKey(bins, np.array([events, sizes, expected])).totals()[1]
    return Calibration(expected / sizes, events / sizes, sizes)
