"""The source for files that are read again on every pass."""

from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import TypeVar

import polars as pl

from kaiki.data.forking import refuse_polars_after_fork
from kaiki.data.from_polars import column_from_polars
from kaiki.data.source import KEPT_SAMPLE_CELLS, InMemory, Origin, Source, even_rows, spread_rows
from kaiki.data.table import Table
from kaiki.data.threads import sum_in_threads
from kaiki.files.scan import Batches

T = TypeVar("T")


class Streamed(Source):
    """Batches of a scan. A sample to start a fit from is read directly, or else kept from the first pass."""

    def __init__(self, batches: Batches, sampled: bool = True) -> None:
        self._batches = batches
        self.origin = Origin.of(batches.contents)
        self._sample: InMemory | None = None
        self._wants_sample = sampled

    def sum(self, task: Callable[[Table], T], block_rows: int) -> T | None:
        refuse_polars_after_fork()
        return sum_in_threads(task, self._blocks(block_rows))

    def sample(self, size: int) -> Source | None:
        if self._wants_sample:
            frame = self._batches.spread(KEPT_SAMPLE_CELLS // max(len(self._batches.names), 8))
            if frame is not None:
                self._sample, self._wants_sample = self._in_memory(frame), False
        # Another sample would cost a pass, so any that is fairly large will do.
        return self._sample if self._sample and self._sample.size >= min(size, 20_000) else None

    def narrowed(self, names: list[str]) -> Source:
        return Streamed(self._batches.only(names), sampled=False)

    def _blocks(self, block_rows: int) -> Iterator[Table]:
        position, share = 0, 0.2
        kept: list[pl.DataFrame] = []
        for batch in self._batches:
            for part in _contiguous(batch, block_rows):
                yield from self._in_memory(part).blocks(even_rows(part.height, block_rows), position)
                position += part.height
            if self._wants_sample and batch.height:
                kept.append(_thinned(batch, share))
                if sum(part.height for part in kept) * batch.width > KEPT_SAMPLE_CELLS:
                    kept, share = [_thinned(pl.concat(kept), 0.5)], share / 2
        if kept and position >= 4 * sum(part.height for part in kept):
            self._sample = self._in_memory(pl.concat(kept, rechunk=True))
        self._wants_sample = False

    def _in_memory(self, batch: pl.DataFrame) -> InMemory:
        columns = {series.name: column_from_polars(series) for series in batch}
        return InMemory(columns, batch.height, self.origin)


def _contiguous(batch: pl.DataFrame, block_rows: int) -> Iterator[pl.DataFrame]:
    """The batch cut where its memory is, so that NumPy can view each part, unless that is too fine."""
    lengths = batch.to_series().chunk_lengths() if batch.width else []
    if not lengths or batch.height < len(lengths) * block_rows // 2:
        yield batch
        return
    for start, length in zip(accumulate(lengths, initial=0), lengths, strict=False):
        if length:
            yield batch.slice(start, length)


def _thinned(frame: pl.DataFrame, share: float) -> pl.DataFrame:
    return frame[spread_rows(frame.height, int(frame.height * share))]
