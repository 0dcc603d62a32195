"""Proportions of successes."""

from typing import Any

import numpy as np

from kaiki.data.sums import least
from kaiki.data.table import Array
from kaiki.likelihoods.family import TINY, ExponentialForm, Family, Working, tiny
from kaiki.likelihoods.links import EXP_LIMIT, Link, Mean, Scale
from kaiki.messages import Message

_SMALLEST_PLAIN_VARIANCE = 1e-250
_FORM = ExponentialForm(
    Message("binomial, with y the share of events in w trials"),
    "log(μ / (1 − μ))",
    "log(1 + exp(θ))",
    "1 / (1 + exp(−θ))",
    "μ(1 − μ)",
    lambda mu: float(np.log(mu / (1 - mu))),
)


class QuasiBinomial(Family):
    """V = μ(1 - μ), with the dispersion estimated."""

    name = "quasibinomial"
    default_link = canonical_link = "logit"
    convex_links = ("probit", "cloglog", "log", "identity")
    mean_range = (0.0, 1.0)

    @property
    def form(self) -> ExponentialForm:
        return _FORM._replace(distribution=Message("quasi-binomial"), borrows=True)

    def variance(self, mu: Array) -> Any:
        return mu * (1 - mu)

    def variance_at(self, mean: Mean) -> Any:
        return mean.value * _complement(mean)

    def variance_slope(self, mu: Array) -> Any:
        return 1 - 2 * mu

    def unit_deviance(self, y: Array, mu: Array) -> Any:
        return _deviance(y, np.log(mu + TINY), np.log(1 - mu + TINY))

    def working(self, link: Link, eta: Array, y: Array) -> Working:
        mean = link.mean(eta)
        mu, complement, failures = mean.value, _complement(mean), 1 - y
        score, spare = y * complement, failures * mu
        score -= spare  # y - μ, to full precision in either tail
        if link.scale is Scale.LOG_ODDS:
            variance = information = mean.slope
        else:
            variance = mu * complement
            ratio = mean.slope / variance
            score, information = score * ratio, mean.slope * ratio
        if np.dot(y, failures):
            deviance = _deviance(y, np.log(mu), np.log(complement))
        else:
            # With y all 0 or 1, one logarithm serves: that of the chance of what happened.
            deviance = np.multiply(y, mu, out=spare)
            deviance += np.multiply(failures, complement, out=failures)
            np.log(deviance, out=deviance)
            deviance *= -2
        working = Working(deviance, score, information)
        if least(variance) < _SMALLEST_PLAIN_VARIANCE:
            far = np.flatnonzero(variance < _SMALLEST_PLAIN_VARIANCE)
            for values, exact in zip(working, _in_the_tails(link, eta[far], y[far]), strict=True):
                values[far] = exact
        return working

    def log_variance_slope(self, link: Link, eta: Array) -> Any:
        """μ′/μ - μ′/(1 - μ)."""
        mean = link.mean(eta)
        variance = self.variance_at(mean)
        slope = mean.slope * (1 - 2 * mean.value) / variance
        if len(far := np.flatnonzero(variance < _SMALLEST_PLAIN_VARIANCE)):
            slope[far] = np.subtract(*_tail_rates(*link.log_tails(eta[far])))
        return slope


class Binomial(QuasiBinomial):
    """Successes among trials."""

    name = "binomial"
    has_dispersion = False
    discrete = True
    overdispersion_remedy = Message('Use family="quasibinomial".')

    @property
    def form(self) -> ExponentialForm:
        return _FORM

    def saturated(self, y: Array, weight: Array | None, trials: Array | None, dispersion: float) -> Any:
        """log C(m, my) + m(y log y + (1 - y) log(1 - y)), which is 0 for a 0/1 response of any weight."""
        from scipy.special import gammaln

        if not np.dot(y, 1 - y):
            return np.zeros(len(y))
        weight = np.ones(len(y)) if weight is None else weight
        size = weight if trials is None else trials
        ways = gammaln(size + 1) - gammaln(size * y + 1) - gammaln(size * (1 - y) + 1)
        return weight * (ways / size + _negative_entropy(y))

    def draw(self, random: np.random.Generator, mu: Array, dispersion: Any, trials: Any) -> Any:
        return random.binomial(np.rint(trials).astype(np.int64), mu) / trials

    def cdf(self, y: Array, mu: Array, dispersion: Any, trials: Any) -> Any:
        from scipy.special import betainc

        inside = 1 - mu
        if np.any(trials != 1):
            inside = betainc(np.maximum(trials - y, TINY), np.maximum(y + 1, TINY), inside)
        return np.where(y < 0, 0.0, np.where(y >= trials, 1.0, inside))


def _complement(mean: Mean) -> Any:
    return 1 - mean.value if mean.complement is None else mean.complement


def _negative_entropy(y: Array) -> Any:
    return y * np.log(y + tiny(y)) + (1 - y) * np.log(1 - y + tiny(y))


def _deviance(y: Array, log_mu: Array, log_complement: Array) -> Any:
    return 2 * (_negative_entropy(y) - y * log_mu - (1 - y) * log_complement)


def _tail_rates(log_mu: Array, log_complement: Array, log_slope: Array) -> tuple[Array, Array]:
    """μ′/μ and μ′/(1 - μ)."""
    up, down = (np.exp(np.minimum(log_slope - tail, EXP_LIMIT)) for tail in (log_mu, log_complement))
    return up, down


def _in_the_tails(link: Link, eta: Array, y: Array) -> Working:
    """The same quantities from logarithms, where μ or 1 - μ underflows."""
    log_mu, log_complement, log_slope = link.log_tails(eta)
    up, down = _tail_rates(log_mu, log_complement, log_slope)
    return Working(_deviance(y, log_mu, log_complement), y * up - (1 - y) * down, up * down)
