"""What a file format hands to the reader: cells of text under a header, or columns that have types."""

import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

import polars as pl

from kaiki.errors import KaikiError
from kaiki.messages import Message
from kaiki.notes import Note

MOST_COLUMNS = 20_000
MOST_CELLS = 50_000_000
_UNNAMED_INDEX = "__(index_level_[0-9]+|null_dask_index)__"

#: What the rest of a file says of the decimal mark in a column that does not settle it.
DecimalHint = Literal["point", "comma", "probably point", "unknown"]
#: The value behind each label of a column.
Codebook = dict[str, Any]


class Location(NamedTuple):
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
    """The columns of a table."""

    written: Sequence[str]  # as in the file: some may be empty or repeated
    rows: Sequence[Sequence[str]] = ()  # the cells that the names were made of
    line: int = 0
    last_line: int = 0  # the rows of data come after this one
    short: Mapping[str, int] = field(default_factory=dict)  # other names, without their groups' part
    unlisted: Collection[int] = ()  # no part of `y ~ .`, such as a saved index
    idle: Collection[int] = ()  # unnamed, and empty or mere row numbers

    @cached_property
    def names(self) -> list[str]:
        """Distinct and never empty."""
        names: dict[str, None] = {}
        for position, name in enumerate(self.written, 1):
            if not name or name in names:
                name = f"{name or 'column'}_{position}"
                while name in names or name in self.written:
                    name += "_"
            names[name] = None
        return list(names)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {**self.short, **{name: position for position, name in enumerate(self.names)}}


class Chunk(NamedTuple):
    """Consecutive rows. A column is named by its position, so that no name can pass for a Polars pattern."""

    cells: pl.DataFrame
    lines: pl.Series
    last: bool = True
    mark: str = "."  # the decimal mark with which its columns of numbers were parsed
    ragged: Sequence[int] = ()  # the lines with fewer or more cells than the header


@dataclass(frozen=True)
class TextTable:
    """Cells whose types are still to be found."""

    location: Location
    header: Header
    #: May parse plain numbers, but not in the columns whose positions it is given.
    chunks: Callable[[Collection[int]], Iterator[Chunk]]
    hint: DecimalHint
    notes: Sequence[Note] = ()
    by_hand: bool = True  # people may have added empty rows, totals and footnotes
    faults: Mapping[int, Note] = field(default_factory=dict)  # why a model must not use a column
    head: Sequence[Sequence[str]] = ()  # the first rows of data, as they were written


class Declared(NamedTuple):
    """What a file says of a column. It is a factor if `labels` has every value that occurs."""

    dtype: pl.DataType
    labels: Mapping[Any, str] = MappingProxyType({})  # in their order
    is_factor: bool = False
    note: Note | None = None


@dataclass(frozen=True, eq=False)
class TypedTable:
    """Columns whose types the file declares. Both functions take their positions."""

    location: Location
    header: Header
    height: int
    declared: Callable[[int], Declared]
    #: Gives so many rows at a time, from one of the table's parts on.
    read: Callable[[Sequence[int], int, int], Iterator[list[pl.Series]]]
    parts: int = 1
    notes: Sequence[Note] = ()
    weight: str | None = None  # the column that the file weights its rows by


FileTable = TextTable | TypedTable


@dataclass
class Places:
    """From a row of the data back to its line. A clean file is one run of lines for each chunk."""

    height: int = 0
    runs: list[tuple[int, int, Location]] = field(default_factory=list)  # first row, its line, its table

    def add(self, location: Location, lines: pl.Series | range) -> None:
        """Append rows that are on the given lines."""
        gapless = isinstance(lines, range) or (len(lines) and lines[-1] - lines[0] == len(lines) - 1)
        for row in [0] if gapless else pl.Series(lines).diff().ne_missing(1).arg_true():
            self.runs.append((self.height + row, lines[row] if len(lines) else 1, location))
        self.height += len(lines)

    def locate(self, row: int) -> Message:
        """Where a row, counted from 0, came from."""
        start, line, location = self.runs[bisect_right(self.runs, row, key=lambda run: run[0]) - 1]
        return location.at(line + row - start)


@dataclass
class Contents:
    """What was assumed or found in reading some columns."""

    notes: list[Note]
    places: Places
    #: The row and text of the first stray cell in each column that is mostly numbers or dates.
    strays: dict[str, tuple[int, str]] = field(default_factory=dict)
    codebooks: dict[str, Codebook] = field(default_factory=dict)
    weight: str | None = None
    paths: tuple[str, ...] = ()


def saved_header(names: Sequence[str], index: Collection[object] = ()) -> Header:
    """The header of a typed table, with the index that pandas or Dask saved set apart."""
    unnamed = [i for i, name in enumerate(names) if re.fullmatch(_UNNAMED_INDEX, name)]
    named = [i for i, name in enumerate(names) if name in index]
    return Header(names, unlisted=unnamed + named, idle=unnamed)


def check_extent(file: str, rows: int, columns: int) -> None:
    """Refuse a sheet, or a block of lines, that would fill memory with empty cells."""
    if columns > MOST_COLUMNS:
        raise KaikiError("{file} has over {limit} columns.", file=file, limit=MOST_COLUMNS)
    if rows * columns > MOST_CELLS:
        values = {"file": file, "rows": rows, "columns": columns, "limit": MOST_CELLS}
        raise KaikiError(
            "{file} spans {rows} rows and {columns} columns, over the limit of {limit} cells. "
            "Delete any cells far from the table, or save it as Parquet.",
            **values,
        )


def text_schema(width: int) -> dict[str, type[pl.DataType]]:
    """The schema of a chunk that is all text."""
    return {str(position): pl.String for position in range(width)}


def line_numbers(first: int, count: int) -> pl.Series:
    """The lines of `count` consecutive rows."""
    return pl.int_range(first, first + count, eager=True)


def frame_of(columns: Mapping[str, pl.Series], height: int) -> pl.DataFrame:
    """A frame that knows its height even without columns."""
    return pl.DataFrame(columns) if columns else pl.DataFrame(height=height)
