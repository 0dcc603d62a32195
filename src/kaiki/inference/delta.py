"""The delta method, by which every prediction, effect and curve gets its error: Var a(b) = ∇a′ V ∇a."""

from typing import Any, NamedTuple

import numpy as np

from kaiki.data.sums import product, weighted_sum
from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.estimation.records import Equation, Estimates
from kaiki.likelihoods.links import Link
from kaiki.linalg.covariance import Covariance
from kaiki.linalg.predictors import Stack


class Total(NamedTuple):
    """For each mean: a sum over the rows, its gradient in the coefficients, and the rows at a limit."""

    value: Array
    gradient: Array
    at_limit: Any


def total_of_means(equation: Equation, frame: Frame) -> Total:
    """Σ μ, whose gradient in the coefficients of predictor k is Σ (∂μ/∂ηₖ) xₖ."""
    stack, etas = equation.etas(frame)
    means = equation.likelihood.means(etas)
    values = [weighted_sum(mu, frame.frequency) for mu in means.values]
    gradients = [stack.transpose_times([repeated(s, frame) for s in own]) for own in means.slopes]
    at_limit = np.isinf(equation.likelihood.linked_means(etas).values).sum(axis=1) if equation.limits else 0
    return Total(np.array(values), np.array(gradients), at_limit)


def repeated(values: Array, frame: Frame) -> Array:
    """Times each row's frequency."""
    return np.asarray(product(values, frame.frequency))


def with_errors(model: Estimates, values: Array, gradients: Array) -> tuple[Array, Array]:
    """Some functions of the coefficients, NaN where the data cannot estimate them, and their errors."""
    assert model.covariance
    errors = np.sqrt(model.covariance.variances_of(gradients))
    if probe := model.equation.undetermined:
        values = np.where(probe.moves(gradients), np.nan, values)
    return values, np.where(np.isnan(values) | (errors == 0), np.nan, errors)


def mean_intervals(
    equation: Equation, covariance: Covariance, critical: float, stack: Stack, etas: list[Any]
) -> Array:
    """By [field, mean, row]: μ, its standard error, and the limits g⁻¹(g(μ) ± critical · SE)."""
    link, (linked, slopes) = equation.likelihood.mean_link, equation.likelihood.linked_means(etas)
    fields = []
    for value, variance in zip(linked, covariance.of_rows(stack, slopes), strict=True):
        error = np.where(np.isinf(value), np.nan, np.sqrt(variance))
        mean = link.inverse(value)
        fields.append([mean, np.abs(link.derivative(value)) * error, *_limits(link, value, critical * error)])
    return np.swapaxes(fields, 0, 1)


def _limits(link: Link, linked: Array, margin: Array) -> tuple[Array, Array]:
    """They stop where the inverse link stops being monotone."""
    first, second = (link.inverse(np.clip(linked + sign * margin, *link.branch(linked))) for sign in (-1, 1))
    return np.minimum(first, second), np.maximum(first, second)
