"""Tests of whole terms."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from kaiki.data.table import Array
from kaiki.design.design import Design
from kaiki.errors import KaikiError
from kaiki.inference.constrained import deviance_without
from kaiki.inference.covariance import MAX_MATRIX_ROWS
from kaiki.inference.distributions import joint_test
from kaiki.inference.records import Columns, Estimates, Study
from kaiki.inference.study import conduct
from kaiki.solve import glm
from kaiki.solve.failure import NoOptimum
from kaiki.solve.newton import Aim

# The χ² and degrees of freedom of the second set of terms, in a model that lacks the first.
_Test = Callable[[frozenset[int], int], tuple[float, float]]


def anova(study: Study, kind: int) -> Columns:
    """A row for each term, and one for the residual if the dispersion was estimated.

    Type 1 tests a term after the earlier ones, type 2 after all that do not contain it, and type 3
    after all others, under sum-to-zero contrasts.
    """
    if kind not in (1, 2, 3):
        raise KaikiError("type= must be 1, 2 or 3, not {value}.", value=kind)
    if kind == 3 and _coding_matters(study.estimates):
        _check_contrast_size(study.estimates.design)
        rows, setup = study.rows, replace(study.estimates.setup, theta_estimated=False)
        study = conduct(rows, rows.layout(sum_coded=True), study.estimates.pairing, setup, [])
    model, design, test = study.estimates, study.estimates.design, _choose_test(study)
    sets = [set(term.variables) for term in design.terms]
    results = []
    for place, own in enumerate(sets):
        later, containing = (
            range(place + 1, len(sets)),
            (i for i in range(place + 1, len(sets)) if own < sets[i]),
        )
        results.append(test(frozenset(later if kind == 1 else containing if kind == 2 else ()), place))
    chi_squared, df = np.array(results, dtype=float).reshape(-1, 2).T
    statistic, p_value = np.array([joint_test(x, n, model.test_df) for x, n in results]).reshape(-1, 2).T
    robust = model.setup.vcov != "model"
    table = {
        "term": [design.term_label(term) for term in design.terms],
        "df": df.astype(int),
        "sum_sq" if model.pairing.is_linear else "deviance": np.maximum(chi_squared, 0)
        * (np.nan if robust else _scale(model)),
        "statistic": statistic if model.dispersion > 0 else statistic * np.nan,
        "p_value": p_value if model.dispersion > 0 else p_value * np.nan,
    }
    if not model.pairing.family.has_dispersion:
        return table
    last = ("Residuals", int(model.df_residual), model.deviance, np.nan, np.nan)
    return {name: [*column, value] for (name, column), value in zip(table.items(), last, strict=True)}


def wald_after(model: Estimates, absent: Array, columns: Array) -> float:
    """The Wald χ² of `columns`, given that the coefficients in `absent` are zero."""
    both = np.append(absent, columns)
    assert model.covariance
    if not np.isfinite(model.equation.estimates[both]).all():
        return np.nan
    return model.covariance.wald(model.equation.centred, both, given=len(absent))


def _columns_of(study: Study, terms: frozenset[int] | set[int]) -> Array:
    """The columns of some terms, less the aliased ones."""
    spans, aliased = study.estimates.design.spans, study.solution.aliased
    columns = np.array([column for place in sorted(terms) for column in spans[place]], dtype=np.intp)
    return np.setdiff1d(columns, aliased.columns) if aliased else columns


def _coding_matters(model: Estimates) -> bool:
    design = model.design
    return any(term.contrasted and (len(term.variables) > 1 or not design.intercept) for term in design.terms)


def _check_contrast_size(design: Design) -> None:
    """Sum-to-zero contrasts are a full matrix of a term's cells by its columns."""
    for term, span in zip(design.terms, design.spans, strict=True):
        if (
            term.contrasted
            and len(span) > MAX_MATRIX_ROWS
            and (len(term.variables) > 1 or not design.intercept)
        ):
            raise KaikiError(
                "{term} has over {limit} columns, too many for type 3 tests. Use type 2.",
                term=design.term_label(term),
                limit=MAX_MATRIX_ROWS,
            )


def _scale(model: Estimates) -> float:
    return model.dispersion if model.dispersion > 0 else 1.0


def _choose_test(study: Study) -> _Test:
    model = study.estimates
    assert model.covariance
    # For least squares of full rank, Wald's test is the F test, and needs no pass over the rows.
    plain = model.pairing.is_linear and not study.solution.aliased and model.covariance.diagonal is None
    by_wald = model.setup.vcov != "model" or (plain and model.dispersion > 0)
    if not by_wald and model.setup.method == "ml":
        return _by_refitting(study)

    @cache
    def penalized(terms: frozenset[int]) -> float:
        return deviance_without(study, _columns_of(study, terms))

    def test(absent: frozenset[int], place: int) -> tuple[float, float]:
        columns = _columns_of(study, {place})
        if by_wald:
            return wald_after(study.estimates, _columns_of(study, absent), columns), len(columns)
        return penalized(absent | {place}) - penalized(absent), len(columns)

    return test


def _by_refitting(study: Study) -> _Test:
    model, rows, sum_coded = study.estimates, study.rows, study.solution.problem.layout.sum_coded
    aim = Aim(1e-10 / max(rows.facts.count, 1e3), finish=False)

    @cache
    def without(absent: frozenset[int]) -> tuple[float, float]:
        if not absent:
            return model.deviance, model.rank
        terms = tuple(term for place, term in enumerate(model.design.terms) if place not in absent)
        try:
            solution = glm.fit(
                rows, rows.layout(replace(model.design, terms=terms), sum_coded), model.pairing, aim
            )
        except NoOptimum:
            # Without an intercept, what is left may have no valid means.
            return np.nan, model.rank - len(_columns_of(study, absent))
        return solution.deviance, solution.rank

    def test(absent: frozenset[int], place: int) -> tuple[float, float]:
        (larger, larger_rank), (smaller, smaller_rank) = without(absent), without(absent | {place})
        return (smaller - larger) / _scale(model), larger_rank - smaller_rank

    return test
