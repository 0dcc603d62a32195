"""Intervals of 95% hold the truth about that often, on data that NumPy draws."""

import numpy as np
import pytest
from scipy.special import expit

import kaiki as kk

X, RUNS, SLOPE = np.linspace(-1, 1, 120), 300, 0.7
CLUSTERS = np.arange(120) % 40
LINE, RATE = 3 + SLOPE * X, np.exp(3 + SLOPE * X)
ALL = ("wald", "profile", "mean", "prediction")

# For each: the true means, how responses are drawn, the options of the fit, and the intervals that it has.
MODELS = {
    "normal": (
        LINE,
        lambda random: random.normal(LINE, 2),
        {"family": "gaussian"},
        ("wald", "mean", "prediction"),
    ),
    "uneven": (
        LINE,
        lambda random: random.normal(LINE, 0.2 + 2 * X**2),
        {"family": "gaussian", "vcov": "HC3"},
        ("wald", "mean"),
    ),
    "clustered": (
        LINE,
        lambda random: random.normal(LINE) + random.normal(size=40)[CLUSTERS],
        {"family": "gaussian", "cluster": "c"},
        ("wald", "mean"),
    ),
    "binomial": (
        expit(LINE - 2),
        lambda random: random.binomial(1, expit(LINE - 2)),
        {"family": "binomial"},
        ALL[:3],
    ),
    "poisson": (RATE, lambda random: random.poisson(RATE), {"family": "poisson"}, ALL),
    "gamma": (RATE, lambda random: random.gamma(3, RATE / 3), {"family": "gamma", "link": "log"}, ALL),
    "negbin": (RATE, lambda random: random.negative_binomial(2, 2 / (2 + RATE)), {"family": "negbin"}, ALL),
}


@pytest.mark.parametrize("name", MODELS)
def test_95_percent_intervals_cover_about_95_percent(name):
    means, draw, options, kinds = MODELS[name]
    random, hits, new = np.random.default_rng(0), dict.fromkeys(kinds, 0.0), {"x": X[::12]}
    for _ in range(RUNS):
        fit = kk.glm("y ~ x", {"x": X, "y": draw(random), "c": CLUSTERS}, **options)
        for kind in kinds:
            if kind in ("wald", "profile"):
                table, truth = fit.tidy(ci=kind)[1:], SLOPE
            elif kind == "mean":
                table, truth = fit.predict_interval(new), means[::12]
            else:
                table, truth = fit.predict_interval(new, "prediction"), draw(random)[::12]
            low, high = (np.asarray(table[limit]) for limit in ("conf_low", "conf_high"))
            hits[kind] += np.mean((low <= truth) & (truth <= high)) / RUNS
    assert hits == pytest.approx(dict.fromkeys(kinds, 0.95), abs=0.035)
