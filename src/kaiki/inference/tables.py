"""The two tables that every model has: its coefficients, and its numbers."""

import numpy as np

from kaiki.data.table import Array
from kaiki.estimation.records import Columns, Estimates
from kaiki.inference.distributions import critical_value, joint_test, two_sided_p

#: The confidence level of summaries, explanations and plots.
LEVEL = 0.95


def wald_columns(estimates: Array, errors: Array, df: float, level: float) -> Columns:
    """t = b/SE, its p-value, and b ± t* SE."""
    with np.errstate(all="ignore"):
        statistic, margin = estimates / errors, critical_value(level, df) * errors
        return {
            "estimate": estimates,
            "std_error": errors,
            "statistic": statistic,
            "p_value": two_sided_p(statistic, df),
            "conf_low": estimates - margin,
            "conf_high": estimates + margin,
        }


def wald_rows(model: Estimates, columns: list[int]) -> Columns:
    """The tests and limits of some coefficients."""
    return wald_columns(
        model.equation.estimates[columns], model.standard_errors[columns], model.test_df, LEVEL
    )


def wald_critical_value(model: Estimates) -> float:
    """The t* of `wald_rows`."""
    return critical_value(LEVEL, model.test_df)


def coefficient_table(model: Estimates, level: float = LEVEL) -> Columns:
    """A row for each coefficient, with Wald tests and intervals."""
    listed = model.equation.listed
    columns = wald_columns(
        model.equation.estimates[listed], model.standard_errors[listed], model.test_df, level
    )
    return {"term": [model.names[place] for place in listed], **columns}


def exponentiated(table: Columns) -> Columns:
    """Odds or rate ratios. As in broom, the standard error and the test stay on the log scale."""
    with np.errstate(over="ignore"):
        return table | {name: np.exp(table[name]) for name in ("estimate", "conf_low", "conf_high")}


def f_test_p_value(model: Estimates) -> float:
    """The p-value of a linear model's F."""
    df = model.rank - model.design.intercept
    return joint_test(model.f_statistic * df, df, model.test_df)[1]


def model_numbers(model: Estimates) -> dict[str, float]:
    """The numbers of `glance`."""
    names = (
        "nobs df_residual deviance null_deviance dispersion loglik aic bic "
        "sigma r_squared adj_r_squared f_statistic"
    )
    numbers = {name: getattr(model, name) for name in names.split()}
    return numbers | {"f_p_value": f_test_p_value(model), "theta": model.theta, "theta_se": model.theta_se}
