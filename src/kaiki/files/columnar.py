"""Parquet and Arrow."""

import polars as pl

from kaiki.files.options import ReadOptions
from kaiki.files.sources import Source, damaged
from kaiki.files.tables import Origin, TypedTable
from kaiki.files.typed_reading import refusing_damage

_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


def open_parquet(source: Source, options: ReadOptions) -> TypedTable:
    """Read the footer."""
    with refusing_damage(source.name):
        return _table(source, pl.scan_parquet(source.content(), glob=False, hive_partitioning=False))


def open_arrow(source: Source, options: ReadOptions) -> TypedTable:
    """Read the footer of an Arrow file, or all of an Arrow stream, which has none."""
    with refusing_damage(source.name):
        if next(source.blocks(6)) != b"ARROW1":
            return _table(source, _read_stream(source).lazy())
        return _table(source, pl.scan_ipc(source.content(), glob=False, hive_partitioning=False))


def _read_stream(source: Source) -> pl.DataFrame:
    content = b"".join(source.blocks())
    if not content.endswith(_END_OF_STREAM):  # Polars takes a stream that breaks off for a shorter one
        raise damaged(source.name, EOFError("no end-of-stream marker"))
    return pl.read_ipc_stream(content)


def _table(source: Source, frame: pl.LazyFrame) -> TypedTable:
    frame = frame.drop("__index_level_0__", strict=False)  # pandas' row numbers are no predictor
    height = frame.select(pl.len()).collect().item()
    return TypedTable(Origin(source.name, has_lines=False), frame, frame.collect_schema(), height)
