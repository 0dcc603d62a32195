"""Following every fit of a cross-validation down a path of strengths, by proximal Newton steps."""

import numpy as np

from kaiki.data.table import Array
from kaiki.estimation.deviance import MANY_ROWS
from kaiki.estimation.failure import not_converged
from kaiki.estimation.shrinkage.candidates import minimize_among_candidates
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
# A step need not be checked by a pass if this many times the error that the last one left is within the goal.
_CAUTION = 4.0
# A coefficient at 0 is a candidate if its slope is within this share of the strength's drop of moving it.
_MARGIN = 0.25
# Rough scores will do for choosing a strength, unless the deviance is this many times less than its terms.
_ROUGH_SCALE = 30


class PathSearch:
    """Each fit's objective is deviance/(2Σw) + λ Σ [α|sβ| + (1 - α)(sβ)²/2], with scales s of its own.

    Arrays are by [fit, coefficient]. `optima` are the fits' at `strength`. Each is the least of a quadratic
    model about the point where the fit last stood for a pass, which may have been at an earlier strength.
    """

    def __init__(self, surface: Surface, parameters: Parameters, l1_ratio: float) -> None:
        self.surface, (self._start, self._scales, self._is_frozen) = surface, parameters
        self._l1_ratio, self.is_ridge = l1_ratio, l1_ratio < _RIDGE_BELOW
        self._sizes = np.tile(surface.sizes, surface.scorer.classes)
        self._goal = min(_PER_ROW * surface.batches.rows.totals.count, _LOOSEST)
        self._coefficients, self._gradient = self._start.copy(), np.empty_like(self._start)
        self._values, self.optima = np.empty(len(self._start)), self._start.copy()
        self._is_unsuited = False

    @property
    def reached(self) -> Array:
        """The optimum of all the rows."""
        return np.array(self.optima[0])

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
        if (
            totals.rows >= MANY_ROWS
            and is_noisy
            and likelihood.is_convex
            and not (likelihood.is_bounded or surface.is_quadratic)
        ):
            self._order = Order.ROUGH_SCORE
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
        self._coefficients[fits] = self.optima[fits] = coefficients
        self._values[fits], self._gradient[fits] = self._evaluate(fits, coefficients)
        #: The strength before this one, with its optima and its slopes.
        self._earlier: tuple[float, Array, Array] | None = None
        #: The strength and the size of the last first step that was checked, and the share of that it left.
        self._checked = (np.inf, np.inf, 1.0)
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
        self._blocked, was_renewed, (guess, slopes, margin) = 0, False, self._extrapolated(strength)
        for count in range(_MOST_STEPS):
            own = _as_slice(fits)
            start, gradient, null = self._coefficients[own], self._gradient[own], self._first_values[own]
            problems = (gradient, start, start if count else guess, l1[own], l2[own], null)
            try:
                if surface.is_whole:
                    target, slope = minimize_penalized([surface.hessian(k) for k in fits.tolist()], *problems)
                else:
                    expected = gradient if count else slopes
                    target, slope = minimize_among_candidates(surface, fits, expected, margin, *problems)
            except NoDescent:
                return False
            self.optima[own], step = target, target - start
            sizes = np.vecdot(step, slope - gradient + l2[own] * step)
            rates, last[fits] = sizes / last[fits], sizes
            stalls[fits] += (rates > 0.9) & (sizes < _STALLED * null)
            shares = sizes / (np.abs(self._values[fits]) + 1e-6 * null)
            if count == 0:
                first = float(shares.max())
            elif count == 1:
                self._checked = (strength, first, float(rates.max()))
            is_open = (self._errors(shares, strength, goal) > goal) & (stalls[fits] < _MOST_STALLS)
            is_open |= (
                not (count or surface.is_whole) and margin > 0
            )  # only guessed slopes chose who may move
            if not len(fits := fits[is_open]):
                return True
            own = _as_slice(fits)
            halvings = self._move(fits, target[_as_slice(is_open.nonzero()[0])], l1[own], l2[own])
            if halvings == _MOST_HALVINGS or self._blocked > most_blocked:
                return False
            if surface.is_quadratic and goal != _EXACT and not self._is_violated(own, l1):
                return True
            rate = 1.0 if halvings else rates[is_open].max()
            if is_stale := surface.is_cheap or rate > _STALE or surface.scorer.barrier > 0:
                self._is_unsuited |= was_renewed and rate > _UNSUITED
                self._renew()
            was_renewed = is_stale
        return False

    def _is_violated(self, fits: slice | Array, l1: Array) -> bool:
        """Whether the slope of some coefficient at 0 outweighs its penalty."""
        return bool(((np.abs(self._gradient[fits]) > l1[fits]) & (self._coefficients[fits] == 0)).any())

    def _extrapolated(self, strength: float) -> tuple[Array, Array, float]:
        """The optima and their slopes at the next strength, by a line through the last two.

        With them, the share of a slope by which it may be wrong.
        """
        optima, slopes, earlier = self.optima[self.fits], self._gradient[self.fits], self._earlier
        if not strength < self.strength < np.inf:
            return optima, slopes, 0.0
        self._earlier, drop = (self.strength, optima, slopes), 1 - strength / self.strength
        if earlier is None:
            return optima, slopes, 0.0
        ahead = min((self.strength - strength) / (earlier[0] - self.strength), 1.0)
        guess = optima + ahead * (optima - earlier[1])
        guess *= guess * optima > 0
        return guess, slopes + ahead * (slopes - earlier[2]), _MARGIN * drop

    def _errors(self, sizes: Array, strength: float, goal: float) -> Array:
        """What may be left after steps of these sizes, as shares of the objectives.

        Where every coefficient is in the model, it is the share that the last check found, which grows with
        the step. No strength is far from that of a check.
        """
        surface, (checked_at, checked_size, rate) = self.surface, self._checked
        if (
            not surface.is_whole
            or surface.scorer.likelihood.is_bounded
            or goal == _EXACT
            or strength == np.inf
        ):
            return sizes
        if surface.is_quadratic:
            return 0 * sizes
        if strength < _LONGEST_DROP * checked_at:
            return sizes
        rates = np.maximum(rate * np.maximum(sizes / checked_size, 1), sizes)
        return np.asarray(sizes * np.fmin(_CAUTION * rates, 1))

    def _renew(self) -> None:
        """The first fit's weights serve for all, unless they have failed to or each has its own edge."""
        each = self._is_unsuited or self.surface.scorer.barrier > 0
        self.surface.renew(self._coefficients, each and len(self.fits) > 1)

    def _penalties(self, strength: float) -> tuple[Array, Array]:
        if strength == np.inf:
            return np.where((self._scales > 0) | self._is_frozen, FROZEN, 0.0), 0 * self._scales
        l1 = np.where(self._is_frozen, FROZEN, strength * self._l1_ratio * self._scales)
        return l1, strength * (1 - self._l1_ratio) * self._scales**2

    def _move(self, fits: Array, target: Array, l1: Array, l2: Array) -> int:
        """To the targets, or as far toward them as lowers the objectives. How often a step was halved."""

        def penalty(own: Array) -> Array:
            return np.asarray((l1 * np.abs(own) + l2 * own * own / 2).sum(axis=1))

        for halvings in range(_MOST_HALVINGS):
            start, (values, gradient) = self._coefficients[fits], self._evaluate(fits, target)
            if self._order is Order.ROUGH_SCORE:
                # The slopes at both ends give the value, with more weight on the far one for safety.
                rise = np.vecdot(target - start, self._gradient[fits] + 2 * gradient) / 3
                values = np.where(values < np.inf, self._values[fits] + rise, np.inf)
            is_lower = np.full(len(fits), self.surface.is_quadratic)
            if not self.surface.is_quadratic:
                ceiling = self._values[fits] + penalty(start) + 1e-12 * self._first_values[fits]
                is_lower = values + penalty(target) <= ceiling
            moved, lower = fits[is_lower], _as_slice(is_lower.nonzero()[0])
            self._coefficients[moved], self._gradient[moved] = target[lower], gradient[lower]
            self._values[moved] = values[lower]
            if is_lower.all():
                return halvings
            if not halvings and self.surface.scorer.likelihood.is_bounded:
                self._blocked += int(np.isinf(values).any())
            fits, target, l1, l2 = (own[~is_lower] for own in (fits, (start + target) / 2, l1, l2))
        return _MOST_HALVINGS

    def _evaluate(self, fits: Array, coefficients: Array) -> tuple[Array, Array]:
        training, scores = self.surface.values(fits, coefficients, self._order)
        weights = self.surface.weights[fits]
        return training / weights / 2, scores / -weights[:, None]


def _as_slice(places: Array) -> slice | Array:
    """Ascending places in the form that copies nothing, if they are the first so many."""
    return slice(len(places)) if not len(places) or places[-1] < len(places) else places
