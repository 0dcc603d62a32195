"""The working from the covariance to one coefficient's test and interval, for any model."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from kaiki.data.table import Array
from kaiki.estimation.records import Estimates
from kaiki.inference.overall import NullTest
from kaiki.inference.penalized_tests import has_penalized_tests
from kaiki.inference.quoted import quoted_level
from kaiki.inference.significance import critical_statistic
from kaiki.inference.tables import wald_critical_value, wald_rows
from kaiki.messages import Message
from kaiki.present import numerals
from kaiki.present.coefficients import is_ratio
from kaiki.present.confidence import interval_heading, percent
from kaiki.present.document import Heading, MathLines, Paragraph, Part, Tabular, Text, clip
from kaiki.present.naming import newey_west
from kaiki.present.numerals import number, p_clause, short, whole
from kaiki.present.wording import words_for
from kaiki.present.wording.records import PredictorWords

#: The most columns of a matrix that is written out.
MOST_IN_A_MATRIX = 7
_MEATS = {
    "HC2": ["M = Σ s s′ / (1 − h)"],
    "HC3": ["M = Σ s s′ / (1 − h)²"],
    "HAC": ["M = Σ (1 − |i − j| / (L + 1)) sᵢ sⱼ′"],
    "two-way": ["M = G₁ / (G₁ − 1) M₁ + G₂ / (G₂ − 1) M₂ − G₁₂ / (G₁₂ − 1) M₁₂"],
}


def matrix_table(
    caption: Text, rows: Sequence[str], columns: Sequence[Text], matrix: Array, digits: int = 5
) -> Tabular:
    """A matrix with its rows and columns named."""
    body = [
        [name, *(short(value, digits) for value in row)]
        for name, row in zip(rows, matrix.tolist(), strict=True)
    ]
    return Tabular(["", *columns], body, "<" + ">" * len(columns), caption)


def column_names(model: Estimates, columns: list[int]) -> list[str]:
    """Names short enough to head a matrix. A parameter that is not reported is a logarithm."""
    listed = set(model.equation.listed)
    return [clip(model.names[c], 30) if c in listed else f"log({model.names[c]})" for c in columns]


def bracketed(value: float, digits: int = 5) -> str:
    """A number that can follow an operator."""
    return f"({short(value, digits)})" if value < 0 else short(value, digits)


def product_symbol(model: Estimates, right: str, left: str = "X") -> str:
    """`left`′W times `right`. Only least squares without weights has no W."""
    is_plain = model.likelihood.is_least_squares and not model.spec.roles.weights
    return f"{left}′{right}" if is_plain else f"{left}′W{right}"


def error_steps(model: Estimates, bread: str, information: Iterable[Part]) -> Iterator[Part]:
    """`information` leads to the model's own V, or to the `bread` of a sandwich. Nothing, with no errors."""
    known = model.standard_errors > 0
    known[: model.design.absorbs] = False
    order = dict.fromkeys([*model.equation.listed, *range(len(known))])
    columns = [column for column in order if known[column]]
    if not columns or model.uncentred_covariance is None:
        return
    yield Heading(Message("Standard errors, tests and intervals"))
    yield from information
    if model.spec.is_robust:
        yield from _sandwich(model, bread)
    if 1 < len(known) - model.design.absorbs <= MOST_IN_A_MATRIX:
        names = column_names(model, columns)
        matrix = model.uncentred_covariance.of_columns(np.array(columns)).matrix()
        yield matrix_table(Message("Covariance matrix of the coefficients, V"), names, names, matrix)
    tested = [
        (own, c) for own in words_for(model).predictors for c in own.at.columns if known[own.at.start + c]
    ]
    slopes = [(own, column) for own, column in tested if column >= own.at.design.intercept]
    if tested:
        yield from _example(model, *(slopes or tested)[0])


def _sandwich(model: Estimates, bread: str) -> Iterator[Part]:
    roles = model.spec.roles
    if roles.time:
        meat = Message("the scores s of rows that are up to L places apart in time")
    elif roles.second_cluster:
        meat = Message(
            "the scores summed within each of the G clusters: of {first} for M₁, of {second} for M₂, "
            "and of their "
            "combinations for M₁₂",
            first=clip(roles.clusters[0]),
            second=clip(roles.clusters[1]),
        )
    elif model.clusters:
        meat = Message("the scores summed within each of the {count} clusters", count=whole(model.clusters))
    else:
        meat = Message("each row's score")
    yield Paragraph(
        Message(
            "The coefficients' covariance V is a sandwich ({kind}), which does not rely on the model's "
            "variance. "
            "M adds up the squares and products of {meat}.",
            kind=newey_west(model) if roles.time else model.spec.vcov,
            meat=meat,
        )
    )
    factors = ["G / (G − 1) "] if len(roles.clusters) == 1 else []
    if model.spec.vcov == "HC1":
        factors.append("(n − 1) / (n − p) " if model.clusters else "n / (n − p) ")
    lines = _MEATS.get("two-way" if roles.second_cluster else model.spec.vcov, [])
    yield MathLines([*lines, f"V = {'× '.join(factors)}{bread}⁻¹ M {bread}⁻¹"])
    if model.clusters and model.design.absorbs:
        yield Paragraph(
            Message("Here p counts only one effect of a factor whose groups lie within the clusters.")
        )


def _example(model: Estimates, predictor: PredictorWords, column: int) -> Iterator[Part]:
    place = predictor.at.start + column
    row = {name: float(values[0]) for name, values in wald_rows(model, [place], quoted_level()).items()}
    b, error, low, high = (short(row[name], 5) for name in ("estimate", "std_error", "conf_low", "conf_high"))
    normal, df = model.test_df == np.inf, numerals.degrees(row["df"]) if "df" in row else whole(model.test_df)
    reference = (
        Message("the standard normal distribution")
        if normal
        else Message("the t distribution on {df} {df:degree|degrees} of freedom", df=df)
    )
    yield Paragraph(
        Message(
            "A standard error is the square root of a diagonal entry of V. The Wald statistic is the "
            "estimate over "
            "its standard error, and is compared with {reference}. For {name}:",
            reference=reference,
            name=clip(model.names[place]),
        )
    )
    critical = wald_critical_value(row.get("df", model.test_df), quoted_level())
    margin = f"{b} ± {number(critical)} × {error}"
    statistic = f"{b} / {error} = {number(row['statistic'])}, {p_clause(row['p_value'])}"
    yield MathLines(
        [
            f"SE = √{short(row['std_error'] ** 2, 5)} = {error}",
            f"{'z' if normal else 't'} = {statistic}",
            _named(interval_heading(quoted_level()), f"{margin} = [{low}, {high}]"),
        ]
    )
    if has_penalized_tests(model):
        yield Paragraph(Message("The findings do not rest on this test, but on the penalized likelihood."))
    else:
        yield _decision("|z|" if normal else "|t|", abs(row["statistic"]), critical)
    if (ratio := predictor.ratio) and is_ratio(predictor.at.design, column):
        yield from _ratio(ratio.heading, [row["estimate"], row["conf_low"], row["conf_high"]])


def null_decision(test: NullTest) -> Paragraph:
    """The overall test against its critical value."""
    return _decision(
        "χ²" if test.denominator_df == np.inf else "F",
        test.statistic,
        critical_statistic(test, quoted_level()),
    )


def _decision(symbol: str, statistic: float, critical: float) -> Paragraph:
    values = {"symbol": symbol, "statistic": number(statistic), "critical": number(critical)}
    values["alpha"] = percent(1 - quoted_level())
    if statistic > critical:
        return Paragraph(
            Message(
                "The critical value at the {alpha}% level is {critical}. {symbol} = {statistic} is beyond "
                "it, so the null hypothesis is rejected.",
                **values,
            )
        )
    return Paragraph(
        Message(
            "The critical value at the {alpha}% level is {critical}. {symbol} = {statistic} is not beyond "
            "it, so the null hypothesis is not rejected.",
            **values,
        )
    )


def _ratio(name: Message, logs: list[float]) -> Iterator[Part]:
    with np.errstate(over="ignore"):
        ratio, low, high = numerals.with_limits(np.exp(logs).tolist(), null=1)
    middle, lower, upper = (f"exp({short(value, 5)})" for value in logs)
    yield Paragraph(
        Message("exp() turns the estimate into a ratio, and each limit into a limit of that ratio.")
    )
    yield MathLines(
        [
            _named(name, f"{middle} = {ratio}"),
            _named(interval_heading(quoted_level()), f"[{lower}, {upper}] = [{low}, {high}]"),
        ]
    )


def _named(name: Message, value: str) -> Message:
    return Message("{name} = {value}", name=name, value=value)
