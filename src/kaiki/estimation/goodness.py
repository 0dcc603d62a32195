"""Numbers of a fit that take a pass of their own, and that few people read."""

from functools import partial
from typing import Any

import numpy as np

from kaiki.data.quantiles import quantiles
from kaiki.data.sums import weighted_sum
from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.design.rows import Rows
from kaiki.estimation.failure import NoOptimum
from kaiki.estimation.records import Equation
from kaiki.estimation.solution import Solution
from kaiki.estimation.solve import solve
from kaiki.estimation.spec import Spec
from kaiki.likelihoods.loss import Order
from kaiki.optimize.tolerances import Tolerance


def log_likelihood(rows: Rows, solution: Solution, dispersion: float | None = None) -> float:
    """The saturated model's log-likelihood less deviance/(2φ). Counts that are not whole have none."""
    likelihood, totals = solution.problem.likelihood, rows.totals
    dispersion = dispersion or likelihood.likelihood_dispersion(solution.deviance, totals)
    if totals.fractional:
        return np.nan
    if not dispersion:
        return np.inf if np.isfinite(likelihood.saturated(np.ones(1), None, None, 1.0)[0]) else np.nan
    if (
        totals.zero_one
        and likelihood.models_events
        and not likelihood.saturated(np.arange(2.0), None, None, 1.0).any()
    ):
        return -solution.deviance / 2

    def saturated(frame: Frame) -> float:
        return weighted_sum(
            likelihood.saturated(frame.y, frame.prior, frame.trials, dispersion), frame.frequency
        )

    return rows.without_predictors().sum(saturated) - solution.deviance / (2 * dispersion)


def null_deviance(spec: Spec, rows: Rows, solution: Solution) -> float:
    """The deviance with only the intercept, if the model has one, and the offset."""
    if solution.null_deviance is not None:
        return solution.null_deviance
    likelihood, design, totals = solution.problem.likelihood, rows.recipe.design, rows.totals
    if design.intercept and not design.offsets and (known := likelihood.null_deviance(totals)) is not None:
        return known
    at_mean = partial(likelihood.deviance_at, totals.y_mean)
    if design.intercept and not design.offsets and (both := at_mean(np.arange(2.0))) is not None:
        if totals.y_mean in likelihood.mean_range:
            return 0.0
        if totals.zero_one:
            return float(
                totals.weight
                * (totals.y_mean * both[1] + (both[0] * (1 - totals.y_mean) if totals.y_mean < 1 else 0))
            )
        return rows.without_predictors().sum(
            lambda frame: weighted_sum(np.asarray(at_mean(frame.y)), frame.weight)
        )
    terms = sum(len(own.terms) for own in rows.recipe.designs)
    null = Spec(spec.formula, spec.refitted(likelihood), roles=spec.roles, is_ungrouped=True).without(
        range(terms)
    )
    try:
        return solve(null, rows.without_predictors(), Tolerance(1e-14)).deviance
    except NoOptimum:
        return np.nan  # the offset alone gives some row an invalid mean


def theta_error(spec: Spec, rows: Rows, solution: Solution) -> float:
    """1/√(-∂²ℓ/∂θ²), from the information in log θ at the estimates."""
    if solution.held is None or not len(held := solution.held):
        return np.nan
    problem, likelihood = solution.problem, spec.likelihood

    def information(frame: Frame) -> float:
        _, etas, weights = problem.etas(frame, solution.working)
        own = likelihood.derivatives(frame.y, [*etas, *held], Order.OBSERVED).information
        return weighted_sum(own[len(etas), len(etas)], weights)

    return float(np.exp(held[0]) / np.sqrt(rows.sum(information)))


def residual_quartiles(rows: Rows, equation: Equation) -> list[float] | None:
    """For least squares: the least, the quartiles and the greatest of √w (y - μ)."""
    if not equation.likelihood.is_least_squares:
        return None

    def residuals(task: Any, frame: Frame) -> Any:
        values: Array = frame.y - equation.eta(frame)
        return task(values if frame.prior is None else values * np.sqrt(frame.prior), frame.frequency)

    found = quantiles(lambda task: rows.sum(partial(residuals, task)), [0, 0.25, 0.5, 0.75, 1])
    return [float(value) for value in found]
