"""Columns from Polars."""

from bisect import bisect_left, bisect_right
from itertools import accumulate
from typing import Any

import numpy as np
import polars as pl

from kaiki.data.forking import refuse_polars_after_fork
from kaiki.data.from_numpy import CONVERT_WHOLE_ROWS, Deferred, column_from_values, unusable_type
from kaiki.data.table import Array, Coded, Sliceable, booleans, smallest_codes
from kaiki.data.times import days, zone_name
from kaiki.data.whole import has_long, with_gaps
from kaiki.files.levels import few_levels

_SHORT_ROWS = 1000


def column_from_polars(series: pl.Series) -> Sliceable:
    """A column that views the series where it can. Polars never changes values that are shared."""
    refuse_polars_after_fork()
    dtype = series.dtype
    if len(series) <= _SHORT_ROWS and type(dtype) in (pl.Float64, pl.String, pl.Categorical, pl.Enum):
        return _short(series, dtype)
    if dtype in (pl.Null, pl.Int128, pl.UInt128) or dtype.is_decimal():
        values = series.cast(pl.Float64).to_numpy()
        return column_from_values(series.name, series.to_list()) if has_long(values) else values
    if dtype.is_numeric():
        if series.null_count() and dtype.is_integer():
            values = series.cast(pl.Float64).to_numpy()
            return with_gaps(series.fill_null(0).to_numpy(), np.isnan(values)) if has_long(values) else values
        if len(series) > CONVERT_WHOLE_ROWS and series.null_count():
            return Deferred(series, pl.Series.to_numpy)
        if len(series) > CONVERT_WHOLE_ROWS and series.n_chunks() > 1:
            return _Chunked(series)
        return series.to_numpy()
    if dtype == pl.Boolean:
        missing = series.is_null().to_numpy() if series.null_count() else None
        return booleans((series if missing is None else series.fill_null(False)).to_numpy(), missing)
    if dtype == pl.Time:
        series = series.cast(pl.Duration("ns"))
    if dtype.is_temporal():
        return days(series.to_numpy(), zone_name(getattr(dtype, "time_zone", None)))
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        return _coded(series)
    raise unusable_type(series.name, dtype)


def _short(series: pl.Series, dtype: pl.DataType) -> Sliceable:
    """Each call into Polars takes longer than a few hundred rows do in Python."""
    if isinstance(dtype, pl.Float64):
        return series.to_numpy()
    items = series.to_list()
    origin: Any = {pl.Enum: "declared", pl.String: "text"}.get(type(dtype), "factor")
    listed = dtype.categories.to_list() if isinstance(dtype, pl.Enum) else dict.fromkeys(items)
    labels = [item for item in listed if item is not None]
    places = {None: -1} | {label: place for place, label in enumerate(labels)}
    codes = smallest_codes(np.fromiter(map(places.__getitem__, items), np.intp, len(items)), len(labels))
    return Coded(codes, np.array(labels, dtype=object), origin)


class _Chunked:
    """Numbers that lie in several pieces of memory. Only a block that spans two is copied."""

    def __init__(self, series: pl.Series) -> None:
        self._series = series
        self._views = [chunk.to_numpy() for chunk in series.get_chunks()]
        self._starts = list(accumulate(map(len, self._views), initial=0))

    def __reduce__(self) -> tuple[Any, ...]:
        return _Chunked, (self._series,)

    def __getitem__(self, rows: slice | Array) -> Array:
        """A run of rows, or the rows at ascending positions."""
        if not isinstance(rows, slice):
            groups = np.split(rows, np.searchsorted(rows, self._starts[1:-1]))
            return np.concatenate(
                [
                    view[own - start]
                    for view, own, start in zip(self._views, groups, self._starts, strict=False)
                ]
            )
        (start, stop, _), starts = rows.indices(self._starts[-1]), self._starts
        pieces = range(bisect_right(starts, start) - 1, bisect_left(starts, stop))
        parts = [self._views[i][max(start - starts[i], 0) : stop - starts[i]] for i in pieces]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _coded(series: pl.Series) -> Coded:
    dtype = series.dtype
    if dtype == pl.String and (levels := few_levels(series)):
        marked = (at.fill_null(False) if at.has_nulls() else at for at in levels.values())
        codes = sum((at.to_numpy() * np.int8(n) for n, at in enumerate(marked, 1)), np.array(-1, np.int8))
        return Coded(smallest_codes(codes, len(levels)), np.array(list(levels), dtype=object), "text")
    enum = dtype if isinstance(dtype, pl.Enum) else pl.Enum(series.unique().drop_nulls().cast(pl.String))
    physical = series.cast(enum).to_physical()
    if series.null_count():
        physical = physical.cast(pl.Int32).fill_null(-1)
    labels = np.array(enum.categories.to_list(), dtype=object)
    codes = smallest_codes(physical.to_numpy(), len(labels))
    return Coded(codes, labels, "declared" if dtype is enum else "text" if dtype == pl.String else "factor")
