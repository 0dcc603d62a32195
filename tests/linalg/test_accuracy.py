"""Ill-conditioned columns against exact arithmetic, and the rank."""

import numpy as np
import pandas as pd
import pytest
from oracle import canonical_fit, codes, dummies, exact_least_squares, quietly, survey, values

import kaiki as kk

pytestmark = pytest.mark.usefixtures("every_path")


def assert_exact(fit, matrix, y, tolerance=1e-10):
    coefficients, errors = exact_least_squares(matrix, y)
    np.testing.assert_allclose(values(fit.coef), coefficients, rtol=tolerance)
    np.testing.assert_allclose(values(fit.se), errors, rtol=tolerance)


@pytest.mark.parametrize(
    ("x", "degree"), [(np.arange(21.0), 5), (np.linspace(-8.8, -3.1, 82), 10), (np.arange(2000.0, 2025), 4)]
)
@pytest.mark.parametrize("noise", [1e-3, 1e7])
def test_raw_polynomials(x, degree, noise):
    matrix = np.array([x**power for power in range(degree + 1)]).T
    y = matrix.sum(axis=1) / matrix.max() * 1e6 + noise * np.random.default_rng(0).normal(size=len(x))
    assert_exact(kk.lm(f"y ~ poly(x, {degree}, raw = TRUE)", {"x": x, "y": y}), matrix, y)


def test_timestamps_with_a_slope_for_each_level():
    data = survey(90).assign(t=1.7e9 + np.arange(90.0))
    levels = dummies(data.a)
    matrix = np.c_[np.ones(90), data.t, levels, levels * data.t.to_numpy()[:, None]]
    assert_exact(kk.lm("normal ~ t * a", data), matrix, data.normal)


def test_tiny_and_huge_columns_with_a_far_response():
    data = survey(60).eval("x = x * 1e-7\nz = z * 1e8\nnormal = normal + 1e9")
    assert_exact(kk.lm("normal ~ x + z", data), np.c_[np.ones(60), data.x, data.z], data.normal)


@pytest.mark.parametrize(("response", "family"), [("binary", "binomial"), ("count", "poisson")])
def test_a_cubic_in_the_calendar_year_in_a_glm(response, family):
    data = survey().assign(year=2000 + np.arange(300) % 21)
    fit = kk.glm(f"{response} ~ a + year + I(year^2) + I(year^3)", data, family)
    near = data.year - 2010.0
    beta, errors = canonical_fit(
        np.c_[np.ones(300), dummies(data.a), near, near**2, near**3], data[response], family
    )
    assert (fit.coef["I(year^3)"], fit.se["I(year^3)"]) == pytest.approx((beta[-1], errors[-1]), rel=1e-8)


def aliased(fit):
    return [name for name, value in fit.coef.items() if np.isnan(value)]


@pytest.mark.parametrize(("response", "family"), [("normal", "gaussian"), ("count", "poisson")])
@pytest.mark.parametrize(
    ("terms", "kept", "dropped"),
    [
        ("x + z + I(x + 2 * z)", "x + z", ["I(x + 2 * z)"]),
        ("start + duration + end + x", "start + duration + x", ["end"]),
        ("start + end + duration", "start + end", ["duration"]),
        ("x + same + z", "x + z", ["same"]),
        ("x + nearly_same", "x", ["nearly_same"]),
        ("single + other + both", "single + other", ["both"]),
        ("half + g", "g", ["half[upper]"]),
        ("g + half", "g", ["half[upper]"]),
        ("size + g + x", "g + x", ["size"]),
    ],
)
def test_the_later_or_absorbed_of_collinear_columns_is_aliased(response, family, terms, kept, dropped):
    data = survey()
    data = data.assign(
        start=1.7e9 + 100 * np.sin(np.arange(300)),
        duration=data.z * 7.3,
        end=lambda d: d.start + d.duration,
        same=4.2,
        nearly_same=np.where(data.x > 0, 0.1 + 0.2, 0.3),
        single=data.x.astype("float32"),
        other=data.z.astype("float32"),
        both=lambda d: d.single + d.other,
        half=np.where(data.g.astype(int) > 1, "upper", "lower"),
        size=np.array([1.7, 0.3, 5.1, 2.2])[data.g.astype(int)],
    )
    fit, reduced = (kk.glm(f"{response} ~ {right}", data, family) for right in (terms, kept))
    assert aliased(fit) == dropped
    assert fit.df_residual == reduced.df_residual
    np.testing.assert_allclose(fit.predict(data), reduced.fitted, rtol=1e-6, atol=1e-7)
    assert dropped[0] in next(note.text for note in fit.notes if note.code == "aliased")


def test_the_note_names_what_an_aliased_column_depends_on():
    fit = kk.lm("normal ~ x + a + z + u", survey().eval("u = x - z"))
    assert fit.notes[-1].text == "No estimate for u: it is a linear combination of x, z."


def test_an_empty_cell_warns_only_when_it_is_predicted():
    data = survey().query("not (a == 'r' and g == 2)")
    fit = kk.lm("normal ~ a * g", data)
    assert aliased(fit) == ["a[r]:g[2]"]
    means = data.groupby(["a", "g"], observed=True).normal.transform("mean")
    np.testing.assert_allclose(fit.predict(data), means, atol=1e-12)
    with pytest.warns(kk.KaikiWarning, match="cannot estimate 1 of these rows.*row 2"):
        fit.predict({"a": ["p", "r"], "g": [2, 2]})


def test_more_columns_than_rows():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 11)), columns=list("yabcdefghij"))
    with pytest.warns(kk.KaikiWarning, match="no residual degrees of freedom"):
        fit = kk.lm("y ~ .", data)
    assert aliased(fit) == list("fghij")
    np.testing.assert_allclose(
        values(fit.coef)[:6], np.linalg.solve(np.c_[np.ones(6), data.iloc[:, 1:6]], data.y)
    )
    assert np.isnan(values(fit.se)).all()


def test_an_exact_fit_says_so():
    fit = quietly(kk.lm, "y ~ x", {"x": [1, 2, 3, 4], "y": [0.1, 0.2, 0.3, 0.4]})
    assert "perfect_fit" in codes(fit)
    assert fit.coef["x"] == pytest.approx(0.1)


def test_counts_that_span_twelve_orders_of_magnitude():
    x = np.repeat([0.0, 1.0], 4)
    y = np.array([1, 2, 0, 1, 1e12, 1e12 + 2e6, 1e12 - 1e6, 1e12 - 1e6])
    fit = kk.glm("y ~ x", {"x": x, "y": y}, "poisson")
    assert values(fit.coef) == pytest.approx([0, np.log(1e12)], abs=1e-8)
    assert values(fit.se) == pytest.approx([0.5, 0.5], rel=1e-8)


def test_a_product_of_float32_columns_keeps_its_digits():
    data = (
        survey(60).eval("x = 35.68 + x / 100\nz = 139.7 + z / 100").astype({"x": "float32", "z": "float32"})
    )
    x, z = data.x.astype(float), data.z.astype(float)
    assert_exact(kk.lm("normal ~ x * z", data), np.c_[np.ones(60), x, z, x * z], data.normal)


def test_a_slope_that_a_factor_s_slopes_explain_keeps_its_estimate_as_in_r():
    fit = kk.lm("normal ~ I(2 * x) + x:a", survey())
    assert [name for name, value in fit.coef.items() if np.isnan(value)] == [list(fit.coef)[-1]]
