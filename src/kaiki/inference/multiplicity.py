"""Adjustments of p-values and intervals for a family of comparisons."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kaiki.data.table import Array
from kaiki.errors import KaikiError
from kaiki.inference.distributions import critical_value, two_sided_p, upper_quantile
from kaiki.inference.largest_t import LargestT, of_correlated, of_pairs

MAX_DUNNETT = 2000


class ContrastFamily(NamedTuple):
    """A family: each comparison's |t| and df, the number of means among them, and their correlations."""

    statistics: Array
    df: Array
    means: int
    correlations: Callable[[], Array]


def _none(family: ContrastFamily, level: float) -> tuple[Array, Array]:
    return two_sided_p(family.statistics, family.df), critical_value(level, family.df)


def _bonferroni(family: ContrastFamily, level: float) -> tuple[Array, Array]:
    p_values, count = two_sided_p(family.statistics, family.df), len(family.df)
    return np.minimum(count * p_values, 1), upper_quantile((1 - level) / (2 * count), family.df)


def _holm(family: ContrastFamily, level: float) -> tuple[Array, Array]:
    """A stepwise test has no intervals of its own, so they are Bonferroni's."""
    p_values = two_sided_p(family.statistics, family.df)
    order = np.argsort(p_values)
    p_values[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(p_values, 1), _bonferroni(family, level)[1]


def _tukey(family: ContrastFamily, level: float) -> tuple[Array, Array]:
    return _by_largest(of_pairs(family.means), family, level)


def _dunnett(family: ContrastFamily, level: float) -> tuple[Array, Array]:
    if len(family.df) > MAX_DUNNETT:
        raise KaikiError(
            'Dunnett\'s adjustment takes up to {limit} comparisons in a family. Use adjust="holm".',
            limit=MAX_DUNNETT,
        )
    return _by_largest(of_correlated(family.correlations()), family, level)


def _by_largest(largest: LargestT, family: ContrastFamily, level: float) -> tuple[Array, Array]:
    distinct, places = np.unique(family.df, return_inverse=True)
    return largest.tail(family.statistics, family.df), largest.critical_values(level, distinct)[places]


#: Each gives the p-values and the t* of the intervals.
ADJUSTMENTS: dict[str, Callable[[ContrastFamily, float], tuple[Array, Array]]] = {
    "tukey": _tukey,
    "dunnett": _dunnett,
    "holm": _holm,
    "bonferroni": _bonferroni,
    "none": _none,
}
