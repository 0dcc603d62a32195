"""Whole numbers that are too long for a float, such as identifiers of 18 digits."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kaiki.data.table import LONG, Array, Rounded, label_text


def has_long(values: Array) -> bool:
    """Whether any of these numbers is past the whole numbers that float64 holds."""
    if values.dtype.kind not in "iuf" or values.itemsize < 8 or not len(values):
        return False
    return bool(np.fmax.reduce(values) >= LONG or np.fmin.reduce(values) <= -LONG)


def is_rounded(number: object) -> bool:
    """Whether a number is a float so long that it may stand for any of several whole numbers."""
    return isinstance(number, float) and abs(number) >= LONG


def with_gaps(integers: Array, missing: Array) -> Array:
    """Whole numbers as floats with NaN where they are missing, and with no digit lost."""
    values = np.where(missing, np.nan, integers.astype(float))
    return Rounded.of(values, integers) if has_long(values) else values


def held_exactly(numbers: Sequence[Any]) -> Array:
    """Python's finite numbers as 64-bit integers if they all are such, else as objects."""
    own = [int(number) if number == int(number) else float(number) for number in numbers]
    if all(type(number) is int for number in own):
        for dtype in (np.int64, np.uint64):
            if np.iinfo(dtype).min <= min(own, default=0) and max(own, default=0) <= np.iinfo(dtype).max:
                return np.array(own, dtype)
    return np.array(own, object)


def as_labels(numbers: Array) -> Array:
    """Distinct numbers as a factor's labels: themselves, or their digits if they are objects."""
    return np.array([label_text(n) for n in numbers.tolist()], object) if numbers.dtype == object else numbers
