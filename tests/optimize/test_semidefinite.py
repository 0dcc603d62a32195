"""The search over covariance matrices, on problems with known answers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from kaiki.optimize.semidefinite import SemidefiniteSpace, Trial, coordinates, minimize

# Its callers have NumPy's warnings off.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize("eigenvalues", [(3, 2, 1), (3, 1, -1), (2, -1, -3), (-1, -2, -3)])
@pytest.mark.parametrize("start", [0, 1, 50])
@pytest.mark.parametrize("misjudged", [1, 1000])
def test_the_nearest_semidefinite_matrix_has_its_negative_eigenvalues_at_zero(eigenvalues, start, misjudged):
    vectors, space = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0], SemidefiniteSpace(1, [3])
    target = np.append(-4, coordinates(vectors * eigenvalues @ vectors.T))

    def evaluate(parameters, *_):
        gap = space.project(parameters) - target
        return Trial(parameters, gap @ gap, 2 * gap, np.diag(np.geomspace(2, 2 * misjudged, 7)), 1e-14)

    best = minimize(evaluate, space, evaluate(np.append(0, coordinates(start * np.eye(3)))), 1e-16)
    nearest = vectors * np.maximum(eigenvalues, 0) @ vectors.T
    assert_allclose(best.parameters, [-4, *coordinates(nearest)], atol=1e-6)
    assert np.count_nonzero(space.spectra(best.parameters)[0][0]) == np.count_nonzero(
        np.maximum(eigenvalues, 0)
    )


def test_no_minimum_gives_none():
    def evaluate(parameters, *_):
        return Trial(parameters, -parameters[0], -np.ones(1), np.eye(1), 0.0)

    assert minimize(evaluate, SemidefiniteSpace(0, [1]), evaluate(np.ones(1)), 1e-12) is None
