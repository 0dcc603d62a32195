"""Limits and rival optima of models with several linear predictors."""

import numpy as np
import pandas as pd
import pytest
from oracle import canonical_fit, codes, quietly, values
from responses import KINDS, table
from scipy import optimize, special, stats

import kaiki as kk

DATA = table()
each_kind = pytest.mark.parametrize("kind", KINDS)
each_size = pytest.mark.parametrize("copies", [1, 150])


def fit_of(kind, data, terms="x + g"):
    response, options = KINDS[kind]
    return quietly(kk.glm, f"{response} ~ {terms}", data, **options)


def repeated(data, copies):
    return pd.concat([data] * copies).sample(frac=1, random_state=0)


@each_size
def test_a_level_that_lacks_a_category_is_named_and_the_rest_is_its_counts(copies):
    counts = {"g": list("aaabb"), "y": ["bus", "car", "walk", "bus", "car"], "n": [4, 2, 6, 3, 9]}
    data = pd.DataFrame(counts).loc[lambda d: d.index.repeat(d.n * copies)]
    fit = quietly(kk.glm, "y ~ g", data, "multinomial")
    assert values(fit.coef) == pytest.approx([np.log(2 / 4), np.log(9 / 3 * 4 / 2), np.log(6 / 4), -np.inf])
    assert fit.se["car~g[b]"] == pytest.approx(((1 / 4 + 1 / 2 + 1 / 3 + 1 / 9) / copies) ** 0.5)
    assert fit.predict({"g": ["b"]})[0] == pytest.approx([0.25, 0.75, 0], abs=1e-12)
    assert "y is never walk where g is b" in fit.notes[-1].text


@pytest.mark.parametrize("kind", ["ordinal", "probit", "cloglog", "multinomial", "zero", "zero negbin"])
def test_a_level_at_the_lowest_value_leaves_the_fit_of_the_others(kind, every_path):
    response = KINDS[kind][0]
    fit = fit_of(kind, DATA.assign(**{response: DATA[response] * (DATA.g != "c")}))
    others = fit_of(kind, DATA[DATA.g != "c"])
    assert {name: fit.coef[name] for name in others.coef} == pytest.approx(others.coef, abs=1e-7)
    assert {name: fit.se[name] for name in others.coef} == pytest.approx(others.se, rel=1e-6)
    assert {value for name, value in fit.coef.items() if name not in others.coef} == {-np.inf}


@pytest.mark.parametrize("kind", ["ordinal", "multinomial"])
def test_a_number_that_sorts_the_categories_is_named(kind):
    data = DATA.assign(rating=np.digitize(DATA.x, [-1, 0, 1]))
    fit = fit_of(kind, data, "x")
    assert fit.loglik == 0 and "x can rule out" in fit.notes[-1].text
    assert list(fit.predict(data, "class")) == list(data.rating)


@each_kind
def test_neither_units_nor_a_far_row_change_the_fit(kind):
    plain = fit_of(kind, DATA, "x")
    far = pd.concat([DATA, DATA[:1].assign(x=-1e38, rating=0, count=int("hurdle" in kind))])
    assert fit_of(kind, DATA.assign(x=2e9 + 60 * DATA.x), "x").loglik == pytest.approx(plain.loglik, abs=1e-5)
    assert fit_of(kind, DATA.assign(x=1e-12 * DATA.x), "x").loglik == pytest.approx(plain.loglik)
    slope = next(name for name in plain.coef if name.endswith("x"))
    assert fit_of(kind, far, "x").coef[slope] == pytest.approx(plain.coef[slope], abs=1e-6)


@each_size
@pytest.mark.parametrize("family", ["poisson", "negbin"])
def test_a_zero_part_that_is_not_needed_leaves_the_plain_model(family, copies):
    data = DATA.assign(y=np.random.default_rng(1).binomial(4, special.expit(DATA.x / 2)))
    fit = quietly(kk.glm, "y ~ x", repeated(data, copies), family, zero="~ 1")
    estimates, errors = canonical_fit(np.c_[np.ones(len(data)), data.x], data.y, "poisson")
    assert values(fit.coef) == pytest.approx([*estimates, -np.inf], abs=1e-7)
    assert values(fit.se)[:2] == pytest.approx(errors / copies**0.5, rel=1e-6)
    assert "zero_part_unneeded" in codes(fit) and "separation" not in codes(fit)


def test_a_level_without_positive_counts_has_no_count_coefficient():
    fit = fit_of("hurdle", DATA.assign(count=DATA["count"] * (DATA.g != "c")))
    assert np.isnan(fit.coef["g[c]"]) and "only the counts above 0" in fit.notes[-1].text


def test_a_hurdle_s_theta_goes_to_the_logarithmic_series():
    y = np.array([0] * 20 + [1] * 40 + [2] * 3 + [15, 40, 90])
    fit = quietly(kk.glm, "y ~ 1", {"y": y}, "negbin", hurdle="~ 1")
    best = optimize.minimize_scalar(
        lambda p: -stats.logser.logpmf(y[20:], p).sum(), bounds=(0, 1), options={"xatol": 1e-10}
    )
    assert fit.theta == 0
    assert fit.loglik == pytest.approx(20 * np.log(20 / 66) + 46 * np.log(46 / 66) - best.fun)
    assert fit.predict({"y": [0]})[0] == pytest.approx(y.mean())


def test_a_hurdle_with_no_count_above_one_stays_poisson():
    fit = quietly(kk.glm, "y ~ 1", {"y": [0, 0, 0, 1, 1]}, "negbin", hurdle="~ 1")
    assert values(fit.coef) == pytest.approx([-np.inf, np.log(2 / 3)])
    assert "y is never above 1" in fit.notes[codes(fit).index("separation")].text


def mixture(seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=80)
    y = random.poisson(random.gamma(1.5, np.exp(0.8 * x))) * (random.random(80) > special.expit(2 * x - 3))
    return pd.DataFrame({"x": x, "y": y})


def mixture_optima(data):
    def loss(b):
        second = b[2] + b[3] * data.x.to_numpy()
        counts = special.log_expit(-second) + stats.poisson.logpmf(data.y, np.exp(b[0] + b[1] * data.x))
        return -np.logaddexp(np.where(data.y == 0, special.log_expit(second), -np.inf), counts).sum()

    starts = [(a, b) for a in (-6, -1) for b in (-4, 0, 4)] + [(-40 * x, 40) for x in (1, 1.25, 1.5, 1.75)]
    # No search gets all the way to the step that takes the zeros beyond the last count.
    rest = data[data.x <= data.x[data.y > 0].max()]
    beta, _ = canonical_fit(matrix := np.c_[np.ones(len(rest)), rest.x], rest.y, "poisson")
    step = -stats.poisson.logpmf(rest.y, np.exp(matrix @ beta)).sum()
    return sorted([step, *(optimize.minimize(loss, [0.5, 0.5, *start]).fun for start in starts)])


@each_size
@pytest.mark.parametrize("seed", [33, 322, 386])
def test_a_mixture_with_several_optima_reaches_the_best(seed, copies):
    optima = mixture_optima(data := mixture(seed))
    assert optima[-1] > optima[0] + 0.1
    fit = quietly(kk.glm, "y ~ x", repeated(data, copies), "poisson", zero="~ x")
    assert -fit.loglik / copies == pytest.approx(optima[0], abs=1e-5)


def best_step(data):
    """The Poisson log-likelihood of the rest, for the best zeros that a line cuts off from all the counts."""
    angles = np.linspace(0, 2 * np.pi, 5000)
    heights = np.c_[np.cos(angles), np.sin(angles)] @ data[["a", "b"]].to_numpy().T
    cuts = np.unique(heights > heights[:, data.y > 0].max(axis=1, keepdims=True), axis=0)
    return max(stats.poisson.logpmf(data.y[~cut], data.y[~cut].mean()).sum() for cut in cuts)


@pytest.mark.parametrize("seed", range(25))
def test_a_zero_part_finds_the_best_step(seed):
    random = np.random.default_rng(seed)
    data = pd.DataFrame({"a": random.normal(size=200), "b": random.normal(size=200)})
    data["y"] = random.poisson(1.0, 200)
    fit = quietly(kk.glm, "y ~ 1", data, "poisson", zero="~ a + b")
    assert fit.loglik > best_step(data) - 1e-6


@pytest.mark.parametrize("zero", ["~ 1", "~ g", "~ x + g"])
@pytest.mark.parametrize("seed", range(20))
def test_a_mixture_whose_baseline_has_only_zeros_is_fitted(seed, zero):
    """A search can then run far out along a flat direction, and its curvature be singular."""
    random = np.random.default_rng(seed)
    x = 3 * random.normal(size=12)
    y = random.poisson(np.exp(x.clip(max=5))) * (random.random(12) < 0.8)
    data = pd.DataFrame({"x": x, "g": list("abbbbccccccc"), "y": [0, *y[1:-1], 3]})
    fit = quietly(kk.glm, "y ~ x + g", data, "poisson", zero=zero)
    assert fit.loglik >= quietly(kk.glm, "y ~ x + g", data, "poisson").loglik - 1e-6
    assert fit.fitted[0] == pytest.approx(0, abs=1e-9)


def test_many_sparse_categories_are_fitted():
    random = np.random.default_rng(0)
    fit = fit_of("multinomial", DATA[:60].assign(rating=random.geometric(0.15, 60)), "g * x")
    observed = np.searchsorted(fit.categories, np.random.default_rng(0).geometric(0.15, 60))
    assert np.log(fit.fitted[np.arange(60), observed]).sum() == pytest.approx(fit.loglik)
    assert "separation" in codes(fit)
