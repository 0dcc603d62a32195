"""The tables of what is timed, and beside which peers. A peer that the table lists first is run first."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from benchmarks import workloads
from benchmarks.workloads import Workload, synthetic


@dataclass(frozen=True)
class Case:
    """`source` is the form in which the frame is handed over; `operation` is timed in place of the fit."""

    make: Callable[[int], Workload]
    peers: tuple[str, ...]
    slow_peers: tuple[str, ...] = ()
    rows: int = 2_000_000
    medium_rows: int = 100_000
    source: str = "pandas"
    operation: str | None = None
    estimator: bool = False
    target: float = 2


SKLEARN = ("scikit-learn", "scikit-learn L-BFGS")
CLASSIC = ("R", "statsmodels")

FITS = {
    "ols": Case(workloads.ols, ("scikit-learn", "fixest"), ("rustystats", "glum", *CLASSIC), target=6),
    "logit": Case(
        workloads.logit, (*SKLEARN, "rustystats"), ("glum", "fixest", *CLASSIC), 1_000_000, target=8
    ),
    "wide": Case(workloads.wide, SKLEARN, ("rustystats", "glum", *CLASSIC), 200_000, target=3),
    "claims": Case(workloads.claims, ("pyfixest", "fixest", "glum"), ("rustystats",), 1_000_000, target=8),
    "flights": Case(
        workloads.flights, ("glum", "fixest"), ("pyfixest", "rustystats", *CLASSIC), 336_776, target=6
    ),
    "levels": Case(workloads.levels, ("fixest", "pyfixest"), ("glum",), 1_000_000, target=4),
    "small": Case(workloads.small, ("rustystats", "R"), ("glum", "statsmodels"), 200, target=1),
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


weighted = changed(lambda f: f.assign(w=1.0 + np.arange(len(f)) % 3), weights="w")
clustered = changed(lambda f: f.assign(g=np.arange(len(f)) % (len(f) // 10)), cluster="g")
missing = changed(lambda f: f.assign(x1=f.x1.mask(f.index % 20 == 0), f1=f.f1.mask(f.index % 33 == 0)))
many_levels = partial(synthetic, family="poisson", levels=(100_000,), intercept=1.5)
numeric = partial(synthetic, numbers=10)
GENERAL = ("glum",), ("rustystats", "fixest")

CORNERS = {
    # Shapes of model
    "probit": Case(partial(mixed, link="probit"), ("fixest",), ("pyfixest", "statsmodels")),
    "gamma": Case(partial(mixed, family="gamma", link="log"), *GENERAL),
    "tweedie": Case(partial(mixed, family="tweedie", link="log"), *GENERAL),
    "negbin": Case(partial(mixed, family="negbin", link="log"), ("fixest",), ("rustystats",), 500_000),
    "firth": Case(partial(with_options, firth=True), ("R",), rows=200_000, medium_rows=20_000),
    "weights": Case(weighted, *GENERAL),
    "missing": Case(missing, *GENERAL, source="incomplete"),
    "factor-by-factor": Case(partial(with_term, term="f1:f2"), *GENERAL),
    "factor-by-number": Case(partial(with_term, term="x1:f2"), *GENERAL),
    "splines": Case(partial(with_term, term="bs(x1, df=6)", instead_of="x1"), ("glum",), ("fixest",)),
    "strings": Case(changed(lambda f: f.astype({"f1": "str", "f2": "str"})), *GENERAL),
    "float32-int": Case(changed(narrow_types), *GENERAL),
    "sorted": Case(changed(lambda f: f.sort_values(["y", "f2"], ignore_index=True)), *GENERAL),
    "rare-events": Case(lambda rows: mixed(rows, intercept=np.log(max(0.001, 30 / rows))), *GENERAL),
    "ill-conditioned": Case(changed(nearly_collinear), *GENERAL),
    "many-levels": Case(many_levels, ("fixest",), ("pyfixest",)),
    "many-columns": Case(many_columns, ("scikit-learn L-BFGS",), ("scikit-learn",), 40_000, 10_000),
    # Kinds of input
    **{
        kind: Case(mixed, *GENERAL[:1], ("rustystats",), source=kind)
        for kind in ("polars", "pyarrow", "dict", "csv", "parquet")
    },
    "xlsx": Case(mixed, ("glum",), ("rustystats",), 100_000, 10_000, source="xlsx"),
    "classifier": Case(partial(numeric, family="binomial"), SKLEARN[:1], SKLEARN[1:], estimator=True),
    "regressor": Case(partial(numeric, family="poisson"), SKLEARN[:1], SKLEARN[1:], estimator=True),
    # Timed together with the fit, because packages differ in which of the two does the work
    "robust": Case(partial(with_options, robust=True), *GENERAL),
    "clustered": Case(clustered, ("glum",), ("fixest", "pyfixest")),
    "summary": Case(mixed, ("glum",), ("rustystats",), operation="summary"),
    # Operations on a fit
    "predict-one": Case(mixed, ("rustystats",), ("glum", "R"), operation="predict-one"),
    "predict": Case(mixed, ("rustystats",), ("glum", "R"), operation="predict"),
    "save-load": Case(mixed, ("rustystats",), operation="save-load"),
    "intervals": Case(mixed, ("R",), ("statsmodels",), 500_000, operation="intervals"),
    "augment": Case(mixed, ("R",), rows=500_000, operation="augment"),
    "plot": Case(mixed, ("R",), rows=500_000, operation="plot"),
    "anova": Case(mixed, ("R",), rows=500_000, operation="anova"),
    "effects": Case(mixed, ("R",), ("statsmodels",), 100_000, 20_000, operation="effects"),
    "profile": Case(mixed, ("R",), rows=20_000, medium_rows=5_000, operation="profile"),
    "check": Case(mixed, (), operation="check"),
    "report": Case(mixed, (), operation="report"),
}

CASES = FITS | CORNERS
