"""Following every fit of a cross-validation down a path of strengths, by proximal Newton steps."""

import numpy as np

from kaiki.data.table import Array
from kaiki.data.threads import sum_in_threads
from kaiki.estimation.deviance import MANY_ROWS
from kaiki.estimation.failure import not_converged
from kaiki.estimation.shrinkage.start import Parameters
from kaiki.estimation.shrinkage.surfaces import Surface
from kaiki.likelihoods.loss import Order
from kaiki.optimize.active_set import FROZEN, NoDescent, minimize_penalized

_MOST_STEPS, _MOST_HALVINGS, _MOST_STALLS = 2000, 60, 3
# The size δ′Hδ of a last step, as a share of the objective. For a held-out deviance of six digits it may
# be the first times the rows, up to the second. For estimates that are reported it is the third.
_PER_ROW, _LOOSEST, _EXACT = 2e-13, 2e-8, 1e-22
# The same for a strength that is only passed on the way; and where rounding may keep a step from shrinking.
_IN_PASSING, _STALLED = 2e-5, 1e-15
# If a step leaves more than the first share of its size, the curvature is measured again. If it then still
# leaves the second, each fit's is measured with its own weights.
_STALE, _UNSUITED = 1e-2, 0.1
# No strength is under the first share of the last, so that each starts near its solution. Under the second
# share of the strongest, that is of no more use.
_LONGEST_DROP, _FAINT = 0.5, 1e-12
# Under this l1_ratio, the strength that keeps no coefficient is too far off to start from.
_RIDGE_BELOW = 1e-3
# A fit is running off if, once its steps are as small as the first, a column's part of η moves by the second.
_CLOSE, _RUNNING_OFF = 1e-10, 1.0
# After this many steps that met invalid means, barriers lead in, with these shares of a row's deviance.
_MOST_BLOCKED, _BARRIERS = 12, (1e-2, 1e-4, 1e-6, 1e-8)
# Of the coefficients at 0, those whose slope is within the first share of moving them are candidates, up to
# the second or half of the others.
_NEAR, _LEAST_NEWCOMERS = 0.8, 40
# Rough values will do for choosing a strength, unless the deviance is this many times less than its terms.
_ROUGH_SCALE = 30
# With fewer nonzero coefficients than this, threads would only wait on one another.
_THREADS_FROM = 1500
# A slope below this share of its scale is rounding error.
_MET = 1e-11


class PathSearch:
    """Each fit's objective is deviance/(2Σw) + λ Σ [α|sβ| + (1 - α)(sβ)²/2], with scales s of its own.

    Arrays are by [fit, coefficient]. `reached` is the first fit's optimum at `strength`, and `held` has the
    deviance of the rows that each fit leaves out.
    """

    def __init__(self, surface: Surface, parameters: Parameters, l1_ratio: float) -> None:
        self.surface, (self._start, self._scales, self._is_frozen) = surface, parameters
        self._l1_ratio, self.is_ridge = l1_ratio, l1_ratio < _RIDGE_BELOW
        self._sizes = np.tile(surface.sizes, surface.scorer.classes)
        self._goal = min(_PER_ROW * surface.batches.rows.totals.count, _LOOSEST)
        self._coefficients, self._gradient = self._start.copy(), np.empty_like(self._start)
        self._values, self.held = np.empty((2, len(self._start)))
        self._is_unsuited = False

    def begin(self) -> None:
        """Every fit with its free coefficients alone. No other is nonzero down to the `strongest`."""
        surface, totals = self.surface, self.surface.batches.rows.totals
        self.fits, self.strength, self._order = np.arange(len(self._start)), np.inf, Order.SCORE
        self._stand_at(self._start)
        #: Each fit's objective at the start, against which its rounding is judged.
        self._first_values = np.maximum(self._values, 1e-300)
        # A fold's free coefficients may have no finite optimum, which shows in how they go on moving.
        self._settle(np.inf, _CLOSE)
        before = self._coefficients.copy()
        self._settle(np.inf, _EXACT)
        likelihood, self._null_value = surface.scorer.likelihood, float(self._values[0])
        moved = np.abs(self._coefficients - before) * self._sizes
        if not surface.is_quadratic and moved.max() > _RUNNING_OFF:
            surface.change(run_off=(before, self._coefficients.copy()))
            self._stand_at(self._coefficients)
        is_noisy = likelihood.rounding_scale(totals) < _ROUGH_SCALE * self._null_value * totals.weight
        if totals.rows >= MANY_ROWS and is_noisy and not (likelihood.is_bounded or surface.is_quadratic):
            self._order = Order.ROUGH_CURVATURE
        slope = np.abs(self._gradient[0] / self._scales[0]).max(where=self._scales[0] > 0, initial=0)
        self.strength = self.strongest = 0.0 if self.is_ridge else float(slope) * (1 + 1e-9) / self._l1_ratio

    def go_to(self, strength: float) -> None:
        """A lesser strength, as closely as a held-out deviance needs."""
        self._is_unsuited = False
        while _LONGEST_DROP * self.strength > max(strength, _FAINT * self.strongest):
            self._settle(_LONGEST_DROP * self.strength, _IN_PASSING)
        self._settle(strength, self._goal)

    def finish(self, coefficients: Array, strength: float) -> None:
        """The first fit alone, from near its optimum at some strength to all the digits."""
        self.fits, self.strength, self._order = self.fits[:1], strength, Order.SCORE
        self._stand_at(coefficients[None])
        self._settle(strength, _EXACT)

    def deviances(self) -> tuple[float, float]:
        """The first fit's, and what it was with the free coefficients alone."""
        weight = float(self.surface.weights[0])
        return 2 * weight * float(self._values[0]), 2 * weight * self._null_value

    def degrees(self) -> float:
        """The first fit's effective number of coefficients."""
        l1, l2 = (own[0] for own in self._penalties(self.strength))
        active = np.flatnonzero((self.reached != 0) | (l1 == 0))
        if not len(active):
            return 0.0
        places = active if self.surface.is_whole else np.arange(len(active))
        return self.surface.hessian(0, active).degrees(places, l2[active])

    def _stand_at(self, coefficients: Array) -> None:
        fits = self.fits
        self._coefficients[fits] = coefficients
        self._values[fits], self.held[fits], self._gradient[fits] = self._evaluate(fits, coefficients)
        if not np.isfinite(self._values[fits]).all():
            raise not_converged(self.surface.scorer.likelihood)
        self._renew()

    def _settle(self, strength: float, goal: float) -> None:
        """An optimum on the edge of a bounded link is approached from inside, under a fading barrier.

        The faintest then stays.
        """
        likelihood = self.surface.scorer.likelihood
        is_settled = self._descend(strength, goal, _MOST_BLOCKED)
        if not is_settled and likelihood.is_bounded:
            self._coefficients += 0.1 * (self._start - self._coefficients)
            for barrier in _BARRIERS:
                self.surface.change(barrier=2 * barrier * self._first_values[0])
                self._stand_at(self._coefficients[self.fits])
                is_settled = self._descend(strength, goal if barrier == _BARRIERS[-1] else barrier / 100)
        if not is_settled:
            raise not_converged(likelihood)
        self.strength = strength

    def _descend(self, strength: float, goal: float, most_blocked: int = _MOST_STEPS) -> bool:
        """Newton's steps, each fit's until it has one within the goal. Whether they all get there."""
        surface, (l1, l2) = self.surface, self._penalties(strength)
        # A step away from an edge is at first no larger than the barrier.
        goal = min(goal, 1e-2 * surface.scorer.barrier / self._first_values[0] or goal)
        fits, last, stalls = self.fits, np.full(len(l1), np.inf), np.zeros(len(l1), int)
        self._blocked, was_renewed = 0, False
        for _ in range(_MOST_STEPS):
            try:
                target, sizes = self._steps(fits, l1[fits], l2[fits], strength)
            except NoDescent:
                return False
            if fits[0] == 0:
                self.reached: Array = target[0]
            rates, last[fits], null = sizes / last[fits], sizes, self._first_values[fits]
            stalls[fits] += (rates > 0.9) & (sizes < _STALLED * null)
            is_open = (sizes > goal * (self._values[fits] + 1e-6 * null)) & (stalls[fits] < _MOST_STALLS)
            if not len(fits := fits[is_open]):
                return True
            halvings = self._move(fits, target[is_open], l1[fits], l2[fits])
            if halvings == _MOST_HALVINGS or self._blocked > most_blocked:
                return False
            if surface.is_quadratic and surface.is_whole and goal > _EXACT:
                return True
            rate = 1.0 if halvings else rates[is_open].max()
            if is_stale := surface.is_cheap or rate > _STALE or surface.scorer.barrier > 0:
                self._is_unsuited |= was_renewed and rate > _UNSUITED
                self._renew()
            was_renewed = is_stale
        return False

    def _renew(self) -> None:
        """The first fit's weights serve for all, unless they have failed to or each has its own edge."""
        each = self._is_unsuited or self.surface.scorer.barrier > 0
        self.surface.renew(self._coefficients, each and len(self.fits) > 1)

    def _penalties(self, strength: float) -> tuple[Array, Array]:
        if strength == np.inf:
            return np.where((self._scales > 0) | self._is_frozen, FROZEN, 0.0), 0 * self._scales
        l1 = np.where(self._is_frozen, FROZEN, strength * self._l1_ratio * self._scales)
        return l1, strength * (1 - self._l1_ratio) * self._scales**2

    def _steps(self, fits: Array, l1: Array, l2: Array, strength: float) -> tuple[Array, Array]:
        """The least of each fit's quadratic model, and the size δ′(H + D)δ of the step to it."""
        start, gradient = self._coefficients[fits], self._gradient[fits]
        if self.surface.is_whole:
            hessians, null = [self.surface.hessian(fit) for fit in fits.tolist()], self._first_values[fits]
            target, slope = minimize_penalized(hessians, gradient, start, l1, l2, null)
        else:
            target, slope = self._steps_among_candidates(fits, start, gradient, l1, l2, strength)
        step = target - start
        return target, (step * (slope - gradient + l2 * step)).sum(axis=1)

    def _steps_among_candidates(
        self, fits: Array, start: Array, gradient: Array, l1: Array, l2: Array, strength: float
    ) -> tuple[Array, Array]:
        """Only coefficients that are nonzero, or whose slope is near to making them so, may move.

        Any other that should have shows in the next slopes.
        """
        nearness = np.where((start != 0) | (l1 == 0), np.inf, np.abs(gradient) / l1)
        least = min(2 - self.strength / strength, 1.0) if strength < self.strength < np.inf else 1.0
        target, slope = start.copy(), gradient.copy()
        excess = np.abs(gradient + l2 * start + l1 * np.sign(start)) - l1 * (start == 0)
        slack = _MET * (strength < np.inf) * self._first_values[fits, None] ** 0.5 * self._sizes[fits]

        def move(k: int) -> None:
            fit, count = fits[k], int(np.isinf(nearness[k]).sum())
            columns = np.flatnonzero(nearness[k] > max(least, _NEAR))
            if len(columns) > (most := count + max(count // 2, _LEAST_NEWCOMERS)):
                columns = np.sort(columns[np.argsort(-nearness[k, columns])[:most]])
            slopes, own, first, second = (array[k, columns][None] for array in (gradient, start, l1, l2))
            hessians = [self.surface.hessian(fit, columns)]
            found = minimize_penalized(hessians, slopes, own, first, second, self._first_values[fit, None])
            target[k, columns], slope[k, columns] = (array[0] for array in found)

        unmet = np.flatnonzero((excess > slack).any(axis=1)).tolist()
        sum_in_threads(move, unmet, len(unmet) if np.count_nonzero(start) > _THREADS_FROM else 1)
        return target, slope

    def _move(self, fits: Array, target: Array, l1: Array, l2: Array) -> int:
        """To the targets, or as far toward them as lowers the objectives. How often a step was halved."""

        def penalty(own: Array) -> Array:
            return np.asarray((l1 * np.abs(own) + l2 * own * own / 2).sum(axis=1))

        rounding = 1e-6 if self._order is Order.ROUGH_CURVATURE else 1e-12
        for halvings in range(_MOST_HALVINGS):
            start, (values, held, gradient) = self._coefficients[fits], self._evaluate(fits, target)
            ceiling = self._values[fits] + penalty(start) + rounding * self._first_values[fits]
            is_lower = (values + penalty(target) <= ceiling) | self.surface.is_quadratic
            moved = fits[is_lower]
            self._coefficients[moved], self._gradient[moved] = target[is_lower], gradient[is_lower]
            self._values[moved], self.held[moved] = values[is_lower], held[is_lower]
            if is_lower.all():
                return halvings
            if not halvings and self.surface.scorer.likelihood.is_bounded:
                self._blocked += int(np.isinf(values).any())
            fits, target, l1, l2 = (own[~is_lower] for own in (fits, (start + target) / 2, l1, l2))
        return _MOST_HALVINGS

    def _evaluate(self, fits: Array, coefficients: Array) -> tuple[Array, Array, Array]:
        training, held, scores = self.surface.values(fits, coefficients, self._order)
        weights = self.surface.weights[fits]
        return training / weights / 2, held, scores / -weights[:, None]
