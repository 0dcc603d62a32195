"""X'WX: the sums that blocks give, and the matrix that they make."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from kaiki.data.table import Array
from kaiki.design.shape import Shape, Strip


class GramSums(NamedTuple):
    """Dense by dense; then, by cell, each strip with the dense columns, with itself, and with
    each later strip.
    """

    weight: float
    dense: Array
    with_dense: tuple[Array, ...]
    own: tuple[Array, ...]
    pairs: tuple[Array, ...]


@dataclass(slots=True)
class Gram:
    """A symmetric matrix shaped as an arrow.

    `spine` is the diagonal of the eliminated columns, `core` is the rest against the rest, and
    `border` is the rest against the eliminated. `weight` is Σ w.
    """

    shape: Shape
    spine: Array
    border: Array
    core: Array
    weight: float

    def diagonal(self) -> Array:
        """The diagonal, in the order of X's columns."""
        diagonal = np.empty(self.shape.width)
        diagonal[self.shape.eliminated], diagonal[self.shape.rest] = self.spine, self.core.diagonal()
        return diagonal

    def plus_diagonal(self, extra: Array) -> "Gram":
        shape = self.shape
        return replace(
            self, spine=self.spine + extra[shape.eliminated], core=self.core + np.diag(extra[shape.rest])
        )

    def times(self, matrix: Array) -> Array:
        """The product with a matrix that has a row for each column of X."""
        eliminated, rest = self.shape.eliminated, self.shape.rest
        result = np.empty_like(matrix)
        result[eliminated] = self.spine[:, None] * matrix[eliminated] + self.border.T @ matrix[rest]
        result[rest] = self.border @ matrix[eliminated] + self.core @ matrix[rest]
        return result


_NO_SPINE = np.empty(0)


def assemble(shape: Shape, sums: GramSums) -> Gram:
    """Apply the contrasts to the tables, and put each where it belongs."""
    if not shape.strips:
        return Gram(shape, _NO_SPINE, sums.dense[:, :0], sums.dense, sums.weight)
    size = len(shape.rest)
    gram = Gram(
        shape, _NO_SPINE, np.zeros((size, len(shape.eliminated))), np.zeros((size, size)), sums.weight
    )
    largest = None if shape.largest is None else shape.strips[shape.largest]

    def place(rows: Array, strip: Strip, values: Array) -> None:
        slots = shape.slots[rows]
        if strip is largest:
            gram.border[slots] = values
        else:
            gram.core[slots[:, None], shape.slots[strip.columns]] = values
            gram.core[shape.slots[strip.columns][:, None], slots] = values.T

    dense = shape.slots[shape.dense_columns]
    gram.core[dense[:, None], dense] = sums.dense
    for strip, with_dense, own in zip(shape.strips, sums.with_dense, sums.own, strict=True):
        place(shape.dense_columns, strip, strip.by_column(with_dense))
        if strip is largest:
            gram.spine = strip.by_column(own).astype(float)
        else:
            place(strip.columns, strip, _between(strip, strip, own))
    for (first, second), table in zip(combinations(shape.strips, 2), sums.pairs, strict=True):
        if first is largest:
            first, second, table = second, first, table.T
        place(first.columns, second, _between(first, second, table))
    return gram


def _between(rows: Strip, columns: Strip, table: Array) -> Array:
    """A table of cells by cells, or its diagonal alone, as columns by columns."""
    if table.ndim == 1:
        return columns.by_column(rows.matrix * table)
    return columns.by_column(rows.by_column(table.T).T)
