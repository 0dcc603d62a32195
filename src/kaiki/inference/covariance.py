"""The covariance of the estimates, held so that its size grows only in step with a large factor."""

from dataclasses import dataclass, replace

import numpy as np

from kaiki.data.table import Array
from kaiki.design.block import Block
from kaiki.errors import KaikiError
from kaiki.solve.solution import Solution

MAX_MATRIX_ROWS = 5000


@dataclass(frozen=True, eq=False)
class Covariance:
    """V = diag(d) + F C F′ for the centred coefficients. No `core` means C = I.

    `diagonal` is nonzero only for the levels of one factor. If `partial`, what V says between two
    of those levels is unknown; a row has one level, so predictions do not need it.
    """

    factor: Array
    diagonal: Array | None = None
    core: Array | None = None
    partial: bool = False

    def __post_init__(self) -> None:
        # The order in memory decides the order of sums, and a loaded model must give the same bits.
        object.__setattr__(self, "factor", np.ascontiguousarray(self.factor))

    @classmethod
    def unscaled(cls, solution: Solution) -> "Covariance":
        """(X′WX)⁻¹."""
        inverse = solution.inverse
        return cls(solution.problem.basis.to_design(inverse.factor()), inverse.diagonal_part())

    def times(self, scale: float) -> "Covariance":
        """V times a number. A NaN makes everything unknown."""
        if scale == 1:
            return self
        diagonal = None if self.diagonal is None else self.diagonal * scale
        return replace(self, factor=self.factor * np.sqrt(scale), diagonal=diagonal)

    def variances(self) -> Array:
        """The diagonal of V."""
        variances = np.einsum("ij,ij->i", self._loaded(self.factor), self.factor)
        return np.asarray(np.maximum(variances if self.diagonal is None else variances + self.diagonal, 0))

    def of_rows(self, block: Block) -> Array:
        """x′Vx for each row."""
        variances = block.quadratic(self.factor, self.core)
        return np.maximum(variances if self.diagonal is None else variances + block.times(self.diagonal), 0)

    def of_columns(self, columns: Array) -> "Covariance":
        """The covariance of some of the coefficients."""
        diagonal = (
            None if self.diagonal is None or not self.diagonal[columns].any() else self.diagonal[columns]
        )
        several = diagonal is not None and bool(np.count_nonzero(diagonal) > 1)
        return Covariance(self.factor[columns], diagonal, self.core, self.partial and several)

    def of_combinations(self, rows: Array) -> "Covariance":
        """L V L′, for linear combinations in the rows of L."""
        factor = rows @ self.factor
        if self.diagonal is None:
            return Covariance(factor, None, self.core)
        used = np.flatnonzero(rows.any(axis=0) & (self.diagonal != 0))
        core = None
        if self.core is not None:
            core = np.eye(len(self.core) + len(used))
            core[: len(self.core), : len(self.core)] = self.core
        extra = rows[:, used] * np.sqrt(self.diagonal[used])
        return Covariance(np.hstack([factor, extra]), None, core, self.partial and len(used) > 1)

    def variances_of(self, rows: Array) -> Array:
        """The diagonal of L V L′; NaN where it is unknown."""
        own = None if self.diagonal is None else rows**2 @ self.diagonal
        variances = Covariance(rows @ self.factor, own, self.core).variances()
        if self.partial:
            variances[np.count_nonzero(rows[:, self.diagonal != 0], axis=1) > 1] = np.nan
        return variances

    def matrix(self) -> Array:
        """V in full."""
        if len(self.factor) > MAX_MATRIX_ROWS:
            raise KaikiError(
                "This needs the covariance of {count} coefficients, and the limit is {limit}. "
                "Ask for some terms only.",
                count=len(self.factor),
                limit=MAX_MATRIX_ROWS,
            )
        if self.partial:
            raise KaikiError(
                "Under cluster=, the covariances between the levels of a very large factor are not kept. "
                "Ask for other terms."
            )
        matrix = self._loaded(self.factor) @ self.factor.T
        matrix = (matrix + matrix.T) / 2
        return np.asarray(matrix if self.diagonal is None else matrix + np.diag(self.diagonal))

    def wald(self, coefficients: Array, columns: Array, given: int = 0) -> float:
        """The χ² of some columns' coefficients, with the first `given` of them taken to be zero.

        It is NaN where their covariance is not kept, or is too large to hold.
        """
        own = self.of_columns(columns)
        if own.partial or len(columns) > MAX_MATRIX_ROWS:
            return np.nan
        return float(np.square(own.whiten(coefficients[columns])[given:]).sum())

    def whiten(self, estimates: Array) -> Array:
        """z = L⁻¹b where V = LL′, so that the Wald statistic of the first k estimates is Σ z² up to k.

        It is NaN from where V is singular, as it is with fewer clusters than restrictions.
        """
        from scipy.linalg import lapack, solve_triangular

        scales = np.sqrt(self.variances())
        whitened = np.full(len(estimates), np.nan)
        if not len(estimates) or not (scales > 0).all():
            return whitened
        if self.diagonal is None and self.core is None and not self.partial:
            # QR of the factor keeps the digits that forming V would lose.
            upper, least = np.asarray(np.linalg.qr((self.factor / scales[:, None]).T, mode="r")), 1e-13
        else:
            (upper, failed), least = lapack.dpotrf(self.matrix() / scales / scales[:, None]), 1e-7
            upper = upper[: failed - 1] if failed else upper
        size = int(np.cumprod(np.abs(upper.diagonal()) > least).sum())
        if size:
            whitened[:size] = solve_triangular(upper[:size, :size], (estimates / scales)[:size], trans="T")
        return whitened

    def _loaded(self, factor: Array) -> Array:
        return factor if self.core is None else factor @ self.core
