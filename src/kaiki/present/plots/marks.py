"""What several charts draw alike: estimates with their intervals, and axes of levels, numbers or dates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from rich.cells import cell_len

from kaiki.data.table import Array
from kaiki.data.times import tzinfo_of
from kaiki.diagnostics.effect_displays import Curve
from kaiki.formula.values import as_factor
from kaiki.inference.reference_grid import Covariate
from kaiki.present.numerals import short
from kaiki.present.plots.lettering import brief, shorten

#: A marker is small and its interval has wider ends, drawn over it, so that a short one still shows.
MARKER: dict[str, Any] = {"linestyle": "", "ms": 5, "mfc": "white", "mew": 1.4, "zorder": 3}
ENDS: dict[str, Any] = {"linestyle": "", "ms": 9, "mew": 1.2, "zorder": 4, "gid": "ends"}

_MOST_NAMES = 40


def draw_curve(
    axes: Axes, x: Array, curve: Curve, color: Any, dashes: Any, key: str = "", shade: float = 0.2
) -> None:
    axes.fill_between(x, curve.low, curve.high, color=color, alpha=shade, lw=0, gid="band")
    axes.plot(x, curve.mean, color=color, linestyle=dashes, lw=2, label=key, gid="mean")


def draw_estimates(
    axes: Axes, x: Array, curve: Curve, color: Any, marker: str = "o", key: str = "", **style: Any
) -> None:
    """A marker for each, on an upright bar."""
    axes.vlines(x, curve.low, curve.high, [color], lw=1.5, zorder=2.9, gid="band")
    axes.plot(np.tile(x, 2), np.append(curve.low, curve.high), marker="_", color=color, **ENDS)
    style = {"gid": "mean", **MARKER, **style}
    axes.plot(x, curve.mean, marker=marker, color=color, label=key, **style)


def estimate_handle(color: Any) -> tuple[Line2D, Line2D]:
    """The legend's picture of `draw_estimates`."""
    bar = Line2D([], [], linestyle="", marker="|", color=color, ms=13, mew=1.5)
    return bar, Line2D([], [], marker="o", color=color, **MARKER)


def name_levels(axes: Axes, names: Sequence[str], room: int) -> None:
    """Along the x axis, which is `room` letters wide. Of very many, only some are named."""
    places = range(0, len(names), -(-len(names) // _MOST_NAMES))
    shown = [shorten(names[place], 18) for place in places]
    style: dict[str, Any] = {}
    if (max(map(cell_len, shown)) + 1) * len(shown) > room:
        steep = 3 * len(shown) > room
        style = {"rotation": 90} if steep else {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(places, shown, **style)
    axes.set_xlim(-0.6, len(names) - 0.4)
    axes.grid(False, axis="x")


def origin_of(covariate: Covariate) -> float:
    """What is added to a covariate's numbers to give Matplotlib's."""
    return float(dates.date2num(np.datetime64("1970-01-01"))) if covariate.is_date else 0.0  # type: ignore[no-untyped-call]


def name_numbers(axes: Axes, covariate: Covariate, x: Array, room: int) -> None:
    """The ticks of an x axis of numbers or dates."""
    if not covariate.is_date:
        is_whole, digits = bool((x % 1 == 0).all()), len(brief(np.nanmax(np.abs(x))))
        bins = int(np.clip(room // (digits + 1), 3, 8))
        axes.xaxis.set_major_locator(MaxNLocator(bins, steps=[1, 2, 5, 10], integer=is_whole))
        return
    zone = tzinfo_of(covariate.clock)
    locator = dates.AutoDateLocator(zone, minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
    formatter = dates.AutoDateFormatter(locator, zone, usetex=False)  # type: ignore[no-untyped-call]
    axes.xaxis.set(major_locator=locator, major_formatter=formatter)
    axes.tick_params("x", labelrotation=30)
    for text in axes.get_xticklabels():
        text.set(ha="right", rotation_mode="anchor")


def value_text(covariate: Covariate, value: float) -> str:
    """One value as the user knows it."""
    if covariate.levels:
        return covariate.levels.names[int(value)]
    if covariate.is_date:
        return str(as_factor(covariate.decode(np.array([value]))).labels[0]).replace("T", " ")
    return short(value)


def columns_for(count: int) -> int:
    """How many of `count` panels stand side by side."""
    return 1 if count == 1 else 2 if count in (2, 4) else 3
