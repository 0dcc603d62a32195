"""Workbooks."""

import zipfile
from datetime import date, datetime, time

import openpyxl
import pandas as pd
import pytest
import xlsxwriter

from kaiki import KaikiError
from kaiki.files.options import ReadOptions
from kaiki.files.reader import load
from kaiki.files.scan import Batches, Scan
from kaiki.files.selection import Selection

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
        ([time(9, 30)], [9.5]),
    ],
)
def test_workbook_cells(workbook, cells, values):
    path = workbook(data=[["id", "x"], *(["r", cell] for cell in cells)])
    assert load(path, choose=lambda names, _: names).frame["x"].to_list() == values


def test_true_numbers_ignore_the_decimal_option(workbook):
    assert load(workbook(data=TABLE), ReadOptions(decimal=",")).frame.rows() == ROWS


def test_1904_dates(workbook):
    path = workbook(options={"date_1904": True}, data=[["day"], [date(2024, 1, 5)]])
    assert load(path).frame.item() == date(2024, 1, 5)


def test_offset_table_with_title_total_and_late_stray(workbook):
    body = [[None, "a", 1, 2]] * 1200 + [[None, "b", "oops", 2], [None, "合計", None, 2402]]
    path = workbook(売上=[[], [None, "Screening"], [], [None, "shop", "x", "y"], *body])
    loaded = load(path)
    assert (loaded.frame.columns, loaded.frame.height) == (["shop", "x", "y"], 1201)
    assert loaded.strays == {"x": (1200, "oops")}
    assert str(loaded.places.locate(1200)) == f"row 1205 of sheet 売上 in {path.name}"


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
    def choose(names, unlisted):
        raise KaikiError("No column z.")

    with pytest.raises(KaikiError, match=r"No column z.\nSheet a was read. To read another \(b\)"):
        load(workbook(a=TABLE, b=TABLE), choose=choose)


def test_workbook_cells_as_written(workbook):
    path = workbook(data=[["id", "x", "day"], ["007", 1.234, date(2024, 1, 5)], ["a", 2]])
    [(_, written)] = Batches(Scan(path), Selection([], echoed=["id", "x", "day"])).with_echo()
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


@pytest.fixture
def sheet(tmp_path):
    """A workbook and its one sheet. Closing the workbook writes book.xlsx."""
    book = xlsxwriter.Workbook(tmp_path / "book.xlsx")
    return book, book.add_worksheet()


@pytest.mark.parametrize("style", ["[h]:mm", "h:mm", "mm:ss", "[mm]:ss", 'h"時"mm"分"'])
@pytest.mark.parametrize("hours", [[0, 0.01, 9.5], [9.5, 24, 53.25], [30, 48, 100]])
@pytest.mark.parametrize("mac", [False, True])
def test_durations_are_hours(tmp_path, style, hours, mac):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx", {"date_1904": mac}) as book:
        book.add_worksheet().write_column(
            0, 0, ["t", *(h / 24 for h in hours)], book.add_format({"num_format": style})
        )
    loaded = load(tmp_path / "book.xlsx")
    assert (loaded.frame["t"].to_list(), [note.code for note in loaded.notes]) == (hours, ["unit_of_measure"])


@pytest.mark.parametrize("style", [27, 31, 55, 58, '[$-411]ggge"年"m"月"d"日"', 'yyyy"年"m"月"'])
def test_japanese_formats_of_dates(sheet, style):
    book, cells = sheet
    cells.write_column(0, 0, ["day", 45296], book.add_format({"num_format": style}))
    book.close()
    assert load(book.filename).frame.item() == date(2024, 1, 5)


def test_merged_cells_are_filled(sheet):
    book, cells = sheet
    merged = {
        "B1:E1": "成績表",
        "B2:B3": "組",
        "C2:C3": "番",
        "D2:E2": "前期",
        "B4:B6": "A",
        "D5:E5": 7,
        "B8:E8": "※ 速報",
    }
    for corners, value in merged.items():
        cells.merge_range(corners, value)
    for corner, row in {
        "D3": ["国語", "数学"],
        "C4": [1, 50, 60],
        "C5": [2],
        "C6": [3, None, 9],
        "C7": [4, 5, 6],
    }.items():
        cells.write_row(corner, row)
    book.close()
    loaded = load(book.filename)
    assert loaded.frame.columns == ["組", "番", "前期 国語", "前期 数学"]
    assert loaded.frame.rows() == [("A", 1, 50, 60), ("A", 2, 7, 7), ("A", 3, None, 9), (None, 4, 5, 6)]
    assert "merged_cells" in [note.code for note in loaded.notes]


def test_cells_that_are_merged_for_looks_add_no_rows_or_columns(sheet):
    book, cells = sheet
    for number, (name, value) in enumerate([("name", "x"), ("a", 1), ("b", 2), ("c", 4)]):
        cells.merge_range(2 * number, 0, 2 * number + 1, 1, name)
        cells.merge_range(2 * number, 2, 2 * number + 1, 3, value)
    book.close()
    assert load(book.filename).frame.to_dict(as_series=False) == {"name": [*"abc"], "x": [1, 2, 4]}


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
def test_formulas_that_were_never_calculated(tmp_path, engine):
    path = tmp_path / "book.xlsx"
    columns = {"x": [1, "=1+1", 3, None], "y": [4, 5, 7, "=SUM(B2:B4)"]}
    pd.DataFrame(columns).to_excel(path, index=False, engine=engine)
    with pytest.raises(KaikiError, match="x has formulas that were never calculated, the first in row 3 "):
        load(path, choose=lambda names, _: ["x"])
    assert load(path, choose=lambda names, _: ["y"]).frame["y"].to_list() == [4, 5, 7]
    loaded = load(path)
    assert (loaded.frame["x"].to_list(), loaded.notes[-1].code) == ([1, None, 3], "uncalculated")


def test_calculated_formulas_are_their_values(sheet):
    book, cells = sheet
    cells.write("A1", "x")
    cells.write_formula("A2", "=1-1", None, 0)
    cells.write_formula("A3", "=1+1", None, 2)
    book.close()
    assert load(book.filename, choose=lambda names, _: names).frame["x"].to_list() == [0, 2]


def test_newer_errors_are_missing(tmp_path):
    book = openpyxl.Workbook()
    for row in (["x", "y"], [1, 2], ["#SPILL!", 3]):
        book.active.append(row)
    book.active["A3"].data_type = "e"
    book.save(tmp_path / "book.xlsx")
    assert load(tmp_path / "book.xlsx").frame.rows() == [(1, 2), (None, 3)]
