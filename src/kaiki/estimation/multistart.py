"""The search for a better optimum, where the deviance may have several.

Large data is stood in for by its influential rows and a weighted sample of the rest. Whatever is
found there must hold up on a larger sample, and is then judged on every row.
"""

from functools import partial

import numpy as np

from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.design.rows import Rows, evenly_spread
from kaiki.estimation.deviance import Deviance
from kaiki.estimation.problem import Problem, weighted
from kaiki.estimation.solution import Solution
from kaiki.estimation.start import from_constant
from kaiki.estimation.swarm import Swarm
from kaiki.linalg.covariance import Covariance
from kaiki.linalg.factorization import Factorization
from kaiki.optimize.newton import Newton
from kaiki.optimize.objective import Point
from kaiki.optimize.tolerances import Tolerance

_LEAST_ROWS, _ROWS_PER_PARAMETER = 600, 30
# With more parameters than this, the search is along the directions in which single rows pull hardest.
_MOST_DIRECTIONS = 16
# On a sample, a rival that is behind by this share may yet be ahead on all rows.
_SAMPLING_MARGIN = 0.2
_MOST_RIVALS = 3
# The sample on which rivals are tried next is this many times as large.
_LARGER = 16
_ROUGHLY, _MOST_EVALUATIONS = Tolerance(1e-6), 80
# Within this share of its value, an optimum's neighbourhood is taken to be quadratic.
_NEAR = 1e-3


def rival_starts(rows: Rows, problem: Problem, known: Solution, seed: int) -> list[Array]:
    """Points near the other optima that may beat the `known` one, the likeliest first."""
    size = max(_LEAST_ROWS, _ROWS_PER_PARAMETER * problem.predictors.width)
    if rows.totals.rows <= size and not problem.likelihood.random_starts:
        return _search(rows, problem, known, known.working, known.deviance, 0.0, seed)
    is_whole = rows.totals.rows <= 4 * _LARGER * size
    larger = rows.reweighted(_own_weights) if is_whole else _sampled(rows, known, _LARGER * size)
    if is_whole and larger.totals.rows <= size:
        return _search(larger, problem, known, known.working, known.deviance, 0.0, seed)
    sample = larger if larger.totals.rows <= size else _sampled(larger, known, size)
    starts = _search(sample, problem, known, *_near(sample, known), _SAMPLING_MARGIN, seed)
    if is_whole or not starts:
        return starts
    value = _near(larger, known)[1]
    searches = [Newton(Deviance(larger, problem), start, _ROUGHLY) for start in starts]
    bar = value * (1 + _SAMPLING_MARGIN / _LARGER**0.5)
    return [
        own.point.parameters
        for own in searches
        if _descend(own, value).value < bar and not has_joined(own, value)
    ]


def _near(rows: Rows, known: Solution) -> tuple[Array, float]:
    """Where the known optimum lies for a sample, and its value there."""
    newton = Newton(Deviance(rows, known.problem), known.working, _ROUGHLY)
    point = _descend(newton, None)
    return point.parameters, point.value - np.nan_to_num(newton.decrement, posinf=0.0)


def _sampled(rows: Rows, known: Solution, size: int) -> Rows:
    first = known.inverse.of_columns(np.arange(known.problem.basis.shape.width))
    return rows.reweighted(partial(_sampling_weights, known, first, size, rows.totals.weight))


def _search(
    rows: Rows, problem: Problem, known: Solution, origin: Array, value: float, margin: float, seed: int
) -> list[Array]:
    """On few rows, whose own optimum near the known one is at `origin` and has this `value`."""
    constant = from_constant(rows, problem, _ROUGHLY).newton
    metric, afresh = constant.curvature.factorization, _descend(constant, value)
    starts = (
        [afresh.parameters] if afresh.value < value * (1 + margin) and not has_joined(constant, value) else []
    )
    estimable = problem.coefficient_count - len(known.aliased or ()) - len(known.unbounded or ())
    if problem.likelihood.random_starts and estimable:
        origin = np.append(origin, afresh.parameters[len(origin) :])
        (frame,) = rows.sum(lambda own: [own])
        directions = _directions(problem, frame, origin, metric)
        found = Swarm(problem, frame, origin, directions).optima(margin, np.random.default_rng(seed))
        starts = [*(origin + directions @ place for place in found[:_MOST_RIVALS]), *starts]
    return starts


def _descend(newton: Newton, known: float | None) -> Point:
    newton.run(lambda own: own.progress.evaluations > _MOST_EVALUATIONS or has_joined(own, known))
    return newton.point


def has_joined(newton: Newton, known: float | None) -> bool:
    """Whether the next step promises to end so near the `known` value that the optimum is the same."""
    if known is None or newton.decrement > _NEAR * known:
        return False
    # Toward an infinite estimate, the whole fall is twice what a step promises.
    ends = (newton.point.value - times * newton.decrement for times in (1, 2))
    return any(abs(end - known) < 0.1 * newton.decrement + 1e-7 * known for end in ends)


def _directions(problem: Problem, frame: Frame, origin: Array, metric: Factorization) -> Array:
    """Columns that are orthonormal under H: a basis of all, or of H⁻¹x for the rows with the largest pull."""
    inverse = metric.inverse()
    if problem.predictors.width <= _MOST_DIRECTIONS and inverse.diagonal is None:
        pulls = np.eye(problem.predictors.width)[: problem.coefficient_count]
    else:
        stack, _, (deviance, _, _) = problem.derivatives(frame, origin)
        strengths = inverse.of_predictors(stack)[0, 0] * (deviance + deviance.mean())
        rows = np.argsort(strengths)[-_MOST_DIRECTIONS:]
        units, others = np.eye(len(rows)), [np.zeros(len(rows))] * (len(problem.typical) - 1)
        pulls = np.array([stack.rows(rows).transpose_times([unit, *others]) for unit in units])
    moves = np.array([metric.solve(pull) for pull in pulls]).T
    moves[problem.coefficient_count :] = 0
    scales = np.sqrt(np.einsum("ij,ji->i", pulls, moves)) + 1e-300
    values, vectors = np.linalg.eigh(pulls @ moves / scales / scales[:, None])
    kept = values > 1e-10 * values.max()
    return np.asarray(moves / scales @ (vectors[:, kept] / np.sqrt(values[kept])))


def _own_weights(frame: Frame) -> Array:
    return np.ones(len(frame)) if frame.weight is None else frame.weight


def _sampling_weights(known: Solution, inverse: Covariance, size: int, total: float, frame: Frame) -> Array:
    """A row is drawn in proportion to its leverage, its deviance and its weight, and stands for others."""
    stack, etas, weights = known.problem.etas(frame, known.working)
    likelihood = known.problem.likelihood
    deviance, _, information = weighted(
        likelihood.derivatives(frame.y, etas, likelihood.reported_order), weights
    )
    weights, leverage = (
        _own_weights(frame),
        np.abs(information[0, 0]) * inverse.of_predictors(stack.first)[0, 0],
    )
    shares = leverage / len(known.working) + np.abs(deviance) / (known.deviance or 1.0) + weights / total
    chance = np.fmin(shares * (size / 3), 1)
    return np.where(evenly_spread(frame) < chance, weights / chance, 0.0)
