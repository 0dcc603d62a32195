"""Simulated rows in groups, and a model of each kind for them."""

import numpy as np
import pandas as pd

import kaiki as kk

MODELS = {
    "absorbed": ("yh ~ x + z + f | g + h", {}),
    "absorbed, two-way clusters": ("yh ~ x + z + f + c | g + h", {"cluster": ["g", "h"]}),
    "absorbed logistic": ("b ~ x + z + f | g", {"family": "binomial"}),
    "absorbed negbin": ("nb ~ x + z + f | g", {"family": "negbin"}),
    "slopes": ("ys ~ x + z + f + (x | g)", {}),
    "nested": ("y ~ x + z + f + (1 | g/k)", {}),
    "crossed": ("yh ~ x + z + f + (1 | g) + (1 | h)", {}),
    "mixed logistic": ("b ~ x + z + f + (1 | g)", {"family": "binomial"}),
    "mixed Poisson": ("n ~ x + z + f + (1 | g)", {"family": "poisson"}),
    "series": ("y0 ~ x + z + f", {"vcov": "HAC", "time": "t"}),
}


def grouped(seed=0, groups=24, size=12):
    """g has random intercepts, and slopes in ys. h is crossed with it in yh. c is constant within g."""
    random, count = np.random.default_rng(seed), groups * size
    g, h = np.arange(count) // size, random.integers(0, 12, count)
    intercepts, slopes, shift, c = random.normal(size=(4, groups))[:, g]
    x, z, noise = random.normal(size=(3, count))
    x, f = x + 0.5 * shift, random.choice(list("abc"), count)
    fixed = 0.5 * x - 0.3 * z + 0.4 * (f == "b")
    eta = fixed + 0.8 * intercepts
    columns = {"g": [f"g{own:02}" for own in g], "h": h, "k": np.arange(count) % 2, "t": np.arange(count)}
    return pd.DataFrame(columns | {"x": x, "z": z, "f": f, "c": c}).assign(
        y0=fixed + noise,
        y=eta + noise,
        ys=eta + 0.4 * slopes * x + noise,
        yh=eta + 0.5 * random.normal(size=12)[h] + noise,
        b=random.binomial(1, 1 / (1 + np.exp(-eta))),
        n=random.poisson(np.exp(eta + 0.5)),
        nb=random.negative_binomial(3, 3 / (3 + np.exp(eta + 1))),
    )


def fit_of(name, data):
    formula, options = MODELS[name]
    return (kk.glm if "family" in options else kk.lm)(formula, data, **options)
