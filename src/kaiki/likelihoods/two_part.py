"""Counts with a second formula for their zeros: zero-inflated and hurdle models.

The parameters are those of the count part, of the second part, and then log θ if that is estimated.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any, NamedTuple, Self

import numpy as np

from kaiki.data.table import Array
from kaiki.errors import KaikiError
from kaiki.likelihoods.counts import NegativeBinomial
from kaiki.likelihoods.family import TINY, count_quantile
from kaiki.likelihoods.glm import GLM
from kaiki.likelihoods.likelihood import Distribution, Likelihood
from kaiki.likelihoods.links import LINKS, Mean, Scale
from kaiki.likelihoods.loss import Derivatives, Etas, Order, Totals

# Beyond these, a count's log mean changes nothing that a float can show.
LEAST_ETA, _GREATEST_ETA = -100.0, 300.0


class AtZero(NamedTuple):
    """The count part's f₀ = P(0), 1 - f₀ and r = f₀/(1 - f₀), with the derivatives of log f₀."""

    chance: Array
    complement: Array
    odds: Array
    scores: dict[int, Array]
    information: dict[tuple[int, int], Array]


class TwoPart(Likelihood):
    """P(Y > y) is the count part's, times a factor. The loss is -2ℓ."""

    #: The argument of `glm` that gives the second formula, after which its coefficients are named.
    option: str
    formulas = (0, 1)
    mean_range = (0.0, np.inf)
    default_link = "log"
    discrete = models_counts = models_zeros = has_distribution = has_margins = True
    reported_order = Order.OBSERVED

    def __init__(self, count: Likelihood, formula: str) -> None:
        if (
            not (isinstance(count, GLM) and count.family.is_built_in and count.models_counts)
            or count.has_dispersion
        ):
            raise KaikiError('{option}= needs family="poisson" or "negbin".', option=self.option)
        if count.link.scale is not Scale.LOG_MEAN:
            raise KaikiError("{option}= needs the log link.", option=self.option)
        self.count, self.side_formulas, self.prefixes = count, (formula,), ("", self.option)
        self.name, self.link, self.extra = count.name, count.link, count.extra
        self.theta = np.nan if count.extra else count.theta
        self.edge: TwoPart | None = type(self)(count.edge, formula) if count.edge else None
        self.is_poisson = not count.extra and not count.theta < np.inf
        #: The places of the count part's own parameters among the η.
        self.places = (0, 2)[: 1 + len(count.extra)]

    @property
    def options(self) -> dict[str, object]:
        return self.count.options | {self.option: self.side_formulas[0]}

    @property
    def family(self) -> Any:
        return self.count.family

    def listed(self, width: int) -> Array:
        return np.arange(width - len(self.extra))

    def holding(self, extra: Array) -> Self:
        """θ stays a parameter, unless it is infinite."""
        return self if len(extra) else self._with_theta_known(extra)

    def given(self, extra: Sequence[float]) -> Self:
        return self._with_theta_known(np.array(extra)) if extra else self

    def _with_theta_known(self, extra: Array) -> Self:
        return type(self)(self.count.holding(extra), *self.side_formulas)

    def require(self, totals: Totals, response: str) -> None:
        if totals.fractional or not totals.y_range[1]:
            raise KaikiError(
                "With {option}=, the response {name} must be whole counts, and not all 0.",
                option=self.option,
                name=response,
            )

    def leave_edge(self, sums: Array) -> list[float] | None:
        return self.count.leave_edge(sums)

    @abstractmethod
    def factor(self, etas: Etas) -> Array:
        """P(Y > 0) over the count part's."""

    def predict(self, etas: Etas) -> Sequence[Array]:
        return [self.factor(etas) * np.exp(etas[0])]

    def distribution(self, etas: Etas, dispersion: Any, trials: Any) -> Distribution:
        theta = np.exp(np.max(etas[2])) if self.extra else np.inf if self.is_poisson else self.theta
        return ScaledCounts(np.exp(etas[0]), float(theta), self.factor(etas))

    def cumulants_above_zero(self, etas: Etas) -> Sequence[Array]:
        """For a known θ, from E[(Y - μ)ᵏ | Y > 0] = (mₖ - f₀(-μ)ᵏ)/(1 - f₀) with the central moments mₖ.

        They are NaN where the count is all but certain to be 1, and these would lose their digits.
        """
        mu, zero = np.where(etas[0] > -5, np.exp(etas[0]), np.nan), self.at_zero(etas)
        rise = 0.0 if self.is_poisson else mu / self.theta
        v = mu * (1 + rise)
        central = 0.0, v, v * (1 + 2 * rise), v * (1 + 6 * rise * (1 + rise) + 3 * v)
        a, b, c, d = ((m - zero.chance * (-mu) ** k) / zero.complement for k, m in enumerate(central, 1))
        return (
            mu + a,
            b - a * a,
            c - 3 * a * b + 2 * a**3,
            d - 4 * a * c - 3 * b * b + 12 * a * a * b - 6 * a**4,
        )

    def second_part(self, etas: Etas) -> Mean:
        """The probability that the second formula models, with its complement."""
        return LINKS["logit"].mean(etas[1])

    def counts(self, y: Array, etas: Etas, order: Order) -> Derivatives:
        """-2 log f(y) of the count part alone, with a score for each of `places`."""
        deviance, scores, information = self._count_derivatives(y, etas, order)
        whole = y.astype(np.intp)
        if (most := whole.max()) < len(y):
            saturated = self.count.saturated(np.arange(most + 1.0), None, None, 1.0).take(whole)
        else:
            saturated = self.count.saturated(y, None, None, 1.0)
        return Derivatives(deviance - 2 * saturated, scores, information)

    def at_zero(self, etas: Etas, order: Order = Order.SCORE) -> AtZero:
        deviance, scores, information = self._count_derivatives(np.zeros(len(etas[0])), etas, order)
        chance, complement = np.exp(deviance / -2), -np.expm1(deviance / -2)
        return AtZero(
            chance, complement, chance / complement, dict(zip(self.places, scores, strict=True)), information
        )

    def truncated_information(
        self, zero: AtZero, scores: Sequence[Array], is_positive: Array
    ) -> dict[Any, Array]:
        """A positive count's expected information, (1 + r)g(1 - rg) with g = -∂ log f₀/∂η.

        Its squared score stands for that of θ.
        """
        g = -zero.scores[0]
        own = [np.maximum((1 + zero.odds) * g * (1 - zero.odds * g), 0), *(s * s for s in scores[1:])]
        return {(k, k): part * is_positive for k, part in zip(self.places, own, strict=True)}

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """Those of the count part's parameters."""
        return list(combinations_with_replacement(self.places, 2))

    def _count_derivatives(self, y: Array, etas: Etas, order: Order) -> Derivatives:
        own = [np.clip(etas[0], LEAST_ETA, _GREATEST_ETA), *(np.max(extra) for extra in etas[2:])]
        deviance, scores, information = self.count.derivatives(y, own, order)
        return Derivatives(deviance, scores, {(2 * k, 2 * m): part for (k, m), part in information.items()})


@dataclass(frozen=True)
class ScaledCounts(Distribution):
    """P(Y > y) = c P(N > y) for y ≥ 0, where N is negative binomial with mean μ and shape θ."""

    mu: Array
    theta: float
    factor: Array

    @property
    def variance(self) -> Array:
        mean = self.factor * self.mu
        return np.asarray(mean * (1 + self.mu / self.theta + self.mu - mean))

    def cdf(self, y: Array) -> Array:
        above = 1 - NegativeBinomial(self.theta).cdf(y, self.mu, 1.0, 1.0)
        return np.where(y < 0, 0.0, 1 - self.factor * above)

    def draw(self, random: np.random.Generator) -> Array:
        return self._quantile(random.random(len(self.mu)), 0.0)

    def limits(self, critical: float, variance: Array) -> tuple[Array, Array]:
        from scipy.special import ndtr

        more = (variance - self.variance) / (self.factor + TINY)
        return self._quantile(ndtr(-critical), more), self._quantile(ndtr(critical), more)

    def _quantile(self, probability: Any, more_variance: Any) -> Array:
        own = 1 - (1 - probability) / (self.factor + TINY)
        variance = self.mu * (1 + self.mu / self.theta) + more_variance
        return np.where(
            (own <= 0) | (self.mu == 0), 0.0, count_quantile(np.maximum(own, 1e-9), self.mu, variance)
        )
