"""Profile-likelihood intervals."""

import numpy as np

from kaiki.data.table import Array
from kaiki.errors import KaikiError
from kaiki.estimation.records import Columns, Regression
from kaiki.inference.constrained import hold, working_rows
from kaiki.inference.distributions import critical_value
from kaiki.inference.reasons import require_tests
from kaiki.messages import Message
from kaiki.notes import Note, warn

MAX_PROFILED = 1000
# A part of a model can vanish. A profile that is still low this many standard errors out has gone flat.
_FLAT_FROM = 60


def profile_limits(regression: Regression, level: float) -> Columns:
    """The values of each coefficient at which the profile deviance has risen by φz², as in R's confint().

    Under Firth's method the deviance is the penalized one. For least squares these are the t limits.
    """
    model = regression.estimates
    require_tests(model)
    if model.spec.is_robust:
        raise KaikiError(
            "Profile intervals rest on the likelihood, so they cannot use a robust or clustered covariance."
        )
    if model.is_mixed or (model.groups and not model.likelihood.is_least_squares):
        raise KaikiError('Profile intervals are not available for this model with groups. Use ci="wald".')
    if model.likelihood.is_least_squares:
        return {}
    if len(model.names) > MAX_PROFILED:
        raise KaikiError(
            "Profile intervals are limited to {limit} coefficients, and this model has {count}.",
            limit=MAX_PROFILED,
            count=len(model.names),
        )
    if regression.solution.on_boundary:
        raise KaikiError(
            "Profile intervals need an optimum inside the valid range, and this one is on the boundary."
        )
    limits = np.full((2, len(model.names)), np.nan)
    listed = model.equation.listed
    wanted = [column for column in listed if model.standard_errors[column] > 0]
    for column in wanted:
        limits[:, column] = coefficient_limits(regression, column, level)
    if lost := [column for column in wanted if np.isnan(limits[:, column]).any()]:
        message = Message(
            "A profile limit of {names} could not be reached: the profile leaves the valid means, "
            "or has no optimum.",
            names=[model.names[column] for column in lost],
        )
        warn([Note("profile_incomplete", message, warning=True)])
    return {"conf_low": limits[0, listed], "conf_high": limits[1, listed]}


def coefficient_limits(regression: Regression, column: int, level: float) -> list[float]:
    """Those of one coefficient that has a standard error. NaN where a limit cannot be reached."""
    fixed, critical = working_rows(regression, np.array([column])), critical_value(level, np.inf)
    return [_limit(regression, fixed, column, side * critical) for side in (-1, 1)]


def _limit(regression: Regression, fixed: Array, column: int, target: float) -> float:
    """Newton's method on the signed root r = √(rise/φ), which is nearly straight in the coefficient.

    At a constrained optimum the score is λc, so the rise has slope -2λ with no further pass.
    """
    model, start = regression.estimates, regression.solution.working
    error, estimate = model.standard_errors[column] * np.sign(target), model.equation.estimates[column]
    pull, origin = regression.solution.factorization.solve(fixed[0]), fixed @ start
    distance, near, far = abs(target), 0.0, np.inf
    for _ in range(60):
        point = hold(regression, fixed, origin + distance * error, start)
        if point is None:
            # Too long a move, or past the edge of the valid means.
            far, distance = min(far, distance * 1.5), (near + distance) / 2
            if distance - near < 1e-3:
                break
            continue
        start = point.parameters
        root = np.sqrt(max(point.value - regression.solution.value, 0.0) / model.dispersion)
        slope = -(point.score @ pull) / (fixed[0] @ pull) * error / (model.dispersion * root)
        near, far = (distance, far) if root < abs(target) else (near, distance)
        step = (abs(target) - root) / slope if slope > 0 else np.inf
        if abs(step) < 3e-4 * min(distance, 1):
            return float(estimate + (distance + step) * error)
        if distance > (_FLAT_FROM if model.likelihood.has_margins else 1e6) and root < abs(target):
            return float(error * np.inf)
        inside = near < distance + step < min(far, 4 * distance)
        distance = distance + step if inside else min((near + far) / 2, 4 * distance)
    return np.nan
