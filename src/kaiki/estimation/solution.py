"""What a search returns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from kaiki.data.sums import Extent
from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.design.rows import Rows
from kaiki.estimation.deviance import Deviance
from kaiki.estimation.penalties import Penalty
from kaiki.estimation.problem import Problem
from kaiki.linalg.covariance import Covariance
from kaiki.linalg.factorization import Factorization
from kaiki.linalg.null_space import NullSpace
from kaiki.optimize.objective import Objective


@dataclass(frozen=True, eq=False)
class Solution:
    """Estimates on the problem's working columns, with the information there factorized.

    `aliased` is the null space of all the rows. Under separation the estimates are those of the rows
    that remain, and `unbounded` is what else those rows leave undetermined.
    """

    problem: Problem
    working: Array
    factorization: Factorization
    deviance: float
    pearson: float
    aliased: NullSpace | None = None
    unbounded: NullSpace | None = None
    on_boundary: bool = False
    #: The objective at the start and after each step on all the rows.
    history: tuple[float, ...] = ()
    #: Known only where it comes free.
    null_deviance: float | None = None
    #: The coefficients on X itself, where they are known more exactly than the working ones tell.
    refined: Array | None = None
    #: Extra parameters that were estimated, and that the problem's likelihood now takes as known.
    held: Array | None = None
    penalty: Penalty | None = None
    penalized: float | None = None
    #: Bounds on each parameter's working column, if the last pass has found them.
    columns: Extent | None = None

    @cached_property
    def coefficients(self) -> Array:
        """The coefficients of the centred columns, 0 where there is none."""
        return self.problem.predictors.to_design(self.working) if self.refined is None else self.refined

    @cached_property
    def inverse(self) -> Covariance:
        """(X′WX)⁻¹ on the working columns."""
        return self.factorization.inverse()

    @property
    def unscaled(self) -> Covariance:
        """(X′WX)⁻¹ on the centred columns."""
        return self.inverse.transformed(self.problem.predictors.to_design)

    @property
    def rank(self) -> int:
        return len(self.working) - len(self.aliased or ())

    @property
    def null_spaces(self) -> list[NullSpace]:
        """All that the data leave open."""
        return [space for space in (self.aliased, self.unbounded) if space]

    @property
    def aliased_columns(self) -> Array:
        """Those that get no coefficient, whatever the response."""
        spaces = (own.columns for own in self.null_spaces if own is not self.unbounded)
        return np.concatenate([np.empty(0, np.intp), *spaces])

    @property
    def column_ranges(self) -> dict[str, tuple[float, float]]:
        """Those that `columns` gives of the data's own numbers."""
        if self.columns is None:
            return {}
        layout, replaced = self.problem.layout, self.problem.basis.replaced.tolist()
        design, ends = layout.design, np.array([self.columns.low, self.columns.high])[:, : layout.shape.width]
        low, high = ends if layout.shift is None else ends + layout.shift
        terms = ((name, span.start) for name, span in zip(design.plain_terms, design.spans, strict=True))
        return {name: (float(low[k]), float(high[k])) for name, k in terms if name and k not in replaced}

    def effect_variances(self, frame: Frame) -> Any:
        """What any groups' effects add to x′(X′WX)⁻¹x in each row, and so to its leverage over its weight."""
        return 0.0

    def dispersion(self, count: float) -> float:
        """Pearson's χ² over the residual degrees of freedom of `count` rows, or 1 where φ is fixed."""
        if not self.problem.likelihood.has_dispersion:
            return 1.0
        return self.pearson / (count - self.rank) if count > self.rank else np.nan

    @property
    def value(self) -> float:
        """The least value of the objective."""
        return self.deviance if self.penalized is None else self.penalized

    @property
    def released(self) -> "Solution":
        """As a start for another search. A limit of margins may be right for this optimum alone."""
        if not (self.unbounded and self.problem.likelihood.has_margins):
            return self
        active = self.aliased.estimable(len(self.working)) if self.aliased else None
        return replace(self, problem=replace(self.problem, limits=(), active=active), unbounded=None)

    def objective(self, rows: Rows) -> Objective:
        """What the estimates minimize."""
        deviance = Deviance(rows, self.problem)
        return self.penalty.wrap(deviance) if self.penalty else deviance
