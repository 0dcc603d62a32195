"""Newton's method with a backtracking line search."""

from collections.abc import Callable
from enum import Enum, auto
from math import inf, isnan

import numpy as np

from kaiki.data.table import Array
from kaiki.likelihoods.loss import Order
from kaiki.linalg.factorization import Factorization
from kaiki.optimize.curvature import Curvature
from kaiki.optimize.objective import Objective, Point
from kaiki.optimize.tolerances import LOST_IN_ROUNDING, Progress, Tolerance

# Armijo's rule: a step must give this share of the fall that it promises.
_SUFFICIENT_FALL = 0.1
# Where a value is not known, the slope along the step may turn by up to this share of what it was.
_MOST_OVERSHOOT = 0.5
# Three halvings, then three quarterings and so on, so that even a wild step is soon tamed.
_STEP_LENGTHS = np.cumprod([1.0, *(0.5 ** (1 + attempt // 3) for attempt in range(63))]).tolist()
# A last step within this multiple of the goal is too small to need checking.
_UNCHECKED_STEP = 1e4


class Outcome(Enum):
    """Why a run stopped."""

    CONVERGED = auto()
    PAUSED = auto()
    FAILED = auto()


class Newton:
    """A search that can be paused and resumed. The step is δ = H⁻¹g, and its decrement is g′δ."""

    def __init__(
        self,
        objective: Objective,
        start: Array | Point,
        tolerance: Tolerance,
        borrowed: Factorization | None = None,
    ) -> None:
        self.objective, self.curvature = objective, Curvature(objective, borrowed)
        first = start if isinstance(start, Point) else objective.evaluate(start, self.curvature.first_order)
        self.point = self.curvature.adopt(first)
        self.progress = Progress(objective.traits, tolerance, self.point)
        self.step, self.decrement = np.zeros(len(first.parameters)), inf

    @property
    def is_valid(self) -> bool:
        return self.point.value != inf

    @property
    def estimate(self) -> Array:
        """The last point, with its step if that is tiny."""
        is_tiny = self.decrement <= _UNCHECKED_STEP * self.progress.goal
        return self.point.parameters + self.step if is_tiny else self.point.parameters

    def run(self, until: Callable[["Newton"], object] = lambda _: False) -> Outcome:
        """Take steps until convergence, or `until` the caller wants a look. The last point has a value."""
        progress, curvature, final = self.progress, self.curvature, self.objective.traits.final_order
        last = final if progress.needs_information else Order.SCORE
        while self.is_valid and not progress.is_hopeless:
            point = self.point
            self.step = curvature.solve(point.score)
            self.decrement = float(self.step.dot(point.score))
            if not self.decrement < inf:
                break
            progress.allow_for(self.decrement, reach := self.objective.reach(self.step))
            settled = progress.is_settled(self.step, self.decrement)
            is_exact = point.order not in self.objective.traits.rough_orders
            if settled and (point.order is last or (last is Order.SCORE and is_exact)):
                return Outcome.CONVERGED
            if point.order is not Order.ROUGH_SCORE and until(self):
                return Outcome.PAUSED
            order = last if settled else curvature.next_order(point, self.decrement, reach, progress)
            if (better := self._line_search(order)) is None:
                break
            progress.record(point, self.decrement, better)
            curvature.update(point, better)
            self.point, self.decrement = curvature.adopt(better), inf
        if isnan(self.point.value):
            self.point = self.objective.evaluate(self.point.parameters, Order.SCORE)
        return Outcome.FAILED

    def _line_search(self, order: Order) -> Point | None:
        """The first point along the step that is valid and sufficiently lower, by its value or its slope."""
        start, progress = self.point, self.progress
        step = self.objective.temper(start, self.step)
        if not (promise := float(step.dot(start.score))) > 0:
            step, promise = self.step, self.decrement
        lost = LOST_IN_ROUNDING * progress.noise
        slack = 1e-7 if self.decrement <= lost else 1e-12
        ceiling = start.value + slack * abs(start.value) + 1e-15 * progress.traits.rounding_scale
        if Order.ROUGH_CURVATURE in (order, start.order):
            ceiling += progress.rough_error
        was_blocked, found = False, None
        for length in _STEP_LENGTHS:
            trial = self.objective.evaluate(start.parameters + length * step, order)
            progress.evaluations += 1
            if trial.value == inf:
                was_blocked = True
            elif (
                step.dot(trial.score) >= -_MOST_OVERSHOOT * promise - lost
                if isnan(trial.value + ceiling)
                else trial.value <= ceiling - _SUFFICIENT_FALL * length * promise
            ):
                found = trial
                break
        progress.blocked_steps += was_blocked
        return found
