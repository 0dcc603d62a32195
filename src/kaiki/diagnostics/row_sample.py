"""The rows that stand for the data in a scatter plot: all of them, or an even sample and the most extreme."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.design.rows import evenly_spread

MOST_POINTS = 3000
EXTREMES = 10


@dataclass(frozen=True, eq=False)
class RowSample:
    """Some rows, with a line of `values` for each quantity.

    The rows that are not `sampled` are there because one of their `keys` is extreme.
    """

    values: Array
    keys: Array
    sampled: Array
    weight: Array

    @classmethod
    def of(
        cls, frame: Frame, rows: int, keys: Sequence[Array], values: Callable[[Array], Sequence[Array]]
    ) -> "RowSample":
        """A frame's share of the points, out of `rows` in all. `values` gives the quantities of some rows."""
        sampled = evenly_spread(frame) <= MOST_POINTS / rows
        kept = _kept(sampled, keys)
        weight = np.ones(len(kept)) if frame.weight is None else frame.weight[kept]
        return cls(np.array(values(kept)), np.array([key[kept] for key in keys]), sampled[kept], weight)

    def __add__(self, other: "RowSample") -> "RowSample":
        both = RowSample(*map(np.hstack, zip(vars(self).values(), vars(other).values(), strict=True)))
        return both[_kept(both.sampled, list(both.keys))]

    def __getitem__(self, rows: Array) -> "RowSample":
        return RowSample(*(part[..., rows] for part in vars(self).values()))

    def extreme_in(self, keys: list[int]) -> Array:
        """The places of the sample, and of the rows that are extreme in some of the keys."""
        return _kept(self.sampled, list(self.keys[keys]))

    def __len__(self) -> int:
        return len(self.sampled)


def _kept(sampled: Array, keys: Sequence[Array]) -> Array:
    kept = sampled.copy()
    if len(kept) <= EXTREMES or kept.all():
        return np.arange(len(kept))
    for key in keys:
        for signed in (key, -key):
            kept[np.argpartition(signed, EXTREMES)[:EXTREMES]] = True
    return np.flatnonzero(kept)
