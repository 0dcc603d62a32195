"""What a model without its rows knows of its groups."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.design.group_effects import GroupLayout
from kaiki.estimation.degrees_of_freedom import DegreesOfFreedom
from kaiki.linalg.covariance import Covariance

# A variance is linear in the covariance. This much of a change keeps that definite.
_SHARE = 1e-4


@dataclass(frozen=True, eq=False)
class GroupEstimates:
    """Each list has an entry for each grouping. The effects themselves are in the equation."""

    layout: GroupLayout
    #: Of random effects: the covariance of a group's effects, and the rank of each term's part of it.
    covariances: list[Array] = field(default_factory=list)
    ranks: list[list[int]] = field(default_factory=list)
    #: How many variances and correlations were estimated.
    parameters: int = 0
    #: The variance of a row given its groups, on the scale of η; NaN if the link has none.
    row_variance: float = np.nan
    #: Of absorbed effects: how many are not redundant, and the share explained of what they leave.
    absorbed_rank: int = 0
    within_r_squared: float = np.nan
    #: The variance of η in rows of known groups. It rests on each group's sums, so it is not saved.
    row_variances: Callable[[Frame], Array] | None = None


class Satterthwaite(DegreesOfFreedom):
    """ν = 2v²/Var(v) for an estimated variance v = g′Vg.

    With V = FF′, `make` gives matrices J such that Var(v) = Σ (g′FJF′g)². They are made on first use.
    """

    def __init__(self, make: Callable[[], Array]) -> None:
        self._make = make

    @cached_property
    def sensitivities(self) -> Array:
        with np.errstate(all="ignore"):
            return self._make()

    def __reduce__(self) -> tuple[Any, ...]:
        return Satterthwaite, (self.sensitivities.copy,)

    def of(self, covariance: Covariance, variances: Callable[[Covariance], Any]) -> Array:
        total, unit = variances(covariance), np.eye(covariance.factor.shape[1])
        moved = (
            variances(Covariance(covariance.factor, core=unit + _SHARE * own)) for own in self.sensitivities
        )
        with np.errstate(all="ignore"):
            return np.asarray(2 * _SHARE**2 / sum(np.square(own / total - 1) for own in moved))

    def joint(self, covariance: Covariance, gradients: Array) -> tuple[Covariance, float]:
        """Fai and Cornelius's: F is a mean of independent squared t's, and its expectation is matched."""
        own = covariance.of_combinations(gradients)
        independent = np.linalg.svd(own.factor, full_matrices=False)[0].T @ gradients
        each = self.of(covariance, lambda matrix: matrix.variances_of(independent))
        if not len(each) or np.ptp(each) <= 1e-4 * each[0]:
            return own, float(each.mean()) if len(each) else np.nan
        expected = float((each / (each - 2)).sum())
        return own, 2.0 if each.min() <= 2 else 2 * expected / (expected - len(each))

    def mapped(self, change: Callable[[Covariance], Covariance]) -> Self:
        return self
