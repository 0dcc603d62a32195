"""Compare absorbed effects and mixed models with R. It is in docs/accuracy.md."""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

import kaiki as kk
from validation.comparison import UNRESOLVED, compare_with_r, parser
from validation.group_cases import KINDS, GroupCase, make_case

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
import dense_groups as dense

_LOGLIK = 1e-5
# glmmTMB and lmerTest take their Hessians by differences, and glm stops by the change in the deviance.
_TOLERANCES = {"absorbed": 1e-5, "linear": 2e-3, "laplace": 5e-3}


def fit_case(case: GroupCase, data: pl.DataFrame | None = None) -> kk.Fit:
    """On its own data, or on other."""
    return kk.glm(case.formula, case.data if data is None else data, **case.options)


def results(case: GroupCase, fit: kk.Fit, rows: np.ndarray) -> dict:
    """Under the names that groups.R gives them."""
    found = {"coef": [*fit.coef.values()], "se": [*fit.se.values()], "fitted": fit.predict(case.data)[rows]}
    if case.kind == "absorbed":
        found |= {"fixest": found["coef"], "df_residual": [fit.df_residual], "deviance": [fit.deviance]}
        return found | {"loglik": [fit.loglik]}
    effects = fit.group_effects()
    found |= {"deviations": fit.variances()["std_dev"].sort(), "effects": effects["estimate"].sort()}
    if case.kind == "linear":
        tests = fit.anova(2)
        smaller = fit.update(". ~ . - x:f" if "*" in case.fixed else ". ~ . - x")
        found |= {"df": fit.tidy()["df"], "f": tests["statistic"], "f_df": tests["df_denominator"]}
        found |= {
            "effect_errors": effects["std_error"].sort(),
            "ratio": kk.compare(smaller, fit)["statistic"][1:],
            "ml": [own.update(method="ml").loglik for own in (smaller, fit)],
        }
    return found


def differences(ours: dict, theirs: dict, tolerance: float) -> list[str]:
    """The results that differ. Coefficients are measured in their errors, and the rest in their size."""
    names = []
    for name in sorted(ours.keys() & theirs.keys()):
        own, other = np.array(ours[name], float), theirs[name]
        size = np.abs(own) + (name not in ("se", "df", "f_df")) * np.nanmax(np.abs(own), initial=0.1)
        size = np.abs(own) + np.nan_to_num(ours["se"]) if name in ("coef", "fixest") else size
        if (
            own.shape != other.shape
            or not (np.isnan(other) | (np.abs(own - other) <= tolerance * size)).all()
        ):
            names.append(name)
    return names


class DenseModel:
    """A mixed model at Kaiki's estimates, with every matrix in full."""

    def __init__(self, case: GroupCase, fit: kk.Fit) -> None:
        data, self.options, self.fit = case.data, case.options, fit
        if "frequency" in case.options:
            data = data[np.arange(len(data)).repeat(data["w"])]
        self.random = dense.RandomPart(data, fit.variances().to_dicts(), "||" not in case.groups)
        self.x, self.y = dense.columns(data, fit.coef), data["y"].to_numpy()
        self.weights = data["w"].to_numpy() ** ("weights" in case.options)
        self.trials = self.y + data["no"].to_numpy() if "no" in data else 1
        offset = data["o"].to_numpy() * ("offset" in case.fixed)
        self.eta, self.response = self.x @ [*fit.coef.values()] + offset, self.y - offset
        self.theta = fit.theta if fit.theta > 0 else np.inf
        self.noise = fit.sigma**2 / self.weights

    def loglik(self) -> float:
        if method := self.options.get("method"):
            return dense.marginal(self.x, self.response, self.random.loaded(), self.noise, method == "reml")[
                0
            ]
        return dense.laplace(self._density(self.theta), self.eta, self.random.loaded())[0]

    def by_differences(self) -> dict:
        """What rests on the Hessian."""
        if method := self.options.get("method"):
            return {
                "df": dense.satterthwaite(self.x, self.response, self.random, self.noise, method == "reml")
            }
        return {"se": dense.laplace_errors(self._density, self.x, self.eta, self.random, self.theta)}

    def _density(self, theta: float) -> Callable[[np.ndarray], np.ndarray]:
        each = dense.log_density(self.options["family"], self.options["link"], self.y, self.trials, theta)
        return lambda eta: self.weights * each(eta)


def depends_on_units(case: GroupCase, fit: kk.Fit) -> bool:
    """Whether x in other units, or as a year or a timestamp where the model allows, changes the fit."""
    may_shift = "0 +" not in case.groups and "||" not in case.groups
    for origin, unit in ((0, 1e-6), (2000, 5), (1.7e9, 1e5)):
        other = fit_case(case, case.data.with_columns(x=pl.col("x") * unit + origin * may_shift))
        ours = np.append(np.array([other.coef["x"], other.se["x"]]) * unit / fit.se["x"], other.fitted)
        if not np.allclose(
            ours,
            [*np.array([fit.coef["x"], fit.se["x"]]) / fit.se["x"], *fit.fitted],
            1e-3,
            1e-3,
            equal_nan=True,
        ):
            return True
    return False


def judge(case: GroupCase, answer: dict) -> tuple[str, str]:
    """The outcome, and the numbers behind it."""
    error = answer.pop("error", None)
    theirs = {name: np.array(own, float) for name, own in answer.items()}
    try:
        fit = fit_case(case)
    except kk.KaikiError as refusal:
        return "both refuse" if error else UNRESOLVED, f"{refusal} R: {error or theirs['coef']}"
    codes, gain = {note.code for note in fit.notes}, fit.loglik - theirs.get("loglik", [np.nan])[0]
    detail = f"gain {gain:.2g} {codes} R: {error}"
    if case.kind != "absorbed" and gain < -_LOGLIK:
        return UNRESOLVED, detail
    if "separation" in codes:
        return UNRESOLVED if gain < -_LOGLIK else "noted as `separation`; the likelihood is no lower", detail
    if depends_on_units(case, fit):
        return UNRESOLVED, f"units: {detail}"
    if case.kind != "absorbed" and not abs(gap := DenseModel(case, fit).loglik() - fit.loglik) < 1e-4:
        return UNRESOLVED, f"dense likelihood {gap:.2g}: {detail}"
    if error:
        return "R fails or lacks the link", detail
    ours = results(case, fit, theirs["rows"].astype(int))
    if "ml" in theirs:  # Where lme4 stops short of either maximum, the test is judged by Kaiki's.
        if (np.array(ours["ml"]) < theirs["ml"] - _LOGLIK).any():
            return UNRESOLVED, f"ML {ours['ml']} R {theirs['ml']}"
        theirs["ratio"] = 2 * np.diff(np.maximum(ours["ml"], theirs.pop("ml")))
    if not (names := differences(ours, theirs, _TOLERANCES[case.kind])):
        is_missed = theirs.get("default", [np.inf])[0] < fit.loglik - 1e-3
        return "agree, but lme4 needs other starts" if is_missed else "agree", detail
    detail += "".join(f"\n  {name} {np.array(ours[name])[:6]} R {theirs[name][:6]}" for name in names[:3])
    if gain > _LOGLIK:
        return "R stops at a lower likelihood", detail
    if case.kind != "absorbed" and {*names} <= {"df", "f_df", "se"}:
        if not differences(ours, second := DenseModel(case, fit).by_differences(), _TOLERANCES[case.kind]):
            return "R's Hessian differs; differences of the dense likelihood agree", detail
        detail += f"\n  dense {second}"
    if abs(gain) < 1e-6 and not np.allclose(ours.get("deviations", 0), theirs.get("deviations", 0), 0.02, 0):
        return "other variances have the same likelihood", detail
    return UNRESOLVED, f"{names} {detail}"


def main() -> int:
    """Exits with 1 if any case is unresolved."""
    options = parser(__doc__, KINDS, count=200).parse_args()
    script = Path(__file__).with_suffix(".R")
    return compare_with_r(options, script, make_case, lambda case: {"formula": case.formula}, judge)


if __name__ == "__main__":
    raise SystemExit(main())
