"""Each fit here needs one recovery: Newton's method alone would fail, or stop at the wrong place."""

import numpy as np
import pandas as pd
import pytest
from oracle import assert_as_promised, canonical_fit, codes, quietly, survey, values
from scipy import optimize

import kaiki as kk
from kaiki.design import rows
from kaiki.estimation import multistart, recoveries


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


def flat_likelihood():
    """Group b alone gives the slope log 4, and group a's score is zero at -50 times that."""
    data = {"g": list("aabbbbbb"), "x": [0, 100, 0, 1, 2, 3, 1, 2], "y": [0, 1, 0, 0, 1, 1, 1, 0]}
    fit = kk.glm("y ~ g + x", data, "binomial")
    assert (fit.coef["(Intercept)"], fit.coef["x"]) == pytest.approx((-50 * np.log(4), np.log(4)), rel=1e-7)


def category_that_a_level_lacks():
    fit = quietly(kk.glm, "y ~ 0 + g", {"g": list("aaabbb"), "y": [0, 1, 2, 0, 1, 1]}, "multinomial")
    assert values(fit.coef) == pytest.approx([0, np.log(2), 0, -np.inf])


def theta_that_creeps_to_infinity():
    """The best zero part takes just the zeros at one end. Only a rival start, with a finite θ, finds it."""
    x = np.random.default_rng(1).normal(size=60)
    y = np.random.default_rng(6).binomial(1, 0.6, 60)
    assert quietly(kk.glm, "y ~ 1", {"x": x, "y": y}, "negbin", zero="~ x").theta == np.inf


def far_rows_that_float32_blurs():
    """The sample misses six rows in which two columns are alike and huge."""
    random = np.random.default_rng(0)
    x, y = random.normal(size=(48_000, 48)), random.binomial(1, 0.5, 48_000)
    x[4321:4327, :2], y[4321:4327] = 1e3, [0, 1] * 3
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rows, "block_rows", lambda *_: 20_000)  # short blocks would be slow, and too exact
        fit = kk.glm("y ~ .", pd.DataFrame(x).add_prefix("x").assign(y=y), "binomial")
    assert_as_promised(
        values(fit.coef), values(fit.se), *canonical_fit(np.c_[np.ones(len(y)), x], y, "binomial")
    )


def zero_part_that_is_nearly_a_step():
    """At the step, the rows that it does not take are plain Poisson counts."""
    random = np.random.default_rng(150)
    data = pd.DataFrame(random.normal(size=(150, 4)), columns=list("abcd"))
    data["y"] = random.poisson(np.exp(0.2 * data.a - 0.3))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(multistart, "rival_starts", lambda *_: [])
        fit = quietly(kk.glm, "y ~ a", data, "poisson", zero="~ a + b + c + d")
    rest = data[fit.fitted > 1e-3]
    assert len(rest) < len(data)
    beta, _ = canonical_fit(np.c_[np.ones(len(rest)), rest.a], rest.y, "poisson")
    assert values(fit.coef)[:2] == pytest.approx(beta, abs=1e-5)


CASES = {
    recoveries.go_by_the_slopes: zero_part_that_is_nearly_a_step,
    recoveries.measure_in_full_precision: far_rows_that_float32_blurs,
    recoveries.return_to_the_edge: theta_that_creeps_to_infinity,
    recoveries.take_margins_to_their_limit: category_that_a_level_lacks,
    recoveries.set_aside_separated_rows: separated_rows,
    recoveries.follow_barrier: optimum_on_a_boundary,
    recoveries.pass_far_rows: far_row_that_owns_the_curvature,
    recoveries.resolve_flat_directions: flat_likelihood,
    recoveries.recondition_columns: working_weights_that_spoil_the_conditioning,
}


@pytest.mark.parametrize("recovery", recoveries.RECOVERIES)
def test_a_recovery_suffices_alone(recovery, monkeypatch, every_path):
    monkeypatch.setattr(recoveries, "RECOVERIES", [recovery])
    CASES[recovery]()


@pytest.mark.parametrize("recovery", recoveries.RECOVERIES)
def test_the_fit_goes_wrong_without_it(recovery, monkeypatch):
    CASES[recovery]()
    monkeypatch.setattr(
        recoveries, "RECOVERIES", [own for own in recoveries.RECOVERIES if own is not recovery]
    )
    with pytest.raises((AssertionError, kk.KaikiError)):
        CASES[recovery]()


def test_an_optimum_beyond_the_floats_is_refused():
    data = {"g": list("aabbbbbb"), "x": [0, 5000, 0, 1, 2, 3, 1, 2], "y": [0, 1, 0, 0, 1, 1, 1, 0]}
    with pytest.raises(kk.KaikiError, match="too flat to determine"):
        kk.glm("y ~ g + x", data, "binomial")


def test_a_failed_linear_program_is_not_taken_for_no_separation(monkeypatch):
    failed = optimize.OptimizeResult(success=False, message="numerical difficulties")
    monkeypatch.setattr(optimize, "linprog", lambda *given, **options: failed)
    data = {"a": [1, 2, 3, 4, 5, 6], "b": [1, -1, 1, -1, 1, -1], "y": [0, 0, 0, 1, 1, 1]}
    with pytest.raises(kk.KaikiError, match=r"linear program .*numerical difficulties"):
        kk.glm("y ~ a + b", data, "binomial")
