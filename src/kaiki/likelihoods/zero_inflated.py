"""Zero-inflated counts: some rows can only be 0, and the others are counts that may be 0 too."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kaiki.data.table import Array
from kaiki.likelihoods.family import TINY
from kaiki.likelihoods.likelihood import FAR, NEAR_A_LIMIT, Likelihood, Margin, Means
from kaiki.likelihoods.loss import Derivatives, Etas, Order, Totals
from kaiki.likelihoods.structure import Structure
from kaiki.likelihoods.two_part import TwoPart
from kaiki.messages import Message


class ZeroInflated(TwoPart):
    """P(y) = π 1(y = 0) + (1 - π) f(y), where the second formula is the logit of π."""

    option = "zero"
    structure = Structure.MIXED_WITH_ZERO
    random_starts, scouting_starts = 80, 8

    def __init__(self, count: Likelihood, formula: str) -> None:
        super().__init__(count, formula)
        self.title = (
            Message("Zero-inflated Poisson regression")
            if self.name == "poisson"
            else Message("Zero-inflated negative binomial regression")
        )

    def start(self, totals: Totals) -> list[float]:
        return [float(np.log(totals.y_mean / 0.73)), -1.0, *self.count.start(totals)[1:]]

    def derivatives(self, y: Array, etas: Etas, order: Order) -> Derivatives:
        """With w = P(structural | y) and the count part's scores u, the scores are (1 - w)u and w - π.

        The information is what it would be if w were known, less w(1 - w)aa′ with a = (u, -1).
        """
        deviance, counted, known = self.counts(y, etas, order)
        second, is_zero = self.second_part(etas), y < 0.5
        as_zero = deviance * is_zero
        structural, drawn = second.value * is_zero, second.complement * np.exp(as_zero / -2)
        chance = structural + drawn
        w, rest = structural / chance, drawn / chance
        deviance = deviance - as_zero - 2 * np.log(chance)
        scores = [
            rest * counted[0],
            w * second.complement - rest * second.value,
            *(rest * u for u in counted[1:]),
        ]
        if order is Order.SCORE:
            return Derivatives(deviance, scores, {})
        if order is Order.EXPECTED:
            return Derivatives(deviance, scores, self._expected(etas, counted, ~is_zero))
        u = dict(zip(self.places, counted, strict=True))
        information = {(k, m): rest * known[k, m] - w * u[k] * scores[m] for k, m in self.pairs}
        information |= {(min(k, 1), max(k, 1)): w * scores[k] for k in self.places}
        return Derivatives(deviance, scores, information | {(1, 1): second.slope - w * rest})

    def _expected(self, etas: Etas, counted: Sequence[Array], is_positive: Array) -> dict[Any, Array]:
        """That of whether y > 0, which is aa′P/(1 - P) for a = ∇ log P, and that of a positive count."""
        zero, second = self.at_zero(etas), self.second_part(etas)
        odds = second.complement * zero.complement / (second.value + second.complement * zero.chance + TINY)
        a = {k: -zero.odds * own for k, own in zero.scores.items()} | {1: -second.value}
        truncated = [own - a[k] for k, own in zip(self.places, counted, strict=True)]
        own = self.truncated_information(zero, truncated, is_positive)
        return {(k, m): odds * a[k] * a[m] + own.get((k, m), 0.0) for k in a for m in a if k <= m}

    def factor(self, etas: Etas) -> Array:
        return np.asarray(1 / (1 + np.exp(etas[1])))

    def means(self, etas: Etas) -> Means:
        (mean,) = self.predict(etas)
        return Means([mean], [[mean, -mean * self.second_part(etas).value, *(0.0 for _ in self.extra)]])

    def edge_sums(self, y: Array, etas: Etas) -> Sequence[Array]:
        assert self.edge
        second, zero = self.second_part(etas), self.edge.at_zero(etas)
        drawn = second.complement * zero.chance
        rest = np.where(y < 0.5, drawn / (second.value + drawn), 1.0)
        return [np.where(rest > 0, rest * own, 0.0) for own in self.count.edge_sums(y, etas[:1])]

    def draw_targets(
        self, y: Array, typical: list[float], count: int, random: np.random.Generator
    ) -> list[Array]:
        """Each start takes the zeros for structural, or for small counts, to its own degree.

        Most leave the count part alone, since it is the zero part that has several optima. Some of those
        are nearly a step, so the targets for it range from mild to extreme.
        """
        degree, size = random.uniform(0, 1, (count, 1)), 15 ** random.uniform(0, 1, (count, 1))
        structural = (y < 0.5) & (random.uniform(0, 1, (count, len(y))) < degree)
        counts = np.where(structural, typical[0], np.log(y + 0.3))
        counts[np.arange(count) % 5 > 0] = np.nan
        return [counts, np.where(structural, size, -size)]

    def fitted_by_a_step(self, y: Array) -> tuple[int, Array]:
        return 1, y < 0.5

    def margins(self, y: Array, etas: Etas) -> list[Margin]:
        """π may go to 0 in any row. A zero may become certain through either part, or surely structural."""
        second, zero, is_zero = self.second_part(etas), self.at_zero(etas), y < 0.5
        positive = second.complement * zero.complement
        certain = is_zero & (positive < NEAR_A_LIMIT) & (second.value >= NEAR_A_LIMIT)
        either, others, rising = 1.0 * certain, 1.0 * ~certain, zero.chance < 0.5
        count_gap = np.where(is_zero, np.minimum(zero.chance, zero.complement), np.inf)
        return [
            Margin({0: -either, 1: either}, positive),
            Margin({1: -others}, second.value),
            Margin({0: np.where(rising, others, -others)}, count_gap),
            *(Margin({k: others}, np.full(len(y), np.inf)) for k in self.places[1:]),
        ]

    def at_limit(self, etas: Etas, moves: Etas, slack: Array) -> list[Any]:
        count, second = (np.sign(move) * (np.abs(move) > slack) for move in moves[:2])
        is_moved = (count < 0) | ((count > 0) & (second <= 0))
        return [
            np.where(is_moved, count * FAR, etas[0]),
            np.where(second != 0, second * FAR, etas[1]),
            *etas[2:],
        ]

    def is_simpler_at(self, etas: Etas) -> Array:
        return np.asarray((etas[1] <= -FAR) & (etas[0] > -FAR))
