"""Each variable's coefficients as sentences: comparisons between rows, never causes."""

from collections.abc import Iterator
from math import isfinite, isinf, isnan, log

import numpy as np

from kaiki.estimation.records import Estimates, Regression
from kaiki.formula.syntax import label
from kaiki.likelihoods.links import Scale
from kaiki.messages import Message
from kaiki.present import numerals
from kaiki.present.document import Bullets, Heading, Paragraph, Part, clip, sentences
from kaiki.present.explain.equation import exposure
from kaiki.present.explain.readings import (
    Comparison,
    Interval,
    Move,
    Reading,
    Subject,
    log_base,
    subjects_of,
)
from kaiki.present.naming import event_name, mean_name
from kaiki.present.numerals import number, short, whole


def meaning_parts(regression: Regression) -> list[Part]:
    """A sentence or two for each comparison, and how to take them."""
    model, subjects = regression.estimates, subjects_of(regression)
    items = [item for subject in subjects.shown for item in _subject(model, subject)]
    if subjects.left_out:
        count = whole(subjects.left_out)
        items.append(Message("There are {count} more variables. See tidy() and effects().", count=count))
    items += _intercept(model)
    if not items:
        return []
    parts: list[Part] = [Heading(Message("What the coefficients say")), Bullets(items)]
    if subjects.shown:
        several = len(subjects.shown) > 1
        parts.append(Paragraph(sentences(*_how_to_read(model, several, subjects.sampled))))
    return parts


def _how_to_read(model: Estimates, several: bool, sampled: int | None) -> Iterator[Message]:
    if several:
        yield Message("Each comparison holds the other variables fixed.")
    yield Message("These are associations in the data. By themselves they do not show cause and effect.")
    if model.likelihood.models_events and model.likelihood.link.scale is Scale.LOG_ODDS:
        yield Message(
            "The odds are p / (1 − p) for a probability p, so a ratio of odds is not a ratio of "
            "probabilities."
        )
    if model.likelihood.models_events and model.likelihood.link.scale is Scale.LATENT:
        yield Message(
            "In a probit model the event occurs when an unseen propensity, η plus standard normal noise, is "
            "above 0. The coefficients are in standard deviations of that noise."
        )
    if sampled:
        yield Message(
            "The averages are over a sample of {count} rows from all over the data. effects() uses every "
            "row.",
            count=whole(sampled),
        )


def _subject(model: Estimates, subject: Subject) -> Iterator[Message]:
    name = clip(subject.name)
    if not subject.through:
        yield from (_by_coefficient(model, name, reading) for reading in subject.readings)
        if subject.levels_left_out:
            yield Message(
                "{name} has {count} more levels. See tidy().", name=name, count=whole(subject.levels_left_out)
            )
        return
    opening = Message(
        "{name} enters the model through {terms}, so no single coefficient gives a comparison for it.",
        name=name,
        terms=[clip(term) for term in subject.through],
    )
    first, *others = [_by_average(model, name, reading) for reading in subject.readings] or [
        Message("No average is given here, as it has many levels or cannot be estimated. See effects().")
    ]
    yield sentences(opening, first)
    yield from others


def _by_coefficient(model: Estimates, name: str, reading: Reading) -> Message:
    assert reading.change
    where, change = _where(reading.comparison), reading.change
    if reading.entangled:
        return Message(
            "{where}, the data cannot tell this difference apart from those of other terms.", where=where
        )
    if isnan(change.estimate):
        return Message(
            "{where}, there is no finite estimate: separation leaves even its sign open.", where=where
        )
    if isinf(change.estimate):
        way = Message("upward") if change.estimate > 0 else Message("downward")
        return Message(
            "{where}, there is no finite estimate: separation drives it {way} without limit.",
            where=where,
            way=way,
        )
    unsure = Message("The interval allows either direction.")
    return sentences(
        Message("{where}, {result}.", where=where, result=_result(model, change)),
        unsure if change.low < 0 < change.high else None,
        _average(model, name, reading) if reading.average else None,
    )


def _by_average(model: Estimates, name: str, reading: Reading) -> Message:
    assert reading.average
    if reading.comparison.move is not Move.LEVEL:
        return _average(model, name, reading)
    result = _difference_in_mean(model, reading.average)
    return Message(
        "{where}, {result}, on average over the rows.", where=_where(reading.comparison), result=result
    )


def _average(model: Estimates, name: str, reading: Reading) -> Message:
    assert reading.average
    if reading.comparison.move is Move.LEVEL:
        return Message(
            "Averaged over the rows, {result}.", result=_difference_in_mean(model, reading.average)
        )
    slope, low, high = numerals.with_limits(_in_points(model, reading.average))
    slope = slope if slope.startswith("-") else f"+{slope}"
    per = _amount(reading.per, reading.comparison.move)
    result = Message(
        "{mean} has a slope of {slope} per {amount} of {name}",
        mean=mean_name(model),
        slope=_points(slope) if model.likelihood.models_events else slope,
        amount=per,
        name=name,
    )
    return Message("Averaged over the rows, {result}.", result=_with_interval(result, low, high))


def _amount(size: float, move: Move) -> Message:
    count = whole(size) if size >= 1 else short(size)
    if move is Move.DAYS:
        return Message("1 day") if size == 1 else Message("{count} days", count=count)
    return Message("1 unit") if size == 1 else Message("{count} units", count=count)


def _where(comparison: Comparison) -> Message:
    name, size = clip(comparison.name), comparison.size
    match comparison.move:
        case Move.LEVEL:
            levels = {"level": clip(comparison.level), "baseline": clip(comparison.baseline)}
            return Message('Where {name} is "{level}" rather than "{baseline}"', name=name, **levels)
        case Move.UNITS:
            return Message("Where {name} is {amount} higher", name=name, amount=_amount(size, Move.UNITS))
        case Move.DAYS:
            return Message("Where {name} is {amount} later", name=name, amount=_amount(size, Move.DAYS))
        case Move.TIMES if size == 2:
            return Message("Where {name} is twice as high", name=name)
        case Move.TIMES:
            return Message("Where {name} is {percent}% higher", name=name, percent=short(100 * (size - 1)))
        case Move.STANDARD_DEVIATION:
            return Message("Where {name} is one standard deviation ({sd}) higher", name=name, sd=short(size))


def _result(model: Estimates, change: Interval) -> Message:
    """What a change in η means under the model's link."""
    scale, binomial = model.likelihood.link.scale, model.likelihood.models_events
    if model.likelihood.is_least_squares and (logarithm := log_base(model.design.response)):
        inner, base = logarithm
        mean = Message("the geometric mean of {name}", name=clip(label(inner)))
        return _multiplied(mean, change.times(log(base)))
    if scale is Scale.MEAN:
        return _difference_in_mean(model, change)
    if scale is Scale.LOG_MEAN:
        return _multiplied(_rate_name(model), change)
    if binomial and scale is Scale.LOG_ODDS:
        ratio, low, high = numerals.with_limits(change.exp(), null=1)
        result = Message(
            "the odds of {event} are multiplied by {ratio}", event=event_name(model), ratio=ratio
        )
        return _with_interval(result, low, high)
    if binomial and scale is Scale.LOG_HAZARD:
        return _multiplied(Message("the hazard −log(1 − p) of {event}", event=event_name(model)), change)
    if binomial and scale is Scale.LATENT:
        propensity = Message("the latent propensity toward {event}", event=event_name(model))
        return _difference(propensity, change, Message("standard deviations"))
    return _difference(Message("the linear predictor η"), change)


def _rate_name(model: Estimates) -> Message:
    if per := exposure(model):
        return Message(
            "the rate of {name} per unit of {exposure}", name=clip(model.design.response_label), exposure=per
        )
    return mean_name(model)


def _multiplied(quantity: Message, change: Interval) -> Message:
    ratio, low, high = numerals.with_limits(change.exp(), null=1)
    return _with_interval(
        Message("{quantity} is multiplied by {ratio}", quantity=quantity, ratio=ratio), low, high
    )


def _difference_in_mean(model: Estimates, change: Interval) -> Message:
    unit = Message("percentage points") if model.likelihood.models_events else None
    return _difference(mean_name(model), _in_points(model, change), unit)


def _difference(quantity: Message, change: Interval, unit: Message | None = None) -> Message:
    estimate, low, high = numerals.with_limits(change)
    size = estimate.removeprefix("-")
    amount = Message("{size} {unit}", size=size, unit=unit) if unit else Message("{size}", size=size)
    if change.estimate < 0:
        result = Message("{quantity} is {amount} lower", quantity=quantity, amount=amount)
    else:
        result = Message("{quantity} is {amount} higher", quantity=quantity, amount=amount)
    if low == "NA":
        return result
    # The limits are signed, so the estimate that they surround is given with its sign too.
    values = {"result": result, "difference": estimate, "low": low, "high": high}
    return Message("{result} (difference {difference}, 95% CI {low} to {high})", **values)


def _with_interval(result: Message, low: str, high: str) -> Message:
    return (
        result
        if low == "NA"
        else Message("{result} (95% CI {low} to {high})", result=result, low=low, high=high)
    )


def _in_points(model: Estimates, change: Interval) -> Interval:
    return change.times(100) if model.likelihood.models_events else change


def _points(size: str) -> Message:
    return Message("{size} {unit}", size=size, unit=Message("percentage points"))


def _intercept(model: Estimates) -> Iterator[Message]:
    """Nothing, unless the intercept gives a valid mean that does not depend on which column was aliased."""
    design, (low, high) = model.design, model.likelihood.eta_range
    eta = model.equation.estimates[0] if design.intercept else np.nan
    if model.equation.undetermined or not low < eta < high:
        return
    with np.errstate(over="ignore"):
        mean = float(model.likelihood.link.inverse(np.array([eta]))[0])
    if not isfinite(mean):
        return
    shown = numerals.with_limits([mean], null=1)[0] if model.likelihood.models_events else number(mean)
    values = {"quantity": _rate_name(model), "value": shown}
    if not design.terms and (not design.offsets or exposure(model)):
        yield Message("With no predictors, {quantity} is {value}.", **values)
    elif all(variable.levels for variable in design.variables) and (not design.offsets or exposure(model)):
        yield Message(
            "With every factor at its baseline, {quantity} is {value}, from the intercept.", **values
        )
    elif design.width == 2 and not design.offsets:
        yield Message(
            "Where {name} is 0, {quantity} is {value}, from the intercept. That point may lie far outside "
            "the data.",
            name=clip(design.names[1]),
            **values,
        )
    else:
        yield Message(
            "Where every other term of the equation is 0, {quantity} is {value}, from the intercept. "
            "That point may lie far outside the data.",
            **values,
        )
