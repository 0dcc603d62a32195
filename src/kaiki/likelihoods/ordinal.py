"""Ordinal regression: cumulative probabilities that share their slopes."""

from collections.abc import Sequence
from itertools import combinations_with_replacement, pairwise
from typing import Any

import numpy as np

from kaiki.data.table import Array
from kaiki.likelihoods.categorical import Categorical
from kaiki.likelihoods.likelihood import FAR, Margin, Means
from kaiki.likelihoods.links import Link, Mean, Scale
from kaiki.likelihoods.loss import Derivatives, Etas, Order, Totals
from kaiki.likelihoods.structure import Structure
from kaiki.messages import Message

# This stands for an open end, and its tail is still a normal float. A probability below the next is near it.
_OPEN_END, _TOO_SMALL = 300.0, 1e-100
_ROUGH_OPEN_END = 60.0


class Ordinal(Categorical):
    """P(Y ≤ k) = F(θₖ - x′β).

    The design keeps its intercept, so that columns are centred and aliased as in any model. The
    intercept is -θ₀, and each extra parameter is θₖ - θ₀.
    """

    name = "ordinal"
    structure = Structure.CUMULATIVE
    links = ("logit", "probit", "cloglog")
    is_ordered = True

    def __init__(self, link: Link | None, categories: Sequence[Any] = ()) -> None:
        super().__init__(link, categories)
        first, *others = [f"{low}|{high}" for low, high in pairwise(self.names)] or [""]
        self.intercept_name, self.extra = first, tuple(others)
        self.mixing = np.eye(len(others) + 1)
        self.mixing[:, 0] = -1
        is_logit = self.link.scale is Scale.LOG_ODDS
        self.title = Message("Ordinal logistic regression") if is_logit else Message("Ordinal regression")

    def listed(self, width: int) -> Array:
        """The slopes, and then the thresholds."""
        columns = width - len(self.extra)
        return np.array([*range(1, columns), 0, *range(columns, width)])

    def start(self, totals: Totals) -> list[float]:
        first, *others = self.link.link(np.cumsum(totals.shares[:-1])).tolist()
        return [-first, *(threshold - first for threshold in others)]

    def derivatives(self, y: Array, etas: Etas, order: Order) -> Derivatives:
        """With p = F(a) - F(b), u = f(a)/p and v = f(b)/p, the scores in a and b are u and -v.

        The information is u² - u f′(a)/f(a) in a, v² + v f′(b)/f(b) in b, and -uv between them.
        """
        upper, lower = _bounds(y, etas)
        end = _ROUGH_OPEN_END if upper.dtype == np.float32 else _OPEN_END
        a, b = np.minimum(upper, end), np.maximum(lower, -end)
        high, low = self.link.mean(a), self.link.mean(b)
        p = _between(low, high)
        log_p, u, v = np.log(p), high.slope / p, low.slope / p
        if not p.min() > _TOO_SMALL:
            far = np.flatnonzero(~(p > _TOO_SMALL))
            a[far], b[far] = np.minimum(upper[far], 1e100), np.maximum(lower[far], -1e100)
            log_p[far], u[far], v[far] = self._in_logs(a[far], b[far])
        # Threshold k is the upper bound of category k, and the lower one of the next.
        owns = [(y == k).astype(u.dtype) for k in range(1, len(etas) + 1)] if self.extra else []
        scores = [v - u, *(u * below - v * above for below, above in pairwise(owns))]
        if order is Order.SCORE:
            return Derivatives(-2 * log_p, scores, {})
        across = -u * v
        in_a, in_b = u * (u - self._bend(a, high)), v * (v + self._bend(b, low))
        with_a, with_b = -(in_a + across), -(in_b + across)
        information = {(0, 0): np.maximum(-(with_a + with_b), 0)}
        for k, (below, above) in enumerate(pairwise(owns), 1):
            information |= {(0, k): with_a * below + with_b * above, (k, k): in_a * below + in_b * above}
            if k > 1:
                information[k - 1, k] = across * below
        return Derivatives(-2 * log_p, scores, information)

    def _bend(self, bound: Array, at: Mean) -> Any:
        """f′/f, which for the logistic distribution is 1 - 2F."""
        return (
            at.complement - at.value
            if self.link.scale is Scale.LOG_ODDS
            else self.link.second_derivative_ratio(bound)
        )

    def _in_logs(self, a: Array, b: Array) -> tuple[Array, Array, Array]:
        """log p, u and v, from the tail in which both bounds lie."""
        (below_a, above_a, density_a), (below_b, above_b, density_b) = map(self.link.log_tails, (a, b))
        larger, smaller = np.where(b > 0, above_b, below_a), np.where(b > 0, above_a, below_b)
        log_p = larger + np.log(-np.expm1(smaller - larger))
        return log_p, np.exp(density_a - log_p), np.exp(density_b - log_p)

    def linear_predictors(self, etas: Etas) -> Sequence[Array]:
        """θₖ - x′β at each threshold."""
        return [threshold - etas[0] for threshold in (0.0, *etas[1:])]

    def predict(self, etas: Etas) -> Sequence[Array]:
        return [_between(*pair) for pair in pairwise(self._cumulative(etas))]

    def means(self, etas: Etas) -> Means:
        pairs, places = list(pairwise(self._cumulative(etas))), range(1, len(etas))
        slopes = [
            [
                low.slope - high.slope,
                *(high.slope if k == j else -low.slope if k == j - 1 else 0.0 for k in places),
            ]
            for j, (low, high) in enumerate(pairs)
        ]
        return Means([_between(*pair) for pair in pairs], slopes)

    def fisher_derivatives(self, y: Array, etas: Etas) -> Derivatives:
        """The information is Σ ∇p∇p′/p over the categories."""
        information: dict[tuple[int, int], Array] = {}
        for p, slopes in zip(*self.means(etas), strict=True):
            moving = [(k, own) for k, own in enumerate(slopes) if np.ndim(own)]
            for (k, left), (m, right) in combinations_with_replacement(moving, 2):
                part = np.where(p > _TOO_SMALL, left * right / p, 0.0)
                information[k, m] = information.get((k, m), 0.0) + part
        return self.derivatives(y, etas, Order.SCORE)._replace(information=information)

    def _cumulative(self, etas: Etas) -> list[Mean]:
        """With the two open ends. A bound that has run off gives exactly 0 or 1."""
        zeros, ones = np.zeros(len(etas[0])), np.ones(len(etas[0]))
        exact = []
        for own in self.linear_predictors(etas):
            (f, slope, rest), is_finite = self.link.mean(own), np.abs(own) < FAR / 2
            exact.append(
                Mean(np.where(is_finite, f, own > 0), slope * is_finite, np.where(is_finite, rest, own < 0))
            )
        return [Mean(zeros, zeros, ones), *exact, Mean(ones, zeros, zeros)]

    def margins(self, y: Array, etas: Etas) -> list[Margin]:
        """The distances from η up to the row's upper threshold, and down to its lower one."""
        upper, lower = (np.clip(bound, -FAR, FAR) for bound in _bounds(y, etas))
        places, above = range(1, len(etas)), self.link.mean(upper).complement
        return [
            Margin({0: -1.0 * (y < len(etas))} | {k: 1.0 * (y == k) for k in places}, above),
            Margin(
                {0: 1.0 * (y > 0)} | {k: -1.0 * (y == k + 1) for k in places}, self.link.mean(lower).value
            ),
        ]

    def at_limit(self, etas: Etas, moves: Etas, slack: Array) -> list[Any]:
        """Each row gets thresholds of its own."""
        pairs = zip(self.linear_predictors(etas), self.linear_predictors(moves), strict=True)
        first, *others = (np.where(np.abs(move) > slack, np.sign(move) * FAR, own) for own, move in pairs)
        return [-first, *(own - first for own in others)]


def _bounds(y: Array, etas: Etas) -> tuple[Array, Array]:
    """The thresholds above and below each row's category, less η."""
    places = y.astype(np.intp)
    if len(etas) > 1 and np.ndim(etas[1]):
        table = np.array(np.broadcast_arrays(-np.inf, 0.0, *etas[1:], np.inf))
        rows = np.arange(len(y))
        return table[places + 1, rows] - etas[0], table[places, rows] - etas[0]
    table = np.array([-np.inf, 0.0, *etas[1:], np.inf], etas[0].dtype)
    return table[1:].take(places) - etas[0], table.take(places) - etas[0]


def _between(low: Mean, high: Mean) -> Array:
    """F(a) - F(b) as F(a)(1 - F(b)) - F(b)(1 - F(a)), which keeps its digits in both tails."""
    return np.asarray(high.value * low.complement - low.value * high.complement)
