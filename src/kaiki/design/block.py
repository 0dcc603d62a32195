"""Some rows of X, known only by their products."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from kaiki.data.sums import ByKey, product
from kaiki.data.table import Array
from kaiki.design.gram import GramSums, between
from kaiki.design.shape import Dummies, Shape

_SYMMETRIC_FROM_COLUMNS = 10
# The products of each two columns are formed once for several weights, while they take little room.
_SHARED_FROM_WEIGHTS, _MOST_SHARED_CELLS = 12, 2_000_000


class Block:
    """`dense` has a row for each dense column of X. Each group of dummies has its rows' cells,
    and perhaps a multiplier.

    If `disposable`, no one else holds `dense`, and `gram` may overwrite it.
    """

    def __init__(
        self,
        shape: Shape,
        dense: Array,
        codes: list[Array],
        multipliers: list[Array | None],
        disposable: bool = False,
    ) -> None:
        self.shape, self._dense, self.codes, self.multipliers = shape, dense, codes, multipliers
        self.disposable = disposable

    @property
    def dense(self) -> Array:
        return self._dense

    def __len__(self) -> int:
        return int(self._dense.shape[1])

    def coded(self) -> Iterator[tuple[Dummies, Array, Array | None]]:
        """Each group with its codes and its multiplier."""
        return zip(self.shape.dummies, self.codes, self.multipliers, strict=True)

    def rows(self, which: slice | Array) -> "Block":
        """Some of the rows."""
        multipliers = [None if values is None else values[which] for values in self.multipliers]
        return Block(self.shape, self.dense[:, which], [codes[which] for codes in self.codes], multipliers)

    def times(self, coefficients: Array) -> Array:
        """Xb, for a vector or a matrix b."""
        if not self.codes:
            return self._dense_times(coefficients)
        result = self._dense_times(coefficients[self.shape.dense_columns])
        for group, codes, multiplier in self.coded():
            part = group.by_cell(coefficients).take(codes, axis=0, mode="clip")
            result += part if multiplier is None else (part.T * multiplier).T
        return result

    def magnitude_times(self, coefficients: Array) -> Array:
        """About |X||b|: the size against which the rounding error of Xb is judged."""
        result: Array = np.dot(np.abs(self.dense).T, np.abs(coefficients[self.shape.dense_columns]))
        for group, codes, multiplier in self.coded():
            part = np.abs(group.by_cell(np.abs(coefficients))).take(codes)
            result += part if multiplier is None else part * np.abs(multiplier)
        return result

    def transpose_times(self, values: Array) -> Array:
        """X'v."""
        if not self.codes:
            return self._dense_transpose_times(values)
        result = np.empty(self.shape.width)
        result[self.shape.dense_columns] = self._dense_transpose_times(values)
        for group, codes, multiplier in self.coded():
            result[group.columns] = group.by_column(
                np.bincount(codes, product(values, multiplier), group.size)
            )
        return result

    def transpose_times_each(self, vectors: Array) -> Array:
        """X′v for each row v, with one matrix product for the dense columns."""
        result = np.empty((len(vectors), self.shape.width))
        result[:, self.shape.dense_columns] = np.dot(vectors, self.dense.T)
        for group, codes, multiplier in self.coded():
            result[:, group.columns] = group.by_column(vectors @ _membership(group, codes, multiplier))
        return result

    def cross(self, other: "Block", weights: Array) -> Array:
        """X′WZ, for the same rows of another matrix Z."""
        result = np.empty((self.shape.width, other.shape.width))
        result[:, other.shape.dense_columns] = self.transpose_times_each(other.dense * weights).T
        for theirs in other.coded():
            group, codes, multiplier = theirs
            by_cell = self.dense @ _membership(group, codes, product(weights, multiplier))
            result[self.shape.dense_columns[:, None], group.columns] = group.by_column(by_cell)
            for own in self.coded():
                table = _cross_table(own, theirs, weights)
                result[own[0].columns[:, None], group.columns] = between(own[0], group, table)
        return result

    def sums_by_key(self, values: Array, keys: Array) -> tuple[ByKey, ...]:
        """Σ v x over the rows of each key, in parts that add up over blocks. `key_totals` reads them."""
        coded = (
            ByKey(keys * group.size + codes, np.asarray(product(values, multiplier))[None])
            for group, codes, multiplier in self.coded()
        )
        return ByKey(keys, self.dense * values), *coded

    def gram(self, weights: Array | None, signed: bool = False) -> GramSums:
        """X'WX. Weights may be negative only if `signed`. This must be the block's last use."""
        dense, columns = self.dense, len(self.dense)
        if weights is None:
            core = _symmetric_product(dense)
        elif (
            self.codes
            or not self.disposable
            or columns < _SYMMETRIC_FROM_COLUMNS
            or (signed and weights.min() < 0)
        ):
            core = np.dot(dense * weights, dense.T)
        else:
            core = _symmetric_product(dense, np.sqrt(weights))
        total = core[0, 0] if self.shape.intercept else len(self) if weights is None else weights.sum()
        if not self.codes:
            return GramSums(total, core, (), (), ())
        by_row, with_dense, own = np.ascontiguousarray(dense.T), [], []
        for group, codes, multiplier in self.coded():
            values = product(weights, multiplier)
            # One sparse product serves every dense column, and unlike bincount it lets other threads run.
            with_dense.append((_membership(group, codes, values).T @ by_row).T)
            if self.shape.intercept and multiplier is None:
                own.append(with_dense[-1][0])
            else:
                own.append(np.bincount(codes, product(values, multiplier), group.size))
        pairs = (_cross_table(*pair, weights) for pair in combinations(self.coded(), 2))
        return GramSums(total, core, tuple(with_dense), tuple(own), tuple(pairs))

    def grams(self, weights: Sequence[Array]) -> list[GramSums]:
        """X′WX for each of several weights."""
        dense = self.dense
        if (
            self.codes
            or len(weights) < _SHARED_FROM_WEIGHTS
            or dense.size * len(dense) > 2 * _MOST_SHARED_CELLS
        ):
            self.disposable &= len(weights) == 1
            return [self.gram(own, signed=True) for own in weights]
        first, second = np.tri(len(dense), dtype=bool).T.nonzero()
        stacked, products = np.array(weights), np.empty((len(first), len(self)))
        for j, start in enumerate(np.flatnonzero(first == second).tolist()):
            np.multiply(dense[j:], dense[j], out=products[start : start + len(dense) - j])
        cores = np.empty((len(weights), len(dense), len(dense)))
        cores[:, first, second] = cores[:, second, first] = (products @ stacked.T).T
        totals = cores[:, 0, 0] if self.shape.intercept else stacked.sum(axis=1)
        return [GramSums(total, core, (), (), ()) for total, core in zip(totals, cores, strict=True)]

    def sparse(self) -> Any:
        """The rows as a SciPy sparse matrix, for the few rows that need to be seen one by one."""
        from scipy import sparse

        width, count = self.shape.width, len(self.dense)
        placing = sparse.csr_array(
            (np.ones(count), (np.arange(count), self.shape.dense_columns)), shape=(count, width)
        )
        matrix = sparse.csr_array(self.dense.T) @ placing
        for group, codes, multiplier in self.coded():
            matrix += _membership(group, codes, multiplier) @ group.sparse_coding(width)
        return matrix

    def _dense_times(self, coefficients: Array) -> Array:
        return np.asarray(np.dot(self.dense.T, coefficients))

    def _dense_transpose_times(self, values: Array) -> Array:
        return np.asarray(np.dot(self.dense, values))


class PanelBlock(Block):
    """A block made from a view of the user's columns, less the intercept.

    Only X′WX and the like need a copy.
    """

    _copy: Array | None = None

    @property
    def dense(self) -> Array:
        if self._copy is None:
            self._copy = np.empty((len(self.shape.dense_columns), len(self)))
            self._copy[0], self._copy[1:] = 1, self._dense
        return self._copy

    def _dense_times(self, coefficients: Array) -> Array:
        result: Array = self._dense.T @ coefficients[1:]
        result += coefficients[0]
        return result

    def _dense_transpose_times(self, values: Array) -> Array:
        return np.append(values.sum(), self._dense @ values)


def key_totals(shape: Shape, sums: tuple[ByKey, ...]) -> tuple[Array, Any]:
    """With a row for each key: the sums of the dense columns, and a sparse matrix of the others'."""
    dense = sums[0].totals()[1].T
    if not shape.dummies:
        return dense, None
    from scipy.sparse import csr_array

    coded = csr_array((len(dense), shape.width))
    for group, own in zip(shape.dummies, sums[1:], strict=True):
        keys, values = own.totals()
        by_cell = csr_array((values[0], np.divmod(keys, group.size)), shape=(len(dense), group.size))
        coded += by_cell @ group.sparse_coding(shape.width)
    return dense, coded


def _membership(group: Dummies, codes: Array, values: Array | None) -> Any:
    """A sparse matrix of rows by cells, with each row's value in its cell."""
    from scipy.sparse import csr_array

    entries = np.ones(len(codes)) if values is None else values
    return csr_array((entries, codes, np.arange(len(codes) + 1)), shape=(len(codes), group.size))


def _symmetric_product(rows: Array, scales: Array | None = None) -> Array:
    """AA′ for A = `rows` times `scales`, which may overwrite them.

    BLAS takes rows four at a time. Three extra are cheaper with a fourth of zeros, and one by itself.
    """
    count, size = rows.shape
    if count % 4 == 3 and count < 32 and size >= 1000:
        padded = np.empty((count + 1, size))
        np.multiply(rows, 1.0 if scales is None else scales, out=padded[:count])
        padded[count] = 0
        return np.asarray(np.dot(padded, padded.T)[:count, :count])
    if scales is not None:
        rows *= scales
    if count % 4 != 1 or size < 1000:
        return np.asarray(np.dot(rows, rows.T))
    result = np.empty((count, count))
    result[0] = result[:, 0] = np.dot(rows, rows[0])
    result[1:, 1:] = np.dot(rows[1:], rows[1:].T)
    return result


def _cross_table(
    first: tuple[Dummies, Array, Array | None],
    second: tuple[Dummies, Array, Array | None],
    weights: Array | None,
) -> Array:
    """The weighted cross-tabulation of two groups; only its diagonal if they have the same cells."""
    (rows, row_codes, row_values), (columns, column_codes, column_values) = first, second
    weights = product(weights, product(row_values, column_values))
    if rows.factors == columns.factors:
        return np.bincount(row_codes, weights, rows.size)
    joint = row_codes * columns.size
    joint += column_codes
    return np.bincount(joint, weights, rows.size * columns.size).reshape(rows.size, columns.size)
