"""Functions that make categories or convert them: factor(), relevel(), cut(), ifelse() and as.*()."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from kaiki.data.table import Array, Coded, Days, Rounded, kind_of, label_text
from kaiki.data.times import on_clock
from kaiki.formula.learning import EmpiricalDistribution
from kaiki.formula.values import (
    TooAlike,
    Unusable,
    Value,
    as_factor,
    at_precision_of,
    column_of_numbers,
    constants,
    fixed_values,
    flag,
    is_text,
    label_texts,
    like,
    long_integers,
    numbers,
    relabel,
    text_column,
    truth,
    whole_number,
)
from kaiki.messages import Message

_TRUTHS = dict.fromkeys(["TRUE", "True", "true", "T"], 1.0) | dict.fromkeys(
    ["FALSE", "False", "false", "F"], 0.0
)
UNCLEAR_RANKS = Message(
    "it is unclear whether the labels or the ranks of the levels are meant. "
    "For ranks, give their order in levels="
)


def factor(
    x: Value, levels: Value | None = None, labels: Value | None = None, ordered: Value = False
) -> Coded:
    """Categories. With `levels`, those in that order, and any other value is missing."""
    _refuse_ordered(ordered)
    if levels is None:
        return as_factor(x)
    wanted = _texts(levels)
    return _renamed(as_factor(x), _pairs(wanted, wanted if labels is None else _texts(labels)))


def learn_labels(x: EmpiricalDistribution, labels: Value, ordered: Value = False) -> list[tuple[str, str]]:
    """factor(x, labels = ) without levels: the labels go to the values of x in their order."""
    _refuse_ordered(ordered)
    return _pairs(x.levels(), _texts(labels))


def apply_labels(state: list[tuple[str, str]], x: Value) -> Coded:
    """A value that the fit has not seen keeps its own name, by which it is then refused."""
    coded, known = as_factor(x), dict(state)
    names = set(known.values())
    texts = label_texts(coded)
    used = (texts[code] for code in np.unique(coded.codes[coded.codes >= 0]).tolist())
    others = [(text, f"{text} " if text in names else text) for text in used if text not in known]
    return _renamed(coded, [*state, *others])


def relevel(x: Value, ref: Value) -> Coded:
    """Categories. The baseline is moved once all the levels are known."""
    if not isinstance(ref, str | float | int):
        raise Unusable(Message("ref must be one level"))
    return as_factor(x)


def learn_cut(
    x: EmpiricalDistribution,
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
        raise TooAlike(Message("its breaks must all differ"))
    closed = flag(include_lowest)
    names = _interval_names(edges, flag(right), closed) if labels is None else _texts(labels)
    if len(set(names)) != len(edges) - 1 or len(names) != len(edges) - 1:
        raise Unusable(Message("it needs {count} {count:label|different labels}", count=len(edges) - 1))
    return {"breaks": edges, "labels": names, "right": flag(right), "closed": closed}


def apply_cut(state: dict[str, Any], x: Value) -> Coded:
    """The interval of each value; missing outside the breaks."""
    values, edges = (at_precision_of(v, x) for v in (column_of_numbers(x), np.array(state["breaks"], float)))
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
        options = [text_column(option, len(condition)) for option in (yes, no)]
        labels = sorted({text for option in options for text in label_texts(option)})
        index = {text: place for place, text in enumerate(labels)}
        first, second = (relabel(o, [index[text] for text in label_texts(o)], labels) for o in options)
        codes = np.where(unknown, -1, np.where(condition != 0, first.codes, second.codes))
        return Coded(codes, first.labels, "factor")
    chosen = np.where(unknown, np.nan, np.where(condition != 0, numbers(yes), numbers(no)))
    # NA takes the type of the other choice.
    known = [option for option in (yes, no) if not (isinstance(option, float) and option != option)]
    if all(isinstance(o, bool) or (isinstance(o, Coded) and kind_of(o) == "boolean") for o in known):
        return truth(chosen != 0, chosen)
    if integers := long_integers(*known):
        return Rounded.of(
            chosen, np.where(condition != 0, *(np.asarray(integers[i], object) for i in (0, -1)))
        )
    if len(known) > 1:
        return chosen
    if isinstance(times := known[0], Days):
        return on_clock(chosen, times.clock, times.exact)
    picked: Array = like(chosen, known[0])
    return picked


def as_numeric(x: Value) -> Any:
    """Numbers from numbers, times, truth values or text, and the ranks of levels whose order was declared."""
    if not isinstance(x, Coded) or kind_of(x) == "boolean":
        return x if isinstance(x, np.ndarray) and long_integers(x) else like(numbers(x), x)
    if x.origin == "declared":
        return np.where(x.codes < 0, np.nan, x.codes + 1.0)
    if x.origin != "text":
        raise Unusable(UNCLEAR_RANKS)
    return _read_labels(x, float)


def as_integer(x: Value) -> Any:
    """Numbers less their fractions."""
    values = as_numeric(x)
    return values if long_integers(values) else np.trunc(numbers(values))


def as_logical(x: Value) -> Value:
    """TRUE for a number that is not 0, and for text such as "true"."""
    values = (
        _read_labels(x, _TRUTHS.__getitem__)
        if isinstance(x, Coded) and x.labels.dtype == object
        else numbers(x)
    )
    return truth(values != 0, values)


def as_character(x: Value) -> Coded:
    """The names of the values, which then have no order but that of text."""
    coded = as_factor(x)
    return Coded(coded.codes, np.array(label_texts(coded), dtype=object), "text")


def _read_labels(text: Coded, read: Callable[[str], float]) -> Array:
    values = np.full(len(text.labels) + 1, np.nan)
    for code in np.unique(text.codes[text.codes >= 0]).tolist():
        try:
            values[code] = read(text.labels[code])
        except (KeyError, ValueError):
            raise Unusable(Message('it cannot convert "{text}"', text=text.labels[code])) from None
    return np.asarray(values[text.codes])


def _refuse_ordered(ordered: Value) -> None:
    if flag(ordered):
        raise Unusable(
            Message(
                "polynomial contrasts are not supported: leave out ordered = TRUE, or use poly() of a score"
            )
        )


def _pairs(levels: list[str], names: list[str]) -> list[tuple[str, str]]:
    if len(names) != len(levels):
        raise Unusable(Message("it needs a label for each of the levels {levels}", levels=levels))
    return list(zip(levels, names, strict=True))


def _renamed(coded: Coded, pairs: list[tuple[str, str]]) -> Coded:
    index = {name: place for place, name in enumerate(dict.fromkeys(name for _, name in pairs))}
    places = {level: index[name] for level, name in pairs}
    return relabel(coded, [places.get(text, -1) for text in label_texts(coded)], list(index))


def _texts(value: Value) -> list[str]:
    return [label_text(item) for item in fixed_values(value)]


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
