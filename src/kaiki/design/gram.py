"""X'WX: the sums that blocks give, and the matrix that they make."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from kaiki.data.table import Array
from kaiki.design.shape import Dummies, Partition, Shape


class GramSums(NamedTuple):
    """Dense by dense; then, by cell, each group of dummies with those, itself and each later one."""

    weight: float
    dense: Array
    with_dense: tuple[Array, ...]
    own: tuple[Array, ...]
    pairs: tuple[Array, ...]


@dataclass(slots=True)
class Gram:
    """A symmetric matrix shaped as an arrow.

    `eliminated` is the diagonal of those columns, `core` is the rest against the rest, and `border` is
    the rest against the eliminated. `weight` is Σ w.
    """

    partition: Partition
    eliminated: Array
    border: Array
    core: Array
    weight: float

    def diagonal(self) -> Array:
        """The diagonal, in the order of X's columns."""
        partition = self.partition
        diagonal = np.empty(partition.width)
        diagonal[partition.eliminated], diagonal[partition.rest] = self.eliminated, self.core.diagonal()
        return diagonal

    def plus_diagonal(self, extra: Array) -> "Gram":
        eliminated, rest = self.partition.eliminated, self.partition.rest
        return replace(
            self, eliminated=self.eliminated + extra[eliminated], core=self.core + np.diag(extra[rest])
        )

    def times(self, matrix: Array) -> Array:
        """The product with a matrix that has a row for each column of X."""
        eliminated, rest = self.partition.eliminated, self.partition.rest
        result = np.empty_like(matrix)
        result[eliminated] = self.eliminated[:, None] * matrix[eliminated] + self.border.T @ matrix[rest]
        result[rest] = self.border @ matrix[eliminated] + self.core @ matrix[rest]
        return result

    def matrix(self) -> Array:
        """In full."""
        return self.core if self.partition.is_plain else self.times(np.eye(self.partition.width))

    def bordered(self, rows: Array, partition: Partition) -> "Gram":
        """With more columns, given their whole `rows` of the larger matrix and its `partition`."""
        size, lower = len(self.core), rows[:, partition.rest]
        core = np.empty((len(partition.rest),) * 2)
        core[:size, :size], core[size:], core[:size, size:] = self.core, lower, lower[:, :size].T
        border = np.concatenate([self.border, rows[:, partition.eliminated]])
        return Gram(partition, self.eliminated, border, core, self.weight)

    def centred_log_det(self, columns: Array, intercept: bool) -> float:
        """log |A - ss′/Σw| for the block A of one term, whose weighted sums s are 0 without an intercept."""
        slots = self.partition.slots[columns]
        if slots[0] < 0:
            totals = self.diagonal()[columns]
            return float(np.log(totals).sum() + np.log(1 - intercept * totals.sum() / self.weight))
        sums = self.core[0, slots] * intercept
        block = self.core[slots[:, None], slots] - np.outer(sums, sums) / self.weight
        return float(np.linalg.slogdet(block)[1])


_NOTHING = np.empty(0)


def assemble(shape: Shape, sums: GramSums) -> Gram:
    """Apply the contrasts to the tables, and put each where it belongs."""
    partition = shape.partition
    if not shape.dummies:
        return Gram(partition, _NOTHING, sums.dense[:, :0], sums.dense, sums.weight)
    size, slots = len(partition.rest), partition.slots
    border, core = np.zeros((size, len(partition.eliminated))), np.zeros((size, size))
    gram = Gram(partition, _NOTHING, border, core, sums.weight)
    largest = None if shape.largest is None else shape.dummies[shape.largest]

    def place(rows: Array, group: Dummies, values: Array) -> None:
        if group is largest:
            border[slots[rows]] = values
        else:
            core[slots[rows][:, None], slots[group.columns]] = values
            core[slots[group.columns][:, None], slots[rows]] = values.T

    dense = slots[shape.dense_columns]
    core[dense[:, None], dense] = sums.dense
    for group, with_dense, own in zip(shape.dummies, sums.with_dense, sums.own, strict=True):
        place(shape.dense_columns, group, group.by_column(with_dense))
        if group is largest:
            gram.eliminated = group.by_column(own).astype(float)
        else:
            place(group.columns, group, between(group, group, own))
    for (first, second), table in zip(combinations(shape.dummies, 2), sums.pairs, strict=True):
        if first is largest:
            first, second, table = second, first, table.T
        place(first.columns, second, between(first, second, table))
    return gram


def between(rows: Dummies, columns: Dummies, table: Array) -> Array:
    """A table of cells by cells, or its diagonal alone, as columns by columns."""
    if table.ndim == 1:
        return columns.by_column(rows.matrix * table)
    return columns.by_column(rows.by_column(table.T).T)
