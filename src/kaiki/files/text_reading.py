"""Typing tables of text: survey every chunk, decide each column, then convert.

The chunks wait in a store between the survey and the conversion: a list, or a spool on disk.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import polars as pl

from kaiki.errors import KaikiError
from kaiki.files import column_notes
from kaiki.files.columns import Custom, Rule, decide
from kaiki.files.options import ReadOptions
from kaiki.files.places import Places
from kaiki.files.rows import Sieve
from kaiki.files.selection import naming_notes
from kaiki.files.survey import Survey
from kaiki.files.tables import Chunk, TextTable
from kaiki.notes import Note


class Store(Protocol):
    """Where chunks wait."""

    def append(self, frame: pl.DataFrame, /) -> None: ...
    def clear(self) -> None: ...
    def __iter__(self) -> Iterator[pl.DataFrame]: ...


@dataclass(frozen=True)
class Reading:
    """What a pass over all the cells has found."""

    rules: dict[str, Rule]
    notes: tuple[Note, ...]
    places: Places

    @property
    def strays(self) -> dict[str, tuple[int, str]]:
        return {name: (rule.stray.row, rule.stray.text) for name, rule in self.rules.items() if rule.stray}

    @property
    def codes(self) -> frozenset[str]:
        return frozenset(name for name, rule in self.rules.items() if rule.family == "code")

    def convert(self, cells: pl.DataFrame) -> pl.DataFrame:
        """The typed columns of a stored chunk."""
        columns = {name: rule.convert(cells[name].rename("")) for name, rule in self.rules.items()}
        return _frame(columns, cells.height)


def read_cells(
    tables: Sequence[TextTable],
    names: Sequence[str],
    options: ReadOptions,
    store: Store,
    *,
    strict: bool,
    echoed: Sequence[str] = (),
    text: Collection[str] = (),
) -> Reading:
    """Store the rows of data and decide the types of `names`. If `strict`, an ambiguous column is refused.

    The `echoed` columns are stored too, and everything is then stored as it was written.
    Those in `text` stay text.
    """
    stored = list(dict.fromkeys([*echoed, *names]))
    rule_for = partial(decide, options=options, custom=_shared_custom(tables))
    for as_text in (bool(echoed), True):
        store.clear()
        surveys = {name: Survey() for name in names}
        places, notes = Places(), []
        for table in tables:
            sieve = Sieve(table.header, table.origin, rule_for)
            chunks = map(sieve.keep_data, table.chunks(as_text)) if table.by_hand else table.chunks(as_text)
            for chunk in chunks:
                store.append(_surveyed(chunk, table, stored, surveys, places.height))
                places.add(table.origin, chunk.lines)
            notes += [*table.notes, *naming_notes(table, names), *sieve.notes()]
        rules = {
            name: Rule("text", survey) if name in text else rule_for(survey)
            for name, survey in surveys.items()
        }
        # A column that began as plain numbers was parsed as such. If it is not, its text is needed after all.
        if all(rule.family == "number" or not rule.survey.parsed for rule in rules.values()):
            break
    notes += _notes_on_columns(rules, places, strict)
    return Reading(rules, tuple(dict.fromkeys(notes)), places)


def _surveyed(
    chunk: Chunk, table: TextTable, stored: list[str], surveys: dict[str, Survey], first_row: int
) -> pl.DataFrame:
    """The stored columns of a chunk, under their names, once the surveys have seen them."""
    columns = dict(zip(table.names, chunk.cells, strict=True))
    for name, survey in surveys.items():
        survey.add(columns[name], first_row, chunk.mark)
    return _frame({name: columns[name] for name in stored}, chunk.cells.height)


def _frame(columns: dict[str, pl.Series], height: int) -> pl.DataFrame:
    return pl.DataFrame(columns) if columns else pl.DataFrame(height=height)


def _notes_on_columns(rules: dict[str, Rule], places: Places, strict: bool) -> Iterator[Note]:
    for name, rule in rules.items():
        if not strict:
            yield from column_notes.doubts(name, rule, places.locate)
        elif message := column_notes.ambiguity(name, rule, places.locate):
            raise KaikiError("{problem}", problem=message)
        yield from column_notes.assumptions(name, rule, places.locate)


def _shared_custom(tables: Sequence[TextTable]) -> Custom:
    customs = {table.custom for table in tables}
    if len(customs) > 1:
        customs -= {Custom.PROBABLY_POINT}
    return customs.pop() if len(customs) == 1 else Custom.UNKNOWN
