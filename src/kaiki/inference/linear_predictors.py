"""Where each linear predictor's coefficients, and the thresholds, lie among a model's parameters."""

from typing import NamedTuple

from kaiki.design.design import Design
from kaiki.estimation.records import Estimates


class LinearPredictor(NamedTuple):
    """The columns of a formula's `design` are the parameters from `start` on.

    An intercept that stands for a threshold or for absorbed effects is no coefficient.
    Then `has_intercept` is false.
    """

    design: Design
    formula: int
    start: int
    has_intercept: bool

    @property
    def columns(self) -> range:
        """The columns of the design that have a coefficient."""
        return range(self.design.intercept - self.has_intercept, self.design.width)

    @property
    def parameters(self) -> range:
        """Their places among the model's parameters."""
        return range(self.start + self.columns.start, self.start + self.columns.stop)


def linear_predictors(model: Estimates) -> list[LinearPredictor]:
    """In the order of the parameters."""
    likelihood, found, start = model.likelihood, [], 0
    for formula in likelihood.formulas:
        design = model.equation.designs[formula]
        stands_for_another = design.absorbs or (not start and likelihood.intercept_name is not None)
        found.append(LinearPredictor(design, formula, start, design.intercept and not stands_for_another))
        start += design.width
    return found


def thresholds(model: Estimates) -> list[int]:
    """The parameters that are reported, and yet are no predictor's coefficients."""
    coefficients = {place for own in linear_predictors(model) for place in own.parameters}
    return [place for place in model.equation.listed if place not in coefficients]
