"""The model as a whole against the null model."""

from collections.abc import Iterator
from math import isnan, nan

from kaiki.estimation.records import Estimates
from kaiki.inference.overall import null_test
from kaiki.inference.quoted import quoted_level
from kaiki.messages import Message
from kaiki.present.document import Heading, Paragraph, Part, clip, sentences
from kaiki.present.explain.penalized import penalized_sentences
from kaiki.present.explain.phrases import measured
from kaiki.present.numerals import fixed, number
from kaiki.present.summary import null_test_text
from kaiki.present.wording import words_for
from kaiki.present.wording.units import response_unit


def overall_parts(model: Estimates, weight: float = nan) -> list[Part]:
    """How much the predictors account for, and whether that is more than chance would give."""
    said = list(overall_sentences(model, weight))
    return [Heading(Message("The model as a whole")), Paragraph(sentences(*said))] if said else []


def overall_sentences(model: Estimates, weight: float) -> Iterator[Message]:
    """`weight` is that of all the rows, if they are at hand."""
    if model.path:
        yield from penalized_sentences(model, weight)
    elif model.rank > model.null_rank:
        yield from _explained(model)
        yield from _against_chance(model)
    if _was_selected(model):
        yield Message(
            "The terms were selected on these same rows, "
            "so the p-values are optimistic and the intervals too narrow."
        )


def _was_selected(model: Estimates) -> bool:
    return any(note.code == "selected" for note in model.notes)


def _explained(model: Estimates) -> Iterator[Message]:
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
        if model.design.absorbs and model.df_model and not isnan(model.within_r_squared):
            yield Message(
                "That includes the groups' effects. Of the variation that they leave, the predictors account "
                "for {percent}% (within R² = {value}).",
                percent=fixed(100 * model.within_r_squared, 1),
                value=fixed(model.within_r_squared, 3),
            )
        if not isnan(model.sigma) and not model.spec.roles.weights:
            unit = response_unit(model)
            sigma = measured(number(model.sigma, 3), unit and unit.many)
            yield Message("A typical residual is about {sigma}.", sigma=sigma)
    elif model.null_deviance > model.deviance and words_for(model).probability:
        yield Message(
            "With the predictors, the log-likelihood rises from {null} to {loglik} (McFadden's pseudo-R² = "
            "{value}).",
            null=fixed(model.null_deviance / -2),
            loglik=fixed(model.deviance / -2),
            value=fixed(1 - model.deviance / model.null_deviance, 3),
        )
    elif model.null_deviance > model.deviance:
        fall = {
            "null": number(model.null_deviance),
            "deviance": number(model.deviance),
            "percent": fixed(100 * (1 - model.deviance / model.null_deviance), 1),
        }
        if model.design.absorbs:
            yield Message(
                "With the groups' effects and any predictors, the deviance falls from {null} to {deviance}, "
                "by {percent}%.",
                **fall,
            )
        else:
            yield Message(
                "With the predictors, the deviance falls from {null} to {deviance}, by {percent}%.", **fall
            )


def _against_chance(model: Estimates) -> Iterator[Message]:
    """Terms that were selected pass this test even where they are noise."""
    if not _was_selected(model) and (test := null_test(model)):
        if test.p < 1 - quoted_level():
            yield Message(
                "If the model's assumptions hold, the predictors explain more than chance would ({test}).",
                test=null_test_text(test),
            )
        else:
            yield Message(
                "The data do not show that the predictors explain more than chance would ({test}).",
                test=null_test_text(test),
            )
