"""The delta method, by which every prediction, effect and curve gets its error: Var a(b) = ∇a′ V ∇a."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from kaiki.data.sums import product
from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.errors import KaikiError
from kaiki.estimation.records import Equation, Estimates
from kaiki.inference.distributions import critical_value, joint_test
from kaiki.inference.groups import RowGroups
from kaiki.likelihoods.links import Link
from kaiki.linalg.covariance import Covariance
from kaiki.linalg.predictors import Stack

#: The rows of a table of means or contrasts, and the numbers in their gradients.
MAX_RESULTS, MAX_GRADIENT_CELLS = 100_000, 50_000_000


class Total(NamedTuple):
    """By [mean, group]: a sum over the rows, its gradient in the coefficients, and the rows at a limit."""

    value: Array
    gradient: Array
    at_limit: Any


def total_of_means(equation: Equation, frame: Frame, groups: RowGroups) -> Total:
    """Σ μ, whose gradient in the coefficients of predictor k is Σ (∂μ/∂ηₖ) xₖ."""
    stack, etas = equation.etas(frame)
    means = equation.likelihood.means(etas)
    values = [groups.sums(repeated(mu, frame)) for mu in means.values]
    gradients = [groups.gradients(stack, [repeated(s, frame) for s in own]) for own in means.slopes]
    at_limit: Any = 0
    if equation.limits:
        at_limit = np.array([groups.sums(np.isinf(own)) for own in equation.likelihood.linked_means(etas)[0]])
    return Total(np.array(values), np.array(gradients), at_limit)


def repeated(values: Array, frame: Frame) -> Array:
    """Times each row's frequency."""
    return np.asarray(product(values, frame.frequency))


def check_size(model: Estimates, count: float, effects: int = 0) -> None:
    """Refuse more functions of the coefficients, and of any `effects`, than there is room for."""
    if count > (
        limit := min(MAX_RESULTS, MAX_GRADIENT_CELLS // max(len(model.equation.centred) + effects, 1))
    ):
        raise KaikiError(
            "This needs {count} estimates, and for a model of this size the limit is {limit}. "
            "Ask for fewer terms, levels or groups.",
            count=count,
            limit=limit,
        )


def with_errors(model: Estimates, values: Array, gradients: Array, slack: float = 0.0) -> tuple[Array, Array]:
    """Some functions of the coefficients, NaN where the data cannot estimate them, and their errors.

    A function that moves by no more than `slack` along what the data leaves open is estimable.
    """
    assert model.covariance
    errors = np.sqrt(model.covariance.variances_of(gradients))
    if probe := model.equation.undetermined:
        values = np.where(probe.moves(gradients) & (np.abs(gradients @ probe.vector) > slack), np.nan, values)
    return values, np.where(~np.isfinite(values) | (errors == 0), np.nan, errors)


def correlations(model: Estimates, gradients: Array) -> Array:
    """Between a few functions of the coefficients, however many of those there are."""
    covariance = model.covariance
    assert covariance
    factor = gradients @ covariance.factor
    matrix = (factor if covariance.core is None else factor @ covariance.core) @ factor.T
    if covariance.diagonal is not None:
        matrix += (gradients * covariance.diagonal) @ gradients.T
    scales = np.sqrt(matrix.diagonal())
    return np.asarray(matrix / scales / scales[:, None])


def degrees_of_freedom(model: Estimates, gradients: Array) -> Any:
    """Those of the t test of each row of gradients: one number for all, or an array."""
    return df_by_variances(model, lambda covariance: covariance.variances_of(gradients))


def df_by_variances(model: Estimates, variances: Callable[[Covariance], Any]) -> Any:
    """The same for gradients too many to write out. `variances` gives their g′Ag for any matrix A."""
    rule, covariance = model.degrees_of_freedom, model.covariance
    return rule.of(covariance, variances) if rule and covariance else model.test_df


def joint_reference(model: Estimates, gradients: Array) -> tuple[Covariance, float]:
    """The covariance by which independent rows are tested together, and the denominator's df."""
    assert model.covariance
    if model.degrees_of_freedom:
        return model.degrees_of_freedom.joint(model.covariance, gradients)
    return model.covariance.of_combinations(gradients), model.test_df


def joint_wald(model: Estimates, values: Array, gradients: Array) -> tuple[float, float]:
    """a′(∇a′V∇a)⁻¹a as χ² or F, and its p-value."""
    covariance, df = joint_reference(model, gradients)
    return joint_test(float(np.square(covariance.whiten(values)).sum()), len(values), df)


def row_critical_values(model: Estimates, level: float, stack: Stack, slopes: Sequence[Sequence[Any]]) -> Any:
    """By [mean, row], the t* for Σ sₖηₖ; or one number for all."""
    df = df_by_variances(model, lambda covariance: np.array(covariance.of_rows(stack, slopes)))
    return critical_value(level, df)


def mean_intervals(
    equation: Equation, covariance: Covariance, critical: Any, stack: Stack, etas: list[Any]
) -> Array:
    """By [field, mean, row]: μ, its standard error, and its limits."""
    linked, slopes = equation.likelihood.linked_means(etas)
    errors = np.where(np.isinf(linked), np.nan, np.sqrt(covariance.of_rows(stack, slopes)))
    return unlinked(equation.likelihood.mean_link, np.array(linked), errors, critical)


def unlinked(link: Link, linked: Array, errors: Array, critical: Any) -> Array:
    """From g(μ) and its error: μ, its error, and the limits g⁻¹(g(μ) ± critical · SE).

    The limits stop where the inverse link stops being monotone.
    """
    shape, margin = linked.shape, (critical * errors).ravel()
    linked, errors = linked.ravel(), errors.ravel()
    ends = [link.inverse(np.clip(linked + sign * margin, *link.branch(linked))) for sign in (-1, 1)]
    fields = [
        link.inverse(linked),
        np.abs(link.derivative(linked)) * errors,
        np.minimum(*ends),
        np.maximum(*ends),
    ]
    return np.reshape(fields, (4, *shape))
