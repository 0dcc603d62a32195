"""The source for a Dask DataFrame: blocks are summed where they lie, and the sums are added as a tree."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, reduce
from glob import glob
from pathlib import Path
from typing import Any, TypeVar

import dask

from kaiki.data.from_pandas import column_from_pandas, series_of
from kaiki.data.source import KEPT_SAMPLE_CELLS, InMemory, Origin, Source, spread_rows
from kaiki.data.sums import add
from kaiki.data.table import Table
from kaiki.data.threads import Arithmetic
from kaiki.messages import Message

T = TypeVar("T")

_BRANCHES = 8
_SAMPLE_EVERY, _MOST_SAMPLED = 8, 24
# The lengths of partitions are unknown, so each gets its own wide range of positions.
_PARTITION_STRIDE = 1 << 36


@dataclass
class _Opaque:
    """Hides a value from Dask, which would search it for tasks and take its tuples apart."""

    __slots__ = ("value",)
    value: Any


class Partitioned(Source):
    """Some columns of a Dask DataFrame, or levels of its index."""

    def __init__(self, frame: Any, keys: list[Any]) -> None:
        self._frame, self._keys = frame[[key for key in keys if key in frame.columns]], keys
        self._partitions = self._frame.to_delayed()
        self.origin = Origin(pandas=True, paths=_parquet_files(frame))

    def sum(self, task: Callable[[Table], T], block_rows: int) -> T | None:
        # One node holds the task, so that it is sent to each worker once.
        shared = dask.delayed(_Opaque((task, self._keys)), traverse=False)
        sums = [
            dask.delayed(_sum_partition)(shared, partition, number, block_rows)
            for number, partition in enumerate(self._partitions)
        ]
        while len(sums) > 1:
            sums = [dask.delayed(_add_all)(*sums[i : i + _BRANCHES]) for i in range(0, len(sums), _BRANCHES)]
        total: T | None = sums[0].compute().value
        return total

    def sample(self, size: int) -> Source | None:
        # Another sample would cost a pass over some partitions, so any that is fairly large will do.
        return self._sample if self._sample and self._sample.size >= min(size, 20_000) else None

    @cached_property
    def _sample(self) -> InMemory | None:
        """Rows from a few of the partitions, gathered here."""
        import pandas as pd

        if len(self._partitions) < _SAMPLE_EVERY:
            return None
        step = max(_SAMPLE_EVERY, len(self._partitions) // _MOST_SAMPLED)
        chosen = self._partitions[step // 2 :: step]
        size = KEPT_SAMPLE_CELLS // max(len(self._keys), 8) // len(chosen)
        parts = dask.compute(*(dask.delayed(_thinned)(own, size) for own in chosen))
        return _in_memory(pd.concat(parts), self._keys, Origin())

    def narrowed(self, names: list[str]) -> Source:
        return Partitioned(self._frame, [key for key in self._keys if str(key) in names])


def _parquet_files(frame: Any) -> tuple[str, ...]:
    """The local files behind any read_parquet. Other readers do not tell theirs."""
    given = (step.path for step in frame.expr.walk() if type(step).__name__.startswith("ReadParquet"))
    names = [str(name) for path in given for name in (path if isinstance(path, list | tuple) else [path])]
    found = (Path(match) for name in names for match in [name, *glob(name), *glob(f"{name}/*")])  # noqa: PTH207
    return tuple(dict.fromkeys(str(path.absolute()) for path in found if path.is_file()))


def _sum_partition(work: _Opaque, frame: Any, number: int, block_rows: int) -> _Opaque:
    task, keys = work.value
    rows = _in_memory(frame, keys, Origin(_locate))
    with Arithmetic():
        return _Opaque(rows.sum_in_this_thread(task, block_rows, number * _PARTITION_STRIDE))


def _in_memory(frame: Any, keys: list[Any], origin: Origin) -> InMemory:
    columns = {str(key): column_from_pandas(str(key), series_of(frame, key)) for key in keys}
    return InMemory(columns, len(frame), origin)


def _thinned(frame: Any, size: int) -> Any:
    return frame.take(spread_rows(len(frame), size))


def _add_all(*sums: _Opaque) -> _Opaque:
    """An addition may use up its left operand, and Dask may run a task twice."""
    return _Opaque(reduce(add, (part.value for part in sums[1:]), deepcopy(sums[0].value)))


def _locate(place: int) -> Message:
    partition, position = divmod(place, _PARTITION_STRIDE)
    return Message("row {number} of partition {partition}", number=position + 1, partition=partition)
