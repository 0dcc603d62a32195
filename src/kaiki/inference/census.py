"""What `describe` takes from each block: every column's counts and moments, in each group of rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kaiki.data.sums import Extent, Moments, add
from kaiki.data.table import Array, Coded, Column, Days, Table, gaps, kind_of
from kaiki.design.levels import Frequencies, Levels
from kaiki.errors import KaikiError
from kaiki.formula.declared import declared
from kaiki.formula.values import as_factor, label_texts
from kaiki.inference.joint_quantiles import Question

#: Numbers with more values than this are no categories, as in gtsummary.
MOST_NUMBERS = 9
MOST_CATEGORIES = 100
#: The group of all the rows. Those of `by` are numbered from 0, and the last has the rows that lack a value.
OVERALL = -1
# Sums of squares must stay within the range of a float.
_LARGEST = 1e100


@dataclass(frozen=True)
class CrossCounts:
    """How often each value occurs: in all, and by its name in each group. Nothing is kept beyond `most`."""

    most: int
    seen: Frequencies | None = None
    by_name: dict[str, Array] | None = None

    @classmethod
    def of(cls, values: Column, groups: Array, count: int, repeats: Array | None) -> "CrossCounts":
        """`groups` has each row's place among `count` groups."""
        most = MOST_CATEGORIES if isinstance(values, Coded) else MOST_NUMBERS
        first = values[: 10 * most]
        # The first rows mostly settle it, and save sorting the rest.
        if len(np.unique(first.codes if isinstance(first, Coded) else np.asarray(first))) > most + 1:
            return cls(most)
        factor = values if isinstance(values, Coded) else as_factor(values)
        seen = Frequencies.of(factor, repeats)
        if len(used := seen.counts.nonzero()[0]) > most:
            return cls(most)
        places = np.full(len(factor.labels) + 1, len(used) * count)
        places[used] = np.arange(len(used)) * count
        counts = np.bincount(places[factor.codes] + groups, repeats, (len(used) + 1) * count)
        names = label_texts(Coded(used, factor.labels[used], factor.origin))
        by_name = dict(zip(names, counts.reshape(-1, count), strict=False))
        return cls(most, seen if seen.has_listed_labels else seen.present(), by_name)

    def __add__(self, other: "CrossCounts") -> "CrossCounts":
        if self.by_name is None or other.by_name is None or len(self.by_name | other.by_name) > self.most:
            return CrossCounts(self.most)
        return CrossCounts(self.most, add(self.seen, other.seen), add(self.by_name, other.by_name))

    def levels(self) -> Levels | None:
        """In their order. A short list of declared levels keeps those that no row has."""
        if self.seen is None:
            return None
        is_whole = self.seen.has_listed_labels and len(self.seen.labels) <= self.most
        return Levels((self.seen if is_whole else self.seen.present()).labels)


class ColumnCensus(NamedTuple):
    """A column's sums. `kinds` has its type and its clock, unless it is empty, and the rest go by group."""

    missing: Array
    kinds: dict[tuple[str, str | None], int]
    values: CrossCounts | None
    spreads: dict[int, tuple[Moments, Extent]]


@dataclass(frozen=True)
class Census:
    """The tasks on a block. Until `groups` are known, all the rows are one group."""

    declared_levels: Mapping[str, Sequence[Any]]
    frequency: str | None
    by: str | None = None
    groups: Levels | None = None

    @property
    def group_count(self) -> int:
        return len(self.groups) + 1 if self.groups else 1

    def values_of(self, name: str, table: Table) -> CrossCounts | None:
        """The values of any column as categories."""
        table, groups, repeats = self._counted(table)
        factor = as_factor(self._column(name, table))
        return None if gaps(factor).all() else CrossCounts.of(factor, groups, self.group_count, repeats)

    def take(self, names: Sequence[str], table: Table) -> tuple[Array, dict[str, ColumnCensus]]:
        """The size of each group, and each column's sums."""
        table, groups, repeats = self._counted(table)
        members, count, found = self._members(groups), self.group_count, {}
        for name in names:
            column = self._column(name, table)
            absent = gaps(column)
            missing = np.bincount(groups[absent], None if repeats is None else repeats[absent], count)
            if absent.all():
                found[name] = ColumnCensus(missing, {}, None, {})
                continue
            spreads = {}
            if not isinstance(column, Coded):
                _require_finite(name, column, table)
                for group, rows in members.items():
                    values, weights = _present(column, rows, repeats)
                    if len(values):
                        spreads[group] = Moments.of(values, weights), Extent.of(values)
            kind = kind_of(column), getattr(column, "clock", None)
            counts = None if isinstance(column, Days) else CrossCounts.of(column, groups, count, repeats)
            found[name] = ColumnCensus(missing, {kind: 1}, counts, spreads)
        return np.bincount(groups, repeats, count), found

    def answer(
        self, questions: Mapping[tuple[str, int], Question], table: Table
    ) -> dict[tuple[str, int], Any]:
        """Each question on the values of its column in its group."""
        table, groups, repeats = self._counted(table)
        members = self._members(groups)
        return {
            (name, group): question(*_present(column, members.get(group, slice(None)), repeats))
            for (name, group), question in questions.items()
            if not isinstance(column := table.columns[name], Coded)
        }

    def _column(self, name: str, table: Table) -> Column:
        column, levels = table.columns[name], self.declared_levels.get(name)
        return declared(name, column, levels) if levels else column

    def _counted(self, table: Table) -> tuple[Table, Array, Array | None]:
        """The rows that count, with the group and the frequency of each."""
        repeats = None
        if self.frequency is not None:
            repeats = _frequencies(self.frequency, table)
            table, repeats = table.take(repeats.nonzero()[0]), repeats[repeats > 0]
        if self.by is None or not self.groups or gaps(column := self._column(self.by, table)).all():
            return table, np.full(len(table), self.group_count - 1, np.int8), repeats
        return table, self.groups.encode(as_factor(column)) % self.group_count, repeats

    def _members(self, groups: Array) -> dict[int, Array | slice]:
        if self.group_count == 1:
            return {0: slice(None)}
        return {group: (groups == group).nonzero()[0] for group in range(self.group_count)}


def _present(column: Array, rows: Array | slice, repeats: Array | None) -> tuple[Array, Array | None]:
    values, weights = np.asarray(np.asarray(column)[rows], float), None if repeats is None else repeats[rows]
    if not (absent := np.isnan(values)).any():
        return values, weights
    return values[~absent], None if weights is None else weights[~absent]


def _require_finite(name: str, column: Array, table: Table) -> None:
    if (infinite := np.abs(np.asarray(column, float)) > _LARGEST).any():
        raise KaikiError(
            "{name} is infinite or too large in {row}. Correct that cell, or leave out the column.",
            name=name,
            row=table.locate(int(infinite.argmax())),
        )


def _frequencies(name: str, table: Table) -> Array:
    column = table.columns[name]
    repeats = np.full(len(table), np.nan) if isinstance(column, Coded) else np.asarray(column, float)
    if not (is_count := np.isfinite(repeats) & (repeats >= 0) & (repeats == np.rint(repeats))).all():
        raise KaikiError(
            "The frequency {name} must be a whole number of 0 or more, and is not in {row}.",
            name=name,
            row=table.locate(int(is_count.argmin())),
        )
    return repeats
