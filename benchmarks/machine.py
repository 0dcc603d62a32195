"""What this machine is, and how fast it can read memory and multiply."""

import os
import platform
import re
import timeit
from pathlib import Path

import numpy as np


def cores() -> int:
    return len(os.sched_getaffinity(0))


def description() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{model[1] if model else platform.machine()}, {cores()} cores, Python {platform.python_version()}"


def rates() -> dict[str, float]:
    """Bytes read and floating-point operations a second, on all cores, by BLAS."""
    n = 1500
    # 512 MB, so that little of it stays in a cache.
    large, vector, square = np.ones((16_000, 4000)), np.ones(4000), np.ones((n, n))
    other = square.copy()
    return {
        "bytes": large.nbytes / min(timeit.repeat(lambda: large @ vector, number=1, repeat=10)),
        "flops": 2 * n**3 / min(timeit.repeat(lambda: square @ other, number=1, repeat=6)),
    }
