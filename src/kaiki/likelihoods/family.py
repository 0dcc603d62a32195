"""What a distribution must say of itself to be fitted."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kaiki.data.sums import least
from kaiki.data.table import Array
from kaiki.errors import KaikiError
from kaiki.likelihoods.links import EXP_LIMIT, Link, Mean, Scale
from kaiki.likelihoods.loss import Derivatives, Order
from kaiki.messages import Message

TINY = 1e-300


def tiny(values: Array) -> float:
    """What keeps a logarithm of 0 finite, in the values' own precision."""
    return 1e-30 if values.dtype == np.float32 else TINY


class Working(NamedTuple):
    """A row's part in Newton's method, for a prior weight of 1.

    deviance d(y, μ); score s = (y - μ)μ′/V; expected information w = μ′²/V.
    """

    deviance: Array
    score: Array
    information: Array


class ExponentialForm(NamedTuple):
    """f(y) = exp((yθ - b(θ))/a(φ) + c(y, φ)): θ(μ), b(θ), b′(θ) and b″(θ) as text, and θ(μ) as a function.

    A quasi family only `borrows` the form.
    """

    distribution: Message
    theta: str
    cumulant: str
    mean: str
    variance: str
    theta_at: Callable[[float], float]
    borrows: bool = False


class Family(ABC):
    """A distribution of the response. A subclass needs `variance` and `unit_deviance`, on NumPy arrays."""

    name = "custom"
    default_link = "log"
    #: The link under which the score is y - μ, if it is one of Kaiki's.
    canonical_link: str | None = None
    #: The other links under which the deviance is convex in η.
    convex_links: tuple[str, ...] = ()
    #: The open interval of the mean.
    mean_range = (0.0, np.inf)
    #: Whether a response may lie on a finite end of that interval, as a count of 0 does.
    reaches_ends = True
    #: Whether the dispersion φ is estimated. If not, it is 1.
    has_dispersion = True
    #: Whether the response is a whole number: a count, or a count of successes.
    discrete = False
    #: Whether the response is normal, so that its residuals are too.
    is_normal = False
    #: The shape of a negative binomial.
    theta = np.nan
    #: What to use in its place when the response varies more than it allows.
    overdispersion_remedy = Message('Use vcov="HC3".')

    def __repr__(self) -> str:
        if self.is_built_in and self.settings:
            arguments = ", ".join(map(repr, self.settings.values())).replace("inf", "float('inf')")
            return f"kk.{type(self).__name__}({arguments})"
        return f"<{self.name} family>"

    @property
    def label(self) -> str:
        """The name, with whatever tells it from its like."""
        return self.name

    @property
    def is_built_in(self) -> bool:
        """False for a family of the user's own, even one that extends Kaiki's."""
        return type(self).__module__.startswith("kaiki.")

    @property
    def form(self) -> ExponentialForm | None:
        """The distribution in the exponential form, for the working."""
        return None

    @property
    def settings(self) -> dict[str, float]:
        """The arguments that made a built-in family."""
        return {}

    @property
    def option(self) -> "str | Family":
        """What `family=` takes for it: its name, where that is enough."""
        return self.name if self.is_built_in and not self.settings else self

    @property
    def models_events(self) -> bool:
        """Whether the response is events among trials."""
        return tuple(self.mean_range) == (0, 1) and self.reaches_ends

    @property
    def models_counts(self) -> bool:
        """Whether the response is counts with no upper limit."""
        return self.discrete and not self.models_events

    @property
    def has_distribution(self) -> bool:
        """Whether `cdf` is known."""
        return type(self).cdf is not Family.cdf

    def title(self, link: Link) -> Message:
        """The usual name of the model with this link."""
        if self.models_events and link.scale is Scale.LOG_ODDS:
            return Message("Logistic regression")
        if self.models_events and link.scale is Scale.LATENT:
            return Message("Probit regression")
        return Message("Generalized linear model")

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

    def limits(self, critical: float, mu: Array, variance: Array) -> tuple[Array, Array]:
        """The quantiles at Φ(∓critical) of the family's own shape, with this mean and variance."""
        from scipy.special import ndtr

        tails = ndtr([-critical, critical]).tolist()
        if self.models_counts:
            low, high = (count_quantile(tail, mu, variance) for tail in tails)
        else:
            low, high = (self.quantile(tail, mu, variance / self.variance(mu)) for tail in tails)
        return low, high

    def derivatives(self, link: Link, eta: Array, y: Array, order: Order) -> Derivatives:
        """The observed information is w - s(μ″/μ′ - μ′V′/V), with a trace more w, lest it cancel."""
        deviance, score, information = self.working(link, eta, y)
        if order is Order.OBSERVED and link.name != self.canonical_link:
            change = link.second_derivative_ratio(eta) - self.log_variance_slope(link, eta)
            information = (1 + 1e-9) * information - np.where(score != 0, score * change, 0.0)
        return Derivatives(deviance, (score,), {(0, 0): information})

    def working(self, link: Link, eta: Array, y: Array) -> Working:
        """Each row's deviance, score and expected information."""
        mean = link.mean(eta)
        deviance = self.unit_deviance(y, mean.value)
        is_log = link.scale is Scale.LOG_MEAN
        if is_log and link.name == self.canonical_link:
            score, information = y - mean.value, mean.slope
        else:
            ratio = self.slope_over_variance(mean)
            score, information = (y - mean.value) * ratio, mean.slope * ratio
        if is_log and least(eta) < -EXP_LIMIT:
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


def count_quantile(probability: Any, mu: Array, variance: Array) -> Array:
    """The quantile of the negative binomial with this mean and variance, by bisection from a bracket.

    By Cantelli's inequality the p-quantile lies within μ - σ√((1 - p)/p) and μ + σ√(p/(1 - p)).
    """
    from scipy.special import betaincc

    excess, probability = np.maximum(variance / mu - 1, 1e-9), np.broadcast_to(probability, mu.shape)
    size, chance, odds = mu / excess, excess / (1 + excess), np.sqrt(probability / (1 - probability))
    low, high = (
        np.maximum(np.floor(mu - np.sqrt(variance) / odds), 0) - 1,
        np.ceil(mu + np.sqrt(variance) * odds),
    )
    high = np.where((mu > 0) & (high < 2**52), high, np.nan)
    open_rows = np.flatnonzero(high - low > 1)
    while len(open_rows):
        middle = np.floor((low[open_rows] + high[open_rows]) / 2)
        enough = betaincc(middle + 1, size[open_rows], chance[open_rows]) >= probability[open_rows]
        high[open_rows[enough]], low[open_rows[~enough]] = middle[enough], middle[~enough]
        open_rows = open_rows[high[open_rows] - low[open_rows] > 1]
    return high
