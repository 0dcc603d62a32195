"""The two tables that every model has: its coefficients, and its numbers."""

from collections.abc import Collection
from typing import Any

import numpy as np

from kaiki.data.table import Array
from kaiki.estimation.records import Columns, Estimates
from kaiki.inference.delta import df_by_variances
from kaiki.inference.distributions import critical_value, joint_test, two_sided_p
from kaiki.inference.shrinkage import chosen_point

#: The confidence level of summaries, and by default of explanations and plots.
LEVEL = 0.95


def wald_columns(estimates: Array, errors: Array, df: Any, level: float) -> Columns:
    """t = b/SE, its p-value, and b ± t* SE. `df` is one number, or one for each."""
    with np.errstate(all="ignore"):
        return tested_columns(
            estimates, errors, two_sided_p(estimates / errors, df), critical_value(level, df)
        )


def tested_columns(estimates: Array, errors: Array, p_values: Array, critical: Any) -> Columns:
    """The same with given p-values and t*."""
    return {
        "estimate": estimates,
        "std_error": errors,
        "statistic": estimates / errors,
        "p_value": p_values,
        "conf_low": estimates - critical * errors,
        "conf_high": estimates + critical * errors,
    }


def wald_rows(model: Estimates, columns: list[int], level: float = LEVEL) -> Columns:
    """The tests and limits of some coefficients, with their `df` if each has its own."""
    equation = model.equation
    df = df_by_variances(model, lambda own: own.transformed(equation.uncentred).variances()[columns])
    table = wald_columns(equation.estimates[columns], model.standard_errors[columns], df, level)
    return table | {"df": np.where(np.isnan(table["std_error"]), np.nan, df)} if np.ndim(df) else table


def wald_critical_value(df: float, level: float) -> float:
    """The t* of one of `wald_rows`."""
    return float(critical_value(level, df))


def coefficient_table(model: Estimates, level: float = LEVEL) -> Columns:
    """A row for each coefficient, with Wald tests and intervals."""
    listed = model.equation.listed
    return {"term": [model.names[place] for place in listed], **wald_rows(model, listed, level)}


def exponentiated(table: Columns) -> Columns:
    """Odds or rate ratios. As in broom, the standard error and the test stay on the log scale."""
    with np.errstate(over="ignore"):
        return table | {name: np.exp(table[name]) for name in ("estimate", "conf_low", "conf_high")}


def label_columns(labels: Columns, taken: Collection[str]) -> Columns:
    """Columns that are named after the user's. One whose name the table already has becomes `at_name`."""
    return {f"at_{name}" if name in taken else name: values for name, values in labels.items()}


def f_test_p_value(model: Estimates) -> float:
    """The p-value of a linear model's F."""
    df = model.df_model
    return joint_test(model.f_statistic * df, df, model.test_df)[1]


def model_numbers(model: Estimates) -> dict[str, float]:
    """The numbers of `glance`."""
    names = (
        "nobs df_residual deviance null_deviance dispersion loglik aic bic "
        "sigma r_squared adj_r_squared f_statistic"
    )
    numbers = {name: getattr(model, name) for name in names.split()}
    if model.design.absorbs:
        numbers["within_r_squared"] = model.within_r_squared
    if model.path:
        numbers |= chosen_point(model.path)._asdict()
    return numbers | {"f_p_value": f_test_p_value(model), "theta": model.theta, "theta_se": model.theta_se}
