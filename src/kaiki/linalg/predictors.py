"""A model's linear predictors side by side: one vector of parameters, and the products with it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from kaiki.data.table import Array
from kaiki.design.block import Block
from kaiki.design.frames import Frame
from kaiki.design.gram import Gram, GramSums, assemble
from kaiki.design.layout import Layout
from kaiki.design.shape import Partition
from kaiki.linalg.basis import Basis

#: A number for each row, for each pair (k, l) of predictors with k ≤ l. What is left out is zero.
Pairs: TypeAlias = dict[tuple[int, int], Any]


class Predictors:
    """Each linear predictor has the working columns of one of the formulas, and `extra` parameters follow.

    The parameters are those of the first predictor, those of the next and so on.
    """

    def __init__(self, bases: Sequence[Basis], formulas: tuple[int, ...] = (0,), extra: int = 0) -> None:
        self.bases, self.formulas, self.extra = tuple(bases), formulas, extra
        #: The parameters of each linear predictor, and then each extra one.
        self.spans: list[slice] = []
        #: The working columns and the parameters of each linear predictor.
        self.parts: list[tuple[Basis, slice]] = []
        self.width = 0
        for formula in formulas:
            self._append(bases[formula].layout.shape.width)
            self.parts.append((bases[formula], self.spans[-1]))
        for _ in range(extra):
            self._append(1)

    def _append(self, count: int) -> None:
        self.spans.append(slice(self.width, self.width + count))
        self.width += count

    @classmethod
    def plain(cls, layouts: Sequence[Layout], formulas: tuple[int, ...], extra: int) -> "Predictors":
        return cls([Basis.plain(layout) for layout in layouts], formulas, extra)

    @cached_property
    def partition(self) -> Partition:
        """Only the first predictor's largest factor is eliminated."""
        return self.parts[0][0].shape.partition.widened(self.width)

    def with_basis(self, formula: int, basis: Basis) -> "Predictors":
        return Predictors(
            (*self.bases[:formula], basis, *self.bases[formula + 1 :]), self.formulas, self.extra
        )

    def stack(self, frame: Frame) -> "Stack":
        """A frame's rows of every predictor's columns."""
        blocks = [basis.block(frame) for basis in self.bases]
        return Stack(self, [blocks[formula] for formula in self.formulas], frame.offset)

    def spread(self, of_basis: Callable[[Basis], Array], for_extra: Any) -> Array:
        """A value for each parameter, from one for each column of each formula."""
        return np.concatenate([*(of_basis(basis) for basis, _ in self.parts), np.full(self.extra, for_extra)])

    def to_design(self, working: Array) -> Array:
        """Parameters for the working columns as those for the centred ones, along the first axis."""
        return self._each(Basis.to_design, working)

    def from_design(self, centred: Array) -> Array:
        return self._each(Basis.from_design, centred)

    def pull_back(self, gradient: Array) -> Array:
        """A linear combination of the centred parameters as one of the working parameters."""
        return self._each(Basis.pull_back, gradient)

    def uncentred(self, centred: Array) -> Array:
        """Parameters, along the first axis, for the columns as the user knows them."""
        return self._each(lambda basis, own: basis.layout.uncentred(own), centred)

    def centred_rows(self, rows: Array) -> Array:
        """Linear combinations of the user's coefficients as combinations of the centred ones."""
        return self._each(lambda basis, own: basis.layout.centred_rows(own.T).T, rows.T).T

    def assemble(self, sums: Pairs) -> Gram:
        """The matrix that the sums of `Stack.gram` make."""
        first = assemble(self.parts[0][0].shape, sums[0, 0])
        if len(self.spans) == 1:
            return first
        start = self.spans[0].stop
        rows = np.zeros((self.width - start, self.width))
        shifted = [slice(span.start - start, span.stop - start) for span in self.spans]
        for (k, m), part in sums.items():
            if m:
                block = (
                    assemble(self.parts[k][0].shape, part).matrix() if isinstance(part, GramSums) else part
                )
                rows[shifted[m], self.spans[k]] = block.T
                if k:
                    rows[shifted[k], self.spans[m]] = block
        return first.bordered(rows, self.partition)

    def _each(self, change: Callable[[Basis, Array], Array], values: Array) -> Array:
        if len(self.spans) == 1:
            return change(self.bases[0], values)
        parts = [change(basis, values[span]) for basis, span in self.parts]
        return np.concatenate([*parts, values[self.width - self.extra :]])


@dataclass(slots=True)
class Stack:
    """Some rows: a block for each linear predictor. An extra parameter's column is all ones."""

    predictors: Predictors
    blocks: list[Block]
    offset: Array | None

    def __len__(self) -> int:
        return len(self.blocks[0])

    def rows(self, which: slice | Array) -> "Stack":
        offset = None if self.offset is None else self.offset[which]
        return Stack(self.predictors, [block.rows(which) for block in self.blocks], offset)

    def times(self, parameters: Array) -> list[Any]:
        """Xₖbₖ for each predictor and then each extra parameter itself, for a vector or a matrix b."""
        spans = self.predictors.spans
        if len(spans) == 1:
            return [self.blocks[0].times(parameters)]
        products = [block.times(parameters[span]) for block, span in zip(self.blocks, spans, strict=False)]
        return [*products, *parameters[len(parameters) - self.predictors.extra :]]

    def etas(self, parameters: Array) -> list[Any]:
        """The same, with the offset in the predictors of the first formula."""
        etas = self.times(parameters)
        if self.offset is not None:
            for eta, formula in zip(etas, self.predictors.formulas, strict=False):
                if not formula:
                    eta += self.offset
        return etas

    def transpose_times(self, values: Sequence[Array]) -> Array:
        """Xₖ′vₖ, one after another."""
        if len(values) == 1:
            return self.blocks[0].transpose_times(values[0])
        parts = [block.transpose_times(own) for block, own in zip(self.blocks, values, strict=False)]
        return np.concatenate([*parts, [own.sum() for own in values[len(parts) :]]])

    def gram(self, weights: Pairs, signed: bool = False) -> Pairs:
        """Xₖ′WₖₗXₗ for each pair. This must be the stack's last use."""
        blocks, sums = self.blocks, {}
        if len(weights) == 1:
            return {(0, 0): blocks[0].gram(weights[0, 0], signed)}
        for (k, m), own in weights.items():
            if k >= len(blocks):
                sums[k, m] = own.sum().reshape(1, 1)
            elif m >= len(blocks):
                sums[k, m] = blocks[k].transpose_times(own)[:, None]
            elif blocks[k] is not blocks[m]:
                sums[k, m] = blocks[k].cross(blocks[m], own)
        for block in blocks:
            block.disposable &= len(blocks) == 1
        return sums | {
            (k, m): blocks[k].gram(own, signed or k != m)
            for (k, m), own in weights.items()
            if (k, m) not in sums
        }
