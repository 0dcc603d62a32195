"""The report's main table: each coefficient with its interval, its standardized value and its test."""

from collections.abc import Iterator
from math import isnan
from typing import NamedTuple

import numpy as np

from kaiki.estimation.records import Columns, Regression
from kaiki.inference.linear_predictors import LinearPredictor, thresholds
from kaiki.inference.penalized_tests import has_penalized_tests, quoted_rows
from kaiki.inference.significance import tested_coefficients
from kaiki.inference.tables import exponentiated
from kaiki.messages import Message
from kaiki.present import numerals
from kaiki.present.coefficients import THRESHOLD_REMARK, THRESHOLDS, is_ratio
from kaiki.present.confidence import PENALIZED_TESTS, interval_heading, percent
from kaiki.present.document import Paragraph, Part, Tabular, Text, clip, sentences
from kaiki.present.wording import words_for
from kaiki.present.wording.records import PredictorWords

MOST_ROWS = 40
_ROWS_OF_A_LONG_TERM = 8
_Column = tuple[Text, list[str]]


def p_cell(p: float) -> str:
    """As a paper has it."""
    return "" if isnan(p) else "<0.001" if p < 1e-3 else numerals.number(p, 3)


class CoefficientRows(NamedTuple):
    """The numbers of one linear predictor's `columns`, which are those that the report has room for."""

    words: PredictorWords
    columns: list[int]
    table: Columns

    @property
    def is_effect(self) -> list[bool]:
        """Whether each compares rows on its own, as an intercept or a spline's column does not."""
        return [is_ratio(self.words.at.design, column) for column in self.columns]

    @property
    def ratios(self) -> list[list[str]]:
        """Each exp(coefficient) with its limits; empty where it means nothing."""
        if not self.words.ratio:
            return [[] for _ in self.columns]
        meant = self.is_effect
        written = iter(
            numerals.column_with_limits(_with_limits(exponentiated(self.table))[meant].tolist(), 1.0)
        )
        return [next(written) if own else [] for own in meant]


class Coefficients:
    """A fit's coefficients at one confidence level. Standardizing them takes one pass."""

    def __init__(self, regression: Regression, level: float) -> None:
        model = self.model = regression.estimates
        self.level, self._all = level, tested_coefficients(regression, level)
        self._regression = regression
        self._rows = {place: row for row, place in enumerate(model.equation.listed)}
        predictors = [own for own in words_for(model).predictors if own.at.columns]
        room = max(MOST_ROWS // max(len(predictors), 1), _ROWS_OF_A_LONG_TERM)
        self.predictors = []
        for own in predictors[: MOST_ROWS // room]:
            columns = self._chosen(own.at, room)
            self.predictors.append(
                CoefficientRows(own, columns, self._taken([own.at.start + c for c in columns]))
            )
        self.count = sum(len(own.at.columns) for own in predictors)

    def parts(self) -> list[Part]:
        """A table for each linear predictor, with their small print."""
        if not self.predictors:
            return [Paragraph(Message("The model has no coefficients."))]
        tables = [
            _tabular(own.words.title or Message("Coefficients"), list(self._columns(own)))
            for own in self.predictors
        ]
        remarks = list(self._remarks())
        return [*tables, Paragraph(sentences(*remarks), "aside")] if remarks else [*tables]

    def threshold_parts(self) -> list[Part]:
        """They get no test, since nothing follows from a threshold of 0."""
        if not (places := thresholds(self.model)[:MOST_ROWS]):
            return []
        table = self._taken(places)
        columns = [
            *_estimates(table),
            self._intervals(numerals.column_with_limits(_with_limits(table).tolist())),
        ]
        return [_tabular(THRESHOLDS, columns), Paragraph(THRESHOLD_REMARK, "aside")]

    def _chosen(self, at: LinearPredictor, room: int) -> list[int]:
        """A long term leaves room for the others, and so does a coefficient that a penalty set to 0."""
        if len(at.columns) <= room:
            return list(at.columns)
        estimates = self.model.equation.estimates[at.start :]
        spans = (range(at.has_intercept), *at.design.spans)
        kept = ([column for column in span if estimates[column] != 0] for span in spans)
        return [column for own in kept for column in own[:_ROWS_OF_A_LONG_TERM]][:room]

    def _taken(self, places: list[int]) -> Columns:
        rows = [self._rows[place] for place in places]
        table = {name: np.asarray(values)[rows] for name, values in self._all.items()}
        return table | quoted_rows(self._regression, places, self.level)

    def _intervals(self, cells: list[list[str]]) -> _Column:
        heading = interval_heading(self.level)
        return heading, [f"[{own[1]}, {own[2]}]" if own and own[1] != "NA" else "" for own in cells]

    @property
    def letter(self) -> str:
        """That of each coefficient's test statistic."""
        if has_penalized_tests(self.model):
            return "χ²"
        return "z" if self.model.test_df == np.inf else "t"

    def _columns(self, own: CoefficientRows) -> Iterator[_Column]:
        table, ratios = own.table, own.ratios
        yield from _estimates(table)
        if own.words.ratio and any(ratios):
            yield own.words.ratio.heading, [cells[0] if cells else "" for cells in ratios]
            yield self._intervals(ratios)
        else:
            yield self._intervals(numerals.column_with_limits(_with_limits(table).tolist()))
        yield (
            Message("Standardized β"),
            _fixed(np.where(own.is_effect & np.isfinite(table["beta"]), table["beta"], np.nan), 3),
        )
        yield Message("{letter} value", letter=self.letter), _fixed(table["statistic"], 2)
        if self.model.degrees_of_freedom:
            yield Message("df"), _fixed(table["df"], 1)
            yield Message("Critical value"), _fixed(table["critical"], 3)
        yield Message("p-value"), list(map(p_cell, table["p_value"]))

    def _remarks(self) -> Iterator[Message]:
        model, shown = self.model, self.predictors
        if left_out := self.count - sum(len(own.columns) for own in shown):
            yield Message("... and {count} more. See tidy().", count=numerals.whole(left_out))
        yield from (own.words.remark for own in shown if own.words.remark)
        if any(np.isfinite(own.table["beta"][own.is_effect]).any() for own in shown):
            if model.likelihood.is_least_squares:
                yield Message(
                    "β is the coefficient when the predictor and the response each have an SD of 1."
                )
            else:
                yield Message("β is the coefficient when the predictor has an SD of 1.")
        if not any(np.isfinite(own.table["p_value"]).any() for own in shown):
            return
        if any(own.words.ratio and any(own.is_effect) for own in shown):
            yield Message("Where a ratio is shown, the interval is the ratio's.")
        if has_penalized_tests(model):
            yield PENALIZED_TESTS
            return
        critical: Text = Message("its critical value")
        if not model.degrees_of_freedom:
            df = f"({numerals.degrees(model.test_df)})" if self.letter == "t" else ""
            value = f"{self.letter}{df} = {numerals.fixed(self._all['critical'][0], 3)}"
            critical = Message("the critical value {value}", value=value)
        yield Message(
            "A coefficient is significant at the {alpha}% level (two-sided) if |{letter}| exceeds "
            "{critical}.",
            alpha=percent(1 - self.level),
            letter=self.letter,
            critical=critical,
        )


def _with_limits(table: Columns) -> np.ndarray:
    return np.column_stack([table["estimate"], table["conf_low"], table["conf_high"]])


def _estimates(table: Columns) -> Iterator[_Column]:
    yield "", [clip(str(name)) for name in table["term"]]
    yield Message("Estimate"), numerals.column(table["estimate"], 3)
    yield (
        Message("Std. Error"),
        ["" if cell == "NA" else cell for cell in numerals.column(table["std_error"], 3)],
    )


def _fixed(values: np.ndarray, decimals: int) -> list[str]:
    return ["" if isnan(value) else numerals.fixed(value, decimals) for value in values]


def _tabular(caption: Text, columns: list[_Column]) -> Tabular:
    """A column that the model has no numbers for is left out."""
    header, cells = zip(*columns[:1], *(own for own in columns[1:] if any(own[1])), strict=True)
    return Tabular(header, list(zip(*cells, strict=True)), "<".ljust(len(header), ">"), caption)
