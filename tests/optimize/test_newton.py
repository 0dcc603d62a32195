"""The optimizer on objectives that have nothing to do with regression."""

import numpy as np
import pytest

from kaiki.design.gram import Gram
from kaiki.design.shape import Partition
from kaiki.likelihoods.loss import Order
from kaiki.optimize.newton import Newton, Outcome
from kaiki.optimize.objective import Constrained, Objective, Point, Ridge, Traits
from kaiki.optimize.tolerances import EXACT, MAX_EVALUATIONS


class Function(Objective):
    """From f, its gradient and its Hessian."""

    def __init__(self, value, gradient, hessian, **traits):
        self.parts, self.traits, self.orders = (value, gradient, hessian), Traits(np.inf, 1.0, **traits), []

    def evaluate(self, parameters, order):
        self.orders.append(order)
        value, gradient, hessian = (part(parameters) for part in self.parts)
        size, nothing = len(parameters), np.empty(0, np.intp)
        curvature = Gram(
            Partition(nothing, np.arange(size)), np.empty(0), np.empty((size, 0)), hessian / 2, 1.0
        )
        return Point(parameters, value, -gradient / 2, order, None if order is Order.SCORE else curvature)


CENTRE = np.array([1.0, -2.0, 3.0])
SHAPE = np.array([[4.0, 1, 0], [1, 3, 1], [0, 1, 2]])


def bowl(**traits):
    """1 + (b - c)′A(b - c)."""
    return Function(
        lambda b: 1 + (b - CENTRE) @ SHAPE @ (b - CENTRE),
        lambda b: 2 * SHAPE @ (b - CENTRE),
        lambda b: 2 * SHAPE,
        **traits,
    )


def valley(**traits):
    """Σ cosh(b - c)."""
    return Function(
        lambda b: np.cosh(b - CENTRE).sum(),
        lambda b: np.sinh(b - CENTRE),
        lambda b: np.diag(np.cosh(b - CENTRE)),
        **traits,
    )


def least(objective, start=(0.0, 0.0, 0.0)):
    newton = Newton(objective, np.array(start), EXACT)
    assert newton.run() is Outcome.CONVERGED
    return newton.estimate


def test_a_quadratic_takes_one_step():
    assert least(objective := bowl()) == pytest.approx(CENTRE)
    assert len(objective.orders) <= 3  # the start, the step, and a fresh look at the end


def test_a_step_that_overshoots_is_shortened():
    """Plain Newton steps on √(1 + b²) go from b to -b³."""
    root = Function(
        lambda b: np.hypot(1, b[0]), lambda b: b / np.hypot(1, b), lambda b: np.diag(np.hypot(1, b) ** -3)
    )
    assert least(root, [30.0]) == pytest.approx([0], abs=1e-9)


def test_a_costly_curvature_is_reused_and_the_last_is_fresh():
    cheap, costly = valley(), valley(curvature_cost=20.0)
    assert least(cheap) == pytest.approx(CENTRE) == least(costly)
    measured = [[order for order in own.orders if order is not Order.SCORE] for own in (cheap, costly)]
    assert len(measured[1]) < len(measured[0])
    assert costly.orders[-1] is Order.EXPECTED


def test_a_ridge():
    assert least(Ridge(bowl(), np.full(3, 2.0))) == pytest.approx(
        np.linalg.solve(SHAPE + 2 * np.eye(3), SHAPE @ CENTRE)
    )


def test_a_constraint_and_an_inactive_parameter():
    assert least(Constrained(valley(), np.ones((1, 3)))) == pytest.approx(CENTRE - CENTRE.mean())
    assert least(valley(active=np.array([True, False, True]))) == pytest.approx([1, 0, 3])


def test_a_run_toward_infinity_is_seen_to_be_slow():
    falling = Function(lambda b: 1 + np.exp(b[0]), np.exp, lambda b: np.diag(np.exp(b)))
    newton = Newton(falling, np.zeros(1), EXACT)
    assert newton.run(until=lambda own: own.progress.is_slow) is Outcome.PAUSED
    assert len(falling.orders) < 8


def test_a_hopeless_search_is_given_up():
    noise = Function(lambda b: 1.0, lambda b: np.cos(1e9 * b + 1), lambda b: np.eye(1))
    assert Newton(noise, np.zeros(1), EXACT).run() is Outcome.FAILED
    assert len(noise.orders) <= MAX_EVALUATIONS + 64
