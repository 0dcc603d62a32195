"""Workbooks: xlsx, xlsm, xlsb, xls and ods."""

import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from itertools import chain, islice
from typing import Any, NamedTuple

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetVisibleEnum

from kaiki.errors import KaikiError
from kaiki.files.ahead import meanwhile
from kaiki.files.cleaning.header import HEAD_ROWS, Row, decimal_hint, find_header
from kaiki.files.cleaning.names import Merge
from kaiki.files.formats.sheet_xml import SheetXml
from kaiki.files.options import ReadOptions
from kaiki.files.sources import InputFile, gist
from kaiki.files.tables import Chunk, Header, Location, TextTable, check_extent, line_numbers
from kaiki.files.text.cells import is_value
from kaiki.messages import Message
from kaiki.notes import Note

_DECIMAL_COMMA = re.compile(r"[^0-9]*[0-9.]+,(?:[0-9]{1,2}|[0-9]{4,})[^0-9]*")
_DAY_ZERO = {1900: datetime(1899, 12, 31), 1904: datetime(1904, 1, 1)}


class _Sheet(NamedTuple):
    name: str
    lines: range
    cells: list[Any]  # row after row, since a list for each row would keep the garbage collector busy
    width: int
    merges: list[Merge]
    uncalculated: list[tuple[int, int]]  # the line and the column of each formula that has no value

    def start(self, line: int) -> int:
        return (line - self.lines.start) * self.width

    def filled(self, line: int) -> list[Any]:
        row = self.cells[self.start(line) : self.start(line + 1)]
        return row if row.count(None) < self.width else []

    def head(self, spell: Callable[[Any], str | None]) -> Iterator[Row]:
        rows = (Row(line, [spell(cell) or "" for cell in self.filled(line)]) for line in self.lines)
        return islice((row for row in rows if row.cells), HEAD_ROWS)


def open_workbook(file: InputFile, options: ReadOptions) -> TextTable:
    """Read one sheet."""
    content = b"".join(file.blocks())
    try:
        xml = SheetXml(content, file.name)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheet = _choose_sheet(book, xml, options.sheet, file.name)
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, SyntaxError) as error:
        if isinstance(error, PasswordError) or "EncryptedPackage".encode("utf-16-le") in content:
            raise KaikiError("{file} has a password. Save it without one.", file=file.name) from error
        values = {"file": file.name, "reason": gist(error)}
        raise KaikiError(
            "{file} cannot be opened as a workbook ({reason}). If it is a zip archive, unpack it.", **values
        ) from error
    location = Location(file.name, sheet.name)
    header, notes = find_header(list(sheet.head(_text)), location, options.missing, merges=sheet.merges)
    if options.sheet is None and (others := [name for name in book.sheet_names if name != sheet.name]):
        sheets = {"sheet": sheet.name, "others": others}
        message = Message("Sheet {sheet} was read. To read another ({others}), set sheet.", **sheets)
        notes.insert(0, Note("sheet", message))
    if filled := _fill_merged(sheet, header):
        message = Message("Merged cells were filled, from {place} on.", place=location.at(filled))
        notes.append(Note("merged_cells", message))
    # How a true number prints says nothing about how the numbers stored as text were typed.
    typed = list(sheet.head(lambda cell: cell if type(cell) is str else ""))
    hint = decimal_hint(typed, header, "\t")
    first, width = sheet.start(header.last_line + 1), sheet.width
    columns = {str(i): _column(sheet.cells[first + i :: width], options.decimal) for i in range(width)}
    mark, frame = options.decimal or ("," if hint == "comma" else "."), pl.DataFrame(columns)
    chunk = Chunk(frame, line_numbers(header.last_line + 1, frame.height), mark=mark)
    firsts = {i: line for line, i in reversed(sheet.uncalculated) if line >= header.line}
    faults = {i: _uncalculated(header.names[i], location.at(line)) for i, line in firsts.items()}
    head = [row.cells for row in typed if row.line > header.last_line]
    return TextTable(location, header, lambda _: iter([chunk]), hint, notes, faults=faults, head=head)


def _uncalculated(column: str, place: Message) -> Note:
    message = Message(
        "Column {column} has formulas that were never calculated, the first in {place}. "
        "Open the workbook in a spreadsheet program and save it.",
        column=column,
        place=place,
    )
    return Note("uncalculated", message, warning=True)


def _choose_sheet(book: CalamineWorkbook, xml: SheetXml, wanted: str | int | None, file: str) -> _Sheet:
    """The sheet asked for, else the first visible one that looks like a table, else the first used."""
    names = book.sheet_names
    hidden = [sheet.name for sheet in book.sheets_metadata if sheet.visible != SheetVisibleEnum.Visible]
    if wanted is not None:
        by_position = {str(position): name for position, name in enumerate(names, 1)}
        if (name := wanted if wanted in names else by_position.get(str(wanted))) is None:
            raise KaikiError(
                "{file} has no sheet {sheet}. Its sheets are {names}.", file=file, sheet=wanted, names=names
            )
        names = [str(name)]
    fallback = None
    for name in sorted(names, key=hidden.__contains__):
        if fallback and name in hidden:
            break
        if sheet := _load(book, xml, name, file):
            fallback = fallback or sheet
            valued = (row for row in sheet.head(_text) if any(map(is_value, row.cells)))
            if sheet.width > 1 and len(list(islice(valued, 2))) == 2:
                return sheet
    if fallback is None:
        raise KaikiError("Sheet {sheet} of {file} is empty.", sheet=names, file=file)
    return fallback


def _load(book: CalamineWorkbook, xml: SheetXml, name: str, file: str) -> _Sheet | None:
    xml.check_extent(name)
    # The library would parse an xlsx sheet once more for its merged cells, and knows nothing of formulas.
    with meanwhile(lambda: xml.search(name)) as searched:
        sheet = book.get_sheet_by_name(name, load_merged_cells=xml.is_binary)
        ranges, formulas = searched()
    if sheet.start is None:
        return None
    check_extent(file, sheet.height, sheet.width)
    (top, left), width = sheet.start, sheet.width
    rows = islice(sheet.iter_rows(empty_as_none=True), top, None)
    cells, uncalculated = list(chain.from_iterable(rows)), []
    for row, column, is_total in formulas:
        if 0 <= column - left < width and 0 <= row - top < sheet.height:
            cells[(row - top) * width + column - left] = None
        if 0 <= column - left < width and not is_total:
            uncalculated.append((row + 1, column - left))
    ranges = sheet.merged_cell_ranges if xml.is_binary else ranges
    merges = [Merge(a + 1, b - left, c + 1, d - left) for (a, b), (c, d) in ranges if a >= top and b >= left]
    return _Sheet(name, range(top + 1, top + 1 + sheet.height), cells, width, merges, uncalculated)


def _fill_merged(sheet: _Sheet, header: Header) -> int | None:
    """Give each named cell of the data the value that is shown over it. Return the first such line."""
    changes = [
        (line, sheet.start(line) + column, sheet.cells[sheet.start(top) + left])
        for top, left, bottom, right in sheet.merges
        for line in range(top, min(bottom + 1, sheet.lines.stop))
        # A row with nothing else is a heading or a remark, or the lower half of the row above.
        if top > header.last_line and sum(cell is not None for cell in sheet.filled(line)) > (line == top)
        for column, name in enumerate(header.written[left : right + 1], left)
        if (line, column) != (top, left) and (column == left or name)
    ]
    for _, place, value in changes:
        sheet.cells[place] = value
    return min((line for line, _, value in changes if value is not None), default=None)


def _column(cells: Sequence[Any], decimal: str | None) -> pl.Series:
    """A column as numbers if it holds nothing else, or as text that says just what its cells hold."""
    with suppress(TypeError):  # Polars checks the cells' types faster than Python
        if isinstance(next((cell for cell in cells if cell is not None), ""), str):
            return pl.Series(cells, dtype=pl.String)
        numbers = pl.Series(cells, dtype=pl.Float64)  # it would take TRUE for 1
        values = numbers.to_numpy()
        if not (((values == 0) | (values == 1)).any() and bool in map(type, cells)):
            whole = numbers.cast(pl.Int64, strict=False)
            return whole if whole.eq_missing(numbers).all() else numbers
    days = [cell for cell in cells if isinstance(cell, date)]
    if days and all(day.year in _DAY_ZERO and day.month < 3 for day in days):  # h:mm past 24 hours
        zero = _DAY_ZERO[days[0].year]
        cells = [datetime.fromisoformat(str(c)) - zero if isinstance(c, date) else c for c in cells]
    text = pl.Series(list(map(_text, cells)), dtype=pl.String)
    exact = text.str.replace(r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$", "${0}0")  # 1.2340 cannot be thousands
    if decimal == "," or (not decimal and any(type(c) is str and _DECIMAL_COMMA.fullmatch(c) for c in cells)):
        exact = exact.str.replace(".", ",", literal=True)
    return exact.zip_with(pl.Series([type(cell) is float for cell in cells]), text)


def _text(cell: object) -> str | None:
    if type(cell) is float:  # by far the commonest
        return repr(cell).removesuffix(".0")
    if isinstance(cell, timedelta):
        hours, rest = divmod(abs(cell), timedelta(hours=1))
        return f"{'-' * (cell < timedelta())}{hours:02}{str(rest)[1:]}"
    if isinstance(cell, bool):
        return str(cell).lower()
    return None if cell is None else str(cell)
