"""No route, source, thread count, unit or order of the rows changes a penalized fit."""

import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import values
from shrunk import USUAL, make_case

import kaiki as kk
from kaiki.data.streamed import Streamed
from kaiki.design import folds, rows
from kaiki.estimation.shrinkage import batches, candidates, path, surfaces
from kaiki.optimize import active_set

STRENGTHS = [0.2, 0.03, 0.004]
BLOCKS = [(rows, "_EXPANDED_CELLS", 0), (rows, "block_rows", lambda *_: 32)]
HELD = [(surfaces, "_VERY_WIDE", 0), (candidates, "_LEAST_NEWCOMERS", 2)]
HELD += [(batches, "_HALVED_CELLS", 0), (active_set, "_UPDATED_FROM", 2)]
ROUTES = {
    "shared": [(surfaces, "_CHEAP_CURVATURE", 0)],
    "own": [(surfaces, "_CHEAP_CURVATURE", 0), (path, "_STALE", 0), (path, "_UNSUITED", 0)],
    "rough": [(path, "MANY_ROWS", 0)],
    "updated": [(active_set, "_UPDATED_FROM", 2), (active_set, "_MOST_CHANGED", 1)],
    "held": HELD + BLOCKS,
    "woodbury": [*HELD, (surfaces, "_WIDE", -1000)],
    "blocks": [*BLOCKS, (batches, "_KEPT_CELLS", 0)],
}


def take(monkeypatch, route):
    for change in route:
        monkeypatch.setattr(*change)


def assert_same(fit, expected):
    assert_allclose(fit.path(), expected.path(), rtol=1e-4)
    assert_allclose(values(fit.coef), values(expected.coef), rtol=1e-6, atol=1e-9)
    assert fit.deviance == pytest.approx(expected.deviance)
    assert fit.df_residual == pytest.approx(expected.df_residual)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(("family", "link"), USUAL)
def test_every_route_gives_one_answer(family, link, route, monkeypatch):
    case = make_case(family, link, ["factor", "constant", "rare", "frequency", "offset", "keep"])
    l1_ratio = 1 if route == "updated" else 0.5
    expected = case.fit(l1_ratio, STRENGTHS, folds=4)
    take(monkeypatch, ROUTES[route])
    assert_same(fit := case.fit(l1_ratio, STRENGTHS, folds=4), expected)
    assert case.violation(fit, l1_ratio) < 1e-8


@pytest.mark.parametrize("route", ["shared", "held"])
@pytest.mark.parametrize(("family", "link"), USUAL[1:])
def test_a_row_that_its_fold_finds_impossible_does_not_count(family, link, route, monkeypatch):
    """Only the first row has an event, or the baseline category, so the other folds have never seen one."""
    case = make_case(family, link)
    is_first, fold = np.arange(80) == 0, case.data.fold.to_numpy()
    case.y = case.data["y"] = (
        np.where(is_first, 0, 1 + case.y % 2) if family == "multinomial" else 1 * is_first
    )
    expected = np.zeros(80)
    for k in range(4):
        training = case.y[fold != k].astype(int)
        if family == "poisson":
            expected[fold == k] = 2 * training.mean()
        else:
            shares = np.bincount(training, minlength=3) / len(training)
            expected[(fold == k) & ~is_first] = -2 * np.log(
                shares[case.y[(fold == k) & ~is_first].astype(int)]
            )
    usual = case.fit(1, [10, 0.01], folds="fold")
    assert usual.path().cv_deviance[0] == pytest.approx(expected[1:].mean())
    take(monkeypatch, ROUTES[route])
    assert_same(case.fit(1, [10, 0.01], folds="fold"), usual)


@pytest.mark.parametrize(("family", "link"), [USUAL[0], USUAL[3]])
@pytest.mark.parametrize("route", [[], HELD, [(folds, "_SHUFFLED_ROWS", 0)]])
def test_every_source_gives_one_answer(family, link, route, monkeypatch, tmp_path):
    case = make_case(family, link, ["factor", "weights"])
    case.data.loc[5, "x2"] = np.nan
    case.data.to_parquet(tmp_path / "rows.parquet", row_group_size=30)
    take(monkeypatch, route)
    expected = case.fit(1, [0.2, 0.1], folds=3)
    assert_same(case.fit(1, [0.2, 0.1], kk.scan(tmp_path / "rows.parquet"), folds=3), expected)
    if family == "gaussian":
        assert_same(case.fit(1, [0.2, 0.1], dd.from_pandas(case.data, 3), folds=3), expected)


@pytest.mark.parametrize("route", [BLOCKS, HELD])
@pytest.mark.parametrize(("family", "link"), USUAL[:2])
def test_threads_change_no_bit(family, link, route, monkeypatch):
    case, found = make_case(family, link, ["factor"]), []
    take(monkeypatch, route)
    for threads in "13":
        monkeypatch.setenv("KAIKI_THREADS", threads)
        fit = case.fit(1, STRENGTHS, folds=4)
        found.append(np.append(values(fit.coef), fit.path()))
    assert_array_equal(*found)


@pytest.mark.parametrize(("family", "link"), USUAL)
def test_units_shifts_and_order_change_no_prediction(family, link):
    case = make_case(family, link, ["factor", "rare"])
    data = case.data.assign(x0=case.data.x0.round(2) * 100)
    other = data.assign(x0=data.x0.round() + 1.7e9, x1=data.x1 * -1e-30, x2=data.x2 * 1e30)[::-1]
    first, second = (case.fit(0.5, STRENGTHS, own, folds="fold") for own in (data, other))
    assert_allclose(second.predict(other)[::-1], first.predict(data), rtol=1e-6)
    assert_allclose(second.path(), first.path(), rtol=1e-4)


def test_the_baseline_changes_no_probability():
    case = make_case("multinomial", "logit")
    first, second = (case.fit(0.5, 0.02, case.data.assign(y=sign * case.y)) for sign in (1, -1))
    assert_allclose(
        np.asarray(first.predict(case.data)), np.asarray(second.predict(case.data))[:, ::-1], 1e-7
    )


def test_a_frequency_is_repeated_rows():
    case = make_case("poisson", "log", ["frequency"])
    expected = case.fit(1, STRENGTHS)
    case.options = {}
    assert_same(case.fit(1, STRENGTHS, case.data.loc[case.data.index.repeat(case.data.frequency)]), expected)


def test_a_linear_lasso_reads_the_predictors_once_after_the_screening(monkeypatch, tmp_path):
    case, passes, add = make_case("gaussian", "identity"), [], Streamed.sum
    case.data.to_parquet(tmp_path / "rows.parquet")

    def counted(self, task, *arguments):
        names = set()
        passes.append(names)
        return add(self, lambda table: names.update(table.columns) or task(table), *arguments)

    take(monkeypatch, [(rows, "_EXPANDED_CELLS", 0), (rows, "SPOT_ROWS", 8), (Streamed, "sum", counted)])
    monkeypatch.setattr("kaiki.design.centring.SPOT_ROWS", 8)
    case.fit(1, data=kk.scan(tmp_path / "rows.parquet"))
    assert sum("x0" in names for names in passes) == 2
    # Dealing the folds and the log-likelihood read only the response.
    assert len(passes) <= 4


@pytest.mark.parametrize(("family", "link"), [USUAL[0], USUAL[3], ("negbin", "log")])
def test_a_saved_fit_is_the_same(family, link, tmp_path):
    case = make_case(family, link, ["factor", "keep"])
    fit = case.fit(0.5, np.array(STRENGTHS), folds=np.int64(3))
    fit.save(tmp_path / "model.json")
    loaded = kk.load(tmp_path / "model.json")
    assert (loaded.strength, loaded.df_residual) == (fit.strength, fit.df_residual)
    assert_array_equal(loaded.path(), fit.path())
    assert_array_equal(loaded.predict(case.data), fit.predict(case.data))
    assert np.isnan(values(loaded.se)).all()
