"""Each variable's coefficients as sentences: comparisons between rows, never causes."""

from collections.abc import Iterator
from math import isinf, isnan, log

from kaiki.estimation.records import Estimates, Regression
from kaiki.formula.syntax import label
from kaiki.inference.interpretation import (
    AverageEffect,
    ChangeKind,
    Comparison,
    EstimatedComparison,
    IntervalEstimate,
    VariableEffects,
    interpret,
    log_base,
    means_at_intercept,
)
from kaiki.likelihoods.links import Scale
from kaiki.messages import Message
from kaiki.present import numerals
from kaiki.present.document import Bullets, Heading, Paragraph, Part, clip, sentences
from kaiki.present.explain.equation import exposure
from kaiki.present.naming import event_name, mean_name
from kaiki.present.numerals import number, short, whole


def meaning_parts(regression: Regression) -> list[Part]:
    """A sentence or two for each comparison, and how to take them."""
    model, found = regression.estimates, interpret(regression)
    items = [item for variable in found.variables for item in _variable(model, variable)]
    if found.left_out:
        count = whole(found.left_out)
        items.append(
            Message(
                "There {count:is|are} {count} more {count:variable|variables}. See tidy() and effects().",
                count=count,
            )
        )
    items += [item for mean in means_at_intercept(model) for item in _intercept(model, mean)]
    if not items:
        return []
    parts: list[Part] = [Heading(Message("What the coefficients say")), Bullets(items)]
    if found.variables:
        several = len(found.variables) > 1
        parts.append(Paragraph(sentences(*_how_to_read(model, several, found.sampled))))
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


def _variable(model: Estimates, variable: VariableEffects) -> Iterator[Message]:
    name = clip(variable.name)
    if not variable.through:
        yield from (_by_coefficient(model, name, estimated) for estimated in variable.comparisons)
        if variable.levels_left_out:
            yield Message(
                "{name} has {count} more {count:level|levels}. See tidy().",
                name=name,
                count=whole(variable.levels_left_out),
            )
        return
    opening = Message(
        "{name} enters the model through {terms}, so no single coefficient gives a comparison for it.",
        name=name,
        terms=[clip(term) for term in variable.through],
    )
    averages = [_by_average(model, name, c.comparison, c.average) for c in variable.comparisons if c.average]
    first, *others = averages or [
        Message("No average is given here, as it has many levels or cannot be estimated. See effects().")
    ]
    yield sentences(opening, first)
    yield from others


def _by_coefficient(model: Estimates, name: str, estimated: EstimatedComparison) -> Message:
    assert estimated.change
    where, change = _where(estimated.comparison), estimated.change
    if estimated.is_confounded:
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
        _average(model, name, estimated.comparison, estimated.average) if estimated.average else None,
    )


def _by_average(model: Estimates, name: str, comparison: Comparison, average: AverageEffect) -> Message:
    if comparison.kind is not ChangeKind.LEVEL:
        return _average(model, name, comparison, average)
    where, results = _where(comparison), (_difference_in_mean(model, own) for own in average.by_category)
    return sentences(
        *(Message("{where}, {result}, on average over the rows.", where=where, result=r) for r in results)
    )


def _average(model: Estimates, name: str, comparison: Comparison, average: AverageEffect) -> Message:
    results = (
        _difference_in_mean(model, own)
        if comparison.kind is ChangeKind.LEVEL
        else _slope(model, name, own, _amount(average.per, comparison.kind))
        for own in average.by_category
    )
    return sentences(*(Message("Averaged over the rows, {result}.", result=result) for result in results))


def _slope(model: Estimates, name: str, average: IntervalEstimate, per: Message) -> Message:
    slope, low, high = numerals.with_limits(_in_points(model, average))
    slope = slope if slope.startswith("-") else f"+{slope}"
    result = Message(
        "{mean} has a slope of {slope} per {amount} of {name}",
        mean=mean_name(model),
        slope=_points(slope) if model.likelihood.models_events else slope,
        amount=per,
        name=name,
    )
    return _with_interval(result, low, high)


def _amount(size: float, kind: ChangeKind) -> Message:
    count = whole(size) if size >= 1 else short(size)
    if kind is ChangeKind.DAYS:
        return Message("1 day") if size == 1 else Message("{count} {count:day|days}", count=count)
    return Message("1 unit") if size == 1 else Message("{count} {count:unit|units}", count=count)


def _where(comparison: Comparison) -> Message:
    name, size = clip(comparison.name), comparison.size
    match comparison.kind:
        case ChangeKind.LEVEL:
            levels = {"level": clip(comparison.level), "baseline": clip(comparison.baseline)}
            return Message('Where {name} is "{level}" rather than "{baseline}"', name=name, **levels)
        case ChangeKind.UNITS:
            return Message(
                "Where {name} is {amount} higher", name=name, amount=_amount(size, ChangeKind.UNITS)
            )
        case ChangeKind.DAYS:
            return Message("Where {name} is {amount} later", name=name, amount=_amount(size, ChangeKind.DAYS))
        case ChangeKind.TIMES if size == 2:
            return Message("Where {name} is twice as high", name=name)
        case ChangeKind.TIMES:
            return Message("Where {name} is {percent}% higher", name=name, percent=short(100 * (size - 1)))
        case ChangeKind.STANDARD_DEVIATION:
            return Message("Where {name} is one standard deviation ({sd}) higher", name=name, sd=short(size))


def _result(model: Estimates, change: IntervalEstimate) -> Message:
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


def _multiplied(quantity: Message, change: IntervalEstimate) -> Message:
    ratio, low, high = numerals.with_limits(change.exp(), null=1)
    return _with_interval(
        Message("{quantity} is multiplied by {ratio}", quantity=quantity, ratio=ratio), low, high
    )


def _difference_in_mean(model: Estimates, change: IntervalEstimate) -> Message:
    unit = Message("percentage points") if model.likelihood.models_events else None
    return _difference(mean_name(model), _in_points(model, change), unit)


def _difference(quantity: Message, change: IntervalEstimate, unit: Message | None = None) -> Message:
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


def _in_points(model: Estimates, change: IntervalEstimate) -> IntervalEstimate:
    return change.times(100) if model.likelihood.models_events else change


def _points(size: str) -> Message:
    return Message("{size} {unit}", size=size, unit=Message("percentage points"))


def _intercept(model: Estimates, mean: float) -> Iterator[Message]:
    design = model.design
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
