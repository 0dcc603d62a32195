"""The tests and intervals that a Firth fit's sentences, plots and report quote.

Near separation, where the method is used, Wald's lose their power. So these come from the penalized
likelihood, as those of `anova` do.
"""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from kaiki.estimation.records import Columns, Estimates, Regression
from kaiki.inference.constrained import value_without
from kaiki.inference.distributions import joint_test
from kaiki.inference.profile import coefficient_limits
from kaiki.inference.tables import wald_rows

_FIELDS = "statistic", "p_value", "conf_low", "conf_high"
# Each takes several refits, and a report quotes it in several places.
_found: WeakKeyDictionary[Regression, dict[tuple[int, float], list[float]]] = WeakKeyDictionary()


def has_penalized_tests(model: Estimates) -> bool:
    """A robust covariance leaves only Wald's."""
    return bool(model.spec.penalty) and model.spec.has_tests and not model.spec.is_robust


def penalized_test(regression: Regression, columns: Sequence[int]) -> tuple[float, float]:
    """χ² = 2(ℓ* - ℓ*₀), where ℓ*₀ has these coefficients at 0, and its p-value."""
    rise = value_without(regression, np.array(columns)) - regression.solution.value
    return joint_test(rise, len(columns), np.inf)


def quoted_rows(regression: Regression, columns: list[int], level: float) -> Columns:
    """`wald_rows`, but with each χ² and its profile limits where the fit has penalized tests."""
    table = wald_rows(regression.estimates, columns, level)
    if not has_penalized_tests(regression.estimates):
        return table
    found, rows = _found.setdefault(regression, {}), np.full((len(columns), len(_FIELDS)), np.nan)
    for row in np.flatnonzero(table["std_error"] > 0):
        if (key := (columns[row], level)) not in found:
            found[key] = [*penalized_test(regression, key[:1]), *coefficient_limits(regression, *key)]
        rows[row] = found[key]
    return table | dict(zip(_FIELDS, rows.T, strict=True)) | {"df": np.ones(len(columns))}
