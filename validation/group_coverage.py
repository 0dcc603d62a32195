"""How often 95% intervals hold the truth when there are ten groups. It is in docs/accuracy.md."""

import argparse
import warnings

import numpy as np
from scipy import special

import kaiki as kk

# x varies within the groups, and half of the groups are treated.
_TRUTH = {"x": 0.3, "treated": 0.5}
_MODELS = (
    ("y ~ x + treated + (1 | g)", "gaussian", {}),
    ("sloped ~ x + treated + (x | g)", "gaussian", {}),
    ("y ~ x | g", "gaussian", {}),
    ("sloped ~ x | g", "gaussian", {"cluster": "g"}),
    ("count ~ x + treated + (1 | g)", "poisson", {}),
    ("event ~ x + treated + (1 | g)", "binomial", {}),
)


def sample(random: np.random.Generator) -> dict:
    """Ten groups of 5 to 30 rows."""
    g = np.arange(10).repeat(random.integers(5, 31, 10))
    x, noise = random.normal(size=(2, len(g)))
    eta = _TRUTH["x"] * x + _TRUTH["treated"] * (g % 2) + 0.6 * random.normal(size=10)[g]
    return {
        "g": g,
        "x": x,
        "treated": g % 2,
        "y": eta + noise,
        "sloped": eta + 0.4 * random.normal(size=10)[g] * x + noise,
        "count": random.poisson(np.exp(eta)),
        "event": random.binomial(1, special.expit(eta)),
    }


def main() -> None:
    """Prints a table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    count = parser.parse_args().count
    warnings.simplefilter("ignore")
    print(f"| model | {' | '.join(_TRUTH)} |\n|---|--:|--:|")
    for formula, family, options in _MODELS:
        random, held = np.random.default_rng(1), {name: [] for name in _TRUTH}
        for _ in range(count):
            for row in kk.glm(formula, sample(random), family, **options).tidy().to_dicts():
                if (name := row["term"]) in _TRUTH:
                    held[name].append(row["conf_low"] <= _TRUTH[name] <= row["conf_high"])
        label = ", ".join([f"`{formula}`".replace("|", r"\|"), family, *options])
        print(
            f"| {label} | {' | '.join(f'{np.mean(own):.1%}' if own else '' for own in held.values())} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
