"""Penalties: each wraps the deviance in another objective."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.design.rows import Rows
from kaiki.errors import KaikiError
from kaiki.estimation.deviance import Deviance
from kaiki.estimation.problem import Problem
from kaiki.likelihoods.likelihood import Likelihood
from kaiki.likelihoods.loss import Order
from kaiki.linalg.covariance import Covariance
from kaiki.linalg.factorization import factorize
from kaiki.messages import Message
from kaiki.optimize.objective import Objective, Point
from kaiki.optimize.tolerances import Tolerance

if TYPE_CHECKING:
    from kaiki.estimation.solution import Solution


class Penalty(ABC):
    """Tests and profile intervals of a penalized fit compare values of its objective."""

    #: What `method=` takes for it.
    name: str
    #: For a summary, and for a cell of a table.
    title: Message
    label: str
    #: Whether its estimates have standard errors, and its objective gives tests.
    has_tests = True

    @property
    def options(self) -> dict[str, object]:
        """The arguments of `glm` that ask for it."""
        return {"method": self.name}

    def maximize(self, rows: Rows, problem: Problem, tolerance: Tolerance) -> "Solution":
        """By Newton's method on what `wrap` gives."""
        from kaiki.estimation.penalized import maximize_penalized

        return maximize_penalized(rows, problem, self, tolerance)

    @abstractmethod
    def wrap(self, deviance: Deviance) -> Objective:
        """The penalized deviance. It refuses a likelihood that it does not suit."""


class Firth(Penalty):
    """Maximizes ℓ + ½ log |X′WX|, which is finite even under separation."""

    name, label = "firth", "Firth"
    title = Message("Firth's penalized likelihood")

    def wrap(self, deviance: Deviance) -> Objective:
        _require_jeffreys_prior(deviance.problem.likelihood)
        return _JeffreysPenalized(deviance)


PENALTIES: dict[str, Penalty] = {penalty.name: penalty for penalty in (Firth(),)}


class _JeffreysPenalized(Objective):
    """The penalty adds ½ Σ hᵢ (d log wᵢ/dη) xᵢ to the score. X′WX stands in for the curvature."""

    def __init__(self, deviance: Deviance) -> None:
        self.deviance, self.traits = (
            deviance,
            replace(deviance.traits, curvature_is_partial=True, rough_orders=()),
        )

    def evaluate(self, parameters: Array, order: Order) -> Point:
        point = self.deviance.evaluate(parameters, Order.EXPECTED)
        if not (factorization := point.curvature and factorize(point.curvature, self.traits.active)):
            return replace(point, value=np.inf, curvature=None)
        task = partial(_adjustment, self.deviance.problem, parameters, factorization.inverse())
        score = point.score + self.deviance.rows.sum(task)
        return replace(point, value=point.value - factorization.log_det(), score=score)

    def temper(self, point: Point, step: Array) -> Array:
        return self.deviance.temper(point, step)


def _adjustment(problem: Problem, parameters: Array, inverse: Covariance, frame: Frame) -> Array:
    stack, (eta,), information = problem.informations(frame, parameters)
    leverage = inverse.leverages(stack, information)
    slope = problem.likelihood.log_information_slope(eta)
    return stack.transpose_times([np.where(leverage > 0, 0.5 * leverage * slope, 0.0)])


def _require_jeffreys_prior(likelihood: Likelihood) -> None:
    if not likelihood.has_jeffreys_prior:
        raise KaikiError(
            'method="firth" is for the binomial family with the logit, probit, cloglog or cauchit link, '
            "and the Poisson family with the log link."
        )
