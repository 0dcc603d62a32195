"""The parts of a summary, an explanation or a report, before they are set as text or as HTML."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Literal, TypeAlias

from kaiki.messages import Message, inert

#: A sentence of Kaiki's, or text that is the same in every language: a name, a number, a formula.
Text: TypeAlias = Message | str

_LONGEST_TEXT = 2000


@dataclass(frozen=True)
class Heading:
    """Level 1 opens a part, and level 2 a step within it."""

    text: Text
    level: Literal[1, 2] = 2


@dataclass(frozen=True)
class Paragraph:
    """An "aside" is small print."""

    text: Text
    role: Literal["plain", "aside", "advice", "warning"] = "plain"


@dataclass(frozen=True)
class Bullets:
    """Sentences in a list."""

    items: Sequence[Text]


@dataclass(frozen=True)
class MathLines:
    """Lines of mathematics, set apart."""

    lines: Sequence[Text]


@dataclass(frozen=True)
class Pairs:
    """Labels, each with its value."""

    rows: Sequence[tuple[Text, Text]]


@dataclass(frozen=True)
class Tabular:
    """`align` has "<" or ">" for each column. A row of one cell is a remark that spans them all."""

    header: Sequence[Text]
    rows: Sequence[Sequence[Text]]
    align: str
    caption: Text = ""


Part: TypeAlias = Heading | Paragraph | Bullets | MathLines | Pairs | Tabular


def under_notes(remarks: Sequence[Text]) -> list[Part]:
    """A list of remarks with its heading, or nothing if there are none."""
    return [Heading(Message("Notes")), Bullets(remarks)] if remarks else []


def say(text: Text, lang: str) -> str:
    """Plain text of bounded length, in which control characters are inert."""
    shown = text.render(lang) if isinstance(text, Message) else text if text.isprintable() else inert(text)
    return shown if len(shown) <= _LONGEST_TEXT else clip(shown, _LONGEST_TEXT)


def clip(text: str, longest: int = 80) -> str:
    """Long text loses its middle, since names that are alike mostly differ at one end."""
    if len(text) <= longest:
        return text
    kept = (longest - 3) // 2
    return f"{text[:kept]}...{text[-kept:]}"


def sentences(*parts: Message | None) -> Message:
    """Sentences in a row, spaced as the language spaces them."""
    return reduce(lambda a, b: Message("{sentence} {next}", sentence=a, next=b), filter(None, parts))
