"""A step among more coefficients than a curvature can hold: only a few of those at 0 may move."""

import numpy as np

from kaiki.data.table import Array
from kaiki.data.threads import sum_in_threads
from kaiki.estimation.shrinkage.surfaces import Surface
from kaiki.optimize.active_set import FROZEN, minimize_penalized

# Those at 0 that are candidates may be this many, or half as many as the others.
_LEAST_NEWCOMERS = 40
# A slope below this share of its scale is rounding error.
_MET = 1e-11
# With fewer candidates than this in all, threads would only wait on one another.
_THREADS_FROM = 2500


def minimize_among_candidates(
    surface: Surface, fits: Array, expected: Array, margin: float, *problems: Array
) -> tuple[Array, Array]:
    """`minimize_penalized` over the coefficients that are nonzero, or whose `expected` slope is within a
    `margin` of making them so. Any other that should have moved shows in the next slopes.
    """
    gradient, start, _, l1, _, scale = problems
    columns, counts = _candidates((start != 0) | (l1 == 0), np.abs(expected) / l1, margin)
    is_real = np.arange(columns.shape[1]) < counts[:, None]
    places = columns + start.shape[1] * np.arange(len(fits))[:, None]
    packed = np.array([own.take(places) for own in problems[:-1]]) * is_real
    slopes, betas, guesses, first, second = packed
    first[~is_real] = FROZEN
    excess = np.abs(slopes + second * betas + first * np.sign(betas)) - first * (betas == 0)
    # Beside no penalized coefficient, a slope that small may be that of one which is running off.
    slack = _MET * scale**0.5 * (first + second).any(axis=1, where=is_real)
    sizes = surface.sizes[fits[:, None], columns % surface.sizes.shape[1]]
    unmet = np.flatnonzero(((excess > slack[:, None] * sizes) | (guesses != betas)).any(axis=1))

    def solve(some: Array) -> None:
        hessians = [surface.hessian(fits[k], columns[k, : counts[k]]) for k in some.tolist()]
        arrays = [*packed[:, some], scale[some]]
        betas[some], slopes[some] = minimize_penalized(hessians, *arrays)

    if not len(unmet):
        return start, gradient
    parts = np.array_split(unmet, min(1 + (counts[unmet].sum() > _THREADS_FROM), len(unmet)))
    sum_in_threads(solve, parts, len(parts))
    target, slope = start.copy(), gradient.copy()
    target.put(places[is_real], betas[is_real])
    slope.put(places[is_real], slopes[is_real])
    return target, slope


def _candidates(is_in: Array, nearness: Array, margin: float) -> tuple[Array, Array]:
    """For each fit, a row that starts with its candidates; and how many those are."""
    is_chosen, present = is_in | (nearness > 1 - margin), np.array(list(map(np.count_nonzero, is_in)))
    counts = np.array(list(map(np.count_nonzero, is_chosen)))
    most = present + np.maximum(present // 2, _LEAST_NEWCOMERS)
    for k in np.flatnonzero(counts > most).tolist():
        is_chosen[k, np.argsort(-np.where(is_in[k], np.inf, nearness[k]))[most[k] :]], counts[k] = (
            False,
            most[k],
        )
    columns = np.zeros((len(counts), counts.max()), np.intp)
    columns[np.arange(counts.max()) < counts[:, None]] = np.flatnonzero(is_chosen) % is_in.shape[1]
    return columns, counts
