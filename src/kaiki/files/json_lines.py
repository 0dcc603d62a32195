"""JSON Lines. JSON has no dates and a key's type may vary by line, so values are typed as text is."""

import json
from collections.abc import Iterator

import polars as pl

from kaiki.errors import KaikiError
from kaiki.files.columns import Custom
from kaiki.files.decoding import line_blocks
from kaiki.files.options import ReadOptions
from kaiki.files.sources import Source, damaged
from kaiki.files.tables import Chunk, Header, Origin, TextTable, check_extent, line_numbers, text_schema


def open_json_lines(source: Source, options: ReadOptions) -> TextTable:
    """Collect the keys of all lines."""

    def frames(schema: dict[str, type[pl.String]] | None) -> Iterator[tuple[pl.DataFrame, pl.Series]]:
        line = 1
        for block, _ in line_blocks(source, options.encoding or "utf-8"):
            count = block.count(b"\n")
            check_extent(source.name, count, len(schema or ()))
            if block.strip():
                frame = _parse(block, schema, line, source.name)
                yield frame, _lines_of_records(block, line, frame.height)
            line += count

    def chunks(as_text: bool) -> Iterator[Chunk]:
        for frame, lines in frames(dict.fromkeys(names, pl.String)):
            frame.columns = list(text_schema(frame.width))
            yield Chunk(frame, lines)

    names = list(dict.fromkeys(name for frame, _ in frames(None) for name in frame.columns))
    if not names:
        raise KaikiError("{file} is empty.", file=source.name)
    return TextTable(Origin(source.name), Header(names, names), chunks, Custom.POINT, by_hand=False)


def _parse(
    block: bytes, schema: dict[str, type[pl.String]] | None, first_line: int, name: str
) -> pl.DataFrame:
    try:
        if schema:
            return pl.read_ndjson(block, schema=schema)
        return pl.DataFrame(schema=pl.scan_ndjson(block, infer_schema_length=None).collect_schema())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        for line, text in enumerate(block.split(b"\n"), first_line):
            if text.strip() and not _is_object(text):
                raise KaikiError(
                    "Each line must be one JSON object, and {place} is not. Correct that line.",
                    place=Origin(name).at(line),
                ) from error
        raise damaged(name, error) from error


def _is_object(text: bytes) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False


def _lines_of_records(block: bytes, first_line: int, count: int) -> pl.Series:
    if count in (0, block.count(b"\n", 0, -1) + 1):
        return line_numbers(first_line, count)
    return pl.Series([line for line, text in enumerate(block.split(b"\n"), first_line) if text.strip()])
