"""Functions that make or compare categories: factor(), relevel(), cut(), ifelse() and the tests."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from kaiki.data.table import Coded, Days, booleans, kind_of, label_text
from kaiki.formula.learning import Distribution
from kaiki.formula.values import (
    Unusable,
    Value,
    as_factor,
    column_of_numbers,
    constants,
    flag,
    is_text,
    label_texts,
    numbers,
    relabel,
    truth,
    whole_number,
)
from kaiki.messages import Message


def factor(x: Value, levels: Value | None = None, labels: Value | None = None) -> Coded:
    """Categories. With `levels`, those in that order, and any other value is missing."""
    coded = as_factor(x)
    if levels is None:
        if labels is not None:
            raise Unusable(Message("labels need levels, one for each"))
        return coded
    wanted = _texts(levels)
    names = wanted if labels is None else _texts(labels)
    if len(names) != len(wanted):
        raise Unusable(Message("labels need levels, one for each"))
    distinct = list(dict.fromkeys(names))
    places = {level: distinct.index(name) for level, name in zip(wanted, names, strict=True)}
    return relabel(coded, [places.get(text, -1) for text in label_texts(coded)], distinct)


def relevel(x: Value, ref: Value) -> Coded:
    """Categories. The baseline is moved once all the levels are known."""
    if not isinstance(ref, str | float | int):
        raise Unusable(Message("ref must be one level"))
    return as_factor(x)


def learn_cut(
    x: Distribution,
    breaks: Value,
    labels: Value | None = None,
    include_lowest: Value = False,
    right: Value = True,
) -> dict[str, Any]:
    """The breaks and the names of the intervals. A single number asks for that many of equal width."""
    edges = sorted(constants(breaks))
    if len(edges) == 1:
        low, high = x.extent()
        edges = np.linspace(low, high, whole_number(edges[0], 2, 1000) + 1).tolist()
        edges[0], edges[-1] = low - (high - low) / 1000, high + (high - low) / 1000
    if len(set(edges)) < max(len(edges), 2):
        raise Unusable(Message("its breaks must all differ"))
    closed = flag(include_lowest)
    names = _interval_names(edges, flag(right), closed) if labels is None else _texts(labels)
    if len(set(names)) != len(edges) - 1 or len(names) != len(edges) - 1:
        raise Unusable(Message("it needs {count} different labels", count=len(edges) - 1))
    return {"breaks": edges, "labels": names, "right": flag(right), "closed": closed}


def apply_cut(state: dict[str, Any], x: Value) -> Coded:
    """The interval of each value; missing outside the breaks."""
    values, edges = column_of_numbers(x), np.array(state["breaks"], dtype=float)
    codes = np.searchsorted(edges, values, side="left" if state["right"] else "right") - 1
    codes[codes == len(edges) - 1] = -1
    if state["closed"]:
        codes[values == edges[0 if state["right"] else -1]] = 0 if state["right"] else len(edges) - 2
    return Coded(codes, np.array(state["labels"], dtype=object), "declared")


def ifelse(test: Value, yes: Value, no: Value) -> Value:
    """`yes` where the test holds, else `no`."""
    condition = column_of_numbers(test)
    unknown = np.isnan(condition)
    if is_text(yes) or is_text(no):
        options = [_text_column(option, len(condition)) for option in (yes, no)]
        labels = sorted({text for option in options for text in label_texts(option)})
        index = {text: place for place, text in enumerate(labels)}
        first, second = (relabel(o, [index[text] for text in label_texts(o)], labels) for o in options)
        codes = np.where(unknown, -1, np.where(condition != 0, first.codes, second.codes))
        return Coded(codes, first.labels, "factor")
    chosen = np.where(unknown, np.nan, np.where(condition != 0, numbers(yes), numbers(no)))
    if all(isinstance(o, bool) or (isinstance(o, Coded) and kind_of(o) == "boolean") for o in (yes, no)):
        return truth(chosen != 0, chosen)
    return chosen


def compare(test: Callable[[Any, Any], Any], left: Value, right: Value) -> Value:
    """A comparison of numbers, dates or text."""
    left, right = _like(left, right), _like(right, left)
    if not (_has_words(left) or _has_words(right)):
        first, second = numbers(left), numbers(right)
        return truth(test(first, second), first, second)
    columns = [side for side in (left, right) if isinstance(side, Coded | np.ndarray)]
    if not columns:
        raise Unusable(Message("it needs a column"))
    sides = [_text_column(side, len(columns[0])) for side in (left, right)]
    declared = (label_texts(side) for side in sides if side.origin == "declared")
    if test not in (np.equal, np.not_equal) and any(order != sorted(order) for order in declared):
        # New data need not declare the same order, and would then be split elsewhere.
        raise Unusable(Message("its levels have an order of their own: list the ones you mean with %in%"))
    texts = sorted({text for side in sides for text in label_texts(side)})
    rank = {text: float(place) for place, text in enumerate(texts)}
    first, second = (np.array([*map(rank.get, label_texts(s)), np.nan])[s.codes] for s in sides)
    return truth(test(first, second), first, second)


def is_in(x: Value, choices: Value) -> Coded:
    """x %in% c(...)."""
    coded, wanted = as_factor(x), set(_texts(choices))
    return booleans(np.array([*(text in wanted for text in label_texts(coded)), False])[coded.codes])


def _has_words(value: Value) -> bool:
    return isinstance(value, str) or (isinstance(value, Coded) and value.labels.dtype == object)


def _like(value: Value, other: Value) -> Value:
    """A string that is compared with dates is a date."""
    if not (isinstance(value, str) and isinstance(other, Days)):
        return value
    try:
        return float((np.datetime64(value) - np.datetime64(0, "s")) / np.timedelta64(1, "D"))
    except ValueError:
        raise Unusable(Message('"{text}" is not a date like "2024-01-05"', text=value)) from None


def _text_column(value: Value, size: int) -> Coded:
    if isinstance(value, str | float | int):
        return Coded(np.zeros(size, np.int8), np.array([label_text(value)], dtype=object), "factor")
    return as_factor(value)


def _texts(value: Value) -> list[str]:
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str | float | int) for item in items):
        raise Unusable(Message('it needs fixed values there, such as c("a", "b")'))
    return [label_text(item) for item in items]


def _interval_names(edges: list[float], right: bool, closed: bool) -> list[str]:
    """(0,2], (2,3] and so on, with the fewest digits from three up that tell the breaks apart."""
    for digits in range(3, 18):
        texts = [f"{edge:.{digits}g}".replace("inf", "Inf") for edge in edges]
        if len(set(texts)) == len(texts):
            break
    names = [f"({low},{high}]" if right else f"[{low},{high})" for low, high in pairwise(texts)]
    if closed and right:
        names[0] = "[" + names[0][1:]
    elif closed:
        names[-1] = names[-1][:-1] + "]"
    return names
