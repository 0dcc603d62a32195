"""Polars' threads do not survive a fork, and work that waits for them hangs."""

import os
import re
import sys
from contextlib import suppress

from kaiki.errors import KaikiError

_POOL_THREAD = re.compile(r"polars-\d|async-executor|tokio")


def _has_pool(process: int) -> bool:
    """Whether Polars has begun work in a process. Importing it starts no pool, but only Linux tells."""
    from pathlib import Path

    names = []
    for thread in Path(f"/proc/{process}/task").glob("*/comm"):
        with suppress(OSError):  # the thread has ended
            names.append(thread.read_text(errors="replace"))
    return not names or any(map(_POOL_THREAD.match, names))


def _is_forked_worker() -> bool:
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing is None or multiprocessing.parent_process() is None:
        return False
    return multiprocessing.get_start_method(allow_none=True) in ("fork", "forkserver")


_polars_inherited = "polars" in sys.modules and _is_forked_worker() and _has_pool(os.getppid())
_pool_at_fork = False


def _before_fork() -> None:
    global _pool_at_fork
    _pool_at_fork = "polars" in sys.modules and _has_pool(os.getpid())


def _after_fork() -> None:
    global _polars_inherited
    _polars_inherited = _polars_inherited or _pool_at_fork


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_after_fork)


def refuse_polars_after_fork() -> None:
    """Stop before any work in Polars that could hang."""
    if _polars_inherited:
        raise KaikiError(
            "This process was forked from one that had used Polars, which would hang here. "
            'Start workers with spawn: multiprocessing.get_context("spawn").'
        )
