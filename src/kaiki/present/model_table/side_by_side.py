"""Models side by side: a column each, a pair of rows for each coefficient, then the models' own numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import isfinite, isnan, nan
from typing import NamedTuple

from kaiki.design.design import INTERCEPT
from kaiki.estimation.records import Columns, Estimates
from kaiki.inference.linear_predictors import thresholds
from kaiki.inference.tables import exponentiated
from kaiki.messages import Message
from kaiki.present import numerals
from kaiki.present.coefficients import THRESHOLD_REMARK, THRESHOLDS
from kaiki.present.document import Tabular, Text, sentences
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
from kaiki.present.wording import words_for

_FIELDS = {
    "estimate": Message("Estimate"),
    "std_error": Message("Std. Error"),
    "p_value": Message("p-value"),
    "conf_low": Message("Lower limit"),
    "conf_high": Message("Upper limit"),
}
_NUMBERS: dict[str, tuple[Text, int]] = {
    "nobs": ("N", 0),
    "r_squared": (Message("R-squared"), 3),
    "adj_r_squared": (Message("Adjusted R-squared"), 3),
    "theta": (Message("Theta"), 3),
    "loglik": (Message("Log-likelihood"), 2),
    "aic": ("AIC", 2),
    "bic": ("BIC", 2),
}


@dataclass(frozen=True, eq=False)
class ModelColumn:
    """A model with its heading and its table of coefficients, which is on the scale of the link."""

    name: Text
    model: Estimates
    coefficients: Columns


class _TableEntry(NamedTuple):
    """A coefficient with its `_FIELDS`. Models share a row where the `section` and the `name` are the same.

    `text` stands under the section's heading, and `full_text` needs none.
    """

    section: Message | None
    name: str
    text: str
    full_text: str
    values: list[float]
    is_exponentiated: bool


def side_by_side(
    entries: Sequence[ModelColumn], exponentiate: bool, level: float, ci: str, labels: TermLabels
) -> TableContent:
    """Below each estimate stands its standard error, or else a ratio's or a profile interval."""
    with_limits = exponentiate or ci == "profile"
    coefficients = [list(_coefficients(entry, exponentiate, labels)) for entry in entries]
    rows = list(_body(coefficients, _main_title(entries), with_limits))
    footer = _fact_rows([dict(_facts(entry.model, exponentiate, labels)) for entry in entries])
    footer += _fact_rows([dict(settings(entry.model)) for entry in entries])
    numbers = {name: [float(getattr(entry.model, name)) for entry in entries] for name in _NUMBERS}
    numbers = {name: values for name, values in numbers.items() if not all(map(isnan, values))}
    for name, values in numbers.items():
        label, decimals = _NUMBERS[name]
        write = partial(numerals.fixed, decimals=decimals) if decimals else numerals.whole
        footer.append([label, *("" if isnan(value) else write(value) for value in values)])
    table = Tabular(["", *(entry.name for entry in entries)], rows + footer, "<" + ">" * len(entries))
    fields = [Message("Model"), Message("Term"), *_FIELDS.values(), *(_NUMBERS[name][0] for name in numbers)]
    records: list[list[Text | float]] = [
        [entry.name, own.full_text, *own.values, *(column[place] for column in numbers.values())]
        for place, entry in enumerate(entries)
        for own in coefficients[place]
    ]
    notes = [_key(level, with_limits), *interval_notes(ci), *_notes(entries, exponentiate)]
    return TableContent(table, notes, fields, records, len(footer))


def _coefficients(entry: ModelColumn, exponentiate: bool, labels: TermLabels) -> Iterator[_TableEntry]:
    """A predictor whose names have no prefix shares its rows with the plain models."""
    model = entry.model

    def by_place(table: Columns) -> dict[int, list[float]]:
        columns = (table[field].tolist() for field in _FIELDS)
        return {place: values for place, *values in zip(model.equation.listed, *columns, strict=True)}

    plain = by_place(entry.coefficients)
    shown = by_place(exponentiated(entry.coefficients)) if exponentiate else plain
    for own, prefix in zip(words_for(model).predictors, model.likelihood.prefixes, strict=True):
        texts = labels.coefficients(own.at.design)
        for column, place in zip(own.at.columns, own.at.parameters, strict=True):
            name = own.at.design.names[column]
            text = labels.get(model.names[place]) or texts[name]
            section, full_text = (own.title, f"{prefix}~{text}") if prefix else (None, text)
            yield _TableEntry(section, name, text, full_text, shown[place], exponentiate)
    for place in thresholds(model):
        name, (estimate, error, _, low, high) = model.names[place], plain[place]
        text = labels.get(name) or name
        yield _TableEntry(THRESHOLDS, name, text, text, [estimate, error, nan, low, high], False)


def _main_title(entries: Sequence[ModelColumn]) -> Message | None:
    """The heading of the first rows, if every model that has them calls them the same."""
    titles = {words_for(e.model).predictors[0].title for e in entries if not e.model.likelihood.prefixes[0]}
    return titles.pop() if len(titles) == 1 else None


def _body(
    coefficients: list[list[_TableEntry]], main_title: Message | None, with_limits: bool
) -> Iterator[Sequence[Text]]:
    columns = [_column(own, with_limits) for own in coefficients]
    sections: dict[Message | None, dict[str, str]] = {None: {}}
    for own in sorted(
        (own for column in coefficients for own in column), key=lambda own: own.section is THRESHOLDS
    ):
        sections.setdefault(own.section, {})[own.name] = own.text
    for section, texts in sections.items():
        if texts and (title := section or main_title):
            yield [Message("{title}:", title=title), *[""] * len(columns)]
        for name in sorted(texts, key=INTERCEPT.__ne__):
            upper, lower = zip(*(column.get((section, name), ("", "")) for column in columns), strict=True)
            yield [texts[name], *upper]
            if any(lower):
                yield ["", *lower]


def _column(
    coefficients: list[_TableEntry], with_limits: bool
) -> dict[tuple[Message | None, str], tuple[str, str]]:
    """Each estimate and what stands below it, padded so that their digits line up in plain text."""
    cells = {}
    for is_exponentiated in (False, True):
        alike = [own for own in coefficients if own.is_exponentiated == is_exponentiated]
        rows = [own.values for own in alike]
        if with_limits:
            limits = [(estimate, low, high) for estimate, _, _, low, high in rows]
            written = numerals.column_with_limits(limits, null=float(is_exponentiated))
        else:
            written = [numerals.column([estimate, error], 3) for estimate, error, *_ in rows]
        for own, (_, error, p, *_), (shown, *below) in zip(alike, rows, written, strict=True):
            cells[own.section, own.name] = (
                f"{shown}{numerals.stars(p).strip('.'):3}",
                f"({', '.join(below)})  " if isfinite(error) else "",
            )
    return cells


def _fact_rows(facts: list[dict[Text, Text]]) -> list[list[Text]]:
    """A row for each fact that any of the models has."""
    labels = dict.fromkeys(label for own in facts for label in own)
    return [[label, *(own.get(label, "") for own in facts)] for label in labels]


def _facts(model: Estimates, exponentiate: bool, labels: TermLabels) -> Iterator[tuple[Text, Text]]:
    """What tells one column's meaning from another's."""
    design, likelihood, words = model.design, model.likelihood, words_for(model)
    yield Message("Response"), response_name(model, labels)
    yield Message("Family, link"), f"{likelihood.label}, {likelihood.link.name}"
    yield from words.facts
    if exponentiate:
        yield Message("Estimate"), (ratio := required_ratio(model)).heading
        for own in words.predictors:
            if own.ratio and own.ratio != ratio:
                yield within(own.title, Message("Estimate")), own.ratio.heading
    for place in sorted({place for own in model.equation.terms for place in own.term.contrasted}):
        variable = design.variables[place]
        if variable.levels and not variable.levels.open_baseline:
            yield Message("Baseline of {name}", name=labels.variable(variable)), variable.levels.names[0]


def _key(level: float, with_limits: bool) -> Message:
    stars = "* p < 0.05, ** p < 0.01, *** p < 0.001"
    if with_limits:
        return Message(
            "In parentheses: {level}% confidence intervals. {stars}", level=100 * level, stars=stars
        )
    return Message("In parentheses: standard errors. {stars}", stars=stars)


def _notes(entries: Sequence[ModelColumn], exponentiate: bool) -> Iterator[Message]:
    if exponentiate:
        yield Message("For the intercept, a spline or a polynomial, exp(coefficient) is not such a ratio.")
    if any(thresholds(entry.model) for entry in entries):
        yield sentences(THRESHOLD_REMARK, Message("They are not exponentiated.") if exponentiate else None)
    concerned: dict[Message, list[Text]] = {}
    for entry in entries:
        for remark in remarks(entry.model):
            concerned.setdefault(remark, []).append(entry.name)
    for remark, names in concerned.items():
        is_general = len(names) == len(entries)
        yield remark if is_general else Message("Note on {name}: {text}", name=names, text=remark)
    for entry in entries:
        for text in doubts(entry.model):
            yield Message("Note on {name}: {text}", name=entry.name, text=text)
