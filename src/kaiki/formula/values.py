"""The values that expressions have, and the conversions between them."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from kaiki.data.table import Array, Coded, Days, booleans, kind_of, label_text, smallest_codes
from kaiki.messages import Message


@dataclass(slots=True)
class Basis:
    """Several numeric columns from one variable, such as a spline's."""

    columns: list[Array]


Value: TypeAlias = Array | Coded | Basis | float | bool | str | list[Any]


class Unusable(Exception):
    """An argument that a function cannot work with. The evaluator adds which call it was."""

    def __init__(self, problem: Message) -> None:
        super().__init__(problem)
        self.problem = problem


def numbers(value: Value) -> Any:
    """A value as float64: an array, or one number. Truth values count as 0 and 1."""
    if isinstance(value, np.ndarray):
        return np.asarray(value, dtype=float)
    if isinstance(value, float | int):
        return np.float64(value)
    if isinstance(value, Coded) and value.labels.dtype != object:
        return np.append(value.labels.astype(float), np.nan)[value.codes]
    if isinstance(value, Coded | str):
        sample = value if isinstance(value, str) else _telling_label(value)
        raise Unusable(Message('it needs numbers, but got text such as "{text}"', text=sample))
    raise Unusable(Message("it needs one number in each row"))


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


def whole_number(value: Value, least: int, most: int) -> int:
    """A constant such as a degree."""
    if not isinstance(value, float | int) or not least <= value <= most or value != int(value):
        raise Unusable(Message("it needs a whole number from {least} to {most}", least=least, most=most))
    return int(value)


def flag(value: Value) -> bool:
    """A constant TRUE or FALSE."""
    if not isinstance(value, float | int):
        raise Unusable(Message("it needs TRUE or FALSE there"))
    return bool(value)


def truth(result: Any, *operands: Any) -> Value:
    """The outcome of a test, which is missing wherever an operand is."""
    if not isinstance(result, np.ndarray):
        return bool(result)
    missing = np.isnan(sum(np.abs(operand) for operand in operands))
    return booleans(result, missing if missing.any() else None)


def as_factor(value: Value) -> Coded:
    """Any column as categories."""
    if isinstance(value, Coded):
        return value if value.origin != "text" else Coded(value.codes, value.labels, "factor")
    if not isinstance(value, np.ndarray):
        raise Unusable(Message("it needs a column"))
    codes, labels = _distinct(np.asarray(value))
    if isinstance(value, Days):
        seconds = np.round(labels * 86400.0).astype(np.int64).astype("datetime64[s]")
        labels = np.array([text.removesuffix("T00:00:00") for text in seconds.astype(str).tolist()], object)
    return Coded(codes, labels, "factor")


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
        narrow = high - low <= 4 * len(values) and abs(low) < 2**52
        if narrow and (values.dtype.kind != "f" or (values == np.rint(values)).all()):
            return values.astype(np.intp, copy=False) - int(low), np.arange(int(low), int(high) + 1)
    labels, codes = np.unique(values, return_inverse=True)
    if labels.dtype.kind != "f":
        return codes, labels
    if labels.dtype != np.float64 or not (labels == np.rint(labels)).all():
        # Values with the same name, such as 0.1 + 0.2 and 0.3, are one level.
        names = labels.astype(str) if labels.dtype != np.float64 else [label_text(x) for x in labels.tolist()]
        labels, merged = np.unique(np.array(names, dtype=float), return_inverse=True)
        codes = merged[codes]
    finite = np.isfinite(labels)
    return np.where(finite, np.cumsum(finite) - 1, -1)[codes], labels[finite]


def _telling_label(text: Coded) -> str:
    """A label that is no number, if there is one: that is the cell to mend."""
    labels = text.labels.tolist()
    return str(
        next(
            (label for label in labels if not label.lstrip("+-").replace(".", "").isdigit()),
            *labels[:1] or [""],
        )
    )
