"""Rough passes and an early stop spend none of the promised accuracy."""

import numpy as np
import pandas as pd
import pytest
from oracle import assert_as_promised, canonical_fit, dummies, quietly, values
from scipy.special import expit

import kaiki as kk

ROWS = 70_000


def thin_column(data):
    return data.assign(c=1.0 * (data.index % 5000 == 77))


def thin_difference(data):
    return data.assign(c=data.a + (data.index % 5000 == 77))


def one_far_row(data):
    return data.assign(c=np.where(data.index == 4321, 1.5, data.c / 300))


def thin_levels(data):
    return data.assign(g=np.where(data.index % 400 == 0, 3 + data.index // 400 % 6, data.g))


def sorted_rows(data):
    return data.sort_values(["g", "a"], ignore_index=True)


@pytest.mark.parametrize("intercept", [0.0, -6.0])
@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("change", [thin_column, thin_difference, one_far_row, thin_levels, sorted_rows])
def test_the_estimates_are_those_of_plain_newton_steps(change, family, intercept):
    random = np.random.default_rng(1)
    data = pd.DataFrame(random.normal(size=(ROWS, 4)), columns=list("abcd"))
    data = change(data.assign(g=random.integers(0, 3, ROWS)))
    is_thin = (data.index % 5000 == 77) | (data.g > 2)
    eta = np.where(is_thin, 0.0, intercept + 0.6 * data.a - 0.4 * data.b + 0.2 * data.g)
    data["y"] = random.poisson(np.exp(eta)) if family == "poisson" else random.binomial(1, expit(eta))
    fit = quietly(kk.glm, "y ~ a + b + c + d + factor(g)", data, family)
    matrix = np.column_stack([np.ones(ROWS), data[list("abcd")], dummies(data.g)])
    assert_as_promised(values(fit.coef), values(fit.se), *canonical_fit(matrix, data.y, family))


def test_counts_too_large_for_float32_are_fitted_as_closely():
    random = np.random.default_rng(2)
    x = random.normal(size=(ROWS, 3))
    data = pd.DataFrame(x, columns=list("abc")).assign(y=random.poisson(np.exp(16 + x @ [0.3, 0.2, 0])))
    fit = quietly(kk.glm, "y ~ a + b + c", data, "poisson")
    expected = canonical_fit(np.column_stack([np.ones(ROWS), x]), data.y, "poisson")
    assert_as_promised(values(fit.coef), values(fit.se), *expected)


@pytest.mark.parametrize("seed", range(3))
def test_many_columns_beside_a_factor_with_a_rare_baseline(seed):
    """The baseline's information is the intercept's less that of all the other levels."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(50_000, 50))
    g, y = (
        np.where(random.random(len(x)) < 0.002, 0, random.integers(1, 4, len(x))),
        random.poisson(3, len(x)),
    )
    fit = kk.glm("y ~ .", pd.DataFrame(x).add_prefix("x").assign(g=pd.Categorical(g), y=y), "poisson")
    expected = canonical_fit(np.column_stack([np.ones(len(x)), x, np.eye(4)[g, 1:]]), y, "poisson")
    assert_as_promised(values(fit.coef), values(fit.se), *expected)


@pytest.mark.parametrize("unit", [1e-30, 1e-21, 1e25])
def test_many_columns_may_have_units_beyond_float32(unit):
    random = np.random.default_rng(0)
    x, units = random.normal(size=(50_000, 50)), np.r_[1, unit, np.ones(49)]
    y = random.binomial(1, expit(x[:, 0]))
    fit = kk.glm("y ~ .", pd.DataFrame(x * units[1:]).add_prefix("x").assign(y=y), "binomial")
    expected = canonical_fit(np.column_stack([np.ones(len(x)), x]), y, "binomial")
    assert_as_promised(values(fit.coef) * units, values(fit.se) * units, *expected)


@pytest.mark.parametrize(
    ("family", "options"), [("ordinal", {}), ("multinomial", {}), ("poisson", {"zero": "~ a"})]
)
def test_several_predictors_give_what_the_counted_rows_give(family, options):
    random = np.random.default_rng(3)
    data = pd.DataFrame(random.normal(size=(400, 5)), columns=list("abcde"))
    counts = np.minimum(random.poisson(np.exp(0.6 + 0.4 * data.a - 0.3 * data.b)), 4)
    data = data.assign(y=counts * (random.random(400) < 0.7), n=150)
    formula = "y ~ a + b + c + d + e"
    counted = quietly(kk.glm, formula, data, family, frequency="n", **options)
    repeated = quietly(kk.glm, formula, data.loc[data.index.repeat(150)], family, **options)
    assert_as_promised(values(repeated.coef), values(repeated.se), values(counted.coef), values(counted.se))


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("tail", ["repeated", "distinct"])
def test_rows_that_repeat_give_the_fit_of_each_row(family, tail):
    random = np.random.default_rng(4)
    data = pd.DataFrame({"a": random.integers(0, 5, ROWS) * 1.0, "g": random.integers(0, 4, ROWS)})
    if tail == "distinct":
        data.loc[ROWS - 40 :, "a"] += random.random(40)
    eta = 0.3 * data.a - 0.2 * data.g - 1
    data["y"] = random.poisson(np.exp(eta)) if family == "poisson" else random.binomial(1, expit(eta))
    fit = quietly(kk.glm, "y ~ a + factor(g)", data, family)
    matrix = np.column_stack([np.ones(ROWS), data.a, dummies(data.g)])
    assert_as_promised(values(fit.coef), values(fit.se), *canonical_fit(matrix, data.y, family))
    assert fit.nobs == ROWS


def test_hundreds_of_columns_give_the_fit_of_plain_newton_steps():
    random = np.random.default_rng(5)
    x = random.normal(size=(9000, 400))
    y = random.binomial(1, expit(x[:, :20].sum(axis=1) / 4))
    fit = quietly(kk.glm, "y ~ .", pd.DataFrame(x).add_prefix("x").assign(y=y), "binomial")
    expected = canonical_fit(np.column_stack([np.ones(len(x)), x]), y, "binomial")
    assert_as_promised(values(fit.coef), values(fit.se), *expected)


@pytest.mark.parametrize("kind", ["normal", "few values", "correlated", "skewed weights"])
def test_a_curvature_in_float32_keeps_the_standard_errors(kind):
    """Equal addends, and small ones beside large, are rounded the same way each time."""
    random = np.random.default_rng(6)
    x = random.normal(size=(50_000, 50))
    if kind == "few values":
        x = np.where(x > 0, 0.7, -0.1)
    elif kind == "correlated":
        x += 2.5 * random.normal(size=(len(x), 1))
    eta = {"few values": 0.0, "skewed weights": 3 * x[:, 0] - 4}.get(kind, x[:, 0] / 3) + np.zeros(len(x))
    y = random.binomial(1, expit(eta))
    fit = quietly(kk.glm, "y ~ .", pd.DataFrame(x).add_prefix("x").assign(y=y), "binomial")
    expected = canonical_fit(np.column_stack([np.ones(len(x)), x]), y, "binomial")
    assert_as_promised(values(fit.coef), values(fit.se), *expected)


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_hundreds_of_uneven_levels_give_the_fit_of_plain_newton_steps(family):
    random = np.random.default_rng(7)
    g, x = (200 * random.random(50_000) ** 2).astype(int), random.normal(size=50_000)
    eta = random.normal(0, 0.8, 200)[g] + 0.4 * x
    y = random.poisson(np.exp(eta)) if family == "poisson" else random.binomial(1, expit(eta))
    fit = quietly(kk.glm, "y ~ x + factor(g)", {"x": x, "g": g, "y": y}, family)
    expected = canonical_fit(np.column_stack([np.ones(len(x)), x, dummies(g)]), y, family)
    assert_as_promised(values(fit.coef), values(fit.se), *expected)


def test_a_large_fit_knows_its_ranges_and_explains_its_steps(tmp_path):
    random = np.random.default_rng(8)
    data = pd.DataFrame({"year": random.uniform(2001, 2019, ROWS), "x": random.uniform(1, 9, ROWS)})
    data.loc[4321, "x"] = 89
    fit = kk.glm("y ~ year + x", data.assign(y=random.binomial(1, 0.4, ROWS)), "binomial")
    fit.save(tmp_path / "model.json")
    assert kk.load(tmp_path / "model.json").estimates.ranges.limits == {"year": (2000, 2020), "x": (0, 100)}
    assert "NaN" not in str(fit.explain())
