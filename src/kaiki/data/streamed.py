"""The source for files that are read again on every pass."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import polars as pl

from kaiki.data.forking import refuse_polars_after_fork
from kaiki.data.from_polars import column_from_polars
from kaiki.data.source import InMemory, Origin, Source, spread_rows
from kaiki.data.table import Table
from kaiki.data.threads import sum_in_threads
from kaiki.files.scan import Batches

T = TypeVar("T")

_SAMPLE_CELLS = 8_000_000


class Streamed(Source):
    """Batches of a scan. The first pass also keeps a thin sample of them, to start a fit from."""

    def __init__(self, batches: Batches, sampled: bool = True) -> None:
        self._batches = batches
        self._sample: InMemory | None = None
        self._size: int | None = None if sampled else 0
        self.origin = Origin(batches.locate, tuple(batches.notes), batches.strays, is_file=True)

    def sum(self, task: Callable[[Table], T], block_rows: int) -> T | None:
        refuse_polars_after_fork()
        return sum_in_threads(task, self._blocks(block_rows))

    def sample(self, size: int) -> Source | None:
        if self._sample is None or not self._size or self._size < 4 * self._sample.size:
            return None
        # A pass over files costs far more than a larger sample does.
        return self._sample if self._sample.size >= size else None

    def narrowed(self, names: list[str]) -> Source:
        return Streamed(self._batches.only(names), sampled=False)

    def _blocks(self, block_rows: int) -> Iterator[Table]:
        position, share = 0, 0.25
        kept: list[pl.DataFrame] = []
        for batch in self._batches:
            yield from self._in_memory(batch).blocks(block_rows, position)
            position += batch.height
            if self._size is None and batch.height:
                kept.append(_thinned(batch, share))
                if sum(part.height for part in kept) * batch.width > _SAMPLE_CELLS:
                    kept, share = [_thinned(pl.concat(kept), 0.5)], share / 2
        if kept:
            self._sample = self._in_memory(pl.concat(kept, rechunk=True))
        self._size = position

    def _in_memory(self, batch: pl.DataFrame) -> InMemory:
        return InMemory(
            {series.name: column_from_polars(series) for series in batch}, batch.height, self.origin
        )


def _thinned(frame: pl.DataFrame, share: float) -> pl.DataFrame:
    return frame[spread_rows(frame.height, int(frame.height * share))]
