"""Absorbed effects give what the model with dummies gives."""

import numpy as np
import pandas as pd
import pytest
from dense_groups import columns, dummies
from numpy.testing import assert_allclose
from oracle import codes, quietly, values
from panels import panel

import kaiki as kk
from kaiki.design import find_groups
from kaiki.estimation.groups import redundancy

DATA = panel()
SPLIT = DATA.assign(b=2 * DATA.b + DATA.a % 2)


class Dummies:
    """Least squares on every dummy, with a generalized inverse."""

    def __init__(self, data, names, factors, weights=1.0):
        x = np.hstack([columns(data, names), *(dummies(data, label) for label in factors)])
        root = np.sqrt(weights * np.ones(len(data)))
        weighted, self.rank = x * root[:, None], np.linalg.matrix_rank(x)
        inverse = np.linalg.pinv(weighted, 1e-10)
        beta = inverse @ (data.y.to_numpy() * root)
        self.coef, self.fitted, self.rows = beta[: len(names)], x @ beta, inverse[: len(names)]
        self.residuals, self.leverage = (
            (data.y.to_numpy() - self.fitted) * root,
            (weighted * inverse.T).sum(1),
        )
        self.covariance = self.rows @ self.rows.T * (self.residuals**2).sum() / (len(x) - self.rank)
        self.scores = self.rows * self.residuals

    def clustered(self, members):
        sums = self.scores @ members
        return sums @ sums.T * members.shape[1] / (members.shape[1] - 1)


@pytest.mark.parametrize("data", [DATA, SPLIT], ids=["connected", "split"])
@pytest.mark.parametrize("groups", ["a", "a + b", "b + a + c", "a + top", "a + b + c + top", "top^c + b"])
def test_least_squares(groups, data):
    data = data[data.groupby(["top", "c"]).y.transform("size") > 1]
    fit = kk.lm(f"y ~ x + f | {groups}", data, weights="w")
    dense = Dummies(data, fit.coef, groups.replace("^", ":").split(" + "), data.w.to_numpy())
    assert_allclose(values(fit.coef), dense.coef, 1e-9)
    assert_allclose(fit.vcov(), dense.covariance, 1e-8)
    assert_allclose([fit.fitted, fit.predict(data)], [dense.fitted] * 2, atol=1e-9)
    assert fit.df_residual == len(data) - dense.rank


@pytest.mark.parametrize("kind", range(4))
def test_robust_errors(kind):
    fit = kk.lm("y ~ x + z | a + b", DATA, vcov=f"HC{kind}")
    dense = Dummies(DATA, fit.coef, "ab")
    scores = dense.scores / (1 - dense.leverage) ** (max(kind - 1, 0) / 2)
    assert_allclose(fit.vcov(), scores @ scores.T * (400 / (400 - dense.rank) if kind == 1 else 1), 1e-8)


@pytest.mark.parametrize(("cluster", "nested"), [("top", 23), ("c", 0), (["a", "b"], 23 + 10)])
def test_effects_within_clusters_cost_no_degrees_of_freedom(cluster, nested):
    fit = kk.lm("y ~ x + z | a + b", DATA, cluster=cluster)
    dense, ways = Dummies(DATA, fit.coef, "ab"), [cluster] if isinstance(cluster, str) else ["a", "b", "a:b"]
    meat = sum(
        sign * dense.clustered(dummies(DATA, way)) for sign, way in zip((1, 1, -1), ways, strict=False)
    )
    assert_allclose(fit.vcov(), meat * 399 / (400 - dense.rank + nested), 1e-8)


@pytest.mark.parametrize(("lags", "used"), [(None, 5), (0, 0), (40, 40)])
def test_newey_west(lags, used):
    fit = kk.lm("y ~ x + z | a", DATA, vcov="HAC", time="t", lags=lags)
    dense, times = Dummies(DATA, fit.coef, "a"), DATA.t.to_numpy()
    weights = np.maximum(1 - np.abs(times - times[:, None]) / (used + 1), 0)
    assert_allclose(fit.vcov(), dense.scores @ weights @ dense.scores.T, 1e-8)


@pytest.mark.parametrize(
    ("response", "family", "link"),
    [
        ("count", "poisson", "log"),
        ("count", "negbin", "log"),
        ("cbind(yes, no)", "binomial", "logit"),
        ("cbind(yes, no)", "binomial", "probit"),
        ("positive", "gamma", "inverse"),
        ("positive", "gaussian", "log"),
    ],
)
def test_a_glm_is_that_with_factors(response, family, link):
    fit, whole = (
        quietly(kk.glm, f"{response} ~ x + offset(z / 50) {groups}", DATA, family, link=link, vcov="HC3")
        for groups in ("| a + b", "+ factor(a) + factor(b)")
    )
    assert_allclose([fit.coef["x"], fit.se["x"]], [whole.coef["x"], whole.se["x"]], 1e-5)
    assert_allclose([fit.aic, fit.theta, *fit.fitted], [whole.aic, whole.theta, *whole.fitted], 1e-5)


def test_the_effects_and_the_intervals_are_those_of_dummies():
    fit, whole = kk.lm("y ~ x | a + b", DATA), kk.lm("y ~ 0 + factor(a) + factor(b) + x", DATA)
    effects = fit.group_effects().drop(index=24)
    assert_allclose(
        effects[["estimate", "std_error"]].T, [values(whole.coef)[:-1], values(whole.se)[:-1]], 1e-8
    )
    assert_allclose(fit.predict_interval(DATA[:9]), whole.predict_interval(DATA[:9]), 1e-8)


def test_columns_that_the_effects_explain_have_no_estimate():
    data = DATA.assign(within=np.sin(DATA.a), both=DATA.x + np.cos(DATA.b))
    fit, dense = quietly(kk.lm, "y ~ within + x + both | a + b", data), Dummies(data, ["x"], "ab")
    assert_allclose(values(fit.coef), [np.nan, *dense.coef, np.nan])
    assert_allclose(fit.fitted, dense.fitted, atol=1e-9)
    assert fit.df_residual == 400 - dense.rank


def test_such_a_column_changes_nothing_when_theta_is_estimated():
    fit, without = (
        quietly(kk.glm, f"count ~ {own} x + z | a", DATA, "negbin", vcov="HC0") for own in ("I(a^2) +", "")
    )
    assert_allclose(values(fit.se), [np.nan, *values(without.se)], 1e-6)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_complete_separation(link):
    data = DATA.assign(event=DATA.x > DATA.groupby("a").x.transform("median"))
    fit = quietly(kk.glm, "event ~ x | a", data, "binomial", link=link)
    assert (fit.coef["x"], "separation" in codes(fit)) == (np.inf, True)


def test_age_period_and_cohort_have_one_redundancy_that_no_part_shows():
    data = DATA.assign(cohort=DATA.b - DATA.c)
    fit = kk.lm("y ~ x | b + c + cohort", data)
    assert fit.df_residual == 400 - 1 - (11 + 5 + 15 - 3)
    assert "disconnected_groups" in codes(fit)


def test_a_long_run_of_singletons_goes():
    links = np.arange(1000)
    tail = pd.DataFrame({"a": 100 + links // 2, "b": 10 + (links + 1) // 2, "x": np.sin(links), "y": 1.0})
    fit, dense = kk.lm("y ~ x | a + b", pd.concat([tail, DATA])), Dummies(DATA, ["x"], "ab")
    assert (fit.nobs, fit.df_residual, codes(fit)) == (400, 400 - dense.rank, ["exact_rows"])
    assert_allclose(fit.vcov(), dense.covariance, 1e-8)


def test_a_group_of_zeros_goes():
    fit = quietly(kk.glm, "count ~ x | a", DATA.assign(count=DATA["count"] * (DATA.a > 0)), "poisson")
    whole = quietly(kk.glm, "count ~ x + factor(a)", DATA[DATA.a > 0], "poisson")
    assert_allclose([fit.nobs, fit.coef["x"], fit.aic], [whole.nobs, whole.coef["x"], whole.aic])


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_separation_within_groups(link):
    """Only the groups' effects and d together separate the rows of the first three groups."""
    event = DATA.y > DATA.groupby("a").y.transform("median")
    data = DATA.assign(event=1 * event, d=(DATA.a < 3) * (event + 2.0 * DATA.a))
    fit = quietly(kk.glm, "event ~ x + d | a", data, "binomial", link=link)
    rest = kk.glm("event ~ x + factor(a)", data[data.a >= 3], "binomial", link=link)
    assert fit.coef["d"] == np.inf
    assert "separation" in codes(fit)
    assert_allclose([fit.coef["x"], fit.se["x"]], [rest.coef["x"], rest.se["x"]], 1e-5)


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("y ~ x | t", {}, "fit every row exactly"),
        ("y ~ x + (1 | b) | a", {}, "not both"),
        ("w ~ x | a", {"family": "ordinal"}, "linear models and GLMs"),
        ("y ~ x | a", {"vcov": "HAC", "time": "b"}, "not one series"),
        ("y ~ x | a", {"vcov": "HAC", "time": "f"}, "is text"),
        ("y ~ x | a", {"vcov": "HAC", "time": "t", "lags": 400}, "below the number of rows"),
        ("y ~ x | a", {"cluster": ["a", "one"]}, "has one value"),
    ],
)
def test_refusals(formula, options, cause):
    with pytest.raises(kk.KaikiError, match=cause):
        kk.glm(formula, DATA.assign(one=1), **{"family": "gaussian"} | options)


@pytest.mark.parametrize(
    ("module", "limit", "cause"),
    [
        (find_groups, "MAX_GROUPED_COLUMNS", "The limit is 1 columns"),
        (find_groups, "MAX_EFFECT_CELLS", "for the two multiplied"),
        (redundancy, "_MOST_PROBES", "more than can be counted"),
    ],
)
def test_limits(module, limit, cause, monkeypatch):
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(kk.KaikiError, match=cause):
        kk.lm("y ~ x | b + c + I(b - c)", DATA)
