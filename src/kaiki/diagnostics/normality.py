"""Whether some values are too skewed or heavy-tailed to be normal. Light tails do no harm."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtr

from kaiki.data.table import Array
from kaiki.diagnostics.verdict import ALPHA
from kaiki.inference.distributions import two_sided_p

#: Fewer values than this are not tested.
LEAST_VALUES = 11
_SKEWNESS = 0.9
_EXCESS_KURTOSIS = 2.0


class Normality(NamedTuple):
    """`p` is the lesser of two tests', times the number of all tests. `is_faulty` needs a size too."""

    skewness: float
    kurtosis: float
    p: float
    is_faulty: bool

    @classmethod
    def of(cls, sums: Array, size: float, tests: int = 2) -> "Normality | None":
        """From `power_sums` of values that are worth `size` independent ones. None if they do not vary."""
        mean, second, third, fourth = sums[1:] / sums[0]
        variance = second - mean**2
        if not variance > 0:
            return None
        skewness = (third - 3 * mean * second + 2 * mean**3) / variance**1.5
        kurtosis = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2 - 3
        skew_p, tail_p = (
            min(tests * p, 1.0) for p in (_skewness_p(skewness, size), _kurtosis_p(kurtosis, size))
        )
        is_skewed, is_heavy = abs(skewness) > _SKEWNESS, kurtosis > _EXCESS_KURTOSIS
        is_faulty = (is_skewed and skew_p < ALPHA) or (is_heavy and tail_p < ALPHA)
        return cls(skewness, kurtosis, min(skew_p, tail_p), bool(is_faulty))

    @property
    def shown(self) -> dict[str, float]:
        """The two numbers for a sentence."""
        return {"skewness": round(self.skewness, 2) + 0.0, "kurtosis": round(self.kurtosis, 2) + 0.0}


def power_sums(values: Array, times: Array) -> Array:
    """Σ 1, v, v², v³, v⁴, with each value counted so many `times`."""
    squares, weighted = values * values, times * values
    return np.array(
        [times.sum(), weighted.sum(), times @ squares, weighted @ squares, (times * squares) @ squares]
    )


def _skewness_p(skewness: float, n: float) -> float:
    """Two-sided, from the t distribution that has the variance and kurtosis of a normal sample's skewness."""
    variance = 6 * (n - 2) / ((n + 1) * (n + 3))
    kurtosis = 36 * (n - 7) * (n * n + 2 * n - 5) / ((n - 2) * (n + 5) * (n + 7) * (n + 9))
    df = 4 + 6 / kurtosis
    return float(two_sided_p(skewness / np.sqrt(variance * (df - 2) / df), df))


def _kurtosis_p(excess: float, n: float) -> float:
    """The upper tail, from the reciprocal χ² with a normal sample's three moments (Anscombe and Glynn)."""
    variance = 24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5))
    skew = (
        6
        * (n * n - 5 * n + 2)
        / ((n + 7) * (n + 9))
        * np.sqrt(6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3)))
    )
    df = 6 + 8 / skew * (2 / skew + np.sqrt(1 + 4 / skew**2))
    divisor = 1 + (excess + 6 / (n + 1)) * np.sqrt(2 / ((df - 4) * variance))
    return float(chdtr(df, (df - 2) / divisor)) if divisor > 0 else 1.0
