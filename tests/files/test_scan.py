"""Batches."""

import os
import pickle
import tempfile
import threading
from pathlib import Path
from types import SimpleNamespace

import dask.dataframe as dd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from kaiki import KaikiError
from kaiki.data.inputs import open_source
from kaiki.files import scan
from kaiki.files.reader import fits_in_memory, load
from kaiki.files.scan import Batches, Scan
from kaiki.files.selection import Selection

FRAME = pl.DataFrame({"x": [i / 4 for i in range(3000)], "k": range(3000), "g": ["a", "b\nc", "d,e"] * 1000})


@pytest.fixture(autouse=True)
def small_batches(monkeypatch, small_blocks):
    monkeypatch.setattr(scan, "BATCH_ROWS", 128)


@pytest.fixture(params=["csv", "parquet", "ipc", "ndjson"])
def path(request, tmp_path):
    path = tmp_path / f"data.{request.param}"
    getattr(FRAME, f"write_{request.param}")(path)
    return path


def test_every_pass_gives_the_same_batches(path):
    source = Scan(path)
    assert source.names == ["x", "k", "g"]
    batches = source.select(lambda *_: ["g", "x"])
    heights = [batch.height for batch in batches]
    assert min(heights) > 0
    assert max(heights) == 128 or path.suffix == ".ndjson"
    for again in (batches, pickle.loads(pickle.dumps(batches))):
        assert [batch.height for batch in again] == heights
        assert_frame_equal(pl.concat(again), FRAME.select("g", "x"))
    assert sum(batch.height for batch in source.select(lambda *_: [])) == 3000


def test_cells_as_written_come_in_step(path):
    batches = Batches(Scan(path), Selection(["k"], echoed=FRAME.columns))
    for batch, cells in batches.with_echo():
        assert sorted(cells.columns) == ["g", "k", "x"]
        assert cells["k"].cast(pl.Int64).equals(batch["k"])


def test_changed_file_is_refused_by_name(path):
    batches = Scan(path).select(lambda *_: ["x"])
    under_way = iter(batches)
    next(under_way)
    path.write_bytes(path.read_bytes()[:-100])
    for rest in (under_way, batches):
        with pytest.raises(KaikiError, match=f"{path.name} has changed"):
            list(rest)


def test_files_are_read_where_no_thread_can_start(path, workbook, monkeypatch):
    def start(self):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", start)
    assert_frame_equal(pl.concat(Scan(path).select(lambda *_: FRAME.columns)), FRAME)
    assert load(workbook(data=[["x"], [1]])).frame.item() == 1


def test_abandoned_pass_leaves_no_thread(path):
    before = threading.active_count()
    next(iter(Scan(path).select(lambda *_: ["x"])))
    assert threading.active_count() == before


@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("cp932", "\r\n"), ("utf-16", "\r")])
def test_untidy_csv_streams_as_it_loads(save, encoding, end):
    rows = [f'上{i % 3},"{i * 10:,}",{i}.5,{i}' for i in range(2000)]
    rows[1500:1501] = ["", "上0,5,壊,007"]
    path = save(end.join(["調査", "店,売上,気温,番号", *rows, ""]), encoding=encoding)
    loaded, batches = (
        load(path, choose=lambda names, _: names),
        Scan(path).select(lambda *_: ["店", "売上", "気温", "番号"]),
    )
    assert_frame_equal(pl.concat(batches), loaded.frame)
    assert loaded.frame.row(-1) == ("上1", 19990, "1999.5", "1999")
    assert (batches.contents.notes, batches.contents.strays) == (loaded.notes, {"気温": (1500, "壊")})
    assert [str(batches.contents.places.locate(row)) for row in (1499, 1999)] == [
        f"line {n} of {path.name}" for n in (1502, 2003)
    ]


@pytest.mark.skipif(os.name != "posix", reason="Windows names its temporary files")
def test_spool_has_no_name(save, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    path = save("x\n1\n")
    batches = Scan(path).select(lambda *_: ["x"])
    assert list(tmp_path.iterdir()) == [path]
    assert pl.concat(batches).item() == 1


def test_compatible_schemas_are_joined(tmp_path):
    parts = [
        pl.DataFrame({"x": [1], "g": pl.Series(["a"], dtype=pl.Enum(["b", "a"]))}),
        pl.DataFrame(schema={"x": pl.String, "g": pl.Int8}),
        pl.DataFrame({"g": pl.Series(["c"], dtype=pl.Enum(["c", "a"])), "x": [2.5]}),
        pl.DataFrame({"x": [None], "g": [None]}),
    ]
    for i, part in enumerate(parts):
        part.write_parquet(tmp_path / f"{i}.parquet")
    batches = Scan(tmp_path / "*.parquet").select(lambda *_: ["x", "g"])
    assert pl.concat(batches).rows() == [(1, "a"), (2.5, "c"), (None, None)]
    assert str(batches.contents.places.locate(1)) == "row 1 of 2.parquet"


def test_disagreeing_schemas_are_refused_by_name(tmp_path):
    paths = [tmp_path / "a.parquet", tmp_path / "b.parquet"]
    pl.DataFrame({"x": [1], "y": [1], "z": [1]}).write_parquet(paths[0])
    pl.DataFrame({"x": ["1"], "z": [2]}).write_parquet(paths[1])
    with pytest.raises(KaikiError, match=r"x is Int64 in .*a\.parquet but String in .*b\.parquet"):
        Scan(paths).select(lambda *_: ["x"])
    with pytest.raises(KaikiError, match=r"b\.parquet has no column y"):
        Scan(paths).select(lambda *_: ["y"])
    assert pl.concat(Scan(paths).select(lambda *_: ["z"])).rows() == [(1,), (2,)]


def test_a_source_knows_its_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.write_parquet("a.parquet")
    lazy = pl.scan_parquet("a.parquet").filter(pl.col("k") > 1), dd.read_parquet("*.parquet")
    for data in ("a.parquet", "*.parquet", Scan(["a.parquet"]), *lazy):
        assert open_source(data, lambda *_: ["x"]).origin.paths == (str(Path.cwd() / "a.parquet"),)


def test_sample_is_spread_over_the_row_groups(tmp_path):
    FRAME.write_parquet(tmp_path / "a.parquet", row_group_size=500)
    sample = Scan(tmp_path / "a.parquet").select(lambda *_: ["k"]).spread(60)
    assert sample["k"].to_list() == [k for k in range(3000) if k % 500 < 10]


def test_long_integers_and_zones_survive_joining(tmp_path):
    for name, dtype, value, unit in [("a", pl.Int64, -1, "ms"), ("b", pl.UInt64, 2**64 - 1, "ns")]:
        time = pl.Series([0], dtype=pl.Datetime(unit, "Asia/Tokyo"))
        columns = {
            "n": pl.Series([value], dtype=dtype),
            "t": time,
            "d": pl.Series([10**20 + 1]).cast(pl.Decimal(30, 0)),
        }
        pl.DataFrame(columns).write_parquet(tmp_path / f"{name}.parquet")
    frame = load(tmp_path / "*.parquet").frame
    assert (frame["n"].to_list(), frame["d"][0]) == ([-1, 2**64 - 1], 10**20 + 1)
    assert frame["t"].dtype.time_zone == "Asia/Tokyo"


def test_lazy_frame(tmp_path):
    path = tmp_path / "data.csv"
    FRAME.write_csv(path)
    batches = Scan(pl.scan_csv(path).filter(pl.col("k") < 300)).select(lambda *_: ["k"])
    assert [batch.height for batch in batches] == [128, 128, 44]
    assert str(batches.contents.places.locate(200)) == "row 201 of LazyFrame"
    FRAME.head(10).write_csv(path)
    with pytest.raises(KaikiError, match="has changed"):
        list(batches)
    with pytest.raises(KaikiError, match="query failed"):
        list(Scan(FRAME.lazy().select(pl.col("g").cast(pl.Int64))).select(lambda *_: ["g"]))


def test_fits_in_memory_goes_by_rows_and_not_by_packed_size(tmp_path, monkeypatch):
    path = tmp_path / "zeros.parquet"
    pl.DataFrame({"x": pl.zeros(2_000_000, eager=True)}).write_parquet(path)
    assert fits_in_memory(path)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=16_000_000))
    assert not fits_in_memory(path)
    assert fits_in_memory("-")
