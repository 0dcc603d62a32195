"""Expected numbers are those of R's predict, or group means."""

import csv
import io
from pathlib import Path

import polars as pl
import pytest
from pytest import approx

import kaiki as kk
from kaiki.files import scan


@pytest.fixture(autouse=True)
def model(folder):
    kk.lm("dist ~ speed", "cars.csv").save("m.json")


@pytest.fixture
def predict(kaiki):
    def predict(text, *flags):
        result = kaiki("predict", "m.json", "-", *flags, stdin=text.encode())
        assert result.status == 0, result.err
        return list(csv.reader(io.StringIO(result.out)))

    return predict


def test_cells_are_echoed_as_written(predict):
    header, first, second = predict('id,speed,cost\n007,２１.0,"1,234.50"\nNA,,-\n')
    assert header == ["id", "speed", "cost", "prediction"]
    assert first[:3] == ["007", "２１.0", "1,234.50"]
    assert float(first[3]) == approx(65.00148905)
    assert second == ["NA", "", "-", ""]


@pytest.mark.parametrize(
    ("flags", "limits"),
    [
        (["confidence"], [58.59738378, 71.40559432]),
        (["prediction", "--level", "0.9"], [38.659101, 91.3438771]),
    ],
)
def test_intervals(predict, flags, limits):
    header, row = predict("speed\n21\n", "--interval", *flags)
    assert header == ["speed", "prediction", "std_error", "conf_low", "conf_high"]
    assert [float(cell) for cell in row[3:]] == approx(limits)


def test_link_scale(predict):
    kk.glm("low ~ lwt", "birthwt.csv", "binomial").save("m.json")
    assert float(predict("lwt\n100\n", "--scale", "link")[1][1]) == approx(-0.4075117926)


@pytest.mark.parametrize(
    ("levels", "term", "new"),
    [
        (["01", "10", "11"], "g", ["10", "11"]),
        (["10", "1", "11"], "factor(g)", ["01", "11"]),
        (["none", "1.50", "1,000"], "factor(g)", ["1.50", "1,000"]),
        (["unknown", "true", "false"], "g", ["true", "false"]),
    ],
)
def test_levels_match_whatever_the_new_cells_look_like(predict, levels, term, new):
    rows = [f'"{level}",{10 * place + noise}' for place, level in enumerate(levels) for noise in (-1, 1)]
    Path("train.csv").write_text("\n".join(["g,y", *rows]))
    kk.lm(f"y ~ {term}", "train.csv").save("m.json")
    rows = predict("\n".join(["g,k", *(f'"{level}",1' for level in new)]))[1:]
    assert [row[0] for row in rows] == new
    assert [float(row[2]) for row in rows] == approx([10, 20])


def test_batches_join_up(predict, monkeypatch):
    monkeypatch.setattr(scan, "BATCH_ROWS", 7)
    rows = predict("speed\n" + "\n".join(map(str, range(30))))[1:]
    assert [float(row[1]) for row in rows] == approx([-17.579094891 + 3.932408759 * x for x in range(30)])


@pytest.mark.parametrize(("cell", "value"), [("X,1", '"X"'), ("L,fast", '"fast"'), ("L,inf", "infinite")])
def test_refusal_names_the_line_and_keeps_the_old_output(refusal, monkeypatch, cell, value):
    monkeypatch.setattr(scan, "BATCH_ROWS", 7)
    kk.lm("y ~ g + x", {"g": ["L", "M"] * 3, "x": range(6), "y": [1, 5, 2, 7, 4, 4]}).save("m.json")
    Path("new.csv").write_text("Title\n\ng,x\n" + "L,1\n" * 20 + f"\n{cell}\nM,2\n")
    Path("out.csv").write_text("old")
    message = refusal("predict", "m.json", "new.csv", "-o", "out.csv")
    assert "line 25 of new.csv" in message
    assert value in message
    assert Path("out.csv").read_text() == "old"
    assert not list(Path().glob(".kaiki*"))


def test_rows_left_out_or_blank_are_noted(kaiki):
    err = kaiki("predict", "m.json", "-", stdin=b"id,speed\na,1\n,\nb,\n").err
    assert "Empty rows were left out: line 3" in err
    assert "missing, unseen or out of range: 1." in err


def test_text_stays_text_and_names_stay_distinct(predict):
    header, row = predict("speed,prediction\n21,=1+1\n")
    assert (header, row[1]) == (["speed", "prediction", "prediction_2"], "'=1+1")


def test_unnamed_and_repeated_headings_are_echoed(predict):
    header, row = predict(",a,a,speed\n1,x,y,21\n")
    assert (header, row[:4]) == (["", "a", "a", "speed", "prediction"], ["1", "x", "y", "21"])


def test_date_serials_are_not_taken_for_days_since_1970(refusal):
    Path("train.csv").write_text("when,y\n2024-01-01,1\n2024-01-02,3\n2024-01-03,4\n")
    kk.lm("y ~ when", "train.csv").save("m.json")
    assert "line 2 of <stdin> has the number 45294" in refusal(
        "predict", "m.json", "-", stdin=b"when\n45294\n"
    )


def test_header_alone(predict):
    assert predict("id,speed\n") == [["id", "speed", "prediction"]]


def test_parquet_to_a_file_for_excel(kaiki):
    pl.DataFrame({"名前": ["あ"], "speed": [21], "list": [[1, 2]]}).write_parquet("new.parquet")
    assert kaiki("predict", "m.json", "new.parquet", "-o", "out.csv", "--bom").status == 0
    assert (
        Path("out.csv")
        .read_text(encoding="utf-8")
        .startswith('\ufeff名前,speed,list,prediction\nあ,21,"[1, 2]",65.00148')
    )


def test_data_in_place_of_a_model(refusal):
    assert "cars.csv" in refusal("predict", "cars.csv", "m.json")


def test_swapped_arguments_are_put_in_order_for_the_user(kaiki):
    result = kaiki("predict", "cars.csv", "m.json")
    assert result.status == 2 and "kaiki predict m.json cars.csv" in result.err


def test_doubts_are_told_once_for_all_batches(kaiki, refusal, monkeypatch):
    monkeypatch.setattr("kaiki.files.scan.BATCH_ROWS", 2)
    kaiki("fit", "-", "y ~ x + g", "--save", "m.json", stdin=b"y,x,g\n1,1,a\n2,2,a\n4,1,b\n5,2,b\n3.1,3,a\n")
    Path("new.csv").write_text("x,g\n1,new\n999,a\n1,new\n999,b\n1,newer\n")
    assert "--unseen nan" in refusal("predict", "m.json", "new.csv")
    result = kaiki("predict", "m.json", "new.csv", "--unseen", "nan")
    assert [line.endswith(",") for line in result.out.splitlines()[1:]] == [True, False, True, False, True]
    assert result.err.count("Warning") == 2
    assert "3 of these rows have a level that the model has not seen, the first being line 2" in result.err
    assert "x is 999 in line 3" in result.err


@pytest.mark.parametrize("labels", [("a", "b"), ("01", "x"), ("1", "2")])
def test_groups(kaiki, labels):
    a, b = labels
    data = f"y,x,g\n1,1,{a}\n3,2,{a}\n11,1,{b}\n13,2,{b}\n12,1.5,{b}\n2,1.5,{a}\n".encode()
    kaiki("fit", "-", "y ~ x | g", "--save", "m.json", stdin=data)

    def predicted(new, *flags):
        return float(kaiki("predict", "m.json", "-", *flags, stdin=new.encode()).out.split(",")[-1])

    assert predicted(f"x,g\n3,{a}\n") == pytest.approx(5)
    assert predicted("x\n3\n", "--no-groups") == pytest.approx(10)
