"""Kaiki's reader against Polars' own, on clean files. Run: python -m benchmarks.reading"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from kaiki.files.reader import load

ROWS = 1_000_000


def compare(name: str, path: Path, peer: Callable[[Path], object], runs: int = 9) -> None:
    """The best of alternating runs, in processor time and by the clock."""
    best = np.full((2, 2), np.inf)
    for _ in range(runs):
        for place, read in enumerate((peer, load)):
            start = np.array([time.process_time(), time.perf_counter()])
            read(path)
            best[place] = np.minimum(best[place], [time.process_time(), time.perf_counter()] - start)
    (cpu, clock), (theirs, ours) = best[1] / best[0], best[:, 0] * 1000
    print(
        f"{name:16} Polars {theirs:6.1f} ms, Kaiki {ours:6.1f} ms: {cpu:.2f} times, {clock:.2f} by the clock"
    )


def main() -> None:
    random = np.random.default_rng(0)
    mixed = pl.DataFrame({f"x{i}": random.normal(size=ROWS) for i in range(8)}).with_columns(
        n=random.integers(0, 1000, ROWS), g=random.choice(["north", "south", "east", "west"], ROWS)
    )
    integers = pl.DataFrame({f"n{i}": random.integers(0, 1000, ROWS) for i in range(10)})
    european = {"separator": ";", "decimal_comma": True}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table")
        mixed[:14, :2].write_csv(path)
        compare("14 rows", path, pl.read_csv, runs=50)
        for name, frame, digits, style in [
            ("mixed", mixed, None, {}),
            ("three decimals", mixed, 3, {}),
            ("decimal commas", mixed, 2, european),
            ("integers", integers, None, {}),
        ]:
            frame.write_csv(path, float_precision=digits, **style)
            compare(name, path, partial(pl.read_csv, **style))
        mixed.head(ROWS // 10).write_excel(path := path.with_suffix(".xlsx"))
        compare("xlsx", path, pl.read_excel, runs=5)


if __name__ == "__main__":
    main()
