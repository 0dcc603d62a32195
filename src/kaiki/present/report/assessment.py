"""How well the model does: its numbers, its analysis of variance, and its tests."""

from collections.abc import Iterator, Mapping
from math import isfinite, isnan

from kaiki.estimation.records import Estimates
from kaiki.inference.overall import NullTest, null_test
from kaiki.inference.penalized_tests import has_penalized_tests
from kaiki.inference.significance import critical_statistic, fitted_correlation, variation
from kaiki.messages import Message
from kaiki.present import numerals, summary
from kaiki.present.confidence import percent
from kaiki.present.document import Heading, Pairs, Paragraph, Part, Tabular, Text, clip, sentences
from kaiki.present.report.estimates import p_cell


def overall_test(model: Estimates) -> NullTest | None:
    """None for a model without terms or without tests."""
    return null_test(model) if model.spec.has_tests and model.rank > model.null_rank else None


def tests_by_deviance(model: Estimates) -> bool:
    """Whether a term's test compares two fits, and so may disagree with its coefficient's Wald test."""
    return not (model.likelihood.is_least_squares or model.spec.is_robust or model.is_mixed)


def assessment_parts(model: Estimates, terms: Mapping[str, NullTest], level: float) -> list[Part]:
    """`terms` has the tests of single terms."""
    overall, split = overall_test(model), list(_variation(model, level))
    tests: list[tuple[Text, NullTest]] = [(clip(name), test) for name, test in terms.items()]
    if overall and (not split or model.spec.is_robust):
        tests.insert(0, (Message("All terms together"), overall))
    parts: list[Part] = [Heading(Message("How well the model fits")), *_numbers(model), *split]
    if tests:
        header = ["", Message("Df"), *_test_headings(tests[0][1], level)]
        rows = [[name, _degrees(test), *_test_cells(test, level)] for name, test in tests]
        caption = (
            Message("Tests of terms (type {type})", type=2) if terms else Message("The test of the model")
        )
        parts.append(Tabular(header, rows, "<>>>>", caption))
    if overall or tests:
        remarks = [Message("A statistic above its critical value is significant.")]
        if terms and tests_by_deviance(model) and not has_penalized_tests(model):
            remarks.append(
                Message(
                    "A term's test compares likelihoods, so it can differ from its coefficient's Wald test."
                )
            )
        parts.append(Paragraph(sentences(*remarks), "aside"))
    return parts


def _numbers(model: Estimates) -> list[Part]:
    """The summary's numbers, with the correlation before them."""
    parts = summary.number_parts(model)
    if isnan(r := fitted_correlation(model)):
        return parts
    name = Message("Correlation r") if model.design.width == 2 else Message("Multiple correlation R")
    return [
        Pairs([(name, numerals.fixed(r, 4)), *own.rows]) if isinstance(own, Pairs) else own for own in parts
    ]


def _variation(model: Estimates, level: float) -> Iterator[Tabular]:
    """A robust test is no ratio of these amounts, so it does not stand beside them."""
    if not (shares := variation(model)):
        return
    is_linear, test = model.likelihood.is_least_squares, None if model.spec.is_robust else overall_test(model)
    header: list[Text] = [
        Message("Source"),
        Message("Sum Sq") if is_linear else Message("Deviance"),
        Message("Df"),
    ]
    total = Message("Total") if model.design.intercept else Message("Total, about zero")
    names = Message("Regression"), Message("Residual"), total
    rows: list[list[Text]] = [
        [name, amount, numerals.whole(own.df)]
        for name, amount, own in zip(
            names, numerals.column(own.amount for own in shares), shares, strict=True
        )
    ]
    if is_linear:
        header.append(Message("Mean square"))
        for row, cell in zip(rows, numerals.column(own.mean for own in shares[:2]), strict=False):
            row.append(cell)
    if test:
        header += _test_headings(test, level)
        rows[0] += _test_cells(test, level)
    caption = Message("Analysis of variance") if is_linear else Message("Analysis of deviance")
    yield Tabular(
        header, [row + [""] * (len(header) - len(row)) for row in rows], "<".ljust(len(header), ">"), caption
    )


def _degrees(test: NullTest) -> str:
    return ", ".join(numerals.degrees(df) for df in (test.df, test.denominator_df) if isfinite(df))


def _test_headings(test: NullTest, level: float) -> list[Text]:
    return [
        Message("{letter} value", letter="F" if isfinite(test.denominator_df) else "χ²"),
        Message("Critical value ({alpha}%)", alpha=percent(1 - level)),
        Message("p-value"),
    ]


def _test_cells(test: NullTest, level: float) -> list[Text]:
    return [numerals.number(test.statistic), numerals.number(critical_statistic(test, level)), p_cell(test.p)]
