"""The range of each numeric column in the rows of a fit, by which a wild value in new data is known."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from math import floor, log10
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from kaiki.data.table import Array, Table
from kaiki.data.threads import Arithmetic
from kaiki.design.design import Design
from kaiki.design.frames import Frame
from kaiki.design.panel import as_matrix
from kaiki.design.rows import SPOT_ROWS, Rows
from kaiki.errors import KaikiError

T = TypeVar("T")
#: The least and the greatest value of each column.
Limits: TypeAlias = dict[str, tuple[float, float]]

#: A value is far outside a range if it is beyond it by this many times its width.
_FAR_WIDTHS = 2.0
# Up to this many rows, copying the columns together is quicker than a call for each.
_STACKED_ROWS = 1000


class ColumnSpans:
    """The least and the greatest known value of some columns. They are NaN where there is none."""

    def __init__(self, low: Array, high: Array) -> None:
        self.low, self.high = low, high

    @staticmethod
    def of(names: Sequence[str], frame: Frame) -> "ColumnSpans":
        columns = _numeric(names, frame.table)
        low, high = np.full((2, len(names)), np.nan)
        stacked = np.array(columns, float) if len(frame) <= _STACKED_ROWS and names else as_matrix(columns)
        if stacked is not None:
            return ColumnSpans(np.fmin.reduce(stacked, 1), np.fmax.reduce(stacked, 1))
        for place, column in enumerate(columns):
            low[place], high[place] = np.fmin.reduce(column), np.fmax.reduce(column)
        return ColumnSpans(low, high)

    def __add__(self, other: "ColumnSpans") -> "ColumnSpans":
        return ColumnSpans(np.fmin(self.low, other.low), np.fmax(self.high, other.high))

    def limits(self, names: Sequence[str]) -> Limits:
        spans = zip(names, self.low.tolist(), self.high.tolist(), strict=True)
        return {name: (low, high) for name, low, high in spans if np.isfinite(high - low)}


class Fences(NamedTuple):
    """For each column, values between which none is far outside the fitted range."""

    names: list[str]
    low: Array
    high: Array

    @staticmethod
    def around(names: list[str], limits: Limits) -> "Fences":
        """A column without limits has nothing between its fences."""
        spans = [_widened(*limits[name]) if name in limits else (np.inf, -np.inf) for name in names]
        return Fences(names, *np.array(spans).reshape(-1, 2).T)

    def beyond(self, frame: Frame) -> list[tuple[str, float, int]]:
        """The column, the value and the row of each extreme that lies beyond them."""
        if len(frame) == 1 and self.names:
            low = high = np.concatenate(_numeric(self.names, frame.table))
        else:
            spans = ColumnSpans.of(self.names, frame)
            low, high = spans.low, spans.high
        found = []
        for place in ((low < self.low) | (high > self.high)).nonzero()[0].tolist():
            column = _numeric([name := self.names[place]], frame.table)[0]
            rows = {int(np.nanargmin(column)), int(np.nanargmax(column))}
            found += [(name, float(column[row]), row) for row in sorted(rows)]
        return found


class FittedRanges:
    """Each column's range, rounded outward so that it shows no row."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits

    @cached_property
    def fences(self) -> Fences:
        return Fences.around(list(self.limits), self.limits)

    def excess(self, name: str, value: float) -> float:
        """How far a value is beyond what is plausible for its column: 0 or less if it is not."""
        low, high = _widened(*self.limits[name]) if name in self.limits else (value, value)
        return max(low - value, value - high)


class RangesOnDemand(FittedRanges):
    """Those of rows in memory, which take a pass only if a sample's range leaves a doubt.

    The sample's range lies within the whole's, so a value that is near the one is near the other.
    """

    def __init__(self, rows: Rows) -> None:
        self._rows = rows

    @cached_property
    def limits(self) -> Limits:  # type: ignore[override]
        exact = self._measured(self._rows)
        # Where the user has since edited the data, the sample is all that is left of the fit's rows.
        return _rounded(self._sampled if exact is None else exact)

    @cached_property
    def fences(self) -> Fences:
        sampled = self._sampled if self._rows.sample(SPOT_ROWS) else self.limits
        return Fences.around(self._names, sampled)

    @cached_property
    def _names(self) -> list[str]:
        return ranged_columns(self._rows.recipe.designs)

    @cached_property
    def _sampled(self) -> Limits:
        sample = self._rows.sample(SPOT_ROWS)
        return (sample and self._measured(sample)) or {}

    def _measured(self, rows: Rows) -> Limits | None:
        if not self._names:
            return {}
        rows.doubt()
        with Arithmetic(), suppress(KaikiError):
            return rows.sum(partial(ColumnSpans.of, self._names)).limits(self._names)
        return None


class RangedRows(Rows):
    """Streamed rows, whose first pass finds the ranges too."""

    _spans: ColumnSpans | None = None

    def sum(self, task: Callable[[Frame], T]) -> T:
        if self._spans is not None:
            return super().sum(task)
        both = partial(_with_spans, ranged_columns(self.recipe.designs), task)
        self._spans, total = super().sum(both)
        return total

    @property
    def ranges(self) -> FittedRanges:
        assert self._spans, "a fit has made a pass"
        return FittedRanges(_rounded(self._spans.limits(ranged_columns(self.recipe.designs))))


def ranges_of(rows: Rows, known: Limits) -> FittedRanges:
    """For rows that have been fitted, by a search that has come to know some."""
    if known and known.keys() >= set(names := ranged_columns(rows.recipe.designs)):
        return FittedRanges(_rounded({name: known[name] for name in names}))
    return rows.ranges if isinstance(rows, RangedRows) else RangesOnDemand(rows)


def ranged_columns(designs: Sequence[Design]) -> list[str]:
    """The numbers that a model extrapolates in. It does not in levels and steps, nor in an exposure."""
    design, used = designs[0], {place for own in designs for term in own.terms for place in term.variables}
    numeric = (own for place, own in enumerate(design.variables) if place in used and not own.levels)
    names = dict.fromkeys(name for variable in numeric for name in variable.columns)
    return [name for name in names if design.kinds[name] == "number"]


def _with_spans(names: list[str], task: Callable[[Frame], T], frame: Frame) -> tuple[ColumnSpans, T]:
    return ColumnSpans.of(names, frame), task(frame)


def _numeric(names: Sequence[str], table: Table) -> list[Array]:
    """A column that is empty in this block, or holds truth values, may have come as categories."""
    columns = (table.columns[name] for name in names)
    return [own if isinstance(own, np.ndarray) else np.full(len(own), np.nan) for own in columns]


def _widened(low: float, high: float) -> tuple[float, float]:
    return low - _FAR_WIDTHS * (high - low), high + _FAR_WIDTHS * (high - low)


def _rounded(limits: Limits) -> Limits:
    return {name: _outward(*span) for name, span in limits.items()}


def _outward(low: float, high: float) -> tuple[float, float]:
    """The next multiples outside, of the largest step 1, 2 or 5 × 10ᵏ within a third of the width."""
    third = max((high - low) or abs(high) or 1.0, 1e-12 * abs(high), 1e-300) / 3
    power = floor(log10(third) + 1e-9)
    digit = max(own for own in (1, 2, 5) if own * 10.0**power <= third * (1 + 1e-8))
    step = digit * 10.0**power
    below, above = -floor(-low / step + 1e-6) - 1, floor(high / step + 1e-6) + 1
    return float(f"{below * digit}e{power}"), float(f"{above * digit}e{power}")
