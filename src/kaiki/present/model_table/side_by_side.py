"""Models side by side: a column each, a pair of rows for each coefficient, then the models' own numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from math import isfinite, isnan

from kaiki.design.design import INTERCEPT
from kaiki.estimation.records import Columns, Estimates
from kaiki.messages import Message
from kaiki.present import numerals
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
    """A model with its heading and its table of coefficients."""

    name: Text
    model: Estimates
    coefficients: Columns

    @cached_property
    def by_term(self) -> dict[str, list[float]]:
        """The `_FIELDS` of each coefficient."""
        columns = (self.coefficients[field].tolist() for field in _FIELDS)
        return {term: values for term, *values in zip(self.coefficients["term"], *columns, strict=True)}


def side_by_side(
    entries: Sequence[ModelColumn], exponentiate: bool, level: float, ci: str, labels: TermLabels
) -> TableContent:
    """Below each estimate stands its standard error, or else a ratio's or a profile interval."""
    with_limits = exponentiate or ci == "profile"
    texts = {
        name: text for entry in entries for name, text in labels.coefficients(entry.model.design).items()
    }
    columns = [_column(entry, exponentiate, with_limits) for entry in entries]
    terms = sorted(dict.fromkeys(t for entry in entries for t in entry.by_term), key=INTERCEPT.__ne__)
    rows: list[Sequence[Text]] = []
    for term in terms:
        upper, lower = zip(*(column.get(term, ("", "")) for column in columns), strict=True)
        rows += [[texts[term], *upper], ["", *lower]] if any(lower) else [[texts[term], *upper]]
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
        [entry.name, texts[term], *values, *(column[place] for column in numbers.values())]
        for place, entry in enumerate(entries)
        for term, values in entry.by_term.items()
    ]
    notes = [_key(level, with_limits), *interval_notes(ci), *_notes(entries, exponentiate)]
    return TableContent(table, notes, fields, records, len(footer))


def _column(entry: ModelColumn, exponentiate: bool, with_limits: bool) -> dict[str, tuple[str, str]]:
    """Each estimate and what stands below it, padded so that their digits line up in plain text."""
    rows = entry.by_term.values()
    if with_limits:
        limits = [(estimate, low, high) for estimate, _, _, low, high in rows]
        written = numerals.column_with_limits(limits, null=float(exponentiate))
    else:
        written = [numerals.column([estimate, error], 3) for estimate, error, *_ in rows]
    return {
        term: (
            f"{shown}{numerals.stars(p).strip('.'):3}",
            f"({', '.join(below)})  " if isfinite(error) else "",
        )
        for term, (_, error, p, *_), (shown, *below) in zip(entry.by_term, rows, written, strict=True)
    }


def _fact_rows(facts: list[dict[Text, Text]]) -> list[list[Text]]:
    """A row for each fact that any of the models has."""
    labels = dict.fromkeys(label for own in facts for label in own)
    return [[label, *(own.get(label, "") for own in facts)] for label in labels]


def _facts(model: Estimates, exponentiate: bool, labels: TermLabels) -> Iterator[tuple[Text, Text]]:
    """What tells one column's meaning from another's."""
    design, likelihood = model.design, model.likelihood
    yield Message("Response"), response_name(model, labels)
    yield Message("Family, link"), f"{likelihood.label}, {likelihood.link.name}"
    if exponentiate:
        yield Message("Estimate"), required_ratio(model).heading
    for place in sorted({place for term in design.terms for place in term.contrasted}):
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
    for entry in entries:
        for text in doubts(entry.model):
            yield Message("Note on {name}: {text}", name=entry.name, text=text)
