"""Hard problems and their answers, found without any of the programs that are judged."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from math import comb
from pathlib import Path

import numpy as np
from scipy.optimize import minimize_scalar

from validation.likelihood import MEANS, Problem

# The powers of x in each of NIST's models. Longley has six columns of its own.
NIST = {
    "Norris": range(2),
    "Pontius": range(3),
    "NoInt1": [1],
    "NoInt2": [1],
    "Filip": range(11),
    "Longley": None,
}
NIST |= {f"Wampler{number}": range(6) for number in range(1, 6)}
# x = origin + unit × an integer from -15 to 15, and the degree of the polynomial in x.
DESIGNS = {
    "Timestamps within a minute": (1_700_000_000, 2, 1),
    "Calendar-year cubic": (2005, 1, 3),
    "Quadratic, units of 1e-7": (0, Fraction(1, 2**23), 2),
    "Quadratic, units of 1e8": (2**31, 2**27, 2),
}
HARD_FITS = {
    "Logistic, weights up to a million": ("binomial", "logit"),
    "Complementary log-log, offsets": ("binomial", "cloglog"),
    "Poisson, offsets": ("poisson", "log"),
    "Log-binomial": ("binomial", "log"),
    "Identity Poisson": ("poisson", "identity"),
    "Gamma, log link": ("gamma", "log"),
    "Gamma, inverse link": ("gamma", "inverse"),
    "Negative binomial": ("negbin", "log"),
}


@dataclass(frozen=True)
class Solved:
    """A problem, its true estimates and, where digits are counted, their standard errors."""

    name: str
    problem: Problem
    coef: np.ndarray
    se: np.ndarray | None = None
    theta: float = np.inf


def nist(folder: Path) -> Iterator[Solved]:
    """Solved in rational arithmetic from the decimals in nist_NAME.csv, whose first column is y."""
    for name, powers in NIST.items():
        lines = (folder / f"nist_{name.lower()}.csv").read_text().split()[1:]
        cells = np.array([[Fraction(cell) for cell in line.split(",")] for line in lines])
        y = cells[:, 0]
        x = np.column_stack([cells[:, 1] ** k for k in powers] if powers else [y**0, cells[:, 1:]])
        inverse = _inverse(x.T @ x)
        coef = inverse @ (x.T @ y)
        variances = inverse.diagonal() * ((y - x @ coef) ** 2).sum() / (len(y) - len(coef))
        problem = _plain("lm", "identity", x.astype(float), y.astype(float))
        yield Solved(name, problem, coef.astype(float), np.sqrt(variances.astype(float)))


def _inverse(matrix: np.ndarray) -> np.ndarray:
    """Gauss-Jordan on a positive definite matrix of fractions."""
    size = len(matrix)
    both = np.hstack([matrix, np.eye(size, dtype=int).astype(object)])
    for k in range(size):
        row = both[k] / both[k, k]
        both = both - np.outer(both[:, k], row)
        both[k] = row
    return both[:, size:]


def _plain(family: str, link: str, x: np.ndarray, y: np.ndarray) -> Problem:
    return Problem(family, link, x, y.astype(float), np.ones(len(y)), np.zeros(len(y)))


def awkward_designs(rng: np.random.Generator) -> Iterator[Solved]:
    """Each is solved in t = (x - origin)/(16 unit), where it is easy, and carried to x exactly."""
    settings = [("lm", "identity", 200), ("binomial", "logit", 200), ("poisson", "log", 200)]
    for name, (origin, unit, degree) in DESIGNS.items():
        powers = range(degree + 1)
        to_x = np.array(
            [
                [
                    comb(k, j) * Fraction(-origin) ** (k - j) / (16 * unit) ** k if k >= j else 0
                    for k in powers
                ]
                for j in powers
            ]
        )
        large = [("lm", "identity", 1_000_000), ("binomial", "logit", 50_000)] if origin and unit < 10 else []
        for family, link, rows in settings + large:
            steps = rng.integers(-15, 16, rows)
            t = np.vander(steps / 16, degree + 1, increasing=True)
            truth = np.array([0.4, 0.8, -0.7, 0.9])[: degree + 1]
            easy = _plain(family, link, t, _draw(rng, family, MEANS[link](t @ truth), 1))
            coef = optimum(easy, truth)
            weighted, residuals = easy.weighted(coef)
            dispersion = residuals @ residuals / (rows - len(coef)) if family == "lm" else 1
            exact = np.vectorize(Fraction, otypes=[object])
            covariance = to_x @ exact(dispersion * np.linalg.inv(weighted.T @ weighted)) @ to_x.T
            x = np.vander(origin + float(unit) * steps, degree + 1, increasing=True)
            yield Solved(
                f"{name}; {family}, {rows:,} rows",
                replace(easy, x=x),
                (to_x @ exact(coef)).astype(float),
                np.sqrt(covariance.diagonal().astype(float)),
            )


def _draw(rng: np.random.Generator, family: str, mean: np.ndarray, trials: np.ndarray | int) -> np.ndarray:
    if family == "lm":
        return rng.normal(mean)
    if family == "binomial":
        return rng.binomial(trials, mean) / trials
    if family == "poisson":
        return rng.poisson(mean)
    shape = rng.choice([0.3, 0.7, 2])
    spread = rng.gamma(shape, mean / shape)
    return spread if family == "gamma" else rng.poisson(spread)


def optimum(problem: Problem, coef: np.ndarray, theta: float = np.inf) -> np.ndarray:
    """Fisher scoring from the coefficients that made the data, halving steps until the deviance falls."""
    for _ in range(80):
        step, gain = problem.newton_step(coef, theta)
        loss = problem.loss(problem.means(coef), theta)
        if gain < 1e-24 * loss:
            break
        for _ in range(15):
            if problem.loss(problem.means(coef + step), theta) <= loss * (1 + 1e-14):
                coef = coef + step
                break
            step = step / 2
        else:
            break
    return coef


def hard_fits(rng: np.random.Generator, each: int) -> Iterator[Solved]:
    """`each` fits of every kind. A draw is kept if its optimum is interior, whoever reaches it."""
    for name, (family, link) in HARD_FITS.items():
        kept = 0
        while kept < each:
            problem, truth = _hard_fit(rng, name, family, link)
            if not problem.separated_rows().any() and (solved := _interior_optimum(name, problem, truth)):
                kept += 1
                yield solved


def _hard_fit(rng: np.random.Generator, name: str, family: str, link: str) -> tuple[Problem, np.ndarray]:
    rows, width = rng.choice([12, 20, 40, 80]), rng.integers(1, 4)
    x, slopes = rng.standard_t(5, (rows, width)), rng.normal(0, 1, width)
    eta, intercept = x @ slopes, rng.normal()
    if (family, link) == ("binomial", "log"):
        slopes *= 2 / np.ptp(eta)
        intercept = -(x @ slopes).max() - 0.05
    elif link in ("identity", "inverse"):
        intercept = 0.3 - eta.min()
    offset = rng.normal(0, 2, rows) * ("offsets" in name)
    trials = np.rint(10 ** rng.uniform(0, 6 * ("weights" in name), rows)).astype(int)
    x, truth = np.column_stack([np.ones(rows), x]), np.r_[intercept, slopes]
    misfit = rng.normal(0, 1.5, rows) * ("weights" in name or "offsets" in name)
    y = _draw(rng, family, MEANS[link](np.minimum(x @ truth + offset + misfit, 15)), trials)
    return Problem(family, link, x, y.astype(float), trials.astype(float), offset), truth


def _interior_optimum(name: str, problem: Problem, coef: np.ndarray) -> Solved | None:
    theta = np.inf
    if problem.family == "negbin":
        best = minimize_scalar(
            lambda s: problem.loss(problem.means(optimum(problem, coef, np.exp(s))), np.exp(s)),
            bounds=(-5, 6),
        )
        if not -4.9 < best.x < 5:
            return None
        theta = float(np.exp(best.x))
    coef = optimum(problem, coef, theta)
    mu = problem.means(coef)
    margin = mu.min() if problem.link == "identity" else 1 - mu.max() if name == "Log-binomial" else 1
    stationary = problem.newton_step(coef, theta)[1] < 1e-12 * problem.loss(mu, theta) < np.inf
    return Solved(name, problem, coef, theta=theta) if stationary and margin > 1e-3 else None
