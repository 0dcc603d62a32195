"""From the rows of a fit to its records: solve, choose the covariance, and note what was found."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from kaiki.design.ranges import ranges_of
from kaiki.design.rows import Rows
from kaiki.errors import KaikiError
from kaiki.estimation import findings, goodness
from kaiki.estimation.records import Equation, Estimates, Lazy, Regression
from kaiki.estimation.solution import Solution
from kaiki.estimation.solve import solve
from kaiki.estimation.spec import Spec
from kaiki.linalg.covariance import Covariance
from kaiki.linalg.null_space import Direction
from kaiki.notes import Note

#: Only the first linear predictor's largest factor is eliminated, so all the others are coupled.
MAX_FURTHER_COEFFICIENTS = 3000


def estimate(spec: Spec, rows: Rows, notes: Sequence[Note] = ()) -> Regression:
    """Fit the model that `spec` describes. `notes` are those on the data."""
    spec, totals, outcomes = _suited(spec, rows), rows.totals, rows.recipe.outcomes
    solution = solve(spec, rows)
    df = totals.count - solution.rank
    dispersion = (solution.pearson / df if df > 0 else np.nan) if spec.likelihood.has_dispersion else 1.0
    covariance, covariance_notes = _covariance(spec, rows, solution, dispersion)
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
        clusters=len(rows.clusters) if rows.clusters else None,
        outcomes=tuple(outcomes.names) if outcomes else None,
        ranges=ranges_of(rows),
    )
    return Regression(estimates.noting(findings.without_errors(estimates)), rows, solution)


def _suited(spec: Spec, rows: Rows) -> Spec:
    """With the likelihood for this response, if the model can be fitted to it at all."""
    likelihood, recipe = spec.likelihood, rows.recipe
    likelihood.require(rows.totals, recipe.design.response_label)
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


def _covariance(
    spec: Spec, rows: Rows, solution: Solution, dispersion: float
) -> tuple[Covariance, list[Note]]:
    if not spec.is_robust:
        return solution.unscaled.times(dispersion), []
    if rows.totals.count <= solution.rank:
        return solution.unscaled.times(np.nan), []
    from kaiki.estimation.robust import robust_covariance

    return robust_covariance(rows, solution, spec.vcov)


def _equation(rows: Rows, solution: Solution) -> Equation:
    problem = solution.problem
    layouts = [basis.layout for basis in problem.predictors.bases]
    designs, shifts = tuple(layout.design for layout in layouts), tuple(layout.shift for layout in layouts)
    equation = Equation(designs, problem.likelihood, solution.coefficients, shifts)
    spaces = [space for space in (solution.aliased, solution.unbounded) if space]
    if not spaces:
        return equation
    shown = dict.fromkeys(solution.aliased.columns.tolist() if solution.aliased else (), np.nan)
    if solution.unbounded:
        from kaiki.estimation.separation import limiting_values

        shown |= limiting_values(rows, problem, solution.working, solution.unbounded)
    probes = [space.probe() for space in spaces]
    probe = Direction(np.sum([p.vector for p in probes], axis=0), sum(p.noise for p in probes))
    return replace(equation, shown=shown, limits=problem.limits, undetermined=probe)


def _wald_overall(spec: Spec, equation: Equation, covariance: Covariance) -> float:
    if not spec.is_robust or not equation.likelihood.is_least_squares:
        return np.nan
    columns = np.flatnonzero(np.isfinite(equation.estimates))[equation.design.intercept :]
    return covariance.wald(equation.centred, columns)
