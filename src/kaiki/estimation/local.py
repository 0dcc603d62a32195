"""From a start to a local optimum: the rank, Newton's method and its recoveries."""

from functools import partial

import numpy as np

from kaiki.estimation import recoveries
from kaiki.estimation.deviance import Deviance
from kaiki.estimation.failure import not_converged
from kaiki.estimation.problem import measure
from kaiki.estimation.search import Search
from kaiki.estimation.solution import Solution
from kaiki.likelihoods.loss import Order
from kaiki.linalg.factorization import factorize, factorize_anyway
from kaiki.linalg.null_space import NullSpace
from kaiki.linalg.rank import MAX_INFLATION, find_aliased, inflation
from kaiki.optimize.newton import Outcome


def determine_rank(search: Search) -> Search:
    """The first curvature on all rows proves a healthy design's rank at no cost."""
    newton, problem = search.newton, search.problem
    if not newton.point.curvature:
        newton.progress.needs_information = True
        newton.run(until=lambda own: own.point.curvature or own.progress.is_blocked)
        newton.progress.needs_information = search.tolerance.with_information
    if (curvature := newton.point.curvature) and all(curvature.core.diagonal().tolist()):
        # The search's own factorization may be damped, which would hide an aliased level.
        is_coded = any(basis.shape.dummies for basis in problem.predictors.bases)
        factorization = factorize(curvature, None) if is_coded else newton.curvature.factorization
        if inflation(curvature, factorization, problem.predictors) <= MAX_INFLATION:
            return search
    spaces: list[NullSpace] = []
    for formula, basis in enumerate(problem.predictors.bases):
        rank = find_aliased(basis.layout, *problem.prior_measures(search.rows, formula))
        problem, predictors = problem.with_rank(rank, formula), problem.predictors
        spans = (
            span for own, span in zip(predictors.formulas, predictors.spans, strict=False) if own == formula
        )
        spaces += [rank.nulls.placed(span, predictors.width) for span in spans if rank.nulls]
    search.aliased = sum(spaces[1:], spaces[0]) if spaces else None
    recoveries.move_to(search, problem, search.aliased)
    return search


def conclude(search: Search) -> Solution:
    """Run the search to its end."""
    if recoveries.has_empty_levels(search):
        search.newton.run(until=lambda _: True)  # for its step, which points the way that they go
        recoveries.set_aside_separated_rows(search, Outcome.PAUSED)
    untried = list(recoveries.RECOVERIES)
    while True:
        watch, limits = partial(recoveries.needs_a_look, search), search.problem.limits
        outcome = Outcome.CONVERGED if search.needs_barrier else search.newton.run(until=watch)
        if used := next((recovery for recovery in untried if recovery(search, outcome)), None):
            if search.problem.limits is not limits:
                untried = list(recoveries.RECOVERIES)
            else:
                untried.remove(used)
        elif outcome is Outcome.CONVERGED:
            return _solution(search)
        elif outcome is Outcome.FAILED or recoveries.is_blocked(search, outcome):
            raise not_converged(search.problem.likelihood)
        else:
            search.newton.progress.crawls, search.was_slow = 0, True


def _solution(search: Search) -> Solution:
    newton, problem = search.newton, search.problem
    point, working, factorization = newton.point, newton.estimate, newton.curvature.factorization
    if on_boundary := search.on_boundary:
        working = point.parameters
        point = Deviance(search.rows, problem).evaluate(working, Order.EXPECTED)
        assert point.curvature
        factorization = factorize_anyway(point.curvature, problem.active)
    elif not recoveries.may_separate(problem.likelihood) and _has_drifted_off(search):
        raise not_converged(problem.likelihood)
    history = (*search.earlier_values, *newton.progress.values)
    deviance = max(point.value, 0.0)
    return Solution(
        problem,
        working,
        factorization,
        deviance,
        point.pearson,
        search.aliased,
        search.unbounded,
        on_boundary,
        history,
        columns=point.columns,
    )


def _has_drifted_off(search: Search) -> bool:
    """Whether the search has stopped only because the deviance is flat where it has run off to.

    So it is with a negative group mean under a Gaussian log link. Some rows then carry no
    information, and a coefficient's standard error is absurd on the scale of η.
    """
    newton, problem, totals = search.newton, search.problem, search.rows.totals
    likelihood, (typical, *others) = problem.likelihood, problem.typical
    etas = [np.array([*newton.point.eta_range, typical]), *others]
    information = likelihood.derivatives(likelihood.predict(etas)[0], etas, Order.EXPECTED).information[0, 0]
    if information.min() > 1e-8 * information[2]:
        return False
    squares = measure(search.rows, problem.weights)(problem.basis).diagonal() / totals.weight
    variances = newton.curvature.factorization.inverse().variances()[: len(squares)]
    return bool(
        (variances * squares).max(initial=0) * newton.point.value / totals.count > 1e8 * (1 + typical**2)
    )
