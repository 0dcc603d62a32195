"""A multinomial loss whose optimum is finite even where the categories are separated."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kaiki.data.table import Array
from kaiki.likelihoods.likelihood import Margin
from kaiki.likelihoods.loss import Derivatives, Etas, Order
from kaiki.likelihoods.multinomial import Multinomial


class SmoothedMultinomial(Multinomial):
    """A `share` of each row's weight is spread evenly over all the categories, so none can be ruled out."""

    def __init__(self, categories: Sequence[Any], share: float) -> None:
        super().__init__(None, categories)
        self.share = share

    def derivatives(self, y: Array, etas: Etas, order: Order) -> Derivatives:
        """Moving weight between categories adds a term that is linear in η, so the information stays."""
        deviance, scores, information = super().derivatives(y, etas, order)
        count = len(self.categories)
        moved = self.share * (1 / count - (y == np.arange(1, count)[:, None]))
        return Derivatives(
            deviance - 2 * sum(own * eta for own, eta in zip(moved, etas, strict=True)),
            [score + own for score, own in zip(scores, moved, strict=True)],
            information,
        )

    def scores(self, y: Array, etas: Etas) -> Sequence[Array]:
        return self.derivatives(y, etas, Order.SCORE).scores

    def margins(self, y: Array, etas: Etas) -> list[Margin]:
        """None of them can run off."""
        return [margin._replace(gap=np.full(len(y), np.inf)) for margin in super().margins(y, etas)]
