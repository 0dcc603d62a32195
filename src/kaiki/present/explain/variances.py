"""What a mixed model's variances mean."""

from collections.abc import Iterator
from math import exp, isfinite

from kaiki.design.design import INTERCEPT
from kaiki.estimation.records import Estimates
from kaiki.inference.group_tables import RandomEffect, intraclass_correlations, random_effects, usual_range
from kaiki.messages import Message
from kaiki.present.document import Bullets, Heading, Part, clip, sentences
from kaiki.present.explain.phrases import measured
from kaiki.present.numerals import fixed, number
from kaiki.present.wording import words_for
from kaiki.present.wording.records import ReadAs

_MOST_EFFECTS = 12


def variance_meaning_parts(model: Estimates) -> list[Part]:
    """A few sentences for each random effect."""
    if not (effects := random_effects(model)):
        return []
    items = [sentences(*_of_effect(model, own, effects)) for own in effects[:_MOST_EFFECTS]]
    if len(effects) > _MOST_EFFECTS:
        items.append(Message("... and {count} more. See variances().", count=len(effects) - _MOST_EFFECTS))
    if model.likelihood.is_least_squares and not model.spec.roles.weights:
        within = Message(
            "Given their groups, rows differ from the fit with a standard deviation of {sd}.",
            sd=number(model.sigma, 3),
        )
        items.append(within)
    return [Heading(Message("How the groups differ")), Bullets(items)]


def _of_effect(model: Estimates, effect: RandomEffect, effects: list[RandomEffect]) -> Iterator[Message]:
    name = Message("the intercept") if effect.term == INTERCEPT else _slope_name(effect.term)
    facts = {"group": clip(effect.group), "effect": name}
    if not effect.std_dev:
        yield Message(
            "The groups of {group} differ in {effect} no more than chance would make them.", **facts
        )
        return
    yield Message(
        "Between the groups of {group}, {effect} has a standard deviation of {sd}.",
        sd=number(effect.std_dev, 3),
        **facts,
    )
    if effect.term == INTERCEPT:
        yield from _of_intercept(model, effect, sum(own.group == effect.group for own in effects) > 1)
    elif effect.term in model.names and isfinite(
        mean := model.equation.estimates[model.names.index(effect.term)]
    ):
        low, high = (number(own, 3) for own in usual_range(effect, mean))
        yield Message("In about 95% of such groups it lies between {low} and {high}.", low=low, high=high)
    for other, value in effect.correlations.items():
        if isfinite(value):
            earlier = Message("the intercept") if other == INTERCEPT else _slope_name(other)
            yield Message("Its correlation with {effect} is {value}.", effect=earlier, value=fixed(value, 2))


def _slope_name(term: str) -> Message:
    return Message("the coefficient of {name}", name=clip(term))


def _of_intercept(model: Estimates, effect: RandomEffect, has_slopes: bool) -> Iterator[Message]:
    if has_slopes:
        yield Message("That is where the columns with random slopes are 0.")
        return
    reading, limits = words_for(model).predictors[0].reading, usual_range(effect, 0.0)
    if reading.form is ReadAs.DIFFERENCE:
        margin = number(limits[1] * reading.factor, 3)
        yield Message(
            "In about 95% of such groups, {quantity} is within {margin} of a typical group's.",
            quantity=reading.quantity,
            margin=measured(margin, reading.unit),
        )
    else:
        low, high = (number(exp(min(own * reading.factor, 700)), 3) for own in limits)
        yield Message(
            "About 95% of such groups have from {low} to {high} times a typical group's value of {quantity}.",
            quantity=reading.quantity,
            low=low,
            high=high,
        )
    if isfinite(share := intraclass_correlations(model).get(effect.group, float("nan"))):
        percent = fixed(100 * share, 1)
        if model.likelihood.is_least_squares:
            yield Message(
                "These groups hold {percent}% of the variance that the predictors leave.", percent=percent
            )
        else:
            yield Message(
                "On the scale of the link, these groups hold {percent}% of the variance that the predictors "
                "leave.",
                percent=percent,
            )
