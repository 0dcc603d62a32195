"""V = BMB, for the bread B = D + FF′ and the meat M = Σ uu′ of some scores u."""

from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from operator import iadd
from typing import Any

import numpy as np

from kaiki.data.table import Array
from kaiki.design.gram import Gram
from kaiki.linalg.covariance import Covariance

#: Up to this many levels, a clustered covariance keeps a large factor's block in full.
MAX_CLUSTERED_LEVELS = 500
# Below this share of the largest, a sum of squares that came through M has lost over half of its digits.
_FAINT = 1e-7
_FEW_DIRECTIONS = 8
_PROJECTED_CELLS = 400_000


def of_meat(
    bread: Covariance, meat: Gram, measure: Callable[[Array], tuple[Array, Array]], noise: float
) -> Covariance:
    """`measure` gives MZ and Z′MZ from the rows. A part of F′MF that is no larger than `noise` is zero.

    One huge score can drown the others in M, so the directions that it does not reach are measured again.
    """
    factor, diagonal = bread.factor, bread.diagonal
    loaded, own = meat.times(factor), meat.diagonal()
    middle = factor.T @ loaded
    values, vectors = np.linalg.eigh(middle)
    largest = max(values.max(initial=0), 0.0 if diagonal is None else (diagonal * own).max())
    if (faint := values < _FAINT * largest).any():
        factor, loaded, middle = factor @ vectors, loaded @ vectors, np.diag(values * ~faint)
        loaded[:, faint] = 0
        # Levels of one row each leave many directions with nothing, and one mixture of them shows that.
        mixture = (
            factor[:, faint] @ np.random.default_rng(0).uniform(0.5, 1, (faint.sum(), 1)) / faint.sum() ** 0.5
        )
        if faint.sum() <= _FEW_DIRECTIONS or measure(mixture)[1][0, 0] > noise:
            loaded[:, faint], inner = measure(factor[:, faint])
            middle[:, faint] = factor.T @ loaded[:, faint]
            middle[faint] = middle[:, faint].T
            middle[np.ix_(faint, faint)] = inner
    elif diagonal is None and values.min(initial=np.inf) > noise:
        return Covariance(factor @ (vectors * np.sqrt(values)))
    if diagonal is None:
        return Covariance(factor @ _root(middle, noise))
    return _beside_a_large_factor(factor, diagonal, middle, loaded, own, partial=False)


def of_scores(bread: Covariance, scores: list[tuple[Any, Any]], noise: float) -> Covariance:
    """The u are the rows of a matrix, in parts: some of its columns, and their values, perhaps sparse."""
    if bread.diagonal is not None and np.count_nonzero(bread.diagonal) <= MAX_CLUSTERED_LEVELS:
        bread = bread.in_full()
    factor, diagonal = bread.factor, bread.diagonal
    if diagonal is None:
        return Covariance(factor @ _root_of_product(lambda: _projected(scores, factor), noise))
    projected = np.concatenate(list(_projected(scores, factor)))
    loaded, own, partial = np.zeros_like(factor), np.zeros(len(factor)), False
    for columns, values in scores:
        if len(levels := diagonal[columns].nonzero()[0]):
            loaded[columns], own[columns] = values.T @ projected, values.power(2).sum(axis=0)
            partial = bool(np.diff(values[:, levels].indptr).max() > 1)
    return _beside_a_large_factor(factor, diagonal, projected.T @ projected, loaded, own, partial)


def _projected(scores: list[tuple[Any, Any]], factor: Array) -> Iterator[Array]:
    """The scores times F, some rows at a time."""
    count, step = scores[0][1].shape[0], max(_PROJECTED_CELLS // max(factor.shape[1], 1), 4 * factor.shape[1])
    for start in range(0, count, step):
        parts = (
            (own if count <= step else own[start : start + step]) @ factor[columns] for columns, own in scores
        )
        yield reduce(iadd, parts)


def of_series(bread: Covariance, scores: Array, lags: int, noise: float) -> Covariance:
    """For Bartlett's weights, M = Σ SS′/(L + 1) over the sums S of every L + 1 neighbouring scores."""
    factor = bread.in_full().factor
    totals = np.cumsum(np.pad(scores @ factor, ((lags + 1, lags), (0, 0))), axis=0)
    sums = (totals[lags + 1 :] - totals[: -lags - 1]) / (lags + 1) ** 0.5
    return Covariance(factor @ _root_of_product(lambda: [sums], noise))


def _root(matrix: Array, noise: float) -> Array:
    """R with RR′ = matrix. Scaled to a unit diagonal, small entries keep their digits beside huge ones."""
    scales = np.sqrt(np.where(matrix.diagonal() > noise, matrix.diagonal(), np.inf))
    values, vectors = np.linalg.eigh(matrix / scales / scales[:, None])
    kept = values > 1e-14 * values.max(initial=0)
    return np.asarray(np.nan_to_num(scales, posinf=0)[:, None] * vectors[:, kept] * np.sqrt(values[kept]))


def _root_of_product(parts: Callable[[], Iterable[Array]], noise: float) -> Array:
    """R with RR′ = A′A, given A's rows in `parts`. By A's singular values if squaring loses digits."""
    values, vectors = np.linalg.eigh(sum(own.T @ own for own in parts()))
    if values.min(initial=np.inf) < _FAINT * values.max(initial=0):
        upper = np.concatenate([np.linalg.qr(own, mode="r") for own in parts()])
        _, singular, rows = np.linalg.svd(upper, full_matrices=False)
        values, vectors = singular**2, rows.T
    return np.asarray(vectors[:, values > noise] * np.sqrt(values[values > noise]))


def _beside_a_large_factor(
    factor: Array, diagonal: Array, middle: Array, loaded: Array, own: Array, partial: bool
) -> Covariance:
    """DMD + F(F′MF)F′ + F(DMF)′ + (DMF)F′, from `middle` F′MF, `loaded` MF and M's `own` diagonal."""
    identity = np.eye(len(middle))
    core = np.block([[middle, identity], [identity, 0 * identity]])
    return Covariance(np.hstack([factor, diagonal[:, None] * loaded]), diagonal**2 * own, core, partial)
