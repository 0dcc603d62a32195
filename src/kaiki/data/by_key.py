"""Sums by an integer key, such as a cluster, that add up over blocks in time linear in the rows."""

import numpy as np

from kaiki.data.table import Array

# A table with a place for every key may have this many cells, and this many places for each entry so far.
_MOST_CELLS, _PLACES_PER_ENTRY = 32_000_000, 8


class ByKey:
    """Sums of the columns of `values` that share a non-negative integer key.

    They are held in a table while the keys are small, and else in pieces that are merged by sorting.
    Adding uses up the left operand, since copying a table for each block would cost more than the block.
    """

    def __init__(self, keys: Array, values: Array) -> None:
        self._entries, self._top = len(keys), int(keys.max(initial=-1)) + 1
        #: By [row of values, key], and whether each key has occurred.
        self._table, self._is_seen = np.zeros((len(values), 0)), np.zeros(0, bool)
        self._pieces = [(keys, values) if self._may_be_tabled else _sum_by_key(keys, values)]
        if 2 * self._top <= len(keys):
            self._tabulate()

    @property
    def _may_be_tabled(self) -> bool:
        return self._top * max(len(self._table), 1) <= _MOST_CELLS

    def __add__(self, other: "ByKey") -> "ByKey":
        self._entries, self._top = self._entries + other._entries, max(self._top, other._top)
        self._pieces += other._pieces
        if size := len(other._is_seen):
            self._widen(size)
            self._table[:, :size] += other._table
            self._is_seen[:size] |= other._is_seen
        if self._may_be_tabled and self._top <= _PLACES_PER_ENTRY * self._entries:
            self._tabulate()
        # Merging only once the newcomers outweigh the rest keeps the total work linear.
        elif not self._may_be_tabled and sum(len(keys) for keys, _ in self._pieces) >= 3 * len(
            self._pieces[0][0]
        ):
            self._merge()
        return self

    def totals(self) -> tuple[Array, Array]:
        """The distinct keys in order, and a column of sums for each."""
        if self._may_be_tabled and self._top <= _PLACES_PER_ENTRY * self._entries:
            self._tabulate()
            keys = np.flatnonzero(self._is_seen)
            return keys, self._table.take(keys, axis=1)
        if len(keys := np.flatnonzero(self._is_seen)):
            self._pieces.append((keys, self._table.take(keys, axis=1)))
            self._table, self._is_seen = self._table[:, :0], self._is_seen[:0]
        if len(self._pieces) > 1 or self._may_be_tabled:
            self._merge()
        return self._pieces[0]

    def _widen(self, size: int) -> None:
        """Keys that rise from block to block would otherwise have the table copied for each."""
        if (present := len(self._is_seen)) < size:
            table, is_seen = (
                np.zeros((len(self._table), size := max(size, present * 5 // 4))),
                np.zeros(size, bool),
            )
            table[:, :present], is_seen[:present] = self._table, self._is_seen
            self._table, self._is_seen = table, is_seen

    def _tabulate(self) -> None:
        self._widen(self._top)
        while self._pieces:
            keys, values = self._pieces.pop(0)
            self._is_seen[keys := keys.astype(np.intp, copy=False)] = True
            for sums, row in zip(self._table, values.astype(float, copy=False), strict=True):
                np.add.at(sums, keys, row)

    def _merge(self) -> None:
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
