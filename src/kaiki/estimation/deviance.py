"""The objective of a fit: one pass over the rows gives its value, its score and its curvature."""

from functools import partial
from math import isfinite
from typing import NamedTuple

import numpy as np

from kaiki.data.sums import Extent, weighted_sum
from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.design.rows import SPOT_ROWS, Rows
from kaiki.estimation.problem import Problem
from kaiki.likelihoods.links import Scale
from kaiki.likelihoods.loss import Derivatives, Etas, Loss, Order
from kaiki.linalg.predictors import Pairs
from kaiki.optimize.objective import Objective, Point, Traits

# Below this many cells of X, the fixed cost of a pass hides that of a curvature.
_FREE_CURVATURE_CELLS = 100_000
# Toward its edge, an extra parameter such as log θ has a flat tail, which a longer step could land on.
_LONGEST_EXTRA_STEP = 2.0
_LONGEST_FALL = 5.0
# From this many rows or cells, early passes are rough and the last digits are let go.
MANY_ROWS, _MANY_CELLS = 48_000, 10_000_000
# Within this, float32 holds exp(η) and its square.
_ROUGH_ETA = 30.0
# Before a column's largest value is known, it is taken for this many times that of a small sample.
_UNSEEN_TAIL = 1.5


class _Sums(NamedTuple):
    deviance: float
    extent: Extent
    score: Array | None = None
    pearson: float | None = None
    gram: Pairs | None = None
    columns: Extent | None = None


class Deviance(Objective):
    """Σ w d over the rows, for the problem's own likelihood or for another `loss` on the same columns."""

    def __init__(self, rows: Rows, problem: Problem, loss: Loss | None = None) -> None:
        self.rows, self.problem, self.loss = rows, problem, loss or problem.likelihood
        is_large = rows.totals.rows >= MANY_ROWS or rows.totals.rows * problem.predictors.width >= _MANY_CELLS
        self.traits = Traits(
            most_noise=np.inf if self.loss.has_dispersion else rows.totals.count,
            rounding_scale=self.loss.rounding_scale(rows.totals),
            curvature_cost=_curvature_cost(rows, problem) if self.loss.has_smooth_curvature else 0.0,
            active=problem.active,
            final_order=self.loss.reported_order,
            has_rough=is_large and not self.loss.is_bounded,
        )
        #: Each column's largest size. The last step may be longer only where it is Newton's own.
        self._sizes: Array | None = None
        is_newtons = self.loss.is_canonical or self.loss.reported_order is Order.OBSERVED
        if self.traits.has_rough and is_newtons and (sample := rows.sample(SPOT_ROWS)):
            self._sizes = _UNSEEN_TAIL * _sizes(sample.sum(partial(_columns, problem)))

    def evaluate(self, parameters: Array, order: Order) -> Point:
        if order is Order.OBSERVED and self.loss.is_canonical:
            order = Order.EXPECTED
        with_columns = self._sizes is not None and order is self.traits.final_order
        sums = self.rows.sum(partial(_sums, self.problem, self.loss, with_columns, parameters, order))
        extent = (sums.extent.low, sums.extent.high)
        if not sums.deviance < np.inf or sums.score is None:
            return Point(parameters, np.inf, parameters, order, eta_range=extent)
        curvature = self.problem.predictors.assemble(sums.gram) if sums.gram else None
        if curvature and not isfinite(curvature.core.trace()):
            return Point(parameters, np.inf, parameters, order, eta_range=extent)
        if sums.columns:
            self._sizes = _sizes(sums.columns)
        pearson = np.nan if sums.pearson is None else sums.pearson
        return Point(parameters, sums.deviance, sums.score, order, curvature, pearson, extent)

    def reach(self, step: Array) -> float:
        """max |δⱼ xᵢⱼ|, level by level and row by row, since a row's information changes about as e^η."""
        return np.inf if self._sizes is None else float((np.abs(step) * self._sizes).max(initial=0))

    def temper(self, step: Array) -> Array:
        """Under a log link, a level that is k times too low needs log k, while Newton's step is k - 1.

        Among thousands of levels some always overshoot, and the rest would pay for it in the line search.
        """
        problem = self.problem
        if problem.likelihood.edge:
            step = step / max(np.abs(step[problem.coefficient_count :]).max() / _LONGEST_EXTRA_STEP, 1.0)
        levels = problem.basis.shape.partition.eliminated
        if (
            not len(levels)
            or self.loss is not problem.likelihood
            or problem.likelihood.link.scale is not Scale.LOG_MEAN
        ):
            return step
        moving = levels[step[levels] != 0]
        typical = np.median(step[moving]) if len(moving) else 0.0
        own, tempered = step[moving] - typical, step.copy()
        tempered[moving] = typical + np.where(own > 0, np.log1p(np.abs(own)), np.maximum(own, -_LONGEST_FALL))
        return tempered


def _sums(
    problem: Problem, loss: Loss, with_columns: bool, parameters: Array, order: Order, frame: Frame
) -> _Sums:
    stack, etas, weights = problem.etas(frame, parameters)
    extent, (low, high) = Extent.of(etas[0]), loss.eta_range
    if not low < extent.low <= extent.high < high:
        return _Sums(np.inf, extent)
    deviances, scores, information = derivatives = row_derivatives(loss, frame.y, etas, order, extent)
    deviance = weighted_sum(deviances, weights)
    if not deviance < np.inf:
        return _Sums(np.inf, extent)
    score = stack.transpose_times(scores if weights is None else [own * weights for own in scores])
    if order in (Order.ROUGH, Order.SCORE):
        return _Sums(deviance, extent, score)
    squares = loss.pearson(frame.y, etas, derivatives) if order is Order.EXPECTED else None
    pearson, columns = None if squares is None else weighted_sum(squares, weights), None
    if with_columns:
        columns = stack.extent()
    if weights is not None:
        information = {pair: own * weights for pair, own in information.items()}
    return _Sums(deviance, extent, score, pearson, stack.gram(information, order is Order.OBSERVED), columns)


def row_derivatives(
    loss: Loss, y: Array, etas: Etas, order: Order, extent: Extent | None = None
) -> Derivatives:
    """Rough ones are in float32, whose exp and log are far quicker, wherever that gives a number."""
    if order is not Order.ROUGH:
        return loss.derivatives(y, etas, order)
    extent = extent or Extent.of(etas[0])
    if extent.low > -_ROUGH_ETA and extent.high < _ROUGH_ETA:
        rough = loss.derivatives(y.astype(np.float32), [np.float32(eta) for eta in etas], Order.SCORE)
        if all(isfinite(own.dot(own)) for own in (rough.deviance, *rough.scores)):
            return rough
    return loss.derivatives(y, etas, Order.SCORE)


def _columns(problem: Problem, frame: Frame) -> Extent:
    return problem.predictors.stack(frame).extent()


def _sizes(extent: Extent) -> Array:
    return np.asarray(np.maximum(extent.high, -extent.low))


def _curvature_cost(rows: Rows, problem: Problem) -> float:
    """From rough nanoseconds for a row, without a curvature and for one."""
    shapes = [basis.shape for basis, _ in problem.predictors.parts]
    dense, coded = sum(len(s.dense_columns) for s in shapes), sum(len(s.dummies) for s in shapes)
    if rows.totals.rows * (dense + 4 * coded) < _FREE_CURVATURE_CELLS:
        return 0.0
    plain = 8 + 0.5 * dense + 3 * coded + (0 if rows.in_memory else 3 * (dense + coded))
    return (0.3 * dense + 0.02 * dense**2 + min(dense, 24) + 3 * coded * (dense + coded / 2)) / plain
