"""How the columns of X are held: as dense rows of numbers, or as integer codes that stand for dummies."""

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
class Dummies:
    """A group of columns of X that depend only on a row's cell among some factors, times one number.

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

    @cached_property
    def sparse_coding(self) -> Any:
        """A SciPy sparse matrix of cells by the group's columns."""
        from scipy import sparse

        if self.coding is not None:
            return sparse.csr_array(self.coding.T)
        count = len(self.columns)
        return sparse.csr_array((np.ones(count), (self.cells, np.arange(count))), shape=(self.size, count))

    def without(self, columns: Array) -> "Dummies":
        """The group less some of its columns."""
        kept = ~np.isin(self.columns, columns)
        cells, coding = (None if part is None else part[kept] for part in (self.cells, self.coding))
        return replace(self, columns=self.columns[kept], cells=cells, coding=coding)


class Partition:
    """The columns whose block of X′WX is diagonal, and so is `eliminated` before the `rest` is factorized."""

    def __init__(self, eliminated: Array, rest: Array) -> None:
        self.eliminated, self.rest, self.width = eliminated, rest, len(eliminated) + len(rest)
        #: Whether the rest is every column, in order.
        self.is_plain = rest.tolist() == list(range(self.width))

    @cached_property
    def slots(self) -> Array:
        """Each column's place among the rest."""
        slots = np.full(self.width, -1)
        slots[self.rest] = np.arange(len(self.rest))
        return slots

    def widened(self, width: int) -> "Partition":
        """With more columns at the end of the rest."""
        return Partition(self.eliminated, np.append(self.rest, np.arange(self.width, width)))


@dataclass(frozen=True, eq=False)
class Shape:
    """The dense columns and the groups of dummies of an X with `width` columns."""

    width: int
    dense_columns: Array
    dummies: tuple[Dummies, ...]
    #: Whether each column of X is made of factors alone. The intercept is.
    indicators: Array
    #: Whether the first column is all ones.
    intercept: bool

    @cached_property
    def largest(self) -> int | None:
        """The group to eliminate, if one is large enough to be worth it."""
        sizes = [len(s.columns) * (s.cells is not None and not s.multiplier) for s in self.dummies]
        return int(np.argmax(sizes)) if max(sizes, default=0) >= ELIMINATE_FROM_COLUMNS else None

    @cached_property
    def partition(self) -> Partition:
        """The largest factor is eliminated. Among the rest, the indicators come first."""
        if not self.dummies:
            return Partition(self.dense_columns[:0], self.dense_columns)
        eliminated = np.empty(0, np.intp) if self.largest is None else self.dummies[self.largest].columns
        others = np.ones(self.width, bool)
        others[eliminated] = False
        first, last = np.flatnonzero(others & self.indicators), np.flatnonzero(others & ~self.indicators)
        return Partition(eliminated, np.append(first, last))

    def replacing(self, columns: Array) -> "Shape":
        """The shape once these columns hold any numbers. Those that were dummies are the last dense ones."""
        shape, moved = (
            replace(self, intercept=self.intercept and 0 not in columns),
            np.setdiff1d(columns, self.dense_columns),
        )
        if not len(moved):
            return shape
        groups = tuple(group.without(moved) for group in self.dummies)
        return replace(shape, dense_columns=np.append(self.dense_columns, moved), dummies=groups)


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
            "The model would have {count} columns, {most} of them from {term}, and need too much memory. "
            "The limit is {coupled} columns. One large factor may bring them to {limit}, with at most "
            "ten for "
            "each row, while all the columns times those outside that factor are at most {cells} million. "
            "Leave out identifiers and large interactions.",
            count=design.width,
            most=max(sizes),
            term=design.term_label(design.terms[sizes.index(max(sizes))]),
            coupled=MAX_COUPLED_COLUMNS,
            limit=MAX_COLUMNS,
            cells=MAX_GRAM_CELLS // 1_000_000,
        )
