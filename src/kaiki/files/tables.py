"""What a file format hands to the reader: cells of text under a header, or columns that have types."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from kaiki.errors import KaikiError
from kaiki.files.columns import Custom
from kaiki.messages import Message
from kaiki.notes import Note

MOST_COLUMNS = 20_000
MOST_CELLS = 50_000_000


@dataclass(frozen=True)
class Origin:
    """Where a table is."""

    file: str
    sheet: str | None = None
    has_lines: bool = True

    def at(self, line: int) -> Message:
        """A place in it, counted from 1 as an editor or a spreadsheet does."""
        if self.sheet is not None:
            return Message("row {row} of sheet {sheet} in {file}", row=line, sheet=self.sheet, file=self.file)
        if self.has_lines:
            return Message("line {line} of {file}", line=line, file=self.file)
        return Message("row {row} of {file}", row=line, file=self.file)


@dataclass(frozen=True)
class Header:
    """The columns of a table of text."""

    written: Sequence[str]  # as in the file: some may be empty or repeated
    names: Sequence[str]  # distinct and never empty
    line: int = 0
    last_line: int = 0  # the rows of data come after this one
    unnamed: frozenset[str] = frozenset()
    idle: frozenset[str] = frozenset()  # unnamed, and empty or mere row numbers


class Chunk(NamedTuple):
    """Consecutive rows. A column is named by its position, so that no name can pass for a Polars pattern."""

    cells: pl.DataFrame
    lines: pl.Series
    last: bool = True
    mark: str = "."  # the decimal mark with which its columns of numbers were parsed
    ragged: Sequence[int] = ()  # the lines with fewer or more cells than the header


@dataclass(frozen=True)
class TextTable:
    """Cells whose types are still to be found.

    `chunks(True)` gives every cell as text. `chunks(False)` may give a column of plain numbers as numbers.
    """

    origin: Origin
    header: Header
    chunks: Callable[[bool], Iterator[Chunk]]
    custom: Custom
    notes: Sequence[Note] = ()
    by_hand: bool = True  # people may have added empty rows, totals and footnotes

    @property
    def names(self) -> Sequence[str]:
        return self.header.names


@dataclass(frozen=True)
class TypedTable:
    """Columns whose types the file declares."""

    origin: Origin
    frame: pl.LazyFrame
    schema: pl.Schema
    height: int
    column_notes: Mapping[str, Note] = field(default_factory=dict)
    #: Finds the declared order of a Categorical column, which Polars does not keep.
    categories: Callable[[str], list[str]] | None = None

    def dtype(self, name: str) -> pl.DataType:
        """The type of a column."""
        dtype = self.schema[name]
        return pl.Enum(self.categories(name)) if self.categories and dtype == pl.Categorical else dtype

    @property
    def names(self) -> Sequence[str]:
        return self.schema.names()


Table = TextTable | TypedTable


def check_extent(file: str, rows: int, columns: int) -> None:
    """Refuse a sheet, or a block of lines, that would fill memory with empty cells."""
    if columns > MOST_COLUMNS:
        raise KaikiError("{file} has over {limit} columns.", file=file, limit=MOST_COLUMNS)
    if rows * columns > MOST_CELLS:
        raise KaikiError(
            "{file} spans {rows} rows and {columns} columns, over the limit of {limit} cells. "
            "Delete any cells far from the table, or save it as Parquet.",
            file=file,
            rows=rows,
            columns=columns,
            limit=MOST_CELLS,
        )


def text_schema(width: int) -> dict[str, type[pl.DataType]]:
    """The schema of a chunk that is all text."""
    return {str(position): pl.String for position in range(width)}


def line_numbers(first: int, count: int) -> pl.Series:
    """The lines of `count` consecutive rows."""
    return pl.int_range(first, first + count, eager=True)
