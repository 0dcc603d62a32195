"""A step among more coefficients than a curvature can hold: only a few of those at 0 may move."""

import numpy as np

from kaiki.data.table import Array
from kaiki.estimation.shrinkage.surfaces import Surface
from kaiki.optimize.active_set import FROZEN, minimize_penalized

# Those at 0 that are candidates may be this many, or half as many as the others.
_LEAST_NEWCOMERS = 40
# A slope below this share of its scale is rounding error.
_MET = 1e-11


def minimize_among_candidates(
    surface: Surface, fits: Array, expected: Array, margin: float, *problems: Array
) -> tuple[Array, Array]:
    """`minimize_penalized` over the coefficients that are nonzero, or whose `expected` slope is within a
    `margin` of making them so. Any other that should have moved shows in the next slopes.
    """
    gradient, start, _, l1, _, scale = problems
    by_fit = zip(fits.tolist(), (start != 0) | (l1 == 0), np.abs(expected) / l1, strict=True)
    chosen = [_candidates(surface.known_columns(fit), is_in, near, margin) for fit, is_in, near in by_fit]
    counts = np.array([len(own) for own in chosen])
    is_real = np.arange(counts.max()) < counts[:, None]
    columns = np.zeros(is_real.shape, np.intp)
    columns[is_real] = np.concatenate(chosen)
    places = columns + start.shape[1] * np.arange(len(fits))[:, None]
    packed = np.array([own.take(places) for own in problems[:-1]]) * is_real
    slopes, betas, guesses, first, second = packed
    first[~is_real] = FROZEN
    excess = np.abs(slopes + second * betas + first * np.sign(betas)) - first * (betas == 0)
    # Beside no penalized coefficient, a slope that small may be that of one which is running off.
    slack = _MET * scale**0.5 * (first + second).any(axis=1, where=is_real)
    sizes = surface.sizes[fits[:, None], columns % surface.sizes.shape[1]]
    unmet = np.flatnonzero(((excess > slack[:, None] * sizes) | (guesses != betas)).any(axis=1))
    if not len(unmet):
        return start, gradient
    hessians = [surface.hessian(fits[k], chosen[k]) for k in unmet.tolist()]
    arrays = [*packed[:, unmet], scale[unmet]]
    betas[unmet], slopes[unmet] = minimize_penalized(hessians, *arrays)
    target, slope = start.copy(), gradient.copy()
    target.put(places[is_real], betas[is_real])
    slope.put(places[is_real], slopes[is_real])
    return target, slope


def _candidates(before: Array, is_in: Array, nearness: Array, margin: float) -> Array:
    """Those from `before` keep their places, unless they are no longer wanted and a newcomer needs one."""
    is_wanted, present = is_in | (nearness > 1 - margin), int(np.count_nonzero(is_in))
    if np.count_nonzero(is_wanted) > (most := present + max(present // 2, _LEAST_NEWCOMERS)):
        is_wanted[np.argsort(-np.where(is_in, np.inf, nearness))[most:]] = False
    vacant = (~is_wanted[before]).nonzero()[0]
    is_wanted[before] = False
    new = is_wanted.nonzero()[0]
    columns = np.concatenate([before, new[len(vacant) :]])
    columns[vacant[: len(new)]] = new[: len(vacant)]
    return columns
