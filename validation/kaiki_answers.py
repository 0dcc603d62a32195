"""Kaiki's results for a case, under the names that the R script gives them."""

from functools import cache
from typing import Any

import numpy as np
import polars as pl

import kaiki as kk
from validation.cases import POWER, THETA, Case

_OBJECTS = {"tweedie": kk.Tweedie(POWER), "negbin_fixed": kk.NegativeBinomial(THETA)}


def fit_case(case: Case) -> kk.Fit:
    """The fit, under Kaiki's defaults."""
    data = _given(case, case.data)
    if case.family == "lm":
        return kk.lm(case.formula, data, **case.options)
    return kk.glm(case.formula, data, _OBJECTS.get(case.family, case.family), link=case.link, **case.options)


def results(case: Case, fit: kk.Fit, rows: np.ndarray) -> dict[str, Any]:
    """A function for each result, so that one refusal does not hide the rest. `rows` are those in the fit."""
    new, first = _given(case, case.new), np.unique(rows)[:200]
    profile = cache(lambda: fit.tidy(ci="profile"))
    interval = cache(lambda: fit.predict_interval(new))
    augment, effects, anova = cache(fit.augment), cache(fit.effects), cache(fit.anova)

    def by_term(table: Any, column: str) -> dict:
        names = table["term"]
        if "contrast" in table:
            names = map(" ".join, zip(names, table["contrast"], strict=True))
        return dict(zip(names, np.asarray(table[column], dtype=float), strict=True))

    found = {
        "coef": lambda: list(fit.coef.values()),
        "se": lambda: list(fit.se.values()),
        "p_value": lambda: fit.tidy()["p_value"],
        "predict": lambda: fit.predict(new),
        "predict_se": lambda: interval()["std_error"],
        "predict_low": lambda: interval()["conf_low"],
        "predict_new_high": lambda: fit.predict_interval(new, kind="prediction")["conf_high"],
        "vif": lambda: by_term(fit.vif(), "vif"),
        "profile_low": lambda: profile()["conf_low"],
        "profile_high": lambda: profile()["conf_high"],
        "effects": lambda: by_term(effects(), "estimate"),
        "effects_se": lambda: by_term(effects(), "std_error"),
    }
    for name in ("leverage", "std_residual", "cooks_distance"):
        found[name] = lambda name=name: np.asarray(augment()[name])[first]
    for kind in (1, 2, 3):
        for name, column in (("statistic", "statistic"), ("df", "df"), ("p", "p_value")):
            found[f"anova{kind}_{name}"] = lambda kind=kind, column=column: by_term(anova(kind), column)
    return found


def _given(case: Case, frame: pl.DataFrame) -> Any:
    return frame.to_pandas() if case.pandas else frame
