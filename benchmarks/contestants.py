"""How each Python package fits a workload, and what it does with the fit. R's side is in peers.R.

A package is imported inside its function, because Kaiki and the peers live in different environments.
Each peer has the fastest settings found that still agree within its case's bound.
"""

import io
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.workloads import FOLDS, STRENGTHS, TWEEDIE_POWER, Workload


class Fitted(NamedTuple):
    model: Any
    coef: dict[str, float]
    se: Any = None


class Arrays(NamedTuple):
    """The numbers, the response and the grouping columns, for a package that fits matrices."""

    x: Any
    y: Any
    groups: Any

    @classmethod
    def of(cls, w: Workload) -> "Arrays":
        # Coordinate descent and GPBoost read by columns, and scikit-learn's other solvers by rows.
        x = np.array(w.frame[w.others], order="F" if w.lasso or w.groups else "C")
        return cls(x, w.frame["y"].to_numpy(copy=True), w.frame[list(w.groups)].to_numpy())


class Scene(NamedTuple):
    """What an operation may use: the contestant's own frame, its first row, and a scratch folder."""

    frame: Any
    first_row: Any
    folder: Path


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
    if w.lasso:
        options["penalty"] = "lasso" if w.strength is None else kk.ElasticNet(1, w.strength)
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
    return _fitted_estimator(model.fit(data[w.others], data["y"]), w)


def scikit_learn(w: Workload, data: Arrays, solver: str = "newton-cholesky") -> Fitted:
    """For numeric columns only, and without standard errors."""
    from sklearn import linear_model

    if w.lasso:
        return _scikit_lasso(w, data)
    if w.family == "gaussian":
        model = linear_model.Ridge(alpha=0, solver="cholesky")
    elif w.family in ("binomial", "multinomial"):
        model = linear_model.LogisticRegression(C=np.inf, solver=solver, tol=1e-8, max_iter=1000)
    else:
        model = linear_model.PoissonRegressor(alpha=0, solver=solver, tol=1e-8, max_iter=1000)
    if solver == "lbfgs":
        _quieten_scipy()
    return _fitted_estimator(model.fit(data.x, data.y), w)


def _fitted_estimator(model: Any, w: Workload) -> Fitted:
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
    import rustystats as rs

    def kinds(names: Iterable[str]) -> dict[str, Any]:
        return {name: {"type": "categorical" if name in w.factors else "linear"} for name in names}

    model = rs.glm_dict(
        "y",
        kinds(term for term in w.terms if ":" not in term),
        data,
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

    absorbed = " + ".join([*w.factors, *w.absorbed])
    formula = "y ~ " + " + ".join(w.others) + (absorbed and f" | {absorbed}")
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


def mixedlm_rs(w: Workload, data: Any) -> Fitted:
    import mixedlm_rs as mlm

    formula = "y ~ " + " + ".join(w.terms)
    fit = mlm.mixedlm(formula, data, groups=w.groups[0], re_formula=w.slope and f"~{w.slope}").fit()
    return Fitted(fit, fit.fe_params_labelled.to_dict(), fit.bse_fe)


def lme_python(w: Workload, data: Any) -> Fitted:
    import lme_python as lme

    fit = lme.lmer(w.formula, data) if w.family == "gaussian" else lme.glmer(w.formula, data, w.family)
    return Fitted(fit, named(fit.fixed_names, fit.coefficients), fit.std_errors)


def gpboost(w: Workload, data: Arrays) -> Fitted:
    """By maximum likelihood, since it has no REML."""
    import gpboost as gpb

    model = gpb.GPModel("gaussian" if w.family == "gaussian" else "bernoulli_logit", data.groups)
    # The bound is relative to the log-likelihood, and the default stops a large GLMM 5e-4 short.
    settings = {} if w.family == "gaussian" else {"delta_rel_conv": 1e-10}
    model.fit(data.y, np.column_stack([np.ones(len(data.y)), data.x]), params=settings)
    coef, se = model.get_coef(std_err=True, format_pandas=False)
    return Fitted(model, named(["Intercept", *w.others], coef), se)


def _smallest_strength(data: Arrays) -> float:
    """The end of the path as a share of its start, by glmnet's rule."""
    rows, columns = data.x.shape
    return 1e-4 if rows > columns else 1e-2


def _unscaled(model: Any, w: Workload, intercept: Any, slopes: Any, scales: Any = 1) -> Fitted:
    return Fitted(model, named(["Intercept", *w.others], intercept, np.ravel(slopes) / scales))


def _scikit_lasso(w: Workload, data: Arrays) -> Fitted:
    """It does not standardize, so that is done once for all the folds."""
    from sklearn.linear_model import Lasso, LassoCV

    if w.strength is None:
        model = LassoCV(alphas=STRENGTHS, eps=_smallest_strength(data), cv=FOLDS, n_jobs=-1, copy_X=False)
    else:
        model = Lasso(w.strength)
    scales = data.x.std(axis=0)
    model.fit(data.x / scales, data.y)
    return _unscaled(model, w, model.intercept_, model.coef_, scales)


def glmnet_rs(w: Workload, data: Arrays) -> Fitted:
    from glmnetrs import cv_glmnet, glmnet

    if w.strength is None:
        model = cv_glmnet(data.x, data.y, family=w.family, nfolds=FOLDS, nlambda=STRENGTHS, seed=0)
    else:
        model = glmnet(data.x, data.y, family=w.family, lambda_=[w.strength])
    coef = np.ravel(model.coef(s=w.strength or model.lambda_min))
    return _unscaled(model, w, coef[0], coef[1:])


def adelie(w: Workload, data: Arrays) -> Fitted:
    """It does not standardize either."""
    import adelie as ad

    scales = data.x.std(axis=0)
    x, family = data.x / scales, getattr(ad.glm, w.family)(data.y)
    if w.strength is None:
        path = {"lmda_path_size": STRENGTHS, "min_ratio": _smallest_strength(data)}
        chosen = ad.cv_grpnet(x, family, n_folds=FOLDS, seed=0, progress_bar=False, **path)
        model = chosen.fit(x, family, progress_bar=False)
    else:
        model = ad.grpnet(x, family, lmda_path=np.array([w.strength]), progress_bar=False)
    return _unscaled(model, w, model.intercepts[-1], model.betas[-1].toarray(), scales)


FITTERS: dict[str, Callable[[Workload, Any], Fitted]] = {
    "kaiki": kaiki,
    "scikit-learn": scikit_learn,
    "scikit-learn L-BFGS": partial(scikit_learn, solver="lbfgs"),
    "glum": glum,
    "rustystats": rustystats,
    "pyfixest": pyfixest,
    "statsmodels": statsmodels,
    "mixedlm-rs": mixedlm_rs,
    "lme-python": lme_python,
    "GPBoost": gpboost,
    "glmnet-rs": glmnet_rs,
    "adelie": adelie,
}


def _kaiki_save_load(fit: Any, scene: Scene) -> object:
    import kaiki as kk

    fit.save(scene.folder / "model.json")
    return kk.load(scene.folder / "model.json")


def _kaiki_describe(_: Any, scene: Scene) -> object:
    import kaiki as kk

    return kk.describe(scene.frame, by="y")


def _kaiki_pool(fit: Any, _: Scene) -> object:
    import kaiki as kk

    return kk.pool([fit] * 5).tidy()


def _rustystats_save_load(fit: Any, scene: Scene) -> object:
    (scene.folder / "model.bin").write_bytes(fit.to_bytes())
    return type(fit).from_bytes((scene.folder / "model.bin").read_bytes())


PREDICTIONS: dict[str, Callable[[Any, Scene], object]] = {
    "predict-one": lambda fit, scene: fit.predict(scene.first_row),
    "predict": lambda fit, scene: fit.predict(scene.frame),
}
# What is done with a fit.
OPERATIONS: dict[str, dict[str, Callable[[Any, Scene], object]]] = {
    "kaiki": {
        **PREDICTIONS,
        "summary": lambda fit, _: str(fit),
        "intervals": lambda fit, scene: fit.predict_interval(scene.frame),
        "anova": lambda fit, _: fit.anova(),
        "profile": lambda fit, _: fit.tidy(ci="profile"),
        "effects": lambda fit, _: fit.effects(),
        "augment": lambda fit, _: fit.augment(),
        "check": lambda fit, _: fit.check(),
        "plot": lambda fit, _: fit.plot().savefig(io.BytesIO(), format="png"),
        "report": lambda fit, scene: fit.report(scene.folder / "report.html"),
        "save-load": _kaiki_save_load,
        "means": lambda fit, _: fit.means("f2", by="f1"),
        "contrasts": lambda fit, _: fit.contrasts("f2"),
        "effects-by": lambda fit, _: fit.effects(by="f1", terms=["x1"]),
        "score": lambda fit, scene: fit.score(scene.frame),
        "validate": lambda fit, _: fit.validate(FOLDS),
        "describe": _kaiki_describe,
        "pool": _kaiki_pool,
        "design": lambda fit, scene: fit.design(scene.frame),
        "update": lambda fit, _: fit.update(". ~ . - x6").se,
    },
    "glum": {**PREDICTIONS, "summary": lambda fit, _: str(fit.coef_table())},
    "rustystats": {
        **PREDICTIONS,
        "summary": lambda fit, _: fit.summary(),
        "save-load": _rustystats_save_load,
    },
    "statsmodels": {
        "intervals": lambda fit, scene: fit.get_prediction(scene.frame).summary_frame(),
        "effects": lambda fit, _: fit.get_margeff(dummy=True).summary_frame(),
    },
}
