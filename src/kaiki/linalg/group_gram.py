"""Z′WZ for the groups' effects, and its factorization. Absorbed and random effects share both."""

from collections.abc import Sequence
from functools import cached_property, partial
from itertools import accumulate, combinations
from typing import Any

import numpy as np
from scipy import sparse

from kaiki.data.table import Array
from kaiki.design.group_effects import GroupSums
from kaiki.linalg.conjugate_gradients import solver_for_rest
from kaiki.linalg.elimination import NULL_PIVOT, BlockElimination, Border, DenseSolver, Solver

# A whole matrix up to the first size is factorized as it is, and so is a remainder up to the second.
_SMALL_WHOLE, _SMALL_REST = 100, 300


class GroupPattern:
    """Which groups share rows. The groupings have `shapes` (effects, groups), and the largest comes first."""

    def __init__(self, shapes: Sequence[tuple[int, int]], sums: GroupSums) -> None:
        self.shapes = shapes
        self.starts = list(accumulate((depth * count for depth, count in shapes), initial=0))
        #: For each two groupings, the groups of the first and of the second.
        self.pairs = {
            (k, m): np.divmod(table.totals()[0], shapes[m][1])
            for (k, m), table in zip(combinations(range(len(shapes)), 2), sums.tables, strict=True)
        }
        self._borders: dict[int, tuple[Border, Array | slice]] = {}

    @cached_property
    def stages(self) -> int:
        """How many groupings of random effects are eliminated: the first, and those that it is nested in."""
        if len(self.shapes) > 1 and self.starts[-1] <= _SMALL_WHOLE:
            return 0
        stages = 1
        while self.starts[-1] - self.starts[stages] > _SMALL_REST and all(
            len(self.pairs[k, stages][0]) == self.shapes[k][1] for k in range(stages)
        ):
            stages += 1
        return stages

    @property
    def coupled(self) -> int:
        """The random effects that are factorized together."""
        return self.starts[-1] - self.starts[self.stages]

    def places(self, k: int) -> Array:
        """Those of a grouping's effects, by [effect, group]."""
        return np.arange(self.starts[k], self.starts[k + 1]).reshape(self.shapes[k])

    def block_places(self, k: int, origin: int) -> tuple[Array, Array]:
        """The rows and the columns of a grouping's blocks, counted from `origin`."""
        places = self.places(k) - origin
        rows, columns = np.broadcast_arrays(places[:, None], places[None])
        return rows.ravel(), columns.ravel()

    def border(self, k: int) -> tuple[Border, Array | slice]:
        """Of a grouping with the later ones, and the order that it puts their tables' entries in."""
        if k not in self._borders:
            groups, columns = [np.empty(0, np.intp)], [np.empty(0, np.intp)]
            for m in range(k + 1, len(self.shapes)):
                first, second = self.pairs[k, m]
                groups += [first] * self.shapes[m][0]
                columns += list(self.places(m)[:, second] - self.starts[k + 1])
            rows, others = np.concatenate(groups), np.concatenate(columns)
            order = slice(None) if len(groups) <= 2 else np.argsort(rows, kind="stable")
            shape = self.shapes[k][1], self.starts[-1] - self.starts[k + 1]
            self._borders[k] = Border(rows[order], others[order], shape), order
        return self._borders[k]

    def components(self, k: int, m: int) -> Array:
        """For each group of two groupings, a label that it shares with all that rows connect it to."""
        from scipy.sparse.csgraph import connected_components

        (first, second), count, size = (
            self.pairs[k, m],
            self.shapes[k][1],
            self.shapes[k][1] + self.shapes[m][1],
        )
        starts = np.append(0, np.cumsum(np.bincount(first, minlength=size)))
        links = sparse.csr_array((np.ones(len(first)), second + count, starts), shape=(size, size))
        return np.asarray(connected_components(links, directed=False)[1])

    def diagonal_blocks(self, solver: Solver) -> list[Array]:
        """Those of H⁻¹, for each grouping by [effect, effect, group]."""
        blocks: list[Array] = []
        rest: Any = solver
        while isinstance(rest, BlockElimination) and len(blocks) < len(self.shapes):
            blocks.append(rest.diagonal_blocks)
            rest = rest.rest
        origin = self.starts[len(blocks)]
        for k, (depth, count) in list(enumerate(self.shapes))[len(blocks) :]:
            blocks.append(rest.entries(*self.block_places(k, origin)).reshape(depth, depth, count))
        return blocks


class GroupGram:
    """`blocks` by [effect, effect, group], and `tables` by [effect of the first, of the second, pair]."""

    def __init__(self, pattern: GroupPattern, blocks: Sequence[Array], tables: Sequence[Array]) -> None:
        self.pattern, self.blocks = pattern, blocks
        self.tables = dict(zip(pattern.pairs, tables, strict=True))

    @classmethod
    def of(cls, pattern: GroupPattern, sums: GroupSums) -> "GroupGram":
        depths = ((pattern.shapes[k][0], pattern.shapes[m][0]) for k, m in pattern.pairs)
        tables = [own.totals()[1].reshape(*depth, -1) for own, depth in zip(sums.tables, depths, strict=True)]
        return cls(pattern, sums.blocks, tables)

    def times(self, values: Array) -> Array:
        """The product with a vector or a matrix."""
        rows, columns, entries = self._entries(0)
        return np.asarray(sparse.coo_array((entries, (rows, columns)), shape=(len(values),) * 2) @ values)

    def holding(self, places: Array) -> "GroupGram":
        """The same with the rows and columns of some absorbed effects as those of a diagonal matrix."""
        is_free = ~np.isin(np.arange(self.pattern.starts[-1]), places)
        free = np.split(is_free, self.pattern.starts[1:-1])
        pairs = zip(self.pattern.pairs.items(), self.tables.values(), strict=True)
        tables = [table * (free[k][first] & free[m][second]) for ((k, m), (first, second)), table in pairs]
        return GroupGram(self.pattern, self.blocks, tables)

    def of_random_effects(self, roots: Sequence[Array]) -> Solver:
        """For H = Λ′Z′WZΛ + I, where each grouping's effects have the covariance ΛΛ′."""
        blocks = [_between(root, own, root) for root, own in zip(roots, self.blocks, strict=True)]
        for own in blocks:
            own += np.eye(len(own))[..., None]
        tables = [_between(roots[k], own, roots[m]) for (k, m), own in self.tables.items()]
        return GroupGram(self.pattern, blocks, tables)._definite(0, None)

    def of_absorbed_effects(self) -> Solver:
        """For Z′WZ itself, which is singular. Each group has one effect."""
        floor = NULL_PIVOT * np.concatenate([own.ravel() for own in self.blocks])
        count = self.pattern.starts[1]

        def rest(stage: BlockElimination) -> Solver:
            rows, columns, values = self._entries(1)
            others = sparse.csr_array((values, (rows, columns)), shape=(len(floor) - count,) * 2)
            return solver_for_rest(others, floor[count:], stage)

        return BlockElimination(
            self.blocks[0], self.pattern.border(0)[0], self._border(0), rest, floor[:count]
        )

    def _definite(self, k: int, taken: Any) -> Solver:
        """From grouping k on, less what eliminating the earlier ones has `taken`."""
        pattern = self.pattern
        if k == pattern.stages:
            matrix = np.zeros((pattern.coupled,) * 2) if taken is None else np.negative(taken, out=taken)
            rows, columns, values = self._entries(k)
            matrix[rows, columns] += values
            return DenseSolver(matrix)
        (border, _), blocks, values = pattern.border(k), self.blocks[k], self._border(k)
        size = blocks.size // len(blocks)
        if taken is not None:
            blocks = blocks - taken[pattern.block_places(k, pattern.starts[k])].reshape(blocks.shape)
            if values.size:
                rows = (pattern.places(k) - pattern.starts[k])[:, border.groups].ravel()
                values = values - taken[rows, np.tile(size + border.columns, len(blocks))].reshape(
                    values.shape
                )
            taken = taken[size:, size:]
        return BlockElimination(blocks, border, values, partial(self._after, k + 1, taken))

    def _after(self, k: int, taken: Any, stage: BlockElimination) -> Solver:
        own = stage.taken_in_full() if k == self.pattern.stages else sparse.csr_array(stage.taken())
        return self._definite(k, own if taken is None else own + taken)

    def _border(self, k: int) -> Array:
        """By [effect, pair]."""
        depth = len(self.blocks[k])
        parts = [self.tables[k, m].reshape(depth, -1) for m in range(k + 1, len(self.blocks))]
        return np.concatenate([np.empty((depth, 0)), *parts], axis=1)[:, self.pattern.border(k)[1]]

    def _entries(self, first: int) -> tuple[Array, Array, Array]:
        """The rows, columns and values of the matrix from a grouping on."""
        pattern, origin = self.pattern, self.pattern.starts[first]
        found = [
            (*pattern.block_places(k, origin), self.blocks[k].ravel()) for k in range(first, len(self.blocks))
        ]
        for (k, m), (left, right) in pattern.pairs.items():
            if k >= first:
                own = pattern.places(k)[:, None, left] - origin, pattern.places(m)[None, :, right] - origin
                rows, columns = (part.ravel() for part in np.broadcast_arrays(*own))
                found += [
                    (rows, columns, self.tables[k, m].ravel()),
                    (columns, rows, self.tables[k, m].ravel()),
                ]
        rows, columns, values = map(np.concatenate, zip(*found, strict=True))
        return rows, columns, values


def _between(left: Array, blocks: Array, right: Array) -> Array:
    """L′BR for each B along the last axis."""
    both = (left[:, None, :, None] * right[None, :, None, :]).reshape(len(left) * len(right), -1)
    return np.asarray(both.T @ blocks.reshape(len(both), -1)).reshape(blocks.shape)
