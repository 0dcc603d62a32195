"""Hundreds of rough searches at once, on few rows and in few dimensions, to find where other optima lie.

Rival optima differ in which rows they give up on, so each search starts by fitting a few rows exactly.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtrs

from kaiki.data.table import Array
from kaiki.data.threads import keep_freed_memory
from kaiki.design.frames import Frame
from kaiki.estimation.cuts import best_cuts
from kaiki.estimation.problem import Problem
from kaiki.likelihoods.loss import Order

_MOST_STEPS, _SCOUTING_STEPS = 60, 8
# Fewer starts are drawn on more rows, down to the least number, so as to keep to this many cells.
_CELLS, _LEAST_STARTS = 120_000, 24
# Pareto's tail with this index lets a few rows outweigh all the others, however many those are.
_TAIL = 0.15
_LEAST_CHANCE = 0.1
# A search is dropped if this multiple of what its step promises would not take it below the bar.
_HOPE = 1000
# So is one whose steps have been cut to this length while its value is still this multiple of the bar,
# unless the deviance has plateaus, as those with a dispersion do.
_LOST_LENGTH, _LOST_VALUE = 0.01, 2
# A search at this multiple of the bar is on an exponential's wall, which each step descends by only e.
_ASTRAY = 1e8
# Where a part of a row can run off, no step moves an η further. Far out, rounding would pass for a gain.
_LONGEST_MOVE = 1000.0
# Within this squared distance, in standard errors, a search has joined another.
_JOINED = 0.002
_CONVERGED = 1e-7
# Scouts are enough if no η has a larger standard error than the first of these, and each scout is either
# behind by the second, or on its way back: its step promises what it is behind, within the third as a factor.
_WELL_DETERMINED, _RESPECTABLE, _QUADRATIC = 1.5, 40.0, 3.0
# The η of the rows beside a step, at its start.
_STEP_ETA = 3.0


class _Ends(NamedTuple):
    places: Array
    values: Array
    promises: Array
    curvatures: Array


class Swarm:
    """Fisher scoring from many starts, over the points `origin` + Dz. The extra parameters stay put."""

    def __init__(self, problem: Problem, frame: Frame, origin: Array, directions: Array) -> None:
        keep_freed_memory()
        stack, etas, weights = problem.etas(frame, origin)
        assert weights is not None
        count, rows = len(stack.blocks), np.flatnonzero(weights > 0)
        columns = stack.times(directions)[:count]
        self.likelihood, self.typical = problem.likelihood.given(etas[count:]), problem.typical
        self.y, self.weights, self.extra = frame.y[rows], weights[rows], etas[count:]
        self.origins = [eta[rows] for eta in etas[:count]]
        self.columns = [moves[rows] for moves in columns]
        self.products = {
            (k, m): (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)
            for k, left in enumerate(self.columns)
            for m, right in enumerate(self.columns[k:], k)
        }
        longest_row = max(np.linalg.norm(own, axis=1).max() for own in self.columns)
        self._longest_step = _LONGEST_MOVE / longest_row if self.likelihood.has_margins else np.inf
        self._deviances = self.likelihood.derivatives(self.y, [*self.origins, *self.extra], Order.SCORE)[0]

    def optima(self, margin: float, random: np.random.Generator) -> list[Array]:
        """The z of other optima below the origin's value or within `margin` of it, the lowest first."""
        likelihood, starts = self.likelihood, self._steps(random)
        count = min(likelihood.random_starts, max(_CELLS // len(self.y), _LEAST_STARTS))
        if scouts := likelihood.scouting_starts:
            ends = self._descend(np.vstack([self._starts(scouts, random), starts]), margin, _SCOUTING_STEPS)
            if self._is_alone(ends):
                return []
            starts = ends.places[1:]
        starts = np.vstack([starts, self._starts(count - scouts, random)])
        places, values, _, curvatures = self._descend(starts, margin, _MOST_STEPS)
        bar, near = values[0] * (1 + margin), _JOINED * self._noise(values[0])
        distinct, waiting = [0], np.argsort(values)
        while len(waiting := waiting[values[waiting] < bar]):
            last = distinct[-1]
            waiting = waiting[_squared_lengths(places[waiting] - places[last], curvatures[last]) > near]
            distinct += waiting[:1].tolist()
            waiting = waiting[1:]
        return list(places[distinct[1:]])

    def _noise(self, value: float) -> float:
        return float(value / self.weights.sum()) if self.likelihood.has_dispersion else 1.0

    def _is_alone(self, ends: _Ends) -> bool:
        """Whether the origin is so well determined, and so far ahead, that no rival is likely."""
        _, values, promises, (metric, *_) = ends
        root, is_singular = dpotrf(metric)
        if is_singular:
            return False
        variance = np.square(dtrtrs(root, np.vstack(self.columns).T, trans=1)[0]).sum(axis=0).max()
        behind = values - values[0]
        is_returning = (behind < _QUADRATIC * promises + _JOINED) & (promises < _QUADRATIC * behind + _JOINED)
        return bool(variance < _WELL_DETERMINED**2 and (is_returning | (behind > _RESPECTABLE)).all())

    def _descend(self, starts: Array, margin: float, most_steps: int) -> _Ends:
        """Where each search ends, after the origin itself."""
        places = np.vstack([np.zeros(starts.shape[1]), starts])
        values, steps, promises, curvatures = self._evaluate(places)
        bar, metric = values[0] * (1 + margin), curvatures[0]
        noise = self._noise(values[0])
        lengths, moving = np.ones(len(places)), np.arange(1, len(places))
        for _ in range(most_steps):
            apart = _squared_lengths(places[moving], metric) > _JOINED * noise
            hopeful = values[moving] - _HOPE * promises[moving] < bar
            if not self.likelihood.has_dispersion:
                hopeful &= values[moving] < _ASTRAY * bar
                hopeful &= (lengths[moving] > _LOST_LENGTH) | (values[moving] < _LOST_VALUE * bar)
            moving = moving[
                apart & hopeful & (promises[moving] * lengths[moving] > _CONVERGED * values[moving])
            ]
            if not len(moving):
                break
            trials = places[moving] + lengths[moving, None] * steps[moving]
            found = self._evaluate(trials)
            lower = found[0] < values[moving]
            for known, new in zip(
                (places, values, steps, promises, curvatures), (trials, *found), strict=True
            ):
                known[moving[lower]] = new[lower]
            lengths[moving] = np.where(lower, np.minimum(2 * lengths[moving], 1), lengths[moving] / 4)
        return _Ends(places, values, promises, curvatures)

    def _steps(self, random: np.random.Generator) -> Array:
        """Starts at which an η is a steep step, high in just the outlying rows that it would fit exactly.

        The basin of such an optimum is too narrow for a random start to find.
        """
        none = np.empty((0, self.columns[0].shape[1]))
        if (step := self.likelihood.fitted_by_a_step(self.y)) is None or step[1].all():
            return none
        k, is_fitted = step
        heights = best_cuts(self.columns[k], is_fitted, self.weights * self._deviances, random)
        if not len(heights):
            return none
        scores = [0 * heights] * len(self.columns)
        scores[k] = _STEP_ETA * heights - self.origins[k]
        return self._solve(scores, {(m, m): np.ones(heights.shape) for m in range(len(scores))})[0]

    def _starts(self, count: int, random: np.random.Generator) -> Array:
        """Least squares toward what suits each response, under weights that let a few rows decide."""
        shape, (low, high) = (count, len(self.y)), self.likelihood.eta_range
        targets = self.likelihood.draw_targets(self.y, self.typical, count, random)
        # The rows are drawn evenly, by their deviance, by their leverage, and by what they would tell.
        targets = [
            np.where(np.isnan(own), origin, own) for own, origin in zip(targets, self.origins, strict=True)
        ]
        at_targets = [np.broadcast_to(target, shape)[0] for target in targets]
        chances = np.array(
            [
                np.ones(len(self.y)),
                self._deviances,
                np.square(self.columns[0]).sum(axis=1),
                self.likelihood.derivatives(self.y, [*at_targets, *self.extra], Order.EXPECTED).information[
                    0, 0
                ],
            ]
        )
        chances = np.nan_to_num(chances / chances.mean(axis=1, keepdims=True)) + _LEAST_CHANCE
        weights = (chances[np.arange(count) % len(chances)] / random.exponential(size=shape)) ** (1 / _TAIL)
        weights /= weights.max(axis=1, keepdims=True)
        scores = [weights * (target - origin) for target, origin in zip(targets, self.origins, strict=True)]
        places = self._solve(scores, {(k, k): weights for k in range(len(scores))})[0]
        # A start that leaves the valid range stops just short of its end.
        moves = places @ self.columns[0].T
        room = (np.where(moves > 0, high, low) - self.origins[0]) / moves
        reach = np.fmin.reduce(np.abs(room), axis=1) * (1 - 10 ** random.uniform(-4, -0.5, count))
        return np.asarray(places * np.fmin(reach, 1)[:, None])

    def _evaluate(self, places: Array) -> tuple[Array, Array, Array, Array]:
        """At each place: the deviance, the step, the fall that it promises, and the curvature."""
        etas = [origin + places @ own.T for origin, own in zip(self.origins, self.columns, strict=True)]
        (low, high), shape = self.likelihood.eta_range, etas[0].shape
        deviance, scores, information = self.likelihood.derivatives(
            np.tile(self.y, len(places)), [*(eta.ravel() for eta in etas), *self.extra], Order.EXPECTED
        )
        values = deviance.reshape(shape) @ self.weights
        steps, promises, curvatures = self._solve(
            [own.reshape(shape) * self.weights for own in scores[: len(etas)]],
            {k: own.reshape(shape) * self.weights for k, own in information.items() if k in self.products},
        )
        steps *= np.fmin(self._longest_step / np.linalg.norm(steps, axis=1, keepdims=True), 1)
        is_valid = (etas[0].min(axis=1) > low) & (etas[0].max(axis=1) < high) & np.isfinite(values + promises)
        return np.where(is_valid, values, np.inf), steps, promises, curvatures

    def _solve(
        self, scores: list[Array], information: dict[tuple[int, int], Any]
    ) -> tuple[Array, Array, Array]:
        size = self.columns[0].shape[1]
        score: Any = sum(own @ columns for own, columns in zip(scores, self.columns, strict=True))
        half: Any = sum((own @ self.products[k, m]) / (1 + (k == m)) for (k, m), own in information.items())
        half = half.reshape(-1, size, size)
        curvatures = half + half.transpose(0, 2, 1)
        sizes = np.trace(curvatures, axis1=1, axis2=2)[:, None, None]
        usable = (sizes > 1e-250) & (sizes < np.inf)
        damped = np.where(usable, curvatures / sizes, 0) + 1e-13 * np.eye(size)
        steps = (np.linalg.solve(damped, score[..., None]) / sizes)[..., 0]
        return steps, np.einsum("ij,ij->i", steps, score), curvatures


def _squared_lengths(vectors: Array, metric: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", vectors @ metric, vectors))
