"""The least of a quadratic with penalties, by its optimality conditions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from kaiki.optimize.active_set import FROZEN, MatrixHessian, RootHessian, minimize_penalized

# A fit runs with NumPy's warnings off.
pytestmark = pytest.mark.filterwarnings("ignore:.* encountered in:RuntimeWarning")


@given(st.integers(0, 10**6), st.integers(2, 30), st.sampled_from([0, 1e-3, 1]), st.booleans())
def test_the_conditions_hold_from_any_start(seed, rank, ridge, is_root):
    random = np.random.default_rng(seed)
    root = random.normal(size=(20, rank))
    root[5], root[6] = root[4], 0
    l1, l2 = np.full(20, 10 ** random.uniform(-3, 1)), np.full(20, float(ridge))
    l1[:2], l2[0], start = (0, FROZEN), 0, random.normal(size=20) * random.integers(2, size=20)
    start[1], gradient = 0, root @ random.normal(size=rank)
    hessian = RootHessian(root) if is_root else MatrixHessian(root @ root.T)
    [beta], [slope] = minimize_penalized(
        [hessian], *np.array([gradient, start, start / 2, l1, l2])[:, None], np.ones(1)
    )
    assert_allclose(slope, gradient + root @ root.T @ (beta - start), atol=1e-9)
    assert beta[1] == 0
    assert (np.abs(slope + l2 * beta + l1 * np.sign(beta)) <= l1 * (beta == 0) + 1e-9).all()


@pytest.mark.parametrize("kind", [RootHessian, lambda root: MatrixHessian(root @ root.T)])
def test_solves_stay_right_as_parameters_come_and_go(kind):
    random = np.random.default_rng(0)
    root, ridge = random.normal(size=(200, 40)), np.append(0, random.uniform(1, 2, 199))
    hessian = kind(root)
    for active in np.arange(150), np.delete(np.arange(158), [3, 70]), np.arange(145), np.arange(0, 200, 3):
        own, right = root[active] @ root[active].T, random.normal(size=len(active))
        inverse = np.linalg.inv(own + np.diag(ridge[active]))
        assert_allclose(hessian.solve(active, ridge[active], right), inverse @ right, atol=1e-7)
    assert hessian.degrees(active, ridge[active]) == pytest.approx(np.trace(inverse @ own))
