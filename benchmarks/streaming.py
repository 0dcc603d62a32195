"""A folder of Parquet files, and how each contestant fits a logistic model to it. Reading is timed too."""

import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any

from benchmarks.machine import cores
from benchmarks.worker import Job, Task

FILE_ROWS = 1_000_000
COLUMNS = [f"x{j + 1}" for j in range(10)]
FORMULA = "y ~ " + " + ".join(COLUMNS)


def make_files(folder: Path, rows: int) -> None:
    """Fill a subfolder with links to the first `rows` rows, writing only the files that do not exist yet."""
    # Imported here, so that pandas does not count in the memory of a process that only streams.
    import polars as pl

    from benchmarks.workloads import synthetic

    def add(index: int) -> None:
        count = min(FILE_ROWS, rows - index * FILE_ROWS)
        path = folder / f"part-{index:03}-{count}.parquet"
        if not path.exists():
            frame = synthetic(count, "binomial", numbers=len(COLUMNS), seed=index).frame
            pl.from_pandas(frame).write_parquet(path.with_suffix(".tmp"), compression="snappy")
            path.with_suffix(".tmp").rename(path)
        if not (link := subset / path.name).exists():
            link.hardlink_to(path)

    subset = folder / str(rows)
    subset.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(cores()) as pool:
        list(pool.map(add, range(-(-rows // FILE_ROWS))))


def kaiki(files: Path, way: str = "scan") -> dict[str, float]:
    import kaiki as kk

    data: Any = f"{files}/*.parquet"  # a plain path is read once and held, as dask-glm's rows are
    if way == "dask":
        import dask.dataframe as dd

        data = dd.read_parquet(files)
    fit = kk.glm(FORMULA, kk.scan(data) if way == "scan" else data, "binomial")
    coef, _ = fit.coef, fit.se
    return dict(coef)


def dask_glm(files: Path, solver: str, tol: float) -> dict[str, float]:
    """The rows are read once and then held in memory, which is its fastest way. No standard errors."""
    import dask
    import dask.dataframe as dd
    from dask_glm import algorithms

    frame = dd.read_parquet(files).assign(one=1.0)
    x, y = dask.persist(frame[["one", *COLUMNS]].to_dask_array(), frame["y"].to_dask_array())
    coef = getattr(algorithms, solver)(
        x.compute_chunk_sizes(), y.compute_chunk_sizes(), tol=tol, normalize=False
    )
    return dict(zip(["Intercept", *COLUMNS], coef.tolist(), strict=True))


def spark(files: Path, irls: bool) -> dict[str, float]:
    """L-BFGS caches the rows by itself and gives no standard errors; IRLS is given them cached."""
    from pyspark.ml.classification import LogisticRegression
    from pyspark.ml.feature import VectorAssembler
    from pyspark.ml.regression import GeneralizedLinearRegression

    frame = _spark_session().read.parquet(str(files))
    frame = VectorAssembler(inputCols=COLUMNS, outputCol="features").transform(frame).select("features", "y")
    if irls:
        model = GeneralizedLinearRegression(labelCol="y", family="binomial", tol=1e-4).fit(frame.cache())
        frame.unpersist()
    else:
        model = LogisticRegression(labelCol="y", tol=1e-12).fit(frame)
    return dict(zip(["Intercept", *COLUMNS], [model.intercept, *model.coefficients.tolist()], strict=True))


@cache
def _spark_session() -> Any:
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.master": f"local[{cores()}]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "8g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
    }
    return SparkSession.builder.config(map=settings).getOrCreate()


FITTERS: dict[str, Callable[[Path], dict[str, float]]] = {
    "kaiki": kaiki,
    "kaiki from a path": partial(kaiki, way="path"),
    "kaiki on Dask": partial(kaiki, way="dask"),
    # Newton's method stops on the size of its last step, and the error left is about that size squared.
    "dask-glm": partial(dask_glm, solver="newton", tol=1e-3),
    "dask-glm L-BFGS": partial(dask_glm, solver="lbfgs", tol=1e-8),
    "Spark MLlib": partial(spark, irls=True),
    "Spark MLlib L-BFGS": partial(spark, irls=False),
}


def task(job: Job, folder: Path) -> Task:
    return Task(lambda _: FITTERS[job.contestant](folder / str(job.rows)))
