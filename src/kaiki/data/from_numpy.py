"""Columns from NumPy arrays and Python lists."""

import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from kaiki.data.table import Array, Coded, Column, Days, booleans, label_text, smallest_codes
from kaiki.errors import KaikiError

# Past this many rows, a column that NumPy cannot view in place is converted a block at a time.
CONVERT_WHOLE_ROWS = 200_000


@dataclass(frozen=True)
class Deferred:
    """A frame's own column, converted only as its rows are needed."""

    native: Any
    convert: Callable[[Any], Column]

    def __getitem__(self, rows: slice | Array) -> Column:
        return self.convert(self.native[rows])


def column_from_values(name: str, values: object, borrow: bool = False) -> Column:
    """A column that later edits to `values` cannot change, unless it may `borrow` their memory."""
    if isinstance(values, np.ma.MaskedArray):
        values = values.tolist()
    try:
        array = np.asarray(values)
    except ValueError:
        array = np.empty((0, 0))
    if array.ndim > 1:
        raise KaikiError("Column {column} must hold one value in each row.", column=name)
    if array.dtype.kind in "US" and not isinstance(values, np.ndarray):
        array = np.asarray(values, dtype=object)  # NumPy would spell a NaN among strings as "nan"
    array = np.atleast_1d(array)
    # Even a read-only array may be a view of one that is not.
    shared = not borrow and not isinstance(values, list | tuple)
    return column_from_array(name, array.copy() if shared else array)


def column_from_array(name: str, array: Array) -> Column:
    """A column that views the array where it can."""
    match array.dtype.kind:
        case "f" | "i" | "u":
            return array
        case "b":
            return booleans(array)
        case "M":
            return days(array - np.datetime64(0, "s"))
        case "m":
            return days(array)
        case "O" | "U" | "S" | "T":
            items = array.tolist()
            try:
                index = {item: code for code, item in enumerate(dict.fromkeys(items))}
            except TypeError:
                raise unusable_type(name, "list") from None
            codes = np.fromiter(map(index.__getitem__, items), np.int32, len(items))
            return column_from_distinct(name, codes, list(index))
    raise unusable_type(name, array.dtype)


def column_from_distinct(name: str, codes: Array, distinct: list[Any]) -> Column:
    """The column `distinct[codes]` of Python objects, typed by what they are. Code -1 is missing."""
    if all(type(item) is str for item in distinct):
        return Coded(smallest_codes(codes, len(distinct)), np.array(distinct, dtype=object), "text")
    items = [None if _is_missing(item) else item for item in distinct] + [None]
    present = [item for item in items if item is not None]
    if present and all(isinstance(item, bool | np.bool_) for item in present):
        return booleans(np.array(items, dtype=bool)[codes], np.array([i is None for i in items])[codes])
    if all(isinstance(item, Real | Decimal) for item in present):
        return np.array(items, dtype=float)[codes]
    if all(isinstance(item, dt.date | np.datetime64) for item in present):
        return column_from_array(name, np.array([_in_utc(item) for item in items], "datetime64[us]")[codes])
    if all(isinstance(item, dt.timedelta) for item in present):
        return days(np.array(items, "timedelta64[us]")[codes])
    index: dict[str, int] = {}
    recode = [-1 if item is None else index.setdefault(label_text(item), len(index)) for item in items]
    return column_from_distinct(name, np.array(recode)[codes], list(index))


def days(spans: Array) -> Days:
    """Spans of time in days."""
    return np.asarray(spans / np.timedelta64(1, "D")).view(Days)


def unusable_type(name: str, dtype: object) -> KaikiError:
    """The refusal for a column that is neither numbers, text, dates nor truth values."""
    return KaikiError(
        "Column {column} has the type {dtype}. Convert it to numbers, text, dates or booleans.",
        column=name,
        dtype=str(dtype),
    )


def _is_missing(item: object) -> bool:
    return item is None or type(item).__name__ == "NAType" or bool(item != item)


def _in_utc(moment: object) -> object:
    if isinstance(moment, dt.datetime) and moment.tzinfo:
        return moment.astimezone(dt.UTC).replace(tzinfo=None)
    return moment
