"""Worked examples and identities that any course derives."""

import numpy as np
import pytest
from oracle import survey, values
from scipy import special, stats

import kaiki as kk


def test_logistic_curve():
    model = kk.Model.from_coefficients("p ~ x", [-4, 0.5], family="binomial")
    assert model.predict({"x": [4, 8, 10, 12]}) == pytest.approx([0.119, 0.500, 0.731, 0.881], abs=5e-4)


def test_probit_curve():
    model = kk.Model.from_coefficients("p ~ x", {"(Intercept)": -1, "x": 0.5}, "binomial", "probit")
    assert model.predict({"x": [3]}) == pytest.approx([0.691], abs=5e-4)


def test_poisson_with_exposure():
    model = kk.Model.from_coefficients("n ~ x + offset(log(t))", [0.2, 0.3], family="poisson")
    assert model.predict({"x": [2, 3, 2], "t": [1, 1, 5]}) == pytest.approx([2.23, 3.00, 11.1], rel=3e-3)


def test_simulating_a_line_and_refitting_recovers_it():
    x = np.linspace(0, 10, 5000)
    y = kk.Model.from_coefficients("y ~ x", [3, 2], dispersion=1).simulate({"x": x}, seed=1)
    fit = kk.lm("y ~ x", {"x": x, "y": y})
    assert values(fit.coef) == pytest.approx([3, 2], abs=0.08)
    assert fit.sigma == pytest.approx(1, abs=0.04)


def test_sums_of_squares_add_up():
    data = survey()
    fit = kk.lm("normal ~ x + z + a", data)
    total = ((data.normal - data.normal.mean()) ** 2).sum()
    assert ((fit.fitted - data.normal.mean()) ** 2).sum() + fit.deviance == pytest.approx(total)
    assert fit.anova(type=1)["sum_sq"].sum() == pytest.approx(total)


def test_r_squared_is_the_squared_correlation():
    data = survey()
    assert kk.lm("normal ~ x", data).r_squared == pytest.approx(data.normal.corr(data.x) ** 2)


def test_a_fall_in_deviance_from_65_3_to_52_9_on_2_df():
    from kaiki.inference.distributions import joint_test

    assert joint_test(65.3 - 52.9, 2, np.inf)[1] == pytest.approx(0.002, abs=5e-5)


def test_odds_ratio_of_a_two_by_two_table():
    fit = kk.glm("cbind(yes, no) ~ drug", {"drug": [1, 0], "yes": [30, 15], "no": [10, 25]}, "binomial")
    assert fit.tidy(exponentiate=True)["estimate"][1] == pytest.approx(5)
    assert fit.se["drug"] == pytest.approx(np.sqrt(1 / 30 + 1 / 15 + 1 / 10 + 1 / 25))


@pytest.mark.parametrize("formula", ["binary ~ x + z", "binary ~ I(x) + z"])
@pytest.mark.parametrize(
    ("link", "density"),
    [("logit", lambda eta: special.expit(eta) * special.expit(-eta)), ("probit", stats.norm.pdf)],
)
def test_average_slopes(formula, link, density):
    data = survey()
    fit = kk.glm(formula, data, "binomial", link=link)
    expected = density(fit.predict(data, scale="link")).mean() * values(fit.coef)[1:]
    assert fit.effects()["estimate"].to_numpy() == pytest.approx(expected, rel=1e-8)


def test_a_published_equation_with_a_factor():
    coef = {"(Intercept)": 1, "x": 2, "g[b]": 10, "x:g[b]": 100}
    model = kk.Model.from_coefficients("y ~ x * g", coef, reference={"g": "a"})
    assert model.predict({"x": [1, 1], "g": ["a", "b"]}).tolist() == [3, 113]
    with pytest.raises(kk.KaikiError, match="has not seen"):
        model.predict({"x": [1, 1], "g": ["a", "typo"]})
    with pytest.raises(kk.KaikiError, match="has not seen"):
        model.predict({"x": [1, 1], "g": ["B", "b"]})


def test_given_coefficients_must_match_the_formula():
    with pytest.raises(kk.KaikiError, match=r"\(Intercept\), x, z"):
        kk.Model.from_coefficients("y ~ x + z", {"x": 1})
    with pytest.raises(kk.KaikiError, match=r"scale\(x\)"):
        kk.Model.from_coefficients("y ~ scale(x)", [1, 2])
