"""Ordinal, multinomial and two-part models written out with SciPy, and data for them."""

import numpy as np
import pandas as pd
from scipy import special, stats

#: The response and the arguments of `glm`. Every model has the terms x + g.
KINDS = {
    "ordinal": ("rating", {"family": "ordinal"}),
    "probit": ("rating", {"family": "ordinal", "link": "probit"}),
    "cloglog": ("rating", {"family": "ordinal", "link": "cloglog"}),
    "multinomial": ("rating", {"family": "multinomial"}),
    "zero": ("count", {"family": "poisson", "zero": "~ z"}),
    "zero negbin": ("count", {"family": "negbin", "zero": "~ z"}),
    "hurdle": ("count", {"family": "poisson", "hurdle": "~ z"}),
    "hurdle negbin": ("count", {"family": "negbin", "hurdle": "~ z"}),
}
_CDFS = {"ordinal": special.expit, "probit": special.ndtr, "cloglog": lambda t: -np.expm1(-np.exp(t))}


def table(rows=400, seed=0):
    random = np.random.default_rng(seed)
    x, z, g = random.normal(size=rows), random.normal(size=rows), random.integers(0, 3, rows)
    counts = random.poisson(random.gamma(3, np.exp(1.2 + 0.4 * x + 0.2 * g) / 3))
    columns = {
        "rating": np.digitize(x + 0.4 * g + random.logistic(size=rows), [-0.7, 0.4, 1.5]),
        "count": counts * (random.random(rows) > special.expit(z - 0.5)),
        "w": random.integers(1, 4, rows),
        "site": random.integers(0, 25, rows),
    }
    return pd.DataFrame({"x": x, "z": z, "g": np.array(list("abc"))[g]} | columns)


def chances(kind, parameters, data, values):
    """The probability of each row's value. The parameters are in the order of `coef`, and then log θ."""
    x, b = np.column_stack([np.ones(len(data)), data.x, data.g == "b", data.g == "c"]), parameters
    if kind in _CDFS:
        thresholds, eta = np.r_[-50, b[3:], 50], x[:, 1:] @ b[:3]
        return _CDFS[kind](thresholds[values + 1] - eta) - _CDFS[kind](thresholds[values] - eta)
    if kind == "multinomial":
        return special.softmax(x @ np.r_[0 * b[:4], b].reshape(-1, 4).T, axis=1)[np.arange(len(x)), values]
    mean, second = np.exp(x @ b[:4]), special.expit(b[4] + b[5] * data.z.to_numpy())
    counts = stats.nbinom(np.exp(b[6]), 1 / (1 + mean / np.exp(b[6]))) if len(b) > 6 else stats.poisson(mean)
    if kind.startswith("zero"):
        return second * (values == 0) + (1 - second) * counts.pmf(values)
    return np.where(values == 0, 1 - second, second * counts.pmf(values) / (1 - counts.pmf(0)))


def slopes(function, at, step=1e-4):
    """Central differences, with the parameters along the last axis."""
    moves = step * np.eye(len(at))
    return np.stack([(function(at + move) - function(at - move)) / (2 * step) for move in moves], axis=-1)
