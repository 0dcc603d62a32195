"""From a row of the data back to its line in its file."""

from bisect import bisect_right
from dataclasses import dataclass, field

import polars as pl

from kaiki.files.tables import Origin
from kaiki.messages import Message


@dataclass
class Places:
    """Runs of rows on consecutive lines. A clean file is one run for each chunk."""

    height: int = 0
    runs: list[tuple[int, int, Origin]] = field(default_factory=list)  # first row, its line, its table

    def add_run(self, origin: Origin, first_line: int, count: int) -> None:
        """Append rows that are on consecutive lines."""
        self.runs.append((self.height, first_line, origin))
        self.height += count

    def add(self, origin: Origin, lines: pl.Series) -> None:
        """Append rows that are on the given lines."""
        if len(lines) and lines[-1] - lines[0] == len(lines) - 1:
            self.add_run(origin, lines[0], len(lines))
            return
        starts = lines.diff().ne_missing(1).arg_true()
        for row, line in zip(starts, lines.gather(starts), strict=True):
            self.runs.append((self.height + row, line, origin))
        self.height += len(lines)

    def locate(self, row: int) -> Message:
        """Where a row, counted from 0, came from."""
        start, line, origin = self.runs[bisect_right(self.runs, row, key=lambda run: run[0]) - 1]
        return origin.at(line + row - start)
