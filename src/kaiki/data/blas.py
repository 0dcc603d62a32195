"""BLAS held to one thread while any thread computes, and then put back as it was.

A library's limit may be the process's or each thread's own. A thread that finds more than 1 lowers it and
must restore it. One that finds 1 may be relying on another, and takes over that duty if it stays longer.
"""

import os
import threading
from dataclasses import dataclass
from functools import cache
from typing import Any


@dataclass
class _Holder:
    depth: int
    #: The limit to put back, for each library that this thread must restore.
    owed: dict[Any, int]


_lock = threading.Lock()
_holders: dict[int, _Holder] = {}


def hold() -> None:
    """Give this thread one BLAS thread until the matching `release`."""
    if holder := _holders.get(threading.get_ident()):
        holder.depth += 1
        return
    with _lock:
        owed = {library: limit for library in _libraries() if (limit := library.get_num_threads()) != 1}
        _holders[threading.get_ident()] = _Holder(1, owed)
        for library in owed:
            _limit(library, 1)


def release() -> None:
    """End one `hold`."""
    holder = _holders[threading.get_ident()]
    holder.depth -= 1
    if holder.depth:
        return
    with _lock:
        del _holders[threading.get_ident()]
        for library, limit in holder.owed.items():
            if heir := next((other for other in _holders.values() if library not in other.owed), None):
                heir.owed[library] = limit
            else:
                _limit(library, limit)


def _limit(library: Any, threads: int) -> None:
    # From threadpoolctl 3.8, OpenBLAS's public setter heeds only the first thread that ever called it.
    getattr(library, "_real_set_num_threads", library.set_num_threads)(threads)


@cache
def _libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401  SciPy's own BLAS must be loaded to be found
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _forget_other_threads() -> None:
    global _lock
    _lock = threading.Lock()
    for thread in _holders.keys() - {threading.get_ident()}:
        del _holders[thread]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)
