"""The best estimates that a likelihood has on some rows."""

from dataclasses import replace
from functools import partial

import numpy as np

from kaiki.data.table import Array
from kaiki.design.rows import Rows
from kaiki.estimation.failure import NoOptimum
from kaiki.estimation.least_squares import least_squares
from kaiki.estimation.local import conclude, determine_rank
from kaiki.estimation.problem import Problem
from kaiki.estimation.recoveries import away_from_the_edge
from kaiki.estimation.search import Search
from kaiki.estimation.solution import Solution
from kaiki.estimation.start import begin, from_constant
from kaiki.likelihoods.likelihood import Likelihood
from kaiki.linalg.factorization import Factorization
from kaiki.optimize.newton import Outcome
from kaiki.optimize.tolerances import ROUGH, Tolerance

# A rival must be lower by this share, or it is the same optimum again; and by more if it is no optimum.
_LOWER, _FAR_LOWER = 1e-9, 1e-6
# Each better optimum is searched around in its turn.
_MOST_ROUNDS = 20
# Its deviance is first found to this many units of noise, to see whether it is lower at all.
_RIVAL_PRECISION = 1e-5


def maximize(rows: Rows, problem: Problem, tolerance: Tolerance) -> Solution:
    """The maximum likelihood estimates, under the likelihood that inference is to use."""
    likelihood = problem.likelihood
    if likelihood.is_least_squares:
        return least_squares(rows, problem)
    if likelihood.edge:
        joint = replace(tolerance, with_information=False)
        return _held(
            rows, _best(rows, problem, _from_edge(rows, problem, joint), joint), likelihood, tolerance
        )
    search = determine_rank(begin(rows, problem, tolerance))
    if likelihood.is_convex:
        return conclude(search)
    return _best(rows, problem, _Attempt(search), tolerance)


def resume(
    rows: Rows,
    earlier: Solution,
    problem: Problem,
    start: Array,
    tolerance: Tolerance,
    borrowed: Factorization | None = None,
) -> Search:
    """A search that keeps the rank and the separation of an `earlier` solution."""
    search = Search(rows, problem, start, tolerance, borrowed)
    if not search.newton.is_valid:
        search = from_constant(rows, problem, tolerance)
    search.keep_spaces(earlier.aliased, earlier.unbounded)
    return search


class _Attempt:
    """Where a search has got to, and its `failure` if that is no optimum."""

    def __init__(self, search: Search) -> None:
        self.failure: NoOptimum | None = None
        try:
            self.solution = conclude(search)
        except NoOptimum as error:
            newton, self.failure = search.newton, error
            found = (newton.point.parameters, newton.curvature.factorization, newton.point.value, np.nan)
            self.solution = Solution(search.problem, *found, search.aliased, search.unbounded)


def _best(rows: Rows, problem: Problem, best: _Attempt, tolerance: Tolerance) -> Solution:
    """The lowest of the optima. If the lowest point found is no optimum, there is none."""
    from kaiki.estimation.multistart import has_joined, rival_starts

    for seed in range(_MOST_ROUNDS):
        first, known = best, best.solution.released
        joint = known.problem.with_likelihood(problem.likelihood, problem.typical)
        for start in rival_starts(rows, joint, known, seed):
            search = resume(
                rows, known, joint, start, Tolerance(_RIVAL_PRECISION / max(rows.totals.count, 1e3))
            )
            outcome = search.newton.run(until=partial(has_joined, known=best.solution.deviance))
            if outcome is Outcome.PAUSED or (
                outcome is Outcome.CONVERGED and search.newton.point.value >= best.solution.deviance
            ):
                continue
            rival = _Attempt(resume(rows, known, joint, search.newton.point.parameters, tolerance))
            if rival.solution.deviance < best.solution.deviance * (
                1 - (_LOWER if rival.failure is None else _FAR_LOWER)
            ):
                best = rival
        if best is first or best.failure:
            break
    if best.failure:
        raise best.failure
    return best.solution


def _from_edge(rows: Rows, problem: Problem, tolerance: Tolerance) -> _Attempt:
    """Fit the simpler model at the edge of the parameters' range, and go on from it if its score says so."""
    likelihood = problem.likelihood
    assert likelihood.edge
    simpler = problem.with_likelihood(likelihood.edge, likelihood.edge.start(rows.totals))
    edge = _Attempt(determine_rank(begin(rows, simpler, ROUGH))).solution
    if (extra := away_from_the_edge(rows, likelihood, edge.problem, edge.working)) is None:
        return _Attempt(resume(rows, edge, edge.problem, edge.working, tolerance, edge.factorization))
    edge = edge.released
    problem = edge.problem.with_likelihood(likelihood, problem.typical)
    start = np.append(edge.working, extra)
    return _Attempt(resume(rows, edge, problem, start, tolerance))


def _held(rows: Rows, solution: Solution, joint: Likelihood, tolerance: Tolerance) -> Solution:
    """The solution with the extra parameters that inference takes as known held."""
    problem, count = solution.problem, solution.problem.coefficient_count
    likelihood = joint.holding(solution.working[count:])
    problem = problem.with_likelihood(likelihood, likelihood.start(rows.totals))
    kept, held = np.split(solution.working, [problem.predictors.width])
    return replace(
        conclude(resume(rows, solution, problem, kept, tolerance)), history=solution.history, held=held
    )
