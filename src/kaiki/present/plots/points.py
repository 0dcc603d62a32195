"""A sample of the rows, drawn as points."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from kaiki.data.table import Array
from kaiki.diagnostics.row_sample import MOST_POINTS, RowSample
from kaiki.messages import Message
from kaiki.present.numerals import whole
from kaiki.present.plots.canvas import GREY, ORANGE


def draw_points(
    points: RowSample, axes: Axes, x: Array, y: Array, keys: list[int], color: Any = GREY
) -> None:
    """Dots whose area follows their weight, fainter when many. Extremes in `keys` are crosses."""
    crowd = np.clip(np.log10(len(points) / 30) / 2, 0, 1)
    area = (22 - 16 * crowd) * np.clip(points.weight / points.weight.mean(), 0.2, 8)
    colors, own = np.broadcast_to(color, len(points)), points.sampled
    far = np.setdiff1d(points.extreme_in(keys), np.flatnonzero(own))
    axes.scatter(x[own], y[own], area[own], colors[own], alpha=0.65 - 0.35 * crowd, lw=0, gid="points")
    if len(far):
        axes.scatter(x[far], y[far], 14, ORANGE, marker="x", lw=0.8, gid="extremes")


def points_caption(points: RowSample, rows: int) -> list[Message]:
    """What a reader must know of the points."""
    said = []
    if rows > MOST_POINTS:
        said.append(
            Message(
                "The dots are a sample of {shown} of the {rows} rows; crosses add the most extreme rows.",
                shown=whole(points.sampled.sum()),
                rows=whole(rows),
            )
        )
    if np.ptp(points.weight):
        said.append(Message("Larger dots have more weight."))
    return said
