"""The least of g′δ + ½δ′Hδ + Σ aⱼ|βⱼ| + ½bⱼβⱼ², for several such problems side by side.

With the signs of the nonzero β known, that is a linear system. So signs are guessed, the system is solved,
and the guess is mended where the solution disagrees. Every move lowers the objective.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
from scipy.linalg import lapack

from kaiki.data.table import Array

#: An a that holds its β at 0.
FROZEN = 1e200
# These shares of the diagonal are added to a step's system, which duplicated columns make singular.
_DAMPINGS = (1e-13, 1e-10, 1e-7, 1e-3)
# A slope counts as 0 below the first share of the objective's scale, or the second of the parameters' size.
_FLAT, _ROUNDED = 1e-12, 3e-15
_TRIED_LENGTHS = (1.0, 0.5, 0.25)
# A factor of at least this size is updated, if up to this share of its parameters come or go.
_UPDATED_FROM, _MOST_CHANGED = 100, 0.2


class NoDescent(ArithmeticError):
    """The signs have not settled."""


class Hessian(ABC):
    """One problem's H. Its arrays may be shorter than the others', which are then padded."""

    diagonal: Array

    @abstractmethod
    def times(self, vectors: Array) -> Array:
        """vH, for a vector or each row of a matrix."""

    @abstractmethod
    def solve(self, active: Array, ridge: Array, right: Array) -> Array:
        """(H + diag(ridge))⁻¹r among the `active` parameters, or nearly."""

    @abstractmethod
    def degrees(self, active: Array, ridge: Array) -> float:
        """tr (H + diag(ridge))⁻¹H among them: their effective number."""


class MatrixHessian(Hessian):
    """H itself. Its last factorization LL′ is updated as parameters come and go."""

    def __init__(self, matrix: Array) -> None:
        self.matrix, self.diagonal, self._room = matrix, matrix.diagonal(), matrix
        self._key, self._factor = b"", matrix[:0, :0]
        #: The parameter behind each row of L, -1 if H no longer has it; and its ridge.
        self._order, self._ridge = np.empty(0, np.intp), np.empty(0)

    def exchange(self, places: Array, columns: Array) -> None:
        """Put other parameters at some `places`. Their `columns` of H also give its new size."""
        size = len(columns)
        room = self._room = _with_room(self._room, size)
        room[:size, places], room[places, :size] = columns, columns.T
        self.matrix, self._key = room[:size, :size], b""
        self.diagonal, stays = self.matrix.diagonal().copy(), np.arange(len(room) + 1) < size
        stays[places] = False
        self._order = np.where(stays[self._order], self._order, -1)

    def times(self, vectors: Array) -> Array:
        return np.asarray(vectors @ self.matrix)

    def solve(self, active: Array, ridge: Array, right: Array) -> Array:
        if (key := active.tobytes() + ridge.tobytes()) != self._key:
            self._key = key
            if len(self._order) < _UPDATED_FROM or not self._update(active, ridge):
                self._order, self._ridge = active, ridge
                self._factor = damped_cholesky(lambda: self.matrix.take(active, 0).take(active, 1), ridge)
        if len(active) < _UPDATED_FROM and self._order is active:
            return np.asarray(lapack.dpotrs(self._factor, right, lower=True)[0])
        values = np.empty((len(self.diagonal), *right.shape[1:]))
        values[active] = right
        values[self._order] = self._divide(self._divide(values[self._order]), transposed=True)
        return np.asarray(values[active])

    def _divide(self, right: Array, transposed: bool = False) -> Array:
        """L⁻¹r. L is the top left corner of `_factor`, whose rest is room to grow."""
        factor = self._factor[:, : len(right)]
        return np.asarray(lapack.dtrtrs(factor, right, lower=True, trans=transposed, lda=len(factor))[0])

    def _update(self, active: Array, ridge: Array) -> bool:
        """Whether L could be brought to the `active` parameters."""
        ridges, order = np.full(len(self.diagonal) + 1, np.nan), self._order
        ridges[active] = ridge
        stays = ridges[order] == self._ridge
        is_new = np.ones(len(ridges), bool)
        is_new[order := order[stays]] = False
        new = active[is_new[active]]
        if not len(order) or len(new) + len(stays) - len(order) > _MOST_CHANGED * len(stays):
            return False
        size, end = len(order), len(order) + len(new)
        factor = self._factor = _with_room(self._factor, end)
        _remove_rows(factor, stays)
        if len(new):
            rows = self.matrix[new]
            # One at a time, since for several LAPACK first copies L.
            border = np.array([self._divide(row) for row in rows.take(order, axis=1)])
            corner = rows.take(new, axis=1) - np.dot(border, border.T)
            corner.flat[:: len(new) + 1] += ridges[new] + _DAMPINGS[0] * self.diagonal[new]
            factor[size:end, :size] = border
            factor[size:end, size:end], failed = lapack.dpotrf(corner, lower=True)
            if failed:
                return False
        self._order = np.concatenate([order, new])
        self._ridge = ridges[self._order]
        return True

    def degrees(self, active: Array, ridge: Array) -> float:
        return float(self.solve(active, ridge, self.matrix[active[:, None], active]).trace())


class RootHessian(Hessian):
    """H = RR′ for an R with more rows than columns. Woodbury's identity then solves in the columns' space.

    The ridge must keep its proportions from call to call.
    """

    def __init__(self, root: Array) -> None:
        self.root, self.diagonal = root, np.einsum("ij,ij->i", root, root)
        self._kernel, self._shares = np.zeros((root.shape[1],) * 2), np.zeros(len(root))

    def times(self, vectors: Array) -> Array:
        return np.asarray(vectors @ self.root @ self.root.T)

    def solve(self, active: Array, ridge: Array, right: Array) -> Array:
        """With N = (I + R′D⁻¹R)⁻¹ over the penalized rows, the free rows' Schur complement is RNR′."""
        ridge = self._damped(active, ridge)
        factor, is_free = self._factor(active, ridge), ridge == 0
        free, scaled = self.root[active[is_free]], np.zeros(len(self.root))
        scaled[active] = np.where(is_free, 0.0, right / ridge)
        pulled = lapack.dpotrs(factor, np.column_stack([scaled @ self.root, free.T]), lower=True)[0]
        own = right[is_free] - free @ pulled[:, 0]
        if len(own):
            schur = damped_cholesky(lambda: free @ pulled[:, 1:], ridge[is_free])
            own = lapack.dpotrs(schur, own, lower=True)[0]
        step = (right - (self.root @ (pulled[:, 0] + pulled[:, 1:] @ own))[active]) / ridge
        step[is_free] = own
        return np.asarray(step)

    def degrees(self, active: Array, ridge: Array) -> float:
        free, ridge = self.root[active[ridge == 0]], self._damped(active, ridge)
        inverse = lapack.dpotrs(self._factor(active, ridge), np.eye(len(self._kernel)), lower=True)[0]
        pulled = free @ inverse
        return float(
            len(inverse) - inverse.trace() + np.linalg.lstsq(pulled @ free.T, pulled @ pulled.T)[0].trace()
        )

    def _damped(self, active: Array, ridge: Array) -> Array:
        """The identity divides a difference by the ridge, so a fainter one would leave no digit."""
        ratio = np.sum(self.diagonal[active] / ridge, where=ridge > 0)
        return ridge * max(1.0, _DAMPINGS[0] * float(ratio))

    def _factor(self, active: Array, ridge: Array) -> Array:
        """R′D⁻¹R is kept up to date by the rows that have come or gone."""
        shares, scale = np.zeros(len(self.root)), ridge.max() or 1.0
        shares[active] = np.where(ridge > 0, scale / ridge, 0.0)
        if len(changed := np.flatnonzero(~np.isclose(shares, self._shares, 1e-12, 0))):
            rows = self.root[changed]
            self._kernel += (rows.T * (shares - self._shares)[changed]) @ rows
            self._shares = shares
        return damped_cholesky(lambda: self._kernel / scale, np.ones(len(self._kernel)))


def _with_room(matrix: Array, size: int) -> Array:
    """A square of at least this size, with the matrix in its top left corner."""
    return matrix if len(matrix) >= size else np.pad(matrix, (0, size + size // 4 - len(matrix)))


def _remove_rows(factor: Array, stays: Array) -> None:
    """Make the top left corner, a lower factor L, that of LL′ among the rows that stay.

    From the first that goes, the columns that have gone are folded into the others by a QR factorization.
    """
    kept, gone = stays.nonzero()[0], (~stays).nonzero()[0]
    if len(gone) and len(later := kept[(first := gone[0]) :]):
        size, rows = len(kept), factor[later, : len(stays)]
        upper, extra = rows.take(later, axis=1).T, rows[:, gone].T * (gone[:, None] < later)
        folded = lapack.dtpqrt(0, min(len(later), 8), upper, extra, overwrite_a=True)[0]
        factor[first:size, :first], factor[first:size, first:size] = rows[:, :first], folded.T


def damped_cholesky(make: Callable[[], Array], ridge: Array) -> Array:
    """The lower factor of the matrix that `make` gives anew each time, plus diag(ridge)."""
    for damping in _DAMPINGS:
        diagonal = (matrix := make()).reshape(-1)[:: len(ridge) + 1]
        diagonal *= 1 + damping
        diagonal += ridge + 1e-300
        factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True, clean=False)
        if not failed:
            return np.asarray(factor)
    raise NoDescent


def minimize_penalized(
    hessians: Sequence[Hessian],
    gradient: Array,
    start: Array,
    guess: Array,
    l1: Array,
    l2: Array,
    scale: Array,
) -> tuple[Array, Array]:
    """β, and g + Hδ there, for δ = β - `start`. The search is from a `guess` at β.

    Arrays are by [problem, parameter], and `scale` is each objective's size.
    """
    beta, gradient, sizes, moves = guess.copy(), gradient.copy(), np.zeros_like(start), guess - start
    for k, hessian in enumerate(hessians):
        sizes[k, : (count := len(hessian.diagonal))] = hessian.diagonal
        if guess is not start:
            gradient[k, :count] += hessian.times(moves[k, :count])
    np.sqrt(sizes, out=sizes)
    is_free, is_barred = (l1 == 0) & (sizes + l2 > 0), np.zeros(start.shape, bool)
    for _ in range(100 + 20 * start.shape[1]):
        slack = sizes * (_FLAT * scale**0.5 + _ROUNDED * (np.abs(beta) * sizes).sum(axis=1))[:, None]
        slope, signs = gradient + l2 * beta, np.sign(beta)
        is_entering = (signs == 0) & (np.abs(slope) - l1 > slack) & ~is_barred
        signs -= is_entering * np.sign(slope)
        is_active = (signs != 0) | is_free
        pull = np.where(is_active, -slope - l1 * signs, 0.0)
        is_open = (np.abs(pull) > slack).any(axis=1)
        if not is_open.any():
            if not (is_barred & (np.abs(slope) - l1 > 1e3 * slack)).any():
                return beta, gradient
            is_barred[:] = False
            continue
        step, problems = np.zeros_like(beta), np.flatnonzero(is_open).tolist()
        for k in problems:
            active = is_active[k].nonzero()[0]
            step[k][active] = hessians[k].solve(active, l2[k].take(active), pull[k].take(active))
        is_crossing = ((beta + step) * signs < 0) & ~is_free
        for k, crosses in zip(problems, is_crossing[is_open].any(axis=1).tolist(), strict=True):
            hessian, count = hessians[k], len(hessians[k].diagonal)
            if not crosses:
                beta[k] += step[k]
                gradient[k, :count] += hessian.times(step[k, :count])
                is_barred[k] = False
            elif (wrong := is_crossing[k] & is_entering[k]).any():
                is_barred[k] |= wrong  # one of those that enter is right, once the others have settled
            else:
                move, change = _short_of_crossing(
                    hessian, *(own[k, :count] for own in (beta, step, pull, l2, is_crossing))
                )
                beta[k, :count] += move
                gradient[k, :count] += change
                is_barred[k] = beta[k] == 0
    raise NoDescent


def _short_of_crossing(
    hessian: Hessian, beta: Array, step: Array, pull: Array, l2: Array, is_crossing: Array
) -> tuple[Array, Array]:
    """The best of a few moves along a step, in which a β stops where it reaches 0; and H times that move."""
    reach = np.where(is_crossing, -beta / step, np.inf)
    lengths = np.array([reach.min(), *(length for length in _TRIED_LENGTHS if length > reach.min())])[:, None]
    moves = np.where(lengths >= reach, -beta, lengths * step)
    changes = hessian.times(moves)
    best = (((changes + l2 * moves) / 2 - pull) * moves).sum(axis=1).argmin()
    return moves[best], changes[best]
