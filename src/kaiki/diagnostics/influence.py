"""What a fit says of each of its rows: residuals, leverage and Cook's distance."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kaiki.data.table import Array
from kaiki.design.block import Block
from kaiki.design.frames import Frame
from kaiki.diagnostics import deletion
from kaiki.errors import KaikiError
from kaiki.estimation.groups.solution import AbsorbedSolution, GroupedSolution
from kaiki.estimation.problem import Problem, weighted
from kaiki.estimation.records import Columns, Equation, Regression
from kaiki.inference.prediction import categories_at, checked_seed
from kaiki.likelihoods.family import TINY
from kaiki.likelihoods.likelihood import Likelihood
from kaiki.likelihoods.loss import Order
from kaiki.linalg.covariance import Covariance
from kaiki.messages import Message

RESIDUAL_KINDS = ("response", "deviance", "pearson", "quantile")


class _Once:
    """A cached property without a lock. In Python 3.11 the standard one makes all threads queue."""

    def __init__(self, compute: Callable[[Any], Array]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: object, owner: type) -> Array:
        value = vars(instance)[self.compute.__name__] = self.compute(instance)
        return value


@dataclass(frozen=True, eq=False)
class Influence:
    """Computes each row's diagnostics on a frame. It holds no rows, so it can be sent to where they are.

    θ and the gaps between thresholds are taken as known, and `inverse` and `rank` are without them.
    """

    equation: Equation
    problem: Problem
    working: Array
    inverse: Covariance
    dispersion: float
    rank: float
    #: Where there are groups, whose effects have a part in a leverage.
    grouped: GroupedSolution | None = None

    @classmethod
    def of(cls, regression: Regression) -> "Influence":
        model, solution = regression.estimates, regression.solution
        extra = solution.problem.predictors.extra
        inverse = deletion.holding_last(solution.inverse, extra)
        grouped, rank = solution if isinstance(solution, GroupedSolution) else None, model.rank - extra
        return cls(
            model.equation, solution.problem, solution.working, inverse, model.dispersion, rank, grouped
        )

    @property
    def coefficients(self) -> float:
        """`rank` without any absorbed effects."""
        return self.rank - (self.grouped.absorbed_rank if isinstance(self.grouped, AbsorbedSolution) else 0)

    def __call__(self, frame: Frame) -> "RowDiagnostics":
        return (JointDiagnostics if self.equation.likelihood.has_margins else RowDiagnostics)(self, frame)


class RowDiagnostics:
    """A frame's diagnostics, each computed on first use. A repeated row counts as one of its copies."""

    def __init__(self, influence: Influence, frame: Frame) -> None:
        self.influence, self.frame, self.likelihood = influence, frame, influence.equation.likelihood
        self.etas = influence.equation.etas(frame)[1]
        self.eta, self.fitted = self.etas[0], self.likelihood.predict(self.etas)[0]
        self.prior = 1.0 if frame.prior is None else frame.prior

    @_Once
    def response(self) -> Array:
        """y - μ."""
        return np.asarray(self.frame.y - self.fitted)

    @_Once
    def deviance(self) -> Array:
        """sign(y - μ) √(w d(y, μ))."""
        if self.likelihood.is_least_squares:
            return self.pearson
        unit = np.where(
            np.isinf(self.eta),
            0.0,
            self.likelihood.derivatives(self.frame.y, self.etas, Order.SCORE).deviance,
        )
        return np.asarray(np.sign(self.response) * np.sqrt(self.prior * np.maximum(unit, 0)))

    @_Once
    def pearson(self) -> Array:
        """(y - μ) √(w/V(μ))."""
        if self.likelihood.is_least_squares:
            return np.asarray(self.response * np.sqrt(self.prior))
        variance = np.where(
            np.isinf(self.eta), 1.0, self.likelihood.distribution(self.etas, 1.0, 1.0).variance
        )
        return np.asarray(self.response * np.sqrt(self.prior / np.maximum(variance, TINY)))

    @_Once
    def leverage(self) -> Array:
        """h = w x′(X′WX)⁻¹x, where X has any groups' columns too. NaN for very many absorbed effects."""
        hat = self._leverages.sum(axis=0)
        return np.where(hat > 1 - 1e-10, 1.0, hat)

    @property
    def coefficient_leverage(self) -> Array:
        """The part of the leverage that is not through the groups' effects."""
        return np.asarray(self._leverages[0] if self.influence.grouped else self.leverage)

    @_Once
    def _leverages(self) -> Array:
        influence, frame = self.influence, self.frame
        stack, _, information = influence.problem.informations(frame, influence.working)
        parts, weights = [influence.inverse.leverages(stack, information)], information[0, 0]
        if influence.grouped:
            # The intercept beside absorbed effects is only their average.
            shared = weights * influence.inverse.variances()[0] * influence.equation.design.absorbs
            parts = [parts[0] - shared, weights * influence.grouped.effect_variances(frame) + shared]
        return np.asarray(np.array(parts) / (1.0 if frame.frequency is None else frame.frequency))

    @_Once
    def std_residual(self) -> Array:
        """The deviance residual over √(φ(1 - h))."""
        return np.asarray(self.deviance / np.sqrt(self.influence.dispersion * self._room))

    @_Once
    def std_pearson(self) -> Array:
        """Pearson's residual over √(φ(1 - h))."""
        return np.asarray(self.pearson / np.sqrt(self.influence.dispersion * self._room))

    @_Once
    def cooks_distance(self) -> Array:
        """r² h / (φ p (1 - h)²), with Pearson's r."""
        scale = self.influence.dispersion * self.influence.rank
        return np.asarray((self.pearson / self._room) ** 2 * self.leverage / scale)

    @property
    def coefficient_distance(self) -> Array:
        """Cook's distance for the coefficients alone, without the move in the groups' own effects."""
        if not self.influence.grouped:
            return self.cooks_distance
        scale = self.influence.dispersion * self.influence.coefficients
        return np.asarray((self.pearson / self._room) ** 2 * self.coefficient_leverage / scale)

    @property
    def is_lone(self) -> Array:
        """Whether the row alone fixes a coefficient."""
        return np.asarray(self.leverage == 1)

    def outlyingness(self, rows: Array) -> tuple[Array, Array]:
        """For some rows: the standardized residual's size, and the share of Cook's distance to believe.

        Unlike the deviance residual, Pearson's overstates the pull of an event on a small mean.
        """
        return np.abs(self.std_residual[rows]), np.fmin((self.deviance[rows] / self.pearson[rows]) ** 2, 1)

    @_Once
    def repeats(self) -> Array:
        """How many times each row counts. A separated row has no residual, and does not."""
        finite, frequency = np.isfinite(self.eta), self.frame.frequency
        return finite.astype(float) if frequency is None else np.asarray(finite * frequency)

    @property
    def working(self) -> tuple[Block, Array, Array]:
        """For the first predictor: the working rows, and each one's weighted score and information."""
        stack, _, (_, scores, information) = self.influence.problem.derivatives(
            self.frame, self.influence.working
        )
        return stack.blocks[0], scores[0], information[0, 0]

    def quantile(self, seed: int = 0) -> Array:
        """Φ⁻¹(F(y)), which is standard normal under the model. For a count, F is drawn within its jump.

        The draw depends only on the seed and the row's position, not on how rows fall into blocks.
        """
        from scipy.special import ndtri

        frame, y = self.frame, self.frame.y
        dispersion, trials = self.influence.dispersion / self.prior, np.ones(len(y))
        if self.likelihood.models_events:
            sizes = self.prior if frame.trials is None else frame.trials
            trials = np.where(sizes == np.rint(sizes), sizes, trials)
            y = np.rint(y * trials)
        distribution = self.likelihood.distribution(self.etas, dispersion, trials)
        below = distribution.cdf(y)
        if self.likelihood.discrete:
            floor = distribution.cdf(y - 1)
            below = floor + (below - floor) * _uniforms(np.asarray(frame.table.positions), seed)
        return np.asarray(ndtri(np.clip(below, 1e-300, 1 - 2**-53)))

    @property
    def _room(self) -> Array:
        return np.where(self.leverage < 1, 1 - self.leverage, np.nan)


class JointDiagnostics(RowDiagnostics):
    """Those of a model with several linear predictors or thresholds. It has no deviance residual.

    With categories, `fitted` is the mean of their places, counted from 1.
    """

    def __init__(self, influence: Influence, frame: Frame) -> None:
        super().__init__(influence, frame)
        if self.likelihood.models_categories:
            self.fitted = np.arange(1.0, len(self.probabilities) + 1) @ self.probabilities

    @_Once
    def probabilities(self) -> Array:
        """By [category, row]."""
        return np.array(self.likelihood.predict(self.etas))

    @_Once
    def probability(self) -> Array:
        """That of the row's own category."""
        return np.asarray(self.probabilities[self.frame.y.astype(np.intp), np.arange(len(self.frame))])

    @_Once
    def likeliest(self) -> Array:
        """The place of the likeliest category."""
        return np.asarray(self.probabilities.argmax(axis=0))

    @_Once
    def response(self) -> Array:
        """y - μ, or by [category, row] 1(y = k) - pₖ."""
        if not self.likelihood.models_categories:
            return np.asarray(self.frame.y - self.fitted)
        return np.asarray((np.arange(len(self.probabilities))[:, None] == self.frame.y) - self.probabilities)

    @_Once
    def leverage(self) -> Array:
        """tr(WP), with the row's expected information W and the covariance P of its linear predictors."""
        return np.asarray(np.einsum("ikl,ikl->i", self._derivatives(Order.EXPECTED)[1], self._covariances))

    @_Once
    def cooks_distance(self) -> Array:
        """Δb′HΔb/p, for one Newton step without the row."""
        scores, information = self._derivatives(self.likelihood.reported_order)
        return deletion.deletion_distances(self._covariances, information, scores) / self.influence.rank

    @property
    def is_lone(self) -> Array:
        return np.asarray(np.isnan(self.cooks_distance))

    def outlyingness(self, rows: Array) -> tuple[Array, Array]:
        """The normal score with the response's two-sided tail, or with the chance of so rare a category."""
        from scipy.special import ndtri

        y = self.frame.y
        if has_an_order(self.likelihood):
            cdf = self.likelihood.distribution(self.etas, 1.0, 1.0).cdf
            tail = np.minimum(cdf(y), 1 - cdf(y - 1))
        else:
            tail = (self.probabilities * (self.probabilities <= self.probability)).sum(axis=0) / 2
        return -ndtri(np.clip(tail[rows], 1e-300, 0.5)), np.ones(len(rows))

    @_Once
    def _covariances(self) -> Array:
        stack = self.influence.problem.predictors.stack(self.frame)
        return deletion.predictor_covariances(self.influence.inverse, stack)

    def _derivatives(self, order: Order) -> tuple[Array, Array]:
        """The scores and the information of one copy of each row, with the rows first."""
        _, scores, information = weighted(
            self.likelihood.derivatives(self.frame.y, self.etas, order), self.frame.prior
        )
        own = np.transpose(scores[: len(self.likelihood.formulas)])
        return own, deletion.by_row(information, self._covariances)


def has_an_order(likelihood: Likelihood) -> bool:
    """Whether one response can be called greater than another."""
    return likelihood.is_ordered or not likelihood.models_categories


class InfluentialRow(NamedTuple):
    """A row's Cook's distance, where the user finds it, and whatever else was noted of it."""

    distance: float
    row: Message
    values: Array = np.empty(0)


class MostInfluential:
    """The `most` rows with the largest Cook's distances, the largest first."""

    def __init__(self, rows: list[InfluentialRow], most: int) -> None:
        self.rows, self.most = sorted(rows, key=lambda row: -row.distance)[:most], most

    def __add__(self, other: "MostInfluential") -> "MostInfluential":
        return MostInfluential(self.rows + other.rows, self.most)


def residuals(regression: Regression, kind: str, seed: int) -> Array:
    """A residual for each input row."""
    kind = str(kind).lower()
    if kind not in RESIDUAL_KINDS:
        raise KaikiError(
            'There are no "{kind}" residuals. Use one of {kinds}.', kind=kind, kinds=RESIDUAL_KINDS
        )
    likelihood = regression.estimates.likelihood
    _require_defined(kind, likelihood)
    width = len(likelihood.categories) if kind == "response" and likelihood.models_categories else 1
    influence, seed = (
        Influence.of(regression),
        int(np.random.default_rng(checked_seed(seed)).integers(1 << 62)),
    )
    values = regression.rows.per_row(
        lambda f: influence(f).quantile(seed) if kind == "quantile" else getattr(influence(f), kind), width
    )
    return np.asarray(values[0] if width == 1 else values.T)


def _require_defined(kind: str, likelihood: Likelihood) -> None:
    if kind == "quantile" and not has_an_order(likelihood):
        raise KaikiError(
            'Quantile residuals need an order, and these categories have none. Use "response", which has '
            "a column for each category."
        )
    if kind in ("deviance", "pearson") and likelihood.models_categories:
        raise KaikiError(
            'Categories have no mean for a "{kind}" residual to be measured from. '
            "The kinds that they have: {kinds}.",
            kind=kind,
            kinds=["response", "quantile"][: 1 + likelihood.is_ordered],
        )
    if kind == "deviance" and likelihood.models_zeros:
        raise KaikiError(
            "A model with a part for the zeros has no saturated model, and so no deviance residuals. "
            'Use "pearson" or "quantile".'
        )


def augment(regression: Regression) -> Columns:
    """The diagnostics of each input row, as far as the model defines them."""
    influence, likelihood = Influence.of(regression), regression.estimates.likelihood
    names: tuple[str, ...] = (
        *(("likeliest", "probability") if likelihood.models_categories else ("fitted", "residual")),
        *(() if likelihood.has_margins else ("std_residual",)),
        "leverage",
        "cooks_distance",
    )
    if not regression.estimates.spec.has_tests:  # the others rest on the covariance
        names = names[:2]

    def task(frame: Frame) -> Array:
        values = influence(frame)
        return np.array([getattr(values, "response" if name == "residual" else name) for name in names])

    columns = dict(zip(names, regression.rows.per_row(task, len(names)), strict=True))
    if likelihood.models_categories:
        columns["likeliest"] = categories_at(likelihood, columns["likeliest"])
    return columns


def _uniforms(positions: Array, seed: int) -> Array:
    """The seed's random stream, read at the given positions."""
    first = int(positions.min())
    stream = np.random.PCG64(seed).advance(first)
    return np.asarray(np.random.Generator(stream).random(int(positions.max()) - first + 1)[positions - first])
