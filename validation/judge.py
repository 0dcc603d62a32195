"""Compare Kaiki's results for a case with R's, and let evidence decide where they differ."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

import kaiki as kk
from validation.cases import THETA, Case
from validation.kaiki_answers import fit_case, results
from validation.likelihood import Problem, unit_deviance
from validation.precise import precise_results
from validation.r_answers import read_problem

UNRESOLVED = "UNRESOLVED"
# Relative tolerances. R's iterations, sandwich products and numerical derivatives set all but the first.
_LINEAR, _ITERATED = 1e-7, 1e-4
_LOOSER = {"effects": 1e-3, "effects_se": 2e-3, "theta": 1e-3, "theta_se": 2e-3}
_COUNTS = ("nobs", "df_residual")
_FROM_COVARIANCE = r"se|p_value|predict_(se|low)|effects_se|anova._statistic"


@dataclass
class Verdict:
    """The class that a case falls in, what differs if that is unresolved, and which results were compared."""

    label: str
    details: list[str] = field(default_factory=list)
    compared: Counter = field(default_factory=Counter)


def judge(case: Case, r: dict, problem_file: Path) -> Verdict:
    """Any exception but a KaikiError passes to the caller."""
    try:
        fit = fit_case(case)
    except kk.KaikiError as refusal:
        if "names" not in r:
            return Verdict("both refuse the formula")
        if not read_problem(case, problem_file)[0].has_valid_means():
            return Verdict("refused: no coefficients give valid means, confirmed independently")
        return Verdict(UNRESOLVED, [f"refused: {refusal} (R: {r.get('error', r.get('converged'))})"])
    if "names" not in r:
        return Verdict("R refuses the formula, so there is no reference")
    if [_plain(name) for name in fit.coef] != [_plain(name) for name in r["names"]]:
        return Verdict(UNRESOLVED, [f"names: {list(fit.coef)[:40]} against {r['names'][:40]}"])
    return _Comparison(case, fit, r, *read_problem(case, problem_file)).verdict()


class _Comparison:
    def __init__(self, case: Case, fit: kk.Fit, r: dict, problem: Problem, rows: np.ndarray) -> None:
        r = _by_kaikis_rules(case, r)
        self.case, self.fit, self.r, self.problem, self.rows = case, fit, r, problem, rows
        self.results = results(case, fit, rows)
        self.codes = {note.code for note in fit.notes}
        self.coef = np.array(list(fit.coef.values()))
        self.keys = [
            key
            for key, value in r.items()
            if key not in ("names", "converged", "error", "design", "direct") and value is not None
        ]

    def verdict(self) -> Verdict:
        if "method" in self.case.options:
            return self._firth()
        separated = self._separated_rows()
        if separated.any() or "separation" in self.codes:
            return self._separation(separated)
        means = self.problem.means(self.coef)
        if "boundary" in self.codes or not self.r.get("converged"):
            return self._by_loss(
                means, "on a boundary" if "boundary" in self.codes else "R fails or does not converge"
            )
        if self._has_another_alias():
            same = [key for key in self.keys if key in ("deviance", "loglik", *_COUNTS)]
            return self._compare(
                "a column that is constant within levels is the aliased one; the fit agrees", same
            )
        if self.codes & {"no_residual_df", "perfect_fit"} or self.fit.df_residual == 0:
            return self._compare("agree: no residual, so estimates only", ["coef", *_COUNTS])
        keys = self.keys
        if self.codes & {"leverage_one", "zero_variance"}:
            keys = [key for key in keys if not re.fullmatch(_FROM_COVARIANCE, key)]
        verdict = self._compare("agree", keys)
        if verdict.details and self._advantage(means) > 1e-8:
            return self._by_loss(means, "R stops short")
        return self._second_opinions(keys) or verdict if verdict.details else verdict

    def _has_another_alias(self) -> bool:
        """Whether Kaiki keeps dummies that R drops, in place of columns that the dummies explain."""
        own, theirs = np.isnan(self.coef), np.isnan(_floats(self.r["coef"]))
        if (own == theirs).all() or own.sum() != theirs.sum():
            return False
        x = self.problem.x.toarray()
        dummies, dropped = x[:, np.isin(x, (0, 1)).all(axis=0) & ~own], x[:, own & ~theirs]
        return np.allclose(dummies @ np.linalg.lstsq(dummies, dropped)[0], dropped)

    def _second_opinions(self, keys: list[str]) -> Verdict | None:
        """Agreement once some of R's results give way to a more careful computation of the same thing."""
        r, theta = self.r, self._theta(self.r.get("theta"))
        direct = _by_kaikis_rules(self.case, r.get("direct", {}))
        precise = precise_results(self.case, r, self.problem, _floats(r["coef"]), theta)
        for label, better in (
            ("marginaleffects differs; slopes from R's predict() agree", direct),
            ("R loses digits; a 60-digit computation agrees", direct | precise),
        ):
            self.r = r | better
            if not (verdict := self._compare(label, keys)).details:
                return verdict
        return None

    def _firth(self) -> Verdict:
        if "error" in self.r:
            return Verdict("logistf fails, so there is no reference")
        if self._has_another_alias():
            means = (self.problem.means(coef) for coef in (self.coef, _floats(self.r["coef"])))
            if np.allclose(*means, atol=_ITERATED):
                return Verdict("a column that is constant within levels is the aliased one; the fit agrees")
        verdict = self._compare("agree", self.keys)
        if verdict.details and self._penalized(self.coef) < self._penalized(_floats(self.r["coef"])) - 1e-8:
            return Verdict("logistf stops short: Kaiki's penalized deviance is lower")
        return verdict

    def _penalized(self, coef: np.ndarray) -> float:
        mu, x = self.problem.means(coef), self.problem.x.toarray()[:, ~np.isnan(coef)]
        return self.problem.loss(mu) - np.linalg.slogdet((x.T * (mu * (1 - mu))) @ x)[1]

    def _separated_rows(self) -> np.ndarray:
        """The linear program is run unless both fits keep every mean well inside its range."""
        mu = self.problem.means(_floats(self.r.get("coef", self.coef * 0)))
        clear = self.r.get("converged") and (mu > 1e-4).all() and (abs(mu - 1) > 1e-4).all()
        return mu < -np.inf if clear and "separation" not in self.codes else self.problem.separated_rows()

    def _separation(self, separated: np.ndarray) -> Verdict:
        means, y = self.fit.fitted[self.rows], self.problem.y
        at_limit = (means == y) & np.isin(y, (0, 1))
        if not separated.any() or "separation" not in self.codes or (separated & ~at_limit).any():
            found = f"{separated.sum()} rows by linear program, {at_limit.sum()} at their limit in Kaiki"
            return Verdict(UNRESOLVED, [f"separation: {found}; notes {sorted(self.codes)}"])
        return self._by_loss(means, "separation, confirmed by linear program")

    def _by_loss(self, means: np.ndarray, situation: str) -> Verdict:
        """Kaiki must report the deviance of its own estimate, and that must be no worse than R's."""
        with np.errstate(all="ignore"):
            rows = unit_deviance(self.case.family, self.problem.y, means, self._theta(self.fit.theta))
        deviance = self.problem.weights @ np.where(means == self.problem.y, 0, rows)
        if not np.isclose(deviance, self.fit.deviance, rtol=1e-6, atol=1e-6):
            return Verdict(
                UNRESOLVED, [f"own deviance: {self.fit.deviance}, but recomputed {deviance} ({situation})"]
            )
        interior = not self.codes & {"boundary", "separation"}
        if (
            interior
            and (gain := self.problem.newton_step(self.coef, self._theta(self.fit.theta))[1])
            > 1e-7 * deviance
        ):
            return Verdict(
                UNRESOLVED, [f"gradient: a step would gain {gain:.3g} of {deviance:.6g} ({situation})"]
            )
        if (advantage := self._advantage(means)) < -1e-6:
            return Verdict(
                UNRESOLVED, [f"optimum: R's deviance is lower by a share {-advantage:.3g} ({situation})"]
            )
        return Verdict(
            f"{situation}; "
            + ("R has no valid estimate" if np.isinf(advantage) else "Kaiki's deviance is no higher")
        )

    def _advantage(self, means: np.ndarray) -> float:
        if "coef" not in self.r:
            return np.inf
        own = self.problem.loss(means, self._theta(self.fit.theta))
        other = self.problem.loss(
            self.problem.means(_floats(self.r["coef"])), self._theta(self.r.get("theta"))
        )
        return (other - own) / (abs(own) + self._least_deviance()) if np.isfinite(own) else -np.inf

    def _least_deviance(self) -> float:
        """Where the dispersion is 1, a deviance has an absolute scale, on which a millionth is nothing."""
        return 1.0 if self.case.family in ("binomial", "poisson", "negbin", "negbin_fixed") else 1e-3

    def _theta(self, estimate: Any) -> float:
        return (
            float(estimate)
            if self.case.family == "negbin"
            else THETA
            if self.case.family == "negbin_fixed"
            else np.inf
        )

    def _compare(self, label: str, keys: list[str]) -> Verdict:
        verdict = Verdict(label)
        for key in keys:
            try:
                own = self.results[key]() if key in self.results else getattr(self.fit, key)
                difference = self._difference(key, own, self.r[key])
            except kk.KaikiError as refusal:
                difference = f"refused: {refusal}"
            verdict.compared[key] += 1
            if difference:
                verdict.label = UNRESOLVED
                verdict.details.append(f"{key}: {difference}")
        return verdict

    def _difference(self, key: str, own: Any, other: Any) -> str | None:
        names = self.r["names"] if re.fullmatch("coef|se|p_value|profile.*", key) else None
        if isinstance(own, dict):
            own, names = {_plain(name): value for name, value in own.items()}, list(other)
            if missing := [name for name in names if _plain(name) not in own]:
                return f"lacks {missing}, has {list(own)}"
            own, other = [own[_plain(name)] for name in names], [other[name] for name in names]
        own, other = _floats(own), _floats(other)
        if own.shape != other.shape:
            return f"{len(own)} values against {len(other)}"
        wrong = ~np.isclose(
            own, other, self._tolerance(key), self._tolerance(key) * self._floor(key, other), equal_nan=True
        )
        if key != "coef":  # where R has no number, there is nothing to compare
            wrong &= ~np.isnan(other)
        if key == "vif" or key.endswith("statistic"):  # R divided by zero, or by its rounding error
            wrong &= abs(other) < 1e10
        if key in ("se", "predict_se") and "cluster" in self.case.options:  # the root of a rounded zero
            wrong &= np.maximum(own, other) > 1e-6
        if key in ("std_residual", "cooks_distance"):
            wrong &= _floats(self.r["leverage"]) < 1 - 1e-6
        if not wrong.any():
            return None
        place = int(wrong.argmax())
        where = f"at {names[place] if names else place} ({wrong.sum()} of {len(own)})"
        return f"{own[place]:.9g} against {other[place]:.9g} {where}"

    def _tolerance(self, key: str) -> float:
        if key.endswith(("_p", "p_value")):
            return 10 * self._tolerance("se")
        sandwiched = self.case.options.keys() & {"vcov", "cluster"} and re.fullmatch(_FROM_COVARIANCE, key)
        return _LOOSER.get(key, _LINEAR if self.case.family == "lm" and not sandwiched else _ITERATED)

    def _floor(self, key: str, values: np.ndarray) -> Any:
        """The size below which a relative error means nothing."""
        if key in ("coef", "profile_low", "profile_high"):
            return np.nan_to_num(_floats(self.r["se"]), posinf=0) + 1e-3
        if key.endswith("statistic") or key in ("std_residual", "loglik", "aic", "bic"):
            return 1.0
        return 1e-3 + 0.01 * np.abs(values[np.isfinite(values)]).max(initial=0)


def _by_kaikis_rules(case: Case, r: dict) -> dict:
    """R's results, less those that do not exist, under the conventions that the R script leaves out."""
    r = dict(r)
    if r.get("null_deviance") == "Inf":
        del r["null_deviance"]
    if r.get("theta") == "Inf":  # θ was estimated, so it counts as a parameter
        r |= {"aic": r["aic"] + 2, "bic": r["bic"] + np.log(r["nobs"])}
    if case.family == "binomial" and case.options.get("weights") == "w" and "deviance" in r:
        # Fractional weights are not rounded: the Bernoulli log-likelihood is half the deviance.
        rank, deviance = r["nobs"] - r["df_residual"], r["deviance"]
        r |= {"loglik": -deviance / 2, "aic": deviance + 2 * rank, "bic": deviance + np.log(r["nobs"]) * rank}
    statistics = {key[:6]: table for key, table in r.items() if re.fullmatch("anova._statistic", key)}
    for key in r:
        if re.fullmatch("anova._(statistic|p)", key) and r[key]:  # no df, or no valid smaller model
            r[key] = {
                term: value
                for term, value in r[key].items()
                if r[key[:6] + "_df"][term] != 0 and statistics[key[:6]].get(term) != "Inf"
            }
        if key.startswith("effects"):  # `t` is an exposure, and a column that is taken out has no effect
            r[key] = {
                term: value for term, value in r[key].items() if term != "t slope" and r["effects"].get(term)
            }
    return r


def _plain(name: str) -> str:
    """R's `aq` is Kaiki's `a[q]`."""
    return re.sub(r"[\[\] ]", "", name).lower()


def _floats(values: Any) -> np.ndarray:
    listed = values if np.ndim(values) else [values]
    return np.array([np.nan if value is None or value == "NA" else float(value) for value in listed])
