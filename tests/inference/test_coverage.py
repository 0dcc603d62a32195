"""Intervals of 95% hold the truth about that often, on data that NumPy draws."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from scipy.stats import poisson

import kaiki as kk

X, RUNS, SLOPE = np.linspace(-1, 1, 120), 300, 0.7
CLUSTERS = np.arange(120) % 40
LINE, RATE = 3 + SLOPE * X, np.exp(3 + SLOPE * X)
EXTRA_ZEROS, SMALL = expit(X - 0.5), RATE / 5
CHOICES = softmax([0 * X, 0.3 + SLOPE * X, -X], axis=0)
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
    "ordinal": (
        np.diff([0 * X, expit(-0.7 - SLOPE * X), expit(0.7 - SLOPE * X), 0 * X + 1], axis=0).T,
        lambda random: np.digitize(SLOPE * X + random.logistic(size=120), [-0.7, 0.7]),
        {"family": "ordinal"},
        ("wald", "mean"),
    ),
    "multinomial": (
        CHOICES.T,
        lambda random: (np.log(CHOICES) + random.gumbel(size=CHOICES.shape)).argmax(axis=0),
        {"family": "multinomial"},
        ("wald", "mean"),
    ),
    "zero": (
        (1 - EXTRA_ZEROS) * SMALL,
        lambda random: random.poisson(SMALL) * (random.random(120) > EXTRA_ZEROS),
        {"family": "poisson", "zero": "~ x"},
        ("wald", "mean"),
    ),
    "hurdle": (
        (1 - EXTRA_ZEROS) * SMALL / -np.expm1(-SMALL),
        lambda random: (
            poisson.isf(random.random(120) * -np.expm1(-SMALL), SMALL) * (random.random(120) > EXTRA_ZEROS)
        ),
        {"family": "poisson", "hurdle": "~ x"},
        ("wald", "mean"),
    ),
}


@pytest.mark.filterwarnings("ignore::kaiki.KaikiWarning")
@pytest.mark.parametrize("name", MODELS)
def test_95_percent_intervals_cover_about_95_percent(name):
    means, draw, options, kinds = MODELS[name]
    random, hits, new = np.random.default_rng(0), dict.fromkeys(kinds, 0.0), {"x": X[::12]}
    for _ in range(RUNS):
        fit = kk.glm("y ~ x", {"x": X, "y": draw(random), "c": CLUSTERS}, **options)
        for kind in kinds:
            if kind in ("wald", "profile"):
                slope = [name.endswith("x") for name in fit.coef].index(True)
                table, truth = fit.tidy(ci=kind)[slope : slope + 1], SLOPE
            elif kind == "mean":
                table, truth = fit.predict_interval(new), means[::12].ravel()
            else:
                table, truth = fit.predict_interval(new, "prediction"), draw(random)[::12]
            low, high = (np.asarray(table[limit]) for limit in ("conf_low", "conf_high"))
            hits[kind] += np.mean((low <= truth) & (truth <= high)) / RUNS
    assert hits == pytest.approx(dict.fromkeys(kinds, 0.95), abs=0.035)
