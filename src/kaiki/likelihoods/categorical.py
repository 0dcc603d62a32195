"""What the models of a response with several categories share. The response is a category's place."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kaiki.data.table import Array, label_text
from kaiki.errors import KaikiError
from kaiki.likelihoods.likelihood import Distribution, Likelihood
from kaiki.likelihoods.links import LINKS, Link
from kaiki.likelihoods.loss import Etas, Totals

#: Enough for a scale from 0 to 100.
MAX_CATEGORIES = 101


class Categorical(Likelihood):
    """It has a mean, the probability, for each category. It learns the categories from the data."""

    default_link = "logit"
    links: tuple[str, ...] = ("logit",)
    mean_range = (0.0, 1.0)
    models_categories = discrete = has_margins = True
    # The loss is convex, so the observed information is never indefinite and can serve for both.
    is_convex = is_canonical = True

    def __init__(self, link: Link | None, categories: Sequence[Any] = ()) -> None:
        self.link, self.categories = link or LINKS[self.default_link], tuple(categories)
        self.names = [label_text(category) for category in categories]
        if not any(type(self.link) is type(LINKS[name]) for name in self.links):
            raise KaikiError(
                "The {family} family cannot take the {link} link. Use {known}.",
                family=self.name,
                link=self.link.name,
                known=self.links,
            )

    @property
    def options(self) -> dict[str, object]:
        return {"family": self.name, "link": self.link.name}

    @property
    def mean_link(self) -> Link:
        return LINKS["logit"]

    def with_categories(self, categories: Sequence[Any]) -> Self:
        return type(self)(self.link, categories)

    def distribution(self, etas: Etas, dispersion: Any, trials: Any) -> Distribution:
        return CategoryDistribution(np.array(self.predict(etas)))

    def null_deviance(self, totals: Totals) -> float:
        shares = np.array(totals.shares)
        return float(-2 * totals.weight * shares @ np.log(shares))


@dataclass(frozen=True)
class CategoryDistribution(Distribution):
    """The probabilities, by [category, row]."""

    probabilities: Array

    @property
    def variance(self) -> Array:
        raise self._no_scale()

    def cdf(self, y: Array) -> Array:
        places = np.arange(len(self.probabilities))[:, None]
        return np.asarray((self.probabilities * (places <= y)).sum(axis=0))

    def draw(self, random: np.random.Generator) -> Array:
        passed = self.probabilities.cumsum(axis=0)[:-1] <= random.random(self.probabilities.shape[1])
        return np.asarray(passed.sum(axis=0), float)

    def limits(self, critical: float, variance: Array) -> tuple[Array, Array]:
        raise self._no_scale()

    def _no_scale(self) -> KaikiError:
        return KaikiError(
            "Categories have no variance and no prediction interval. Their probabilities say what to expect."
        )
