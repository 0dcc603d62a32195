"""Random unbalanced designs, each with a question about its adjusted means."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

#: Kaiki's family, the links to choose from, and R's family.
KINDS = {
    "lm": ("gaussian", ["identity"], None),
    "binomial": ("binomial", ["logit", "probit", "cloglog"], "binomial"),
    "poisson": ("poisson", ["log"], "poisson"),
    "gamma": ("gamma", ["log", "inverse"], "Gamma"),
    "negbin": ("negbin", ["log"], None),
    "ordinal": ("ordinal", ["logit", "probit"], None),
    "multinomial": ("multinomial", ["logit"], None),
    "zero": ("poisson", ["log"], None),
    "hurdle": ("poisson", ["log"], None),
}
_CROSSED = [
    "a + b",
    "a * b",
    "a * b + factor(c)",
    "a * factor(c) + b",
    "a * s + b",
    "a * b * s",
    "a + b * two",
]
_NESTED = ["a + inner + b", "a / b", "a / inner + b", "a * b + inner"]
_NUMBERS = ["", "x", "log(x) + z", "a * x", "ns(x, 3)", "b * poly(x, 2)", "bs(x, 4) + z", "x * z + I(x^2)"]


@dataclass
class MeanCase:
    """`options` are those of `glm`, `question` those of `contrasts`, and `for_r` all that R is told."""

    name: str
    kind: str
    data: pd.DataFrame
    formula: str
    options: dict[str, Any]
    question: dict[str, Any]
    for_r: dict[str, Any]


def make_case(kind: str, seed: int, number: int) -> MeanCase:
    """The kinds take turns in one sequence of seeds."""
    random = np.random.default_rng([seed, number * len(KINDS) + list(KINDS).index(kind)])
    family, links, r_family = KINDS[kind]
    # R's other fitters do not take aliased columns.
    is_glm = kind in ("lm", "binomial", "poisson", "gamma")
    data = _table(random, kind, empty_cell=is_glm and random.random() < 0.35)
    is_nested = is_glm and random.random() < 0.25
    factors, numbers = str(random.choice(_NESTED if is_nested else _CROSSED)), str(random.choice(_NUMBERS))
    offset = "offset(log(e))" if family in ("poisson", "negbin") and random.random() < 0.5 else ""
    formula = "y ~ " + " + ".join(
        filter(None, [factors, "" if is_nested and "*" in numbers else numbers, offset])
    )
    options = {"family": family, "link": str(random.choice(links)), "frequency": "n"}
    side = str(random.choice(["1", "b", "a + z"])) if kind in ("zero", "hurdle") else None
    options |= {kind: f"~ {side}"} if side else {"weights": "w"} if is_glm else {}
    vcov = random.choice([None, None, "HC0", "HC1", "cluster"]) if is_glm else None
    options |= {"cluster": "id", "vcov": "HC0"} if vcov == "cluster" else {"vcov": vcov} if vcov else {}
    question, place = _question(random, formula, data, is_nested)
    joint = len(question["term"]) == len(question["by"]) == 1 and kind != "multinomial" and not is_nested
    for_r = options | question | {"family": r_family, "side": side}
    for_r |= {"vcov": vcov, "place": place, "joint": joint}
    return MeanCase(f"{kind}-{seed}-{number}", kind, data, formula, options, question, for_r)


def _question(
    random: np.random.Generator, formula: str, data: pd.DataFrame, is_nested: bool
) -> tuple[dict[str, Any], int | None]:
    """With the reference's place among the term's values, counted from 1."""
    marks = {"a": "a", "b": "b", "c": "(c)", "s": "* s", "two": "two", "x": "x", "inner": "inner"}
    used = [name for name, mark in marks.items() if mark in formula.replace("factor", "").replace("bs(", "(")]
    if is_nested:
        used = [name for name in used if name != "inner" and not (name == "b" and "/ b" in formula)]
    order = [str(name) for name in random.permutation(used)]
    count = 1 if random.random() < 0.8 else 2
    term, by = order[:count], order[count : count + random.choice(3, p=[0.35, 0.5, 0.15])]
    at: dict[str, Any] = {}
    if "x" in term + by or ("x" in used and random.random() < 0.3):
        at["x"] = np.sort(random.uniform(1.5, 4.5, random.integers(2, 5))).round(3).tolist()
    if "b" in used and not is_nested and random.random() < 0.15:
        at["b"] = ["u", "v"]
    question = {"term": term, "by": by, "at": at}
    adjust = str(random.choice(["tukey", "tukey", "dunnett", "holm", "bonferroni", "none"]))
    if len(term) == 1 and (adjust == "dunnett" or (adjust != "tukey" and random.random() < 0.4)):
        values = at.get(term[0]) or np.unique(data[term[0]]).tolist()
        place = int(random.integers(len(values)))
        return question | {"adjust": adjust, "reference": values[place]}, place + 1
    return question | {"adjust": "tukey" if adjust == "dunnett" else adjust}, None


def _table(random: np.random.Generator, kind: str, empty_cell: bool) -> pd.DataFrame:
    rows = int(random.integers(60, 300) if kind in ("lm", "gamma") else random.integers(700, 1500))

    def factor(values: Any) -> np.ndarray:
        return random.choice(list(values), rows, p=random.dirichlet(np.full(len(values), 12)))

    data = pd.DataFrame(
        {
            "a": factor("pqrst"[: random.integers(2, 6)]),
            "b": factor("uvw"[: random.integers(2, 4)]),
            "c": factor([2, 5, 10]),
            "s": factor([0, 1]),
            "two": factor([1, 2]),
            "x": random.uniform(1, 5, rows),
            "z": random.normal(size=rows),
            "e": random.uniform(0.5, 3, rows),
            "id": random.integers(40, size=rows),
            "w": random.integers(1, 4, rows) if random.random() < 0.3 else 1,
            "n": random.integers(1, 4, rows) if random.random() < 0.3 else 1,
        }
    )
    data["inner"] = data["a"] + np.where(data["a"] == "p", factor("123"), factor("12"))
    eta = 0.15 * (data["x"] - 3) + 0.2 * data["z"] + 0.3 * data["s"]
    eta = (eta + random.normal(0, 0.3, 5)[pd.factorize(data["a"])[0]]).to_numpy()
    counts = random.poisson(np.exp(eta + 1) * (random.gamma(2, 0.5, rows) if kind == "negbin" else 1))
    data["y"] = {
        "lm": eta + random.normal(size=rows),
        "binomial": 1 * (random.random(rows) < expit(eta)),
        "gamma": random.gamma(8, np.exp(eta / 2) / 8),
        "ordinal": np.digitize(eta + random.logistic(size=rows), [-1, 0, 1]),
        "multinomial": (np.outer(eta, [0, 1, -1]) + random.gumbel(size=(rows, 3))).argmax(axis=1),
    }.get(kind, counts * (random.random(rows) < (0.6 if kind in ("zero", "hurdle") else 1)))
    return data[(data["a"] != "q") | (data["b"] != "v")] if empty_cell else data
