"""Matching the names that a user writes to the names that the data has."""

import unicodedata
from collections.abc import Iterable
from functools import cached_property

from kaiki.errors import KaikiError
from kaiki.messages import Message
from kaiki.notes import Note


def fold(name: str) -> str:
    """A name without its letter case, character width and outer spaces."""
    return unicodedata.normalize("NFKC", name).casefold().strip()


def nearest(name: str, choices: Iterable[str], likeness: float = 0.5) -> str | None:
    """The choice that a name is most likely a slip for."""
    from difflib import get_close_matches

    by_fold = {fold(choice): choice for choice in choices}
    close = get_close_matches(fold(name)[:100], by_fold, n=1, cutoff=likeness)
    return by_fold[close[0]] if close else None


class ColumnNames:
    """Finds columns, and notes each one that was found by a loose match."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = dict.fromkeys(names)
        self.notes: dict[str, Note] = {}

    @cached_property
    def _by_fold(self) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for name in self.names:
            groups.setdefault(fold(name), []).append(name)
        return groups

    def find(self, name: str) -> str | None:
        """The exact match, else the one column that differs only in case, width or outer spaces."""
        if name in self.names:
            return name
        matches = self._by_fold.get(fold(name), [])
        if len(matches) != 1:
            return None
        message = Message('"{name}" was taken as the column "{column}".', name=name, column=matches[0])
        self.notes[name] = Note("name_matched", message)
        return matches[0]

    def require(self, name: str) -> str:
        """As `find`, but a name that matches nothing is refused."""
        if (found := self.find(name)) is None:
            raise KaikiError("{problem}", problem=self.complaint(name))
        return found

    def complaint(self, name: str) -> Message:
        """Why a name was not found, and what may have been meant."""
        if matches := self._by_fold.get(fold(name)):
            return Message('"{name}" could mean {columns}. Write one exactly.', name=name, columns=matches)
        if close := nearest(name, self.names):
            return Message('There is no column "{name}". Did you mean "{column}"?', name=name, column=close)
        return Message(
            'There is no column "{name}". The columns are: {columns}.', name=name, columns=[*self.names]
        )
