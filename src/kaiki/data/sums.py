"""How the results of blocks are added up."""

from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np

from kaiki.data.table import Array

T = TypeVar("T")


def add(first: T, second: T) -> T:
    """Add two results: tuples by place, dicts by key, anything else by `+`. None is nothing.

    The first may be used up.
    """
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
