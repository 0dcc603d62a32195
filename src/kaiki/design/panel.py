"""Columns that lie side by side in memory, as a pandas frame's often do, are a matrix without a copy."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from kaiki.data.table import Array

# With fewer, copying a block into the cache first is the quicker way.
_LEAST_COLUMNS = 4


class Panel(NamedTuple):
    """A read-only matrix with a row for each of some variables."""

    variables: tuple[int, ...]
    matrix: Array


def spacing(columns: list[Array]) -> int:
    """The bytes from each column to the next; 0 unless they form one matrix that BLAS can use."""
    if len(columns) < _LEAST_COLUMNS or columns[0].base is None or columns[0].dtype != np.float64:
        return 0
    if len({(id(column.base), column.dtype, column.strides) for column in columns}) > 1:
        return 0
    gap, *others = set(np.diff([column.ctypes.data for column in columns]).tolist())
    return int(gap) if not others and gap > 0 and 8 in (gap, columns[0].strides[0]) else 0


def side_by_side(first: Array, count: int, gap: int) -> Array:
    """`count` columns that are `gap` bytes apart, as the rows of a matrix."""
    return as_strided(first, (count, len(first)), (gap, first.strides[0]), writeable=False)
