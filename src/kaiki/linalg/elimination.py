"""Solving with the matrix of some groups' effects, which is large, sparse and perhaps singular.

The effects of one grouping share no row, so their part is block diagonal and is eliminated exactly.
What is left is factorized if it is small, and else solved by conjugate gradients.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from kaiki.data.table import Array
from kaiki.data.threads import sum_in_threads

#: A pivot below this share of its diagonal entry is zero, as that of a disconnected part's last group is.
NULL_PIVOT = 1e-10
# From this share of its cells, a border's products are quicker in dense slabs. A small one is held dense.
_DENSE_SHARE, _SMALL_BORDER = 0.08, 20_000
_CHUNK, _LEAST_SLAB = 1 << 20, 1000


class Solver(ABC):
    """H⁻¹ for a symmetric H, or a generalized inverse if H is singular."""

    log_det = np.nan

    @abstractmethod
    def solve(self, right: Array) -> Array:
        """H⁻¹R, for a matrix R."""

    def entries(self, rows: Array, columns: Array) -> Array:
        """Those of H⁻¹ in these places; NaN if they are not known."""
        return np.full(len(rows), np.nan)


class DenseSolver(Solver):
    """Cholesky's method with pivoting. A pivot is zero below `floor`, which is one number for each row."""

    def __init__(self, matrix: Array, floor: Array | None = None) -> None:
        self.size = len(matrix)
        if floor is None:
            self._upper, failed = lapack.dpotrf(matrix.T, overwrite_a=True)
            self._kept, self._scales = np.arange(self.size), np.ones(self.size)
            self.log_det = np.nan if failed else 2 * np.log(self._upper.diagonal()).sum()
            return
        scales = np.where(floor > 0, floor, np.inf) ** -0.5
        scaled = matrix * scales * scales[:, None]
        upper, order, rank, _ = lapack.dpstrf(scaled.T, tol=1.0, overwrite_a=True)
        rank *= matrix.diagonal()[order[0] - 1] > floor[order[0] - 1]  # LAPACK takes any first pivot
        self._upper, self._kept = np.asfortranarray(np.triu(upper[:rank, :rank])), order[:rank] - 1
        self._scales = scales[self._kept]

    @property
    def rank(self) -> int:
        return len(self._kept)

    def solve(self, right: Array) -> Array:
        result, scales = np.zeros_like(right), self._scales[:, None]
        if self.rank and right.size:
            result[self._kept] = lapack.dpotrs(self._upper, right[self._kept] * scales)[0] * scales
        return result

    @cached_property
    def inverse(self) -> Array:
        own: Array = lapack.dpotri(self._upper)[0].T if self.rank else self._upper
        own = own + own.T
        own[np.diag_indices(self.rank)] /= 2
        if not np.isnan(self.log_det):
            return own
        inverse = np.zeros((self.size, self.size))
        inverse[self._kept[:, None], self._kept] = own * self._scales * self._scales[:, None]
        return inverse

    def entries(self, rows: Array, columns: Array) -> Array:
        return np.asarray(self.inverse.take(rows * self.size + columns))


class Slab(NamedTuple):
    """Some groups of a border: their pairs, the cells of those in a dense matrix, and its height."""

    pairs: slice
    cells: Array
    height: int


class Border:
    """The pairs of a group and a later effect that share rows, in the order of group and then effect."""

    def __init__(self, groups: Array, columns: Array, shape: tuple[int, int]) -> None:
        self.groups, self.columns, self.shape = groups, columns, shape
        self.degrees = np.bincount(groups, minlength=shape[0])
        self.starts = np.append(0, np.cumsum(self.degrees))
        self.is_dense = shape[0] * shape[1] <= max(len(groups) / _DENSE_SHARE, _SMALL_BORDER)

    @cached_property
    def keys(self) -> Array:
        return np.asarray(self.groups * self.shape[1] + self.columns)

    @cached_property
    def slabs(self) -> list[Slab]:
        (count, width), slabs = self.shape, []
        for first in range(0, count, step := max(_CHUNK // 2 // width, _LEAST_SLAB)):
            pairs = slice(self.starts[first], self.starts[last := min(first + step, count)])
            slabs.append(Slab(pairs, self.keys[pairs] - first * width, last - first))
        return slabs

    def dense(self, values: Array, slab: Slab) -> Array:
        """A slab's part of `matrix`."""
        pairs, cells, height = slab
        matrix = np.zeros((len(values), height * self.shape[1]))
        for row, own in zip(matrix, values, strict=True):
            row[cells] = own[pairs]
        return matrix.reshape(-1, self.shape[1])

    def matrix(self, values: Array) -> Any:
        """With `values` by [effect of the group, pair], and a row for each effect and then group."""
        (count, width), depth = self.shape, len(values)
        if count * width <= _SMALL_BORDER:
            return self.dense(values, self.slabs[0])
        starts = np.append(0, np.cumsum(np.tile(self.degrees, depth)))
        entries = (values.ravel(), np.tile(self.columns, depth), starts)
        return sparse.csr_array(entries, shape=(depth * count, width))

    def sums(self, values: Array) -> Array:
        """Over each group's pairs, along the last axis."""
        sums, present = np.zeros((*values.shape[:-1], self.shape[0])), self.degrees.nonzero()[0]
        if len(present):
            sums[..., present] = np.add.reduceat(values, self.starts[present], axis=-1)
        return sums

    @cached_property
    def batches(self) -> list[Array]:
        """The pairs of groups that have equally many, by [group, pair], in batches of bounded work."""
        order, batches = np.argsort(self.degrees, kind="stable"), []
        for alike in np.split(order, np.flatnonzero(np.diff(self.degrees[order])) + 1):
            if degree := self.degrees[alike[0]]:
                pairs = self.starts[alike, None] + np.arange(degree)
                batches += np.array_split(pairs, min(-(-pairs.size * degree // _CHUNK), len(pairs)))
        return batches


class BlockElimination(Solver):
    """H = [[A, B], [B′, C]], where A is block diagonal, with its `blocks` by [effect, effect, group].

    With R = A⁻¹B, the `rest` solves with the Schur complement C - B′R.
    """

    def __init__(
        self,
        blocks: Array,
        border: Border,
        values: Array,
        rest: Callable[["BlockElimination"], Solver],
        floor: Array | None = None,
    ) -> None:
        self._inverse, self.log_det = _invert(blocks, floor)
        self.size, self.border, self.values = len(blocks) * blocks.shape[2], border, values
        self.rest: Solver | None = None
        if border.shape[1]:
            self._ratios = np.einsum("abp,bp->ap", self._inverse.take(border.groups, axis=2), values)
            self.ratio = border.matrix(self._ratios)
            self.rest = rest(self)
            self.log_det += self.rest.log_det

    def taken(self) -> Any:
        """B′R, which is sparse unless the border is dense."""
        return (
            self.taken_in_full() if self.border.is_dense else self.border.matrix(self.values).T @ self.ratio
        )

    def taken_in_full(self) -> Array:
        """B′R as a dense matrix."""
        border, width = self.border, self.border.shape[1]
        if border.is_dense:

            def product(slab: Slab) -> Array:
                return np.asarray(border.dense(self.values, slab).T @ border.dense(self._ratios, slab))

            return np.asarray(sum_in_threads(product, border.slabs, len(border.slabs)))
        total = np.zeros(width * width)
        for pairs in border.batches:
            columns = border.columns[pairs]
            parts = np.einsum("agi,agj->gij", self.values[:, pairs], self._ratios[:, pairs])
            np.add.at(total, (columns[:, :, None] * width + columns[:, None]).ravel(), parts.ravel())
        return total.reshape(width, width)

    def solve(self, right: Array) -> Array:
        own, depth = right[: self.size], len(self._inverse)
        parts = own.reshape(depth, self.size // depth, -1)
        top = np.einsum("abg,bgc->agc", self._inverse, parts).reshape(own.shape)
        if self.rest is None:
            return np.asarray(top)
        others = self.rest.solve(right[self.size :] - self.ratio.T @ own)
        top -= self.ratio @ others
        return np.concatenate([top, others])

    def entries(self, rows: Array, columns: Array) -> Array:
        """By Takahashi's rule: H⁻¹ᵢⱼ = A⁻¹ᵢⱼ - Σₖ Rᵢₖ H⁻¹ₖⱼ for an eliminated i."""
        low, high, count = np.minimum(rows, columns), np.maximum(rows, columns), self.border.shape[0]
        (depth, group), (other_depth, other_group) = np.divmod(low, count), np.divmod(high, count)
        result, is_open = np.zeros(len(rows)), low < self.size
        if len(own := np.flatnonzero((high < self.size) & (group == other_group))):
            result[own], is_open[own] = self.diagonal_blocks[depth[own], other_depth[own], group[own]], False
        if self.rest is None:
            return result
        if len(later := np.flatnonzero(low >= self.size)):
            result[later] = self.rest.entries(low[later] - self.size, high[later] - self.size)
        if len(across := np.flatnonzero(is_open & (high >= self.size))):
            keys = group[across] * self.border.shape[1] + high[across] - self.size
            pairs = np.minimum(np.searchsorted(self.border.keys, keys), len(self.border.keys) - 1)
            result[across] = self._on_border[depth[across], pairs]
            is_open[across] = self.border.keys[pairs] != keys
        if len(unseen := np.flatnonzero(is_open)):
            for part in np.array_split(unseen, 1 + self.border.degrees[group[unseen]].sum() // _CHUNK):
                result[part] = self._off_border(depth[part], group[part], high[part])
        return result

    @cached_property
    def diagonal_blocks(self) -> Array:
        """Those of H⁻¹ for the eliminated groups, by [effect, effect, group]."""
        if self.rest is None:
            return self._inverse
        return np.asarray(self._inverse - self.border.sums(self._on_border[:, None] * self._ratios))

    @cached_property
    def _on_border(self) -> Array:
        """-R S⁻¹ where the border has a pair."""
        border, rest = self.border, self.rest
        assert rest
        result = np.empty_like(self._ratios)
        if border.is_dense and isinstance(rest, DenseSolver):
            inverse = rest.inverse

            def fill(slab: Slab) -> None:
                products = border.dense(self._ratios, slab) @ inverse
                result[:, slab.pairs] = -products.reshape(len(result), -1).take(slab.cells, axis=1)

            sum_in_threads(fill, border.slabs, len(border.slabs))
            return np.asarray(result)
        for pairs in border.batches:
            columns, degree = border.columns[pairs], pairs.shape[1]
            among = rest.entries(columns.repeat(degree), np.tile(columns, degree).ravel())
            ratios = self._ratios[:, pairs].swapaxes(0, 1)
            result[:, pairs] = -(ratios @ among.reshape(-1, degree, degree)).swapaxes(0, 1)
        return np.asarray(result)

    def _off_border(self, depth: Array, group: Array, others: Array) -> Array:
        degrees = self.border.degrees[group]
        owners = np.arange(len(group)).repeat(degrees)
        pairs = np.arange(len(owners)) + (self.border.starts[group + 1] - np.cumsum(degrees))[owners]
        parts = self.entries(self.size + self.border.columns[pairs], others[owners])
        return -np.bincount(owners, self._ratios[depth[owners], pairs] * parts, len(group))


def _invert(blocks: Array, floor: Array | None) -> tuple[Array, float]:
    """Every block at once, by the sweep operator, with the sum of their log determinants.

    With `floor`, the blocks are single numbers, and those below it have no inverse.
    """
    if floor is not None:
        return np.where(blocks > floor, 1 / blocks, 0.0), np.nan
    swept, log_det = blocks, 0.0
    for k in range(len(blocks)):
        pivot, column = swept[k, k], swept[k] / swept[k, k]
        swept = swept - swept[k][:, None] * column
        swept[k] = swept[:, k] = column
        swept[k, k] = -1 / pivot
        log_det += np.log(pivot).sum()
    return -swept, float(log_det)
