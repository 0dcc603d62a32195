"""Models side by side: a column each, a pair of rows for each coefficient, then the models' own numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import isfinite, isnan, nan
from typing import NamedTuple

from kaiki.design.design import INTERCEPT
from kaiki.estimation.records import Columns, Estimates
from kaiki.inference.group_tables import random_effects
from kaiki.inference.linear_predictors import thresholds
from kaiki.inference.shrinkage import chosen_point, dropped
from kaiki.inference.tables import exponentiated
from kaiki.messages import Message
from kaiki.present import numerals
from kaiki.present.coefficients import MOST_ROWS_WITH_ZEROS, THRESHOLD_REMARK, THRESHOLDS
from kaiki.present.document import Tabular, Text, sentences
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
from kaiki.present.model_table.figures import Figures, figure, parenthesized
from kaiki.present.model_table.labels import TermLabels
from kaiki.present.model_table.style import NumberStyle
from kaiki.present.naming import effect_name
from kaiki.present.penalty import COLUMNS_KEPT, HELD_OUT, STRENGTH
from kaiki.present.wording import words_for

_FIELDS = {
    "estimate": Message("Estimate"),
    "std_error": Message("Std. Error"),
    "p_value": Message("p-value"),
    "conf_low": Message("Lower limit"),
    "conf_high": Message("Upper limit"),
}
_NUMBERS: dict[str, tuple[Text, int]] = {
    "r_squared": (Message("R-squared"), 3),
    "adj_r_squared": (Message("Adjusted R-squared"), 3),
    "within_r_squared": (Message("Within R-squared"), 3),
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

    `name` and `text` stand under the section's heading, and the full ones need none.
    """

    section: Message | None
    name: str
    full_name: str
    text: str
    full_text: str
    values: list[float]
    is_exponentiated: bool
    is_dropped: bool = False


def side_by_side(entries: Sequence[ModelColumn], exponentiate: bool, options: ModelOptions) -> TableContent:
    """Below each estimate stands its standard error, or else a ratio's or a profile interval."""
    with_limits, choice = exponentiate or options.ci == "profile", options.choice
    coefficients = [
        [own for own in _coefficients(entry, exponentiate, options.labels) if choice.includes(own.full_name)]
        for entry in entries
    ]
    shown = [[own for own in column if choice.shows(own.full_name)] for column in coefficients]
    # A long table has no row for what every model has dropped.
    if max(map(len, shown)) > MOST_ROWS_WITH_ZEROS:
        shown = [[own for own in column if not own.is_dropped] for column in shown]
    rows = list(_body(shown, _main_title(entries), with_limits, options))
    # Each function gives a model's rows below the coefficients, as labels and cells. Add any more here.
    footer = [
        row
        for facts in (partial(_included, options), partial(_facts, exponentiate, options), settings)
        for row in _fact_rows([dict(facts(entry.model)) for entry in entries])
    ]
    numbers: dict[Text, list[float]] = {}
    for measures in (
        partial(_variances, options),
        partial(_residual, options.style),
        partial(_sizes, options.labels),
        _measures,
    ):
        for label, *cells in _fact_rows([dict(measures(entry.model)) for entry in entries]):
            if any(cells):
                numbers[label] = [own.numbers[0].value if isinstance(own, Figures) else nan for own in cells]
                footer.append([label, *cells])
    table = Tabular(["", *(entry.name for entry in entries)], rows + footer, "<" + ">" * len(entries))
    fields = [Message("Model"), Message("Term"), *_FIELDS.values(), *numbers]
    records: list[list[Text | float]] = [
        [entry.name, own.full_text, *own.values, *(column[place] for column in numbers.values())]
        for place, entry in enumerate(entries)
        for own in sorted(coefficients[place], key=lambda own: choice.rank([own.full_name]))
    ]
    key = [_key(options, with_limits)] if any(entry.model.spec.has_tests for entry in entries) else []
    notes = [*key, *interval_notes(options.ci), *_notes(entries, exponentiate, options)]
    return TableContent(table, notes, fields, records, len(footer))


def _coefficients(entry: ModelColumn, exponentiate: bool, labels: TermLabels) -> Iterator[_TableEntry]:
    """A predictor whose names have no prefix shares its rows with the plain models."""
    model = entry.model

    def by_place(table: Columns) -> dict[int, list[float]]:
        columns = (table[field].tolist() for field in _FIELDS)
        return {place: values for place, *values in zip(model.equation.listed, *columns, strict=True)}

    plain, is_dropped = by_place(entry.coefficients), dropped(model).tolist()
    shown = by_place(exponentiated(entry.coefficients)) if exponentiate else plain
    for own, prefix in zip(words_for(model).predictors, model.likelihood.prefixes, strict=True):
        texts = labels.coefficients(own.at.design)
        for column, place in zip(own.at.columns, own.at.parameters, strict=True):
            name = own.at.design.names[column]
            text = labels.get(model.names[place]) or texts[name]
            section, full_text = (own.title, f"{prefix}~{text}") if prefix else (None, text)
            yield _TableEntry(
                section,
                name,
                model.names[place],
                text,
                full_text,
                shown[place],
                exponentiate,
                is_dropped[place],
            )
    for place in thresholds(model):
        name, (estimate, error, _, low, high) = model.names[place], plain[place]
        text = labels.get(name) or name
        yield _TableEntry(THRESHOLDS, name, name, text, text, [estimate, error, nan, low, high], False)


def _main_title(entries: Sequence[ModelColumn]) -> Message | None:
    """The heading of the first rows, if every model that has them calls them the same."""
    titles = {words_for(e.model).predictors[0].title for e in entries if not e.model.likelihood.prefixes[0]}
    return titles.pop() if len(titles) == 1 else None


def _body(
    coefficients: list[list[_TableEntry]],
    main_title: Message | None,
    with_limits: bool,
    options: ModelOptions,
) -> Iterator[Sequence[Text]]:
    columns = [_column(own, with_limits, options.style) for own in coefficients]
    sections: dict[Message | None, dict[str, _TableEntry]] = {None: {}}
    for own in sorted(
        (own for column in coefficients for own in column), key=lambda own: own.section is THRESHOLDS
    ):
        sections.setdefault(own.section, {})[own.name] = own
    for section, members in sections.items():
        if members and (title := section or main_title):
            yield [Message("{title}:", title=title), *[""] * len(columns)]
        for own in sorted(
            members.values(), key=lambda e: (options.choice.rank([e.full_name]), e.name != INTERCEPT)
        ):
            upper, lower = zip(
                *(column.get((section, own.name), ("", "")) for column in columns), strict=True
            )
            yield [own.text, *upper]
            if any(lower):
                yield ["", *lower]


def _column(
    coefficients: list[_TableEntry], with_limits: bool, style: NumberStyle
) -> dict[tuple[Message | None, str], tuple[str, str]]:
    """Each estimate and what stands below it, padded so that their digits line up in plain text."""
    cells: dict[tuple[Message | None, str], tuple[str, str]] = {}
    padding = " " * (style.mark_width - 1)
    for is_exponentiated in (False, True):
        alike = [
            own for own in coefficients if own.is_exponentiated == is_exponentiated and not own.is_dropped
        ]
        rows = [[own.values[0], *own.values[3:]] if with_limits else own.values[:2] for own in alike]
        if with_limits:
            written = numerals.column_with_limits(rows, null=float(is_exponentiated))
        else:
            written = [numerals.column(row, 3) for row in rows]
        for own, row, usual in zip(alike, rows, written, strict=True):
            (_, error, p, *_), (shown, *below) = own.values, style.written(row, usual)
            cells[own.section, own.name] = (
                figure(row[0], shown, style.mark(p)),
                parenthesized(row[1:], below, 0, padding) if isfinite(error) else "",
            )
    return cells


def _fact_rows(facts: list[dict[Text, Text]]) -> list[list[Text]]:
    """A row for each fact that any of the models has."""
    labels = dict.fromkeys(label for own in facts for label in own)
    return [[label, *(own.get(label, "") for own in facts)] for label in labels]


def _included(options: ModelOptions, model: Estimates) -> Iterator[tuple[Text, Text]]:
    """What the model holds that has no rows of coefficients."""
    for own in model.equation.terms:
        design = model.equation.designs[own.formula]
        if (label := design.term_label(own.term)) in options.choice.folded_terms:
            yield own.label.removesuffix(label) + options.labels.term(design, own.term), INCLUDED
    for grouping in model.design.written_groupings if model.design.absorbs else ():
        yield Message("{name} fixed effects", name=options.labels.group(grouping.label)), INCLUDED


def _variances(options: ModelOptions, model: Estimates) -> Iterator[tuple[Text, Text]]:
    """As standard deviations, which are in the units of the coefficients."""
    for group, term, std_dev, correlations in random_effects(model):
        group, text = options.labels.group(group), options.labels.get(term) or term
        yield Message("SD ({name})", name=effect_name(group, text)), _deviation(options.style, std_dev)
        for other, value in correlations.items():
            pair = f"{options.labels.get(other) or other}, {text}"
            label = Message("Correlation ({name})", name=effect_name(group, pair))
            yield label, _fixed(value, 2)


def _residual(style: NumberStyle, model: Estimates) -> Iterator[tuple[Text, Text]]:
    if model.is_mixed and model.likelihood.has_dispersion:
        yield Message("SD ({name})", name=Message("Residual")), _deviation(style, model.sigma)


def _deviation(style: NumberStyle, value: float) -> Figures:
    return figure(value, *style.written([value], [numerals.number(value, 3)]))


def _sizes(labels: TermLabels, model: Estimates) -> Iterator[tuple[Text, Text]]:
    if not isnan(model.nobs):
        yield "N", figure(float(model.nobs), numerals.whole(model.nobs))
    for grouping in model.design.written_groupings:
        label = Message("Groups ({name})", name=labels.group(grouping.label))
        yield label, figure(float(len(grouping)), numerals.whole(len(grouping)))


def _measures(model: Estimates) -> Iterator[tuple[Text, Text]]:
    for name, (label, decimals) in _NUMBERS.items():
        holds = not model.path or name in ("r_squared", "theta")
        yield label, _fixed(float(getattr(model, name)) if holds else nan, decimals)
    if model.path:
        strength, kept, deviance, _ = chosen_point(model.path)
        yield STRENGTH, figure(strength, numerals.short(strength, 3))
        yield COLUMNS_KEPT, figure(float(kept), numerals.whole(kept))
        yield HELD_OUT, "" if isnan(deviance) else figure(deviance, numerals.number(deviance))


def _fixed(value: float, decimals: int) -> Text:
    return "" if isnan(value) else figure(value, numerals.fixed(value, decimals))


def _facts(exponentiate: bool, options: ModelOptions, model: Estimates) -> Iterator[tuple[Text, Text]]:
    """What tells one column's meaning from another's."""
    design, likelihood, words, labels = model.design, model.likelihood, words_for(model), options.labels
    yield Message("Response"), response_name(model, labels)
    yield Message("Family, link"), f"{likelihood.label}, {likelihood.link.name}"
    yield from words.facts
    if exponentiate:
        yield Message("Estimate"), (ratio := required_ratio(model)).heading
        for own in words.predictors:
            if own.ratio and own.ratio != ratio:
                yield within(own.title, Message("Estimate")), own.ratio.heading
    shown = (
        own for own in model.equation.terms if any(options.choice.shows(model.names[c]) for c in own.columns)
    )
    for place in sorted({place for own in shown for place in own.term.contrasted}):
        variable = design.variables[place]
        if variable.levels and not variable.levels.open_baseline:
            yield Message("Baseline of {name}", name=labels.variable(variable)), variable.levels.names[0]


def _key(options: ModelOptions, with_limits: bool) -> Message:
    stars = options.style.key
    if with_limits:
        return Message(
            "In parentheses: {level}% confidence intervals. {stars}", level=100 * options.level, stars=stars
        )
    return Message("In parentheses: standard errors. {stars}", stars=stars)


def _notes(entries: Sequence[ModelColumn], exponentiate: bool, options: ModelOptions) -> Iterator[Message]:
    if exponentiate:
        yield Message("For the intercept, a spline or a polynomial, exp(coefficient) is not such a ratio.")
    if any(options.choice.shows(e.model.names[place]) for e in entries for place in thresholds(e.model)):
        yield sentences(THRESHOLD_REMARK, Message("They are not exponentiated.") if exponentiate else None)
    concerned: dict[Message, list[Text]] = {}
    for entry in entries:
        for remark in (*remarks(entry.model), *options.choice.omissions(entry.model, options.labels)):
            concerned.setdefault(remark, []).append(entry.name)
    for remark, names in concerned.items():
        is_general = len(names) == len(entries)
        yield remark if is_general else Message("Note on {name}: {text}", name=names, text=remark)
    for entry in entries:
        for text in doubts(entry.model):
            yield Message("Note on {name}: {text}", name=entry.name, text=text)
