"""Generalized variance inflation factors."""

from functools import partial

import numpy as np

from kaiki.estimation.problem import measure
from kaiki.estimation.records import Columns, Regression
from kaiki.linalg.basis import Basis


def variance_inflation(regression: Regression) -> Columns:
    """GVIF = |V_tt| |H_tt| for each term t, where V = (X′WX)⁻¹ and H is X′WX about the weighted means.

    For one column this is 1/(1 - R²) of it on the others. It is infinite for exactly collinear terms.
    """
    solution, design = regression.solution, regression.estimates.design
    problem, covariance = solution.problem, solution.unscaled
    gram = measure(regression.rows, partial(problem.information, solution.working))(
        Basis.plain(problem.layout)
    )
    finite = np.isfinite(regression.estimates.equation.estimates)
    groups = [span.start + finite[span.start : span.stop].nonzero()[0] for span in design.spans]
    logs = [
        covariance.of_columns(own).log_det() + gram.centred_log_det(own, design.intercept)
        if len(own)
        else np.nan
        for own in groups
    ]
    inflation = np.exp(logs)
    if solution.aliased:
        collinear = np.abs(solution.aliased.vectors).sum(axis=0)
        inflation[[bool(collinear[span.start : span.stop].any()) for span in design.spans]] = np.inf
    return {
        "term": [design.term_label(term) for term in design.terms],
        "vif": inflation,
        "df": [len(own) for own in groups],
    }
