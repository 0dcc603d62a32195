"""Exact quantiles of values that are only ever seen a block at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from kaiki.data.table import Array

# Given a function of one block's values and repeat counts, sums it over the blocks.
Values: TypeAlias = Callable[[Callable[[Array, Array | None], Any]], Any]

_DIGIT_BITS = 16
_DIGITS = 1 << _DIGIT_BITS
_SORT_OUTRIGHT = 10_000
_SIGN = np.uint64(1 << 63)


def quantiles(values: Values, probabilities: Sequence[float] | Array) -> Array:
    """R's default quantiles: x₍ₕ₎ at h = (n - 1)p, interpolated between neighbours.

    The bits of a float sort as it does, so each pass counts the next 16 bits of the values that
    share a wanted rank's leading bits, until those values are few enough to sort.
    """
    buckets = values(partial(_tally, [0], 0))
    places = (buckets[0].total - 1) * np.asarray(probabilities, dtype=float)
    below, above = np.floor(places + 1e-9), np.ceil(places - 1e-9)
    searching = {rank: (0, rank) for rank in {*below, *above}}
    found: dict[float, float] = {}
    for depth in range(1, 64 // _DIGIT_BITS + 1):
        for rank, (prefix, within) in list(searching.items()):
            bucket = buckets[prefix]
            if bucket.counts is None:
                found[rank] = _value_of(bucket.key_at(within))
                del searching[rank]
            else:
                running = np.cumsum(bucket.counts)
                digit = int(np.searchsorted(running, within, side="right"))
                searching[rank] = (prefix * _DIGITS + digit, within - running[digit] + bucket.counts[digit])
        if not searching or depth * _DIGIT_BITS == 64:
            break
        buckets = values(partial(_tally, sorted({prefix for prefix, _ in searching.values()}), depth))
    found |= {rank: _value_of(key) for rank, (key, _) in searching.items()}
    low, high = (np.array([found[rank] for rank in ranks]) for ranks in (below, above))
    return np.asarray(low + (places - below) * (high - low))


@dataclass
class _Bucket:
    """The keys with one prefix: themselves while they are few, else the counts of their next digit."""

    depth: int
    keys: Array
    repeats: Array
    counts: Array | None = None

    def __post_init__(self) -> None:
        if len(self.keys) > _SORT_OUTRIGHT and self.keys.min() == self.keys.max():
            self.keys, self.repeats = self.keys[:1], self.repeats.sum(keepdims=True)
        if len(self.keys) > _SORT_OUTRIGHT or self.counts is not None:
            digits = (self.keys >> np.uint64(64 - _DIGIT_BITS * (self.depth + 1))).astype(np.uint16)
            counts = np.bincount(digits, self.repeats, _DIGITS)
            self.counts = counts if self.counts is None else counts + self.counts
            self.keys, self.repeats = np.empty(0, np.uint64), np.empty(0)

    def __add__(self, other: "_Bucket") -> "_Bucket":
        counted = [bucket.counts for bucket in (self, other) if bucket.counts is not None]
        keys, repeats = np.append(self.keys, other.keys), np.append(self.repeats, other.repeats)
        return _Bucket(self.depth, keys, repeats, np.sum(counted, axis=0) if counted else None)

    @property
    def total(self) -> float:
        return float((self.repeats if self.counts is None else self.counts).sum())

    def key_at(self, rank: float) -> int:
        order = np.argsort(self.keys)
        return int(self.keys[order[np.searchsorted(np.cumsum(self.repeats[order]), rank, side="right")]])


def _tally(prefixes: list[int], depth: int, values: Array, repeats: Array | None) -> dict[int, _Bucket]:
    bits = (values + 0.0).view(np.int64)
    keys = (bits ^ (bits >> 63)).view(np.uint64) | (~bits).view(np.uint64) & _SIGN
    repeats = np.ones(len(keys)) if repeats is None else repeats
    if not depth:
        return {0: _Bucket(0, keys, repeats)}
    leading = keys >> np.uint64(64 - _DIGIT_BITS * depth)
    matches = {prefix: np.flatnonzero(leading == prefix) for prefix in prefixes}
    return {prefix: _Bucket(depth, keys[rows], repeats[rows]) for prefix, rows in matches.items()}


def _value_of(key: int) -> float:
    bits = np.uint64(key)
    return float((bits ^ _SIGN if bits & _SIGN else ~bits).view(np.float64))
