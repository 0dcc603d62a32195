"""The same table, saved in many ways."""

import gzip
import io
import os
import subprocess
import sys
from datetime import date

import pytest

from kaiki import KaikiError, lm
from kaiki.files.options import ReadOptions
from kaiki.files.reader import load
from kaiki.files.scan import Batches, Scan
from kaiki.files.selection import Selection

HEADER = "city,day,temp,sales\n"
BODY = """\
Oslo,2024-01-03,20.4,1713
Rome,2024-01-20,-3.5,2361
Oslo,2024-02-06,9.25,294
Lima,2024-02-23,33.5,12281
Rome,2024-03-11,14.4,1434
"""
CLEAN = HEADER + BODY
TABLE = {
    "city": ["Oslo", "Rome", "Oslo", "Lima", "Rome"],
    "day": [date(2024, 1, 3), date(2024, 1, 20), date(2024, 2, 6), date(2024, 2, 23), date(2024, 3, 11)],
    "temp": [20.4, -3.5, 9.25, 33.5, 14.4],
    "sales": [1713, 2361, 294, 12281, 1434],
}


def each_line(change, text=CLEAN):
    return "".join(change(line) + "\n" for line in text.splitlines())


def numbered(form):
    return "".join(form.format(i) + line + "\n" for i, line in enumerate(BODY.splitlines(), 1))


def codes(loaded):
    return {note.code for note in loaded.notes}


SAME = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2).replace("294\n", "294\r"),
    "no last line end": CLEAN.rstrip(),
    "blank lines around": "\n\n" + CLEAN + "\n\n",
    "bom": "\ufeff" + CLEAN,
    "nul after a cell": CLEAN.replace("Lima", "Lima\0").replace(",", ", "),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": each_line(lambda line: "".join(f"{cell:>12}" for cell in line.split(","))),
    "padded cells": CLEAN.replace(",", " , "),
    "quoted": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "quoted and spaced": each_line(lambda line: '"' + line.replace(",", '", "') + '"'),
    "separator ends each line": each_line(lambda line: line + ","),
    "separator ends each row": HEADER + each_line(lambda line: line + ",", BODY),
    "empty columns": each_line(lambda line: "," + line.replace(",", ",,", 1)),
    "row numbers": '"",' + HEADER + numbered('"{}",'),
    "write.table": (HEADER + numbered('"{}",')).replace(",", " "),
}
SAME_WITH_NOTE = [
    ("title_rows", "Shop survey\n\n" + CLEAN),
    ("title_rows", "Shop survey,,,\n,,,\n" + CLEAN),
    ("title_rows", "Sales, by city\n" + CLEAN),
    ("title_rows", "Sales by city and day\n" + CLEAN.replace(",", ";")),
    ("title_rows", "Exported,2024-09-21\nSource,Till\n" + CLEAN),
    ("title_rows", "# Exported: 2024-09-21\n# a, b, c, d\n" + CLEAN),
    ("title_rows", ",Shop survey,,\n" + CLEAN),
    ("title_rows", "売上表,,単位：円,\n" + CLEAN),
    ("title_rows", "Source,Till,,\n" + CLEAN),
    ("title_rows", "Shop survey,,(in yen),\n" + CLEAN),
    ("title_rows", "sep=;\n" + CLEAN.replace(",", ";")),
    ("remark_row", "```csv\n" + CLEAN + "```\n"),
    ("remark_row", CLEAN + "\nSource: the tills\n"),
    ("remark_row", CLEAN + "※ 速報値,,,\n"),
    ("remark_row", CLEAN.replace("Lima", "# checked, twice, by us, all, today\nLima")),
    ("units_row", HEADER + ",,°C,yen\n" + BODY),
    ("units_row", HEADER + ",,-,-\n" + BODY),
    ("empty_rows", CLEAN.replace("Lima", ",,,\n \n\nLima")),
    ("empty_rows", CLEAN + ",,,\n , , , \n"),
    ("repeated_header", CLEAN.replace("Lima", HEADER + "Lima")),
    ("number_format", CLEAN.replace(",", ";").replace(".", ",").replace("12281", "12.281")),
]


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_same_table_without_a_word(save, text):
    loaded = load(save(text))
    assert loaded.frame.to_dict(as_series=False) == TABLE
    assert loaded.notes == []


@pytest.mark.parametrize(("code", "text"), SAME_WITH_NOTE)
def test_same_table_with_a_note(save, code, text):
    loaded = load(save(text))
    assert loaded.frame.to_dict(as_series=False) == TABLE
    assert code in codes(loaded)
    assert not any(note.warning for note in loaded.notes)


@pytest.mark.parametrize(
    ("text", "names", "first"),
    [
        ("country,2019,2020\nPeru,1,2\nChad,3,5\nMali,4,4\n", ["country", "2019", "2020"], ("Peru", 1, 2)),
        ("Run,7\nOperator,Sato\n\nx,y\n1,2\n3,5\n4,4\n5,1\n7,7\n", ["x", "y"], (1, 2)),
        ("Poll\nsex,vote\nf,yes\nm,no\nf,no\n", ["sex", "vote"], ("f", "yes")),
        ("# x y\n1 2\n3 5\n4 4\n", ["x", "y"], (1, 2)),
        ("x,y\n1,\n,2\n3,4\n5,6\n", ["x", "y"], (1, None)),
        ("x,y\nbad,2\n3,4\n5,6\n", ["x", "y"], ("bad", 2)),
        ("body weight\n70,4\n3,5\n", ["body weight"], (70.4,)),
        ("answer\nnot at all\nvery much so\nno\n", ["answer"], ("not at all",)),
        ("name;size, cm\nLee, A;1,5\nKim, B;2,5\n", ["name", "size, cm"], ("Lee, A", 1.5)),
        ('"a\nb",^c$,*\n1,2,3\n', ["a b", "^c$", "*"], (1, 2, 3)),
        ('pipe,n\n5" wide,1\n6" wide,2\n', ["pipe", "n"], ('5" wide', 1)),
        ("term,y\nx^2,1\nlog,2\n", ["term", "y"], ("x^2", 1)),
        ('a,b\n"Big" Joe,1\n "c, d" ,2\n', ["a", "b"], ('"Big" Joe', 1)),
        (
            "name,a,b\nAnn,absent,absent\nBo,1,2\nCy,3,4\nDi,5,6\n",
            ["name", "a", "b"],
            ("Ann", "absent", "absent"),
        ),
        (",x\nMazda,1\nFiat,2\n", ["column_1", "x"], ("Mazda", 1)),
    ],
)
def test_header_and_first_row(save, text, names, first):
    frame = load(save(text)).frame
    assert (frame.columns, frame.row(0)) == (names, first)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp932"])
def test_japanese_encodings(save, encoding):
    loaded = load(save("気温①,性別\r\n20.4,男\r\n3.5,女\r\n", encoding=encoding))
    assert loaded.frame.to_dict(as_series=False) == {"気温①": [20.4, 3.5], "性別": ["男", "女"]}
    assert ("encoding" in codes(loaded)) == (not encoding.startswith("utf-8"))


def test_western_and_declared_encodings(save):
    assert load(save("a,b\nZürich,1\nKöln,2\n", encoding="cp1252")).frame["a"][0] == "Zürich"
    path = save("気温,b\n1,2\n", encoding="euc_jp")
    assert load(path, ReadOptions(encoding="euc-jp")).frame.columns == ["気温", "b"]
    with pytest.raises(KaikiError, match="not utf-8 text"):
        load(path, ReadOptions(encoding="utf8"))


def test_lines_count_titles_gaps_and_breaks_within_cells(save):
    path = save('Title\n\nnote,x\n"a\nb",1\n\nc,2\nd,oops\ne,4\n')
    loaded = load(path)
    assert [str(loaded.places.locate(row)) for row in range(4)] == [
        f"line {n} of {path.name}" for n in (4, 7, 8, 9)
    ]
    assert loaded.strays == {"x": (2, "oops")}


@pytest.mark.parametrize("cell", ['5" pipe', '"a' + "\nb" * 150 + '"'], ids=["stray quote", "long cell"])
def test_quotes_where_the_first_lines_end(save, cell):
    frame = load(save("Title\ng,x\n" + "c,1\n" * 99 + f"{cell},2\n" + "c,3\n" * 300)).frame
    assert frame["x"].to_list() == [1] * 99 + [2] + [3] * 300


def test_short_row_is_named(save):
    loaded = load(save("x,y,z\n1,2,3\n4,5\n6,7,\n"))
    assert loaded.frame["z"].to_list() == [3, None, None]
    [note] = loaded.notes
    assert (note.code, note.warning) == ("ragged_row", True)
    assert "line 3 of" in note.text


def test_file_without_header_gets_a_warning(save):
    assert codes(load(save("1.5,2\n3,4\n5,6\n"))) == {"numeric_header"}
    assert load(save("1,2\n3,4\n1,2\n")).frame.height == 2


def test_repeated_header_of_years(save):
    text = "country,2019,2020\nPeru,1,2\nChad,3,5\n"
    assert load(save(text * 2)).frame["2020"].to_list() == [2, 5, 2, 5]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("x,y\n1,2\n3,1,234\n5,6\n", "3 cells on line 3 "),
        ("x,y\n1,1,100\n3,1,234\n5,2,600\n", "3 cells on line 2 "),
        ("city      n\nNew York  1\nOslo      2\nRome      4\n", "3 cells on line 2 "),
        ("x y z\n1 2 3\n40 5\n6 7 8\n", "2 cells on line 3 "),
        ('x,y\n1,2\n"3,4\n5,6\n', "quotation mark on line 3 "),
        ("", "is empty"),
        ("\n ,\n", "is empty"),
        ("<!DOCTYPE html>\n<p>Not found</p>", "not in a format"),
        (bytes(range(256)) * 4, "not in a format"),
        ("x,y\n1,2\n".encode("utf-16-le"), "set encoding"),
        (gzip.compress(CLEAN.encode())[:-12], "cut short"),
        (gzip.compress(b"1,2\n" * 9_000_000), "unpacks to over"),
        ("x," * 30_000 + "\n", "over 20000 columns"),
        ("x," * 9000 + "\n" + "1," * 9000 + "\n" + "1\n" * 9000, "over the limit"),
    ],
    ids=range(14),
)
def test_refusals_name_the_cause(save, content, cause):
    with pytest.raises(KaikiError, match=cause):
        load(save(content))


def test_faults_in_other_columns_go_unmentioned(save):
    path = save("x;a;a;b;c;d\n1;1;1;1.234;01/02/2024;5\n2;2;2;2.345;03/04/2024;oops\n3;3;3;3.456;;6\n")
    loaded = load(path, choose=lambda names, _: ["x"])
    assert (loaded.frame.rows(), loaded.notes, loaded.strays) == ([(1,), (2,), (3,)], [], {})
    assert codes(load(path)) == {"repeated_name", "ambiguous_column", "stray_cell"}
    with pytest.raises(KaikiError, match=r"Columns 2, 3 have the same name, a \(line 1 "):
        load(path, choose=lambda names, _: ["a"])


def test_row_names_are_chosen_only_by_name(save):
    path = save(",x\nMazda,1\nFiat,2\n")
    assert load(path, choose=lambda names, _: names).frame.columns == ["x"]
    assert load(path, choose=lambda _, unlisted: unlisted).frame.rows() == [("Mazda",), ("Fiat",)]


def test_no_columns_still_count_rows(save):
    assert load(save(CLEAN), choose=lambda names, _: []).frame.shape == (5, 0)


def test_gzipped_standard_input_with_its_cells_as_written(monkeypatch):
    data = gzip.compress(b'id,x\n007,"1,234.50"\nNA,2.0\n')
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    batches = Batches(Scan("-"), Selection(["x"], echoed=["id", "x"]))
    [(values, written)] = batches.with_echo()
    assert values.rows() == [(1234.5,), (2.0,)]
    assert written.rows() == [("007", "1,234.50"), ("NA", "2.0")]


def test_glob_is_one_table_typed_from_all_files(save, tmp_path):
    save("x,y\n1,10\n", "a.csv")
    second = save("Title\ny,x\n007,2.5\n", "b.csv")
    loaded = load(tmp_path / "*.csv")
    assert loaded.frame.rows() == [(1.0, "10"), (2.5, "007")]
    assert str(loaded.places.locate(1)) == f"line 3 of {second.name}"
    save("x\n1\n", "c.csv")
    with pytest.raises(KaikiError, match=r"c\.csv has no column y"):
        load(tmp_path / "*.csv")


@pytest.mark.parametrize("pattern", ["wave[1]/*.csv", "wave[1]/[ab].csv", "w*[1]/a.csv"])
def test_brackets_in_a_folder_are_part_of_its_name(tmp_path, pattern):
    for folder, value in [("wave[1]", 1), ("wave1", 2)]:
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.csv").write_text(f"x\n{value}\n")
    assert load(tmp_path / pattern).frame.item() == 1


def test_text_is_text_whatever_its_ending(save):
    assert load(save(CLEAN, "export.xlsx")).frame.to_dict(as_series=False) == TABLE


def test_existing_name_is_no_glob(save):
    save("x\n2\n", "a1.csv")
    assert load(save("x\n1\n", "a[1].csv")).frame.item() == 1


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("s3://bucket.invalid/a.csv", "local files only"),
        ("absent.csv", "no file absent"),
        (os.curdir, "a folder"),
    ],
)
def test_what_is_no_file(path, cause):
    with pytest.raises(KaikiError, match=cause):
        load(path)


@pytest.mark.parametrize(
    "option",
    [
        {"encoding": "base64"},
        {"separator": ";;"},
        {"decimal": ";"},
        {"dates": "us"},
        {"sheet": 1.5},
        {"years_from": 30},
    ],
)
def test_bad_options(option):
    with pytest.raises(KaikiError, match=next(iter(option))):
        ReadOptions(**option)


def test_options_and_output_do_not_import_polars():
    code = "import sys, kaiki.files.options, kaiki.files.output; sys.exit('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    "name", ["Größe", "Café", "São Paulo", "été", "Ñuñoa", "20°C", "µg", "½ £", "coding: cp1252 é"]
)
def test_utf8_with_few_accents_is_utf8(save, name):
    loaded = load(save(f"a,b\n{name},1\nx,2\n"))
    assert (loaded.frame["a"][0], codes(loaded)) == (name, set())


def test_no_break_space_within_a_level(save):
    assert load(save("a,b\nNew\u00a0York,1\nNew York,2\n")).frame["a"].to_list() == ["New York"] * 2


@pytest.mark.parametrize("row", ["007,1", "1,007", '1,"007"', "1, 007"])
@pytest.mark.parametrize("rows_before", [300, 999])
def test_late_code_among_integers(save, small_blocks, row, rows_before):
    assert "007" in load(save("a,b\n" + "1,2\n" * rows_before + f"{row}\n3,4\n")).frame.row(rows_before)


def test_three_decimals_then_a_decimal_comma(save):
    loaded = load(save("x,y\n" + "1.234,2\n" * 300 + '"3,5",1\n'))
    assert codes(loaded) == {"ambiguous_column"}


def test_a_line_break_in_a_name_is_a_space_only_between_narrow_characters(save):
    path = save('"体重\n（kg）","BMI\r\n判定","body\nweight"\n1,2,3\n4,5,6\n')
    assert load(path).frame.columns == ["体重（kg）", "BMI判定", "body weight"]


@pytest.mark.parametrize(
    ("encoding", "name", "hinted"),
    [("cp932", "体重", False), ("cp932", "weight", False), ("gbk", "体重", True)],
)
def test_a_missing_column_is_blamed_on_the_encoding_only_if_the_names_may_be_garbled(
    save, encoding, name, hinted
):
    path = save("y,体重（kg）\n1,2\n3,5\n4,4\n", encoding=encoding)
    with pytest.raises(KaikiError, match="no column") as refusal:
        lm(f"y ~ {name}", path)
    assert ("set encoding" in str(refusal.value)) == hinted
