"""The data with the fitted mean and its confidence band, a panel for each covariate."""

from typing import Any, ClassVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from rich.cells import cell_len

from kaiki.data.table import Array
from kaiki.design.response import trials_node
from kaiki.diagnostics.effect_displays import MOST_PANELS, Curve, EffectDisplay, EffectDisplays
from kaiki.errors import KaikiError
from kaiki.estimation.records import Estimates, Regression
from kaiki.formula.syntax import Call, label
from kaiki.inference.reference_grid import Covariate
from kaiki.messages import Message
from kaiki.present.confidence import confidence
from kaiki.present.naming import plain_event
from kaiki.present.numerals import fixed, short, whole
from kaiki.present.plots.canvas import (
    BLUE,
    DASHES,
    GREY,
    INK,
    MARKERS,
    ORANGE,
    PALETTE,
    SMALL,
    VERMILION,
    Canvas,
    Chart,
    log_axis,
)
from kaiki.present.plots.lettering import brief, shorten, wrap
from kaiki.present.plots.marks import (
    columns_for,
    draw_curve,
    draw_estimates,
    estimate_handle,
    name_levels,
    name_numbers,
    origin_of,
    value_text,
)
from kaiki.present.plots.options import PlotLabels, PlotOptions
from kaiki.present.plots.points import draw_points, points_caption

MOST_NAMED_LEVELS = 20

_MOST_RANKS = 1000
_MOST_WRITTEN_TERMS = 3
_SHARES: dict[str, Any] = {"linestyle": "", "marker": "o", "color": INK, "mfc": "white", "mew": 1.2, "ms": 5}
_RESIDUALS: dict[str, Any] = {"color": VERMILION, "lw": 0.8, "alpha": 0.8}


class FitChart(Chart):
    """Each covariate in the data's own units, averaged over the other factors and with numbers held."""

    takes: ClassVar[tuple[str, ...]] = ("terms", "residuals")
    _displays: ClassVar[type[EffectDisplays]] = EffectDisplays

    @staticmethod
    def applies(regression: Regression) -> bool:
        return True

    def __init__(self, regression: Regression, options: PlotOptions, labels: PlotLabels) -> None:
        model, self.labels = regression.estimates, labels
        self.data, self.is_chosen = self._displays(regression, options.terms), bool(options.terms)
        self.response, self.equation = response_label(model, labels), _equation(model, labels)
        self.outcomes = list(map(labels.category, model.outcomes or ("0", "1")))
        self.typical_group, self.has_residuals = typical_group(model), bool(options.residuals)
        self.has_intervals = model.spec.has_tests
        if self.has_residuals and self.data.is_binary:
            raise KaikiError('A 0/1 response has no dots to draw residuals from. Use plot("diagnostics").')

    def draw(self, canvas: Canvas) -> None:
        panels = self.data.panels
        columns = columns_for(len(panels))
        rows = -(-len(panels) // columns)
        size = (6.4, 4.4) if columns == 1 else (5.2 + 1.3 * columns, 0.6 + 2.8 * rows)
        all_axes = canvas.open(size, len(panels), columns)
        for place, (axes, panel) in enumerate(zip(all_axes, panels, strict=True)):
            name = self._draw_panel(axes, panel, room=70 // columns)
            canvas.label(axes, name, "" if place % columns else self.response, self.equation)
        limits = self._limits(all_axes)
        for axes in all_axes:
            axes.set_ylim(limits)
        canvas.legend(self._legend())
        canvas.finish(self._caption())

    def describe(self) -> list[Message]:
        opening = Message(
            "{response}: the data, and the fitted mean with its {level}% confidence interval.",
            level=confidence(),
            response=self.response,
        )
        if not self.has_intervals:
            opening = Message("{response}: the data, and the fitted mean.", response=self.response)
        return [opening, *(s for panel in self.data.panels for s in self._trends(panel)), *self._caption()]

    def _value(self, covariate: Covariate, value: float) -> str:
        return self.labels.level(covariate.name, value_text(covariate, value))

    def _key(self, panel: EffectDisplay, curve: Curve) -> str:
        """A curve's entry in a legend, which would skip a name that starts with an underscore."""
        return f" {shorten(self._value(panel.moderator, curve.at), 18)}" if panel.moderator else " "

    def _draw_panel(self, axes: Axes, panel: EffectDisplay, room: int) -> Message | str:
        """Returns the name of the x axis. `room` is the panel's width in letters."""
        name = shorten(self.labels.name(panel.covariate.name), room + 8)
        if panel.ticks is None:
            self._draw_curves(axes, panel, origin_of(panel.covariate))
            if panel.is_log:
                log_axis(axes, "x", panel.grid[0], panel.grid[-1])
            else:
                name_numbers(axes, panel.covariate, panel.x, room + 6)
        elif has_marks(panel):
            self._draw_levels(axes, panel)
            name_levels(axes, [self.labels.level(panel.covariate.name, own) for own in panel.ticks], room + 6)
        else:
            self._draw_ranked_levels(axes, panel)
            return Message(
                "{name}: {count} levels, ranked", name=shorten(name, room - 10), count=whole(len(panel.ticks))
            )
        if panel.moderator:
            keys = [self._key(panel, curve) for curve in panel.curves]
            key_above(axes, keys, self.labels.name(panel.moderator.name), room)
        return name

    def _draw_curves(self, axes: Axes, panel: EffectDisplay, origin: float) -> None:
        self._draw_points(axes, panel, panel.x + origin)
        for place, curve in enumerate(panel.curves):
            draw_curve(
                axes, panel.grid + origin, curve, PALETTE[place], DASHES[place], self._key(panel, curve)
            )
        if panel.shares is not None:
            axes.plot(panel.shares[0] + origin, panel.shares[1], gid="shares", **_SHARES)

    def _draw_levels(self, axes: Axes, panel: EffectDisplay) -> None:
        width = 0.7 / len(panel.curves)
        shifts = width * (np.arange(len(panel.curves)) - (len(panel.curves) - 1) / 2)
        jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(panel.x))
        if not self.data.is_binary:
            spread = 0.7 * jitter if panel.groups is None else shifts[panel.groups] + width * jitter
            self._draw_points(axes, panel, places_of(panel, panel.x) + spread)
        for place, (curve, shift) in enumerate(zip(panel.curves, shifts, strict=True)):
            x = places_of(panel, panel.grid) + shift
            draw_estimates(axes, x, curve, PALETTE[place], MARKERS[place], self._key(panel, curve))
        if panel.shares is not None:
            axes.plot(places_of(panel, panel.shares[0]) + 0.2, panel.shares[1], gid="shares", **_SHARES)

    def _draw_ranked_levels(self, axes: Axes, panel: EffectDisplay) -> None:
        curve = panel.curves[0]
        if not self.data.is_binary:
            ranks = np.argsort(np.argsort(curve.mean, kind="stable")) + 1.0
            self._draw_points(axes, panel, np.interp(panel.x, panel.grid, ranks))
        draw_curve(axes, *ranked(curve, curve.mean), PALETTE[0], DASHES[0])

    def _draw_points(self, axes: Axes, panel: EffectDisplay, x: Array) -> None:
        points = self.data.points
        colors = GREY if panel.groups is None else np.array(PALETTE)[panel.groups]
        if self.data.is_binary:
            edges = np.where(points.values[0] == 1, 1.025, -0.025) * self._highest_probability()
            alpha = float(np.clip(12 / np.sqrt(len(x)), 0.15, 0.7))
            axes.scatter(x, edges, 36, colors, marker="|", lw=0.8, alpha=alpha, gid="points")
            return
        keys = self.data.keys_of(panel)
        if self.has_residuals:
            rows = points.extreme_in(keys)
            axes.vlines(x[rows], panel.fitted[rows], panel.y[rows], zorder=1, gid="residuals", **_RESIDUALS)
        draw_points(points, axes, x, panel.y, keys, colors)
        low, high = self.data.bounds
        for beyond, edge, marker in ((panel.y < low, low, "v"), (panel.y > high, high, "^")):
            if beyond.any():
                axes.scatter(
                    x[beyond], [edge] * beyond.sum(), 22, ORANGE, marker=marker, clip_on=False, gid="beyond"
                )

    def _limits(self, all_axes: list[Axes]) -> tuple[float, float]:
        """One scale for all panels, so that effects can be compared. A runaway band does not set it."""
        if self.data.is_binary:
            return -0.06 * self._highest_probability(), 1.06 * self._highest_probability()
        panels, (floor, ceiling) = self.data.panels, self.data.bounds
        core = np.concatenate([values for p in panels for values in (p.y, *(c.mean for c in p.curves))])
        core = np.clip(core[np.isfinite(core)], floor, ceiling)
        limits = np.array([axes.get_ylim() for axes in all_axes])
        spare = np.ptp(core) / (20 if np.isfinite([floor, ceiling]).any() else 2) or np.inf
        return max(limits.min(), core.min() - spare, floor), min(limits.max(), core.max() + spare, ceiling)

    def _highest_probability(self) -> float:
        """1, unless the event is so rare that its curves would lie flat."""
        heights = [values for panel in self.data.panels for c in panel.curves for values in (c.mean, c.high)]
        heights += [panel.shares[1] for panel in self.data.panels if panel.shares is not None]
        highest = np.nan_to_num(np.concatenate(heights)).max()
        return float(1.1 * highest if 0 < highest < 0.3 else 1)

    def _legend(self) -> list[tuple[Any, Message | str]]:
        entries: list[tuple[Any, Message | str]] = []
        if not all(map(has_marks, self.data.panels)):
            entries.append((Line2D([], [], color=BLUE, lw=2), Message("Fitted mean")))
            entries += [
                (
                    Patch(color=BLUE, alpha=0.2, lw=0),
                    Message("{level}% confidence interval", level=confidence()),
                )
            ] * self.has_intervals
        if any(map(has_marks, self.data.panels)):
            bar, mark = estimate_handle(BLUE)
            with_bar = (bar, mark), Message("Fitted mean and {level}% interval", level=confidence())
            entries.append(with_bar if self.has_intervals else (mark, Message("Fitted mean")))
        if not self.data.is_binary:
            dot = Line2D([], [], linestyle="", marker="o", color=GREY, alpha=0.65, mew=0, ms=5)
            entries.append((dot, Message("Adjusted data") if self.data.is_adjusted else Message("Data")))
        elif self._has_shares:
            entries.append((Line2D([], [], **_SHARES), Message("Observed share in a group of rows")))
        if self.has_residuals:
            entries.append(
                (Line2D([], [], linestyle="", marker="|", ms=11, **_RESIDUALS), Message("Residual"))
            )
        return entries

    @property
    def _has_shares(self) -> bool:
        return any(panel.shares is not None for panel in self.data.panels)

    def _held_caption(self, shows_data: bool) -> list[Message]:
        """What became of the covariates that a panel does not show."""
        data, said = self.data, []
        unseen = [
            (name, panel) for name in data.covariates for panel in data.panels if not _shows(panel, name)
        ]
        averaged = list(dict.fromkeys(n for n, panel in unseen if panel.is_averaged and n in data.mixtures))
        if held := [name for name, _ in unseen if name not in averaged]:
            said.append(Message("Held at typical values: {values}.", values=self._settings(held)))
        if averaged:
            names = [shorten(self.labels.name(name), 30) for name in averaged]
            said.append(
                Message("Averaged over the levels, in their shares of the rows: {names}.", names=names)
            )
        if unaveraged := [
            (name, panel) for name, panel in unseen if name in averaged and not panel.is_averaged
        ]:
            said.append(
                Message(
                    "For {names} that average cannot be given, so these are held: {values}.",
                    names=list(
                        dict.fromkeys(self.labels.name(panel.covariate.name) for _, panel in unaveraged)
                    ),
                    values=self._settings([name for name, _ in unaveraged]),
                )
            )
        said += self.typical_group
        if said and shows_data:
            said.append(Message("The data is adjusted to match."))
        is_selection = len(data.covariates) > len(data.panels) and not self.is_chosen
        if is_selection and not self.has_intervals:
            said.append(
                Message(
                    "Shown are the {shown} of {count} variables with the largest standardized coefficients.",
                    shown=len(data.panels),
                    count=len(data.covariates),
                )
            )
        elif is_selection and len(data.panels) == MOST_PANELS:
            said.append(
                Message(
                    "Shown are the {shown} of {count} variables with the largest test statistics.",
                    shown=MOST_PANELS,
                    count=len(data.covariates),
                )
            )
        return said

    def _settings(self, names: list[str]) -> list[str]:
        data = self.data
        values = {name: self._value(data.covariates[name], data.typical[name]) for name in names}
        return [f"{shorten(self.labels.name(name), 30)} = {shorten(own, 30)}" for name, own in values.items()]

    def _caption(self) -> list[Message]:
        data = self.data
        said = self._held_caption(not data.is_binary or self._has_shares)
        low, high = (-np.inf, np.inf) if data.is_binary else data.bounds
        if hidden := int(np.any([(panel.y < low) | (panel.y > high) for panel in data.panels], axis=0).sum()):
            said.append(
                Message(
                    "Triangles mark {count} {count:dot that lies|dots that lie} beyond the scale.",
                    count=hidden,
                )
            )
        if not data.is_binary:
            return said + points_caption(data.points, data.rows)
        if any(panel.ticks is None for panel in data.panels):
            other, event = (shorten(outcome, 30) for outcome in self.outcomes)
            said.append(
                Message(
                    "Ticks mark the rows whose response is {high} (top) or {low} (bottom).",
                    high=event,
                    low=other,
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

    def _trends(self, panel: EffectDisplay) -> list[Message]:
        """A sentence for each curve."""
        said = []
        for curve in panel.curves:
            known = ~np.isnan(curve.mean)
            if known.any():
                trend = self._trend(panel, panel.grid[known], curve.mean[known])
                if panel.moderator:
                    name, value = (
                        self.labels.name(panel.moderator.name),
                        self._value(panel.moderator, curve.at),
                    )
                    trend = Message("[{name} = {value}] {trend}", name=name, value=value, trend=trend)
                said.append(trend)
        return said

    def _trend(self, panel: EffectDisplay, grid: Array, mean: Array) -> Message:
        covariate, low, high = panel.covariate, int(mean.argmin()), int(mean.argmax())
        if not covariate.name:
            return Message("The fitted mean is {mean}.", mean=brief(mean[0]))
        if panel.ticks is None and {low, high} <= {0, len(mean) - 1}:
            return Message(
                "As {name} goes from {first} to {last}, the fitted mean goes from {start} to {end}.",
                name=self.labels.name(covariate.name),
                first=self._value(covariate, grid[0]),
                last=self._value(covariate, grid[-1]),
                start=brief(mean[0]),
                end=brief(mean[-1]),
            )
        return Message(
            "The fitted mean is lowest ({low}) where {name} is {first}, "
            "and highest ({high}) where it is {last}.",
            name=self.labels.name(covariate.name),
            first=self._value(covariate, grid[low]),
            last=self._value(covariate, grid[high]),
            low=brief(mean[low]),
            high=brief(mean[high]),
        )


def response_label(model: Estimates, labels: PlotLabels) -> Message | str:
    """The name of an axis of fitted means."""
    response, name = model.design.response, shorten(labels.response, 40)
    if model.likelihood.models_categories or (model.outcomes and labels.has_response):
        return Message("Probability of {name}", name=shorten(name, 24))
    if labels.has_response:
        return name
    if isinstance(response, Call) and trials_node(response):
        return Message("Proportion of {name}", name=shorten(label(response.arguments[0]), 24))
    if model.outcomes:
        return f"P({shorten(name, 20)} = {shorten(labels.category(model.outcomes[1]), 12)})"
    return f"P({name} = 1)" if model.likelihood.models_events and plain_event(model) else name


def typical_group(model: Estimates) -> list[Message]:
    """Which group the means are those of."""
    if model.is_mixed:
        return [Message("The means are those of a typical group, whose random effects are 0.")]
    return [
        Message("The means are those of a group with the average absorbed effect.")
    ] * model.design.absorbs


def _equation(model: Estimates, labels: PlotLabels) -> str:
    """That of a linear model of one number, with R². Any other has none short enough."""
    design, estimates = model.design, model.equation.estimates
    is_simple = list(design.kinds.values()) == ["number"] and not design.offsets and not design.groupings
    is_short = all(not own.levels and own.width == 1 for own in design.variables)
    is_short &= 0 < len(design.terms) <= _MOST_WRITTEN_TERMS
    if not (is_simple and is_short and np.isfinite([model.r_squared, *estimates]).all()):
        return ""
    names = [""] * design.intercept + [
        f" × {shorten(labels.terms.term(design, own), 24)}" for own in design.terms
    ]
    parts = (
        f"{'−' if b < 0 else '+'} {short(abs(b))}{name}" for b, name in zip(estimates, names, strict=True)
    )
    right = " ".join(parts).removeprefix("+ ")
    right = f"−{right[2:]}" if estimates[0] < 0 else right
    line, fit = f"{shorten(labels.response, 24)} = {right}", f"R² = {fixed(model.r_squared, 3)}"
    return f"{line},  {fit}" if cell_len(line) < 46 else f"{wrap(line, 60)}\n{fit}"


def has_marks(panel: EffectDisplay) -> bool:
    return panel.ticks is not None and len(panel.ticks) <= MOST_NAMED_LEVELS


def _shows(panel: EffectDisplay, name: str) -> bool:
    """Whether the points keep their own values of a covariate."""
    is_moderator = panel.moderator and panel.moderator.name == name and panel.groups is not None
    return name == panel.covariate.name or bool(is_moderator)


def places_of(panel: EffectDisplay, x: Array) -> Array:
    """Levels and codes stand at 0, 1, 2 and so on."""
    return np.asarray(np.interp(x, panel.grid, np.arange(len(panel.grid))))


def key_above(axes: Axes, keys: list[str], title: str, room: int) -> None:
    """The key to the curves of an interaction, where it hides no data."""
    widest = max(map(cell_len, keys))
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


def ranked(curve: Curve, by: Array) -> tuple[Array, Curve]:
    """Enough of the levels' ranks to draw, and the curve at them."""
    places = np.unique(np.linspace(0, len(by) - 1, _MOST_RANKS).round().astype(np.intp))
    shown = np.argsort(by, kind="stable")[places]
    return places + 1.0, Curve(curve.mean[shown], curve.low[shown], curve.high[shown])
