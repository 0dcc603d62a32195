"""Separation, against linear programs on the whole matrix."""

import numpy as np
import pandas as pd
import pytest
from oracle import canonical_fit, codes, dummies, quietly, separation, survey, values

import kaiki as kk


@pytest.mark.parametrize("seed", range(24))
def test_small_random_tables(seed, every_path):
    random = np.random.default_rng(seed)
    rows, counts = int(random.integers(12, 30)), seed % 3 == 0
    data = pd.DataFrame(
        {
            "x": random.integers(-3, 4, rows),
            "z": random.normal(size=rows),
            "g": random.permutation(np.arange(rows) % 4),
        }
    )
    eta = random.normal(size=4)[data.g] * 2 + data.x * random.normal()
    data["y"] = (
        random.poisson(np.exp(np.minimum(eta - 2, 3))) if counts else 1 * (eta > random.logistic(size=rows))
    )
    matrix = np.c_[np.ones(rows), data.x, data.z, dummies(data.g)]
    moved, limits = separation(matrix, data.y.to_numpy(), counts)
    link = "log" if counts else ("logit", "probit", "cloglog")[seed // 3 % 3]
    fit = quietly(kk.glm, "y ~ x + z + factor(g)", data, "poisson" if counts else "binomial", link=link)
    estimates = values(fit.coef)
    np.testing.assert_array_equal(np.where(np.isfinite(estimates), 0, estimates), limits)
    np.testing.assert_array_equal(np.isinf(fit.predict(data, scale="link")), moved)
    np.testing.assert_array_equal(fit.fitted[moved], data.y[moved])
    assert ("separation" in codes(fit)) == moved.any()


@pytest.mark.parametrize(("response", "family"), [("binary", "binomial"), ("count", "poisson")])
def test_the_other_coefficients_are_those_of_the_remaining_rows(response, family, every_path):
    data = survey()
    data.loc[data.a == "r", response] = 0
    with pytest.warns(kk.KaikiWarning, match='always 0 where a is r.*method="firth"'):
        fit = kk.glm(f"{response} ~ x + a", data, family)
    rest = data[data.a != "r"]
    beta, errors = canonical_fit(
        np.c_[np.ones(len(rest)), rest.x, rest.a == "q"].astype(float), rest[response], family
    )
    np.testing.assert_allclose(values(fit.coef), [*beta, -np.inf], rtol=1e-8)
    np.testing.assert_allclose(values(fit.se), [*errors, np.nan], rtol=1e-8)
    assert fit.df_residual == 296


def test_an_empty_baseline_is_named(every_path):
    data = survey()
    data.loc[data.a == "p", "binary"] = 0
    with pytest.warns(kk.KaikiWarning, match="a is p"):
        fit = kk.glm("binary ~ a + x", data, "binomial")
    assert values(fit.coef)[:3].tolist() == [-np.inf, np.inf, np.inf]
    assert np.isfinite([fit.coef["x"], fit.se["x"], *fit.predict({"a": ["q"], "x": [0]}, scale="link")]).all()


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "cauchit"])
@pytest.mark.parametrize("origin", [0, 1.7e9])
def test_ties_at_the_threshold(link, origin):
    data = {"x": origin + np.array([1, 2, 3, 3, 3, 4, 5]), "y": [0, 0, 0, 1, 1, 1, 1]}
    fit = quietly(kk.glm, "y ~ x", data, "binomial", link=link)
    assert values(fit.coef).tolist() == [-np.inf, np.inf]
    assert fit.fitted == pytest.approx([0, 0, 2 / 3, 2 / 3, 2 / 3, 1, 1])


def test_a_response_of_zeros_alone():
    with pytest.warns(kk.KaikiWarning, match="same in every row"):
        fit = kk.glm("y ~ 1", {"y": [0, 0, 0]}, "poisson")
    assert fit.coef == {"(Intercept)": -np.inf}
    assert (fit.deviance, fit.null_deviance) == (0, 0)


@pytest.mark.parametrize("far", [50, 5e3, 1e9, 3e37])
@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_a_far_point_that_is_well_predicted_changes_nothing(far, link):
    data = survey(60)[["x", "binary"]]
    near = kk.glm("binary ~ x", data, "binomial", link=link)
    data.loc[60] = [-far * 10, 0]
    np.testing.assert_allclose(
        values(kk.glm("binary ~ x", data, "binomial", link=link).coef), values(near.coef), rtol=1e-7
    )


def test_a_narrow_overlap_is_not_separation():
    data = {"x": [-3, -2, -1, 1e-6, -1e-6, 1, 2, 3], "y": [0, 0, 0, 0, 1, 1, 1, 1]}
    assert np.isfinite(values(kk.glm("y ~ x", data, "binomial").se)).all()


def test_many_empty_levels_among_thousands():
    random = np.random.default_rng(0)
    data = pd.DataFrame({"g": random.permutation(np.arange(30_000) % 3000), "x": random.normal(size=30_000)})
    data["y"] = random.poisson(np.exp(0.3 * data.x - 1.5)) + (data.g == 0)
    fit = quietly(kk.glm, "y ~ x + factor(g)", data, "poisson")
    np.testing.assert_array_equal(values(fit.coef)[2:] == -np.inf, (data.groupby("g").y.sum() == 0)[1:])
    assert (data.x * (data.y - fit.fitted)).sum() == pytest.approx(0, abs=1e-7)


def test_a_combination_of_numeric_columns_among_many_rows():
    x = np.random.default_rng(0).normal(size=(3, 60_000))
    fit = quietly(
        kk.glm, "y ~ a + b + c", {"a": x[0], "b": x[1], "c": x[2], "y": x[0] - 2 * x[1] > 0.5}, "binomial"
    )
    np.testing.assert_array_equal(values(fit.coef), [-np.inf, np.inf, -np.inf, np.nan])


def test_firth_adds_a_half_to_each_cell_of_a_table(every_path):
    data = {"drug": ["no", "yes"] * 2, "yes": [0, 3, 0, 4], "no": [4, 2, 5, 1]}
    fit = kk.glm("cbind(yes, no) ~ drug", data, "binomial", method="firth")
    assert values(fit.coef) == pytest.approx(np.log([0.5 / 9.5, 7.5 / 3.5 * 9.5 / 0.5]))
    counts = kk.glm("yes ~ drug", data, "poisson", method="firth")
    assert values(counts.coef) == pytest.approx(np.log([0.5 / 2, 7.5 / 0.5]))


def test_a_prediction_in_the_gap_is_warned_of():
    fit = quietly(kk.glm, "y ~ x", {"x": [1, 2, 3, 4], "y": [0, 0, 1, 1]}, "binomial")
    assert fit.predict({"x": [-9, 2, 3, 9]}).tolist() == [0, 0, 1, 1]
    with pytest.warns(kk.KaikiWarning, match="cannot estimate 2 of these rows"):
        fit.predict({"x": [1, 2.3, 2.8]})


def test_a_column_that_separates_alone_is_named():
    with pytest.warns(kk.KaikiWarning, match="rows: z can predict"):
        kk.glm("I(z > 2) ~ x + z + a", survey(), "binomial")
