"""Threads, forks, Ctrl-C and memory."""

import os
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from oracle import survey
from threadpoolctl import threadpool_info, threadpool_limits

import kaiki as kk
from kaiki.data.threads import sum_in_threads
from kaiki.families.links import Logit


def test_fits_in_several_threads_agree_and_restore_blas():
    data = survey(70_000)
    alone = kk.glm("binary ~ x + a", data, "binomial").coef
    with threadpool_limits(2), ThreadPoolExecutor(4) as pool:
        before = threadpool_info()
        assert (
            list(pool.map(lambda _: kk.glm("binary ~ x + a", data, "binomial").coef, range(8))) == [alone] * 8
        )
        assert threadpool_info() == before


def test_ctrl_c_stops_a_pass_and_leaves_no_thread():
    blocks = []

    class Interrupted(Logit):
        def mean(self, eta):
            if len(eta) > 30_000:
                blocks.append(len(eta))
                if threading.current_thread() is threading.main_thread():
                    raise KeyboardInterrupt
            return super().mean(eta)

    before, random = threading.active_count(), np.random.default_rng(0)
    data = {"x": random.normal(size=900_000), "y": random.integers(0, 2, 900_000)}
    with pytest.raises(KeyboardInterrupt):
        kk.glm("y ~ x", data, "binomial", link=Interrupted())
    assert threading.active_count() == before
    assert len(blocks) < 30


FORKING = """
import multiprocessing, numpy as np, polars as pl, kaiki as kk
data = {"x": np.arange(200_000) % 7, "y": np.arange(200_000) % 3}
frame = pl.DataFrame(data).with_columns(g=pl.col("x").cast(pl.String) + "a")
kk.glm("y ~ g", frame, "poisson")

def work(use_polars):
    try:
        return kk.glm("y ~ g" if use_polars else "y ~ x", frame if use_polars else data, "poisson").nobs
    except kk.KaikiError as error:
        return "spawn" in str(error)

with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.map_async(work, [False, True]).get(60))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_forked_child_fits_or_is_told_to_spawn():
    finished = subprocess.run([sys.executable, "-c", FORKING], capture_output=True, text=True, timeout=100)
    assert finished.stdout.strip() == "[200000, True]", finished.stderr


def test_importing_kaiki_loads_nothing_heavy():
    code = "import sys, kaiki; print({'numpy', 'polars', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.skipif(pd.__version__ < "3", reason="pandas 2 has no copy-on-write, so its columns are copied")
def test_no_matrix_of_all_rows_is_built(monkeypatch):
    monkeypatch.setenv("KAIKI_THREADS", "2")
    data = survey(400_000, levels=100)
    tracemalloc.start()
    kk.glm("count ~ x + log(z) + g", data, "poisson")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 64e6  # X itself would take 330 MB


def test_a_panic_in_any_thread_ends_the_sum_with_it(monkeypatch):
    class Panic(BaseException):
        pass

    def task(item):
        if item == 57:
            raise Panic
        return np.ones(100_000).sum()

    monkeypatch.setenv("KAIKI_THREADS", "4")
    for _ in range(10):
        with pytest.raises(Panic):
            sum_in_threads(task, range(1, 100))
