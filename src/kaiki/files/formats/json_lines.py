"""JSON Lines. JSON has no dates and a key's type may vary by line, so values are typed as text is."""

import json
import re
from collections.abc import Collection, Iterator

import polars as pl

from kaiki.errors import KaikiError
from kaiki.files.options import ReadOptions
from kaiki.files.sources import InputFile, damaged
from kaiki.files.tables import Chunk, Header, Location, TextTable, check_extent, line_numbers, text_schema
from kaiki.files.text.decoding import decoded, line_blocks

_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
_BARE_WORD = re.compile(rb'("(?:[^"\\\n]++|\\.)*+")|NaN|-?Infinity')  # Python writes them, against the rules
_IN_JSON = {b"NaN": b"null", b"Infinity": b'"inf"', b"-Infinity": b'"-inf"'}


def open_json_lines(file: InputFile, options: ReadOptions) -> TextTable:
    """Collect the keys of all lines."""

    def blocks() -> Iterator[tuple[bytes, int]]:
        line = 1
        for block, _ in line_blocks(file, options.encoding or "utf-8"):
            if b"NaN" in block or b"Infinity" in block:
                block = _BARE_WORD.sub(lambda word: word[1] or _IN_JSON[word[0]], block)
            yield from [(block, line)] if block.strip() else ()
            line += block.count(b"\n")

    def chunks(verbatim: Collection[int]) -> Iterator[Chunk]:
        for block, line in blocks():
            check_extent(file.name, block.count(b"\n"), len(names))
            try:
                cells = pl.read_ndjson(block, schema=dict.fromkeys(names, pl.String))
            except _ERRORS as error:
                raise damaged(file.name, error) from error
            cells.columns = list(text_schema(cells.width))
            lines = line_numbers(line, block.count(b"\n", 0, -1) + 1)
            if len(lines) != cells.height:
                lines = pl.Series([n for n, text in enumerate(block.split(b"\n"), line) if text.strip()])
            yield Chunk(cells, lines)

    names = list(dict.fromkeys(name for block, line in blocks() for name in _keys(block, line, file.name)))
    return TextTable(Location(file.name), Header(names), chunks, "point", by_hand=False)


def _keys(block: bytes, first_line: int, name: str) -> Iterator[str]:
    try:
        yield from pl.scan_ndjson(block, infer_schema_length=None).collect_schema()
    except _ERRORS:  # a line is at fault, or a key's values have no type in common
        for line, text in enumerate(decoded(block, name).split("\n"), first_line):
            try:
                yield from json.loads(text.strip() or "{}").keys()
            except (ValueError, RecursionError, AttributeError):
                place = Location(name).at(line)
                raise KaikiError(
                    "Each line must be one JSON object, and {place} is not. Correct that line.", place=place
                ) from None
