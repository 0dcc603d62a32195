"""Well-conditioned working columns: a column that the others nearly explain gives way to its remainder."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kaiki.data.table import Array
from kaiki.design.block import Block
from kaiki.design.frames import Frame
from kaiki.design.layout import Layout, remembered
from kaiki.design.shape import Shape
from kaiki.linalg.extra_digits import SplitBlock
from kaiki.linalg.null_space import Direction


@dataclass(eq=False)
class Basis:
    """Working columns XT, where T is the identity but for the `replaced` columns, which are `remainders`.

    Coefficients on the working columns are c, and those on X are b = Tc. A remainder with `noise`
    is exactly 0 in the rows where a Direction with that noise would be.
    """

    layout: Layout
    replaced: Array
    remainders: Array
    noise: Array

    @classmethod
    def plain(cls, layout: Layout) -> "Basis":
        return cls(layout, np.empty(0, np.intp), np.empty((layout.shape.width, 0)), np.empty(0))

    def __post_init__(self) -> None:
        shape = self.layout.shape
        self.shape: Shape = shape.replacing(self.replaced) if len(self.replaced) else shape

    @cached_property
    def counted(self) -> Array:
        """Whether each column's sums are counts of rows that are held as codes."""
        counted = self.shape.indicators & bool(self.shape.dummies)
        counted[self.replaced] = False
        return counted

    def block(self, frame: Frame) -> Block:
        """A frame's rows of the working columns."""
        if not len(self.replaced):
            return self.layout.block(frame)
        return self._build(frame) if frame.memo is None else remembered(frame.memo, self, self._build, frame)

    def _build(self, frame: Frame) -> Block:
        """Remainders cancel heavily, so they get extra digits."""
        block, columns = self.layout.block(frame), self.shape.dense_columns
        dense = np.empty((len(columns), len(block)))
        dense[: len(block.dense)] = block.dense
        rows = np.argsort(columns)[np.searchsorted(np.sort(columns), self.replaced)]
        dense[rows] = SplitBlock(block, self.shape.width).times(self.remainders).value.T
        for place in self.noise.nonzero()[0]:
            dense[rows[place]] = Direction(self.remainders[:, place], self.noise[place]).margins(block)
        return Block(self.shape, dense, block.codes, block.multipliers, block.disposable)

    def to_design(self, working: Array) -> Array:
        """b = Tc, along the first axis."""
        if not len(self.replaced):
            return working
        result = working.copy()
        result[self.replaced] = 0
        return np.asarray(result + self.remainders @ working[self.replaced])

    def from_design(self, coefficients: Array) -> Array:
        """c = T⁻¹b."""
        if not len(self.replaced):
            return coefficients
        from scipy.linalg import solve_triangular

        own = solve_triangular(
            self.remainders[self.replaced], coefficients[self.replaced], check_finite=False
        )
        result: Array = coefficients - self.remainders @ own
        result[self.replaced] = own
        return result

    def pull_back(self, gradient: Array) -> Array:
        """T'g: a gradient or a linear combination for b, as one for c."""
        result = gradient.copy()
        result[self.replaced] = self.remainders.T @ gradient
        return result

    def with_remainders(self, columns: Array, remainders: Array, noise: Array | float = 0.0) -> "Basis":
        """The basis with more columns replaced, in the order of factorization so that T is triangular."""
        kept = self.without(columns)
        replaced = np.append(kept.replaced, columns)
        order = np.argsort(self.layout.shape.partition.slots[replaced])
        noises = np.append(kept.noise, np.broadcast_to(noise, len(columns)))
        return Basis(
            self.layout, replaced[order], np.hstack([kept.remainders, remainders])[:, order], noises[order]
        )

    def without(self, columns: Array) -> "Basis":
        """The basis in which these columns are themselves again."""
        kept = ~np.isin(self.replaced, columns)
        if kept.all():
            return self
        return Basis(self.layout, self.replaced[kept], self.remainders[:, kept], self.noise[kept])
