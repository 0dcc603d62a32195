"""A contestant's process: time the jobs named in a file, and write a line of JSON for each step.

peers.R speaks the same protocol: `{}` when a job's clock starts, then its result.
"""

import ctypes
import gc
import importlib
import json
import os
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import psutil

WARM_UP_ROWS = 2000


@dataclass(frozen=True)
class Job:
    case: str
    contestant: str
    rows: int
    module: str = "benchmarks.tasks"

    @property
    def key(self) -> str:
        return f"{self.case}/{self.rows}/{self.contestant}"


@dataclass(frozen=True)
class Task:
    """`run` is timed, and returns coefficients if it has any. It is given what the untimed `prepare` made.

    `checked` is not timed, and gives the coefficients to compare where those of `run` will not do.
    """

    run: Callable[[Any], dict[str, float] | None]
    prepare: Callable[[], Any] = lambda: None
    facts: dict[str, float] = field(default_factory=dict)
    checked: Callable[[], dict[str, float]] | None = None


@dataclass(frozen=True)
class Timing:
    """Repeat for `budget` seconds, and three times if `patience` allows. Stop a peer at `limit`."""

    budget: float
    patience: float
    limit: float

    def wants_more(self, runs: int, spent: float) -> bool:
        return spent < self.budget or (runs < 3 and spent < self.patience)


def measure(task: Task, timing: Timing, announce: Callable[[], None]) -> dict[str, Any]:
    """The best time of all runs, and the memory of the first, before any pool holds the fit's buffers."""
    state = task.prepare()
    before = _reset_peak()
    announce()
    began = time.perf_counter()
    coef = task.run(state)
    times = [time.perf_counter() - began]
    peak = _peak()
    children = sum(_peak(child.pid) for child in psutil.Process().children(recursive=True))
    while timing.wants_more(len(times), time.perf_counter() - began):
        state = task.prepare()
        start = time.perf_counter()
        task.run(state)
        times.append(time.perf_counter() - start)
    return {
        "seconds": min(times),
        "runs": len(times),
        "added": peak - before,
        "peak": peak + children,
        "threads": psutil.Process().num_threads(),
        "coef": dict(task.checked() if task.checked else coef or {}),
        "facts": task.facts,
    }


def _peak(pid: int | str = "self") -> int:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) * 1024 for line in lines if line.startswith("VmHWM")), 0)


def _reset_peak() -> int:
    """Hand freed memory back, so that the fit cannot hide in it, and restart Linux's high-water mark."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return _peak()


def main() -> None:
    order = json.loads(Path(sys.argv[1]).read_text())
    timing, folder = Timing(**order["timing"]), Path(order["folder"])
    # Whatever a package prints goes to standard error, and leaves the protocol alone.
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    warnings.simplefilter("ignore")
    for job in (Job(**fields) for fields in order["jobs"]):
        make = importlib.import_module(job.module).task
        try:
            # A small run first pays for imports and compilation.
            warm_up = make(replace(job, rows=min(job.rows, WARM_UP_ROWS)), folder)
            warm_up.run(warm_up.prepare())
            result = measure(make(job, folder), timing, lambda: print("{}", file=replies))
        except Exception as error:
            result = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(result), file=replies)


if __name__ == "__main__":
    main()
