"""The ending of -o decides the format."""

from datetime import date, datetime
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import kaiki as kk
from kaiki.files import output

RISKY = ["=1+1", "{=A1}", "http://a.invalid", "<r><t>a</t></r>", "007"]
PREDICT = "predict", "m.json", "new.csv", "-o"


@pytest.fixture(autouse=True)
def files(folder):
    kk.lm("y ~ x", {"x": [0, 0, 1, 1], "y": [0, 2, 2, 4]}).save("m.json")
    pd.DataFrame({"=id": RISKY, "x": [1, 2, 3, 4, None], "day": "2024-01-05"}).to_csv("new.csv", index=False)


def test_workbook_holds_text_numbers_and_dates(kaiki):
    assert kaiki(*PREDICT, "p.XLSX").status == 0
    with Path("p.XLSX").open("rb") as file:
        ids, x, days, predictions = openpyxl.load_workbook(file).active.columns
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in ids] == [
        (t, "s", None) for t in ["=id", *RISKY]
    ]
    assert (x[1].value, days[1].value, predictions[-1].value) == (1, datetime(2024, 1, 5), None)
    assert [cell.value for cell in predictions[1:-1]] == pytest.approx([3, 5, 7, 9])


def test_parquet_and_tsv(kaiki, monkeypatch):
    monkeypatch.setattr("kaiki.files.scan.BATCH_ROWS", 2)
    assert (kaiki(*PREDICT, "p.parquet").status, kaiki(*PREDICT, "p.tsv").status) == (0, 0)
    typed, text = pd.read_parquet("p.parquet"), pd.read_csv("p.tsv", sep="\t")
    assert (typed["=id"].tolist(), typed["day"][0], text["'=id"][0]) == (RISKY, date(2024, 1, 5), "'=1+1")
    for frame in (typed, text):
        assert frame["prediction"][:4].tolist() == pytest.approx([3, 5, 7, 9])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["p.json"], ".csv, .tsv, .xlsx, .parquet"),
        (["p.xlsx"], "holds 5 rows"),
        (["p.parquet", "--bom"], "--bom"),
    ],
)
def test_refusals_write_nothing(refusal, monkeypatch, words, cause):
    monkeypatch.setattr(output, "EXCEL_ROWS", 5)
    assert cause in refusal(*PREDICT, *words)
    assert not Path(words[0]).exists()


def test_the_event_is_named_beside_the_csv(kaiki):
    kk.glm("ill ~ 1", {"ill": ["yes", "no", "no"]}, "binomial").save("m.json")
    result = kaiki(*PREDICT[:-1])
    assert 'event ill = "yes", against "no"' in result.err
    assert "yes" not in result.out
