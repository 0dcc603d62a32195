"""A thread per core over blocks, with BLAS held to one thread meanwhile."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ContextDecorator, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from typing import Generic, TypeVar

import numpy as np

from kaiki.data import blas
from kaiki.data.sums import add

T = TypeVar("T")
Item = TypeVar("Item")

_watcher: ContextVar[Callable[[int, int | None], None] | None] = ContextVar("watcher", default=None)


def thread_count() -> int:
    """KAIKI_THREADS if it is set, else the cores that this process may use, within any CPU quota."""
    chosen = os.environ.get("KAIKI_THREADS", "")
    if chosen.isdecimal() and int(chosen):
        return int(chosen)
    return _cores(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0)


@cache
def _cores(affinity: int) -> int:
    """Reading the quota takes as long as a small pass, so it is read again only if the `affinity` changes."""
    from loky import cpu_count

    return int(cpu_count())


@contextmanager
def watching(watcher: Callable[[int, int | None], None]) -> Iterator[None]:
    """Tell `watcher` how many blocks of each pass are done, and of how many if that is known."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


class Arithmetic(ContextDecorator):
    """Kaiki's working conditions: one BLAS thread, and no floating-point warnings.

    Overflow is an ordinary event in a line search, so results are checked instead.
    """

    def _recreate_cm(self) -> "Arithmetic":
        return Arithmetic()

    def __enter__(self) -> None:
        self._errors = np.errstate(all="ignore")
        blas.hold()
        self._errors.__enter__()

    def __exit__(self, *_: object) -> None:
        self._errors.__exit__(None, None, None)
        blas.release()


def keep_freed_memory() -> None:
    """glibc keeps up to the largest size that it has seen. Else each pass would page its arrays in anew."""
    np.empty(24 << 20, np.uint8)


def sum_in_threads(task: Callable[[Item], T], items: Iterable[Item], count: int | None = None) -> T | None:
    """Σ task(item), added in the items' order, so that the thread count never changes a bit."""
    keep_freed_memory()
    work = _OrderedSum(task, items)
    threads = 1 if count == 1 else min(thread_count(), count or 1024)
    helpers = [threading.Thread(target=work.run) for _ in range(threads - 1)]
    watcher = _watcher.get()
    try:
        with suppress(RuntimeError):  # the system has no thread to spare
            for helper in helpers:
                helper.start()
        # The caller works too, so Ctrl-C is heard within a block.
        work.run(watcher and (lambda done: watcher(done, count)))
    finally:
        work.stopped = True
        for helper in helpers:
            if helper.ident:
                helper.join()
    if work.failures:
        errors = [work.failures[place] for place in sorted(work.failures)]
        raise next((error for error in errors if not isinstance(error, Exception)), errors[0])
    return work.total


class _OrderedSum(Generic[Item, T]):
    def __init__(self, task: Callable[[Item], T], items: Iterable[Item]) -> None:
        self.task, self.items = task, iter(items)
        self.taking, self.adding = threading.Lock(), threading.Lock()
        self.taken = self.added = 0
        self.waiting: dict[int, T] = {}
        self.failures: dict[int, BaseException] = {}
        self.total: T | None = None
        self.stopped = False

    def run(self, report: Callable[[int], None] | None = None) -> None:
        with Arithmetic():
            while not self.stopped and not self.failures and self._do_next():
                if report:
                    report(self.added)

    def _do_next(self) -> bool:
        try:
            with self.taking:
                place, self.taken = self.taken, self.taken + 1
                item = next(self.items, None)
            if item is None:
                return False
            result = self.task(item)
            with self.adding:
                self.waiting[place] = result
                while self.added in self.waiting:
                    self.total = add(self.total, self.waiting.pop(self.added))
                    self.added += 1
        except BaseException as error:  # a panic in Polars is no Exception, and must not end a sum early
            self.failures[place] = error
        return True
