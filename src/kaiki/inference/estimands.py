"""What is asked of a model over a grid of rows: average slopes, and contrasts of average means."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from operator import add, attrgetter
from typing import Any, NamedTuple

import numpy as np

from kaiki.data.table import Array, Column
from kaiki.design.frames import Frame, offset_in
from kaiki.design.layout import Layout
from kaiki.design.rows import Rows
from kaiki.errors import KaikiError
from kaiki.estimation.records import Equation, Regression
from kaiki.formula.syntax import Name, columns_in
from kaiki.formula.values import numbers
from kaiki.inference.absorbed_errors import AbsorbedGradients
from kaiki.inference.delta import Total, degrees_of_freedom, repeated, total_of_means, with_errors
from kaiki.inference.grid import CategoricalFocal, Focal, NumericFocal, held_at, with_values
from kaiki.inference.group_tables import slope_columns
from kaiki.inference.groups import EVERY_ROW, RowGroups, ValueGroups
from kaiki.likelihoods.links import Scale


class Effect(NamedTuple):
    """The slope of a focal column, or its move from the baseline to the `level` in that place.

    `mean` is the place among the likelihood's means. A ratio is given as its logarithm.
    """

    focal: Focal
    level: int | None
    mean: int
    group: int
    estimate: float
    error: float
    df: float


@dataclass(frozen=True, eq=False)
class Estimand:
    """Each focal column's effect, averaged over the rows of each group with some columns held `at` one value.

    With `ratio` it is a ratio of average means: against the baseline, or for one more unit.
    """

    focals: Sequence[Focal]
    at: Mapping[str, Column]
    ratio: bool = False
    by: ValueGroups = EVERY_ROW

    def estimate(self, regression: Regression, sample: Rows | None = None) -> list[Effect]:
        """In one pass, group by group."""
        model = regression.estimates
        absorbed = AbsorbedGradients.of(regression) if self.rests_on_absorbed(model.equation) else None
        counts, totals = (sample or regression.rows).sum(partial(self._totals, model.equation))
        found = [
            (focal, *contrast)
            for focal, own in zip(self.focals, totals, strict=True)
            for contrast in self._contrasts(own, counts)
            if contrast[0] or isinstance(focal, NumericFocal)
        ]
        if not found:
            return []
        # By [contrast, mean, group].
        values, gradients = (np.array([row[place] for row in found]) for place in (2, 3))
        gradients = gradients.reshape(values.size, -1)
        gradients, added = absorbed.split(gradients) if absorbed else (gradients, 0.0)
        estimates, errors = with_errors(model, values.ravel(), gradients)
        fields = np.broadcast_arrays(
            estimates, np.hypot(errors, np.sqrt(added)), degrees_of_freedom(model, gradients)
        )
        effects = [
            Effect(*found[contrast][:2], mean, group, *own)
            for (contrast, mean, group), own in zip(
                np.ndindex(values.shape), np.transpose(fields).tolist(), strict=True
            )
        ]
        return sorted(effects, key=attrgetter("group"))

    def rests_on_absorbed(self, equation: Equation) -> bool:
        """Whether its gradient has a part for each absorbed effect. They cancel in a difference of lines."""
        return equation.design.absorbs and (self.ratio or equation.likelihood.link.scale is not Scale.MEAN)

    def _totals(self, equation: Equation, frame: Frame) -> tuple[Array, tuple[tuple[Total, ...], ...]]:
        design, groups = equation.design, self.by.of(frame)
        if self.rests_on_absorbed(equation):
            groups = replace(
                groups, absorbed=list(zip(frame.groups, map(len, design.groupings), strict=True))
            )
        frame = held_at(design, frame, self.at)
        slopes = cache(partial(_SlopeSums, equation, frame, groups))

        def totals(focal: Focal) -> tuple[Total, ...]:
            if isinstance(focal, CategoricalFocal):
                return tuple(total_of_means(equation, own, groups) for own in focal.frames(design, frame))
            if not self.ratio:
                return (slopes().of(focal),)
            raised = with_values(
                design, frame, {focal.column: numbers(frame.table.columns[focal.column]) + 1}
            )
            return total_of_means(equation, frame, groups), total_of_means(equation, raised, groups)

        return groups.sums(repeated(np.ones(len(frame)), frame)), tuple(map(totals, self.focals))

    def _contrasts(
        self, totals: tuple[Total, ...], counts: Array
    ) -> Iterator[tuple[int | None, Array, Array]]:
        base, *others = totals
        if not others:
            yield None, base.value / counts, base.gradient / counts[:, None]
        for level, other in enumerate(others, 1):
            # The delta method knows nothing of the uncertainty in an estimate that is infinite.
            is_known = (other.at_limit == base.at_limit) & (base.at_limit < counts)
            trust = np.where(is_known, 1.0, np.nan)[..., None]
            if self.ratio:
                first = base.gradient / base.value[..., None]
                gradient = other.gradient / other.value[..., None] - first
                # Under a log link nearly all of it cancels, and rounding might seem not to be estimable.
                gradient[np.abs(gradient) < 1e-11 * np.abs(first)] = 0
                yield level, np.log(other.value / base.value), gradient * trust
            else:
                yield (
                    level,
                    (other.value - base.value) / counts,
                    (other.gradient - base.gradient) / counts[:, None] * trust,
                )


class _SlopeSums:
    """Σ ∂μ/∂v = Σₖ μₖ ∂ηₖ/∂v on one frame, for any column v, where μₖ is ∂μ/∂ηₖ.

    Its gradient in the coefficients of predictor l is Σₖ μₖₗ (∂ηₖ/∂v) xₗ + μₗ ∂xₗ/∂v.
    """

    def __init__(self, equation: Equation, frame: Frame, groups: RowGroups) -> None:
        self.equation, self.frame, self.groups = equation, frame, groups
        self.stack, etas = equation.etas(frame)
        likelihood, predictors = equation.likelihood, range(len(self.stack.blocks))
        slopes = likelihood.means(etas).slopes
        # Both by [predictor][mean].
        self.slopes = [[repeated(own[k], frame) for own in slopes] for k in predictors]
        self.seconds = [
            [[repeated(s, frame) for s in own] for own in likelihood.second_slopes(etas, k)]
            for k in predictors
        ]
        self.terms_of = [basis.layout.design.terms_by_column for basis, _ in equation.predictors.parts]
        self.slope_sums = [np.array([groups.sums(own) for own in each]) for each in self.slopes]
        self.second_sums = [
            np.array([groups.gradients(self.stack, own) for own in each]) for each in self.seconds
        ]

    def of(self, focal: NumericFocal) -> Total:
        values, gradients = zip(*(self._through(focal, k) for k in range(len(self.slopes))), strict=True)
        return Total(reduce(add, values), reduce(add, gradients), 0)

    def _through(self, focal: NumericFocal, k: int) -> tuple[Array, Array]:
        """One predictor's part in the sum and in its gradient."""
        basis, span = self.equation.predictors.parts[k]
        design = basis.layout.design
        places = self.terms_of[k].get(focal.column, [])
        columns = [span.start + column for place in places for column in design.spans[place]]
        terms, centred = tuple(design.terms[place] for place in places), self.equation.centred[columns]
        nodes = [design.variables[place].node for term in terms for place in term.variables]
        elsewhere = [*columns_in(*design.offsets), *slope_columns(design)]
        if len(nodes) == 1 and isinstance(nodes[0], Name) and focal.column not in elsewhere:
            value, gradient = centred[0] * self.slope_sums[k], centred[0] * self.second_sums[k]
            gradient[..., columns[0]] += self.slope_sums[k]
        else:
            layout = Layout(replace(design, terms=terms, intercept=False))
            rises, own = self._differences(focal, layout, centred, self.slopes[k])
            value = np.array([self.groups.sums(rises * slopes) for slopes in self.slopes[k]])
            gradient = np.array(
                [self.groups.gradients(self.stack, [s * rises for s in each]) for each in self.seconds[k]]
            )
            gradient[..., columns] += own
        is_infinite = self.equation.shown and np.isinf(self.equation.estimates[columns]).any()
        return value * np.nan if is_infinite else value, gradient

    def _differences(
        self, focal: NumericFocal, layout: Layout, coefficients: Array, slopes: list[Array]
    ) -> tuple[Array, Any]:
        """∂η/∂v and each Σ μₖ ∂x/∂v by central differences, in v's own terms so that no others swamp them."""
        values = numbers(self.frame.table.columns[focal.column])
        sides = [values + sign * focal.steps(values) for sign in (-1, 1)]
        widths = np.where(np.isnan(values), np.inf, sides[1] - sides[0])  # a missing value does not move
        try:
            low, high = (
                with_values(self.equation.design, self.frame, {focal.column: side}, hold_factors=True)
                for side in sides
            )
        except KaikiError:
            return widths * np.nan, np.nan  # sqrt(x) has no slope at 0
        below, above = layout.block(low), layout.block(high)
        rises = above.times(coefficients) - below.times(coefficients)
        if (offset := offset_in(layout.design, high)) is not None:
            rises += offset - offset_in(layout.design, low)
        if effects := self.equation.effects:
            rises += effects.layout.times(high, effects.values) - effects.layout.times(low, effects.values)
        weights, sums = (own / widths for own in slopes), self.groups.column_sums
        return rises / widths, [sums(above, own) - sums(below, own) for own in weights]
