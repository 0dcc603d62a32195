"""The table of a medical paper: each variable's counts, its crude estimate and its adjusted one."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from kaiki.data.table import Array
from kaiki.design.design import Design, Term
from kaiki.errors import KaikiError
from kaiki.estimation.records import Columns, Estimates, Regression
from kaiki.inference.crude import CrudeEstimates, LevelCounts, by_parameter, count_by_level, crude_estimates
from kaiki.messages import Message
from kaiki.present import numerals
from kaiki.present.coefficients import is_ratio
from kaiki.present.document import Tabular, Text
from kaiki.present.model_table.content import (
    TableContent,
    doubts,
    interval_notes,
    remarks,
    required_ratio,
    response_name,
    settings,
    within,
)
from kaiki.present.model_table.labels import TermLabels
from kaiki.present.naming import COEFFICIENT, MeasureName, ratio_name
from kaiki.present.wording import words_for

_FIELDS = ("estimate", "conf_low", "conf_high", "p_value")
# Where the parts have different ratios, each part's heading names its own.
_ANY_MEASURE = MeasureName(Message("Estimate"), Message("estimate"))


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
    model, designs = regression.estimates, regression.estimates.equation.designs
    if not all(design.intercept for design in designs) or not model.equation.terms:
        raise KaikiError("crude=True needs a model with an intercept and at least one predictor.")
    if exponentiate:
        required_ratio(model)
    as_ratios = bool(ratio_name(model.likelihood)) if exponentiate is None else exponentiate
    adjusted, crude = by_parameter(model, tabulate(regression)), crude_estimates(regression, tabulate)
    level_counts = count_by_level(regression)
    counted = _count_fields(level_counts)
    both = np.array([_values(crude.coefficients), _values(adjusted)])
    if as_ratios:
        both[..., :3] = np.exp(both[..., :3])
    predictors = [own for own in words_for(model).predictors if own.at.design.terms]
    measures = [own.ratio if as_ratios and own.ratio else COEFFICIENT for own in predictors]
    header, fields = _headings(counted, measures[0] if len(set(measures)) == 1 else _ANY_MEASURE, level)
    rows: list[list[Text]] = []
    records: list[list[Text | float]] = []
    for own, measure in zip(predictors, measures, strict=True):
        lines = list(_lines(own.at.design, level_counts.by_variable, as_ratios, labels))
        shown, numbers = _section(own.at.design, lines, both[:, own.at.start :], len(counted), as_ratios)
        if own.title:
            title = own.title if len(set(measures)) == 1 else within(own.title, measure.within_phrase)
            shown.insert(0, [title, *[""] * (len(header) - 1)])
            numbers = [[title, *record] for record in numbers]
        rows += shown
        records += numbers
    notes = [*_notes(model, crude, level_counts, labels), *remarks(model), *interval_notes(ci)]
    notes += [*doubts(model), *_crude_warnings(model, crude.models)]
    if as_ratios and not all(is_ratio(design, span[0]) for design in designs for span in design.spans):
        notes.append(Message("A spline or polynomial has no single ratio. See its curve with plot()."))
    fields = [Message("Part"), *fields] if predictors[0].title else fields
    return TableContent(Tabular(header, rows, "<<>>>>>"), notes, fields, records)


def _section(
    design: Design, lines: list[_CrudeRow], both: Array, count_fields: int, as_ratios: bool
) -> tuple[list[list[Text]], list[list[Text | float]]]:
    """One linear predictor's rows and records. `both` is by [crude or adjusted, column, field]."""
    null = float(as_ratios)
    crude_cells, adjusted_cells = (_cells(design, lines, own, as_ratios) for own in both)
    rows, records = [], []
    for place, line in enumerate(lines):
        is_curve = as_ratios and line.column is not None and not is_ratio(design, line.column)
        values = (
            np.tile([null, np.nan, np.nan, np.nan], (2, 1)) if line.column is None else both[:, line.column]
        )
        counts = [np.nan] * count_fields if line.counts is None else line.counts.tolist()
        name = "" if place and lines[place - 1].variable == line.variable else line.variable
        cells = [*crude_cells[place], *adjusted_cells[place]]
        rows.append([name, line.level, "" if line.counts is None else "/".join(map(_count, counts)), *cells])
        records.append(
            [line.variable, line.level, *counts, *(values * (np.nan if is_curve else 1)).ravel().tolist()]
        )
    return rows, records


def _values(table: Columns) -> Array:
    return np.column_stack([table[field] for field in _FIELDS])


def _crude_warnings(model: Estimates, crude_models: list[Estimates]) -> list[Message]:
    """Those that the adjusted model does not have too."""
    known = doubts(model)
    return [
        Message(
            "Crude model of {name}: {text}",
            name=own.equation.terms[0].label,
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
    facts = [
        (Message("Response"), response_name(model, labels)),
        *words_for(model).head,
        ("N", numerals.whole(model.nobs)),
        *settings(model),
    ]
    yield Message("{facts}.", facts=[Message("{label}: {value}", label=a, value=b) for a, b in facts])
    yield Message("Crude: each variable alone, on the same rows. Adjusted: all the variables together.")
    if model.likelihood.side_formulas:
        yield Message("A crude model has its variable in each part where the adjusted model has it.")
    if any(len(design.terms) > 1 for own in crude.models for design in own.equation.designs):
        yield Message(
            "Terms that share a variable are in one crude model. A term within an interaction is at the "
            "baseline, or at 0, of the other variables in it."
        )
    if model.spec.roles.weights and counts.has_events:
        yield Message("The counts are weighted.")
