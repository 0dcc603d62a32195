"""Workbooks: xlsx, xlsm, xlsb, xls and ods."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator

import fastexcel
import polars as pl

from kaiki.errors import KaikiError
from kaiki.files.cells import is_value
from kaiki.files.header import HEAD_ROWS, Row, decimal_custom, find_header
from kaiki.files.options import ReadOptions
from kaiki.files.sources import BLOCK_BYTES, Source, check_expansion, gist
from kaiki.files.tables import Chunk, Origin, TextTable, check_extent, line_numbers, text_schema
from kaiki.messages import Message
from kaiki.notes import Note

_FILLED_CELL = re.compile(rb'c [^>]*?\br="([A-Z]{1,3})([0-9]{1,9})"[^>]*(?<!/)>')
_DECIMAL_COMMA = r"^[^0-9]*[0-9.]+,(?:[0-9]{1,2}|[0-9]{4,})[^0-9]*$"


def open_workbook(source: Source, options: ReadOptions) -> TextTable:
    """Read one sheet."""
    try:
        with source.open() as file:
            content = file.read()
        _check_size(content, source.name)
        book = fastexcel.read_excel(content)
        sheet, text = _choose_sheet(book, options.sheet, source.name)
        numbers = _true_numbers(book, sheet, text)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise KaikiError(
            "{file} cannot be opened as a workbook ({reason}). If it has a password, save it without one. "
            "If it is a zip archive, unpack it.",
            file=source.name,
            reason=gist(error),
        ) from error
    origin = Origin(source.name, sheet)
    text = text.select(_without_false_dates(pl.all()))
    rows = _first_rows(text)
    header, notes = find_header(rows, origin)
    if options.sheet is None and len(book.sheet_names) > 1:
        message = Message(
            "Sheet {sheet} was read. To read another ({others}), set sheet.",
            sheet=sheet,
            others=[name for name in book.sheet_names if name != sheet],
        )
        notes.insert(0, Note("sheet", message))

    def chunks(as_text: bool) -> Iterator[Chunk]:
        pairs = zip(text.slice(header.last_line), numbers.slice(header.last_line), strict=True)
        cells = pl.DataFrame([_merged(*pair, as_text, options.decimal) for pair in pairs])
        yield Chunk(cells, line_numbers(header.last_line + 1, cells.height))

    # How a true number prints says nothing about how the numbers stored as text were typed.
    typed = text.select(pl.when(pl.lit(column).is_null()).then(column.name) for column in numbers)
    return TextTable(origin, header, chunks, decimal_custom(_first_rows(typed), header, "\t"), notes)


def _first_rows(text: pl.DataFrame) -> list[Row]:
    numbered = text.with_row_index("line", 1)
    if text.height > 2 * HEAD_ROWS:  # only then is a query quicker at passing over empty rows
        numbered = numbered.filter(pl.any_horizontal(pl.col(pl.String).is_not_null())).head(HEAD_ROWS)
    rows = [Row(line, [cell or "" for cell in cells]) for line, *cells in numbered.rows() if any(cells)]
    return rows[:HEAD_ROWS]


def _check_size(content: bytes, name: str) -> None:
    """The library holds a sheet's whole rectangle in memory, however few of its cells are filled."""
    if not content.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_expansion(name, len(content), sum(member.file_size for member in archive.infolist()))
        for member in archive.namelist():
            if "worksheets/" in member and member.endswith(".xml"):
                _check_sheet(archive, member, name)


def _check_sheet(archive: zipfile.ZipFile, member: str, name: str) -> None:
    width = height = 0
    with archive.open(member) as xml:
        while block := xml.read(BLOCK_BYTES):
            cells = _FILLED_CELL.findall(block)
            width = max([width, *map(_column_number, {letters for letters, _ in cells})])
            height = max([height, *map(int, {row for _, row in cells})])
            check_extent(name, height, width)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _choose_sheet(
    book: fastexcel.ExcelReader, wanted: str | int | None, file: str
) -> tuple[str, pl.DataFrame]:
    """The sheet asked for, else the first visible one that looks like a table, else the first used."""
    names = book.sheet_names
    if wanted is not None:
        by_position = {str(position): name for position, name in enumerate(names, 1)}
        name = wanted if isinstance(wanted, str) and wanted in names else by_position.get(str(wanted))
        if name is None:
            raise KaikiError(
                "{file} has no sheet {sheet}. Its sheets are {names}.", file=file, sheet=wanted, names=names
            )
        names = [name]
    fallback = None
    for name in names:
        text, visible = _load(book, name, "string")
        if text.width and (fallback is None or visible > fallback[0]):
            fallback = visible, name, text
        if visible and text.width > 1 and sum(any(map(is_value, row.cells)) for row in _first_rows(text)) > 2:
            return name, text
    if fallback is None:
        raise KaikiError("Sheet {sheet} of {file} is empty.", sheet=names, file=file)
    return fallback[1:]


def _load(book: fastexcel.ExcelReader, name: str, dtype: fastexcel.DType) -> tuple[pl.DataFrame, bool]:
    """Every cell from row 1 on as `dtype`, and whether the sheet is visible."""
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)
    cells = pl.DataFrame(sheet) if sheet.width else pl.DataFrame()
    cells.columns = list(text_schema(cells.width))
    return cells, sheet.visible == "visible"


def _true_numbers(book: fastexcel.ExcelReader, sheet: str, text: pl.DataFrame) -> pl.DataFrame:
    """The cells that are stored as numbers.

    As text the library rounds them to nine decimals, and as floats it also parses text such as 007.
    Only a true number or Boolean comes back when Booleans are asked for.
    """
    floats, flags = (_load(book, sheet, dtype)[0] for dtype in ("float", "boolean"))
    return floats.select(
        pl.when(pl.lit(flag).is_not_null() & ~pl.lit(cells).is_in(["true", "false"])).then(flag.name)
        for flag, cells in zip(flags, text, strict=True)
    )


def _without_false_dates(text: pl.Expr) -> pl.Expr:
    """The library gives a date a time of midnight, and a time of day a date in 1899."""
    return text.str.replace(r"^1899-12-3[01] ([0-9:.]+)$|^([0-9-]{10}) 00:00:00$", "${1}${2}")


def _merged(text: pl.Series, numbers: pl.Series, as_text: bool, decimal: str | None) -> pl.Series:
    """A column as numbers if it holds nothing else, or as text in which its numbers are exact."""
    if not numbers.count():
        return text
    pure = numbers.count() == text.count()
    if pure and not as_text and decimal != ",":
        whole = numbers.cast(pl.Int64, strict=False)
        return whole if whole.eq_missing(numbers).all() else numbers
    exact = numbers.cast(pl.String).str.strip_suffix(".0")
    if not pure:
        exact = exact.str.replace(r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$", "${0}0")  # 1.2340 cannot be thousands
    if decimal == "," or (not decimal and text.str.contains(_DECIMAL_COMMA).any()):
        exact = exact.str.replace(".", ",", literal=True)
    return exact.fill_null(text)
