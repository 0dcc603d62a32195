"""The values that expressions have, and the conversions between them."""

from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeAlias, TypeGuard

import numpy as np

from kaiki.data.table import (
    LONG,
    Array,
    Coded,
    Column,
    Days,
    Rounded,
    booleans,
    gaps,
    kind_of,
    label_text,
    smallest_codes,
)
from kaiki.data.times import DURATION, named
from kaiki.data.whole import as_labels, has_long
from kaiki.messages import Message

_NARROW = 4


@dataclass(slots=True)
class BasisColumns:
    """Several numeric columns from one variable, such as a spline's."""

    columns: list[Array]


Value: TypeAlias = Array | Coded | BasisColumns | float | bool | str | list[Any]


class Unusable(Exception):
    """An argument that a function cannot work with. The evaluator adds which call it was."""

    def __init__(self, problem: Message) -> None:
        super().__init__(problem)
        self.problem = problem


class TooAlike(Unusable):
    """Values that vary too little, which may be the doing of the rows that were left out."""


def numbers(value: Value) -> Any:
    """A value as float64: an array, or one number. Truth values count as 0 and 1."""
    if isinstance(value, np.ndarray):
        return np.asarray(value, dtype=float)
    if isinstance(value, float | int):
        return np.float64(value)
    if isinstance(value, Coded) and value.labels.dtype != object:
        return np.append(value.labels.astype(float), np.nan)[value.codes]
    if isinstance(value, Coded | str):
        sample = value if isinstance(value, str) else telling_label(value)
        raise Unusable(Message('it needs numbers, but got text such as "{text}"', text=sample))
    raise Unusable(Message("it needs one number in each row"))


def is_column(value: Value) -> TypeGuard[Column]:
    """Whether a value has one entry for each row."""
    return isinstance(value, np.ndarray | Coded)


def exact(value: Value) -> Any:
    """A column's values in their own type, with anything where they are missing."""
    if isinstance(value, Coded) and value.labels.dtype.kind in "iu" and len(value.labels):
        return value.labels[value.codes]
    return value.exact if isinstance(value, Rounded) and value.exact is not None else value


def at_precision_of(values: Any, column: Value) -> Any:
    """Numbers rounded as a float32 or float16 column's own are, so that its 0.2 is equal to 0.2."""
    own = exact(column) if isinstance(column, np.ndarray) else None
    if own is not None and own.dtype.char in "ef" and own.itemsize < np.asarray(values).itemsize:
        return own.dtype.type(values)
    return values


def like(values: Any, column: Value) -> Any:
    """Numbers that were picked from a column with no rounding, and are compared at its precision too."""
    own = at_precision_of(values, column)
    return values if own is values else Rounded.of(values, own)


def long_integers(*values: Value) -> list[Any] | None:
    """The values as exact integers, if all are whole and one has more digits than a float holds."""
    if any(type(value) is np.ndarray and value.dtype.kind == "f" for value in values):
        return None
    found = [exact(value) for value in values]
    found = [int(own) if isinstance(own, float) and own.is_integer() else own for own in found]
    if not all(
        type(own) is int or (isinstance(own, np.ndarray) and own.dtype.kind in "iuO") for own in found
    ):
        return None
    long = (abs(own) >= LONG if type(own) is int else own.dtype == object or has_long(own) for own in found)
    return found if any(long) else None


def column_of_numbers(value: Value) -> Array:
    """A value that must have a number for each row."""
    result = numbers(value)
    if not isinstance(result, np.ndarray):
        raise Unusable(Message("it needs a column"))
    return result


def constants(value: Value) -> list[float]:
    """A number, or c(...) of numbers."""
    items = value if isinstance(value, list) else [value]
    found = [float(item) for item in items if isinstance(item, float | int) and item == item]
    if len(found) < len(items):
        raise Unusable(Message("it needs fixed numbers there, such as 3 or c(1, 2)"))
    return found


def fixed_values(value: Value) -> list[Any]:
    """A constant, or c(...) of constants."""
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str | float | int) for item in items):
        raise Unusable(Message('it needs fixed values there, such as c("a", "b")'))
    return items


def whole_number(value: Value, least: int, most: int) -> int:
    """A constant such as a degree."""
    if not isinstance(value, float | int) or not least <= value <= most or value != int(value):
        raise Unusable(Message("it needs a whole number from {least} to {most}", least=least, most=most))
    return int(value)


def flag(value: Value) -> bool:
    """A constant TRUE or FALSE."""
    if not isinstance(value, float | int) or value != value:
        raise Unusable(Message("it needs TRUE or FALSE there"))
    return bool(value)


def truth(result: Any, *operands: Any) -> Value:
    """The outcome of a test, which is missing wherever an operand is."""
    missing = reduce(np.logical_or, map(np.isnan, operands))
    if not isinstance(result, np.ndarray):
        return np.nan if missing else bool(result)
    return booleans(result, missing if missing.any() else None)


def as_factor(value: Value) -> Coded:
    """Any column as categories."""
    if isinstance(value, Coded):
        return value if value.origin != "text" else value.of_origin("factor")
    if not isinstance(value, np.ndarray):
        raise Unusable(Message("it needs a column"))
    if isinstance(value, Days) and value.clock != DURATION:
        return named(value)
    own = np.asarray(exact(value))
    if not isinstance(value, Rounded) or own.dtype.kind == "f":
        return Coded(*_distinct(own), "factor")
    labels, codes = np.unique(own, return_inverse=True)
    origin: Any = "digits" if labels.dtype == object else "factor"
    return Coded(np.where(gaps(value), -1, codes), as_labels(labels), origin)


def as_times(value: Value) -> Value:
    """Categories of times as those times. Any other value stays as it is."""
    if not isinstance(value, Coded) or value.times is None or not len(value.times):
        return value
    times: Days = value.times[value.codes]
    times[value.codes < 0] = np.nan
    return times


def text_column(value: Value, size: int) -> Coded:
    """A column or a constant as categories."""
    if isinstance(value, str | float | int):
        labels = [label_text(value)] if value == value else []
        return Coded(np.full(size, len(labels) - 1, np.int8), np.array(labels, dtype=object), "factor")
    return as_factor(value)


def label_texts(factor: Coded) -> list[str]:
    """The names of a factor's labels."""
    labels = factor.labels.tolist()
    return list(labels) if factor.labels.dtype == object else [label_text(label) for label in labels]


def relabel(factor: Coded, places: list[int], labels: list[str]) -> Coded:
    """A factor whose i-th label has become `labels[places[i]]`, or missing where that is -1."""
    recode = smallest_codes(np.array([*places, -1]), len(labels))
    return Coded(recode[factor.codes], np.array(labels, dtype=object), "declared")


def is_text(value: Value) -> bool:
    """Whether a value is a string or categories, and not numbers or truth values."""
    return isinstance(value, str) or (isinstance(value, Coded) and kind_of(value) == "text")


def _distinct(values: Array) -> tuple[Array, Array]:
    if len(values):
        low, high = values.min().item(), values.max().item()
        # Whole numbers in a narrow range are their own codes, with no sorting.
        narrow = high - low <= _NARROW * len(values) and abs(low) < 2**52
        if narrow and (values.dtype.kind != "f" or (values == np.rint(values)).all()):
            return values.astype(np.intp, copy=False) - int(low), np.arange(int(low), int(high) + 1)
    labels, codes = np.unique(values, return_inverse=True)
    if labels.dtype.kind != "f":
        return codes, labels
    if labels.dtype != np.float64 or not (labels == np.rint(labels)).all():
        # Values with the same name, such as 0.1 + 0.2 and 0.3, are one level.
        renamed = [float(x) if x.is_integer() else float(label_text(x)) for x in labels]
        labels, merged = np.unique(np.array(renamed), return_inverse=True)
        codes = merged[codes]
    finite = np.isfinite(labels)
    return np.where(finite, np.cumsum(finite) - 1, -1)[codes], labels[finite]


def telling_label(text: Coded) -> str:
    """A label that is no number, if there is one: that is the cell to mend."""
    labels = text.labels.tolist()
    return str(
        next(
            (label for label in labels if not label.lstrip("+-").replace(".", "").isdigit()),
            *labels[:1] or [""],
        )
    )
