"""The distribution of the largest |t| in a family: Tukey's studentized range, and Dunnett's multivariate t.

Each is G(w) = P(max |Z| > w) for normal statistics, tabulated once and then mixed over the estimate of scale.
Only tails are ever summed, so a small p-value keeps its digits.
"""

from functools import lru_cache

import numpy as np
from scipy.special import gammaln, log_ndtr, logsumexp, ndtr

from kaiki.data.table import Array
from kaiki.inference.distributions import upper_quantile

# Where G is tabulated. Past the last, it is below the least float.
_KNOTS = np.append(np.arange(0, 8, 0.04), np.arange(8, 37.1, 0.25))
_BEYOND = 45.0
# The trapezoid rule for the scale, through sinh: a small df has a long tail on the left.
_STEP = 0.04
_NODES = np.arange(-6.5, 3.5, _STEP)
_AS_IF_KNOWN = 1e13
_AT_ONCE = 1000
# A loading nearer to 1 would need too fine a rule, and is left to the sampled correction.
_GREATEST_SHARE = 0.9975
_SAMPLES, _SAMPLED_CELLS = 1 << 17, 1 << 22


class LargestT:
    """From log G at the knots, for a family of `count` comparisons."""

    def __init__(self, log_tails: Array, count: int) -> None:
        from scipy.interpolate import CubicSpline

        self._log_tail, self._count = CubicSpline(_KNOTS, log_tails), count

    def tail(self, statistics: Array, df: Array) -> Array:
        """P(max |T| > t) = ∫ G(ts) f(s) ds, where νs² is χ² on ν degrees of freedom."""
        parts = (slice(start, start + _AT_ONCE) for start in range(0, len(df), _AT_ONCE))
        return np.concatenate([np.minimum(self._mixed(statistics[own], df[own]), 1) for own in parts])

    def critical_values(self, level: float, df: Array) -> Array:
        """By the secant method in log t and log P, down from Bonferroni's bound."""

        def excess(x: Array) -> Array:
            return np.asarray(np.log(self.tail(np.exp(x), df) / (1 - level)))

        now = np.log(upper_quantile((1 - level) / (2 * self._count), df))
        before, was = now + 0.01, excess(now + 0.01)
        for _ in range(100):
            if (np.abs(gap := excess(now)) < 1e-11).all():
                break
            step = np.divide(
                gap * (now - before), was - gap, out=np.zeros(len(df)), where=np.abs(gap) >= 1e-11
            )
            before, was, now = now, gap, now + step
        return np.asarray(np.exp(now))

    def _mixed(self, statistics: Array, df: Array) -> Array:
        """In u = log s the density is c exp(ν(u - (s² - 1)/2)). The integrand peaks near s² = ν/(ν + t²)."""
        t, nu = np.minimum(statistics, 1e150)[:, None], np.minimum(df, _AS_IF_KNOWN)[:, None]
        width = np.minimum((2 * nu) ** -0.5, 0.25)
        u = width * np.sinh(_NODES) - np.log1p(t * t / np.maximum(nu, 1)) / 2
        exact = np.log(2) + nu / 2 * (np.log(nu / 2) - 1) - gammaln(nu / 2)
        log_c = np.where(nu < 1000, exact, np.log(nu / np.pi) / 2 - 1 / (6 * nu))
        logs = log_c + nu * (u - np.expm1(2 * u) / 2) + self._log_tail(np.minimum(t * np.exp(u), _BEYOND))
        return np.asarray(np.exp(logs) @ np.cosh(_NODES) * width[:, 0] * _STEP)


@lru_cache(maxsize=32)
def of_pairs(means: int) -> LargestT:
    """All pairs of k independent means. With r = w√2, G = k ∫ φ(z) (Φ(z)ᵏ⁻¹ - (Φ(z) - Φ(z - r))ᵏ⁻¹) dz."""
    step, ranges = 0.1, np.sqrt(2) * _KNOTS[:, None]
    z = ranges / 2 + np.arange(-9, 9, step)
    below = log_ndtr(z)
    with np.errstate(divide="ignore"):
        spread = np.log(-np.expm1((means - 1) * np.log1p(-np.exp(log_ndtr(z - ranges) - below))))
    logs = logsumexp((means - 1) * below - z * z / 2 + spread, axis=1)
    return LargestT(logs + np.log(means * step / np.sqrt(2 * np.pi)), means * (means - 1) // 2)


def of_correlated(correlations: Array) -> LargestT:
    """Statistics with any correlations.

    Those of independent means against one more are λᵢλⱼ, for which G is one integral. Others are fitted
    by that form, and the ratio of the two tails is taken from one fixed sample that serves both.
    """
    loadings = _loadings(correlations)
    fitted = np.outer(loadings, loadings)
    np.fill_diagonal(fitted, 1)
    log_tails = _one_factor(tuple(np.sort(np.abs(loadings)).round(10).tolist()))
    if np.abs(fitted - correlations).max() > 1e-8:
        log_tails = log_tails + np.log(_sampled(correlations) / _sampled(fitted))
    return LargestT(log_tails, len(correlations))


def _loadings(correlations: Array) -> Array:
    """λᵢ² = Σ rᵢⱼrⱼₖrₖᵢ / Σ rⱼₖ² over the other pairs j ≠ k, which is exact if r has that form."""
    between = correlations - np.diag(correlations.diagonal())
    squares = np.square(between).sum(axis=1)
    others, shares = squares.sum() - 2 * squares, np.abs(between).max(axis=1)
    np.divide(((between @ between) * between).sum(axis=1), others, out=shares, where=others > 1e-12)
    signs = np.where(correlations[squares.argmax()] < 0, -1, 1)
    return np.asarray(signs * np.sqrt(np.clip(shares, 0, _GREATEST_SHARE)))


@lru_cache(maxsize=32)
def _one_factor(loadings: tuple[float, ...]) -> Array:
    """log G, where G = ∫ φ(y) (1 - Π P(|λᵢy + σᵢε| ≤ w)) dy and σ² = 1 - λ²."""
    distinct, counts = np.unique(loadings, return_counts=True)
    spreads = np.sqrt(1 - distinct**2)
    step, tails = spreads.min() / 4, []
    for w in _KNOTS:
        y = np.arange(step / 2, w * distinct.max() + 8, step)  # the integrand is even
        centres = np.outer(y, distinct)
        outside = np.minimum(ndtr((centres - w) / spreads) + ndtr((-centres - w) / spreads), 1 - 1e-16)
        tails.append(np.exp(-y * y / 2) @ -np.expm1(np.log1p(-outside) @ counts))
    return np.asarray(np.log(tails) + np.log(2 * step / np.sqrt(2 * np.pi)))


def _sampled(correlations: Array) -> Array:
    """G at the knots, over its value for one statistic.

    With Z = rZⱼ + E, Zⱼ is the largest once it passes τ = max Eᵢ/(±1 - rᵢ), which is independent of it.
    So G = 2 Σⱼ E Φ(-max(w, τⱼ)). The draws take each j in turn.
    """
    count = len(correlations)
    # A little independent noise breaks the tie between statistics that are the same.
    correlations = (1 - 1e-9) * correlations + 1e-9 * np.eye(count)
    values, vectors = np.linalg.eigh(correlations)
    root = (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
    each = max(min(_SAMPLES, _SAMPLED_CELLS // count) // count, 1)
    draws = np.random.default_rng(0).standard_normal((count * each, count)) @ root
    passes = []
    for j, own in enumerate(draws.reshape(count, each, count)):
        r = np.delete(correlations[j], j)
        rest = np.delete(own, j, axis=1) - np.outer(own[:, j], r)
        passes.append(np.maximum(rest / (1 - r), -rest / (1 + r)).max(axis=1))
    bounds = np.sort(np.concatenate(passes))
    below = np.searchsorted(bounds, _KNOTS)
    above = np.append(np.cumsum(ndtr(-bounds[::-1]))[::-1], 0)[below]
    return np.asarray((below + above / ndtr(-_KNOTS)) / each)
