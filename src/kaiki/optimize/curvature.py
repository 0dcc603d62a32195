"""The curvature that a step rests on: the last one measured, corrected by BFGS while that is cheaper."""

from math import inf, log

from kaiki.data.table import Array
from kaiki.likelihoods.loss import Order
from kaiki.linalg.factorization import Factorization, factorize, factorize_anyway
from kaiki.optimize.objective import Objective, Point
from kaiki.optimize.tolerances import ROUGH_DECREMENT, Progress

# How many of the last steps correct a curvature that is stale, and one that is fresh but partial.
_MEMORY, _MEMORY_WHEN_FRESH = 11, 3
# A curvature that costs at most this share of an evaluation is measured rather than borrowed.
_CHEAP = 0.5
# A step that leaves more than this share of the decrement says little of how many more are needed.
_SLOWEST_RATE = 0.6


class Curvature:
    """H, with L-BFGS updates for the steps since it was measured. It may be borrowed from another search."""

    def __init__(self, objective: Objective, borrowed: Factorization | None) -> None:
        self._objective, self._traits = objective, objective.traits
        self._updates: list[tuple[Array, Array, float]] = []
        is_reused = borrowed and self._traits.curvature_cost > _CHEAP * bool(self._traits.rough_orders)
        orders = (
            (Order.ROUGH_SCORE, Order.SCORE)
            if is_reused
            else (Order.ROUGH_CURVATURE, self._traits.final_order)
        )
        self.first_order = orders[orders[0] not in self._traits.rough_orders]
        if borrowed:
            self.factorization = borrowed

    def solve(self, score: Array) -> Array:
        """H⁻¹g, by the two-loop recursion."""
        shares = []
        for move, change, product in reversed(self._updates):
            shares.append(move.dot(score) / product)
            score = score - shares[-1] * change
        step = self._objective.direction(self.factorization, score)
        for (move, change, product), share in zip(self._updates, reversed(shares), strict=True):
            step = step + (share - change.dot(step) / product) * move
        return step

    def update(self, start: Point, end: Point) -> None:
        """Learn from the change of the score along a step."""
        if not end.curvature or self._traits.curvature_is_partial:
            move, change = end.parameters - start.parameters, start.score - end.score
            if (product := float(move.dot(change))) > 0:
                self._updates = [*self._updates, (move, change, product)][-_MEMORY:]

    def adopt(self, point: Point) -> Point:
        """Use the point's curvature, if it has one. Returns the point, perhaps evaluated again."""
        if not point.curvature:
            return point
        factorization = factorize(point.curvature, self._traits.active)
        if factorization is None and point.order is Order.OBSERVED:
            # Far from the optimum the observed information can be indefinite. The expected cannot.
            return self.adopt(self._objective.evaluate(point.parameters, Order.EXPECTED))
        self.factorization = factorization or factorize_anyway(point.curvature, self._traits.active)
        self._updates = self._updates[-_MEMORY_WHEN_FRESH:] if self._traits.curvature_is_partial else []
        return point

    def next_order(self, point: Point, decrement: float, reach: float, progress: Progress) -> Order:
        """What to evaluate at the next point, judged by the decrement that is expected there.

        A step with some `reach` changes the curvature by up to that share, and leaves half as much of itself.
        """
        cost, goal, finish = self._traits.curvature_cost, progress.goal, progress.needs_information
        size, rate = progress.size + 1e-300, decrement / progress.last_decrement
        if point.curvature:
            rate = rate * rate if progress.last_was_measured else 2 * decrement / size
            rate = max(rate, (reach / 2) ** 2) if reach < inf else rate
        elif progress.last_decrement == inf:
            # A borrowed curvature is about as far off as the start that came with it.
            two_from_the_end = (2 * (decrement / size) ** 2) ** 2 * size <= goal
            if cost <= _CHEAP or (two_from_the_end and finish and not self._traits.rough_orders):
                return self._roughest(Order.ROUGH_CURVATURE, Order.OBSERVED, decrement**2 / size, progress)
            return self._roughest(Order.ROUGH_SCORE, Order.SCORE, decrement**2 / size, progress)
        if decrement * rate <= goal and progress.tolerance.resolution is None:
            return self._traits.final_order if finish else Order.SCORE if cost else Order.OBSERVED
        steps_without = (
            log(goal / decrement) / log(rate) if 0 < rate < _SLOWEST_RATE and 0 < goal < decrement else inf
        )
        if 0 < cost <= _CHEAP and steps_without < 3 and finish:
            return Order.OBSERVED  # it may well be the last
        if cost and steps_without <= min(cost + 2, 4 * cost):
            return self._roughest(Order.ROUGH_SCORE, Order.SCORE, decrement * rate, progress)
        return self._roughest(Order.ROUGH_CURVATURE, Order.OBSERVED, decrement * min(rate, 1), progress)

    def _roughest(self, rough: Order, exact: Order, expected: float, progress: Progress) -> Order:
        """A rough one will do while the decrement that is `expected` stands out from its errors."""
        is_clear = expected > ROUGH_DECREMENT * self._traits.rounding_scale and progress.has_fallen
        return rough if is_clear and rough in self._traits.rough_orders else exact
