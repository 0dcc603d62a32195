"""Counts: Poisson and negative binomial."""

from math import log
from typing import Any

import numpy as np

from kaiki.data.table import Array
from kaiki.errors import KaikiError
from kaiki.likelihoods.family import ExponentialForm, Family, tiny
from kaiki.likelihoods.links import Link, Mean, Scale
from kaiki.likelihoods.loss import Derivatives, Order
from kaiki.messages import Message

_FORM = ExponentialForm(Message("Poisson"), "log(μ)", "exp(θ)", "exp(θ)", "μ", log)


class QuasiPoisson(Family):
    """V = μ, with the dispersion estimated."""

    name = "quasipoisson"
    canonical_link: str | None = "log"
    convex_links: tuple[str, ...] = ("identity", "sqrt")

    @property
    def form(self) -> ExponentialForm:
        return _FORM._replace(distribution=Message("quasi-Poisson"), borrows=True)

    @property
    def models_counts(self) -> bool:
        return True

    def title(self, link: Link) -> Message:
        return Message("Quasi-Poisson regression")

    def variance(self, mu: Array) -> Any:
        return mu

    def variance_slope(self, mu: Array) -> Any:
        return 1.0

    def unit_deviance(self, y: Array, mu: Array) -> Any:
        return poisson_deviance(y, mu)


class Poisson(QuasiPoisson):
    """Counts of independent events."""

    name = "poisson"
    has_dispersion = False
    discrete = True
    overdispersion_remedy = Message('Use family="quasipoisson" or family="negbin".')

    @property
    def form(self) -> ExponentialForm:
        return _FORM

    def title(self, link: Link) -> Message:
        return Message("Poisson regression")

    def log_density(self, y: Array, mu: Array, dispersion: float) -> Any:
        from scipy.special import gammaln, xlogy

        return xlogy(y, mu) - mu - gammaln(y + 1)

    def draw(self, random: np.random.Generator, mu: Array, dispersion: Any, trials: Any) -> Any:
        return random.poisson(mu)

    def cdf(self, y: Array, mu: Array, dispersion: Any, trials: Any) -> Any:
        from scipy.special import gammaincc

        return np.where(y < 0, 0.0, gammaincc(np.maximum(y, 0) + 1, mu))


class NegativeBinomial(Poisson):
    """Counts with V = μ + μ²/θ for a given θ. An infinite θ is the Poisson distribution."""

    name = "negbin"
    overdispersion_remedy = Message('Use family="negbin", which estimates theta.')

    def __init__(self, theta: float) -> None:
        if not isinstance(theta, int | float | np.number) or not theta > 0:
            raise KaikiError("The negative binomial's theta must be above 0, not {theta}.", theta=theta)
        self.theta = float(theta)
        self._poisson = self.theta == np.inf
        if not self._poisson:
            self.canonical_link, self.convex_links = None, ("log",)

    @property
    def form(self) -> ExponentialForm:
        if self._poisson:
            return _FORM
        return ExponentialForm(
            Message(
                "negative binomial with k = {k}, which the summary calls Theta", k=float(f"{self.theta:.4g}")
            ),
            "log(μ / (μ + k))",
            "−k log(1 − exp(θ))",
            "k exp(θ) / (1 − exp(θ))",
            "(μ + μ² / k)",
            lambda mu: log(mu / (mu + self.theta)),
        )

    @property
    def settings(self) -> dict[str, float]:
        return {"theta": self.theta}

    def title(self, link: Link) -> Message:
        return Message("Negative binomial regression")

    def variance(self, mu: Array) -> Any:
        return mu * (1 + mu / self.theta)

    def variance_slope(self, mu: Array) -> Any:
        return 1 + 2 * mu / self.theta

    def slope_over_variance(self, mean: Mean) -> Any:
        return mean.slope / mean.value / (1 + mean.value / self.theta)

    def derivatives(self, link: Link, eta: Array, y: Array, order: Order) -> Derivatives:
        """Under the log link the observed information is w(1 + s/θ)."""
        if order is not Order.OBSERVED or link.scale is not Scale.LOG_MEAN:
            return super().derivatives(link, eta, y, order)
        deviance, score, information = self.working(link, eta, y)
        return Derivatives(deviance, (score,), {(0, 0): information * (score / self.theta + (1 + 1e-9))})

    def unit_deviance(self, y: Array, mu: Array) -> Any:
        """2(y log(y/μ) - (y + θ) log((y + θ)/(μ + θ))), regrouped so that no large terms cancel."""
        if self._poisson:
            return poisson_deviance(y, mu)
        theta = self.theta
        top, bottom, residual = y + theta, mu + theta, y - mu
        log_shares = log_of_ratio(y / top + tiny(y), mu / bottom, residual / bottom * (theta / top))
        return 2 * (y * log_shares - theta * log_of_ratio(top, bottom, residual))

    def log_density(self, y: Array, mu: Array, dispersion: float) -> Any:
        from scipy.special import betaln, xlogy

        if self._poisson:
            return super().log_density(y, mu, dispersion)
        theta = self.theta
        ways = -betaln(theta, y + 1) - np.log(theta + y)
        return ways - theta * np.log1p(mu / theta) + xlogy(y, mu / (mu + theta))

    def draw(self, random: np.random.Generator, mu: Array, dispersion: Any, trials: Any) -> Any:
        return random.poisson(mu if self._poisson else random.gamma(self.theta, mu / self.theta))

    def cdf(self, y: Array, mu: Array, dispersion: Any, trials: Any) -> Any:
        from scipy.special import betainc

        if self._poisson:
            return super().cdf(y, mu, dispersion, trials)
        return np.where(y < 0, 0.0, betainc(self.theta, np.maximum(y, 0) + 1, self.theta / (self.theta + mu)))


def poisson_deviance(y: Array, mu: Array) -> Any:
    """2μ(r log r - (r - 1)) with r = y/μ, a form that stays exact for huge counts."""
    ratio = y / mu
    ratio += tiny(ratio)
    deviance = np.log(ratio)
    deviance *= ratio
    ratio -= 1
    deviance -= ratio
    deviance *= mu
    deviance *= 2
    return deviance


def log_of_ratio(top: Array, bottom: Array, difference: Array) -> Any:
    """log(top/bottom) to full precision whether the ratio is near 1 or near 0."""
    return np.copysign(np.log1p(np.abs(difference) / np.minimum(top, bottom)), difference)
