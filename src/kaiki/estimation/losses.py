"""Losses that only lead a search somewhere: to a valid start, along a boundary, or past a far row."""

import numpy as np

from kaiki.data.table import Array
from kaiki.likelihoods.likelihood import Likelihood
from kaiki.likelihoods.loss import Derivatives, Etas, Loss, Order, Totals


class _Altered(Loss):
    """A likelihood with something changed."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood = likelihood
        self.has_dispersion, self.eta_range = likelihood.has_dispersion, likelihood.eta_range

    def rounding_scale(self, totals: Totals) -> float:
        return self.likelihood.rounding_scale(totals)


class Barrier(_Altered):
    """Adds 2ε(u - 1 - log u) for u < 1, where u is η's distance from an end against a typical one."""

    has_smooth_curvature = False

    def __init__(self, likelihood: Likelihood, strength: float, typical: float) -> None:
        super().__init__(likelihood)
        self.strength, self.typical = strength, typical

    def derivatives(self, y: Array, etas: Etas, order: Order) -> Derivatives:
        deviance, (score, *others), information = self.likelihood.derivatives(y, etas, order)
        for end in filter(np.isfinite, self.eta_range):
            reach = self.typical - end
            share = np.minimum((etas[0] - end) / reach, 1)
            deviance = deviance + 2 * self.strength * (share - 1 - np.log(share))
            score = score + self.strength * (1 / share - 1) / reach
            information[0, 0] = information[0, 0] + self.strength * (share < 1) / (share * reach) ** 2
        return Derivatives(deviance, (score, *others), information)


class WithoutFittedRows(_Altered):
    """Leaves the rows that are fitted all but exactly out of the curvature."""

    _FITTED = 1e-9

    def derivatives(self, y: Array, etas: Etas, order: Order) -> Derivatives:
        deviance, scores, information = self.likelihood.derivatives(y, etas, order)
        if not information:
            return Derivatives(deviance, scores, information)
        unfitted = [np.maximum(np.abs(own), information[k, k]) > self._FITTED for k, own in enumerate(scores)]
        kept = {(k, m): own * (unfitted[k] & unfitted[m]) for (k, m), own in information.items()}
        return Derivatives(deviance, scores, kept)


class DistanceFromInterval(Loss):
    """The squared distance of the first η from an interval, with a faint pull of each η to a typical one."""

    has_dispersion = is_canonical = True
    _PULL = 1e-12

    def __init__(self, low: float, high: float, typical: list[float]) -> None:
        self.low, self.high, self.typical = low, high, typical

    def derivatives(self, y: Array, etas: Etas, order: Order) -> Derivatives:
        eta, pulls = etas[0], np.full(len(y), self._PULL)
        gap, outside = np.clip(eta, self.low, self.high) - eta, (eta <= self.low) | (eta >= self.high)
        drifts = [middle - own for middle, own in zip(self.typical, etas, strict=True)]
        scores = [gap + pulls * drifts[0], *(pulls * drift for drift in drifts[1:])]
        information = {(k, k): pulls + (outside & (k == 0)) for k in range(len(etas))}
        return Derivatives(gap**2 + pulls * sum(drift**2 for drift in drifts), scores, information)
