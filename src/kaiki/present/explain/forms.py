"""Each family in the exponential form f(y) = exp((yθ - b(θ))/a(φ) + c(y, φ))."""

from collections.abc import Callable
from math import inf, log
from typing import NamedTuple

from kaiki.families.binomial import Binomial, QuasiBinomial
from kaiki.families.continuous import Gamma, Gaussian, InverseGaussian, Tweedie
from kaiki.families.counts import NegativeBinomial, Poisson, QuasiPoisson
from kaiki.families.family import Family
from kaiki.messages import Message
from kaiki.present.numerals import short


class Form(NamedTuple):
    """θ(μ), b(θ), b′(θ) and b″(θ) in terms of μ, as text; and θ(μ) as a function."""

    distribution: Message
    theta: str
    cumulant: str
    mean: str
    variance: str
    theta_at: Callable[[float], float]


_BINOMIAL = Form(
    Message("binomial, with y the share of events in w trials"),
    "log(μ / (1 − μ))",
    "log(1 + exp(θ))",
    "1 / (1 + exp(−θ))",
    "μ(1 − μ)",
    lambda mu: log(mu / (1 - mu)),
)
_POISSON = Form(Message("Poisson"), "log(μ)", "exp(θ)", "exp(θ)", "μ", log)
_GAMMA = Form(Message("gamma"), "−1 / μ", "−log(−θ)", "−1 / θ", "μ²", lambda mu: -1 / mu)
_INVERSE_GAUSSIAN = Form(
    Message("inverse Gaussian"), "−1 / (2μ²)", "−√(−2θ)", "1 / √(−2θ)", "μ³", lambda mu: -0.5 / mu**2
)
_FORMS: dict[type[Family], Form] = {
    Gaussian: Form(Message("normal"), "μ", "θ² / 2", "θ", "1", float),
    Binomial: _BINOMIAL,
    QuasiBinomial: _BINOMIAL._replace(distribution=Message("quasi-binomial")),
    Poisson: _POISSON,
    QuasiPoisson: _POISSON._replace(distribution=Message("quasi-Poisson")),
    Gamma: _GAMMA,
    InverseGaussian: _INVERSE_GAUSSIAN,
}


def form_of(family: Family) -> Form | None:
    """None for a family of the user's own, even one that extends Kaiki's."""
    if type(family) is NegativeBinomial:
        return _POISSON if family.theta == inf else _negative_binomial(family.theta)
    if type(family) is Tweedie:
        return {1.0: _FORMS[QuasiPoisson], 2.0: _GAMMA, 3.0: _INVERSE_GAUSSIAN}.get(family.power) or _tweedie(
            family.power
        )
    return _FORMS.get(type(family))


def _negative_binomial(k: float) -> Form:
    return Form(
        Message("negative binomial with k = {k}, which the summary calls Theta", k=short(k)),
        "log(μ / (μ + k))",
        "−k log(1 − exp(θ))",
        "k exp(θ) / (1 − exp(θ))",
        "(μ + μ² / k)",
        lambda mu: log(mu / (mu + k)),
    )


def _tweedie(q: float) -> Form:
    return Form(
        Message("Tweedie with power q = {q}", q=short(q)),
        "μ^(1 − q) / (1 − q)",
        "((1 − q)θ)^((2 − q) / (1 − q)) / (2 − q)",
        "((1 − q)θ)^(1 / (1 − q))",
        "μ^q",
        lambda mu: float(mu ** (1 - q) / (1 - q)),
    )
