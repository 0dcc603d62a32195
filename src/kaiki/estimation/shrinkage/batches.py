"""The rows as every fit of a cross-validation weighs them. The first fit is that of all the rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeVar, cast

import numpy as np

from kaiki.data.sums import product
from kaiki.data.table import Array
from kaiki.data.threads import sum_in_threads
from kaiki.design.block import Block
from kaiki.design.folds import Folds
from kaiki.design.frames import Frame
from kaiki.design.layout import Layout
from kaiki.design.rows import Rows
from kaiki.errors import KaikiError

T = TypeVar("T")

# Batches are kept from pass to pass while they take no more cells than this.
_KEPT_CELLS = 4_000_000
# From this many, rows that are held as one batch are visited by two threads.
_HALVED_CELLS = 500_000
#: Every fit weighs every row. So with more folds than the first, the folds times the rows may be the second.
MANY_FOLDS, MAX_FOLD_CELLS = 100, 10_000_000


@dataclass
class Batch:
    """Some rows. `held` has their weights in each fold, by [fit, row], and is 0 for the first fit."""

    block: Block
    y: Array
    offset: Array | None
    weight: Array
    held: Array

    @cached_property
    def training(self) -> Array:
        return np.asarray(self.weight - self.held)

    def part(self, rows: slice | Array) -> "Batch":
        offset = None if self.offset is None else self.offset[rows]
        return Batch(self.block.rows(rows), self.y[rows], offset, self.weight[rows], self.held[:, rows])

    def of_fold(self, fit: int) -> "Batch":
        """Only the rows that a fit leaves out, weighted so."""
        own = self.part(self.held[fit].nonzero()[0])
        own.block.disposable = True
        return replace(own, weight=own.held[fit], held=np.zeros((1, len(own.y))))

    def folds(self) -> dict[int, "Batch"]:
        """Parts that have each row's weight once."""
        return {fit: self.of_fold(fit) for fit in np.flatnonzero(self.held.any(axis=1)).tolist()} or {0: self}


class FoldBatches:
    """A source of batches."""

    def __init__(self, rows: Rows, layout: Layout, folds: Folds | None) -> None:
        if folds and folds.count > MANY_FOLDS and folds.count * rows.totals.rows > MAX_FOLD_CELLS:
            raise KaikiError(
                "A penalized fit of {rows} rows takes up to {limit} folds, not {folds}.",
                rows=rows.totals.rows,
                limit=max(MANY_FOLDS, MAX_FOLD_CELLS // rows.totals.rows),
                folds=folds.count,
            )
        self.rows, self.layout, self.fits = rows, layout, 1 + (folds.count if folds else 0)
        self._make = partial(_batch, layout, folds)
        self._kept: list[Batch] | None = None
        cells = rows.totals.rows * (len(layout.shape.dense_columns) + 2 * self.fits)
        if rows.in_memory and cells <= _KEPT_CELLS:
            self._kept = self.sum(_listed)

    def sum(self, task: Callable[[Batch], T]) -> T:
        if self._kept is None:
            return self.rows.sum(partial(_visit, self._make, task))
        return task(self._kept[0]) if len(self._kept) == 1 else cast(T, sum_in_threads(task, self._kept))

    def gathered(self) -> Batch:
        """All the rows in memory as one batch, in which every column is dense. Later passes use it."""
        batches, width = self._kept or self.sum(_listed), self.layout.shape.width
        blocks = [own.block.sparse().toarray().T if own.block.codes else own.block.dense for own in batches]
        shape = replace(self.layout.shape, dense_columns=np.arange(width), dummies=())
        y, offset, weight, held = (
            None if parts[0] is None else np.concatenate(parts, axis=-1)
            for parts in zip(*((own.y, own.offset, own.weight, own.held) for own in batches), strict=True)
        )
        assert y is not None and weight is not None and held is not None
        whole = Batch(Block(shape, np.hstack(blocks), [], []), y, offset, weight, held)
        # As copies, which BLAS reads more quickly than half of each row of the whole.
        halves = np.array_split(np.arange(len(y)), 2)
        self._kept = [whole.part(own) for own in halves] if len(y) * width > _HALVED_CELLS else [whole]
        return whole


def _batch(layout: Layout, folds: Folds | None, frame: Frame) -> Batch:
    weight = np.ones(len(frame)) if frame.weight is None else frame.weight
    held = np.zeros((1 + (folds.count if folds else 0), len(frame)))
    if folds:
        rows, fold, repeats = folds.shares(frame.table, frame.frequency)
        shares = product(repeats, None if frame.prior is None else frame.prior[rows])
        held[fold + 1, rows] = 1.0 if shares is None else shares
    block = layout.block(frame)
    block.disposable = False
    return Batch(block, frame.y, frame.offset, weight, held)


def _visit(make: Callable[[Frame], Batch], task: Callable[[Batch], T], frame: Frame) -> T:
    return task(make(frame))


def _listed(batch: Batch) -> list[Batch]:
    return [batch]
