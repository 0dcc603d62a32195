"""Expected numbers are R's: lm, glm, confint, anova, car, sandwich, logistf, statmod and MASS."""

import argparse
import json
import shlex
from pathlib import Path

import pytest
from pytest import approx

import kaiki as kk
from kaiki.cli.spelling import shell_command

CARS = "fit", "cars.csv", "dist ~ speed"
WEIGHT = "fit", "mtcars.csv", "mpg ~ wt"
POWER = "fit", "mtcars.csv", "mpg ~ wt + hp"
BIRTHS = "fit", "birthwt.csv", "low ~ lwt", "--family", "binomial"
SEPARATED = "x,y\n1,0\n2,0\n3,0\n4,1\n5,1\n6,1\n"


def column(rows, name):
    return [row[name] for row in rows]


def test_summary_is_the_librarys(kaiki):
    result = kaiki(*CARS)
    assert (result.status, result.err) == (0, "")
    assert result.out == f"{kk.lm('dist ~ speed', 'cars.csv')}\n"
    assert "3.932" in result.out


def test_json_has_coefficients_numbers_and_notes(record):
    result = record(*CARS)
    assert list(result) == ["coefficients", "model", "notes"]
    assert column(result["coefficients"], "term") == ["(Intercept)", "speed"]
    assert column(result["coefficients"], "p_value") == approx(
        [1.231881615e-02, 1.489836496e-12], rel=1e-6, abs=0
    )
    assert result["model"]["r_squared"] == approx(0.6510793808)
    assert result["model"]["theta"] is None


@pytest.mark.parametrize(
    ("words", "name", "expected"),
    [
        (CARS, "estimate", [-17.579094891, 3.932408759]),
        ((*CARS, "--stream"), "estimate", [-17.579094891, 3.932408759]),
        ((*CARS, "--level", "0.9"), "conf_low", [-28.914514271, 3.235500676]),
        ((*CARS, "--family", "tweedie", "--power", "1.5"), "estimate", [2.0674528513, 0.1013282142]),
        ((*CARS, "--family", "negbin", "--theta", "2"), "estimate", [1.9684781095, 0.1075320778]),
        ((*WEIGHT, "--vcov", "HC3"), "std_error", [2.4267775044, 0.7381064462]),
        ((*WEIGHT, "--cluster", "cyl"), "std_error", [3.9219084144, 0.9603425841]),
        ((*WEIGHT, "--weights", "gear"), "std_error", [1.8634533558, 0.5739310689]),
        ((*WEIGHT, "--frequency", "gear"), "std_error", [0.9476547834, 0.2918712835]),
        (BIRTHS, "estimate", [0.99831432351, -0.01405826116]),
        ((*BIRTHS, "--event", "0"), "estimate", [-0.99831432351, 0.01405826116]),
        ((*BIRTHS, "--link", "probit"), "estimate", [0.557875070492, -0.008196771482]),
        ((*BIRTHS, "--method", "firth"), "estimate", [0.92814740132, -0.01340939823]),
        ((*BIRTHS, "--ci", "profile", "--exponentiate"), "conf_high", [13.6228446558, 0.9973534724]),
        (
            ("fit", "warpbreaks.csv", "breaks ~ tension", "--reference", "tension=M"),
            "estimate",
            [26.388888889, -4.722222222, 10],
        ),
    ],
)
def test_flags_reach_the_fit(record, words, name, expected):
    assert column(record(*words)["coefficients"], name) == approx(expected, rel=1e-4)


def test_extra_tables_have_their_own_keys(record):
    result = record(*POWER, "--anova", "--vif", "--test", "wt = -3", "--test", "hp = 0")
    assert column(result["anova"], "sum_sq") == approx([252.626559, 83.274183, 195.047755])
    assert column(result["vif"], "vif") == approx([1.766624579] * 2)
    assert result["test"][-1]["statistic"] == approx(18.31792)
    assert record(*POWER, "--anova", "1")["anova"][0]["sum_sq"] == approx(847.72525)


def test_effects_at_chosen_values(record):
    effects = record("fit", "mtcars.csv", "mpg ~ wt * hp", "--at", "hp=100,200", "--terms", "wt")["effects"]
    assert column(effects, "hp") == [100, 200]
    assert column(effects, "estimate") == approx([-8.21662429724 + 0.02784814832 * hp for hp in (100, 200)])


def test_extra_tables_as_text(kaiki):
    out = kaiki(*POWER, "--anova", "--vif", "--effects", "--level", "0.9").out
    for expected in ("Coefficients, with 90% Wald", "(type 2)", "252.63", "marginal effects", "1.77"):
        assert expected in out


def test_check_and_explain(kaiki, record):
    words = "fit", "warpbreaks.csv", "breaks ~ tension", "--family", "poisson", "--check", "--explain"
    result = record(*words)
    problem = next(found for found in result["check"]["problems"] if found["code"] == "overdispersion")
    out = kaiki(*words).out
    assert problem["remedy"] in out
    assert result["explain"] in out


def test_separation_gives_strict_json_and_a_warning(kaiki):
    result = kaiki("fit", "-", "y ~ x", "--family", "binomial", "--json", stdin=SEPARATED.encode())
    printed = json.loads(result.out, parse_constant=pytest.fail)
    assert column(printed["coefficients"], "estimate") == ["-inf", "inf"]
    assert column(printed["coefficients"], "p_value") == [None, None]
    [warning] = [note["text"] for note in printed["notes"] if note["warning"]]
    assert result.err == f"Warning: {warning}\n"


def test_reader_flags(record):
    Path("odd.txt").write_bytes(
        "日!量\n01/02/2024!1.000\n02/02/2024!3.000\n03/02/2024!5.000,6\n".encode("euc_jp")
    )
    flags = "--encoding", "euc-jp", "--separator", "!", "--decimal", ",", "--dates", "dmy"
    assert record("fit", "odd.txt", "量 ~ 日", *flags)["coefficients"][1]["estimate"] == approx(2000.3)


def test_lookalike_levels_are_named_once(record):
    notes = record("fit", "-", "y ~ g", stdin=b"g,y\nOslo,1\nOSLO,2\nOslo,4\nRome,3\nRome,7\n")["notes"]
    assert column(notes, "code").count("similar_levels") == 1


def test_files_are_written(kaiki):
    result = kaiki(*CARS, "--save", "m.json", "--plot", "p.png", "--report", "r.html")
    assert (result.status, result.err) == (0, "")
    assert kk.load("m.json").coef["speed"] == approx(3.932408759)
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")
    assert "--plot p.png --report r.html" in Path("r.html").read_text(encoding="utf-8")


def test_reproducing_command_survives_a_shell():
    words = ["fit", "a b.csv", "`x y` ~ $z", 'g == "a"', "it's", "*.csv", "", "体重 ~ 身長"]
    assert shlex.split(shell_command(words)) == ["kaiki", *words]
    assert "'`x y` ~ $z'" in shell_command(words)


def test_compare_reads_standard_input_once(record, tables):
    models = record("compare", "-", "mpg ~ wt", "mpg ~ wt + hp", stdin=tables["mtcars"].encode())["models"]
    assert column(models, "deviance") == approx([278.32194, 195.04775])
    assert column(models, "statistic") == [None, approx(12.38133)]


def test_compare_as_text(kaiki):
    assert "0.00145" in kaiki("compare", "mtcars.csv", "mpg ~ wt", "mpg ~ wt + hp").out


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (("fit", "cars.csv"), "FORMULA must be given"),
        (("fit", "none.csv", "y ~ x"), "no file none.csv"),
        (("fit", "cars.csv", "dist", "~", "speed"), "Put quotes around a formula"),
        (("fit", "cars.csv", "dist ~ sped"), 'Did you mean "speed"'),
        (("fitt",), "COMMAND can be "),
        (("compare", "cars.csv", "dist ~ speed"), "two or more formulas"),
        ((*CARS, "--famly", "poisson"), "Did you mean --family"),
        ((*CARS, "--family"), "--family needs a value"),
        ((*CARS, "--family", "binomial"), "with --event."),
        ((*CARS, "--family", "tweedie"), "needs --power"),
        ((*CARS, "--theta", "2"), "needs --family negbin"),
        ((*CARS, "--level", "95"), "between 0 and 1"),
        ((*CARS, "--level", "high"), "needs a number"),
        ((*CARS, "--anova", "4"), "--anova can be "),
        ((*CARS, "--at", "speed"), "age=30,50"),
        ((*CARS, "--reference", "g=a", "--reference", "g=b"), "two baselines"),
        ((*CARS, "--plot", "p.doc"), ".png, .svg, .pdf"),
        ((*CARS, "--report", "a.xlsx"), ".html, .htm"),
        ((*CARS, "--save", "m.csv"), "must end in one of .json"),
        ((*CARS, "--vif=yes"), "--vif takes no value"),
        ((*CARS, "--plot-kind", "roc"), "needs --plot"),
    ],
)
def test_refusals_name_the_cause(refusal, words, expected):
    assert expected in refusal(*words)


def test_complaints_of_argparse_are_translated_and_leave_it_as_it_was(refusal):
    before = dict(vars(argparse))
    assert "--family には値が必要です。" in refusal(*CARS, "--lang", "ja", "--family")
    assert "FORMULA" in (message := refusal("fit", "cars.csv", "--lang", "ja")) and "required" not in message
    assert vars(argparse)["_"] is before["_"]


def test_marks_of_missing_cells(record):
    data = b"x,y\n1,1\n999,9\n***,9\n3,5\n2,3.5\n"
    result = record("fit", "-", "y ~ x", "--missing", "999", "--missing", "***", stdin=data)
    assert [row["estimate"] for row in result["coefficients"]] == pytest.approx([-5 / 6, 2])
