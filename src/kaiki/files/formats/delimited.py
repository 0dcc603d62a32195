"""CSV, TSV and space-separated text. Polars parses all of it."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any

import numpy as np
import polars as pl

from kaiki.errors import KaikiError
from kaiki.files.ahead import overlapped
from kaiki.files.cleaning.header import HEAD_ROWS, Row, decimal_hint, find_header
from kaiki.files.cleaning.rows import REMARK
from kaiki.files.options import ReadOptions
from kaiki.files.sources import InputFile
from kaiki.files.tables import Chunk, Location, TextTable, check_extent, line_numbers, text_schema
from kaiki.files.text.cells import classify, is_value
from kaiki.files.text.decoding import decoded, find_encoding, last_record_end, line_blocks, not_text

Types = dict[str, type[pl.DataType]]
_Records = tuple[pl.DataFrame, list[int], list[int], list[str]]

_UNUSED = "\x1f"  # a separator that no cell holds
_HEAD = re.compile(rb"(?:\s*+[^\n]*+\n?){0,%d}" % HEAD_ROWS)
_SPACED_CELL = re.compile(r'^# [^ ]*|"[^"]*"(?![^ \t\u3000])|[^ \t\u3000]+')  # a remark's mark is no cell
_NO_TABLE = re.compile(r"\s*(<[!?a-zA-Z][^,\t]*>|\[\s*[{\[]|%PDF)|.\0.\0|(?s:.{0,2000}?[\x01-\x08]{2})")


def open_delimited(file: InputFile, options: ReadOptions) -> TextTable:
    """Find the file's encoding, separator and header."""
    text = _DelimitedFile(file, options)
    return TextTable(text.location, text.header, text.chunks, text.hint, text.notes, head=text.head)


def _sniff(head: str) -> str:
    """The separator of the first lines."""
    if declared := re.match(r'"?sep=([!-~\t])', head):
        return declared[1]
    lines = [re.sub("[\0\u3000]", " ", line[:10_000]) for line in [*filter(str.strip, head.split("\n"))][:30]]
    used = [mark for mark in ",;\t| " if mark in "".join(lines[len(lines) // 2 :])] or [","]
    separator, *others = [
        mark for mark in used if mark != " " and all(mark in line for line in lines)
    ] or used
    if others:
        from clevercsv import Sniffer  # importing it takes longer than a small fit

        dialect = Sniffer().sniff("\n".join(lines)[:20_000], delimiters=[separator, *others])
        separator = (dialect and dialect.delimiter) or separator
    # A lone column may hold decimal commas, or phrases.
    if lines and separator not in lines[0] and all(classify(line).family != "text" for line in lines[1:]):
        return _UNUSED
    uneven = separator == " " and len({len(line.split()) for line in lines}) > 1
    return "," if uneven and not any(map(is_value, " ".join(lines).split())) else separator


class _DelimitedFile:
    def __init__(self, file: InputFile, options: ReadOptions) -> None:
        self.file, self.location, self.marks = file, Location(file.name), options.missing
        self.encoding, self.notes = find_encoding(next(file.blocks()), file.name, options.encoding)
        block, last = next(line_blocks(file, self.encoding))
        head = next(_HEAD.finditer(block))[0]
        if _NO_TABLE.match(text := decoded(head, file.name)):
            raise not_text(file.name)
        separator = options.separator or _sniff(text)
        self.spaced, self.separator = separator == " ", separator.replace(" ", _UNUSED)
        try:
            cells, lines, counts, _ = self._records(decoded(self._separated(head), file.name), 1)
        except KaikiError:
            if last and len(head) == len(block):
                raise
            text = decoded(head := head[: last_record_end(head)], file.name)  # it ended within quotes
            cells, lines, counts, _ = self._records(decoded(self._separated(head), file.name), 1)
        filled = zip(*([c or "" for c in column.to_list()] for column in cells), strict=True)
        rows = [Row(n, list(row[:k])) for row, n, k in zip(filled, lines, counts, strict=False) if k]
        # In a comma-separated file, a cell too many is more often an unquoted 1,234 than a row name.
        row_names = separator in " \t" or text.partition("\n")[2].startswith('"')
        self.header, notes = find_header(rows, self.location, self.marks, row_names)
        self.notes += notes
        body = [row for row in rows if row.line > self.header.last_line]
        self.head = [row.cells for row in body]
        self.first_line = body[0].line if body else text.count("\n", 0, -1) + 2
        self.hint = decimal_hint(rows, self.header, separator)
        self.mark = options.decimal or ("," if self.hint == "comma" else ".")
        self.numeric = self._numeric(body[:20], bool(options.decimal) or self.hint in ("point", "comma"))
        lengths = {len(row.cells) for row in body}  # more than the header's if each row ends in a separator
        self.width = max([len(self.header.written), *(lengths if len(lengths) == 1 else ())])

    def chunks(self, verbatim: Collection[int]) -> Iterator[Chunk]:
        numeric = {name: dtype for name, dtype in self.numeric.items() if int(name) not in verbatim}
        line, each = self.first_line, map if self.file.is_small else overlapped
        for block, last, cells in each(lambda part: (*part, self._regular(part[0], numeric)), self._body()):
            if cells is not None:
                yield Chunk(cells, line_numbers(line, cells.height), last, self.mark)
                line += cells.height
            else:
                yield self._irregular(text := decoded(block, self.file.name), line, last)
                line += text.count("\n")

    def _body(self) -> Iterator[tuple[bytes, bool]]:
        line = 1
        for block, last in line_blocks(self.file, self.encoding):
            start = 0
            while line < self.first_line and start < len(block):
                start, line = block.find(b"\n", start) + 1 or len(block), line + 1
            ends_blank = last and block[-3:].count(b"\n") > 1
            yield self._separated(block[start:].rstrip(b"\r\n") if ends_blank else block[start:]), last

    def _separated(self, block: bytes) -> bytes:
        if not self.spaced:
            return block
        lines = decoded(block, self.file.name).split("\n")
        return "\n".join(_UNUSED.join(_SPACED_CELL.findall(line)) for line in lines).encode()

    def _numeric(self, rows: Sequence[Row], settled: bool) -> Types:
        """The columns that start as integers or decimals. Unless the mark is `settled`, 1.234 is neither."""
        mark, types = self.mark, Types()
        decimal = re.compile(rf"-?[0-9]+(?:[{mark}][0-9]+)?(?:[eE][-+]?[0-9]+)?")
        decisive = re.compile(rf"[{mark}]" if settled else rf"[{mark}](?![0-9]{{3}}$)|^-?0[{mark}]")
        for position in range(len(self.header.written)):
            cells = [cell for row in rows if (cell := row.cell(position).lstrip(" ")) not in ("", "NA")]
            if re.fullmatch("(?:(?:0|-?[1-9][0-9]*)\n)+", "\n".join([*cells, ""])):
                types[str(position)] = pl.Int64
            elif all(map(decimal.fullmatch, cells)) and any(map(decisive.search, cells)):
                types[str(position)] = pl.Float64
        return types

    def _parse(self, block: bytes, width: int, types: Types, **settings: Any) -> pl.DataFrame:
        """Looking for quotes, or for NA, adds up to half to the time, so it is done only if need be."""
        if block.startswith(b"x"):  # Polars would take x^2 for the start of compressed data
            block, settings["skip_lines"] = b"\n" + block, 1
        if types and self.marks is None and b"N" in block:
            settings["null_values"] = dict.fromkeys(types, "NA")
        settings |= {"schema": text_schema(width) | types, "decimal_comma": bool(types) and self.mark == ","}
        return pl.read_csv(block, has_header=False, separator=self.separator, **settings)

    def _regular(self, block: bytes, numeric: Types) -> pl.DataFrame | None:
        """The cells, if each line is one record with the right number of them."""
        separator, quoted, cells = self.separator.encode(), b'"' in block, None
        # With too few bytes for so many full rows, Polars would pad them without limit.
        sparse = self.width > 100 and block.count(b"\n") * self.width > len(block) + self.width
        if not block or sparse or (quoted and separator + b' "' in block):
            return None
        for types in [numeric, {}] if numeric else [numeric]:
            with suppress(pl.exceptions.PolarsError):
                cells = self._with_numbers(block, types, '"' if quoted else None)
                break
        if cells is None or (quoted and block.count(b"\n", 0, -1) + 1 != cells.height):
            return None
        if cells.to_series(-1).has_nulls():  # Polars fills a short row without a word
            within = pl.col(pl.String).str.count_matches(self.separator, literal=True).sum()
            in_cells = sum(cells.select(within, rows=0).row(0)) if quoted else 0
            if block.count(separator) - in_cells != cells.height * (self.width - 1):
                return None
        spare = cells.columns[len(self.header.written) :]
        return None if any(cells[name].count() for name in spare) else cells.drop(spare) if spare else cells

    def _with_numbers(self, block: bytes, types: Types, quote: str | None) -> pl.DataFrame:
        """Polars would drop the zeros of 007, and among decimal commas take 1.234 for a decimal too."""
        if self.mark == "," and b"." in block:
            text = pl.Series([block]).cast(pl.String)  # Polars searches many times faster than `re`
            types = {} if text.str.contains(r"(?:^|[^0-9.])[0-9]*\.[0-9]+(?:$|[^0-9.])")[0] else types
        integers = [name for name, dtype in types.items() if dtype == pl.Int64]
        # For a few columns of a long block, checking their cells is quicker than searching it.
        searched = integers and (3 * len(integers) >= self.width or len(block) < 1_000_000)
        if searched and not _has_leading_zero(block, ord(self.separator)):
            with suppress(pl.exceptions.PolarsError):
                return self._parse(block, self.width, types, quote_char=quote)
        cells = self._parse(block, self.width, types | dict.fromkeys(integers, pl.String), quote_char=quote)
        for text in map(cells.get_column, integers):
            values, padded = text.cast(pl.Int64, strict=False), text.str.starts_with("0") & (text != "0")
            if values.null_count() == text.null_count() and not padded.any():
                cells.replace_column(int(text.name), values)
        return cells

    def _records(self, text: str, line: int, width: int = 0) -> _Records:
        """The cells of any text, and each record's line, its number of cells, and its outline."""

        def well_quoted(cell: re.Match[str]) -> str:
            """Without spaces around quotes, and with quotes around a cell such as 5" pipe."""
            if cell[2] and cell[2].startswith('"') and cell[2].count('"') % 2:
                place = self.location.at(line + text.count("\n", 0, cell.start()))
                raise KaikiError("A quotation mark on {place} is not closed. Correct that line.", place=place)
            return cell[1] or '"' + cell[2].replace('"', '""') + '"'

        other = f"[^{re.escape(self.separator)}\n"
        quoted = f'(?<!{other}]) *+(?:("(?:[^"]++|"")*+") *(?!{other}])|({other}"]*+"{other}]*))'
        text = re.sub(quoted, well_quoted, text) if '"' in text else text
        text += "" if text[-1:] in "\n" else "\n"
        # Within quotes only the line breaks matter, and whether there is anything at all.
        outline = re.sub('"[^"]*"', lambda cell: "\r" * cell[0].count("\n") + "x" * (cell[0] != '""'), text)
        records = outline.split("\n")[:-1]
        counts = [record.count(self.separator) + bool(record) for record in records]
        lines = list(accumulate((record.count("\r") + 1 for record in records), initial=line))[:-1]
        check_extent(self.file.name, len(records), width := width or max([1, *counts]))
        block = f"-{self.separator * (width - 1)}\n{text}".encode()  # Polars counts the first row's cells
        return self._parse(block, width, {}, truncate_ragged_lines=True)[1:], lines, counts, records

    def _irregular(self, text: str, first_line: int, last: bool) -> Chunk:
        """Short rows are filled from the left, unless there is no telling which column a cell belongs to."""
        width, ragged = len(self.header.written), []
        needed = max(position for position, name in enumerate(self.header.written, 1) if name)
        cells, lines, counts, outlines = self._records(text, first_line, width)
        uneven = pl.Series(counts, dtype=pl.Int64) != width
        remarks = cells["0"].str.contains(REMARK).fill_null(False) & uneven
        for line, count, outline, is_remark in zip(lines, counts, outlines, remarks, strict=True):
            if count and count != width and not is_remark:
                if self.spaced or "".join(outline.split(self.separator)[width:]).strip():
                    values = {"count": count, "place": self.location.at(line), "width": width}
                    raise KaikiError(
                        "There {count:is|are} {count} {count:cell|cells} on {place}, "
                        "but {width} in the header. Put quotes around a "
                        "cell that holds the separator, write NA for a missing one, or set separator.",
                        **values,
                    )
                ragged += [] if needed <= count <= self.width else [line]
        cells = cells.with_columns(pl.when(~remarks).then(pl.exclude("0")).name.keep())
        return Chunk(cells, pl.Series(lines, dtype=pl.Int64), last, ragged=ragged)


def _has_leading_zero(block: bytes, separator: int) -> bool:
    """Whether a cell starts as 007 does. Pieces that fit the cache are searched fastest."""
    for start in range(0, len(block), 1 << 17):
        piece = np.frombuffer(block, np.uint8)[start : start + (1 << 17) + 2]
        opens = (piece[:-2] <= ord('"')) | (piece[:-2] == separator)
        if (opens & (piece[1:-1] == ord("0")) & (piece[2:] - ord("0") < 10)).any():
            return True
    return bool(re.match(rb"0[0-9]", block))
