"""Times keep their zone and their fractions, and dates and durations stay apart."""

import datetime as dt
from zoneinfo import ZoneInfo

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from oracle import values

import kaiki as kk

DAYS = ["2024-03-30", "2024-03-31", "2024-04-01", "2024-04-02"]
Y = [1, 2, 2, 3, 6, 7, 7, 8]
MEANS = [1.5, 2.5, 6.5, 7.5]
SOURCES = {
    "pandas": lambda d: d,
    "arrow-backed": lambda d: pa.table(d).to_pandas(types_mapper=pd.ArrowDtype),
    "categorical": lambda d: d.astype({"t": "category"}),
    "objects": lambda d: d.astype({"t": object}),
    "python": lambda d: {"y": d.y, "t": [t.to_pydatetime() for t in d.t]},
    "index": lambda d: d.set_index("t"),
    "polars": pl.from_pandas,
    "lazy": lambda d: pl.from_pandas(d).lazy(),
    "pyarrow": pa.table,
    "dask": lambda d: dd.from_pandas(d, npartitions=2),
}


def daily(zone):
    return pd.DataFrame({"t": pd.DatetimeIndex(DAYS, tz=zone).repeat(2), "y": Y})


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "Europe/Berlin", "dateutil/America/New_York", "-03:30"])
@pytest.mark.parametrize("source", SOURCES)
def test_compared_and_labelled_in_their_own_zone(source, zone, tmp_path):
    if zone.startswith("dateutil") and pd.__version__ < "3":
        pytest.skip("pandas 2 cannot always make times in a zone of dateutil's.")
    if zone == "-03:30" and source in ("polars", "lazy"):
        zone = "America/St_Johns"  # Polars has no fixed offsets
    frame = daily(zone)
    data = SOURCES[source](frame)
    levels = kk.lm("y ~ 0 + factor(t)", data)
    assert levels.coef == pytest.approx({f"factor(t)[{day}]": m for day, m in zip(DAYS, MEANS, strict=True)})
    for test in (
        't >= "2024-04-01"',
        't > "20240331"',
        "t > 20240331",
        't %in% c("2024-04-01 00:00", "2024-04-02")',
    ):
        step = kk.lm(f"y ~ I({test})", data)
        assert values(step.coef) == pytest.approx([2, 5])
    for fit, expected in ((levels, MEANS), (step, [2, 2, 7, 7])):
        fit.save(tmp_path / "model.json")
        model, t = kk.load(tmp_path / "model.json"), frame.t[::2]
        for new in (t, t.dt.tz_convert("UTC"), t.dt.tz_localize(None), t.astype(str), DAYS):
            assert model.predict({"t": new}) == pytest.approx(expected)
    assert levels.effects()["estimate"].to_list() == pytest.approx([1, 5, 6])


def test_an_instant_counts_its_days_in_utc():
    fit = kk.lm("y ~ t", daily("Asia/Tokyo"))
    assert values(fit.coef)[::-1] == pytest.approx(np.polyfit(19812 + np.arange(8) // 2 - 9 / 24, Y, 1))


def test_a_model_without_a_zone_reads_the_time_of_day():
    assert kk.lm("y ~ factor(t)", daily(None)).predict(daily("Asia/Tokyo"))[::2] == pytest.approx(MEANS)


@pytest.mark.parametrize("source", ["pandas", "python", "objects", "polars"])
def test_the_hour_that_comes_twice(source):
    t = pd.date_range("2024-11-03 04:30", periods=4, freq="h", tz="UTC").tz_convert("America/New_York")
    fit = kk.lm("y ~ 0 + factor(t)", SOURCES[source](pd.DataFrame({"t": t.repeat(2), "y": Y})))
    assert values(fit.coef) == pytest.approx(MEANS)
    assert list(fit.coef)[1:3] == ["factor(t)[2024-11-03T01:30:00]", "factor(t)[2024-11-03T01:30:00-05:00]"]
    assert fit.effects()["estimate"].to_list() == pytest.approx([1, 5, 6])


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_fractions_of_a_second(unit):
    data = {"t": np.datetime64("2024-01-01") + (np.arange(8) // 2).astype(f"m8[{unit}]"), "y": Y}
    assert values(kk.lm("y ~ 0 + factor(t)", data).coef) == pytest.approx(MEANS)
    assert values(kk.lm(f'y ~ I(t >= "{data["t"][4]}")', data).coef) == pytest.approx([2, 5])


def test_times_in_several_zones_are_compared_only_with_an_instant():
    data = {
        "t": [dt.datetime(2024, 4, 1, tzinfo=ZoneInfo(z)) for z in ("Asia/Tokyo", "Europe/Paris")] * 4,
        "y": Y,
    }
    assert values(kk.lm('y ~ I(t > "2024-03-31T18:00Z")', data).coef) == pytest.approx([4, 1])
    with pytest.raises(kk.KaikiError, match="several zones"):
        kk.lm('y ~ I(t > "2024-04-01")', data)


def test_a_date_in_new_data():
    fit = kk.lm(
        "y ~ t",
        {"t": np.array(["2024-03-01", "2024-03-11", "2024-03-21"] * 2, "M8"), "y": [1, 11, 21, -1, 9, 19]},
    )
    for day in (20240329, 20240329.0, "20240329", "2024/3/29", 19811, dt.date(2024, 3, 29)):
        assert fit.predict({"t": [day, None]}) == pytest.approx([28, np.nan], nan_ok=True)
    assert fit.effects(at={"t": 20240329})["t"].to_list() == ["2024-03-29"]
    for day in (
        20241345,
        202403,
        1711670400,
        "19811",
        "today",
        True,
        dt.timedelta(3),
        np.timedelta64(3, "D"),
    ):
        with pytest.raises(kk.KaikiError, match="dates or times"):
            fit.predict({"t": [day]})


def test_far_dates_have_effects_and_plots():
    fit = kk.lm("y ~ poly(t, 1)", {"t": np.datetime64("2900-01-01") + np.arange(8).astype("m8[D]"), "y": Y})
    assert fit.effects()["estimate"][0] == pytest.approx(np.polyfit(range(8), Y, 1)[0], rel=1e-4)
    assert fit.plot().axes


def test_a_duration_is_no_date():
    data = {"t": pd.to_timedelta([1, 1, 2, 2, 2.5, 2.5, 10, 10], "D"), "y": Y}
    fit = kk.lm("y ~ 0 + factor(t)", data)
    assert list(fit.coef) == [f"factor(t)[{days}]" for days in (1, 2, 2.5, 10)]
    assert fit.predict({"t": [dt.timedelta(hours=60)]}) == pytest.approx([6.5])
    assert fit.effects()["estimate"].to_list() == pytest.approx([1, 5, 6])
    for day in (dt.date(1970, 1, 3), "1970-01-03"):
        with pytest.raises(kk.KaikiError, match="durations"):
            fit.predict({"t": [day]})
