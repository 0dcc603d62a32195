"""Where a search starts, so that no user has to say."""

from collections.abc import Iterator
from dataclasses import replace
from math import isnan

import numpy as np

from kaiki.data.table import Array
from kaiki.design.gram import Gram
from kaiki.design.rows import Rows
from kaiki.design.shape import Shape
from kaiki.estimation.deviance import Deviance
from kaiki.estimation.failure import no_valid_mean
from kaiki.estimation.losses import DistanceFromInterval
from kaiki.estimation.problem import Problem
from kaiki.estimation.search import Search
from kaiki.linalg.factorization import Factorization, factorize_anyway
from kaiki.linalg.rank import MAX_INFLATION, find_rank, inflation, magnification
from kaiki.optimize.newton import Newton, Outcome
from kaiki.optimize.objective import Ridge
from kaiki.optimize.tolerances import EXACT, Tolerance

# A sample has a 32nd of the rows, or enough for each dense column and each parameter, within these bounds.
_SAMPLE_SHARE, _ROWS_PER_DENSE, _ROWS_PER_PARAMETER = 32, 100, 30
_MANY_COLUMNS, _ROWS_FOR_CURVATURE = 400, 4
_LEAST_SAMPLE, _LARGEST_SAMPLE = 12_000, 500_000
# X′WX is tried in float32 from this many dense columns, if a sample inflates no variance more than this.
_SHORT_FROM_COLUMNS, _SHORT_INFLATION = 48, 12.0
# The sample's fit takes a level's effect to be within about 2 of zero, or a half if the levels are very many.
_LEVEL_PRECISION, _THIN_PRECISION = 0.25, 4.0
# Its curvature can stand in for the whole's if it has this much information on every level.
_SEEN_ENOUGH = 30.0
# How far inside its range η is asked to lie, as shares of a typical distance from the end.
_MARGINS = (0.3, 0.03, 1e-3, 1e-5)
_FOR_A_GUESS = Tolerance(1e-12)


def begin(rows: Rows, problem: Problem, tolerance: Tolerance) -> Search:
    """A search at a valid point: a sample's estimate for large data, else the nearest to a constant."""
    return (
        _from_sample(rows, problem, tolerance)
        or _with_sampled_curvature(rows, problem, tolerance)
        or from_constant(rows, problem, tolerance)
    )


def from_constant(rows: Rows, problem: Problem, tolerance: Tolerance) -> Search:
    """A search from the first valid point among ever more careful guesses."""
    for parameters in _guesses(rows, problem):
        if (search := Search(rows, problem, parameters, tolerance)).newton.is_valid:
            return search
    raise no_valid_mean(problem.likelihood)


def _guesses(rows: Rows, problem: Problem) -> Iterator[Array]:
    predictors, typical = problem.predictors, problem.typical
    parameters, has_constant = np.zeros(predictors.width), True
    parameters[problem.coefficient_count :] = typical[len(predictors.parts) :]
    for (basis, span), formula, eta in zip(predictors.parts, predictors.formulas, typical, strict=False):
        if basis.layout.design.intercept and (problem.active is None or problem.active[span.start]):
            parameters[span.start] = eta - (0.0 if formula else rows.totals.offset_mean)
        else:
            has_constant &= problem.likelihood.link.gives_probabilities and not basis.layout.design.offsets
    parameters = predictors.from_design(parameters)
    if has_constant:
        yield parameters
    ends = problem.likelihood.eta_range
    inside = ([e + margin * (typical[0] - e) if np.isfinite(e) else e for e in ends] for margin in _MARGINS)
    for low, high in ([typical[0]] * 2, *inside):
        newton = Newton(
            Deviance(rows, problem, DistanceFromInterval(low, high, typical)), parameters, _FOR_A_GUESS
        )
        newton.run()
        yield (parameters := newton.estimate)


def _from_sample(rows: Rows, problem: Problem, tolerance: Tolerance) -> Search | None:
    """Fit a sample, with a weak ridge on factor levels, which it may hold few rows of or none."""
    shape, totals = problem.basis.shape, rows.totals
    needed = (_ROWS_PER_DENSE * len(shape.dense_columns), _ROWS_PER_PARAMETER * len(shape.partition.rest))
    size = min(max(totals.rows // _SAMPLE_SHARE, _LEAST_SAMPLE, *needed), _LARGEST_SAMPLE)
    if problem.likelihood.is_bounded or not (sample := rows.sample(size)):
        return None
    # Its last curvature is used for the whole, so that is measured within the sample's own error.
    closeness = Tolerance(len(problem.predictors.partition.rest) / sample.totals.count, with_information=True)
    search, share = from_constant(sample, problem, closeness), sample.totals.weight / totals.weight
    null_deviance, curvature = search.newton.point.value / share, search.newton.point.curvature
    unit = null_deviance / totals.count if problem.likelihood.has_dispersion else 1.0
    ridge = unit * problem.predictors.spread(lambda basis: _precisions(basis.shape), 0.0)
    assert curvature
    curvature, trial = curvature.plus_diagonal(ridge), problem
    factorization = factorize_anyway(curvature, problem.active)
    if problem.active is None and inflation(curvature, factorization, problem.predictors) > MAX_INFLATION:
        trial = _on_columns_for(sample, problem)
        search = from_constant(sample, trial, closeness)
    newton = search.newton
    if ridge.any():
        objective = Ridge(newton.objective, ridge)
        newton = search.newton_on(objective, objective.added_to(newton.point))
    if newton.run(until=lambda own: own.progress.is_slow or own.progress.is_blocked) is not Outcome.CONVERGED:
        return None
    representative = trial.active is None and (curvature.diagonal() > _SEEN_ENOUGH * unit * (ridge > 0)).all()
    borrowed = newton.curvature.factorization.scaled(1 / share) if representative else None
    whole = replace(problem, predictors=trial.predictors)
    probe = _probe(problem, curvature, factorization) if borrowed else None
    search = Search(rows, whole, newton.point.parameters + newton.step, tolerance, borrowed, probe)
    # Rows that the sample has missed can be so far off that a constant is the better start.
    point = search.newton.point
    is_near = point.value <= 1.2 * null_deviance or (
        borrowed and isnan(point.value) and borrowed.solve(point.score).dot(point.score) <= null_deviance
    )
    return search if is_near else None


def _with_sampled_curvature(rows: Rows, problem: Problem, tolerance: Tolerance) -> Search | None:
    """Where no sample can estimate so many columns, a few rows to a column still give a curvature."""
    count = len(problem.basis.shape.dense_columns)
    if (
        count < _MANY_COLUMNS
        or problem.likelihood.is_bounded
        or not (sample := rows.sample(_ROWS_FOR_CURVATURE * count))
    ):
        return None
    newton = from_constant(sample, problem, EXACT).newton
    curvature, factorization = newton.point.curvature, newton.curvature.factorization
    assert curvature
    if inflation(curvature, factorization, problem.predictors) > MAX_INFLATION:
        return None
    borrowed = factorization.scaled(rows.totals.weight / sample.totals.weight)
    search = Search(
        rows, problem, newton.point.parameters, tolerance, borrowed, _probe(problem, curvature, factorization)
    )
    return search if search.newton.is_valid else None


def _probe(problem: Problem, curvature: Gram, factorization: Factorization) -> Array | None:
    """That of `Deviance`, where a sample's curvature shows that float32 would pay and is likely to do."""
    if len(problem.basis.shape.dense_columns) < _SHORT_FROM_COLUMNS:
        return None
    if not magnification(curvature, factorization) <= _SHORT_INFLATION:
        return None
    diagonal = curvature.diagonal()
    return np.asarray(np.random.default_rng(0).choice([-1.0, 1.0], len(diagonal)) / np.sqrt(diagonal))


def _precisions(shape: Shape) -> Array:
    """For each column: 0 unless it is a factor's."""
    precisions = _LEVEL_PRECISION * shape.indicators
    precisions[: shape.intercept], precisions[shape.partition.eliminated] = 0, _THIN_PRECISION
    return np.asarray(precisions)


def _on_columns_for(sample: Rows, problem: Problem) -> Problem:
    for formula, basis in enumerate(problem.predictors.bases):
        rank = find_rank(basis.layout, *problem.prior_measures(sample, formula))
        # The whole must judge an aliased column for itself, and not by a remainder that is only noise.
        kept = rank.basis.without(rank.nulls.columns) if rank.nulls else rank.basis
        problem = problem.with_rank(replace(rank, basis=kept), formula)
    return problem
