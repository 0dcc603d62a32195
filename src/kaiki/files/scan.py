"""Reading files in batches, again and again, in bounded memory."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from os import PathLike
from os.path import abspath
from typing import Any

import polars as pl

from kaiki.errors import KaikiError
from kaiki.files.ahead import ahead
from kaiki.files.cleaning.reading import read_cells
from kaiki.files.formats import by_kind, open_table
from kaiki.files.options import DEFAULTS, ReadOptions
from kaiki.files.selection import Choose, Selection, all_names, check_names, chosen_names
from kaiki.files.sources import StrPath, changed, find, gist
from kaiki.files.spool import Spool
from kaiki.files.tables import Declared, FileTable, Location, TypedTable, saved_header
from kaiki.files.text.cells import as_text
from kaiki.files.typed import TypedColumns

BATCH_ROWS = 250_000
_BATCH_CELLS = 3_000_000
_SPREAD_RUNS = 24
_QUERY = "LazyFrame"
_SCANNED = r"(?m)SCAN \[(.+?)(?:, .*)?\]$"


class Scan:
    """A path, a glob, a list of those, or a Polars LazyFrame, to be read in batches."""

    def __init__(self, source: StrPath | Sequence[StrPath] | pl.LazyFrame, options: ReadOptions = DEFAULTS):
        self.options, self._query, self._files = options, None, []
        if isinstance(source, pl.LazyFrame):
            self._query = source
            with _refusing_failed_query():  # its plan names the first file of each of its scans
                self.paths = tuple(map(abspath, re.findall(_SCANNED, source.explain())))
            return
        for path in [source] if isinstance(source, str | PathLike) else source:
            self._files += find(path)
        if not self._files:
            raise KaikiError("The list of files is empty.")
        self.paths = tuple(str(file.path) for file in self._files if file.path)

    @cached_property
    def tables(self) -> list[FileTable]:
        """As much of each file as it takes to know its columns."""
        self.check_unchanged()
        files = [open_table(file, self.options) for file in self._files]
        return files if self._query is None else [_query_table(self._query)]

    @property
    def names(self) -> list[str]:
        """The names of the columns."""
        return all_names(self.tables)

    def select(self, choose: Choose, text: Collection[str] = (), factors: Collection[str] = ()) -> "Batches":
        """The batches of the columns that a model needs, as in `load`."""
        names = chosen_names(self.tables, choose)
        return Batches(self, Selection(names, set(names), text, factors))

    def check_unchanged(self) -> None:
        """Refuse files that have changed since the scan was made."""
        for file in self._files:
            file.check_unchanged()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "tables"}

    def __repr__(self) -> str:
        names = [file.name for file in self._files] or [_QUERY]
        return f"Scan({names[0]!r}{', ...' if names[1:] else ''})"


class Batches:
    """Each iteration gives the same frames, in file order. None is empty. Text is parsed only once."""

    def __init__(self, scan: Scan, wanted: Selection) -> None:
        scan.check_unchanged()
        check_names(scan.tables, wanted)
        self._scan, self._wanted, self.names = scan, wanted, list(wanted.names)
        self._rows = max(1, min(BATCH_ROWS, _BATCH_CELLS // max(len({*wanted.names, *wanted.echoed}), 1)))
        untyped, typed = by_kind(scan.tables)
        self._columns = TypedColumns(typed, wanted, scan.options.missing) if typed else None
        if self._columns:
            self.contents = self._columns.contents
        else:
            cells, self._values = Spool(), Spool()
            self.contents, convert = read_cells(untyped, wanted, scan.options, cells)
            for chunk in ahead(iter(cells)):
                self._values.append(convert(chunk))
            self._cells = cells if wanted.echoed else ()
        self.contents.paths = scan.paths

    def spread(self, rows: int) -> pl.DataFrame | None:
        """About `rows` rows from several places, if those are few of all and can be had without a pass."""
        parts = [
            (table, i)
            for table in (self._columns.tables if self._columns else ())
            for i in range(table.parts)
        ]
        if not self._columns or len(parts) < 4 or self.contents.places.height < 8 * rows:
            return None
        self._scan.check_unchanged()
        parts = parts[:: -(-len(parts) // _SPREAD_RUNS)]
        runs = (next(self._columns.read(table, rows // len(parts), i), pl.DataFrame()) for table, i in parts)
        return pl.concat((run.head(rows // len(parts)) for run in runs if run.height), rechunk=True)

    def only(self, names: Sequence[str]) -> "Batches":
        """The same rows with fewer columns, if that makes them cheaper to read."""
        return Batches(self._scan, Selection(names)) if self._columns else self

    def with_echo(self) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """Each batch, and the same rows with the echoed columns as they were written."""
        if self._columns:
            return ((batch, batch) for batch in self)
        written = (pl.DataFrame(list(map(as_text, chunk))) for chunk in self._cells)
        return zip(self, (part for chunk in written for part in chunk.iter_slices(self._rows)), strict=True)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        self._scan.check_unchanged()
        typed = self._columns
        frames = (f for t in typed.tables for f in typed.read(t, self._rows)) if typed else self._values
        try:
            for frame in ahead(iter(frames)):
                yield from frame.iter_slices(self._rows)
        except KaikiError:
            self._scan.check_unchanged()  # a file that is being rewritten looks damaged
            raise
        self._scan.check_unchanged()

    def __reduce__(self) -> tuple[Any, ...]:
        return Batches, (self._scan, self._wanted)


def _query_table(query: pl.LazyFrame) -> TypedTable:
    """A query may filter or join, so only a pass finds its height."""
    names, dtypes, heights = (schema := query.collect_schema()).names(), schema.dtypes(), set()

    def read(positions: Sequence[int], rows: int, part: int) -> Iterator[list[pl.Series]]:
        height = 0
        # By position, because Polars takes a name such as * or ^x$ for a pattern.
        columns = query.select(pl.nth(position).alias(str(i)) for i, position in enumerate(positions))
        with _refusing_failed_query():
            for batch in columns.collect_batches(chunk_size=rows):
                height += batch.height
                yield batch.get_columns()
        heights.add(height)
        if len(heights) > 1:
            raise changed(_QUERY)

    location = Location(_QUERY, has_lines=False)
    return TypedTable(location, saved_header(names), 1, lambda position: Declared(dtypes[position]), read)


@contextmanager
def _refusing_failed_query() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise KaikiError("The LazyFrame's query failed: {reason}.", reason=gist(error)) from error
