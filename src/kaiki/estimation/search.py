"""The state of a search for the estimates, which the recoveries change."""

from math import isnan

import numpy as np

from kaiki.data.table import Array
from kaiki.design.rows import Rows
from kaiki.estimation.deviance import Deviance
from kaiki.estimation.problem import Problem
from kaiki.linalg.factorization import Factorization, NotFinite
from kaiki.linalg.null_space import NullSpace
from kaiki.optimize.newton import Newton
from kaiki.optimize.objective import Objective, Point
from kaiki.optimize.tolerances import Tolerance

# A small fit can afford more digits. In a large one, what is left may all lie in one rare level.
_STRICTER_IF_SMALL, _STRICTER_WITH_LEVELS = 1000, 10
# An η this near an end of its range, against a typical distance, is on it.
_ON_THE_END = 1e-8


class Search:
    """A problem with Newton's method on it, and what has been found of its null spaces."""

    def __init__(
        self,
        rows: Rows,
        problem: Problem,
        start: Array,
        tolerance: Tolerance,
        borrowed: Factorization | None = None,
        probe: Array | None = None,
    ) -> None:
        self.rows, self.problem, self.tolerance = rows, problem, tolerance
        self.aliased: NullSpace | None = None
        self.unbounded: NullSpace | None = None
        #: Whether the search has ended against a barrier, which it could not do without.
        self.needs_barrier = False
        #: Whether it has ever converged only linearly.
        self.was_slow = False
        self.earlier_values: list[float] = []
        self._nearness: tuple[Point | None, bool] = (None, False)
        self.newton = self.newton_on(Deviance(rows, problem, probe=probe), start, borrowed)
        if isnan(self.newton.point.eta_range[0]) and np.isfinite(start).all():
            raise NotFinite

    def newton_on(
        self, objective: Objective, start: Array | Point, borrowed: Factorization | None = None
    ) -> Newton:
        """Newton's method with this search's tolerance."""
        tolerance, strictness = self.tolerance, 1
        if self.rows.is_small and tolerance.with_information:
            strictness = _STRICTER_IF_SMALL
        elif np.count_nonzero(self.problem.basis.shape.indicators[1:]):
            strictness = _STRICTER_WITH_LEVELS
        tolerance = Tolerance(
            tolerance.decrement / strictness, tolerance.with_information, tolerance.resolution
        )
        return Newton(objective, start, tolerance, borrowed)

    def resume(self, problem: Problem, start: Array) -> None:
        """Go on from another point, perhaps on other working columns."""
        self.earlier_values += self.newton.progress.values[:-1]
        self.problem, self.needs_barrier = problem, False
        self.newton = self.newton_on(Deviance(self.rows, problem), start)

    def keep_spaces(self, aliased: NullSpace | None, unbounded: NullSpace | None) -> None:
        """Take over null spaces that may have been found with other extra parameters."""
        width = self.problem.predictors.width
        self.aliased, self.unbounded = (own and own.resized(width) for own in (aliased, unbounded))

    def carried(self, problem: Problem, nulls: NullSpace | None) -> Array:
        """The parameters that give the present η in another problem, which has none for `nulls`."""
        centred = self.problem.predictors.to_design(self.newton.point.parameters)
        return problem.predictors.from_design(nulls.remove(centred) if nulls else centred)

    @property
    def on_boundary(self) -> bool:
        """Whether some η is at an end of its range."""
        likelihood, typical = self.problem.likelihood, self.problem.typical[0]
        if self.needs_barrier or not (likelihood.is_bounded and likelihood.reaches_ends):
            return self.needs_barrier
        ends = zip(self.newton.point.eta_range, likelihood.eta_range, strict=True)
        return any(abs(eta - end) < _ON_THE_END * abs(typical - end) for eta, end in ends)

    @property
    def is_near_a_limit(self) -> bool:
        """Whether some mean is so near an asymptote that a small decrement proves nothing."""
        point, totals, likelihood = self.newton.point, self.rows.totals, self.problem.likelihood
        if likelihood.has_margins:
            return self.was_slow
        if self._nearness[0] is not point:
            decrement, progress = self.newton.decrement, self.newton.progress
            if progress.asked < decrement <= progress.goal:
                decrement = progress.asked  # its step moves no η, as one toward a limit would
            reach = max(1e-12, 1e4 * decrement * totals.count / totals.weight)
            means = likelihood.link.inverse(np.array(point.eta_range)).tolist()
            self._nearness = point, any(abs(means[sign > 0] - y) < reach for y, sign in likelihood.asymptotes)
        return self.needs_barrier or self._nearness[1]
