"""Products of a block with about six more digits than float64 gives.

Each operand is split into a head on a coarse grid and a tail. The heads' products and their sums
then need no rounding, whatever order BLAS adds them in, and the tails are too small for their
rounding to matter: Xb = X₁b₁ + (X₁b₂ + X₂b).
"""

from dataclasses import dataclass

import numpy as np

from kaiki.data.table import Array
from kaiki.design.block import Block


@dataclass(slots=True)
class Compensated:
    """A value as `high + low`, whose sums keep their rounding errors."""

    high: Array
    low: Array

    def __add__(self, other: "Compensated") -> "Compensated":
        high = self.high + other.high
        share = high - self.high
        return Compensated(high, (self.high - (high - share)) + (other.high - share) + self.low + other.low)

    @property
    def value(self) -> Array:
        return np.asarray(self.high + self.low)


class SplitBlock:
    """A block as head plus tail, for sums of up to `terms` products."""

    def __init__(self, block: Block, terms: int) -> None:
        self.whole, self._grid = block, 2.0 ** -((52 - terms.bit_length()) // 2)
        self._scales = np.ones(block.shape.width)
        scales = _power_of_two(np.abs(block.dense).max(axis=1, initial=0))
        self._scales[block.shape.dense_columns] = scales
        dense = _on_grid(block.dense, self._grid * scales[:, None])
        heads: list[Array | None] = []
        tails: list[Array | None] = []
        for group, _, multiplier in block.coded():
            if multiplier is None:
                heads.append(None)
                tails.append(np.zeros(len(block)))
            else:
                scale = self._scales[group.columns] = _power_of_two(np.abs(multiplier).max())
                heads.append(head := _on_grid(multiplier, self._grid * scale))
                tails.append(multiplier - head)
        self._head = Block(block.shape, dense, block.codes, heads)
        self._tail = Block(block.shape, block.dense - dense, block.codes, tails)

    def times(self, coefficients: Array) -> Compensated:
        """Xb, for a vector or a matrix b."""
        scales = self._scales if coefficients.ndim == 1 else self._scales[:, None]
        largest = _power_of_two(np.abs(coefficients * scales).max(axis=0, initial=0))
        head = _on_grid(coefficients, self._grid * largest / scales)
        return Compensated(
            self._head.times(head), self._head.times(coefficients - head) + self._tail.times(coefficients)
        )

    def transpose_times(self, values: Array) -> Compensated:
        """X'v."""
        head = _on_grid(values, self._grid * _power_of_two(np.abs(values).max()))
        low = self._head.transpose_times(values - head) + self._tail.transpose_times(values)
        return Compensated(self._head.transpose_times(head), low)


def _power_of_two(sizes: Array) -> Array:
    return np.asarray(np.ldexp(1.0, np.frexp(sizes)[1]))


def _on_grid(values: Array, spacing: Array) -> Array:
    return np.asarray(np.rint(values / spacing) * spacing)
