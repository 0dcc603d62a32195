"""Tail areas and critical values. Infinite degrees of freedom give the normal and chi-squared forms."""

from typing import Any

import numpy as np
import scipy

from kaiki.errors import KaikiError


def two_sided_p(statistic: Any, df: Any) -> Any:
    """P(|T| ≥ |t|), with one `df` for all or one for each."""
    return 2 * _t_or_normal(scipy.special.stdtr, scipy.special.ndtr, df, -np.abs(statistic))


def upper_quantile(tail: Any, df: Any) -> Any:
    """The t for which P(T > t) is `tail`."""
    return -_t_or_normal(scipy.special.stdtrit, scipy.special.ndtri, df, tail)


def critical_value(level: float, df: Any) -> Any:
    """The t for which P(|T| ≤ t) is `level`: a float, or an array for an array of `df`."""
    critical = upper_quantile((1 - checked_level(level)) / 2, df)
    return critical if np.ndim(df) else float(critical)


def checked_level(level: float) -> float:
    """A confidence level."""
    if not isinstance(level, float | np.floating) or not 0 < level < 1:
        raise KaikiError("The level must lie between 0 and 1, such as 0.95, and not be {level}.", level=level)
    return level


def joint_test(chi_squared: float, df: float, denominator_df: float) -> tuple[float, float]:
    """The statistic and its p-value: χ² itself, or F = χ²/df if the dispersion was estimated."""
    if not df or np.isnan(chi_squared):
        return np.nan, np.nan
    chi_squared = max(chi_squared, 0.0)
    if denominator_df == np.inf:
        return chi_squared, float(scipy.special.chdtrc(df, chi_squared))
    return chi_squared / df, float(scipy.special.fdtrc(df, denominator_df, chi_squared / df))


def _t_or_normal(of_t: Any, of_normal: Any, df: Any, x: Any) -> Any:
    if np.ndim(df):
        return np.where(df == np.inf, of_normal(x), of_t(df, x))
    return of_normal(x) if df == np.inf else of_t(df, x)
