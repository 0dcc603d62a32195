"""Gathering some rows of many frames into one, with other weights."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kaiki.data.table import Array, Table
from kaiki.design.frames import Frame

#: 2⁶⁴ over the golden ratio. Its multiples are spread evenly.
GOLDEN = np.uint64(0x9E3779B97F4A7C15)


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
    assert frame.weight is not None
    columns = [
        frame.y,
        *(column for own in frame.values for column in (own if isinstance(own, list) else [own])),
    ]
    marks = np.zeros(len(frame), np.uint64)
    for column in columns if frame.offset is None else [*columns, frame.offset]:
        marks ^= column.astype(float).view(np.uint64)
        for _ in range(2):  # small whole numbers differ only in their highest bits
            marks = (marks ^ (marks >> np.uint64(32))) * GOLDEN
    _, firsts, places = np.unique(marks, return_index=True, return_inverse=True)
    distinct = _gathered([frame], lambda parts: parts[0][firsts])
    return replace(distinct, weight=np.bincount(places, frame.weight), memo={})


def _gathered(frames: list[Frame], gather: Callable[[list[Array]], Array]) -> Frame:
    """What a search reads of some frames, with each of its arrays made by `gather` from theirs."""
    first = frames[0]
    values = [
        [gather(list(column)) for column in zip(*own, strict=True)]
        if isinstance(own[0], list)
        else gather(list(own))
        for own in zip(*(frame.values for frame in frames), strict=True)
    ]
    offset, y, weight = (
        None if getattr(first, name) is None else gather([getattr(frame, name) for frame in frames])
        for name in ("offset", "y", "weight")
    )
    assert y is not None
    return Frame(Table({}, range(len(y)), first.table.locator), values, offset, y, weight=weight)
