"""Reading the next piece while the caller works on this one."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TypeVar

T = TypeVar("T")


@contextmanager
def meanwhile(task: Callable[[], T]) -> Iterator[Callable[[], T]]:
    """Yield a function that waits for the task's result or, where no thread can start, does the task."""
    with ThreadPoolExecutor(1, thread_name_prefix="kaiki-read") as pool:
        with suppress(RuntimeError):
            task = pool.submit(task).result
        yield task


def ahead(items: Iterator[T]) -> Iterator[T]:
    """The same items, none of which may be None. A thread stays exactly one ahead, so memory is bounded."""
    item = next(items, None)
    while item is not None:
        with meanwhile(lambda: next(items, None)) as coming:
            yield item
            item = coming()
