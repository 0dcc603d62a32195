"""Solving with the absorbed effects that are left when the largest factor has been eliminated."""

from typing import Any

import numpy as np
from scipy import sparse

from kaiki.data.table import Array
from kaiki.errors import KaikiError
from kaiki.linalg.elimination import BlockElimination, Border, DenseSolver, Solver

#: Up to this many effects are factorized.
MOST_FACTORIZED = 1500
# The squared residual to reach, as a share of the first. An error in the effects enters estimates squared.
_RESIDUAL = 1e-20
# Well connected groups need fewer iterations than the first. Past that, chains are eliminated.
_PATIENCE, _MOST_ITERATIONS = 120, 20_000
# To eliminate chains, the Schur complement must be formed, with at most so many entries.
_MOST_ENTRIES = 50_000_000
# A round of eliminations must take this share of the groups, each with at most so many neighbours.
_LEAST_ROUND, _CHAIN_DEGREE = 0.02, 24


def solver_for_rest(others: Any, floor: Array, stage: BlockElimination) -> Solver:
    """For the Schur complement of `others`, a sparse matrix, after a `stage` of elimination."""
    if len(floor) <= MOST_FACTORIZED:
        return DenseSolver(others - stage.taken_in_full(), floor)
    return _ConjugateGradients(others, floor, stage)


class _ConjugateGradients(Solver):
    """With the diagonal as the preconditioner, for all columns at once."""

    def __init__(self, others: Any, floor: Array, stage: BlockElimination) -> None:
        self._others, self._floor, self._ratio = others, floor, stage.ratio
        self._border = sparse.csr_array(stage.border.matrix(stage.values))
        self._fill = int(np.square(stage.border.degrees).sum())
        self._without_chains: Solver | None = None

    def solve(self, right: Array) -> Array:
        if self._without_chains:
            return self._without_chains.solve(right)
        diagonal = self._others.diagonal() - (self._border * self._ratio).sum(axis=0)
        may_reduce = self._fill <= _MOST_ENTRIES
        limit = _PATIENCE if may_reduce else _MOST_ITERATIONS
        if (result := _iterate(self._times, diagonal, self._floor, right, limit)) is not None:
            return result
        if not may_reduce:
            raise _unfinished()
        self._without_chains = _reduced(self._formed(), self._floor)
        return self._without_chains.solve(right)

    def _formed(self) -> Any:
        return sparse.csr_array(self._others - self._border.T @ self._ratio)

    def _times(self, vectors: Array) -> Array:
        return np.asarray(self._others @ vectors - self._border.T @ (self._ratio @ vectors))


class _Patient(Solver):
    """Conjugate gradients on what no elimination can shorten."""

    def __init__(self, matrix: Any, floor: Array) -> None:
        self._matrix, self._floor = matrix, floor

    def solve(self, right: Array) -> Array:
        result = _iterate(self._matrix.dot, self._matrix.diagonal(), self._floor, right, _MOST_ITERATIONS)
        if result is None:
            raise _unfinished()
        return result


class _Reordered(Solver):
    def __init__(self, inner: Solver, order: Array) -> None:
        self._inner, self._order = inner, order

    def solve(self, right: Array) -> Array:
        result = np.empty_like(right)
        result[self._order] = self._inner.solve(right[self._order])
        return result


def _reduced(matrix: Any, floor: Array) -> Solver:
    """Eliminate groups that have few neighbours and are not neighbours themselves, round after round.

    Each round shortens a chain by a third, where an iteration would move along it by one link.
    """
    size = len(floor)
    if size <= MOST_FACTORIZED:
        return DenseSolver(matrix.toarray(), floor)
    degrees = np.diff(matrix.indptr)
    ranks = np.where(degrees <= _CHAIN_DEGREE, np.random.default_rng(size).permutation(size), size)
    least, linked = ranks.copy(), degrees.nonzero()[0]
    least[linked] = np.minimum.reduceat(ranks[matrix.indices], matrix.indptr[linked])
    is_chosen = (ranks <= least) & (ranks < size)
    if is_chosen.mean() < _LEAST_ROUND:
        return _Patient(matrix, floor)
    chosen, rest = np.flatnonzero(is_chosen), np.flatnonzero(~is_chosen)
    links, others = matrix[chosen][:, rest].sorted_indices().tocoo(), matrix[rest][:, rest]
    stage = BlockElimination(
        matrix.diagonal()[chosen][None, None],
        Border(links.row.astype(np.intp), links.col.astype(np.intp), links.shape),
        links.data[None],
        lambda own: _reduced(sparse.csr_array(others - own.taken()), floor[rest]),
        floor[chosen],
    )
    return _Reordered(stage, np.append(chosen, rest))


def _iterate(times: Any, diagonal: Array, floor: Array, right: Array, limit: int) -> Array | None:
    """None if some column has not converged within `limit` iterations."""
    scales = np.where(diagonal > floor, 1 / diagonal, 0.0)[:, None]
    result, residual = np.zeros_like(right), right.copy()
    direction = scales * residual
    size = np.einsum("ij,ij->j", residual, direction)
    goal = _RESIDUAL * size
    for _ in range(limit):
        if not (is_open := size > goal).any():
            return result
        change = times(direction)
        curvature = np.einsum("ij,ij->j", direction, change)
        # A column that is only rounding error may point along the null space, where there is nothing to gain.
        is_open &= curvature > 1e-4 * np.einsum("i,ij,ij->j", floor, direction, direction)
        length = np.where(is_open, size / curvature, 0.0)
        result += length * direction
        change *= length
        residual -= change
        scaled = scales * residual
        last, size = size, np.where(is_open, np.einsum("ij,ij->j", residual, scaled), 0.0)
        direction *= np.where(is_open, size / last, 0.0)
        direction += scaled
    return None


def _unfinished() -> KaikiError:
    return KaikiError(
        "The absorbed effects did not converge in {count} iterations, because their groups are too poorly "
        "connected. Keep the well connected part of the data, or absorb fewer factors.",
        count=_MOST_ITERATIONS,
    )
