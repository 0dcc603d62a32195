"""What a penalized fit says in place of tests: the columns that it kept, and how it does on new rows."""

from collections.abc import Iterator
from math import isfinite

from kaiki.estimation.records import Estimates
from kaiki.inference.linear_predictors import linear_predictors
from kaiki.messages import Message
from kaiki.present.document import Heading, MathLines, Paragraph, Part, clip
from kaiki.present.explain.phrases import measured
from kaiki.present.numerals import fixed, number, short, whole
from kaiki.present.wording.units import response_unit


def penalized_sentences(model: Estimates, weight: float) -> Iterator[Message]:
    """`weight` is that of all the rows, or NaN."""
    yield _kept(model)
    yield from _held_out(model, weight)


def _kept(model: Estimates) -> Message:
    design, starts = model.design, [own.start for own in linear_predictors(model)]
    columns = range(design.intercept, design.width)
    kept = [clip(design.names[c]) for c in columns if any(model.equation.centred[s + c] for s in starts)]
    total = whole(len(columns))
    if not kept:
        return Message("The penalty kept none of the {total} columns.", total=total)
    if len(kept) == len(columns):
        return Message("The penalty kept every column, {total} in all.", total=total)
    return Message(
        "The penalty kept {count} of {total} columns: {names}. A column may be dropped only because a "
        "similar one was kept.",
        count=whole(len(kept)),
        total=total,
        names=kept,
    )


def _held_out(model: Estimates, weight: float) -> Iterator[Message]:
    path = model.path
    assert path
    deviance = float(path.cv_deviance[abs(path.strengths - path.strength).argmin()])
    if not isfinite(deviance):
        yield Message("How well it predicts new rows has not been measured. validate() does that.")
        return
    if model.likelihood.is_least_squares:
        unit = response_unit(model)
        yield Message(
            "On held-out rows ({folds} folds), predictions miss by about {error} (root mean square).",
            folds=path.folds,
            error=measured(number(deviance**0.5, 3), unit and unit.many),
        )
    else:
        yield Message(
            "On held-out rows ({folds} folds), the mean deviance is {deviance}.",
            folds=path.folds,
            deviance=number(deviance, 3),
        )
    if isfinite(weight) and model.null_deviance > 0:
        share = 1 - deviance * weight / model.null_deviance
        percent = fixed(100 * share, 1)
        if share <= 0:
            yield Message("That is no better than a model with no predictors.")
        elif model.likelihood.is_least_squares:
            yield Message(
                "So it accounts for about {percent}% of the variation in new rows.", percent=percent
            )
        else:
            yield Message("That is {percent}% below the deviance with no predictors.", percent=percent)
    yield Message("The same folds chose the penalty's strength, which flatters it a little.")


def steps(model: Estimates) -> Iterator[Part]:
    """What is minimized. There are no standard errors to work out."""
    assert model.path and model.spec.penalty
    yield Heading(model.spec.penalty.title)
    yield Paragraph(
        Message(
            "The coefficients b minimize the deviance D plus a penalty on their sizes, each measured in its "
            "column's standard deviation s. λ is the strength, and α is 1 for the lasso and 0 for ridge. The "
            "estimates are biased toward 0, so they have no standard errors or tests."
        )
    )
    yield MathLines(["D / (2 Σ w) + λ Σ (α |s b| + (1 − α) (s b)² / 2)", f"λ = {short(model.path.strength)}"])
