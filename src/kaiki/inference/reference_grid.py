"""The reference grid: rows in which some columns vary, and the others are held or averaged over."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from math import prod
from typing import Any, NamedTuple

import numpy as np

from kaiki.data.source import InMemory, Origin
from kaiki.data.table import Array, Column, Sliceable
from kaiki.data.times import DURATION, on_clock
from kaiki.design.frames import Frame
from kaiki.errors import KaikiError
from kaiki.estimation.records import Estimates, Regression
from kaiki.formula.values import numbers
from kaiki.inference.averaging import GridMargins, Linearized, has_one_link
from kaiki.inference.balanced_grid import BalancedGrid, GridCells
from kaiki.inference.delta import degrees_of_freedom, mean_intervals, row_critical_values, unlinked
from kaiki.inference.distributions import critical_value
from kaiki.inference.grid import CategoricalFocal, focals_of
from kaiki.inference.new_rows import NewRows
from kaiki.inference.quoted import quoted_level
from kaiki.linalg.predictors import Stack

# The room for one averaged curve: the numbers in its gradients, and the cells of a model with several links.
_MOST_GRADIENT_CELLS, _MOST_CELLS = 20_000_000, 200_000


@dataclass(frozen=True, eq=False)
class Covariate:
    """A column of the data as numbers: its own, or each row's place among the `levels` of its focal."""

    name: str
    levels: CategoricalFocal | None = None
    clock: str | None = None

    @property
    def is_date(self) -> bool:
        return self.clock not in (None, DURATION)

    def encode(self, column: Column) -> Array:
        """The column as numbers."""
        return self.levels.places_of(column) if self.levels else np.asarray(numbers(column))

    def decode(self, values: Array) -> Column:
        """The column that those numbers stand for."""
        if self.levels is None:
            return on_clock(values, self.clock) if self.clock else values
        column: Column = self.levels.values[values.astype(np.intp)]
        return column

    def typical(self, values: Array, repeats: Array) -> float:
        """The commonest level, or the median."""
        if not (known := ~np.isnan(values)).any():
            return np.nan if self.levels is None else 0.0
        if self.levels is None:
            return float(np.quantile(values[known], 0.5, weights=repeats[known], method="inverted_cdf"))
        return float(np.bincount(values[known].astype(np.intp), repeats[known], 1).argmax())


def covariates_of(regression: Regression) -> dict[str, Covariate]:
    """Each column that a prediction needs, in the formula's order. Only levels cost a pass."""
    design = regression.estimates.design
    in_factors = {column for variable in design.variables if variable.levels for column in variable.columns}
    maybe = [name for name, kind in design.kinds.items() if name in in_factors or kind in ("text", "boolean")]
    focals = focals_of(regression.rows, maybe) if maybe else []
    levels = {f.column: f for f in focals if isinstance(f, CategoricalFocal) and f.variable is None}
    return {
        name: Covariate(name, levels.get(name), design.form(name) if kind == "date" else None)
        for name, kind in design.kinds.items()
    }


class MeanIntervals(NamedTuple):
    """By [category, row]. A row is estimable if it keeps the relations between the data's columns."""

    estimate: Array
    std_error: Array
    conf_low: Array
    conf_high: Array
    is_estimable: Array


class Mixture(NamedTuple):
    """The values of a covariate, each with its share of the rows."""

    values: Array
    shares: Array

    @classmethod
    def of(cls, column: Array, repeats: Array) -> "Mixture":
        counted = ~np.isnan(column) & (repeats > 0)
        values, codes = np.unique(column[counted], return_inverse=True)
        return cls(values, np.bincount(codes, repeats[counted]) / repeats[counted].sum())


@dataclass(frozen=True, eq=False)
class _ProportionalGrid(BalancedGrid):
    """Levels weigh by their shares. With equal weights, a rare level would pull a curve off the data."""

    mixtures: Mapping[str, Mixture]

    def cells(self, columns: Iterable[str], kept: Collection[str]) -> GridCells:
        places, weights = super().cells(columns, kept)
        for name in (name for name in places if name in self.mixtures):
            shares = self.mixtures[name].shares
            weights = weights * len(shares) * shares[places[name]]
        return GridCells(places, weights)


@dataclass(frozen=True, eq=False)
class ReferenceGrid:
    """Predictions at `size` rows whose covariates are as `varied` gives them, and else as `held` does.

    Both hold numbers as `Covariate.encode` gives them. A row that lacks a needed value has NaN means.
    """

    model: Estimates
    covariates: Mapping[str, Covariate]
    held: Mapping[str, float]

    def means(self, varied: Mapping[str, Array], size: int) -> Array:
        """By [category, row]."""
        predict = self.model.likelihood.predict
        return self._map(varied, size, lambda _, __, etas: np.array(predict(etas)), (1, self._categories))[
            0, ...
        ]

    def intervals(self, varied: Mapping[str, Array], size: int) -> MeanIntervals:
        """The means with their errors and limits, by the delta method."""
        equation, covariance, level = self.model.equation, self.model.covariance, quoted_level()
        assert covariance

        def fields(stack: Stack, etas: list[Any]) -> Array:
            critical = row_critical_values(
                self.model, level, stack, equation.likelihood.linked_means(etas)[1]
            )
            return mean_intervals(equation, covariance, critical, stack, etas)

        return self._intervals(varied, size, fields, self._categories)

    def pooled(self, varied: Mapping[str, Array], size: int, members: Array) -> MeanIntervals:
        """Sums p of the categories' probabilities, with limits from logit p ± z SE/(p(1 - p)).

        `members` is 1 at [sum, category] where the category is part of the sum.
        """
        from scipy.special import expit

        likelihood, covariance, level = self.model.likelihood, self.model.covariance, quoted_level()
        assert covariance

        def fields(stack: Stack, etas: list[Any]) -> Array:
            values, slopes = likelihood.means(etas)
            p, rest = members @ np.array(values), (1 - members) @ np.array(values)
            summed = [
                [sum(slopes[c][k] for c in own.nonzero()[0]) for k in range(len(etas))] for own in members
            ]
            error = np.where(p * rest > 0, np.sqrt(covariance.of_rows(stack, summed)), np.nan)
            critical = row_critical_values(self.model, level, stack, summed)
            logit, margin = np.log(p / rest), critical * error / (p * rest)
            return np.array([p, error, expit(logit - margin), expit(logit + margin)])

        return self._intervals(varied, size, fields, len(members))

    def averaged(
        self,
        varied: Mapping[str, Array],
        mixtures: Mapping[str, Mixture],
        held: MeanIntervals,
        members: Array | None = None,
    ) -> MeanIntervals | None:
        """The curve `held`, along the first of `varied`, averaged over the `mixtures` as adjusted means are.

        None if that is too large, or lacks a value that `held` has, as it does with an empty cell among
        the mixtures. `members` is that of `pooled`.
        """
        model, equation = self.model, self.model.equation
        cells = 0 if has_one_link(equation) else prod(len(own.values) for own in mixtures.values())
        if (
            equation.limits
            or held.estimate.size * len(equation.centred) > _MOST_GRADIENT_CELLS
            or held.estimate.shape[1] * cells > _MOST_CELLS
        ):
            return None
        needed = held.is_estimable
        if needed[0].sum() <= 1:  # the columns are collinear throughout, and the kept coefficients must serve
            model, needed = replace(model, equation=replace(equation, undetermined=None)), needed | True
        margins = GridMargins(self._with_mixtures(varied, mixtures), list(varied)[:1], [])
        try:
            linked = (margins.of_means if cells else margins.of_predictors)(model.equation)
        except KaikiError:  # the formula has no value at some combination, or those are too many
            return None
        linked = linked if members is None else _pooled(linked, members, equation.centred)
        critical = critical_value(quoted_level(), degrees_of_freedom(model, linked.flat))
        fields = unlinked(model.likelihood.mean_link, *linked.estimate(model), critical)
        fields = fields.reshape(4, *held.estimate.shape)
        is_lost = np.isfinite(held[:4]) & ~np.isfinite(fields) & needed
        return None if is_lost.any() else MeanIntervals(*fields, held.is_estimable)  # type: ignore[call-arg]

    def _with_mixtures(self, varied: Mapping[str, Array], mixtures: Mapping[str, Mixture]) -> BalancedGrid:
        values: dict[str, Any] = {
            **self.held,
            **{name: own.values for name, own in mixtures.items()},
            **varied,
        }
        axes = {
            name: CategoricalFocal(
                name, [""] * np.size(own), self.covariates[name].decode(np.atleast_1d(own))
            )
            for name, own in values.items()
        }
        return _ProportionalGrid(self.model.design, axes, frozenset(), {}, mixtures)

    def _intervals(
        self, varied: Mapping[str, Array], size: int, fields: Callable[[Stack, list[Any]], Array], count: int
    ) -> MeanIntervals:
        # A curve runs on through the gap between separated rows.
        judge = replace(self.model.equation, limits=())

        def task(_: Frame, stack: Stack, etas: list[Any]) -> Array:
            is_open = judge.is_undetermined(stack, etas) if judge.undetermined else False
            return np.array([*fields(stack, etas), np.broadcast_to(is_open, (count, len(stack)))])

        estimate, error, low, high, is_open = self._map(varied, size, task, (5, count))
        return MeanIntervals(estimate, error, low, high, is_open == 0)

    @property
    def _categories(self) -> int:
        return len(self.model.likelihood.categories) or 1

    def _map(
        self,
        varied: Mapping[str, Array],
        size: int,
        task: Callable[[Frame, Stack, list[Any]], Array],
        shape: tuple[int, int],
    ) -> Array:
        """By [field, category, row]."""
        columns: dict[str, Sliceable] = {
            name: covariate.decode(np.full(size, varied.get(name, self.held[name])))
            for name, covariate in self.covariates.items()
        }
        rows = NewRows(InMemory(columns, size, Origin()), {name: name for name in columns}, ())
        # These are not the user's rows, so those that cannot be estimated are marked and not warned of.
        equation = replace(self.model.equation, undetermined=None)
        return rows.map(equation, task, shape[0] * shape[1]).reshape(*shape, size)


def _pooled(logits: Linearized, members: Array, centred: Array) -> Linearized:
    """The logit of each sum P of probabilities p, whose gradient is Σ p(1 - p) ∇logit p / (P(1 - P))."""
    from scipy.special import expit

    each = expit(logits.gradients @ centred + logits.constants)
    p, rest = members @ each, (1 - members) @ each
    gradients = np.tensordot(members, logits.gradients * (each * (1 - each))[..., None], 1)
    gradients /= (p * rest)[..., None]
    return Linearized(gradients, np.log(p / rest) - gradients @ centred, is_linear=False)
