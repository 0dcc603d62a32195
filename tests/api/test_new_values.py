"""Rare levels, unseen levels, and numbers far outside the fitted range."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from births import SOURCES, as_source, row, table
from oracle import quietly, values
from sklearn.model_selection import cross_val_score

import kaiki as kk
from kaiki.design.rows import Rows
from kaiki.sklearn import GLMClassifier, GLMRegressor


def towns():
    names = ["north"] * 80 + ["south"] * 70 + ["west"] * 20 + ["Ambridge"] * 18 + ["Zenda"]
    return table().assign(town=np.random.default_rng(0).permutation(names))


def reloaded(model, folder):
    model.save(folder / "model.json")
    return kk.load(folder / "model.json")


@pytest.mark.parametrize("kind", SOURCES)
def test_lump_is_the_fit_of_the_merged_column(kind, tmp_path):
    data = towns()
    fit = kk.lm("bwt ~ lump(town)", as_source(data, kind, tmp_path))
    means = data.groupby(data.town.replace({"Ambridge": "z", "Zenda": "z"})).bwt.mean().to_numpy()
    assert list(fit.coef)[1:] == [f"lump(town)[{name}]" for name in ("south", "west", "(other)")]
    for model in (fit, reloaded(fit, tmp_path)):
        new = {"town": ["north", "south", "west", "Zenda", "new", None]}
        assert model.predict(new) == pytest.approx([*means, means[3], np.nan], nan_ok=True)


def test_lump_counts_frequencies_in_the_rows_that_are_used():
    data = {"y": [1, 2, 3, 4, 5, np.nan], "g": [1, 1, 2, 3, 4, 4], "n": [1, 2, 3, 2, 1, 9]}
    fit = kk.lm("y ~ lump(g, 3)", data, frequency="n", reference={"g": 2})
    names = ["(Intercept)", "lump(g, 3)[1]", "lump(g, 3)[(other)]"]
    assert fit.coef == pytest.approx(dict(zip(names, [3, 5 / 3 - 3, 13 / 3 - 3], strict=True)))
    assert fit.effects()["estimate"].to_list() == pytest.approx(values(fit.coef)[1:])
    with pytest.raises(kk.KaikiError, match="no level has 20 rows"):
        kk.lm("y ~ lump(g)", data)


def test_the_saved_file_does_not_name_a_lumped_level(tmp_path):
    import pyreadstat

    data = towns()
    names = sorted(set(data.town))
    coded = data.assign(town=data.town.map(names.index).astype(float))
    pyreadstat.write_sav(coded, tmp_path / "t.sav", variable_value_labels={"town": dict(enumerate(names))})
    for source, levels in ((data, None), (data, {"town": names}), (tmp_path / "t.sav", None)):
        fit = kk.lm("bwt ~ lump(town)", source, levels=levels)
        assert (reloaded(fit, tmp_path).predict(source) == fit.predict(source)).all()
        text = (tmp_path / "model.json").read_text(encoding="utf-8")
        assert "south" in text
        assert "Zenda" not in text
        assert "Ambridge" not in text


def test_without_a_rare_level_a_new_one_is_the_average(tmp_path):
    data = table()
    fit = kk.lm("bwt ~ lump(race)", data)
    groups = data.groupby("race").bwt
    for model in (fit, reloaded(fit, tmp_path)):
        with pytest.warns(kk.KaikiWarning, match="1 of these rows has a level.*average"):
            found = row(model.predict_interval({"race": [9]}))
        assert found["estimate"] == pytest.approx(groups.mean().mean())
        assert found["std_error"] == pytest.approx(fit.sigma * (1 / groups.size()).sum() ** 0.5 / 3)


@pytest.mark.parametrize(
    ("formula", "family", "options"),
    [
        ("bwt ~ factor(race) * I(lwt + 1e4) + factor(smoke) * factor(race)", "gaussian", {}),
        ("low ~ 0 + factor(race) + poly(lwt, 2):factor(race) + factor(smoke)", "binomial", {}),
        ("pmin(ftv, 2) ~ factor(smoke) + factor(race)", "multinomial", {}),
        ("pmin(ftv, 2) ~ factor(smoke) + factor(race)", "ordinal", {}),
        ("ftv ~ factor(race)", "poisson", {"hurdle": "~ factor(smoke) + factor(race)"}),
    ],
)
def test_the_average_level_has_the_mean_of_the_linear_predictors(formula, family, options, every_path):
    fit = kk.glm(formula, table(), family, **options)
    known = fit.predict({"race": [1, 2, 3] * 2, "smoke": [0] * 3 + [1] * 3, "lwt": 130}, "link")
    new = {"race": [1, 9, 9], "smoke": [0, 0, 5], "lwt": 130}
    with pytest.warns(kk.KaikiWarning, match="2 of these rows"):
        found = fit.predict(new, "link", unseen="average")
    assert found == pytest.approx(np.array([known[0], known[:3].mean(axis=0), known.mean(axis=0)]))
    errors = quietly(fit.predict_interval, new, unseen="average")["std_error"]
    assert errors[0] == pytest.approx(
        fit.predict_interval({"race": 1, "smoke": 0, "lwt": 130})["std_error"][0]
    )


@pytest.mark.parametrize("separated", ["a", "c"])
def test_a_separated_level_has_no_part_in_the_average(separated):
    data = pd.DataFrame({"g": list("aaaabbbbcccc"), "y": [1, 0, 0, 0] * 3})
    data.loc[data.g == separated, "y"] = 0
    fit = quietly(kk.glm, "y ~ g", data, "binomial")
    assert quietly(fit.predict, {"g": ["new"]}, unseen="average") == pytest.approx([0.25])


@pytest.mark.parametrize("levels", [None, {"town": ["north", "south", "west", "Ambridge", "Zenda"]}])
def test_an_unseen_level_can_give_nan(levels):
    data = towns()
    fit, new = kk.lm("bwt ~ town + lwt", data, levels=levels), data[:6].copy()
    new.loc[[1, 4], "town"], new.loc[2, "lwt"] = "new", np.nan
    expected = np.where([1, 0, 0, 1, 0, 1], fit.fitted[:6], np.nan)
    with pytest.warns(kk.KaikiWarning, match=r"2 of these rows have a level.*row 2 \(index 1\)") as caught:
        assert fit.predict(new, unseen="nan") == pytest.approx(expected, nan_ok=True)
        assert fit.predict_interval(new, unseen="nan")["estimate"].isna().sum() == 3
        assert row(fit.score(new, unseen="nan"))["mae"] == pytest.approx(np.nanmean(abs(new.bwt - expected)))
    assert len(caught) == 3
    assert np.isnan(quietly(fit.predict, new[1:2], unseen="nan")).all()


def test_the_refusal_names_the_ways_out():
    fit = kk.lm("bwt ~ factor(race)", table())
    with pytest.raises(kk.KaikiError, match=r'unseen="nan".*lump\(race\)'):
        fit.predict({"race": [9]})
    with pytest.raises(kk.KaikiError, match="unseen= must be"):
        fit.predict({"race": [1]}, unseen="skip")


@pytest.mark.filterwarnings("ignore::kaiki.KaikiWarning")
@pytest.mark.parametrize("options", [{"formula": "lump(town) + lump(rare) + lwt"}, {"unseen": "average"}])
def test_a_rare_level_does_not_stop_scikit_learn_s_folds(options):
    data = towns().assign(rare=["no"] * 188 + ["yes"])
    X = data[["town", "rare", "lwt"]]
    for estimator, y, scoring in (
        (GLMRegressor, data.bwt, "r2"),
        (GLMClassifier, data.low, "neg_log_loss"),
        (GLMClassifier, data.race, "neg_log_loss"),
    ):
        scores = cross_val_score(estimator(**options), X, y, scoring=scoring, cv=3, error_score="raise")
        assert np.isfinite(scores).all()
    assert "one_level" in [
        note.code for note in GLMRegressor(**options).fit(X[:99], data.bwt[:99]).model_.notes
    ]
    assert "lwt" in str(GLMRegressor(**options).fit(X[:99], data.bwt[:99]).model_)


@pytest.mark.filterwarnings("ignore::kaiki.KaikiWarning")
@pytest.mark.parametrize(
    ("estimator", "y"), [(GLMRegressor, "bwt"), (GLMClassifier, "low"), (GLMClassifier, "race")]
)
def test_an_estimator_can_give_nan_for_an_unseen_level_alone(estimator, y):
    fitted = estimator(unseen="nan").fit(towns()[["town", "lwt"]], towns()[y])
    new = pd.DataFrame({"town": ["north", "new"], "lwt": 120.0})
    assert np.isnan(fitted.predict(new)).tolist() == [False, True]
    with pytest.raises(kk.KaikiError, match="missing values"):
        fitted.predict(new.assign(lwt=np.nan))


@pytest.mark.parametrize("kind", SOURCES)
def test_a_wild_number_is_warned_of_and_the_saved_range_shows_no_row(kind, tmp_path):
    formula = "ftv ~ age + log(lwt) + factor(race) + offset(log(bwt))"
    fit = kk.glm(formula, as_source(table(), kind, tmp_path), "poisson")
    new = {"lwt": 120, "race": 1, "bwt": 1e9}
    for model in (fit, reloaded(fit, tmp_path)):
        model.predict(new | {"age": [0, 30, 70, np.nan]})
        for ages in ([999], [30, np.nan, 400, 999], [30] * 2000 + [999]):
            with pytest.warns(kk.KaikiWarning, match=f"age is 999 in row {len(ages)} .* 10 to 50"):
                model.predict(new | {"age": ages})
    saved = json.loads((tmp_path / "model.json").read_text(encoding="utf-8"))
    assert saved["data"]["ranges"] == {"age": [10, 50], "lwt": [50, 300]}  # of 14 to 45, and 80 to 250


def test_the_exact_range_takes_a_pass_only_when_a_sample_leaves_a_doubt(monkeypatch):
    x, y = np.random.default_rng(0).uniform(size=(2, 120_000))
    x[77_777] = 100
    fit, passes, summed = kk.lm("y ~ x", {"x": x, "y": y}), [], Rows.sum
    monkeypatch.setattr(Rows, "sum", lambda rows, task: passes.append(rows.totals.rows) or summed(rows, task))
    fit.predict({"x": [-1, 2]})
    assert 120_000 not in passes
    fit.predict({"x": [150]})
    with pytest.warns(kk.KaikiWarning, match="within -20 to 120"):
        fit.predict({"x": [999]})
    assert passes.count(120_000) == 1


def test_an_edit_of_the_data_does_not_stop_a_prediction():
    x, y = np.random.default_rng(0).uniform(size=(2, 120_000))
    fit = kk.lm("y ~ x", pl.DataFrame({"x": x, "y": y}))
    x *= 1000
    with pytest.warns(kk.KaikiWarning, match="x is 999"):
        assert fit.predict({"x": [999]}) == pytest.approx(values(fit.coef) @ [1, 999])


def test_a_level_that_fills_the_whole_sample_is_predicted_rightly(tmp_path):
    data = pd.DataFrame({"g": ["common"] * 4000, "y": np.arange(4000.0) % 5})
    data.loc[40:42, ["g", "y"]] = "a rare one", -7.0
    fit = kk.lm("y ~ g", data)
    assert fit.estimates.equation.shifts[0].any()
    for model in (fit, reloaded(fit, tmp_path)):
        assert model.predict({"g": ["a rare one", "common"]}) == pytest.approx(
            data.groupby("g").y.mean().to_numpy()
        )
    assert row(fit.score(data))["deviance"] == pytest.approx(fit.deviance / 4000)
