"""A `kaiki fit` that runs on an inspected file, to show how its names are written."""

from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from typing import Any

from kaiki.cli.spelling import flag_of, shell_command
from kaiki.files.options import ReadOptions
from kaiki.formula.syntax import Name
from kaiki.notes import Note

MOST_PREDICTORS, MOST_LEVELS = 3, 10
_Column = Mapping[str, Any]  # as in the JSON of `kaiki inspect`


def first_command(
    arguments: Namespace, columns: Sequence[_Column], rows: int, notes: Sequence[Note]
) -> str | None:
    """The last column that can be a response, on the first few others. None if there is no such column."""
    doubted = {note.message.values.get("column") for note in notes if note.warning}
    usable = [column for column in columns if column["name"] not in doubted and _is_usable(column, rows)]
    responses = [column for column in usable if len(column["levels"] or ()) <= 2]
    if not responses:
        return None
    response = responses[-1]
    predictors = [Name(column["name"]).text for column in usable if column is not response]
    formula = f"{Name(response['name']).text} ~ {' + '.join(predictors[:MOST_PREDICTORS]) or 1}"
    path = arguments.data
    path = f"./{path}" if path.startswith("-") and path != "-" else path
    flags = [*_family(response), *_reading(arguments)]
    # A value that starts with a dash would be taken for a flag.
    words = ([f"{flag}={value}"] if value.startswith("-") else [flag, value] for flag, value in flags)
    return shell_command(["fit", path, formula, *(word for own in words for word in own)])


def _is_usable(column: _Column, rows: int) -> bool:
    """It varies, is mostly filled, can be typed, and does not just number or name the rows."""
    texts = [column["name"], *(column["levels"] or ())]
    if 2 * column["missing"] > rows or not all(text and text.isprintable() for text in texts):
        return False
    if column["levels"]:
        return 2 <= len(column["levels"]) <= min(MOST_LEVELS, rows - 1)
    if column["type"] not in ("integer", "number") or column["min"] is None:
        return False
    span = column["max"] - column["min"]
    return 0 < span < float("inf") and not (column["type"] == "integer" and rows > 10 and span + 1 == rows)


def _family(response: _Column) -> Iterator[tuple[str, str]]:
    if response["levels"] or (response["type"], response["min"], response["max"]) == ("integer", 0, 1):
        yield "--family", "binomial"
    if response["type"] in ("text", "factor"):
        yield "--event", _event(list(response["levels"]))


def _event(levels: list[str]) -> str:
    from kaiki.design.event import AFFIRMATIVE
    from kaiki.formula.names import fold

    return next((level for level in levels if fold(level) in AFFIRMATIVE), levels[-1])


def _reading(arguments: Namespace) -> Iterator[tuple[str, str]]:
    for name in (*(field.name for field in fields(ReadOptions)), "lang"):
        given = getattr(arguments, name)
        for value in given if isinstance(given, list) else [] if given is None else [given]:
            yield flag_of(name), str(value)
