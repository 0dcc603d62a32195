"""What a model, its event and its ratios are rightly called."""

from kaiki.families.continuous import Tweedie
from kaiki.families.counts import NegativeBinomial, Poisson, QuasiPoisson
from kaiki.families.family import Family
from kaiki.families.pairing import Pairing
from kaiki.formula.syntax import Call, is_call, label
from kaiki.inference.records import Estimates
from kaiki.messages import Message
from kaiki.present.document import Text, clip


def model_name(pairing: Pairing) -> Message:
    """The usual name of a family with a link."""
    family, link = pairing.family, pairing.link.name
    if pairing.is_linear:
        return Message("Linear regression")
    if pairing.is_binomial and link == "logit":
        return Message("Logistic regression")
    if pairing.is_binomial and link == "probit":
        return Message("Probit regression")
    if isinstance(family, NegativeBinomial):
        return Message("Negative binomial regression")
    if isinstance(family, Poisson):
        return Message("Poisson regression")
    if isinstance(family, QuasiPoisson):
        return Message("Quasi-Poisson regression")
    return Message("Generalized linear model")


def ratio_name(pairing: Pairing) -> Message | None:
    """What exp(coefficient) is, if it is anything."""
    if pairing.link.name == "logit" and pairing.is_binomial:
        return Message("Odds ratio")
    if pairing.link.name != "log":
        return None
    if pairing.is_binomial:
        return Message("Risk ratio")
    return Message("Rate ratio") if isinstance(pairing.family, QuasiPoisson) else Message("Ratio of means")


def plain_event(model: Estimates) -> Text | None:
    """The event of a binomial model; None if its response may be a proportion."""
    response, name, setup = model.design.response, clip(model.design.response_label), model.setup
    if setup.outcomes:
        return level_name(name, setup.outcomes[1])
    if isinstance(response, Call) and is_call(response, "cbind"):
        return clip(label(response.arguments[0]))
    # Without weights, a binomial response other than 0 or 1 would have been noted.
    whole_counts = model.pairing.family.discrete and all(n.code != "fractional_counts" for n in model.notes)
    return f"{name} = 1" if whole_counts and not setup.roles.weights else None


def event_name(model: Estimates) -> Text:
    """The event of a binomial model, for a sentence."""
    return plain_event(model) or Message("the event in {name}", name=clip(model.design.response_label))


def mean_name(model: Estimates) -> Message:
    """What the model predicts."""
    name = clip(model.design.response_label)
    if model.pairing.is_binomial:
        return Message("the probability of {event}", event=event_name(model))
    if isinstance(model.pairing.family, QuasiPoisson):
        return Message("the expected count of {name}", name=name)
    return Message("the mean of {name}", name=name)


def level_name(name: str, value: str) -> Message:
    """A variable at one of its values."""
    return Message('{name} = "{value}"', name=clip(name), value=clip(value))


def family_name(family: Family) -> str:
    """The name that `glm` takes."""
    return f"tweedie({family.power:g})" if type(family) is Tweedie else family.name
