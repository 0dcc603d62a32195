"""The sums over the rows that stand in the normal equations and the likelihood equations."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from kaiki.data.sums import weighted_sum
from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.design.layout import Layout
from kaiki.estimation.records import Equation, Regression


@dataclass(frozen=True)
class CrossProducts:
    """For some columns of X and then y less the offset: Σ w, the means m, and S = Σ w (z - m)(z - m)′."""

    weight: float
    means: Array
    centred: Array

    @property
    def raw(self) -> Array:
        """Σ w z z′, which holds X′WX and X′Wy."""
        return np.asarray(self.centred + self.weight * np.outer(self.means, self.means))


def cross_products(regression: Regression, columns: list[int]) -> CrossProducts:
    """Two passes, so that a large mean costs no digits."""
    layout, weight = Layout(regression.estimates.design), regression.rows.totals.weight
    choice = np.zeros((layout.design.width, len(columns)))
    choice[columns, range(len(columns))] = 1
    means = regression.rows.sum(partial(_totals, layout, choice)) / weight
    return CrossProducts(weight, means, regression.rows.sum(partial(_centred, layout, choice, means)))


def response_totals(regression: Regression) -> tuple[float, float]:
    """Σ w y and Σ w μ."""
    return regression.rows.sum(partial(_response_totals, regression.estimates.equation))


def _values(layout: Layout, choice: Array, frame: Frame) -> Array:
    y = frame.y if frame.offset is None else frame.y - frame.offset
    return np.vstack([layout.block(frame).times(choice).T, y])


def _totals(layout: Layout, choice: Array, frame: Frame) -> Array:
    return np.array([weighted_sum(row, frame.weight) for row in _values(layout, choice, frame)])


def _centred(layout: Layout, choice: Array, means: Array, frame: Frame) -> Array:
    deviations = _values(layout, choice, frame) - means[:, None]
    return np.asarray(np.dot(deviations if frame.weight is None else deviations * frame.weight, deviations.T))


def _response_totals(equation: Equation, frame: Frame) -> tuple[float, float]:
    mu = equation.mean(frame)
    return weighted_sum(frame.y, frame.weight), weighted_sum(mu, frame.weight)
