"""Degrees of freedom that differ from one combination of the coefficients to another."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from kaiki.data.table import Array
from kaiki.linalg.covariance import Covariance


class DegreesOfFreedom(ABC):
    """A rule for them. `covariance` is always the model's own, of its centred coefficients."""

    @abstractmethod
    def of(self, covariance: Covariance, variances: Callable[[Covariance], Any]) -> Array:
        """For each of some gradients g, of which `variances` gives g′Ag for any matrix A."""

    @abstractmethod
    def joint(self, covariance: Covariance, gradients: Array) -> tuple[Covariance, float]:
        """The covariance by which independent rows are tested together, and the denominator's df."""

    @abstractmethod
    def mapped(self, change: Callable[[Covariance], Covariance]) -> Self:
        """The rule for other parameters, whose covariance `change` gives."""


@dataclass(frozen=True, eq=False)
class BarnardRubin(DegreesOfFreedom):
    """After m `imputations`. `between` is (1 + 1/m)B, and `complete` the df if no value were missing."""

    between: Covariance
    imputations: int
    complete: float

    def of(self, covariance: Covariance, variances: Callable[[Covariance], Any]) -> Array:
        """1/ν = λ²/(m - 1) + 1/((1 - λ)ν*), where λ is the share of the variance that lies between."""
        with np.errstate(all="ignore"):
            total = variances(covariance)
            share = np.where(total == 0, 0, np.minimum(variances(self.between) / total, 1))
            return np.asarray(1 / (share**2 / (self.imputations - 1) + 1 / ((1 - share) * self._observed)))

    def joint(self, covariance: Covariance, gradients: Array) -> tuple[Covariance, float]:
        """The D₁ test, by (1 + r)U with r = tr(BU⁻¹)/k: a few imputations cannot estimate all of B."""
        total, count = covariance.of_combinations(gradients), len(gradients)
        if count == 1 or not np.isfinite(total.whiten(np.ones(count))).all():
            return total, float(self.of(covariance, lambda own: own.variances_of(gradients))[0])
        scales = np.sqrt(total.variances())
        between = self.between.of_combinations(gradients).matrix() / scales / scales[:, None]
        within = total.matrix() / scales / scales[:, None] - between
        rise = float(np.trace(np.linalg.lstsq(within, between)[0])) / count
        return Covariance(np.diag(scales), core=(1 + rise) * within), self._denominator(count, rise)

    def mapped(self, change: Callable[[Covariance], Covariance]) -> Self:
        return replace(self, between=change(self.between))

    @property
    def _observed(self) -> float:
        """ν* = ν(ν + 1)/(ν + 3) of the complete data's ν."""
        return self.complete * (self.complete + 1) / (self.complete + 3)

    def _denominator(self, count: int, rise: float) -> float:
        """Reiter's, for small samples. Where that is undefined, Li's is joined with ν* as for one row."""
        t = count * (self.imputations - 1)
        a = rise * t / (t - 2) if t > 4 else np.inf
        first, second = self._observed - 2 * (1 + a), self._observed - 4 * (1 + a)
        if second <= 0:
            share = rise / (1 + rise)
            return 1 / (2 * share**2 / (t * (1 + 1 / count)) + (1 + rise) / self._observed)
        parts = (
            first / ((1 + a) ** 2 * second)
            + 8 * first / ((1 + a) * second**2)
            + 4 / ((1 + a) * second)
            + 4 / (second * first)
            + 16 * first / second**3
            + 8 / second**2
        )
        return 4 + 1 / (1 / second + a * a * parts / (t - 4))
