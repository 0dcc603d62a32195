"""The one confidence level that sentences and plots quote."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from kaiki.inference.distributions import checked_level
from kaiki.inference.tables import LEVEL

_level = ContextVar("level", default=LEVEL)


def quoted_level() -> float:
    """The confidence level in this thread. Read it before a pass, whose tasks run in others."""
    return _level.get()


@contextmanager
def quoting(level: float) -> Iterator[None]:
    """Every interval and verdict within has this level, so that no part of a page can keep another."""
    token = _level.set(checked_level(level))
    try:
        yield
    finally:
        _level.reset(token)
