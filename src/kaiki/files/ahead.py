"""Reading the next piece while the caller works on this one."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def ahead(items: Iterator[T]) -> Iterator[T]:
    """The same items, none of which may be None. A thread stays exactly one ahead, so memory is bounded."""
    item = next(items, None)
    with ThreadPoolExecutor(1, thread_name_prefix="kaiki-read") as pool:
        while item is not None:
            coming = pool.submit(next, items, None)
            yield item
            item = coming.result()
