"""A later pass gives the fit's own answer, or refuses."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from oracle import survey

import kaiki as kk

FRAMES = {
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "pandas": lambda columns: pd.DataFrame(columns, copy=False),
}


def scale_x(columns):
    columns["x"] *= 10


def change_one_response(columns):
    columns["y"][77] += 1


def swap_two_values(columns):
    columns["x"][[5, 77]] = columns["x"][[77, 5]]


def reverse_the_rows(columns):
    for column in columns.values():
        column[:] = column[::-1].copy()


def lose_a_value(columns):
    columns["x"][77] = np.nan


def line(rows):
    x, noise = np.random.default_rng(0).normal(size=(2, rows))
    return {"x": x, "y": x + noise}


@pytest.mark.parametrize("frame", FRAMES)
def test_small_data_keeps_the_fit_s_own_rows(frame):
    columns = line(100)
    expected = columns["y"] - np.polyval(np.polyfit(columns["x"], columns["y"], 1), columns["x"])
    fit = kk.lm("y ~ x", FRAMES[frame](columns))
    scale_x(columns)
    assert fit.residuals() == pytest.approx(expected)


@pytest.mark.parametrize(
    "edit", [scale_x, change_one_response, swap_two_values, reverse_the_rows, lose_a_value]
)
@pytest.mark.parametrize("frame", FRAMES)
def test_an_edit_of_large_shared_arrays_is_refused(frame, edit):
    if frame == "pandas" and pd.__version__ < "3":
        pytest.skip("Before pandas 3, a fit copies the columns.")
    columns = line(200_000)
    fit = kk.lm("y ~ x", FRAMES[frame](columns))
    assert np.isfinite(fit.residuals()).all()
    edit(columns)
    for later in (fit.residuals, fit.summary, fit.check, lambda: pickle.loads(pickle.dumps(fit)).effects()):
        if edit is reverse_the_rows and later.__name__ == "<lambda>":
            continue  # an average is the fit's own in any order
        with pytest.raises(kk.KaikiError, match="data has changed"):
            later()


@pytest.mark.parametrize("source", [dd.read_csv, pl.scan_csv])
@pytest.mark.parametrize(
    "edit", [lambda d: d.assign(count=d["count"][::-1].values), lambda d: d.assign(a="s"), lambda d: d[1:]]
)
def test_a_file_that_is_rewritten_under_a_lazy_frame_is_refused(source, edit, tmp_path):
    data, path = survey()[["count", "x", "a"]], tmp_path / "data.csv"
    data.to_csv(path, index=False)
    fit = kk.glm("count ~ x + a", source(path), "poisson")
    assert len(fit.anova()) == 2
    edit(data).to_csv(path, index=False)
    with pytest.raises(kk.KaikiError, match="changed"):
        fit.anova()


@pytest.mark.parametrize(
    ("formula", "family", "options"),
    [
        ("I(normal + 1e9) ~ x + a", "gaussian", {"weights": "w"}),
        ("I(1e6 + 3 * x) ~ x + I(z + 2000) + I((z + 2000)^2)", "gaussian", {}),
        ("I(count * 1e9) ~ x + a", "poisson", {}),
        ("count ~ x + a", "negbin", {"frequency": "w"}),
        ("count ~ z + a", "poisson", {"link": "identity"}),
        ("I(binary * (a != 'r')) ~ x + a", "binomial", {}),
        ("binary ~ x + a", "binomial", {"method": "firth"}),
    ],
)
@pytest.mark.filterwarnings("ignore::kaiki.KaikiWarning")
def test_rows_that_have_not_changed_are_never_refused(formula, family, options):
    assert np.isfinite(kk.glm(formula, survey(30_000), family, **options).fitted).all()
