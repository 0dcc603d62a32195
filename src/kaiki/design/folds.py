"""Dealing the rows of a fit into folds. A task finds the folds of any block from that block alone.

Only the seed and the order of the rows decide, so every source of the same rows gives the same folds.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from kaiki.data.sums import product
from kaiki.data.table import Array, Coded, Table
from kaiki.design.frames import Frame
from kaiki.design.gathering import GOLDEN
from kaiki.design.levels import Frequencies, Levels
from kaiki.design.rows import Rows
from kaiki.errors import KaikiError
from kaiki.formula.syntax import columns_in
from kaiki.formula.values import as_factor, as_times, exact

MAX_FOLDS = 10_000
#: Up to this many rows, with repeats counted, are shuffled. More draw their folds, which takes no memory.
_SHUFFLED_ROWS = 200_000
#: A row with more repeats draws all their folds at once.
_SINGLY_DRAWN = 100
_EXPANDED_ROWS = 8192


class Shares(NamedTuple):
    """`repeats` of each of the `rows` lie in `fold`. A row with a frequency may be listed for several."""

    rows: Array
    fold: Array
    repeats: Array | None

    def training(self, fold: int, frequency: Array | None) -> Array:
        """How many times each row counts outside a fold."""
        if frequency is None or self.repeats is None:
            return np.asarray(self.fold != fold, float)
        return np.asarray(
            frequency - np.bincount(self.rows, self.repeats * (self.fold == fold), len(frequency))
        )


class Folds(ABC):
    """It holds no rows, so it can be sent to where they are."""

    count: int

    @abstractmethod
    def shares(self, table: Table, frequency: Array | None) -> Shares:
        """For rows that take part in the fit, at their own positions: those of a sample have others."""

    def split(self, frame: Frame) -> Iterator[tuple[int, Frame]]:
        """Each fold's part of a frame, without the data's own columns."""
        rows, fold, repeats = self.shares(frame.table, frame.frequency)
        order = np.argsort(fold.astype(np.int16), kind="stable")
        frame, start = _taken(frame, rows[order]), 0
        if repeats is not None:
            frame = replace(frame, frequency=repeats[order], weight=product(frame.prior, repeats[order]))
        for place, size in enumerate(np.bincount(fold).tolist()):
            if size:
                yield place, _taken(frame, slice(start, start := start + size))


def deal(
    rows: Rows, folds: int | str, group: str | None = None, seed: int = 0, time: str | None = None
) -> Folds:
    """`folds` is their number, or the column that names them. The rows of a `group` stay together.

    Without one, a column `time` makes each fold a stretch of it.
    """
    if isinstance(seed, bool) or not isinstance(seed, int | np.integer) or not 0 <= seed < 2**64:
        raise KaikiError("The seed must be a whole number of 0 or more, not {value}.", value=seed)
    if isinstance(folds, str):
        if group is not None:
            raise KaikiError("A column of folds already says which rows stay together. Leave out group=.")
        levels = _levels(rows, folds)
        if not 2 <= len(levels) <= MAX_FOLDS:
            raise KaikiError(
                "Column {column} must name from 2 to {limit} folds, and it has {count}.",
                column=folds,
                limit=MAX_FOLDS,
                count=len(levels),
            )
        return _ByColumn(len(levels), folds, levels, np.arange(len(levels)))
    if not isinstance(folds, int | np.integer) or not 2 <= folds <= MAX_FOLDS:
        raise KaikiError(
            "folds= must be a column or a whole number from 2 to {limit}, not {value}.",
            limit=MAX_FOLDS,
            value=folds,
        )
    folds, seed = int(folds), int(seed)
    if group is not None:
        if len(levels := _levels(rows, group)) < folds:
            raise KaikiError(
                "{column} has only {count} {count:group|groups}, too few for {folds} folds.",
                column=group,
                count=len(levels),
                folds=folds,
            )
        return _ByColumn(folds, group, levels, _shuffled(len(levels), folds, seed))
    if (count := int(rows.totals.count)) < folds:
        raise KaikiError("There are only {count} rows, too few for {folds} folds.", count=count, folds=folds)
    if time is not None:
        times = np.sort(np.concatenate(rows.sum(lambda frame: [times_in(frame.table, time)])))
        return _Stretches(folds, time, times[np.arange(1, folds) * count // folds])
    if count > _SHUFFLED_ROWS:
        return _Drawn(folds, seed, *_runs(rows))
    positions, repeats = map(np.concatenate, zip(*rows.sum(_listed), strict=True))
    return _Shuffled(folds, positions, repeats.cumsum() - repeats, _shuffled(count, folds, seed))


@dataclass(frozen=True, eq=False)
class _ByColumn(Folds):
    count: int
    column: str
    levels: Levels
    of_level: Array

    def shares(self, table: Table, frequency: Array | None) -> Shares:
        codes = self.levels.encode(as_factor(table.columns[self.column]))
        return Shares(np.arange(len(table)), self.of_level[codes], frequency)


@dataclass(frozen=True, eq=False)
class _Stretches(Folds):
    count: int
    column: str
    #: The first time in each fold but the first.
    starts: Array

    def shares(self, table: Table, frequency: Array | None) -> Shares:
        fold = np.searchsorted(self.starts, times_in(table, self.column), side="right")
        return Shares(np.arange(len(table)), fold, frequency)


@dataclass(frozen=True, eq=False)
class _Shuffled(Folds):
    """Folds of equal size. Each repeat of a row is dealt as if it were written out."""

    count: int
    positions: Array
    #: For each row, the place of its first repeat in `of_repeat`.
    firsts: Array
    of_repeat: Array

    def shares(self, table: Table, frequency: Array | None) -> Shares:
        low, high = np.searchsorted(self.positions, [table.positions[0], table.positions[-1]]).tolist()
        is_run = high - low + 1 == len(table)
        firsts = self.firsts[
            slice(low, high + 1) if is_run else np.searchsorted(self.positions, _positions(table))
        ]
        if frequency is None:
            return Shares(np.arange(len(table)), self.of_repeat[firsts], None)
        rows, nth = _repeats(np.arange(len(table)), frequency)
        return _tallied(rows, self.of_repeat[firsts[rows] + nth], self.count)


@dataclass(frozen=True, eq=False)
class _Drawn(Folds):
    """Each repeat of each row has its fold from a hash of the row's number."""

    count: int
    seed: int
    #: Positions come in runs, with gaps between. These are where each starts, and the gaps up to there.
    starts: Array
    gaps: Array

    def shares(self, table: Table, frequency: Array | None) -> Shares:
        positions = _positions(table)
        numbers = positions - self.gaps[np.searchsorted(self.starts, positions[0], side="right") - 1]
        if frequency is None:
            return Shares(np.arange(len(table)), self._folds(numbers * _SINGLY_DRAWN), None)
        light, parts = np.flatnonzero(frequency <= _SINGLY_DRAWN), []
        for start in range(0, len(light), _EXPANDED_ROWS):
            rows, nth = _repeats(light[start : start + _EXPANDED_ROWS], frequency)
            parts.append(_tallied(rows, self._folds(numbers[rows] * _SINGLY_DRAWN + nth), self.count))
        for row in np.flatnonzero(frequency > _SINGLY_DRAWN).tolist():
            random = np.random.default_rng([self.seed, numbers[row]])
            repeats = random.multinomial(int(frequency[row]), np.full(self.count, 1 / self.count))
            own = repeats.nonzero()[0]
            parts.append(Shares(np.full(len(own), row), own, repeats[own].astype(float)))
        return Shares(*map(np.concatenate, zip(*parts, strict=True)))

    def _folds(self, numbers: Array) -> Array:
        high = _hashed(numbers, self.seed) >> np.uint64(32)
        return np.asarray(high * np.uint64(self.count) >> np.uint64(32)).view(np.int64)


def times_in(table: Table, column: str) -> Array:
    """Numbers in the order of a fit's `time=`."""
    return np.array(exact(as_times(table.columns[column])))


def _hashed(numbers: Array, seed: int) -> Array:
    """Bits that follow no pattern in the numbers, and are the same in every version of NumPy."""
    return _mixed(numbers.astype(np.uint64) + _mixed(np.array([seed], np.uint64) + GOLDEN))


def _mixed(bits: Array) -> Array:
    for _ in range(3):
        bits *= GOLDEN
        bits ^= bits >> np.uint64(32)
    return bits


def _shuffled(size: int, folds: int, seed: int) -> Array:
    """A fold for each of `size` things, in numbers that differ by at most one."""
    return np.asarray(np.argsort(_hashed(np.arange(size), seed)) % folds)


def _repeats(rows: Array, frequency: Array) -> tuple[Array, Array]:
    """For each repeat of some rows: its row, and which of that row's it is."""
    counts = frequency[rows].astype(np.intp)
    return rows.repeat(counts), np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)


def _tallied(rows: Array, fold: Array, count: int) -> Shares:
    pairs, repeats = np.unique(rows * count + fold, return_counts=True)
    return Shares(pairs // count, pairs % count, repeats.astype(float))


def _positions(table: Table) -> Array:
    own = table.positions
    return np.arange(own.start, own.stop) if isinstance(own, range) else own


def _listed(frame: Frame) -> list[tuple[Array, Array]]:
    repeats = np.ones(len(frame)) if frame.frequency is None else frame.frequency
    return [(_positions(frame.table), repeats.astype(np.intp))]


def _runs(rows: Rows) -> tuple[Array, Array]:
    """A source that does not know the lengths of its partitions leaves gaps between their positions."""
    if rows.in_memory:
        return np.zeros(1, np.intp), np.zeros(1, np.intp)
    assert rows.recipe.design.response
    source = rows.source.narrowed(columns_in(rows.recipe.design.response))
    starts, sizes = np.array(source.sum(_run, 1 << 20)).T
    return starts, starts - (sizes.cumsum() - sizes)


def _run(table: Table) -> list[tuple[int, int]]:
    return [(int(table.positions[0]), len(table))]


def _levels(rows: Rows, column: str) -> Levels:
    """In an order that no source's own way of listing them changes."""
    labels = rows.sum(partial(_frequencies, column)).present().labels
    return Levels(np.sort(labels))


def _frequencies(column: str, frame: Frame) -> Frequencies:
    factor: Coded = as_factor(frame.table.columns[column])
    if factor.codes.min() < 0:
        raise KaikiError(
            "{column} is missing in {row}, which then has no fold.",
            column=column,
            row=frame.table.locate(int(factor.codes.argmin())),
        )
    return Frequencies.of(factor, None)


def _taken(frame: Frame, rows: slice | Array) -> Frame:
    values = [[c[rows] for c in own] if isinstance(own, list) else own[rows] for own in frame.values]
    offset, prior, trials, frequency, weight = (
        None if own is None else own[rows]
        for own in (frame.offset, frame.prior, frame.trials, frame.frequency, frame.weight)
    )
    table = Table({}, _positions(frame.table)[rows], frame.table.locator)
    groups = [codes[rows] for codes in frame.groups]
    return Frame(table, values, offset, frame.y[rows], prior, trials, frequency, weight, groups=groups)
