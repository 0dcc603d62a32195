"""The likelihood of a generalized linear model: a family with a link."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite
from typing import Any

import numpy as np

from kaiki.data.table import Array
from kaiki.likelihoods.family import TINY, ExponentialForm, Family
from kaiki.likelihoods.likelihood import Distribution, Likelihood, Means
from kaiki.likelihoods.links import LINKS, Link, Scale
from kaiki.likelihoods.loss import Derivatives, Etas, Order, Totals


class GLM(Likelihood):
    """g(μ) = η and Var(y) = φ V(μ)/w. All that it can do follows from what the family says of itself."""

    def __init__(self, family: Family, link: Link) -> None:
        self._family, self.link, self.default_link = family, link, family.default_link
        self.name, self.title, self.theta = family.name, family.title(link), family.theta
        self.mean_range, self.reaches_ends = family.mean_range, family.reaches_ends
        self.has_dispersion, self.discrete = family.has_dispersion, family.discrete
        self.models_events, self.models_counts = family.models_events, family.models_counts
        self.has_distribution, self.is_normal = family.has_distribution, family.is_normal
        self.overdispersion_remedy = family.overdispersion_remedy
        self.is_canonical = link.name == family.canonical_link
        self._slope_is_variance = self.is_canonical and link.scale in (Scale.LOG_ODDS, Scale.LOG_MEAN)
        self.is_convex = self.is_canonical or link.name in family.convex_links
        self.is_least_squares = self.is_canonical and link.scale is Scale.MEAN
        with np.errstate(all="ignore"):
            ends = np.asarray(link.link(np.array(family.mean_range, dtype=float)), dtype=float).tolist()
        self.eta_range = link.domain
        if not np.isnan(ends).any() and ends[0] != ends[1]:
            self.eta_range = max(link.domain[0], min(ends)), min(link.domain[1], max(ends))
        self.asymptotes = [
            (y, float(np.sign(eta)))
            for y, eta in zip(family.mean_range, ends, strict=True)
            if family.reaches_ends and np.isfinite(y) and np.isinf(eta)
        ]
        self.has_jeffreys_prior = not family.has_dispersion and not self.is_bounded

    @property
    def family(self) -> Family:
        return self._family

    @property
    def options(self) -> dict[str, object]:
        link = self.link.name if type(LINKS.get(self.link.name)) is type(self.link) else self.link
        return {"family": self.family.option, "link": link}

    @property
    def form(self) -> ExponentialForm | None:
        return self.family.form if self.family.is_built_in else None

    @property
    def label(self) -> str:
        return self.family.label

    def variance(self, mu: Array) -> Any:
        return self.family.variance(mu)

    def variance_slope(self, mu: Array) -> Any:
        return self.family.variance_slope(mu)

    def derivatives(self, y: Array, etas: Etas, order: Order) -> Derivatives:
        return self._family.derivatives(self.link, etas[0], y, order)

    def scores(self, y: Array, etas: Etas) -> Sequence[Array]:
        """(y - μ)μ′/V. Where the logit or the log is canonical, μ′ is V."""
        if self._slope_is_variance:
            return [y - self.link.inverse(etas[0])]
        mean = self.link.mean(etas[0])
        return [(y - mean.value) * self._family.slope_over_variance(mean)]

    def information(self, y: Array, etas: Etas) -> dict[tuple[int, int], Array]:
        """μ′²/V."""
        if self._slope_is_variance:
            return {(0, 0): self.link.mean(etas[0]).slope}
        return super().information(y, etas)

    def pearson(self, y: Array, etas: Etas, expected: Derivatives) -> Array:
        """s²/w, which needs no V(μ) that might underflow."""
        squares: Array = expected.scores[0] / (expected.information[0, 0] + TINY)
        squares *= expected.scores[0]
        return squares

    def log_information_slope(self, eta: Array) -> Any:
        """2μ″/μ′ - μ′V′/V."""
        ratio = self.link.second_derivative_ratio(eta)
        return ratio if self.is_canonical else 2 * ratio - self.family.log_variance_slope(self.link, eta)

    def start(self, totals: Totals) -> list[float]:
        low, high = self.eta_range
        nudged = (totals.y_mean * totals.count + 0.5) / (totals.count + 1) if self.discrete else np.nan
        etas = self.link.link(np.array([totals.y_mean, nudged, totals.y_range[1] / 2, 0.5])).tolist()
        return [next((eta for eta in etas if low < eta < high), np.nan)]

    def draw_targets(
        self, y: Array, typical: list[float], count: int, random: np.random.Generator
    ) -> list[Array]:
        """g(y), or where that is not valid, g of a point some way from y toward the typical mean."""
        (low, high), own = self.eta_range, self.link.link(y)
        if (is_valid := (low < own) & (own < high)).all():
            return [own]
        shares, mean = (
            10 ** random.uniform(-2.5, 0, (count, len(y))),
            self.link.inverse(np.array(typical[:1])),
        )
        nearer = self.link.link((y + shares * (mean - y)).ravel()).reshape(shares.shape)
        return [np.where(is_valid, own, np.where((low < nearer) & (nearer < high), nearer, typical[0]))]

    def deviance_at(self, mean: float, y: Array) -> Array:
        return np.asarray(self.family.unit_deviance(y, np.full(len(y), mean)))

    def predict(self, etas: Etas) -> Sequence[Array]:
        return [self.link.inverse(etas[0])]

    def means(self, etas: Etas) -> Means:
        eta = etas[0]
        if isfinite(eta.dot(eta)) and self.link.scale is Scale.LOG_ODDS:
            value, slope, _ = self.link.mean(eta)
            return Means([value], [[slope]])
        return Means(self.predict(etas), [[np.where(np.isinf(eta), 0.0, self.link.derivative(eta))]])

    def linked_means(self, etas: Etas) -> Means:
        return Means(etas[:1], [[1.0]])

    def second_slopes(self, etas: Etas, along: int) -> Sequence[Sequence[Any]]:
        slope = self.means(etas).slopes[0][0]
        return [[np.where(slope != 0, slope * self.link.second_derivative_ratio(etas[0]), 0.0)]]

    def distribution(self, etas: Etas, dispersion: Any, trials: Any) -> Distribution:
        return FamilyDistribution(
            self.family, self.link, etas[0], dispersion if self.has_dispersion else 1.0, trials
        )

    def saturated(self, y: Array, weight: Array | None, trials: Array | None, dispersion: float) -> Any:
        return self.family.saturated(y, weight, trials, dispersion)

    def likelihood_dispersion(self, deviance: float, totals: Totals) -> float:
        return self.family.likelihood_dispersion(deviance, totals.count, totals.weight)

    def rounding_scale(self, totals: Totals) -> float:
        """Σ w μ²/V at the mean response."""
        if self.models_events or not totals.y_mean:
            return totals.weight
        return float(totals.weight * totals.y_mean**2 / self.family.variance(np.array([totals.y_mean]))[0])


@dataclass(frozen=True)
class FamilyDistribution(Distribution):
    """A family at some means."""

    family: Family
    link: Link
    eta: Array
    dispersion: Any
    trials: Any

    @property
    def mu(self) -> Array:
        return np.asarray(self.link.inverse(self.eta))

    @property
    def variance(self) -> Array:
        return np.asarray(self.dispersion * self.family.variance_at(self.link.mean(self.eta)))

    def cdf(self, y: Array) -> Array:
        return np.asarray(self.family.cdf(y, self.mu, self.dispersion, self.trials))

    def draw(self, random: np.random.Generator) -> Array:
        return np.asarray(self.family.draw(random, self.mu, self.dispersion, self.trials))

    def limits(self, critical: float, variance: Array) -> tuple[Array, Array]:
        return self.family.limits(critical, self.mu, variance)
