"""Links: η = g(μ)."""

from abc import ABC, abstractmethod
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from kaiki.data.table import Array

# exp() of this, even times a huge count, neither overflows nor leaves the normal floats.
EXP_LIMIT = 600.0


class Mean(NamedTuple):
    """μ and dμ/dη at some η. `complement` is 1 - μ, from a link that can give it more exactly."""

    value: Array
    slope: Array
    complement: Any = None


class Scale(Enum):
    """What a difference in η is a difference in."""

    MEAN = auto()
    LOG_MEAN = auto()
    LOG_ODDS = auto()
    LOG_HAZARD = auto()
    #: Standard deviations of an unseen normal variable.
    LATENT = auto()
    OTHER = auto()


class Link(ABC):
    """A link function. A subclass needs `link`, `inverse` and `derivative`, each on NumPy arrays."""

    name = "custom"
    #: The open interval of η on which `inverse` is defined and monotone.
    domain = (-np.inf, np.inf)
    scale = Scale.OTHER
    #: Whether every mean that it gives lies between 0 and 1.
    gives_probabilities = False
    #: g(μ) and its inverse, as the working writes them.
    formulas = ("g(μ)", "g⁻¹(η)")

    def __repr__(self) -> str:
        return f"<{self.name} link>"

    @abstractmethod
    def link(self, mu: Array) -> Any:
        """η = g(μ)."""

    @abstractmethod
    def inverse(self, eta: Array) -> Any:
        """μ = g⁻¹(η)."""

    @abstractmethod
    def derivative(self, eta: Array) -> Any:
        """dμ/dη."""

    def mean(self, eta: Array) -> Mean:
        """μ with its derivative. A link may override this to share their work."""
        return Mean(self.inverse(eta), self.derivative(eta))

    def second_derivative_ratio(self, eta: Array) -> Any:
        """μ″/μ′, by default from a central difference."""
        step = 1e-6 * (np.abs(eta) + (self.domain[0] != 0))
        slope = self.derivative(eta)
        change = (self.derivative(eta + step) - self.derivative(eta - step)) / (2 * step)
        return np.where(slope != 0, change / slope, 0.0)

    def branch(self, eta: Array) -> tuple[Any, Any]:
        """The ends of the stretch around each η on which `inverse` is monotone."""
        return self.domain

    def log_tails(self, eta: Array) -> tuple[Any, Any, Any]:
        """log μ, log(1 - μ) and log μ′, for probabilities too small to hold."""
        mu, slope, complement = self.mean(eta)
        parts = (mu, 1 - mu if complement is None else complement, slope)
        log_mu, log_complement, log_slope = (np.log(np.maximum(part, 1e-320)) for part in parts)
        return log_mu, log_complement, log_slope


class Logit(Link):
    """η = log(μ/(1 - μ))."""

    name = "logit"
    scale = Scale.LOG_ODDS
    gives_probabilities = True
    formulas = ("log(μ / (1 − μ))", "1 / (1 + exp(−η))")

    def link(self, mu: Array) -> Any:
        return np.log(mu) - np.log1p(-mu)

    def inverse(self, eta: Array) -> Any:
        return 1 / (1 + np.exp(-eta))

    def derivative(self, eta: Array) -> Any:
        return self.mean(eta).slope

    def mean(self, eta: Array) -> Mean:
        # In place, because this is the hottest loop of a logistic fit.
        odds = np.asarray(np.minimum(eta, EXP_LIMIT))
        complement = np.asarray(np.exp(odds, out=odds) + 1)
        np.reciprocal(complement, out=complement)
        odds *= complement
        return Mean(odds, odds * complement, complement)

    def second_derivative_ratio(self, eta: Array) -> Any:
        return np.tanh(-eta / 2)

    def log_tails(self, eta: Array) -> tuple[Any, Any, Any]:
        log_mu, log_complement = -np.logaddexp(0, -eta), -np.logaddexp(0, eta)
        return log_mu, log_complement, log_mu + log_complement


class Probit(Link):
    """μ = Φ(η), the normal distribution function."""

    name = "probit"
    scale = Scale.LATENT
    gives_probabilities = True
    formulas = ("Φ⁻¹(μ)", "Φ(η)")

    def link(self, mu: Array) -> Any:
        from scipy.special import ndtri

        return ndtri(mu)

    def inverse(self, eta: Array) -> Any:
        from scipy.special import ndtr

        return ndtr(eta)

    def derivative(self, eta: Array) -> Any:
        return np.exp(-0.5 * eta * eta) * (2 * np.pi) ** -0.5

    def mean(self, eta: Array) -> Mean:
        tail = self.inverse(-np.abs(eta))
        return _from_smaller_tail(tail, eta, self.derivative(eta))

    def second_derivative_ratio(self, eta: Array) -> Any:
        return -eta

    def log_tails(self, eta: Array) -> tuple[Any, Any, Any]:
        from scipy.special import log_ndtr

        return log_ndtr(eta), log_ndtr(-eta), -0.5 * (eta * eta + np.log(2 * np.pi))


class Cauchit(Link):
    """μ = 1/2 + arctan(η)/π."""

    name = "cauchit"
    gives_probabilities = True
    formulas = ("tan(π(μ − 1/2))", "1/2 + arctan(η) / π")

    def link(self, mu: Array) -> Any:
        return np.where(mu * (1 - mu) == 0, (2 * mu - 1) * np.inf, np.tan(np.pi * (mu - 0.5)))

    def inverse(self, eta: Array) -> Any:
        return np.arctan2(1, -eta) / np.pi

    def derivative(self, eta: Array) -> Any:
        return 1 / (np.pi * (1 + eta * eta))

    def mean(self, eta: Array) -> Mean:
        return _from_smaller_tail(self.inverse(-np.abs(eta)), eta, self.derivative(eta))

    def second_derivative_ratio(self, eta: Array) -> Any:
        return -2 * eta / (1 + eta * eta)


class Cloglog(Link):
    """η = log(-log(1 - μ))."""

    name = "cloglog"
    scale = Scale.LOG_HAZARD
    gives_probabilities = True
    formulas = ("log(−log(1 − μ))", "1 − exp(−exp(η))")

    def link(self, mu: Array) -> Any:
        return np.log(-np.log1p(-mu))

    def inverse(self, eta: Array) -> Any:
        return -np.expm1(-np.exp(eta))

    def derivative(self, eta: Array) -> Any:
        return self.mean(eta).slope

    def mean(self, eta: Array) -> Mean:
        hazard = np.exp(np.minimum(eta, EXP_LIMIT))
        complement = np.exp(-hazard)
        return Mean(-np.expm1(-hazard), hazard * complement, complement)

    def second_derivative_ratio(self, eta: Array) -> Any:
        return -np.expm1(np.minimum(eta, EXP_LIMIT))

    def log_tails(self, eta: Array) -> tuple[Any, Any, Any]:
        hazard = np.exp(np.minimum(eta, EXP_LIMIT))
        return np.where(eta < -40, eta, np.log(-np.expm1(-hazard))), -hazard, eta - hazard


class Log(Link):
    """η = log μ."""

    name = "log"
    scale = Scale.LOG_MEAN
    formulas = ("log(μ)", "exp(η)")

    def link(self, mu: Array) -> Any:
        return np.log(mu)

    def inverse(self, eta: Array) -> Any:
        return np.exp(eta)

    def derivative(self, eta: Array) -> Any:
        return np.exp(eta)

    def mean(self, eta: Array) -> Mean:
        mu = np.exp(np.maximum(eta, -EXP_LIMIT))
        return Mean(mu, mu)

    def second_derivative_ratio(self, eta: Array) -> Any:
        return 1.0


class Power(Link):
    """η = μ^exponent: the identity, the square root and the inverses."""

    def __init__(self, name: str, exponent: float, formulas: tuple[str, str]) -> None:
        self.name, self.exponent, self.formulas = name, exponent, formulas
        if exponent == 1:
            self.scale = Scale.MEAN
        if abs(exponent) != 1:
            self.domain = (0.0, np.inf)

    def link(self, mu: Array) -> Any:
        return mu**self.exponent

    def inverse(self, eta: Array) -> Any:
        return eta ** (1 / self.exponent)

    def derivative(self, eta: Array) -> Any:
        return eta ** (1 / self.exponent - 1) / self.exponent

    def mean(self, eta: Array) -> Mean:
        mu = self.inverse(eta)
        return Mean(mu, np.ones_like(mu) if self.exponent == 1 else mu / (eta * self.exponent))

    def second_derivative_ratio(self, eta: Array) -> Any:
        return 0.0 if self.exponent == 1 else (1 / self.exponent - 1) / eta

    def branch(self, eta: Array) -> tuple[Any, Any]:
        if self.exponent != -1:
            return self.domain
        return np.where(eta > 0, 0.0, -np.inf), np.where(eta < 0, -1e-320, np.inf)


def _from_smaller_tail(tail: Array, eta: Array, slope: Array) -> Mean:
    """For a symmetric link one evaluation gives both μ and 1 - μ to full precision."""
    gap = 1 - 2 * tail
    signed = np.copysign(gap, eta)
    return Mean(tail + np.maximum(signed, 0), slope, tail - np.minimum(signed, 0))


LINKS: dict[str, Link] = {
    link.name: link
    for link in (
        Logit(),
        Probit(),
        Cloglog(),
        Cauchit(),
        Log(),
        Power("identity", 1.0, ("μ", "η")),
        Power("inverse", -1.0, ("1 / μ", "1 / η")),
        Power("inverse_squared", -2.0, ("1 / μ²", "1 / √η")),
        Power("sqrt", 0.5, ("√μ", "η²")),
    )
}
