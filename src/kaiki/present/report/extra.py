"""The tables that the caller adds to a report, such as adjusted means."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from kaiki.messages import Message
from kaiki.present.document import Paragraph, Part, Text, say
from kaiki.present.model_table.first_table import first_table, is_description
from kaiki.present.model_table.results import result_table
from kaiki.present.model_table.style import NumberStyle
from kaiki.present.numerals import whole

MOST_EXTRA_ROWS = 50
MOST_EXTRA_COLUMNS = 16
_HEADINGS = {
    "df_denominator": Message("Denominator df"),
    "strength": Message("Strength λ"),
    "nonzero": Message("Coefficients not 0"),
    "cv_deviance": Message("Held-out deviance"),
    "cv_error": Message("Std. Error"),
    "fitted": Message("Fitted value"),
    "residual": Message("Residual"),
    "std_residual": Message("Standardized residual"),
    "leverage": Message("Leverage"),
    "cooks_distance": Message("Cook's distance"),
}


@dataclass(frozen=True)
class ExtraTable:
    """A frame of results by column, with None for a gap. `key` is the name of the method that made it."""

    caption: Text
    columns: Mapping[str, list[Any]]
    notes: Sequence[Text] = ()
    headings: Mapping[str, Text] = field(default_factory=dict)
    key: str = ""
    #: How many rows there are, if `columns` has only the first.
    rows: int = 0


def extra_parts(table: ExtraTable, lang: str) -> list[Part]:
    """Laid out as `kk.table` would. A frame does not know its confidence level, so its caption must say."""
    style, notes = NumberStyle(False, None), list(table.notes)
    count = table.rows or len(next(iter(table.columns.values()), []))
    if not count:
        return []
    if is_description(table.columns):
        content = first_table(table.columns, None, None, None, style)
    else:
        columns = {
            name: own[:MOST_EXTRA_ROWS] for name, own in islice(table.columns.items(), MOST_EXTRA_COLUMNS)
        }
        headings = {
            name: say(text, lang) for name, text in {**_HEADINGS, **table.headings}.items() if name in columns
        }
        content = result_table(columns, headings, None, None, None, style)
        if count > MOST_EXTRA_ROWS:
            notes.append(
                Message(
                    "These are the first {shown} of {count} rows.", shown=MOST_EXTRA_ROWS, count=whole(count)
                )
            )
        if len(columns) < len(table.columns):
            notes.append(
                Message(
                    "These are the first {shown} of {count} columns.",
                    shown=len(columns),
                    count=whole(len(table.columns)),
                )
            )
    return [
        replace(content.table, caption=table.caption),
        *(Paragraph(note, "aside") for note in (*content.notes, *notes)),
    ]
