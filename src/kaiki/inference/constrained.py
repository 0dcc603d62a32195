"""Refits in which some combinations of the coefficients are held at given values."""

import numpy as np

from kaiki.data.table import Array
from kaiki.inference.covariance import MAX_MATRIX_ROWS
from kaiki.inference.records import Study
from kaiki.solve.firth import penalized_search
from kaiki.solve.newton import Aim, Newton, Outcome


def working_rows(study: Study, columns: Array) -> Array:
    """The reported coefficients at `columns`, each as a combination of the working coefficients."""
    basis = study.solution.problem.basis
    picks = np.equal.outer(columns, np.arange(basis.shape.width)).astype(float)
    return np.array([basis.pull_back(row) for row in basis.layout.centred_rows(picks)])


def best_deviance(study: Study) -> float:
    """The least value of what the fit minimized."""
    solution = study.solution
    return solution.deviance if solution.penalized_deviance is None else solution.penalized_deviance


def hold(study: Study, fixed: Array, values: Array, start: Array) -> Newton | None:
    """The best fit with `fixed` @ c = `values`, reached from `start`; None if it cannot be reached.

    The start moves onto the constraint along H⁻¹C′, the way that costs least if the deviance is quadratic.
    """
    solution = study.solution
    pulls = np.array([solution.inverse.solve(row) for row in fixed])
    start = start + np.linalg.solve(pulls @ fixed.T, values - fixed @ start) @ pulls
    # Only the deviance is read, and its error is the square of the coefficients'.
    aim = Aim(1e-9 / max(study.rows.facts.count, 1e3), finish=False, fixed=fixed)
    if solution.penalized_deviance is None:
        search = Newton(study.rows, solution.problem, start, aim, solution.inverse)
    else:
        search = penalized_search(study.rows, solution.problem, start, aim)
    return (
        search
        if search.is_valid
        and search.run(until_blocked=solution.problem.pairing.is_bounded) is Outcome.CONVERGED
        else None
    )


def deviance_without(study: Study, columns: Array) -> float:
    """The fit's objective with these coefficients at zero."""
    if not len(columns):
        return best_deviance(study)
    if len(columns) > MAX_MATRIX_ROWS:
        return np.nan
    search = hold(study, working_rows(study, columns), np.zeros(len(columns)), study.solution.working)
    return search.point.deviance if search else np.nan
