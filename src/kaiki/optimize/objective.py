"""What is minimized, and the objectives that wrap another."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from kaiki.data.sums import Extent
from kaiki.data.table import Array
from kaiki.design.gram import Gram
from kaiki.likelihoods.loss import Order
from kaiki.linalg.factorization import Factorization


@dataclass(slots=True)
class Point:
    """An objective's value f, its score -½∇f and perhaps its curvature ½∇²f.

    f is inf where the point is not valid, and NaN where only a rough score was asked for.
    """

    parameters: Array
    value: float
    score: Array
    order: Order
    curvature: Gram | None = None
    #: What the same pass has seen: Pearson's χ², and the least and greatest η.
    pearson: float = np.nan
    eta_range: tuple[float, float] = (np.nan, np.nan)
    #: Bounds on each parameter's column, if it has looked at them.
    columns: Extent | None = None
    #: What rounding has cost a curvature that was summed in float32, as a share of its diagonal.
    curvature_error: float = 0.0


@dataclass(frozen=True)
class Traits:
    """What an optimizer must know of an objective besides its values."""

    #: The most of the value that counts as noise, such as one unit a row. Steps are judged against that.
    most_noise: float
    #: The size against which the value is rounded.
    rounding_scale: float
    #: How many more evaluations' worth of time a curvature costs; 0 if it is as good as free.
    curvature_cost: float = 0.0
    #: Whether the curvature leaves out a part of the objective, which BFGS must then make up for.
    curvature_is_partial: bool = False
    #: The parameters that may move; None for all.
    active: Array | None = None
    #: The information that a search's last point must have, if it is asked for any.
    final_order: Order = Order.EXPECTED
    #: The rough evaluations that it has, and that are cheaper than exact ones.
    rough_orders: tuple[Order, ...] = ()


class Objective(ABC):
    """A function of the parameters on the scale of a deviance."""

    traits: Traits

    @abstractmethod
    def evaluate(self, parameters: Array, order: Order) -> Point: ...

    def direction(self, factorization: Factorization, score: Array) -> Array:
        """Newton's step H⁻¹g."""
        return factorization.solve(score)

    def temper(self, point: Point, step: Array) -> Array:
        """A step that is likelier to be taken whole, where the objective is known not to be quadratic."""
        return step

    def reach(self, step: Array) -> float:
        """About the share by which a step can change any curvature; inf unless that may end a search."""
        return np.inf


class Ridge(Objective):
    """Adds Σ λⱼ bⱼ²."""

    def __init__(self, inner: Objective, strengths: Array) -> None:
        self.inner, self.strengths, self.traits = inner, strengths, inner.traits

    def evaluate(self, parameters: Array, order: Order) -> Point:
        return self.added_to(self.inner.evaluate(parameters, order))

    def added_to(self, point: Point) -> Point:
        """From the inner objective's point."""
        pull = self.strengths * (parameters := point.parameters)
        curvature = point.curvature and point.curvature.plus_diagonal(self.strengths)
        return replace(
            point, value=point.value + pull @ parameters, score=point.score - pull, curvature=curvature
        )

    def temper(self, point: Point, step: Array) -> Array:
        return self.inner.temper(point, step)


class Constrained(Objective):
    """Keeps Cb as it starts, for linear combinations in the rows of C."""

    def __init__(self, inner: Objective, combinations: Array) -> None:
        self.inner, self.combinations, self.traits = inner, combinations, inner.traits

    def evaluate(self, parameters: Array, order: Order) -> Point:
        return self.inner.evaluate(parameters, order)

    def direction(self, factorization: Factorization, score: Array) -> Array:
        step = factorization.solve(score)
        return np.asarray(step - self.cheapest_move(factorization, self.combinations @ step))

    def cheapest_move(self, factorization: Factorization, change: Array) -> Array:
        """H⁻¹C′(CH⁻¹C′)⁻¹d, which changes Cb by d at the least cost if the objective is quadratic."""
        pulls = np.array([factorization.solve(row) for row in self.combinations])
        inner = pulls @ self.combinations.T
        return np.asarray((change / inner[0] if len(inner) == 1 else np.linalg.solve(inner, change)) @ pulls)
