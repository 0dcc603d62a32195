"""Compare penalized fits with glmnet and cv.glmnet, and `step` with R's. It is in docs/accuracy.md."""

import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

import kaiki as kk
from validation.comparison import UNRESOLVED, compare_with_r, parser

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from shrunk import USUAL, Case, make_case

_MODELS = [*USUAL, *USUAL, ("binomial", "probit"), ("gamma", "log")]
_TRAITS = "duplicated collinear separating wide rare weights offset trials factor spline keep"
_STRENGTHS = [0.3, 0.1, 0.03, 0.01]
_TERMS = ["x", "z", "log(u)", "a", "b", "x:a", "a:b", "x:z", "z:b", "x:a:b", "poly(v, 2)", "twice"]
# Of a standardized coefficient or a held-out deviance; and of an objective or a criterion.
_AGREES, _TIES = 1e-4, 1e-10


def penalized_case(seed: int, number: int) -> tuple[Case, dict[str, Any]]:
    """With the question for R."""
    random, (family, link) = np.random.default_rng([seed, number]), _MODELS[number % len(_MODELS)]
    traits = [name for name in [*_TRAITS.split(), "no intercept"] if random.random() < 0.2]
    case = make_case(family, link, traits, int(random.integers(2**31)), int(random.integers(60, 300)))
    l1_ratio, first = float(random.choice([1, 1, 0, 0.5, 0.1])), int("no intercept" not in traits)
    return case, {
        "family": family,
        "link": link,
        "is_named": (family, link) in USUAL and (family != "gaussian" or l1_ratio == 1),
        "l1_ratio": l1_ratio,
        "strengths": _STRENGTHS,
        "intercept": bool(first),
        "x": case.x[:, first:].tolist(),
        "penalized": (1.0 * ~case.is_free[first:]).tolist(),
        "fold": case.data["fold"].tolist(),
        **{name: getattr(case, name).tolist() for name in ("y", "w", "offset")},
    }


def judge_penalized(case: Case, asked: dict[str, Any], theirs: dict[str, Any]) -> str:
    """Where the numbers differ, every fold is refitted, and the objectives are computed with NumPy."""
    l1_ratio, fold = asked["l1_ratio"], case.data["fold"].to_numpy()
    path = case.fit(l1_ratio, _STRENGTHS, folds="fold").path()

    def refits(part: Case) -> Any:
        return np.array([part.coefficients(part.fit(l1_ratio, own)) for own in _STRENGTHS])

    def is_near(ours: Any, others: Any) -> bool:
        return np.allclose(ours, np.array(others, float), _AGREES, _AGREES)

    if "error" in theirs or any(np.shape(own)[0] < len(_STRENGTHS) for own in theirs["coefficients"]):
        fits = (case.fit(l1_ratio, own) for own in _STRENGTHS)
        is_optimal = all(case.violation(fit, l1_ratio) < 1e-8 for fit in fits)
        return "glmnet fails, and the optimality conditions hold" if is_optimal else f"{UNRESOLVED}: alone"
    whole = refits(case)
    others = np.array(theirs["coefficients"], float).reshape(-1, *whole.shape)
    is_same_path = all(is_near(path[name], theirs[name]) for name in ("cv_deviance", "cv_error"))
    if is_same_path and is_near(whole * case.scales(), others[0] * case.scales()):
        return "the coefficients, held-out deviances and their errors agree"
    parts = [case, *(case.rows(fold != k) for k in range(4))]
    ours = np.array([whole, *map(refits, parts[1:])])
    gains = [
        part.objective(other, l1_ratio, strength) - part.objective(own, l1_ratio, strength)
        for part, *both in zip(parts, ours, others, strict=True)
        for strength, own, other in zip(_STRENGTHS, *both, strict=True)
    ]
    by_hand, theirs_by_hand = (
        np.sum([[case.rows(fold == k).deviances(beta).sum() for beta in own[k + 1]] for k in range(4)], 0)
        / case.w.sum()
        for own in (ours, others)
    )
    if min(gains) < -_TIES or not is_near(path["cv_deviance"], by_hand):
        return f"{UNRESOLVED}: {min(gains)}, {path['cv_deviance'].tolist()}, {by_hand}"
    if not is_near(theirs_by_hand, theirs["cv_deviance"]):
        return "cv.glmnet's deviance is not that of its fits, as when it clips probabilities"
    return "Kaiki's objective is lower" if max(gains) > _TIES else "the objectives tie within 1e-10"


def step_case(seed: int, number: int) -> tuple[pd.DataFrame, dict[str, Any]]:
    """With the question for R."""
    random, family = np.random.default_rng([seed, number, 1]), ["gaussian", "binomial", "poisson"][number % 3]
    rows = int(random.integers(150, 400))
    data = pd.DataFrame(random.normal(size=(rows, 3)), columns=["x", "z", "v"])
    data["u"], data["twice"] = random.uniform(1, 3, rows), 2 * data.x
    data["a"], data["b"] = random.choice(list("pqr"), rows), random.choice(list("st"), rows)
    data["w"] = random.integers(1, 4, rows) ** random.integers(2)
    effects = np.column_stack([data.x, data.z, data.a == "q", data.b == "t", data.x * (data.a == "r")])
    eta = 0.3 + effects @ (random.normal(0, 0.4, 5) * random.integers(2, size=5))
    draws = (
        eta + random.normal(size=rows),
        1 * (random.logistic(size=rows) < eta),
        random.poisson(np.exp(eta)),
    )
    data["y"] = draws[number % 3]
    for name in ("z", "u", "b"):
        data[name] = data[name].mask(random.random(rows) < 0.05 * (number % 2))
    terms = [term for term in _TERMS if random.random() < 0.5] or ["x"]
    formula = f"y ~ {' + '.join(terms)}{' - 1' * (random.random() < 0.2)}"
    criterion = str(random.choice(["aic", "bic"]))
    return data, {"formula": formula, "family": family, "criterion": criterion}


def judge_step(data: pd.DataFrame, asked: dict[str, Any], theirs: dict[str, Any]) -> str:
    """R judges a term by taking its columns away, even where the shorter formula would be coded anew.

    The two may then part ways, and no formula that is one step from Kaiki's may be better.
    """
    fit = kk.glm(asked["formula"], data, asked["family"], weights="w")
    chosen = fit.step(asked["criterion"])
    design, gain = chosen.estimates.design, theirs["value"] - getattr(chosen, asked["criterion"])
    labels = [design.term_label(term) for term in design.terms], theirs["terms"]
    own, others = ({frozenset(label.split(":")) for label in each} for each in labels)
    if abs(gain) < 1e-6:
        return (
            "step: the same terms and criterion" if own == others else "step: other terms, the same criterion"
        )
    formula, whole = asked["formula"], fit.estimates.design
    sets = {frozenset(label.split(":")): label for label in map(whole.term_label, whole.terms)}
    lacks_margin = any(term - {name} not in sets for term in sets if len(term) > 1 for name in term & {*"ab"})
    if not (lacks_margin or formula.endswith("- 1")):
        return f"{UNRESOLVED}: {gain}, {labels}"
    complete, ending = data[np.isfinite(fit.residuals())], " - 1" * formula.endswith("- 1")
    for term in sets:
        if any(term < other for other in own) or any(other < term for other in sets.keys() - own):
            continue
        written = " + ".join(["1", *(label for other, label in sets.items() if other in own ^ {term})])
        rival = kk.glm(f"y ~ {written}{ending}", complete, asked["family"], weights="w")
        if getattr(rival, asked["criterion"]) < getattr(chosen, asked["criterion"]) - 1e-6:
            return f"{UNRESOLVED}: {written} is better than {labels}"
    return f"step: a factor is coded anew, and Kaiki's criterion is {'lower' if gain > 0 else 'higher'}"


def make_problem(kind: str, seed: int, number: int) -> SimpleNamespace:
    """What the harness reads of a case, and the arguments of its judge."""
    subject, asked = (step_case if kind == "step" else penalized_case)(seed, number)
    data, formula = (subject, asked["formula"]) if kind == "step" else (subject.data, asked["l1_ratio"])
    shown = {"data": data, "formula": formula, "options": asked["family"]}
    return SimpleNamespace(name=f"{kind}-{seed}-{number}", kind=kind, given=(subject, asked), **shown)


def judge(case: SimpleNamespace, theirs: dict[str, Any]) -> tuple[str, str]:
    """The outcome, and the numbers behind one that is unresolved."""
    outcome = (judge_step if case.kind == "step" else judge_penalized)(*case.given, theirs)
    return UNRESOLVED if outcome.startswith(UNRESOLVED) else outcome, outcome


if __name__ == "__main__":
    options, script = (
        parser(__doc__, ["penalized", "step"], 200).parse_args(),
        Path(__file__).with_suffix(".R"),
    )
    raise SystemExit(
        compare_with_r(options, script, make_problem, lambda case: case.given[1] | {"given": None}, judge)
    )
