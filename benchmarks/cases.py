"""The tables of what is timed, and beside which peers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from benchmarks import workloads
from benchmarks.workloads import Workload, synthetic


@dataclass(frozen=True)
class Case:
    """A workload, the peers that run by default, and those that `--all-peers` adds.

    `source` is the form in which the frame is handed over; `operation` is timed in place of the fit.
    `agreement` is the largest gap at which a peer's time counts.
    """

    make: Callable[[int], Workload]
    peers: tuple[str, ...]
    more_peers: tuple[str, ...] = ()
    rows: int = 2_000_000
    medium_rows: int = 100_000
    source: str = "pandas"
    operation: str | None = None
    estimator: bool = False
    agreement: float = 1e-6


NEWTON, LBFGS = "scikit-learn", "scikit-learn L-BFGS"
CLASSIC = ("R", "statsmodels")
# These peers' optimizers stop early by default, and more digits would only slow them.
mixed_model, penalized = partial(Case, agreement=1e-4), partial(Case, agreement=5e-3)

LARGE_GLMS = {
    "ols": Case(workloads.ols, (NEWTON,), ("fixest", "rustystats", "glum", *CLASSIC)),
    "logit": Case(workloads.logit, (NEWTON, "rustystats"), (LBFGS, "glum", *CLASSIC), 1_000_000),
    "wide": Case(workloads.wide, (NEWTON, LBFGS), ("rustystats", "glum", *CLASSIC), 200_000),
    "claims": Case(workloads.claims, ("glum", "pyfixest"), ("fixest", "rustystats"), 1_000_000),
    "flights": Case(workloads.flights, ("glum", "fixest"), ("pyfixest", *CLASSIC), 336_776),
    "levels": Case(workloads.levels, ("fixest", "pyfixest"), ("glum",), 1_000_000),
}
FITS = {
    **LARGE_GLMS,
    "survey": Case(workloads.survey, ("rustystats", "glum", "fixest"), CLASSIC, 300_000),
    "small": Case(workloads.small, ("rustystats", "R"), ("glum", "statsmodels"), 200),
    "multinomial": Case(workloads.multinomial, (NEWTON, LBFGS, "statsmodels"), ("nnet",), 300_000),
    "ordinal": Case(workloads.ordinal, ("clm", "polr"), rows=300_000),
    "zeros": Case(workloads.zeros, ("statsmodels", "pscl"), rows=200_000),
    "panel": Case(workloads.panel, ("fixest",), ("pyfixest",)),
    "slopes": mixed_model(workloads.slopes, ("mixedlm-rs", "lme-python"), ("lme4",), 500_000),
    "crossed": mixed_model(workloads.crossed, ("GPBoost", "lme4"), rows=73_421),
    "glmm": mixed_model(workloads.glmm, ("GPBoost", "lme-python"), ("glmmTMB",), 200_000),
    "lasso": penalized(workloads.lasso, (NEWTON,), ("glmnet", "glmnet-rs", "adelie"), 200_000),
    "lasso-logit": penalized(
        partial(workloads.lasso, family="binomial"), ("glmnet-rs", "glmnet"), ("adelie",), 100_000
    ),
    "lasso-wide": penalized(
        partial(workloads.lasso, numbers=5000), ("adelie", "glmnet", "glmnet-rs"), (NEWTON,), 500
    ),
    "multinomial-small": Case(partial(workloads.multinomial, numbers=4), ("nnet",), rows=300),
    "ordinal-small": Case(partial(workloads.ordinal, numbers=4), ("clm", "polr"), rows=300),
    "zeros-small": Case(partial(workloads.zeros, numbers=4), ("pscl",), rows=300),
    "hurdle-small": Case(partial(workloads.zeros, numbers=4, second_part="hurdle"), ("pscl",), rows=300),
    "panel-small": Case(workloads.panel, ("fixest",), rows=300),
    "slopes-small": mixed_model(workloads.slopes, ("lme4",), rows=300),
    "crossed-small": mixed_model(workloads.crossed, ("lme4",), rows=300),
    "glmm-small": mixed_model(workloads.glmm, ("glmmTMB", "lme4"), rows=300),
    "lasso-small": penalized(partial(workloads.lasso, numbers=20), ("glmnet",), rows=300),
}


def mixed(rows: int, family: str = "binomial", **options: Any) -> Workload:
    """The corners' common ground: six numbers and two factors."""
    return synthetic(rows, family, numbers=6, levels=(3, 3) if rows < 1000 else (5, 20), **options)


def with_options(rows: int, **options: Any) -> Workload:
    return replace(mixed(rows), **options)


def with_term(rows: int, term: str, instead_of: str = "") -> Workload:
    w = mixed(rows, "poisson")
    return replace(w, terms=(*(other for other in w.terms if other != instead_of), term))


def with_frame(rows: int, change: Callable[[Any], Any], **options: Any) -> Workload:
    w = mixed(rows)
    return replace(w, frame=change(w.frame), **options)


def changed(change: Callable[[Any], Any], **options: Any) -> Callable[[int], Workload]:
    return partial(with_frame, change=change, **options)


def narrow_types(frame: Any) -> Any:
    whole = {name: (frame[name] * 10).astype("int32") for name in ("x4", "x5", "x6")}
    return frame.assign(**whole).astype({"x1": "float32", "x2": "float32", "x3": "float32", "y": "int8"})


def nearly_collinear(frame: Any) -> Any:
    year = 2000 + 5 * frame.x1
    return frame.assign(x1=year, x2=year + frame.x2 / 1000)


def many_columns(rows: int) -> Workload:
    return synthetic(rows, "binomial", numbers=min(2000, rows // 5))


def rare_events(rows: int) -> Workload:
    """About one event in a thousand rows, but enough of them in every level that nothing separates."""
    return synthetic(rows, "binomial", numbers=6, levels=(3,), intercept=np.log(max(0.001, 30 / rows)))


weighted = changed(lambda f: f.assign(w=1.0 + np.arange(len(f)) % 3), weights="w")
clustered = changed(lambda f: f.assign(g=np.arange(len(f)) % (len(f) // 10)), cluster="g")
missing = changed(lambda f: f.assign(x1=f.x1.mask(f.index % 20 == 0), f1=f.f1.mask(f.index % 33 == 0)))
many_levels = partial(synthetic, family="poisson", levels=(100_000,), intercept=1.5)
numeric = partial(synthetic, numbers=10)
# Thirteen coefficients, so that R's fit of ten million rows stays within memory.
narrow = partial(synthetic, family="binomial", numbers=6, levels=(3, 5))
AFTER_THE_FIT = (
    "means",
    "contrasts",
    "effects-by",
    "score",
    "validate",
    "describe",
    "pool",
    "design",
    "update",
)
GLUM = ("glum",), ("rustystats", "fixest")
RUSTY = ("rustystats",), ("glum",)

CORNERS = {
    # Shapes of model
    "probit": Case(partial(mixed, link="probit"), ("pyfixest",), ("fixest", "statsmodels")),
    "gamma": Case(partial(mixed, family="gamma", link="log"), *GLUM),
    "tweedie": Case(partial(mixed, family="tweedie", link="log"), *GLUM),
    "negbin": Case(partial(mixed, family="negbin", link="log"), ("rustystats",), ("fixest",), 1_000_000),
    "firth": Case(partial(with_options, firth=True), ("R",), rows=200_000),
    "weights": Case(weighted, *GLUM),
    "missing": Case(missing, *GLUM, source="incomplete"),
    "factor-by-factor": Case(partial(with_term, term="f1:f2"), *RUSTY, 1_000_000),
    "factor-by-number": Case(partial(with_term, term="x1:f2"), *RUSTY),
    "splines": Case(partial(with_term, term="bs(x1, df=6)", instead_of="x1"), ("glum",), ("fixest",)),
    "strings": Case(changed(lambda f: f.astype({"f1": "str", "f2": "str"})), *GLUM),
    "float32-int": Case(changed(narrow_types), *GLUM),
    "sorted": Case(changed(lambda f: f.sort_values(["y", "f2"], ignore_index=True)), *GLUM),
    "rare-events": Case(rare_events, *GLUM),
    "ill-conditioned": Case(changed(nearly_collinear), ("glum", "fixest"), rows=1_000_000),
    "many-levels": Case(many_levels, ("pyfixest",), ("fixest",)),
    "many-columns": Case(many_columns, (LBFGS,), (NEWTON,), 40_000, 10_000),
    # Kinds of input
    **{kind: Case(mixed, *RUSTY, source=kind) for kind in ("polars", "pyarrow", "dict", "csv", "parquet")},
    "xlsx": Case(mixed, *RUSTY, 100_000, 10_000, source="xlsx"),
    "classifier": Case(partial(numeric, family="binomial"), (NEWTON,), (LBFGS,), estimator=True),
    "regressor": Case(partial(numeric, family="poisson"), (NEWTON,), (LBFGS,), estimator=True),
    # Timed together with the fit, because packages differ in which of the two does the work
    "robust": Case(partial(with_options, robust=True), *GLUM),
    "clustered": Case(clustered, ("pyfixest",), ("fixest", "glum")),
    "summary": Case(mixed, ("glum",), ("rustystats",), operation="summary"),
    # Operations on a fit
    "predict-one": Case(mixed, ("rustystats",), ("glum", "R"), operation="predict-one"),
    "predict": Case(mixed, ("glum",), ("rustystats", "R"), operation="predict"),
    "save-load": Case(mixed, ("rustystats",), operation="save-load"),
    "intervals": Case(mixed, ("statsmodels",), ("R",), 1_000_000, operation="intervals"),
    "augment": Case(mixed, ("R",), rows=1_000_000, operation="augment"),
    "plot": Case(mixed, ("R",), rows=1_000_000, operation="plot"),
    "anova": Case(mixed, ("R",), rows=200_000, medium_rows=50_000, operation="anova"),
    "effects": Case(mixed, ("statsmodels",), rows=200_000, medium_rows=50_000, operation="effects"),
    "profile": Case(mixed, ("R",), rows=20_000, medium_rows=5_000, operation="profile"),
    **{name: Case(narrow, ("R",), rows=10_000_000, operation=name) for name in AFTER_THE_FIT},
    "check": Case(mixed, (), operation="check"),
    "report": Case(mixed, (), operation="report"),
}

CASES = FITS | CORNERS
