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
    gradient, start, guess, l1, l2, scale = problems
    target, slope, is_in = start.copy(), gradient.copy(), (start != 0) | (l1 == 0)
    nearness, chosen = np.abs(expected) / l1, {}
    for k, fit in enumerate(fits.tolist()):
        columns = np.flatnonzero(is_in[k] | (nearness[k] > 1 - margin))
        own = start[k, columns]
        excess = np.abs(gradient[k, columns] + l2[k, columns] * own + l1[k, columns] * np.sign(own))
        excess -= l1[k, columns] * (own == 0)
        slack = _MET * scale[k] ** 0.5 * surface.sizes[fit, columns % surface.sizes.shape[1]]
        # Beside no penalized coefficient, a slope that small may be that of one which is running off.
        if (excess > slack * (l1[k, columns] + l2[k, columns]).any()).any() or (guess[k, columns] != own).any():
            count = np.count_nonzero(is_in[k])
            if len(columns) > (most := count + max(count // 2, _LEAST_NEWCOMERS)):
                ranks = np.argsort(-np.where(is_in[k, columns], np.inf, nearness[k, columns]))
                columns = np.sort(columns[ranks[:most]])
            chosen[k] = columns
    if not chosen:
        return target, slope
    # Padding is frozen at 0.
    packed = np.zeros((5, len(chosen), max(map(len, chosen.values()))))
    packed[3] = FROZEN
    for place, (k, columns) in enumerate(chosen.items()):
        packed[:, place, : len(columns)] = [own[k, columns] for own in (gradient, start, guess, l1, l2)]
    hessians = [surface.hessian(fits[k], columns) for k, columns in chosen.items()]
    found = minimize_penalized(hessians, *packed, scale[list(chosen)])
    for (k, columns), own, own_slope in zip(chosen.items(), *found, strict=True):
        target[k, columns], slope[k, columns] = own[: len(columns)], own_slope[: len(columns)]
    return target, slope
