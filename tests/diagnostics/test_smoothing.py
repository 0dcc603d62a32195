"""The trend of a scatter plot against weighted least squares at each point."""

import numpy as np
import pytest

from kaiki.diagnostics.smoothing import smooth


def test_each_point_is_on_a_local_line():
    random = np.random.default_rng(0)
    x, repeats = random.normal(size=200), random.integers(1, 4, 200)
    y = np.sin(2 * x) + random.normal(size=200)
    grid, trend = smooth(x, y, repeats)
    assert len(grid) == 50
    for centre, height in zip(grid, trend, strict=True):
        distance = np.abs(x - centre) / np.quantile(np.abs(x - centre), 0.75)
        weights = repeats * np.clip(1 - distance**3, 0, None) ** 3
        assert height == pytest.approx(np.polyfit(x - centre, y, 1, w=np.sqrt(weights))[1], abs=0.005)
