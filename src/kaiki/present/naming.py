"""What a model, its event and its ratios are rightly called."""

from typing import NamedTuple

from kaiki.design.design import INTERCEPT
from kaiki.estimation.records import Estimates
from kaiki.formula.syntax import Call, is_call, label
from kaiki.likelihoods.links import Scale
from kaiki.messages import Message
from kaiki.present.document import Text, clip


class MeasureName(NamedTuple):
    """What an estimate is called on its own, and after a word such as "Crude"."""

    heading: Message
    within_phrase: Message


COEFFICIENT = MeasureName(Message("Coefficient"), Message("coefficient"))
ODDS_RATIO = MeasureName(Message("Odds ratio"), Message("odds ratio"))


def model_title(model: Estimates) -> Message:
    """The usual name of the model."""
    is_linear = model.likelihood.is_least_squares
    if model.is_mixed:
        return Message("Linear mixed model") if is_linear else Message("Generalized linear mixed model")
    if model.design.absorbs and is_linear:
        return Message("Linear fixed-effects model")
    return (
        Message("Generalized linear fixed-effects model") if model.design.absorbs else model.likelihood.title
    )


def newey_west(model: Estimates) -> Message:
    """HAC errors. Fits on different rows that were pooled may have had different lags."""
    column = clip(model.spec.roles.time or "")
    for note in model.notes:
        if note.code == "hac":
            lags = note.message.values["count"]
            return Message("Newey–West, with {count} {count:lag|lags} of {column}", count=lags, column=column)
    return Message("Newey–West, in the order of {column}", column=column)


def effect_name(group: str, term: str) -> str:
    """A random effect, as in `x | school`. An intercept goes by its grouping's name."""
    return clip(group) if term == INTERCEPT else f"{clip(term)} | {clip(group)}"


def predicts_risk(model: Estimates) -> bool:
    """Whether the mean is the probability of an event. So it is in a model of counts that are all 0 or 1."""
    return model.likelihood.models_events or (model.likelihood.models_counts and bool(model.outcomes))


def ratio_name(model: Estimates) -> MeasureName | None:
    """What exp(coefficient) is in the main formula, if it is anything."""
    likelihood = model.likelihood
    if likelihood.link.scale is Scale.LOG_ODDS and (likelihood.models_events or likelihood.models_categories):
        return ODDS_RATIO
    if likelihood.link.scale is not Scale.LOG_MEAN:
        return None
    if predicts_risk(model):
        return MeasureName(Message("Risk ratio"), Message("risk ratio"))
    if likelihood.models_counts:
        return MeasureName(Message("Rate ratio"), Message("rate ratio"))
    return MeasureName(Message("Ratio of means"), Message("ratio of means"))


def plain_event(model: Estimates) -> Text | None:
    """The event of a model of risks; None if its response may be a proportion."""
    response, name = model.design.response, clip(model.design.response_label)
    if model.outcomes:
        return level_name(name, model.outcomes[1]) if model.likelihood.models_events else f"{name} = 1"
    if isinstance(response, Call) and is_call(response, "cbind"):
        return clip(label(response.arguments[0]))
    # Without weights, a binomial response other than 0 or 1 would have been noted.
    whole_counts = model.likelihood.discrete and all(n.code != "fractional_counts" for n in model.notes)
    return f"{name} = 1" if whole_counts and not model.spec.roles.weights else None


def event_name(model: Estimates) -> Text:
    """The event of a model of risks, for a sentence."""
    return plain_event(model) or Message("the event in {name}", name=clip(model.design.response_label))


def mean_name(model: Estimates) -> Message:
    """What the model predicts."""
    name = clip(model.design.response_label)
    if predicts_risk(model):
        return Message("the probability of {event}", event=event_name(model))
    if model.likelihood.models_counts:
        return Message("the expected count of {name}", name=name)
    return Message("the mean of {name}", name=name)


def rate_name(model: Estimates) -> Message:
    """What the model predicts for one unit of its exposure, if it has one."""
    if per := exposure(model):
        name = clip(model.design.response_label)
        return Message("the rate of {name} per unit of {exposure}", name=name, exposure=per)
    return mean_name(model)


def exposure(model: Estimates) -> str | None:
    """The t of a lone offset(log(t)) under a log link, which makes a one-part model one of a rate."""
    likelihood, offsets = model.likelihood, model.design.offsets
    if likelihood.link.scale is not Scale.LOG_MEAN or likelihood.models_events or likelihood.side_formulas:
        return None
    if len(offsets) != 1:
        return None
    node = offsets[0]
    if isinstance(node, Call) and is_call(node, "log") and len(node.arguments) == 1:
        return clip(label(node.arguments[0]))
    return None


def level_name(name: str, value: str) -> Message:
    """A variable at one of its values."""
    return Message('{name} = "{value}"', name=clip(name), value=clip(value))
