"""A model's tests with their critical values, and the split of its variation, as a first course has them."""

from math import isfinite, isnan, nan, sqrt
from typing import NamedTuple

import numpy as np
import scipy

from kaiki.estimation.records import Columns, Estimates, Regression
from kaiki.inference.anova import anova
from kaiki.inference.distributions import critical_value
from kaiki.inference.overall import NullTest
from kaiki.inference.standardized import standardized
from kaiki.inference.tables import coefficient_table
from kaiki.notes import silenced

MOST_TESTED_TERMS = 12
# Rows times terms, for a model that must be fitted again without each term.
_MOST_REFITTED_ROWS = 200_000


class VariationShare(NamedTuple):
    """A sum of squares or a deviance, with its degrees of freedom."""

    amount: float
    df: float

    @property
    def mean(self) -> float:
        return self.amount / self.df


def critical_statistic(test: NullTest, level: float) -> float:
    """The F or χ² above which the test rejects at 1 - `level`."""
    if isfinite(test.denominator_df):
        return float(scipy.special.fdtri(test.df, test.denominator_df, level))
    return float(scipy.special.chdtri(test.df, 1 - level))


def tested_coefficients(regression: Regression, level: float) -> Columns:
    """`coefficient_table` with each test's `df` and `critical` value, and the standardized `beta`."""
    model = regression.estimates
    table = coefficient_table(model, level)
    df = table.get("df", np.full(len(table["term"]), model.test_df))
    beta = standardized(regression, table)["estimate"] if len(df) else df
    return table | {"df": df, "critical": critical_value(level, df), "beta": beta}


def variation(model: Estimates) -> list[VariationShare]:
    """What the terms account for, what they leave, and the total. Nothing where it does not split so."""
    if model.groups or model.spec.penalty or model.likelihood.has_margins:
        return []
    if not (model.rank > model.null_rank and model.df_residual > 0 and isfinite(model.null_deviance)):
        return []
    return [
        VariationShare(max(model.null_deviance - model.deviance, 0.0), model.rank - model.null_rank),
        VariationShare(model.deviance, model.df_residual),
        VariationShare(model.null_deviance, model.df_null),
    ]


def fitted_correlation(model: Estimates) -> float:
    """√R², where that is the correlation of y with its fitted values. With one column, r with its sign."""
    design = model.design
    if not design.intercept or design.offsets or model.groups or model.spec.penalty or model.rank < 2:
        return nan
    sign = np.sign(model.equation.estimates[1]) if design.width == 2 else 1
    return float(sign * sqrt(model.r_squared))


def term_tests(regression: Regression) -> dict[str, NullTest]:
    """Type 2 tests, if they say more than the coefficients' and the overall test, and cost little."""
    model, rows = regression.estimates, regression.rows
    terms = model.equation.terms
    if not (model.spec.has_tests and 1 < len(terms) <= MOST_TESTED_TERMS):
        return {}
    if all(len(own.columns) == 1 and len(own.term.variables) == 1 for own in terms):
        return {}
    is_plain = (
        model.likelihood.is_least_squares
        and not model.design.absorbs
        and model.rank == model.design.width < 150
    )
    is_free = is_plain or model.spec.is_robust or model.is_mixed
    if not is_free and rows.totals.rows * len(terms) > _MOST_REFITTED_ROWS:
        return {}
    with silenced():
        table = anova(regression, 2)
    denominators = table.get("df_denominator", [model.test_df] * len(terms))
    tests = map(NullTest, table["statistic"], table["df"], denominators, table["p_value"])
    return {own.label: test for own, test in zip(terms, tests, strict=False) if not isnan(test.p)}
