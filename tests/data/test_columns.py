"""Narrow floats, indexes, and the sizes at which a column takes another route."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from oracle import values

import kaiki as kk
from kaiki.data import quantiles
from kaiki.design import prepare
from kaiki.formula import values as formula_values

V, Y = [0.1, 0.2, 0.3] * 2, [4, 6, 1, 6, 8, 3]
NARROW = {
    "float32": np.array(V, "float32"),
    "float16": np.array(V, "float16"),
    "nullable": pd.array(V, "Float32"),
    "arrow-backed": pd.array(V, "float32[pyarrow]"),
    "masked": np.ma.array(V, dtype="float32"),
    "objects": np.array(list(np.array(V, "float32")), object),
    "polars": pl.Series(V, dtype=pl.Float32),
}


@pytest.mark.parametrize("kind", NARROW)
@pytest.mark.parametrize(
    ("terms", "means"),
    [
        ("I(v <= 0.2)", [6, 6, 2]),
        ("I(abs(-v) >= 0.2 & v <= 0.2)", [3.5, 7, 3.5]),
        ("I(v == 0.2)", [3.5, 7, 3.5]),
        ("I(v %in% c(0.1, 0.3))", [3.5, 7, 3.5]),
        ("cut(v, c(0, 0.2, 0.3))", [6, 6, 2]),
        ("cut(v, seq(0.1, 0.3, 0.1), include.lowest = TRUE)", [6, 6, 2]),
        ("factor(v)", [5, 7, 2]),
        ("factor(v, levels = c(0.3, 0.2, 0.1))", [5, 7, 2]),
    ],
)
def test_narrow_floats_keep_their_own_precision(kind, terms, means):
    fit = kk.lm(f"y ~ {terms}", {"v": NARROW[kind], "y": Y})
    for new in (NARROW[kind], V, [float(v) for v in np.asarray(NARROW[kind])]):
        assert fit.predict({"v": new})[:3] == pytest.approx(means)


def test_a_float32_level_is_named_by_its_value():
    data = {"v": NARROW["float32"], "y": Y}
    assert values(kk.lm("y ~ factor(v)", data, reference={"v": data["v"][1]}).coef) == pytest.approx(
        [7, -2, -5]
    )
    assert list(kk.lm("y ~ v", pd.DataFrame(data).astype({"v": "category"})).coef)[1:] == ["v[0.2]", "v[0.3]"]


def test_series_are_aligned_by_their_index():
    x = pd.Series([3, 1, 4, 1, 5, 9, 2], list("abcdefg"))
    y = pd.Series([2.0, 7, 1, 8, 2, 8, 1], list("abcdefg"))
    fit = kk.lm("y ~ x", {"y": y[1:], "x": x[-2::-1]})
    assert values(fit.coef)[::-1] == pytest.approx(np.polyfit(x[1:-1], y[1:-1], 1))
    assert "2 of 7 rows" in fit.notes[0].text
    for data in (
        {"y": y, "x": x.reset_index(drop=True), "z": 1},
        {"y": y, "x": x.set_axis(list("aabcdef")), "z": 1},
        {"y": y, "x": x[::-1], "z": range(7)},
    ):
        with pytest.raises(kk.KaikiError, match="different indexes"):
            kk.lm("y ~ x + z", data)


@pytest.mark.parametrize("spread", [False, True])
def test_a_level_of_the_index_is_a_column_but_not_in_the_dot(spread):
    frame = pd.DataFrame({"w": [1, 1, 2, 3, 5, 8], "x": [2.0, 7, 1, 8, 2, 8], "y": Y})
    data = dd.from_pandas(frame.set_index("w"), npartitions=2) if spread else frame.set_index("w")
    assert list(kk.lm("y ~ .", data).coef) == ["(Intercept)", "x"]
    assert values(kk.lm("y ~ x", data, weights="w").coef)[::-1] == pytest.approx(
        np.polyfit(frame.x, Y, 1, w=frame.w**0.5)
    )
    assert kk.lm("y ~ w", data).predict(data) == pytest.approx(np.polyval(np.polyfit(frame.w, Y, 1), frame.w))


def test_a_column_wins_over_a_level_of_its_name():
    data = pd.DataFrame(
        {"x": V, "y": Y}, pd.MultiIndex.from_arrays([range(6), list("aabbcc")], names=["x", "g"])
    )
    assert values(kk.lm("y ~ x", data).coef)[::-1] == pytest.approx(np.polyfit(V, Y, 1))
    assert values(kk.lm("y ~ 0 + g", data).coef) == pytest.approx([5, 3.5, 5.5])


@pytest.mark.parametrize("narrow", [-1, 10**9])
@pytest.mark.parametrize("dtype", ["float32", "float64", "int64"])
def test_whole_levels_are_the_same_sorted_or_counted(dtype, narrow, monkeypatch):
    monkeypatch.setattr(formula_values, "_NARROW", narrow)
    fit = kk.lm("y ~ 0 + factor(v)", {"v": np.array([123456792, 123456800, 123456808] * 2, dtype), "y": Y})
    assert fit.coef == pytest.approx(
        {"factor(v)[123456792]": 5, "factor(v)[123456800]": 7, "factor(v)[123456808]": 2}
    )


@pytest.mark.parametrize("outright", [0, 5, 10_000])
def test_quantiles_are_the_same_sorted_or_counted(outright, monkeypatch):
    monkeypatch.setattr(quantiles, "_SORT_OUTRIGHT", outright)
    x, shares = np.random.default_rng(0).normal(size=300).round(1), np.linspace(0, 1, 8)
    assert quantiles.quantiles(lambda task: task(x, None), shares) == pytest.approx(np.quantile(x, shares))


@pytest.mark.parametrize("trust_from", [0, 10**9])
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_rare_gap_is_found_whether_or_not_the_sample_is_trusted(family, trust_from, monkeypatch):
    monkeypatch.setattr(prepare, "_TRUST_FROM_ROWS", trust_from)
    data = {
        "x": np.arange(6000.0) % 2,
        "y": 1 + np.arange(6000) % 2,
        "m": np.where(np.arange(6000) % 3, 1, np.nan),
    }
    data["x"][-1] = np.nan
    fit = kk.glm("y ~ x + is.na(m)", data | {"y": data["y"] + np.arange(6000) // 6 % 2 * 2}, family)
    assert (fit.nobs, fit.notes[0].text) == (5999, "1 of 6000 rows was left out: x is missing in 1.")
    hidden = kk.glm("y ~ x", data | {"y": np.append(np.arange(5999) % 5, np.nan)}, family)
    assert hidden.notes[0].text.endswith("x is missing in 1, y is missing in 1.")
    data["x"][-1] = np.inf
    with pytest.raises(kk.KaikiError, match="x is infinite in row 6000"):
        kk.glm("y ~ x", data, family)
