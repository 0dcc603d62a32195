"""What must not change a result."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import survey, values

import kaiki as kk
from kaiki.design import rows
from kaiki.likelihoods.choose import choose_likelihood

MODELS = [
    ("normal", "gaussian", None),
    ("binary", "binomial", "logit"),
    ("binary", "binomial", "probit"),
    ("binary", "quasibinomial", "cloglog"),
    ("count", "poisson", "log"),
    ("amount", "quasipoisson", "identity"),
    ("count", "negbin", "log"),
    ("count", kk.Tweedie(1.5), "log"),
    ("amount", "gamma", "log"),
    ("amount", "inverse_gaussian", "log"),
]
models, seeds = st.sampled_from(MODELS), st.integers(0, 10_000)


def fit(model, data, terms="x + log(z) + a", **options):
    response, family, link = model
    return kk.glm(f"{response} ~ {terms}", data, family, link=link, **options)


def numbers(result):
    return np.r_[
        values(result.coef), values(result.se), result.deviance, result.null_deviance, result.aic, result.bic
    ]


def assert_same(first, second, tolerance=1e-8):
    np.testing.assert_allclose(numbers(first), numbers(second), rtol=tolerance, atol=1e-10)


@given(models, seeds)
def test_row_order(model, seed):
    data, terms = survey(120, seed), "x + ns(z, df = 3) + a"
    assert_same(fit(model, data, terms), fit(model, data.sample(frac=1, random_state=seed), terms))


@given(models, seeds, st.integers(7, 100))
def test_block_size_and_thread_count(model, seed, size):
    data = survey(120, seed)
    whole, results = fit(model, data), []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rows, "block_rows", lambda *_: size)
        patch.setattr(rows, "_EXPANDED_CELLS", 0)
        for threads in ("1", "3"):
            patch.setenv("KAIKI_THREADS", threads)
            results.append(fit(model, data))
            numbers(results[-1])
    assert_same(whole, results[0])
    np.testing.assert_array_equal(*map(numbers, results))


@given(models, seeds, st.integers(-30, 30), st.sampled_from([0, 2015, 1.7e9]))
def test_units_and_origin(model, seed, power, origin):
    data = survey(120, seed)
    data["x"] = np.round(data.x * 1024) / 1024  # so that moving it loses no digits
    plain, moved = fit(model, data), fit(model, data.assign(x=(data.x + origin) * 2.0**power))
    assert moved.coef["x"] * 2.0**power == pytest.approx(plain.coef["x"], rel=1e-8)
    assert moved.se["x"] * 2.0**power == pytest.approx(plain.se["x"], rel=1e-8)
    np.testing.assert_allclose(moved.fitted, plain.fitted, rtol=1e-8, atol=1e-10)


@given(models, seeds, st.sampled_from([{}, {"vcov": "HC1"}, {"vcov": "HC3"}, {"cluster": "g"}]))
def test_frequencies_against_repeated_rows(model, seed, options):
    data, terms = survey(90, seed, levels=12), "scale(x) + ns(z, df = 2) + a"
    counted = fit(model, data, terms, frequency="w", **options)
    repeated = fit(model, data.loc[data.index.repeat(data.w)], terms, **options)
    assert_same(counted, repeated, 1e-7)
    for table in ("effects", "anova"):
        first, second = (getattr(result, table)()["statistic"] for result in (counted, repeated))
        np.testing.assert_allclose(first, second, rtol=1e-5, atol=1e-7)


@given(models, seeds)
def test_the_score_is_zero_at_the_estimate(model, seed):
    data = survey(120, seed)
    result = fit(model, data, "x + z", weights="w")
    eta, mu = result.predict(data, scale="link"), result.fitted
    scores = data.w * (data[model[0]] - mu) * result.link.derivative(eta) / result.family.variance(mu)
    score = np.c_[np.ones(120), data.x, data.z].T @ scores / result.dispersion
    assert np.sqrt(score @ result.vcov() @ score) < 1e-6  # in standard errors


@given(
    st.sampled_from(
        ["identity", "log", "logit", "probit", "cloglog", "cauchit", "inverse", "inverse_squared", "sqrt"]
    ),
    st.floats(0.1, 2),
)
def test_a_link_s_derivatives(name, place):
    link, eta, step = choose_likelihood("gaussian", name).link, np.array([place]), 1e-6
    slope = (link.inverse(eta + step) - link.inverse(eta - step)) / (2 * step)
    curve = (link.derivative(eta + step) - link.derivative(eta - step)) / (2 * step)
    assert link.link(link.inverse(eta)) == pytest.approx(eta)
    assert link.derivative(eta) == pytest.approx(slope, rel=1e-6)
    assert link.mean(eta).value == pytest.approx(link.inverse(eta))
    assert link.mean(eta).slope == pytest.approx(slope, rel=1e-6)
    assert link.second_derivative_ratio(eta) * slope == pytest.approx(curve, rel=1e-5, abs=1e-8)


FAMILIES = [
    "gaussian",
    "binomial",
    "poisson",
    "gamma",
    "inverse_gaussian",
    kk.NegativeBinomial(2),
    kk.Tweedie(1.3),
    kk.Tweedie(2.5),
]


@given(st.sampled_from(FAMILIES), st.floats(0.05, 0.95), st.floats(0.05, 0.95))
def test_a_family_s_derivatives(choice, response, mean):
    family, y, mu, step = choose_likelihood(choice).family, np.array([response]), np.array([mean]), 1e-6
    fall = (family.unit_deviance(y, mu - step) - family.unit_deviance(y, mu + step)) / (2 * step)
    rise = (family.variance(mu + step) - family.variance(mu - step)) / (2 * step)
    assert fall == pytest.approx(2 * (y - mu) / family.variance(mu), rel=1e-5, abs=1e-6)
    assert family.variance_slope(mu) == pytest.approx(rise[0], rel=1e-6, abs=1e-8)
    assert family.unit_deviance(y, y) == pytest.approx(0, abs=1e-12)
