"""Following every fit of a cross-validation down a path of strengths, by proximal Newton steps."""

import numpy as np

from kaiki.data.table import Array
from kaiki.data.threads import sum_in_threads
from kaiki.estimation.deviance import MANY_ROWS
from kaiki.estimation.failure import not_converged
from kaiki.estimation.shrinkage.surfaces import Surface
from kaiki.likelihoods.loss import Order
from kaiki.optimize.active_set import FROZEN, NoDescent, minimize_penalized

_MOST_STEPS, _MOST_HALVINGS = 500, 40
# The size δ′Hδ of a last step, as a share of the objective. For a held-out deviance of six digits it may
# be the first times the rows, up to the second. For estimates that are reported it is the third.
_PER_ROW, _LOOSEST, _EXACT = 2e-13, 2e-8, 1e-22
# If a step leaves more than the first share of its size, the curvature is measured again. If it then still
# leaves the second, each fit's is measured with its own weights.
_STALE, _UNSUITED = 1e-2, 0.1
# No strength is under this share of the last, so that each starts near its solution.
_LONGEST_DROP = 0.5
_LEAST_NEWCOMERS = 40
_ROUGH_SCALE = 30
# With fewer nonzero coefficients than this, threads would only wait on one another.
_THREADS_FROM = 1500
# A slope below this share of its scale is rounding error.
_MET = 1e-11


class PathSearch:
    """Each fit's objective is deviance/(2Σw) + λ Σ [α|sβ| + (1 - α)(sβ)²/2], with `scales` s of its own.

    A coefficient that `is_frozen` stays at 0. Arrays are by [fit, coefficient].
    """

    def __init__(
        self, surface: Surface, start: Array, scales: Array, is_frozen: Array, l1_ratio: float
    ) -> None:
        self.surface, self.scales, self.is_frozen, self.l1_ratio = surface, scales, is_frozen, l1_ratio
        self.coefficients, self.strength = np.where(is_frozen, 0.0, start), np.inf
        self.fits, self.order = np.arange(len(scales)), Order.SCORE
        self.values, self.held, self.gradient = self._evaluate(self.fits, self.coefficients)
        if not np.isfinite(self.values).all():
            raise not_converged(surface.scorer.likelihood)
        self.null_values = np.maximum(self.values, 1e-300)
        self.goal = min(_PER_ROW * surface.batches.rows.totals.count, _LOOSEST)
        surface.renew(self.coefficients, each=False)
        self._settle(np.inf, _EXACT)
        likelihood, totals = surface.scorer.likelihood, surface.batches.rows.totals
        # Rough values will do for choosing a strength, unless the deviance is small against its terms.
        is_noisy = likelihood.rounding_scale(totals) < _ROUGH_SCALE * self.values[0] * totals.weight
        if totals.rows >= MANY_ROWS and is_noisy and not (likelihood.is_bounded or surface.is_quadratic):
            self.order = Order.ROUGH
        #: The least strength at which a lasso keeps no coefficient.
        self.threshold = float(np.abs(self.gradient[0] / scales[0]).max(where=scales[0] > 0, initial=0)) * (
            1 + 1e-9
        )
        self.strength = self.threshold / l1_ratio if l1_ratio else 0.0

    def go_to(self, strength: float, is_exact: bool = False) -> Array:
        """The first fit's coefficients at a lesser strength. `held` then has each fold's deviance."""
        while strength < _LONGEST_DROP * self.strength and self.strength > 1e-12 * self.threshold:
            self._settle(_LONGEST_DROP * self.strength, 1e3 * _LOOSEST)
        return self._settle(strength, _EXACT if is_exact else self.goal)

    def alone_at(self, coefficients: Array, strength: float) -> None:
        """Go on with the first fit alone, from its coefficients at some strength."""
        self.fits, self.strength, self.coefficients[0] = self.fits[:1], strength, coefficients
        self.order = Order.SCORE
        self.values[:1], _, self.gradient[:1] = self._evaluate(self.fits, self.coefficients[:1])
        self._renew(each=False)

    def degrees(self) -> float:
        """The first fit's effective number of coefficients."""
        l1, l2 = (own[0] for own in self._penalties(self.strength))
        active = np.flatnonzero((self.coefficients[0] != 0) | (l1 == 0))
        if not len(active):
            return 0.0
        [hessian] = self.surface.hessians([0], [active])
        return hessian.degrees(active if self.surface.is_whole else np.arange(len(active)), l2[active])

    def _settle(self, strength: float, goal: float) -> Array:
        surface, (l1, l2) = self.surface, self._penalties(strength)
        fits, last, was_renewed = self.fits, np.full(len(self.scales), np.inf), False
        for _ in range(_MOST_STEPS):
            target, sizes = self._steps(fits, l1[fits], l2[fits], strength)
            if fits[0] == 0:
                reached: Array = target[0]
            scale, rates = self.values[fits] + 1e-6 * self.null_values[fits], sizes / last[fits]
            is_open = (sizes > goal * scale) & ((rates < 0.9) | (sizes > 1e-15 * self.null_values[fits]))
            if is_open.any():
                last[fits], fits = sizes, fits[is_open]
                was_whole = self._move(fits, target[is_open], l1[fits], l2[fits])
            if not is_open.any() or (surface.is_quadratic and surface.is_whole and goal > _EXACT):
                self.strength = strength
                return reached
            rate = rates[is_open].max() if was_whole else 1.0
            if is_stale := surface.is_cheap or rate > _STALE:
                self._renew(each=was_renewed and rate > _UNSUITED)
            was_renewed = is_stale
        raise not_converged(surface.scorer.likelihood)

    def _renew(self, each: bool) -> None:
        if not self.surface.is_quadratic:
            self.surface.renew(self.coefficients, each and len(self.fits) > 1)

    def _penalties(self, strength: float) -> tuple[Array, Array]:
        if strength == np.inf:
            return np.where((self.scales > 0) | self.is_frozen, FROZEN, 0.0), 0 * self.scales
        l1 = np.where(self.is_frozen, FROZEN, strength * self.l1_ratio * self.scales)
        return l1, strength * (1 - self.l1_ratio) * self.scales**2

    def _steps(self, fits: Array, l1: Array, l2: Array, strength: float) -> tuple[Array, Array]:
        """The least of each fit's quadratic model, and the size δ′(H + D)δ of the step to it."""
        start, gradient = self.coefficients[fits], self.gradient[fits]
        try:
            if self.surface.is_whole:
                hessians = self.surface.hessians(fits.tolist(), None)
                target, slope = minimize_penalized(hessians, gradient, start, l1, l2, self.null_values[fits])
            else:
                target, slope = self._steps_among_candidates(fits, start, gradient, l1, l2, strength)
        except NoDescent:
            raise not_converged(self.surface.scorer.likelihood) from None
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
        slack = (
            _MET
            * self.null_values[fits, None] ** 0.5
            * np.tile(self.surface.sizes[fits], self.surface.scorer.contrasts.shape[1])
        )

        def move(k: int) -> None:
            fit, count = fits[k], int(np.isinf(nearness[k]).sum())
            columns = np.flatnonzero(nearness[k] > max(least, 0.8))
            if len(columns) > (most := count + max(count // 2, _LEAST_NEWCOMERS)):
                columns = np.sort(columns[np.argsort(-nearness[k, columns])[:most]])
            slopes, own, first, second = (array[k, columns][None] for array in (gradient, start, l1, l2))
            hessians = self.surface.hessians([fit], [columns])
            found = minimize_penalized(hessians, slopes, own, first, second, self.null_values[fit, None])
            target[k, columns], slope[k, columns] = (array[0] for array in found)

        unmet = np.flatnonzero((excess > slack).any(axis=1)).tolist()
        sum_in_threads(move, unmet, len(unmet) if np.count_nonzero(start) > _THREADS_FROM else 1)
        return target, slope

    def _move(self, fits: Array, target: Array, l1: Array, l2: Array) -> bool:
        """To the targets, or as far toward them as lowers the objectives. Whether all went the whole way."""

        def penalty(own: Array) -> Array:
            return np.asarray((l1 * np.abs(own) + l2 * own * own / 2).sum(axis=1))

        for halvings in range(_MOST_HALVINGS):
            start, (values, held, gradient) = self.coefficients[fits], self._evaluate(fits, target)
            ceiling = (
                self.values[fits]
                + penalty(start)
                + (1e-6 if self.order is Order.ROUGH else 1e-12) * self.null_values[fits]
            )
            is_lower = (values + penalty(target) <= ceiling) | self.surface.is_quadratic
            moved = fits[is_lower]
            self.coefficients[moved], self.gradient[moved] = target[is_lower], gradient[is_lower]
            self.values[moved], self.held[moved] = values[is_lower], held[is_lower]
            if is_lower.all():
                return not halvings
            fits, target, l1, l2 = (own[~is_lower] for own in (fits, (start + target) / 2, l1, l2))
        raise not_converged(self.surface.scorer.likelihood)

    def _evaluate(self, fits: Array, coefficients: Array) -> tuple[Array, Array, Array]:
        training, held, scores = self.surface.values(fits, coefficients, self.order)
        weights = self.surface.weights[fits]
        return training / weights / 2, held, scores / -weights[:, None]
