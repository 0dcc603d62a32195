"""Seeded random designs whose rows come in groups."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from scipy import special

KINDS = ("absorbed", "linear", "laplace")
_BINARY = [("binomial", link) for link in ("logit", "logit", "probit", "cloglog", "cauchit")]
_COUNTS = [("poisson", "log"), ("poisson", "log"), ("negbin", "log"), ("negbin", "log")]
_OTHERS = [
    ("gaussian", "log"),
    ("gamma", "log"),
    ("gamma", "inverse"),
    ("gamma", "identity"),
    ("inverse_gaussian", "log"),
    ("poisson", "sqrt"),
    ("poisson", "identity"),
    ("quasipoisson", "log"),
]
_ABSORBED = ["a", "a + b", "a + b", "b + a + c", "a + b + c + top", "a + top", "a^c", "a + b^c", "a^c + b^c"]
_RANDOM = [
    "(1 | a)",
    "(1 | a)",
    "(x | a)",
    "(x | a)",
    "(x || a)",
    "(0 + x | a)",
    "(x + z | a)",
    "(f | a)",
    "(1 | top/a)",
    "(1 | a/c)",
    "(1 | a) + (1 | b)",
    "(x | a) + (1 | b)",
    "(x | a) + (z | b)",
    "(1 | a) + (1 | b) + (1 | c)",
]


@dataclass
class GroupCase:
    """`options` are those of `kk.glm`."""

    name: str
    kind: str
    response: str
    fixed: str
    groups: str
    data: pl.DataFrame
    options: dict = field(default_factory=dict)

    @property
    def formula(self) -> str:
        return f"{self.response} ~ {self.fixed} {'|' if self.kind == 'absorbed' else '+'} {self.groups}"


def make_case(kind: str, seed: int, number: int) -> GroupCase:
    """The same for the same arguments."""
    random = np.random.default_rng([seed, KINDS.index(kind), number])

    def pick(choices):
        return choices[random.integers(len(choices))]

    linear = [("gaussian", "identity")]
    families = {"absorbed": linear * 9 + _BINARY + _COUNTS + _OTHERS, "linear": linear}
    family, link = pick(families.get(kind, _BINARY + _COUNTS))
    groups = pick(_ABSORBED if kind == "absorbed" else _RANDOM)
    count = pick([4, 6, 10, 20, 40])
    data = _predictors(random, count, count * pick([5, 10, 20]) + 20, is_split=random.random() < 0.25)
    size, options = len(data["x"]), {"family": family, "link": link}
    fixed = pick(["x", "x + z", "x + f", "x * f", "x + z + f", "x + between"])
    eta = 0.5 * data["x"] - 0.3 * data["z"] * ("z" in fixed) + 0.4 * (data["f"] == "q")
    spreads = [0, 0.2, 0.5, 1, 1, *{"linear": [5, 1000], "laplace": [2]}.get(kind, [])]
    for name, slope in (("a", "x"), ("b", "z"), ("c", None), ("top", None)):
        if name in groups:
            first, second = random.normal(size=(2, data[name].max() + 1))[:, data[name]]
            eta += pick(spreads) * first
            if slope and slope in groups:
                eta += pick(spreads) / 2 * pick([first, second, first + second]) * data[slope]
    if random.random() < 0.2 and link not in ("inverse", "sqrt"):
        fixed, eta = f"{fixed} + offset(o)", eta + data["o"]
    response, data["y"] = "y", _response(random, family, link, eta)
    if family == "binomial" and random.random() < 0.4:
        trials = random.integers(1, 12, size)
        data["y"] = random.binomial(trials, special.expit(eta))
        response, data["no"] = "cbind(y, no)", trials - data["y"]
    if role := pick([None, None, None, "weights", "frequency"]):
        options[role] = "w"
        if role == "weights" and family == "gaussian":
            data["w"] = random.uniform(0.2, 5, size)
    if kind == "linear":
        options["method"] = pick(["reml", "reml", "ml"])
    if kind == "absorbed":
        errors = [{}, {}, *({"vcov": f"HC{k}"} for k in range(4))]
        errors += [{"cluster": own} for own in ("a", "b", "top", ["a", "b"])]
        options |= pick(errors + [{"vcov": "HAC", "time": "t"}] * (role != "frequency"))
    return GroupCase(f"{kind}-{seed}-{number}", kind, response, fixed, groups, pl.DataFrame(data), options)


def _predictors(random: np.random.Generator, count: int, size: int, is_split: bool) -> dict:
    """a is nested in top and crossed with b and c. If split, no row connects its odd and even groups."""
    a = random.choice(count, size, p=random.dirichlet(np.full(count, 1.5)))
    b = random.integers(0, random.integers(3, 8), size)
    return {
        "a": a,
        "b": 2 * b + a % 2 if is_split else b,
        "c": random.integers(0, 3, size),
        "top": a % max(count // 3, 2),
        "x": random.normal(size=size) + 0.5 * random.normal(size=count)[a],
        "z": random.uniform(-1, 2, size),
        "between": random.normal(size=count)[a],
        "f": random.choice(["p", "q", "r"], size),
        "o": random.uniform(0, 0.5, size),
        "w": random.integers(1, 4, size),
        "t": random.permutation(size),
    }


def _response(random: np.random.Generator, family: str, link: str, eta: np.ndarray) -> np.ndarray:
    if family == "binomial":
        return 1 * (random.random(len(eta)) < special.expit(eta))
    if (family, link) == ("gaussian", "identity"):
        return eta + random.normal(size=len(eta))
    if link == "log" and family in ("poisson", "quasipoisson", "negbin"):
        theta = random.choice([0.5, 3, 1e9]) if family == "negbin" else 1e9
        return random.poisson(np.exp(np.minimum(eta, 8)) * random.gamma(theta, 1 / theta, len(eta)))
    mean = 20 * np.exp(eta / 5)
    return random.poisson(mean) if family == "poisson" else mean * random.gamma(20, 1 / 20, len(eta))
