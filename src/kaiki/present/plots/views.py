"""Keeping an earlier plot in sight when another is drawn on its axes, or on axes that share a scale."""

from collections.abc import Sequence

from matplotlib.axes import Axes


class AxisRange:
    """The range that the "x" or "y" axis shows before a chart is drawn."""

    def __init__(self, axes: Axes, which: str) -> None:
        self._axes, self._which = axes, which
        self._bounds = getattr(axes, f"get_{which}bound")()

    def release(self) -> None:
        """Let the axis follow the new data, though the earlier plot has fixed it."""
        self._axes.autoscale(axis="x" if self._which == "x" else "y")

    def keep_in_sight(self) -> None:
        """Widen the axis to take in the earlier range. A log axis cannot reach 0."""
        ends = [*self._bounds, *getattr(self._axes, f"get_{self._which}bound")()]
        if getattr(self._axes, f"get_{self._which}scale")() == "log":
            ends = [end for end in ends if end > 0]
        getattr(self._axes, f"set_{self._which}bound")(min(ends), max(ends))


def views_in_use(panels: Sequence[Axes]) -> list[AxisRange]:
    """Each axis of the panels along which something is already drawn, there or on axes that share it."""
    return [
        AxisRange(axes, which)
        for axes in panels
        for which, shared in (("x", axes.get_shared_x_axes()), ("y", axes.get_shared_y_axes()))
        if any(sibling.has_data() for sibling in shared.get_siblings(axes))
    ]
