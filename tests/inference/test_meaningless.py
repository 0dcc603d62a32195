"""No number that means nothing, and no NaN without its reason."""

import numpy as np
import pandas as pd
import pytest
from oracle import codes, quietly, survey, values

import kaiki as kk

PANEL = {
    "id": list("aabbccdd"),
    "educ": [10, 10, 12, 12, 16, 16, 9, 9],
    "sex": list("mmffffmm"),
    "x": [0, 1, 0, 1, 1, 0, 0, 0],
    "y": [1.0, 1.4, 2.1, 2.3, 3.2, 2.6, 0.7, 0.9],
}


@pytest.mark.parametrize("formula", ["y ~ 0 + g", "y ~ g"])
@pytest.mark.parametrize("noisy", [0, 3])
def test_robust_errors_of_quiet_groups_beside_an_outlier(formula, noisy, every_path):
    y = np.random.default_rng(0).normal(size=400)
    y[100 * noisy] = 999_999_999
    fit = kk.lm(formula, {"y": y, "g": np.repeat(list("abcd"), 100)}, vcov="HC0")
    errors = y.reshape(4, 100).std(1) / 10
    expected = errors if "0" in formula else np.append(errors[0], np.hypot(errors[0], errors[1:]))
    assert values(fit.se) == pytest.approx(expected, rel=1e-5)


def test_clustered_errors_of_quiet_groups_beside_an_outlier(every_path):
    y = np.random.default_rng(0).normal(size=400)
    y[-1] = 999_999_999
    fit = kk.lm(
        "y ~ g",
        {"y": y, "g": np.repeat(list("abcd"), 100), "c": np.arange(400) // 2},
        cluster="c",
        vcov="HC0",
    )
    sums = (y.reshape(4, 100) - y.reshape(4, 100).mean(1)[:, None]).reshape(4, 50, 2).sum(2)
    errors = np.sqrt(np.square(sums).sum(1) * 200 / 199) / 100
    assert values(fit.se) == pytest.approx(np.append(errors[0], np.hypot(errors[0], errors[1:])), rel=1e-5)


@pytest.mark.parametrize("level", [0, 1e6])
def test_a_clustered_variance_of_zero_gives_no_test(level, every_path):
    with pytest.warns(kk.KaikiWarning, match=r"no standard error for id\[b\], id\[c\]"):
        fit = kk.lm(f"I(y + {level}) ~ x + id", PANEL, cluster="id")
    assert fit.tidy()["p_value"][1] == pytest.approx(0.095414, rel=1e-4)  # sandwich::vcovCL, and t on 3 df
    assert "too_few_clusters" in codes(fit)
    with pytest.warns(kk.KaikiWarning, match="No test for.*clusters"):
        assert np.isnan(fit.test("id[b] = id[c]")["p_value"][0])


@pytest.mark.parametrize(("response", "family"), [("normal", "gaussian"), ("count", "poisson")])
@pytest.mark.parametrize("rows", [300, 6000])
def test_a_mean_for_each_cluster_has_no_clustered_error(response, family, rows, every_path):
    fit = quietly(kk.glm, f"{response} ~ g", survey(rows, levels=6), family, cluster="g")
    assert np.isnan(values(fit.se)).all()
    assert np.isnan(quietly(fit.predict_interval, {"g": [2]})["std_error"][0])


def test_a_level_of_one_row_has_no_robust_error(every_path):
    with pytest.warns(kk.KaikiWarning, match=r"no standard error for g\[a\]:"):
        fit = kk.lm("y ~ 0 + g", {"g": list("abbbb"), "y": [3.3, 1, 2, 4, 5]}, vcov="HC0")
    assert fit.se["g[b]"] == pytest.approx(10**0.5 / 4)


@pytest.mark.parametrize(
    ("terms", "aliased"),
    [
        ("educ + x + id", ["educ"]),
        ("x + id + educ", ["educ"]),
        ("sex + educ + x + id", ["sex[m]", "educ"]),
        ("0 + educ + id + x", ["educ"]),
        ("poly(educ, 2) + id + x", ["poly(educ, 2)[1]", "poly(educ, 2)[2]"]),
    ],
)
@pytest.mark.parametrize("ids", ["aabbccdd", "ddaaccbb"])
def test_a_column_that_is_constant_within_a_factor_s_levels_is_the_aliased_one(
    terms, aliased, ids, every_path
):
    fit = kk.lm(f"y ~ {terms}", PANEL | {"id": list(ids)})
    assert [name for name, value in fit.coef.items() if np.isnan(value)] == aliased
    assert fit.coef["x"] == pytest.approx(0.4)  # the mean change within the persons whose x changes
    assert any("constant within each level of id" in note.text for note in fit.notes)


def test_age_is_aliased_beside_year_and_person():
    data = pd.DataFrame(
        {"id": np.repeat(range(5), 4), "year": np.tile(range(4), 5), "y": np.cos(np.arange(20) ** 2)}
    )
    fit = kk.lm("y ~ age + factor(year) + factor(id)", data.assign(age=data.year + 20 + data.id**2))
    assert [name for name, value in fit.coef.items() if np.isnan(value)] == ["age"]


def test_a_main_effect_is_not_given_up_for_its_interaction():
    fit = kk.lm(
        "y ~ a * b", {"a": list("pqqrr") * 2, "b": list("vuvuv") * 2, "y": np.cos(np.arange(10) ** 2)}
    )
    assert [name for name, value in fit.coef.items() if np.isnan(value)] == ["a[r]:b[v]"]  # as in R


@pytest.mark.parametrize("dtype", ["float32", "int32"])
@pytest.mark.parametrize("rows", [1000, 120_000])
def test_whole_numbers_in_a_narrow_type_are_exact(dtype, rows):
    random = np.random.default_rng(0)
    t = random.integers(3020, 3023, rows).astype(dtype)
    y = (t - 3021.0) ** 2 + random.normal(size=rows)
    fit = kk.lm("y ~ t + t2", {"y": y, "t": t, "t2": t * t})
    assert fit.coef["t2"] == pytest.approx(np.polyfit(t - 3021.0, y, 2)[0], rel=1e-5)


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda: kk.lm("y ~ educ + x + id", PANEL).anova(), "No test for educ: .* aliased"),
        (
            lambda: kk.lm("normal ~ x + g", survey(levels=6), cluster="a").anova(),
            "for g: 3 clusters can test only 2",
        ),
        (
            lambda: kk.lm("normal ~ a * g", survey().query("a != 'r' or g != 2")).anova(3),
            "a:g has empty cells",
        ),
        (lambda: kk.lm("normal ~ binary * a", survey()).anova(3), r"where it is 0.*factor\(binary\)"),
        (lambda: kk.lm("normal ~ sqrt(w - 1)", survey()).effects(), "No effect for w: .* no finite slope"),
        (lambda: kk.lm("y ~ educ + x + id", PANEL).effects(terms="educ"), "No effect for educ: .* aliased"),
    ],
)
def test_a_doubtful_or_missing_result_has_its_reason(call, reason):
    with pytest.warns(kk.KaikiWarning, match=reason):
        call()


def test_a_comparison_says_why_it_has_no_test():
    data = survey()
    fits = [
        kk.lm("amount ~ x", data),
        kk.lm("amount ~ x + z", data),
        kk.lm("amount ~ a", data),
        kk.glm("amount ~ a + x", data, "gamma"),
    ]
    reasons = kk.compare(*fits)["no_test"]
    assert reasons[:2].isna().all()
    assert reasons[2:].tolist() == [
        "neither model lies within the other",
        "the two differ in family, link or method",
    ]


def test_a_prediction_without_a_robust_error_says_why():
    fit = quietly(kk.lm, "y ~ g", {"g": list("aaabbb"), "y": [1, 2, 4, 5, 5, 5]}, vcov="HC1")
    with pytest.warns(kk.KaikiWarning, match="for 1 of these predictions"):
        errors = fit.predict_interval({"g": ["a", "b"]})["std_error"].to_list()
    assert errors == pytest.approx([(7 / 9) ** 0.5, np.nan], nan_ok=True)
