"""The forest plot: each coefficient with its interval, on a log axis if the link makes it a ratio."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from kaiki.data.table import Array
from kaiki.design.design import Design, Term
from kaiki.diagnostics.level_order import natural_order
from kaiki.errors import KaikiError
from kaiki.estimation.records import Columns, Estimates, Regression
from kaiki.inference.interpretation import larger_units
from kaiki.inference.penalized_tests import has_penalized_tests, quoted_rows
from kaiki.inference.quoted import quoted_level
from kaiki.inference.shrinkage import dropped
from kaiki.inference.tables import wald_rows
from kaiki.messages import Message
from kaiki.present import numerals
from kaiki.present.coefficients import is_ratio
from kaiki.present.confidence import percent
from kaiki.present.model_table.choice import TermChoice
from kaiki.present.naming import COEFFICIENT
from kaiki.present.penalty import zeros_remark
from kaiki.present.plots.canvas import (
    BLUE,
    FAINT,
    GUIDE,
    INK,
    LARGEST_LOG,
    VERMILION,
    Canvas,
    Chart,
    Subject,
    log_axis,
    model_of,
)
from kaiki.present.plots.lettering import shorten
from kaiki.present.plots.marks import ENDS, MARKER
from kaiki.present.plots.options import PlotLabels, PlotOptions
from kaiki.present.wording import words_for
from kaiki.present.wording.records import PredictorWords

MOST_LINES = 60

_LARGE_TERM = 20
_MOST_TICKS = 1000
_BESIDE: dict[str, Any] = {
    "xycoords": ("axes fraction", "data"),
    "textcoords": "offset points",
    "va": "center",
    "c": INK,
}


class ForestRow(NamedTuple):
    """A coefficient or a contrast, or with `members` all the coefficients of a large term."""

    name: str
    estimate: float = np.nan
    low: float = np.nan
    high: float = np.nan
    strength: float = np.inf
    members: Array | None = None
    per: float = 1.0
    #: The heading that it stands under.
    title: Message | str | None = None
    #: That of its coefficient among the model's.
    place: int | None = None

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
    """Intercepts and thresholds would set the scale, so they are left out unless alone or asked for."""

    takes = ("terms",)
    needs_rows = False

    @staticmethod
    def applies(subject: Subject) -> bool:
        model = model_of(subject)
        return model.rank != 0 and bool(model.equation.listed)

    def __init__(self, subject: Subject, options: PlotOptions, labels: PlotLabels) -> None:
        model = model_of(subject)
        ranks = _chosen(model, options.terms)
        zeros = set(np.flatnonzero(dropped(model)).tolist()) if options.terms is None else set()
        ranks = {place: rank for place, rank in ranks.items() if place not in zeros} or ranks
        self.zeros = len(zeros - ranks.keys())
        groups = [_group(predictor, ranks) for predictor in words_for(model).predictors]
        measures = {group.measure.template: group.measure for group in groups if group.ratios}
        others = ((g.design, own[0]) for g in groups for own in g.terms if measures and own not in g.ratios)
        left_out = [labels.terms.term(design, term) for design, term in others]
        table = wald_rows(model, list(range(len(model.names))), quoted_level()) | {
            "term": labels.coefficients(model.names)
        }
        in_terms = {place for term in model.equation.terms for place in term.columns.tolist()}
        constants = [place for place in ranks if place not in in_terms]
        lines, folds = [], options.terms is None and len(in_terms) - self.zeros > MOST_LINES
        for group in groups:
            title = group.title if len(groups) > 1 else None
            if len(measures) > 1:
                title = Message("{name}: {figures}", name=title, figures=group.measure)
            steps = larger_units(subject, group.ratios) if isinstance(subject, Regression) else {}
            for term, span in group.ratios if measures else group.terms:
                if folds and len(span) > _LARGE_TERM:
                    name = labels.terms.term(group.design, term)
                    lines.append(ForestRow(name, members=model.equation.estimates[span], title=title))
                    continue
                places = [span[own] for own in natural_order([model.names[place] for place in span])]
                shown = sorted((place for place in places if place in ranks), key=ranks.__getitem__)
                lines += (_line(table, place, steps.get(place, 1.0))._replace(title=title) for place in shown)
        if options.terms is not None and measures:
            left_out += (table["term"][place] for place in constants)
        elif options.terms is not None or not lines:
            lines[:0] = (_line(table, place) for place in constants)
        measure = (
            Message("Ratio") if len(measures) > 1 else next(iter(measures.values()), COEFFICIENT.heading)
        )
        self.forest, self.response = Forest(lines, measure, bool(measures), quoted_level()), labels.response
        if isinstance(subject, Regression) and has_penalized_tests(model):
            self.forest.lines = [_profiled(subject, line) for line in self.forest.lines]
        self.left_out = [shorten(name, 30) for name in dict.fromkeys(left_out)]

    def draw(self, canvas: Canvas) -> None:
        self.forest.draw(canvas)
        canvas.finish(self._caption())

    def describe(self) -> list[Message]:
        return [self.forest.sentence(self.response), *self._caption()]

    def _caption(self) -> list[Message]:
        said = Message("Not shown, as their coefficients are not ratios: {terms}.", terms=self.left_out)
        return (
            [said] * bool(self.left_out) + [zeros_remark(self.zeros)] * bool(self.zeros) + self.forest.caption
        )


class Forest:
    """Estimates one below another, with their figures beside them. Ratios are given as logarithms."""

    def __init__(self, lines: list[ForestRow], measure: Message | str, is_ratio: bool, level: float) -> None:
        strongest = sorted(range(len(lines)), key=lambda place: -lines[place].strength)[:MOST_LINES]
        self.lines, self.count = [lines[place] for place in sorted(strongest)], len(lines)
        with_level = Message(
            "{measure} ({level}% confidence interval)", measure=measure, level=percent(level)
        )
        self.measure = with_level if any(not np.isnan(line.low) for line in lines) else measure
        self.is_ratio = is_ratio

    def draw(self, canvas: Canvas) -> None:
        titles = [line.title for line in self.lines]
        starts = [bool(now) and now != before for now, before in zip(titles, [None, *titles], strict=False)]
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
                    shorten(canvas.say(line.title), 70),
                    (0, place - 1),
                    (5, 0),
                    size=9.5,
                    gid="title",
                    **_BESIDE,
                )
        axes.set_yticks(places, [canvas.say(line.label(32)) for line in self.lines])
        axes.tick_params("y", length=0)
        axes.spines["left"].set_visible(False)
        canvas.label(axes, self.measure, "")

    def sentence(self, response: str) -> Message:
        """Every line in words."""
        lines = [
            Message("{name}: {figures}", name=line.label(80), figures=figures)
            for line, figures in zip(self.lines, self._figures(), strict=True)
        ]
        return Message(
            "A forest plot for {response}. {measure}: {lines}.",
            response=response,
            measure=self.measure,
            lines=lines,
        )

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
            reach = min(max(7.0, 4 * np.median(sizes)), LARGEST_LOG) if len(sizes) else 0.0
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
        axes.plot(self._shown(np.clip([line.low, line.high], *span)), [place] * 2, c=BLUE, lw=1.5, gid="band")
        ends = np.array([end for end in (line.low, line.high) if span[0] <= end <= span[1]])
        axes.plot(self._shown(ends), [place] * len(ends), marker="|", color=BLUE, **ENDS)
        if span[0] <= line.estimate <= span[1]:
            axes.plot(self._shown(line.estimate), place, marker="s", color=BLUE, gid="estimate", **MARKER)
        color = VERMILION if np.isinf(line.estimate) else BLUE
        if line.estimate < span[0] or line.low < span[0]:
            axes.plot(self._shown(span[0]), place, "<", color=color, clip_on=False, gid="beyond")
        if line.estimate > span[1] or line.high > span[1]:
            axes.plot(self._shown(span[1]), place, ">", color=color, clip_on=False, gid="beyond")

    def _figures(self) -> list[Message | str]:
        values = self._shown(np.array([(line.estimate, line.low, line.high) for line in self.lines]))
        rows = values.tolist()
        written = (
            numerals.column_with_limits(rows, null=1) if self.is_ratio else numerals.column_by_spread(rows)
        )
        return [_beside(line, *own) for line, own in zip(self.lines, written, strict=True)]

    @property
    def caption(self) -> list[Message]:
        said = []
        if any(line.members is not None for line in self.lines):
            said.append(Message("A term with many coefficients has a tick for each estimate."))
        if self.count > len(self.lines) and all(np.isnan(line.low) for line in self.lines):
            shown = len(self.lines)
            said.append(
                Message("Shown are the {shown} largest of {count} estimates.", shown=shown, count=self.count)
            )
        elif self.count > len(self.lines):
            said.append(
                Message(
                    "Shown are the {shown} of {count} estimates with the largest test statistics.",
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


def _chosen(model: Estimates, terms: str | Sequence[str] | None) -> dict[int, float]:
    """The parameters that `terms=` names, as a table's `keep=` would, each with its place in that list."""
    listed = model.equation.listed
    if terms is None:
        return dict.fromkeys(listed, 0)
    try:
        choice = TermChoice([model], terms, None)
        ranks = {own: choice.rank([model.names[own]]) for own in listed if choice.includes(model.names[own])}
    except KaikiError:
        ranks = {}
    if not ranks:
        known = [own.label for own in model.equation.terms]
        raise KaikiError("terms= has {names}, and this plot can show: {known}.", names=terms, known=known)
    return ranks


def _group(predictor: PredictorWords, ranks: dict[int, float]) -> ForestGroup:
    """With only the terms that have a chosen coefficient."""
    design, start, ratio = predictor.at.design, predictor.at.start, predictor.ratio
    spans = zip(design.terms, design.spans, strict=True)
    terms = [(term, range(start + span.start, start + span.stop)) for term, span in spans]
    terms = [(term, span) for term, span in terms if any(place in ranks for place in span)]
    terms.sort(key=lambda own: min(ranks.get(place, np.inf) for place in own[1]))
    ratios = [(term, span) for term, span in terms if ratio and is_ratio(design, span[0] - start)]
    return ForestGroup(predictor.title, design, terms, ratios, (ratio or COEFFICIENT).heading)


def _line(table: Columns, place: int, per: float = 1.0) -> ForestRow:
    estimate, low, high = (per * table[field][place] for field in ("estimate", "conf_low", "conf_high"))
    size = estimate if np.isnan(table["statistic"][place]) else table["statistic"][place]
    strength = np.inf if np.isinf(estimate) else float(np.nan_to_num(abs(size)))
    return ForestRow(table["term"][place], estimate, low, high, strength, per=per, place=place)


def _profiled(regression: Regression, line: ForestRow) -> ForestRow:
    """Only the lines that are shown are worth the refits."""
    if line.place is None:
        return line
    table = quoted_rows(regression, [line.place], quoted_level())
    return line._replace(low=line.per * table["conf_low"][0], high=line.per * table["conf_high"][0])
