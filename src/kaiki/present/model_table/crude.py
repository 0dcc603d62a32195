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
from kaiki.inference.linear_predictors import LinearPredictor
from kaiki.messages import Message
from kaiki.present import numerals
from kaiki.present.coefficients import is_ratio
from kaiki.present.document import Tabular, Text
from kaiki.present.groups import group_sizes
from kaiki.present.model_table.choice import TermChoice
from kaiki.present.model_table.content import (
    INCLUDED,
    ModelOptions,
    TableContent,
    doubts,
    interval_notes,
    remarks,
    required_ratio,
    response_name,
    settings,
    within,
)
from kaiki.present.model_table.figures import Figures, WrittenNumber, figure, parenthesized
from kaiki.present.model_table.labels import TermLabels
from kaiki.present.model_table.style import NumberStyle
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
    options: ModelOptions,
) -> TableContent:
    """`tabulate` gives a fit's table of coefficients."""
    model, designs = regression.estimates, regression.estimates.equation.designs
    if not all(design.intercept for design in designs) or not model.equation.terms:
        raise KaikiError("crude=True needs a model with an intercept and at least one predictor.")
    if exponentiate:
        required_ratio(model)
    as_ratios = bool(ratio_name(model)) if exponentiate is None else exponentiate
    adjusted, crude = by_parameter(model, tabulate(regression)), crude_estimates(regression, tabulate)
    level_counts = count_by_level(regression)
    counted = _count_fields(level_counts)
    both = np.array([_values(crude.coefficients), _values(adjusted)])
    if as_ratios:
        both[..., :3] = np.exp(both[..., :3])
    predictors = [own for own in words_for(model).predictors if own.at.design.terms]
    measures = [own.ratio if as_ratios and own.ratio else COEFFICIENT for own in predictors]
    header, fields = _headings(
        counted, measures[0] if len(set(measures)) == 1 else _ANY_MEASURE, options.level
    )
    rows: list[list[Text]] = []
    records: list[list[Text | float]] = []
    for own, measure in zip(predictors, measures, strict=True):
        shown, numbers = _section(model, own.at, level_counts, both[:, own.at.start :], as_ratios, options)
        if own.title:
            title = own.title if len(set(measures)) == 1 else within(own.title, measure.within_phrase)
            shown = [[title, *[""] * (len(header) - 1)], *shown] if shown else []
            numbers = [[title, *record] for record in numbers]
        rows += shown
        records += numbers
    notes = [
        *_notes(model, crude, level_counts, options.labels),
        *options.choice.omissions(model, options.labels),
    ]
    notes += [Message("{text}", text=options.style.key)] if options.style.key else []
    notes += [
        *remarks(model),
        *interval_notes(options.ci),
        *doubts(model),
        *_crude_warnings(model, crude.models, options.choice),
    ]
    if as_ratios and any(_shows_a_curve(model, own.at, options.choice) for own in predictors):
        notes.append(Message("A spline or polynomial has no single ratio. See its curve with plot()."))
    fields = [Message("Part"), *fields] if predictors[0].title else fields
    return TableContent(Tabular(header, rows, "<<>>>>>"), notes, fields, records)


def _shows_a_curve(model: Estimates, at: LinearPredictor, choice: TermChoice) -> bool:
    curves = (span for span in at.design.spans if not is_ratio(at.design, span[0]))
    return any(choice.shows(model.names[at.start + column]) for span in curves for column in span)


def _section(
    model: Estimates,
    at: LinearPredictor,
    counts: LevelCounts,
    both: Array,
    as_ratios: bool,
    options: ModelOptions,
) -> tuple[list[list[Text]], list[list[Text | float]]]:
    """One linear predictor's rows and records. `both` is by [crude or adjusted, column, field].

    A very large factor is one row, and keeps all its records.
    """
    design, choice, names = at.design, options.choice, model.names[at.start :]
    shown: list[_CrudeRow] = []
    recorded: list[_CrudeRow] = []
    folded: list[list[Text]] = []
    terms = zip(
        design.terms, design.spans, _lines(design, counts.by_variable, as_ratios, options.labels), strict=True
    )
    for term, span, lines in sorted(terms, key=lambda own: choice.rank(names[column] for column in own[1])):
        for chosen, is_chosen in ((shown, choice.shows), (recorded, choice.includes)):
            if any(is_chosen(names[column]) for column in span):
                is_split = len(lines) >= len(span)
                chosen += [n for n in lines if n.column is None or not is_split or is_chosen(names[n.column])]
        if design.term_label(term) in choice.folded_terms:
            folded.append([lines[0].variable, "", "", "", "", INCLUDED, ""])
    records = _records(design, recorded, both, len(_count_fields(counts)), as_ratios)
    return [*_rows(design, shown, both, as_ratios, options.style), *folded], records


def _rows(
    design: Design, lines: list[_CrudeRow], both: Array, as_ratios: bool, style: NumberStyle
) -> Iterator[list[Text]]:
    crude, adjusted = (_cells(design, lines, own, as_ratios, style) for own in both)
    for place, line in enumerate(lines):
        name = "" if place and lines[place - 1].variable == line.variable else line.variable
        yield [name, line.level, _counts(line.counts), *crude[place], *adjusted[place]]


def _records(
    design: Design, lines: list[_CrudeRow], both: Array, count_fields: int, as_ratios: bool
) -> list[list[Text | float]]:
    null, records = float(as_ratios), []
    for line in lines:
        is_curve = as_ratios and line.column is not None and not is_ratio(design, line.column)
        values = (
            np.tile([null, np.nan, np.nan, np.nan], (2, 1)) if line.column is None else both[:, line.column]
        )
        counts = [np.nan] * count_fields if line.counts is None else line.counts.tolist()
        records.append(
            [line.variable, line.level, *counts, *(values * (np.nan if is_curve else 1)).ravel().tolist()]
        )
    return records


def _values(table: Columns) -> Array:
    return np.column_stack([table[field] for field in _FIELDS])


def _crude_warnings(model: Estimates, crude_models: list[Estimates], choice: TermChoice) -> list[Message]:
    """Those that the adjusted model does not have too."""
    known = doubts(model)
    return [
        Message(
            "Crude model of {name}: {text}",
            name=own.equation.terms[0].label,
            text=note.message,
        )
        for own in crude_models
        if any(choice.shows(own.names[column]) for term in own.equation.terms for column in term.columns)
        for note in own.notes
        if note.warning and note.message not in known
    ]


def _count_fields(counts: LevelCounts) -> list[Text]:
    size = Message("Exposure") if counts.has_exposure else "N"
    return [Message("Events"), size] if counts.has_events else [size]


def _lines(
    design: Design, counts: dict[int, Array], as_ratios: bool, labels: TermLabels
) -> Iterator[list[_CrudeRow]]:
    """Those of each term."""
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
            yield list(map(partial(_CrudeRow, name), levels, [None, *span], own.T))
        elif len(span) == 1 and own is not None:
            yield [_CrudeRow(name, Message("per unit"), span[0], total)]
        elif as_ratios and not is_ratio(design, span[0]):
            yield [_CrudeRow(name, "", span[0], total)]
        else:
            yield [_CrudeRow(name, texts[design.names[column]], column, total) for column in span]


def _level_names(design: Design, term: Term, counts: Array) -> Sequence[Text]:
    """The levels of a factor or of a 0/1 column; none for other numbers."""
    variable = design.variables[term.variables[0]]
    if variable.levels:
        return variable.levels.names
    return ["0", "1"] if variable.width == 1 and counts[-1, :2].all() and not counts[-1, 2] else []


def _cells(
    design: Design, lines: list[_CrudeRow], values: Array, as_ratios: bool, style: NumberStyle
) -> list[list[Text]]:
    """For each line, the estimate with its interval, and the p-value. A curve has no ratio."""
    null = float(as_ratios)
    shown = [c for line in lines if (c := line.column) is not None and (not as_ratios or is_ratio(design, c))]
    cells: dict[int | None, list[Text]] = {None: [Message("{value} (reference)", value=null), ""]}
    rows = values[shown, :3].tolist()
    written = map(style.written, rows, numerals.column_with_limits(rows, null))
    for column, row, texts, p in zip(shown, rows, written, values[shown, 3].tolist(), strict=True):
        cells[column] = [
            figure(row[0], texts[0]) if np.isnan(p) else parenthesized(row, texts),
            style.p_value(p),
        ]
    return [cells.get(line.column, ["", ""]) for line in lines]


def _counts(counts: Array | None) -> str:
    values = [] if counts is None else counts.tolist()
    numbers = [WrittenNumber(value, _count(value), "/" * place) for place, value in enumerate(values)]
    return Figures.of(*numbers) if numbers else ""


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
        *group_sizes(model),
    ]
    yield Message("{facts}.", facts=[Message("{label}: {value}", label=a, value=b) for a, b in facts])
    yield Message("Crude: each variable alone, on the same rows. Adjusted: all the variables together.")
    if model.is_mixed:
        yield Message("Each crude model has the groups too, and any random slope of its own variable.")
    if model.design.absorbs:
        yield Message("Each crude model has the absorbed effects too.")
    if model.likelihood.side_formulas:
        yield Message("A crude model has its variable in each part where the adjusted model has it.")
    if any(len(design.terms) > 1 for own in crude.models for design in own.equation.designs):
        yield Message(
            "Terms that share a variable are in one crude model. A term within an interaction is at the "
            "baseline, or at 0, of the other variables in it."
        )
    if model.spec.roles.weights and counts.has_events:
        yield Message("The counts are weighted.")
