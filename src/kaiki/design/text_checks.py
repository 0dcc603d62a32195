"""Text that is probably not meant as categories: numbers with a stray cell, and identifiers."""

import re
import unicodedata

import numpy as np

from kaiki.data.source import Source
from kaiki.data.sums import First
from kaiki.data.table import Coded, Table
from kaiki.design.levels import Frequencies
from kaiki.errors import KaikiError
from kaiki.formula.names import fold
from kaiki.formula.syntax import Name
from kaiki.messages import Message
from kaiki.notes import Note

_NUMBER = re.compile(r"\s*[-+−]?[$€£¥]?(\d+([,.]\d{3})*([.,]\d*)?|\.\d+)([eE][-+]?\d+)?%?\s*")
_ZEROS = re.compile(r"([.,](?<=[0-9].)[0-9]*?)0+(?=\0)")
_SPACES, _ENDINGS = re.compile(r"\s+"), re.compile(r"[.,。 ]+\0")
_MAY_LOOK_ALIKE = re.compile(r"[\s.,]")
_CODE = re.compile(r"0\d+")


def refuse_numbers_as_text(column: Name, seen: Frequencies, source: Source) -> None:
    """Refuse a text column in which over half the cells are numbers. Codes such as 007 are text."""
    labels = seen.labels.tolist()
    if column.name in source.origin.strays:
        position, stray = source.origin.strays[column.name]
        raise _stray_cell(column, stray, source.origin.locator(position))
    matches = [bool(_NUMBER.fullmatch(unicodedata.normalize("NFKC", text))) for text in labels]
    if not any(matches):
        return
    numeric = np.array(matches)
    if 2 * seen.counts[numeric].sum() <= seen.counts.sum() or any(map(_CODE.fullmatch, labels)):
        return
    if numeric.all():
        raise KaikiError(
            'Column {column} holds numbers as text, such as "{value}". Convert it to numbers, '
            "or write factor({name}) if they are categories.",
            column=column.name,
            value=labels[0],
            name=column.text,
        )
    strays = set(seen.labels[~numeric])

    def first_stray(table: Table) -> First | None:
        cells = table.columns[column.name]
        if not isinstance(cells, Coded):
            return None
        hits = np.array([*(text in strays for text in cells.labels), False])[cells.codes]
        row = int(hits.argmax())
        return First((cells.labels[cells.codes[row]], table.locate(row))) if hits[row] else None

    found = source.sum(first_stray, 1 << 16)
    assert found
    raise _stray_cell(column, *found.value)


def identifiers(column: Name, seen: Frequencies) -> KaikiError | None:
    """The refusal of a text predictor that is different in every row."""
    if len(seen.counts) > 1 and seen.counts.max() <= 1:
        return KaikiError(
            'Column {column} is text that differs in every row, such as "{value}", so it would '
            "fit any response "
            "perfectly. Leave it out, or write factor({name}) if that is meant.",
            column=column.name,
            value=seen.labels[0],
            name=column.text,
        )
    return None


def look_alike_levels(name: str, levels: list[str]) -> list[Note]:
    """A warning about levels that differ only in letter case, width, outer spaces or the zeros of 1.10."""
    # One long text is searched far quicker than thousands of short ones.
    if (
        (written := "\0".join(levels)).isascii()
        and not _MAY_LOOK_ALIKE.search(written)
        and written in (written.lower(), written.upper())
    ):
        return []
    text = _SPACES.sub(" ", fold("".join(level.replace("\0", "") + "\0" for level in levels)))
    keys = _ENDINGS.sub("\0", _ZEROS.sub(r"\1", text.replace(" \0", "\0").replace("\0 ", "\0"))).split("\0")[
        :-1
    ]
    if len(set(keys)) == len(levels):
        return []
    groups: dict[str, list[str]] = {}
    for key, level in zip(keys, levels, strict=True):
        groups.setdefault(key, []).append(level)
    alike = [" / ".join(f'"{level}"' for level in group) for group in groups.values() if len(group) > 1]
    message = Message(
        "{name} has levels that differ only in case, width, spaces or zeros: {levels}. "
        "They were kept apart. If they mean the same, spell them alike.",
        name=name,
        levels=alike,
    )
    return [Note("similar_levels", message, warning=True)]


def _stray_cell(column: Name, value: str, row: Message) -> KaikiError:
    return KaikiError(
        'Column {column} is mostly numbers or dates, but {row} has "{value}". Correct or empty that cell, '
        "or write factor({name}) if these are categories.",
        column=column.name,
        row=row,
        value=value,
        name=column.text,
    )
