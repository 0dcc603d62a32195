import polars as pl

from kaiki.cli import inspect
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
