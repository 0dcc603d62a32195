"""Streamed files and Dask give what memory gives."""

import os
import signal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client, LocalCluster
from oracle import assert_as_promised, quietly, survey, values

import kaiki as kk
from kaiki.likelihoods.links import Logit

DATA = (
    survey(900, levels=30)
    .astype({"g": int})
    .assign(rare=lambda d: d.binary * (d.a != "r"), x=lambda d: d.x.mask(d.index % 50 == 7))
)
DATA = DATA.sort_values(["a", "binary"], ignore_index=True)
PARTS = [DATA[:200], DATA[:0], DATA[200:450], DATA[450:]]
MODELS = {
    "splines": ("normal ~ ns(x, df = 3) + poly(z, 2) + a", "gaussian", {"vcov": "HC3", "weights": "w"}),
    "clustered": ("binary ~ x * a", "binomial", {"cluster": "g"}),
    "negbin": ("count ~ x + a + offset(log(z))", "negbin", {"frequency": "w"}),
    "ordinal": ("w ~ x + a", "ordinal", {"cluster": "g"}),
    "multinomial": ("a ~ x + factor(rare)", "multinomial", {"vcov": "HC0"}),
    "zero": ("I(count * binary) ~ x", "poisson", {"zero": "~ x + a", "weights": "w"}),
    "hurdle": ("count ~ x", "negbin", {"hurdle": "~ z"}),
    "separation": ("rare ~ x + a", "binomial", {}),
}


def results(name, data):
    formula, family, options = MODELS[name]
    fit = quietly(kk.glm, formula, data, family, **options)
    tables = [
        quietly(fit.anova)["statistic"],
        *(quietly(fit.effects)[name] for name in ("estimate", "std_error")),
    ]
    return fit.notes, np.concatenate(
        [values(fit.coef), values(fit.se), [fit.null_deviance, fit.aic, fit.theta], *tables]
    )


def assert_as_in_memory(name, data):
    (notes, found), (expected_notes, expected) = results(name, data), results(name, DATA)
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-10)
    assert notes == expected_notes


def partitioned(categories=False):
    parts = PARTS
    if categories:
        parts = [part.assign(a=pd.Categorical(part.a, sorted(set(part.a), reverse=True))) for part in PARTS]
    return dd.from_map(lambda part: part, parts, meta=parts[0][:0], enforce_metadata=False)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    for number, part in enumerate(PARTS):
        part.to_parquet(folder / f"{number}.parquet", index=False)
    DATA.to_csv(folder / "all.csv", index=False)
    return folder


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("kind", ["parquet", "csv", "lazy", "dask", "dask-categories"])
def test_every_source_gives_the_in_memory_result(kind, name, folder):
    sources = {
        "parquet": lambda: kk.scan(folder / "*.parquet"),
        "csv": lambda: kk.scan(folder / "all.csv"),
        "lazy": lambda: pl.scan_parquet(folder / "*.parquet"),
        "dask": partitioned,
        "dask-categories": lambda: partitioned(categories=True),
    }
    assert_as_in_memory(name, sources[kind]())


def test_a_path_streams_when_it_would_not_fit(folder, monkeypatch):
    monkeypatch.setattr("kaiki.files.reader.fits_in_memory", lambda path: False)
    fit = kk.lm("normal ~ x + a", folder / "*.parquet")
    np.testing.assert_allclose(fit.predict(folder / "*.parquet"), kk.lm("normal ~ x + a", DATA).fitted)
    with pytest.raises(kk.KaikiError, match="value for each row"):
        fit.augment()


def test_a_changed_file_is_refused_but_the_summary_stands(tmp_path):
    DATA.to_parquet(path := tmp_path / "data.parquet")
    fit = kk.glm("count ~ x", kk.scan(path), "poisson")
    DATA[:100].to_parquet(path)
    assert fit.aic == pytest.approx(kk.glm("count ~ x", DATA, "poisson").aic)
    with pytest.raises(kk.KaikiError, match=r"data\.parquet"):
        fit.anova()


@pytest.fixture(scope="module")
def client():
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "silence_logs": 50,
    }
    with LocalCluster(**settings) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.parametrize("name", MODELS)
def test_a_cluster_of_two_processes(name, client, folder):
    assert_as_in_memory(name, dd.read_parquet(folder / "*.parquet"))


def test_a_worker_killed_during_the_fit(client, folder, tmp_path):
    marker, here = str(tmp_path / "killed"), os.getpid()

    class Deadly(Logit):
        """Kills the first worker that is asked for a mean after Newton's first step."""

        def mean(self, eta):
            if os.getpid() != here and np.ptp(eta) > 0 and not os.path.exists(marker):  # noqa: PTH110
                os.close(os.open(marker, os.O_CREAT))
                os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
            return super().mean(eta)

    fit = kk.glm("binary ~ x + a", dd.read_parquet(folder / "*.parquet"), "binomial", link=Deadly())
    expected = kk.glm("binary ~ x + a", DATA, "binomial")
    assert (tmp_path / "killed").exists()
    np.testing.assert_allclose(
        [*values(fit.coef), *values(fit.se)], [*values(expected.coef), *values(expected.se)], rtol=1e-9
    )


@pytest.mark.parametrize("missing", [False, True])
@pytest.mark.parametrize(("response", "family"), [("normal", "gaussian"), ("binary", "binomial")])
def test_large_files_start_from_a_sample_that_is_read_directly(
    response, family, missing, tmp_path, monkeypatch
):
    monkeypatch.setattr("kaiki.data.streamed.KEPT_SAMPLE_CELLS", 100_000)
    data, formula = survey(120_000).drop(columns="g"), f"{response} ~ x + z + w + a"
    data.loc[[7] if missing else [], "x"] = np.nan
    for number in range(3):
        data[number * 40_000 :][:40_000].to_parquet(
            tmp_path / f"{number}.parquet", index=False, row_group_size=35_000
        )
    found, expected = (kk.glm(formula, rows, family) for rows in (kk.scan(tmp_path / "*.parquet"), data))
    assert_as_promised(values(found.coef), values(found.se), values(expected.coef), values(expected.se))
    assert (found.nobs, found.notes) == (120_000 - missing, expected.notes)


@pytest.mark.parametrize("fault", [None, np.nan, "text"])
@pytest.mark.filterwarnings("ignore:Sending large graph")  # the frame itself, from this process
def test_many_partitions_start_from_a_sample_in_memory(fault):
    """The sample is of other partitions than the first, in which the fault lies."""
    data, formula = survey(160_000).drop(columns="g"), "count ~ x + z + a"
    parts = [data[start:][:10_000] for start in range(0, len(data), 10_000)]
    if fault is not None:
        parts[0] = parts[0].assign(x=[fault, *parts[0].x[1:]])
    frame = dd.from_delayed(list(map(dask.delayed, parts)), meta=data[:0], verify_meta=False)
    if fault == "text":
        with pytest.raises(kk.KaikiError, match="different types"):
            kk.glm(formula, frame, "poisson")
        return
    found, expected = (kk.glm(formula, rows, "poisson") for rows in (frame, pd.concat(parts)))
    assert_as_promised(values(found.coef), values(found.se), values(expected.coef), values(expected.se))
    assert found.nobs == len(data) - (fault is not None)
