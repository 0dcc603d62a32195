"""Hurdle counts: whether the count is above 0, and if so how large it is."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kaiki.data.table import Array
from kaiki.likelihoods.likelihood import FAR, Distribution, Likelihood, Margin, Means
from kaiki.likelihoods.loss import Derivatives, Etas, Order, Totals
from kaiki.likelihoods.structure import Structure
from kaiki.likelihoods.two_part import LEAST_ETA, TwoPart
from kaiki.messages import Message

# As θ and μ go to 0 together, the positive counts become a logarithmic series. This log θ is as good as that.
_LEAST_LOG_THETA = -35.0
# 1 - f₀ must keep some digits beside 1 for the distribution's tail to be found from it.
_LEAST_FOR_A_TAIL = -12.0
_CERTAINLY_ONE = -20.0


class Hurdle(TwoPart):
    """P(0) = 1 - q, and P(y) = q f(y)/(1 - f₀) above it, where the second formula is the logit of q."""

    option = "hurdle"
    structure = Structure.SPLIT_AT_ZERO
    random_starts = 0

    def __init__(self, count: Likelihood, formula: str) -> None:
        super().__init__(count, formula)
        self.is_convex = self.is_poisson
        self.title = (
            Message("Hurdle Poisson regression")
            if self.name == "poisson"
            else Message("Hurdle negative binomial regression")
        )

    def start(self, totals: Totals) -> list[float]:
        return [float(np.log(totals.y_mean + 0.5)), 0.0, *self.count.start(totals)[1:]]

    def bears_on(self, formula: int, y: Array) -> Array | None:
        return None if formula else y > 0.5

    def derivatives(self, y: Array, etas: Etas, order: Order) -> Derivatives:
        """With the score u₀ and the information J₀ of log f₀, and r = f₀/(1 - f₀), truncation adds
        ru₀ to the count part's score, and rJ₀ - r(1 + r)u₀u₀′ to its information.
        """
        is_positive, matters, second = y > 0.5, _is_counted(y, etas), self.second_part(etas)
        etas = [etas[0] * matters, *etas[1:]]  # the other rows' η may be absurd
        (deviance, counted, known), zero = self.counts(y, etas, order), self.at_zero(etas, order)
        chance = np.where(is_positive, second.value, second.complement)
        deviance = (deviance + 2 * np.log(zero.complement)) * matters - 2 * np.log(chance)
        pulls = {k: zero.odds * own for k, own in zero.scores.items()}
        first, *others = ((own + pulls[k]) * matters for k, own in zip(self.places, counted, strict=True))
        scores = [first, np.where(is_positive, second.complement, -second.value), *others]
        if order is Order.SCORE:
            return Derivatives(deviance, scores, {})
        if order is Order.EXPECTED:
            information = self.truncated_information(zero, [first, *others], matters)
        else:
            information = {
                (k, m): (
                    known[k, m] + zero.odds * zero.information[k, m] - pulls[k] * (zero.scores[m] + pulls[m])
                )
                * matters
                for k, m in self.pairs
            }
        return Derivatives(deviance, scores, information | {(1, 1): second.slope})

    def factor(self, etas: Etas) -> Array:
        return np.asarray(self.second_part(etas).value / self.at_zero(etas).complement)

    def predict(self, etas: Etas) -> Sequence[Array]:
        return super().predict([np.maximum(etas[0], LEAST_ETA), *etas[1:]])

    def means(self, etas: Etas) -> Means:
        (mean,), zero = self.predict(etas), self.at_zero(etas)
        first, *others = (mean * ((k == 0) + zero.odds * own) for k, own in zero.scores.items())
        rest = self.second_part(etas).complement * (etas[1] < FAR)
        return Means([mean], [[first * (etas[0] > LEAST_ETA), mean * rest, *others]])

    def distribution(self, etas: Etas, dispersion: Any, trials: Any) -> Distribution:
        lift = max(_LEAST_FOR_A_TAIL - _log_of_small_theta(etas), 0.0)
        count = np.maximum(etas[0] + lift, _LEAST_FOR_A_TAIL + (_log_of_small_theta(etas) + lift))
        return super().distribution([count, etas[1], *(own + lift for own in etas[2:])], dispersion, trials)

    def edge_sums(self, y: Array, etas: Etas) -> Sequence[Array]:
        assert self.edge
        matters = _is_counted(y, etas)
        eta = np.where(matters, etas[0], 0.0)
        excess, squares = self.count.edge_sums(y, [eta])
        return (excess + self.edge.at_zero([eta, etas[1]]).odds * squares) * matters, squares * matters

    def margins(self, y: Array, etas: Etas) -> list[Margin]:
        """Either side of the hurdle may become certain, and so may a count of 1. θ may go to 0 with μ."""
        positive, second = 1.0 * (y > 0.5), self.second_part(etas)
        mu, theta = np.exp(etas[0]), np.exp(etas[2]) if self.extra else np.inf
        above_one = np.where(y < 1.5, mu + mu / theta, np.inf)
        margins = [
            Margin({1: 2 * positive - 1}, np.where(positive, second.complement, second.value)),
            Margin({0: -positive} | dict.fromkeys(self.places[1:], positive), above_one),
        ]
        return margins + [Margin({k: -positive}, np.full(len(y), theta)) for k in self.places[1:]]

    def at_limit(self, etas: Etas, moves: Etas, slack: Array) -> list[Any]:
        count, count_move, extra = etas[0], moves[0], list(etas[2:])
        if extra and moves[2] < -slack.max():
            count, count_move, extra = (
                count + _LEAST_LOG_THETA - etas[2],
                moves[0] - moves[2],
                [_LEAST_LOG_THETA],
            )
        pairs = (count, count_move), (etas[1], moves[1])
        return [*(np.where(np.abs(move) > slack, np.sign(move) * FAR, own) for own, move in pairs), *extra]


def _is_counted(y: Array, etas: Etas) -> Array:
    """The positive counts, but for a 1 that is so certain that its derivatives are only rounding error."""
    return np.asarray(y > 0.5 + (etas[0] < _CERTAINLY_ONE + _log_of_small_theta(etas)))


def _log_of_small_theta(etas: Etas) -> float:
    """log θ where θ is estimated and below 1, else 0."""
    return min(float(np.max(etas[2])), 0.0) if len(etas) > 2 else 0.0
