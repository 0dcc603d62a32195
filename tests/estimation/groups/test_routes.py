"""The route, the source, the threads, the units and the order of the rows change no answer."""

from functools import cache

import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import quietly, values
from panels import panel

import kaiki as kk
from kaiki.design import rows
from kaiki.linalg import conjugate_gradients, elimination, group_gram

DATA = panel()
MODELS = {
    "panel": ("y ~ x + f | a + b + c", "gaussian", {"cluster": ["top", "t"]}),
    "counts": ("count ~ x | a + b", "negbin", {"vcov": "HC1"}),
    "slopes": ("y ~ x + f + (x | a) + (1 | top) + (1 | b)", "gaussian", {}),
    "laplace": ("cbind(yes, no) ~ x + (1 | top/a) + (1 | b)", "binomial", {}),
}
SPARSE = {(elimination, "_DENSE_SHARE"): 2, (elimination, "_SMALL_BORDER"): 0, (elimination, "_CHUNK"): 200}
ELIMINATED = {(group_gram, "_SMALL_WHOLE"): 0}
STAGES = ELIMINATED | {(group_gram, "_SMALL_REST"): 0}
ITERATED = {(conjugate_gradients, "MOST_FACTORIZED"): 3}
BLOCKS = {(rows, "_EXPANDED_CELLS"): 0, (rows, "block_rows"): lambda *_: 150}
ROUTES = {
    "eliminated": ELIMINATED | ITERATED,
    "sparse": ELIMINATED | SPARSE,
    "slabs": STAGES | SPARSE | {(elimination, "_DENSE_SHARE"): 1e-9, (elimination, "_LEAST_SLAB"): 3},
    "stages and chains": STAGES | ITERATED | {(conjugate_gradients, "_PATIENCE"): 1},
    "sparse stages": STAGES | SPARSE | ITERATED,
    "blocks": BLOCKS,
}


def fitted(name, data, **more):
    formula, family, options = MODELS[name]
    return quietly(kk.glm, formula, data, family, **options | more)


def results(fit, data=DATA, unit=1.0):
    slope = [
        fit.coef["x"] * unit,
        fit.se["x"] * unit,
        fit.tidy()["p_value"][list(fit.coef).index("x")] ** 0.01,
    ]
    return np.array([*slope, fit.df_residual, fit.deviance, *fit.predict(data)])


@cache
def expected(name):
    return fitted(name, DATA)


def assert_same(found, wanted):
    assert_allclose(found, wanted, 1e-4, 1e-5)


def take(route, monkeypatch):
    for (module, name), value in route.items():
        monkeypatch.setattr(module, name, value)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("route", ROUTES)
def test_every_route(name, route, monkeypatch):
    usual = expected(name)
    take(ROUTES[route], monkeypatch)
    assert_same(results(fit := fitted(name, DATA)), results(usual))
    assert fit.loglik == pytest.approx(usual.loglik, abs=1e-7)
    if "(1" in fit.formula:
        assert_same(fit.group_effects().std_error, usual.group_effects().std_error)
        assert_same(fit.predict_interval(DATA[:30]), usual.predict_interval(DATA[:30]))


@pytest.mark.parametrize("name", MODELS)
def test_every_source(name, tmp_path):
    for k, part in enumerate((DATA[:100], DATA[:0], DATA[100:])):
        part.to_parquet(tmp_path / f"{k}.parquet")
    for source in (kk.scan(tmp_path / "*.parquet"), dd.from_pandas(DATA, 2))[: 1 if name == "laplace" else 2]:
        assert_same(results(fitted(name, source)), results(expected(name)))


@pytest.mark.parametrize("name", MODELS)
def test_any_number_of_threads_to_the_bit(name, monkeypatch):
    take(BLOCKS, monkeypatch)
    found = []
    for count in "13":
        monkeypatch.setenv("KAIKI_THREADS", count)
        found.append(results(fitted(name, DATA)).tolist())
    assert found[0] == found[1]


@pytest.mark.parametrize("name", MODELS)
def test_frequencies_are_repeated_rows(name):
    fit, repeated = fitted(name, DATA, frequency="w"), fitted(name, DATA.loc[DATA.index.repeat(DATA.w)])
    assert_same([fit.loglik, *results(fit)], [repeated.loglik, *results(repeated)])


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("origin", "unit"), [(0, 1e-6), (1.7e9, 1e4)])
def test_units_and_order(name, origin, unit):
    data = DATA.assign(x=DATA.x * unit + origin)
    assert_same(results(fitted(name, data.sort_values("t")), data, unit), results(expected(name)))


@pytest.mark.parametrize("name", MODELS)
def test_saving(name, tmp_path):
    (fit := expected(name)).save(tmp_path / "model.json")
    loaded, new = kk.load(tmp_path / "model.json"), DATA[:50].assign(b=DATA.b + 3)
    assert_allclose(quietly(loaded.predict, new), quietly(fit.predict, new), 1e-12)
    assert_allclose(
        [*values(loaded.se), *loaded.tidy().p_value], [*values(fit.se), *fit.tidy().p_value], 1e-9
    )
    assert_allclose(loaded.group_effects().std_error, fit.group_effects().std_error, 1e-12)
    assert str(loaded.summary()) == str(fit.summary())
