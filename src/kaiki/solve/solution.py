"""What a solver returns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kaiki.data.table import Array
from kaiki.solve.inverse import Inverse
from kaiki.solve.nulls import NullSpace
from kaiki.solve.problem import Problem


@dataclass(frozen=True, eq=False)
class Solution:
    """Estimates on the problem's working columns, with the inverse of the expected information there.

    `aliased` is the null space of all the rows. Under separation the estimates are those of the rows
    that remain, and `unbounded` is what else those rows leave undetermined.
    """

    problem: Problem
    working: Array
    inverse: Inverse
    deviance: float
    pearson: float
    aliased: NullSpace | None = None
    unbounded: NullSpace | None = None
    on_boundary: bool = False
    #: The deviance at the start and after each step on all the rows.
    deviances: tuple[float, ...] = ()
    #: Known only where it comes free.
    null_deviance: float | None = None
    #: The coefficients on X itself, where they are known more exactly than the working ones tell.
    refined: Array | None = None
    theta_se: float | None = None
    #: The deviance less log |X′WX|, for Firth's method.
    penalized_deviance: float | None = None

    @cached_property
    def coefficients(self) -> Array:
        """The coefficients of the centred columns, 0 where there is none."""
        return self.problem.basis.to_design(self.working) if self.refined is None else self.refined

    @property
    def rank(self) -> int:
        return len(self.working) - len(self.aliased or ())

    @property
    def theta(self) -> float:
        return float(getattr(self.problem.pairing.family, "theta", np.nan))
