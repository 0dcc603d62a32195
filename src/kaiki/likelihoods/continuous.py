"""Measurements: Gaussian, gamma, inverse Gaussian and Tweedie."""

from typing import Any

import numpy as np

from kaiki.data.table import Array
from kaiki.errors import KaikiError
from kaiki.likelihoods.counts import QuasiPoisson, poisson_deviance
from kaiki.likelihoods.family import ExponentialForm, Family
from kaiki.likelihoods.links import Link, Mean, Scale
from kaiki.messages import Message


class Gaussian(Family):
    """The normal distribution. A prior weight divides a row's variance."""

    name = "gaussian"
    default_link = canonical_link = "identity"
    mean_range = (-np.inf, np.inf)
    is_normal = True

    @property
    def form(self) -> ExponentialForm:
        return ExponentialForm(Message("normal"), "μ", "θ² / 2", "θ", "1", float)

    def title(self, link: Link) -> Message:
        return Message("Linear regression") if link.scale is Scale.MEAN else super().title(link)

    def variance(self, mu: Array) -> Any:
        return np.ones_like(mu)

    def variance_slope(self, mu: Array) -> Any:
        return 0.0

    def unit_deviance(self, y: Array, mu: Array) -> Any:
        return np.square(y - mu)

    def saturated(self, y: Array, weight: Array | None, trials: Array | None, dispersion: float) -> Any:
        constant = -0.5 * np.log(2 * np.pi * dispersion)
        return np.full(len(y), constant) if weight is None else constant + 0.5 * np.log(weight)

    def likelihood_dispersion(self, deviance: float, rows: float, total_weight: float) -> float:
        return deviance / rows

    def draw(self, random: np.random.Generator, mu: Array, dispersion: Any, trials: Any) -> Any:
        return random.normal(mu, np.sqrt(dispersion))

    def cdf(self, y: Array, mu: Array, dispersion: Any, trials: Any) -> Any:
        from scipy.special import ndtr

        return ndtr((y - mu) / np.sqrt(dispersion))

    def limits(self, critical: float, mu: Array, variance: Array) -> tuple[Array, Array]:
        return mu - critical * np.sqrt(variance), mu + critical * np.sqrt(variance)


class Tweedie(Family):
    """V = μ^power, for a power of 1 or more. Between 1 and 2 it has exact zeros, as claim amounts do.

    Its density has no closed form, so the log-likelihood and AIC are NaN.
    """

    name = "tweedie"

    def __init__(self, power: float) -> None:
        if not isinstance(power, int | float | np.number) or not 1 <= float(power) < np.inf:
            raise KaikiError(
                'The Tweedie power must be 1 or more, not {power}. For power 0 use "gaussian".', power=power
            )
        self.power = float(power)
        self.reaches_ends = self.power < 2
        self.canonical_link = {1.0: "log", 2.0: "inverse", 3.0: "inverse_squared"}.get(self.power)
        if self.power <= 2:
            self.convex_links = ("identity", "sqrt") if self.power == 1 else ("log",)
        elif self.power == 3:
            self.convex_links = ("inverse",)

    @property
    def label(self) -> str:
        return f"{self.name}({self.power:g})" if self.settings else self.name

    @property
    def settings(self) -> dict[str, float]:
        return {"power": self.power} if self.name == Tweedie.name else {}

    @property
    def form(self) -> ExponentialForm:
        if self.power == 1:
            return QuasiPoisson().form._replace(borrows=False)
        if self.power == 2:
            return ExponentialForm(
                Message("gamma"), "−1 / μ", "−log(−θ)", "−1 / θ", "μ²", self._natural_parameter
            )
        if self.power == 3:
            texts = "−1 / (2μ²)", "−√(−2θ)", "1 / √(−2θ)", "μ³"
            return ExponentialForm(Message("inverse Gaussian"), *texts, self._natural_parameter)
        return ExponentialForm(
            Message("Tweedie with power q = {q}", q=float(f"{self.power:.4g}")),
            "μ^(1 − q) / (1 − q)",
            "((1 − q)θ)^((2 − q) / (1 − q)) / (2 − q)",
            "((1 − q)θ)^(1 / (1 − q))",
            "μ^q",
            self._natural_parameter,
        )

    def _natural_parameter(self, mu: float) -> float:
        return float(mu ** (1 - self.power) / (1 - self.power))

    def variance(self, mu: Array) -> Any:
        return mu**self.power

    def variance_slope(self, mu: Array) -> Any:
        return self.power * mu ** (self.power - 1)

    def slope_over_variance(self, mean: Mean) -> Any:
        return mean.slope / mean.value / mean.value ** (self.power - 1)

    def unit_deviance(self, y: Array, mu: Array) -> Any:
        """2μ^(2-p) ((r^(2-p) - 1)/(2 - p) - (r - 1))/(1 - p) with r = y/μ, and its limits at p = 1 and 2."""
        if self.power == 1:
            return poisson_deviance(y, mu)
        ratio, rest = y / mu, 2 - self.power
        if not rest:
            return 2 * (ratio - 1 - np.log(ratio))
        return mu**rest * (np.expm1(rest * np.log(ratio)) / rest - (ratio - 1)) * (2 / (1 - self.power))

    def draw(self, random: np.random.Generator, mu: Array, dispersion: Any, trials: Any) -> Any:
        """A Poisson number of gamma amounts."""
        power = self.power
        if not 1 < power < 2:
            return super().draw(random, mu, dispersion, trials)
        events = random.poisson(mu ** (2 - power) / (dispersion * (2 - power)))
        return random.gamma(events * (2 - power) / (power - 1), dispersion * (power - 1) * mu ** (power - 1))


class Gamma(Tweedie):
    """Positive amounts with a constant coefficient of variation: V = μ²."""

    name = "gamma"
    default_link = "inverse"

    def __init__(self) -> None:
        super().__init__(2)

    def log_density(self, y: Array, mu: Array, dispersion: float) -> Any:
        from scipy.special import gammaln

        shape = np.reciprocal(np.float64(dispersion))
        return shape * (np.log(shape * y / mu) - y / mu) - np.log(y) - gammaln(shape)

    def draw(self, random: np.random.Generator, mu: Array, dispersion: Any, trials: Any) -> Any:
        return random.gamma(1 / dispersion, mu * dispersion)

    def cdf(self, y: Array, mu: Array, dispersion: Any, trials: Any) -> Any:
        from scipy.special import gammainc

        return gammainc(1 / dispersion, y / (mu * dispersion))

    def quantile(self, probability: float, mu: Array, dispersion: Any) -> Any:
        from scipy.special import gammaincinv

        return gammaincinv(1 / dispersion, probability) * mu * dispersion


class InverseGaussian(Tweedie):
    """Positive amounts with a long tail: V = μ³."""

    name = "inverse_gaussian"
    default_link = "inverse_squared"

    def __init__(self) -> None:
        super().__init__(3)

    def unit_deviance(self, y: Array, mu: Array) -> Any:
        return np.square(y / mu - 1) / y

    def log_density(self, y: Array, mu: Array, dispersion: float) -> Any:
        return -0.5 * (
            np.log(2 * np.pi * dispersion) + 3 * np.log(y) + self.unit_deviance(y, mu) / dispersion
        )

    def draw(self, random: np.random.Generator, mu: Array, dispersion: Any, trials: Any) -> Any:
        return random.wald(mu, 1 / dispersion)

    def cdf(self, y: Array, mu: Array, dispersion: Any, trials: Any) -> Any:
        from scipy.special import log_ndtr, ndtr

        root = 1 / np.sqrt(dispersion * y)
        return ndtr(root * (y / mu - 1)) + np.exp(2 / (dispersion * mu) + log_ndtr(-root * (y / mu + 1)))
