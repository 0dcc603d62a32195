"""Seeded random cases: a formula, its data, a family and the options of the fit."""

import re
from dataclasses import dataclass
from random import Random

import numpy as np
import polars as pl

from validation import formulas
from validation.likelihood import MEANS

LINKS = {
    "lm": ("identity",),
    "binomial": ("logit", "logit", "logit", "probit", "cloglog", "cauchit", "log", "identity"),
    "poisson": ("log", "log", "log", "sqrt", "identity"),
    "negbin": ("log", "log", "log", "sqrt", "identity"),
    "gamma": ("log", "inverse", "identity"),
    "gaussian": ("identity", "log", "inverse"),
    "quasibinomial": ("logit", "probit"),
    "quasipoisson": ("log", "sqrt"),
    "inverse_gaussian": ("inverse_squared", "log", "inverse"),
    "negbin_fixed": ("log",),
    "tweedie": ("log",),
}
_FAMILY_SHARES = (28, 22, 14, 8, 8, 4, 3, 4, 4, 2, 3)
THETA, POWER = 2.5, 1.5
G_LEVELS = ["low", "mid", "high", "never"]
_LARGE_SHARE = 0.03


@dataclass(frozen=True)
class Case:
    """`options` are keyword arguments of the fit, and `extras` name the slower results to compare."""

    id: str
    formula: str
    family: str
    link: str
    options: dict
    extras: list[str]
    data: pl.DataFrame
    new: pl.DataFrame
    pandas: bool

    def __str__(self) -> str:
        return f"{self.id} {self.family}/{self.link} n={len(self.data)} {self.formula} {self.options or ''}"


def make_case(seed: int, number: int) -> Case:
    """The same case whatever others are run."""
    random, rng = Random(f"{seed}-{number}"), np.random.default_rng([seed, number])
    family = random.choices(list(LINKS), _FAMILY_SHARES)[0]
    link = random.choice(LINKS[family])
    rows, levels = _size(random, family)
    side = formulas.right_side(random, rows, many_levels=levels > 0)
    columns = _predictors(rng, rows, levels or 2)
    signal = np.tanh(0.5 * columns["x"] - 0.3 * columns["z"] + 0.5 * (columns["a"] == "q") + columns["by_id"])
    mean = _mean(family, link, signal * random.choice((0.3, 1, 1)), random)
    if random.random() < 0.2 and link in ("log", "logit", "identity", "cloglog") and mean.min() > 0:
        side += " + offset(log(t))" if link != "identity" else " + offset(t/20)"
    response, options = _response(random, rng, family, mean, columns)
    options |= _options(random, family, link, side, response, "weights" in options)
    formula = f"{response} ~ {side}"
    data = _frame(random, rng, columns, formula, options)
    extras = _extras(random, side, rows)
    new = _new_rows(rng, data, inside="cut(" in side)
    return Case(f"{seed}-{number}", formula, family, link, options, extras, data, new, random.random() < 0.4)


def _size(random: Random, family: str) -> tuple[int, int]:
    """The rows, and the levels of a large factor if there is one. R's time grows as rows × levels²."""
    if random.random() > _LARGE_SHARE:
        return random.choice((15, 25, 40, 60, 100, 150, 250, 400)), 0
    if random.random() < 0.4:
        return random.choice((10_000, 20_000, 60_000)), random.choice((0, 0, 15))
    return 5000, random.choice((60, 160, 160, 300 if family == "lm" else 160))


def _predictors(rng: np.random.Generator, rows: int, levels: int) -> dict[str, np.ndarray]:
    x, z = rng.normal(size=(2, rows)).round(3)
    a = rng.choice(["p", "q", "R", "s"], rows, p=[0.35, 0.3, 0.25, 0.1])
    b = rng.choice(["m", "n"], rows)
    if rng.random() < 0.15:
        b[a == "q"] = "m"  # an empty cell
    codes = rng.integers(levels, size=rows)
    return {
        "x": x, "z": z, "a": a, "b": b,
        "u": rng.lognormal(0, 0.5, rows).round(3),
        "k": rng.choice([1, 2, 5, 10], rows),
        "d": rng.integers(2, size=rows),
        "g": rng.choice(G_LEVELS[:3], rows),
        "flag": rng.random(rows) < 0.4,
        "total": (x + 2 * z).round(3),
        "within": np.char.add(a, rng.choice(["1", "2"], rows)),
        "one": np.full(rows, 3.0),
        "id": np.char.add("i", codes.astype(str)),
        "region": np.char.add("r", (codes % 7).astype(str)),
        "by_id": rng.normal(0, 0.3, levels).round(3)[codes],
        "t": rng.uniform(0.7, 1.3, rows).round(2),
        "w": rng.uniform(0.3, 3, rows).round(2) * (rng.random(rows) > rng.choice([0, 0, 0.08])),
        "f": rng.choice(4, rows, p=[0.05, 0.55, 0.25, 0.15]),
        "cl": rng.integers(max(4, min(rows // 5, 80)), size=rows),
    }  # fmt: skip


def _mean(family: str, link: str, signal: np.ndarray, random: Random) -> np.ndarray:
    if family == "lm":
        return 10 + 2 * signal
    if "binomial" not in family:
        return np.exp(0.7 * signal) * random.choice((0.7, 4, 30) if link == "log" else (6, 30))
    if link in ("log", "identity"):
        return 0.35 + 0.15 * signal
    return MEANS["logit"](2 * signal + random.choice((0, 0, -1.5)))


def _response(
    random: Random, rng: np.random.Generator, family: str, mean: np.ndarray, columns: dict
) -> tuple[str, dict]:
    """Adds the response to `columns`, and gives the formula's left side and the options that it needs."""
    if "binomial" in family:
        return _binomial_response(random, rng, mean, columns)
    if family in ("lm", "gaussian"):
        y = mean + rng.normal(size=len(mean)) * mean.min() / 8
    elif family == "gamma":
        y = rng.gamma(6, mean / 6) + 0.001
    elif family == "inverse_gaussian":
        y = rng.wald(mean, 10 * mean.mean())
    elif family == "tweedie":
        y = rng.gamma(2 * rng.poisson(2 * mean**0.5), mean**0.5 / 4)
    else:
        shape = 1e6 if family == "poisson" else random.choice((0.7, 3, 10, 1e6))
        y = rng.poisson(rng.gamma(shape, mean / shape))
    columns["y"] = y.round(4)
    return "log(y)" if family == "lm" and random.random() < 0.1 else "y", {}


def _binomial_response(
    random: Random, rng: np.random.Generator, mean: np.ndarray, columns: dict
) -> tuple[str, dict]:
    form = random.choice(("number", "number", "boolean", "text", "cbind", "cbind", "proportion"))
    trials = rng.integers(1, 15, len(mean)) if form in ("cbind", "proportion") else 1
    y = rng.binomial(trials, mean)
    if form == "cbind":
        columns |= {"y": y, "m": trials}
        return "cbind(y, m - y)", {}
    if form == "proportion":
        columns |= {"y": y / trials, "m": trials}
        return "y", {"weights": "m"}
    columns["y"] = {"number": y, "boolean": y > 0, "text": np.where(y, "yes", "no")}[form]
    return "y", {}


def _options(random: Random, family: str, link: str, side: str, response: str, weighted: bool) -> dict:
    if (family, link, response) == ("binomial", "logit", "y") and not weighted and random.random() < 0.3:
        return {"method": "firth"}
    options: dict = {}
    if not weighted and random.random() < 0.25:
        options["weights"] = "k" if family == "binomial" and (link, response) != ("probit", "y") else "w"
    if random.random() < 0.12:
        options["frequency"] = "f"
    if random.random() < 0.1:
        options["cluster"] = "cl"
    if random.random() < 0.2:
        options["vcov"] = random.choice(("HC0", "HC1", "HC2", "HC3")[: 2 if "cluster" in options else 4])
    if re.search(r"(?<![\w(])b\b", side) and random.random() < 0.2:
        options["reference"] = {"b": "n"}
    return options


def _frame(
    random: Random, rng: np.random.Generator, columns: dict, formula: str, options: dict
) -> pl.DataFrame:
    used = {*re.findall(r"\w+", formula), *map(str, options.values()), "x", "z", "a"}
    data = pl.DataFrame({name: values for name, values in columns.items() if name in used})
    if "g" in used:
        data = data.cast({"g": pl.Enum(G_LEVELS)})
    if random.random() < 0.3:
        for name in random.sample(data.columns, 3):
            data = data.with_columns(data[name].scatter(np.flatnonzero(rng.random(len(data)) < 0.05), None))
    return data


def _extras(random: Random, side: str, rows: int) -> list[str]:
    smooth = not any(atom in side for atom in formulas.STEPPED)
    small = rows < 1000
    shares = {"anova": 0.5 if small else 0.2, "profile": 0.15 * small, "effects": 0.05 * smooth * small}
    return [name for name, share in shares.items() if random.random() < share]


def _new_rows(rng: np.random.Generator, data: pl.DataFrame, inside: bool) -> pl.DataFrame:
    """Rows of the data with their numbers moved, past the data's range unless `inside`."""
    usable = data.drop_nulls().filter(True, *(pl.col(name) > 0 for name in ("w", "f") if name in data))
    new = usable[rng.integers(len(usable), size=5)]
    moved = [pl.col(name) for name in ("x", "z", "u", "total") if name in data]
    return new.with_columns(c * 0.8 + c.mean() * 0.2 if inside else c * 1.2 for c in moved)
