"""Serial correlation is found, sorted rows do not pass for it, and codes are not taken for a curve."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import kaiki as kk


def series(seed=0, count=120):
    x, noise = np.random.default_rng(seed).normal(size=(2, count))
    t = np.arange(count)
    return pd.DataFrame(
        {"t": t, "g": t * 5 // count, "x": x, "noise": noise, "e": lfilter([1], [1, -0.82], noise)}
    )


def codes(formula, rows, **options):
    return [finding.code for finding in kk.lm(formula, rows, **options).check()]


@pytest.mark.parametrize("column", ["x", "t"])
def test_a_series_is_found_until_it_has_newey_west_errors(column):
    rows = series().assign(y=lambda own: 5 * own[column] + own.e)
    e = rows.y - np.polyval(np.polyfit(rows[column], rows.y, 1), rows[column])
    expected = pytest.approx(np.square(np.diff(e)).sum() / np.square(e).sum())
    checks = kk.lm(f"y ~ {column}", rows).check()
    assert checks.measures["durbin_watson"] == expected
    assert 'vcov="HAC"' in str({own.code: own.remedy for own in checks}["serial_correlation"])
    mended = kk.lm(f"y ~ {column}", rows.sample(frac=1, random_state=0), vcov="HAC", time="t").check()
    assert mended.measures["durbin_watson"] == expected
    assert "serial_correlation" not in [own.code for own in mended]


def test_a_short_series_with_a_low_statistic_is_never_without_problems():
    results = [kk.lm("I(t + e) ~ t", series(seed, 30)).check() for seed in range(30)]
    low = [own for own in results if own.measures["durbin_watson"] < 0.7]
    assert len(low) > 5
    assert all(low)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("formula", "truth", "order", "expected"),
    [
        ("y ~ x", "x + noise", ["y"], []),
        ("y ~ x + factor(g)", "x + g + noise", ["g", "y"], []),
        ("y ~ x + factor(g)", "x + g + noise", ["g"], []),
        ("y ~ x", "x + 2 * x**2 + noise", ["x"], ["curvature"]),
        ("y ~ x", "x + 3 * (g % 2) + noise", ["g"], ["pattern_in_rows"]),
    ],
)
def test_sorted_rows_are_no_series(formula, truth, order, expected, seed):
    rows = series(seed).eval(f"y = {truth}").sort_values(order, kind="stable")
    of_the_order = ("serial_correlation", "pattern_in_rows", "curvature")
    assert [code for code in codes(formula, rows) if code in of_the_order] == expected


def test_counts_sorted_within_many_small_cells_are_no_series():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"cell": np.arange(150) // 5, "x": random.normal(size=150)})
    rows["y"] = random.negative_binomial(2, 2 / (2 + 15 * random.lognormal(0, 0.6, 30)[rows.cell]))
    checks = kk.glm("y ~ x", rows.sort_values(["cell", "y"]), "negbin").check()
    assert checks.measures["serial_p"] < 0.01
    assert "serial_correlation" not in [own.code for own in checks]


def test_blocks_join_in_the_order_of_the_rows(tmp_path):
    rows = series(count=3000)
    rows.to_parquet(tmp_path / "rows.parquet", row_group_size=700)
    e = rows.e - np.polyval(np.polyfit(rows.x, rows.e, 1), rows.x)
    for source in (kk.scan(tmp_path / "rows.parquet"), dd.from_pandas(rows, 7)):
        checks = kk.lm("e ~ x", source).check()
        assert checks.measures["durbin_watson"] == pytest.approx(np.square(np.diff(e)).sum() / (e @ e))
        assert "serial_correlation" in [own.code for own in checks]


def test_codes_are_advised_to_be_a_factor_and_amounts_to_curve():
    rows = series().assign(code=lambda own: own.t % 3 + 1)
    rows["y"] = 3 * (rows.code == 2) + rows.noise
    (finding,) = kk.lm("y ~ code", rows).check()[:1]
    assert "factor(code)" in str(finding.remedy)
    assert "poly" not in str(finding.remedy)
    assert "poly(x, 2)" in str(kk.lm("I(x^2 + noise) ~ x", rows).check()[0].remedy)


def test_a_penalized_fit_gets_only_the_checks_that_hold_for_it():
    checks = kk.lm("I(x > noise) ~ x + t", series(), penalty="lasso").check()
    assert {own.code for own in [*checks, *checks.passed]} == {"linear_on_binary", "penalized"}
