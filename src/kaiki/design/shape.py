"""How the columns of X are held: as dense rows of numbers, or as strips of integer codes."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any, TypeAlias

import numpy as np

from kaiki.data.table import Array
from kaiki.design.design import Design
from kaiki.errors import KaikiError

MAX_COLUMNS = 1_000_000
MAX_COUPLED_COLUMNS = 10_000
MAX_GRAM_CELLS = 200_000_000
ELIMINATE_FROM_COLUMNS = 150

# The numeric columns, as (variable, column of it), whose product multiplies something.
Multiplier: TypeAlias = tuple[tuple[int, int], ...]


@dataclass(frozen=True, eq=False)
class Strip:
    """Columns of X that depend only on a row's cell among some factors, times one number.

    Either each column is the indicator of one of `cells`, or `coding` has its value in every cell.
    The first factor varies fastest among the cells.
    """

    factors: tuple[int, ...]
    level_counts: tuple[int, ...]
    multiplier: Multiplier
    columns: Array
    cells: Array | None = None
    coding: Array | None = None

    @cached_property
    def size(self) -> int:
        """The number of cells."""
        return prod(self.level_counts)

    def by_column(self, by_cell: Array) -> Array:
        """Turn sums for each cell, along the last axis, into sums for each column."""
        return by_cell[..., self.cells] if self.coding is None else np.dot(by_cell, self.coding.T)

    def by_cell(self, coefficients: Array) -> Array:
        """Each cell's part in Xb, given coefficients for all columns of X."""
        own = coefficients[self.columns]
        if self.coding is not None:
            return np.asarray(np.dot(self.coding.T, own))
        table = np.zeros((self.size, *own.shape[1:]))
        table[self.cells] = own
        return table

    @cached_property
    def matrix(self) -> Array:
        """Each column's value in each cell."""
        if self.cells is None:
            return np.asarray(self.coding)
        return np.asarray(np.equal.outer(self.cells, np.arange(self.size)), dtype=float)

    def sparse_coding(self, width: int) -> Any:
        """A SciPy sparse matrix of cells by all `width` columns of X."""
        from scipy import sparse

        if self.coding is None:
            entries = (np.ones(len(self.columns)), (self.cells, self.columns))
        else:
            own, cells = self.coding.nonzero()
            entries = (self.coding[own, cells], (cells, self.columns[own]))
        return sparse.csr_array(entries, shape=(self.size, width))

    def without(self, columns: Array) -> "Strip":
        """The strip less some of its columns."""
        kept = ~np.isin(self.columns, columns)
        cells, coding = (None if part is None else part[kept] for part in (self.cells, self.coding))
        return replace(self, columns=self.columns[kept], cells=cells, coding=coding)


@dataclass(frozen=True, eq=False)
class Shape:
    """The dense columns and the strips of an X with `width` columns.

    The largest factor's part of X'WX is diagonal, so its columns are `eliminated` before the `rest`
    are factorized. Among the rest, the indicators come first.
    """

    width: int
    dense_columns: Array
    strips: tuple[Strip, ...]
    #: Whether each column of X is made of factors alone. The intercept is.
    indicators: Array
    intercept: bool

    @cached_property
    def largest(self) -> int | None:
        """The strip to eliminate, if one is large enough to be worth it."""
        sizes = [len(s.columns) * (s.cells is not None and not s.multiplier) for s in self.strips]
        return int(np.argmax(sizes)) if max(sizes, default=0) >= ELIMINATE_FROM_COLUMNS else None

    @cached_property
    def eliminated(self) -> Array:
        return np.empty(0, np.intp) if self.largest is None else self.strips[self.largest].columns

    @cached_property
    def rest(self) -> Array:
        if not self.strips:
            return self.dense_columns
        others = np.ones(self.width, bool)
        others[self.eliminated] = False
        return np.append(np.flatnonzero(others & self.indicators), np.flatnonzero(others & ~self.indicators))

    @cached_property
    def slots(self) -> Array:
        """Each column's place among the rest."""
        slots = np.full(self.width, -1)
        slots[self.rest] = np.arange(len(self.rest))
        return slots

    def with_dense(self, columns: Array) -> "Shape":
        """The shape in which these columns are dense too. Those that were in strips come last."""
        moved = np.setdiff1d(columns, self.dense_columns)
        if not len(moved):
            return self
        strips = tuple(strip.without(moved) for strip in self.strips)
        return replace(self, dense_columns=np.append(self.dense_columns, moved), strips=strips)


def check_width(design: Design, rows: int) -> None:
    """Refuse, before anything is allocated, a design that would not fit in memory."""
    if design.width <= 1000:
        return
    sizes = [span.stop - span.start for span in design.spans]
    plain = [design.factors_of(term) == term.variables for term in design.terms]
    largest = max((size for size, is_plain in zip(sizes, plain, strict=True) if is_plain), default=0)
    coupled = design.width - largest
    too_many = design.width > min(MAX_COLUMNS, max(10 * rows, MAX_COUPLED_COLUMNS))
    if too_many or coupled > MAX_COUPLED_COLUMNS or coupled * design.width > MAX_GRAM_CELLS:
        raise KaikiError(
            "The model would have {count} columns, {most} of them from {term}, and need too much "
            "memory. The limit "
            "is {coupled} columns, or {limit} with one large factor and at most ten for each row. Leave out "
            "identifiers and large interactions.",
            count=design.width,
            most=max(sizes),
            term=design.term_label(design.terms[sizes.index(max(sizes))]),
            coupled=MAX_COUPLED_COLUMNS,
            limit=MAX_COLUMNS,
        )
