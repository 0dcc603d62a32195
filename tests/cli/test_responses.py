"""Ratings, choices and counts with many zeros. Expected numbers are those of R's clm, multinom and pscl."""

import csv
import io
import shlex
from pathlib import Path

import polars as pl
import pytest
from pytest import approx

import kaiki as kk
from kaiki.files import scan

SURVEY = str(Path(__file__).parents[2] / "examples/survey.csv")
ORDINAL = ("--family", "ordinal", "--levels", "rating=low,mid,high")
MODELS = {
    "ordinal": ("rating ~ age + member", *ORDINAL),
    "multinomial": ("travel ~ age", "--family", "multinomial"),
    "zero": ("visits ~ member", "--family", "poisson", "--zero", "~ age"),
    "hurdle": ("visits ~ member", "--family", "poisson", "--hurdle", "~ age"),
}
NEW = "age,member\n60,yes\n,no\n"


@pytest.fixture
def predict(kaiki, record):
    def predict(kind, *flags, new=NEW):
        record("fit", SURVEY, *MODELS[kind], "--save", "m.json")
        result = kaiki("predict", "m.json", "-", *flags, stdin=new.encode())
        assert result.status == 0, result.err
        assert "event" not in result.err
        return [row[2:] for row in csv.reader(io.StringIO(result.out))]

    return predict


def write_answers(column, labels):
    """The labels occur 1, 2, 3, ... times."""
    pl.DataFrame({column: [label for n, label in enumerate(labels, 1) for _ in range(n)]}).write_csv("a.csv")
    return "fit", "a.csv", f"`{column}` ~ 1", "--family", "ordinal"


@pytest.mark.parametrize("stream", [(), ("--stream",)])
@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("ordinal", {"age": 0.0340216982, "low|mid": 0.8234232724, "mid|high": 2.3332796097}),
        ("multinomial", {"car~age": 0.0497102636, "walk~(Intercept)": 1.11038216}),
        ("zero", {"member[yes]": 0.5949063438, "zero~age": 0.0481737515}),
        ("hurdle", {"member[yes]": 0.6081616883, "hurdle~age": -0.0417353498}),
    ],
)
def test_fits(record, kind, expected, stream):
    rows = record("fit", SURVEY, *MODELS[kind], *stream)["coefficients"]
    assert {row["term"]: row["estimate"] for row in rows if row["term"] in expected} == approx(expected, 1e-5)


def test_json_has_the_categories_and_their_effects(record):
    result = record("fit", SURVEY, *MODELS["multinomial"], "--reference", "travel=car", "--effects")
    assert result["categories"] == [row["category"] for row in result["effects"]] == ["car", "bus", "walk"]


def test_compare(record):
    models = record("compare", SURVEY, "rating ~ age", "rating ~ age + member", *ORDINAL)["models"]
    assert models[1]["statistic"] == approx(13.9799728)


def test_levels_order_a_linear_models_factor(record):
    rows = record("fit", "warpbreaks.csv", "breaks ~ tension", "--levels", "tension=L,M,H")["coefficients"]
    assert [row["estimate"] for row in rows] == approx([36.388889, -10, -14.722222])


@pytest.mark.parametrize(
    ("word", "labels"),
    [
        ("満足度=不満,普通,満足", ["不満", "普通", "満足"]),
        ("満足度＝不満、普通、満足", ["不満", "普通", "満足"]),
        ("満足度=いいえ,はい、少し,はい、とても", ["いいえ", "はい、少し", "はい、とても"]),
        ('満足度=no, "yes, a bit", a=b', ["no", "yes, a bit", "a=b"]),
        ("満足度=3,2,1", [3, 2, 1]),
    ],
)
def test_ways_to_list_levels(record, word, labels):
    assert record(*write_answers("満足度", labels), "--levels", word)["categories"] == labels


@pytest.mark.parametrize("lang", ["en", "ja"])
@pytest.mark.parametrize("column", ["満足度", "how good", "a=b", "-q"])
def test_the_suggested_flag_can_be_pasted(record, refusal, column, lang):
    labels = ["$HOME", "it's", 'said "so"', "yes, very", "普通"]
    command = write_answers(column, labels)
    line = refusal(*command, "--lang", lang).splitlines()[-1]
    assert record(*command, *shlex.split(line[line.index("--levels") :]))["categories"] == labels


def test_the_suggested_flag_cannot_steer_a_terminal(refusal):
    assert "\x1b" not in refusal(*write_answers("q", ["a\x1b[2J", "b", "c"]))


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (("--levels", "member"), "takes a column and a value"),
        (("--levels", "member=no yes"), "two or more values"),
        (("--levels", "member=no,,yes"), "two or more values"),
        (("--levels", "member=no,yes", "--levels", "member=yes,no"), "two orders"),
        (("--levels", "member=no,maybe"), "Add it to --levels"),
        (("--zero", "~ 1"), "--zero needs --family poisson or negbin"),
        (("--family", "poisson", "--zero", "~ 1", "--hurdle", "~ 1"), "--zero or --hurdle"),
    ],
)
def test_refusals(refusal, flags, complaint):
    assert complaint in refusal("fit", SURVEY, "visits ~ member", *flags)


@pytest.mark.parametrize(
    ("kind", "likeliest", "expected"),
    [
        ("ordinal", "high", {"low": 0.114282793, "mid": 0.254401499, "high": 0.631315708}),
        ("multinomial", "car", {"bus": 0.305932611, "car": 0.525700626, "walk": 0.168366763}),
    ],
)
def test_predictions_are_the_class_and_each_probability(predict, kind, likeliest, expected):
    header, row, blank = predict(kind)
    assert header == ["prediction", *(f"probability_{name}" for name in expected)]
    assert (row[0], [*map(float, row[1:])]) == (likeliest, approx([*expected.values()], 1e-5))
    assert blank == [""] * 4
    assert predict(kind, "--scale", "class") == [["prediction"], [likeliest], [""]]
    assert predict(kind, new="age,member\n") == [header]


def test_each_probability_has_its_interval(predict):
    header, row, _ = predict("ordinal", "--interval", "confidence")
    assert header[5:9] == ["probability_mid", "std_error_mid", "conf_low_mid", "conf_high_mid"]
    assert [*map(float, row[5:9])] == approx([0.254401499, 0.0321913236, 0.196564837, 0.322426484])
    assert predict("ordinal", "--interval", "confidence", new="age,member\n") == [header]


@pytest.mark.parametrize(("kind", "mean"), [("zero", 1.95142079), ("hurdle", 1.87663921)])
def test_a_two_part_model_predicts_the_mean(predict, kind, mean):
    for flags in ((), ("--interval", "confidence"), ("--interval", "prediction")):
        header, row, _ = predict(kind, *flags)
        assert (header[0], float(row[0])) == ("prediction", approx(mean, 1e-5))


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("ordinal", {"link_low|mid": -2.0477217, "link_mid|high": -0.537865365}),
        ("multinomial", {"link_car": 0.541367046, "link_walk": -0.597220138}),
        ("zero", {"link_count": 1.422078993, "link_zero": 0.117309767}),
    ],
)
def test_the_link_scale_has_each_linear_predictor(predict, kind, expected):
    header, row, _ = predict(kind, "--scale", "link")
    assert dict(zip(header, map(float, row), strict=True)) == approx(expected, 1e-5)


@pytest.mark.parametrize("labels", [[1, 2, 3], [0.5, 1.0, 1.5], ["1. 低", "2. 中", "3. 高"]])
@pytest.mark.parametrize("ending", ["csv", "tsv", "xlsx", "parquet"])
def test_every_format_keeps_the_class_through_batches(kaiki, monkeypatch, ending, labels):
    rows = {"x": [0] * 4 + [1] * 4, "y": [labels[k] for k in (0, 0, 1, 2, 0, 1, 2, 2)]}
    kk.glm("y ~ x", rows, "ordinal").save("m.json")
    monkeypatch.setattr(scan, "BATCH_ROWS", 2)
    Path("new.csv").write_text("id,x\n1,\n2,\n3,0\n4,1\n5,0\n")
    assert kaiki("predict", "m.json", "new.csv", "-o", f"out.{ending}").status == 0
    assert kk.read(f"out.{ending}")["prediction"].to_list() == [None, None, labels[0], labels[2], labels[0]]


def test_a_class_stays_text_and_takes_no_columns_name(kaiki):
    kk.glm("y ~ 1", {"y": ["=1+A1", "=1+A1", "b", "b_2"]}, "multinomial").save("m.json")
    out = kaiki("predict", "m.json", "-", stdin=b"id,probability_b\n1,2\n").out
    header, row = csv.reader(io.StringIO(out))
    assert len(set(header)) == len(header) == 6
    assert row[:3] == ["1", "2", "'=1+A1"]


def test_refusals_of_predict(predict, refusal):
    predict("zero")
    assert "--scale" in refusal("predict", "m.json", SURVEY, "--scale", "class")
    predict("ordinal")
    assert "no prediction interval" in refusal("predict", "m.json", SURVEY, "--interval", "prediction")
    assert "Leave out" in refusal("predict", "m.json", SURVEY, "--scale", "class", "--interval", "confidence")
