"""Adjusted means and their contrasts: along an axis, or for contrasts without an order as a forest."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from kaiki.diagnostics.effect_displays import Curve
from kaiki.diagnostics.mean_displays import TAIL, ContrastDisplay, MeanDisplay, MeansRequest, Series
from kaiki.errors import KaikiError
from kaiki.estimation.records import Estimates, Regression
from kaiki.inference.tables import LEVEL
from kaiki.likelihoods.links import Scale
from kaiki.messages import Message
from kaiki.present.confidence import percent
from kaiki.present.naming import ratio_name
from kaiki.present.numerals import p_clause, short
from kaiki.present.plots.canvas import (
    DASHES,
    GUIDE,
    INK,
    LARGEST_LOG,
    MARKERS,
    PALETTE,
    Canvas,
    Chart,
    log_axis,
)
from kaiki.present.plots.fit import response_label, typical_group
from kaiki.present.plots.forest import Forest, ForestRow
from kaiki.present.plots.lettering import brief, shorten
from kaiki.present.plots.marks import (
    MARKER,
    columns_for,
    draw_curve,
    draw_estimates,
    name_levels,
    name_numbers,
    origin_of,
    value_text,
)
from kaiki.present.plots.options import PlotLabels, PlotOptions

MOST_SERIES_PANELS = 24

_COLORS = (*PALETTE, INK)
# More values of a number than this make a curve.
_MOST_MARKS = 12
_PERIOD = re.compile(r"\D{0,8}\d.*")


class _SeriesChart(Chart):
    """The term along the x axis. The groups of `by` have a colour each, or else the categories do."""

    takes: ClassVar[tuple[str, ...]] = ("terms", "by", "at", "level")
    is_routine = False
    data: MeanDisplay | ContrastDisplay
    measure: Message | str

    @staticmethod
    def applies(regression: Regression) -> bool:
        return any(design.terms for design in regression.estimates.equation.designs)

    def __init__(self, regression: Regression, options: PlotOptions, labels: PlotLabels) -> None:
        self.labels = labels
        level = LEVEL if options.level is None else options.level
        self.request = MeansRequest(options.terms, options.by, options.at, level)

    @property
    def _is_curve(self) -> bool:
        return self.data.numbers is not None and len(self.data.numbers) > _MOST_MARKS

    def _member(self, place: int) -> str:
        data = self.data
        if data.numbers is not None:
            return self.labels.level(data.terms[0], value_text(data.covariate, data.numbers[place]))
        return ", ".join(map(self.labels.level, data.columns, data.members[place]))

    def _group(self, series: Series) -> str:
        pairs = zip(self.data.group_columns, series.group, strict=True)
        return ", ".join(f"{self.labels.name(name)} = {self.labels.level(name, own)}" for name, own in pairs)

    def _category(self, series: Series) -> str:
        return "" if series.category is None else self.labels.category(series.category)

    def _heading(self, series: Series) -> str:
        return ", ".join(filter(None, (self._category(series), self._group(series))))

    def _panels(self, every: Sequence[Series]) -> tuple[list[tuple[str, list[Series]]], list[str]]:
        """Each panel's title and series, and the name of each colour. Every panel has them all."""
        count = len({series.group for series in every})
        count, key = (count, self._group) if self.data.group_columns else (len(every), self._category)
        if count > len(_COLORS):
            panels, keys = [(self._heading(series), [series]) for series in every], [""]
        else:
            runs = (list(every[start : start + count]) for start in range(0, len(every), count))
            panels = [(self._category(run[0]) if self.data.group_columns else "", run) for run in runs]
            keys = list(map(key, every[:count]))
        if len(panels) > MOST_SERIES_PANELS:
            raise KaikiError(
                "This plot would have {count} panels, and the limit is {limit}. "
                "Choose fewer groups with at=.",
                count=len(panels),
                limit=MOST_SERIES_PANELS,
            )
        return panels, keys

    def _draw_series(self, canvas: Canvas, every: Sequence[Series], is_joined: bool) -> list[Axes]:
        (panels, keys), data = self._panels(every), self.data
        columns = columns_for(len(panels))
        size = (6.4, 4.2) if columns == 1 else (5.2 + 1.3 * columns, 0.6 + 2.8 * -(-len(panels) // columns))
        all_axes, room = canvas.open(size, len(panels), columns), 76 // columns
        name = shorten(", ".join(map(self.labels.name, data.columns)), room)
        for place, (axes, (title, panel)) in enumerate(zip(all_axes, panels, strict=True)):
            for look, series in enumerate(panel):
                self._draw_one(axes, series, look, len(keys), is_joined)
            if data.numbers is None:
                name_levels(axes, list(map(self._member, range(len(data.members)))), room)
            else:
                name_numbers(axes, data.covariate, data.numbers, room)
            canvas.label(axes, name, "" if place % columns else self.measure, shorten(title, room))
        if len(keys) > 1:
            canvas.legend(
                [(self._handle(k, is_joined), f" {shorten(key, 40)}") for k, key in enumerate(keys)]
            )
        return all_axes

    def _draw_one(self, axes: Axes, series: Series, look: int, count: int, is_joined: bool) -> None:
        numbers, color = self.data.numbers, _COLORS[look]
        x = series.places if numbers is None else numbers[series.places] + origin_of(self.data.covariate)
        curve = Curve(*np.where(np.isfinite(series.curve[:3]), series.curve[:3], np.nan))
        if self._is_curve:
            draw_curve(axes, x, curve, color, DASHES[look], shade=0.2 if count < 3 else 0.12)
            return
        step = 1.0 if numbers is None or len(numbers) < 2 else np.diff(numbers).min()
        x = x + step * min(0.08, 0.6 / count) * (look - (count - 1) / 2)
        if is_joined:
            axes.plot(x, curve.mean, color=color, linestyle=DASHES[look], lw=1.3, gid="trace")
        draw_estimates(axes, x, curve, color, MARKERS[look])

    def _handle(self, look: int, is_joined: bool) -> Line2D:
        style: dict[str, Any] = {} if self._is_curve else MARKER | {"marker": MARKERS[look]}
        style |= {"linestyle": DASHES[look]} if self._is_curve or is_joined else {}
        return Line2D([], [], color=_COLORS[look], **style)

    def _sentences(self, every: Sequence[Series]) -> list[Message]:
        """The values of each series; of a curve, its ends and its middle."""
        said = []
        for series in every:
            count = len(series.places)
            rows = (0, count // 2, count - 1) if self._is_curve else range(count)
            values = [f"{self._member(series.places[row])}: {brief(series.curve.mean[row])}" for row in rows]
            name = self._heading(series) or self.measure
            said.append(Message("{name}: {values}.", name=name, values=values))
        return said

    def _interval_caption(self) -> list[Message]:
        has_any = any(np.isfinite(own.curve.low).any() for own in self.data.series)
        return [
            Message("The intervals have {level}% confidence.", level=percent(self.request.level))
        ] * has_any

    def _range_caption(self) -> list[Message]:
        said = Message("The axis covers the middle {share}% of the rows.", share=short(100 - 200 * TAIL))
        return [said] if self.data.is_trimmed else []


class MeansChart(_SeriesChart):
    """With `by`, an interaction plot: lines join each group's means."""

    def __init__(self, regression: Regression, options: PlotOptions, labels: PlotLabels) -> None:
        super().__init__(regression, options, labels)
        model, self.data = regression.estimates, MeanDisplay(regression, self.request)
        self.measure = response_label(model, self.labels)
        self.caption = [
            Message("Adjusted means."),
            *self._interval_caption(),
            *self._range_caption(),
            *typical_group(model),
        ]

    def draw(self, canvas: Canvas) -> None:
        all_axes = self._draw_series(canvas, self.data.series, bool(self.data.group_columns))
        limits = np.array([axes.get_ylim() for axes in all_axes])
        for axes in all_axes:
            axes.set_ylim(limits.min(), limits.max())
        canvas.finish(self.caption)

    def describe(self) -> list[Message]:
        return [*self.caption, *self._sentences(self.data.series)]


class ContrastsChart(_SeriesChart):
    """A number or a run of periods against its reference lies along an axis. Other contrasts are a forest."""

    takes = (*_SeriesChart.takes, "reference", "adjust", "exponentiate")
    data: ContrastDisplay

    def __init__(self, regression: Regression, options: PlotOptions, labels: PlotLabels) -> None:
        super().__init__(regression, options, labels)
        model = regression.estimates
        self.is_ratio = bool(ratio_name(model) if options.exponentiate is None else options.exponentiate)
        if self.is_ratio and model.likelihood.link.scale in (Scale.LATENT, Scale.OTHER):
            raise KaikiError(
                "Under the {link} link, exp() of a difference is no ratio. Use effects(ratio=True).",
                link=model.likelihood.link.name,
            )
        data = self.data = ContrastDisplay(regression, self.request, options.reference, options.adjust)
        self.measure = _contrast_name(model, self.labels, self.is_ratio)
        self.against = self.labels.category(model.outcomes[0]) if model.outcomes else ""
        are_periods = len(data.members) > 3 and all(_PERIOD.fullmatch(own[0]) for own in data.members)
        self.is_along = data.baseline is not None and (
            data.is_number or (are_periods and len(data.columns) == 1)
        )

    def draw(self, canvas: Canvas) -> None:
        if not self.is_along:
            forest = self._forest()
            forest.draw(canvas)
            canvas.finish([*self._caption(), *forest.caption])
            return
        every = list(map(self._with_baseline, self.data.series))
        all_axes = self._draw_series(canvas, every, is_joined=False)
        low, high = self._limits()
        for axes in all_axes:
            axes.axhline(float(self.is_ratio), **GUIDE)
            if self.is_ratio:
                log_axis(axes, "y", low, high)
            axes.set_ylim(low, high)
            if self._is_curve and self.data.numbers is not None:
                x = self.data.numbers[self.data.baseline] + origin_of(self.data.covariate)
                axes.plot(x, float(self.is_ratio), marker="o", color=INK, gid="reference", **MARKER)
        canvas.finish(self._caption())

    def describe(self) -> list[Message]:
        if self.is_along:
            return [*self._caption(), *self._sentences(list(map(self._with_baseline, self.data.series)))]
        forest = self._forest()
        return [forest.sentence(self.labels.response), *self._caption(), *forest.caption]

    def _shown(self, values: Any) -> Any:
        return np.exp(values) if self.is_ratio else values

    def _with_baseline(self, series: Series) -> Series:
        """On the scale that is shown. The reference has no interval, though a band closes there."""
        assert self.data.baseline is not None
        row, end = int(np.searchsorted(series.places, self.data.baseline)), 0.0 if self._is_curve else np.nan
        fields = np.insert(np.array(series.curve[:3]), row, [0.0, end, end], axis=1)
        places = np.insert(series.places, row, self.data.baseline)
        return replace(series, places=places, curve=Curve(*self._shown(fields)))

    def _limits(self) -> tuple[float, float]:
        """A runaway interval of a ratio is cut, lest it flatten the rest."""
        fields = np.hstack([np.zeros((3, 1)), *(np.array(own.curve[:3]) for own in self.data.series)])
        values = fields[np.isfinite(fields)]
        if self.is_ratio:
            reach = min(np.abs(fields[0][np.isfinite(fields[0])]).max() + 4, LARGEST_LOG)
            values = np.clip(values, -reach, reach)
        margin = 0.06 * np.ptp(values) or 1.0
        return self._shown(values.min() - margin), self._shown(values.max() + margin)

    def _forest(self) -> Forest:
        """With one contrast in each group, the groups name the lines."""
        lines, sign = [], "/" if self.is_ratio else "−"
        every = self.data.series
        is_single = len(every) > 1 and len({(*own.places, *own.earlier) for own in every}) == 1
        for series in every:
            pairs = zip(series.places, series.earlier, *series.curve[:3], strict=True)
            for later, earlier, estimate, low, high in pairs:
                name, title = f"{self._member(later)} {sign} {self._member(earlier)}", self._heading(series)
                term = ", ".join(map(self.labels.name, self.data.columns))
                if is_single and len(series.places) == 1:
                    name, title = title, f"{term}: {name}"
                strength = float(np.nan_to_num(abs(estimate) / (high - low)))
                lines.append(ForestRow(name, estimate, low, high, strength, title=title or term))
        return Forest(lines, self.measure, self.is_ratio, self.request.level)

    def _caption(self) -> list[Message]:
        data, said = self.data, []
        if self.is_along and data.baseline is not None:
            said.append(
                Message(
                    "Each value is compared with {name} = {value}.",
                    name=shorten(self.labels.name(data.terms[0]), 40),
                    value=shorten(self._member(data.baseline), 30),
                )
            )
            said += self._interval_caption()
        if data.series[0].category is not None:
            said.append(Message('Each category is set against "{name}".', name=shorten(self.against, 30)))
        if (
            data.adjust != "none"
            and self._interval_caption()
            and any(len(own.places) > 1 for own in data.series)
        ):
            method = "Bonferroni" if data.adjust == "holm" else data.adjust.capitalize()
            said.append(Message("The intervals allow for multiple comparisons ({method}).", method=method))
        if not np.isnan(data.interaction_p_value):
            said.append(Message("Test of the interaction: {p}.", p=p_clause(data.interaction_p_value)))
        return said + self._range_caption()


def _contrast_name(model: Estimates, labels: PlotLabels, is_ratio: bool) -> Message:
    if is_ratio:
        return ratio.heading if (ratio := ratio_name(model)) else Message("Ratio")
    link = model.likelihood.link.name
    if link == "identity":
        return Message("Difference in {name}", name=shorten(labels.response, 36))
    return Message("Difference on the {link} scale", link=link)
