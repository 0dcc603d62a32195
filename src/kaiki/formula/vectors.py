"""Lists of constants, such as breaks and probabilities: c(), a:b, seq(), rep() and arithmetic on them."""

from collections.abc import Callable
from math import floor, isfinite
from typing import Any

import numpy as np

from kaiki.formula.values import Unusable, Value, constants, fixed_values, is_column, numbers, whole_number
from kaiki.messages import Message

MAX_LENGTH = 20_001


def elementwise(operation: Callable[..., Any], *operands: Value) -> Any:
    """An operation on columns and single numbers, or on lists, of which a short one is repeated."""
    if list not in map(type, operands) or any(map(is_column, operands)):
        return operation(*map(numbers, operands))
    lists = [np.array([numbers(item) for item in fixed_values(operand)]) for operand in operands]
    length = max(map(len, lists))
    if not all(len(items) and length % len(items) == 0 for items in lists):
        raise Unusable(Message("the lengths of its lists do not match"))
    return operation(*(np.resize(items, length) for items in lists)).tolist()


def combine(*items: Value) -> list[Any]:
    """c(...)."""
    return [part for item in items for part in fixed_values(item)]


def count(first: Value, last: Value) -> list[float]:
    """first:last."""
    start, stop = (whole_number(end, -10_000, 10_000) for end in (first, last))
    return seq(start, stop)


def seq(
    from_: Value | None = None,
    to: Value | None = None,
    by: Value | None = None,
    length_out: Value | None = None,
) -> list[float]:
    """Evenly spaced numbers, from any three of the arguments, or in steps of 1 from fewer."""
    start, stop, step = (None if value is None else _finite(value) for value in (from_, to, by))
    if length_out is not None:
        steps = np.arange(whole_number(length_out, 1, MAX_LENGTH))
        if start is not None and stop is not None:
            if step is not None:
                raise Unusable(Message("give by or length.out, not both"))
            return list(np.linspace(start, stop, len(steps)).tolist())
        step = 1.0 if step is None else step
        origin, steps = (1.0 if start is None else start, steps) if stop is None else (stop, -steps[::-1])
        return list((origin + step * steps).tolist())
    if stop is None and step is None:
        start, stop = None, start  # seq(5) counts up to 5
    start, stop = (1.0 if end is None else end for end in (start, stop))
    step = (1.0 if stop >= start else -1.0) if step is None else step
    if start == stop:
        return [start]
    if not step or not 0 <= (stop - start) / step < MAX_LENGTH:
        raise Unusable(Message("its step must lead from start to end within {most} values", most=MAX_LENGTH))
    # Rounding must neither lose the end nor pass it: 0.3/0.1 is just under 3.
    values = start + step * np.arange(floor((stop - start) / step + 1e-10) + 1)
    return list(values.clip(min(start, stop), max(start, stop)).tolist())


def rep(x: Value, times: Value = 1, each: Value = 1) -> list[Any]:
    """Each item `each` times, and then the whole `times` times, or each item as often as `times` lists."""
    items = fixed_values(x)
    repeats = whole_number(each, 1, MAX_LENGTH // max(len(items), 1))
    items = [item for item in items for _ in range(repeats)]
    counts = [whole_number(number, 0, MAX_LENGTH // max(len(items), 1)) for number in constants(times)]
    if len(counts) == 1:
        return items * counts[0]
    if len(counts) != len(items):
        raise Unusable(Message("the lengths of its lists do not match"))
    return [item for item, number in zip(items, counts, strict=True) for _ in range(number)]


def _finite(value: Value) -> float:
    if not isinstance(value, float | int) or not isfinite(value):
        raise Unusable(Message("it needs fixed numbers there, such as 3 or c(1, 2)"))
    return float(value)
