"""Hunt for fits with several optima on which Kaiki misses the best. It prints the table of docs/accuracy.md.

The reference is Fisher scoring from hundreds of starts at once, each the exact fit to a few rows.
"""

import argparse
import warnings
from collections import Counter

import numpy as np
from scipy import special

import kaiki as kk
from validation.likelihood import MEANS, SLOPES, Problem, unit_deviance, variance

KINDS = [
    ("gamma", "identity"),
    ("gamma", "sqrt"),
    ("inverse_gaussian", "log"),
    ("inverse_gaussian", "identity"),
    ("gaussian", "log"),
    ("binomial", "cauchit"),
    ("negbin", "log"),
]
LINKS = {"identity": np.positive, "sqrt": np.sqrt, "log": np.log}
STARTS = 400


def draw(rng: np.random.Generator, family: str, link: str) -> Problem:
    """Few rows, heavy-tailed columns, and a response that is skewed or has outliers."""
    rows, width = rng.choice([7, 12, 20, 40, 80]), rng.integers(1, 4)
    x = rng.standard_t(rng.choice([2, 5]), (rows + width, width))
    eta = np.clip(x @ rng.normal(0, 1, width), -6, 6)
    if family == "binomial":
        y = rng.binomial(1, MEANS[link](eta * rng.choice([1, 5])))
    else:
        mean = np.exp(eta) if link == "log" else MEANS[link](eta - eta.min() + 0.3)
        shape = rng.choice([0.3, 1, 3, 30])
        y = rng.gamma(shape, mean / shape) + 1e-4
        y = rng.poisson(y * rng.choice([1, 10])) if family == "negbin" else y
    ones = np.ones(len(y))
    return Problem(family, link, np.column_stack([ones, x]), y.astype(float), ones, 0 * ones)


def optima(rng: np.random.Generator, problem: Problem) -> np.ndarray:
    """The loss at the end of each search, in order. For the negative binomial, θ lies on a grid."""
    x, y, link = problem.x, problem.y, problem.link
    subsets = rng.random((STARTS, len(y))).argsort(axis=1)[:, : x.shape[1]]
    if link in LINKS:
        targets, centre = (
            LINKS[link](np.maximum(y, 0.1 * (problem.family == "negbin")))[subsets],
            LINKS[link](y.mean()),
        )
    else:
        targets, centre = (2 * y - 1)[subsets] * 10 ** rng.uniform(-1, 2, subsets.shape), 0.0
    coef = (np.linalg.pinv(x[subsets]) @ targets[..., None])[..., 0]
    theta = np.geomspace(0.02, 2e4, STARTS)[:, None] if problem.family == "negbin" else np.inf

    def loss(coef: np.ndarray) -> np.ndarray:
        mu = MEANS[link](coef @ x.T)
        if problem.family == "negbin":
            ways = special.gammaln(y + theta) - special.gammaln(theta) - special.xlogy(y, y) + y
            rows = -2 * (ways - theta * np.log1p(mu / theta) + special.xlogy(y, mu / (mu + theta)))
        else:
            rows = unit_deviance(problem.family, y, mu)
        return np.nan_to_num(rows.sum(axis=1), nan=np.inf)

    for _ in range(60):
        invalid = ~(loss(coef) < 1e300)
        coef[invalid] = 0.8 * coef[invalid] + 0.2 * centre * np.eye(x.shape[1])[0]
    current, length = loss(coef), np.ones(STARTS)
    for _ in range(150):
        eta = coef @ x.T
        mu, slope = MEANS[link](eta), SLOPES[link](eta)
        ratio = slope / variance(problem.family, mu, theta)
        information = np.nan_to_num((x.T * (ratio * slope)[:, None]) @ x).clip(-1e100, 1e100)
        information += (1e-12 * information + 1e-200) * np.eye(x.shape[1])
        step = np.linalg.solve(information, np.nan_to_num((ratio * (y - mu)) @ x)[..., None])[..., 0]
        trial = loss(coef + length[:, None] * step)
        better = trial < current
        coef[better], current[better] = (coef + length[:, None] * step)[better], trial[better]
        length = np.where(better, np.minimum(2 * length, 4), length / 4)
    return np.sort(current)


def kaiki_loss(problem: Problem, copies: int) -> float | None:
    """None if the fit is refused."""
    data = {f"x{j}": np.tile(column, copies) for j, column in enumerate(problem.x.T[1:])}
    try:
        fit = kk.glm("y ~ .", data | {"y": np.tile(problem.y, copies)}, problem.family, link=problem.link)
    except kk.KaikiError:
        return None
    return problem.loss(fit.fitted[: len(problem.y)], fit.theta if problem.family == "negbin" else np.inf)


def main() -> None:
    """Print a row for each kind, and a line for each fit that is missed or refused."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--each", type=int, default=300, help="fits of each kind")
    parser.add_argument("--copies", type=int, default=1, help="how many times each row is repeated")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| family, link | fits | best reached | missed | refused |\n|---|--:|--:|--:|--:|")
    for kind, (family, link) in enumerate(KINDS):
        tally: Counter[str] = Counter()
        for number in range(options.each):
            rng = np.random.default_rng([options.seed, kind, number])
            problem = draw(rng, family, link)
            if problem.separated_rows().any():
                continue
            best, found = optima(rng, problem)[0], kaiki_loss(problem, options.copies)
            verdict = (
                "refused" if found is None else "reached" if found <= best * (1 + 1e-6) + 1e-7 else "missed"
            )
            tally[verdict] += 1
            if verdict != "reached":
                print(f"  {verdict}: {family}/{link} {number}, {problem.x.shape}: {found} against {best}")
        counts = " | ".join(str(tally[verdict]) for verdict in ("reached", "missed", "refused"))
        print(f"| {family}, {link} | {tally.total()} | {counts} |")


if __name__ == "__main__":
    main()
