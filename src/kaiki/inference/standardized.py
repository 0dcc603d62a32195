"""Standardized coefficients."""

from functools import partial
from typing import Any

import numpy as np

from kaiki.data.sums import Moments, product
from kaiki.data.table import Array
from kaiki.design.block import Block
from kaiki.design.frames import Frame
from kaiki.design.layout import Layout
from kaiki.estimation.records import Columns, Regression
from kaiki.inference.linear_predictors import linear_predictors

_SCALED = ("estimate", "std_error", "conf_low", "conf_high")


def standardized(regression: Regression, table: Columns) -> Columns:
    """b·sd(x)/sd(y) for each column x of a linear model, and b·sd(x) in any other. One pass.

    The deviations are weighted as the rows are, and taken as known. An intercept or a threshold is no
    change for a deviation, so its row is NaN.
    """
    model, totals = regression.estimates, regression.rows.totals
    layouts = [basis.layout for basis in model.equation.predictors.bases]
    response, *columns = regression.rows.sum(partial(_moments, layouts))
    if model.likelihood.is_least_squares:
        divisor = response.squares
    else:
        # Each trial behind a proportion is an observation, as it would be in a row of its own.
        count = max(totals.count, totals.weight) if model.likelihood.models_events else totals.count
        divisor = response.count * (1 - 1 / count)
    scales = np.full(len(model.equation.centred), np.nan)
    for own in linear_predictors(model):
        first, spreads = int(own.design.intercept), np.sqrt(columns[own.formula].squares / divisor)
        scales[own.start + first : own.start + own.design.width] = spreads[first:]
    scales = np.where(scales > 0, scales, np.nan)[model.equation.listed]
    kept = np.where(np.isnan(scales), np.nan, 1.0)
    return {
        name: values if name == "term" else values * (scales if name in _SCALED else kept)
        for name, values in table.items()
    }


def _moments(layouts: list[Layout], frame: Frame) -> tuple[Moments, ...]:
    weights = np.ones(len(frame)) if frame.weight is None else frame.weight
    return Moments.of(frame.y, weights), *(_of_columns(layout.block(frame), weights) for layout in layouts)


def _of_columns(block: Block, weights: Array) -> Moments:
    """With an array of means and of sums of squares."""
    count = float(weights.sum())
    means: Any = block.transpose_times(weights) / count
    squares: Any = np.empty(len(means))
    dense = block.shape.dense_columns
    squares[dense] = np.square(block.dense - means[dense, None]) @ weights
    for group, codes, multiplier in block.coded():
        raw = np.bincount(codes, product(weights, product(multiplier, multiplier)), group.size)
        squares[group.columns] = np.maximum(group.by_column(raw) - count * means[group.columns] ** 2, 0)
    return Moments(count, means, squares)
