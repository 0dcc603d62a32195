"""Parquet and Arrow.

Polars reads them, but drops the order of a pandas Categorical. PyArrow, with which pandas wrote it, keeps it.
"""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

import polars as pl

from kaiki.files.options import ReadOptions
from kaiki.files.sources import Source, damaged
from kaiki.files.tables import Origin, TypedTable
from kaiki.files.typed_reading import refusing_damage
from kaiki.messages import Message
from kaiki.notes import Note

_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"
_PANDAS_CATEGORICAL = re.compile(rb'"pandas_type": ?"categorical"')


def open_parquet(source: Source, options: ReadOptions) -> TypedTable:
    """Read the footer."""
    with refusing_damage(source.name):
        content = source.content()
        table = _table(source, pl.scan_parquet(content, glob=False, hive_partitioning=False))
        if not (_categoricals(table) and "pandas" in pl.read_parquet_metadata(content)):
            return table
    if not find_spec("pyarrow"):
        return _with_order_unknown(table)
    return replace(table, categories=cache(partial(_parquet_categories, source)))


def open_arrow(source: Source, options: ReadOptions) -> TypedTable:
    """Read the footer of an Arrow file, or all of an Arrow stream, which has none."""
    with refusing_damage(source.name):
        start = next(source.blocks())
        is_file, from_pandas = start.startswith(b"ARROW1"), bool(_PANDAS_CATEGORICAL.search(start))
        if from_pandas and find_spec("pyarrow"):
            return _table(source, _read_with_categories(source, is_file).lazy())
        if is_file:
            table = _table(source, pl.scan_ipc(source.content(), glob=False, hive_partitioning=False))
        else:
            table = _table(source, pl.read_ipc_stream(_whole_stream(source)).lazy())
        return _with_order_unknown(table) if from_pandas else table


def _whole_stream(source: Source) -> bytes:
    content = b"".join(source.blocks())
    if not content.endswith(_END_OF_STREAM):  # a stream that breaks off would pass for a shorter one
        raise damaged(source.name, EOFError("no end-of-stream marker"))
    return content


def _table(source: Source, frame: pl.LazyFrame) -> TypedTable:
    height = frame.select(pl.len()).collect().item()
    frame = frame.drop("__index_level_0__", strict=False)  # pandas' row numbers are no predictor
    return TypedTable(Origin(source.name, has_lines=False), frame, frame.collect_schema(), height)


def _categoricals(table: TypedTable) -> list[str]:
    return [name for name, dtype in table.schema.items() if dtype == pl.Categorical]


def _with_order_unknown(table: TypedTable) -> TypedTable:
    def note(name: str) -> Note:
        message = Message(
            "The levels of {column} were sorted, because reading their declared order takes PyArrow. "
            "To keep it, run: pip install pyarrow",
            column=name,
        )
        return Note("level_order", message, warning=True)

    return replace(table, column_notes={name: note(name) for name in _categoricals(table)})


def _parquet_categories(source: Source, name: str) -> list[str]:
    """Each row group has categories of its own, so all are read."""
    from pyarrow.parquet import ParquetFile

    with source.open() as file, _refusing_arrow_errors(source.name):
        return _categories(batch[name] for batch in ParquetFile(file).iter_batches(1 << 20, columns=[name]))


def _read_with_categories(source: Source, is_file: bool) -> pl.DataFrame:
    """The whole table. Polars alone fails on a Categorical of pandas that has missing values."""
    import pyarrow as pa

    with source.open() as file, _refusing_arrow_errors(source.name):
        reader = pa.ipc.open_file(file) if is_file else pa.ipc.open_stream(io.BytesIO(_whole_stream(source)))
        table, columns = reader.read_all(), {}
        for name, column in zip(table.column_names, table.columns, strict=True):
            coded = pa.types.is_dictionary(column.type)
            values = columns[name] = pl.Series(column.cast(column.type.value_type) if coded else column)
            if coded and values.dtype == pl.String:
                columns[name] = values.cast(pl.Enum(_categories(column.chunks)))
    return pl.DataFrame(columns)


def _categories(chunks: Iterable[Any]) -> list[str]:
    return list(dict.fromkeys(level for chunk in chunks for level in chunk.dictionary.to_pylist()))


@contextmanager
def _refusing_arrow_errors(name: str) -> Iterator[None]:
    from pyarrow import ArrowException

    try:
        yield
    except ArrowException as error:
        raise damaged(name, error) from error
