"""`kaiki table` and `kaiki describe`. Expected numbers are R 4.5's."""

from pathlib import Path

import docx
import openpyxl
import pytest

CRUDE = (
    "table",
    "birthwt.csv",
    "low ~ age + factor(race) + lwt + smoke + ht",
    "--family",
    "binomial",
    "--crude",
)


def test_one_command_writes_the_odds_ratios_for_word(kaiki):
    result = kaiki(
        *CRUDE, "--keep", "smoke", "--labels", "smoke=喫煙", "--lang", "ja", "-o", "t.docx", encoding="ascii"
    )
    assert (result.status, result.out) == (0, "")
    head, first, second = (
        [cell.text for cell in row.cells] for row in docx.Document("t.docx").tables[0].rows
    )
    assert head[3].startswith("粗オッズ比") and first[0] == "喫煙"
    assert second[3:] == ["2.02 (1.08, 3.78)", "0.028", "2.90 (1.35, 6.22)", "0.006"]
    assert "Crude coefficient" in kaiki(*CRUDE, "--coefficients").out


def test_models_side_by_side_from_standard_input(kaiki):
    flags = "--drop", "wt", "--digits", "3", "--stars", "0.1,0.05,0.01", "--names", "A", "--names", "B"
    result = kaiki("table", "-", "mpg ~ wt", "mpg ~ wt + hp", *flags, stdin=Path("mtcars.csv").read_bytes())
    lines = [" ".join(line.split()) for line in result.out.splitlines()]
    assert lines[0] == "A B" and lines[3:5] == ["hp -0.032***", "(0.009)"]


def test_rows_that_were_left_out_are_told(kaiki):
    Path("gap.csv").write_text("y,x\n1,1\n3,2\n2,3\n5,4\n,5\n")
    assert "1 of 5 rows was left out" in kaiki("table", "gap.csv", "y ~ x", "-o", "t.xlsx").err


def test_describe(kaiki, record):
    words = "describe", "birthwt.csv", "age", "race", "--by", "smoke"
    assert "52 (70.3%)" in kaiki(*words, "--stream").out
    assert record(*words, "-o", "t.xlsx")["description"][0]["mean"] == pytest.approx(23.238095)
    assert openpyxl.load_workbook("t.xlsx").active["C2"].value == pytest.approx(23.238095)
    assert "speed" in kaiki("describe", "cars.csv").out


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ((*CRUDE, "-o", "t.doc"), ".docx"),
        ((*CRUDE, "--stars", "many"), "yes, no"),
        ((*CRUDE, "--digits", "99"), "--digits"),
        ((*CRUDE, "--keep", "nothing"), "--keep"),
        ((*CRUDE, "--coefficients", "--exponentiate"), "not both"),
        (("table", "cars.csv", "dist ~ 1", "dist ~ speed", "--crude"), "one formula"),
        (("table", "cars.csv", "dist ~ 1", "dist ~ speed", "--names", "A"), "each formula"),
        (("describe", "cars.csv", "-o", "cars.csv"), "overwrite"),
    ],
)
def test_refusals(refusal, words, cause):
    assert cause in refusal(*words)
