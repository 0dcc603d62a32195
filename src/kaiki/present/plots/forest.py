"""The forest plot: each coefficient with its interval, on a log axis if the link makes it a ratio."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from kaiki.data.table import Array
from kaiki.design.design import Design, Term
from kaiki.estimation.records import Columns, Estimates, Regression
from kaiki.inference.interpretation import larger_units
from kaiki.inference.tables import wald_rows
from kaiki.messages import Message
from kaiki.present import numerals
from kaiki.present.coefficients import is_ratio
from kaiki.present.naming import COEFFICIENT
from kaiki.present.plots.canvas import BLUE, FAINT, GUIDE, INK, VERMILION, Canvas, Chart, log_axis
from kaiki.present.plots.lettering import shorten
from kaiki.present.wording import words_for
from kaiki.present.wording.records import PredictorWords

MOST_LINES = 60

_LARGE_TERM = 20
_MOST_TICKS = 1000
# An axis cannot reach ratios beyond about 1e±40 and still show the others.
_LARGEST_LOG = 90
_BESIDE: dict[str, Any] = {
    "xycoords": ("axes fraction", "data"),
    "textcoords": "offset points",
    "va": "center",
    "c": INK,
}


class ForestRow(NamedTuple):
    """A coefficient, or with `members` all those of a large term."""

    name: str
    estimate: float = np.nan
    low: float = np.nan
    high: float = np.nan
    strength: float = np.inf
    members: Array | None = None
    per: float = 1.0
    #: The heading that it stands under.
    title: Message | None = None

    def label(self, room: int) -> Message | str:
        """Its name, and the change that its ratio is for unless that is one unit."""
        name = shorten(self.name, room)
        return (
            name
            if self.per == 1
            else Message("{name} (per {step})", name=name, step=numerals.whole(self.per))
        )


class ForestGroup(NamedTuple):
    """The terms of one linear predictor, with their places among the parameters."""

    title: Message | None
    design: Design
    terms: list[tuple[Term, range]]
    ratios: list[tuple[Term, range]]
    measure: Message


class ForestChart(Chart):
    """Intercepts and thresholds are left out unless they are alone, since they would set the scale."""

    @staticmethod
    def applies(regression: Regression) -> bool:
        return regression.estimates.rank > 0

    def __init__(self, regression: Regression) -> None:
        model = regression.estimates
        groups = [_group(predictor) for predictor in words_for(model).predictors]
        measures = {group.measure.template: group.measure for group in groups if group.ratios}
        self.is_ratio = bool(measures)
        self.measure = (
            Message("Ratio") if len(measures) > 1 else next(iter(measures.values()), COEFFICIENT.heading)
        )
        others = ((g.design, own[0]) for g in groups for own in g.terms if measures and own not in g.ratios)
        self.left_out = list(dict.fromkeys(shorten(design.term_label(term), 30) for design, term in others))
        table = wald_rows(model, list(range(len(model.names))))
        lines = []
        for group in groups:
            title = group.title if len(groups) > 1 else None
            if len(measures) > 1:
                title = Message("{name}: {figures}", name=title, figures=group.measure)
            terms = group.ratios if measures else group.terms
            own = _lines(model, table, group.design, terms, larger_units(regression, group.ratios))
            lines += [line._replace(title=title) for line in own]
        lines = lines or [_line(model, table, place) for place in model.equation.listed]
        strongest = sorted(range(len(lines)), key=lambda place: -lines[place].strength)[:MOST_LINES]
        self.lines, self.count = [lines[place] for place in sorted(strongest)], len(lines)
        self.response = model.design.response_label

    def draw(self, canvas: Canvas) -> None:
        starts = [
            now.title is not before
            for now, before in zip(self.lines, [None, *(own.title for own in self.lines)], strict=False)
        ]
        places = (np.arange(len(self.lines)) + np.cumsum(starts)).tolist()
        (axes,) = canvas.open((7.6, 1.1 + 0.27 * max(places[-1] + 1, 3)))
        low, high = self._span()
        if self.is_ratio:
            log_axis(axes, "x", np.exp(low), np.exp(high))
        axes.set(xlim=self._shown(np.array([low, high])), ylim=(places[-1] + 0.6, -0.6))
        axes.axvline(float(self._shown(0.0)), **GUIDE)
        for place, is_first, line, figures in zip(places, starts, self.lines, self._figures(), strict=True):
            self._draw_line(axes, place, line, (low, high))
            axes.annotate(canvas.say(figures), (1, place), (8, 0), size=9, **_BESIDE)
            if is_first and line.title:
                axes.axhspan(place - 1.45, place - 0.55, color=FAINT, lw=0, zorder=2.5)
                axes.annotate(
                    canvas.say(line.title), (0, place - 1), (5, 0), size=9.5, gid="title", **_BESIDE
                )
        axes.set_yticks(places, [canvas.say(line.label(32)) for line in self.lines])
        axes.tick_params("y", length=0)
        axes.spines["left"].set_visible(False)
        canvas.label(axes, Message("{measure} (95% confidence interval)", measure=self.measure), "")
        canvas.finish(self._caption())

    def describe(self) -> list[Message]:
        lines = [
            Message("{name}: {figures}", name=line.label(80), figures=figures)
            for line, figures in zip(self.lines, self._figures(), strict=True)
        ]
        opening = Message(
            "A forest plot for {response}. {measure} (95% confidence interval): {lines}.",
            response=self.response,
            measure=self.measure,
            lines=lines,
        )
        return [opening, *self._caption()]

    def _shown(self, values: Array | float) -> Array:
        return np.asarray(np.exp(values) if self.is_ratio else values)

    def _span(self) -> tuple[float, float]:
        """The ends of the axis, as coefficients. A few huge intervals are cut, lest they flatten the rest."""
        ends = np.array([(line.estimate, line.low, line.high) for line in self.lines])
        values = np.concatenate(
            [ends.ravel(), *(line.members for line in self.lines if line.members is not None)]
        )
        values = np.append(values[np.isfinite(values)], 0.0)
        if self.is_ratio:
            sizes = np.abs(values[values != 0])
            reach = min(max(7.0, 4 * np.median(sizes)), _LARGEST_LOG) if len(sizes) else 0.0
            values = np.clip(values, -reach, reach)
        margin = 0.06 * np.ptp(values) or 1.0
        return values.min() - margin, values.max() + margin

    def _draw_line(self, axes: Axes, place: int, line: ForestRow, span: tuple[float, float]) -> None:
        if line.members is not None:
            shown = np.sort(line.members[np.isfinite(line.members)])
            if len(shown) > _MOST_TICKS:
                shown = np.quantile(shown, np.linspace(0, 1, _MOST_TICKS), method="nearest")
            x = self._shown(np.clip(shown, *span))
            axes.plot(x, np.full(len(x), place), "|", color=BLUE, alpha=0.3, ms=10, gid="members")
            return
        axes.plot(self._shown(np.clip([line.low, line.high], *span)), [place] * 2, c=BLUE, lw=1.8, gid="band")
        if span[0] <= line.estimate <= span[1]:
            axes.plot(self._shown(line.estimate), place, "s", color=BLUE, ms=6, gid="estimate")
        color = VERMILION if np.isinf(line.estimate) else BLUE
        if line.estimate < span[0] or line.low < span[0]:
            axes.plot(self._shown(span[0]), place, "<", color=color, clip_on=False, gid="beyond")
        if line.estimate > span[1] or line.high > span[1]:
            axes.plot(self._shown(span[1]), place, ">", color=color, clip_on=False, gid="beyond")

    def _figures(self) -> list[Message | str]:
        values = self._shown(np.array([(line.estimate, line.low, line.high) for line in self.lines]))
        written = numerals.column_with_limits(values.tolist(), null=float(self.is_ratio))
        return [_beside(line, *own) for line, own in zip(self.lines, written, strict=True)]

    def _caption(self) -> list[Message]:
        said = []
        if self.left_out:
            said.append(
                Message("Not shown, as their coefficients are not ratios: {terms}.", terms=self.left_out)
            )
        if any(line.members is not None for line in self.lines):
            said.append(Message("A term with many coefficients has a tick for each estimate."))
        if self.count > len(self.lines):
            said.append(
                Message(
                    "Shown are the {shown} of {count} coefficients with the largest test statistics.",
                    shown=len(self.lines),
                    count=self.count,
                )
            )
        return said


def _beside(line: ForestRow, estimate: str, low: str, high: str) -> Message | str:
    """What is written to the right of a line."""
    if line.members is not None:
        return Message("{count} coefficients", count=numerals.whole(len(line.members)))
    if np.isnan(line.estimate):
        return Message("not estimable")
    if np.isinf(line.estimate):
        return Message("{limit} (separation)", limit=estimate.replace("Inf", "∞"))
    return estimate if np.isnan(line.low) else f"{estimate} ({low}, {high})"


def _group(predictor: PredictorWords) -> ForestGroup:
    design, start, ratio = predictor.at.design, predictor.at.start, predictor.ratio
    spans = zip(design.terms, design.spans, strict=True)
    terms = [(term, range(start + span.start, start + span.stop)) for term, span in spans]
    ratios = [(term, span) for term, span in terms if ratio and is_ratio(design, span[0] - start)]
    return ForestGroup(predictor.title, design, terms, ratios, (ratio or COEFFICIENT).heading)


def _line(model: Estimates, table: Columns, place: int, per: float = 1.0) -> ForestRow:
    estimate, low, high = (per * table[field][place] for field in ("estimate", "conf_low", "conf_high"))
    strength = np.inf if np.isinf(estimate) else float(np.nan_to_num(abs(table["statistic"][place])))
    return ForestRow(model.names[place], estimate, low, high, strength, per=per)


def _lines(
    model: Estimates, table: Columns, design: Design, terms: list[tuple[Term, range]], steps: dict[int, float]
) -> list[ForestRow]:
    lines: list[ForestRow] = []
    slopes = sum(len(term.columns) for term in model.equation.terms)
    for term, span in terms:
        if len(span) > _LARGE_TERM and slopes > MOST_LINES:
            lines.append(ForestRow(design.term_label(term), members=table["estimate"][span]))
        else:
            lines += (_line(model, table, place, steps.get(place, 1.0)) for place in span)
    return lines
