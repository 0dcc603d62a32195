"""The data with the fitted mean and its confidence band, a panel for each covariate."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from rich.cells import cell_len

from kaiki.data.table import Array
from kaiki.data.times import tzinfo_of
from kaiki.design.response import trials_node
from kaiki.diagnostics.effect_displays import MOST_PANELS, Curve, EffectDisplay, EffectDisplays
from kaiki.estimation.records import Estimates, Regression
from kaiki.formula.syntax import Call, label
from kaiki.formula.values import as_factor
from kaiki.inference.reference_grid import Covariate
from kaiki.messages import Message
from kaiki.present.numerals import short, whole
from kaiki.present.plots.canvas import (
    BLUE,
    DASHES,
    GREY,
    INK,
    MARKERS,
    PALETTE,
    SMALL,
    Canvas,
    Chart,
    log_axis,
)
from kaiki.present.plots.lettering import brief, shorten
from kaiki.present.plots.points import draw_points, points_caption

MOST_NAMED_LEVELS = 20

_MOST_RANKS = 1000
_SHARES: dict[str, Any] = {"linestyle": "", "marker": "o", "color": INK, "mfc": "white", "mew": 1.2, "ms": 5}


class FitChart(Chart):
    """Each covariate in the data's own units, with the others held at typical values."""

    @staticmethod
    def applies(regression: Regression) -> bool:
        return True

    def __init__(self, regression: Regression) -> None:
        self.data = EffectDisplays(regression)
        self.response = _response_label(regression.estimates, self.data.is_binary)
        self.outcomes = regression.estimates.outcomes or ("0", "1")

    def draw(self, canvas: Canvas) -> None:
        panels = self.data.panels
        columns = 1 if len(panels) == 1 else 2 if len(panels) in (2, 4) else 3
        rows = -(-len(panels) // columns)
        size = (6.4, 4.4) if columns == 1 else (5.2 + 1.3 * columns, 0.6 + 2.8 * rows)
        all_axes = canvas.open(size, len(panels), columns)
        for place, (axes, panel) in enumerate(zip(all_axes, panels, strict=True)):
            name = self._draw_panel(axes, panel, room=70 // columns)
            canvas.label(axes, name, "" if place % columns else self.response)
        limits = self._limits(all_axes)
        for axes in all_axes:
            axes.set_ylim(limits)
        canvas.legend(self._legend())
        canvas.finish(self._caption())

    def describe(self) -> list[Message]:
        opening = Message(
            "{response}: the data, and the fitted mean with its 95% confidence interval.",
            response=self.response,
        )
        return [opening, *(s for panel in self.data.panels for s in _trends(panel)), *self._caption()]

    def _draw_panel(self, axes: Axes, panel: EffectDisplay, room: int) -> Message | str:
        """Returns the name of the x axis. `room` is the panel's width in letters."""
        name = shorten(panel.covariate.name, room + 8)
        if panel.ticks is None:
            self._draw_numbers(axes, panel, room)
        elif len(panel.ticks) <= MOST_NAMED_LEVELS:
            self._draw_levels(axes, panel)
            _name_levels(axes, panel.ticks, room + 6)
        else:
            self._draw_ranked_levels(axes, panel)
            return Message(
                "{name}: {count} levels, ranked", name=shorten(name, room - 10), count=whole(len(panel.ticks))
            )
        if panel.moderator:
            _key_above(axes, panel, panel.moderator.name, room)
        return name

    def _draw_numbers(self, axes: Axes, panel: EffectDisplay, room: int) -> None:
        origin = dates.date2num(np.datetime64("1970-01-01")) if panel.covariate.is_date else 0.0  # type: ignore[no-untyped-call]
        self._draw_curves(axes, panel, origin)
        if panel.covariate.is_date:
            zone = tzinfo_of(panel.covariate.clock)
            locator = dates.AutoDateLocator(zone, minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
            formatter = dates.AutoDateFormatter(locator, zone, usetex=False)  # type: ignore[no-untyped-call]
            axes.xaxis.set(major_locator=locator, major_formatter=formatter)
            axes.tick_params("x", labelrotation=30)
            for text in axes.get_xticklabels():
                text.set(ha="right", rotation_mode="anchor")
        elif panel.is_log:
            log_axis(axes, "x", panel.grid[0], panel.grid[-1])
        else:
            is_whole, digits = bool((panel.x % 1 == 0).all()), len(brief(np.abs(panel.grid).max()))
            bins = int(np.clip((room + 6) // (digits + 1), 3, 8))
            axes.xaxis.set_major_locator(MaxNLocator(bins, steps=[1, 2, 5, 10], integer=is_whole))

    def _draw_curves(self, axes: Axes, panel: EffectDisplay, origin: float) -> None:
        self._draw_points(axes, panel, panel.x + origin)
        for place, curve in enumerate(panel.curves):
            draw_curve(axes, panel.grid + origin, curve, PALETTE[place], DASHES[place], _key(panel, curve))
        if panel.shares is not None:
            axes.plot(panel.shares[0] + origin, panel.shares[1], gid="shares", **_SHARES)

    def _draw_levels(self, axes: Axes, panel: EffectDisplay) -> None:
        width = 0.7 / len(panel.curves)
        shifts = width * (np.arange(len(panel.curves)) - (len(panel.curves) - 1) / 2)
        jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(panel.x))
        if not self.data.is_binary:
            spread = 0.7 * jitter if panel.groups is None else shifts[panel.groups] + width * jitter
            self._draw_points(axes, panel, panel.x + spread)
        for place, (curve, shift) in enumerate(zip(panel.curves, shifts, strict=True)):
            x, color = panel.grid + shift, PALETTE[place]
            axes.vlines(x, curve.low, curve.high, color, lw=2, gid="band")
            style: dict[str, Any] = {"color": color, "mec": "white", "ms": 7, "gid": "mean"}
            axes.plot(x, curve.mean, MARKERS[place], label=_key(panel, curve), **style)

    def _draw_ranked_levels(self, axes: Axes, panel: EffectDisplay) -> None:
        curve = panel.curves[0]
        if not self.data.is_binary:
            ranks = np.argsort(np.argsort(curve.mean, kind="stable")) + 1.0
            self._draw_points(axes, panel, np.interp(panel.x, panel.grid, ranks))
        draw_curve(axes, *ranked(curve, curve.mean), PALETTE[0], DASHES[0], _key(panel, curve))

    def _draw_points(self, axes: Axes, panel: EffectDisplay, x: Array) -> None:
        points = self.data.points
        colors = GREY if panel.groups is None else np.array(PALETTE)[panel.groups]
        if self.data.is_binary:
            edges = np.where(points.values[0] == 1, 1.025, -0.025) * self._highest_probability()
            alpha = float(np.clip(12 / np.sqrt(len(x)), 0.15, 0.7))
            axes.scatter(x, edges, 36, colors, marker="|", lw=0.8, alpha=alpha, gid="points")
        else:
            y = np.where(panel.y > self.data.ceiling, np.nan, panel.y)
            draw_points(points, axes, x, y, self.data.keys_of(panel), colors)

    def _limits(self, all_axes: list[Axes]) -> tuple[float, float]:
        """One scale for all panels, so that effects can be compared. A runaway band does not set it."""
        if self.data.is_binary:
            return -0.06 * self._highest_probability(), 1.06 * self._highest_probability()
        panels = self.data.panels
        core = np.concatenate([values for p in panels for values in (p.y, *(c.mean for c in p.curves))])
        core = core[np.isfinite(core) & (core <= self.data.ceiling)]
        limits, spare = np.array([axes.get_ylim() for axes in all_axes]), np.ptp(core) / 2 or np.inf
        return max(limits.min(), core.min() - spare), min(limits.max(), core.max() + spare)

    def _highest_probability(self) -> float:
        """1, unless the event is so rare that its curves would lie flat."""
        heights = [values for panel in self.data.panels for c in panel.curves for values in (c.mean, c.high)]
        heights += [panel.shares[1] for panel in self.data.panels if panel.shares is not None]
        highest = np.nan_to_num(np.concatenate(heights)).max()
        return float(1.1 * highest if 0 < highest < 0.3 else 1)

    def _legend(self) -> list[tuple[Any, Message | str]]:
        entries: list[tuple[Any, Message | str]] = [
            (Line2D([], [], color=BLUE, lw=2), Message("Fitted mean")),
            (Patch(color=BLUE, alpha=0.2, lw=0), Message("95% confidence interval")),
        ]
        if not self.data.is_binary:
            dot = Line2D([], [], linestyle="", marker="o", color=GREY, alpha=0.65, mew=0, ms=5)
            entries.append((dot, Message("Adjusted data") if self.data.is_adjusted else Message("Data")))
        elif self._has_shares:
            entries.append((Line2D([], [], **_SHARES), Message("Observed share in a group of rows")))
        return entries

    @property
    def _has_shares(self) -> bool:
        return any(panel.shares is not None for panel in self.data.panels)

    def _held_caption(self, shows_data: bool) -> list[Message]:
        """What became of the covariates that a panel does not show."""
        data, said = self.data, []
        shown = [panel.covariate.name for panel in data.panels]
        if data.is_adjusted:
            held = [
                f"{shorten(name, 30)} = {shorten(value_text(covariate, data.typical[name]), 30)}"
                for name, covariate in data.covariates.items()
                if shown != [name]
            ]
            said.append(Message("The other variables are held at typical values: {values}.", values=held))
            if shows_data:
                said.append(Message("The data is adjusted to those values."))
        if len(data.covariates) > len(shown) == MOST_PANELS:
            said.append(
                Message(
                    "Shown are the {shown} of {count} variables with the largest test statistics.",
                    shown=len(shown),
                    count=len(data.covariates),
                )
            )
        return said

    def _caption(self) -> list[Message]:
        data = self.data
        said = self._held_caption(not data.is_binary or self._has_shares)
        if hidden := np.any([panel.y > data.ceiling for panel in data.panels], axis=0).sum():
            said.append(
                Message("{count} adjusted {count:row lies|rows lie} above the scale.", count=int(hidden))
            )
        if not data.is_binary:
            return said + points_caption(data.points, data.rows)
        if any(panel.ticks is None for panel in data.panels):
            low, high = (shorten(outcome, 30) for outcome in self.outcomes)
            said.append(
                Message(
                    "Ticks mark the rows whose response is {high} (top) or {low} (bottom).",
                    high=high,
                    low=low,
                )
            )
            if len(data.points) < data.rows:
                said.append(
                    Message(
                        "The ticks are a sample of {shown} of the {rows} rows; the shares count every row.",
                        shown=whole(len(data.points)),
                        rows=whole(data.rows),
                    )
                )
        return said


def _response_label(model: Estimates, is_binary: bool) -> Message | str:
    response, name = model.design.response, shorten(model.design.response_label, 32)
    if isinstance(response, Call) and trials_node(response):
        return Message("Proportion of {name}", name=shorten(label(response.arguments[0]), 24))
    if model.outcomes:
        return f"P({shorten(name, 20)} = {shorten(model.outcomes[1], 12)})"
    return f"P({name} = 1)" if is_binary else name


def value_text(covariate: Covariate, value: float) -> str:
    """One value as the user knows it."""
    if covariate.levels:
        return covariate.levels.names[int(value)]
    if covariate.is_date:
        return str(as_factor(covariate.decode(np.array([value]))).labels[0]).replace("T", " ")
    return short(value)


def _curve_name(panel: EffectDisplay, curve: Curve) -> str:
    return value_text(panel.moderator, curve.at) if panel.moderator else ""


def _key(panel: EffectDisplay, curve: Curve) -> str:
    """A curve's entry in a legend, which would skip a name that starts with an underscore."""
    return f" {shorten(_curve_name(panel, curve), 18)}"


def _key_above(axes: Axes, panel: EffectDisplay, title: str, room: int) -> None:
    """The key to the curves of an interaction, where it hides no data."""
    widest = max(cell_len(_key(panel, curve)) for curve in panel.curves)
    axes.legend(
        title=shorten(title, room),
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=max((room + 6) // (widest + 5), 1),
        frameon=False,
        fontsize=SMALL,
        title_fontsize=SMALL,
        borderaxespad=0,
        columnspacing=0.8,
        handletextpad=0.3,
        labelspacing=0.2,
    )


def draw_curve(
    axes: Axes, x: Array, curve: Curve, color: Any, dashes: Any, key: str = "", shade: float = 0.2
) -> None:
    axes.fill_between(x, curve.low, curve.high, color=color, alpha=shade, lw=0, gid="band")
    axes.plot(x, curve.mean, color=color, linestyle=dashes, lw=2, label=key, gid="mean")


def ranked(curve: Curve, by: Array) -> tuple[Array, Curve]:
    """Enough of the levels' ranks to draw, and the curve at them."""
    places = np.unique(np.linspace(0, len(by) - 1, _MOST_RANKS).round().astype(np.intp))
    shown = np.argsort(by, kind="stable")[places]
    return places + 1.0, Curve(curve.mean[shown], curve.low[shown], curve.high[shown])


def _name_levels(axes: Axes, names: list[str], room: int) -> None:
    names = [shorten(name, 18) for name in names]
    style: dict[str, Any] = {}
    if (max(map(cell_len, names)) + 1) * len(names) > room:
        steep = 3 * len(names) > room
        style = {"rotation": 90} if steep else {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(range(len(names)), names, **style)
    axes.set_xlim(-0.6, len(names) - 0.4)
    axes.grid(False, axis="x")


def _trends(panel: EffectDisplay) -> list[Message]:
    """A sentence for each curve."""
    said = []
    for curve in panel.curves:
        known = ~np.isnan(curve.mean)
        if known.any():
            trend = _trend(panel, panel.grid[known], curve.mean[known])
            if panel.moderator:
                name, value = panel.moderator.name, _curve_name(panel, curve)
                trend = Message("[{name} = {value}] {trend}", name=name, value=value, trend=trend)
            said.append(trend)
    return said


def _trend(panel: EffectDisplay, grid: Array, mean: Array) -> Message:
    show, low, high = partial(value_text, panel.covariate), int(mean.argmin()), int(mean.argmax())
    if not panel.covariate.name:
        return Message("The fitted mean is {mean}.", mean=brief(mean[0]))
    if panel.ticks is None and {low, high} <= {0, len(mean) - 1}:
        return Message(
            "As {name} goes from {first} to {last}, the fitted mean goes from {start} to {end}.",
            name=panel.covariate.name,
            first=show(grid[0]),
            last=show(grid[-1]),
            start=brief(mean[0]),
            end=brief(mean[-1]),
        )
    return Message(
        "The fitted mean is lowest ({low}) where {name} is {first}, and highest ({high}) where it is {last}.",
        name=panel.covariate.name,
        first=show(grid[low]),
        last=show(grid[high]),
        low=brief(mean[low]),
        high=brief(mean[high]),
    )
