"""Cells that remember the numbers they were written from, so that a spreadsheet can hold them as numbers."""

from collections.abc import Sequence
from typing import NamedTuple, Self


class WrittenNumber(NamedTuple):
    """A number, its rounded text, and the marks on either side."""

    value: float
    text: str
    before: str = ""
    after: str = ""


class Figures(str):
    """The text of one or more numbers, such as `2.02 (1.08, 3.78)`."""

    numbers: Sequence[WrittenNumber]

    @classmethod
    def of(cls, *numbers: WrittenNumber) -> Self:
        cell = cls("".join(own.before + own.text + own.after for own in numbers))
        cell.numbers = numbers
        return cell


class ContrastName(str):
    """Such as `1 - 0.5`, in which a hyphen that starts a word is a minus sign."""


def figure(value: float, text: str, after: str = "") -> Figures:
    """A cell with one number."""
    return Figures.of(WrittenNumber(value, text, after=after))


def parenthesized(
    values: Sequence[float], texts: Sequence[str], outside: int = 1, after: str = ""
) -> Figures:
    """`a (b)` or `a (b, c)`; with none `outside`, `(a)` or `(a, b)`."""
    numbers = [WrittenNumber(value, text) for value, text in zip(values, texts, strict=True)]
    for place in range(outside, len(numbers)):
        numbers[place] = numbers[place]._replace(
            before=" " * bool(place) + "(" * (place == outside),
            after="," if place < len(numbers) - 1 else f"){after}",
        )
    return Figures.of(*numbers)
