"""The rows of a fit, as frames to be summed over."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any, TypeVar

import numpy as np

from kaiki.data.source import InMemory, Source
from kaiki.data.sums import Extent, weighted_sum
from kaiki.data.table import Array, Coded, Table
from kaiki.data.threads import sum_in_threads
from kaiki.design.design import Design
from kaiki.design.frames import Frame, Recipe
from kaiki.design.layout import Layout
from kaiki.design.levels import Levels
from kaiki.design.panel import Panel, side_by_side, spacing
from kaiki.design.shape import check_width
from kaiki.errors import KaikiError
from kaiki.formula.syntax import Name, columns_in

T = TypeVar("T")

BLOCK_BYTES = 5 << 20
_KEPT_BYTES = 32 << 20
# Up to this many cells of X, dummy columns are quicker than codes.
_EXPANDED_CELLS = 60_000


@dataclass(frozen=True)
class Facts:
    """What is known of the rows before any fit.

    `rows` take part, out of `input_rows`. `count` counts repeated rows in full, and `weight` is Σ w.
    """

    input_rows: int
    rows: int
    count: float
    weight: float
    y_mean: float
    y_range: tuple[float, float]
    offset_mean: float
    fractional: bool
    zero_one: bool
    clusters: Levels | None


class Rows:
    """A source with the recipe for its frames. In memory, frames are kept while they cost little room."""

    def __init__(self, source: Source, recipe: Recipe, facts: Facts) -> None:
        check_width(recipe.design, facts.rows)
        self.source, self.recipe, self.facts = source, recipe, facts
        self.block_rows = block_rows(recipe.design)
        self.in_memory = isinstance(source, InMemory)
        self.is_small = facts.rows * recipe.design.width <= _EXPANDED_CELLS
        self._kept: dict[int, Frame | None] = {}
        self._all_kept: list[Frame] | None = None
        self._spacing: tuple[tuple[int, ...], int] | None = None
        self._room, self._overflowed = _KEPT_BYTES, False
        self._samples: dict[int, Rows | None] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Rows, (self.source, self.recipe, self.facts)

    def sum(self, task: Callable[[Frame], T]) -> T:
        """Σ task(frame). A task may be sent to other processes, so it must not refer to these rows."""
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
        result: T = total
        return result

    def per_row(self, task: Callable[[Frame], Array], width: int = 1) -> Array:
        """`width` values for each input row, NaN for the rows left out."""
        if not self.in_memory:
            raise KaikiError(
                "This gives a value for each row, and the data is streamed because it need not "
                "fit in memory. "
                "Call predict() on a part of it, or fit on a frame."
            )
        values = np.full((width, self.facts.input_rows), np.nan)

        def fill(frame: Frame) -> None:
            values[:, as_index(frame.table.positions)] = task(frame)

        self.sum(fill)
        return values

    def sample(self, size: int) -> "Rows | None":
        """About `size` rows from all over the data; None unless that is a small part of it."""
        if size not in self._samples:
            self._samples[size] = self._sample(size)
        return self._samples[size]

    def layout(self, design: Design | None = None, sum_coded: bool = False) -> Layout:
        """The layout for a fit of these rows, with far-off columns centred if there is an intercept.

        A column is shifted when a sample of its values lie close to one another. For values that
        near the shift, the subtraction is exact.
        """
        layout = Layout(design or self.recipe.design, self.is_small, sum_coded)
        if not len(layout.shape.dense_columns):
            return layout
        extent = (self.sample(512) or self).sum(partial(_extent, layout))
        size = np.maximum(extent.high, -extent.low)
        if (extreme := (size > 1e100) | ((size < 1e-100) & (size > 0))).any():
            raise KaikiError(
                "The values of {name} are too large or too small to square. Change their units.",
                name=layout.design.names[layout.shape.dense_columns[extreme.argmax()]],
            )
        far = size > 8 * (extent.high - extent.low)
        far[0] = False
        if not layout.design.intercept or not far.any():
            return layout
        shift = np.zeros(layout.design.width)
        shift[layout.shape.dense_columns[far]] = ((extent.low + extent.high) / 2)[far]
        return Layout(layout.design, self.is_small, sum_coded, shift)

    def without_predictors(self) -> "Rows":
        """The same rows for a model with no terms, which is cheaper to read and to evaluate."""
        if self.is_small:
            return self
        recipe, sieve = self.recipe, self.recipe.sieve
        design = replace(recipe.design, variables=(), terms=())
        assert design.response
        names = [
            *columns_in(design.response, *design.offsets, *sieve.ranges),
            *sieve.columns,
            *recipe.roles.columns,
        ]
        return Rows(
            self.source.narrowed(list(dict.fromkeys(names))), replace(recipe, design=design), self.facts
        )

    def _sample(self, size: int) -> "Rows | None":
        if (source := self.source.sample(size)) is None:
            return None
        sample = Rows(source, self.recipe, self.facts)
        if (totals := sample.sum(_totals)) is None:
            return None
        rows, count, weight = totals
        inputs = source.size if isinstance(source, InMemory) else rows
        sample.facts = replace(self.facts, input_rows=inputs, rows=rows, count=count, weight=weight)
        return sample

    def _panel(self, frame: Frame) -> Panel | None:
        """The spacing is the same in every block of the source, so it is measured once."""
        if self._spacing is None:
            variables = self.recipe.design.variables
            numeric = tuple(place for place, variable in enumerate(variables) if not variable.levels)
            plain = all(isinstance(variables[place].node, Name) for place in numeric)
            self._spacing = (numeric, spacing([frame.values[place][0] for place in numeric]) if plain else 0)
        numeric, gap = self._spacing
        return Panel(numeric, side_by_side(frame.values[numeric[0]][0], len(numeric), gap)) if gap else None

    def _kept_frame(self, table: Table) -> Frame | None:
        start = int(table.positions[0])
        if start in self._kept:
            return self._kept[start]
        frame = self.recipe.frame(table)
        if frame and self.is_small:
            frame.memo = {}
        elif frame and isinstance(frame.table.positions, range):
            frame.panel = self._panel(frame)
        if not self._overflowed:
            cost = 0 if frame is None or self.is_small else _own_bytes(frame, self.source)
            self._room -= cost
            if self._room >= 0:
                self._kept[start] = frame
            else:
                self._overflowed = True
        return frame


def block_rows(design: Design) -> int:
    """Few enough rows for a block's numbers to stay in the cache, and more than a large factor has levels."""
    numeric, cells = 4, 0
    for term, span in zip(design.terms, design.spans, strict=True):
        if design.factors_of(term):
            numeric += prod(design.variables[place].width for place in term.variables) - 1
            cells = max(cells, len(span))
        else:
            numeric += len(span)
    fitting = BLOCK_BYTES // (8 * numeric)
    return min(max(fitting, 2048), 1 << 16) * (1 if cells < 2000 or numeric > 40 else 2)


def as_index(positions: range | Array) -> slice | Array:
    """Positions in the form that NumPy indexes quickest."""
    return slice(positions.start, positions.stop) if isinstance(positions, range) else positions


def _visit(make: Callable[[Table], Frame | None], task: Callable[[Frame], T], table: Table) -> T | None:
    frame = make(table)
    return None if frame is None else task(frame)


def _extent(layout: Layout, frame: Frame) -> Extent:
    return Extent.of(layout.block(frame).dense)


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
    arrays = [frame.offset, frame.y, frame.prior, frame.trials, frame.frequency, frame.weight]
    arrays += [array for value in frame.values for array in (value if isinstance(value, list) else [value])]
    own = [array for array in arrays if array is not None and array.base is None]
    own += [column.codes if isinstance(column, Coded) else column for column in given.values()]
    return sum({id(array): array.nbytes for array in own}.values())
