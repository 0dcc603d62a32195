"""Some rows of X, known only by their products."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations
from typing import Any

import numpy as np

from kaiki.data.by_key import ByKey
from kaiki.data.sums import Extent, product
from kaiki.data.table import Array
from kaiki.design.gram import GramSums, between
from kaiki.design.shape import Dummies, Shape

_SYMMETRIC_FROM_COLUMNS, _SPARSE_FROM_COLUMNS = 10, 40
# With fewer columns than the first and more rows than the second, BLAS is quicker a column at a time.
_FEW_COLUMNS, _MANY_ROWS = 12, 2000
# Against fewer rows or columns than this, the copy that pads a matrix costs more than it saves.
_PADDED_FROM = 50
_FEW_ROWS, _RESULT_WITHOUT_GIL = 256, 500
# The products of each two columns are formed once for several weights, a few rows at a time.
_SHARED_FROM_WEIGHTS, _SHARED_CELLS, _LEAST_SHARED_ROWS = 6, 800_000, 256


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
        dense = (
            self._dense[:, which]
            if isinstance(which, slice) or which.dtype == bool
            else _taken(self._dense, which)
        )
        return type(self)(self.shape, dense, [codes[which] for codes in self.codes], multipliers)

    def squared(self) -> "Block":
        """With every value squared. Its factors must have no contrasts but dummies."""
        return Block(
            self.shape, np.square(self.dense), self.codes, [product(own, own) for own in self.multipliers]
        )

    def times(self, coefficients: Array) -> Array:
        """Xb, for a vector or a matrix b."""
        if not self.codes:
            return self._dense_times(coefficients)
        result = self._dense_times(coefficients[self.shape.dense_columns])
        for group, codes, multiplier in self.coded():
            part = group.by_cell(coefficients).take(codes, axis=0, mode="wrap")
            result += part if multiplier is None else (part.T * multiplier).T
        return result

    def times_each(self, coefficients: Array) -> Array:
        """Xb for each row b, with one matrix product for the dense columns."""
        result = self._dense_times_each(
            coefficients[:, self.shape.dense_columns] if self.codes else coefficients
        )
        for group, codes, multiplier in self.coded():
            result += product(group.by_cell(coefficients.T).T.take(codes, axis=1, mode="wrap"), multiplier)
        return result

    def magnitude_times(self, coefficients: Array) -> Array:
        """About |X||b|: the size against which the rounding error of Xb is judged."""
        result: Array = np.dot(np.abs(self.dense).T, np.abs(coefficients[self.shape.dense_columns]))
        for group, codes, multiplier in self.coded():
            part = np.abs(group.by_cell(np.abs(coefficients))).take(codes)
            result += part if multiplier is None else part * np.abs(multiplier)
        return result

    def extent(self) -> Extent:
        """Bounds on each column's values."""
        low, high, dense = np.zeros(self.shape.width), np.ones(self.shape.width), Extent.of(self._dense)
        places = self.shape.dense_columns[len(self.shape.dense_columns) - len(self._dense) :]
        low[places], high[places] = dense.low, dense.high
        for group, _, multiplier in self.coded():
            if multiplier is not None:
                low[group.columns], high[group.columns] = multiplier.min(), multiplier.max()
        return Extent(low, high)

    def transpose_times(self, values: Array) -> Array:
        """X'v."""
        if not self.codes:
            return self._dense_transpose_times(values)
        result, values = np.empty(self.shape.width), values.astype(float, copy=False)
        result[self.shape.dense_columns] = self._dense_transpose_times(values)
        for group, codes, multiplier in self.coded():
            result[group.columns] = group.by_column(
                np.bincount(codes, product(values, multiplier), group.size)
            )
        return result

    def transpose_times_each(self, vectors: Array) -> Array:
        """X′v for each row v, with one matrix product for the dense columns."""
        dense = self._dense_transpose_times(_in_fours(vectors, len(self._dense)).T).T[: len(vectors)]
        if not self.codes:
            return dense
        result = np.empty((len(vectors), self.shape.width))
        result[:, self.shape.dense_columns] = dense
        for group, codes, multiplier in self.coded():
            result[:, group.columns] = group.by_column(
                (membership(codes, group.size, multiplier) @ vectors.T).T
            )
        return result

    def cross(self, other: "Block", weights: Array) -> Array:
        """X′WZ, for the same rows of another matrix Z."""
        result = np.empty((self.shape.width, other.shape.width))
        result[:, other.shape.dense_columns] = self.transpose_times_each(other.dense * weights).T
        for theirs in other.coded():
            group, codes, multiplier = theirs
            by_cell = (membership(codes, group.size, product(weights, multiplier)) @ self.dense.T).T
            result[self.shape.dense_columns[:, None], group.columns] = group.by_column(by_cell)
            for own in self.coded():
                table = _cross_table(own, theirs, weights)
                result[own[0].columns[:, None], group.columns] = between(own[0], group, table)
        return result

    def sums_by_key(self, values: Array, keys: Array) -> tuple[ByKey, ...]:
        """Σ v x over the rows of each key, in parts that add up over blocks. `key_totals` reads them."""
        coded = []
        for group, codes, multiplier in self.coded():
            # By [row, column of the group].
            part = membership(codes, group.size, product(values, multiplier)).T @ group.sparse_coding
            places = np.repeat(keys * len(group.columns), np.diff(part.indptr)) + part.indices
            coded.append(ByKey(places, part.data[None]))
        return ByKey(keys, self.dense * values), *coded

    def gram(self, weights: Array | None, signed: bool = False) -> GramSums:
        """X'WX. Weights may be negative only if `signed`. This must be the block's last use.

        With weights in float32, many dense columns are multiplied in that precision.
        """
        columns, size = len(self.shape.dense_columns), self._dense.shape[1]
        is_thin = 0 < columns < _FEW_COLUMNS and size > _MANY_ROWS
        if is_thin:
            core = _thin_product(self.dense, weights)
        elif weights is None:
            core = self._unweighted_gram()
        elif columns < _SYMMETRIC_FROM_COLUMNS or size <= _FEW_ROWS or (signed and weights.min() < 0):
            core = np.dot(self.dense * weights, self.dense.T)
        else:
            core = _symmetric_product(self._scaled(np.sqrt(weights))).astype(float, copy=False)
        total = core[0, 0] if self.shape.intercept else len(self) if weights is None else weights.sum()
        if not self.codes:
            return GramSums(total, core, (), (), ())
        by_row = (
            np.stack(list(self.dense), axis=1)
            if is_thin and columns < 8
            else np.ascontiguousarray(self.dense.T)
        )
        with_dense, own = [], []
        for group, codes, multiplier in self.coded():
            values = product(weights, multiplier)
            # One sparse product serves every dense column, and unlike bincount it lets other threads run.
            with_dense.append((membership(codes, group.size, values) @ by_row).T)
            if self.shape.intercept and multiplier is None:
                own.append(with_dense[-1][0])
            else:
                own.append(np.bincount(codes, product(values, multiplier), group.size))
        pairs = (_cross_table(*pair, weights) for pair in combinations(self.coded(), 2))
        return GramSums(total, core, tuple(with_dense), tuple(own), tuple(pairs))

    def grams(self, weights: Sequence[Array]) -> list[GramSums]:
        """X′WX for each of several weights."""
        count = len(self.shape.dense_columns)
        step = _SHARED_CELLS // (count * (count + 1) // 2 + 1)
        if self.codes or len(weights) < _SHARED_FROM_WEIGHTS or step < _LEAST_SHARED_ROWS:
            self.disposable &= len(weights) == 1
            return [self.gram(own, signed=True) for own in weights]
        first, second = np.tri(count, dtype=bool).T.nonzero()
        sums = np.zeros((len(weights), len(first)))
        starts, room = np.flatnonzero(first == second).tolist(), np.empty((len(first), min(step, len(self))))
        for row in range(0, len(self), step):
            dense = self.dense[:, (rows := slice(row, row + step))]
            products = room[:, : dense.shape[1]]
            for j, start in enumerate(starts):
                np.multiply(dense[j:], dense[j], out=products[start : start + count - j])
            sums += np.array([own[rows] for own in weights]) @ products.T
        cores = np.empty((len(weights), count, count))
        cores[:, first, second] = cores[:, second, first] = sums
        totals = cores[:, 0, 0] if self.shape.intercept else [own.sum() for own in weights]
        return [GramSums(total, core, (), (), ()) for total, core in zip(totals, cores, strict=True)]

    def sparse(self) -> Any:
        """The rows as a SciPy sparse matrix, for the few rows that need to be seen one by one."""
        from scipy import sparse

        parts = [sparse.csr_array(self.dense.T)]
        parts += [membership(codes, own.size, by).T @ own.sparse_coding for own, codes, by in self.coded()]
        columns = np.concatenate([self.shape.dense_columns, *(own.columns for own in self.shape.dummies)])
        return sparse.hstack(parts, format="csr")[:, np.argsort(columns)]

    def _unweighted_gram(self) -> Array:
        return _symmetric_product(self._dense)

    def _scaled(self, scales: Array) -> Array:
        """The dense columns with each row scaled, which may overwrite them."""
        is_free = self.disposable and not self.codes and scales.dtype == self._dense.dtype
        return np.asarray(
            np.multiply(self._dense, scales, self._dense if is_free else None, dtype=scales.dtype)
        )

    def _dense_times(self, coefficients: Array) -> Array:
        return np.asarray(np.dot(self.dense.T, coefficients))

    def _dense_times_each(self, coefficients: Array) -> Array:
        return _combined(coefficients, self.dense)

    def _dense_transpose_times(self, values: Array) -> Array:
        return np.asarray(np.dot(self.dense, values)) if values.ndim == 1 else _inner(self.dense, values.T)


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

    def _unweighted_gram(self) -> Array:
        core = np.empty((len(self._dense) + 1,) * 2)
        core[0] = core[:, 0] = self._dense_transpose_times(np.ones(len(self)))
        core[1:, 1:] = _symmetric_product(self._dense)
        return core

    def _scaled(self, scales: Array) -> Array:
        scaled = np.empty((len(self._dense) + 1, len(self)), scales.dtype)
        scaled[0] = scales
        np.multiply(self._dense, scales, out=scaled[1:], dtype=scales.dtype)
        return scaled

    def _dense_times(self, coefficients: Array) -> Array:
        result: Array = self._dense.T @ coefficients[1:]
        result += coefficients[0]
        return result

    def _dense_times_each(self, coefficients: Array) -> Array:
        result = _combined(coefficients[:, 1:], self._dense)
        result += coefficients[:, :1]
        return result

    def _dense_transpose_times(self, values: Array) -> Array:
        values = values.astype(float, copy=False)
        products = _inner(self._dense, np.atleast_2d(values.T))
        products = products.reshape(len(products), *values.shape[1:])
        return np.concatenate([np.add.reduce(values, keepdims=True), products])


def key_totals(shape: Shape, sums: tuple[ByKey, ...]) -> list[tuple[Array, Any]]:
    """Parts of a matrix with a row for each key: some of X's columns, and their sums, sparse for dummies."""
    parts = [(shape.dense_columns, dense := sums[0].totals()[1].T)]
    for group, own in zip(shape.dummies, sums[1:], strict=True):
        from scipy.sparse import csr_array

        (places, values), width = own.totals(), len(group.columns)
        starts = np.searchsorted(places, np.arange(len(dense) + 1) * width)
        parts.append(
            (group.columns, csr_array((values[0], places % max(width, 1), starts), (len(dense), width)))
        )
    return parts


def membership(codes: Array, size: int, values: Array | None) -> Any:
    """A sparse matrix of cells by rows, with each row's value in its cell."""
    from scipy.sparse import csc_array

    entries = np.ones(len(codes)) if values is None else values
    return csc_array(
        (entries, codes, _counting(len(codes).bit_length())[: len(codes) + 1]), shape=(size, len(codes))
    )


@lru_cache(maxsize=4)
def _counting(bits: int) -> Array:
    return np.arange(1 << bits)


def _thin_product(rows: Array, weights: Array | None) -> Array:
    """AWA′."""
    result = np.empty((len(rows), len(rows)))
    for j, row in enumerate(rows):
        result[j, j:] = result[j:, j] = np.dot(rows[j:], row if weights is None else row * weights)
    return result


def _combined(coefficients: Array, rows: Array) -> Array:
    """BA, without the rows of A that no coefficient uses, if those are most."""
    if len(rows) >= _SPARSE_FROM_COLUMNS and 3 * len(used := np.flatnonzero(coefficients.any(axis=0))) < len(
        rows
    ):
        coefficients, rows = coefficients[:, used], rows[used]
    return np.asarray((_in_fours(coefficients, rows.shape[1]) @ rows)[: len(coefficients)])


def _in_fours(rows: Array, partners: int) -> Array:
    """BLAS takes rows four at a time, so against many others, three extra are cheaper with a fourth of zeros.

    Ten folds and the whole are eleven.
    """
    if len(rows) % 4 != 3 or partners < _PADDED_FROM:
        return rows
    return np.concatenate([rows, np.zeros((1, rows.shape[1]), rows.dtype)])


def _taken(matrix: Array, columns: Array) -> Array:
    """take() is the quicker, but would first copy all of a view."""
    return matrix.take(columns, axis=1) if matrix.flags.c_contiguous else matrix[:, columns]


def _inner(left: Array, right: Array) -> Array:
    """AB′, while other threads run.

    np.dot would copy a view, and matmul keeps the GIL for a small result, so that is made in several parts.
    """
    if (left.flags.forc and right.flags.forc) or not left.size * right.size:
        return np.asarray(np.dot(left, right.T))
    parts = _RESULT_WITHOUT_GIL // (len(left) * len(right)) + 1
    whole = left.shape[1] // parts * parts
    first, second = (own[:, :whole].reshape(len(own), parts, -1).swapaxes(0, 1) for own in (left, right))
    return np.asarray((first @ second.swapaxes(1, 2)).sum(axis=0) + left[:, whole:] @ right[:, whole:].T)


def _symmetric_product(rows: Array) -> Array:
    """AA′.

    BLAS takes rows four at a time, and one extra is cheaper by itself.
    """
    count, size = rows.shape
    if count % 4 == 3 and count < 32 and size >= 1000:
        padded = _in_fours(rows, size)
        return np.asarray(np.dot(padded, padded.T)[:count, :count])
    if count % 4 != 1 or size < 1000:
        return _inner(rows, rows)
    result = np.empty((count, count))
    result[0] = result[:, 0] = _inner(rows, rows[:1])[:, 0]
    result[1:, 1:] = _inner(rows[1:], rows[1:])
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
