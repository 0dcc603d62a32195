"""Turn a job on a case into something to time: a Python callable, or files and a request for R."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from benchmarks.cases import CASES
from benchmarks.contestants import FITTERS, OPERATIONS, Arrays, Scene, kaiki_estimator
from benchmarks.worker import Job, Task
from benchmarks.workloads import FOLDS, STRENGTHS, TWEEDIE_POWER, Workload

# Each package draws its own folds, and so chooses its own strength. They are compared at this one.
COMPARED_STRENGTH = 0.05


def _to_polars(frame: pd.DataFrame) -> pl.DataFrame:
    """Categoricals become enums, which keep the order of their levels."""
    factors = frame.select_dtypes("category")
    return pl.from_pandas(frame).cast({name: pl.Enum(list(factors[name].cat.categories)) for name in factors})


IN_MEMORY: dict[str, Callable[[pd.DataFrame], Any]] = {
    "polars": _to_polars,
    "pyarrow": pa.Table.from_pandas,
    "dict": lambda frame: {name: column.to_numpy() for name, column in frame.items()},
}
WRITERS = {"csv": "write_csv", "parquet": "write_parquet", "xlsx": "write_excel"}
# Kaiki takes every source as it is. A peer is first given a frame that it can fit, and that is timed.
PEER_READERS: dict[str, Callable[[Any], Any]] = {
    "incomplete": lambda frame: frame.dropna() if isinstance(frame, pd.DataFrame) else frame.drop_nulls(),
    "pyarrow": pl.from_arrow,
    "dict": pl.DataFrame,
    "csv": pl.read_csv,
    "parquet": pl.read_parquet,
    "xlsx": pl.read_excel,
}
# In place of a pandas frame, these peers get the same rows as they like them, and that is not timed.
OWN_FRAMES: dict[str, Callable[[Workload], Any]] = {
    **dict.fromkeys(("rustystats", "lme-python"), lambda w: _to_polars(w.frame)),
    **dict.fromkeys(("scikit-learn", "scikit-learn L-BFGS", "GPBoost", "glmnet-rs", "adelie"), Arrays.of),
}


def task(job: Job, folder: Path) -> Task:
    case = CASES[job.case]
    w = _workload(case.make, job.rows)
    data = _source(case.source, w.frame, folder)
    if data is w.frame and job.contestant in OWN_FRAMES:
        data = OWN_FRAMES[job.contestant](w)
    ours = job.contestant == "kaiki"
    fitter = kaiki_estimator if ours and case.estimator else FITTERS[job.contestant]
    read = None if ours else PEER_READERS.get(case.source)

    def fit() -> Any:
        return fitter(w, read(data) if read else data)

    if w.lasso:
        single = replace(w, strength=COMPARED_STRENGTH)
        return Task(lambda _: fit().coef, facts=_facts(w), checked=lambda: fitter(single, data).coef)
    if case.operation is None:
        return Task(lambda _: fit().coef, facts=_facts(w))

    operation = OPERATIONS[job.contestant][case.operation]
    scene = Scene(data, data.head(1), folder)

    def operate(fitted: Any) -> None:
        operation((fitted or fit()).model, scene)

    if case.operation == "summary":
        return Task(operate, facts=_facts(w))
    # Kaiki computes some results on first use and keeps them, so each of its runs gets a new fit.
    return Task(operate, fit if ours else cache(fit), _facts(w))


def request_for_r(job: Job, folder: Path) -> dict[str, Any]:
    case = CASES[job.case]
    csv = _source("csv", _workload(case.make, job.rows).frame, folder) if case.source == "csv" else None
    return _exported(case.make, job.rows, folder) | {"operation": case.operation, "csv": csv}


@lru_cache(maxsize=2)
def _workload(make: Callable[[int], Workload], rows: int) -> Workload:
    return make(rows)


def _source(kind: str, frame: pd.DataFrame, folder: Path) -> Any:
    if kind not in WRITERS:
        return IN_MEMORY[kind](frame) if kind in IN_MEMORY else frame
    path = folder / f"{len(frame)}.{kind}"
    if not path.exists():
        getattr(_to_polars(frame), WRITERS[kind])(path)
    return str(path)


def _facts(w: Workload) -> dict[str, float]:
    """The input's size and the arithmetic of one X'WX.

    With k dense columns and f factors held as codes, a row costs k(k + 1) + fk + f(f - 1)/2 operations.
    """
    rows, k, f = len(w.frame), len(w.others) + 1, len(w.factors)
    size = int(w.frame.memory_usage(index=False).sum())
    return {
        "rows": rows,
        "bytes": size,
        "flops": rows * (k * (k + 1) + f * k + f * (f - 1) / 2),
    }


@cache
def _exported(make: Callable[[int], Workload], rows: int, folder: Path) -> dict[str, Any]:
    """Write the columns as raw doubles, one after another, which R reads exactly and without a package."""
    w = _workload(make, rows)
    path = folder / f"{_exported.cache_info().misses}.bin"
    columns = []
    with path.open("wb") as file:
        for name, column in w.frame.items():
            entry = {"name": name, "text": name in w.factors and column.dtype != "category"}
            if name in (*w.factors, *w.absorbed, *w.groups):
                factor = column.astype("category").cat
                column = (factor.codes + 1).where(factor.codes >= 0)
                entry["levels"] = list(factor.categories.astype(str))
            column.to_numpy(dtype=np.float64).tofile(file)
            columns.append(entry)
    fields = (
        "formula",
        "others",
        "factors",
        "family",
        "link",
        "exposure",
        "weights",
        "cluster",
        "robust",
        "firth",
        "second_part",
        "absorbed",
        "lasso",
    )
    model = {field: getattr(w, field) for field in fields}
    settings = {"power": TWEEDIE_POWER, "folds": FOLDS, "strengths": STRENGTHS, "compared": COMPARED_STRENGTH}
    return model | settings | {"path": str(path), "rows": len(w.frame), "columns": columns}
