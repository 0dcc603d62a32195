"""Columns that lie side by side in memory, as a pandas frame's often do, are a matrix without a copy."""

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from kaiki.data.table import Array
from kaiki.design.design import Design
from kaiki.formula.syntax import Name

# With fewer, copying a block into the cache first is the quicker way.
_LEAST_COLUMNS = 4
#: Fewer rows than this are copied sooner than their columns' places in memory are found.
PANEL_FROM_ROWS = 1000


class Panel(NamedTuple):
    """A read-only matrix with a row for each of some variables."""

    variables: tuple[int, ...]
    matrix: Array


class Spacing(NamedTuple):
    """A design's numeric variables, and the bytes from each to the next; 0 unless they form one matrix."""

    variables: tuple[int, ...]
    gap: int

    @classmethod
    def of(cls, design: Design, values: list[Any]) -> "Spacing":
        """From the `values` of a frame."""
        numeric = tuple(place for place, variable in enumerate(design.variables) if not variable.levels)
        is_plain = all(isinstance(design.variables[place].node, Name) for place in numeric)
        return cls(numeric, _gap([values[place][0] for place in numeric]) if is_plain else 0)

    def panel(self, values: list[Any]) -> Panel | None:
        """For that frame, or another that views the same columns."""
        if not self.gap:
            return None
        return Panel(self.variables, _viewed(values[self.variables[0]][0], len(self.variables), self.gap))


def as_matrix(columns: list[Array]) -> Array | None:
    """A view with a row for each column, if they lie side by side."""
    return _viewed(columns[0], len(columns), gap) if (gap := _gap(columns)) else None


def _viewed(first: Array, count: int, gap: int) -> Array:
    return as_strided(first, (count, len(first)), (gap, first.strides[0]), writeable=False)


def _gap(columns: list[Array]) -> int:
    if len(columns) < _LEAST_COLUMNS or columns[0].base is None or columns[0].dtype != np.float64:
        return 0
    if len({(id(column.base), column.dtype, column.strides) for column in columns}) > 1:
        return 0
    gap, *others = set(np.diff([column.ctypes.data for column in columns]).tolist())
    return int(gap) if not others and gap > 0 and 8 in (gap, columns[0].strides[0]) else 0
