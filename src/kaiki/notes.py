"""What was assumed or found while reading and fitting."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from inspect import currentframe

from kaiki.errors import KaikiWarning
from kaiki.messages import Message

_silent = ContextVar("silent", default=False)


@dataclass(frozen=True)
class Note:
    """One assumption or finding. `code` is stable, so that programs can look for it."""

    code: str
    message: Message
    warning: bool = False

    @property
    def text(self) -> str:
        """The note in English."""
        return self.message.render()

    def __str__(self) -> str:
        return self.text


@contextmanager
def silenced() -> Iterator[None]:
    """Raise no warnings in this thread. Python's own filters are shared by all threads."""
    token = _silent.set(True)
    try:
        yield
    finally:
        _silent.reset(token)


def warn(notes: Iterable[Note]) -> None:
    """Raise the notes that put a result in doubt as warnings, pointing at the user's own call."""
    for note in notes:
        if note.warning and not _silent.get():
            warnings.warn(KaikiWarning(note.message), stacklevel=_depth_of_user_code())


def _depth_of_user_code() -> int:
    depth, frame = 0, currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "kaiki":
        depth, frame = depth + 1, frame.f_back
    return depth
