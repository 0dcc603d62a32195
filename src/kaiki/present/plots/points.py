"""The rows that are drawn as points: all of them, or an even sample and the most extreme."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.design.rows import evenly_spread
from kaiki.messages import Message
from kaiki.present.numerals import whole
from kaiki.present.plots.canvas import GREY, ORANGE

MOST_POINTS = 3000
EXTREMES = 10


@dataclass(frozen=True, eq=False)
class Points:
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
    ) -> "Points":
        """A frame's share of the points, out of `rows` in all. `values` gives the quantities of some rows."""
        sampled = evenly_spread(frame) <= MOST_POINTS / rows
        kept = _kept(sampled, keys)
        weight = np.ones(len(kept)) if frame.weight is None else frame.weight[kept]
        return cls(np.array(values(kept)), np.array([key[kept] for key in keys]), sampled[kept], weight)

    def __add__(self, other: "Points") -> "Points":
        both = Points(*map(np.hstack, zip(vars(self).values(), vars(other).values(), strict=True)))
        return both[_kept(both.sampled, list(both.keys))]

    def __getitem__(self, rows: Array) -> "Points":
        return Points(*(part[..., rows] for part in vars(self).values()))

    def extreme_in(self, keys: list[int]) -> Array:
        """The places of the sample, and of the rows that are extreme in some of the keys."""
        return _kept(self.sampled, list(self.keys[keys]))

    def __len__(self) -> int:
        return len(self.sampled)

    def scatter(self, axes: Axes, x: Array, y: Array, keys: list[int], color: Any = GREY) -> None:
        """Dots whose area follows their weight, fainter when many. Extremes in `keys` are crosses."""
        crowd = np.clip(np.log10(len(self) / 30) / 2, 0, 1)
        area = (22 - 16 * crowd) * np.clip(self.weight / self.weight.mean(), 0.2, 8)
        colors, own = np.broadcast_to(color, len(self)), self.sampled
        far = np.setdiff1d(self.extreme_in(keys), np.flatnonzero(own))
        axes.scatter(x[own], y[own], area[own], colors[own], alpha=0.65 - 0.35 * crowd, lw=0, gid="points")
        if len(far):
            axes.scatter(x[far], y[far], 14, ORANGE, marker="x", lw=0.8, gid="extremes")

    def caption(self, rows: int) -> list[Message]:
        """What a reader must know of the points."""
        said = []
        if rows > MOST_POINTS:
            said.append(
                Message(
                    "The dots are a sample of {shown} of the {rows} rows; crosses add the most extreme rows.",
                    shown=whole(self.sampled.sum()),
                    rows=whole(rows),
                )
            )
        if np.ptp(self.weight):
            said.append(Message("Larger dots have more weight."))
        return said


def _kept(sampled: Array, keys: Sequence[Array]) -> Array:
    kept = sampled.copy()
    if len(kept) <= EXTREMES or kept.all():
        return np.arange(len(kept))
    for key in keys:
        for signed in (key, -key):
            kept[np.argpartition(signed, EXTREMES)[:EXTREMES]] = True
    return np.flatnonzero(kept)
