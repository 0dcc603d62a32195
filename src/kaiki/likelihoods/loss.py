"""A function of each row's linear predictors, whose sum over the rows is to be made least."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from kaiki.data.table import Array

#: An array for each linear predictor, and then a number for each extra parameter.
Etas: TypeAlias = Sequence[Any]


@dataclass(frozen=True)
class Totals:
    """What is known of the rows before any fit.

    `rows` take part, out of `input_rows`. `count` counts repeated rows in full, and `weight` is Σ w.
    """

    input_rows: int
    rows: int
    count: float
    weight: float
    y_mean: float
    y_range: tuple[float, float]
    offset_mean: float
    #: Whether a response that should count something is not whole.
    fractional: bool
    #: Whether every response is 0 or 1.
    zero_one: bool
    #: Each category's share of the weight, if the response has categories.
    shares: tuple[float, ...] = ()


class Order(Enum):
    """How far to differentiate: to the score, or on to the observed or the expected information.

    The rough ones ask an objective for about six digits: of the score alone, or of the value, the score and
    the expected information. A loss is never asked for them.
    """

    ROUGH_SCORE = auto()
    ROUGH_CURVATURE = auto()
    SCORE = auto()
    OBSERVED = auto()
    EXPECTED = auto()


class Derivatives(NamedTuple):
    """Each row's loss d for a prior weight of 1, with the scores -½ ∂d/∂ηₖ and the information ½ ∂²d/∂ηₖ∂ηₗ.

    The information is keyed by (k, l) with k ≤ l, and what is left out is zero. The expected
    information must never be indefinite.
    """

    deviance: Array
    scores: Sequence[Array]
    information: dict[tuple[int, int], Array]


class Loss(ABC):
    """On the scale of a deviance: twice a negative log-likelihood, give or take a constant.

    An extra parameter, such as a threshold or log θ, is a linear predictor that is the same in every row.
    """

    #: For each linear predictor, the place of its formula among the model's.
    formulas: tuple[int, ...] = (0,)
    #: The names of the extra parameters.
    extra: tuple[str, ...] = ()
    #: The matrix that turns the first intercept and the extra parameters into those that are reported.
    mixing: Array | None = None
    #: The information from which the standard errors come.
    reported_order = Order.EXPECTED
    #: Whether the loss is in the response's own units, and so must be divided by an estimated φ.
    has_dispersion = False
    #: Whether the observed information is the expected one.
    is_canonical = False
    #: Whether the curvature changes so little from step to step that an old one can be corrected.
    has_smooth_curvature = True
    #: The open interval in which the first linear predictor is valid.
    eta_range = (-np.inf, np.inf)

    @property
    def is_bounded(self) -> bool:
        """Whether some values of η are not valid."""
        return self.eta_range != (-np.inf, np.inf)

    @abstractmethod
    def derivatives(self, y: Array, etas: Etas, order: Order) -> Derivatives:
        """For `Order.SCORE` the information may be left empty.

        The arrays given may be float32 for that order, and for any if the loss is canonical.
        """

    def scores(self, y: Array, etas: Etas) -> Sequence[Array]:
        """The scores alone. They need be right only to the rounding of the response, and not in the tails."""
        return self.derivatives(y, etas, Order.SCORE).scores

    def information(self, y: Array, etas: Etas) -> dict[tuple[int, int], Array]:
        """The expected information alone."""
        return self.derivatives(y, etas, Order.EXPECTED).information

    def pearson(self, y: Array, etas: Etas, expected: Derivatives) -> Array | None:
        """Each row's (y - μ)²/V, where the response has a variance."""
        return None

    def rounding_scale(self, totals: Totals) -> float:
        """The size against which the loss is rounded, in its own units."""
        return totals.weight
