"""Refits in which some combinations of the coefficients are held at given values."""

import numpy as np

from kaiki.data.table import Array
from kaiki.estimation.records import Regression
from kaiki.linalg.covariance import MAX_MATRIX_ROWS
from kaiki.optimize.newton import Newton, Outcome
from kaiki.optimize.objective import Constrained, Point
from kaiki.optimize.tolerances import for_value


def working_rows(regression: Regression, columns: Array) -> Array:
    """The reported coefficients at `columns`, each as a combination of the working coefficients."""
    predictors = regression.solution.problem.predictors
    picks = np.equal.outer(columns, np.arange(predictors.width)).astype(float)
    return np.array([predictors.pull_back(row) for row in predictors.centred_rows(picks)])


def hold(regression: Regression, fixed: Array, values: Array, start: Array) -> Point | None:
    """The best point with `fixed` @ c = `values`, reached from `start`; None if it cannot be reached."""
    solution, rows = regression.solution, regression.rows
    objective, is_bounded = (
        Constrained(solution.objective(rows), fixed),
        solution.problem.likelihood.is_bounded,
    )
    start = start + objective.cheapest_move(solution.factorization, values - fixed @ start)
    newton = Newton(objective, start, for_value(rows.totals.count), solution.factorization)
    outcome = newton.run(lambda own: is_bounded and own.progress.is_blocked)
    # Another parameter may creep toward a limit, while the value has long stood still.
    has_crept = solution.problem.likelihood.has_margins and newton.is_valid and newton.progress.has_stalled
    return newton.point if outcome is Outcome.CONVERGED or has_crept else None


def value_without(regression: Regression, columns: Array) -> float:
    """The fit's objective with these coefficients at zero."""
    if not len(columns):
        return regression.solution.value
    if len(columns) > MAX_MATRIX_ROWS:
        return np.nan
    point = hold(
        regression, working_rows(regression, columns), np.zeros(len(columns)), regression.solution.working
    )
    return point.value if point else np.nan
