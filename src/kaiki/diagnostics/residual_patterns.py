"""Residuals against fitted values, normal scores and leverage, from one pass over the rows."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import ndtri

from kaiki.data.table import Array
from kaiki.design.frames import Frame, Recipe
from kaiki.diagnostics.counts import has_discrete_distribution
from kaiki.diagnostics.influence import Influence, InfluentialRow, MostInfluential
from kaiki.diagnostics.row_sample import MOST_POINTS, RowSample
from kaiki.diagnostics.smoothing import smooth
from kaiki.estimation.records import Regression

MOST_MARKED = 3

_MOST_COPIES = 200_000
# Residuals are counted in bins of asinh(r), which are 0.005 wide near 0 and reach beyond ±10,000.
_BINS_PER_UNIT, _REACH = 200, 10


class ResidualPatterns:
    """`points.values` has the fitted mean, the residual, the standardized residual, the leverage and
    the standardized Pearson residual, or without `has_contours` the quantile residual again. `normal` and
    `ordered` are the axes of the Q-Q plot.
    """

    def __init__(self, regression: Regression) -> None:
        totals = regression.rows.totals
        likelihood = regression.estimates.likelihood
        self.is_quantile = likelihood.is_ordered or has_discrete_distribution(regression)
        #: Whether a residual and the leverage decide Cook's distance.
        self.has_contours = not likelihood.has_margins
        self.rows, self._rank = int(totals.count), regression.estimates.rank
        share = min(_MOST_COPIES / totals.count, 1.0)
        copies = max(totals.rows, min(self.rows, _MOST_COPIES))
        task = partial(
            _visit, Influence.of(regression), regression.rows.recipe, self.is_quantile, share, copies
        )

        self.points, influential, (counts, sums) = regression.rows.sum(task)
        self.marked: list[InfluentialRow] = influential.rows
        if totals.count <= MOST_POINTS:
            ordered = np.sort(self.points.values[2])
            self.ordered = ordered[~np.isnan(ordered)]
            counts = np.ones(len(self.ordered))
        else:
            self.ordered, counts = sums[counts > 0] / counts[counts > 0], counts[counts > 0]
        self.normal = _normal_scores(counts)
        self.outside = counts[np.abs(self.ordered) > 2].sum() / counts.sum()

    def trend(self, x: Array, y: Array) -> tuple[Array, Array]:
        """A smooth curve through two quantities of the points. The extremes, being chosen, take no part."""
        sampled = self.points.sampled
        return smooth(x[sampled], y[sampled], self.points.weight[sampled])

    def qq_line(self) -> tuple[Array, Array]:
        """The ends of y = x for quantile residuals, and else of the line through the quartiles."""
        quartiles, ends = ndtri([0.25, 0.75]), self.normal[[0, -1]]
        heights = quartiles if self.is_quantile else np.interp(quartiles, self.normal, self.ordered)
        return ends, heights.mean() + ends * np.ptp(heights) / np.ptp(quartiles)

    def cook_contour(self, distance: float, leverage: Array) -> Array:
        """The standardized Pearson residual at which Cook's distance is D: √(D p (1 - h)/h)."""
        return np.asarray(np.sqrt(distance * self._rank * (1 - leverage) / leverage))


def _normal_scores(counts: Array) -> Array:
    """Φ⁻¹((i - a)/(n + 1 - 2a)) at each group's middle rank i. a is 3/8 up to n = 10, then 1/2."""
    total = counts.sum()
    a = 3 / 8 if total <= 10 else 1 / 2
    return np.asarray(ndtri((counts.cumsum() - (counts - 1) / 2 - a) / (total + 1 - 2 * a)))


def _visit(
    influence: Influence, recipe: Recipe, is_quantile: bool, share: float, copies: int, frame: Frame
) -> tuple[RowSample, MostInfluential, Array]:
    own, origins = _with_repeats_written_out(recipe, frame, share)
    values = influence(own)
    residual = values.quantile() if is_quantile else values.deviance
    standard = residual if is_quantile else values.std_residual
    pearson = residual if values.likelihood.has_margins else values.std_pearson
    quantities = [values.fitted, residual, standard, values.leverage, pearson]

    def of_rows(kept: Array | int) -> list[Array]:
        return [quantity[kept] for quantity in quantities]

    marked: list[InfluentialRow] = []
    distances = np.nan_to_num(values.cooks_distance)
    while len(marked) < MOST_MARKED and distances[row := int(distances.argmax())] > 0:
        marked.append(
            InfluentialRow(distances[row], frame.table.locate(origins[row]), np.array(of_rows(row)))
        )
        distances[origins == origins[row]] = 0
    points = RowSample.of(
        replace(own, weight=own.frequency),
        copies,
        [standard, values.fitted, pearson, values.leverage],
        of_rows,
    )
    return points, MostInfluential(marked, MOST_MARKED), _histogram(standard, own.frequency)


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
