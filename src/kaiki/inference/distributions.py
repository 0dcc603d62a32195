"""Tail areas and critical values. Infinite degrees of freedom give the normal and chi-squared forms."""

from typing import Any

import numpy as np
from scipy import special

from kaiki.errors import KaikiError


def two_sided_p(statistic: Any, df: float) -> Any:
    """P(|T| ≥ |t|)."""
    tail = -np.abs(statistic)
    return 2 * (special.ndtr(tail) if df == np.inf else special.stdtr(df, tail))


def critical_value(level: float, df: float) -> float:
    """The t for which P(|T| ≤ t) is `level`."""
    if not isinstance(level, float | np.floating) or not 0 < level < 1:
        raise KaikiError("The level must lie between 0 and 1, such as 0.95, and not be {level}.", level=level)
    tail = (1 - level) / 2
    return -float(special.ndtri(tail) if df == np.inf else special.stdtrit(df, tail))


def joint_test(chi_squared: float, df: float, denominator_df: float) -> tuple[float, float]:
    """The statistic and its p-value: χ² itself, or F = χ²/df if the dispersion was estimated."""
    if not df or np.isnan(chi_squared):
        return np.nan, np.nan
    chi_squared = max(chi_squared, 0.0)
    if denominator_df == np.inf:
        return chi_squared, float(special.chdtrc(df, chi_squared))
    return chi_squared / df, float(special.fdtrc(df, denominator_df, chi_squared / df))
