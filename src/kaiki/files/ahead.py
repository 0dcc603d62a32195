"""Reading the next piece while the caller works on this one."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from typing import TypeVar

S = TypeVar("S")
T = TypeVar("T")


@contextmanager
def meanwhile(task: Callable[[], T]) -> Iterator[Callable[[], T]]:
    """Yield a function that waits for the task's result or, where no thread can start, does the task."""
    with ThreadPoolExecutor(1, thread_name_prefix="kaiki-read") as pool:
        yield _started(pool, task)


def ahead(items: Iterator[T]) -> Iterator[T]:
    """The same items, none of which may be None. A thread stays exactly one ahead, so memory is bounded."""
    item = next(items, None)
    while item is not None:
        with meanwhile(lambda: next(items, None)) as coming:
            yield item
            item = coming()


def overlapped(task: Callable[[S], T], items: Iterable[S]) -> Iterator[T]:
    """`map`, two items at a time, so that no core idles through the steps of a task that use only one."""
    if len(firsts := list(islice(items := iter(items), 2))) < 2:
        yield from map(task, firsts)
        return
    with ThreadPoolExecutor(2, thread_name_prefix="kaiki-read") as pool:
        waiting = []
        for item in chain((firsts.pop(0) for _ in range(2)), items):
            waiting.append(_started(pool, partial(task, item)))
            if len(waiting) > 1:
                yield waiting.pop(0)()
        yield from (result() for result in waiting)


def _started(pool: ThreadPoolExecutor, task: Callable[[], T]) -> Callable[[], T]:
    try:
        return pool.submit(task).result
    except RuntimeError:
        return task
