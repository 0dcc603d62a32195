"""An estimate with its limits, as a sentence quotes it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kaiki.estimation.records import Columns
from kaiki.inference.estimands import Effect
from kaiki.inference.quoted import quoted_level
from kaiki.inference.tables import wald_columns
from kaiki.likelihoods.links import LINKS


class IntervalEstimate(NamedTuple):
    """An estimate with its confidence limits."""

    estimate: float
    low: float
    high: float

    @property
    def is_open(self) -> bool:
        """Whether the limits allow either sign. Without limits, nothing is said."""
        return self.low < 0 < self.high

    def times(self, factor: float) -> "IntervalEstimate":
        """In other units, or of the opposite sign."""
        estimate, low, high = (value * factor for value in self)
        return IntervalEstimate(estimate, low, high) if factor > 0 else IntervalEstimate(estimate, high, low)

    def probability(self) -> "IntervalEstimate":
        """From log odds."""
        return IntervalEstimate(*LINKS["logit"].mean(np.array(self)).value.tolist())

    def exp(self) -> "IntervalEstimate":
        with np.errstate(over="ignore"):
            return IntervalEstimate(*np.exp(self).tolist())


def intervals_of(table: Columns) -> list[IntervalEstimate]:
    """One for each row of a table of results."""
    columns = (table[name].tolist() for name in ("estimate", "conf_low", "conf_high"))
    return [IntervalEstimate(*row) for row in zip(*columns, strict=True)]


def effect_intervals(effects: Sequence[Effect]) -> list[IntervalEstimate]:
    """Wald's, each on its own degrees of freedom."""
    estimates, errors, df = np.array([(e.estimate, e.error, e.df) for e in effects]).reshape(-1, 3).T
    return intervals_of(wald_columns(estimates, errors, df, quoted_level()))
