"""Compare adjusted means and their contrasts with emmeans. It is in docs/accuracy.md."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

import kaiki as kk
from validation.comparison import UNRESOLVED, compare_with_r, parser
from validation.mean_cases import KINDS, MeanCase, make_case

# In standard errors, or absolute for a p-value. pscl's Hessian is a finite difference, R's qtukey has four
# digits, and emmeans integrates the multivariate t at random.
_TOLERANCE = {"lm": 1e-7, "zero": 3e-3, "hurdle": 3e-3}
_USUAL, _TUKEY_LIMITS, _DUNNETT_LIMITS, _DUNNETT_P = 1e-4, 3e-4, 3e-2, 2e-3
_ADJUSTED = {"contrasts.p_value", "contrasts.conf_low", "contrasts.conf_high"}


def kaiki_answer(case: MeanCase) -> dict[str, Any]:
    """The two tables, and the degrees of freedom that R is to use."""
    fit, question = kk.glm(case.formula, case.data, **case.options), case.question
    return {
        "df": None if fit.estimates.test_df == np.inf else float(fit.estimates.test_df),
        "notes": [note.code for note in fit.notes],
        "means": fit.means(question["term"], question["by"], question["at"]),
        "contrasts": fit.contrasts(**question),
    }


def differences(case: MeanCase, ours: dict[str, Any], theirs: dict[str, Any]) -> list[str]:
    """The columns that are not alike, NaN for NA."""
    usual, adjust, found = _TOLERANCE.get(case.kind, _USUAL), case.question["adjust"], []
    for table in ("means", "contrasts"):
        errors = ours[table]["std_error"].to_numpy()
        for column in set(ours[table]) & set(theirs[table]):
            got, want = ours[table][column].to_numpy(), np.array(theirs[table][column], float)
            allowed = usual * errors
            if column == "p_value":
                allowed = max(3 * usual, _DUNNETT_P * (adjust == "dunnett"))
            elif column.startswith("conf"):
                own = {"tukey": _TUKEY_LIMITS, "dunnett": _DUNNETT_LIMITS}.get(adjust, 0) * (table != "means")
                allowed = max(5 * usual, own) * errors
            if (
                got.shape != want.shape
                or not ((abs(got - want) <= allowed) | np.isnan(got) & np.isnan(want)).all()
            ):
                found.append(f"{table}.{column}")
    if case.for_r["joint"]:
        got = ours["contrasts"]["interaction_p_value"].iloc[0]
        want = np.array(theirs["interaction"] or [np.nan], float)[0]
        found += [] if np.isclose(got, want, 0, 10 * usual, equal_nan=True) else ["interaction"]
    return sorted(found)


def judge(case: MeanCase, theirs: dict[str, Any]) -> tuple[str, str]:
    """The outcome of one case, and what is behind it."""
    ours = kaiki_answer(case)
    if "error" in theirs:
        return UNRESOLVED, f"R fails: {theirs['error']}"
    if not (found := differences(case, ours, theirs)):
        lacking = ours["means"]["estimate"].isna().any()
        return "agree, also on which means cannot be estimated" if lacking else "agree", ""
    if found == ["means.conf_high"]:
        got, want = ours["means"]["conf_high"].to_numpy(), np.array(theirs["means"]["conf_high"], float)
        if np.allclose(np.where(np.isinf(got), np.nan, got), want, _USUAL, equal_nan=True):
            return "a limit passes the inverse link's pole; Kaiki gives inf and emmeans NA", ""
    has_no_test = found == ["interaction"] and ours["contrasts"]["interaction_p_value"].isna().all()
    if has_no_test and theirs["interaction"][0] > 1 - 1e-6:
        return "the formula has no such interaction; emmeans tests rounding error and gives p = 1", ""
    if set(found) <= _ADJUSTED and case.question["adjust"] == "tukey" and _only_k_differs(case, ours, theirs):
        return (
            "the estimable pairs are not all pairs of a set; Tukey's k differs, and SciPy confirms both",
            "",
        )
    return UNRESOLVED, f"{case.question} {found} {ours['notes']}"


def _only_k_differs(case: MeanCase, ours: dict[str, Any], theirs: dict[str, Any]) -> bool:
    """Kaiki counts the means in the m pairs that have a test. emmeans's p is that of k(k - 1)/2 = m."""
    table = ours["contrasts"].assign(theirs=np.array(theirs["contrasts"]["p_value"], float), every=0)
    for _, family in table.dropna(subset="p_value").groupby([*case.question["by"], "every"]):
        means = family["contrast"].str.split(" - ").explode().nunique()
        row = family.iloc[family["statistic"].abs().argmax()]
        sizes = [means, (1 + np.sqrt(1 + 8 * len(family))) / 2]
        expected = stats.studentized_range.sf(abs(row["statistic"]) * 2**0.5, sizes, ours["df"] or np.inf)
        if not np.allclose([row["p_value"], row["theirs"]], expected, 0, 1e-4):
            return False
    return True


def for_r(case: MeanCase) -> dict[str, Any]:
    """With the degrees of freedom that R is to use."""
    return case.for_r | {"df": kaiki_answer(case)["df"]}


if __name__ == "__main__":
    options, script = parser(__doc__, list(KINDS), count=50).parse_args(), Path(__file__).with_suffix(".R")
    raise SystemExit(compare_with_r(options, script, make_case, for_r, judge))
