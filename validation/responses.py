"""Compare ordinal, multinomial, zero-inflated and hurdle fits with R. It is in docs/accuracy.md."""

from pathlib import Path

import numpy as np
from scipy import linalg, optimize, special, stats

import kaiki as kk
from validation.comparison import UNRESOLVED, compare_with_r, parser
from validation.response_cases import KINDS, ResponseCase, make_case

# pscl's Hessian is a finite difference, and nnet and pscl stop by the change in the likelihood.
_IN_ERRORS, _OF_ERRORS, _LOGLIK = 2e-3, 5e-3, 1e-5


def loglik_of_predictions(case: ResponseCase, fit: kk.Fit) -> float:
    """The log-likelihood again, by SciPy from what the fit predicts."""
    y, weights = case.data["y"].to_numpy(), case.data["w"].to_numpy()
    if fit.categories:
        return weights @ np.log(fit.predict(case.data)[np.arange(len(y)), np.searchsorted(fit.categories, y)])
    return two_part_loglik(case, *fit.predict(case.data, "link").T, fit.theta)


def two_part_loglik(case: ResponseCase, count: np.ndarray, second: np.ndarray, theta: float) -> float:
    """From the two linear predictors. At θ = 0 the first is log(μ/θ) - 35."""
    y, mean = case.data["y"].to_numpy(), np.exp(np.clip(count, -60, 60))
    counts = stats.nbinom(theta, theta / (theta + mean)) if theta < np.inf else stats.poisson(mean)
    yes, no = special.log_expit(second), special.log_expit(-second)
    if case.kind == "zero":
        each = np.logaddexp(np.where(y == 0, yes, -np.inf), no + counts.logpmf(y))
    elif theta == 0:
        each = np.where(y > 0, yes + stats.logser.logpmf(y, special.expit(np.maximum(count + 35, -30))), no)
    else:
        truncated = np.where(mean < 1e-12, np.log(y == 1), counts.logpmf(y) - counts.logsf(0))
        each = np.where(y > 0, yes + truncated, no)
    return case.data["w"].to_numpy() @ each


def columns_of(case: ResponseCase, names: list[str]) -> np.ndarray:
    """The model matrix for some coefficients."""
    data = case.data
    known = {"x": data["x"], "z": data["z"], "I(x^2)": data["x"] ** 2, "(Intercept)": np.ones(len(data))}
    known |= {f"{name}[{level}]": data[name] == level for name in "gh" for level in data[name].unique()}
    parts = ([np.array(known[part], float) for part in name.split("~")[-1].split(":")] for name in names)
    return np.array([np.prod(own, axis=0) for own in parts]).T


def errors_by_differences(case: ResponseCase, fit: kk.Fit) -> np.ndarray:
    """A two-part model's standard errors, from central differences that are scaled to its covariance."""
    names, theta = list(fit.coef), case.family == "negbin"
    x, is_second = columns_of(case, names), np.array(["~" in name for name in names])
    centre = np.array([*fit.coef.values(), *[np.log(fit.theta)] * theta])
    steps = 2e-3 * linalg.block_diag(np.linalg.cholesky(fit.vcov()), *[[0.1]] * theta)

    def at(move: np.ndarray) -> float:
        b = (centre + move)[: len(names)]
        shape = np.exp((centre + move)[-1]) if theta else np.inf
        return two_part_loglik(
            case, x @ (b * ~is_second) + case.data["o"].to_numpy(), x @ (b * is_second), shape
        )

    information = [[at(s - t) + at(t - s) - at(s + t) - at(-s - t) for s in steps.T] for t in steps.T]
    return np.sqrt(np.diag(4 * steps @ np.linalg.inv(information) @ steps.T))[: len(names)]


def is_separated(case: ResponseCase, names: list[str]) -> bool:
    """Whether some direction makes a row's own category likelier, and none less likely."""
    data, count = case.data, case.data["y"].n_unique()
    x = columns_of(case, list(dict.fromkeys(name.split("~")[-1] for name in names if "|" not in name)))
    y, units = np.unique(data["y"], return_inverse=True)[1], np.eye(count)
    if case.kind == "ordinal":
        upper, lower = np.hstack([-x, units[y, :-1]]), np.hstack([x, -units[y, 1:]])
        margins = np.vstack([upper[y < count - 1], lower[y > 0]])
    else:
        gaps = (units[y] - other for other in units)
        margins = np.vstack([(gap[:, 1:, None] * x[:, None]).reshape(len(x), -1) for gap in gaps])
    found = optimize.linprog(-margins.sum(axis=0), -margins, np.zeros(len(margins)), bounds=(-1, 1))
    return found.fun < -1e-6


def judge(case: ResponseCase, answer: dict) -> tuple[str, str]:
    """The outcome, and the numbers behind it."""
    try:
        fit = kk.glm(case.formula, case.data, **case.options)
    except kk.KaikiError as error:
        nothing_to_fit = case.data["y"].n_unique() < 2
        return "both refuse" if nothing_to_fit and "error" in answer else UNRESOLVED, str(error)
    coef, se, codes = (
        np.array([*fit.coef.values()]),
        np.array([*fit.se.values()]),
        {n.code for n in fit.notes},
    )
    theirs = {
        key: np.array(answer.get(key) or [np.nan], float) for key in ("coef", "se", "loglik", "default")
    }
    gain, detail = (
        fit.loglik - theirs["loglik"][0],
        f"{fit.loglik} {fit.coef} theta {fit.theta} {codes}; R: {answer}",
    )
    if gain < -_LOGLIK or not abs(loglik_of_predictions(case, fit) - fit.loglik) < 1e-6 * (1 - fit.loglik):
        return UNRESOLVED, detail
    if (
        fit.categories
        and len(case.data) <= 2000
        and is_separated(case, list(fit.coef)) != ("separation" in codes)
    ):
        return UNRESOLVED, f"separation: {detail}"
    for code in ("separation", "zero_part_unneeded", "aliased"):
        if code in codes:
            return f"noted as `{code}`; the likelihood is no lower than R's", detail
    if np.isnan(gain):
        return "R fails", detail
    if "theta_infinite" in codes:
        return "noted as `theta_infinite`; the likelihood is no lower than R's", detail
    if (np.abs(coef - theirs["coef"]) <= _IN_ERRORS * se).all():
        if np.allclose(se, theirs["se"], _OF_ERRORS, 0):
            missed = theirs["default"][0] < fit.loglik - 1e-3
            return "agree, but R needs other starts" if missed else "agree", detail
        if case.second and np.allclose(se, errors_by_differences(case, fit), _OF_ERRORS, 0):
            return "R's errors differ; finer differences of the likelihood agree", detail
        return UNRESOLVED, f"errors {se}: {detail}"
    return "R stops at a lower likelihood" if gain > 0 else UNRESOLVED, detail


def main() -> int:
    """Exits with 1 if any case is unresolved."""
    flags = parser(__doc__, KINDS, count=300)
    flags.add_argument("--starts", type=int, default=5, help="R's random starts for a zero-inflated model")
    options, script = flags.parse_args(), Path(__file__).with_suffix(".R")
    return compare_with_r(
        options, script, make_case, lambda case: {"starts": options.starts * (case.kind == "zero")}, judge
    )


if __name__ == "__main__":
    raise SystemExit(main())
