"""The tables that a command can give. Each is printed, goes into JSON, and can be saved."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from kaiki.errors import KaikiError
from kaiki.messages import Message

MOST_ROWS_PRINTED = 50
MOST_JSON_CELLS = 5_000_000


@dataclass(frozen=True)
class Result:
    """A table, with its key in JSON."""

    key: str
    caption: Message
    frame: pl.DataFrame
    notes: Sequence[Message] = ()
    #: Headings that say more than a column's usual one.
    headings: dict[str, Message] = field(default_factory=dict)
    #: It has a row for each row or group of the data, and so may be very long.
    is_listing: bool = False

    def columns(self) -> dict[str, list[Any]]:
        """The cells as Python's own values."""
        return self.frame.to_dict(as_series=False)


def as_records(results: Iterable[Result]) -> dict[str, Any]:
    """The rows of each, by its key."""
    records = {}
    for result in results:
        if result.frame.height * result.frame.width > MOST_JSON_CELLS:
            raise KaikiError(
                "A table in JSON holds {most} cells at most. Leave out --json, and write CSV with -o.",
                most=MOST_JSON_CELLS,
            )
        records[result.key] = result.frame.to_dicts()
    return records


def as_printed(results: Iterable[Result], lang: str) -> str:
    """Each under its caption, and above its notes."""
    from kaiki.cli.readable import readable
    from kaiki.present.as_text import as_text
    from kaiki.present.document import Paragraph, Part

    parts: list[Part] = []
    for result in map(_shortened, results):
        parts.append(readable(result.columns(), result.caption, result.headings))
        parts += [Paragraph(note, "aside") for note in result.notes]
    return as_text(parts, lang)


def _shortened(result: Result) -> Result:
    if not result.is_listing or result.frame.height <= MOST_ROWS_PRINTED:
        return result
    note = Message(
        "These are the first {shown} of {count} rows. -o writes them all.",
        shown=MOST_ROWS_PRINTED,
        count=result.frame.height,
    )
    return replace(result, frame=result.frame.head(MOST_ROWS_PRINTED), notes=[*result.notes, note])
