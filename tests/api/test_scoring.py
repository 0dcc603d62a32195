"""`score`, `validate`, and the curves of new rows."""

import numpy as np
import pandas as pd
import pytest
from births import SOURCES, R, as_source, row, table
from oracle import quietly
from sklearn.metrics import roc_auc_score

import kaiki as kk
from kaiki.design import folds as dealing
from kaiki.design.rows import Rows
from kaiki.diagnostics import observed, validation
from kaiki.diagnostics.category_groups import CategoryGroups
from kaiki.diagnostics.classification import new_classification, new_classification_by_group

each_case = pytest.mark.parametrize(
    "case", R["folds"], ids=lambda case: f"{case['family']} {case['formula']}"
)
LOW = "low ~ lwt + factor(race) + smoke"


def fitted(case, data):
    family = (
        {"family": "binomial", "link": "probit"} if case["family"] == "probit" else {"family": case["family"]}
    )
    return kk.glm(case["formula"], data, **family)


def near(expected, case):
    return pytest.approx(expected, rel=1e-5 if case["family"] in ("multinomial", "ordinal") else 1e-7)


def by_hand(fit, data, fold, **options):
    """The mean deviance over the folds, each from a fit of its own."""
    parts = (
        quietly(quietly(fit.update, data=data[fold != k]).score, data[fold == k], **options)
        for k in set(fold)
    )
    scores = pd.concat(parts)
    return np.average(scores.deviance, weights=scores.nobs)


@each_case
def test_score_is_r_s_also_from_a_loaded_model(case, tmp_path):
    data = table(case["name"])
    fit, new = fitted(case, data[data.fold != 0]), data[data.fold == 0]
    fit.save(tmp_path / "model.json")
    for model in (fit, kk.load(tmp_path / "model.json")):
        assert row(model.score(new)) == near({"nobs": len(new)} | case["first"], case)


@each_case
def test_validate_is_r_s_loop_over_the_folds(case, every_path):
    data = table(case["name"])
    errors = {f"{name}_se": value for name, value in case["se"].items()}
    assert row(fitted(case, data).validate("fold")) == near({"nobs": len(data)} | case["mean"] | errors, case)


@pytest.mark.parametrize("options", [{"zero": "~ 1"}, {"hurdle": "~ age"}, {"method": "firth"}])
def test_the_other_models_are_scored_by_their_own_deviance(options):
    data = table()
    fit = kk.glm("ftv ~ age", data, "poisson", **options)
    assert row(fit.score(data))["deviance"] == pytest.approx(fit.deviance / 189)
    assert row(fit.validate("fold"))["deviance"] == pytest.approx(by_hand(fit, data, data.fold))


def test_weights_frequencies_and_trials_count_as_repeated_rows():
    data = table()
    cells = data.groupby(["race", "smoke", "low"]).size().reset_index(name="n")
    groups = data.groupby(["race", "smoke"]).low.agg(yes="sum", n="size").reset_index()
    terms = "factor(race) + smoke"
    single = row(kk.glm(f"low ~ {terms}", data, "binomial").score(data))
    assert row(kk.glm(f"low ~ {terms}", cells, "binomial", frequency="n").score(cells)) == pytest.approx(
        single
    )
    weighted = kk.glm(f"low ~ {terms}", cells, "binomial", weights="n")
    assert row(weighted.score(cells)) == pytest.approx(single | {"nobs": len(cells)})
    assert row(weighted.score(data)) == pytest.approx(single)
    grouped = row(kk.glm(f"cbind(yes, n - yes) ~ {terms}", groups, "binomial").score(groups))
    assert (grouped["auc"], grouped["brier"]) == pytest.approx((single["auc"], single["brier"]))


@pytest.mark.parametrize("kind", SOURCES)
def test_every_source_gives_the_same_scores_and_folds(kind, tmp_path, monkeypatch):
    data = table().assign(low=lambda d: d.low.map({0: "no", 1: "yes"}), id=lambda d: "p" + d.age.astype(str))
    data.loc[[3, 100], "lwt"] = np.nan

    def results(source):
        plain, curved = (kk.glm(f, source, "binomial", where="age > 15") for f in (LOW, "low ~ ns(lwt, 2)"))
        found = [plain.score(source), plain.validate(3, seed=1), plain.validate(3, "id"), curved.validate(2)]
        with monkeypatch.context() as patch:
            patch.setattr(dealing, "_SHUFFLED_ROWS", 0)
            return [*map(row, found), row(plain.validate(3))]

    expected = results(data)
    for found, own in zip(results(as_source(data, kind, tmp_path)), expected, strict=True):
        assert found == pytest.approx(own, rel=1e-7)


def test_the_auc_of_streamed_rows_is_exact_in_little_room(tmp_path, monkeypatch):
    data = table()
    expected = kk.glm(LOW, data, "binomial")
    for module in (observed, validation):
        monkeypatch.setattr(module, "ROOM", 20)
    source = as_source(data, "dask", tmp_path)
    fit, area = kk.glm(LOW, source, "binomial"), roc_auc_score(data.low, expected.fitted.round(12))
    assert row(fit.score(source))["auc"] == pytest.approx(area, rel=1e-12)
    assert row(fit.validate(2)) == pytest.approx(row(expected.validate(2)))
    rows = fit._new_rows(source, observed.scored_columns(fit.estimates))
    curves = new_classification(fit.estimates, rows)
    assert np.trapezoid(curves.true_positive_rate, curves.false_positive_rate) == pytest.approx(area)


def test_the_curves_of_new_rows():
    data = table()
    new = data[data.fold < 2]
    fit = kk.glm("low ~ smoke", data[data.fold >= 2], "binomial")
    curves = new_classification(fit.estimates, fit._new_rows(new, ["low"]))
    assert curves.calibration.observed == pytest.approx(new.groupby("smoke").low.mean().to_numpy())
    assert curves.calibration.predicted == pytest.approx(fit.predict({"smoke": [0, 1]}))
    assert curves.lift.share == pytest.approx([new.smoke.mean(), 1])
    assert curves.lift.lift == pytest.approx([new.low[new.smoke == 1].mean() / new.low.mean(), 1])
    fit = kk.glm("race ~ age + smoke", data, "multinomial")
    found = new_classification_by_group(
        fit.estimates, fit._new_rows(new, ["race"]), CategoryGroups.of(fit.regression)
    )
    chances = fit.predict(new).round(12)
    assert [own.auc for own in found] == pytest.approx(
        [roc_auc_score(new.race == k + 1, chances[:, k]) for k in range(3)]
    )


def test_leaving_one_out_gives_the_press_statistic():
    data = table()[:60]
    matrix = np.column_stack([np.ones(60), data.age, data.lwt])
    hat = matrix @ np.linalg.pinv(matrix)
    deleted = (data.bwt - hat @ data.bwt) / (1 - hat.diagonal())
    assert row(kk.lm("bwt ~ age + lwt", data).validate(60))["deviance"] == pytest.approx(np.mean(deleted**2))


@pytest.mark.parametrize("formula", [LOW, "low ~ ns(lwt, 2)"])
def test_a_frequency_is_dealt_as_the_repeated_rows(formula):
    data = table().assign(n=lambda d: d.ftv % 4, w=lambda d: 1 + d.ui)
    repeated = kk.glm(formula, data.loc[data.index.repeat(data.n)], "binomial", weights="w").validate(4)
    counted = kk.glm(formula, data, "binomial", frequency="n", weights="w").validate(4)
    assert row(counted) == pytest.approx(row(repeated), rel=1e-7)


def test_large_frequencies_are_drawn_like_single_rows():
    data = {"y": np.arange(4000) % 7, "n": [50] * 3999 + [10**9]}
    rows = kk.lm("y ~ 1", data, frequency="n").regression.rows
    folds = dealing.deal(rows, 5)
    (shares,) = rows.sum(lambda frame: [folds.shares(frame.table, frame.frequency)])
    counts = np.zeros((4000, 5))
    counts[shares.rows, shares.fold] = shares.repeats
    assert counts.sum(axis=1).tolist() == data["n"]
    assert counts[:-1].var(axis=0) == pytest.approx([50 * 0.2 * 0.8] * 5, rel=0.1)
    assert counts[-1] == pytest.approx([2e8] * 5, rel=1e-3)


def test_a_group_stays_together_and_so_does_a_cluster():
    data = table()
    fit = kk.lm("bwt ~ lwt", data)
    by_column = row(fit.validate("fold"))
    assert row(fit.validate(5, "fold", seed=3)) == pytest.approx(by_column)
    assert row(fit.update(cluster="fold").validate(5)) == pytest.approx(by_column)
    assert row(fit.validate(seed=1)) == row(fit.validate(seed=1)) != row(fit.validate(seed=2))


@pytest.mark.parametrize(
    "terms", ["g", "relevel(g, 'one')", "0 + g * lwt", "lump(g, 1)", "I(g == 'one')", "h"]
)
def test_a_rare_level_is_scored_as_the_average_level(terms):
    data = table().assign(g=["one"] + ["b", "c"] * 94, h=["one"] + ["b"] * 188)
    fit = kk.lm(f"bwt ~ {terms}", data)
    found = row(quietly(fit.validate, "fold"))
    assert found["nobs"] == 189
    if terms in ("h", "I(g == 'one')"):
        errors = [
            y - data.bwt[(data.fold != k) & (data.h == "b")].mean()
            for y, k in zip(data.bwt, data.fold, strict=True)
        ]
        assert found["deviance"] == pytest.approx(np.mean(np.square(errors)))
    else:
        plain = kk.lm(f"bwt ~ {terms if '*' in terms else 'g'}", data)
        assert found["deviance"] == pytest.approx(by_hand(plain, data, data.fold, unseen="average"))


@pytest.mark.parametrize(
    ("family", "options"),
    [("binomial", {}), ("multinomial", {}), ("ordinal", {}), ("poisson", {"hurdle": "~ g"}), ("poisson", {})],
)
def test_separation_in_a_fold_costs_a_finite_deviance(family, options):
    y = [0, 1, 0, 1] * 2 + [0, 0, 0, 1]
    data = pd.DataFrame({"y": y, "g": list("aaaaaaaabbbb"), "fold": [0] * 4 + [1] * 4 + [0, 0, 1, 1]})
    fit = quietly(kk.glm, "y ~ g" if not options else "y ~ 1", data, family, **options)
    with pytest.warns(kk.KaikiWarning, match="held just inside"):
        found = row(fit.validate("fold"))
    assert np.isfinite(list(found.values())).all()
    if family != "poisson":
        right = -2 * np.log(23 / 24) if family == "binomial" else 0
        assert found["deviance"] == pytest.approx((10 * 2 * np.log(2) + 2 * np.log(24) + right) / 12)
    separated = quietly(fit.update, data=data[data.fold == 0])
    with pytest.warns(kk.KaikiWarning, match="rules out the response in 1 "):
        assert row(separated.score(data))["deviance"] == np.inf
    assert row(separated.score(data[data.fold == 0]))["deviance"] == pytest.approx(separated.deviance / 6)


def test_a_category_that_the_other_folds_lack_gets_the_least_chance():
    data = pd.DataFrame({"y": list("abcbcbbcc"), "fold": [0] * 5 + [1] * 4})
    found = row(quietly(kk.glm("y ~ 1", data, "multinomial").validate, "fold"))
    assert found["deviance"] == pytest.approx(-2 * np.log([1 / 18] + [0.5] * 4 + [0.4] * 4).mean())
    assert found["brier"] == pytest.approx((1.5 + 4 * 0.5 + 4 * 0.56) / 9)


@pytest.mark.parametrize(("family", "most"), [("gaussian", 2), ("binomial", 5)])
def test_all_the_folds_of_large_data_share_their_passes(family, most, monkeypatch):
    x, noise = np.random.default_rng(0).normal(size=(2, 210_000))
    fit, passes, summed = kk.glm("y ~ x", {"x": x, "y": 1.0 * (x > noise)}, family), [], Rows.sum
    monkeypatch.setattr(Rows, "sum", lambda rows, task: passes.append(task) or summed(rows, task))
    assert row(fit.validate())["deviance"] == pytest.approx(fit.deviance / 210_000, rel=1e-4)
    assert len(passes) <= most


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((1,), "from 2 to"),
        ((2.5,), "from 2 to"),
        ((200,), "only 189 rows"),
        ((5, "race"), "only 3 groups"),
        (("fold", "race"), "Leave out group="),
        (("folds",), 'Did you mean "fold"'),
        ((5, "gappy"), "gappy is missing in row 1"),
        ((5, None, -1), "seed"),
    ],
)
def test_folds_that_cannot_be_made_are_refused(arguments, words):
    with pytest.raises(kk.KaikiError, match=words):
        kk.lm("bwt ~ lwt", table().assign(gappy=[np.nan, *range(188)])).validate(*arguments)


def test_responses_that_cannot_be_scored_are_refused():
    data = table().assign(answer=lambda d: d.low.map({0: "no", 1: "yes"}))
    numeric, worded = (kk.glm(f"{y} ~ lwt", data, "binomial") for y in ("low", "answer"))
    for fit, new, words in (
        (numeric, data[["lwt"]], "needs the response"),
        (numeric, data.assign(low=2), "needs 0 to 1"),
        (numeric, data.assign(low="no"), "same kind of values"),
        (numeric, data.assign(low=np.nan), "No row"),
        (worded, data.assign(answer="maybe"), '"maybe" in row 1'),
    ):
        with pytest.raises(kk.KaikiError, match=words):
            fit.score(new)
    with pytest.warns(kk.KaikiWarning, match="no AUC"):
        assert np.isnan(row(worded.score(data[data.low == 1]))["auc"])


def test_held_out_rows_that_cannot_be_estimated_or_predicted_are_counted():
    data = table().assign(once=[1.0] + [0.0] * 188, apart=lambda d: d.bwt.rank(method="first") % 3)
    with pytest.warns(kk.KaikiWarning, match="cannot estimate 1 held-out row"):
        kk.lm("bwt ~ lwt + once", data).validate()
    with pytest.warns(kk.KaikiWarning, match="2 held-out rows lie outside"):
        assert row(kk.lm("lwt ~ cut(bwt, 2)", data).validate("apart"))["nobs"] == 187
