"""A model's linear predictors side by side: one vector of parameters, and the products with it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from kaiki.data.sums import Extent
from kaiki.data.table import Array
from kaiki.design.block import Block
from kaiki.design.frames import Frame, offset_in
from kaiki.design.gram import Gram, GramSums, assemble
from kaiki.design.group_effects import GroupEffects
from kaiki.design.layout import Layout
from kaiki.design.shape import Partition
from kaiki.likelihoods.loss import Loss
from kaiki.linalg.basis import Basis
from kaiki.linalg.null_space import Direction

#: A number for each row, for each pair (k, l) of predictors with k ≤ l. What is left out is zero.
Pairs: TypeAlias = dict[tuple[int, int], Any]


class Predictors:
    """Each linear predictor has the working columns of one of the formulas, and `extra` parameters follow.

    The parameters are those of the first predictor, those of the next and so on. The groups' `effects` are
    none of them, but an offset.
    """

    def __init__(
        self, bases: Sequence[Basis], loss: Loss | type[Loss] = Loss, effects: GroupEffects | None = None
    ) -> None:
        self.effects = effects
        self.bases, self.loss, self.formulas, self.extra = tuple(bases), loss, loss.formulas, len(loss.extra)
        #: The parameters of each linear predictor, and then each extra one.
        self.spans: list[slice] = []
        #: The working columns and the parameters of each linear predictor.
        self.parts: list[tuple[Basis, slice]] = []
        self.width = 0
        for formula in self.formulas:
            self._append(bases[formula].layout.shape.width)
            self.parts.append((bases[formula], self.spans[-1]))
        for _ in range(self.extra):
            self._append(1)

    def _append(self, count: int) -> None:
        self.spans.append(slice(self.width, self.width + count))
        self.width += count

    @classmethod
    def plain(
        cls, layouts: Sequence[Layout], loss: Loss | type[Loss], effects: GroupEffects | None = None
    ) -> "Predictors":
        return cls([Basis.plain(layout) for layout in layouts], loss, effects)

    @cached_property
    def centred(self) -> "Predictors":
        """The same on the centred columns themselves."""
        return Predictors.plain([basis.layout for basis in self.bases], self.loss)

    @property
    def mixed(self) -> list[int]:
        """The parameters that the loss's `mixing` acts on."""
        return [0, *range(self.width - self.extra, self.width)]

    @cached_property
    def partition(self) -> Partition:
        """Only the first predictor's largest factor is eliminated."""
        return self.parts[0][0].shape.partition.widened(self.width)

    def with_basis(self, formula: int, basis: Basis) -> "Predictors":
        return Predictors((*self.bases[:formula], basis, *self.bases[formula + 1 :]), self.loss)

    def stack(self, frame: Frame) -> "Stack":
        """A frame's rows of every predictor's columns."""
        blocks = [basis.block(frame) for basis in self.bases]
        if len(self.formulas) == 1:
            return Stack(self, blocks, [self.effects.offset(frame) if self.effects else frame.offset])
        offsets = [offset_in(basis.layout.design, frame) for basis in self.bases]
        return Stack(self, [blocks[own] for own in self.formulas], [offsets[own] for own in self.formulas])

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
        raw = self._each(lambda basis, own: basis.layout.uncentred(own), centred)
        if self.loss.mixing is not None:
            raw = raw.copy()
            raw[self.mixed] = self.loss.mixing @ raw[self.mixed]
        return raw

    def centred_rows(self, rows: Array) -> Array:
        """Linear combinations of the user's coefficients as combinations of the centred ones."""
        if self.loss.mixing is not None:
            rows = rows.copy()
            rows[:, self.mixed] = rows[:, self.mixed] @ self.loss.mixing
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
    offsets: list[Array | None]

    def __len__(self) -> int:
        return len(self.blocks[0])

    @property
    def first(self) -> "Stack":
        """The first linear predictor alone."""
        return Stack(Predictors(self.predictors.bases[:1]), self.blocks[:1], self.offsets[:1])

    def rows(self, which: slice | Array) -> "Stack":
        blocks = {id(block): block for block in self.blocks}
        blocks = {key: block.rows(which) for key, block in blocks.items()}
        offsets = [None if offset is None else offset[which] for offset in self.offsets]
        return Stack(self.predictors, [blocks[id(block)] for block in self.blocks], offsets)

    def times(self, parameters: Array) -> list[Any]:
        """Xₖbₖ for each predictor and then each extra parameter itself, for a vector or a matrix b."""
        spans = self.predictors.spans
        if len(spans) == 1:
            return [self.blocks[0].times(parameters)]
        if self._shares_a_block and parameters.ndim == 1:
            count = len(self.blocks)
            products = list(self.blocks[0].times_each(parameters[: spans[count - 1].stop].reshape(count, -1)))
        else:
            products = [block.times(parameters[own]) for block, own in zip(self.blocks, spans, strict=False)]
        return [*products, *parameters[len(parameters) - self.predictors.extra :]]

    def magnitudes(self, parameters: Array) -> list[Any]:
        """The sizes against which the rounding error of `times` is judged."""
        parts = [np.abs(parameters[span]) for span in self.predictors.spans]
        own = [block.magnitude_times(part) for block, part in zip(self.blocks, parts, strict=False)]
        return own + parts[len(own) :]

    def extent(self) -> Extent:
        """Bounds on the values in each parameter's column."""
        found = {block: block.extent() for block in dict.fromkeys(self.blocks)}
        extents, ones = [found[block] for block in self.blocks], np.ones(self.predictors.extra)
        return Extent(
            np.concatenate([*(own.low for own in extents), ones]),
            np.concatenate([*(own.high for own in extents), ones]),
        )

    def along(self, direction: Direction) -> tuple[list[Any], Array]:
        """How far a direction moves each η, and the move in each row that counts as none."""
        return self.times(direction.vector), direction.slack(sum(self.magnitudes(direction.vector)))

    def etas(self, parameters: Array) -> list[Any]:
        """`times`, with the offsets."""
        etas = self.times(parameters)
        for eta, offset in zip(etas, self.offsets, strict=False):
            if offset is not None:
                eta += offset
        return etas

    @property
    def _shares_a_block(self) -> bool:
        """Whether one matrix product can serve several predictors."""
        first = self.blocks[0]
        return len(self.blocks) > 1 and self.blocks[-1] is first and first.shape.width > 0

    def transpose_times(self, values: Sequence[Array]) -> Array:
        """Xₖ′vₖ, one after another."""
        if len(values) == 1:
            return self.blocks[0].transpose_times(values[0])
        count = len(self.blocks)
        if self._shares_a_block:
            parts = list(self.blocks[0].transpose_times_each(np.array(values[:count], float)))
        else:
            parts = [block.transpose_times(own) for block, own in zip(self.blocks, values, strict=False)]
        return np.concatenate([*parts, [np.add.reduce(own) for own in values[count:]]])

    def gram_times(self, weights: Pairs, vector: Array) -> Array:
        """The product of `gram` with a vector, without that matrix."""
        etas, totals = self.times(vector), np.zeros((len(self.predictors.spans), len(self)))
        for (k, m), own in weights.items():
            totals[k] += own * etas[m]
            if k != m:
                totals[m] += own * etas[k]
        return self.transpose_times(list(totals))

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
        for block in {id(block): block for block in blocks}.values():
            pairs = [(k, m) for k, m in weights if (k, m) not in sums and blocks[k] is block]
            sums |= zip(pairs, block.grams([weights[pair] for pair in pairs]), strict=True)
        return sums
