"""Columns from pandas, which is not a dependency: only the given objects' own methods are used."""

import sys
from typing import Any

import numpy as np

from kaiki.data.from_numpy import (
    CONVERT_WHOLE_ROWS,
    Deferred,
    column_from_array,
    column_from_distinct,
    unusable_type,
)
from kaiki.data.table import Array, Coded, Sliceable, booleans, label_text


def snapshot(series: Any) -> Any:
    """The series as it is now. While it is held, pandas 3 copies before it writes."""
    return series.copy() if sys.modules["pandas"].__version__ < "3" else series


def column_from_pandas(name: str, series: Any) -> Sliceable:
    """A column that views the series where it can."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return column_from_array(name, series.values)
    if dtype.name == "category":
        return Coded(series.array.codes, _category_labels(dtype.categories), "declared")
    if dtype.kind in "fiu":
        return (
            Deferred(series.array, _numbers) if len(series) > CONVERT_WHOLE_ROWS else _numbers(series.array)
        )
    if dtype.kind == "b":
        return booleans(series.to_numpy(dtype=bool, na_value=False), series.isna().to_numpy())
    if dtype.kind == "M" and getattr(dtype, "tz", None):
        return column_from_array(name, series.dt.tz_convert(None).to_numpy())
    try:
        codes, distinct = series.factorize()
    except (TypeError, NotImplementedError):
        raise unusable_type(name, dtype) from None
    return column_from_distinct(name, codes, distinct.tolist())


def _numbers(array: Any) -> Array:
    plain = getattr(array.dtype, "numpy_dtype", np.dtype(float))
    if plain.kind in "iu" and not array.isna().any():
        return np.asarray(array, dtype=plain)  # identifiers past 2^53 stay distinct
    return np.asarray(array.to_numpy(dtype=plain if plain.kind == "f" else float, na_value=np.nan))


def _category_labels(categories: Any) -> Array:
    if categories.dtype.kind in "fiub":
        return np.asarray(categories.tolist())
    if categories.dtype.kind == "M":
        categories = categories.astype(str)
    return np.array([item if type(item) is str else label_text(item) for item in categories.tolist()], object)
