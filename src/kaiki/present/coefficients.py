"""The table of coefficients, as the summary and the report show it."""

from collections.abc import Iterator

import numpy as np

from kaiki.design.design import Design
from kaiki.estimation.records import Estimates
from kaiki.inference.tables import exponentiated, wald_rows
from kaiki.messages import Message
from kaiki.present import numerals
from kaiki.present.document import Paragraph, Part, Tabular, Text, clip
from kaiki.present.naming import ratio_name

MOST_ROWS = 100
_ROWS_OF_A_LONG_TERM = 10
_STAR_KEY = "0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"


def coefficient_parts(model: Estimates) -> list[Part]:
    """R's four columns and stars, then the interval: that of the ratio where the link gives one."""
    design = model.design
    if not design.width:
        return [Paragraph(Message("The model has no coefficients."))]
    layout = list(_layout(design))
    shown = [entry for entry in layout if isinstance(entry, int)]
    header, cells, align = zip(*_columns(model, shown), strict=True)
    body = zip(*cells, strict=True)
    rows = [next(body) if isinstance(entry, int) else [entry] for entry in layout]
    parts: list[Part] = [Tabular(header, rows, "".join(align), Message("Coefficients"))]
    if any(len(row) > 5 and row[5] for row in rows):
        parts.append(Paragraph(Message("Signif. codes: {key}", key=_STAR_KEY), "aside"))
    return parts


def _layout(design: Design) -> Iterator[int | Message]:
    """The columns to show, with a remark in place of each run that is left out."""
    yield from range(design.intercept)
    room = MOST_ROWS - design.intercept
    for term, span in zip(design.terms, design.spans, strict=True):
        if room <= 0:
            yield Message(
                "... and {count} more. See tidy().", count=numerals.whole(design.width - span.start)
            )
            return
        kept = (
            span
            if design.width <= MOST_ROWS or len(span) <= 2 * _ROWS_OF_A_LONG_TERM
            else span[:_ROWS_OF_A_LONG_TERM]
        )
        yield from kept
        if left_out := len(span) - len(kept):
            name = clip(design.term_label(term))
            yield Message(
                "... and {count} more of {term}. See tidy().", count=numerals.whole(left_out), term=name
            )
        room -= len(kept)


def _columns(model: Estimates, shown: list[int]) -> Iterator[tuple[Text, list[str], str]]:
    table, letter = wald_rows(model, shown), "z" if model.test_df == np.inf else "t"
    yield "", [clip(model.design.names[column]) for column in shown], "<"
    yield Message("Estimate"), numerals.column(table["estimate"]), ">"
    if model.covariance is not None:
        yield Message("Std. Error"), numerals.column(table["std_error"]), ">"
        yield (
            Message("{letter} value", letter=letter),
            [numerals.fixed(t, 3) for t in table["statistic"]],
            ">",
        )
        yield Message("Pr(>|{letter}|)", letter=letter), [numerals.p_value(p) for p in table["p_value"]], ">"
        yield "", [numerals.stars(p) for p in table["p_value"]], "<"
    ratio = ratio_name(model.likelihood)
    limits = exponentiated(table) if ratio else table
    values = np.column_stack([limits["estimate"], limits["conf_low"], limits["conf_high"]])
    has_meaning = [not ratio or is_ratio(model.design, column) for column in shown]
    written = iter(numerals.column_with_limits(values[has_meaning].tolist(), null=float(bool(ratio))))
    cells = [next(written) if meant else ["", "NA", "NA"] for meant in has_meaning]
    if ratio and any(value for value, _, _ in cells):
        yield ratio.heading, [value for value, _, _ in cells], ">"
    if any(low != "NA" for _, low, _ in cells):
        yield Message("95% CI"), ["" if low == "NA" else f"[{low}, {high}]" for _, low, high in cells], ">"


def is_ratio(design: Design, column: int) -> bool:
    """Not so for the intercept, levels that stand in for one, or a spline's or polynomial's columns."""
    for term, span in zip(design.terms, design.spans, strict=True):
        if column in span:
            stands_in = (
                not design.intercept and not term.contrasted and design.factors_of(term) == term.variables
            )
            return not stands_in and all(design.variables[place].width == 1 for place in term.variables)
    return False
