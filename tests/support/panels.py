"""Rows that come in groups."""

import numpy as np
import pandas as pd
from scipy import special


def panel(size=400, groups=24, seed=0):
    """a is nested in top, and crossed with b and c. The groups' sizes differ, and none has one row."""
    random = np.random.default_rng(seed)
    a = np.append(np.arange(groups).repeat(6), random.integers(0, groups // 2, size - 6 * groups))
    b, x = random.integers(0, 11, size), random.normal(size=size) + a / groups + 1
    eta = 0.4 * x - 0.5 + 0.6 * random.normal(size=groups)[a] + 0.5 * random.normal(size=11)[b]
    eta += 0.4 * random.normal(size=groups)[a] * (x - 1) + 0.8 * random.normal(size=groups)[a // 2]
    trials = random.integers(4, 9, size)
    yes = random.binomial(trials, special.expit(eta))
    return pd.DataFrame(
        {
            "a": a,
            "b": b,
            "c": random.integers(0, 5, size),
            "top": a // 2,
            "x": x,
            "z": random.normal(size=size),
            "f": random.choice(["p", "q", "r"], size),
            "w": random.integers(1, 4, size),
            "t": random.permutation(size),
            "y": eta + random.normal(size=size),
            "count": random.poisson(np.exp(eta / 2 + 1) * random.gamma(4, 1 / 4, size)),
            "positive": np.exp(eta / 3) * random.gamma(10, 0.1, size),
            "yes": yes,
            "no": trials - yes,
        }
    )
