"""Multinomial logistic regression: a choice among categories that have no order."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kaiki.data.table import Array
from kaiki.likelihoods.categorical import Categorical
from kaiki.likelihoods.likelihood import FAR, Margin, Means
from kaiki.likelihoods.links import Link
from kaiki.likelihoods.loss import Derivatives, Etas, Order, Totals
from kaiki.likelihoods.structure import Structure
from kaiki.messages import Message

# Up to this η, nothing need be taken off before exp().
_MODERATE = 30.0


class Multinomial(Categorical):
    """log(pₖ/p₀) = ηₖ for each category but the first."""

    name = "multinomial"
    structure = Structure.AGAINST_BASELINE
    title = Message("Multinomial logistic regression")

    def __init__(self, link: Link | None, categories: Sequence[Any] = ()) -> None:
        super().__init__(link, categories)
        self.prefixes = tuple(self.names[1:])
        self.formulas = (0,) * len(self.prefixes)

    def start(self, totals: Totals) -> list[float]:
        return [float(np.log(share / totals.shares[0])) for share in totals.shares[1:]]

    def derivatives(self, y: Array, etas: Etas, order: Order) -> Derivatives:
        """The score is 1(y = k) - pₖ, and the information pₖ(1(k = l) - pₗ)."""
        lowered, p, total = _softmax(etas)
        scores = (y == np.arange(len(p), dtype=y.dtype)[:, None]).astype(p.dtype)
        deviance = np.log(total)
        deviance -= np.einsum("kn,kn->n", scores, lowered)
        deviance *= 2
        scores -= p
        if order is Order.SCORE:
            return Derivatives(deviance, list(scores[1:]), {})
        count, others = len(etas), _complements(p)
        information = {(k, k): p[k + 1] * others[k + 1] for k in range(count)}
        for k in range(count - 1):
            information |= {(k, m): own for m, own in enumerate(p[k + 2 :] * -p[k + 1], k + 1)}
        return Derivatives(deviance, list(scores[1:]), information)

    def scores(self, y: Array, etas: Etas) -> Sequence[Array]:
        return [(y == k) - p for k, p in enumerate(_softmax(etas)[1][1:], 1)]

    def predict(self, etas: Etas) -> Sequence[Array]:
        return list(_softmax(etas)[1])

    def means(self, etas: Etas) -> Means:
        p = _softmax(etas)[1]
        others, places = _complements(p), range(len(p))
        return Means(list(p), [[p[j] * (others[k] if j == k else -p[k]) for k in places[1:]] for j in places])

    def margins(self, y: Array, etas: Etas) -> list[Margin]:
        """The log odds of the row's own category against each other one."""
        p, owns = self.predict(etas), [1.0 * (y == k + 1) for k in range(len(etas))]
        return [
            Margin({k: (own - (k + 1 == j)) * (y != j) for k, own in enumerate(owns)}, p[j])
            for j in range(len(p))
        ]

    def at_limit(self, etas: Etas, moves: Etas, slack: Array) -> list[Any]:
        """Only the categories that the direction favours most are left."""
        rises, finite = np.array([0 * slack, *moves]), np.array([0 * slack, *etas])
        kept = rises >= rises.max(axis=0) - slack
        top = np.where(kept, finite, -np.inf).max(axis=0)
        lift = np.where(kept[0], 0.0, FAR - top)
        return list(np.where(kept, finite + lift, -FAR)[1:])


def _softmax(etas: Etas) -> tuple[Array, Array, Array]:
    """By [category, row]: η less a constant of the row, and the probabilities. Then their normalizer."""
    lowered = np.array([np.zeros_like(etas[0]), *etas])
    if not lowered.max() < _MODERATE:
        lowered -= lowered.max(axis=0)
        p = np.exp(lowered)
    else:
        p = np.empty_like(lowered)
        p[0] = 1
        np.exp(lowered[1:], out=p[1:])
    total = p.sum(axis=0)
    p *= 1 / total
    return lowered, p, total


def _complements(p: Array) -> Array:
    """1 - p as the sum of the others, which keeps its digits."""
    return np.asarray((1 - np.eye(len(p), dtype=p.dtype)) @ p)
