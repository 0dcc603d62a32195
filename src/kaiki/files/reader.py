"""Loading a file, or several, into memory."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import polars as pl

from kaiki.files import typed_reading
from kaiki.files.formats import by_kind, open_table
from kaiki.files.memory import fits_in_memory
from kaiki.files.options import ReadOptions
from kaiki.files.places import Places
from kaiki.files.selection import Choose, all_names, check_names, chosen_names
from kaiki.files.sources import StrPath, find
from kaiki.files.text_reading import read_cells
from kaiki.messages import Message
from kaiki.notes import Note

__all__ = ["Loaded", "fits_in_memory", "load"]

_DEFAULTS = ReadOptions()


@dataclass(frozen=True)
class Loaded:
    """A table, and what was assumed or found in reading it.

    `strays` gives the row and text of the first stray cell in each column that stays text although it is
    mostly numbers or dates. `codes` are the columns that stay text because they hold codes such as 007.
    """

    frame: pl.DataFrame
    notes: tuple[Note, ...]
    strays: Mapping[str, tuple[int, str]]
    codes: frozenset[str]
    places: Places = field(repr=False)

    def locate(self, row: int) -> Message:
        """Where a row of the frame, counted from 0, is in its file."""
        return self.places.locate(row)


def load(
    path: StrPath, options: ReadOptions = _DEFAULTS, choose: Choose | None = None, text: Collection[str] = ()
) -> Loaded:
    """Read a file, the files of a glob, or standard input ("-").

    `choose` picks the needed columns from the header's names. The others are not typed and cause no refusal,
    and a chosen one that is ambiguous is refused. Without `choose`, such a column stays text with a warning.
    The columns in `text` stay text in any case.
    """
    sources = find(path)
    tables = [open_table(source, options) for source in sources]
    untyped, typed = by_kind(tables)
    names = list(dict.fromkeys(chosen_names(tables, choose))) if choose else all_names(tables)
    check_names(tables, names, strict=bool(choose))
    if typed:
        reading, schema = typed_reading.describe(typed, names), typed_reading.shared_schema(typed, names)
        frame = pl.concat(typed_reading.read_rows(table, schema, 0, table.height) for table in typed)
    else:
        chunks: list[pl.DataFrame] = []
        reading = read_cells(untyped, names, options, chunks, strict=bool(choose), text=text)
        frame = pl.concat(map(reading.convert, chunks))
    for source in sources:
        source.check_unchanged()
    return Loaded(frame, reading.notes, reading.strays, reading.codes, reading.places)
