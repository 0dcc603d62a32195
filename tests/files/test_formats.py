"""Workbooks, Parquet, Arrow, JSON Lines and the files of statistics packages."""

import sys
import zipfile
from datetime import date, datetime, time
from decimal import Decimal

import pandas as pd
import polars as pl
import pyreadstat
import pytest
import xlsxwriter

from kaiki import KaikiError
from kaiki.files.options import ReadOptions
from kaiki.files.reader import load
from kaiki.files.scan import Scan

TABLE = [["x", "y"], [1.5, 2], [2.5, 3], [4, 9]]
ROWS = [(1.5, 2), (2.5, 3), (4, 9)]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ([1 / 3, 1e-20, 1.234], [1 / 3, 1e-20, 1.234]),
        ([1 / 3, 1e-20, "2.5", " ３ "], [1 / 3, 1e-20, 2.5, 3]),
        ([1.234, "12,5"], [1.234, 12.5]),
        ([1.234, 987, "-"], [1.234, 987, None]),
        ([1234, "1,234", "987"], [1234, 1234, 987]),
        (["007", 12], ["007", "12"]),
        ([1, "a", "b"], ["1", "a", "b"]),
        ([1, "#DIV/0!", "#N/A", 2], [1, None, None, 2]),
        ([True, False], [True, False]),
        ([date(2024, 1, 5), "2024年1月6日"], [date(2024, 1, 5), date(2024, 1, 6)]),
        (
            [datetime(2024, 1, 5, 9, 30), date(2024, 1, 6)],
            [datetime(2024, 1, 5, 9, 30), datetime(2024, 1, 6)],
        ),
        ([time(9, 30)], ["09:30:00"]),
    ],
)
def test_workbook_cells(workbook, cells, values):
    path = workbook(data=[["id", "x"], *(["r", cell] for cell in cells)])
    assert load(path, choose=list).frame["x"].to_list() == values


def test_true_numbers_ignore_the_decimal_option(workbook):
    assert load(workbook(data=TABLE), ReadOptions(decimal=",")).frame.rows() == ROWS


def test_1904_dates(workbook):
    path = workbook(options={"date_1904": True}, data=[["day"], [date(2024, 1, 5)]])
    assert load(path).frame.item() == date(2024, 1, 5)


def test_offset_table_with_title_total_and_late_stray(workbook):
    body = [[None, "a", 1, 2]] * 1200 + [[None, "b", "oops", 2], [None, "合計", None, 2402]]
    path = workbook(売上=[[], [None, "Survey"], [], [None, "shop", "x", "y"], *body])
    loaded = load(path)
    assert (loaded.frame.columns, loaded.frame.height) == (["shop", "x", "y"], 1201)
    assert loaded.strays == {"x": (1200, "oops")}
    assert str(loaded.locate(1200)) == f"row 1205 of sheet 売上 in {path.name}"


def test_first_visible_table_is_read_and_others_can_be_asked_for(workbook):
    other = [["z", "w"], [1, 2], [3, 4], [5, 7]]
    path = workbook(hidden=["old"], empty=[], about=[["Notes"], ["By us"]], old=other, data=TABLE)
    loaded = load(path)
    assert loaded.frame.rows() == ROWS
    assert loaded.notes[0].text.startswith("Sheet data was read")
    for sheet in ("old", 3, "3"):
        assert load(path, ReadOptions(sheet=sheet)).frame.columns == ["z", "w"]
    with pytest.raises(KaikiError, match="sheets are empty, about, old, data"):
        load(path, ReadOptions(sheet=0))
    with pytest.raises(KaikiError, match=r"Sheet empty of .* is empty"):
        load(path, ReadOptions(sheet="empty"))


def test_missing_column_points_to_the_other_sheets(workbook):
    def choose(names):
        raise KaikiError("No column z.")

    with pytest.raises(KaikiError, match=r"No column z.\nSheet a was read. To read another \(b\)"):
        load(workbook(a=TABLE, b=TABLE), choose=choose)


def test_workbook_cells_as_written(workbook):
    path = workbook(data=[["id", "x", "day"], ["007", 1.234, date(2024, 1, 5)], ["a", 2]])
    [written] = Scan(path).select_text([])[1]
    assert written.rows() == [("007", "1.234", "2024-01-05"), ("a", "2", None)]


def test_workbook_limits(tmp_path):
    path = tmp_path / "book.xlsx"
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD1048576", 1)
    with pytest.raises(KaikiError, match="1048576 rows and 16384 columns"):
        load(path)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(31_000_000))
    with pytest.raises(KaikiError, match="unpacks to over"):
        load(path)


def test_cut_workbook(workbook, save):
    with pytest.raises(KaikiError, match="cannot be opened as a workbook"):
        load(save(workbook(data=TABLE).read_bytes()[:2000], "cut.xlsx"))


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
    assert str(loaded.locate(1)) == f"row 2 of {path.name}"
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(KaikiError, match="cut short or damaged"):
        load(path)


def test_json_lines(save):
    text = '{"x": 0.1234567890123456, "day": "2024-01-05"}\n\n{"x": 1e-20, "ok": true}\n{"x": "3"}\n'
    loaded = load(save(text, "data.jsonl"))
    assert loaded.frame.to_dict(as_series=False) == {
        "x": [0.1234567890123456, 1e-20, 3],
        "day": [date(2024, 1, 5), None, None],
        "ok": [None, True, None],
    }
    assert str(loaded.locate(1)).startswith("line 3 ")
    with pytest.raises(KaikiError, match="line 5 of"):
        load(save(text + '{"x": 4', "data.jsonl"))


@pytest.mark.parametrize("ending", ["dta", "sav"])
def test_value_labels(tmp_path, ending):
    path = tmp_path / f"survey.{ending}"
    frame = pd.DataFrame({"size": [2, 1, None], "age": [30.0, 99, 41], "name": ["a", "", "c"]})
    labels = {"size": {1: "small", 2: "large"}, "age": {99: "refused"}}
    getattr(pyreadstat, f"write_{ending}")(frame, str(path), variable_value_labels=labels)
    loaded = load(path)
    assert loaded.frame.rows() == [("large", 30, "a"), ("small", 99, None), (None, 41, "c")]
    assert loaded.frame["size"].dtype == pl.Enum(["small", "large"])
    assert [note.text[-13:] for note in loaded.notes if note.warning] == ["99 = refused."]
    assert load(path, choose=lambda names: ["name"]).notes == ()


def test_sas_transport_needs_its_extra(tmp_path, monkeypatch):
    path = tmp_path / "trial.xpt"
    pyreadstat.write_xport(pd.DataFrame({"x": [1.5, 2.5]}), str(path))
    assert load(path).frame["x"].to_list() == [1.5, 2.5]
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(KaikiError, match="stats-files"):
        load(path)


def grades(values):
    import pandas as pd

    return pd.DataFrame({"g": pd.Categorical(values, ["low", "mid", "high"]), "y": range(len(values))})


@pytest.mark.parametrize("method", ["to_parquet", "to_feather"])
def test_pandas_categories_keep_their_order(tmp_path, method):
    getattr(grades(["high", None, "low", "mid"]), method)(tmp_path / "t")
    for frame in (load(tmp_path / "t").frame, *Scan(tmp_path / "t").select(["g"])):
        assert frame["g"].dtype == pl.Enum(["low", "mid", "high"])
        assert frame["g"].to_list() == ["high", None, "low", "mid"]


@pytest.mark.parametrize("method", ["to_parquet", "to_feather"])
def test_without_pyarrow_the_lost_order_is_named(tmp_path, monkeypatch, method):
    getattr(grades(["high", "low"]), method)(tmp_path / "t")
    monkeypatch.setattr("kaiki.files.columnar.find_spec", lambda name: None)
    assert [(note.code, note.warning) for note in load(tmp_path / "t").notes] == [("level_order", True)]
