"""The trend of a scatter plot."""

import numpy as np

from kaiki.data.table import Array


def smooth(x: Array, y: Array, repeats: Array) -> tuple[Array, Array]:
    """Local linear regression, with tricube weights on the nearest three quarters of the points."""
    known = np.isfinite(x) & np.isfinite(y)
    x, y = x[known], y[known]
    if len(x) < 10 or not np.ptp(x) > 1e-9 * np.abs(x).max():
        return x[:0], y[:0]
    grid = np.unique(np.quantile(x, np.linspace(0.01, 0.99, 50), method="nearest"))
    gaps = x - grid[:, None]
    reach = np.maximum(1.001 * np.quantile(np.abs(gaps), 0.75, axis=1, keepdims=True), 1e-9 * np.ptp(x))
    weights = repeats[known] * np.maximum(1 - np.abs(gaps / reach) ** 3, 0) ** 3
    weights /= weights.sum(axis=1, keepdims=True)
    centre = (weights * gaps).sum(axis=1)
    gaps -= centre[:, None]
    slope = (weights * gaps) @ y / ((weights * gaps**2).sum(axis=1) + (1e-4 * reach[:, 0]) ** 2)
    return grid, weights @ y - slope * centre
