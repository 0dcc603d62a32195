"""`describe`: the numbers of a paper's first table."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from kaiki.api.frames import DATA_FILES, as_frame
from kaiki.data.inputs import open_source
from kaiki.data.source import Origin, Source
from kaiki.data.table import Table
from kaiki.data.threads import Arithmetic
from kaiki.design.response import has_fractions
from kaiki.errors import KaikiError
from kaiki.formula.declared import checked_levels, levels_by_column
from kaiki.formula.names import ColumnNames
from kaiki.formula.values import numbers
from kaiki.inference.census import Census
from kaiki.inference.description import description
from kaiki.messages import Message
from kaiki.notes import Note, warn


@Arithmetic()
def describe(
    data: Any,
    columns: str | Sequence[str] | None = None,
    by: str | None = None,
    *,
    levels: Mapping[str, Sequence[object]] | None = None,
    frequency: str | None = None,
) -> Any:
    """Counts and shares, means and SDs, medians and quartiles, and missing counts. `table` lays them out.

    Args:
        data: Anything that `lm` takes.
        columns: The columns to describe, if not all.
        by: A column whose groups are each described too.
        levels: The values of some columns in their order. Each such column is then counted by value.
        frequency: A column that says how many times each row counts.
    """
    request = _DescribeRequest(columns, Census(checked_levels(levels), frequency, by))
    source = open_source(data, request)
    DATA_FILES.update(source.origin.paths)
    # A frame has no notes, so as in `read` each is raised.
    warn(replace(note, warning=True) for note in source.origin.notes)
    warn(_stray_cells(source.origin))
    census, names = request.census, request.names
    if (weight := source.origin.weight) and frequency is None and _counts_rows(weight, source):
        census = replace(census, frequency=weight)
        names = [name for name in names if name != weight or columns is not None]
    return as_frame(description(source, names, census), source.origin.pandas)


class _DescribeRequest:
    """Matches the arguments to the data's names, once those are known."""

    def __init__(self, columns: str | Sequence[str] | None, census: Census) -> None:
        if not isinstance(census.by, str | None) or not isinstance(census.frequency, str | None):
            raise KaikiError("by= and frequency= each take the name of one column.")
        self._asked = (
            list(columns) if isinstance(columns, Iterable) and not isinstance(columns, str) else [columns]
        )
        self._wants_all, self.census = columns is None, census
        self.names: list[str] = []

    def __call__(self, names: list[str], unlisted: Sequence[str] = ()) -> list[str]:
        known, census = ColumnNames([*names, *unlisted]), self.census
        by, frequency = (
            None if name is None else known.require(name) for name in (census.by, census.frequency)
        )
        self.census = Census(levels_by_column(census.declared_levels, list(known.names)), frequency, by)
        roles = [name for name in (by, frequency) if name is not None]
        if self._wants_all:
            self.names = [name for name in dict.fromkeys(names) if name not in roles]
        else:
            self.names = list(dict.fromkeys(known.require(str(name)) for name in self._asked))
        if not self.names:
            raise KaikiError("There is no column to describe.")
        return list(dict.fromkeys([*self.names, *roles]))


def _stray_cells(origin: Origin) -> Iterator[Note]:
    """The reader leaves it to its caller to speak of the columns that were asked for."""
    for name, (position, text) in origin.strays.items():
        message = Message(
            'Column {column} was kept as text, because "{value}" ({place}) is unlike its other cells. '
            "Correct or empty that cell, or set missing if it marks a missing value.",
            column=name,
            value=text,
            place=origin.locator(position),
        )
        yield Note("stray_cell", message, warning=True)


def _counts_rows(weight: str, source: Source) -> bool:
    """Whether a file's own weights are frequencies. Either way the user is told."""
    fractional = source.sum(partial(_fractions_in, weight), 1 << 18)
    message = (
        Message(
            "The file's WEIGHT BY has fractions, so each row counts once and not {column} times.",
            column=weight,
        )
        if fractional
        else Message("The file's WEIGHT BY was applied: each row counts {column} times.", column=weight)
    )
    warn([Note("weight_by", message, warning=True)])
    return not fractional


def _fractions_in(column: str, table: Table) -> int:
    return int(has_fractions(numbers(table.columns[column])))
