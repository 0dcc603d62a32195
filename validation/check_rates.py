"""How often check() flags a correct model, and how often it finds a planted fault.

Run from the repository's root: KAIKI_THREADS=1 python validation/check_rates.py
"""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import kaiki as kk

#: The number of simulated data sets for each number of rows.
RUNS = {50: 500, 1000: 200, 1_000_000: 3}


class Draw:
    """Normal predictors x and z, a factor g of three levels, and ways to draw a response."""

    def __init__(self, rows: int, seed: int) -> None:
        self.rows, self.random = rows, np.random.default_rng([rows, seed])
        self.x, self.z, self.noise = self.random.normal(size=(3, rows))
        self.g = np.arange(rows) % 3
        self.eta = 0.5 * self.x + 0.3 * self.z + 0.2 * (self.g == 1)

    def events(self, eta: Any, trials: int = 1) -> Any:
        return self.random.binomial(trials, 1 / (1 + np.exp(-eta)))

    def counts(self, eta: Any, theta: float | None = None) -> Any:
        mixing = 1 if theta is None else self.random.gamma(theta, 1 / theta, self.rows)
        return self.random.poisson(np.exp(eta) * mixing)

    def ratings(self, eta: Any, cuts: Any = (-1.5, -0.5, 0.5, 1.5), spread: Any = 1) -> Any:
        return np.searchsorted(cuts, eta + spread * self.random.logistic(size=self.rows))

    def choices(self, *etas: Any) -> Any:
        return (np.array([0 * self.x, *etas]) + self.random.gumbel(size=(len(etas) + 1, self.rows))).argmax(0)

    def inflated(self, eta: Any, theta: float | None = None, zero: Any = None) -> Any:
        return self.counts(eta, theta) * (1 - self.events(self.z - 1 if zero is None else zero))

    def hurdled(self, eta: Any, theta: float | None = None) -> Any:
        counts = self.counts(eta, theta)
        while not counts.all():
            counts = np.where(counts, counts, self.counts(eta, theta))
        return counts * self.events(0.5 + self.z)

    def amounts(self, eta: Any, shape: Any = 4) -> Any:
        return self.random.gamma(shape, np.exp(eta) / shape)


class Scenario(NamedTuple):
    """`columns` gives y and any other column to add or replace. `fault` is the code that should be found."""

    name: str
    family: Any
    columns: Callable[[Draw], dict[str, Any]]
    fault: str | None = None
    formula: str = "y ~ x + z + factor(g)"
    #: The option that takes a second formula, which is "~ z".
    part: str | None = None

    @property
    def due(self) -> set[str]:
        """Findings that are no false alarm: a few rows in many categories do leave some of them rare."""
        return {"few_events"} if self.family in ("ordinal", "multinomial") else set()


def _sparse_counts(draw: Draw) -> dict[str, Any]:
    return {"y": draw.counts(draw.eta - 1 + draw.noise), "t": draw.noise}


def _claims(draw: Draw) -> dict[str, Any]:
    return {"y": draw.random.gamma(draw.counts(draw.eta / 2), np.exp(draw.eta / 2))}


def _mistyped(draw: Draw) -> dict[str, Any]:
    return {"y": draw.eta + draw.noise, "x": np.append(10 * np.sqrt(draw.rows), draw.x[1:])}


def _mistyped_rating(draw: Draw) -> dict[str, Any]:
    return _mistyped(draw) | {"y": np.append(0, draw.ratings(2 * draw.eta)[1:])}


def _zero_inflated(draw: Draw) -> dict[str, Any]:
    return {"y": draw.counts(1.5 + draw.eta / 2) * (draw.random.random(draw.rows) > 0.3)}


def _uneven_trials(draw: Draw) -> dict[str, Any]:
    return {"y": draw.events(draw.eta + 0.7 * draw.noise, 20)}


TRIALS = "cbind(y, 20 - y) ~ x + z + factor(g)"
TWO = "y ~ x + z"

CORRECT = [
    Scenario("linear", "gaussian", lambda d: {"y": d.eta + d.noise}),
    Scenario("linear, with x²", "gaussian", lambda d: {"y": d.x**2 + d.noise}, formula="y ~ x + I(x^2) + z"),
    Scenario("logistic", "binomial", lambda d: {"y": d.events(d.x - 0.5 * d.z)}, formula=TWO),
    Scenario("binomial, 20 trials", "binomial", lambda d: {"y": d.events(d.eta, 20)}, formula=TRIALS),
    Scenario("Poisson", "poisson", lambda d: {"y": d.counts(1 + d.eta)}),
    Scenario("Poisson, mostly zeros, with exposure", "poisson", _sparse_counts, formula=TWO + " + offset(t)"),
    Scenario("negative binomial", "negbin", lambda d: {"y": d.counts(1 + d.eta, theta=2)}),
    Scenario("quasi-Poisson", "quasipoisson", lambda d: {"y": 3 * d.counts(d.eta)}),
    Scenario("gamma", "gamma", lambda d: {"y": d.amounts(d.eta)}),
    Scenario("inverse Gaussian", "inverse_gaussian", lambda d: {"y": d.random.wald(np.exp(d.eta), 8)}),
    Scenario("Tweedie", kk.Tweedie(1.5), _claims),
    Scenario("ordinal, 5 categories", "ordinal", lambda d: {"y": d.ratings(d.eta)}),
    Scenario(
        "ordinal, 11 categories", "ordinal", lambda d: {"y": d.ratings(2 * d.eta, np.linspace(-3, 3, 10))}
    ),
    Scenario("multinomial", "multinomial", lambda d: {"y": d.choices(d.eta, -d.z / 2)}, formula=TWO),
    Scenario("zero-inflated Poisson", "poisson", lambda d: {"y": d.inflated(1 + d.eta)}, None, TWO, "zero"),
    Scenario(
        "zero-inflated negative binomial",
        "negbin",
        lambda d: {"y": d.inflated(1.5 + d.eta, 2)},
        None,
        TWO,
        "zero",
    ),
    Scenario("hurdle Poisson", "poisson", lambda d: {"y": d.hurdled(0.5 + d.eta)}, None, TWO, "hurdle"),
    Scenario(
        "hurdle negative binomial", "negbin", lambda d: {"y": d.hurdled(1 + d.eta, 2)}, None, TWO, "hurdle"
    ),
]
HARMLESS = [
    Scenario("Poisson, variance 1.07 μ", "poisson", lambda d: {"y": d.counts(1 + d.eta, theta=50)}),
    Scenario("linear, 0.03 x² left out", "gaussian", lambda d: {"y": d.eta + 0.03 * d.x**2 + d.noise}),
    Scenario("linear, spread exp(0.05 x)", "gaussian", lambda d: {"y": d.eta + np.exp(0.05 * d.x) * d.noise}),
    Scenario(
        "linear, t errors on 15 df", "gaussian", lambda d: {"y": d.eta + d.random.standard_t(15, d.rows)}
    ),
    Scenario(
        "ordinal, spread exp(0.05 x)", "ordinal", lambda d: {"y": d.ratings(d.eta, spread=np.exp(0.05 * d.x))}
    ),
]
PLANTED = [
    Scenario(
        "Poisson, truly θ = 2", "poisson", lambda d: {"y": d.counts(1 + d.eta, theta=2)}, "overdispersion"
    ),
    Scenario("binomial, a hidden predictor", "binomial", _uneven_trials, "overdispersion", TRIALS),
    Scenario("Poisson, 30% forced zeros", "poisson", _zero_inflated, "excess_zeros"),
    Scenario(
        "linear, spread exp(0.6 x)",
        "gaussian",
        lambda d: {"y": d.eta + np.exp(0.6 * d.x) * d.noise},
        "non_constant_variance",
    ),
    Scenario(
        "linear, one level with 4 times the spread",
        "gaussian",
        lambda d: {"y": d.eta + np.where(d.g == 2, 4, 1) * d.noise},
        "non_constant_variance",
    ),
    Scenario("linear, x² left out", "gaussian", lambda d: {"y": d.eta + d.x**2 + d.noise}, "curvature"),
    Scenario(
        "Poisson, 0.4 x² left out",
        "poisson",
        lambda d: {"y": d.counts(2.5 + d.eta - 0.4 * d.x**2)},
        "curvature",
    ),
    Scenario(
        "logistic, x² left out", "binomial", lambda d: {"y": d.events(d.x + d.x**2 - 1)}, "curvature", TWO
    ),
    Scenario(
        "logistic, x² left out", "binomial", lambda d: {"y": d.events(d.x + d.x**2 - 1)}, "calibration", TWO
    ),
    Scenario(
        "linear, log-normal errors",
        "gaussian",
        lambda d: {"y": d.eta + np.exp(d.noise)},
        "non_normal_residuals",
    ),
    Scenario("linear, one x mistyped as 10√n", "gaussian", _mistyped, "influential_rows"),
    Scenario(
        "linear, x and z correlated 0.98",
        "gaussian",
        lambda d: {"y": d.eta + d.noise, "z": d.x + 0.2 * d.z},
        "collinearity",
    ),
    Scenario(
        "logistic, about 8 events",
        "binomial",
        lambda d: {"y": d.events(d.eta + np.log(8 / d.rows))},
        "few_events",
    ),
    Scenario("linear, on 0/1", "gaussian", lambda d: {"y": d.events(3 * d.eta)}, "linear_on_binary"),
    Scenario("linear, on counts", "gaussian", lambda d: {"y": d.counts(2 * d.eta)}, "linear_on_counts"),
    Scenario(
        "ordinal, spread exp(0.4 x)",
        "ordinal",
        lambda d: {"y": d.ratings(d.eta, spread=np.exp(0.4 * d.x))},
        "proportional_odds",
    ),
    Scenario("ordinal, x² left out", "ordinal", lambda d: {"y": d.ratings(d.eta + d.x**2 - 1)}, "curvature"),
    Scenario(
        "multinomial, x² left out",
        "multinomial",
        lambda d: {"y": d.choices(d.eta, d.x**2 - 1)},
        "curvature",
        TWO,
    ),
    Scenario(
        "zero-inflated Poisson, truly θ = 2",
        "poisson",
        lambda d: {"y": d.inflated(1.5 + d.eta, 2)},
        "overdispersion",
        TWO,
        "zero",
    ),
    Scenario(
        "zero-inflated Poisson, z² left out of the zeros",
        "poisson",
        lambda d: {"y": d.inflated(1.5 + d.eta, zero=d.z**2 - 2)},
        "curvature",
        TWO,
        "zero",
    ),
    Scenario("ordinal, one x mistyped as 10√n", "ordinal", _mistyped_rating, "influential_rows"),
]


def findings(scenario: Scenario, rows: int, seed: int) -> list[str]:
    """The codes that check() gives for one simulated data set."""
    draw = Draw(rows, seed)
    data = {"x": draw.x, "z": draw.z, "g": draw.g} | scenario.columns(draw)
    options: dict[str, Any] = {scenario.part: "~ z"} if scenario.part else {}
    if scenario.family in ("gamma", "inverse_gaussian"):
        options["link"] = "log"
    with warnings.catch_warnings(action="ignore", category=kk.KaikiWarning):
        return [
            finding.code for finding in kk.glm(scenario.formula, data, scenario.family, **options).check()
        ]


def flagged(scenario: Scenario, rows: int, runs: int) -> int:
    """How many data sets get the planted fault's finding or, if there is none, any finding."""
    found = (findings(scenario, rows, seed) for seed in range(runs))
    return sum(
        scenario.fault in codes if scenario.fault else bool(set(codes) - scenario.due) for codes in found
    )


def main() -> None:
    tables = {"correct model": CORRECT, "harmless flaw": HARMLESS, "planted fault": PLANTED}
    for title, scenarios in tables.items():
        print(f"\n| {title} | finding | " + " | ".join(f"{rows:,} rows" for rows in RUNS) + " |")
        print("|---|---|" + "--:|" * len(RUNS))
        for scenario in scenarios:
            # A mixture is searched from many starts, and takes far longer.
            sizes = {rows: -(-runs // 5) for rows, runs in RUNS.items()} if scenario.part == "zero" else RUNS
            counts = [(flagged(scenario, rows, runs), runs) for rows, runs in sizes.items()]
            cells = [f"{count / runs:.1%}" if runs >= 100 else f"{count} of {runs}" for count, runs in counts]
            finding = f"`{scenario.fault}`" if scenario.fault else "any other" if scenario.due else "any"
            print(f"| {scenario.name} | {finding} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
