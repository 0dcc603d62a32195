"""The objective of a fit: one pass over the rows gives its value, its score and its curvature."""

from functools import partial
from math import isfinite
from typing import NamedTuple

import numpy as np

from kaiki.data.sums import Extent, weighted_sum
from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.design.gram import Gram
from kaiki.design.rows import SPOT_ROWS, Rows
from kaiki.estimation.problem import Problem
from kaiki.likelihoods.links import Scale
from kaiki.likelihoods.loss import Derivatives, Etas, Loss, Order
from kaiki.linalg.factorization import factorize
from kaiki.linalg.predictors import Pairs
from kaiki.optimize.objective import Objective, Point, Traits

# Below this many cells of X, the fixed cost of a pass hides that of a curvature.
_FREE_CURVATURE_CELLS = 100_000
# Toward its edge, an extra parameter such as log θ has a flat tail, which a longer step could land on.
_LONGEST_EXTRA_STEP = 2.0
_LONGEST_FALL = 5.0
# A third-order term that is a larger share of the decrement than this says that the series is no guide.
_LARGEST_CORRECTION = 0.01
# From this many rows or cells, early passes are rough and the last digits are let go.
MANY_ROWS, _MANY_CELLS = 48_000, 10_000_000
# Within this, float32 holds exp(η) and its square.
_ROUGH_ETA = 30.0
# Before a column's largest value is known, it is taken for this many times that of a small sample.
_UNSEEN_TAIL = 1.5
# An X′WX in float32 that is off by this share has values too large or too small for it.
_OUT_OF_RANGE = 1e-3
_EXACTLY = {Order.ROUGH_SCORE: Order.SCORE, Order.ROUGH_CURVATURE: Order.EXPECTED}


class _Sums(NamedTuple):
    deviance: float
    extent: Extent
    score: Array | None = None
    pearson: float | None = None
    gram: Pairs | None = None
    columns: Extent | None = None
    probed: Array | None = None


class Deviance(Objective):
    """Σ w d over the rows, for the problem's own likelihood or for another `loss` on the same columns.

    Given a `probe` z of ±1/√Hⱼⱼ, X′WX is summed in float32 and Hz in float64 too, which shows the error.
    """

    def __init__(
        self, rows: Rows, problem: Problem, loss: Loss | None = None, probe: Array | None = None
    ) -> None:
        self._probe = probe
        self.rows, self.problem, self.loss = rows, problem, loss or problem.likelihood
        is_large = rows.totals.rows >= MANY_ROWS or rows.totals.rows * problem.predictors.width >= _MANY_CELLS
        rough_orders = (Order.ROUGH_SCORE, Order.ROUGH_CURVATURE)[: 1 + self.loss.is_canonical]
        self.traits = Traits(
            most_noise=np.inf if self.loss.has_dispersion else rows.totals.count,
            rounding_scale=self.loss.rounding_scale(rows.totals),
            curvature_cost=_curvature_cost(rows, problem) if self.loss.has_smooth_curvature else 0.0,
            active=problem.active,
            final_order=self.loss.reported_order,
            rough_orders=rough_orders if is_large and not self.loss.is_bounded else (),
        )
        #: Each column's largest size. The last step may be longer only where it is Newton's own.
        self._sizes: Array | None = None
        is_newtons = self.loss.is_canonical or self.loss.reported_order is Order.OBSERVED
        if self.traits.rough_orders and is_newtons and (sample := rows.sample(SPOT_ROWS)):
            self._sizes = _UNSEEN_TAIL * _sizes(sample.sum(partial(_columns, problem)))

    def evaluate(self, parameters: Array, order: Order) -> Point:
        if order is Order.OBSERVED and self.loss.is_canonical:
            order = Order.EXPECTED
        with_columns = self._sizes is not None and order is self.traits.final_order
        sums = self.rows.sum(
            partial(_sums, self.problem, self.loss, with_columns, self._probe, parameters, order)
        )
        extent = (sums.extent.low, sums.extent.high)
        if not sums.deviance < np.inf or sums.score is None:
            return Point(parameters, np.inf, parameters, order, eta_range=extent)
        curvature = self.problem.predictors.assemble(sums.gram) if sums.gram else None
        error = 0.0
        if curvature and self._probe is not None:
            errors = curvature.times(self._probe[:, None])[:, 0] - sums.probed
            if not (error := np.abs(errors / (curvature.diagonal() * self._probe)).max()) < _OUT_OF_RANGE:
                self._probe = None
                return self.evaluate(parameters, order)
        if curvature and not isfinite(sum(curvature.core.diagonal().tolist())):
            return Point(parameters, np.inf, parameters, order, eta_range=extent)
        if sums.columns:
            self._sizes = _sizes(sums.columns)
        pearson = np.nan if sums.pearson is None else sums.pearson
        value = np.nan if order is Order.ROUGH_SCORE else sums.deviance
        return Point(parameters, value, sums.score, order, curvature, pearson, extent, sums.columns, error)

    def reach(self, step: Array) -> float:
        """max |δⱼ xᵢⱼ|, level by level and row by row, since a row's information changes about as e^η."""
        return np.inf if self._sizes is None else float((np.abs(step) * self._sizes).max(initial=0))

    def temper(self, point: Point, step: Array) -> Array:
        problem = self.problem
        if problem.likelihood.edge:
            step = step / max(np.abs(step[problem.coefficient_count :]).max() / _LONGEST_EXTRA_STEP, 1.0)
        if not point.curvature or self.loss is not problem.likelihood:
            return step
        if not self.rows.in_memory and self.reach(step) < 1:
            return self._with_third_order(point, point.curvature, step)
        return (
            self._by_level(point, point.curvature, step)
            if problem.likelihood.link.scale is Scale.LOG_MEAN
            else step
        )

    def _with_third_order(self, point: Point, curvature: Gram, step: Array) -> Array:
        """δ + H⁻¹r, where r = ½[g(β + δ) + g(β - δ)] - g(β) is the score that δ will leave.

        A sample in memory gives r to a few digits, which saves a reading of all the rows.
        """
        if not (
            (sample := self.rows.sample(SPOT_ROWS)) and (solver := factorize(curvature, self.traits.active))
        ):
            return step
        on_sample = partial(Deviance(sample, self.problem).evaluate, order=Order.SCORE)
        back, here, ahead = (on_sample(point.parameters + sign * step).score for sign in (-1, 0, 1))
        left = ((back + ahead) / 2 - here) * (self.rows.totals.weight / sample.totals.weight)
        more = solver.solve(left)
        return step + more if more @ left < _LARGEST_CORRECTION * (step @ point.score) else step

    def _by_level(self, point: Point, curvature: Gram, step: Array) -> Array:
        """Under a log link, a level that is k times too low needs log k, while Newton's step is k - 1.

        Among thousands of levels some always overshoot, and the rest would pay for it in the line search.
        A level's mean η moves by its score over its information.
        """
        if not len(levels := curvature.partition.eliminated):
            return step
        is_moving = (step[levels] != 0) & (curvature.eliminated > 0)
        moves = point.score[levels := levels[is_moving]] / curvature.eliminated[is_moving]
        moves -= np.median(moves) if len(moves) else 0.0
        # Only under the canonical link is log k sure not to go too far down.
        wanted = np.where((moves > 0) | self.loss.is_canonical, np.log1p(np.maximum(moves, -1)), moves)
        tempered = step.copy()
        tempered[levels] += np.maximum(wanted, -_LONGEST_FALL) - moves
        return tempered


def _sums(
    problem: Problem,
    loss: Loss,
    with_columns: bool,
    probe: Array | None,
    parameters: Array,
    order: Order,
    frame: Frame,
) -> _Sums:
    stack, etas, weights = problem.etas(frame, parameters)
    extent, (low, high) = Extent.of(etas[0]), loss.eta_range
    if not low < extent.low <= extent.high < high:
        return _Sums(np.inf, extent)
    deviances, scores, information = derivatives = row_derivatives(loss, frame.y, etas, order, extent)
    deviance = weighted_sum(deviances, weights) if len(deviances) else 0.0
    if not deviance < np.inf:
        return _Sums(np.inf, extent)
    score = stack.transpose_times(scores if weights is None else [own * weights for own in scores])
    if order in (Order.ROUGH_SCORE, Order.SCORE):
        return _Sums(deviance, extent, score)
    squares = loss.pearson(frame.y, etas, derivatives) if order is Order.EXPECTED else None
    pearson, columns = None if squares is None else weighted_sum(squares, weights), None
    if with_columns:
        columns = stack.extent()
    if weights is not None:
        information = {pair: own * weights for pair, own in information.items()}
    probed = None if probe is None else stack.gram_times(information, probe)
    if probe is not None or order is Order.ROUGH_CURVATURE:
        precision = float if probe is None else np.float32
        information = {pair: own.astype(precision, copy=False) for pair, own in information.items()}
    gram = stack.gram(information, order is Order.OBSERVED)
    return _Sums(deviance, extent, score, pearson, gram, columns, probed)


def row_derivatives(
    loss: Loss, y: Array, etas: Etas, order: Order, extent: Extent | None = None
) -> Derivatives:
    """Rough ones are in float32, whose exp and log are far quicker, wherever that gives a number.

    A rough score may come with no deviances.
    """
    if order not in _EXACTLY:
        return loss.derivatives(y, etas, order)
    extent = extent or Extent.of(etas[0])
    if extent.low > -_ROUGH_ETA and extent.high < _ROUGH_ETA:
        short = y.astype(np.float32), [np.float32(eta) for eta in etas]
        if order is Order.ROUGH_SCORE:
            rough = Derivatives(y[:0], loss.scores(*short), {})
        else:
            rough = loss.derivatives(*short, Order.EXPECTED)
        if all(isfinite(own.dot(own)) for own in (rough.deviance, *rough.scores)):
            return rough
    return loss.derivatives(y, etas, _EXACTLY[order])


def _columns(problem: Problem, frame: Frame) -> Extent:
    return problem.predictors.stack(frame).extent()


def _sizes(extent: Extent) -> Array:
    return np.asarray(np.maximum(extent.high, -extent.low))


def _curvature_cost(rows: Rows, problem: Problem) -> float:
    """From rough nanoseconds for a row, without a curvature and for one."""
    dense = coded = 0
    for basis, _ in problem.predictors.parts:
        dense, coded = dense + len(basis.shape.dense_columns), coded + len(basis.shape.dummies)
    if rows.totals.rows * (dense + 4 * coded) < _FREE_CURVATURE_CELLS:
        return 0.0
    plain = 5 + 0.5 * dense + 3.5 * coded + (0 if rows.in_memory else 3 * (dense + coded))
    # A spline's columns are computed again in each pass, and a remainder is taken in extra digits.
    design = problem.layout.design
    plain += 4 * sum(own.width for own in design.variables if own.width > 1) + 25 * len(
        problem.basis.replaced
    )
    return (0.016 * dense**2 + 0.6 * dense + min(dense, 12) + coded * (3 + dense / 3 + coded)) / plain
