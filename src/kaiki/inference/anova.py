"""Tests of whole terms."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from kaiki.data.table import Array
from kaiki.design.design import Design
from kaiki.errors import KaikiError
from kaiki.estimation.estimate import estimate
from kaiki.estimation.failure import NoOptimum
from kaiki.estimation.records import Columns, Estimates, ModelTerm, Regression
from kaiki.estimation.solve import solve
from kaiki.estimation.spec import Spec
from kaiki.formula.syntax import Name
from kaiki.inference.constrained import value_without
from kaiki.inference.delta import joint_reference
from kaiki.inference.distributions import joint_test
from kaiki.inference.grid import CategoricalFocal, focals_of
from kaiki.inference.reasons import require_tests, warn_of_missing_tests, why_no_variance, why_no_wald_test
from kaiki.linalg.covariance import MAX_MATRIX_ROWS
from kaiki.messages import Message
from kaiki.notes import Note, warn
from kaiki.optimize.tolerances import for_value

# The χ² and degrees of freedom of one term, in a model that lacks a set of others.
_Test = Callable[[frozenset[int], int], tuple[float, float]]


def anova(regression: Regression, kind: int) -> Columns:
    """A row for each term, and one for the residual if the dispersion was estimated.

    Type 1 tests a term after the earlier ones, type 2 after all that do not contain it, and type 3
    after all others, under sum-to-zero contrasts.
    """
    require_tests(regression.estimates)
    if kind not in (1, 2, 3):
        raise KaikiError("type= must be 1, 2 or 3, not {value}.", value=kind)
    if kind == 3:
        warn(_type_3_doubts(regression))
    if kind == 3 and any(map(_coding_matters, designs := regression.estimates.equation.designs)):
        for design in designs:
            _check_contrast_size(design)
        regression = estimate(replace(_refit_spec(regression.estimates), sum_coded=True), regression.rows)
    model, terms, test = regression.estimates, regression.estimates.equation.terms, _choose_test(regression)
    absences = [_absent(terms, place, kind) for place in range(len(terms))]
    results = [test(absent, place) for place, absent in enumerate(absences)]
    denominators = [_denominator(regression, absent, place) for place, absent in enumerate(absences)]
    chi_squared, df = np.array(results, dtype=float).reshape(-1, 2).T
    statistic, p_value = (
        np.array([joint_test(*own, d) for own, d in zip(results, denominators, strict=True)]).reshape(-1, 2).T
    )
    robust = model.spec.is_robust or model.is_mixed
    table: Columns = {
        "term": [term.label for term in terms],
        "df": df.astype(int),
        "sum_sq" if model.likelihood.is_least_squares else "deviance": np.maximum(chi_squared, 0)
        * (np.nan if robust else _scale(model)),
        "statistic": statistic if model.dispersion > 0 else statistic * np.nan,
        "p_value": p_value if model.dispersion > 0 else p_value * np.nan,
    }
    reasons = {
        terms[place].label: _reason(regression, absences[place], place, df[place])
        for place in np.isnan(table["p_value"]).nonzero()[0].tolist()
    }
    warn_of_missing_tests(reasons)
    if model.is_mixed:
        kept = {name: table[name] for name in ("term", "df")}
        kept |= {"df_denominator": denominators} if model.degrees_of_freedom else {}
        return kept | {name: table[name] for name in ("statistic", "p_value")}
    if model.likelihood.is_least_squares:
        table["partial_eta_squared"] = table["sum_sq"] / (table["sum_sq"] + model.deviance)
    if not model.likelihood.has_dispersion:
        return table
    last = dict(zip(table, ("Residuals", int(model.df_residual), model.deviance), strict=False))
    return {name: [*column, last.get(name, np.nan)] for name, column in table.items()}


def wald_after(model: Estimates, absent: Array, columns: Array) -> float:
    """The Wald χ² of `columns`, given that the coefficients in `absent` are zero."""
    both = np.append(absent, columns)
    assert model.covariance
    if not np.isfinite(model.equation.estimates[both]).all():
        return np.nan
    return model.covariance.wald(model.equation.centred, both, given=len(absent))


def _denominator(regression: Regression, absent: frozenset[int], place: int) -> float:
    """The df of a term's F, whose hypothesis is its coefficients less what the `absent` ones say of them."""
    model = regression.estimates
    if not (model.degrees_of_freedom and model.covariance):
        return model.test_df
    given, own = (np.eye(len(model.names))[_columns_of(regression, terms)] for terms in (absent, {place}))
    slopes = np.linalg.lstsq((given @ model.covariance.factor).T, (own @ model.covariance.factor).T)[0]
    return joint_reference(model, own - slopes.T @ given)[1]


def _columns_of(regression: Regression, terms: frozenset[int] | set[int]) -> Array:
    """The columns of some terms, less the aliased ones."""
    known, aliased = regression.estimates.equation.terms, regression.solution.aliased_columns
    columns = np.concatenate([np.empty(0, np.intp), *(known[place].columns for place in sorted(terms))])
    return np.setdiff1d(columns, aliased) if len(aliased) else columns


def _absent(terms: list[ModelTerm], place: int, kind: int) -> frozenset[int]:
    """The terms that are left out of both models when one is tested. Another formula's all stay."""
    own = set(terms[place].term.variables)
    later = [other for other in range(place + 1, len(terms)) if terms[other].formula == terms[place].formula]
    containing = (other for other in later if own < set(terms[other].term.variables))
    return frozenset(later if kind == 1 else containing if kind == 2 else ())


def _refit_spec(model: Estimates) -> Spec:
    return replace(model.spec, likelihood=model.spec.refitted(model.likelihood))


def _reason(regression: Regression, absent: frozenset[int], place: int, df: float) -> Message:
    model = regression.estimates
    if not df:
        return Message("the other terms already give all of its columns, so it is aliased")
    if model.spec.is_robust or model.is_mixed:
        return why_no_wald_test(model, _columns_of(regression, absent | {place}))
    return Message("the model without it has no optimum") if model.dispersion > 0 else why_no_variance(model)


def _type_3_doubts(regression: Regression) -> Iterator[Note]:
    """A term within an interaction is tested on average over other factors, and at 0 of other numbers."""
    design, aliased = regression.estimates.design, regression.solution.aliased
    crossed = [own for own in regression.estimates.equation.terms if len(own.term.variables) > 1]
    if aliased and (gappy := [own.label for own in crossed if np.isin(aliased.columns, own.columns).any()]):
        message = Message(
            "{terms} {terms:has|have} empty cells or aliased columns, "
            "so the averages that type 3 compares cannot all be "
            "estimated, and the terms within it are tested only in part. Use type 2.",
            terms=gappy,
        )
        yield Note("type_3_not_estimable", message, warning=True)
    variables = (design.variables[place] for own in crossed for place in own.term.variables)
    numeric = list(dict.fromkeys(v.node.name for v in variables if isinstance(v.node, Name) and not v.levels))
    for focal in focals_of(regression.rows, numeric) if numeric else ():
        if isinstance(focal, CategoricalFocal) or focal.least > 0:
            message = Message(
                "{name} is a number, so type 3 tests the terms that it interacts with where it is 0. "
                "To test them on average, write factor({name}) or scale({name}).",
                name=focal.column,
            )
            yield Note("type_3_at_zero", message, warning=True)


def _coding_matters(design: Design) -> bool:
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


def _choose_test(regression: Regression) -> _Test:
    model = regression.estimates
    # For least squares of full rank, Wald's test is the F test, and needs no pass over the rows.
    plain = (
        model.likelihood.is_least_squares
        and not regression.solution.null_spaces
        and not len(regression.solution.problem.predictors.partition.eliminated)
    )
    by_wald = model.spec.is_robust or model.is_mixed or (plain and model.dispersion > 0)
    if not by_wald and not model.spec.penalty:
        return _by_refitting(regression)

    @cache
    def penalized(terms: frozenset[int]) -> float:
        return value_without(regression, _columns_of(regression, terms))

    def test(absent: frozenset[int], place: int) -> tuple[float, float]:
        columns = _columns_of(regression, {place})
        if by_wald:
            return wald_after(regression.estimates, _columns_of(regression, absent), columns), len(columns)
        return penalized(absent | {place}) - penalized(absent), len(columns)

    return test


def _by_refitting(regression: Regression) -> _Test:
    model, rows = regression.estimates, regression.rows
    spec, tolerance = _refit_spec(model), for_value(rows.totals.count)

    @cache
    def without(absent: frozenset[int]) -> tuple[float, float]:
        if not absent:
            return model.deviance, model.rank - len(model.likelihood.extra)
        try:
            solution = solve(spec.without(absent), rows, tolerance)
        except NoOptimum:
            # Without an intercept, what is left may have no valid means.
            return np.nan, without(frozenset())[1] - len(_columns_of(regression, absent))
        return solution.deviance, solution.rank - solution.problem.predictors.extra

    def test(absent: frozenset[int], place: int) -> tuple[float, float]:
        (larger, larger_rank), (smaller, smaller_rank) = without(absent), without(absent | {place})
        return (smaller - larger) / _scale(model), larger_rank - smaller_rank

    return test
