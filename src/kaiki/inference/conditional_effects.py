"""Effects that no average describes: those that depend on other columns, and those that bend."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, product
from math import floor, log10, prod
from typing import NamedTuple

import numpy as np

from kaiki.data.sums import Extent
from kaiki.data.table import Array, Column, label_text
from kaiki.design.frames import Frame, Recipe
from kaiki.design.ranges import ColumnSpans
from kaiki.design.rows import Rows, evenly_spread
from kaiki.estimation.records import Equation, Regression
from kaiki.formula.values import numbers
from kaiki.inference.delta import MAX_GRADIENT_CELLS, repeated
from kaiki.inference.estimands import Estimand
from kaiki.inference.grid import CategoricalFocal, Focal, NumericFocal, described, held_at
from kaiki.inference.groups import EVERY_ROW, ValueGroups, grouping
from kaiki.inference.intervals import IntervalEstimate, effect_intervals

MOST_CONDITIONS = 200
MOST_COURSES = 6
MOST_STRETCHES = 8
_MOST_POINTS, _MOST_MEANS = 9, 4
# A curve's turns are sought on this many rows of each group. Its rises and falls are measured on all.
_TRACING_ROWS, _GRID = 300, 25


class Setting(NamedTuple):
    """A moderator at one of its levels, or at a number."""

    column: str
    value: str | float


class ConditionalEffect(NamedTuple):
    """A slope for one unit, or the difference at a `level`, in each of the model's means."""

    settings: list[Setting]
    level: int | None
    by_category: list[IntervalEstimate]


class Stretch(NamedTuple):
    """The change in a mean between two values of a column."""

    start: float
    stop: float
    change: IntervalEstimate


class Course(NamedTuple):
    """One mean along a column's range, cut at its `turns`. One that has none is cut in the middle."""

    settings: list[Setting]
    mean: int
    turns: list[float]
    stretches: list[Stretch]


@dataclass(frozen=True, eq=False)
class Conditions:
    """The groups of the categorical moderators, each at every one of the numeric ones' `points`."""

    groups: ValueGroups
    points: list[dict[str, float]]

    @staticmethod
    def of(rows: Rows, moderators: Sequence[str], bent: Sequence[str]) -> "Conditions | None":
        """None if there are too many. A number that is `bent` is taken at its mean too."""
        focals = described(rows, list(moderators)).values()
        numeric = [own for own in focals if isinstance(own, NumericFocal) and not own.pair]
        names = [own.column for own in numeric]
        limits = rows.sum(partial(ColumnSpans.of, names)).limits(names) if names else {}
        values = {f.column: _low_and_high(f, limits[f.column], f.column in bent) for f in numeric}
        points = prod(map(len, values.values()))
        cells = prod(len(own.names) for own in focals if isinstance(own, CategoricalFocal))
        if points > _MOST_POINTS or points * cells > MOST_CONDITIONS:
            return None
        groups = grouping(rows, [name for name in moderators if name not in values])
        return Conditions(groups, [dict(zip(values, own, strict=True)) for own in product(*values.values())])

    def __len__(self) -> int:
        return len(self.groups) * len(self.points)

    def settings(self, group: int, point: dict[str, float]) -> list[Setting]:
        labels = self.groups.labels.items()
        levels = [
            Setting(name, "NA" if own[group] is None else label_text(own[group])) for name, own in labels
        ]
        return [*levels, *(Setting(*own) for own in point.items())]


UNCONDITIONAL = Conditions(EVERY_ROW, [{}])


def _low_and_high(focal: NumericFocal, limits: tuple[float, float], with_mean: bool) -> list[float]:
    """A standard deviation either side of the mean, rounded, and never outside the data."""
    steps = np.array([-1.0, 0.0, 1.0] if with_mean else [-1.0, 1.0])
    values = np.round(focal.mean + steps * focal.sd, 1 - floor(log10(focal.sd)))
    return list(dict.fromkeys(np.clip(values, *limits).tolist()))


def conditional_effects(
    regression: Regression, rows: Rows, focal: Focal, conditions: Conditions
) -> list[ConditionalEffect]:
    """As `effects(by=, at=)` gives them, level by level. One pass for each point."""
    found: list[ConditionalEffect] = []
    for point in conditions.points if _has_room(regression, len(conditions.groups)) else ():
        effects = Estimand([focal], _columns(point), by=conditions.groups).estimate(regression, rows)
        for effect, interval in zip(effects, effect_intervals(effects), strict=True):
            if effect.mean == 0:
                found.append(ConditionalEffect(conditions.settings(effect.group, point), effect.level, []))
            found[-1].by_category.append(interval)
    return sorted(found, key=lambda own: own.level or 0)


def courses(regression: Regression, rows: Rows, column: str, conditions: Conditions) -> list[Course]:
    """Each group's, within its own range. Of several means, those that move the most come first."""
    equation, groups = regression.estimates.equation, conditions.groups
    counts, extent = rows.sum(partial(_extents, column, groups))
    samples = rows.sum(partial(_thinned, rows.recipe, groups, _TRACING_ROWS / counts))
    found: list[tuple[float, Course]] = []
    for point, (group, frames) in product(conditions.points, sorted(samples.items())):
        low, high = float(extent.low[group]), float(extent.high[group])
        if not low < high:
            continue
        curve = partial(_mean_at, equation, frames, column, point)
        grid = _grid(low, high, np.concatenate([numbers(own.table.columns[column]) for own in frames]))
        heights = np.array([curve(value) for value in grid.tolist()]).T
        travel = np.abs(np.diff(heights)).sum(axis=1)
        # The highest of ordered categories follows η, and so stands for them all.
        means = [len(heights) - 1] if equation.likelihood.is_ordered else np.argsort(-travel).tolist()
        for mean in (own for own in means[:_MOST_MEANS] if np.isfinite(travel[own])):
            turns = list(_turns(curve, mean, grid, heights[mean]))
            ends = list(pairwise([low, *(turns or [(low + high) / 2]), high]))[:MOST_STRETCHES]
            focals = [CategoricalFocal(column, ["start", "stop"], np.array(own)) for own in ends]
            effects = Estimand(focals, _columns(point), by=groups).estimate(regression, rows)
            changes = effect_intervals([own for own in effects if (own.group, own.mean) == (group, mean)])
            stretches = [Stretch(*own, change) for own, change in zip(ends, changes, strict=True)]
            found.append((travel[mean], Course(conditions.settings(group, point), mean, turns, stretches)))
    moved = {own.mean: sum(size for size, other in found if other.mean == own.mean) for _, own in found}
    return sorted((own for _, own in found), key=lambda own: (-moved[own.mean], own.mean))


def _has_room(regression: Regression, groups: int) -> bool:
    """A gradient may have a part for every absorbed effect."""
    equation = regression.estimates.equation
    absorbed = sum(map(len, equation.design.groupings)) * Estimand([], {}).rests_on_absorbed(equation)
    means = len(equation.likelihood.categories) or 1
    return groups * means * (len(equation.centred) + absorbed) <= MAX_GRADIENT_CELLS // 10


def _columns(point: dict[str, float]) -> dict[str, Column]:
    return {name: np.array([value]) for name, value in point.items()}


def _extents(column: str, groups: ValueGroups, frame: Frame) -> tuple[Array, Extent]:
    codes, values = groups.of(frame).codes, numbers(frame.table.columns[column])
    extent = Extent(np.full(len(groups), np.inf), np.full(len(groups), -np.inf))
    np.fmin.at(extent.low, codes, values)
    np.fmax.at(extent.high, codes, values)
    return np.bincount(codes, minlength=len(groups)), extent


def _thinned(recipe: Recipe, groups: ValueGroups, shares: Array, frame: Frame) -> dict[int, list[Frame]]:
    codes = groups.of(frame).codes
    is_kept = evenly_spread(frame) <= shares[codes]
    parts = {
        group: recipe.frame(frame.table.take(np.flatnonzero(is_kept & (codes == group))))
        for group in np.unique(codes[is_kept]).tolist()
    }
    return {group: [own] for group, own in parts.items() if own}


def _grid(low: float, high: float, values: Array) -> Array:
    """Even steps, the quantiles where a spline has its knots, and a point just inside each end."""
    shares = np.linspace(0, 1, _GRID)
    quantiles = (np.nanquantile(values, shares) - low) / (high - low)
    places = np.unique(np.round([*shares, *quantiles[np.isfinite(quantiles)], 1e-3, 1 - 1e-3], 4))
    return np.asarray(np.clip(low + places * (high - low), low, high))


def _mean_at(
    equation: Equation, frames: list[Frame], column: str, point: dict[str, float], value: float
) -> Array:
    """Each mean's total over the frames, with the column at one value."""
    held = (held_at(equation.design, own, _columns(point | {column: value})) for own in frames)
    totals = [
        [repeated(mean, own).sum() for mean in equation.likelihood.predict(equation.etas(own)[1])]
        for own in held
    ]
    return np.asarray(np.sum(totals, axis=0))


def _turns(curve: Callable[[float], Array], mean: int, grid: Array, heights: Array) -> Iterator[float]:
    from scipy.optimize import minimize_scalar

    def depth(shift: float, origin: float, sign: float) -> float:
        return float(sign * curve(origin + shift)[mean])

    steps = np.diff(heights)
    moving = np.flatnonzero(np.abs(steps) > 1e-12 * np.abs(heights).max())
    for before, after in pairwise(moving.tolist()):
        if (steps[before] > 0) != (steps[after] > 0):
            origin, width = grid[before], grid[after + 1] - grid[before]
            given = (origin, np.sign(steps[after]))
            best = minimize_scalar(depth, bounds=(0, width), args=given, options={"xatol": 1e-5 * width})
            yield float(origin + best.x)
