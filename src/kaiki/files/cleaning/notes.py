"""Telling the user how a column was read."""

import re
from collections.abc import Iterator

import polars as pl

from kaiki.files.cleaning.columns import ColumnType
from kaiki.files.tables import Places
from kaiki.messages import Message
from kaiki.notes import Note


def ambiguity(name: str, column: ColumnType, places: Places) -> Note | None:
    """What is ambiguous in a column and which option settles it, if anything is."""
    if not column.doubt:
        return None
    doubt, example = column.doubt
    advice = {
        "decimal": Message('may have a decimal mark or a thousands separator. Set decimal to "." or ",".'),
        "choices": Message('may be a number or a list. Set decimal to "," for numbers, or use factor().'),
        "dash": Message('may be an accounting zero or missing. Set missing to "-", or to "" for zero.'),
        "order": Message("has its day, month and year in an unclear order. Set dates to dmy, mdy or ymd."),
        "century": Message("has no century. Set years_from to the earliest possible year, such as 1930."),
    }[doubt]
    values = {"column": name, "value": example.text, "place": places.locate(example.row), "advice": advice}
    message = Message('In column {column}, "{value}" ({place}) {advice}', **values)
    return Note("ambiguous_column", message, warning=True)


def stray_cell(name: str, column: ColumnType, places: Places) -> Iterator[Note]:
    """Why a column that is mostly numbers or dates stays text."""
    if column.stray:
        message = Message(
            'Column {column} was kept as text, because "{value}" ({place}) is unlike its other cells. '
            "Correct or empty that cell, or set missing if it marks a missing value.",
            column=name,
            value=column.stray.text,
            place=places.locate(column.stray.row),
        )
        yield Note("stray_cell", message, warning=True)


def assumptions(name: str, column: ColumnType, places: Places) -> Iterator[Note]:
    """What was assumed in reading a column."""
    numbers = column.kinds("number")
    if column.family == "code":
        code = min(example for kind, example in numbers.items() if kind.digits == "code").text
        values: dict[str, object] = {"column": name, "value": code}
        message = Message('Column {column} holds codes such as "{value}", so it was kept as text.', **values)
        yield Note("codes", message)
    if column.family in ("number", "date"):
        yield from _spelling(name, column)
    gaps = {"number": ["gap"], "factor": ["gap"], "date": ["gap", "dash"]}.get(column.family, [])
    usual = ("NA", "NaN", "nan") if column.family == "number" else ()  # there they can mean nothing else
    if marks := [example for example in column.kinds("missing", *gaps).values() if example.text not in usual]:
        values = {"column": name, "value": min(marks).text, "place": places.locate(min(marks).row)}
        message = Message(
            'In column {column}, marks such as "{value}" ({place}) were read as missing.', **values
        )
        yield Note("missing_marks", message)
    # A spreadsheet counts the days from 1982 to 2064 with such numbers.
    serial = numbers and all(re.fullmatch("[345][0-9]{4}", example.text) for example in numbers.values())
    if serial and column.family == "number" and re.search(r"(?i)(?:\b|_)(?:date|day|datum)$|日付$|日$", name):
        message = Message(
            "Column {column} seems to hold a spreadsheet's date serial numbers, which were read as numbers. "
            "If they are dates, format them as dates and save again.",
            column=name,
        )
        yield Note("serial_dates", message, warning=True)


def equal_numbers(name: str, cells: set[str]) -> Iterator[Note]:
    """A program writes a number in one way, so 1.1 beside 1.10 may be two labels, such as months."""
    shorter = (cell[:-1] for cell in cells if cell[-1:] == "0")
    twins = (cell for cell in shorter if cell in cells and re.search("[.,][0-9]*[1-9]$", cell))
    if cell := min(twins, default=None):
        message = Message(
            'In column {column}, "{value}" and "{other}" were read as the same number. If they are labels, '
            "give a model the file's path, and use the column only in factor().",
            column=name,
            value=cell,
            other=cell + "0",
        )
        yield Note("number_format", message)


def unit_of_measure(name: str, unit: str, value: str, meaning: str) -> Note:
    """The unit in which a column's numbers are. A model holds new data to it."""
    values = {"column": name, "unit": unit, "value": value, "meaning": meaning}
    message = Message(
        'Column {column} was read as numbers in {unit}: "{value}" is {meaning}. '
        "In a formula, factor() makes categories of them.",
        **values,
    )
    return Note("unit_of_measure", message)


def _spelling(name: str, column: ColumnType) -> Iterator[Note]:
    """One example of how the column's cells were read, the least obvious one, unless all are plain."""
    examples = [
        (not kind.ambiguous, example)
        for kind, example in column.tally.kinds.items()
        if not kind.plain or (kind.ambiguous and (kind.family == "date" or column.reading == ","))
    ]
    read = [(text, str(column.convert(pl.Series([text]))[0])) for _, (_, text, _) in sorted(examples)[:1]]
    if column.family == "number" and not column.measure:
        read += [(dash.text, "0") for dash in sorted(column.kinds("dash").values())[:1]]
    for value, meaning in read:
        if column.measure:
            yield unit_of_measure(name, column.measure, value, meaning)
        else:
            values = {"column": name, "value": value, "meaning": meaning}
            message = Message(
                'In column {column}, "{value}" was read as {meaning}, and the other cells likewise.', **values
            )
            yield Note(f"{column.family}_format", message)
