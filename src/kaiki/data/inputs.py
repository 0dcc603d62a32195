"""From whatever a user passes as `data` to a source of the columns that are needed."""

import os
import sys
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from kaiki.data.forking import refuse_polars_after_fork
from kaiki.data.from_numpy import column_from_values
from kaiki.data.from_pandas import (
    aligned,
    column_from_pandas,
    frame_columns,
    index_levels,
    snapshot,
)
from kaiki.data.source import InMemory, Origin, Source
from kaiki.data.table import Coded, Sliceable
from kaiki.data.times import days
from kaiki.errors import KaikiError
from kaiki.files.options import DEFAULTS, ReadOptions

if TYPE_CHECKING:
    import polars as pl

_ARROW_COLUMNS = ("polars", "Series"), ("pyarrow", "Array"), ("pyarrow", "ChunkedArray")


class Chooser(Protocol):
    """Picks the columns that are needed. The `unlisted` ones may be named, but are no part of the dot."""

    def __call__(self, names: list[str], unlisted: Sequence[str] = (), /) -> list[str]: ...


class DataFile:
    """A path with the options to read it by. Only the columns that a formula needs are typed."""

    def __init__(self, path: str | os.PathLike[str], options: ReadOptions | None = None) -> None:
        self.path, self.options = path, options or DEFAULTS


class Borrowed(dict[Any, Any]):
    """Columns that will not be read again after the call, and so need no copy."""


def open_source(
    data: Any, choose: Chooser, text: Collection[str] = (), factors: Collection[str] = ()
) -> Source:
    """The columns that `choose` picks from the data's names.

    A file's columns in `text` stay text whatever they look like, and those in `factors` keep their spelling.
    `choose` may add to these sets.
    """

    def at_least_one(names: list[str], unlisted: Sequence[str] = ()) -> list[str]:
        """Even a model with no predictors needs a column, to count the rows by."""
        return choose(names, unlisted) or [*names, *unlisted][:1]

    return _open(data, at_least_one, text, factors)


def _open(data: Any, choose: Chooser, text: Collection[str], factors: Collection[str]) -> Source:
    if _is_instance(data, "pandas", "DataFrame"):
        return _from_pandas(data, choose)
    if isinstance(data, Mapping):
        return _from_mapping(data, choose)
    if _is_instance(data, "dask.dataframe", "DataFrame"):
        from kaiki.data.partitioned import Partitioned

        keys = _chosen_keys(data.columns, choose, index_levels(data._meta))
        return Partitioned(data, keys)
    refuse_polars_after_fork()
    if isinstance(data, str | os.PathLike):
        data = DataFile(data)
    if isinstance(data, DataFile):
        return _from_file(data, choose, text, factors)
    if _is_instance(data, "polars", "LazyFrame"):
        from kaiki.files.scan import Scan

        data = Scan(data)
    if _is_instance(data, "kaiki.files.scan", "Scan"):
        from kaiki.data.streamed import Streamed

        return Streamed(data.select(choose, text, factors))
    return _from_arrow(data, choose)


def _is_instance(data: object, module: str, name: str) -> bool:
    """A library that has not been imported cannot have made the data."""
    return isinstance(data, getattr(sys.modules.get(module), name, ()))


def _chosen_keys(keys: Any, choose: Chooser, unlisted: Sequence[str] = ()) -> list[Any]:
    """The data's own keys for the chosen names."""
    names = [str(key) for key in keys]
    chosen = choose(names, unlisted)
    by_name = dict(zip(names, keys, strict=True))
    if len(by_name) < len(names):
        counts = Counter(names)
        for name in chosen:
            if counts[name] > 1:
                raise KaikiError("More than one column is named {column}. Rename one of them.", column=name)
    return [by_name.get(name, name) for name in chosen]


def _from_pandas(frame: Any, choose: Chooser) -> InMemory:
    keys = _chosen_keys(names := frame.columns.tolist(), choose, index_levels(frame))
    columns, held = frame_columns(frame, names, keys)
    return InMemory(columns, len(frame), Origin(pandas=True, index=frame.index), owners=held)


def _from_mapping(mapping: Mapping[Any, Any], choose: Chooser) -> InMemory:
    chosen = set(_chosen_keys(list(mapping), choose))
    given = {str(key): values for key, values in mapping.items() if key in chosen}
    sized = [name for name, values in given.items() if _is_sequence(values)]
    borrow, series = isinstance(mapping, Borrowed), getattr(sys.modules.get("pandas"), "Series", ())
    held = {name: v if borrow else snapshot(v) for name, v in given.items() if isinstance(v, series)}
    if held:
        given |= aligned(held, alone=len(held) == len(sized))
    columns = {name: _column(name, values, borrow) for name, values in given.items()}
    sizes = {name: len(given[name]) for name in sized}
    if len(set(sizes.values())) > 1:
        lengths = [f"{name} ({size})" for name, size in sizes.items()]
        raise KaikiError("The columns differ in length: {lengths}.", lengths=lengths)
    size = max(sizes.values(), default=min(len(columns), 1))
    repeated = {name: columns[name][np.zeros(size, np.intp)] for name in columns if name not in sizes}
    return InMemory(columns | repeated, size, Origin(), owners=held)


def _is_sequence(values: Any) -> bool:
    return hasattr(values, "__len__") and not isinstance(values, str) and getattr(values, "shape", None) != ()


def _column(name: str, values: Any, borrow: bool) -> Sliceable:
    """Each library's own arrays keep their type, where NumPy would lose digits and zones."""
    if isinstance(values, np.ndarray | list):
        return column_from_values(name, values, borrow)
    if _is_instance(values, "pandas", "Index") or _is_instance(
        values, "pandas.api.extensions", "ExtensionArray"
    ):
        values = sys.modules["pandas"].Series(values, copy=True)
    if _is_instance(values, "pandas", "Series"):
        return column_from_pandas(name, values)
    if any(_is_instance(values, *kind) for kind in _ARROW_COLUMNS):
        if zone := _arrow_zone(values):
            return days(values.to_numpy(zero_copy_only=False), zone)
        import polars as pl

        from kaiki.data.from_polars import column_from_polars

        refuse_polars_after_fork()
        return column_from_polars(pl.Series(name, values))
    return column_from_values(name, values, borrow)


def _arrow_zone(column: Any) -> str | None:
    """Such a column does not go through Polars, which refuses an offset such as +05:30."""
    return getattr(getattr(column, "type", None), "tz", None)


def _from_file(file: DataFile, choose: Chooser, text: Collection[str], factors: Collection[str]) -> Source:
    from kaiki.files.reader import fits_in_memory, load

    if not fits_in_memory(file.path):
        from kaiki.files.scan import Scan

        return _open(Scan(file.path, file.options), choose, text, factors)
    loaded = load(file.path, file.options, choose, text, factors)
    return _from_polars(loaded.frame, Origin.of(loaded))


def _from_pyarrow(data: Any, choose: Chooser) -> InMemory:
    """Its categories and its saved index are read as those of an Arrow file are."""
    import polars as pl

    from kaiki.files.formats.columnar import table_in_memory
    from kaiki.files.reader import load_tables
    from kaiki.files.selection import Selection, chosen_names

    table = table_in_memory("Table", data)
    names = _chosen_keys(data.column_names, lambda *_: chosen_names([table], choose))
    factors = [name for name in names if hasattr(data[name].type, "ordered")]
    columns = {name: _column(name, data[name], borrow=True) for name in names if _arrow_zone(data[name])}
    for name in factors:
        if coded := _text_dictionary(
            data[name], table.declared(data.column_names.index(name)).dtype == pl.Enum
        ):
            columns[name] = coded
    others = data.select([name for name in names if name not in columns and name not in factors])
    columns |= _from_polars(pl.DataFrame(pl.from_arrow(others, rechunk=False)), Origin()).columns
    if not (rest := [name for name in factors if name not in columns]):
        return InMemory(columns, len(data), Origin())
    loaded = load_tables([table], Selection(rest))
    columns |= _from_polars(loaded.frame, Origin()).columns
    return InMemory(columns, len(data), Origin(codebooks=loaded.codebooks))


def _text_dictionary(column: Any, is_declared: bool) -> Coded | None:
    """An Arrow dictionary of distinct strings already is a factor's codes and labels."""
    whole = column.combine_chunks() if hasattr(column, "chunks") else column
    labels = whole.dictionary.to_pylist()
    if len({label for label in labels if isinstance(label, str)}) < len(labels) or not labels:
        return None
    codes = whole.indices.cast("int32").fill_null(-1).to_numpy()
    return Coded(codes, np.array(labels, dtype=object), "declared" if is_declared else "factor")


def _from_arrow(data: Any, choose: Chooser) -> InMemory:
    import polars as pl

    if _is_instance(data, "pyarrow", "Table") or _is_instance(data, "pyarrow", "RecordBatch"):
        return _from_pyarrow(data, choose)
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
