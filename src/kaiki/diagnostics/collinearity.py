"""Generalized variance inflation factors."""

import numpy as np

from kaiki.data.table import Array
from kaiki.design.gram import Gram
from kaiki.inference.covariance import Covariance
from kaiki.inference.records import Columns, Study
from kaiki.solve.basis import Basis


def variance_inflation(study: Study) -> Columns:
    """GVIF = |V_tt| |H_tt| for each term t, where V = (X′WX)⁻¹ and H is X′WX about the weighted means.

    For one column this is 1/(1 - R²) of it on the others. It is infinite for exactly collinear terms.
    """
    solution, design = study.solution, study.estimates.design
    problem, covariance = solution.problem, Covariance.unscaled(solution)
    gram = problem.gram_at(study.rows, solution.working, Basis.plain(problem.layout))
    finite = np.isfinite(study.estimates.equation.estimates)
    groups = [span.start + finite[span.start : span.stop].nonzero()[0] for span in design.spans]
    logs = [
        _log_variance(covariance.of_columns(own)) + _log_information(gram, own) if len(own) else np.nan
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


def _log_variance(covariance: Covariance) -> float:
    """log |D + FF′| = log |D| + log |I + F′D⁻¹F|."""
    factor, diagonal = covariance.factor, covariance.diagonal
    if diagonal is None:
        return float(2 * np.log(np.abs(np.linalg.qr(factor.T, mode="r")).diagonal()).sum())
    inner = np.eye(factor.shape[1]) + (factor.T / diagonal) @ factor
    return float(np.log(diagonal).sum() + np.linalg.slogdet(inner)[1])


def _log_information(gram: Gram, columns: Array) -> float:
    """log |A - ss′/W|, where A is the columns' block and s holds their weighted sums."""
    shape = gram.shape
    slots = shape.slots[columns]
    if slots[0] < 0:
        totals = gram.diagonal()[columns]
        return float(np.log(totals).sum() + np.log(1 - shape.intercept * totals.sum() / gram.weight))
    sums = gram.core[0, slots] * shape.intercept
    return float(np.linalg.slogdet(gram.core[slots[:, None], slots] - np.outer(sums, sums) / gram.weight)[1])
