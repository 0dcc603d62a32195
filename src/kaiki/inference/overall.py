"""A model between its two extremes: the null model and the saturated one."""

from math import isnan
from typing import NamedTuple

import numpy as np

from kaiki.estimation.records import Estimates, Regression
from kaiki.inference.delta import joint_reference, joint_wald
from kaiki.inference.distributions import joint_test
from kaiki.inference.tables import f_test_p_value


class NullTest(NamedTuple):
    """F, or χ² if `denominator_df` is infinite."""

    statistic: float
    df: float
    denominator_df: float
    p: float


class SaturatedModel(NamedTuple):
    """The log-likelihood where every row has its own mean, and the φ at which it is evaluated."""

    loglik: float
    dispersion: float


def null_test(model: Estimates) -> NullTest | None:
    """All terms against none, by (D₀ - D)/φ. None where the fall in deviance gives no test.

    With groups, whose effects stay in the null model, it is Wald's test.
    """
    df, denominator = model.df_model if model.groups else model.rank - model.null_rank, model.test_df
    if model.likelihood.is_least_squares and not model.is_mixed:
        statistic, p = model.f_statistic, f_test_p_value(model)
    elif model.groups:
        estimates, first = model.equation.estimates, model.design.intercept
        gradients = np.eye(len(estimates))[first:][np.isfinite(estimates[first:])]
        if not 0 < len(gradients) == df:
            return None
        statistic, p = joint_wald(model, gradients @ model.equation.centred, gradients)
        denominator = joint_reference(model, gradients)[1]
    elif not model.spec.penalty and not model.spec.is_robust and model.dispersion > 0:
        fall = model.null_deviance - model.deviance
        statistic, p = joint_test(fall / model.dispersion, df, model.test_df)
    else:
        return None
    if isnan(p) or any(note.code == "perfect_fit" for note in model.notes):
        return None
    return NullTest(statistic, df, denominator, p)


def saturated_model(regression: Regression) -> SaturatedModel:
    """ℓ + D/(2φ), for a model with a finite ℓ."""
    model = regression.estimates
    dispersion = model.likelihood.likelihood_dispersion(model.deviance, regression.rows.totals)
    loglik = model.loglik + model.deviance / (2 * dispersion)
    # For a 0/1 response it is exactly 0, which the sum misses by rounding.
    return SaturatedModel(loglik if abs(loglik) > 1e-12 * abs(model.loglik) else 0.0, dispersion)
