"""Whether the differences between some means are the same in every group."""

from typing import Any

import numpy as np

from kaiki.data.table import Array
from kaiki.estimation.records import Regression
from kaiki.inference.averaging import Linearized
from kaiki.inference.delta import joint_wald
from kaiki.inference.reasons import warn_of_missing_tests, why_no_estimate, why_no_variance
from kaiki.messages import Message

MAX_COEFFICIENTS = 2000
_NEGLIGIBLE = 1e-10
_NAME = "interaction_p_value"


def interaction_p_value(regression: Regression, linked: Linearized, members: Array, families: Array) -> float:
    """The Wald test that each mean is a part for its member plus a part for its family.

    It takes all such restrictions that the data can estimate. It is NaN, with no warning, where the
    formula leaves none, and under a penalty.
    """
    model, equation = regression.estimates, regression.estimates.equation
    if not model.spec.has_tests:
        return np.nan
    within = linked.differences(np.arange(len(families)), np.searchsorted(families, families))
    if not np.isfinite(within.constants).all():
        return _no_test(why_no_estimate(model, np.nan))
    scales = np.abs(within.flat).max(axis=0)
    columns = np.flatnonzero(scales)
    if max(len(columns), len(np.unique(members))) > MAX_COEFFICIENTS:
        return _no_test(
            Message("over {limit} coefficients would have to be tested together", limit=MAX_COEFFICIENTS)
        )
    both = np.dstack([within.gradients[..., columns] / scales[columns], within.constants])
    both = np.vstack([_not_additive(own, members, families) for own in both])
    left, sizes, _ = np.linalg.svd(both[:, :-1], full_matrices=False)
    if not len(both := (left / sizes)[:, sizes > _NEGLIGIBLE].T @ both):
        return np.nan
    gradients = np.zeros((len(both), len(scales)))
    gradients[:, columns] = np.where(np.abs(both[:, :-1]) > 1e-13, both[:, :-1], 0) * scales[columns]
    constants = both[:, -1]
    if regression.solution.aliased:
        mixing = _estimable(gradients, regression.solution.aliased.resized(len(scales)).matrix())
        gradients, constants = mixing @ gradients, mixing @ constants
    unbounded = regression.solution.unbounded
    if not len(gradients) or (unbounded and len(_estimable(gradients, unbounded.matrix())) < len(gradients)):
        return _no_test(why_no_estimate(model, np.nan))
    assert model.covariance
    is_known = not model.covariance.of_columns(np.flatnonzero(gradients.any(axis=0))).partial
    p_value = (
        joint_wald(model, gradients @ equation.centred + constants, gradients)[1] if is_known else np.nan
    )
    return _no_test(why_no_variance(model)) if np.isnan(p_value) else p_value


def _not_additive(values: Array, members: Array, families: Array) -> Array:
    """The residuals of each column on the dummies of both."""
    starts, sizes = np.flatnonzero(np.diff(families, prepend=-1)), np.bincount(families)[:, None]
    dummies, values = (
        own - (np.add.reduceat(own, starts) / sizes)[families]
        for own in (1.0 * np.equal.outer(members, np.unique(members)), values)
    )
    return np.asarray(values - dummies @ np.linalg.lstsq(dummies, values, rcond=_NEGLIGIBLE)[0])


def _estimable(gradients: Array, null_space: Any) -> Array:
    """The combinations of the rows that no column of a sparse matrix moves."""
    sizes = np.abs(gradients).max(axis=0) @ abs(null_space)
    moves = (gradients @ null_space[:, np.flatnonzero(sizes)]) / sizes[sizes > 0]
    left, singular, _ = np.linalg.svd(moves)
    return np.asarray(left[:, np.count_nonzero(singular > 1e-8) :].T)


def _no_test(reason: Message) -> float:
    warn_of_missing_tests({_NAME: reason})
    return np.nan
