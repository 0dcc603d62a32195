"""Columns from pandas, which is not a dependency: only the given objects' own methods are used."""

import sys
from typing import Any, cast

import numpy as np

from kaiki.data.from_numpy import (
    CONVERT_WHOLE_ROWS,
    Deferred,
    column_from_array,
    column_from_objects,
    unusable_type,
)
from kaiki.data.table import Array, Coded, Days, Sliceable, booleans, label_text
from kaiki.data.times import days, named, zone_name
from kaiki.data.whole import with_gaps
from kaiki.errors import KaikiError

_SHORT_ROWS = 5000


def snapshot(values: Any) -> Any:
    """A series or a frame as it is now. While it is held, pandas 3 copies before it writes."""
    return values.copy(deep=sys.modules["pandas"].__version__ < "3")


def index_levels(frame: Any) -> list[str]:
    """The names in a frame's index that no column has."""
    return [str(name) for name in frame.index.names if name is not None and name not in frame.columns]


def series_of(frame: Any, key: Any) -> Any:
    """A column, or else a level of the index."""
    try:
        return frame[key]
    except KeyError:
        place = [str(name) for name in frame.index.names].index(key)
        return sys.modules["pandas"].Series(frame.index.get_level_values(place))


def frame_columns(frame: Any, names: list[Any], keys: list[Any]) -> tuple[dict[str, Sliceable], Any]:
    """Some columns as they are now, and the snapshot that they may view. A short frame's are copies.

    Numbers and categories are taken without making a Series, which costs as much as a thousand rows do.
    """
    is_short, places = len(frame) <= _SHORT_ROWS, {key: place for place, key in enumerate(names)}
    pandas, array_at = sys.modules["pandas"], getattr(frame, "_get_column_array", None)
    shares = not is_short and pandas.__version__ >= "3"
    held, columns = [snapshot(frame)] if shares else [], dict[str, Sliceable]()
    for key in keys:
        name, own = str(key), cast(Any, array_at(places[key]) if array_at and key in places else None)
        if type(own) is np.ndarray and own.dtype.kind in "fiub":
            columns[name] = column_from_array(name, _read_only(own) if shares else own.copy())
        elif type(own) is pandas.Categorical:
            codes = own.codes if shares else own.codes.copy()
            columns[name] = _categories(name, codes, own.categories, own.ordered)
        else:
            held.append(series := snapshot(series_of(frame, key)))
            columns[name] = column_from_pandas(name, series)
    return columns, held


def _read_only(values: Array) -> Array:
    view = values.view()
    view.flags.writeable = False
    return view


def aligned(series: dict[str, Any], alone: bool) -> dict[str, Any]:
    """Series on the labels of all their indexes, in order of appearance. `alone` is without other columns."""
    first, *others = (own.index for own in series.values())
    if all(first.equals(index) for index in others):
        return series
    comparable = all(
        i.is_unique and i.nlevels == first.nlevels and i.isin(first).any() for i in (first, *others)
    )
    if not (alone and comparable):
        raise KaikiError(
            "The pandas series {columns} have different indexes, by which their rows cannot be aligned. "
            "Put all the columns in one DataFrame, or pair them by position with .to_numpy().",
            columns=list(series),
        )
    # A gap would turn plain integers into floats.
    nullable = {name: s.convert_dtypes() if s.dtype.kind in "iub" else s for name, s in series.items()}
    return dict(sys.modules["pandas"].concat(nullable, axis=1, sort=False).items())


def column_from_pandas(name: str, series: Any) -> Sliceable:
    """A column that views the series where it can."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return column_from_array(name, series.values)
    if dtype.name == "category":
        return _categories(name, series.array.codes, dtype.categories, dtype.ordered)
    if dtype.kind in "fiu":
        return (
            Deferred(series.array, _numbers) if len(series) > CONVERT_WHOLE_ROWS else _numbers(series.array)
        )
    if dtype.kind == "b":
        return booleans(series.to_numpy(dtype=bool, na_value=False), series.isna().to_numpy())
    if dtype.kind == "M" and (zone := getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None)):
        return days(
            series.to_numpy(f"M8[{series.dt.unit}]", na_value=np.datetime64("NaT", "s")), zone_name(zone)
        )
    try:
        codes, distinct = series.array.factorize()
    except (TypeError, NotImplementedError):
        raise unusable_type(name, dtype) from None
    return column_from_objects(name, codes, distinct.tolist(), series)


def _numbers(array: Any) -> Array:
    plain = getattr(array.dtype, "numpy_dtype", None) or array.dtype.subtype
    if plain.kind == "f":
        return np.asarray(array.to_numpy(dtype=plain, na_value=np.nan))
    if not (missing := np.asarray(array.isna())).any():
        return np.asarray(array, dtype=plain)
    return with_gaps(np.asarray(array.fillna(0), dtype=plain), missing)


def _categories(name: str, codes: Array, categories: Any, ordered: bool) -> Coded:
    items = categories.tolist()
    origin: Any = "sorted" if not ordered and categories.is_monotonic_increasing else "declared"
    if categories.dtype.kind in "iub":
        return Coded(codes, np.array(items, np.uint64 if categories.dtype == np.uint64 else None), origin)
    if categories.dtype.kind == "f":
        return Coded(codes, categories.to_numpy().astype(str).astype(float), origin)
    if set(map(type, items)) <= {str}:
        return Coded(codes, np.array(items, object), origin)
    if categories.inferred_type in ("datetime64", "datetime", "date"):
        times = column_from_pandas(name, categories.to_series())
        if isinstance(times, Days):
            each = named(times)
            return Coded(codes, each.labels[each.codes], origin, times)
    return Coded(codes, np.array([i if type(i) is str else label_text(i) for i in items], object), origin)
