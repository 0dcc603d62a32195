"""What the coefficients alone tell of a number that interacts with one variable, or that is squared."""

from typing import NamedTuple

import numpy as np

from kaiki.estimation.records import Estimates
from kaiki.formula.syntax import Name
from kaiki.inference.conditional_effects import MOST_CONDITIONS, ConditionalEffect, Setting
from kaiki.inference.delta import degrees_of_freedom, with_errors
from kaiki.inference.intervals import IntervalEstimate, intervals_of
from kaiki.inference.linear_predictors import LinearPredictor
from kaiki.inference.quoted import quoted_level
from kaiki.inference.tables import wald_columns


class Vertex(NamedTuple):
    """Where b x + c x² turns: x = -b/2c."""

    at: float
    is_lowest: bool


def vertex(model: Estimates, predictor: LinearPredictor, column: str) -> Vertex | None:
    """If the column enters as `x + I(x^2)`, and in no other way."""
    design = predictor.design
    places = design.terms_by_column.get(column, [])
    spans = {design.term_label(design.terms[own]).replace(" ", ""): design.spans[own] for own in places}
    name = design.variables[design.terms[places[0]].variables[0]].label if places else ""
    labels = [own.replace(" ", "") for own in (name, f"I({name}^2)")]
    if list(spans) != labels:
        return None
    b, c = model.equation.estimates[[predictor.start + spans[own].start for own in labels]].tolist()
    return Vertex(-b / (2 * c), c > 0) if c and np.isfinite([b, c]).all() else None


def simple_slopes(model: Estimates, predictor: LinearPredictor, column: str) -> list[ConditionalEffect]:
    """η's slope in x, if it enters as `x * z`: at each level of z, or at two of its values."""
    design = predictor.design
    places = design.terms_by_column.get(column, [])
    if [len(design.terms[own].variables) for own in places] != [1, 2]:
        return []
    (place,), pair = (design.terms[own].variables for own in places)
    (other,) = (design.variables[own] for own in pair if own != place) if place in pair else (None,)
    focal = design.variables[place]
    if not other or focal.levels or not isinstance(focal.node, Name) or column in other.columns:
        return []
    main, crossed = (np.add(design.spans[own], predictor.start) for own in places)
    values: list[str | float]
    if other.levels and len(other.levels) - 1 == len(crossed) < MOST_CONDITIONS:
        values, weights = [*other.levels.names], np.eye(len(other.levels))[:, 1:]
    elif isinstance(other.node, Name) and not other.levels:
        low, high = (model.ranges.limits if model.ranges else {}).get(other.node.name, (-0.5, 1.5))
        values = [0.0, 1.0] if low < 0 < 1 < high <= 1.5 else [(3 * low + high) / 4, (low + 3 * high) / 4]
        weights = np.array(values)[:, None]
    else:
        return []
    gradients = np.zeros((len(values), len(model.names)))
    gradients[:, main], gradients[:, crossed] = 1, weights
    slopes = gradients @ model.equation.centred
    if model.covariance:
        slopes, errors = with_errors(model, slopes, gradients)
        if model.equation.limits:
            slopes = slopes + np.where(
                np.isfinite(model.equation.estimates[[*main, *crossed]]).all(), 0, np.nan
            )
        found = intervals_of(
            wald_columns(slopes, errors, degrees_of_freedom(model, gradients), quoted_level())
        )
    else:
        found = [IntervalEstimate(own, np.nan, np.nan) for own in slopes.tolist()]
    name = other.columns[0] if len(other.columns) == 1 else other.label
    return [ConditionalEffect([Setting(name, v)], None, [own]) for v, own in zip(values, found, strict=True)]
