"""A paper's first table, from the frame of `describe`."""

from collections.abc import Iterator, Mapping, Sequence
from math import isnan, nan
from typing import Any, TypeAlias

import numpy as np

from kaiki.inference.description import FIELDS, NO_GROUP, NUMBERS
from kaiki.messages import Message
from kaiki.present import numerals
from kaiki.present.document import Tabular, Text
from kaiki.present.model_table.choice import Patterns, chosen_rows
from kaiki.present.model_table.content import TableContent
from kaiki.present.model_table.figures import Figures, WrittenNumber, figure, parenthesized
from kaiki.present.model_table.labels import checked_labels
from kaiki.present.model_table.style import NumberStyle

_Record: TypeAlias = dict[str, Any]

# Of such a pair of levels, the second alone is shown.
_DICHOTOMIES = {"0": "1", "false": "true", "no": "yes", "いいえ": "はい", "なし": "あり", "無": "有"}
_QUARTILES = "median", "q1", "q3"


def is_description(columns: Mapping[str, object]) -> bool:
    """Whether a frame has the columns of `describe`, and at most that of its groups besides."""
    return columns.keys() >= set(FIELDS) and len(columns) <= len(FIELDS) + 1


def first_table(
    columns: Mapping[str, list[Any]],
    labels: Mapping[str, str] | None,
    keep: Patterns,
    drop: Patterns,
    style: NumberStyle,
) -> TableContent:
    """A column for all the rows, and one for each group."""
    by = next((name for name in columns if name not in FIELDS), "")
    records = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    by_variable: dict[str, list[_Record]] = {}
    for record in records:
        record |= {name: nan if record[name] is None else float(record[name]) for name in NUMBERS}
        by_variable.setdefault(record["variable"], []).append(record)
    sizes = {record.get(by): record["rows"] for record in records}
    levels = [_level_key(r["variable"], r["level"]) for r in records if r["level"] is not None]
    groups = [_level_key(by, group) for group in sizes if group is not None]
    given = checked_labels(labels, [*by_variable, *filter(None, [by]), *levels, *groups])
    ranks = chosen_rows({name: [name] for name in by_variable}, keep, drop)
    shown = sorted((name for name in by_variable if name in ranks), key=ranks.__getitem__)
    rows: list[list[Text]] = []
    for name in shown:
        lines: dict[Text, dict[object, Text]] = {}
        for record, heading, cell in _cells(by_variable[name], given, style):
            lines.setdefault(heading, {})[record.get(by)] = cell
        for place, (heading, cells) in enumerate(lines.items()):
            title = "" if place else given.get(name, name)
            rows.append([title, heading, *(cells.get(group, "") for group in sizes)])
    header: list[Text] = [
        Message("Variable"),
        "",
        *(_heading(by, group, size, given) for group, size in sizes.items()),
    ]
    kept = [record for name in shown for record in by_variable[name]]
    data = [["" if cell is None else cell for cell in record.values()] for record in kept]
    table = Tabular(header, rows, "<<" + ">" * len(sizes))
    return TableContent(table, list(_notes(kept, given)), list(columns), data)


def _level_key(variable: str, level: object) -> str:
    return f"{variable}[{level}]"


def _heading(by: str, group: object, size: float, given: Mapping[str, str]) -> Message:
    name: Text = Message("Overall")
    if group is not None:
        value = Message("Missing") if group == NO_GROUP else group
        name = given.get(_level_key(by, group)) or Message(
            "{label}: {value}", label=given.get(by, by), value=value
        )
    return Message("{heading} ({inside})", heading=name, inside=f"N = {numerals.whole(size)}")


def _cells(
    records: Sequence[_Record], given: Mapping[str, str], style: NumberStyle
) -> Iterator[tuple[_Record, Text, Text]]:
    """One variable's cells, each with its record and the heading of its row."""
    kind = records[0]["kind"]
    if kind == "category":
        yield from _shares(records, given)
    elif kind == "date":
        yield from _dates(records)
    elif kind == "text":
        yield from ((record, Message("Recorded"), _count(record["count"])) for record in records)
    else:
        yield from _amounts(records, style)
    if any(record["missing"] for record in records):
        yield from ((record, Message("Missing"), _count(record["missing"])) for record in records)


def _count(value: float) -> Figures:
    return figure(value, numerals.whole(value))


def _shares(records: Sequence[_Record], given: Mapping[str, str]) -> Iterator[tuple[_Record, Text, Text]]:
    levels = sorted({record["level"] for record in records}, key=str.casefold)
    for no, yes in (levels, levels[::-1]) if len(levels) == 2 else ():
        if _DICHOTOMIES.get(no.casefold()) == yes.casefold():
            records = [record for record in records if record["level"] == yes]
    for record in records:
        count, percent = _count(record["count"]), 100 * record["share"]
        text = (
            "<0.1"
            if 0 < percent < 0.05
            else ">99.9"
            if 99.95 <= percent < 100
            else numerals.fixed(percent, 1)
        )
        cell = (
            count if isnan(percent) else Figures.of(*count.numbers, WrittenNumber(percent, text, " (", "%)"))
        )
        yield record, given.get(_level_key(record["variable"], record["level"]), record["level"]), cell


def _amounts(records: Sequence[_Record], style: NumberStyle) -> Iterator[tuple[_Record, Text, Text]]:
    """All of a variable's numbers have the same decimals, which its first record's spread decides."""
    first = records[0]
    spread = min(first["std_dev"], first["q3"] - first["q1"] or first["std_dev"])
    for heading, names in (
        (Message("Mean (SD)"), ("mean", "std_dev")),
        (Message("Median (Q1, Q3)"), _QUARTILES),
    ):
        for record in filter(lambda record: record["count"], records):
            values = [record[name] for name in names]
            yield (
                record,
                heading,
                parenthesized(values, style.written(values, numerals.to_spread(values, spread))),
            )


def _dates(records: Sequence[_Record]) -> Iterator[tuple[_Record, Text, Text]]:
    """Times that lie within a few days show the time of day too."""
    first = records[0]
    has_time = first["max"] - first["min"] < 7 and bool(first["min"] % 1 or first["max"] % 1)

    def written(days: float) -> str:
        time = np.datetime64(round(86400 * days), "s")
        return str(np.datetime_as_string(time, "m" if has_time else "D")).replace("T", " ")

    for heading, name in (
        (Message("Median"), "median"),
        (Message("Earliest"), "min"),
        (Message("Latest"), "max"),
    ):
        yield from ((record, heading, written(record[name])) for record in records if record["count"])


def _notes(records: Sequence[_Record], given: Mapping[str, str]) -> Iterator[Message]:
    def of_kind(kind: str) -> list[str]:
        return list(
            dict.fromkeys(
                given.get(r["variable"], r["variable"]) for r in records if r["kind"] == kind and r["count"]
            )
        )

    if of_kind("category"):
        yield Message("Categories show n (%), of the rows that have a value.")
    if of_kind("number") or of_kind("duration"):
        yield Message("SD: standard deviation. Q1, Q3: lower and upper quartiles.")
    if names := of_kind("duration"):
        yield Message("In days: {names}.", names=names)
    if names := of_kind("text"):
        yield Message("Too many different values to list: {names}.", names=names)
