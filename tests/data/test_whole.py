"""Whole numbers past 2^53 stay distinct, from every source."""

import pickle
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from oracle import values

import kaiki as kk
from kaiki.data import from_pandas, from_polars

FIRST = 202401010000000001
GROUP = np.arange(24) % 4
Y = np.random.default_rng(0).normal(size=24) + GROUP


def in_pandas(dtype):
    return lambda ids: pd.DataFrame({"y": Y, "id": pd.Series(ids, dtype=dtype)})


def in_polars(dtype):
    return lambda ids: pl.DataFrame({"y": Y, "id": pl.Series(ids, dtype=pl.Int128).cast(dtype)})


SOURCES = {
    "list": lambda ids: {"y": Y, "id": ids},
    "list with NaN": lambda ids: {"y": Y, "id": [np.nan if i is None else i for i in ids]},
    "objects": lambda ids: {"y": Y, "id": np.array(ids, object)},
    "decimals": lambda ids: {"y": Y, "id": [i and Decimal(i) for i in ids]},
    "masked": lambda ids: {"y": Y, "id": np.ma.masked_equal([i or 0 for i in ids], 0)},
    "extension array": lambda ids: {"y": Y, "id": pd.array(ids, "Int64")},
    "arrow array": lambda ids: {"y": Y, "id": pa.array(ids)},
    "pandas objects": in_pandas(object),
    "nullable": in_pandas("Int64"),
    "unsigned": in_pandas("UInt64"),
    "arrow-backed": in_pandas("int64[pyarrow]"),
    "categorical": lambda ids: in_pandas("Int64")(ids).astype({"id": "category"}),
    "polars": in_polars(pl.Int64),
    "polars unsigned": in_polars(pl.UInt64),
    "polars 128": in_polars(pl.Int128),
    "polars decimal": in_polars(pl.Decimal(38, 0)),
    "lazy": lambda ids: in_polars(pl.Int64)(ids).lazy(),
    "pyarrow": lambda ids: pa.table({"y": Y, "id": ids}),
    "dask": lambda ids: dd.from_pandas(in_pandas("Int64")(ids), npartitions=3),
}


def identifiers(first=FIRST, gap=True):
    return [first + int(g) for g in GROUP[:-1]] + [None if gap else first + 3]


def means(gap=True):
    return np.array([Y[: 24 - gap][GROUP[: 24 - gap] == g].mean() for g in range(4)])


@pytest.mark.parametrize(("gap", "deferred"), [(False, False), (True, False), (True, True)])
@pytest.mark.parametrize("source", SOURCES)
def test_levels_clusters_and_tests(source, gap, deferred, monkeypatch, tmp_path):
    if deferred:
        monkeypatch.setattr(from_pandas, "CONVERT_WHOLE_ROWS", 0)
        monkeypatch.setattr(from_polars, "CONVERT_WHOLE_ROWS", 0)
        monkeypatch.setattr("kaiki.design.rows.block_rows", lambda *_: 7)
    data, expected = SOURCES[source](identifiers(gap=gap)), means(gap)
    fit = kk.lm("y ~ factor(id)", data, reference={"id": FIRST + 1})
    assert values(fit.coef) == pytest.approx([expected[1], *(expected[[0, 2, 3]] - expected[1])])
    assert list(fit.coef)[1] == f"factor(id)[{FIRST}]"
    assert fit.effects()["estimate"].to_list() == pytest.approx(values(fit.coef)[1:])
    fit.save(tmp_path / "model.json")
    assert kk.load(tmp_path / "model.json").predict(data)[:4] == pytest.approx(expected)
    for test in (f"id == {FIRST + 1}", f"id %in% c({FIRST + 1}, 5)"):
        assert values(kk.lm(f"y ~ 0 + I({test})", data).coef)[1] == pytest.approx(expected[1])
    y = Y[: 24 - gap]
    scores = np.bincount(GROUP[: len(y)], y - y.mean()) / len(y)
    assert values(kk.lm("y ~ 1", data, cluster="id").se) == pytest.approx([(scores @ scores * 4 / 3) ** 0.5])


@pytest.mark.parametrize("first", [-FIRST, 2**63 - 2, 10**25 - 2])
def test_any_sign_and_length(first, tmp_path):
    data = {"y": Y, "id": identifiers(first)}
    fit = pickle.loads(pickle.dumps(kk.lm("y ~ 0 + factor(id)", data)))
    assert values(fit.coef) == pytest.approx(means())
    assert fit.predict({"id": [str(first + 2), None]}) == pytest.approx([means()[2], np.nan], nan_ok=True)
    assert fit.residuals()[:4] == pytest.approx(Y[:4] - means())
    assert values(kk.lm(f"y ~ 0 + I(id <= {first})", data).coef)[1] == pytest.approx(means()[0])


@pytest.mark.parametrize("terms", ["factor(id %% 10)", "factor(ifelse(id == 9, NA, id))", "as.character(id)"])
def test_functions_keep_the_digits(terms):
    assert values(kk.lm(f"y ~ 0 + {terms}", {"y": Y, "id": identifiers()}).coef) == pytest.approx(means())


@pytest.mark.parametrize("opened", [str, kk.scan])
def test_files(opened, tmp_path):
    frame = SOURCES["polars"](identifiers())
    frame.write_csv(tmp_path / "d.csv")
    frame.write_parquet(tmp_path / "d.parquet")
    for name in ("d.csv", "d.parquet"):
        assert values(kk.lm("y ~ 0 + factor(id)", opened(tmp_path / name)).coef) == pytest.approx(means())


def test_blocks_of_short_and_of_long_numbers():
    data = pd.DataFrame(
        {"y": [1.0, 2, 9, 3, 4, 5], "id": pd.array([7, 8, None, FIRST, FIRST + 1, 7], "Int64")}
    )
    assert values(kk.lm("y ~ 0 + factor(id)", dd.from_pandas(data, npartitions=2)).coef) == pytest.approx(
        [3, 2, 3, 4]
    )


def test_the_event():
    fit = kk.glm("y ~ 1", {"y": [FIRST, FIRST + 1, FIRST + 1, None]}, "binomial", event=FIRST)
    assert values(fit.coef) == pytest.approx([np.log(1 / 2)])


def test_what_a_float_cannot_hold_is_refused():
    with pytest.raises(kk.KaikiError, match="too large"):
        kk.lm("y ~ x", {"y": [1.0, 2, 4], "x": [1, None, 10**400]})
    with pytest.raises(kk.KaikiError, match="lost its last digits"):
        kk.lm("y ~ factor(id)", {"y": Y, "id": identifiers(FIRST - 1)}).predict({"id": [float(FIRST + 2)]})
