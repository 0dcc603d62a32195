"""A projected Newton method for parameters of which some form covariance matrices.

A matrix is held as its coordinates in an orthonormal basis. It may reach the boundary exactly, where a
variance is 0 or a correlation is ±1, and it leaves again if the gradient says so.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from kaiki.data.table import Array

_MOST_STEPS, _MOST_HALVINGS = 200, 40
# An eigenvalue below the first, or below that share of the largest, cannot be told from 0.
_NOTHING, _ROUNDED = 1e-7, 1e-13
# A search that has taken this many steps, and one for each parameter, measures its curvature.
_PATIENCE = 12
# Only steps that promise less than this are short enough for their secants to describe the curvature.
_LOCAL_FALL = 20.0
# A fall above this is never put down to rounding.
_ROUNDED_FALL = 1e-6


@dataclass
class Trial:
    """An objective at some parameters, with an approximation of its Hessian and whatever it wants kept."""

    parameters: Array
    value: float
    gradient: Array
    curvature: Array
    #: How far off the value may be.
    noise: float
    state: Any = None


#: Takes the parameters, the last trial, and the fall that is expected. None means that they are not valid.
Evaluate = Callable[[Array, Trial | None, float], Trial | None]


@cache
def symmetric_basis(size: int) -> Array:
    """By [coordinate, row, column]. The diagonal comes first."""
    rows, columns = (np.append(np.arange(size), own) for own in np.triu_indices(size, 1))
    basis = np.zeros((len(rows), size, size))
    places = np.arange(len(rows))
    basis[places, rows, columns] = basis[places, columns, rows] = np.where(rows == columns, 1, 0.5**0.5)
    return basis


def coordinates(matrix: Array) -> Array:
    """Those of a matrix's symmetric part."""
    basis = symmetric_basis(len(matrix))
    return np.asarray(basis.reshape(len(basis), -1) @ matrix.ravel())


def spectrum(values: Array, size: int) -> tuple[Array, Array]:
    """The eigenvalues, largest first and none below 0, and the eigenvectors of a matrix."""
    eigenvalues, vectors = np.linalg.eigh(_matrix(values, size)) if size > 1 else (values, np.ones((1, 1)))
    least = max(_NOTHING, _ROUNDED * eigenvalues[-1])
    return np.where(eigenvalues > least, eigenvalues, 0.0)[::-1], vectors[:, ::-1]


class SemidefiniteSpace:
    """`free` parameters, and then the coordinates of matrices of some `sizes`, whose natural unit is 1."""

    def __init__(self, free: int, sizes: Sequence[int]) -> None:
        self.free, self.width = free, free
        self.matrices: list[tuple[int, slice]] = []
        for size in sizes:
            self.matrices.append((size, slice(self.width, self.width + size * (size + 1) // 2)))
            self.width = self.matrices[-1][1].stop
        #: The longest step that each parameter may take.
        self.longest = np.full(self.width, np.inf)

    def spectra(self, parameters: Array) -> list[tuple[Array, Array]]:
        return [spectrum(parameters[span], size) for size, span in self.matrices]

    def rank(self, parameters: Array) -> int:
        """Of all the matrices together."""
        return sum(int(np.count_nonzero(values)) for values, _ in self.spectra(parameters))

    def project(self, parameters: Array) -> Array:
        """The nearest parameters whose matrices have no negative eigenvalue."""
        parts = [coordinates(vectors * values @ vectors.T) for values, vectors in self.spectra(parameters)]
        return np.concatenate([parameters[: self.free], *parts])

    def step(self, trial: Trial, curvature: Array) -> Array:
        """The least of the quadratic model, in coordinates where each matrix is diagonal and stays ≥ 0.

        With eigenvalue a held at 0, an entry x beside eigenvalue b is made up for by x²/b in a. That adds
        the gradient in a, over b, to the entry's curvature.
        """
        rotation, lowest = np.eye(self.width), np.full(self.width, -np.inf)
        entries = []
        for (size, span), (values, vectors) in zip(
            self.matrices, self.spectra(trial.parameters), strict=True
        ):
            lowest[span][:size] = -values
            if size == 1:
                continue
            if (null := vectors[:, values == 0]).shape[1] > 1:
                slopes = null.T @ _matrix(trial.gradient[span], size) @ null
                vectors = np.hstack([vectors[:, values > 0], null @ np.linalg.eigh(slopes)[1]])
            basis = symmetric_basis(size)
            rotation[span, span] = np.einsum("iab,jab->ij", basis, vectors @ basis @ vectors.T)
            pairs = ((b, a) for b in range(size) for a in range(b + 1, size))
            entries += [(span.start + k, span.start + a, values[b]) for k, (b, a) in enumerate(pairs, size)]
        gradient, curvature = trial.gradient @ rotation, rotation.T @ curvature @ rotation
        step, is_held = np.zeros(self.width), (lowest == 0) & (gradient > 0)
        while True:
            bent = curvature.copy()
            for entry, smaller, larger in entries:
                if not larger:
                    is_held[entry] = True
                elif is_held[smaller]:
                    bent[entry, entry] += max(gradient[smaller], 0) / larger
            move, moving = np.zeros(self.width), np.flatnonzero(~is_held)
            move[moving] = -_inverse(bent[moving[:, None], moving]) @ (gradient + bent @ step)[moving]
            room = np.where(move < 0, (lowest - step) / move, np.inf)
            if not room.min() < 1:
                return np.asarray(rotation @ (step + move))
            step += room.min() * move
            is_held[room.argmin()], step[room.argmin()] = True, lowest[room.argmin()]

    def tangents(self, trial: Trial) -> tuple[Array, Array]:
        """The directions in which the parameters can move while each matrix keeps its rank.

        Each changes one free parameter, or one entry of L in G = LL′. That path is bent, which adds the
        second matrix to the Hessian along these.
        """
        directions, bends = list(np.eye(self.width)[: self.free]), [np.zeros((self.free,) * 2)]
        for (size, span), (values, vectors) in zip(
            self.matrices, self.spectra(trial.parameters), strict=True
        ):
            slopes = vectors.T @ _matrix(trial.gradient[span], size) @ vectors
            for b in np.flatnonzero(values).tolist():
                for a in range(b, size):
                    directions.append(np.zeros(self.width))
                    directions[-1][span] = (
                        2 * values[b] ** 0.5 * coordinates(np.outer(vectors[:, a], vectors[:, b]))
                    )
                bends.append(2 * (slopes * np.outer(values == 0, values == 0))[b:, b:])
        return np.reshape(directions, (-1, self.width)), block_diag(*bends)


class Neighbourhood:
    """Trials close to one, along each direction that keeps the ranks. They give derivatives by differences.

    A direction is about a standard error long. A fine difference takes two trials, (4f₁ - f₂ - 3f₀)/2h, and
    bears a hundred times the rounding error. Neither looks back, where an eigenvalue could pass 0.
    """

    def __init__(self, evaluate: Evaluate, space: SemidefiniteSpace, centre: Trial, is_fine: bool) -> None:
        directions, bends = space.tangents(centre)
        lengths = (
            np.abs((directions @ centre.curvature * directions).sum(axis=1)) + bends.diagonal()
        ) ** -0.5
        self.directions, self._bends = directions * lengths[:, None], bends * lengths * lengths[:, None]
        step, shares = (3e-4, [2.0, -0.5]) if is_fine else (1e-5, [1.0])
        self.centre, self._weights = centre, np.divide(shares, step)
        self._trials = [
            [evaluate(centre.parameters + (k + 1) * step * own, centre, 0.0) for k in range(len(shares))]
            for own in self.directions
        ]

    def slopes(self, of: Callable[[Trial], Array]) -> Array:
        """By [direction, ...]; NaN where a trial is not valid."""
        here = of(self.centre)
        changes = [[of(trial) - here if trial else np.nan * here for trial in own] for own in self._trials]
        shape = len(self._trials), len(self._weights), *here.shape
        return np.tensordot(self._weights, np.reshape(changes, shape), (0, 1))

    def deviations(self, of: Callable[[Trial], Array]) -> Array:
        """How something moves with each independent error in the parameters, if the objective is -2ℓ.

        That is by the observed information. A parameter that is on its boundary counts as known.
        """
        hessian, slopes = self.slopes(lambda trial: self.directions @ trial.gradient), self.slopes(of)
        if np.isnan(hessian).any():
            return np.nan * slopes
        values, vectors = np.linalg.eigh((hessian + hessian.T) / 2 + self._bends)
        # Along a direction that the data leave open, nothing that they do settle changes.
        known = values > 1e-4
        return np.tensordot((vectors[:, known] * np.sqrt(2 / values[known])).T, slopes, 1)

    def curvature(self) -> Array:
        """The centre's, with all that these directions can measure of it replaced."""
        inverse = self.directions.T / np.square(self.directions).sum(axis=1)  # they are orthogonal
        along, measured = inverse @ self.directions, inverse @ self.slopes(lambda trial: trial.gradient)
        across = np.eye(len(along)) - along
        half = measured @ (across + along / 2)
        return np.asarray(half + half.T + across @ self.centre.curvature @ across)


def minimize(
    evaluate: Evaluate,
    space: SemidefiniteSpace,
    trial: Trial | None,
    goal: float,
    stop: Callable[[Array], bool] = lambda _: False,
) -> Trial | None:
    """From a trial, until a step promises less than `goal`, or only rounding error keeps it above.

    It ends early at parameters that it is told to `stop` at. None if it fails.
    """
    last_fall = np.inf
    secants: list[tuple[Array, Array]] = []
    for steps in range(_MOST_STEPS):
        if trial is None or stop(trial.parameters):
            return trial
        step = _measured_step(evaluate, space, trial) if steps >= _PATIENCE + space.width else None
        if step is None:
            step = space.step(trial, _corrected(trial.curvature, secants))
        fall = -float(step @ trial.gradient)
        is_settled = fall <= goal or last_fall / 2 < fall < min(trial.noise, _ROUNDED_FALL)
        # However little it gains, a step to the boundary is taken, so that a zero is exact.
        if is_settled and space.rank(trial.parameters + step) >= space.rank(trial.parameters):
            return trial
        step /= max((np.abs(step) / space.longest).max(), 1.0)
        better, last_fall = _line_search(evaluate, space, trial, step), fall
        if better is None and secants:
            secants = []
            continue
        if better is None and fall < 100 * trial.noise:
            return trial
        if better and fall < _LOCAL_FALL:
            secant = better.parameters - trial.parameters, better.gradient - trial.gradient
            secants = [*secants, secant][-space.width :]
        trial = better
    return None


def _measured_step(evaluate: Evaluate, space: SemidefiniteSpace, trial: Trial) -> Array | None:
    """Newton's own, if it leads down. With few groups an approximate curvature can be far from the truth."""
    if not (centre := evaluate(trial.parameters, trial, 0.0)):
        return None
    curvature = Neighbourhood(evaluate, space, centre, is_fine=False).curvature()
    if not np.isfinite(curvature).all():
        return None
    step = space.step(trial, curvature)
    return step if step @ trial.gradient < 0 else None


def _line_search(evaluate: Evaluate, space: SemidefiniteSpace, start: Trial, step: Array) -> Trial | None:
    fall = -float(step @ start.gradient)
    for length in 0.5 ** np.arange(_MOST_HALVINGS):
        trial = evaluate(space.project(start.parameters + length * step), start, fall)
        if trial and trial.value <= start.value + start.noise + trial.noise - 1e-4 * length * fall:
            return trial
    return None


def _corrected(curvature: Array, secants: list[tuple[Array, Array]]) -> Array:
    """By BFGS updates, damped as Powell does so that it stays definite."""
    for move, change in secants:
        predicted = curvature @ move
        if (expected := move @ predicted) > 0:
            if (found := move @ change) < 0.1 * expected:
                share = 0.9 * expected / (expected - found)
                change = share * change + (1 - share) * predicted
            curvature = curvature + np.outer(change, change) / (move @ change)
            curvature -= np.outer(predicted, predicted) / expected
    return curvature


def _inverse(matrix: Array) -> Array:
    """Of the nearest definite matrix, once the diagonal is scaled to 1."""
    scales = np.abs(matrix.diagonal()) ** -0.5
    scales[~np.isfinite(scales)] = 0
    values, vectors = np.linalg.eigh(matrix * scales * scales[:, None])
    vectors *= scales[:, None]
    return np.asarray(vectors / np.maximum(np.abs(values), 1e-10) @ vectors.T)


def _matrix(values: Array, size: int) -> Array:
    return np.asarray(values @ symmetric_basis(size).reshape(len(values), -1)).reshape(size, size)
