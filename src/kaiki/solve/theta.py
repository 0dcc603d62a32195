"""The negative binomial's θ: the root of its profile score, from near 0 to infinity."""

from dataclasses import replace
from functools import partial
from math import exp, inf, log, sqrt

import numpy as np
from scipy.special import digamma, polygamma

from kaiki.data.sums import weighted_sum
from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.design.layout import Layout
from kaiki.design.rows import Rows
from kaiki.families.counts import NegativeBinomial, log_of_ratio
from kaiki.families.pairing import Pairing
from kaiki.solve import glm
from kaiki.solve.failure import not_converged
from kaiki.solve.likelihood import log_likelihood
from kaiki.solve.newton import TOLERANCE, Aim
from kaiki.solve.solution import Solution

_SECOND_PEAK_ROWS = 5000


def fit_negative_binomial(rows: Rows, layout: Layout, poisson: Pairing) -> Solution:
    """Maximize over θ too. At θ = ∞ the score in 1/θ is Σ((y - μ)² - y)/2, which tells if there
    is overdispersion.
    """
    limit = replace(
        glm.fit(rows, layout, poisson, Aim() if rows.is_small else Aim(1e-7, finish=False)), theta_se=np.nan
    )
    excess, squares = rows.sum(partial(_excess_variance, limit))
    found = None
    if excess > 1e-9 * squares**0.5:
        found = _profile_root(rows, limit, min(max(squares / excess, 1e-2), 1e9))
    elif squares and rows.facts.rows <= _SECOND_PEAK_ROWS:
        # Poisson's fit may have bent itself around one huge count, and so hide a better peak.
        found = _profile_root(rows, limit, 0.5, give_up=1e3)
        if found and not log_likelihood(rows, found) > log_likelihood(rows, limit):
            found = None
    return found or (
        limit if rows.is_small else replace(glm.refit(rows, limit, poisson, Aim()), theta_se=np.nan)
    )


def _profile_root(rows: Rows, solution: Solution, theta: float, give_up: float = 1e14) -> Solution | None:
    """Newton's and then secant steps in log θ, kept within a bracket. None if θ runs off to infinity."""
    link, place, low, high = solution.problem.pairing.link, log(theta), -inf, inf
    previous, step = None, 1.0
    for _ in range(200):
        last = abs(step) < 1e-6
        aim = Aim() if last else Aim(max(TOLERANCE, 1e-8 * step**2), finish=False)
        solution = glm.refit(rows, solution, Pairing(NegativeBinomial(exp(place)), link), aim)
        score, information = rows.sum(partial(_theta_sums, solution))
        slope = score * exp(place)
        curvature = information * exp(2 * place) - slope
        if previous and 1e-7 < abs(place - previous[0]) < 0.02:
            curvature = (previous[1] - slope) / (place - previous[0])
        step = max(-2.0, min(2.0, slope / curvature)) if curvature > 0 else np.copysign(2.0, slope)
        if last and (abs(step) < 1e-8 or high - low < 1e-7):
            return replace(solution, theta_se=1 / sqrt(information) if information > 0 else np.nan)
        # A sign that was found on a rough fit is no safe bound once the steps are small.
        if abs(step) > 1e-3 or last:
            low, high = (place, high) if slope > 0 else (low, place)
        if not low <= place + step <= high and high - low < inf:
            step = (low + high) / 2 - place
        previous, place = (place, slope), place + step
        if place > log(give_up):
            return None
    raise not_converged(solution.problem.pairing)


def _means(solution: Solution, frame: Frame) -> tuple[Array, Array | None]:
    _, eta, weights = solution.problem.eta(frame, solution.working)
    return solution.problem.pairing.link.inverse(eta), weights


def _excess_variance(solution: Solution, frame: Frame) -> tuple[float, float]:
    mu, weights = _means(solution, frame)
    return weighted_sum((frame.y - mu) ** 2 - frame.y, weights), weighted_sum(mu * mu, weights)


def _theta_sums(solution: Solution, frame: Frame) -> tuple[float, float]:
    """∂ℓ/∂θ = Σ log(1 + u) - u + c(θ) - c(θ + y) and -∂²ℓ/∂θ², with u = (y - μ)/(θ + μ) and c = log - ψ."""
    theta, y = solution.theta, frame.y
    mu, weights = _means(solution, frame)
    top, bottom, residual = y + theta, mu + theta, y - mu
    u = residual / bottom
    small = np.abs(u) < 1e-4
    score = weighted_sum(
        np.where(small, u * u * (u * (1 / 3 - u / 4) - 0.5), log_of_ratio(top, bottom, residual) - u), weights
    )
    slope = weighted_sum(u * u / top, weights)
    counts = y.astype(np.intp)
    if counts.max() < len(y) and (counts == y).all():
        # The costly functions are needed only once for each distinct count.
        weights = np.bincount(counts, weights)
        y = np.arange(float(len(weights)))
    gap, gap_slope = _digamma_gaps(theta, y)
    return score + weighted_sum(gap, weights), -slope - weighted_sum(gap_slope, weights)


def _digamma_gaps(theta: float, y: Array) -> tuple[Array, Array]:
    """c(θ) - c(θ + y) and its derivative, by c(x) = 1/2x + 1/12x² - 1/120x⁴ + 1/252x⁶ where θ is large."""
    x = theta + y
    if theta < 100:
        gap = digamma(x) - digamma(theta) - np.log1p(y / theta)
        return gap, polygamma(1, x) - polygamma(1, theta) + y / (theta * x)

    def power_gap(power: int) -> Array:
        return np.asarray(-np.expm1(-power * np.log1p(y / theta)) / theta**power)

    series = {1: 1 / 2, 2: 1 / 12, 4: -1 / 120, 6: 1 / 252}
    gap = np.sum([factor * power_gap(power) for power, factor in series.items()], axis=0)
    return gap, np.sum([-power * factor * power_gap(power + 1) for power, factor in series.items()], axis=0)
