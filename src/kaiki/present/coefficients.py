"""The table of coefficients, as the summary and the report show it."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from kaiki.data.table import Array
from kaiki.design.design import Design
from kaiki.estimation.records import Estimates
from kaiki.inference.linear_predictors import LinearPredictor, thresholds
from kaiki.inference.shrinkage import dropped
from kaiki.inference.tables import LEVEL, exponentiated, wald_rows
from kaiki.messages import Message
from kaiki.present import numerals
from kaiki.present.confidence import interval_heading
from kaiki.present.document import Paragraph, Part, Tabular, Text, clip
from kaiki.present.penalty import zeros_remark
from kaiki.present.wording import words_for
from kaiki.present.wording.records import PredictorWords

MOST_ROWS = 100
#: A longer table leaves out what a penalty has dropped.
MOST_ROWS_WITH_ZEROS = 20
THRESHOLDS = Message("Thresholds")
THRESHOLD_REMARK = Message(
    "Thresholds are the cuts between categories. They are not effects, and are not tested."
)
_ROWS_OF_A_LONG_TERM = 10
_STAR_KEY = "0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"


def coefficient_parts(model: Estimates) -> list[Part]:
    """A table for each linear predictor, and one for any thresholds."""
    if not model.equation.listed:
        return [Paragraph(Message("The model has no coefficients."))]
    tables, remarks, left_out, used = [], [], 0, Counter[int]()
    for own in words_for(model).predictors:
        if used[own.at.formula] >= MOST_ROWS:
            left_out += len(own.at.columns)
        elif own.at.columns:
            tables.append(_table(model, own))
            used[own.at.formula] += len(tables[-1].rows)
            remarks += [own.remark] if own.remark else []
    if left_out:
        remarks.insert(0, Message("... and {count} more. See tidy().", count=numerals.whole(left_out)))
    if hidden := int(_hidden(model).sum()):
        remarks.append(zeros_remark(hidden))
    if any(map(_has_stars, tables)):
        remarks.append(Message("Signif. codes: {key}", key=_STAR_KEY))
    return [*tables, *(Paragraph(remark, "aside") for remark in remarks), *_threshold_parts(model)]


def _hidden(model: Estimates) -> Array:
    """For each parameter, whether it is one of many that a penalty has dropped."""
    return dropped(model) & (model.design.width > MOST_ROWS_WITH_ZEROS)


def _has_stars(table: Tabular) -> bool:
    """Theirs is the one column but the first that has no heading."""
    columns = [place for place, heading in enumerate(table.header) if place and not heading]
    return any(row[place] for row in table.rows if len(row) > 1 for place in columns)


def _table(model: Estimates, predictor: PredictorWords) -> Tabular:
    """R's four columns and stars, then the interval: that of the ratio where the link gives one."""
    at = predictor.at
    hidden = _hidden(model)[at.start : at.start + at.design.width]
    layout = list(_kept_layout(hidden) if hidden.any() else _layout(at))
    shown = [entry for entry in layout if isinstance(entry, int)]
    header, cells, align = zip(*_columns(model, predictor, shown), strict=True)
    body = zip(*cells, strict=True)
    rows = [next(body) if isinstance(entry, int) else [entry] for entry in layout]
    return Tabular(header, rows, "".join(align), predictor.title or Message("Coefficients"))


def _threshold_parts(model: Estimates) -> list[Part]:
    """They get no test, since nothing follows from a threshold of 0."""
    if not (places := thresholds(model)):
        return []
    table = wald_rows(model, places)
    limits = np.column_stack([table["estimate"], table["conf_low"], table["conf_high"]]).tolist()
    columns = (
        [clip(model.names[place]) for place in places],
        numerals.column(table["estimate"]),
        numerals.column(table["std_error"]),
        [_interval(low, high) for _, low, high in numerals.column_with_limits(limits)],
    )
    header: list[Text] = ["", Message("Estimate"), Message("Std. Error"), interval_heading(LEVEL)]
    rows = list(zip(*columns, strict=True))
    return [Tabular(header, rows, "<>>>", THRESHOLDS), Paragraph(THRESHOLD_REMARK, "aside")]


def _interval(low: str, high: str) -> str:
    return "" if low == "NA" else f"[{low}, {high}]"


def _kept_layout(hidden: Array) -> Iterator[int | Message]:
    kept = np.flatnonzero(~hidden).tolist()
    yield from kept[:MOST_ROWS]
    if len(kept) > MOST_ROWS:
        yield Message("... and {count} more. See tidy().", count=numerals.whole(len(kept) - MOST_ROWS))


def _layout(predictor: LinearPredictor) -> Iterator[int | Message]:
    """The columns to show, with a remark in place of each run that is left out."""
    design = predictor.design
    yield from range(predictor.has_intercept)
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


def _columns(
    model: Estimates, predictor: PredictorWords, shown: list[int]
) -> Iterator[tuple[Text, list[str], str]]:
    places = [predictor.at.start + column for column in shown]
    table, letter = wald_rows(model, places), "z" if model.test_df == np.inf else "t"
    yield "", [clip(model.names[place]) for place in places], "<"
    texts = zip(numerals.column(table["estimate"]), dropped(model)[places], strict=True)
    yield Message("Estimate"), ["0" if is_dropped else text for text, is_dropped in texts], ">"
    if model.covariance is not None and model.spec.has_tests:
        yield Message("Std. Error"), numerals.column(table["std_error"]), ">"
        if "df" in table:
            yield Message("df"), [numerals.fixed(df, 1) for df in table["df"]], ">"
        yield (
            Message("{letter} value", letter=letter),
            [numerals.fixed(t, 3) for t in table["statistic"]],
            ">",
        )
        yield Message("Pr(>|{letter}|)", letter=letter), [numerals.p_value(p) for p in table["p_value"]], ">"
        yield "", [numerals.stars(p) for p in table["p_value"]], "<"
    ratio = predictor.ratio
    limits = exponentiated(table) if ratio else table
    values = np.column_stack([limits["estimate"], limits["conf_low"], limits["conf_high"]])
    has_meaning = [not ratio or is_ratio(predictor.at.design, column) for column in shown]
    written = iter(numerals.column_with_limits(values[has_meaning].tolist(), null=float(bool(ratio))))
    cells = [next(written) if meant else ["", "NA", "NA"] for meant in has_meaning]
    if ratio and any(value for value, _, _ in cells):
        yield ratio.heading, [value for value, _, _ in cells], ">"
    if any(low != "NA" for _, low, _ in cells):
        yield interval_heading(LEVEL), [_interval(low, high) for _, low, high in cells], ">"


def is_ratio(design: Design, column: int) -> bool:
    """Not so for the intercept, levels that stand in for one, or a spline's or polynomial's columns."""
    for term, span in zip(design.terms, design.spans, strict=True):
        if column in span:
            stands_in = (
                not design.intercept and not term.contrasted and design.factors_of(term) == term.variables
            )
            return not stands_in and all(design.variables[place].width == 1 for place in term.variables)
    return False
