"""Tests: comparisons of numbers, times and text, %in%, and the logic that joins them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kaiki.data.table import BOOLEAN_LABELS, Array, Coded, Days, booleans, gaps, label_text
from kaiki.data.times import DURATION, SEVERAL_ZONES, from_texts
from kaiki.formula.values import (
    Unusable,
    Value,
    as_factor,
    as_times,
    at_precision_of,
    exact,
    fixed_values,
    is_column,
    label_texts,
    long_integers,
    numbers,
    text_column,
    truth,
)
from kaiki.messages import Message

_Test = Callable[[Any, Any], Any]


def compare(test: _Test, left: Value, right: Value) -> Value:
    """A comparison of numbers, dates or text."""
    left, right = as_times(left), as_times(right)
    left, right = _read(left, right), _read(right, left)
    if _has_words(left) or _has_words(right):
        return _compare_texts(test, left, right)
    first, second = numbers(left), numbers(right)
    if integers := long_integers(left, right):
        result = test(*integers)
    elif isinstance(left, Days) and isinstance(right, Days):
        result = _compare_times(test, left, right)
    else:
        result = test(*(at_precision_of(at_precision_of(side, left), right) for side in (first, second)))
    return truth(result, first, second)


def is_in(x: Value, table: Value) -> Coded:
    """x %in% c(...). A missing value is in a list that has NA."""
    choices = fixed_values(table)
    known = [choice for choice in choices if choice == choice]
    if isinstance(times := as_times(x), Days):
        tests = (numbers(compare(np.equal, times, choice)) == 1 for choice in known)
        return booleans(np.logical_or.reduce([gaps(times) & (len(known) < len(choices)), *tests]))
    coded = as_factor(x)
    wanted = {label_text(at_precision_of(c, x) if isinstance(c, float) else c) for c in known}
    found = [*(text in wanted for text in label_texts(coded)), len(known) < len(choices)]
    return booleans(np.array(found)[coded.codes])


def is_na(x: Value) -> Coded:
    """Whether each row has no value."""
    if not is_column(x):
        raise Unusable(Message("it needs a column"))
    return booleans(gaps(x))


def either(x: Value, y: Value) -> Value:
    """x | y, which is TRUE if one side is, even where the other is missing."""
    return _decided_by(1, x, y)


def both(x: Value, y: Value) -> Value:
    """x & y, which is FALSE if one side is, even where the other is missing."""
    return _decided_by(0, x, y)


def negation(x: Value) -> Value:
    """!x."""
    values = numbers(x)
    return truth(values == 0, values)


def _decided_by(code: int, x: Value, y: Value) -> Value:
    first, second = _truth_codes(x), _truth_codes(y)
    codes = np.where((first == code) | (second == code), np.int8(code), first | second)
    if codes.ndim:
        return Coded(codes, BOOLEAN_LABELS, "declared")
    return np.nan if codes < 0 else bool(codes)


def _truth_codes(value: Value) -> Array:
    """1, 0, or -1 for missing."""
    if isinstance(value, Coded) and value.labels is BOOLEAN_LABELS:
        return value.codes
    values = numbers(value)
    return np.where(np.isnan(values), np.int8(-1), values != 0)


def _compare_texts(test: _Test, left: Value, right: Value) -> Value:
    columns = [side for side in (left, right) if is_column(side)]
    if not columns:
        raise Unusable(Message("it needs a column"))
    sides = [text_column(side, len(columns[0])) for side in (left, right)]
    declared = (label_texts(side) for side in sides if side.origin == "declared")
    if test not in (np.equal, np.not_equal) and any(order != sorted(order) for order in declared):
        # New data need not declare the same order, and would then be split elsewhere.
        raise Unusable(Message("its levels have an order of their own: list the ones you mean with %in%"))
    texts = sorted({text for side in sides for text in label_texts(side)})
    rank = {text: float(place) for place, text in enumerate(texts)}
    first, second = (np.array([*map(rank.get, label_texts(s)), np.nan])[s.codes] for s in sides)
    return truth(test(first, second), first, second)


def _compare_times(test: _Test, left: Days, right: Days) -> Array:
    """A count of days is too coarse for nanoseconds, so times that it cannot tell apart go by their ticks."""
    first, second = numbers(left), numbers(right)
    result: Array = test(first, second)
    if left.exact is not None and right.exact is not None:
        close = np.flatnonzero(np.abs(first - second) < 1e-9)
        result[close] = test(*(np.broadcast_to(exact(side), result.shape)[close] for side in (left, right)))
    return result


def _has_words(value: Value) -> bool:
    return isinstance(value, str) or (isinstance(value, Coded) and value.labels.dtype == object)


def _read(value: Value, other: Value) -> Value:
    """A string or a compact date that is compared with times is one on their clock."""
    if (
        isinstance(value, float)
        and 1e7 <= value < 1e8
        and isinstance(other, Days)
        and other.clock != DURATION
    ):
        value = label_text(value)
    if not (isinstance(value, str) and isinstance(other, Days)):
        return value
    if other.clock == DURATION:
        raise Unusable(Message("a duration is compared with a number of days"))
    try:
        return from_texts([value], other.clock)
    except ValueError:
        if other.clock == SEVERAL_ZONES:
            raise Unusable(Message("its times are in several zones: convert them to one")) from None
        raise Unusable(Message('"{text}" is not a date like "2024-01-05"', text=value)) from None
