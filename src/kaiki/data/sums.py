"""How the results of blocks are added up."""

from copy import copy
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np

from kaiki.data.table import Array

T = TypeVar("T")


def add(first: T, second: T) -> T:
    """Add two results: tuples by place, dicts by key, anything else by `+`. None is nothing."""
    left: Any = first
    right: Any = second
    if left is None or right is None:
        return second if left is None else first
    if isinstance(left, tuple):
        parts = map(add, left, right)
        left = left._make(parts) if hasattr(left, "_make") else tuple(parts)
    elif isinstance(left, dict):
        left = left | {key: add(left.get(key), value) for key, value in right.items()}
    else:
        left = left + right
    total: T = left
    return total


def weighted_sum(values: Array, weights: Array | None) -> float:
    """Σ w·v, with no weights meaning w = 1."""
    return float(np.add.reduce(values) if weights is None else np.dot(values, weights))


def least(values: Array) -> Any:
    """The minimum, or NaN if there is one. For a short array this takes a third of the time of `min`."""
    return values[values.argmin()]


def product(first: Array | None, second: Array | None) -> Array | None:
    """The product of two sets of weights, with None meaning all ones."""
    if first is None or second is None:
        return second if first is None else first
    return np.asarray(first * second)


@dataclass(slots=True)
class Extent:
    """The least and the greatest value seen, along the last axis."""

    low: Any
    high: Any

    @classmethod
    def of(cls, values: Array) -> Self:
        if values.ndim == 1:
            return cls(least(values), values[values.argmax()])
        return cls(np.minimum.reduce(values, -1), np.maximum.reduce(values, -1))

    def __add__(self, other: "Extent") -> "Extent":
        return Extent(np.minimum(self.low, other.low), np.maximum(self.high, other.high))


@dataclass(slots=True)
class First:
    """The value from the earliest block that gave one."""

    value: Any

    def __add__(self, other: "First") -> "First":
        return self


@dataclass(slots=True)
class Moments:
    """Count, mean and Σ(x - mean)². Parts merge by SS = SS₁ + SS₂ + (m₁ - m₂)² n₁n₂ / n."""

    count: float
    mean: float
    squares: float

    @classmethod
    def of(cls, values: Array, weights: Array | None) -> Self:
        count = len(values) if weights is None else float(np.add.reduce(weights))
        mean = weighted_sum(values, weights) / count
        deviations = values - mean
        correction = weighted_sum(deviations, weights) / count
        squares = weighted_sum(deviations * deviations, weights) - count * correction**2
        return cls(count, mean + correction, max(squares, 0.0))

    def __add__(self, other: "Moments") -> "Moments":
        count, gap = self.count + other.count, other.mean - self.mean
        between = gap * gap * self.count * other.count / count
        return Moments(count, self.mean + gap * other.count / count, self.squares + other.squares + between)

    @property
    def sd(self) -> float:
        return float(np.sqrt(self.squares / (self.count - 1))) if self.count > 1 else np.nan


class ByKey:
    """Sums of the columns of `values` that share a non-negative integer key."""

    def __init__(self, keys: Array, values: Array) -> None:
        #: While the keys are small: by [row of values, key], with the counts in a first row.
        self._table: Array | None = None
        self._pieces: list[tuple[Array, Array]] = []
        if len(keys) and keys.max() < 8 * len(keys):
            self._table = np.array([np.bincount(keys, row) for row in (None, *values)], float)
        else:
            self._pieces = [_sum_by_key(keys, values)]

    def __add__(self, other: "ByKey") -> "ByKey":
        both, tables = copy(self), [own for own in (self._table, other._table) if own is not None]
        both._pieces, both._table = self._pieces + other._pieces, next(iter(tables), None)
        if len(tables) == 2:
            shorter, longer = sorted(tables, key=np.size)
            both._table = longer.copy()
            both._table[:, : shorter.shape[1]] += shorter
        # Merging only once the newcomers outweigh the rest keeps the total work linear.
        if both._pieces and sum(len(keys) for keys, _ in both._pieces[1:]) >= 2 * len(both._pieces[0][0]):
            both._merge()
        return both

    def totals(self) -> tuple[Array, Array]:
        """The distinct keys in order, and a column of sums for each."""
        if self._table is not None:
            keys = np.flatnonzero(self._table[0])
            self._pieces, self._table = [*self._pieces, (keys, self._table[1:].take(keys, axis=1))], None
        self._merge()
        return self._pieces[0]

    def _merge(self) -> None:
        if len(self._pieces) > 1:
            keys, values = zip(*self._pieces, strict=True)
            self._pieces = [_sum_by_key(np.concatenate(keys), np.concatenate(values, axis=1))]


def _sum_by_key(keys: Array, values: Array) -> tuple[Array, Array]:
    if not len(keys):
        return keys, values.astype(float)
    if int(keys.max()) >> (63 - (bits := len(keys).bit_length())):
        keys = keys[order := np.argsort(keys, kind="stable")]
    else:
        # Sorting numbers is several times as quick as sorting their places, so each carries its own.
        packed = np.sort(keys.astype(np.int64) << bits | np.arange(len(keys)))
        keys, order = packed >> bits, packed & ((1 << bits) - 1)
    firsts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    return keys[firsts], np.add.reduceat(values.take(order, axis=1), firsts, axis=1, dtype=float)
