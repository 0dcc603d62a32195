"""Rows that each combine several linear predictors. They have the products that a Block has."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kaiki.data.table import Array
from kaiki.linalg.predictors import Stack


@dataclass(frozen=True)
class Combinations:
    """Each row is (c₀x₀, c₁x₁, ...), with the `weights` c by [predictor, row]."""

    stack: Stack
    weights: Array

    def __len__(self) -> int:
        return len(self.stack)

    def rows(self, which: slice | Array) -> "Combinations":
        return Combinations(self.stack.rows(which), self.weights[:, which])

    def times(self, parameters: Array) -> Array:
        return _weighted(self.weights, self.stack.times(parameters))

    def magnitude_times(self, parameters: Array) -> Array:
        return _weighted(np.abs(self.weights), self.stack.magnitudes(parameters))

    def transpose_times(self, values: Array) -> Array:
        return self.stack.transpose_times(list(self.weights * values))

    def sparse(self) -> Any:
        from scipy import sparse

        count = len(self.stack.blocks)
        parts = [
            sparse.diags_array(c) @ b.sparse() for c, b in zip(self.weights, self.stack.blocks, strict=False)
        ]
        return sparse.hstack([*parts, sparse.csr_array(self.weights[count:].T)], format="csr")


def _weighted(weights: Array, values: Sequence[Any]) -> Array:
    return np.asarray(sum(c * own for c, own in zip(weights, values, strict=True)))
