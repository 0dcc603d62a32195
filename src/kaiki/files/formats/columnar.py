"""Parquet and Arrow."""

import base64
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import polars as pl
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from kaiki.files.options import ReadOptions
from kaiki.files.sources import InputFile, damaged
from kaiki.files.tables import Declared, Location, TypedTable, saved_header
from kaiki.files.text.cells import as_text

# Polars panics at some other types.
_ODD_ZONE = "tz=[-+]..:[1-9]"
_PLAIN = re.compile(
    "null|bool|u?int|float|double|date|duration|(large_)?(string|binary|list<)|struct<|decimal128.*, 0"
    f"|time(?!.*{_ODD_ZONE})"
)
_SHORT_ROWS = 5000
_Arrays = Callable[[Sequence[int], int, int], Iterable[Sequence[Any]]]


def open_parquet(file: InputFile, options: ReadOptions) -> TypedTable:
    """Read the footer."""
    source = _opener(file.content())
    with _refusing(file.name):
        schema, footer = (opened := ParquetFile(source())).schema_arrow, opened.metadata
        if saved := (footer.metadata or {}).get(b"ARROW:schema"):  # only this has categoricals of numbers
            for position, field in enumerate(pa.ipc.read_schema(pa.py_buffer(base64.b64decode(saved)))):
                schema = schema.set(position, field) if pa.types.is_dictionary(field.type) else schema
    names, groups = schema.names, range(footer.num_row_groups)

    def arrays(positions: Sequence[int], rows: int, part: int) -> Iterator[list[Any]]:
        # A page that is larger than the buffer is read straight into place.
        reader = ParquetFile(source(), metadata=footer, buffer_size=1 << 15, pre_buffer=False)
        repeats = [schema.get_all_field_indices(names[i]).index(i) for i in positions]
        wanted = list(dict.fromkeys(names[i] for i in positions))
        for batch in reader.iter_batches(rows, groups[part:], wanted) if groups else ():
            found = batch.schema.get_all_field_indices  # a name may be repeated
            yield [batch.column(found(names[i])[n]) for i, n in zip(positions, repeats, strict=True)]

    height = sum(footer.row_group(i).num_rows for i in groups)
    return _table(file.name, schema, height, arrays, len(groups))


def open_arrow(file: InputFile, options: ReadOptions) -> TypedTable:
    """Count the rows of an Arrow file or stream."""
    start, content = next(file.blocks(1_000_000)), file.content()
    if b"pandas.interval" in start:  # pandas' hook for that type fails on the categories that cut() makes
        content = b"".join(file.blocks()).replace(b"pandas.interval", b"pandas_interval")
    source, is_file = _opener(content), start.startswith(b"ARROW1")
    open_ipc = pa.ipc.open_file if is_file else pa.ipc.open_stream

    def arrays(positions: Sequence[int], rows: int, part: int) -> Iterator[list[Any]]:
        order = {position: i for i, position in enumerate(sorted(set(positions)))}
        reader = open_ipc(source(), options=pa.ipc.IpcReadOptions(included_fields=list(order)))
        for batch in map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader:
            yield [batch.column(order[position]) for position in positions]

    with _refusing(file.name):
        if not is_file and source().read_at(8, source().size() - 8) != b"\xff\xff\xff\xff\0\0\0\0":
            raise OSError("no end-of-stream marker")  # a stream that breaks off would pass for a shorter one
        height = sum(len(array) for [array] in arrays([0], 0, 0))
        return _table(file.name, open_ipc(source()).schema, height, arrays)


def table_in_memory(name: str, table: Any) -> TypedTable:
    """An Arrow table or record batch."""
    batches = table.to_batches() if isinstance(table, pa.Table) else [table]
    return _table(name, table.schema, len(table), lambda at, *_: (b.select(at).columns for b in batches))


def _table(name: str, schema: Any, height: int, arrays: _Arrays, parts: int = 1) -> TypedTable:
    """A table of Arrow arrays, with what pandas or R has noted of them."""
    metadata = schema.metadata or {}
    with _refusing(name):
        pandas = json.loads(metadata.get(b"pandas", "{}"))
    factors = {c.get("field_name") for c in pandas.get("columns", ()) if c["pandas_type"] == "categorical"}

    @cache
    @_refusing(name)
    def declared(position: int) -> Declared:
        field = schema.field(position)
        if any(key.startswith(b"_PL_") for key in field.metadata or ()):
            return Declared(pl.Schema(pa.schema([field])).dtypes()[0])
        if not pa.types.is_dictionary(field.type) and field.name not in factors:
            return Declared(_series(pa.nulls(0, field.type)).dtype)
        # Each part has categories of its own. Parquet keeps their order only if they are text.
        ordered, parts = field.name in factors or b"r" in metadata or field.type.ordered, list[Any]()
        for [array] in arrays([position], 1 << 20, 0):
            ordered &= hasattr(array, "dictionary")
            parts.append(getattr(array, "dictionary", array))
        if parts and all(_is_text(part.type) for part in parts):
            names = [
                name
                for name in dict.fromkeys(n for part in parts for n in part.unique().to_pylist())
                if name is not None
            ]
            is_sorted = not getattr(field.type, "ordered", False) and names == sorted(names)
            return Declared(pl.Enum(names) if ordered and not is_sorted else pl.Categorical())
        found = [pl.Series(), *(_series(part, True).unique(maintain_order=True) for part in parts)]
        values = pl.concat(found[1:] or found).drop_nulls().unique(maintain_order=True)
        if not getattr(field.type, "ordered", False) and values.is_sorted():
            ordered = False  # a library has sorted them, which declares nothing
        if values.dtype == pl.Boolean or (values.dtype == pl.String and not ordered):
            return Declared(values.dtype if values.dtype == pl.Boolean else pl.Categorical())
        values = values if ordered else values.sort()
        labels = dict(zip(values, as_text(values), strict=True)) if values.dtype.is_numeric() else {}
        return Declared(values.dtype, labels, True) if labels else Declared(pl.Enum(as_text(values)))

    def read(positions: Sequence[int], rows: int, part: int) -> Iterator[list[pl.Series]]:
        with _refusing(name):
            yield from (list(map(_series, batch)) for batch in arrays(positions, rows, part))

    header = saved_header(schema.names, pandas.get("index_columns", ()))
    return TypedTable(Location(name, has_lines=False), header, height, declared, read, parts)


def _opener(content: object) -> Callable[[], Any]:
    return lambda: pa.BufferReader(content) if isinstance(content, bytes) else pa.OSFile(str(content))


def _series(array: Any, flat: bool = False) -> pl.Series:
    """An array's values. Those of an odd type are spelled out, and so are categories such as intervals."""
    if pa.types.is_dictionary(array.type):
        if len(array) <= _SHORT_ROWS and _is_text(array.type.value_type):
            return pl.Series(array.dictionary_decode())
        values = _series(array.dictionary, flat=True)
        if values.dtype == pl.String:  # codes are far cheaper to gather than text
            values = values.cast(pl.Enum(values.drop_nulls().unique(maintain_order=True)))
        return values.gather(pl.Series(array.indices))
    array = getattr(array, "storage", array)
    if re.match(f"timestamp.*{_ODD_ZONE}", kind := str(array.type)):
        array = array.cast(pa.timestamp(array.type.unit, "UTC"))
    elif kind.startswith(("halffloat", "decimal")) and not _PLAIN.match(kind):
        array = array.cast(pa.string() if kind[0] == "d" else pa.float32()).cast(pa.float64())
    if _is_plain(array.type) and not (flat and array.type.num_fields):
        return pl.Series(array)
    return pl.Series([None if value is None else str(value) for value in array.to_pylist()], dtype=pl.String)


def _is_text(kind: Any) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def _is_plain(kind: Any) -> bool:
    inner = (kind.field(i).type for i in range(kind.num_fields))
    return bool(_PLAIN.match(str(kind))) and all(map(_is_plain, inner))


@contextmanager
def _refusing(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, json.JSONDecodeError) as error:
        raise damaged(name, error) from error
