"""The rows of a fit, as frames to be summed over."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import prod
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from kaiki.data.source import InMemory, Source
from kaiki.data.sums import weighted_sum
from kaiki.data.table import Array, Coded, Column, Table
from kaiki.data.threads import keep_freed_memory, sum_in_threads
from kaiki.design.design import Design
from kaiki.design.frames import Frame, Recipe
from kaiki.design.gathering import GOLDEN, DistinctRows, NotRepeated, counting_steps, joined, merged, weighted
from kaiki.design.levels import Levels
from kaiki.design.panel import PANEL_FROM_ROWS, Spacing
from kaiki.design.shape import check_width
from kaiki.errors import KaikiError
from kaiki.formula.syntax import columns_in
from kaiki.likelihoods.loss import Totals

T = TypeVar("T")

BLOCK_BYTES = 8 << 20
_KEPT_BYTES = 32 << 20
_CATEGORY_CELLS = 2_500_000
# Up to this many cells of X, dummy columns are quicker than codes.
_EXPANDED_CELLS = 60_000
SPOT_ROWS = 512
_COUNTED_FROM_ROWS = 8000


class Fingerprint(NamedTuple):
    """A sum that tells whether rows are still those of a fit: what it was, give or take `slack`."""

    task: Callable[[Frame], Array]
    expected: Array
    slack: Array


class Rows:
    """A source with the recipe for its frames. In memory, frames are kept while they cost little room."""

    def __init__(
        self, source: Source, recipe: Recipe, totals: Totals, clusters: Levels | None = None
    ) -> None:
        for design in recipe.designs:
            check_width(design, totals.rows)
        self.source, self.recipe, self.totals, self.clusters = source, recipe, totals, clusters
        self.block_rows = block_rows(recipe.designs, len(totals.shares))
        self.in_memory = isinstance(source, InMemory)
        self.is_small = totals.rows * sum(design.width for design in recipe.designs) <= _EXPANDED_CELLS
        if not self.is_small:
            keep_freed_memory()
        self.fingerprint: Fingerprint | None = None
        self._in_doubt = False
        self._kept: dict[int, Frame | None] = {}
        self._all_kept: list[Frame] | None = None
        self._spacing: Spacing | None = None
        self._room, self._overflowed = float(_KEPT_BYTES), False
        self._row_bytes: float | None = None
        self._samples: dict[int, Rows | None] = {}
        self._counted: Rows | None = None
        self._is_gathered = self._was_counted = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Rows, (self.source, self.recipe, self.totals, self.clusters), {"fingerprint": self.fingerprint}

    @property
    def is_a_copy(self) -> bool:
        """Whether every frame is kept and owns its values, as those of small data do."""
        return self.is_small and bool(self._all_kept)

    def doubt(self) -> None:
        """Have the next pass show that the rows are still the fit's."""
        self._in_doubt = self.fingerprint is not None

    def sum(self, task: Callable[[Frame], T]) -> T:
        """Σ task(frame). A task may be sent to other processes, so it must not refer to these rows."""
        if not (self._in_doubt and self.fingerprint):
            return self._sum(task)
        try:
            mark, total = self._sum(partial(_both, self.fingerprint.task, task)) or (None, cast(T, None))
        except (ValueError, IndexError):
            self._require(self._mark())  # a refusal that only edited rows have caused would mislead
            raise
        self._require(mark)
        return total

    def _sum(self, task: Callable[[Frame], T]) -> T:
        total: Any
        if self._all_kept is not None:
            frames = self._all_kept
            total = task(frames[0]) if len(frames) == 1 else sum_in_threads(task, frames, len(frames))
        elif self.in_memory:
            total = self.source.sum(partial(_visit, self._kept_frame, task), self.block_rows)
            if not self._overflowed:
                self._all_kept = [frame for _, frame in sorted(self._kept.items()) if frame] or None
        else:
            total = self.source.sum(partial(_visit, self.recipe.frame, task), self.block_rows)
        return cast(T, total)

    def _mark(self) -> Any:
        """The fingerprint's sum, or None if the rows can no longer be read as they were."""
        assert self.fingerprint
        try:
            return self._sum(self.fingerprint.task)
        except (ValueError, IndexError):
            return None

    def _require(self, mark: Any) -> None:
        assert self.fingerprint
        _, expected, slack = self.fingerprint
        if mark is None or not (np.abs(mark - expected) <= slack).all() or self._sample_has_changed():
            raise KaikiError(
                "The data has changed since the model was fitted, or gives different rows on each reading. "
                "Fit the model again, on a copy if the data is to be edited."
            )
        self._in_doubt = False

    def _sample_has_changed(self) -> bool:
        """No sum sees rows that have traded places, or a column without a coefficient. A copy does."""
        before, now = self._samples.get(SPOT_ROWS), self.in_memory and self.source.sample(SPOT_ROWS)
        if not (before and isinstance(before.source, InMemory) and isinstance(now, InMemory)):
            return False
        pairs = zip(before.source.table().columns.values(), now.table().columns.values(), strict=True)
        return any(_cells(old).tobytes() != _cells(new).tobytes() for old, new in pairs)

    def per_row(self, task: Callable[[Frame], Array], width: int = 1) -> Array:
        """`width` values for each input row, NaN for the rows left out."""
        if not self.in_memory:
            raise KaikiError(
                "This gives a value for each row, and the data is streamed because it need not "
                "fit in memory. "
                "Call predict() on a part of it, or fit on a frame."
            )
        values = np.full((width, self.totals.input_rows), np.nan)

        def fill(frame: Frame) -> None:
            values[:, as_index(frame.table.positions)] = task(frame)

        self.sum(fill)
        return values

    def sample(self, size: int) -> "Rows | None":
        """About `size` rows from all over the data; None unless that is a small part of it."""
        if size not in self._samples:
            self._samples[size] = self._sample(size)
        return self._samples[size]

    def reweighted(self, rule: Callable[[Frame], Array]) -> "Rows":
        """The distinct rows to which `rule` gives a weight above 0, with that weight, gathered in memory."""
        return self._gathered(self.sum(partial(weighted, rule)))

    def counted(self) -> "Rows":
        """Each distinct row once, with its count, if they repeat much. Those do for a search, and no more."""
        if self._counted and self._in_doubt:
            self._require(self._mark())
        if not self._was_counted:
            self._was_counted = True
            sample = self.sample(SPOT_ROWS) if self.totals.rows >= _COUNTED_FROM_ROWS else None
            if sample and (steps := counting_steps(joined(sample.sum(_listed)), self.totals.rows)):
                with suppress(NotRepeated):
                    self._counted = self._gathered(self.sum(partial(DistinctRows.of, steps)).frames)
        return self._counted or self

    def _gathered(self, frames: list[Frame]) -> "Rows":
        frame = merged(joined(frames))
        assert frame.weight is not None
        rows = Rows(
            self.source, self.recipe, replace(self.totals, rows=len(frame), weight=frame.weight.sum())
        )
        rows.in_memory, rows._all_kept, rows._is_gathered = True, [frame], True
        return rows

    def without_predictors(self) -> "Rows":
        """The same rows for a model with no terms, which is cheaper to read and to evaluate."""
        if self.is_small or self.recipe.design.groupings or any(side.offsets for side in self.recipe.sides):
            return self
        if self._in_doubt:
            self._require(self._mark())
        recipe, cases = self.recipe, self.recipe.cases
        design, *sides = (replace(own, variables=(), terms=()) for own in recipe.designs)
        assert design.response
        names = [
            *columns_in(design.response, *design.offsets, *cases.ranges),
            *cases.columns,
            *recipe.roles.columns,
        ]
        return Rows(
            self.source.narrowed(list(dict.fromkeys(names))),
            replace(recipe, design=design, sides=tuple(sides)),
            self.totals,
        )

    def _sample(self, size: int) -> "Rows | None":
        if self._is_gathered or (source := self.source.sample(size)) is None:
            return None
        sample = Rows(source, self.recipe, self.totals, self.clusters)
        if (totals := sample.sum(_totals)) is None:
            return None
        rows, count, weight = totals
        inputs = source.size if isinstance(source, InMemory) else rows
        sample.totals = replace(self.totals, input_rows=inputs, rows=rows, count=count, weight=weight)
        return sample

    def _kept_frame(self, table: Table) -> Frame | None:
        start = int(table.positions[0])
        if start in self._kept:
            return self._kept[start]
        if self.is_small:
            every = np.arange(len(table))
            table = table.replace({name: column[every] for name, column in table.columns.items()})
        frame = self.recipe.frame(table)
        if frame and self.is_small:
            frame.memo = {}
        elif frame and isinstance(frame.table.positions, range) and len(frame) >= PANEL_FROM_ROWS:
            # The spacing is the same in every block of the source, so it is measured once.
            self._spacing = self._spacing or Spacing.of(self.recipe.design, frame.values)
            frame.panel = self._spacing.panel(frame.values)
        if not self._overflowed:
            self._room -= 0 if frame is None or self.is_small else self._cost(frame)
            if self._room >= 0:
                self._kept[start] = frame
            else:
                self._overflowed = True
        return frame

    def _cost(self, frame: Frame) -> float:
        """Every frame that has lost no row takes the same room for each."""
        if not isinstance(frame.table.positions, range):
            return _own_bytes(frame, self.source)
        if self._row_bytes is None:
            self._row_bytes = _own_bytes(frame, self.source) / len(frame)
        return self._row_bytes * len(frame)


def block_rows(designs: Sequence[Design], categories: int = 0) -> int:
    """Few enough rows for a block's numbers to stay in the cache, and more than a large factor has levels."""
    if groupings := designs[0].groupings:
        # Every column is dense, and each block gives a sum for every group.
        return max(min(BLOCK_BYTES // (8 * (4 + designs[0].width)), 1 << 17), 2048, len(groupings[0]))
    numeric, cells = 4, 0
    for design in designs:
        for term, span, is_plain in zip(design.terms, design.spans, design.plain_terms, strict=True):
            if is_plain or not design.factors_of(term):
                numeric += len(span)
            else:
                numeric += prod([design.variables[place].width for place in term.variables]) - 1
                cells = max(cells, len(span))
    fitting = BLOCK_BYTES // (8 * numeric)
    if categories > 2:
        # Each pair of them has an array. Short ones would keep the threads waiting on one another.
        fitting = min(fitting, _CATEGORY_CELLS // (categories * (categories + 8)))
    # Each factor costs a block several calls that hold the GIL.
    most = 3 << 15 if 0 < cells < 2000 else 1 << 16
    return min(max(fitting, 2048), most) * (1 if cells < 2000 or numeric > 40 else 2)


def evenly_spread(frame: Frame) -> Array:
    """A number from 0 to 1 for each row: multiples of the golden ratio, which follow no cycle or block."""
    positions = frame.table.positions
    places = np.arange(positions.start, positions.stop) if isinstance(positions, range) else positions
    return np.asarray(places.astype(np.uint64) * GOLDEN / 2.0**64)


def as_index(positions: range | Array) -> slice | Array:
    """Positions in the form that NumPy indexes quickest."""
    return slice(positions.start, positions.stop) if isinstance(positions, range) else positions


def _visit(make: Callable[[Table], Frame | None], task: Callable[[Frame], T], table: Table) -> T | None:
    frame = make(table)
    return None if frame is None else task(frame)


def _listed(frame: Frame) -> list[Frame]:
    return [frame]


def _both(first: Callable[[Frame], Any], second: Callable[[Frame], T], frame: Frame) -> tuple[Any, T]:
    return first(frame), second(frame)


def _cells(column: Column) -> Array:
    return column.codes if isinstance(column, Coded) else column


def _totals(frame: Frame) -> tuple[int, float, float]:
    ones = np.ones(len(frame))
    return len(frame), weighted_sum(ones, frame.frequency), weighted_sum(ones, frame.weight)


def _own_bytes(frame: Frame, source: Source) -> int:
    """The memory that a frame holds besides its views of the user's columns."""
    assert isinstance(source, InMemory)
    given = frame.table.columns
    if isinstance(frame.table.positions, range):
        given = {
            name: c for name, c in given.items() if not isinstance(source.columns[name], np.ndarray | Coded)
        }
    arrays = [frame.offset, frame.y, frame.prior, frame.trials, frame.frequency, frame.weight, *frame.groups]
    arrays += [array for value in frame.values for array in (value if isinstance(value, list) else [value])]
    own = [array for array in arrays if array is not None and array.base is None]
    own += [column.codes if isinstance(column, Coded) else column for column in given.values()]
    return sum({id(array): array.nbytes for array in own}.values())
