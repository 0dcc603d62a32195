"""Dates, times and durations: their count of days, their zone, and their text."""

import datetime as dt
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from kaiki.data.table import Array, Coded, Days

# The clocks that are no zone's name.
NAIVE, DURATION, SEVERAL_ZONES = "naive", "duration", "several zones"

_EPOCH = np.datetime64(0, "s")
_OFFSET = r"Z|[-+]\d\d(?::?\d\d){0,2}"
_TEXT = re.compile(
    rf"(\d{{4}})(?:[-/](\d\d?)(?:[-/](\d\d?))?|(\d\d)(\d\d))?"
    rf"(?:[T ](\d\d?(?::\d\d){{0,2}}(?:\.\d+)?) ?({_OFFSET})?)?"
)


def days(ticks: Array, zone: str = NAIVE) -> Days:
    """NumPy's times or durations as days. The times of a zone are given in UTC."""
    is_span = ticks.dtype.kind == "m"
    counts = (ticks if is_span else ticks - _EPOCH) / np.timedelta64(1, "D")
    return on_clock(counts, DURATION if is_span else zone, None if is_span else ticks)


def on_clock(counts: Array, clock: str | None, exact: Array | None = None) -> Days:
    """Counts of days as the times or durations that they stand for."""
    column = np.asarray(counts).view(Days)
    column.clock, column.exact = clock, exact
    return column


def has_zone(clock: str | None) -> bool:
    """Whether times on this clock are instants."""
    return clock not in (None, NAIVE, DURATION)


def zone_name(zone: dt.tzinfo | str | None) -> str:
    """A name by which the zone is found again, whichever library it is from."""
    if zone is None or isinstance(zone, str):
        return zone or NAIVE
    if (offset := zone.utcoffset(None)) is not None:
        return _offset_text(offset) if offset else "UTC"
    named = re.search(r"'(?:.*zoneinfo/)?([A-Z][\w/+-]*)'", repr(zone))
    return named[1] if named else SEVERAL_ZONES


def tzinfo_of(clock: str | None) -> dt.tzinfo:
    """The rules of a clock's zone. Without one, they are UTC's, which shift nothing."""
    if clock is None or not has_zone(clock) or clock in ("UTC", "Z", SEVERAL_ZONES):
        return dt.UTC
    if re.fullmatch(_OFFSET, clock):
        return dt.datetime.fromisoformat(f"2000-01-01T00{clock}").tzinfo or dt.UTC
    from zoneinfo import ZoneInfo

    return ZoneInfo(clock)


def from_objects(moments: Sequence[Any]) -> Days:
    """Python's, NumPy's or pandas' dates and times, with None for a missing one."""
    zones = {id(zone): zone for zone in (getattr(m, "tzinfo", None) for m in moments if m is not None)}
    names = {zone_name(zone) for zone in zones.values()}
    fine = any(
        getattr(moment, "nanosecond", 0) or getattr(moment, "dtype", "") == "M8[ns]" for moment in moments
    )
    ticks = np.array([_in_utc(moment) for moment in moments], "M8[ns]" if fine else "M8[us]")
    return days(ticks, names.pop() if len(names) == 1 else SEVERAL_ZONES)


def from_texts(texts: Sequence[str | None], clock: str | None) -> Days:
    """Texts such as 2024-01-05 09:30 as times on a clock. Any other text raises ValueError."""
    parts = [_split(text) for text in texts]
    ticks = np.array([wall for wall, _ in parts], "M8")
    ticks = ticks.astype(np.promote_types(ticks.dtype, "M8[s]"))
    for offset in {offset for _, offset in parts}:
        rows = np.array([own == offset for _, own in parts])
        ticks[rows] = _ticks(moved(moved(days(ticks[rows]), offset or NAIVE), clock))
    return days(ticks, clock or NAIVE)


def moved(times: Days, clock: str | None) -> Days:
    """Times on another clock. Between zones the instant stays; to or from no zone, the time of day does."""
    if clock is None or times.clock is None or has_zone(times.clock) == has_zone(clock):
        return on_clock(times, clock, times.exact)
    if clock == SEVERAL_ZONES or times.clock == SEVERAL_ZONES:
        raise ValueError(SEVERAL_ZONES)
    ticks, zone = _ticks(times), tzinfo_of(clock if has_zone(clock) else times.clock)
    seconds, places = np.unique(ticks.astype("M8[s]"), return_inverse=True)
    if has_zone(clock):
        return days(ticks - _offsets([m and m.replace(tzinfo=zone) for m in seconds.tolist()])[places], clock)
    return days(ticks + _offsets(_local(seconds, zone))[places])


def named(times: Days) -> Coded:
    """Times as categories, labelled as their own clock shows them."""
    ticks, codes = np.unique(_ticks(times), return_inverse=True)
    ticks = ticks[~np.isnat(ticks)]
    distinct = days(ticks, times.clock or NAIVE)
    endings = ["Z" if times.clock == SEVERAL_ZONES else ""] * len(ticks)
    if (zone := tzinfo_of(times.clock)) is not dt.UTC:
        local = _local(ticks.astype("M8[s]"), zone)
        ticks = ticks + _offsets(local)
        # When clocks go back an hour comes twice, and its offset tells the second from the first.
        endings = [_offset_text(moment.utcoffset()) if moment.fold else "" for moment in local]
    walls = ticks.astype(np.promote_types(ticks.dtype, "M8[s]")).astype(str).tolist()
    labels = [_shortest(wall, ending) for wall, ending in zip(walls, endings, strict=True)]
    return Coded(np.where(codes < len(labels), codes, -1), np.array(labels, dtype=object), "factor", distinct)


def respelt(text: str) -> str:
    """A time as `named` spells it, less its offset. Other text stays as it is."""
    try:
        return (
            _shortest(str(np.datetime64(_split(text)[0]) + np.timedelta64(0, "s")), "")
            if ":" in text
            else text
        )
    except ValueError:
        return text


def _ticks(times: Days) -> Array:
    counts = np.asarray(times)
    if times.exact is None:
        return np.asarray(_EPOCH + np.round(counts * 86400.0).astype("m8[s]"))
    return np.where(np.isnan(counts), np.datetime64("NaT", "D"), times.exact)


def _split(text: str | None) -> tuple[str, str | None]:
    """The time of day in NumPy's spelling, and the offset if there is one."""
    if not text or text == "NaT":
        return "NaT", None
    if not (found := _TEXT.fullmatch(text.strip())):
        raise ValueError(text)
    year, month, day, compact_month, compact_day, time, offset = found.groups()
    date = f"{year}-{month or compact_month or 1:0>2}-{day or compact_day or 1:0>2}"
    return (f"{date}T{'0' * (time[1:2] in ':')}{time}" if time else date), offset


def _shortest(wall: str, ending: str) -> str:
    wall = wall.rstrip("0").rstrip(".") if "." in wall else wall
    return (wall + ending).removesuffix("T00:00:00")


def _local(seconds: Array, zone: dt.tzinfo) -> list[Any]:
    return [moment and moment.replace(tzinfo=dt.UTC).astimezone(zone) for moment in seconds.tolist()]


def _offsets(moments: list[Any]) -> Array:
    return np.array([moment.utcoffset().total_seconds() if moment else 0 for moment in moments], int).view(
        "m8[s]"
    )


def _offset_text(offset: dt.timedelta) -> str:
    return dt.time(tzinfo=dt.timezone(offset)).isoformat()[8:]


def _in_utc(moment: Any) -> Any:
    if hasattr(moment, "to_datetime64"):  # pandas' own, which has nanoseconds
        return moment.to_datetime64()
    if isinstance(moment, dt.datetime) and moment.tzinfo:
        return moment.astimezone(dt.UTC).replace(tzinfo=None)
    return moment
