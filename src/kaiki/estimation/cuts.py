"""Planes that cut some wanted rows off from all the others, sought at random and then refined."""

import numpy as np

from kaiki.data.table import Array

_DIRECTIONS, _KEPT = 160, 8
# How far each round's directions stray from the best so far.
_SPREADS = (0.4, 0.15, 0.05)


def best_cuts(columns: Array, is_wanted: Array, gains: Array, random: np.random.Generator) -> Array:
    """By [cut, row], the heights h = Xb + c for the few cuts with the largest Σ gain over h > 0.

    The highest unwanted row is at -1, and the lowest row that is cut off at 1. The best two come again
    with gentler slopes, which pass 0 at that unwanted row and reach 1 at the mean of those cut off.
    """
    basis, sizes, _ = np.linalg.svd(columns - columns.mean(axis=0), full_matrices=False)
    basis = basis[:, sizes > 1e-9 * np.abs(columns).max()]
    if not basis.size:
        return np.empty((0, len(columns)))
    wanted, others, gains = basis[is_wanted].T, basis[~is_wanted].T, gains[is_wanted]

    def best_of(directions: Array) -> Array:
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        is_above = directions @ wanted > (directions @ others).max(axis=1, keepdims=True) + 1e-9
        totals, firsts = np.unique(is_above @ gains, return_index=True)
        return np.asarray(directions[firsts[totals > 0][-_KEPT:]])

    best = best_of(random.normal(size=(_DIRECTIONS, basis.shape[1])))
    for spread in _SPREADS:
        near = np.repeat(best, _DIRECTIONS // _KEPT, axis=0)
        best = best_of(np.vstack([best, near + random.normal(0, spread, near.shape)]))
    heights = best @ basis.T
    heights -= heights[:, ~is_wanted].max(axis=1, keepdims=True)
    gaps = np.where(heights > 1e-9, heights, np.inf).min(axis=1, keepdims=True)
    means = np.mean(heights[-2:], axis=1, where=heights[-2:] > 1e-9, keepdims=True)
    return np.vstack([2 * heights / gaps - 1, heights[-2:] / means])
