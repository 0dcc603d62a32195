"""What a function such as scale() or ns() may ask about the rows before it can be applied."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from kaiki.data.quantiles import Values, quantiles
from kaiki.data.sums import Extent, Moments
from kaiki.data.table import Array


@dataclass(frozen=True)
class EmpiricalDistribution:
    """The values of an expression over the rows of a fit, with repeated rows counted in full."""

    sum: Values
    #: The names of its distinct values in their order, also those in rows that the fit leaves out.
    levels: Callable[[], list[str]]
    #: How many rows of the fit have each value, by its name and in their order.
    counts: Callable[[], dict[str, float]]

    def moments(self) -> Moments:
        moments: Moments = self.sum(Moments.of)
        return moments

    def extent(self) -> tuple[float, float]:
        extent = self.sum(lambda values, _: Extent.of(values))
        return float(extent.low), float(extent.high)

    def quantiles(self, probabilities: Array | list[float]) -> list[float]:
        return [float(value) for value in quantiles(self.sum, probabilities)]

    def within(self, low: float, high: float) -> "EmpiricalDistribution":
        """Only the values from `low` to `high`."""

        def narrowed(values: Array, repeats: Array | None) -> tuple[Array, Array | None]:
            inside = np.flatnonzero((values >= low) & (values <= high))
            return values[inside], None if repeats is None else repeats[inside]

        return replace(
            self, sum=lambda task: self.sum(lambda values, repeats: task(*narrowed(values, repeats)))
        )
