"""Optima that plain IRLS misses, and the paths that only large data takes."""

import numpy as np
import pandas as pd
import pytest
from oracle import CubeRoot, assert_as_promised, canonical_fit, codes, dummies, quietly, survey, values
from scipy import optimize, special, stats

import kaiki as kk


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize(
    ("family", "link"),
    [("binomial", "log"), ("binomial", "identity"), ("poisson", "identity"), ("poisson", "sqrt")],
)
def test_bounded_links_reach_the_constrained_optimum(family, link, seed):
    random = np.random.default_rng(seed)
    x = np.linspace(0, 1, 25)
    y = random.binomial(1, 0.1 + 0.8 * x) if family == "binomial" else random.poisson(0.2 + 4 * x)
    fit = quietly(kk.glm, "y ~ x", {"x": x, "y": y}, family, link=link)
    inverse, forward = {"log": (np.exp, np.log), "identity": (np.abs, np.abs), "sqrt": (np.square, np.sqrt)}[
        link
    ]

    def loss(ends):
        mu = inverse(forward(ends[0]) * (1 - x) + forward(ends[1]) * x)
        return -(stats.bernoulli.logpmf(y, mu) if family == "binomial" else stats.poisson.logpmf(y, mu)).sum()

    top = 1 - 1e-12 if family == "binomial" else 20
    best = optimize.minimize(loss, [0.3, 0.6], method="Nelder-Mead", bounds=[(1e-16, top)] * 2, tol=1e-12)
    assert -fit.loglik <= best.fun + 1e-6
    gap = min(fit.fitted.min(), top - fit.fitted.max())
    assert ("boundary" in codes(fit)) == (gap < 1e-5)


def test_a_valid_start_is_found_without_an_intercept_and_with_an_offset():
    data = survey().assign(o=lambda d: -2 * d.z)
    fit = kk.glm("count ~ 0 + z + offset(o)", data, "poisson", link="identity")
    assert fit.coef["z"] == pytest.approx(data["count"].sum() / data.z.sum() + 2)


def test_no_valid_mean_at_all_is_refused():
    with pytest.raises(kk.KaikiError, match="valid mean"):
        kk.glm("y ~ 0 + x", {"x": [-1, 1, 2], "y": [1, 2, 3]}, "poisson", link="identity")


def test_no_finite_optimum_is_refused():
    with pytest.raises(kk.KaikiError, match="did not converge"):
        kk.glm("y ~ g", {"g": list("aaabbb"), "y": [1, 2, 3, -1, -2, 0.5]}, "gaussian", link="log")


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_a_far_point_on_the_wrong_side_is_felt_in_full(link):
    data = {"x": [0, 0, 1, 1, 300], "y": [0, 1, 0, 1, 0], "n": [9e9, 1e9, 1e9, 9e9, 1]}
    data["x"][-1] = {"logit": 300, "probit": 30, "cloglog": 3.5}[link]
    fit = kk.glm("y ~ x", data, "binomial", link=link, frequency="n")
    eta = fit.predict(data, scale="link")[-1]
    cost = {"logit": eta, "probit": -special.log_ndtr(-eta), "cloglog": np.exp(min(eta, 20))}[link]
    assert cost > 750
    assert fit.deviance / 2 + 2e10 * (0.9 * np.log(0.9) + 0.1 * np.log(0.1)) == pytest.approx(cost, rel=1e-2)


@pytest.mark.parametrize(("theta", "mean"), [(0.02, 5), (1, 5), (300, 500), (1e5, 1e6)])
def test_theta_from_tiny_to_huge(theta, mean):
    y = np.random.default_rng(1).negative_binomial(theta, theta / (theta + mean), 2000)
    fit = kk.glm("y ~ 1", {"y": y}, "negbin")

    def loglik(size):
        return stats.nbinom.logpmf(y, size, size / (size + y.mean())).sum()

    best = optimize.minimize_scalar(lambda t: -loglik(np.exp(t)), (np.log(theta), np.log(theta) + 0.1))
    step = fit.theta / 100
    curvature = (2 * loglik(fit.theta) - loglik(fit.theta - step) - loglik(fit.theta + step)) / step**2
    assert fit.theta == pytest.approx(np.exp(best.x), rel=1e-4)
    assert fit.loglik == pytest.approx(-best.fun, abs=1e-4)
    assert fit.theta_se == pytest.approx(curvature**-0.5, rel=1e-2)


def test_theta_is_infinite_without_overdispersion():
    data = {"x": range(12), "y": [3, 4, 3, 4, 5, 4, 5, 6, 5, 6, 7, 6]}
    fit = kk.glm("y ~ x", data, "negbin")
    assert (fit.theta, codes(fit)) == (np.inf, ["theta_infinite"])
    assert fit.coef == pytest.approx(kk.glm("y ~ x", data, "poisson").coef)


class Proportional(kk.Family):
    def variance(self, mu):
        return mu**2

    def unit_deviance(self, y, mu):
        return 2 * ((y - mu) / mu - np.log(y / mu))


def test_a_family_and_a_link_of_one_s_own():
    data = survey()
    means = data.groupby("a").amount.mean() ** (1 / 3)
    fit = kk.glm("amount ~ 0 + a", data, Proportional(), link=CubeRoot())
    assert values(fit.coef) == pytest.approx(means.to_numpy())
    own, built_in = (kk.glm("amount ~ x", data, family, link="log") for family in (Proportional(), "gamma"))
    assert own.se == pytest.approx(built_in.se)
    assert np.isnan(own.aic)


@pytest.mark.parametrize(("response", "family"), [("binary", "binomial"), ("count", "poisson")])
@pytest.mark.parametrize("order", [None, "response", "g"])
def test_large_data_starts_from_a_sample_and_ends_at_the_optimum(response, family, order):
    data = survey(70_000, levels=9).assign(t=lambda d: 1.7e9 + np.arange(len(d)))
    data["rare"] = pd.Categorical(np.where(np.arange(70_000) % 3500 == 17, "rare", "common"))
    data.loc[::1000, "x"] = np.nan
    data = data.sort_values(response if order == "response" else order) if order else data
    fit = kk.glm(f"{response} ~ x + t + g + rare + x:z + offset(log(z))", data, family)
    data = data.dropna()
    matrix = np.c_[
        np.ones(len(data)),
        data.x,
        (data.t - 1.7e9) / 1e5,
        dummies(data.g),
        dummies(data.rare),
        data.x * data.z,
    ]
    beta, errors = canonical_fit(matrix, data[response], family, np.log(data.z))
    scale = np.where(np.arange(len(beta)) == 2, 1e5, 1)
    assert_as_promised((values(fit.coef) * scale)[1:], (values(fit.se) * scale)[1:], beta[1:], errors[1:])


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize(
    ("response", "family"), [("normal", "gaussian"), ("binary", "binomial"), ("count", "negbin")]
)
def test_one_bad_value_in_large_data_is_found(bad, response, family):
    data, formula = survey(120_000), f"{response} ~ x + z + a"
    data.loc[77_777, "x"] = bad
    if bad == np.inf:
        with pytest.raises(kk.KaikiError, match="x is infinite in row 77778"):
            kk.glm(formula, data, family)
    else:
        assert kk.glm(formula, data, family).coef == pytest.approx(
            kk.glm(formula, data.dropna(), family).coef
        )


def test_collinearity_is_found_when_the_start_comes_from_a_sample():
    data = survey(60_000).round({"x": 3, "z": 3}).assign(total=lambda d: (d.x + 2 * d.z).round(3))
    fit = kk.glm("count ~ total + z + x", data, "poisson")
    beta, _ = canonical_fit(np.c_[np.ones(len(data)), data.total, data.z], data["count"], "poisson")
    np.testing.assert_allclose(values(fit.coef), [*beta, np.nan], rtol=1e-7)


@pytest.mark.parametrize(("response", "family"), [("binary", "binomial"), ("count", "poisson")])
def test_a_rare_column_that_the_sample_misses(response, family):
    data = survey(60_000).assign(rare=lambda d: 1.0 * d.index.isin([777, 778, 9001]))
    data.loc[[777, 778, 9001], response] = 1, 0, 0
    beta, _ = canonical_fit(np.c_[np.ones(len(data)), data.x, data.rare], data[response], family)
    assert values(kk.glm(f"{response} ~ x + rare", data, family).coef) == pytest.approx(beta)


def test_a_code_for_missing_that_drives_a_mean_below_the_floats():
    data = survey(60_000)
    data.loc[777, ["x", "count"]] = -9999, 1
    beta, _ = canonical_fit(np.c_[np.ones(len(data)), data.x], data["count"], "poisson")
    assert beta @ [1, -9999] < -750
    assert values(kk.glm("count ~ x", data, "poisson").coef) == pytest.approx(beta)


@pytest.mark.parametrize("seed", range(12))
def test_negative_binomial_on_huge_counts(seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=60)
    y = random.poisson(1e7 * np.exp(2 * x - 4) * random.gamma(3, 1 / 3, 60))
    fit = kk.glm("y ~ x", {"x": x, "y": y}, "negbin")
    assert x @ ((y - fit.fitted) / (1 + fit.fitted / fit.theta)) == pytest.approx(0, abs=1e-6)


def test_gamma_levels_that_start_far_too_low():
    data = survey(3000, levels=200).assign(o=np.random.default_rng(1).normal(0, 4, 3000))
    fit = kk.glm("amount ~ 0 + g + offset(o)", data, "gamma", link="log")
    expected = np.log((data.amount / np.exp(data.o)).groupby(data.g, observed=True).mean())
    assert values(fit.coef) == pytest.approx(expected.to_numpy())


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("columns", ["abcdefghij", "jihgfedcba", "abcdefghji", "abcdfghij"])
def test_columns_that_share_one_array(order, columns, monkeypatch):
    monkeypatch.setattr("kaiki.design.panel._LEAST_COLUMNS", 8)
    random = np.random.default_rng(0)
    matrix = np.asarray(random.normal(size=(9000, 10)), order=order)
    data = pd.DataFrame(matrix, columns=list("abcdefghij"), copy=False)
    data["y"] = random.binomial(1, special.expit(matrix @ np.linspace(-0.5, 0.5, 10)))
    fit = kk.glm("y ~ " + " + ".join(columns), data, "binomial")
    beta, errors = canonical_fit(np.c_[np.ones(9000), data[list(columns)]], data.y, "binomial")
    assert_as_promised(values(fit.coef), values(fit.se), beta, errors)
    raised = fit.predict(data.assign(c=data.c + 1)).mean() / fit.fitted.mean()
    assert fit.effects(terms="c", ratio=True)["estimate"][0] == pytest.approx(raised)
