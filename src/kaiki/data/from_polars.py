"""Columns from Polars."""

import numpy as np
import polars as pl

from kaiki.data.forking import refuse_polars_after_fork
from kaiki.data.from_numpy import CONVERT_WHOLE_ROWS, Deferred, column_from_array, unusable_type
from kaiki.data.table import Coded, Sliceable, booleans, smallest_codes


def column_from_polars(series: pl.Series) -> Sliceable:
    """A column that views the series where it can. Polars never changes values that are shared."""
    refuse_polars_after_fork()
    dtype = series.dtype
    if dtype in (pl.Null, pl.Int128, pl.UInt128) or dtype.is_decimal():
        return series.cast(pl.Float64).to_numpy()
    if dtype.is_numeric():
        if series.null_count() and dtype.is_integer():
            series = series.cast(pl.Float64)
        if len(series) > CONVERT_WHOLE_ROWS and (series.null_count() or series.n_chunks() > 1):
            return Deferred(series, pl.Series.to_numpy)
        return series.to_numpy()
    if dtype == pl.Boolean:
        missing = series.is_null().to_numpy() if series.null_count() else None
        return booleans((series if missing is None else series.fill_null(False)).to_numpy(), missing)
    if dtype == pl.Time:
        series = series.cast(pl.Duration("ns"))
    if dtype.is_temporal():
        return column_from_array(series.name, series.to_numpy())
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        return _coded(series)
    raise unusable_type(series.name, dtype)


def _coded(series: pl.Series) -> Coded:
    dtype = series.dtype
    enum = dtype if isinstance(dtype, pl.Enum) else pl.Enum(series.unique().drop_nulls().cast(pl.String))
    physical = series.cast(enum).to_physical()
    if series.null_count():
        physical = physical.cast(pl.Int32).fill_null(-1)
    labels = np.array(enum.categories.to_list(), dtype=object)
    codes = smallest_codes(physical.to_numpy(), len(labels))
    return Coded(codes, labels, "declared" if dtype is enum else "text" if dtype == pl.String else "factor")
