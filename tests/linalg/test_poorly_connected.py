"""Absorbed effects whose groups are poorly connected converge, or are refused."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kaiki as kk
from kaiki.linalg import conjugate_gradients


def chain(count, reach=1):
    firms = np.tile(np.arange(count - reach), reach)
    return firms, firms + np.arange(1, reach + 1).repeat(count - reach)


def grid(side):
    firms = np.arange(side * side).reshape(side, side)
    return np.append(firms[1:], firms[:, 1:]), np.append(firms[:-1], firms[:, :-1])


def core_with_tails(core, length):
    tails = np.column_stack([np.arange(3), core + np.arange(3 * length).reshape(3, length)])
    first, second = np.arange(core).repeat(4), np.random.default_rng(0).integers(0, core, 4 * core)
    return np.append(first, tails[:, :-1]), np.append(second, tails[:, 1:])


def movers(first, second):
    """Two workers for each link, with a row at each end, and what x and y are apart from the effects.

    Those parts sum to 0 for every worker and every firm, so no effect explains any of them.
    """
    random, signs = np.random.default_rng(1), np.array([1, -1, -1, 1])
    firm, worker = np.transpose([first, second] * 2).ravel(), np.arange(2 * len(first)).repeat(2)
    own = random.normal(size=(2, len(first))).repeat(4, axis=1) * np.tile(signs, len(first))
    effects = random.normal(size=(2, firm.max() + 1)).cumsum(axis=1)[:, firm] + np.sin(worker)
    x, y = own + effects
    return {"worker": worker, "firm": firm, "x": x, "y": y}, *own


@pytest.mark.parametrize(
    "links",
    [chain(50_000), chain(4000, 3), grid(60), core_with_tails(2000, 1500)],
    ids=["chain", "band", "grid", "tails"],
)
def test_the_exact_answer(links):
    data, x, y = movers(*links)
    fit, slope = kk.lm("y ~ x | worker + firm", data), x @ y / (x @ x)
    assert fit.df_residual == len(x) // 2 - data["firm"].max() - 1
    assert_allclose(fit.coef["x"], slope, atol=1e-9)
    assert_allclose(fit.se["x"] ** 2, np.square(y - slope * x).sum() / fit.df_residual / (x @ x), 1e-8)
    assert_allclose(fit.residuals(), y - slope * x, atol=1e-5)


@pytest.mark.parametrize("limit", ["_MOST_ENTRIES", "_CHAIN_DEGREE"])
def test_an_unfinished_solution_is_refused(limit, monkeypatch):
    monkeypatch.setattr(conjugate_gradients, limit, 0)
    monkeypatch.setattr(conjugate_gradients, "_MOST_ITERATIONS", 200)
    with pytest.raises(kk.KaikiError, match="too poorly connected"):
        kk.lm("y ~ x | worker + firm", movers(*chain(2000))[0])
