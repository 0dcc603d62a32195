"""The numbers of the diagnostic plots, from one pass over the rows."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from kaiki.data.table import Array
from kaiki.design.frames import Frame, Recipe
from kaiki.diagnostics.counts import has_discrete_distribution
from kaiki.diagnostics.influence import Influence
from kaiki.estimation.records import Regression
from kaiki.messages import Message
from kaiki.present.plots.points import MOST_POINTS, Points

MOST_MARKED = 3

_MOST_COPIES = 200_000
# Residuals are counted in bins of asinh(r), which are 0.005 wide near 0 and reach beyond ±10,000.
_BINS_PER_UNIT, _REACH = 200, 10


class Marked(NamedTuple):
    """An influential row: its Cook's distance, where the user finds it, and its quantities."""

    distance: float
    row: Message
    values: Array


@dataclass(frozen=True)
class Leaders:
    """The rows with the largest Cook's distances."""

    rows: list[Marked]

    def __add__(self, other: "Leaders") -> "Leaders":
        return Leaders(sorted(self.rows + other.rows, key=lambda row: -row.distance)[:MOST_MARKED])


class Residuals:
    """`points.values` has the fitted mean, the residual, the standardized residual, the leverage and
    the standardized Pearson residual. `normal` and `ordered` are the axes of the Q-Q plot.
    """

    def __init__(self, regression: Regression) -> None:
        totals = regression.rows.totals
        self.is_quantile = has_discrete_distribution(regression)
        self.rows = int(totals.count)
        share = min(_MOST_COPIES / totals.count, 1.0)
        copies = max(totals.rows, min(self.rows, _MOST_COPIES))
        task = partial(
            _visit, Influence.of(regression), regression.rows.recipe, self.is_quantile, share, copies
        )

        self.points, leaders, (counts, sums) = regression.rows.sum(task)
        self.marked: list[Marked] = leaders.rows
        if totals.count <= MOST_POINTS:
            ordered = np.sort(self.points.values[2])
            self.ordered = ordered[~np.isnan(ordered)]
            counts = np.ones(len(self.ordered))
        else:
            self.ordered, counts = sums[counts > 0] / counts[counts > 0], counts[counts > 0]
        self.normal = _normal_scores(counts)
        self.outside = counts[np.abs(self.ordered) > 2].sum() / counts.sum()


def smooth(x: Array, y: Array, repeats: Array) -> tuple[Array, Array]:
    """Local linear regression, with tricube weights on the nearest three quarters of the points."""
    known = np.isfinite(x) & np.isfinite(y)
    x, y = x[known], y[known]
    if len(x) < 10 or not np.ptp(x) > 1e-9 * np.abs(x).max():
        return x[:0], y[:0]
    grid = np.unique(np.quantile(x, np.linspace(0.01, 0.99, 50), method="nearest"))
    gaps = x - grid[:, None]
    reach = np.maximum(1.001 * np.quantile(np.abs(gaps), 0.75, axis=1, keepdims=True), 1e-9 * np.ptp(x))
    weights = repeats[known] * np.maximum(1 - np.abs(gaps / reach) ** 3, 0) ** 3
    weights /= weights.sum(axis=1, keepdims=True)
    centre = (weights * gaps).sum(axis=1)
    gaps -= centre[:, None]
    slope = (weights * gaps) @ y / ((weights * gaps**2).sum(axis=1) + (1e-4 * reach[:, 0]) ** 2)
    return grid, weights @ y - slope * centre


def _normal_scores(counts: Array) -> Array:
    """Φ⁻¹((i - a)/(n + 1 - 2a)) at each group's middle rank i. a is 3/8 up to n = 10, then 1/2."""
    total = counts.sum()
    a = 3 / 8 if total <= 10 else 1 / 2
    return np.asarray(ndtri((counts.cumsum() - (counts - 1) / 2 - a) / (total + 1 - 2 * a)))


def _visit(
    influence: Influence, recipe: Recipe, is_quantile: bool, share: float, copies: int, frame: Frame
) -> tuple[Points, Leaders, Array]:
    own, origins = _with_repeats_written_out(recipe, frame, share)
    values = influence(own)
    residual = values.quantile() if is_quantile else values.deviance
    standard = residual if is_quantile else values.std_residual
    room = np.where(values.leverage < 1, 1 - values.leverage, np.nan)
    pearson = values.pearson / np.sqrt(influence.dispersion * room)
    quantities = [values.fitted, residual, standard, values.leverage, pearson]

    def of_rows(kept: Array | int) -> list[Array]:
        return [quantity[kept] for quantity in quantities]

    marked: list[Marked] = []
    distances = np.nan_to_num(values.cooks_distance)
    while len(marked) < MOST_MARKED and distances[row := int(distances.argmax())] > 0:
        marked.append(Marked(distances[row], frame.table.locate(origins[row]), np.array(of_rows(row))))
        distances[origins == origins[row]] = 0
    points = Points.of(
        replace(own, weight=own.frequency),
        copies,
        [standard, values.fitted, pearson, values.leverage],
        of_rows,
    )
    return points, Leaders(marked), _histogram(standard, own.frequency)


def _with_repeats_written_out(recipe: Recipe, frame: Frame, share: float) -> tuple[Frame, Array]:
    """Each repeat needs a quantile residual of its own. With too many, a copy stands for several.

    Also gives the row that each copy came from.
    """
    rows = np.arange(len(frame))
    if frame.frequency is None or recipe.roles.frequency is None:
        return frame, rows
    copies = np.ceil(frame.frequency * share).astype(np.intp)
    origins = np.repeat(rows, copies)
    table = frame.table.take(origins).replace({recipe.roles.frequency: (frame.frequency / copies)[origins]})
    first = int(table.positions[0])
    written = recipe.frame(replace(table, positions=range(first, first + len(origins))))
    assert written
    return written, origins


def _histogram(residuals: Array, repeats: Array | None) -> Array:
    """The count and the sum of the residuals in each bin."""
    weights = ~np.isnan(residuals) * (1.0 if repeats is None else repeats)
    residuals = np.nan_to_num(residuals)
    bins = ((np.clip(np.arcsinh(residuals), -_REACH, _REACH) + _REACH) * _BINS_PER_UNIT).astype(np.intp)
    return np.array(
        [np.bincount(bins, v, 2 * _REACH * _BINS_PER_UNIT + 1) for v in (weights, weights * residuals)]
    )
