"""Rows and cells that look like something else, and that the file gives no proof to change."""

import datetime as dt

import openpyxl
import polars as pl
import pytest
from pytest import approx

import kaiki as kk
from kaiki.files.reader import load

ROWS = "b,2,3\nc,3,5\nd,4,4\ne,5,5\n"


@pytest.mark.parametrize("first", ["a,absent,unknown", "a,<0.1,ND", "a,欠席,欠席", ",<0.1,<0.5"])
def test_first_row_of_words_is_data(save, first):
    path = save(f"id,x,y\n{first}\n{ROWS}")
    assert load(path).frame["x"].to_list() == [first.split(",")[1], "2", "3", "4", "5"]


def test_first_row_of_one_word_is_data_without_a_column_of_labels(save):
    assert load(save("x,y\nabsent,absent\n2,3\n3,5\n4,4\n")).frame.height == 4


@pytest.mark.parametrize("units", [",years,years", "unit,cm,kg", "-,(s),(s)", "ID,How old are you?,Income"])
def test_row_of_units_is_left_out(save, units):
    assert load(save(f"id,x,y\n{units}\n{ROWS}")).frame["x"].to_list() == [2, 3, 4, 5]


def test_average_rating_near_the_mean_is_kept(save):
    path = save("rating,n,m\nPoor,1,2\nGood,3,3\nFair,2,5\nGreat,4,4\nAverage,3,4\n")
    assert load(path).frame["n"].to_list() == [1, 3, 2, 4, 3]


def test_last_row_with_only_a_free_answer_is_kept(save):
    assert (
        load(save("id,x,comment\n1,1,ok\n2,2,fine\n3,4,no\n,,I did not like it at all\n")).frame.height == 4
    )


@pytest.mark.parametrize("cells", ["100- 10 50", "2019- 2018 2015", "2.5- 2 1", "0,1 1,2 2"])
def test_open_ranges_and_choices_stay_as_written(save, cells):
    path = save("x\ty\n" + "".join(f"{cell}\t1\n" for cell in cells.split()))
    assert load(path).frame["x"].to_list() == cells.split()


def test_two_digit_year_in_the_future_is_in_doubt(save):
    path = save(f"born,y\n15/03/72,1\n25/12/{(dt.date.today().year + 1) % 100},2\n13/01/99,4\n")
    with pytest.raises(kk.KaikiError, match="years_from"):
        kk.lm("y ~ born", path)


def test_numbers_that_were_spelled_apart_are_named(save):
    path = save("month,y\n2024.1,1\n2024.2,3\n2024.10,2\n")
    with pytest.warns(kk.KaikiWarning, match='"2024.1" and "2024.10" were read as the same number'):
        assert kk.read(path)["month"].to_list() == [2024.1, 2024.2, 2024.1]
    assert any("the same number" in note.text for note in kk.lm("y ~ month", path).notes)


def test_uncalculated_formula_in_a_title_is_no_fault_of_the_column(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Sales"], ["=TODAY()"], [], ["x", "y"], [1, 3], [2, 5], [4, 9], [4, 8], [4, 10]]:
        book.active.append(row)
    book.save(path := tmp_path / "book.xlsx")
    assert list(kk.lm("y ~ x", path).coef.values()) == approx([1, 2])


def test_true_among_numbers_in_a_sheet_is_not_one(workbook):
    assert load(workbook(data=[["x", "y"], [2, 1], [True, 2], [3, 3]])).frame["x"].dtype == pl.String


@pytest.mark.parametrize("late", ["a", "c"])
def test_level_that_the_first_rows_lack(save, late):
    rows = ["a,1", "b,3", ",9"] * 100 + [f"{late},1"] * 2
    coef = kk.lm("y ~ 0 + g", save("\n".join(["g,y", *rows, "b,2", "b,4"]))).coef
    assert coef == approx({"g[a]": 1, "g[b]": 3, f"g[{late}]": 1})
