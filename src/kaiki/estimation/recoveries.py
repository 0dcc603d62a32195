"""What is done when Newton's method alone is not enough.

Each recovery looks at a search that has stopped. If its trouble is there, it changes the search and
returns True, and the search goes on.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from kaiki.data.sums import weighted_sum
from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.design.rows import Rows
from kaiki.estimation.deviance import Deviance
from kaiki.estimation.failure import not_converged, too_flat
from kaiki.estimation.losses import Barrier, WithoutFittedRows
from kaiki.estimation.problem import Problem, measure
from kaiki.estimation.search import Search
from kaiki.estimation.start import from_constant
from kaiki.likelihoods.likelihood import Likelihood
from kaiki.likelihoods.loss import Order
from kaiki.linalg.null_space import NullSpace
from kaiki.linalg.rank import MAX_INFLATION, find_rank, inflation, magnification, recondition
from kaiki.optimize.newton import Newton, Outcome
from kaiki.optimize.tolerances import MAX_EVALUATIONS, Tolerance

Recovery: TypeAlias = Callable[[Search, Outcome], bool]

# The barrier's strengths against the mean deviance. Under the last ones, rounding may stop a search early.
_BARRIERS, _MAY_STOP_EARLY = (1e-2, 3e-4, 1e-5, 3e-7, 1e-8, 1e-9), 1e-6
# A level with more information than this is all but sure to hold both outcomes.
_THIN_LEVEL = 10
# A flat direction is settled when its step moves no η by more than about this.
_FLAT_RESOLUTION = 1e-7
_UNDERFLOW = 1e-280
# From this log θ, a search may be on its way to infinity.
_TOWARD_THE_EDGE = 7.0
# A curvature's error times the worst variance inflation overstates that of a variance, which may be 2e-6.
_HARMLESS_ERROR = 1e-6


def set_aside_separated_rows(search: Search, outcome: Outcome) -> bool:
    """Slow progress, or a mean at its limit, may be an estimate that runs off to infinity."""
    problem = search.problem
    if not problem.likelihood.asymptotes or (outcome is Outcome.CONVERGED and not search.is_near_a_limit):
        return False
    from kaiki.estimation.separation import find_direction

    if (direction := find_direction(search)) is None:
        return False
    problem, span = replace(problem, limits=(*problem.limits, direction)), problem.predictors.spans[0]
    estimable = search.aliased.estimable(span.stop) if search.aliased else None
    rank = find_rank(problem.layout, *problem.prior_measures(search.rows), estimable)
    if rank.nulls is None or len(rank.nulls) <= len(search.unbounded or ()):
        return False
    search.unbounded = rank.nulls
    move_to(search, problem.with_rank(rank), rank.nulls.placed(span, problem.predictors.width))
    return True


def take_margins_to_their_limit(search: Search, outcome: Outcome) -> bool:
    """The same, where a category or a part of the model can run off while the rest of a row stays."""
    if not search.problem.likelihood.has_margins:
        return False
    from kaiki.estimation.margins import go_to_the_limit

    return go_to_the_limit(search, outcome is not Outcome.PAUSED)


def return_to_the_edge(search: Search, _: Outcome) -> bool:
    """An extra parameter creeps toward the edge of its range, where the simpler model is as good."""
    problem, parameters = search.problem, search.newton.point.parameters
    if not (edge := problem.likelihood.edge) or parameters[-1] < _TOWARD_THE_EDGE:
        return False
    simpler, start = problem.with_likelihood(edge, edge.start(search.rows.totals)), parameters[:-1]
    if away_from_the_edge(search.rows, problem.likelihood, simpler, start) is not None:
        return False
    search.resume(simpler, start)
    search.keep_spaces(search.aliased, search.unbounded)
    return True


def away_from_the_edge(
    rows: Rows, likelihood: Likelihood, edge: Problem, parameters: Array
) -> list[float] | None:
    """The extra parameters to go on from, or None if the score says to stay with the `edge` problem."""

    def sums(frame: Frame) -> Array:
        _, etas, weights = edge.etas(frame, parameters)
        return np.array([weighted_sum(part, weights) for part in likelihood.edge_sums(frame.y, etas)])

    return likelihood.leave_edge(rows.sum(sums))


def go_by_the_slopes(search: Search, outcome: Outcome) -> bool:
    """Near a step in a mixture's share, the observed information is indefinite and the expected is all but 0.

    Neither gives a usable step, so L-BFGS learns a curvature from the scores.
    """
    problem, objective, point = search.problem, search.newton.objective, search.newton.point
    if outcome is not Outcome.FAILED or problem.likelihood.is_convex or not problem.likelihood.has_margins:
        return False
    if not point.curvature:
        return False
    from scipy.optimize import minimize

    diagonal = point.curvature.diagonal() * (1 if problem.active is None else problem.active)
    units = np.where(diagonal > 0, diagonal, np.inf) ** -0.5

    def value_and_slope(move: Array) -> tuple[float, Array]:
        trial = objective.evaluate(point.parameters + units * move, Order.SCORE)
        return trial.value, -2 * units * trial.score

    options = {"maxfun": MAX_EVALUATIONS, "ftol": 0, "gtol": 1e-9}
    found = minimize(value_and_slope, 0 * units, jac=True, method="L-BFGS-B", options=options)
    if gained := found.fun < point.value:
        search.resume(problem, point.parameters + units * found.x)
    return bool(gained)


def follow_barrier(search: Search, outcome: Outcome) -> bool:
    """Steps keep meeting invalid means: approach from inside under a fading barrier, then try without it."""
    rows, problem, point = search.rows, search.problem, search.newton.point
    if outcome is Outcome.CONVERGED or not is_blocked(search, outcome):
        return False
    # From a point that is jammed against the boundary, rounding would allow no step at all.
    inside = from_constant(rows, problem, search.tolerance).newton.point.parameters
    start, scale = 0.9 * point.parameters + 0.1 * inside, point.value / rows.totals.weight
    for strength in _BARRIERS:
        barrier = Barrier(problem.likelihood, strength * scale, problem.typical[0])
        tolerance = Tolerance(1e-14 if strength == _BARRIERS[-1] else 1e-3 * strength)
        held = Newton(Deviance(rows, problem, barrier), start, tolerance)
        if held.run() is not Outcome.CONVERGED and strength > _MAY_STOP_EARLY:
            raise not_converged(problem.likelihood)
        start = held.point.parameters
    search.resume(problem, start)
    if search.newton.run(until=partial(needs_a_look, search)) is not Outcome.CONVERGED:
        search.newton, search.needs_barrier = held, True
    return True


def pass_far_rows(search: Search, outcome: Outcome) -> bool:
    """One absurd x, such as -1e38 for "missing", can own the curvature and make every step look tiny."""
    if outcome is not Outcome.CONVERGED or search.on_boundary or not search.is_near_a_limit:
        return False
    problem, point = search.problem, search.newton.point
    objective = Deviance(search.rows, problem, WithoutFittedRows(problem.likelihood))
    newton = Newton(objective, point.parameters, Tolerance(1e-10))
    newton.run(until=lambda own: own.progress.is_slow)
    if gained := newton.point.value < point.value * (1 - 1e-9):
        search.resume(problem, newton.point.parameters)
    return gained


def resolve_flat_directions(search: Search, outcome: Outcome) -> bool:
    """Some coefficients rest only on rows so well fitted that the deviance cannot show them.

    They get working columns that are exactly 0 in the other rows, and are searched until their steps vanish.
    """
    if outcome is not Outcome.CONVERGED or search.on_boundary or not search.is_near_a_limit:
        return False
    if not search.problem.likelihood.asymptotes:
        return False
    from kaiki.estimation.separation import suspect_directions

    if not search.tolerance.with_information or (nulls := suspect_directions(search)[1]) is None:
        return False
    problem = search.problem
    basis = problem.basis.with_remainders(nulls.dependent, nulls.vectors.T, nulls.noise)
    problem = replace(problem, predictors=problem.predictors.with_basis(0, basis))
    sizes = np.sqrt(measure(search.rows, problem.takes_part)(basis).diagonal()[nulls.columns])
    resolution = np.full(problem.predictors.width, np.inf)
    resolution[nulls.columns] = _FLAT_RESOLUTION * search.rows.totals.rows**0.5 / sizes
    search.tolerance = replace(search.tolerance, resolution=resolution)
    search.resume(problem, search.carried(problem, None))
    converged, curvature = search.newton.run() is Outcome.CONVERGED, search.newton.point.curvature
    if not (converged and curvature and curvature.diagonal()[nulls.columns].min() > _UNDERFLOW):
        raise too_flat([problem.layout.design.names[column] for column in nulls.columns])
    return True


def recondition_columns(search: Search, outcome: Outcome) -> bool:
    """Very uneven working weights have spoiled the conditioning: move to columns that suit them."""
    newton, problem = search.newton, search.problem
    if outcome is Outcome.PAUSED or not newton.point.curvature or search.on_boundary:
        return False
    worst = inflation(newton.point.curvature, newton.curvature.factorization, problem.predictors)
    if (
        worst <= 10 * MAX_INFLATION
        or search.tolerance.resolution is not None
        or len(problem.predictors.parts) > 1
    ):
        return False
    active = None if problem.active is None else problem.active[problem.predictors.spans[0]]
    weigh = partial(problem.information, newton.point.parameters)
    move_to(search, problem.with_rank(recondition(problem.layout, measure(search.rows, weigh), active)), None)
    return True


def measure_in_full_precision(search: Search, outcome: Outcome) -> bool:
    """A curvature that was summed in float32 has turned out too far off for the standard errors."""
    newton, point = search.newton, search.newton.point
    if outcome is Outcome.PAUSED or not (point.curvature and point.curvature_error):
        return False
    worst = magnification(point.curvature, newton.curvature.factorization)
    if outcome is Outcome.CONVERGED and point.curvature_error * worst <= _HARMLESS_ERROR:
        return False
    search.resume(search.problem, point.parameters)
    return True


#: In the order in which they are tried. Each is used at most once, until more rows are set aside.
RECOVERIES: list[Recovery] = [
    measure_in_full_precision,
    return_to_the_edge,
    set_aside_separated_rows,
    take_margins_to_their_limit,
    go_by_the_slopes,
    follow_barrier,
    pass_far_rows,
    resolve_flat_directions,
    recondition_columns,
]


def may_separate(likelihood: Likelihood) -> bool:
    """Whether an infinite estimate can be the best."""
    return bool(likelihood.asymptotes) or likelihood.has_margins


def needs_a_look(search: Search, newton: Newton) -> bool:
    """Whether a running search shows a trouble that a recovery knows."""
    likelihood, progress = search.problem.likelihood, newton.progress
    return (progress.is_slow and may_separate(likelihood)) or (progress.is_blocked and likelihood.is_bounded)


def is_blocked(search: Search, outcome: Outcome) -> bool:
    """Whether invalid means are what has stopped a search."""
    progress = search.newton.progress
    stopped = progress.is_blocked or (outcome is Outcome.FAILED and progress.blocked_steps > 0)
    return stopped and search.problem.likelihood.is_bounded


def has_empty_levels(search: Search) -> bool:
    """A large factor with thin levels nearly always has one, and a count finds it before iterating does."""
    curvature = search.newton.point.curvature
    if not (
        search.problem.likelihood.asymptotes
        and curvature
        and curvature.eliminated.min(initial=np.inf) <= _THIN_LEVEL
    ):
        return False
    from kaiki.estimation.separation import pure_cells

    return bool(pure_cells(search.rows, search.problem))


def move_to(search: Search, problem: Problem, nulls: NullSpace | None) -> None:
    """Carry the present η over to another problem, or start afresh if that has spoiled it."""
    before = search.newton.point.value
    search.resume(problem, search.carried(problem, nulls))
    if not search.newton.point.value <= 2 * before:
        search.newton = from_constant(search.rows, problem, search.tolerance).newton
