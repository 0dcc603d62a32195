"""Sentences that can be shown in any of Kaiki's languages.

A message is an English template with `{name}` slots. `{name:row|rows}` gives the singular or the plural,
by the number or the length of the list `name`. The template is also its key in the gettext catalogues
under `locale/<language>/`.
"""

import os
import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from numbers import Integral, Real

LANGUAGES = ("en", "ja")
LONGEST_LIST = 12

_SLOT = re.compile(r"\{(\w+)(?::([^{|}]*)\|([^{|}]*))?\}")
# Kana and kanji; and those with Japanese punctuation.
_LETTER, _WIDE = "[\u3005\u3041-\u9fff]", "[\u3000-\u9fff\uff01-\uff9f]"
_INVISIBLE = frozenset({"Cc", "Cf", "Cs", "Zl", "Zp"})


class Message:
    """A template and its values: text, numbers, other messages, or lists of those."""

    def __init__(self, template: str, /, **values: object) -> None:
        self.template = template
        self.values = values

    def render(self, lang: str = "en") -> str:
        """The sentence in `lang`, as plain text in which the values' control characters are inert."""
        template = self.template if lang == "en" else catalogue(lang).get(self.template, self.template)
        if lang != "ja":
            return _SLOT.sub(lambda slot: self._fill(slot, lang), template)
        # Whether a space belongs beside a slot depends on what fills it.
        slots = list(_SLOT.finditer(template))
        words, values = _SLOT.split(template)[::4], ["", *(self._fill(own, lang) for own in slots), ""]
        return "".join(
            before + _spaced(before, own, after)
            for before, own, after in zip(values, words, values[1:], strict=False)
        )

    def _fill(self, slot: re.Match[str], lang: str) -> str:
        name, singular, plural = slot.groups()
        value = self.values.get(name, slot[0])
        if singular is None:
            is_code = slot.string.endswith(("(", "[", "="), 0, slot.start())
            return _show(value, lang, "" if is_code else slot.string)
        count = len(value) if isinstance(value, list | tuple) else value
        return singular if count in (1, "1") else plural

    def __str__(self) -> str:
        return self.render()

    def __repr__(self) -> str:
        return f"Message({self.render()!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Message) and self.render() == other.render()

    def __hash__(self) -> int:
        return hash(self.render())


def inert(text: str) -> str:
    """Spell out control characters, so that a user's text cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in _INVISIBLE else c for c in text)


def default_language() -> str:
    """The language of the user's locale if Kaiki speaks it, else English."""
    import locale

    names = (os.environ.get(name) for name in ("LC_ALL", "LC_MESSAGES", "LANG"))
    chosen = next(filter(None, names), None) or locale.getlocale()[0] or ""
    return next((lang for lang in LANGUAGES if chosen.lower().startswith(lang)), "en")


@cache
def catalogue(lang: str) -> dict[str, str]:
    """Every translation into `lang`, by English template."""
    from importlib.resources import files

    from babel.messages.pofile import read_po

    translations: dict[str, str] = {}
    for path in (files("kaiki") / "locale" / lang).iterdir():
        if path.name.endswith(".po"):
            with path.open("rb") as file:
                translations |= {str(m.id): str(m.string) for m in read_po(file) if m.id and m.string}
    return translations


def _spaced(before: str, words: str, after: str) -> str:
    """A template's words between two values, with a space only where Japanese meets figures or Latin."""
    if before and re.match(f" ?{_LETTER}", words):
        words = " " * (not re.match(rf"{_WIDE}|\s", before[-1])) + words.removeprefix(" ")
    if after and re.search(f"{_LETTER} ?$", words):
        words = words.removesuffix(" ") + " " * (not re.match(rf"{_WIDE}|\s", after))
    return words


def _show(value: object, lang: str, prose: str = "") -> str:
    """A list that stands in `prose` gets the Japanese comma if that, or an item, is Japanese."""
    if isinstance(value, Message):
        return value.render(lang)
    if isinstance(value, str):
        return inert(value)
    if isinstance(value, Sequence):
        items = [_show(item, lang) for item in value[:LONGEST_LIST]]
        is_japanese = lang == "ja" and prose and re.search(_WIDE, "".join([prose, *items]))
        listed = ("、" if is_japanese else ", ").join(items)
        if len(value) <= LONGEST_LIST:
            return listed
        return Message("{items} and {count} more", items=listed, count=len(value) - LONGEST_LIST).render(lang)
    if isinstance(value, Real) and not isinstance(value, Integral):
        number = float(value)
        return f"{number:.0f}" if number.is_integer() and abs(number) < 1e15 else f"{number:.6g}"
    return inert(str(value))
