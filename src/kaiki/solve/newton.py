"""Newton's method with a line search, reusing a curvature for as long as that is the cheaper way."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from math import inf, isnan, log

import numpy as np

from kaiki.data.table import Array
from kaiki.design.rows import Rows
from kaiki.solve.inverse import Inverse, invert, invert_anyway
from kaiki.solve.problem import Point, Problem, Want

# The last step is this small against the noise, squared. It is still taken, so estimates are far closer.
TOLERANCE = 1e-17
MAX_STEPS = 1000
_MEMORY = 10


class Outcome(Enum):
    """Why a run stopped."""

    CONVERGED = auto()
    #: Progress is linear, as it is toward an infinite estimate.
    SLOW = auto()
    #: Steps keep running into invalid means.
    BLOCKED = auto()
    #: A curvature was computed, and the caller has asked to see it.
    MEASURED = auto()
    FAILED = auto()


@dataclass
class Aim:
    """How a search is to end.

    With `finish`, it ends on a point that has the expected information. `fixed` holds linear
    combinations of the coefficients, one in each row, that must keep their starting values.
    """

    tolerance: float = TOLERANCE
    finish: bool = True
    fixed: Array | None = None


class Newton:
    """A search that can be stopped and resumed.

    The step is δ = H⁻¹g, and the decrement g′δ is the fall in deviance that it promises. Between
    fresh curvatures, BFGS updates correct the last one.
    """

    def __init__(
        self,
        rows: Rows,
        problem: Problem,
        start: Array,
        aim: Aim | None = None,
        inverse: Inverse | None = None,
        evaluate: Callable[[Array, Want], Point] | None = None,
    ) -> None:
        self.rows, self.problem, self.aim = rows, problem, aim or Aim()
        self._evaluate = evaluate or (lambda coefficients, want: problem.evaluate(rows, coefficients, want))
        self._always_update = evaluate is not None
        # What is left of the last step may all lie in one rare level, and show in its standard error.
        # A small fit can afford to go further still.
        has_levels = problem.basis.shape.indicators[1:].any()
        self._tolerance = self.aim.tolerance / (
            1000 if rows.is_small and self.aim.finish else 10 if has_levels else 1
        )
        self._cost = curvature_cost(rows, problem)
        self._signal = _signal(rows, problem)
        self._pairs: list[tuple[Array, Array, float]] = []
        self._previous, self._was_fresh = inf, False
        self._least, self._least_at = inf, 0
        self.crawls = self._blocks = 0
        self.step, self.decrement = np.zeros(len(start)), inf
        self.point = self._evaluate(start, Want.NONE if inverse and self._cost else Want.EXPECTED)
        if isnan(self.point.eta_range[0]) and np.isfinite(start).all():
            raise FloatingPointError("X is not finite")
        self.deviances = [self.point.deviance]
        self.is_valid = self.point.deviance < inf
        if inverse:
            self.inverse = inverse
        if self.is_valid:
            self._take_curvature()

    @property
    def coefficients(self) -> Array:
        """The best estimate: the last point, and its step if that is too small to need checking."""
        return self.point.coefficients + (self.step if self.decrement <= self._goal() * 1e4 else 0.0)

    def run(
        self, until_measured: bool = False, until_slow: bool = False, until_blocked: bool = False
    ) -> Outcome:
        """Take steps until convergence, or until one of the things asked for."""
        slow_at = self.crawls + 4
        while len(self.deviances) < MAX_STEPS:
            point = self.point
            if until_measured and point.gram:
                return Outcome.MEASURED
            self.step = self._direction(point.score)
            self.decrement = float(self.step.dot(point.score))
            if not self.decrement < inf:
                return Outcome.FAILED
            settled = self.decrement <= self._goal() or self._stalled()
            if settled and (point.want is Want.EXPECTED or not self.aim.finish):
                return Outcome.CONVERGED
            if until_slow and self.crawls >= slow_at:
                return Outcome.SLOW
            if until_blocked and self._blocks >= 3:
                return Outcome.BLOCKED
            if not self._advance(Want.EXPECTED if settled else self._next_want()):
                return Outcome.BLOCKED if self._blocks else Outcome.FAILED
            slow_at = min(slow_at, self.crawls + 4)
        return Outcome.FAILED

    def _scale(self) -> float:
        deviance = abs(self.point.deviance)
        return (
            deviance if self.problem.pairing.family.has_dispersion else min(deviance, self.rows.facts.count)
        )

    def _goal(self) -> float:
        return self._tolerance * (self._scale() + 1e-10 * self._signal)

    def _stalled(self) -> bool:
        """Whether rounding error, and not distance, is what keeps the decrement up."""
        deviance = abs(self.point.deviance)
        if (
            self._was_fresh
            and 0.9 * self._previous <= self.decrement <= 1e-15 * deviance + 1e-21 * self._signal
        ):
            return True
        if self.decrement < self._least / 2:
            self._least, self._least_at = self.decrement, len(self.deviances)
        return len(self.deviances) - self._least_at >= 8 and self.decrement <= 1e-9 * self._scale()

    def _next_want(self) -> Want:
        """Which curvature the next point should bring, judged by the decrement that is expected there."""
        now, goal = self.decrement, self._goal()
        rate = now / self._previous
        if self.point.gram:
            rate = rate * rate if self._was_fresh else 2 * now / (abs(self.point.deviance) + 1e-300)
        elif self._previous == inf:
            # A sample's curvature is about as far off as its estimate was.
            share = now / (abs(self.point.deviance) + 1e-300)
            two_from_the_end = (2 * share * share) ** 2 * abs(self.point.deviance) <= goal
            return Want.OBSERVED if self._cost <= 0.5 or (two_from_the_end and self.aim.finish) else Want.NONE
        if now * rate <= goal:
            return Want.EXPECTED if self.aim.finish else Want.NONE if self._cost else Want.OBSERVED
        steps_without = log(goal / now) / log(rate) if 0 < rate < 0.1 and goal else inf
        return (
            Want.NONE
            if self._cost and steps_without <= min(self._cost + 2, 4 * self._cost)
            else Want.OBSERVED
        )

    def _advance(self, want: Want) -> bool:
        """Shorten the step until every mean is valid and the deviance falls by a fair part of the promise."""
        start, length, blocked = self.point, 1.0, False
        step = self._tempered(self.step)
        if not (promise := float(step.dot(start.score))) > 0:
            step, promise = self.step, self.decrement
        # A promise this small may be lost in the deviance's rounding error.
        slack = 1e-7 if self.decrement <= 1e-9 * self._scale() else 1e-12
        allowance = start.deviance + slack * abs(start.deviance) + 1e-15 * self._signal
        for attempt in range(64):
            trial = self._evaluate(start.coefficients + length * step, want)
            if trial.deviance <= allowance - 0.1 * length * promise:
                break
            blocked |= trial.deviance == inf
            length *= 0.5 ** (1 + attempt // 3)
        else:
            self._blocks += blocked
            return False
        self._blocks += blocked
        if start.gram:
            self.crawls = self.crawls + 1 if self.decrement > 0.1 * self._previous else 0
        self._previous, self._was_fresh = self.decrement, start.gram is not None
        if not trial.gram or self._always_update:
            moved, change = length * step, start.score - trial.score
            if (curvature := float(moved.dot(change))) > 0:
                self._pairs = [*self._pairs[-_MEMORY:], (moved, change, curvature)]
        self.point, self.decrement = trial, inf
        self.deviances.append(trial.deviance)
        self._take_curvature()
        return True

    def _tempered(self, step: Array) -> Array:
        """Under a log link, a level that is k times too low needs log k, while Newton's step is k - 1.

        Among thousands of levels some always overshoot, and the rest would pay for it in the line search.
        """
        levels = self.problem.basis.shape.eliminated
        if not len(levels) or self.problem.pairing.link.name != "log" or self.aim.fixed is not None:
            return step
        moving = levels[step[levels] != 0]
        typical = np.median(step[moving]) if len(moving) else 0.0
        own, tempered = step[moving] - typical, step.copy()
        tempered[moving] = typical + np.where(own > 0, np.log1p(np.abs(own)), np.maximum(own, -5))
        return tempered

    def _take_curvature(self) -> None:
        point, active = self.point, self.problem.active
        inverse = invert(point.gram, active) if point.gram else self.inverse
        if inverse is None and point.want is Want.OBSERVED:
            # Far from the optimum the observed information can be indefinite. The expected cannot.
            point = self.point = self._evaluate(point.coefficients, Want.EXPECTED)
        if point.gram:
            self.inverse = inverse or invert_anyway(point.gram, active)
            self._pairs = self._pairs[-3:] if self._always_update else []

    def _direction(self, score: Array) -> Array:
        shares = []
        for moved, change, curvature in reversed(self._pairs):
            shares.append(moved.dot(score) / curvature)
            score = score - shares[-1] * change
        step = self.inverse.solve(score)
        if (fixed := self.aim.fixed) is not None:
            pulls = np.array([self.inverse.solve(row) for row in fixed])
            step = step - np.linalg.solve(pulls @ fixed.T, fixed @ step) @ pulls
        for (moved, change, curvature), share in zip(self._pairs, reversed(shares), strict=True):
            step = step + (share - change.dot(step) / curvature) * moved
        return step


def curvature_cost(rows: Rows, problem: Problem) -> float:
    """About how many more passes' worth of time it takes to compute a curvature too; 0 if it is
    as good as free.
    """
    shape = problem.basis.shape
    dense, strips = len(shape.dense_columns), len(shape.strips)
    if rows.facts.rows * (dense + 4 * strips) < 100_000 or problem.barrier:
        return 0.0
    # Rough nanoseconds for a row.
    plain = 12 + 0.6 * dense + 4 * strips + (0 if rows.in_memory else 3 * (dense + strips))
    return (0.3 * dense + 0.02 * dense**2 + min(dense, 24) + 3 * strips * (dense + strips / 2)) / plain


def _signal(rows: Rows, problem: Problem) -> float:
    """Σ w μ²/V at the mean response: the scale of the deviance's rounding error, in its own units."""
    facts = rows.facts
    if problem.pairing.is_binomial or not facts.y_mean:
        return facts.weight
    return float(
        facts.weight * facts.y_mean**2 / problem.pairing.family.variance(np.array([facts.y_mean]))[0]
    )
