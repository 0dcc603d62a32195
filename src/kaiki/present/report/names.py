"""What a paper calls a model, its family and its link, where a summary gives the arguments' spelling."""

from kaiki.estimation.records import Estimates
from kaiki.messages import Message
from kaiki.present.document import Text
from kaiki.present.naming import model_title

_FAMILIES = {
    "gaussian": Message("normal"),
    "binomial": Message("binomial"),
    "quasibinomial": Message("quasi-binomial"),
    "poisson": Message("Poisson"),
    "quasipoisson": Message("quasi-Poisson"),
    "negbin": Message("negative binomial"),
    "gamma": Message("gamma"),
    "inverse_gaussian": Message("inverse Gaussian"),
    "ordinal": Message("ordered categories"),
    "multinomial": Message("unordered categories"),
}
_LINKS = {
    "identity": Message("identity link"),
    "log": Message("log link"),
    "logit": Message("logit link"),
    "probit": Message("probit link"),
    "cloglog": Message("complementary log-log link"),
    "inverse": Message("inverse link"),
    "sqrt": Message("square-root link"),
}


def analysis_name(model: Estimates) -> Message:
    """Textbooks tell simple from multiple regression."""
    design = model.design
    if not model.likelihood.is_least_squares or model.groups or model.spec.penalty or not design.terms:
        return model_title(model)
    is_simple = design.width - design.intercept == 1
    return Message("Simple linear regression") if is_simple else Message("Multiple linear regression")


def family_and_link(model: Estimates) -> Message:
    """A model with a part for its zeros has its family in its title."""
    likelihood, name = model.likelihood, model.likelihood.link.name
    family: Text = (
        likelihood.title if likelihood.models_zeros else _FAMILIES.get(likelihood.label, likelihood.label)
    )
    return Message("{heading} ({inside})", heading=family, inside=link_name(name))


def link_name(name: str) -> Message:
    """A link of the user's own goes by its name."""
    return _LINKS.get(name) or Message("{name} link", name=name)
