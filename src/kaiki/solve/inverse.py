"""The inverse of X'WX, by eliminating the largest factor and a Cholesky factorization of the rest."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from kaiki.data.table import Array
from kaiki.design.gram import Gram
from kaiki.design.shape import Shape


@dataclass(slots=True)
class Inverse:
    """H⁻¹ = D⁻¹ + FF′ for H = [[D, B′], [B, C]], with zeros for the columns that are not active.

    `root` is F on the rest, the inverse Cholesky factor of the Schur complement C - BD⁻¹B′. On the
    eliminated columns F is -`ratio`′ `root`, with `ratio` = BD⁻¹.
    """

    shape: Shape
    spine: Array
    ratio: Array
    root: Array

    def solve(self, gradient: Array) -> Array:
        """H⁻¹g."""
        shape, root = self.shape, self.root
        if not shape.strips:
            return np.asarray(root.dot(gradient.dot(root)))
        own = gradient[shape.eliminated]
        rest = root.dot((gradient[shape.rest] - self.ratio.dot(own)).dot(root))
        result = np.empty(shape.width)
        result[shape.rest], result[shape.eliminated] = rest, self.spine * own - rest.dot(self.ratio)
        return result

    def factor(self) -> Array:
        """F, with a row for each column of X."""
        if not self.shape.strips:
            return self.root
        factor = np.empty((self.shape.width, self.root.shape[1]))
        factor[self.shape.rest], factor[self.shape.eliminated] = self.root, -self.ratio.T @ self.root
        return factor

    def diagonal_part(self) -> Array | None:
        """D⁻¹ for each column of X, if any were eliminated."""
        if self.shape.largest is None:
            return None
        diagonal = np.zeros(self.shape.width)
        diagonal[self.shape.eliminated] = self.spine
        return diagonal

    def rest_variances(self) -> Array:
        """The diagonal of H⁻¹ for the rest."""
        return np.asarray(np.einsum("ij,ij->i", self.root, self.root))

    def variances(self) -> Array:
        """The diagonal of H⁻¹."""
        variances: Array = np.square(self.factor()).sum(axis=1)
        variances[self.shape.eliminated] += self.spine
        return variances

    def divided_by(self, scale: float) -> "Inverse":
        """The inverse of H times `scale`."""
        return Inverse(self.shape, self.spine / scale, self.ratio, self.root / np.sqrt(scale))

    def log_determinant(self) -> float:
        """log |H| over the active columns."""
        pivots = self.root[self.root.any(axis=1)].diagonal()
        return float(-np.log(self.spine[self.spine > 0]).sum() - 2 * np.log(pivots).sum())


def eliminate(gram: Gram, active: Array | None) -> tuple[Array, Array, Array]:
    """D⁻¹, BD⁻¹ and the Schur complement."""
    if gram.shape.largest is None:
        return gram.spine, gram.border, gram.core
    spine = 1 / np.maximum(gram.spine, 1e-290)
    if active is not None:
        spine *= active[gram.shape.eliminated]
    ratio = gram.border * spine
    return spine, ratio, gram.core - ratio @ gram.border.T


def invert(gram: Gram, active: Array | None, damping: float = 0.0) -> Inverse | None:
    """The inverse over the `active` columns (all if None), or None if that part is not positive definite.

    `damping` adds that share of the diagonal to it.
    """
    if len(gram.spine) and gram.spine.min() < 0:
        return None
    spine, ratio, schur = eliminate(gram, active)
    if damping:
        schur = schur + np.diag(damping * gram.core.diagonal() + 1e-290)
    kept = None if active is None else active[gram.shape.rest].nonzero()[0]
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
    return Inverse(gram.shape, spine, ratio, root)


def invert_anyway(gram: Gram, active: Array | None) -> Inverse:
    """An inverse that is good for a step even where rounding has cost the matrix its definiteness."""
    for damping in (0.0, 1e-14, 1e-11, 1e-8, 1e-4, 1.0):
        if inverse := invert(gram, active, damping):
            return inverse
    raise FloatingPointError("X'WX is not finite")
