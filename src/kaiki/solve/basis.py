"""Well-conditioned working columns: a column that the others nearly explain gives way to its remainder."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kaiki.data.table import Array
from kaiki.design.block import Block
from kaiki.design.frames import Frame
from kaiki.design.layout import Layout
from kaiki.design.shape import Shape
from kaiki.solve.exact import SplitBlock


@dataclass(frozen=True, eq=False)
class Basis:
    """Working columns XT, where T is the identity but for the `replaced` columns, which are `remainders`.

    Coefficients on the working columns are c, and those on X are b = Tc.
    """

    layout: Layout
    replaced: Array
    remainders: Array

    @classmethod
    def plain(cls, layout: Layout) -> "Basis":
        return cls(layout, np.empty(0, np.intp), np.empty((layout.shape.width, 0)))

    @cached_property
    def shape(self) -> Shape:
        return self.layout.shape.with_dense(self.replaced) if len(self.replaced) else self.layout.shape

    def block(self, frame: Frame) -> Block:
        """A frame's rows of the working columns. Remainders cancel heavily, so they get extra digits."""
        block = self.layout.block(frame)
        if not len(self.replaced):
            return block
        if frame.memo and (kept := frame.memo.get("working")) and kept[0] is self:
            working: Block = kept[1]
            return working
        dense = np.empty((len(self.shape.dense_columns), len(block)))
        dense[: len(block.dense)] = block.dense
        rows = np.argsort(self.shape.dense_columns)[
            np.searchsorted(np.sort(self.shape.dense_columns), self.replaced)
        ]
        dense[rows] = SplitBlock(block, self.shape.width).times(self.remainders).value.T
        working = Block(self.shape, dense, block.codes, block.multipliers, block.disposable)
        if frame.memo is not None:
            frame.memo["working"] = (self, working)
        return working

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

    def with_remainders(self, columns: Array, remainders: Array) -> "Basis":
        """The basis with more columns replaced, kept in the order of factorization so that T is
        triangular.
        """
        kept = ~np.isin(self.replaced, columns)
        replaced = np.append(self.replaced[kept], columns)
        order = np.argsort(self.layout.shape.slots[replaced])
        return Basis(
            self.layout, replaced[order], np.hstack([self.remainders[:, kept], remainders])[:, order]
        )

    def without(self, columns: Array) -> "Basis":
        """The basis in which these columns are themselves again."""
        kept = ~np.isin(self.replaced, columns)
        return self if kept.all() else Basis(self.layout, self.replaced[kept], self.remainders[:, kept])
