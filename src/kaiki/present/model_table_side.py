"""Models side by side: a column each, a pair of rows for each coefficient, then the models' own numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from math import isfinite, isnan

from kaiki.design.design import INTERCEPT
from kaiki.inference.records import Columns, Estimates
from kaiki.messages import Message
from kaiki.present import numerals
from kaiki.present.document import Table, Text
from kaiki.present.model_table import Content, doubts, required_ratio, response_name, settings
from kaiki.present.naming import family_name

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
class Entry:
    """A model with its heading and its table of coefficients."""

    name: Text
    model: Estimates
    coefficients: Columns

    @cached_property
    def by_term(self) -> dict[str, list[float]]:
        """The `_FIELDS` of each coefficient."""
        columns = (self.coefficients[field].tolist() for field in _FIELDS)
        return {term: values for term, *values in zip(self.coefficients["term"], *columns, strict=True)}


def side_by_side(entries: Sequence[Entry], exponentiate: bool, level: float, with_limits: bool) -> Content:
    """Below each estimate stands its standard error, or its interval if `with_limits`."""
    terms = sorted(dict.fromkeys(t for entry in entries for t in entry.by_term), key=INTERCEPT.__ne__)
    rows: list[Sequence[Text]] = []
    for term in terms:
        upper, lower = zip(
            *(_cells(e.by_term.get(term), exponentiate, with_limits) for e in entries), strict=True
        )
        rows += [[term, *upper], ["", *lower]] if any(lower) else [[term, *upper]]
    footer = _fact_rows([dict(_facts(entry.model, exponentiate)) for entry in entries])
    footer += _fact_rows([dict(settings(entry.model)) for entry in entries])
    numbers = {name: [float(getattr(entry.model, name)) for entry in entries] for name in _NUMBERS}
    numbers = {name: values for name, values in numbers.items() if not all(map(isnan, values))}
    for name, values in numbers.items():
        label, decimals = _NUMBERS[name]
        write = partial(numerals.fixed, decimals=decimals) if decimals else numerals.whole
        footer.append([label, *("" if isnan(value) else write(value) for value in values)])
    table = Table(["", *(entry.name for entry in entries)], rows + footer, "<" + ">" * len(entries))
    fields = [Message("Model"), Message("Term"), *_FIELDS.values(), *(_NUMBERS[name][0] for name in numbers)]
    records: list[list[Text | float]] = [
        [entry.name, term, *values, *(column[place] for column in numbers.values())]
        for place, entry in enumerate(entries)
        for term, values in entry.by_term.items()
    ]
    return Content(
        table, list(_notes(entries, exponentiate, level, with_limits)), fields, records, len(footer)
    )


def _cells(values: list[float] | None, exponentiate: bool, with_limits: bool) -> tuple[str, str]:
    """An estimate and what stands below it, padded so that their digits line up in plain text."""
    if values is None:
        return "", ""
    estimate, error, p, low, high = values
    if with_limits:
        shown, *below = numerals.with_limits([estimate, low, high], null=float(exponentiate))
    else:
        shown, *below = numerals.column([estimate, error], 3)
    return f"{shown}{numerals.stars(p).strip('.'):3}", f"({', '.join(below)})  " if isfinite(error) else ""


def _fact_rows(facts: list[dict[Text, Text]]) -> list[list[Text]]:
    """A row for each fact that any of the models has."""
    labels = dict.fromkeys(label for own in facts for label in own)
    return [[label, *(own.get(label, "") for own in facts)] for label in labels]


def _facts(model: Estimates, exponentiate: bool) -> Iterator[tuple[Text, Text]]:
    """What tells one column's meaning from another's."""
    design, pairing = model.design, model.pairing
    yield Message("Response"), response_name(model)
    yield Message("Family, link"), f"{family_name(pairing.family)}, {pairing.link.name}"
    if exponentiate:
        yield Message("Estimate"), required_ratio(model)
    for place in sorted({place for term in design.terms for place in term.contrasted}):
        variable = design.variables[place]
        if variable.levels and not variable.levels.open_baseline:
            yield Message("Baseline of {name}", name=variable.label), variable.levels.names[0]


def _notes(
    entries: Sequence[Entry], exponentiate: bool, level: float, with_limits: bool
) -> Iterator[Message]:
    stars = "* p < 0.05, ** p < 0.01, *** p < 0.001"
    if with_limits:
        yield Message(
            "In parentheses: {level}% confidence intervals. {stars}", level=100 * level, stars=stars
        )
    else:
        yield Message("In parentheses: standard errors. {stars}", stars=stars)
    if exponentiate:
        yield Message("For the intercept, a spline or a polynomial, exp(coefficient) is not such a ratio.")
    for entry in entries:
        for text in doubts(entry.model):
            yield Message("Note on {name}: {text}", name=entry.name, text=text)
