"""What a distribution must say of itself to be fitted."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from kaiki.data.table import Array
from kaiki.errors import KaikiError
from kaiki.families.links import EXP_LIMIT, Link, Mean

TINY = 1e-300


class Working(NamedTuple):
    """A row's part in Newton's method, for a prior weight of 1.

    deviance d(y, μ); score s = (y - μ)μ′/V; expected information w = μ′²/V.
    """

    deviance: Array
    score: Array
    information: Array


class Family(ABC):
    """A distribution of the response. A subclass needs `variance` and `unit_deviance`, on NumPy arrays."""

    name = "custom"
    default_link = "log"
    #: The link under which the score is y - μ, if it is one of Kaiki's.
    canonical_link: str | None = None
    #: The open interval of the mean.
    mean_range = (0.0, np.inf)
    #: Whether a response may lie on a finite end of that interval, as a count of 0 does.
    reaches_ends = True
    #: Whether the dispersion φ is estimated. If not, it is 1.
    has_dispersion = True
    #: Whether the response is a whole number: a count, or a count of successes.
    discrete = False

    def __repr__(self) -> str:
        return f"<{self.name} family>"

    @abstractmethod
    def variance(self, mu: Array) -> Any:
        """V(μ), where Var(y) = φ V(μ)."""

    @abstractmethod
    def unit_deviance(self, y: Array, mu: Array) -> Any:
        """d(y, μ) = 2 ∫ (y - t)/V(t) dt from μ to y."""

    def variance_slope(self, mu: Array) -> Any:
        """V′(μ), by default from a central difference."""
        step = 1e-6 * np.abs(mu) + TINY
        return (self.variance(mu + step) - self.variance(mu - step)) / (2 * step)

    def log_density(self, y: Array, mu: Array, dispersion: float) -> Any:
        """log f(y; μ, φ). Without it, the log-likelihood and AIC are NaN."""
        return np.full(len(y), np.nan)

    def saturated(self, y: Array, weight: Array | None, trials: Array | None, dispersion: float) -> Any:
        """Each row's log-likelihood where μ = y. A fit's is their sum less deviance/(2φ)."""
        density = self.log_density(y, y, dispersion)
        return density if weight is None else weight * density

    def likelihood_dispersion(self, deviance: float, rows: float, total_weight: float) -> float:
        """The φ at which the log-likelihood is reported. As in R, it is not Pearson's."""
        return deviance / total_weight if self.has_dispersion else 1.0

    def draw(self, random: np.random.Generator, mu: Array, dispersion: Any, trials: Any) -> Any:
        """Random responses with these means."""
        raise self._no_distribution()

    def cdf(self, y: Array, mu: Array, dispersion: Any, trials: Any) -> Any:
        """P(Y ≤ y). For a discrete family, y is the count."""
        raise self._no_distribution()

    def quantile(self, probability: float, mu: Array, dispersion: Any) -> Any:
        """The quantile of a positive, continuous response, by default by bisection of `cdf` on
        the log scale.
        """
        low, high = np.log(mu) - 60, np.log(mu) + 20
        for _ in range(45):
            middle = (low + high) / 2
            below = self.cdf(np.exp(middle), mu, dispersion, 1.0) < probability
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        return np.exp(high)

    def working(self, link: Link, eta: Array, y: Array) -> Working:
        """Each row's deviance, score and expected information."""
        mean = link.mean(eta)
        deviance = self.unit_deviance(y, mean.value)
        if link.name == self.canonical_link == "log":
            score, information = y - mean.value, mean.slope
        else:
            ratio = self.slope_over_variance(mean)
            score, information = (y - mean.value) * ratio, mean.slope * ratio
        if link.name == "log" and np.minimum.reduce(eta) < -EXP_LIMIT:
            # The mean has stopped at its floor, but the deviance goes on along its tangent.
            deviance = deviance + 2 * np.maximum(score, 0) * np.clip(-EXP_LIMIT - eta, 0, 1e300)
        return Working(deviance, score, information)

    def slope_over_variance(self, mean: Mean) -> Any:
        """μ′/V. A family may override this where V alone would overflow."""
        return mean.slope / np.maximum(self.variance_at(mean), TINY)

    def variance_at(self, mean: Mean) -> Any:
        """V(μ), with the help of whatever else the link has given."""
        return self.variance(mean.value)

    def log_variance_slope(self, link: Link, eta: Array) -> Any:
        """d log V/dη = μ′V′/V."""
        mean = link.mean(eta)
        return self.slope_over_variance(mean) * self.variance_slope(mean.value)

    def _no_distribution(self) -> KaikiError:
        return KaikiError(
            "The {family} family gives only a mean and a variance, and this needs a whole distribution.",
            family=self.name,
        )
