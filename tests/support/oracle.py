"""Textbook computations on a dense matrix, which share no code with Kaiki."""

import warnings
from fractions import Fraction

import numpy as np
import pandas as pd
from scipy import optimize, special

import kaiki as kk


def values(named):
    return np.array(list(named.values()))


def quietly(fit, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", kk.KaikiWarning)
        return fit(*arguments, **options)


def codes(fit):
    return [note.code for note in fit.notes]


class CubeRoot(kk.Link):
    def link(self, mu):
        return np.cbrt(mu)

    def inverse(self, eta):
        return eta**3

    def derivative(self, eta):
        return 3 * eta**2


def assert_as_promised(estimates, errors, true_estimates, true_errors):
    """On large data: within 1e-6 of a standard error from the optimum, with that error right to 1e-6."""
    np.testing.assert_allclose((estimates - true_estimates) / true_errors, 0, atol=1e-6)
    np.testing.assert_allclose(errors, true_errors, rtol=1e-6)


def survey(rows=300, seed=0, levels=4):
    """Predictors of each kind, and a response for each family."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "x": random.normal(size=rows),
            "z": random.uniform(1, 4, rows),
            "a": random.choice(["p", "q", "r"], rows),
            "g": pd.Categorical(random.permutation(np.arange(rows) % levels)),
            "w": random.integers(1, 4, rows),
        }
    )
    eta = 0.5 * frame.x - 0.2 * frame.z + 0.4 * (frame.a == "q") + 0.6
    return frame.assign(
        normal=eta + random.normal(size=rows),
        binary=random.binomial(1, special.expit(eta)),
        count=random.negative_binomial(3, 3 / (3 + 3 * np.exp(eta))),
        amount=random.gamma(4, np.exp(eta) / 4),
    )


def dummies(column):
    return pd.get_dummies(column, drop_first=True, dtype=float).to_numpy()


def canonical_fit(matrix, y, family, offset=0.0):
    """Coefficients and standard errors by plain Newton steps, for logistic or Poisson regression."""
    y, offset, beta = np.asarray(y), np.asarray(offset), np.zeros(matrix.shape[1])
    beta[0] = np.log(y.mean()) if family == "poisson" else 0
    for _ in range(50):
        eta = matrix @ beta + offset
        mu = np.exp(eta) if family == "poisson" else special.expit(eta)
        information = (matrix.T * (mu if family == "poisson" else mu * (1 - mu))) @ matrix
        step = np.linalg.solve(information, matrix.T @ (y - mu))
        beta += step / max((matrix @ step).max(where=mu > 1e-9, initial=2) / 2, 1)
        if np.abs(step).max() < 1e-12:
            break
    return beta, np.sqrt(np.diag(np.linalg.inv(information)))


def exact_least_squares(matrix, y):
    """Coefficients and standard errors in rational arithmetic."""
    x = np.array([[Fraction(cell) for cell in row] for row in np.asarray(matrix, float).tolist()])
    y = np.array([Fraction(cell) for cell in np.asarray(y, float).tolist()])
    rows, width = x.shape
    work = np.hstack([x.T @ x, np.eye(width, dtype=int).astype(object)])
    for column in range(width):
        work[column] = work[column] / work[column, column]
        for other in set(range(width)) - {column}:
            work[other] = work[other] - work[other, column] * work[column]
    beta = work[:, width:] @ (x.T @ y)
    variance = ((y - x @ beta) ** 2).sum() / (rows - width)
    return beta.astype(float), np.sqrt((variance * work[:, width:].diagonal()).astype(float))


def separation(matrix, y, counts=False):
    """The separated rows, and each coefficient's limit (0 if it is finite), by linear programs
    on all rows.
    """
    signs = np.where(y == 0, -1.0, 0.0 if counts else 1.0)
    free, (rows, width) = signs != 0, matrix.shape
    signed, fixed = (matrix * signs[:, None])[free], matrix[~free]
    moved = np.zeros(rows, bool)
    if free.any():
        result = optimize.linprog(
            np.append(np.zeros(width), -np.ones(len(signed))),
            np.hstack([-signed, np.eye(len(signed))]),
            np.zeros(len(signed)),
            np.hstack([fixed, np.zeros((len(fixed), len(signed)))]),
            np.zeros(len(fixed)),
            [(None, None)] * width + [(0, 1)] * len(signed),
        )
        moved[free] = result.x[width:] > 0.5

    def can(sign, column):
        cost = -sign * np.eye(width)[column]
        return (
            optimize.linprog(cost, -signed, np.zeros(len(signed)), fixed, np.zeros(len(fixed)), (-1, 1)).fun
            < -1e-9
        )

    limit = {(False, False): 0.0, (True, False): np.inf, (False, True): -np.inf, (True, True): np.nan}
    return moved, np.array([limit[can(1, column), can(-1, column)] for column in range(width)])
