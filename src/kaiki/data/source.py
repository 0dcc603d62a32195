"""What every source of rows can do, and the source for data in memory."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from kaiki.data.sums import add
from kaiki.data.table import Array, Locator, Sliceable, Table, locate_by_position
from kaiki.data.threads import sum_in_threads
from kaiki.notes import Note

if TYPE_CHECKING:
    from kaiki.files.tables import Contents

T = TypeVar("T")

# A sample is read in runs of rows: as many as this, if their lengths are then within these bounds.
_SAMPLE_RUNS, _SHORTEST_RUN, _LONGEST_RUN = 500, 16, 64
_THREADS_FROM_CELLS = 150_000
#: Rows that are not in memory keep one sample there, of about this many cells.
KEPT_SAMPLE_CELLS = 10_000_000


@dataclass(frozen=True)
class Origin:
    """What is known of where rows came from.

    `strays` has the first stray cell (position, text) of each column that a reader left as text, and
    `index` is the pandas index, if there is one. `codebooks` have the code behind each label of some columns,
    `weight` is the column that a file weights its rows by, and `paths` are the files' absolute paths.
    """

    locator: Locator = locate_by_position
    notes: tuple[Note, ...] = ()
    strays: Mapping[str, tuple[int, str]] = field(default_factory=dict)
    is_file: bool = False
    pandas: bool = False
    index: Any = None
    codebooks: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    weight: str | None = None
    paths: tuple[str, ...] = ()

    @staticmethod
    def of(read: "Contents") -> "Origin":
        """What a reader knows of its files."""
        origin = Origin(read.places.locate, tuple(read.notes), read.strays, is_file=True)
        return replace(origin, codebooks=read.codebooks, weight=read.weight, paths=read.paths)


class Source(ABC):
    """Rows that can be visited any number of times, a block at a time."""

    origin: Origin

    @abstractmethod
    def sum(self, task: Callable[[Table], T], block_rows: int) -> T | None:
        """Σ task(block) over blocks of at most `block_rows` rows; None if there are no rows."""

    @abstractmethod
    def sample(self, size: int) -> "Source | None":
        """About `size` rows from all over the data; None unless that is a small part of it."""

    @abstractmethod
    def narrowed(self, names: list[str]) -> "Source":
        """The same rows, with at least these columns."""


class InMemory(Source):
    """Columns in memory. `owners` keeps alive the objects whose arrays they view."""

    def __init__(
        self, columns: dict[str, Sliceable], size: int, origin: Origin, owners: object = None
    ) -> None:
        self.columns, self.size, self.origin, self._owners = columns, size, origin, owners

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_owners": None}

    def sum(self, task: Callable[[Table], T], block_rows: int) -> T | None:
        count = -(-self.size // block_rows)
        if count <= 1:
            return task(self.table()) if count else None
        # An even number of equal blocks leaves no core idle at the end.
        return sum_in_threads(task, self.blocks(even_rows(self.size, block_rows, 2)), count)

    def sum_in_this_thread(
        self, task: Callable[[Table], T], block_rows: int, first_position: int
    ) -> T | None:
        """The same sum, for a worker that is given its threads by others."""
        total = None
        for block in self.blocks(block_rows, first_position):
            total = add(total, task(block))
        return total

    def blocks(self, block_rows: int, first_position: int = 0) -> Iterator[Table]:
        """The rows in order, as views."""
        for start in range(0, self.size, block_rows):
            yield self.table(start, start + block_rows, first_position)

    def table(self, start: int = 0, stop: int | None = None, first_position: int = 0) -> Table:
        """A run of rows; by default all of them."""
        rows = slice(start, stop)
        positions = range(first_position, first_position + self.size)[rows]
        return Table({name: c[rows] for name, c in self.columns.items()}, positions, self.origin.locator)

    def narrowed(self, names: list[str]) -> "InMemory":
        return InMemory({name: self.columns[name] for name in names}, self.size, self.origin, self._owners)

    def replacing(self, columns: Mapping[str, Sliceable]) -> "InMemory":
        """The same rows with some columns in another form."""
        return InMemory(self.columns | dict(columns), self.size, self.origin, self._owners)

    def sample(self, size: int) -> "InMemory | None":
        if self.size < 4 * size:
            return None
        rows, taken = spread_rows(self.size, size), dict(self.columns)
        count = len(taken) if len(taken) * size >= _THREADS_FROM_CELLS else 1
        sum_in_threads(lambda name: taken.update({name: taken[name][rows]}), self.columns, count)
        return InMemory(taken, len(rows), self.origin)


def even_rows(total: int, most: int, multiple: int = 1) -> int:
    """The rows in each of equal blocks of at most `most`, whose number is a multiple of `multiple`."""
    count = -(-total // (most * multiple)) * multiple
    return -(-total // count)


def spread_rows(total: int, size: int) -> Array:
    """About `size` of `total` positions, in short runs that are cheap to read.

    Each run lies at a varying place in its stretch, so that no cycle in the data is followed.
    """
    length = min(max(size // _SAMPLE_RUNS, _SHORTEST_RUN), _LONGEST_RUN)
    runs = max(size // length, 1)
    stretch = total // runs
    if stretch <= length:
        return np.arange(total)
    order = np.arange(runs)
    starts = order * total // runs + (order * 0.6180339887 % 1 * (stretch - length)).astype(np.intp)
    return np.add.outer(starts, np.arange(length)).ravel()
