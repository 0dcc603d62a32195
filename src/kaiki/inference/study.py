"""From the rows of a fit to its records: solve, choose the covariance, and note what was found."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from kaiki.data.quantiles import quantiles
from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.design.layout import Layout
from kaiki.design.rows import Rows
from kaiki.families.pairing import Pairing
from kaiki.inference import findings
from kaiki.inference.covariance import Covariance
from kaiki.inference.records import Equation, Estimates, Later, Setup, Study
from kaiki.notes import Note
from kaiki.solve import glm
from kaiki.solve.likelihood import log_likelihood, null_deviance
from kaiki.solve.nulls import Direction
from kaiki.solve.solution import Solution


def conduct(rows: Rows, layout: Layout, pairing: Pairing, setup: Setup, notes: list[Note]) -> Study:
    """Fit the model that `setup` describes."""
    solution = _solve(rows, layout, pairing, setup)
    pairing, facts = solution.problem.pairing, rows.facts
    df = facts.count - solution.rank
    dispersion = (solution.pearson / df if df > 0 else np.nan) if pairing.family.has_dispersion else 1.0
    covariance, covariance_notes = _covariance(rows, solution, setup, dispersion)
    equation = _equation(rows, solution, pairing)
    known = {"loglik": np.nan} if facts.fractional else {}
    makers: dict[str, Callable[[], Any]] = {
        "null_deviance": partial(null_deviance, rows, solution),
        "loglik": partial(log_likelihood, rows, solution),
        "residual_quartiles": partial(_residual_quartiles, rows, equation),
        "wald_overall": partial(_wald_overall, equation, covariance, setup),
    }
    estimates = Estimates(
        equation,
        covariance,
        setup,
        (*notes, *findings.of_solution(rows, solution, equation, setup), *covariance_notes),
        Later(known, makers),
        nobs=int(facts.count),
        rank=solution.rank,
        deviance=solution.deviance,
        pearson=solution.pearson,
        dispersion=dispersion,
        theta_se=np.nan if solution.theta_se is None else solution.theta_se,
        steps=max(len(solution.deviances) - 1, 0),
    )
    return Study(estimates, rows, solution)


def _solve(rows: Rows, layout: Layout, pairing: Pairing, setup: Setup) -> Solution:
    if setup.method == "firth":
        from kaiki.solve.firth import fit_firth

        return fit_firth(rows, layout, pairing)
    if setup.theta_estimated:
        from kaiki.solve.theta import fit_negative_binomial

        return fit_negative_binomial(rows, layout, pairing)
    return glm.fit(rows, layout, pairing)


def _covariance(
    rows: Rows, solution: Solution, setup: Setup, dispersion: float
) -> tuple[Covariance, list[Note]]:
    if setup.vcov == "model":
        return Covariance.unscaled(solution).times(dispersion), []
    if rows.facts.count <= solution.rank:
        return Covariance.unscaled(solution).times(np.nan), []
    from kaiki.inference.sandwich import clustered, robust

    return (clustered if setup.clusters else robust)(rows, solution, setup.vcov)


def _equation(rows: Rows, solution: Solution, pairing: Pairing) -> Equation:
    problem = solution.problem
    equation = Equation(problem.layout.design, pairing, solution.coefficients, problem.layout.shift)
    spaces = [space for space in (solution.aliased, solution.unbounded) if space]
    if not spaces:
        return equation
    shown = dict.fromkeys(solution.aliased.columns.tolist() if solution.aliased else (), np.nan)
    if solution.unbounded:
        from kaiki.solve.separation import limiting_values

        shown |= limiting_values(rows, problem, solution.unbounded)
    probes = [space.probe() for space in spaces]
    probe = Direction(np.sum([p.vector for p in probes], axis=0), sum(p.noise for p in probes))
    return replace(equation, shown=shown, limits=problem.limits, undetermined=probe)


def _residual_quartiles(rows: Rows, equation: Equation) -> list[float] | None:
    """The least, the quartiles and the greatest of √w (y - μ)."""
    if not equation.pairing.is_linear:
        return None

    def residuals(task: Any, frame: Frame) -> Any:
        values: Array = frame.y - equation.eta(frame)[1]
        return task(values if frame.prior is None else values * np.sqrt(frame.prior), frame.frequency)

    found = quantiles(lambda task: rows.sum(partial(residuals, task)), [0, 0.25, 0.5, 0.75, 1])
    return [float(value) for value in found]


def _wald_overall(equation: Equation, covariance: Covariance, setup: Setup) -> float:
    if setup.vcov == "model" or not equation.pairing.is_linear:
        return np.nan
    columns = np.flatnonzero(np.isfinite(equation.estimates))[equation.design.intercept :]
    return covariance.wald(equation.centred, columns)
