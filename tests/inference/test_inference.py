"""Tests, intervals, effects and simulation, against closed forms and seeded coverage."""

import numpy as np
import pandas as pd
import pytest
from oracle import codes, dummies, quietly, survey, values
from scipy import optimize, special, stats

import kaiki as kk
from kaiki.data.quantiles import quantiles
from kaiki.data.sums import add
from kaiki.linalg import sandwich

DATA = survey()


def test_a_joint_wald_test_is_the_f_test(every_path):
    big, small = kk.lm("normal ~ x + z + a", DATA), kk.lm("normal ~ x + I(a != 'p') + offset(0.5 * z)", DATA)
    f = (small.deviance - big.deviance) / 2 / big.sigma**2
    row = big.test("2*z = 1", "a[q] = a[r]", "a[r] - a[q]").iloc[0]
    assert (row["df"], row["statistic"], row["p_value"]) == pytest.approx((2, f, stats.f.sf(f, 2, 295)))
    assert kk.compare(small, big)["statistic"][1] == pytest.approx(f)


@pytest.mark.parametrize(
    ("text", "message"),
    [("xx = 0", "no coefficient"), ("x * z = 1", "not a linear"), ("1 = 1", "not a linear")],
)
def test_a_bad_hypothesis_is_refused(text, message):
    with pytest.raises(kk.KaikiError, match=message):
        kk.lm("normal ~ x + z", DATA).test(text)


@pytest.mark.parametrize(
    ("small", "big", "nested"),
    [
        ("x", "poly(x, 2)", True),
        ("w", "factor(w)", True),
        ("x", "z + w", False),
        ("log(z)", "poly(z, 2)", False),
        ("x + offset(z)", "x + w", False),
    ],
)
def test_only_nested_models_get_a_p_value(small, big, nested):
    first, second = (kk.glm(f"count ~ {terms}", DATA, "poisson") for terms in (small, big))
    expected = stats.chi2.sf(first.deviance - second.deviance, 1) if nested else np.nan
    assert kk.compare(first, second)["p_value"][1] == pytest.approx(expected, nan_ok=True)


def test_poisson_against_negative_binomial_halves_the_p_value():
    poisson, negbin = (kk.glm("count ~ x", DATA[:30], family) for family in ("poisson", "negbin"))
    expected = stats.chi2.sf(2 * (negbin.loglik - poisson.loglik), 1) / 2
    assert kk.compare(poisson, negbin)["p_value"][1] == pytest.approx(expected, abs=0)


def test_fits_on_other_rows_or_responses_are_not_compared():
    holed = DATA.assign(x=DATA.x.mask(DATA.index == 1), z=DATA.z.mask(DATA.index == 2))
    for formulas, message in [
        (("normal ~ 1", "normal ~ x"), "300 and 299"),
        (("normal ~ z", "normal ~ x"), "different rows"),
        (("amount ~ 1", "log(amount) ~ w"), "responses"),
    ]:
        with pytest.raises(kk.KaikiError, match=message):
            kk.compare(*(kk.lm(formula, holed) for formula in formulas))


def test_a_robust_covariance_flows_into_every_test():
    fit, small = (kk.lm(formula, DATA, vcov="HC3") for formula in ("normal ~ a", "normal ~ 1"))
    b = values(fit.coef)[1:]
    f = b @ np.linalg.solve(fit.vcov("a"), b) / 2
    assert [
        fit.f_statistic,
        fit.anova()["statistic"][0],
        kk.compare(small, fit)["statistic"][1],
    ] == pytest.approx([f] * 3)
    assert fit.effects()["std_error"].to_numpy() == pytest.approx(values(fit.se)[1:])
    with pytest.raises(kk.KaikiError, match="robust"):
        fit.tidy(ci="profile")


def test_leverage_one_is_warned_of():
    with pytest.warns(kk.KaikiWarning, match="leverage 1"):
        kk.lm("normal ~ x + one", DATA.assign(one=DATA.index == 0), vcov="HC3")


@pytest.mark.parametrize("cluster", ["g", "c"])
def test_clustered_errors_with_a_large_factor(cluster, monkeypatch):
    monkeypatch.setattr(sandwich, "MAX_CLUSTERED_LEVELS", 100)
    data = survey(2000, levels=200).assign(c=np.arange(2000) % 37)
    fit, x = kk.lm("normal ~ x + g", data, cluster=cluster), np.c_[np.ones(2000), data.x, dummies(data.g)]
    sums = np.eye(200)[data[cluster].astype(int)].T @ (x * fit.residuals()[:, None]) @ np.linalg.inv(x.T @ x)
    groups = data[cluster].nunique()
    expected = sums.T @ sums * groups / (groups - 1) * 1999 / (2000 - 201)
    assert values(fit.se) == pytest.approx(np.sqrt(expected.diagonal()), rel=1e-6, abs=1e-8)
    assert fit.predict_interval(data[:5])["std_error"].to_numpy() == pytest.approx(
        np.sqrt((x @ expected @ x.T).diagonal()[:5]), abs=1e-7
    )
    if cluster == "c":
        with pytest.raises(kk.KaikiError, match="not kept"):
            fit.vcov()


def test_penalized_profile_limits():
    x, y = np.c_[np.ones(8), np.arange(8.0)], np.array([0, 0, 0, 0, 1, 1, 1, 1])

    def loss(beta):
        p = special.expit(x @ beta)
        return -2 * stats.bernoulli.logpmf(y, p).sum() - np.linalg.slogdet((x.T * p * (1 - p)) @ x)[1]

    fit = kk.glm("y ~ x", {"x": x[:, 1], "y": y}, "binomial", method="firth")
    best = optimize.minimize(loss, [0, 0])
    assert values(fit.coef) == pytest.approx(best.x, rel=1e-4)
    for limit in fit.tidy(ci="profile").row(1)[-2:]:
        held = optimize.minimize_scalar(
            lambda a, b=limit: loss([a, b]), bounds=(-4 * limit - 1, -3 * limit + 1)
        )
        assert held.fun - best.fun == pytest.approx(stats.chi2.ppf(0.95, 1), rel=1e-4)


def test_effects_at_chosen_values_and_through_an_offset():
    fit = kk.glm("count ~ x * a + z + offset(log(z))", DATA, "poisson")
    table, b = fit.effects(at={"a": ["p", "r"], "x": 1}).set_index(["a", "term"]), fit.coef
    mu = fit.predict(DATA.assign(a="r", x=1))
    assert table.loc[[("r", "x")], "estimate"].item() == pytest.approx(mu.mean() * (b["x"] + b["x:a[r]"]))
    assert table.loc[[("r", "z")], "estimate"].item() == pytest.approx((mu * (b["z"] + 1 / DATA.z)).mean())


def test_the_risk_ratio_of_a_table():
    fit = kk.glm(
        "y ~ drug",
        {"drug": [1, 1, 0, 0], "y": [1, 0, 1, 0], "n": [30, 10, 15, 25]},
        "binomial",
        frequency="n",
    )
    margin = 1.959964 * np.sqrt(1 / 30 - 1 / 40 + 1 / 15 - 1 / 40)
    assert fit.effects(ratio=True).select("estimate", "conf_low", "conf_high").row(0) == pytest.approx(
        2 * np.exp([0, -margin, margin])
    )


def test_effects_of_steps_and_of_a_skewed_logarithm():
    data = DATA.assign(size=np.exp(4 * DATA.x))
    fit = kk.lm("normal ~ log(size) + cut(z, c(0, 2, 9)) + relevel(factor(w), '3')", data)
    b = values(fit.coef)
    assert fit.effects()["estimate"].to_numpy() == pytest.approx([b[1] * (1 / data["size"]).mean(), *b[2:]])
    assert fit.effects()["contrast"].tolist() == ["slope", "(2,9] - (0,2]", "1 - 3", "2 - 3"]


@pytest.mark.parametrize(
    ("family", "dispersion"),
    [("inverse_gaussian", 0.1), (kk.Tweedie(1.5), 2), ("gamma", 0.5), (kk.NegativeBinomial(3), 1)],
)
def test_simulated_responses_have_the_family_s_mean_and_variance(family, dispersion):
    model = kk.Model.from_coefficients("y ~ x", [1, 0], family, "log", dispersion)
    y = model.simulate({"x": np.zeros(100_000)}, seed=0)
    assert (y.mean(), y.var()) == pytest.approx((np.e, dispersion * model.family.variance(np.e)), rel=0.03)


@pytest.mark.parametrize(
    ("response", "family", "link"),
    [("binary", "binomial", None), ("count", "negbin", None), ("amount", "gamma", "log")],
)
def test_quantile_residuals_are_normal_under_the_model(response, family, link):
    fit = kk.glm(f"{response} ~ x + z + a", survey(3000), family, link=link)
    assert stats.kstest(fit.residuals("quantile", seed=1), "norm").pvalue > 0.01
    assert (fit.residuals("deviance") ** 2).sum() == pytest.approx(fit.deviance)


@pytest.mark.parametrize("spread", ["normal", "ties", "narrow"])
def test_quantiles_over_blocks_are_exact(spread):
    random = np.random.default_rng(0)
    x, repeats = random.normal(size=90_000), random.integers(1, 4, 90_000)
    x = {"normal": x, "ties": np.round(x), "narrow": 1.7e9 + x * 1e-5}[spread]

    def over_blocks(task):
        return add(task(x[:50_000], repeats[:50_000] * 1.0), task(x[50_000:], repeats[50_000:] * 1.0))

    shares = [0, 0.001, 0.25, 0.5, 2 / 3, 1]
    assert quantiles(over_blocks, shares) == pytest.approx(
        np.quantile(np.repeat(x, repeats), shares), rel=1e-15
    )


def test_tests_of_terms_under_separation_and_aliasing(every_path):
    data = DATA.assign(binary=DATA.binary * (DATA.a != "r"), twice=2 * DATA.x)
    fit, without = (quietly(kk.glm, f"binary ~ x + twice{more}", data, "binomial") for more in (" + a", ""))
    with pytest.warns(kk.KaikiWarning, match="No test for x, twice"):
        table = fit.anova()
    assert table["df"].tolist() == [0, 0, 2]
    assert table["statistic"][2] == pytest.approx(without.deviance - fit.deviance)
    assert {"aliased", "separation"} <= set(codes(fit))


def test_an_impossible_prediction_is_warned_of():
    fit = kk.glm("y ~ x", {"x": [0, 0, 1, 1], "y": [2, 4, 5, 7]}, "poisson", link="identity")
    with pytest.warns(kk.KaikiWarning, match="For 1 of these rows, the first being row 2"):
        assert fit.predict({"x": [0, -2]}) == pytest.approx([3, -3])


def test_a_rate_weighted_by_its_exposure_is_the_model_with_an_offset():
    rate = kk.glm("I(count / z) ~ x", DATA, "poisson", weights="z")
    assert rate.se == pytest.approx(kk.glm("count ~ x + offset(log(z))", DATA, "poisson").se)


def test_exactly_collinear_terms_have_infinite_inflation():
    found = kk.lm("normal ~ x + I(2 * x) + z", DATA).vif()["vif"].tolist()
    assert found == pytest.approx([np.inf, np.inf, 1 / (1 - DATA.x.corr(DATA.z) ** 2)])


def test_a_slope_is_not_swamped_by_a_large_response():
    fit = kk.lm("I(normal + 1e8) ~ x + I(x^2)", DATA)
    assert fit.effects(at={"x": 0})["estimate"][0] == pytest.approx(fit.coef["x"])
    assert np.isnan(quietly(kk.lm("normal ~ sqrt(w - 1)", DATA).effects)["estimate"][0])


@pytest.mark.parametrize("terms", ["f", "f + g", "f * g"])
def test_leverages_and_intervals_of_many_rows_are_those_of_the_dense_matrix(terms):
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(12_000, 5)), columns=list("abcdy"))
    data["f"], data["g"] = (
        random.choice(list("ABCDEFGHIJKL"), len(data)),
        random.choice(list("xyz"), len(data)),
    )
    cells = [data.f + data.g] if "*" in terms else [data[name] for name in terms.split(" + ")]
    dummies = [pd.get_dummies(own, drop_first=True) for own in cells]
    q, _ = np.linalg.qr(np.column_stack([np.ones(len(data)), data[list("abcd")], *dummies]).astype(float))
    fitted, leverages = q @ (q.T @ data.y), np.square(q).sum(axis=1)
    variance = np.square(data.y - fitted).sum() / (len(q) - q.shape[1])
    fit = kk.lm(f"y ~ a + b + c + d + {terms}", data)
    assert fit.augment()["leverage"].to_numpy() == pytest.approx(leverages, rel=1e-10)
    assert fit.predict(data) == pytest.approx(fitted, abs=1e-12)
    errors = fit.predict_interval(data)["std_error"].to_numpy()
    assert errors == pytest.approx(np.sqrt(variance * leverages), rel=1e-10)
