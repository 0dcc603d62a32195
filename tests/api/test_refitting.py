"""`where=` and `update`."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from births import SOURCES, R, as_source, table
from oracle import codes, values

import kaiki as kk
from kaiki.formula.updating import updated


def note(fit, code):
    return next(own.text for own in fit.notes if own.code == code)


@pytest.mark.parametrize("case", R["where"], ids=lambda case: case["where"])
@pytest.mark.parametrize("kind", SOURCES)
def test_where_is_r_s_subset(case, kind, tmp_path):
    data = table()
    data["ftv"] = data.ftv.where(data.lwt <= 180)
    fit = kk.lm(case["formula"], as_source(data, kind, tmp_path), where=case["where"])
    assert fit.nobs == case["nobs"]
    assert values(fit.coef) == pytest.approx(case["coef"], rel=1e-9)
    assert values(fit.se) == pytest.approx(case["se"], rel=1e-9)


def test_the_notes_count_the_chosen_rows_and_then_the_incomplete_ones():
    data = {"y": [1, 2, 4, 3, np.nan, 9, np.nan, 7], "x": range(8), "k": [1, 1, 1, 1, 1, 0, 0, np.nan]}
    fit = kk.lm("y ~ x", data, where="k == 1")
    assert note(fit, "rows_chosen") == "5 of 8 rows were chosen, where k == 1. That is NA in 1 of the others."
    assert note(fit, "rows_dropped") == "1 of 5 rows was left out: y is missing in 1."
    assert np.isnan(fit.fitted).tolist() == [False] * 4 + [True] * 4
    assert kk.lm("y ~ x", data, where="k").coef == fit.coef


def test_the_other_rows_may_hold_anything():
    good = table().assign(w=1.0, n=1.0, g=lambda d: d.race.map({1: "a", 2: "b", 3: "c"}), ok="yes")
    bad = good[:4].assign(low=7, lwt=[-1, np.inf, 0, 5], w=-1.0, n=0.5, g="junk", ok="no")
    call = {"weights": "w", "frequency": "n", "levels": {"g": ["c", "b", "a"]}}
    formula = "low ~ log(lwt) + relevel(g, 2) + factor(g == 'a', labels = c('u', 'v')):age"
    expected = kk.glm(formula, good, "binomial", **call)
    for where in ("ok == 'yes'", "g != 'junk'"):
        fit = kk.glm(formula, pd.concat([bad, good]), "binomial", where=where, **call)
        assert fit.coef == pytest.approx(expected.coef)


def test_large_data_gives_the_fit_of_the_chosen_rows():
    x, z, k, noise = np.random.default_rng(0).normal(size=(4, 150_000))
    y = 1.0 * (x + noise > 0)
    z[np.flatnonzero(k < 0)[100]] = np.nan
    y[np.flatnonzero(k > 0)[100]] = np.nan
    data = pl.DataFrame({"y": y, "x": x, "z": z, "k": k})
    fit, expected = (
        kk.glm("y ~ x + z", data, "binomial", link="probit", where="k > 0"),
        kk.glm("y ~ x + z", data.filter(k > 0), "binomial", link="probit"),
    )
    assert fit.coef == pytest.approx(expected.coef, abs=1e-7)
    assert note(fit, "rows_dropped") == note(expected, "rows_dropped")
    assert kk.lm("x ~ z", data, where="k > 0").loglik == pytest.approx(
        kk.lm("x ~ z", data.filter(k > 0)).loglik
    )


def test_where_is_saved_and_does_not_choose_new_rows(tmp_path):
    fit = kk.lm("bwt ~ lwt", table(), where="smoke == 1")
    fit.save(tmp_path / "model.json")
    model = kk.load(tmp_path / "model.json")
    assert model.estimates.spec.options["where"] == "smoke == 1"
    assert "74 行" in model.summary("ja")
    assert np.isfinite(model.predict(table())).all()
    assert model.predict({"lwt": [120]}) == pytest.approx(values(fit.coef) @ [1, 120])


def test_only_fits_of_the_same_chosen_rows_are_compared():
    data = table()[:188].assign(half=[0, 1] * 94)
    fit = kk.lm("bwt ~ lwt", data, where="half == 0")
    assert kk.compare(fit, fit.update(". ~ . + age", where="half < 1"))["df"][1] == 1
    with pytest.raises(kk.KaikiError, match="same where="):
        kk.compare(fit, fit.update(where="half == 1"))


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ("age", "TRUE or FALSE"),
        ("TRUE", "TRUE or FALSE"),
        ("age > 99", "where= is FALSE in 189"),
        ("age = 20", "== for equal"),
        ("age > 20 and smoke == 1", "& for and"),
        ("agee > 20", 'Did you mean "age"'),
        ("text > 20", "it is text"),
        ("rank >= 'mid'", "order of their own"),
        ([True], "as text"),
    ],
)
def test_a_bad_condition_is_refused(where, words):
    data = table().assign(text=lambda d: d.age.astype(str), rank=["low", "mid", "high"] * 63)
    with pytest.raises(kk.KaikiError, match=words):
        kk.lm("bwt ~ lwt", data, where=where, levels={"rank": ["low", "mid", "high"]})


@pytest.mark.parametrize("case", R["update"], ids=lambda case: case["new"])
def test_the_formula_is_that_of_r_s_update(case):
    assert updated(case["old"], (), case["new"], None) == case["result"]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("y ~ x | firm", ". ~ . + z", "y ~ x + z | firm"),
        ("y ~ x | firm", ". ~ . | . + year", "y ~ x | firm + year"),
        ("y ~ x | firm", ". ~ . | . - firm", "y ~ x"),
        ("y ~ x", ". ~ . | firm", "y ~ x | firm"),
        ("y ~ x + (1 | g)", ". ~ . * z", "y ~ x + z + x:z + (1 | g)"),
        ("y ~ x + (1 | g)", ". ~ . - (1 | g) + (x | g)", "y ~ x + (x | g)"),
    ],
)
def test_what_is_behind_a_bar_is_carried_along(old, new, expected):
    assert updated(old, (), new, None) == expected


def test_an_offset_can_be_taken_away():
    """R silently keeps it."""
    assert updated("y ~ a + offset(log(t))", (), ". ~ . - offset(log(t))", None) == "y ~ a"


@pytest.mark.parametrize("kind", SOURCES)
def test_update_reads_more_columns_and_keeps_the_options(kind, tmp_path):
    data, options = table(), {"where": "age > 18", "cluster": "ftv", "reference": {"race": 3}}
    fit = kk.lm("bwt ~ factor(race)", as_source(data, kind, tmp_path), **options).update(". ~ . + lwt")
    expected = kk.lm("bwt ~ factor(race) + lwt", data, **options)
    assert fit.formula == expected.formula
    assert (fit.coef, fit.se) == (pytest.approx(expected.coef), pytest.approx(expected.se))


def test_update_gives_what_the_new_call_would():
    data = table()
    line, counts = kk.lm("ftv ~ age", data), kk.glm("ftv ~ age", data, "poisson")
    clustered, by_race = line.update(cluster="race"), kk.lm("ftv ~ factor(race)", data, reference={"race": 2})
    pairs = [
        (clustered, kk.lm("ftv ~ age", data, cluster="race")),
        (clustered.update(cluster=None), line),
        (line.update(family="poisson"), counts),
        (counts.update(family="gaussian"), line),
        (counts.update(zero="~ 1").update(hurdle="~ 1"), kk.glm("ftv ~ age", data, "poisson", hurdle="~ 1")),
        (by_race.update(". ~ . - factor(race) + age"), line),
        (kk.lm("ftv ~ .", data[["ftv", "age", "lwt"]]).update(". ~ . - LWT"), line),
        (kk.lm("ftv ~ age", data[:50]).update(data=data), line),
    ]
    for fit, expected in pairs:
        assert (fit.formula, fit.coef, fit.se) == (expected.formula, expected.coef, expected.se)
        assert codes(fit) == codes(expected)
    with pytest.raises(kk.KaikiError, match="no option wieghts"):
        line.update(wieghts="lwt")


def test_a_dot_keeps_the_columns_that_it_stood_for():
    data = table()[["bwt", "age", "lwt"]].copy()
    fit = kk.lm("bwt ~ .", data)
    data["later"] = data.age**2
    assert fit.update().formula == "bwt ~ age + lwt"
    assert fit.update(". ~ . + later").formula == "bwt ~ age + lwt + later"


@pytest.mark.parametrize("row", [0, 2])
def test_changed_data_is_refused_even_in_a_row_that_was_not_chosen(row, tmp_path):
    data, path = table(), tmp_path / "births.csv"
    data.to_csv(path)
    fits = [kk.lm("bwt ~ lwt", source, where="smoke == 1") for source in (data, path)]
    data.loc[row, "lwt"] += 1
    data.to_csv(path)
    for fit in fits:
        with pytest.raises(kk.KaikiError, match="data has changed"):
            fit.update(where=None)
        with pytest.raises(kk.KaikiError, match="data has changed"):
            fit.validate("fold")


def test_a_pickle_does_not_carry_the_other_columns():
    pickled = pickle.dumps(kk.lm("bwt ~ lwt", table().assign(name="a secret")))
    assert b"a secret" not in pickled
    fit = pickle.loads(pickled)
    assert fit.validate()["nobs"][0] == fit.update(". ~ . + age", data=table()).nobs == 189
    with pytest.raises(kk.KaikiError, match="data="):
        fit.update(". ~ . + age")
