"""Solving with X′WX, by eliminating the largest factor and a Cholesky factorization of the rest."""

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from kaiki.data.table import Array
from kaiki.design.gram import Gram
from kaiki.design.shape import Partition
from kaiki.linalg.covariance import Covariance

# A level with no weight gets this in its place, and so a variance that nothing real has.
_EMPTY = 1e-290
_DAMPINGS = (0.0, 1e-14, 1e-11, 1e-8, 1e-4, 1.0)


class NotFinite(ArithmeticError):
    """A sum over the rows is NaN or infinite: a value is missing, or too large to square."""


class Factorization:
    """H⁻¹ = D⁻¹ + FF′ for H = [[D, B′], [B, C]], with zeros for the columns that are not active.

    On the rest F is `root`, the inverse Cholesky factor of the Schur complement C - BD⁻¹B′. On the
    eliminated columns it is -`ratio`′ `root`, with `ratio` = BD⁻¹.
    """

    def __init__(self, partition: Partition, reciprocals: Array, ratio: Array, root: Array) -> None:
        self._partition, self._reciprocals, self._ratio, self._root = partition, reciprocals, ratio, root

    @classmethod
    def unknown(cls, width: int) -> "Factorization":
        """One whose every variance is NaN."""
        partition = Partition(np.empty(0, np.intp), np.arange(width))
        return cls(partition, np.empty(0), np.empty((width, 0)), np.full((width, 1), np.nan))

    def solve(self, gradient: Array) -> Array:
        """H⁻¹g."""
        partition, root = self._partition, self._root
        if partition.is_plain:
            return np.asarray(root.dot(gradient.dot(root)))
        own = gradient[partition.eliminated]
        rest = root.dot((gradient[partition.rest] - self._ratio.dot(own)).dot(root))
        result = np.empty(partition.width)
        result[partition.rest] = rest
        result[partition.eliminated] = self._reciprocals * own - rest.dot(self._ratio)
        return result

    def inverse(self) -> Covariance:
        """H⁻¹."""
        partition = self._partition
        if partition.is_plain:
            return Covariance(self._root)
        factor, diagonal = np.empty((partition.width, self._root.shape[1])), np.zeros(partition.width)
        factor[partition.rest], factor[partition.eliminated] = self._root, -self._ratio.T @ self._root
        diagonal[partition.eliminated] = self._reciprocals
        return Covariance(factor, diagonal if len(partition.eliminated) else None)

    def log_det(self) -> float:
        """log |H| over the active columns."""
        pivots, reciprocals = self._root[self._root.any(axis=1)].diagonal(), self._reciprocals
        return float(-np.log(reciprocals[reciprocals > 0]).sum() - 2 * np.log(pivots).sum())

    def scaled(self, scale: float) -> "Factorization":
        """That of H times a number."""
        return Factorization(self._partition, self._reciprocals / scale, self._ratio, self._root / scale**0.5)

    @property
    def has_empty_level(self) -> bool:
        """Whether an eliminated column that is active has no weight."""
        return bool(len(self._reciprocals)) and self._reciprocals.max() >= 0.5 / _EMPTY

    def rest_variances(self) -> Array:
        """The diagonal of H⁻¹ for the columns that were not eliminated."""
        return np.asarray(np.vecdot(self._root, self._root))


def eliminate(gram: Gram, active: Array | None) -> tuple[Array, Array, Array]:
    """D⁻¹, BD⁻¹ and the Schur complement."""
    if not len(gram.eliminated):
        return gram.eliminated, gram.border, gram.core
    reciprocals = 1 / np.maximum(gram.eliminated, _EMPTY)
    if active is not None:
        reciprocals *= active[gram.partition.eliminated]
    ratio = gram.border * reciprocals
    return reciprocals, ratio, gram.core - ratio @ gram.border.T


def factorize(gram: Gram, active: Array | None, damping: float = 0.0) -> Factorization | None:
    """Over the `active` columns (all if None), or None if that part is not positive definite.

    `damping` adds that share of the diagonal to it.
    """
    if len(gram.eliminated) and gram.eliminated.min() < 0:
        return None
    reciprocals, ratio, schur = eliminate(gram, active)
    if damping:
        schur = schur + np.diag(damping * gram.core.diagonal() + _EMPTY)
    kept = None if active is None else active[gram.partition.rest].nonzero()[0]
    if kept is not None:
        schur = schur[kept[:, None], kept]
    root = schur
    if len(schur):
        upper, failed = dpotrf(schur.T)
        if failed or not upper[-1, -1] > 0:
            return None
        root, _ = dtrtri(upper, overwrite_c=True)
    if kept is not None:
        own, root = root, np.zeros((len(gram.core), len(kept)))
        root[kept] = own
    return Factorization(gram.partition, reciprocals, ratio, root)


def factorize_anyway(gram: Gram, active: Array | None) -> Factorization:
    """One that is good for a step even where rounding has cost the matrix its definiteness."""
    for damping in _DAMPINGS:
        if factorization := factorize(gram, active, damping):
            return factorization
    raise NotFinite
