"""Gathering some rows of many frames into one, with other weights."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kaiki.data.table import Array, Table
from kaiki.design.frames import Frame


def weighted(rule: Callable[[Frame], Array], frame: Frame) -> list[Frame]:
    """The rows to which `rule` gives a weight above 0, with that weight."""
    weight = rule(frame)
    if weight.all():
        return [replace(frame, weight=weight)]
    kept = weight.nonzero()[0]
    return [_gathered([replace(frame, weight=weight)], lambda parts: parts[0][kept])]


def joined(frames: list[Frame]) -> Frame:
    """One frame that remembers its blocks."""
    if len(frames) == 1 and frames[0].memo is not None:
        return frames[0]
    return replace(_gathered(frames, np.concatenate), memo={})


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
