"""The search for penalized estimates."""

from dataclasses import replace

from kaiki.design.rows import Rows
from kaiki.estimation.deviance import Deviance
from kaiki.estimation.failure import not_converged
from kaiki.estimation.penalties import Penalty
from kaiki.estimation.problem import Problem
from kaiki.estimation.search import Search
from kaiki.estimation.solution import Solution
from kaiki.estimation.start import begin, from_constant
from kaiki.likelihoods.loss import Order
from kaiki.linalg.rank import find_aliased
from kaiki.optimize.newton import Newton, Outcome
from kaiki.optimize.tolerances import ROUGH, Tolerance

# A penalty that promises a smaller fall than this at the unpenalized optimum has its own right beside it.
_SMALL_CORRECTION = 1.0


def maximize_penalized(rows: Rows, problem: Problem, penalty: Penalty, tolerance: Tolerance) -> Solution:
    """The estimates, with the inverse of the objective's curvature as their covariance."""
    penalty.wrap(Deviance(rows, problem))
    rank = find_aliased(problem.layout, *problem.prior_measures(rows))
    problem = problem.with_rank(rank)
    newton = None if rows.is_small else _from_unpenalized(begin(rows, problem, ROUGH), penalty, tolerance)
    if newton is None:
        newton = _penalized(from_constant(rows, problem, ROUGH), penalty, tolerance)
    if newton.run() is not Outcome.CONVERGED:
        raise not_converged(problem.likelihood)
    point, deviance = newton.point, Deviance(rows, problem).evaluate(newton.estimate, Order.SCORE).value
    solution = Solution(
        problem, newton.estimate, newton.curvature.factorization, deviance, point.pearson, rank.nulls
    )
    return replace(solution, history=tuple(newton.progress.values), penalty=penalty, penalized=point.value)


def _from_unpenalized(search: Search, penalty: Penalty, tolerance: Tolerance) -> Newton | None:
    """With many rows the penalty is a small correction, and unpenalized steps cost a third as much."""
    if search.newton.run(until=lambda own: own.progress.is_slow) is not Outcome.CONVERGED:
        return None
    newton = _penalized(search, penalty, tolerance)
    newton.run(until=lambda _: True)
    return newton if newton.decrement < _SMALL_CORRECTION else None


def _penalized(search: Search, penalty: Penalty, tolerance: Tolerance) -> Newton:
    search.tolerance = tolerance
    return search.newton_on(penalty.wrap(Deviance(search.rows, search.problem)), search.newton.estimate)
