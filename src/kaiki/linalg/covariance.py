"""The covariance of the estimates, held so that its size grows only in step with a large factor."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from kaiki.data.table import Array
from kaiki.errors import KaikiError
from kaiki.linalg.predictors import Pairs, Stack

MAX_MATRIX_ROWS = 5000
_ROWWISE_CELLS, _NARROWED_FROM_ROWS = 1 << 17, 5000


@dataclass(frozen=True, eq=False)
class Covariance:
    """V = diag(d) + F C F′. No `core` means C = I.

    `diagonal` is nonzero only for the levels of one factor. If `partial`, what V says between two
    of those levels is unknown; a row has one level, so predictions do not need it. A standard
    error that is no larger than its `noise` is rounding error, and is given as NaN.
    """

    factor: Array
    diagonal: Array | None = None
    core: Array | None = None
    partial: bool = False
    noise: Array | None = None

    def __post_init__(self) -> None:
        # The order in memory decides the order of sums, and a loaded model must give the same bits.
        object.__setattr__(self, "factor", np.ascontiguousarray(self.factor))

    def transformed(self, change: Callable[[Array], Array]) -> "Covariance":
        """TVT′, where `change` gives T times a matrix and T leaves the large factor's columns alone."""
        return self if (factor := change(self.factor)) is self.factor else replace(self, factor=factor)

    def times(self, scale: float) -> "Covariance":
        """V times a number. A NaN makes everything unknown."""
        if scale == 1:
            return self
        diagonal = None if self.diagonal is None else self.diagonal * scale
        return replace(self, factor=self.factor * np.sqrt(scale), diagonal=diagonal)

    def in_full(self) -> "Covariance":
        """With the diagonal as more columns of the factor, for the inverse of a factorization."""
        if self.diagonal is None:
            return self
        levels = self.diagonal.nonzero()[0]
        units = np.equal.outer(np.arange(len(self.factor)), levels)
        return Covariance(np.hstack([self.factor, units * self.diagonal[levels] ** 0.5]))

    def with_noise(self, variances: Array) -> "Covariance":
        """Knowing the variances that rounding alone would give. Its own parts may cancel too."""
        cancelled = 0.0 if self.diagonal is None else 1e-13 * self.diagonal
        return replace(self, noise=np.sqrt(variances + cancelled))

    def variances(self) -> Array:
        """The diagonal of V."""
        variances = np.einsum("ij,ij->i", self._loaded(self.factor), self.factor)
        return _beyond(self.noise, variances if self.diagonal is None else variances + self.diagonal)

    def of_predictors(self, stack: Stack) -> Pairs:
        """xₖ′Vxₗ in each row: the covariances of its linear predictors and the extra parameters."""
        places = range(len(stack.predictors.spans))
        pairs = {pair: np.empty(len(stack)) for pair in combinations_with_replacement(places, 2)}
        factor, left_out = self._narrowed(stack)
        step = max(_ROWWISE_CELLS, factor.size) // max(factor.shape[1] * len(places), 1)
        for start in range(0, len(stack), step):
            rows = slice(start, start + step)
            projected = (stack if len(stack) <= step else stack.rows(rows)).times(factor)
            loaded = [self._loaded(own) for own in projected]
            for (k, m), values in pairs.items():
                values[rows] = np.einsum("...j,...j->...", loaded[k], projected[m])
        if left_out is not None:
            pairs[0, 0] += left_out
        if self.diagonal is not None:
            pairs[0, 0] += stack.blocks[0].times(self.diagonal[stack.predictors.spans[0]])
        return pairs

    def _narrowed(self, stack: Stack) -> tuple[Array, Array | None]:
        """FQ, where Q spans the dense columns' rows of F; and each row's |x′F(I - QQ′)|².

        If the factors share one code, that is a number for each cell. Otherwise F is kept whole.
        """
        block, factor = stack.blocks[0], self.factor
        dense, is_plain = block.shape.dense_columns, len(stack.predictors.spans) == 1 and self.core is None
        is_worth_it = len(block) > _NARROWED_FROM_ROWS and 0 < 2 * len(dense) <= factor.shape[1]
        if not (is_plain and is_worth_it and len(block.codes) == 1 and block.multipliers[0] is None):
            return factor, None
        span = np.linalg.qr(factor[dense].T)[0]
        rest = block.shape.dummies[0].by_cell(factor - (narrow := factor @ span) @ span.T)
        return narrow, np.vecdot(rest, rest).take(block.codes[0])

    def leverages(self, stack: Stack, information: Pairs) -> Array:
        """h = Σ wₖₗ xₖ′Vxₗ, where V is the inverse of the information that the rows' w add up to."""
        pairs = self.of_predictors(stack)
        return np.asarray(sum((1 + (k != m)) * own * pairs[k, m] for (k, m), own in information.items()))

    def of_rows(self, stack: Stack, slopes: Sequence[Sequence[Any]]) -> list[Array]:
        """The variance of Σ sₖηₖ in each row, for each set of slopes s."""
        pairs, noises = (
            self.of_predictors(stack),
            None if self.noise is None else stack.magnitudes(self.noise),
        )
        return [
            _beyond(
                None if noises is None else sum(np.abs(s) * own for s, own in zip(each, noises, strict=True)),
                sum(s * t * (1 + (k != m)) * pairs[k, m] for (k, s), (m, t) in _pairs_of(each)),
            )
            for each in slopes
        ]

    def of_columns(self, columns: Array) -> "Covariance":
        """The covariance of some of the coefficients."""
        diagonal = (
            None if self.diagonal is None or not self.diagonal[columns].any() else self.diagonal[columns]
        )
        several = diagonal is not None and bool(np.count_nonzero(diagonal) > 1)
        noise = None if self.noise is None else self.noise[columns]
        return Covariance(self.factor[columns], diagonal, self.core, self.partial and several, noise)

    def of_combinations(self, rows: Array) -> "Covariance":
        """L V L′, for linear combinations in the rows of L."""
        factor, noise = rows @ self.factor, None if self.noise is None else np.abs(rows) @ self.noise
        if self.diagonal is None:
            return Covariance(factor, None, self.core, noise=noise)
        used = np.flatnonzero(rows.any(axis=0) & (self.diagonal != 0))
        core = None
        if self.core is not None:
            core = np.eye(len(self.core) + len(used))
            core[: len(self.core), : len(self.core)] = self.core
        extra = rows[:, used] * np.sqrt(self.diagonal[used])
        return Covariance(np.hstack([factor, extra]), None, core, self.partial and len(used) > 1, noise)

    def variances_of(self, rows: Array) -> Array:
        """The diagonal of L V L′; NaN where it is unknown."""
        own = None if self.diagonal is None else rows**2 @ self.diagonal
        noise = None if self.noise is None else np.abs(rows) @ self.noise
        variances = Covariance(rows @ self.factor, own, self.core, noise=noise).variances()
        if self.partial:
            variances[np.count_nonzero(rows[:, self.diagonal != 0], axis=1) > 1] = np.nan
        return variances

    def log_det(self) -> float:
        """log |D + FF′| = log |D| + log |I + F′D⁻¹F|, for the inverse of a factorization."""
        if self.diagonal is None:
            return float(2 * np.log(np.abs(np.linalg.qr(self.factor.T, mode="r")).diagonal()).sum())
        inner = np.eye(self.factor.shape[1]) + (self.factor.T / self.diagonal) @ self.factor
        return float(np.log(self.diagonal).sum() + np.linalg.slogdet(inner)[1])

    def draw(self, random: np.random.Generator) -> Array:
        """A normal vector with this covariance, for the inverse of a factorization."""
        drawn = self.factor @ random.normal(size=self.factor.shape[1])
        if self.diagonal is not None:
            drawn += np.sqrt(self.diagonal) * random.normal(size=len(drawn))
        return np.asarray(drawn)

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
        if self.noise is not None:
            least = max(least, (self.noise / scales).max())
        size = int(np.cumprod(np.abs(upper.diagonal()) > least).sum())
        if size:
            whitened[:size] = solve_triangular(upper[:size, :size], (estimates / scales)[:size], trans="T")
        return whitened

    def _loaded(self, factor: Array) -> Array:
        return factor if self.core is None else factor @ self.core


def signed_sum(parts: Sequence[Covariance], signs: Sequence[int]) -> Covariance:
    """Σ ±V. The factors stand side by side."""
    from scipy.linalg import block_diag

    pairs = list(zip(parts, signs, strict=True))
    cores = [sign * (np.eye(own.factor.shape[1]) if own.core is None else own.core) for own, sign in pairs]
    diagonals = [sign * own.diagonal for own, sign in pairs if own.diagonal is not None]
    return Covariance(
        np.hstack([own.factor for own in parts]),
        np.sum(diagonals, axis=0) if diagonals else None,
        None if min(signs) > 0 and all(own.core is None for own in parts) else block_diag(*cores),
        any(own.partial for own in parts),
    )


def _pairs_of(slopes: Sequence[Any]) -> Iterable[tuple[Any, ...]]:
    return combinations_with_replacement([(k, s) for k, s in enumerate(slopes) if np.ndim(s) or s], 2)


def _beyond(noise: Any, variances: Any) -> Array:
    return np.asarray(
        np.maximum(variances, 0) if noise is None else np.where(variances >= noise**2, variances, np.nan)
    )
