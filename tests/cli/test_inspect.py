import shlex
import shutil
import subprocess

import polars as pl
import pytest

from kaiki.cli import inspect
from kaiki.cli.spelling import quoted
from kaiki.files import scan

TABLE = "g,n,x,day,ok,code\nb,3,1.5,2024/1/5,true,01\nB,,2.5,2024/2/5,false,02\nb,9,oops,,true,10\n"


def test_types_missing_counts_and_levels(record, monkeypatch):
    monkeypatch.setattr(scan, "BATCH_ROWS", 2)
    result = record("inspect", "-", stdin=TABLE.encode())
    assert result["rows"] == 3
    assert [tuple(column.values()) for column in result["columns"]] == [
        ("g", "text", 0, None, None, {"B": 1, "b": 2}),
        ("n", "integer", 1, 3, 9, None),
        ("x", "text", 0, None, None, {"1.5": 1, "2.5": 1, "oops": 1}),
        ("day", "date", 1, "2024-01-05", "2024-02-05", None),
        ("ok", "boolean", 0, None, None, {"FALSE": 1, "TRUE": 2}),
        ("code", "text", 0, None, None, {"01": 1, "02": 1, "10": 1}),
    ]
    assert {note["code"] for note in result["notes"] if note["warning"]} == {"stray_cell", "similar_levels"}


def test_as_text(kaiki):
    result = kaiki("inspect", "-", stdin=TABLE.encode())
    assert "B (1), b (2)" in result.out
    assert "3 to 9" in result.out
    assert '"oops" (line 4' in result.err


def test_ambiguous_and_repeated_columns_are_shown_with_warnings(kaiki):
    result = kaiki("inspect", "-", stdin=b"a,a,day\n1,2,01/02/2024\n3,4,02/03/2024\n")
    assert (result.status, result.err.count("Warning")) == (0, 2)
    assert "a_2" in result.out


def test_declared_nested_and_countless_columns(kaiki, monkeypatch):
    monkeypatch.setattr(inspect, "MOST_LEVELS", 2)
    grade = pl.Series(["high", "low", "low"], dtype=pl.Enum(["low", "high"]))
    pl.DataFrame({"grade": grade, "*": [[1]] * 3, "id": list("abc")}).write_parquet("t.parquet")
    out = kaiki("inspect", "t.parquet").out
    for expected in ("low (2), high (1)", "unusable", "over 2 levels"):
        assert expected in out


@pytest.mark.parametrize("name", ["体重（kg）", "it's $HOME", 'a "b" `c` \\d', "-x!", "TRUE", "2024"])
def test_the_last_line_can_be_pasted(kaiki, record, name):
    frame = pl.DataFrame({"id": range(12), name: [1.5, 2, 4] * 4, "note": list("abcdefghijkl")})
    frame.with_columns(result=pl.Series(["-a b", "-c", "-c", "-a b"] * 3)).write_csv(
        "my data.csv", separator=";"
    )
    line = kaiki("inspect", "my data.csv", "--separator", ";", "--missing=-x").out.splitlines()[-1]
    words = shlex.split(line)
    if shell := shutil.which("sh"):
        assert subprocess.check_output([shell, "-c", f"printf '%s\\n' {line}"]).decode().splitlines() == words
    assert words[-3:] == ["--separator", ";", "--missing=-x"]
    rows = record(*words[1:])["coefficients"]
    assert [row["term"] for row in rows] == ["(Intercept)", name]


def test_no_command_without_a_usable_column(record):
    assert record("inspect", "-", stdin=b"a,b\nx,1\ny,1\nz,1\n")["command"] is None


def test_windows_gets_double_quotes():
    assert quoted("`a b` ~ x", windows=True) == '"`a b` ~ x"'
