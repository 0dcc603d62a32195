"""Random ordinal, multinomial, zero-inflated and hurdle problems."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import special

KINDS = ("ordinal", "multinomial", "zero", "hurdle")
_TERMS = ("x", "x + z", "x + g", "x + z + g", "x * h", "g + h + z", "x + I(x^2) + h")
_SECOND = ("1", "1", "x", "z", "h", "x + h", "g", "z + h")
NOISE = {
    "logit": special.logit,
    "probit": special.ndtri,
    "cloglog": lambda p: np.log(-np.log1p(-p)),
}


@dataclass(frozen=True)
class ResponseCase:
    """`second` is the right side of a two-part model's second formula."""

    name: str
    kind: str
    family: str
    link: str
    formula: str
    second: str
    data: pl.DataFrame

    @property
    def options(self) -> dict:
        """The arguments of `glm`."""
        second = {self.kind: f"~ {self.second}"} if self.second else {}
        return {"family": self.family, "link": self.link, "frequency": "w"} | second


def make_case(kind: str, seed: int, number: int) -> ResponseCase:
    """From 25 to 20,000 rows, with uneven levels. Some have frequencies, an offset or strong effects."""
    rng = np.random.default_rng([KINDS.index(kind), seed, number])
    rows = rng.choice([25, 60, 150, 400, 2000, 20_000], p=[0.1, 0.2, 0.3, 0.25, 0.13, 0.02])
    columns = {
        "x": rng.normal(size=rows),
        "z": rng.gamma(2, 0.5, rows),
        "g": rng.permutation(np.append([0, 1, 2, 3], rng.choice(4, rows - 4, p=[0.45, 0.3, 0.18, 0.07]))),
        "h": rng.permutation(np.arange(rows) % 3 == 0).astype(int),
        "o": rng.uniform(-0.5, 0.5, rows) * (kind != "multinomial" and rng.random() < 0.25),
        "w": rng.integers(1, 2 + 4 * (rng.random() < 0.25), rows),
    }
    terms, second, strength = rng.choice(_TERMS), rng.choice(_SECOND), rng.choice([0.3, 0.7, 2.0])

    def effect(text: str, size: float) -> np.ndarray:
        parts = (
            rng.normal(0, size, 4)[c] if n == "g" else rng.normal(0, size) * c for n, c in columns.items()
        )
        return sum((part for name, part in zip("xzgh", parts, strict=False) if name in text), np.zeros(rows))

    family, link = kind, "logit"
    if kind == "ordinal":
        link = rng.choice(list(NOISE))
        latent = effect(terms, strength) + columns["o"] + NOISE[link](rng.random(rows))
        shares = rng.dirichlet(np.full(rng.integers(3, 8), 4)).cumsum()[:-1]
        y = np.searchsorted(np.quantile(latent, shares), latent)
    elif kind == "multinomial":
        utilities = [rng.normal(0, 0.5) + effect(terms, strength / 2) for _ in range(rng.integers(3, 6))]
        y = (utilities + rng.gumbel(size=(len(utilities), rows))).argmax(axis=0)
    else:
        family, link = rng.choice(["poisson", "negbin"]), "log"
        mean = np.exp(np.clip(rng.uniform(0, 2) + effect(terms, strength / 2) + columns["o"], -4, 6))
        theta = rng.choice([0.5, 2, 1e6] if family == "negbin" else [5, 1e6])
        extra = special.expit(rng.choice([-30, -1.5, -0.5, 0.5]) + effect(second, 0.8))
        y = rng.poisson(rng.gamma(theta, mean / theta)) * (rng.random(rows) > extra)
    labels = {"g": np.array(list("abcd"))[columns["g"]], "h": np.array(["no", "yes"])[columns["h"]]}
    formula = f"y ~ {terms}" + " + offset(o)" * bool(columns["o"].any())
    data, has_second = pl.DataFrame(columns | labels | {"y": y}), kind in ("zero", "hurdle")
    return ResponseCase(
        f"{kind}-{seed}-{number}", kind, str(family), str(link), formula, str(second) * has_second, data
    )
