"""Telling the user how a column was read."""

import re
from collections.abc import Callable, Iterator

import polars as pl

from kaiki.files.columns import Rule
from kaiki.messages import Message
from kaiki.notes import Note

Locate = Callable[[int], Message]


def ambiguity(name: str, rule: Rule, locate: Locate) -> Message | None:
    """What is ambiguous in a column and which option settles it, if anything is."""
    if not rule.doubt:
        return None
    family, seen = rule.doubt
    values = {"column": name, "value": seen.text, "place": locate(seen.row)}
    if family == "number":
        return Message(
            'In column {column}, "{value}" ({place}) could have a decimal mark or a thousands separator. '
            'Set decimal to "." or "," to say which is the decimal mark.',
            **values,
        )
    return Message(
        'In column {column}, the order of day, month and year in "{value}" ({place}) is unclear. '
        'Set dates to "dmy" (day first), "mdy" (month first) or "ymd".',
        **values,
    )


def doubts(name: str, rule: Rule, locate: Locate) -> Iterator[Note]:
    """Why a column that looks like numbers or dates stays text."""
    if message := ambiguity(name, rule, locate):
        yield Note("ambiguous_column", message, warning=True)
    if rule.stray:
        message = Message(
            'Column {column} was kept as text, because "{value}" ({place}) is unlike its other cells. '
            "Correct or empty that cell.",
            column=name,
            value=rule.stray.text,
            place=locate(rule.stray.row),
        )
        yield Note("stray_cell", message, warning=True)


def assumptions(name: str, rule: Rule, locate: Locate) -> Iterator[Note]:
    """What was assumed in reading a column."""
    if rule.family == "code":
        code = min(seen for kind, seen in rule.survey.kinds.items() if kind.digits == "code")
        message = Message(
            'Column {column} holds codes such as "{value}", so it was kept as text.',
            column=name,
            value=code.text,
        )
        yield Note("codes", message)
    if rule.family in ("number", "date"):
        yield from _spelling(name, rule)
    yield from _missing_marks(name, rule, locate)
    if rule.family == "number" and _are_serial_dates(name, rule):
        message = Message(
            "Column {column} seems to hold a spreadsheet's date serial numbers, which were read as numbers. "
            "If they are dates, format them as dates and save again.",
            column=name,
        )
        yield Note("serial_dates", message, warning=True)


def _are_serial_dates(name: str, rule: Rule) -> bool:
    """Whether a column is named as dates are, and its samples are a spreadsheet's days from 1982 to 2064."""
    samples = [seen.text for kind, seen in rule.survey.kinds.items() if kind.family == "number"]
    named = re.search(r"(?i)(?:\b|_)(?:date|day|datum)$|日付$|日$", name)
    return bool(named and samples) and all(re.fullmatch("[345][0-9]{4}", text) for text in samples)


def _spelling(name: str, rule: Rule) -> Iterator[Note]:
    """One example of how the column's cells were read, the least obvious one, unless all are plain."""
    examples = [
        (not kind.ambiguous, seen)
        for kind, seen in rule.survey.kinds.items()
        if not kind.plain or (kind.ambiguous and (kind.family == "date" or rule.reading == ","))
    ]
    if not examples:
        return
    text = min(examples)[1].text
    values = {"column": name, "value": text, "meaning": str(rule.convert(pl.Series([text]))[0])}
    if rule.measure:
        message = Message(
            'Column {column} was read as numbers in {unit}: "{value}" is {meaning}. '
            "In a formula, factor() makes categories of them.",
            unit=rule.measure,
            **values,
        )
        yield Note("unit_of_measure", message)
    else:
        message = Message(
            'In column {column}, "{value}" was read as {meaning}, and the other cells likewise.', **values
        )
        yield Note(f"{rule.family}_format", message)


def _missing_marks(name: str, rule: Rule, locate: Locate) -> Iterator[Note]:
    families = ("missing", "gap") if rule.family in ("number", "date") else ("missing",)
    marks = [seen for kind, seen in rule.survey.kinds.items() if kind.family in families]
    if rule.family == "number":  # there the usual marks can mean nothing else
        marks = [seen for seen in marks if seen.text not in ("NA", "NaN", "nan")]
    if marks:
        message = Message(
            'In column {column}, marks such as "{value}" ({place}) were read as missing.',
            column=name,
            value=min(marks).text,
            place=locate(min(marks).row),
        )
        yield Note("missing_marks", message)
