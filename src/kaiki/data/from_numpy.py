"""Columns from NumPy arrays and Python lists."""

import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from kaiki.data.table import Array, Coded, Column, Rounded, booleans, label_text, smallest_codes
from kaiki.data.times import days, from_objects
from kaiki.data.whole import has_long, held_exactly, with_gaps
from kaiki.errors import KaikiError

# Past this many rows, a column that NumPy cannot view in place is converted a block at a time.
CONVERT_WHOLE_ROWS = 200_000
_BLANKS = {"f": np.nan, "M": np.datetime64("NaT", "D"), "m": np.timedelta64("NaT", "D")}


@dataclass(frozen=True)
class Deferred:
    """A frame's own column, converted only as its rows are needed."""

    native: Any
    convert: Callable[[Any], Column]

    def __getitem__(self, rows: slice | Array) -> Column:
        return self.convert(self.native[rows])


def column_from_values(name: str, values: object, borrow: bool = False) -> Column:
    """A column that later edits to `values` cannot change, unless it may `borrow` their memory."""
    if type(values) is np.ndarray and values.ndim == 1:
        # Even a read-only array may be a view of one that is not.
        return column_from_array(name, values if borrow else values.copy())
    if isinstance(values, np.ma.MaskedArray):
        if values.ndim == 1 and values.dtype.kind in "iu":
            return with_gaps(values.data.copy(), np.ma.getmaskarray(values))
        blank: Any = _BLANKS.get(values.dtype.kind)
        values = values.tolist() if blank is None else values.filled(blank)
    try:
        array = np.asarray(values)
    except ValueError:
        array = np.empty((0, 0))
    if array.ndim > 1:
        raise KaikiError("Column {column} must hold one value in each row.", column=name)
    array = np.atleast_1d(array)
    # NumPy would spell a NaN among strings as "nan", and round long integers beside one.
    if not isinstance(values, np.ndarray) and (
        array.dtype.kind in "US" or (array.dtype.kind == "f" and has_long(array))
    ):
        array = np.atleast_1d(np.asarray(values, dtype=object))
    shared = not borrow and not isinstance(values, list | tuple)
    return column_from_array(name, array.copy() if shared else array)


def column_from_array(name: str, array: Array) -> Column:
    """A column that views the array where it can."""
    match array.dtype.kind:
        case "f" | "i" | "u":
            return array
        case "b":
            return booleans(array)
        case "M" | "m":
            return days(array)
        case "O" | "U" | "S" | "T":
            items = array.tolist()
            try:
                index = {item: code for code, item in enumerate(dict.fromkeys(items))}
            except TypeError:
                raise unusable_type(name, "list") from None
            codes = np.fromiter(map(index.__getitem__, items), np.int32, len(items))
            return column_from_objects(name, codes, list(index), items)
    raise unusable_type(name, array.dtype)


def column_from_objects(name: str, codes: Array, distinct: list[Any], items: Any) -> Column:
    """As `column_from_distinct`, where the `items` were told apart by Python's equality.

    That takes the two hours of the night when clocks go back for one, so times with a zone are read singly.
    """
    if any(getattr(item, "tzinfo", None) for item in distinct[:2]):
        return column_from_distinct(name, np.arange(len(items)), list(items))
    return column_from_distinct(name, codes, distinct)


def column_from_distinct(name: str, codes: Array, distinct: list[Any]) -> Column:
    """The column `distinct[codes]` of Python objects, typed by what they are. Code -1 is missing."""
    if all(type(item) is str for item in distinct):
        return Coded(smallest_codes(codes, len(distinct)), np.array(distinct, dtype=object), "text")
    items = [None if _is_missing(item) else item for item in distinct] + [None]
    present = [item for item in items if item is not None]
    if present and all(isinstance(item, bool | np.bool_) for item in present):
        return booleans(np.array(items, dtype=bool)[codes], np.array([i is None for i in items])[codes])
    if present and all(isinstance(item, dt.timedelta | np.timedelta64) for item in present):
        return days(np.array(items, "timedelta64[us]")[codes])
    if all(isinstance(item, Real | Decimal) for item in present):
        return _numbers(name, items, set(map(type, present)))[codes]
    if all(isinstance(item, dt.date | np.datetime64) for item in present):
        times: Array = from_objects(items)[codes]
        return times
    index: dict[str, int] = {}
    recode = [-1 if item is None else index.setdefault(label_text(item), len(index)) for item in items]
    return column_from_distinct(name, np.array(recode)[codes], list(index))


def unusable_type(name: str, dtype: object) -> KaikiError:
    """The refusal for a column that is neither numbers, text, dates nor truth values."""
    return KaikiError(
        "Column {column} has the type {dtype}. Convert it to numbers, text, dates or booleans.",
        column=name,
        dtype=str(dtype),
    )


def _is_missing(item: object) -> bool:
    return item is None or type(item).__name__ == "NAType" or bool(item != item)


def _numbers(name: str, items: list[Any], types: set[type]) -> Array:
    try:
        values: Array = np.array(items, dtype=types.pop() if types in ({np.float32}, {np.float16}) else float)
    except OverflowError:
        raise KaikiError(
            "Column {column} has a number too large to compute with. If it is a code, make the column text.",
            column=name,
        ) from None
    if types <= {float, np.float64} or not has_long(values):
        return values
    finite = np.isfinite(values).tolist()
    return Rounded.of(
        values, held_exactly([n if known else 0 for n, known in zip(items, finite, strict=True)])
    )
