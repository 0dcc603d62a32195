"""Parquet and Arrow."""

import gzip
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import kaiki as kk
from kaiki import KaikiError
from kaiki.files.options import ReadOptions
from kaiki.files.reader import load
from kaiki.files.scan import Scan

X, Y = [1.0, 2, 4, 7, 8, 9], [2.0, 1, 5, 6, 9, 9]
LINE = np.polyfit(X, Y, 1)[::-1]


@pytest.fixture(params=["parquet", "file", "stream", "table"])
def through(request, tmp_path):
    """Give a table or a pandas frame as a file of each kind, and as an Arrow table."""

    def through(table):
        table, path = table if isinstance(table, pa.Table) else pa.Table.from_pandas(table), tmp_path / "t"
        if request.param == "parquet":
            try:
                pq.write_table(table, path, row_group_size=4)
            except pa.ArrowNotImplementedError:
                pytest.skip("Parquet has no such type")
        elif request.param != "table":
            with getattr(pa.ipc, f"new_{request.param}")(path, table.schema) as writer:
                writer.write_table(table, max_chunksize=4)
        return table if request.param == "table" else path

    return through


@pytest.mark.parametrize("write", ["write_parquet", "write_ipc", "write_ipc_stream"])
def test_typed_files_are_known_by_content(tmp_path, write):
    path = tmp_path / "data [1]"
    columns = {
        "^x$": [1.5, float("nan")],
        "*": ["1,234", "NA"],
        "price": [Decimal("1.25"), None],
        "size": pl.Series(["s", "l"], dtype=pl.Enum(["s", "l"])),
    }
    getattr(pl.DataFrame(columns), write)(path)
    loaded = load(path)
    assert loaded.frame.rows() == [(1.5, "1,234", 1.25, "s"), (None, "NA", None, "l")]
    assert loaded.frame.dtypes == [pl.Float64, pl.String, pl.Float64, pl.Enum(["s", "l"])]
    assert str(loaded.places.locate(1)) == f"row 2 of {path.name}"
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(KaikiError, match="cut short or damaged"):
        load(path)


def grades(values):
    return pd.DataFrame({"g": pd.Categorical(values, ["low", "mid", "high"]), "y": range(len(values))})


@pytest.mark.parametrize("method", ["to_parquet", "to_feather"])
def test_pandas_categories_keep_their_order(tmp_path, method):
    getattr(grades(["high", None, "low", "mid"]), method)(tmp_path / "t")
    for frame in (load(tmp_path / "t").frame, *Scan(tmp_path / "t").select(lambda *_: ["g"])):
        assert frame["g"].dtype == pl.Enum(["low", "mid", "high"])
        assert frame["g"].to_list() == ["high", None, "low", "mid"]


@pytest.mark.parametrize("make", [pd.Categorical, lambda values: pa.array(values).dictionary_encode()])
def test_categorical_of_numbers_is_a_factor(through, make):
    columns = {"cyl": make([10, 4, 6, 10, 4, 6]), "y": Y}
    data = through(pd.DataFrame(columns) if make is pd.Categorical else pa.table(columns))
    fit = kk.lm("y ~ cyl", data)
    assert fit.coef == pytest.approx({"(Intercept)": 5, "cyl[6]": 2, "cyl[10]": -1})
    assert fit.predict({"cyl": [10]}) == pytest.approx([4])
    assert list(kk.lm("y ~ I(cyl > 5)", data).coef.values()) == pytest.approx([5, 0.5])


def test_categorical_of_dates_is_a_factor(through):
    days = pd.Categorical(pd.to_datetime(["2024-01-05", "2024-02-05"] * 3))
    assert list(kk.lm("y ~ day", through(pd.DataFrame({"day": days, "y": Y}))).coef)[1:] == [
        "day[2024-02-05]"
    ]


def test_ordered_dictionary_keeps_its_order(through):
    g = pa.DictionaryArray.from_arrays([2, 1, 0, 0, 1, 2], ["low", "mid", "high"], ordered=True)
    assert list(kk.lm("y ~ g", through(pa.table({"g": g, "y": Y}))).coef) == [
        "(Intercept)",
        "g[mid]",
        "g[high]",
    ]


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([9, 1, 4, 4, 0, 7]),
        pd.Index([*"abcdef"], name="id"),
        pd.MultiIndex.from_product([[1, 2], [1, 2, 3]]),
    ],
)
def test_saved_index_is_no_part_of_the_dot(through, index):
    fit = kk.lm("y ~ .", through(pd.DataFrame({"x": X, "y": Y}, index=index)))
    assert list(fit.coef.values()) == pytest.approx(LINE)


def test_saved_index_can_be_named(through):
    fit = kk.lm("y ~ x", through(pd.DataFrame({"y": Y}, index=pd.Index(X, name="x"))))
    assert list(fit.coef.values()) == pytest.approx(LINE)


ODD = {
    "intervals": lambda: pa.array(pd.Series(pd.cut(X, 2))),
    "periods": lambda: pa.array(pd.Series(pd.period_range("2024-01", periods=6, freq="M"))),
    "long decimals": lambda: pa.array(range(6), pa.decimal256(50, 2)),
    "calendar intervals": lambda: pa.array([(1, 1, 1)] * 6, pa.month_day_nano_interval()),
    "offset zone": lambda: pa.array(range(6), pa.timestamp("ms", "+05:30")),
    "map": lambda: pa.array([[("a", 1)]] * 6, pa.map_(pa.string(), pa.int8())),
    "union": lambda: pa.UnionArray.from_sparse(pa.array([0] * 6, pa.int8()), [pa.array(range(6))]),
    "deep times": lambda: pa.array([[[2**60]]] * 6, pa.list_(pa.list_(pa.timestamp("us")))),
    "lists": lambda: pa.array([[], None] * 3, pa.list_(pa.null())),
}


@pytest.mark.parametrize("odd", ODD.values(), ids=ODD)
def test_odd_column_causes_no_refusal(through, odd, capfd):
    data = through(pa.table([X, odd(), odd(), Y], ["x", "odd", "odd", "y"]))
    assert list(kk.lm("y ~ x", data).coef.values()) == pytest.approx(LINE)
    assert isinstance(data, pa.Table) or load(data).frame.shape == (6, 4)
    assert not capfd.readouterr().err


@pytest.mark.parametrize(
    "settings",
    [
        {"compression": "lz4"},
        {"compression": "brotli", "data_page_version": "2.0"},
        {"use_dictionary": False, "use_byte_stream_split": True},
        {"use_deprecated_int96_timestamps": True, "store_schema": False},
    ],
)
def test_rare_encodings_of_parquet(tmp_path, settings):
    columns = {
        "x": pa.array([Decimal("1.5"), None]),
        "b": pa.array([b"ab", b"cd"], pa.binary(2)),
        "n": [1, 2],
    }
    pq.write_table(pa.table(columns), tmp_path / "t", **settings)
    assert load(tmp_path / "t").frame.select("x", "n").rows() == [(1.5, 1), (None, 2)]


def test_gzipped_parquet_with_given_marks(tmp_path, save):
    pl.DataFrame({"x": [1, -99], "g": ["?", "a"]}).write_parquet(tmp_path / "t")
    path = save(gzip.compress((tmp_path / "t").read_bytes()), "t.gz")
    assert load(path, ReadOptions(missing=["-99", "?"])).frame.rows() == [(1, None), (None, "a")]
