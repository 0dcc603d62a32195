"""Gathering some rows of many frames into one, with other weights; and counting rows that are alike."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from kaiki.data.table import Array, Table
from kaiki.design.frames import Frame

#: 2⁶⁴ over the golden ratio. Its multiples are spread evenly.
GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MOST_KEYS, _MOST_DISTINCT, _LEAST_MERGE = 1 << 19, 1 << 20, 20_000
# Rows are counted if the combinations of their columns' values are at most this share of them.
_MOST_COMBINATIONS = 0.25


def weighted(rule: Callable[[Frame], Array], frame: Frame) -> list[Frame]:
    """The rows to which `rule` gives a weight above 0, with that weight."""
    weight = rule(frame)
    if weight.all():
        return [replace(frame, weight=weight)]
    kept = weight.nonzero()[0]
    return [_gathered([replace(frame, weight=weight)], lambda parts: parts[0][kept])]


def joined(frames: list[Frame]) -> Frame:
    """One frame with the rows of all."""
    return frames[0] if len(frames) == 1 else _gathered(frames, np.concatenate)


def merged(frame: Frame) -> Frame:
    """Rows that are alike as one, with their weights added. Their order has no part in the result's."""
    marks = np.zeros(len(frame), np.uint64)
    for column in _columns(frame):
        marks ^= column.astype(float).view(np.uint64)
        for _ in range(2):  # small whole numbers differ only in their highest bits
            marks = (marks ^ (marks >> np.uint64(32))) * GOLDEN
    _, firsts, places = np.unique(marks, return_index=True, return_inverse=True)
    return replace(_counted(frame, places, firsts, slice(None)), memo={})


class NotRepeated(Exception):
    """The rows have too many different values to be worth counting."""


class DistinctRows:
    """The distinct rows of some frames, each with its count and its total weight."""

    def __init__(self, frames: list[Frame]) -> None:
        self.frames = frames

    @classmethod
    def of(cls, steps: Sequence[float], frame: Frame) -> "DistinctRows":
        """Each row gets one integer key, from its values in multiples of each column's step.

        A key is only a guess that two rows are alike, so the numbers are compared too.
        """
        columns, keys, size = _columns(frame), np.zeros(len(frame), np.intp), 1
        for column, step in zip(columns, steps, strict=True):
            low, high = column.min().item(), column.max().item()
            if not size * (count := (high - low) / step + 1.5) < _MOST_KEYS:
                raise NotRepeated
            keys *= int(count)
            keys += (
                column - low
                if _are_codes(column, step)
                else ((column - (low - step / 2)) * (1 / step)).astype(np.intp)
            )
            size *= int(count)
        example = np.full(size, -1)
        example[keys] = np.arange(len(frame))
        for column, step in zip(columns, steps, strict=True):
            if (
                not _are_codes(column, step)
                and (column.take(example, mode="clip").take(keys) != column).any()
            ):
                raise NotRepeated
        present = np.flatnonzero(example >= 0)
        return cls([_counted(frame, keys, example[present], present)])

    def __add__(self, other: "DistinctRows") -> "DistinctRows":
        frames = self.frames + other.frames
        if sum(map(len, frames[1:])) > max(len(frames[0]), _LEAST_MERGE):
            frames = [merged(joined(frames))]
        if len(frames[0]) > _MOST_DISTINCT:
            raise NotRepeated
        return DistinctRows(frames)


def counting_steps(sample: Frame, rows: int) -> list[float] | None:
    """The least gap between each column's values, or None unless a sample shows that `rows` repeat."""
    steps, keys, distinct = [], 1.0, 1.0
    for column in _columns(sample):
        if len(values := np.unique(column)) > len(sample) // 2:
            return None
        steps.append(1.0 if column.dtype.kind != "f" or len(values) < 2 else float(np.diff(values).min()))
        keys, distinct = (
            keys * ((float(values[-1]) - float(values[0])) / steps[-1] + 1),
            distinct * len(values),
        )
        if not (keys < _MOST_KEYS / 2 and distinct < _MOST_COMBINATIONS * rows):
            return None
    return steps


def _are_codes(column: Array, step: float) -> bool:
    return column.dtype.kind == "i" and step == 1 and column.min() >= 0


def _columns(frame: Frame) -> list[Array]:
    values = (column for own in frame.values for column in (own if isinstance(own, list) else [own]))
    return [*values, *([] if frame.offset is None else [frame.offset]), frame.y]


def _counted(frame: Frame, keys: Array, examples: Array, present: Array | slice) -> Frame:
    frequency = np.bincount(keys, frame.frequency)[present].astype(float)
    is_plain = frame.weight is None or frame.weight is frame.frequency
    weight = frequency if is_plain else np.bincount(keys, frame.weight)[present]
    return replace(
        _gathered([frame], lambda parts: parts[0][examples]),
        frequency=frequency,
        weight=weight,
    )


def _gathered(frames: list[Frame], gather: Callable[[list[Array]], Array]) -> Frame:
    """What a search reads of some frames, with each of its arrays made by `gather` from theirs."""
    first = frames[0]
    values = [
        [gather(list(column)) for column in zip(*own, strict=True)]
        if isinstance(own[0], list)
        else gather(list(own))
        for own in zip(*(frame.values for frame in frames), strict=True)
    ]
    offset, y, frequency, weight = (
        None if getattr(first, name) is None else gather([getattr(frame, name) for frame in frames])
        for name in ("offset", "y", "frequency", "weight")
    )
    assert y is not None
    return Frame(
        Table({}, range(len(y)), first.table.locator), values, offset, y, frequency=frequency, weight=weight
    )
