"""Effects, means, draws, scores, refits and pooling of models with groups."""

import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from grouped_rows import fit_of, grouped
from numpy.testing import assert_allclose

import kaiki as kk

ROWS = grouped()
NUMBERS = ["estimate", "std_error"]


@pytest.mark.parametrize("options", [{}, {"ratio": True}, {"by": "f"}])
@pytest.mark.parametrize(
    ("response", "family"), [("b", "binomial"), ("n", "poisson"), ("I(y + 9)", "gaussian")]
)
def test_effects_beside_absorbed_ones_are_those_beside_dummies(response, family, options):
    rows = ROWS[ROWS.groupby("g").b.transform("std") > 0]
    absorbed = kk.glm(f"{response} ~ x + f + c | g + h", rows, family)
    dummies = kk.glm(f"{response} ~ x + f + g + factor(h)", rows, family)
    found, expected = (fit.effects(terms=["x", "f"], **options)[NUMBERS] for fit in (absorbed, dummies))
    assert_allclose(found, expected, rtol=1e-5)


@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("n", "poisson")])
def test_an_absorbed_column_has_no_effect_and_the_intercept_no_test(response, family):
    fit = kk.glm(f"{response} ~ x + c | g", ROWS, family)
    with pytest.warns(kk.KaikiWarning, match="absorbed effects already give"):
        assert np.isnan(fit.effects()["estimate"]).tolist() == [False, True]
    with pytest.raises(kk.KaikiError, match="Intercept"):
        fit.test("(Intercept) = 0")


@pytest.mark.parametrize(("response", "family"), [("ys", "gaussian"), ("n", "poisson")])
def test_random_slopes_count_in_an_average_slope(response, family):
    rows = ROWS[(ROWS.t % 12 < 4) | (ROWS.t < 100)]
    rows = rows.assign(n=np.random.default_rng(0).poisson(np.exp(rows.ys / 2)))
    fit = kk.glm(f"{response} ~ x + (x | g)", rows, family)
    above, below = (fit.predict(rows.assign(x=rows.x + step)) for step in (1e-5, -1e-5))
    assert fit.effects()["estimate"][0] == pytest.approx(np.mean(above - below) / 2e-5, rel=1e-6)


def test_the_level_of_a_mean_is_the_groups_average_and_varies_with_the_clusters():
    rows = ROWS.assign(k=ROWS.k.map({0: "a", 1: "b"}))
    by_group = rows.pivot_table("y", "g", "k")
    own = kk.lm("y ~ k | g", rows)
    assert_allclose(own.means("k")[NUMBERS], np.c_[by_group.mean(), [own.sigma / 12] * 2])
    clustered = kk.lm("y ~ k | g", rows, cluster="g")
    expected = np.hypot(by_group.mean(axis=1).sem(), clustered.se["k[b]"] / 2)
    assert_allclose(clustered.means("k")["std_error"], expected)
    assert clustered.contrasts("k")["std_error"][0] == pytest.approx(clustered.se["k[b]"])
    with pytest.raises(kk.KaikiError, match=r"Use means\(\)"):
        clustered.predict_interval(rows, groups=False)


def test_a_mean_needs_an_absorbed_column_at_its_average():
    expected = kk.lm("y ~ f | g", ROWS).means("f")[NUMBERS]
    assert_allclose(kk.lm("y ~ f + c | g", ROWS).means("f")[NUMBERS], expected)
    with pytest.warns(kk.KaikiWarning, match="absorbed effects already give"):
        means = kk.lm("y ~ f * arm | g", ROWS.assign(arm=ROWS.c > 0)).means("f", by="arm")
    assert means["estimate"].isna().all()


def test_a_new_group_draws_one_effect_for_all_its_rows():
    fit = kk.lm("ys ~ x + (x | g)", ROWS)
    first, second, residual = fit.variances()["std_dev"]
    shared = first * second * fit.variances()["corr_(Intercept)"][1]
    new = pd.DataFrame({"g": [f"new{n}" for n in range(20_000)] * 2, "x": np.repeat([0.0, 2.0], 20_000)})
    drawn = fit.simulate(new, seed=1)
    expected = first**2 + np.array([[0, 2 * shared], [2 * shared, 4 * shared + 4 * second**2]])
    assert_allclose(np.cov(drawn.reshape(2, -1)), expected + residual**2 * np.eye(2), atol=0.06)
    assert_allclose(fit.simulate(dd.from_pandas(new, 3), seed=1), drawn)
    known = pd.DataFrame({"g": "g03", "x": np.zeros(20_000)})
    assert fit.simulate(known, seed=1).mean() == pytest.approx(fit.predict(known)[0], abs=0.03)
    assert fit.simulate(new[:20_000], seed=1, groups=False).std() == pytest.approx(residual, rel=0.02)


@pytest.mark.filterwarnings("ignore:.*absorbed effect")
@pytest.mark.parametrize("groups", ["| g", "+ (1 | g)"])
def test_scores_count_new_groups_and_leave_out_missing_ones(groups):
    fit, rows = kk.lm(f"y ~ x {groups}", ROWS[:200]), ROWS.assign(g=ROWS.g.where(ROWS.t > 4))
    scores = fit.score(rows)
    assert scores["nobs"][0] == len(rows) - 5
    assert scores["mae"][0] == pytest.approx(np.nanmean(np.abs(rows.y - fit.predict(rows))))


@pytest.mark.filterwarnings("ignore:.*absorbed effect")
@pytest.mark.parametrize("fold", [ROWS.t % 3, ROWS.t // 96], ids=["known groups", "new groups"])
@pytest.mark.parametrize("name", ["absorbed", "slopes", "mixed Poisson"])
def test_each_fold_is_fitted_with_its_own_groups(name, fold):
    rows = ROWS.assign(fold=fold)
    fit = fit_of(name, rows)
    response = rows[fit.formula.split()[0]]
    errors = [(response - fit_of(name, rows[fold != k]).predict(rows))[fold == k] for k in range(3)]
    assert fit.validate("fold")["mae"][0] == pytest.approx(np.abs(np.concatenate(errors)).mean(), rel=1e-5)


def test_validation_passes_over_the_groups_that_the_fit_left_out():
    fit = kk.glm("b ~ x | g", ROWS.assign(b=ROWS.b * (ROWS.g != "g23")), "binomial")
    with pytest.warns(kk.KaikiWarning, match=f"{fit.nobs} held-out rows are in a group"):
        assert fit.validate(3, group="g")["nobs"][0] == fit.nobs
    with warnings.catch_warnings(action="ignore"):
        assert fit.validate(3)["nobs"][0] == fit.nobs


def test_the_folds_of_a_series_are_stretches_of_time():
    fit = fit_of("series", ROWS.assign(third=ROWS.t // 96).sample(frac=1, random_state=1))
    assert_allclose(fit.validate(3), fit.validate("third"))


def test_an_update_drops_the_options_that_no_longer_apply():
    assert kk.lm("n ~ x + (1 | g)", ROWS).update(family="poisson").family.name == "poisson"
    assert "REML" not in kk.lm("y ~ x + (1 | g)", ROWS, method="ml").update(". ~ . + z").summary()
    series = fit_of("series", ROWS)
    assert "2 lags" in series.update(lags=2).summary()
    for options in ({"vcov": "HC1"}, {"vcov": None}, {"cluster": "g"}):
        given = {name: value for name, value in options.items() if value}
        assert series.update(**options).se == kk.lm(series.formula, ROWS, **given).se


@pytest.mark.parametrize("name", ["absorbed", "slopes", "mixed Poisson"])
def test_pooling_averages_the_groups_too(name, tmp_path):
    noise = np.random.default_rng(0).normal(size=(3, len(ROWS)))
    fits = [fit_of(name, ROWS.assign(z=ROWS.z + 0.3 * own)) for own in noise]
    kk.pool(fits).save(tmp_path / "pooled.json")
    for pooled in (kk.pool(fits), kk.load(tmp_path / "pooled.json")):
        for table in ("tidy", "group_effects"):
            each, errors = np.transpose([getattr(fit, table)()[NUMBERS] for fit in fits])
            total = np.mean(errors**2, axis=1) + 4 / 3 * each.var(axis=1, ddof=1)
            assert_allclose(
                getattr(pooled, table)()[NUMBERS], np.c_[each.mean(axis=1), total**0.5], atol=1e-10
            )
        assert "Satterthwaite" not in pooled.summary()
    if name == "slopes":
        variances = np.mean([fit.variances()["std_dev"] ** 2 for fit in fits], axis=0)
        assert_allclose(pooled.variances()["std_dev"] ** 2, variances)
        assert pooled.tidy()["df"].max() < 24
    with pytest.raises(kk.KaikiError, match="differ in the groups of g"):
        kk.pool([fits[0], fit_of(name, ROWS[12:])])


@pytest.mark.parametrize("name", ["absorbed, two-way clusters", "slopes", "series"])
def test_streams_and_partitions_say_the_same(name, tmp_path):
    ROWS.to_parquet(tmp_path / "rows.parquet")

    def results(data):
        fit = fit_of(name, data)
        with warnings.catch_warnings(action="ignore"):
            tables = [fit.effects()["std_error"], fit.validate(3)["mae"], list(fit.check().measures.values())]
        return np.concatenate(tables)

    expected = results(ROWS)
    for data in (kk.scan(tmp_path / "rows.parquet"), dd.from_pandas(ROWS, 2)):
        assert_allclose(results(data), expected, rtol=1e-4)
