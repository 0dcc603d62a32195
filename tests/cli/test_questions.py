"""What can be asked of a fit, and `kaiki pool` and `kaiki score`. Expected numbers are R 4.5's."""

import csv
from pathlib import Path

import docx
import numpy as np
import openpyxl
import polars as pl
import pytest
from pytest import approx

from kaiki.api.fit import Fit

WARP = "fit", "warpbreaks.csv", "breaks ~ wool + tension", "--levels", "tension=L,M,H"
MIXED = "fit", "warpbreaks.csv", "breaks ~ wool + (1 | tension)"
CARS = "fit", "cars.csv", "dist ~ speed"
BIRTHS = "fit", "birthwt.csv", "low ~ age + smoke + factor(race)", "--family", "binomial"


def column(rows, name="estimate"):
    return [row[name] for row in rows]


def test_means_by_group_do_not_bring_effects(record):
    result = record("fit", "warpbreaks.csv", "breaks ~ wool * tension", "--means", "tension", "--by", "wool")
    means = {row["wool"] + row["tension"]: row["estimate"] for row in result["means"]}
    assert (means["AL"], means["BH"]) == approx((44.5555556, 18.7777778))
    assert column(result["means"], "std_error") == approx([3.64676135] * 6)
    assert "effects" not in result


@pytest.mark.parametrize(
    ("flags", "p_values", "note"),
    [
        ((), [0.03362621891, 0.00112178772, 0.44742102143], "Tukey's method"),
        (("--reference", "tension=L", "--adjust", "holm"), [0.012786827921, 0.000782768369], "Holm's method"),
    ],
)
def test_contrasts_name_their_adjustment(kaiki, record, flags, p_values, note):
    rows = record(*WARP, "--contrasts", "tension", *flags)["contrasts"]
    assert column(rows, "p_value") == approx(p_values, rel=1e-5)
    assert note in kaiki(*WARP, "--contrasts", "tension", *flags).out


def test_a_number_has_a_reference_and_no_adjustment(kaiki, record):
    flags = "--contrasts", "speed", "--at", "speed=10,20", "--reference", "speed=12"
    assert column(record(*CARS, *flags)["contrasts"]) == approx([-2 * 3.932408759, 8 * 3.932408759])
    assert "not adjusted" in kaiki(*CARS, *flags).out


def test_a_factor_of_numbers_keeps_its_reference_as_the_baseline(record):
    result = record(*BIRTHS, "--contrasts", "race", "--reference", "race=2", "--exponentiate")
    assert column(result["contrasts"], "contrast") == ["1 / 2", "3 / 2"]
    assert column(result["contrasts"]) == approx(column(result["coefficients"])[-2:])


def test_by_alone_gives_effects_in_each_group(record):
    rows = record("fit", "warpbreaks.csv", "breaks ~ wool * tension", "--by", "tension", "--terms", "wool")[
        "effects"
    ]
    assert {row["tension"]: row["estimate"] for row in rows} == approx(
        {"L": -147 / 9, "M": 43 / 9, "H": -52 / 9}
    )


def test_standardized(record):
    rows = record("fit", "mtcars.csv", "mpg ~ wt + hp", "--standardize")["standardize"]
    assert column(rows)[1:] == approx([-0.629554514, -0.361450666])


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ((), [7.0006819, 11.61714501]),
        (("--method", "reml"), [7.0006819, 11.61714501]),
        (("--method", "ml"), [5.506435, 11.5026756]),
    ],
)
def test_variances(record, flags, expected):
    """The design is balanced, so REML gives √((1017.130 − 134.958) / 18) from the mean squares."""
    assert column(record(*MIXED, "--variances", *flags)["variances"], "std_dev") == approx(expected, rel=1e-5)


def test_group_effects(record):
    rows = record(*MIXED, "--group-effects")["group_effects"]
    assert column(rows) == approx([-5.62144009, 7.14725955, -1.52581945], rel=1e-5)


def test_two_clusters(record):
    rows = record("fit", "mtcars.csv", "mpg ~ wt", "--cluster", "cyl", "--cluster", "gear")["coefficients"]
    assert column(rows, "std_error") == approx([4.23293595, 1.07414197])


def test_newey_west(record):
    pl.read_csv("cars.csv").with_row_index("t").reverse().write_csv("cars.csv")
    rows = record(*CARS, "--vcov", "HAC", "--time", "t", "--lags", "2")["coefficients"]
    assert column(rows, "std_error") == approx([6.425238515, 0.484846042])


def test_the_design_has_the_rows_used_also_from_a_pipe(record):
    data = b"y,x,g\n1,1,a\n2,2,b\n,3,a\n4,4,c\n3,5,b\n7,6,a\n"
    rows = record("fit", "-", "y ~ x + g", "--where", "g != 'c'", "--design", stdin=data)["design"]
    assert [list(row.values()) for row in rows] == [[1, 1, 0], [1, 2, 1], [1, 5, 1], [1, 6, 0]]


def test_a_long_listing_is_cut_on_the_screen_and_whole_in_a_file(kaiki):
    assert "first 50 of 189 rows" in kaiki(*BIRTHS, "--design", "--labels", "age=年齢", "-o", "x.csv").out
    assert Path("x.csv").read_text(encoding="utf-8").startswith("\ufeff(Intercept),年齢,")
    assert pl.read_csv("x.csv")["年齢"].to_list() == pl.read_csv("birthwt.csv")["age"].to_list()


def test_scores_of_a_fit_and_of_a_saved_model(record):
    Path("new.csv").write_text("speed,dist\n10,20\n20,70\n")
    errors = np.array([20, 70]) - (-17.579094891 + 3.932408759 * np.array([10, 20]))
    fitted = record(*CARS, "--score", "new.csv", "--save", "m.json")
    for (row,) in fitted["score"], record("score", "m.json", "new.csv")["score"]:
        assert (row["nobs"], row["mae"]) == approx((2, np.abs(errors).mean()))


def test_validation_by_group_from_a_pipe(record):
    data = b"y,g\n1,a\n3,a\n5,b\n9,b\n"  # each group is predicted by the other's mean
    for flags in ("--folds", "g"), ("--folds", "2", "--group", "g", "--seed", "0"):
        (row,) = record("fit", "-", "y ~ 1", *flags, stdin=data)["validate"]
        assert row["deviance"] == approx((36 + 16 + 9 + 49) / 4)


def test_the_seed_chooses_the_folds(record):
    first, same, other = (
        record(*CARS, *flags)["validate"] for flags in (["--validate"], ["--seed=0"], ["--seed=1"])
    )
    assert first == same != other


def test_the_lasso_shrinks_one_slope_by_its_strength_over_the_deviation(record):
    result = record(*CARS, "--penalty", "lasso", "--strength", "2")
    deviation = pl.read_csv("cars.csv")["speed"].std(ddof=0)
    assert (result["strength"], column(result["coefficients"])[1]) == approx((2, 3.932408759 - 2 / deviation))


def test_a_penalty_takes_the_folds(record):
    result = record(
        *CARS, "--l1-ratio", "0.5", "--strength", "1", "--strength", "9", "--folds", "5", "--path"
    )
    assert column(result["path"], "strength") == [9, 1]
    assert "validate" not in result


def test_pool(record, refusal):
    cars = pl.read_csv("cars.csv")
    for k in range(3):
        cars.with_columns(pl.col("dist") + 10 * k * (pl.int_range(50) < 5)).write_csv(f"imp{k}.csv")
    for files in ["imp*.csv"], ["imp0.csv", "imp1.csv", "imp2.csv"]:
        rows = record("pool", *files, "dist ~ speed", "-o", "p.docx", "--save", "p.json")["coefficients"]
        assert column(rows) == approx([-11.29588321, 3.58934307])
        assert column(rows, "std_error") == approx([10.108211850, 0.586660652])
    assert "different files" in refusal("pool", "imp0.csv", "./imp0.csv", "dist ~ speed")
    assert "imp1.csv" in refusal("pool", "imp*.csv", "dist ~ speed", "-o", "imp1.csv")


def test_word_has_the_ratios_and_says_what_they_are(kaiki):
    flags = "--contrasts", "race", "--exponentiate", "--digits", "2", "--lang", "ja"
    assert kaiki(*BIRTHS, *flags, "-o", "t.docx").status == 0
    document = docx.Document("t.docx")
    assert document.tables[0].cell(0, 1).text.startswith("オッズ比")
    assert "Tukey 法" in document.paragraphs[-1].text


@pytest.mark.parametrize(
    "words",
    [
        CARS,
        ("compare", "cars.csv", "dist ~ 1", "dist ~ speed"),
        *(
            (*WARP, *flag.split())
            for flag in ("--anova", "--effects", "--means wool", "--vif", "--standardize")
        ),
        *((*CARS, *flag.split()) for flag in ("--score cars.csv", "--validate", "--design", "--augment")),
        *((*MIXED, flag) for flag in ("--variances", "--group-effects")),
    ],
)
def test_every_table_is_saved_with_the_numbers_of_its_json(record, words):
    *_, rows = (rows for key, rows in record(*words, "-o", "t.xlsx").items() if key not in ("model", "notes"))
    cells = [cell for row in openpyxl.load_workbook("t.xlsx").active.values for cell in row]
    wanted = ("estimate", "p_value", "vif", "mae", "std_dev", "fitted", "speed")
    number = next(row[name] for name in wanted for row in rows if row.get(name))
    assert approx(number) in [cell for cell in cells if isinstance(cell, int | float)]


def test_a_label_may_be_for_the_plot_alone(kaiki):
    flags = "--contrasts", "wool", "--labels", "wool=Kind of wool", "--plot", "p.svg", "-o", "t.md"
    assert kaiki(*WARP, *flags).status == 0
    assert "B - A" in Path("t.md").read_text()


def test_a_level_never_becomes_a_formula(kaiki):
    data = b"y,g\n1,=1+1\n2,=1+1\n5,b\n7,b\n"
    for flags in ("y ~ g", "--means", "g"), ("y ~ 1 | g", "--group-effects"):
        for name in "t.xlsx", "t.csv":
            assert kaiki("fit", "-", *flags, "-o", name, stdin=data).status == 0
        cells = [cell for row in openpyxl.load_workbook("t.xlsx").active for cell in row]
        assert [cell.data_type for cell in cells if cell.value == "=1+1"] == ["s"]
        assert "'=1+1" in next(row for row in csv.reader(Path("t.csv").read_text().splitlines()[1:]))


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (("--means", "wool", "--anova", "-o", "t.docx"), "--anova, --means"),
        (("--adjust", "holm"), "--adjust needs --contrasts"),
        (("--unseen", "nan"), "--unseen needs --score"),
        (("--strength", "2"), "--strength needs --penalty"),
        (("--digits", "2"), "--digits needs -o"),
        (("--residuals",), "--residuals needs --plot"),
        (("--score", "cars.csv", "-o", "cars.csv"), "cars.csv"),
        (("-o", "t.pdf"), ".docx"),
        (("--vcov", "HAC"), "--vcov HAC needs --time"),
        (("--variances",), "--variances needs a model with random effects"),
        (("--where", "wool = 'A'"), "--where is in the language of formulas"),
    ],
)
def test_refusals(refusal, flags, expected):
    assert expected in refusal(*WARP, *flags)


@pytest.mark.parametrize(
    ("flags", "kind", "options", "has_effects"),
    [
        ("--means race --by smoke", "means", {"terms": ["race"], "by": ["smoke"], "level": 0.95}, False),
        (
            "--plot-kind contrasts --terms age --reference age=25 --labels age=Age",
            "contrasts",
            {"terms": ["age"], "reference": ["25"], "labels": {"age": "Age"}, "level": 0.95},
            False,
        ),
        ("--plot-kind roc --terms age", "roc", {}, True),
        ("--terms age", "fit", {"terms": ["age"]}, True),
    ],
)
def test_a_plot_follows_the_flags_that_it_can_use(record, monkeypatch, flags, kind, options, has_effects):
    calls, plot = [], Fit.plot
    monkeypatch.setattr(Fit, "plot", lambda fit, *a, **k: calls.append((a, k)) or plot(fit, *a, **k))
    result = record(*BIRTHS, "--plot", "p.svg", *flags.split())
    assert calls == [((kind,), {"lang": "en", **options})]
    assert ("effects" in result) == has_effects
    assert "<svg" in Path("p.svg").read_text(encoding="utf-8")


def test_step_selects_what_r_does(record, refusal):
    found = record("fit", "mtcars.csv", "mpg ~ wt + drat + qsec + am", "--step")
    assert [row["term"] for row in found["coefficients"]] == ["(Intercept)", "wt", "qsec", "am"]
    assert "not both" in refusal("fit", "mtcars.csv", "mpg ~ wt", "--step", "--penalty", "lasso")


def test_a_penalized_fit_speaks_of_no_intervals(kaiki):
    words = "--penalty", "lasso", "--strength", "1", "--strength", "0.1", "--path", "--contrasts", "am"
    out = kaiki("fit", "mtcars.csv", "mpg ~ wt + am", *words).out
    assert "The strength that was used" in out
    assert not any(word in out for word in ("95%", "Std. Error", "Tukey"))
