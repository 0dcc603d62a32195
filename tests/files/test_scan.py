"""Batches."""

import os
import pickle
import tempfile
import threading

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from kaiki import KaikiError
from kaiki.files import memory, scan
from kaiki.files.reader import fits_in_memory, load
from kaiki.files.scan import Scan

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
    batches = source.select(["g", "x"])
    heights = [batch.height for batch in batches]
    assert min(heights) > 0
    assert max(heights) == 128 or path.suffix == ".ndjson"
    for again in (batches, pickle.loads(pickle.dumps(batches))):
        assert [batch.height for batch in again] == heights
        assert_frame_equal(pl.concat(again), FRAME.select("g", "x"))
    assert sum(batch.height for batch in source.select([])) == 3000


def test_cells_as_written_come_in_step(path):
    batches, written = Scan(path).select_text(["k"])
    for batch, cells in zip(batches, written, strict=True):
        assert cells.columns == ["x", "k", "g"]
        assert cells["k"].cast(pl.Int64).equals(batch["k"])


def test_changed_file_is_refused_by_name(path):
    batches = Scan(path).select(["x"])
    under_way = iter(batches)
    next(under_way)
    path.write_bytes(path.read_bytes()[:-100])
    for rest in (under_way, batches):
        with pytest.raises(KaikiError, match=f"{path.name} has changed"):
            list(rest)


def test_abandoned_pass_leaves_no_thread(path):
    before = threading.active_count()
    next(iter(Scan(path).select(["x"])))
    assert threading.active_count() == before


@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("cp932", "\r\n"), ("utf-16", "\r")])
def test_untidy_csv_streams_as_it_loads(save, encoding, end):
    rows = [f'上{i % 3},"{i * 10:,}",{i}.5,{i}' for i in range(2000)]
    rows[1500:1501] = ["", "上0,5,壊,007"]
    path = save(end.join(["調査", "店,売上,気温,番号", *rows, ""]), encoding=encoding)
    loaded, batches = load(path, choose=list), Scan(path).select(["店", "売上", "気温", "番号"])
    assert_frame_equal(pl.concat(batches), loaded.frame)
    assert loaded.frame.row(-1) == ("上1", 19990, "1999.5", "1999")
    assert (batches.notes, batches.strays, batches.codes) == (loaded.notes, {"気温": (1500, "壊")}, {"番号"})
    assert [str(batches.locate(row)) for row in (1499, 1999)] == [
        f"line {n} of {path.name}" for n in (1502, 2003)
    ]


@pytest.mark.skipif(os.name != "posix", reason="Windows names its temporary files")
def test_spool_has_no_name(save, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    path = save("x\n1\n")
    batches = Scan(path).select(["x"])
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
    batches = Scan(tmp_path / "*.parquet").select(["x", "g"])
    assert pl.concat(batches).rows() == [(1, "a"), (2.5, "c"), (None, None)]
    assert str(batches.locate(1)) == "row 1 of 2.parquet"


def test_disagreeing_schemas_are_refused_by_name(tmp_path):
    paths = [tmp_path / "a.parquet", tmp_path / "b.parquet"]
    pl.DataFrame({"x": [1], "y": [1], "z": [1]}).write_parquet(paths[0])
    pl.DataFrame({"x": ["1"], "z": [2]}).write_parquet(paths[1])
    with pytest.raises(KaikiError, match=r"x is Int64 in .*a\.parquet but String in .*b\.parquet"):
        Scan(paths).select(["x"])
    with pytest.raises(KaikiError, match=r"b\.parquet has no column y"):
        Scan(paths).select(["y"])
    assert pl.concat(Scan(paths).select(["z"])).rows() == [(1,), (2,)]


def test_lazy_frame(tmp_path):
    path = tmp_path / "data.csv"
    FRAME.write_csv(path)
    batches = Scan(pl.scan_csv(path).filter(pl.col("k") < 300)).select(["k"])
    assert [batch.height for batch in batches] == [128, 128, 44]
    assert str(batches.locate(200)) == "row 201 of LazyFrame"
    FRAME.head(10).write_csv(path)
    with pytest.raises(KaikiError, match="has changed"):
        list(batches)
    with pytest.raises(KaikiError, match="query failed"):
        list(Scan(FRAME.lazy().select(pl.col("g").cast(pl.Int64))).select(["g"]))


def test_fits_in_memory_goes_by_rows_and_not_by_packed_size(tmp_path, monkeypatch):
    path = tmp_path / "zeros.parquet"
    pl.DataFrame({"x": pl.zeros(2_000_000, eager=True)}).write_parquet(path)
    assert fits_in_memory(path)
    monkeypatch.setattr(memory, "available_memory", lambda: 16_000_000)
    assert not fits_in_memory(path)
    assert fits_in_memory("-")
