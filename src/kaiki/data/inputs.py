"""From whatever a user passes as `data` to a source of the columns that are needed."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from kaiki.data.forking import refuse_polars_after_fork
from kaiki.data.from_numpy import column_from_values
from kaiki.data.from_pandas import column_from_pandas, snapshot
from kaiki.data.source import InMemory, Origin, Source
from kaiki.data.table import Sliceable
from kaiki.errors import KaikiError
from kaiki.files.options import ReadOptions

if TYPE_CHECKING:
    import polars as pl

Chooser: TypeAlias = Callable[[list[str]], list[str]]


class DataFile:
    """A path with the options to read it by. Only the columns that a formula needs are typed."""

    def __init__(self, path: str | os.PathLike[str], options: ReadOptions | None = None) -> None:
        self.path, self.options = path, options or ReadOptions()


class Borrowed(dict[Any, Any]):
    """Columns that will not be read again after the call, and so need no copy."""


def open_source(data: Any, choose: Chooser, text: Collection[str] = ()) -> Source:
    """The columns that `choose` picks from the data's names.

    A file's columns in `text` stay text whatever they look like. `choose` may add to that set.
    """
    # Even a model with no predictors needs one column, to count the rows by.
    return _open(data, lambda names: choose(names) or names[:1], text)


def _open(data: Any, choose: Chooser, text: Collection[str]) -> Source:
    if _is_instance(data, "pandas", "DataFrame"):
        return _from_pandas(data, choose)
    if isinstance(data, Mapping):
        return _from_mapping(data, choose)
    if _is_instance(data, "dask.dataframe", "DataFrame"):
        from kaiki.data.partitioned import Partitioned

        return Partitioned(data[_chosen_keys(data.columns, choose)])
    refuse_polars_after_fork()
    if isinstance(data, str | os.PathLike):
        data = DataFile(data)
    if isinstance(data, DataFile):
        return _from_file(data, choose, text)
    if _is_instance(data, "polars", "LazyFrame"):
        from kaiki.files.scan import Scan

        data = Scan(data)
    if _is_instance(data, "kaiki.files.scan", "Scan"):
        from kaiki.data.streamed import Streamed

        return Streamed(data.select(data.choose(choose), text))
    return _from_arrow(data, choose)


def _is_instance(data: object, module: str, name: str) -> bool:
    """A library that has not been imported cannot have made the data."""
    return isinstance(data, getattr(sys.modules.get(module), name, ()))


def _chosen_keys(keys: Any, choose: Chooser) -> list[Any]:
    """The data's own keys for the chosen names."""
    names = [str(key) for key in keys]
    chosen = choose(names)
    by_name = dict(zip(names, keys, strict=True))
    if len(by_name) < len(names):
        counts = Counter(names)
        for name in chosen:
            if counts[name] > 1:
                raise KaikiError("More than one column is named {column}. Rename one of them.", column=name)
    return [by_name[name] for name in chosen]


def _from_pandas(frame: Any, choose: Chooser) -> InMemory:
    held = {str(key): snapshot(frame[key]) for key in _chosen_keys(frame.columns.tolist(), choose)}
    columns = {name: column_from_pandas(name, series) for name, series in held.items()}
    return InMemory(columns, len(frame), Origin(pandas=True, index=frame.index), owners=held)


def _from_mapping(mapping: Mapping[Any, Any], choose: Chooser) -> InMemory:
    columns: dict[str, Sliceable] = {}
    sizes, held = {}, []
    for key in _chosen_keys(list(mapping), choose):
        name, values = str(key), mapping[key]
        if _is_instance(values, "pandas", "Categorical"):
            values = sys.modules["pandas"].Series(values, copy=True)
        if _is_instance(values, "pandas", "Series"):
            held.append(snapshot(values[:]))
            columns[name] = column_from_pandas(name, held[-1])
        elif _is_instance(values, "polars", "Series"):
            from kaiki.data.from_polars import column_from_polars

            columns[name] = column_from_polars(values.alias(name))
        else:
            columns[name] = column_from_values(name, values, borrow=isinstance(mapping, Borrowed))
        if (
            hasattr(values, "__len__")
            and not isinstance(values, str)
            and getattr(values, "shape", None) != ()
        ):
            sizes[name] = len(values)
    if any(
        not series.index.equals(held[0].index) and set(series.index) == set(held[0].index) for series in held
    ):
        raise KaikiError("The pandas series have their index in different orders. Put them in one DataFrame.")
    if len(set(sizes.values())) > 1:
        lengths = [f"{name} ({size})" for name, size in sizes.items()]
        raise KaikiError("The columns differ in length: {lengths}.", lengths=lengths)
    size = max(sizes.values(), default=min(len(columns), 1))
    repeated = {name: columns[name][np.zeros(size, np.intp)] for name in columns if name not in sizes}
    return InMemory(columns | repeated, size, Origin(), owners=held)


def _from_file(file: DataFile, choose: Chooser, text: Collection[str]) -> Source:
    from kaiki.files.reader import fits_in_memory, load

    if not fits_in_memory(file.path):
        from kaiki.files.scan import Scan

        return _open(Scan(file.path, file.options), choose, text)
    loaded = load(file.path, file.options, choose, text)
    return _from_polars(loaded.frame, Origin(loaded.places.locate, loaded.notes, loaded.strays, is_file=True))


def _from_arrow(data: Any, choose: Chooser) -> InMemory:
    import polars as pl

    if _is_instance(data, "pyarrow", "Table") or _is_instance(data, "pyarrow", "RecordBatch"):
        data = data.select(_chosen_keys(data.column_names, choose))
        return _from_polars(pl.DataFrame(pl.from_arrow(data, rechunk=False)), Origin())
    if not isinstance(data, pl.DataFrame):
        raise KaikiError(
            "The data is a {type}. Pass a pandas, Polars, PyArrow or Dask frame, a dict of columns, "
            "or the path of a file.",
            type=type(data).__name__,
        )
    return _from_polars(data, Origin(), _chosen_keys(data.columns, choose))


def _from_polars(frame: "pl.DataFrame", origin: Origin, names: list[str] | None = None) -> InMemory:
    from kaiki.data.from_polars import column_from_polars

    columns = {name: column_from_polars(frame.get_column(name)) for name in names or frame.columns}
    return InMemory(columns, frame.height, origin)
