"""Numbers that are followed by a unit of measure."""

import re
from pathlib import Path

import pytest

import kaiki as kk
from kaiki.files.reader import load


@pytest.fixture
def column(save):
    return lambda cells: load(save("id,x\n" + "".join(f'r{i},"{cell}"\n' for i, cell in enumerate(cells))))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("45歳|５２才|7 歳|-|", [45, 52, 7, None, None]),
        ("61.5kg|７０．２ｋｇ|58　㎏ ", [61.5, 70.2, 58]),
        ("1,200万円|▲30万円", [1200, -30]),
        ("-3.5℃|12°C", [-3.5, 12]),
        ("05分|30分", [5, 30]),
        ("98 mg/dL|１１０ｍｇ／ｄＬ", [98, 110]),
    ],
)
def test_one_unit_throughout_gives_numbers(column, cells, values):
    loaded = column(cells.split("|"))
    assert loaded.frame["x"].to_list() == values
    assert "unit_of_measure" in [note.code for note in loaded.notes]


def test_every_documented_unit_is_read(column):
    page = (Path(__file__).parents[3] / "docs/files.md").read_text(encoding="utf-8")
    units = re.findall("`(.+?)`", page.partition("| kind | units |")[2].partition("\n\n")[0])
    assert len(units) > 40
    for unit in units:
        assert column([f"1{unit}", f"25 {unit}"]).frame["x"].to_list() == [1, 25], unit


@pytest.mark.parametrize(
    "cells", ["1st|2nd", "20代|30代", "1組|2組", "3年|1年", "25-34|120+", "20-29歳|30-39歳", "2L|3L"]
)
def test_labels_stay_text(column, cells):
    loaded = column(cells.split("|"))
    assert (loaded.frame["x"].to_list(), loaded.notes) == (cells.split("|"), [])


@pytest.mark.parametrize("rows", [5, 3000])
@pytest.mark.parametrize("odd", ["500g", "62", "不明", "70kg以上"])
def test_a_cell_without_the_unit_is_a_stray(column, rows, odd):
    cells = [f"{i / 10}kg" for i in range(rows)]
    assert column(cells).frame["x"].to_list() == [i / 10 for i in range(rows)]
    assert column([*cells, odd, "1kg"]).strays == {"x": (rows, odd)}


def test_a_model_is_fitted_and_predicts_in_the_unit(save):
    path = save(
        "年齢,y\n" + "".join(f"{age}歳,{2 * age + noise}\n" for age in (20, 30, 40) for noise in (-1, 1))
    )
    new = save("年齢\n30歳\n", "new.csv")
    for data in (path, kk.scan(path)):
        line, groups = kk.lm("y ~ 年齢", data), kk.lm("y ~ factor(年齢)", data)
        assert line.coef["年齢"] == pytest.approx(2)
        assert len(groups.coef) == 3
        assert [*line.predict(new), *groups.predict(new)] == pytest.approx([60, 60])


def test_a_measure_may_be_a_name_and_a_total(save):
    loaded = load(save("Results,2026,\n\nname,100m,400m\na,10.5,48.1\nb,11.2,50.3\nc,10.9,49.0\n"))
    assert loaded.frame.columns == ["name", "100m", "400m"]
    assert load(save("組,人数\nA,10人\nB,12人\nC,9人\n合計,31人\n")).frame["人数"].to_list() == [10, 12, 9]
