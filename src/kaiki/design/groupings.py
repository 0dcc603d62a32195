"""The groups that rows come in, and the columns whose effects differ from group to group."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from kaiki.data.table import Array, Coded, Table, smallest_codes
from kaiki.design.levels import Levels
from kaiki.formula.evaluate import Learned, blaming, evaluate
from kaiki.formula.syntax import Node, columns_in, label
from kaiki.formula.values import as_factor

if TYPE_CHECKING:
    from kaiki.design.design import Design


@dataclass(frozen=True, eq=False)
class Grouping:
    """A factor, or the combinations of several that occur, as in `(1 | a:b)`.

    Each of the `terms` has some columns with an effect in every group, and a covariance of its own.
    """

    factors: tuple[Node, ...]
    levels: tuple[Levels, ...]
    terms: tuple["Design", ...]
    #: Its place among the groupings as the formula has them.
    place: int
    #: With several factors: each group's cell among all combinations, in ascending order.
    cells: Array | None = None

    def __len__(self) -> int:
        return len(self.levels[0] if self.cells is None else self.cells)

    @property
    def label(self) -> str:
        return ":".join(map(label, self.factors))

    @cached_property
    def columns(self) -> list[str]:
        """The data's columns that it is made from."""
        return columns_in(*self.factors)

    @cached_property
    def effects(self) -> list[str]:
        """The names of a group's effects."""
        return [name for term in self.terms for name in term.names]

    @cached_property
    def names(self) -> list[str]:
        """The groups' names."""
        if self.cells is None:
            return self.levels[0].names
        places = np.unravel_index(self.cells, [len(own) for own in self.levels])
        parts = (np.array(own.names, object)[at] for own, at in zip(self.levels, places, strict=True))
        return list(map(":".join, zip(*parts, strict=True)))

    def codes(self, table: Table, learned: Learned) -> Array:
        """Each row's group, or a negative number if it is in none that is known."""
        cells = self.cells_of(table, learned)
        if self.cells is None:
            return cells
        places = np.minimum(np.searchsorted(self.cells, cells), len(self) - 1)
        return smallest_codes(np.where(self.cells[places] == cells, places, -1), len(self))

    def cells_of(self, table: Table, learned: Learned) -> Array:
        """Each row's cell among all combinations of the levels, the last factor varying fastest."""
        pairs = zip(self.factors, self.levels, strict=True)
        cells, *others = (own.encode(factor_of(node, table, learned)) for node, own in pairs)
        for codes, own in zip(others, self.levels[1:], strict=True):
            cells = np.where((cells < 0) | (codes < 0), -1, cells.astype(np.int64) * len(own) + codes)
        return cells

    def keeping(self, is_kept: Array) -> "Grouping":
        """With only some of the groups."""
        if self.cells is None:
            return replace(self, levels=(self.levels[0].at(np.flatnonzero(is_kept)),))
        return replace(self, cells=self.cells[is_kept])

    @property
    def combinations(self) -> int:
        return prod(map(len, self.levels))


def factor_of(node: Node, table: Table, learned: Learned) -> Coded:
    """A grouping column is a factor whatever its type."""
    with blaming(node):
        return as_factor(evaluate(node, table.columns, learned))


def grouping_columns(groupings: Sequence[Grouping]) -> list[str]:
    """The data's columns that say which groups a row is in."""
    return list(dict.fromkeys(name for grouping in groupings for name in grouping.columns))
