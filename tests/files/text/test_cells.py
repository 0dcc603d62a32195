"""Typing a column from its cells."""

from datetime import UTC, date, datetime, timedelta
from math import inf

import pytest

from kaiki import KaikiError
from kaiki.files.options import ReadOptions
from kaiki.files.reader import load


@pytest.fixture
def column(save):
    """Load cells, written with | between them, as the column x of a file."""

    def column(cells, separator=",", choose=lambda names, _: names, **options):
        cells = cells.split("|") if isinstance(cells, str) else cells
        text = f"id{separator}x\n" + "".join(f'r{i}{separator}"{cell}"\n' for i, cell in enumerate(cells))
        return load(save(text), ReadOptions(encoding="utf-8", **options), choose)

    return column


def typed(values):
    return [(type(value), value) for value in values]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("1|-2|+3", [1, -2, 3]),
        ("1|2.0|1e3|.5|-Inf", [1.0, 2.0, 1000.0, 0.5, -inf]),
        ("1.234|2.345", [1.234, 2.345]),
        ("1,234|56|1,234,567", [1234, 56, 1234567]),
        ("1 234.5|1'234.5|1,23,456.5", [1234.5, 1234.5, 123456.5]),
        ("1,5|1.234,5|1\u00a0234,25|2.000", [1.5, 1234.5, 1234.25, 2000.0]),
        ("¥1,234|\\500|-￥20|¥-3|7円|8", [1234, 500, -20, -3, 7, 8]),
        ("$1.50|($2.25)|$ 3", [1.5, -2.25, 3.0]),
        ("0.7%|12 %|-５％", [0.007, 0.12, -0.05]),
        ("２０．４|－３|−1.5e-3|▲2|(4)|5.00-|１e-2", [20.4, -3.0, -0.0015, -2.0, -4.0, -5.0, 0.01]),
        (" 1|2\u3000|\u200b3", [1, 2, 3]),
        ("1.5||NA|N/A|#N/A|NaN|null|-|.|#DIV/0!", [1.5] + [None] * 9),
        ("9007199254740993|1", [9007199254740993, 1]),
        ("TRUE|false|NA", [True, False, None]),
        ("a|-|None|Na|NA| b ", ["a", "-", "None", "Na", None, "b"]),
        ("e\u0301|é", ["é", "é"]),
        ("1st|25-34|120+|①|10²|1.2.10", ["1st", "25-34", "120+", "①", "10²", "1.2.10"]),
        ("01.5|2.5", [1.5, 2.5]),
        ("2024-01-05|2024/1/5|2024.1.5|２０２４年１月５日(金)|令和6年1月5日|R6.1.5", [date(2024, 1, 5)] * 6),
        ("5 Jan 2024|05-Jan-24|January 5, 2024|-", [date(2024, 1, 5)] * 3 + [None]),
        ("2024年1月|2024/1|2024-01|Jan 2024|January 2024|1/2024|令和６年１月", [date(2024, 1, 1)] * 7),
        ("2010-11|2010-12", [date(2010, 11, 1), date(2010, 12, 1)]),
        ("2009-10|2010-11|2011-12|2012-13", ["2009-10", "2010-11", "2011-12", "2012-13"]),
        ("31/12/99|31/01/00", [date(1999, 12, 31), date(2000, 1, 31)]),
        ("(1)|(2)|(3)", ["(1)", "(2)", "(3)"]),
        ("0-|5-|10-|100-", ["0-", "5-", "10-", "100-"]),
        ("1,234.50-|5-|7", [-1234.5, -5.0, 7.0]),
        ("1,2|0,5|3", [1.2, 0.5, 3.0]),
        (" 1,234.50 | -   |(2.00)", [1234.5, 0.0, -2.0]),
        (" 1,234 | - | 5 ", [1234, 0, 5]),
        (" $1.50 | $-   | $ -   ", [1.5, 0.0, 0.0]),
        ("¥500|¥-|-", [500, 0, None]),
        ("a| - |b", ["a", "-", "b"]),
        ("53:30:00|0:00:36|-1:15:00", [53.5, 0.01, -1.25]),
        ("1:30|2:45", ["1:30", "2:45"]),
        ("令和元年5月1日", [date(2019, 5, 1)]),
        ("01/02/2024|13/02/2024", [date(2024, 2, 1), date(2024, 2, 13)]),
        ("1/2/24|2/13/24", [date(2024, 1, 2), date(2024, 2, 13)]),
        ("2024-01-05|2024/1/5 9:30", [datetime(2024, 1, 5), datetime(2024, 1, 5, 9, 30)]),
        ("2024-01-05T00:30:01.25+09:00", [datetime(2024, 1, 4, 15, 30, 1, 250000, UTC)]),
        ("1/13/2024 12:05 AM|1/13/2024 1:05 PM", [datetime(2024, 1, 13, 0, 5), datetime(2024, 1, 13, 13, 5)]),
    ],
)
def test_values(column, cells, values):
    loaded = column(cells)
    assert typed(loaded.frame["x"]) == typed(values)
    assert not loaded.strays


@pytest.mark.parametrize("cells", ["007|12|345", "12345678901234567890|12345678901234567891"])
def test_codes_stay_text(column, cells):
    loaded = column(cells)
    assert (loaded.frame["x"].to_list(), loaded.notes[0].code, loaded.strays) == (
        cells.split("|"),
        "codes",
        {},
    )


@pytest.mark.parametrize(
    ("cells", "stray"),
    [
        ("1|2|about 3|4|?", (2, "about 3")),
        ("1.5|2.5|3,5", (2, "3,5")),
        ("5|5-|4|4-|3", (1, "5-")),
        ("¥500|¥700|¥1,000-", (2, "¥1,000-")),
        ("5%|6%|0.07", (2, "0.07")),
        ("$5|$6|€7", (2, "€7")),
        ("2024-01-05|2024-02-30|2024-03-01", (1, "2024-02-30")),
        ("13/01/2024|14/01/2024|01/15/2024", (2, "01/15/2024")),
    ],
)
def test_strays(column, cells, stray):
    loaded = column(cells)
    assert (loaded.frame["x"].to_list(), loaded.strays) == (cells.split("|"), {"x": stray})


@pytest.mark.parametrize(
    ("cells", "separator", "option", "value"),
    [
        ("1.234|2.345", ";", {"decimal": ","}, 1234),
        ("1,234|2,345", ";", {"decimal": ","}, 1.234),
        ("1,234|2,345", "\t", {"decimal": "."}, 1234),
        ("1.234|987", "\t", {"decimal": "."}, 1.234),
        ("01/02/2024|03/04/2024", ",", {"dates": "mdy"}, date(2024, 1, 2)),
        ("24/01/05|24/02/06", ",", {"dates": "ymd"}, date(2024, 1, 5)),
        ("1,2|1|2,3|3,1", ",", {"decimal": ","}, 1.2),
        ("1,2|1|2,3|3,1", "\t", {"decimal": ","}, 1.2),
        ("1,2|1|2,3|3", ";", {"decimal": ","}, 1.2),
        ("25/12/55|01/02/88", ",", {"years_from": 1930}, date(1955, 12, 25)),
        ("14-Mar-62|05-Jan-04", ",", {"years_from": 1950}, date(1962, 3, 14)),
    ],
)
def test_ambiguity_names_line_value_and_option(column, cells, separator, option, value):
    first = cells.partition("|")[0]
    with pytest.raises(KaikiError, match=rf'"{first}" \(line 2 .*Set {next(iter(option))}'):
        column(cells, separator)
    assert column(cells, separator, choose=None).frame["x"][0] == first
    assert column(cells, separator, **option).frame["x"][0] == value


@pytest.mark.parametrize(("marks", "value"), [(["-"], None), ([], 0)])
def test_padded_dash_that_nothing_explains(column, marks, value):
    with pytest.raises(KaikiError, match=r'"-" \(line 3 .*zero or missing. Set missing'):
        column(" 1.5 | - | 2.5 ")
    assert column(" 1.5 | - | 2.5 ", missing=marks).frame["x"][1] == value


@pytest.mark.parametrize(
    ("cells", "marks", "values"),
    [
        ("NA|ZA||null", [], ["NA", "ZA", None, "null"]),
        ("1|999|***| 999 |999.0|9990", ["999", "***"], [1, None, None, None, None, 9990]),
        ("1.5|-99|2.5", -99, [1.5, None, 2.5]),
        ("a|不明|NA", "不明", ["a", None, "NA"]),
        ("2024-01-05|?", ["?"], [date(2024, 1, 5), None]),
        ("1|2|NA", ["?"], ["1", "2", "NA"]),
    ],
)
def test_given_marks_replace_the_usual_ones(column, cells, marks, values):
    assert column(cells, missing=marks).frame["x"].to_list() == values


@pytest.mark.parametrize("rows", [1, 2000])
@pytest.mark.parametrize(("last", "zone"), [("+09:00", "Etc/GMT-9"), ("+10:00", "UTC"), ("Z", "UTC")])
def test_times_keep_an_offset_that_they_share(column, rows, last, zone):
    cells = [f"2024-01-05 00:{i // 60:02}:{i % 60:02}+09:00" for i in range(rows)] + [
        f"2024-01-05 09:00{last}"
    ]
    times = column(cells).frame["x"]
    assert (times.dtype.time_zone, times[0]) == (zone, datetime(2024, 1, 4, 15, tzinfo=UTC))


def test_one_mistyped_comma_does_not_make_thousands(column):
    with pytest.raises(KaikiError, match="Set decimal"):
        column("1.234|2.345|3,5|4.567")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("x;y\n1.234;1,5\n2.345;2,5\n", 1234),
        ("x;y\n1,2;1\n4,1;2\n3;3\n", 1.2),
        ("x;y\n1,5;1\n2,5;2\n3;3\n", 1.5),
        ("x\ty\n1,72\t1\n1,65\t2\n", 1.72),
        ("x\ty\n1,234\t1.5\n2,345\t2.5\n", 1234),
        ("x\t売上\n1,234\t1\n2,345\t2\n", 1234),
        ("x\ty\n1,234\t1\n987\t2\n", 1234),
        ("x\ty\n1.234\t1\n2.345\t2\n", 1.234),
    ],
)
def test_the_rest_of_the_file_settles_the_decimal_mark(save, text, value):
    assert load(save(text), choose=lambda names, _: names).frame["x"][0] == value


def test_late_thousands_point_among_decimal_commas(save):
    assert load(save("x;y\n" + "1,5;2\n" * 300 + "1.234;3\n")).frame["x"][-1] == 1234


def test_serial_dates_get_a_warning(save):
    [note] = load(save("date,pay\n45294,45000\n45311,46000\n")).notes
    assert (note.code, note.warning) == ("serial_dates", True)


START = datetime(2020, 1, 1)


@pytest.mark.parametrize(
    ("write", "value"),
    [
        (lambda i: f"¥{i * 137:,}", lambda i: i * 137),
        (lambda i: f" {i:,.2f} " if i % 7 else " -   ", lambda i: i if i % 7 else 0),
        (lambda i: f"{i}:30:00", lambda i: i + 0.5),
        (lambda i: f"{1900 + i // 12}年{i % 12 + 1}月", lambda i: date(1900 + i // 12, i % 12 + 1, 1)),
        (lambda i: f"{i / 8}" if i % 7 else "-", lambda i: i / 8 if i % 7 else None),
        (lambda i: f"{START + timedelta(i):%d.%m.%Y}", lambda i: (START + timedelta(i)).date()),
        (lambda i: f"{START + timedelta(i):%b %d, %Y}", lambda i: (START + timedelta(i)).date()),
        (lambda i: f"{START + timedelta(minutes=i * 97)}", lambda i: START + timedelta(minutes=i * 97)),
    ],
)
def test_long_columns_of_distinct_cells(column, write, value):
    cells = [write(i) for i in range(3000)]
    assert column(cells).frame["x"].to_list() == [value(i) for i in range(3000)]
    assert column([*cells, "31.02.2021"]).strays == {"x": (3000, "31.02.2021")}


@pytest.mark.parametrize(
    ("usual", "last", "first_value"), [("1", "2.5", 1.0), ("10", "007", "10"), ("1.50", "oops", "1.50")]
)
def test_the_last_row_counts_too(save, small_blocks, usual, last, first_value):
    frame = load(save("x,y\n" + f"{usual},a\n" * 5000 + f"{last},a\n")).frame
    assert typed(frame["x"][:1]) == typed([first_value])
