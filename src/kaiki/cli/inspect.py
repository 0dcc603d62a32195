"""`kaiki inspect`."""

from argparse import Namespace
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from kaiki.cli.as_json import notes_of, show_json
from kaiki.cli.console import Console
from kaiki.cli.first_command import first_command
from kaiki.cli.options import read_options
from kaiki.cli.outputs import check_outputs
from kaiki.cli.progress import showing_progress
from kaiki.design.text_checks import look_alike_levels
from kaiki.files.scan import Batches, Scan
from kaiki.files.selection import Selection
from kaiki.messages import Message, inert
from kaiki.notes import Note, warn
from kaiki.present.as_text import as_text
from kaiki.present.document import Paragraph, Part, Tabular, Text, clip, under_notes
from kaiki.present.numerals import whole

MOST_LEVELS = 10_000
_LEVELS_SHOWN = 8
_TYPES = {
    "integer": Message("integer"),
    "number": Message("number"),
    "date": Message("date"),
    "boolean": Message("Boolean"),
    "text": Message("text"),
    "factor": Message("factor"),
    "other": Message("unusable"),
}


def run(arguments: Namespace, console: Console) -> None:
    """Describe every column as a model would see it, a batch at a time."""
    check_outputs({}, [arguments.data])
    with showing_progress(console, Message("Reading the file")):
        scan = Scan(arguments.data, read_options(arguments))
        batches = Batches(scan, Selection(scan.names))
        rows, tallies = 0, [_ColumnSummary(name) for name in batches.names]
        for batch in batches:
            rows += batch.height
            for tally, column in zip(tallies, batch, strict=True):
                tally.add(column)
    notes = [
        *batches.contents.notes,
        *(note for t in tallies for note in look_alike_levels(t.name, list(t.levels()))),
    ]
    warn(notes)
    command = first_command(arguments, [tally.record() for tally in tallies], rows, notes)
    if arguments.json:
        columns = [tally.record() for tally in tallies]
        show_json({"rows": rows, "columns": columns, "notes": notes_of(notes), "command": command}, console)
    else:
        console.show(as_text(_parts(rows, tallies, notes), console.lang))
        if command:
            advice = Message(
                "A command to start from. Put what you want to explain before ~, and its predictors after:"
            )
            # It is not wrapped, so that it can be pasted.
            console.show(f"\n{advice.render(console.lang)}\n{inert(command)}")


@dataclass
class _ColumnSummary:
    """What has been seen of a column. `counts` is None once it has too many levels."""

    name: str
    dtype: pl.DataType = field(default_factory=pl.String)
    missing: int = 0
    ends: list[Any] = field(default_factory=list)
    counts: Counter[str] | None = field(default_factory=Counter)

    @property
    def type(self) -> str:
        dtype = self.dtype
        if dtype.is_numeric():
            return "integer" if dtype.is_integer() else "number"
        if dtype.is_temporal():
            return "date"
        named = {pl.Boolean: "boolean", pl.String: "text", pl.Enum: "factor", pl.Categorical: "factor"}
        return next((name for kind, name in named.items() if dtype == kind), "other")

    def add(self, column: pl.Series) -> None:
        self.dtype, values = column.dtype, column.drop_nulls().rename("value")
        self.missing += column.null_count()
        if self.type in ("integer", "number", "date") and len(values):
            ends: list[Any] = [*self.ends, values.min(), values.max()]
            self.ends = [min(ends), max(ends)]
        elif self.type in ("boolean", "text", "factor") and self.counts is not None:
            text = values.cast(pl.String)
            counted = (text.str.to_uppercase() if self.type == "boolean" else text).value_counts()
            self.counts.update(dict(counted.head(MOST_LEVELS + 1).rows()))
            self.counts = self.counts if len(self.counts) <= MOST_LEVELS else None

    def levels(self) -> dict[str, int]:
        """The count of each level, in a model's order: the baseline first."""
        counts = self.counts or Counter()
        order = self.dtype.categories if isinstance(self.dtype, pl.Enum) else sorted(counts)
        return {level: counts[level] for level in order if level in counts}

    def record(self) -> dict[str, Any]:
        low, high = self.ends or (None, None)
        levels = self.levels() or None
        return {
            "name": self.name,
            "type": self.type,
            "missing": self.missing,
            "min": low,
            "max": high,
            "levels": levels,
        }

    def values(self) -> Text:
        if self.ends:
            low, high = (f"{end:.8g}" if isinstance(end, float) else str(end) for end in self.ends)
            return Message("{low} to {high}", low=low, high=high)
        if self.counts is None:
            return Message("over {count} levels", count=whole(MOST_LEVELS))
        levels = [f"{clip(level, 30)} ({whole(count)})" for level, count in self.levels().items()]
        if len(levels) <= _LEVELS_SHOWN:
            return ", ".join(levels)
        return Message(
            "{count} {count:level|levels}: {levels}, ...",
            count=whole(len(levels)),
            levels=levels[:_LEVELS_SHOWN],
        )


def _parts(rows: int, tallies: list[_ColumnSummary], notes: list[Note]) -> list[Part]:
    header = [Message("Column"), Message("Type"), Message("Missing"), Message("Range or levels")]
    body = [[clip(t.name), _TYPES[t.type], whole(t.missing), t.values()] for t in tallies]
    return [
        Paragraph(Message("Rows: {rows}, columns: {columns}", rows=whole(rows), columns=whole(len(tallies)))),
        Tabular(header, body, "<<><"),
        *under_notes([note.message for note in notes if not note.warning]),
    ]
