"""Generalized variance inflation factors."""

from collections.abc import Callable
from functools import partial

import numpy as np

from kaiki.data.table import Array
from kaiki.estimation.problem import measure
from kaiki.estimation.records import Columns, Estimates, Regression
from kaiki.inference.reasons import aliased_spaces, require_tests
from kaiki.linalg.basis import Basis

_MOST_JOINT_COEFFICIENTS = 2000


def variance_inflation(regression: Regression) -> Columns:
    """GVIF = |V_tt| |H_tt| for each term t, where V is the covariance of its formula's slopes and H = V⁻¹.

    For one column this is 1/(1 - R²) of it on the others. It is infinite for exactly collinear terms.
    With groups, the columns are those less what the groups explain.
    """
    require_tests(regression.estimates)
    solution, equation = regression.solution, regression.estimates.equation
    finite = np.isfinite(equation.estimates)
    groups = [term.columns[finite[term.columns]] for term in equation.terms]
    is_joint = equation.likelihood.has_margins or equation.effects
    log_det = _joint(regression, groups) if is_joint else _single(regression)
    covariance = solution.unscaled
    inflation = np.exp(
        [covariance.of_columns(own).log_det() + log_det(own) if len(own) else np.nan for own in groups]
    )
    for space in aliased_spaces(regression):
        collinear = np.abs(space.vectors).sum(axis=0)
        inflation[[bool(collinear[term.columns].any()) for term in equation.terms]] = np.inf
    return {
        "term": [term.label for term in equation.terms],
        "vif": inflation,
        "df": [len(own) for own in groups],
    }


def is_too_wide(model: Estimates) -> bool:
    """Whether the factors would need the inverse of a large matrix."""
    return model.likelihood.has_margins and model.rank > _MOST_JOINT_COEFFICIENTS


def _single(regression: Regression) -> Callable[[Array], float]:
    """log |H_tt|, where H is X′WX about the weighted means."""
    solution = regression.solution
    problem = solution.problem
    gram = measure(regression.rows, partial(problem.information, solution.working))(
        Basis.plain(problem.layout)
    )
    return partial(gram.centred_log_det, intercept=regression.estimates.design.intercept)


def _joint(regression: Regression, groups: list[Array]) -> Callable[[Array], float]:
    """log |H_tt|, by inverting each formula's part of the covariance."""
    equation = regression.estimates.equation
    roots: dict[int, Array] = {}
    for formula in range(len(equation.designs)):
        own = [group for group, term in zip(groups, equation.terms, strict=True) if term.formula == formula]
        if len(columns := np.concatenate([np.empty(0, np.intp), *own])):
            matrix = regression.solution.unscaled.of_columns(columns).matrix()
            scales = matrix.diagonal() ** -0.5
            values, vectors = np.linalg.eigh(matrix * scales * scales[:, None])
            root = scales[:, None] * vectors / np.sqrt(np.maximum(values, 1e-16))
            roots |= dict(zip(columns.tolist(), root, strict=True))

    def log_det(columns: Array) -> float:
        rows = np.array([roots[column] for column in columns])
        return float(np.linalg.slogdet(rows @ rows.T)[1])

    return log_det
