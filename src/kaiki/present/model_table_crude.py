"""The table of a medical paper: each variable's counts, its crude estimate and its adjusted one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from kaiki.data.table import Array
from kaiki.design.design import Design, Term
from kaiki.design.frames import Frame
from kaiki.errors import KaikiError
from kaiki.estimation.estimate import estimate
from kaiki.estimation.records import Columns, Estimates, Regression
from kaiki.likelihoods.links import Scale
from kaiki.messages import Message
from kaiki.present import numerals
from kaiki.present.coefficients import is_ratio
from kaiki.present.document import Table, Text
from kaiki.present.model_table import Content, doubts, interval_notes, required_ratio, response_name, settings
from kaiki.present.model_table_labels import Labels
from kaiki.present.naming import ratio_name

_FIELDS = ("estimate", "conf_low", "conf_high", "p_value")


class _Line(NamedTuple):
    """A row of the table. One without a `column` of X is a baseline."""

    variable: str
    level: Text
    column: int | None
    counts: Array | None = None


@dataclass(frozen=True)
class _Counting:
    """What is counted for each level: events if the response is made of them, out of rows or of exposure."""

    has_events: bool
    has_exposure: bool

    @classmethod
    def of(cls, model: Estimates) -> "_Counting":
        is_count = model.likelihood.models_counts
        has_exposure = (
            is_count and bool(model.design.offsets) and model.likelihood.link.scale is Scale.LOG_MEAN
        )
        return cls(is_count or model.likelihood.models_events, has_exposure)

    @property
    def fields(self) -> list[Text]:
        size = Message("Exposure") if self.has_exposure else "N"
        return [Message("Events"), size] if self.has_events else [size]

    def __call__(self, design: Design, frame: Frame) -> dict[int, Array]:
        """For each lone variable, the fields by level. A number's levels are 0, 1 and anything else."""
        weight = frame.weight if self.has_events else frame.frequency
        weight = np.ones(len(frame)) if weight is None else weight
        size = weight * np.exp(frame.offset) if self.has_exposure and frame.offset is not None else weight
        summed, counts = [weight * frame.y, size] if self.has_events else [size], {}
        for place in (term.variables[0] for term in design.terms if len(term.variables) == 1):
            levels, values = design.variables[place].levels, frame.values[place]
            codes = values if levels else np.where(values[0] == 0, 0, np.where(values[0] == 1, 1, 2))
            counts[place] = np.array([np.bincount(codes, v, len(levels) if levels else 3) for v in summed])
        return counts


def crude_and_adjusted(
    regression: Regression,
    tabulate: Callable[[Regression], Columns],
    exponentiate: bool | None,
    level: float,
    ci: str,
    labels: Labels,
) -> Content:
    """`tabulate` gives a fit's table of coefficients."""
    model, design = regression.estimates, regression.estimates.design
    if not design.intercept or not design.terms:
        raise KaikiError("crude=True needs a model with an intercept and at least one predictor.")
    ratio = (
        ratio_name(model.likelihood)
        if exponentiate is None
        else required_ratio(model)
        if exponentiate
        else None
    )
    adjusted, (crude, warned) = _values(tabulate(regression)), _crude(regression, tabulate)
    counting = _Counting.of(model)
    lines = list(_lines(design, regression.rows.sum(partial(counting, design)), bool(ratio), labels))
    null, both = float(bool(ratio)), np.array([crude, adjusted])
    if ratio:
        both[..., :3] = np.exp(both[..., :3])
    crude_cells, adjusted_cells = (_cells(design, lines, own, bool(ratio)) for own in both)
    rows, records = [], []
    for place, line in enumerate(lines):
        is_curve = bool(ratio) and line.column is not None and not is_ratio(design, line.column)
        values = (
            np.tile([null, np.nan, np.nan, np.nan], (2, 1)) if line.column is None else both[:, line.column]
        )
        counts = [np.nan] * len(counting.fields) if line.counts is None else line.counts.tolist()
        name = "" if place and lines[place - 1].variable == line.variable else line.variable
        cells = [*crude_cells[place], *adjusted_cells[place]]
        rows.append([name, line.level, "" if line.counts is None else "/".join(map(_count, counts)), *cells])
        records.append(
            [line.variable, line.level, *counts, *(values * (np.nan if is_curve else 1)).ravel().tolist()]
        )
    header, fields = _headings(counting, ratio or Message("Coefficient"), level)
    notes = [*_notes(model, labels), *interval_notes(ci), *doubts(model), *warned]
    if ratio and not all(is_ratio(design, span[0]) for span in design.spans):
        notes.append(Message("A spline or polynomial has no single ratio. See its curve with plot()."))
    return Content(Table(header, rows, "<<>>>>>"), notes, fields, records)


def _values(table: Columns) -> Array:
    return np.column_stack([table[field] for field in _FIELDS])


def _crude(regression: Regression, tabulate: Callable[[Regression], Columns]) -> tuple[Array, list[Message]]:
    """The values of each column of X from its crude model, and those models' warnings."""
    model, rows, design = regression.estimates, regression.rows, regression.estimates.design
    values, warned = np.full((design.width, len(_FIELDS)), np.nan), []
    known = doubts(model)
    for group in _groups(design):
        crude = estimate(model.spec.without(set(range(len(design.terms))) - set(group)), rows)
        own = crude.estimates.design
        values[[column for place in group for column in design.spans[place]]] = _values(tabulate(crude))[1:]
        warned += [
            Message("Crude model of {name}: {text}", name=own.term_label(own.terms[0]), text=note.message)
            for note in crude.estimates.notes
            if note.warning and note.message not in known
        ]
    return values, warned


def _groups(design: Design) -> list[list[int]]:
    """Terms that share a column of the data stay together, as a coefficient would else change its meaning."""
    groups: list[tuple[set[str], list[int]]] = []
    for place, term in enumerate(design.terms):
        columns = {column for variable in term.variables for column in design.variables[variable].columns}
        joined = [group for group in groups if group[0] & columns]
        groups = [group for group in groups if not group[0] & columns]
        places = sorted([place, *(other for _, others in joined for other in others)])
        groups.append((columns.union(*(own for own, _ in joined)), places))
    return [places for _, places in groups]


def _lines(design: Design, counts: dict[int, Array], as_ratios: bool, labels: Labels) -> Iterator[_Line]:
    texts = labels.coefficients(design)
    for term, span in zip(design.terms, design.spans, strict=True):
        name = labels.term(design, term)
        own = counts[term.variables[0]] if len(term.variables) == 1 else None
        total = None if own is None else own.sum(axis=1)
        if own is not None and (levels := _level_names(design, term, own)):
            if design.factors_of(term):
                levels = [
                    levels[0],
                    *(labels.get(design.names[c]) or text for c, text in zip(span, levels[1:], strict=True)),
                ]
            yield from map(partial(_Line, name), levels, [None, *span], own.T)
        elif len(span) == 1 and own is not None:
            yield _Line(name, Message("per unit"), span[0], total)
        elif as_ratios and not is_ratio(design, span[0]):
            yield _Line(name, "", span[0], total)
        else:
            yield from (_Line(name, texts[design.names[column]], column, total) for column in span)


def _level_names(design: Design, term: Term, counts: Array) -> Sequence[Text]:
    """The levels of a factor or of a 0/1 column; none for other numbers."""
    variable = design.variables[term.variables[0]]
    if variable.levels:
        return variable.levels.names
    return ["0", "1"] if variable.width == 1 and counts[-1, :2].all() and not counts[-1, 2] else []


def _cells(design: Design, lines: list[_Line], values: Array, as_ratios: bool) -> list[list[Text]]:
    """For each line, the estimate with its interval, and the p-value. A curve has no ratio."""
    null = float(as_ratios)
    shown = [c for line in lines if (c := line.column) is not None and (not as_ratios or is_ratio(design, c))]
    cells: dict[int | None, list[Text]] = {None: [Message("{value} (reference)", value=null), ""]}
    written = numerals.column_with_limits(values[shown, :3].tolist(), null)
    for column, (value, low, high), p in zip(shown, written, values[shown, 3], strict=True):
        p_value = "<0.001" if p < 0.001 else numerals.fixed(p, 3)
        cells[column] = [value, ""] if np.isnan(p) else [f"{value} ({low}, {high})", p_value]
    return [cells.get(line.column, ["", ""]) for line in lines]


def _count(value: float) -> str:
    return numerals.whole(value) if abs(value - round(value)) < 1e-6 else numerals.short(value)


def _headings(counting: _Counting, measure: Message, level: float) -> tuple[list[Text], list[Text]]:
    """The headings of the table, and those of its records."""
    names: list[Text] = [Message("Variable"), Message("Level")]
    counted = counting.fields
    header = [
        *names,
        Message("{events}/{size}", events=counted[0], size=counted[-1]) if counting.has_events else "N",
    ]
    fields = [*names, *counted]
    for kind in (Message("Crude"), Message("Adjusted")):
        header += [
            Message("{kind} {measure} ({level}% CI)", kind=kind, measure=_short(measure), level=100 * level),
            "p",
        ]
        parts = (measure, Message("Lower limit"), Message("Upper limit"), Message("p-value"))
        fields += [Message("{kind}: {part}", kind=kind, part=part) for part in parts]
    return header, fields


def _short(measure: Message) -> Message:
    """A measure as it reads after "Crude"."""
    return {
        "Odds ratio": Message("odds ratio"),
        "Risk ratio": Message("risk ratio"),
        "Rate ratio": Message("rate ratio"),
        "Ratio of means": Message("ratio of means"),
    }.get(measure.template, Message("coefficient"))


def _notes(model: Estimates, labels: Labels) -> Iterator[Message]:
    design = model.design
    facts = [
        (Message("Response"), response_name(model, labels)),
        ("N", numerals.whole(model.nobs)),
        *settings(model),
    ]
    yield Message("{facts}.", facts=[Message("{label}: {value}", label=a, value=b) for a, b in facts])
    yield Message("Crude: each variable alone, on the same rows. Adjusted: all the variables together.")
    if len(_groups(design)) < len(design.terms):
        yield Message(
            "Terms that share a variable are in one crude model. A term within an interaction is at the "
            "baseline, or at 0, of the other variables in it."
        )
    if model.spec.roles.weights and _Counting.of(model).has_events:
        yield Message("The counts are weighted.")
