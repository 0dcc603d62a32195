"""What a model, its event and its ratios are rightly called."""

from kaiki.families.counts import NegativeBinomial, Poisson, QuasiPoisson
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


def event_name(model: Estimates, two_valued: bool) -> Text:
    """The event of a binomial model. A numeric response that is not `two_valued` may be a proportion."""
    response, name = model.design.response, clip(model.design.response_label)
    if model.setup.outcomes:
        return Message('{name} = "{value}"', name=name, value=clip(model.setup.outcomes[1]))
    if isinstance(response, Call) and is_call(response, "cbind"):
        return clip(label(response.arguments[0]))
    return f"{name} = 1" if two_valued else name
