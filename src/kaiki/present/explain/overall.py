"""The model as a whole against the null model."""

from collections.abc import Iterator
from math import isfinite, isnan
from typing import NamedTuple

from kaiki.estimation.records import Estimates
from kaiki.inference.distributions import joint_test
from kaiki.inference.tables import f_test_p_value
from kaiki.messages import Message
from kaiki.present.document import Heading, Paragraph, Part, clip, sentences
from kaiki.present.numerals import fixed, number, p_clause


class NullTest(NamedTuple):
    """χ², or F where the dispersion is estimated."""

    symbol: str
    statistic: float
    p: float

    def __str__(self) -> str:
        return f"{self.symbol} = {number(self.statistic)}, {p_clause(self.p)}"


def null_test(model: Estimates) -> NullTest | None:
    """The test of all terms against none; None where the fall in deviance does not give one."""
    df = model.rank - model.design.intercept
    if model.likelihood.is_least_squares:
        statistic, p = model.f_statistic, f_test_p_value(model)
    elif not model.spec.penalty and not model.spec.is_robust and model.dispersion > 0:
        statistic, p = joint_test(
            (model.null_deviance - model.deviance) / model.dispersion, df, model.test_df
        )
    else:
        return None
    if isnan(p) or any(note.code == "perfect_fit" for note in model.notes):
        return None
    symbol = f"F({df:.0f}, {model.test_df:.0f})" if isfinite(model.test_df) else f"χ²({df:.0f})"
    return NullTest(symbol, statistic, p)


def overall_parts(model: Estimates) -> list[Part]:
    """How much the predictors account for, and whether that is more than chance would give."""
    said = list(_overall(model)) if model.rank > model.design.intercept else []
    return [Heading(Message("The model as a whole")), Paragraph(sentences(*said))] if said else []


def _overall(model: Estimates) -> Iterator[Message]:
    name = clip(model.design.response_label)
    if not isnan(model.r_squared):
        values: dict[str, object] = {
            "percent": fixed(100 * model.r_squared, 1),
            "name": name,
            "value": fixed(model.r_squared, 3),
        }
        if model.design.offsets:
            values["name"] = Message("{name} less the offset", name=name)
        if model.design.intercept:
            yield Message(
                "The model accounts for {percent}% of the variation in {name} (R² = {value}).", **values
            )
        else:
            yield Message(
                "The model accounts for {percent}% of the sum of squares of {name} about zero (R² = "
                "{value}). "
                "This cannot be compared with the R² of a model that has an intercept.",
                **values,
            )
        if not isnan(model.sigma) and not model.spec.roles.weights:
            yield Message(
                "A typical residual is about {sigma} in the units of {name}.",
                sigma=number(model.sigma, 3),
                name=name,
            )
    elif model.null_deviance > model.deviance:
        yield Message(
            "With the predictors, the deviance falls from {null} to {deviance}, by {percent}%.",
            null=number(model.null_deviance),
            deviance=number(model.deviance),
            percent=fixed(100 * (1 - model.deviance / model.null_deviance), 1),
        )
    if test := null_test(model):
        if test.p < 0.05:
            yield Message(
                "If the model's assumptions hold, the predictors explain more than chance would ({test}).",
                test=str(test),
            )
        else:
            yield Message(
                "The data do not show that the predictors explain more than chance would ({test}).",
                test=str(test),
            )
