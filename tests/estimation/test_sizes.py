"""Size may choose the route, never the answer: repeating the rows changes no estimate.

The numbers of copies take each table across every threshold that docs/architecture.md lists.
"""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import codes, quietly, survey, values

import kaiki as kk

MODELS = [
    ("normal", "gaussian", None),
    ("binary", "binomial", "logit"),
    ("binary", "binomial", "cauchit"),
    ("count", "poisson", "log"),
    ("count", "poisson", "identity"),
    ("count", "negbin", None),
    ("amount", "gamma", "identity"),
    ("amount", "inverse_gaussian", "log"),
]
ADVICE = {"few_events", "overdispersion"}


def assert_repeating_changes_nothing(formula, data, copies, family, link):
    fit = quietly(kk.glm, formula, data, family, link=link)
    repeated = quietly(kk.glm, formula, pd.concat([data] * copies, ignore_index=True), family, link=link)
    errors = np.nan_to_num(values(fit.se), nan=1.0)
    tolerance = 1e-3 if "boundary" in codes(fit) else 1e-6
    np.testing.assert_allclose(values(repeated.coef) / errors, values(fit.coef) / errors, 0, tolerance)
    assert repeated.deviance / copies == pytest.approx(fit.deviance, rel=1e-6)
    assert repeated.theta == pytest.approx(fit.theta, rel=1e-5, nan_ok=True)
    assert set(codes(repeated)) - ADVICE == set(codes(fit)) - ADVICE


@settings(max_examples=60)
@given(st.sampled_from(MODELS), st.integers(0, 1000), st.sampled_from([20, 200, 400, 1300, 2600]))
def test_repeating_the_rows_changes_no_estimate(model, seed, copies):
    response, family, link = model
    assert_repeating_changes_nothing(f"{response} ~ x + z + a", survey(40, seed), copies, family, link)


@pytest.mark.parametrize(("response", "family", "link"), MODELS[:4])
def test_so_it_is_past_the_most_that_is_kept_in_memory(response, family, link, monkeypatch):
    monkeypatch.setattr("kaiki.design.rows._KEPT_BYTES", 0)
    assert_repeating_changes_nothing(f"{response} ~ x + log(z) + a", survey(40), 2600, family, link)


@pytest.mark.parametrize("rows", [5000, 5001, 60_000])
def test_one_huge_count_does_not_hide_theta(rows):
    """Poisson's fit bends itself around the count, and then shows no overdispersion."""
    random = np.random.default_rng(0)
    x = np.append(12 if rows < 10_000 else 16, random.normal(size=rows)[1:])
    y = random.negative_binomial(1, 1 / (1 + np.exp(0.5 + x)))
    theta = kk.glm("y ~ x", {"x": x, "y": y}, "negbin").theta
    assert theta == (
        pytest.approx(1.009673, rel=1e-4) if rows == 5001 else pytest.approx(1, abs=0.08)
    )  # glm.nb


def best_gamma_deviance(x, y):
    """For a straight-line mean: its scale has a closed form, and the ratio of its two ends is gridded."""
    shape = 1 + (np.exp(np.linspace(-8, 8, 8001))[:, None] - 1) * (x - x.min()) / np.ptp(x)
    ratio = y / shape / (y / shape).mean(1)[:, None]
    return 2 * (ratio - 1 - np.log(ratio)).sum(1).min()


TWO_OPTIMA = [
    (np.array([5, 1, 5, 9, 6, 1, 6]), np.array([0.8, 0.6, 14.5, 0.6, 5.8, 4.7, 6.8])),
    (np.array([5, 0, 6, 4, 8, 7]), np.array([9.4, 0.9, 3.2, 3.4, 0.2, 2.8])),
]


@pytest.mark.parametrize("copies", [1, 200, 3334, 20_000])
@pytest.mark.parametrize(("x", "y"), TWO_OPTIMA)
def test_the_better_of_two_optima_is_reached(x, y, copies):
    fit = kk.glm("y ~ x", {"x": np.tile(x, copies), "y": np.tile(y, copies)}, "gamma", link="identity")
    assert fit.deviance / copies == pytest.approx(best_gamma_deviance(x, y), rel=1e-5)


@pytest.mark.parametrize("seed", range(30))
def test_random_skewed_lines_reach_the_best_deviance(seed):
    random = np.random.default_rng(seed)
    x, y = random.uniform(0, 10, 8), random.gamma(0.7, 5, 8) + 0.02
    assert (
        kk.glm("y ~ x", {"x": x, "y": y}, "gamma", link="identity").deviance
        <= best_gamma_deviance(x, y) + 1e-9
    )


@pytest.mark.parametrize("others", [1, 20])
def test_a_small_group_with_two_optima_among_many_rows(others):
    """With a line for each group the deviances add up, so the small group's own can be read off."""
    random, (x, y) = np.random.default_rng(0), TWO_OPTIMA[0]
    large = pd.DataFrame({"x": random.uniform(0, 9, 40_000), "g": np.arange(40_000) % others})
    data = pd.concat(
        [large.assign(y=random.gamma(20, (1 + large.x) / 20)), pd.DataFrame({"x": x, "y": y, "g": -1})]
    )
    fit = kk.glm("y ~ x * factor(g)", data, "gamma", link="identity")
    assert np.square(fit.residuals("deviance")[-7:]).sum() == pytest.approx(
        best_gamma_deviance(x, y), rel=1e-5
    )


@pytest.fixture(params=[(300, 3), (100_000, 3), (100_000, 200)])
def rare_baseline(request):
    rows, levels = request.param
    return np.append([0, 0, 0], 1 + np.arange(rows) % levels)


@pytest.mark.parametrize("weight", [1e7, 1e15])
def test_a_rare_baseline_beside_huge_weights(rare_baseline, weight):
    g = rare_baseline
    y, w = np.random.default_rng(0).normal(size=len(g)) + 5 * (g == 0), np.where(g == 0, 1, weight)
    fit = kk.lm("y ~ factor(g)", {"y": y, "g": g, "w": w}, weights="w")
    means = np.bincount(g, y) / np.bincount(g)
    assert values(fit.coef) == pytest.approx([means[0], *(means[1:] - means[0])], rel=1e-7)
    assert fit.se["(Intercept)"] == pytest.approx(fit.sigma / 3**0.5, rel=1e-6)


@pytest.mark.parametrize("mean", [1e5, 1e9])
def test_a_rare_baseline_beside_huge_counts(rare_baseline, mean):
    """A level's log mean has the variance 1/Σy."""
    g = rare_baseline
    fit = kk.glm(
        "y ~ factor(g)",
        {"y": np.where(g == 0, 1, np.random.default_rng(0).poisson(mean, len(g))), "g": g},
        "poisson",
    )
    assert (fit.coef["(Intercept)"], fit.se["(Intercept)"]) == pytest.approx((0, 3**-0.5), abs=5e-7)


@pytest.mark.parametrize("rows", [400, 20_000])
def test_a_few_rows_that_carry_all_the_weight(rows):
    random, far = np.random.default_rng(0), np.arange(rows) < rows - 100
    z, y = random.normal(size=rows) + 1e12 * far, random.normal(size=rows)
    fit = kk.lm("y ~ z", {"z": z, "y": y, "w": np.where(far, 1e-60, 1)}, weights="w")
    assert values(fit.coef) == pytest.approx(np.polyfit(z[~far], y[~far], 1)[::-1], rel=1e-9)


def test_a_refused_fit_is_not_run_again(monkeypatch):
    from kaiki.api import fitting

    runs, estimate = [], fitting.estimate
    monkeypatch.setattr(fitting, "estimate", lambda *given: runs.append(1) or estimate(*given))
    g = np.arange(120_000) % 2
    data = {"x": np.cos(np.arange(120_000)), "g": g, "y": np.where(g, -1.0, 2.0) + np.sin(np.arange(120_000))}
    with pytest.raises(kk.KaikiError, match="did not converge"):
        kk.glm("y ~ x + factor(g)", data, "gaussian", link="log")
    assert runs == [1]
