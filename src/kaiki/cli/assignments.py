"""Flags that give a column a value or a list of them, as in `--levels size=S,M,L`."""

import csv
import re
from collections.abc import Iterator, Sequence

from kaiki.errors import KaikiError

# A name is in backticks, as in a formula, if it holds an equals sign.
_ASSIGNMENT = re.compile(r"\s*(?:`([^`]+)`\s*|([^=]*))=(.*)", re.DOTALL)
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,14}")
# What a Japanese keyboard gives for a comma.
_WIDE_COMMAS = "、，"


def baselines(words: Sequence[str]) -> dict[str, str]:
    """The level of each --reference."""
    found: dict[str, str] = {}
    for column, level in _assignments(words, "--reference", "race=white"):
        if found.setdefault(column, level) != level:
            raise KaikiError("--reference gives {column} two baselines. Give one.", column=column)
    return found


def contrast_reference(words: Sequence[str], columns: Sequence[str]) -> list[str] | None:
    """The --reference of each contrasted column that has one. None stands for all pairs."""
    from kaiki.formula.names import fold

    given = {fold(column): level for column, level in baselines(words).items()}
    return [given[name] for name in map(fold, columns) if name in given] or None


def given_labels(words: Sequence[str]) -> dict[str, str]:
    """The text of each --labels."""
    return dict(_assignments(words, "--labels", "smoke=Smoking"))


def held_values(words: Sequence[str]) -> dict[str, list[str]]:
    """The values of each --at."""
    values: dict[str, list[str]] = {}
    for column, listed in _assignments(words, "--at", "age=30,50"):
        values.setdefault(column, []).extend(_cells(listed))
    return values


def declared_levels(words: Sequence[str]) -> dict[str, Sequence[object]]:
    """The values of each --levels. Plain whole numbers stay numbers, as they are in a file."""
    levels: dict[str, list[str]] = {}
    for column, listed in _assignments(words, "--levels", "size=S,M,L"):
        # No factor has one level, so without a plain comma a wide one cannot be part of a label.
        values = _cells(listed, next((comma for comma in "," + _WIDE_COMMAS if comma in listed), ","))
        if len(values) < 2 or not all(values):
            raise KaikiError(
                "--levels takes two or more values with commas between them, such as size=S,M,L, "
                'not "{word}".',
                word=f"{column}={listed}",
            )
        if levels.setdefault(column, values) != values:
            raise KaikiError("--levels gives {column} two orders. Give one.", column=column)
    return {
        column: [*map(int, values)] if all(map(_WHOLE.fullmatch, values)) else values
        for column, values in levels.items()
    }


def assignment(column: str, values: Sequence[str]) -> str:
    """The word that is read as this column and these values."""
    cells = (
        '"' + value.replace('"', '""') + '"' if re.search(r'[,"\r\n]|^\s|\s$', value) else value
        for value in values
    )
    name = f"`{column}`" if "=" in column or column.startswith("-") else column
    return f"{name}={','.join(cells)}"


def _cells(listed: str, comma: str = ",") -> list[str]:
    """A value that holds a comma is put in double quotes, as in CSV."""
    rows = csv.reader(listed.splitlines(keepends=True), delimiter=comma, skipinitialspace=True)
    return [cell for row in rows for cell in row]


def _assignments(words: Sequence[str], flag: str, example: str) -> Iterator[tuple[str, str]]:
    for word in words:
        match = _ASSIGNMENT.fullmatch(word if "=" in word else word.replace("＝", "=", 1))
        column, value = (match[1] or match[2].strip(), match[3].strip()) if match else ("", "")
        if not column or not value:
            raise KaikiError(
                '{flag} takes a column and a value, such as {example}, not "{word}".',
                flag=flag,
                example=example,
                word=word,
            )
        yield column, value
