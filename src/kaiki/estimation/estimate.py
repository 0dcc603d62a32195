"""From the rows of a fit to its records: solve, choose the covariance, and note what was found."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from kaiki.design.ranges import ranges_of
from kaiki.design.rows import Rows
from kaiki.errors import KaikiError
from kaiki.estimation import findings, goodness
from kaiki.estimation.records import Equation, Estimates, Lazy, Regression
from kaiki.estimation.shrinkage.records import ShrunkSolution
from kaiki.estimation.solution import Solution
from kaiki.estimation.solve import solve
from kaiki.estimation.spec import Spec
from kaiki.linalg.covariance import Covariance
from kaiki.linalg.null_space import Direction, NullSpace
from kaiki.notes import Note

if TYPE_CHECKING:
    from kaiki.estimation.groups.solution import GroupedSolution

#: Only the first linear predictor's largest factor is eliminated, so all the others are coupled.
MAX_FURTHER_COEFFICIENTS = 3000


def estimate(spec: Spec, rows: Rows, notes: Sequence[Note] = ()) -> Regression:
    """Fit the model that `spec` describes. `notes` are those on the data."""
    spec, totals = _suited(spec, rows), rows.totals
    solution = solve(spec, rows)
    dispersion = solution.dispersion(totals.count)
    covariance, clusters, covariance_notes = _covariance(spec, rows, solution, dispersion)
    equation = _equation(rows, solution)
    makers: dict[str, Callable[[], Any]] = {
        "null_deviance": partial(goodness.null_deviance, spec, rows, solution),
        "loglik": partial(goodness.log_likelihood, rows, solution),
        "theta_se": partial(goodness.theta_error, spec, rows, solution),
        "residual_quartiles": partial(goodness.residual_quartiles, rows, equation),
        "wald_overall": partial(_wald_overall, spec, equation, covariance),
    }
    estimates = Estimates(
        spec,
        equation,
        covariance,
        (*notes, *findings.of_solution(spec, rows, solution, equation), *covariance_notes),
        Lazy({}, makers, rows.doubt),
        nobs=int(totals.count),
        rank=solution.rank,
        deviance=solution.deviance,
        pearson=solution.pearson,
        dispersion=dispersion,
        input_rows=totals.input_rows,
        rows=totals.rows,
        clusters=clusters,
        outcomes=_outcomes(spec, rows),
        ranges=ranges_of(rows, solution.column_ranges),
    )
    if isinstance(solution, ShrunkSolution):
        estimates = replace(estimates, path=solution.path)
        estimates.lazy.offer("theta_se", lambda: np.nan)
        estimates.lazy.offer("residual_quartiles", lambda: None)
    if equation.effects:
        from kaiki.estimation.groups.estimate import with_groups

        estimates = with_groups(estimates, rows, cast("GroupedSolution", solution))
    return Regression(estimates.noting(findings.without_errors(estimates)), rows, solution)


def _suited(spec: Spec, rows: Rows) -> Spec:
    """With the likelihood for this response, if the model can be fitted to it at all."""
    likelihood, recipe = spec.likelihood, rows.recipe
    likelihood.require(rows.totals, recipe.design.response_label)
    if recipe.design.groupings:
        from kaiki.estimation.groups.estimate import require_suited

        require_suited(spec, rows)
    if likelihood.models_categories and recipe.outcomes:
        likelihood = likelihood.with_categories(recipe.outcomes.labels.tolist())
        spec = replace(spec, likelihood=likelihood)
    if likelihood.has_margins and spec.vcov in ("HC2", "HC3"):
        raise KaikiError(
            "{kind} needs one leverage for each row, and this model has several linear predictors. "
            "Use HC0 or HC1.",
            kind=spec.vcov,
        )
    if (
        count := sum(recipe.designs[own].width for own in likelihood.formulas[1:])
    ) > MAX_FURTHER_COEFFICIENTS:
        raise KaikiError(
            "The model would have {count} coefficients besides those of its first linear predictor, and the "
            "limit is {limit}. Merge categories or levels.",
            count=count,
            limit=MAX_FURTHER_COEFFICIENTS,
        )
    return spec


def _outcomes(spec: Spec, rows: Rows) -> tuple[str, ...] | None:
    """Counts that are all 0 or 1, with no exposure, are two outcomes, and their mean is a risk."""
    likelihood, recipe = spec.likelihood, rows.recipe
    if recipe.outcomes:
        return tuple(recipe.outcomes.names)
    is_plain_count = likelihood.models_counts and not likelihood.side_formulas and not recipe.design.offsets
    return ("0", "1") if is_plain_count and rows.totals.zero_one else None


def _covariance(
    spec: Spec, rows: Rows, solution: Solution, dispersion: float
) -> tuple[Covariance, int | None, list[Note]]:
    """With the number of clusters."""
    if not spec.is_robust:
        return solution.unscaled.times(dispersion), None, []
    if rows.totals.count <= solution.rank:
        return solution.unscaled.times(np.nan), len(rows.clusters) if rows.clusters else None, []
    from kaiki.estimation.robust import robust_covariance

    return robust_covariance(spec, rows, solution)


def _equation(rows: Rows, solution: Solution) -> Equation:
    problem = solution.problem
    layouts = [basis.layout for basis in problem.predictors.bases]
    designs, shifts = tuple(layout.design for layout in layouts), tuple(layout.shift for layout in layouts)
    equation = Equation(designs, problem.likelihood, solution.coefficients, shifts)
    if spaces := solution.null_spaces:
        equation = _with_null_spaces(equation, rows, solution, spaces)
    if problem.predictors.effects:
        from kaiki.estimation.groups.estimate import with_effects

        return with_effects(equation, cast("GroupedSolution", solution))
    return equation


def _with_null_spaces(
    equation: Equation, rows: Rows, solution: Solution, spaces: list[NullSpace]
) -> Equation:
    problem, shown = solution.problem, dict.fromkeys(solution.aliased_columns.tolist(), np.nan)
    if solution.unbounded:
        from kaiki.estimation.separation import limiting_values

        shown |= limiting_values(rows, problem, solution.working, solution.unbounded)
    probes = [space.probe() for space in spaces]
    probe = Direction(np.sum([p.vector for p in probes], axis=0), sum(p.noise for p in probes))
    return replace(equation, shown=shown, limits=problem.limits, undetermined=probe)


def _wald_overall(spec: Spec, equation: Equation, covariance: Covariance) -> float:
    if not (spec.is_robust or equation.design.absorbs) or not equation.likelihood.is_least_squares:
        return np.nan
    columns = np.flatnonzero(np.isfinite(equation.estimates))[equation.design.intercept :]
    return covariance.wald(equation.centred, columns)
