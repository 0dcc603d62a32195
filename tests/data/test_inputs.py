"""Frames of every kind, missing values, levels and responses."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from oracle import codes, dummies, quietly, survey, values

import kaiki as kk
from kaiki.data import from_pandas, from_polars

DATA = survey(80).drop(columns="g")
FORMULA = "normal ~ x + a + w"


def least_squares(data):
    return np.linalg.lstsq(
        np.c_[np.ones(len(data)), data.x, dummies(data.a), data.w], data.normal, rcond=None
    )[0]


CONVERSIONS = {
    "pandas": lambda d: d,
    "nullable": lambda d: d.convert_dtypes(),
    "arrow-backed": lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda d: d.astype(object),
    "categorical": lambda d: d.astype({"a": "category"}),
    "polars": pl.from_pandas,
    "chunked": lambda d: pl.concat([pl.from_pandas(d[:30]), pl.from_pandas(d[30:])], rechunk=False),
    "polars-categorical": lambda d: pl.from_pandas(d).with_columns(pl.col("a").cast(pl.Categorical)),
    "pyarrow": pa.Table.from_pandas,
    "lists": lambda d: d.to_dict("list"),
    "arrays": lambda d: {name: column.to_numpy() for name, column in d.items()},
    "series": dict,
}


@pytest.mark.parametrize("deferred", [False, True])
@pytest.mark.parametrize("kind", CONVERSIONS)
def test_every_kind_of_frame_with_missing_values(kind, deferred, monkeypatch):
    for module in (from_pandas, from_polars) if deferred else ():
        monkeypatch.setattr(module, "CONVERT_WHOLE_ROWS", 0)
    holed = DATA.assign(
        **{name: DATA[name].mask(DATA.index == row) for row, name in enumerate(["normal", "x", "a", "w"])}
    )
    fit = kk.lm(FORMULA, CONVERSIONS[kind](holed))
    assert values(fit.coef) == pytest.approx(least_squares(DATA[4:]))
    assert np.isnan(fit.fitted).tolist() == [True] * 4 + [False] * 76
    assert np.isnan(fit.predict(CONVERSIONS[kind](holed))).nonzero()[0].tolist() == [1, 2, 3]
    assert "x is missing in 1" in fit.notes[0].text


def test_blocks_that_span_the_chunks_of_a_polars_frame(monkeypatch):
    monkeypatch.setattr(from_polars, "CONVERT_WHOLE_ROWS", 0)
    monkeypatch.setattr("kaiki.design.rows.block_rows", lambda *_: 20)
    parts = [pl.from_pandas(DATA[start:stop]) for start, stop in ((0, 20), (20, 23), (23, 30), (30, 80))]
    frame, rows = pl.concat(parts, rechunk=False), np.array([0, 19, 20, 31, 79])
    assert values(kk.lm(FORMULA, frame).coef) == pytest.approx(least_squares(DATA))
    assert from_polars.column_from_polars(frame["x"])[rows].tolist() == DATA.x[rows].tolist()


@pytest.mark.parametrize("name", ["data.csv", "data.parquet"])
def test_a_path(name, tmp_path):
    DATA.to_csv(tmp_path / "data.csv", index=False)
    DATA.to_parquet(tmp_path / "data.parquet")
    assert values(kk.lm(FORMULA, tmp_path / name).coef) == pytest.approx(least_squares(DATA))


def test_tables_follow_the_input():
    data = DATA.set_axis([f"r{row}" for row in range(80)])
    assert kk.lm(FORMULA, data).augment().index.equals(data.index)
    assert kk.lm(FORMULA, data).predict_interval(data[5:9]).index.equals(data.index[5:9])
    assert isinstance(kk.lm(FORMULA, pl.from_pandas(DATA)).tidy(), pl.DataFrame)


@pytest.mark.parametrize("kind", ["pandas", "nullable", "categorical", "arrays"])
def test_editing_the_data_afterwards_changes_nothing(kind):
    data = CONVERSIONS[kind](DATA.copy())
    data = {name: column.copy() for name, column in data.items()} if kind == "arrays" else data
    fit = kk.lm(FORMULA, data)
    if kind == "arrays":
        data["x"][:], data["normal"][:] = 0, 1
    else:
        data.loc[:, "x"], data.loc[:, "normal"], data.loc[:, "a"] = 0.0, 1.0, "p"
    assert fit.residuals() == pytest.approx(
        DATA.normal - np.c_[np.ones(80), DATA.x, dummies(DATA.a), DATA.w] @ least_squares(DATA)
    )


def test_small_integers_do_not_overflow():
    x, z = np.arange(100, 125, dtype=np.int8), np.arange(250, 225, -1, dtype=np.uint8) % 7 + 200
    y = np.sin(np.arange(25))
    expected = np.linalg.lstsq(np.c_[np.ones(25), x * 1.0 * x, x * 1.0 * z], y, rcond=None)[0]
    assert values(kk.lm("y ~ I(x * x) + x:z", {"x": x, "z": z, "y": y}).coef) == pytest.approx(expected)


def test_the_order_of_levels():
    declared = ["r", "unused", "p", "q"]
    for data in (
        DATA.assign(a=pd.Categorical(DATA.a, declared, ordered=True)),
        pl.from_pandas(DATA).cast({"a": pl.Enum(declared)}),
    ):
        assert list(kk.lm("normal ~ a", data).coef)[1:] == ["a[p]", "a[q]"]
    assert list(kk.lm("normal ~ factor(k)", DATA.assign(k=DATA.w * 5)).coef)[1:] == [
        "factor(k)[10]",
        "factor(k)[15]",
    ]
    assert list(kk.lm("normal ~ factor(w) + a", DATA, reference={"w": 3, "a": "q"}).coef)[1:] == [
        "factor(w)[1]",
        "factor(w)[2]",
        "a[p]",
        "a[r]",
    ]


def test_levels_and_means_come_from_the_rows_that_remain():
    fit = kk.lm("normal ~ scale(x) + a", DATA.assign(w=1 * (DATA.a != "p")), weights="w")
    rest = DATA[DATA.a != "p"]
    expected = np.linalg.lstsq(
        np.c_[np.ones(len(rest)), (rest.x - rest.x.mean()) / rest.x.std(), rest.a == "r"],
        rest.normal,
        rcond=None,
    )[0]
    assert (values(fit.coef), fit.nobs) == (pytest.approx(expected), len(rest))


@pytest.mark.parametrize(
    ("no", "yes", "event"),
    [
        ("no", "yes", None),
        ("control", "case", None),
        ("不合格", "合格", None),
        ("なし", "あり", None),
        ("a", "b", None),
        (False, True, None),
        (2, 1, 1),
        (1, 2, "2"),
        ("b", "a", "a"),
        (True, False, False),
    ],
)
def test_which_value_is_the_event(no, yes, event):
    fit = kk.glm("y ~ 1", {"y": [no, no, no, yes]}, "binomial", event=event)
    assert fit.coef["(Intercept)"] == pytest.approx(np.log(1 / 3))
    assert "event" in codes(fit)


def test_dates_are_days_since_1970():
    days = [dt.date(2024, 1, day) for day in range(1, 7)]
    y = [1, 3, 2, 5, 4, 6]
    for data in (
        {"d": days, "y": y},
        pl.DataFrame({"d": days, "y": y}),
        pd.DataFrame({"d": pd.to_datetime(days, utc=True), "y": y}),
    ):
        fit = kk.lm("y ~ d", data)
        assert values(fit.coef)[::-1] == pytest.approx(np.polyfit(19723 + np.arange(6), y, 1))
        assert fit.predict({"d": ["2024-01-02", None]}) == pytest.approx([fit.fitted[1], np.nan], nan_ok=True)
        assert codes(fit) == ["date_as_days"]


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["1", "2", "n/a?", "4", "4", "6"], r'row 3 .* has "n/a\?"'),
        (["1", "2", "2", "4", "4", "6"], "numbers as text"),
        (list("abcdef"), "differs in every row"),
        (["a"] * 6, "in every row"),
        ([1, 2, np.inf, 4, 5, 6], "infinite in row 3"),
        ([None] * 6, "No row can be used, out of 6"),
        ([1, 2], "differ in length"),
        ([1e200, 1, 2, 3, 4, 5], "too large"),
        ([[1, 2]] * 6, "one value in each row"),
    ],
)
def test_a_bad_predictor_is_refused(column, message):
    with pytest.raises(kk.KaikiError, match=message):
        kk.lm("y ~ x", {"x": column, "y": [1, 3, 2, 5, 4, 6]})


@pytest.mark.parametrize("labels", [["1st", "2nd"], ["25-34", "120+"], ["007", "110"]])
def test_text_with_digits_is_a_factor(labels):
    assert len(kk.lm("y ~ x", {"x": labels * 3, "y": [1, 3, 2, 5, 4, 6]}).coef) == 2


@pytest.mark.parametrize(
    ("family", "y", "options", "message"),
    [
        ("binomial", [1, 2, 1, 2], {}, "y is 2 in row 2.*event="),
        ("binomial", list("abca"), {}, "3 different values"),
        ("binomial", list("abab"), {"event": "c"}, "not a value"),
        ("poisson", [1, -1, 2, 3], {}, "y is -1"),
        ("gamma", [1, 0, 2, 3], {}, "above 0"),
        ("poisson", [1, 2, 2, 3], {"weights": "x"}, "x is -1"),
        ("poisson", [1, 2, 2, 3], {"frequency": "half"}, "whole number"),
        ("binomial", ["Yes", "no", "yes", "no"], {}, "Spell them alike"),
        ("quasipoisson", [1, 2, 2, 3], {"link": "logit"}, "for probabilities"),
        ("poison", [1, 2, 2, 3], {}, "no family"),
        ("zip", [1, 2, 2, 3], {}, "with zero= or hurdle="),
        ("gamma", [1, 2, 2, 3], {"method": "firth"}, "binomial"),
    ],
)
def test_a_bad_response_or_option_is_refused(family, y, options, message):
    with pytest.raises(kk.KaikiError, match=message):
        kk.glm("y ~ x", {"x": [-1, 1, 2, 3], "y": y, "half": [1, 1.5, 1, 1]}, family, **options)


def test_fractional_counts_have_no_likelihood():
    with pytest.warns(kk.KaikiWarning, match="whole counts"):
        assert np.isnan(kk.glm("y ~ 1", {"y": [0.5, 1.2, 3]}, "poisson").aic)


def test_new_data_must_be_of_the_same_kind():
    fit = kk.lm(FORMULA, DATA)
    assert fit.predict({"X": "0.5", "a": ["p", "q"], "w": 1}) == pytest.approx(
        fit.predict({"x": [0.5] * 2, "a": ["p", "q"], "w": [1, 1]})
    )
    for changes, message in [({"x": ["1", "tall"]}, "tall"), ({"a": ["p", "zz"]}, '"zz" in row 2')]:
        with pytest.raises(kk.KaikiError, match=message):
            fit.predict({"x": [1, 2], "a": ["p", "p"], "w": 1} | changes)


def test_a_file_of_new_rows_is_typed_as_the_model_needs(tmp_path):
    data = {
        "code": ["1.50", "x", "y"] * 2,
        "day": np.datetime64("2024-01-01") + np.timedelta64(1, "D") * (np.arange(6) ** 2),
        "y": [1, 3, 2, 5, 4, 7],
    }
    fit, path = kk.lm("y ~ code + day", data), tmp_path / "new.csv"
    path.write_text("code,day\n1.50,2024/1/1\n")
    assert fit.predict(path) == pytest.approx(fit.fitted[:1])
    assert fit.predict(kk.scan(path)) == pytest.approx(fit.fitted[:1])
    path.write_text("code,day\nx,45294\n")
    with pytest.raises(kk.KaikiError, match=r"must hold dates, but line 2 of new\.csv"):
        quietly(fit.predict, path)


def test_new_rows_in_another_unit_are_refused(tmp_path):
    (old := tmp_path / "old.csv").write_text("mass,y\n1kg,1\n2kg,3\n3kg,2\n4kg,5\n")
    (new := tmp_path / "new.csv").write_text("mass\n1500g\n")
    kk.lm("y ~ mass", old).save(tmp_path / "model.json")
    with pytest.raises(kk.KaikiError, match="is in g, but the model was fitted on kg"):
        kk.load(tmp_path / "model.json").predict(new)


def test_a_date_stays_a_date_in_comparisons():
    data = DATA.assign(day=np.datetime64("2024-01-01") + np.timedelta64(1, "D") * np.arange(80))
    fit = kk.lm("normal ~ ifelse(day >= '2024-02-10', day - 19762, 0)", data)
    assert fit.predict({"day": 19723 + np.arange(80)}) == pytest.approx(fit.fitted)
    assert fit.effects(at={"day": "2024-03-01"})["estimate"][0] == pytest.approx(values(fit.coef)[1])


def test_levels_with_an_order_of_their_own_are_not_compared():
    with pytest.raises(kk.KaikiError, match="%in%"):
        kk.lm("normal ~ I(a >= 'p')", DATA.assign(a=pd.Categorical(DATA.a, ["r", "p", "q"])))
    fit = kk.lm("normal ~ I(a > 'p')", DATA)
    assert fit.effects()["estimate"].tolist() == pytest.approx([values(fit.coef)[1]] * 2)


def test_a_read_only_view_is_copied_too():
    data = DATA.copy()
    fit = kk.lm("normal ~ x", {name: data[name].to_numpy() for name in ("normal", "x")})
    data.loc[:, "x"] = 0.0
    assert fit.fitted == pytest.approx(np.polyval(np.polyfit(DATA.x, DATA.normal, 1), DATA.x))
