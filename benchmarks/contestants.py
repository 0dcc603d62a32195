"""How each Python package fits a workload, and what it does with the fit. R's side is in peers.R.

A package is imported inside its function, because Kaiki and the peers live in different environments.
Each peer has the fastest settings found that still agree to 1e-6.
"""

import io
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.workloads import TWEEDIE_POWER, Workload


class Fitted(NamedTuple):
    model: Any
    coef: dict[str, float]
    se: Any = None


def named(names: Iterable[str], *values: Any) -> dict[str, float]:
    return dict(zip(names, np.hstack([np.ravel(part) for part in values]).tolist(), strict=True))


def in_parts(parts: Iterable[str], w: Workload) -> list[str]:
    """Kaiki's names for the coefficients of several linear predictors, if the terms are all numbers."""
    return [f"{part}~{name}" for part in parts for name in ("Intercept", *w.others)]


def kaiki(w: Workload, data: Any) -> Fitted:
    import kaiki as kk

    options: dict[str, Any] = {"weights": w.weights, "cluster": w.cluster}
    if w.robust:
        options["vcov"] = "HC0"
    if w.second_part:
        options[w.second_part] = "~ " + " + ".join(w.terms)
    if w.family == "gaussian":
        fit = kk.lm(w.formula, data, **options)
    else:
        family = kk.Tweedie(TWEEDIE_POWER) if w.family == "tweedie" else w.family
        fit = kk.glm(w.formula, data, family, link=w.link, method="firth" if w.firth else "ml", **options)
    return Fitted(fit, fit.coef, fit.se)


def kaiki_estimator(w: Workload, data: Any) -> Fitted:
    from kaiki.sklearn import GLMClassifier, GLMRegressor

    model = GLMClassifier(link="logit") if w.family == "binomial" else GLMRegressor(family=w.family)
    return _fit_estimator(model, w, data)


def scikit_learn(w: Workload, data: Any, solver: str = "newton-cholesky") -> Fitted:
    """For numeric columns only, and without standard errors."""
    from sklearn import linear_model

    if w.family == "gaussian":
        model = linear_model.Ridge(alpha=0, solver="cholesky")
    elif w.family in ("binomial", "multinomial"):
        model = linear_model.LogisticRegression(C=np.inf, solver=solver, tol=1e-8, max_iter=1000)
    else:
        model = linear_model.PoissonRegressor(alpha=0, solver=solver, tol=1e-8, max_iter=1000)
    if solver == "lbfgs":
        _quieten_scipy()
    return _fit_estimator(model, w, data)


def _fit_estimator(model: Any, w: Workload, data: Any) -> Fitted:
    model.fit(data[w.others], data["y"])
    if w.family == "multinomial":
        coef = np.column_stack([model.intercept_, model.coef_])
        return Fitted(model, named(in_parts(map("{:g}".format, model.classes_[1:]), w), coef[1:] - coef[0]))
    return Fitted(model, named(["Intercept", *w.others], model.intercept_, model.coef_))


@cache
def _quieten_scipy() -> None:
    """L-BFGS is faster with SciPy's own BLAS on one thread: its idle threads take cores from NumPy's."""
    from threadpoolctl import ThreadpoolController

    for library in ThreadpoolController().lib_controllers:
        if "scipy.libs" in library.filepath:
            library.set_num_threads(1)


def glum(w: Workload, data: Any) -> Fitted:
    from glum import GeneralizedLinearRegressor

    # It cannot read the factors of a Polars 2 frame.
    data = data if isinstance(data, pd.DataFrame) else data.to_pandas()
    model = GeneralizedLinearRegressor(
        formula="y ~ " + " + ".join(w.terms),
        family=f"tweedie({TWEEDIE_POWER})" if w.family == "tweedie" else w.family,
        link=w.link or "auto",
        alpha=0,
        drop_first=True,
        # The gradient is a mean over rows, so rare events need a tighter tolerance for the same accuracy.
        gradient_tol=min(1e-8, 1e-7 * abs(data["y"].mean())),
        robust=w.robust or bool(w.cluster),
        expected_information=True,
    ).fit(
        data,
        sample_weight=data[w.weights] if w.weights else None,
        offset=np.log(data[w.exposure]) if w.exposure else None,
        clusters=data[w.cluster].to_numpy() if w.cluster else None,
        store_covariance_matrix=True,
    )
    coef = named(["Intercept", *model.feature_names_], model.intercept_, model.coef_)
    return Fitted(model, coef, model.std_errors())


def rustystats(w: Workload, data: Any) -> Fitted:
    import polars as pl
    import rustystats as rs

    def kinds(names: Iterable[str]) -> dict[str, Any]:
        return {name: {"type": "categorical" if name in w.factors else "linear"} for name in names}

    model = rs.glm_dict(
        "y",
        kinds(term for term in w.terms if ":" not in term),
        # It reads Polars frames only. The conversion of pandas columns is part of its time.
        pl.from_pandas(data) if isinstance(data, pd.DataFrame) else data,
        interactions=[kinds(term.split(":")) | {"include_main": False} for term in w.terms if ":" in term],
        family="negbinomial" if w.family == "negbin" else w.family,
        link=w.link,
        var_power=TWEEDIE_POWER,
        theta="estimate" if w.family == "negbin" else None,
        exposure=w.exposure,
        weights=w.weights,
    ).fit(tol=1e-12 if w.link else 1e-8, store_design_matrix=w.robust)
    se = model.bse_robust("HC0") if w.robust else model.bse()
    return Fitted(model, named(model.feature_names, model.params), se)


def pyfixest(w: Workload, data: Any) -> Fitted:
    """Factors are absorbed: their levels get no coefficient and no standard error."""
    import pyfixest as pf

    formula = "y ~ " + " + ".join(w.others) + (" | " + " + ".join(w.factors) if w.factors else "")
    vcov = {"CRV1": w.cluster} if w.cluster else "hetero" if w.robust else "iid"
    options = {"vcov": vcov, "lean": True, "copy_data": False, "store_data": False, "fixef_rm": "none"}
    if w.family == "gaussian":
        model = pf.feols(formula, data, weights=w.weights, **options)
    elif w.family == "poisson":
        if w.exposure:
            data, options["offset"] = data.assign(offset=np.log(data[w.exposure])), "offset"
        model = pf.fepois(formula, data, weights=w.weights, separation_check=[], **options)
    else:
        model = pf.feglm(formula, data, w.link or "logit", separation_check=[], **options)
    return Fitted(model, model.coef().to_dict(), model.se())


def statsmodels(w: Workload, data: Any) -> Fitted:
    import statsmodels.formula.api as smf

    formula = "y ~ " + " + ".join(w.terms)
    if w.second_part:
        return _statsmodels_inflated(w, data)
    if w.family == "multinomial":
        fit = smf.mnlogit(formula, data).fit(disp=False)
        return Fitted(fit, named(in_parts([str(k + 1) for k in fit.params], w), fit.params.T), fit.bse)
    # Its discrete models use Newton's method, which is several times faster than its GLM class.
    if w.family == "gaussian":
        fit = smf.ols(formula, data).fit()
    elif w.family == "poisson":
        fit = smf.poisson(formula, data, exposure=data[w.exposure] if w.exposure else None).fit(disp=False)
    else:
        fit = (smf.probit if w.link == "probit" else smf.logit)(formula, data).fit(disp=False)
    return Fitted(fit, fit.params.to_dict(), fit.bse)


def _statsmodels_inflated(w: Workload, data: Any) -> Fitted:
    """Its formula interface takes no terms for the zeros."""
    from statsmodels.discrete.count_model import ZeroInflatedPoisson

    x = np.column_stack([np.ones(len(data)), data[w.others]])
    fit = ZeroInflatedPoisson(data["y"].to_numpy(), x, x).fit(disp=False, gtol=1e-8, maxiter=1000)
    return Fitted(fit, named(in_parts(["zero", ""], w), fit.params), fit.bse)


FITTERS: dict[str, Callable[[Workload, Any], Fitted]] = {
    "kaiki": kaiki,
    "scikit-learn": scikit_learn,
    "scikit-learn L-BFGS": partial(scikit_learn, solver="lbfgs"),
    "glum": glum,
    "rustystats": rustystats,
    "pyfixest": pyfixest,
    "statsmodels": statsmodels,
}


def _kaiki_save_load(fit: Any, _: Workload, folder: Path) -> object:
    import kaiki as kk

    fit.save(folder / "model.json")
    return kk.load(folder / "model.json")


def _rustystats_save_load(fit: Any, _: Workload, folder: Path) -> object:
    (folder / "model.bin").write_bytes(fit.to_bytes())
    return type(fit).from_bytes((folder / "model.bin").read_bytes())


def _rustystats_predict(fit: Any, frame: pd.DataFrame) -> object:
    import polars as pl

    return fit.predict(pl.from_pandas(frame))


# What is done with a fit, given the fit, its workload and a scratch folder.
OPERATIONS: dict[str, dict[str, Callable[[Any, Workload, Path], object]]] = {
    "kaiki": {
        "summary": lambda fit, *_: str(fit),
        "predict-one": lambda fit, w, _: fit.predict(w.first_row),
        "predict": lambda fit, w, _: fit.predict(w.frame),
        "intervals": lambda fit, w, _: fit.predict_interval(w.frame),
        "anova": lambda fit, *_: fit.anova(),
        "profile": lambda fit, *_: fit.tidy(ci="profile"),
        "effects": lambda fit, *_: fit.effects(),
        "augment": lambda fit, *_: fit.augment(),
        "check": lambda fit, *_: fit.check(),
        "plot": lambda fit, *_: fit.plot().savefig(io.BytesIO(), format="png"),
        "report": lambda fit, _, folder: fit.report(folder / "report.html"),
        "save-load": _kaiki_save_load,
    },
    "glum": {
        "summary": lambda fit, *_: str(fit.coef_table()),
        "predict-one": lambda fit, w, _: fit.predict(w.first_row),
        "predict": lambda fit, w, _: fit.predict(w.frame),
    },
    "rustystats": {
        "summary": lambda fit, *_: fit.summary(),
        "predict-one": lambda fit, w, _: _rustystats_predict(fit, w.first_row),
        "predict": lambda fit, w, _: _rustystats_predict(fit, w.frame),
        "save-load": _rustystats_save_load,
    },
    "statsmodels": {
        "intervals": lambda fit, w, _: fit.get_prediction(w.frame).summary_frame(),
        "effects": lambda fit, *_: fit.get_margeff(dummy=True).summary_frame(),
    },
}
