"""Standard errors and type 2 tests in 60 digits, to say who is right where a design is ill-conditioned."""

from decimal import Decimal, localcontext

import numpy as np
from scipy import stats

from validation.cases import Case
from validation.likelihood import MEANS, SLOPES, Problem

_MAX_CELLS = 50_000
_decimals = np.vectorize(Decimal, otypes=[object])


def precise_results(case: Case, r: dict, problem: Problem, coef: np.ndarray, theta: float) -> dict:
    """Replacements for some of R's results, from R's own model matrix and estimates."""
    if "design" not in r or "cluster" in case.options or np.prod(problem.x.shape) > _MAX_CELLS:
        return {}
    known = ~np.isnan(coef)
    weighted, residuals = problem.weighted(coef, theta)
    new = np.array(r["design"]["new"], dtype=float)
    with localcontext(prec=60):
        x, dispersion = _decimals(weighted[:, known]), r.get("dispersion") or r["sigma"] ** 2
        covariance = _covariance(x, _decimals(residuals), case.options.get("vcov"), Decimal(dispersion))
        se = np.full(len(coef), np.nan)
        se[known] = covariance.diagonal().astype(float) ** 0.5
        link_se = (_decimals(new) @ covariance * _decimals(new)).sum(axis=1).astype(float) ** 0.5
        found = {"se": se} | _predictions(case, r, link_se)
        if case.family == "lm" and "vcov" not in case.options and known.all() and "anova2_df" in r:
            found |= _type_2(x, x @ _decimals(coef), r, dispersion)
    return found


def _covariance(x: np.ndarray, residuals: np.ndarray, kind: str | None, dispersion: Decimal) -> np.ndarray:
    """φB, or B X′ diag(ω) X B with B = (X′X)⁻¹ and ω = e², e² n/(n - p), e²/(1 - h) or e²/(1 - h)²."""
    bread = _inverse(x.T @ x)
    if kind is None:
        return bread * dispersion
    pulls, (count, width) = x @ bread, x.shape
    free = 1 - (pulls * x).sum(axis=1)
    divisor = {"HC0": 1, "HC1": Decimal(count - width) / count, "HC2": free, "HC3": free * free}[kind]
    return pulls.T * (residuals**2 / divisor) @ pulls


def _predictions(case: Case, r: dict, link_se: np.ndarray) -> dict:
    if "predict" not in r:
        return {}
    eta, mean = np.array(r["design"]["eta"], dtype=float), MEANS[case.link]
    critical = stats.t.ppf(0.975, float(r["design"]["test_df"]))
    return {
        "predict_se": link_se * np.abs(SLOPES[case.link](eta)),
        "predict_low": mean(eta - critical * link_se),
    }


def _type_2(x: np.ndarray, fitted: np.ndarray, r: dict, dispersion: float) -> dict:
    """Each term's fall in the residual sum of squares, after the terms that do not contain it."""

    def explained(columns: np.ndarray) -> Decimal:
        products = fitted @ x[:, columns]
        return products @ _inverse(x[:, columns].T @ x[:, columns]) @ products

    terms, found = np.array(r["design"]["terms"]), {"df": {}, "statistic": {}, "p": {}}
    for term in r["anova2_df"]:
        others = np.array([not set(term.split(":")) <= set(other.split(":")) for other in terms])
        df = int((terms == term).sum())
        statistic = float(explained(others | (terms == term)) - explained(others)) / df / dispersion
        found["df"][term], found["statistic"][term] = df, statistic
        found["p"][term] = stats.f.sf(statistic, df, r["df_residual"])
    return {f"anova2_{name}": table for name, table in found.items()}


def _inverse(matrix: np.ndarray) -> np.ndarray:
    """Gauss-Jordan elimination of a positive definite matrix."""
    both = np.hstack([matrix, np.eye(len(matrix), dtype=int).astype(object)])
    for place in range(len(matrix)):
        row = both[place] / both[place, place]
        both = both - np.outer(both[:, place], row)
        both[place] = row
    return both[:, len(matrix) :]
