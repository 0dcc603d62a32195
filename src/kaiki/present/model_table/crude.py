"""The table of a medical paper: each variable's counts, its crude estimate and its adjusted one."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from kaiki.data.table import Array
from kaiki.design.design import Design, Term
from kaiki.errors import KaikiError
from kaiki.estimation.records import Columns, Estimates, Regression
from kaiki.inference.crude import CrudeEstimates, LevelCounts, count_by_level, crude_estimates
from kaiki.messages import Message
from kaiki.present import numerals
from kaiki.present.coefficients import is_ratio
from kaiki.present.document import Tabular, Text
from kaiki.present.model_table.content import (
    TableContent,
    doubts,
    interval_notes,
    required_ratio,
    response_name,
    settings,
)
from kaiki.present.model_table.labels import TermLabels
from kaiki.present.naming import COEFFICIENT, MeasureName, ratio_name

_FIELDS = ("estimate", "conf_low", "conf_high", "p_value")


class _CrudeRow(NamedTuple):
    """A row of the table. One without a `column` of X is a baseline."""

    variable: str
    level: Text
    column: int | None
    counts: Array | None = None


def crude_and_adjusted(
    regression: Regression,
    tabulate: Callable[[Regression], Columns],
    exponentiate: bool | None,
    level: float,
    ci: str,
    labels: TermLabels,
) -> TableContent:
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
    adjusted, crude = tabulate(regression), crude_estimates(regression, tabulate)
    level_counts = count_by_level(regression)
    counted = _count_fields(level_counts)
    lines = list(_lines(design, level_counts.by_variable, bool(ratio), labels))
    null, both = float(bool(ratio)), np.array([_values(crude.coefficients), _values(adjusted)])
    if ratio:
        both[..., :3] = np.exp(both[..., :3])
    crude_cells, adjusted_cells = (_cells(design, lines, own, bool(ratio)) for own in both)
    rows, records = [], []
    for place, line in enumerate(lines):
        is_curve = bool(ratio) and line.column is not None and not is_ratio(design, line.column)
        values = (
            np.tile([null, np.nan, np.nan, np.nan], (2, 1)) if line.column is None else both[:, line.column]
        )
        counts = [np.nan] * len(counted) if line.counts is None else line.counts.tolist()
        name = "" if place and lines[place - 1].variable == line.variable else line.variable
        cells = [*crude_cells[place], *adjusted_cells[place]]
        rows.append([name, line.level, "" if line.counts is None else "/".join(map(_count, counts)), *cells])
        records.append(
            [line.variable, line.level, *counts, *(values * (np.nan if is_curve else 1)).ravel().tolist()]
        )
    header, fields = _headings(counted, ratio or COEFFICIENT, level)
    notes = [*_notes(model, crude, level_counts, labels), *interval_notes(ci), *doubts(model)]
    notes += _crude_warnings(model, crude.models)
    if ratio and not all(is_ratio(design, span[0]) for span in design.spans):
        notes.append(Message("A spline or polynomial has no single ratio. See its curve with plot()."))
    return TableContent(Tabular(header, rows, "<<>>>>>"), notes, fields, records)


def _values(table: Columns) -> Array:
    return np.column_stack([table[field] for field in _FIELDS])


def _crude_warnings(model: Estimates, crude_models: list[Estimates]) -> list[Message]:
    """Those that the adjusted model does not have too."""
    known = doubts(model)
    return [
        Message(
            "Crude model of {name}: {text}",
            name=own.design.term_label(own.design.terms[0]),
            text=note.message,
        )
        for own in crude_models
        for note in own.notes
        if note.warning and note.message not in known
    ]


def _count_fields(counts: LevelCounts) -> list[Text]:
    size = Message("Exposure") if counts.has_exposure else "N"
    return [Message("Events"), size] if counts.has_events else [size]


def _lines(
    design: Design, counts: dict[int, Array], as_ratios: bool, labels: TermLabels
) -> Iterator[_CrudeRow]:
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
            yield from map(partial(_CrudeRow, name), levels, [None, *span], own.T)
        elif len(span) == 1 and own is not None:
            yield _CrudeRow(name, Message("per unit"), span[0], total)
        elif as_ratios and not is_ratio(design, span[0]):
            yield _CrudeRow(name, "", span[0], total)
        else:
            yield from (_CrudeRow(name, texts[design.names[column]], column, total) for column in span)


def _level_names(design: Design, term: Term, counts: Array) -> Sequence[Text]:
    """The levels of a factor or of a 0/1 column; none for other numbers."""
    variable = design.variables[term.variables[0]]
    if variable.levels:
        return variable.levels.names
    return ["0", "1"] if variable.width == 1 and counts[-1, :2].all() and not counts[-1, 2] else []


def _cells(design: Design, lines: list[_CrudeRow], values: Array, as_ratios: bool) -> list[list[Text]]:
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


def _headings(counted: list[Text], measure: MeasureName, level: float) -> tuple[list[Text], list[Text]]:
    """The headings of the table, and those of its records."""
    names: list[Text] = [Message("Variable"), Message("Level")]
    header = [
        *names,
        Message("{events}/{size}", events=counted[0], size=counted[-1]) if len(counted) > 1 else "N",
    ]
    fields = [*names, *counted]
    for kind in (Message("Crude"), Message("Adjusted")):
        header += [
            Message(
                "{kind} {measure} ({level}% CI)", kind=kind, measure=measure.within_phrase, level=100 * level
            ),
            "p",
        ]
        parts = (measure.heading, Message("Lower limit"), Message("Upper limit"), Message("p-value"))
        fields += [Message("{kind}: {part}", kind=kind, part=part) for part in parts]
    return header, fields


def _notes(
    model: Estimates, crude: CrudeEstimates, counts: LevelCounts, labels: TermLabels
) -> Iterator[Message]:
    design = model.design
    facts = [
        (Message("Response"), response_name(model, labels)),
        ("N", numerals.whole(model.nobs)),
        *settings(model),
    ]
    yield Message("{facts}.", facts=[Message("{label}: {value}", label=a, value=b) for a, b in facts])
    yield Message("Crude: each variable alone, on the same rows. Adjusted: all the variables together.")
    if len(crude.models) < len(design.terms):
        yield Message(
            "Terms that share a variable are in one crude model. A term within an interaction is at the "
            "baseline, or at 0, of the other variables in it."
        )
    if model.spec.roles.weights and counts.has_events:
        yield Message("The counts are weighted.")
