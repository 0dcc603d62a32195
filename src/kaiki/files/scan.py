"""Reading files in batches, again and again, in bounded memory."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import accumulate
from os import PathLike
from typing import Any

import polars as pl

from kaiki.errors import KaikiError
from kaiki.files import typed_reading
from kaiki.files.ahead import ahead
from kaiki.files.formats import by_kind, open_table
from kaiki.files.options import ReadOptions
from kaiki.files.selection import Choose, all_names, check_names, chosen_names, echoed_names, offered_names
from kaiki.files.sources import StrPath, changed, find, gist
from kaiki.files.spool import Spool
from kaiki.files.tables import Origin, Table, TypedTable
from kaiki.files.text_reading import Reading, read_cells
from kaiki.messages import Message
from kaiki.notes import Note

BATCH_ROWS = 250_000
_BATCH_CELLS = 3_000_000
# Parquet is read a few batches at a time. That keeps Polars' threads busy, and unlike collect_batches,
# which reads whole row groups ahead, it takes the same memory whatever their size.
_BATCHES_PER_READ = 3
_SPREAD_RUNS = 24
_DEFAULTS = ReadOptions()
_QUERY = "LazyFrame"


class Scan:
    """A path, a glob, a list of those, or a Polars LazyFrame, to be read in batches."""

    def __init__(
        self, source: StrPath | Sequence[StrPath] | pl.LazyFrame, options: ReadOptions = _DEFAULTS
    ) -> None:
        self.options = options
        self._query = source if isinstance(source, pl.LazyFrame) else None
        paths = [] if isinstance(source, pl.LazyFrame) else _listed(source)
        self._sources = [found for path in paths for found in find(path)]
        if self._query is None and not self._sources:
            raise KaikiError("The list of files is empty.")

    @property
    def names(self) -> list[str]:
        """The names in the header."""
        return offered_names(self._tables)

    def choose(self, choose: Choose) -> list[str]:
        """The columns that `choose` picks, as in `load`."""
        return chosen_names(self._tables, choose)

    def select_all(self) -> "Batches":
        """The batches of every column. As in `load`, an ambiguous one stays text with a warning."""
        return self._select(all_names(self._tables), strict=False)[0]

    def select(self, names: Sequence[str], text: Collection[str] = ()) -> "Batches":
        """The batches of some columns. Text is parsed here, once; the columns in `text` stay text."""
        return self._select(names, text=text)[0]

    def select_text(
        self, names: Sequence[str], text: Collection[str] = ()
    ) -> "tuple[Batches, Iterator[pl.DataFrame]]":
        """As `select`, and with one pass over the same batches of every column as it was written.

        The columns in `text` are known to be text, however much their cells look like numbers or dates.
        """
        return self._select(names, list(self.echoed), text)

    @property
    def echoed(self) -> dict[str, str]:
        """The heading of each column that `select_text` gives as written."""
        return echoed_names(self._tables)

    def check_unchanged(self) -> None:
        """Refuse files that have changed since the scan was made."""
        for source in self._sources:
            source.check_unchanged()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_tables"}

    def __repr__(self) -> str:
        names = [source.name for source in self._sources] or [_QUERY]
        return f"Scan({names[0]!r}{', ...' if names[1:] else ''})"

    @cached_property
    def _tables(self) -> list[Table]:
        if self._query is not None:
            with _refusing_failed_query():
                schema = self._query.collect_schema()
            return [TypedTable(Origin(_QUERY, has_lines=False), self._query, schema, height=0)]
        self.check_unchanged()
        return [open_table(source, self.options) for source in self._sources]

    def _select(
        self,
        names: Sequence[str],
        echoed: Sequence[str] = (),
        text: Collection[str] = (),
        strict: bool = True,
    ) -> "tuple[Batches, Iterator[pl.DataFrame]]":
        names = list(dict.fromkeys(names))
        self.check_unchanged()
        check_names(self._tables, names, strict)
        untyped, typed = by_kind(self._tables)
        rows = max(1, min(BATCH_ROWS, _BATCH_CELLS // max(len({*names, *echoed}), 1)))
        if typed:
            kind = _FileBatches if self._query is None else _QueryBatches
            return kind(self, names, typed, rows), iter(kind(self, list(echoed), typed, rows))
        cells = Spool()
        reading = read_cells(untyped, names, self.options, cells, strict=strict, echoed=echoed, text=text)
        written = (pl.DataFrame([part[name] for name in echoed]) for part in _slices(iter(cells), rows))
        return _SpooledBatches(self, names, reading, cells, rows), written


class Batches(ABC):
    """Each iteration gives the same frames, in file order. None is empty. The rest is as on `Loaded`."""

    def __init__(self, scan: Scan, names: list[str], reading: Reading, rows: int) -> None:
        self._scan, self.names, self._rows, self._places = scan, names, rows, reading.places
        self.notes: tuple[Note, ...] = reading.notes
        self.strays: Mapping[str, tuple[int, str]] = reading.strays
        self.codes: frozenset[str] = reading.codes

    def locate(self, row: int) -> Message:
        """Where a row, counted from 0 through all batches, is in its file."""
        return self._places.locate(row)

    def spread(self, rows: int) -> pl.DataFrame | None:
        """About `rows` rows from several places, if those are few of all and can be had without a pass."""
        return None

    def only(self, names: Sequence[str]) -> "Batches":
        """The same rows with fewer columns, if that makes them cheaper to read."""
        return self

    def __iter__(self) -> Iterator[pl.DataFrame]:
        self._scan.check_unchanged()
        try:
            yield from _slices(ahead(self._read()), self._rows)
        except KaikiError:
            self._scan.check_unchanged()  # a file that is being rewritten looks damaged
            raise
        self._scan.check_unchanged()

    def __reduce__(self) -> tuple[Any, ...]:
        return Scan.select, (self._scan, self.names)

    @abstractmethod
    def _read(self) -> Iterator[pl.DataFrame]:
        """One pass, in frames of any size."""


class _SpooledBatches(Batches):
    def __init__(self, scan: Scan, names: list[str], reading: Reading, cells: Spool, rows: int) -> None:
        super().__init__(scan, names, reading, rows)
        self._values = Spool()
        for chunk in ahead(iter(cells)):
            self._values.append(reading.convert(chunk))

    def _read(self) -> Iterator[pl.DataFrame]:
        return iter(self._values)


class _FileBatches(Batches):
    def __init__(self, scan: Scan, names: list[str], tables: list[TypedTable], rows: int) -> None:
        super().__init__(scan, names, typed_reading.describe(tables, names), rows)
        self._tables, self._schema = tables, typed_reading.shared_schema(tables, names)

    def spread(self, rows: int) -> pl.DataFrame | None:
        starts = list(accumulate((table.height for table in self._tables), initial=0))
        if starts[-1] < 8 * rows:
            return None
        self._scan.check_unchanged()
        parts = []
        for place in range(starts[-1] // (2 * _SPREAD_RUNS), starts[-1], starts[-1] // _SPREAD_RUNS):
            file = bisect_right(starts, place) - 1
            parts.append(
                typed_reading.read_rows(
                    self._tables[file], self._schema, place - starts[file], rows // _SPREAD_RUNS
                )
            )
        return pl.concat(parts, rechunk=True)

    def only(self, names: Sequence[str]) -> Batches:
        return self._scan.select(names)

    def _read(self) -> Iterator[pl.DataFrame]:
        step = self._rows * _BATCHES_PER_READ
        for table in self._tables:
            for start in range(0, table.height, step):
                yield typed_reading.read_rows(table, self._schema, start, step)


class _QueryBatches(_FileBatches):
    """A query may filter or join, so it cannot be sliced cheaply and only a pass finds its height."""

    _height: int | None = None

    def _read(self) -> Iterator[pl.DataFrame]:
        table, schema = self._tables[0], self._schema
        query = typed_reading.projected(table.frame, table.names, schema) if schema else table.frame
        height = 0
        with _refusing_failed_query():
            for batch in query.collect_batches(chunk_size=self._rows):
                height += batch.height
                yield typed_reading.conformed(batch, schema) if schema else pl.DataFrame(height=batch.height)
        if self._height not in (None, height):
            raise changed(_QUERY)
        self._height = height


def _listed(paths: StrPath | Sequence[StrPath]) -> Sequence[StrPath]:
    return [paths] if isinstance(paths, str | PathLike) else paths


def _slices(frames: Iterator[pl.DataFrame], rows: int) -> Iterator[pl.DataFrame]:
    for frame in frames:
        yield from frame.iter_slices(rows)


@contextmanager
def _refusing_failed_query() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise KaikiError("The LazyFrame's query failed: {reason}.", reason=gist(error)) from error
