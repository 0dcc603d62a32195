"""A document as a string that shows itself well in a terminal and in a notebook."""

from collections.abc import Sequence
from typing import Self

from kaiki.present.as_text import as_text
from kaiki.present.document import Part


class Printed(str):
    """Text whose repr is itself, and which a notebook shows as HTML."""

    _parts: Sequence[Part]
    _lang: str

    @classmethod
    def of(cls, parts: Sequence[Part], lang: str) -> Self:
        printed = cls(as_text(parts, lang))
        printed._parts, printed._lang = parts, lang
        return printed

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        from kaiki.present.as_html import for_notebook

        return for_notebook(self._parts, self._lang)
