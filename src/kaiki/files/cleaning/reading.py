"""Typing tables of text: tally every chunk while it goes into a store, decide each column, then convert."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import polars as pl

from kaiki.errors import KaikiError
from kaiki.files.cleaning import notes
from kaiki.files.cleaning.columns import ColumnType, decide
from kaiki.files.cleaning.rows import RowFilter
from kaiki.files.cleaning.tally import CellTally
from kaiki.files.options import ReadOptions
from kaiki.files.selection import Selection, naming_notes
from kaiki.files.spool import Spool
from kaiki.files.tables import Contents, Places, TextTable, frame_of
from kaiki.files.text.cells import NUMERIC, as_text
from kaiki.notes import Note


def read_cells(
    tables: Sequence[TextTable], wanted: Selection, options: ReadOptions, store: list[pl.DataFrame] | Spool
) -> tuple[Contents, Callable[[pl.DataFrame], pl.DataFrame]]:
    """Store the rows of data. Give what was found, and the function that types a stored chunk."""
    hints = {table.hint for table in tables} - {"probably point"} or {tables[0].hint}
    type_of = partial(decide, options=options, hint=hints.pop() if len(hints) == 1 else "unknown")
    filters = [RowFilter(table, lambda c: type_of(CellTally(options.missing).add(c))) for table in tables]
    verbatim, stored = set(wanted.echoed), [*wanted.echoed, *wanted.names]
    while True:
        tallies = {name: CellTally(options.missing) for name in wanted.names}
        places = Places()
        store.clear()
        for rows in filters:
            positions = rows.table.header.positions
            for chunk in rows.chunks({positions[name] for name in verbatim}):
                columns = {name: chunk.cells.to_series(positions[name]) for name in stored}
                for name, tally in tallies.items():
                    tally.add(columns[name], places.height, chunk.mark)
                rows.look_for_totals(chunk, {positions[name]: t.latest for name, t in tallies.items()})
                store.append(frame_of(columns, chunk.cells.height))
                places.add(rows.table.location, chunk.lines)
        if any([rows.find_totals() for rows in filters]):  # noqa: C419 (each must look)
            continue
        types = {name: type_of(tally) for name, tally in tallies.items()}
        texts = {*wanted.text, *(name for name in types if name in wanted.factors and types[name].doubt)}
        types |= {name: ColumnType("text", tallies[name]) for name in texts.intersection(types)}
        # Plain numbers were parsed as such. If they are no numbers after all, their text is needed.
        lost = {name for name, column in types.items() if column.tally.parsed and column.family != "number"}
        lost |= {name for name in types if name in wanted.factors and pl.Float64 in tallies[name].parsed}
        if lost <= verbatim:
            break
        verbatim |= lost
    for name in types:
        if name in wanted.factors and _has_spellings(types[name]):
            distinct = pl.concat(as_text(chunk[name].unique()) for chunk in store).unique()
            types[name] = types[name].as_written(distinct.rename(""))

    def convert(cells: pl.DataFrame) -> pl.DataFrame:
        return frame_of({name: t.convert(cells[name].rename("")) for name, t in types.items()}, cells.height)

    found = [note for rows in filters for note in (*naming_notes(rows.table, wanted.names), *rows.notes())]
    found += _notes_on_columns(tables, types, wanted, places)
    strays = {name: column.stray[:2] for name, column in types.items() if column.stray}
    codebooks = {name: column.codebook for name, column in types.items() if column.codebook}
    return Contents(list(dict.fromkeys(found)), places, strays, codebooks), convert


def _has_spellings(column: ColumnType) -> bool:
    """Whether the cells may say more than their values, as 1.10 and 2024年1月 do."""
    if column.family == "number" and pl.Float64 not in column.tally.parsed:
        return any(not kind.digits or kind.unit for kind in column.kinds(*NUMERIC))
    return column.family == "date" and all(kind.unit == "month" for kind in column.kinds("date"))


def _notes_on_columns(
    tables: Sequence[TextTable], types: dict[str, ColumnType], wanted: Selection, places: Places
) -> Iterator[Note]:
    for name, column in types.items():
        faults = [table.faults.get(table.header.positions[name]) for table in tables]
        for fault in filter(None, [*faults, notes.ambiguity(name, column, places)]):
            if name in wanted.needed:
                raise KaikiError("{problem}", problem=fault.message)
            yield fault
        if name not in wanted.needed:  # a model has its own words for it
            yield from notes.stray_cell(name, column, places)
        yield from notes.assumptions(name, column, places)
        if column.family == "number":
            position = tables[0].header.positions[name]
            yield from notes.equal_numbers(
                name, {row[position] for row in tables[0].head if len(row) > position}
            )
