"""What leaving out a row does to a model with several linear predictors."""

from dataclasses import replace

import numpy as np

from kaiki.data.table import Array
from kaiki.linalg.covariance import Covariance
from kaiki.linalg.predictors import Pairs, Stack

# With less of the information left than this, the row alone fixes a coefficient.
_NO_ROOM = 1e-7


def holding_last(inverse: Covariance, count: int) -> Covariance:
    """V - V₂V₂₂⁻¹V₂′: the covariance with the last parameters taken as known."""
    last = inverse.factor[len(inverse.factor) - count :]
    if not len(last := last[last.any(axis=1)]):
        return inverse
    return replace(inverse, factor=inverse.factor @ np.linalg.qr(last.T, "complete")[0][:, len(last) :])


def predictor_covariances(inverse: Covariance, stack: Stack) -> Array:
    """P = XVX′ for each row's linear predictors, by [row, k, l]."""
    count, width = len(stack.blocks), inverse.factor.shape[1]
    result, step = np.empty((len(stack), count, count)), max((1 << 20) // max(width * count, 1), 1)
    for start in range(0, len(stack), step):
        rows = slice(start, start + step)
        projected = np.stack(stack.rows(rows).times(inverse.factor)[:count], axis=1)
        result[rows] = np.einsum("ikj,ilj->ikl", projected, projected)
    if inverse.diagonal is not None:
        result[:, 0, 0] += stack.blocks[0].times(inverse.diagonal[stack.predictors.spans[0]])
    return result


def by_row(information: Pairs, like: Array) -> Array:
    """The linear predictors' part of the information, by [row, k, l]."""
    result = np.zeros_like(like)
    for (k, m), own in information.items():
        if m < like.shape[1]:
            result[:, k, m] = result[:, m, k] = own
    return result


def deletion_distances(covariances: Array, information: Array, scores: Array) -> Array:
    """Δb′HΔb = u′Pu for one Newton step without the row, where u = (I - WP)⁻¹s. NaN if there is none."""
    identity = np.eye(scores.shape[1])
    room = identity - information @ covariances
    is_lone = ~(np.linalg.det(room) > _NO_ROOM)
    room[is_lone] = identity
    u = np.linalg.solve(room, scores[:, :, None])[:, :, 0]
    return np.where(is_lone, np.nan, np.maximum(np.einsum("ik,ikl,il->i", u, covariances, u), 0))
