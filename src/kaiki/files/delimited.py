"""CSV, TSV and space-aligned text.

Polars parses a block that is regular. Any other goes through Python's csv module, which is slower but
forgives loose quoting and knows the line of each record.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import polars as pl

from kaiki.errors import KaikiError
from kaiki.files.ahead import ahead
from kaiki.files.cells import PADDING
from kaiki.files.columns import Custom
from kaiki.files.decoding import find_encoding, line_blocks, not_text, split_lines
from kaiki.files.dialect import Dialect, find_dialect
from kaiki.files.header import HEAD_ROWS, Row, decimal_custom, find_header
from kaiki.files.options import ReadOptions
from kaiki.files.rows import REMARK
from kaiki.files.sources import SMALL_BYTES, Source
from kaiki.files.tables import Chunk, Header, Origin, TextTable, check_extent, line_numbers, text_schema

Types = dict[str, type[pl.DataType]]

_INTEGER = re.compile("0|-?[1-9][0-9]*")
_DECIMAL_POINT = r"(?:^|[^0-9.])[0-9]*\.[0-9]+(?:$|[^0-9.])"
_HEAD_BYTES = 1_000_000
_BINARY = re.compile(r"[\x01-\x08]|\0.\0.\0")
_MARKUP = re.compile(r"\s*(<[!?a-zA-Z][^,\t]*>|\[\s*[{\[]|%PDF)")


def open_delimited(source: Source, options: ReadOptions) -> TextTable:
    """Find the file's encoding, separator and header."""
    origin = Origin(source.name)
    encoding, notes = find_encoding(source, options.encoding)
    lines, complete = _first_lines(source, encoding)
    dialect = find_dialect(lines[:HEAD_ROWS], options.separator, origin)
    rows = _first_rows(dialect, lines, complete, origin)
    # In a comma-separated file, a cell too many is more often an unquoted 1,234 than a row name.
    row_names = dialect.separator in " \t" or (len(lines) > 1 and lines[1].startswith('"'))
    header, header_notes = find_header(rows, origin, row_names)
    body = [row for row in rows if row.line > header.last_line]
    first_line = body[0].line if body else len(lines) + 1
    custom = decimal_custom(rows, header, dialect.separator)
    mark = options.decimal or ("," if custom == Custom.COMMA else ".")
    settled = bool(options.decimal) or custom in (Custom.POINT, Custom.COMMA)
    numeric = _numeric_columns(body[:20], len(header.names), mark, settled)
    parser = _Parser(source, encoding, dialect, header, first_line, _width(header, body), numeric, mark)
    return TextTable(origin, header, parser.chunks, custom, [*notes, *header_notes])


def _first_lines(source: Source, encoding: str) -> tuple[list[str], bool]:
    """The first lines, and whether they are all."""
    block, last = next(line_blocks(source, encoding))
    end = block.find(b"\n", max(_HEAD_BYTES, 20 * block.find(b"\n")))
    lines = split_lines(block[:end] if end > 0 else block, source.name)
    start = "\n".join(lines[:20])[:2000]
    if _MARKUP.match(start) or len(_BINARY.findall(start)) > len(start) / 50 or start[1:4:2] == "\0\0":
        raise not_text(source.name)
    return lines, last and end < 0


def _first_rows(dialect: Dialect, lines: list[str], complete: bool, origin: Origin) -> list[Row]:
    rows = []
    try:
        for row in islice((row for row in dialect.rows(lines, 1, origin) if row.cells), HEAD_ROWS):
            rows.append(row)
    except KaikiError:
        if complete or len(rows) < 2:  # else the lines may just end within quotes
            raise
    return rows


def _width(header: Header, body: Sequence[Row]) -> int:
    """The cells in a row: more than in the header if every row ends in a separator."""
    lengths = {len(row.cells) for row in body}
    spare = any(cell.strip() for row in body for cell in row.cells[len(header.names) :])
    return max(len(header.names), *lengths) if len(lengths) == 1 and not spare else len(header.names)


def _numeric_columns(rows: Sequence[Row], width: int, mark: str, settled: bool) -> Types:
    """The columns that start as integers or plain decimals. Unless `mark` is `settled`, 1.234 is neither."""
    decimal = re.compile(rf"-?[0-9]+(?:[{mark}][0-9]+)?(?:[eE][-+]?[0-9]+)?")
    decisive = re.compile(rf"[{mark}]" if settled else rf"[{mark}](?![0-9]{{3}}$)|^-?0[{mark}]")
    types: Types = {}
    for position in range(width):
        cells = [cell for row in rows if (cell := row.cell(position)) not in ("", "NA")]
        if cells and all(map(_INTEGER.fullmatch, cells)):
            types[str(position)] = pl.Int64
        elif all(map(decimal.fullmatch, cells)) and any(map(decisive.search, cells)):
            types[str(position)] = pl.Float64
    return types


def _may_hold(block: bytes, pattern: str) -> bool:
    """Polars takes longer to start than `re`, but is then many times faster and lets other threads run."""
    if len(block) < SMALL_BYTES:
        return bool(re.search(pattern.encode(), block))
    return pl.Series([block]).cast(pl.String, strict=False).str.contains(pattern)[0] is not False


def _with_integers(cells: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Parse those of the columns that are wholly integers. Polars' reader would drop the zeros of 007."""
    text = pl.col(names)
    values = cells.select(text.cast(pl.Int64, strict=False))
    padded = cells.select((text.str.starts_with("0") & (text.str.len_bytes() > 1)).any()).row(0)
    return cells.with_columns(
        column
        for column, is_code in zip(values, padded, strict=True)
        if not is_code and column.null_count() == cells[column.name].null_count()
    )


@dataclass(frozen=True)
class _Parser:
    source: Source
    encoding: str
    dialect: Dialect
    header: Header
    first_line: int
    width: int
    numeric: Types
    mark: str

    def chunks(self, as_text: bool) -> Iterator[Chunk]:
        line, blocks = 1, line_blocks(self.source, self.encoding)
        for block, last in blocks if self.source.is_small else ahead(blocks):
            start = 0
            while line < self.first_line and start < len(block):
                start, line = block.find(b"\n", start) + 1 or len(block), line + 1
            block = block[start:].rstrip(b"\r\n") if last else block[start:]
            cells = self._parse_regular(block, as_text)
            if cells is None:
                lines = split_lines(block, self.source.name)
                yield self._parse_loose(lines, line, last)
                line += len(lines)
            else:
                yield Chunk(cells, line_numbers(line, cells.height), last, self.mark)
                line += cells.height

    def _parse_regular(self, block: bytes, as_text: bool) -> pl.DataFrame | None:
        """The cells, if each line is one record with the right number of them."""
        separator = self.dialect.separator.encode()
        quoted = b'"' in block
        if not block or separator == b" " or (quoted and separator + b' "' in block):
            return None
        if self.width > 100 and block.count(b"\n") * self.width > len(block) + self.width:
            return None  # too few bytes for so many full rows, which Polars would pad without limit
        cells = None if as_text else self._read_with_numbers(block)
        cells = self._read(block, {}) if cells is None else cells
        if cells is None or (quoted and block.count(b"\n", 0, -1) + 1 != cells.height):
            return None
        if cells.to_series(-1).has_nulls():  # Polars fills a short row without a word
            within = pl.col(pl.String).str.count_matches(self.dialect.separator, literal=True).sum()
            in_cells = sum(cells.select(within, rows=0).row(0)) if quoted else 0
            if block.count(separator) - in_cells != cells.height * (self.width - 1):
                return None
        return cells if self.width == len(self.header.names) else self._without_spare(cells)

    def _read_with_numbers(self, block: bytes) -> pl.DataFrame | None:
        integers = [name for name, dtype in self.numeric.items() if dtype == pl.Int64]
        if self.mark == "," and b"." in block and _may_hold(block, _DECIMAL_POINT):
            return None  # Polars would take the point of 1.234 for a decimal mark too
        # For a few columns, checking their cells is quicker than searching the block.
        many = 3 * len(integers) >= self.width
        if (
            many
            and not self._may_have_codes(block)
            and (cells := self._read(block, self.numeric)) is not None
        ):
            return cells
        cells = self._read(block, self.numeric | dict.fromkeys(integers, pl.String))
        return _with_integers(cells, integers) if cells is not None and integers else cells

    def _may_have_codes(self, block: bytes) -> bool:
        """Whether a cell may start as 007 does."""
        before = rf'[\x{ord(self.dialect.separator):02x}\n\t "]'
        return bool(re.match(rb"0[0-9]", block)) or _may_hold(block, f"{before}0[0-9]")

    def _read(self, block: bytes, types: Types) -> pl.DataFrame | None:
        """Looking for quotes, or for NA, adds up to half to the time, so it is done only if need be."""
        try:
            return pl.read_csv(
                block,
                has_header=False,
                separator=self.dialect.separator,
                quote_char='"' if b'"' in block else None,
                schema=text_schema(self.width) | types,
                null_values=dict.fromkeys(types, "NA") if types and b"N" in block else None,
                decimal_comma=self.mark == "," and bool(types),
            )
        except pl.exceptions.PolarsError:
            return None

    def _without_spare(self, cells: pl.DataFrame) -> pl.DataFrame | None:
        spare = cells.get_columns()[len(self.header.names) :]
        return None if any(column.count() for column in spare) else cells.drop(c.name for c in spare)

    def _parse_loose(self, lines: list[str], first_line: int, last: bool) -> Chunk:
        origin, width = Origin(self.source.name), len(self.header.names)
        check_extent(origin.file, len(lines), width)
        needed = max(position for position, name in enumerate(self.header.written, 1) if name)
        records, numbers, ragged = [], [], []
        for line, cells in self.dialect.rows(lines, first_line, origin) if lines != [""] else ():
            if len(cells) != width:
                if not needed <= len(cells) <= self.width and any(cell.strip(PADDING) for cell in cells):
                    ragged.append(line)
                cells = (self._fitted(cells, line) + [""] * width)[:width]
            records.append(cells)
            numbers.append(line)
        frame = pl.DataFrame(records, schema=text_schema(width), orient="row")
        return Chunk(
            frame.select(pl.all().replace("", None)), pl.Series(numbers, dtype=pl.Int64), last, ragged=ragged
        )

    def _fitted(self, cells: list[str], line: int) -> list[str]:
        """The cells of a ragged row, unless there is no telling which column each belongs to."""
        width = len(self.header.names)
        unplaced = self.dialect.separator == " " and 0 < len(cells) < width
        if not unplaced and not "".join(cells[width:]).strip(PADDING):
            return cells
        if re.match(REMARK, cells[0]):
            return [self.dialect.separator.join(cells)]
        raise KaikiError(
            "There are {count} cells on {place}, but {width} in the header. Put quotes around a cell that "
            "holds the separator, write NA for a missing one, or set separator.",
            count=len(cells),
            place=Origin(self.source.name).at(line),
            width=width,
        )
