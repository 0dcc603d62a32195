"""Each fit here needs one recovery: Newton's method alone would fail, or stop at the wrong place."""

import numpy as np
import pandas as pd
import pytest
from oracle import canonical_fit, codes, quietly, survey, values

import kaiki as kk


def separated_rows():
    data = {"g": list("aaabbb"), "y": [0, 0, 0, 1, 0, 1]}
    fit = quietly(kk.glm, "y ~ 0 + g", data, "binomial")
    assert values(fit.coef) == pytest.approx([-np.inf, np.log(2)])


def optimum_on_a_boundary():
    """With the line through the origin, the slope is Σy/Σx."""
    data = {"x": [0, 1, 2, 3, 4, 5], "y": [0, 0, 1, 3, 6, 9]}
    fit = quietly(kk.glm, "y ~ x", data, "poisson", link="identity")
    assert values(fit.coef) == pytest.approx([0, 19 / 15], abs=1e-6)
    assert "boundary" in codes(fit)


def far_row_that_owns_the_curvature():
    data = survey(60)[["x", "binary"]]
    beta, _ = canonical_fit(np.c_[np.ones(60), data.x], data.binary, "binomial")
    data.loc[60] = [-3e38, 0]
    assert values(kk.glm("binary ~ x", data, "binomial").coef) == pytest.approx(beta, rel=1e-7)


def working_weights_that_spoil_the_conditioning():
    """A saturated Poisson model's errors are the roots of sums of 1/y."""
    data = pd.DataFrame({"x": [0.0, 1.0], "y": [3, 1e13]})
    fit = kk.glm("y ~ x", data, "poisson")
    assert values(fit.se) == pytest.approx([3**-0.5, (1 / 3 + 1e-13) ** 0.5], rel=1e-7)


CASES = [
    separated_rows,
    optimum_on_a_boundary,
    far_row_that_owns_the_curvature,
    working_weights_that_spoil_the_conditioning,
]


@pytest.mark.parametrize("case", CASES)
def test_the_fit_recovers(case):
    case()
