"""Threads, forks, Ctrl-C and memory."""

import os
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from oracle import survey
from threadpoolctl import threadpool_info, threadpool_limits

import kaiki as kk
from kaiki.data import blas
from kaiki.data.threads import Arithmetic, sum_in_threads
from kaiki.likelihoods.links import Logit


def limits():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_fits_in_several_threads_agree_and_restore_blas():
    data = survey(70_000)
    alone = kk.glm("binary ~ x + a", data, "binomial").coef
    with threadpool_limits(2), ThreadPoolExecutor(4) as pool:
        before = limits()
        assert (
            list(pool.map(lambda _: kk.glm("binary ~ x + a", data, "binomial").coef, range(8))) == [alone] * 8
        )
        assert limits() == before


@pytest.mark.parametrize("per_thread", [False, True])
def test_overlapping_threads_each_have_one_blas_thread_and_restore_it(per_thread, monkeypatch):
    class Library(threading.local if per_thread else object):
        limit = 4

        def get_num_threads(self):
            return self.limit

        def set_num_threads(self, limit):
            self.limit = limit

    library = Library()
    monkeypatch.setattr(blas, "_libraries", lambda: [library])
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:

        def limits_after(pool, step):
            pool.submit(step).result()
            return [own.submit(library.get_num_threads).result() for own in (first, second)]

        assert limits_after(first, blas.hold)[0] == 1
        assert limits_after(second, blas.hold) == [1, 1]
        assert limits_after(first, blas.release)[1] == 1
        assert limits_after(second, blas.release) == [4, 4]


def test_a_fit_in_a_pool_limits_blas_though_the_main_thread_has_set_it():
    with threadpool_limits(2), ThreadPoolExecutor(1) as pool:
        before = limits()
        assert pool.submit(Arithmetic()(limits)).result() <= {1}
        assert limits() == before


def test_a_sum_is_made_where_no_thread_can_start(monkeypatch):
    def start(self):
        raise RuntimeError("can't start new thread")

    monkeypatch.setenv("KAIKI_THREADS", "4")
    monkeypatch.setattr(threading.Thread, "start", start)
    assert sum_in_threads(float, range(1, 101)) == 5050


def test_plots_need_no_tex_and_leave_the_settings(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", "")
    data = survey(80).assign(day=pd.date_range("2024-01-01", periods=80))
    with matplotlib.rc_context({"text.usetex": True}):
        fit = kk.glm("binary ~ x * a + day + log(z)", data, "binomial")
        fit.report(tmp_path / "report.html")
        figure = fit.plot()
        figure.savefig(tmp_path / "plot.png", dpi=40)
        assert not any("$" in text.get_text() for text in figure.findobj(Text))
        assert matplotlib.rcParams["text.usetex"]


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


FORK_SERVER = """
import multiprocessing, polars as pl, kaiki as kk

def work(_):
    return kk.lm("y ~ g", pl.DataFrame({"g": list("aabb"), "y": [1, 2, 4, 7]})).tidy()["estimate"].round(6)[1]

if __name__ == "__main__":
    work(0)
    multiprocessing.set_forkserver_preload(["polars", "kaiki"])
    with multiprocessing.get_context("forkserver").Pool(1) as pool:
        print(pool.map_async(work, [0]).get(60))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells whether Polars has started its pool")
def test_a_fork_server_that_has_only_imported_polars_is_not_refused(tmp_path):
    (tmp_path / "script.py").write_text(FORK_SERVER)
    finished = subprocess.run(
        [sys.executable, tmp_path / "script.py"], capture_output=True, text=True, timeout=100
    )
    assert finished.stdout.strip() == "[4.0]", finished.stderr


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
