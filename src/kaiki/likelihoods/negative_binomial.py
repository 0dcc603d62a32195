"""The negative binomial likelihood with θ estimated, from near 0 to infinity."""

from collections.abc import Sequence
from math import exp
from typing import Any

import numpy as np

from kaiki.data.table import Array
from kaiki.likelihoods.counts import NegativeBinomial, Poisson, log_of_ratio
from kaiki.likelihoods.glm import GLM
from kaiki.likelihoods.links import Link
from kaiki.likelihoods.loss import Derivatives, Etas, Order, Totals

# Stirling's remainder is R(x) = Σ factor/x^power. From this θ the series is exact, and gammaln would cancel.
_STIRLING = {1: 1 / 12, 3: -1 / 360, 5: 1 / 1260, 7: -1 / 1680}
_SERIES_FROM = 30
_THETA_RANGE = 1e-2, 1e9


class NegativeBinomialGLM(GLM):
    """The extra parameter is log θ. The loss is -2ℓ, shifted so that it tends to Poisson's deviance.

    As in R, inference takes θ as known.
    """

    extra = ("theta",)
    # The one known rival is the peak that Poisson's fit hides by bending itself around a huge count.
    random_starts = 0

    def __init__(self, link: Link) -> None:
        super().__init__(NegativeBinomial(np.inf), link)
        self.edge = GLM(Poisson(), link)
        self.is_canonical = self._slope_is_variance = self.is_convex = self.has_jeffreys_prior = False
        if link.name not in NegativeBinomial(1).convex_links:
            self.random_starts = GLM.random_starts

    @property
    def options(self) -> dict[str, object]:
        return super().options | {"family": self.name}

    def holding(self, extra: Array) -> GLM:
        return GLM(NegativeBinomial(np.exp(extra[0]) if len(extra) else np.inf), self.link)

    def start(self, totals: Totals) -> list[float]:
        return [*super().start(totals), np.log(0.5)]

    def edge_sums(self, y: Array, etas: Etas) -> Sequence[Array]:
        mu = self.link.inverse(etas[0])
        return (y - mu) ** 2 - y, mu * mu

    def leave_edge(self, sums: Array) -> list[float] | None:
        """At θ = ∞ the score in 1/θ is Σ((y - μ)² - y)/2, and the information is Σ μ²/2."""
        excess, squares = sums
        return [np.log(np.clip(squares / excess, *_THETA_RANGE))] if excess > 1e-9 * squares**0.5 else None

    def derivatives(self, y: Array, etas: Etas, order: Order) -> Derivatives:
        """∂²ℓ/∂η∂θ is s μ/(θ(θ + μ)), which is 0 in expectation. The squared score stands for θ's own."""
        theta = exp(min(max(float(etas[1]), -200), 200))
        held = NegativeBinomial(theta).derivatives(self.link, etas[0], y, order)
        mu = self.link.mean(etas[0]).value
        loss, score, information = shape_derivatives(theta, y, mu)
        (mean_score,), blocks = held.scores, held.information
        if order is Order.OBSERVED:
            blocks |= {(0, 1): mean_score * mu / (-theta - mu), (1, 1): information}
        elif order is Order.EXPECTED:
            blocks |= {(1, 1): score * score}
        return Derivatives(held.deviance + loss, (mean_score, score), blocks)

    def scores(self, y: Array, etas: Etas) -> Sequence[Array]:
        return self.derivatives(y, etas, Order.SCORE).scores


def shape_derivatives(theta: float, y: Array, mu: Array) -> tuple[Array, Array, Array]:
    """What θ adds to the deviance, 2g, and ℓ's score and observed information in log θ.

    With g = ½ log(1 + y/θ) + R(θ) - R(θ + y) and u = (y - μ)/(θ + μ): ∂ℓ/∂θ = log(1 + u) - u - g′.
    """
    top, bottom, residual = y + theta, mu + theta, y - mu
    u = residual / bottom
    slope = log_of_ratio(top, bottom, residual) - u
    if len(small := (np.abs(u) < 1e-4).nonzero()[0]):
        slope[small] = np.polyval([-1 / 4, 1 / 3, -1 / 2, 0, 0], u[small])
    counts = y.astype(np.intp)
    if (most := counts[counts.argmax()]) < len(y) and not np.count_nonzero(counts != y):
        # The costly functions are needed only once for each distinct count.
        gap, first, second = (part.take(counts) for part in _gamma_gaps(theta, np.arange(most + 1.0)))
    else:
        gap, first, second = _gamma_gaps(theta, y)
    score = theta * (slope - first)
    return 2 * gap, score, theta * theta * (second - u * u / top) - score


def _gamma_gaps(theta: float, y: Array) -> tuple[Any, Any, Any]:
    """g and its first two derivatives in θ."""
    x, growth = theta + y, np.log1p(y / theta)
    if theta < _SERIES_FROM:
        from scipy.special import digamma, zeta

        remainders = _stirling_remainder(np.append(x, theta))
        return (
            growth / 2 + remainders[-1] - remainders[:-1],
            growth + digamma(theta) - digamma(x),
            zeta(2, theta) - zeta(2, x) - y / (theta * x),
        )

    def series(terms: dict[int, float]) -> Any:
        """Σ factor (θ^-power - x^-power), with nothing left to cancel."""
        return sum(-factor * np.expm1(-power * growth) * theta**-power for power, factor in terms.items())

    first = {1: -1 / 2} | _differentiated(_STIRLING)
    return growth / 2 + series(_STIRLING), series(first), series(_differentiated(first))


def _stirling_remainder(x: Array) -> Array:
    """R(x) = log Γ(x) - (x - ½) log x + x - ½ log 2π."""
    from scipy.special import gammaln

    direct = gammaln(x) - (x - 0.5) * np.log(x) + x - 0.5 * np.log(2 * np.pi)
    if x[x.argmax()] < _SERIES_FROM:
        return np.asarray(direct)
    return np.where(x < _SERIES_FROM, direct, sum(factor * x**-power for power, factor in _STIRLING.items()))


def _differentiated(terms: dict[int, float]) -> dict[int, float]:
    return {power + 1: -power * factor for power, factor in terms.items()}
