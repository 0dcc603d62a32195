"""New data's columns as those that a model was fitted on: "2024-01-05" as a date, 1 as TRUE."""

import numpy as np

from kaiki.data.from_numpy import column_from_distinct
from kaiki.data.table import Array, Coded, Column, Days, Kind, Rounded, Table, booleans, gaps, kind_of
from kaiki.data.times import DURATION, NAIVE, from_texts, moved, on_clock
from kaiki.design.complete_cases import cell_text
from kaiki.design.design import DOUBLE, Design
from kaiki.errors import KaikiError
from kaiki.formula.codebooks import codebook_key, in_form
from kaiki.formula.values import as_factor, as_times, numbers
from kaiki.messages import Message

_KINDS = {
    "number": Message("numeric values"),
    "date": Message("dates or times"),
    "boolean": Message("TRUE or FALSE"),
    DURATION: Message("durations"),
}
# As days from 1970 this is the year 2243. A larger number is a date in some other code.
_MOST_DAYS = 100_000
_SHORT_FLOATS = {"f": "float32", "e": "float16"}


def form_of(column: Column) -> str | None:
    """What a column's kind does not tell: the clock of times, or a float type of less precision."""
    times = column.times if isinstance(column, Coded) else column
    if isinstance(times, Days):
        return times.clock
    return None if times is None else _SHORT_FLOATS.get(times.dtype.char)


def as_fitted(design: Design, table: Table, name: str) -> Column:
    """A column of new data in the kind and the form that the model was fitted on."""
    kind, form = design.kinds[name], design.form(name)
    if codebook := design.learned and design.learned.get(codebook_key(name)):
        table = table.replace({name: in_form(table.columns[name], codebook, kind)})
    column = conform(table, name, kind, None if form == DOUBLE else form)
    # Models from before forms were learned tested a float32 as a float64, and must go on doing so.
    if not form and kind == "number" and form_of(column):
        return numbers(column) if name in design.tested else column
    return column


def conform(table: Table, name: str, wanted: Kind, form: str | None = None) -> Column:
    """A column of new data as one of this kind and form."""
    column = table.columns[name]
    try:
        return _convert(column, wanted, form)
    except (ValueError, OverflowError):
        value = _first_misfit(column, wanted, form, np.flatnonzero(~gaps(column)))
        raise KaikiError(
            "Column {column} must hold the same kind of values as when the model was fitted "
            '({kind}), but it has "{value}".',
            column=name,
            kind=_KINDS[DURATION if form == DURATION else "date" if wanted == "text" else wanted],
            value=Message("{count} {count:day|days}", count=value) if form_of(column) == DURATION else value,
        ) from None


def _convert(column: Column, wanted: Kind, form: str | None) -> Column:
    kind = kind_of(column)
    if (kind != wanted or kind == "date") and gaps(column).all():  # empty cells are of any kind
        column, kind = np.full(len(column), np.nan), "number"
    if wanted == "date":
        return _times(column, form)
    if wanted == "text":
        if form:
            return as_factor(_times(column, form))
        return as_factor(column).of_origin("text") if kind == "text" else as_factor(column)
    if kind == "date":
        raise ValueError
    if kind == "text":
        column = _numbers(column, wanted)
    if kind == "boolean":
        return column
    if wanted == "number":
        return (
            column
            if form in (None, form_of(column))
            else Rounded.of(numbers(column), numbers(column).astype(form))
        )
    values = numbers(column)
    if (np.nan_to_num(values * (1 - values)) != 0).any():
        raise ValueError
    return booleans(values == 1, np.isnan(values))


def _times(column: Column, clock: str | None) -> Days:
    """A model that does not know its clock, being from format version 1, counts in UTC and whole seconds."""
    if isinstance(column, Days):
        if clock and column.clock and (column.clock == DURATION) != (clock == DURATION):
            raise ValueError
        return moved(column, clock) if clock else on_clock(column, NAIVE)
    if kind_of(column) == "boolean":
        raise ValueError
    if isinstance(times := as_times(column), Days):
        return _times(times, clock)
    if clock == DURATION:
        return on_clock(numbers(_numbers(column, "number")), clock)
    if isinstance(column, Coded) and column.labels.dtype == object:
        return _times(from_texts(_used_labels(column), clock or "UTC")[column.codes], clock)
    counts = numbers(column).copy()
    if (coded := np.abs(counts) >= _MOST_DAYS).any():
        compact = as_factor(counts[coded])
        if not ((compact.labels >= 1e7) & (compact.labels < 1e8)).all() or (compact.codes < 0).any():
            raise ValueError
        texts = [label and f"{label:.15g}" for label in _used_labels(compact)]
        counts[coded] = from_texts(texts, clock)[compact.codes]
    return on_clock(counts, clock)


def _numbers(column: Column, wanted: Kind) -> Column:
    """Text as the numbers that it spells, with every digit of a whole one."""
    if not isinstance(column, Coded):
        return column
    truths = {"true": 1, "false": 0} if wanted == "boolean" else {}
    values = [_number(truths.get(str(label).lower(), label)) for label in _used_labels(column)]
    return column_from_distinct("", column.codes, values)


def _number(label: str | float | None) -> float | None:
    if not isinstance(label, str):
        return label
    return int(label) if label.strip().lstrip("+-").isdecimal() else float(label)


def _used_labels(column: Coded) -> list[str | None]:
    """The labels that rows have, None for the others, and a last None for code -1."""
    used = np.isin(np.arange(len(column.labels)), column.codes).tolist()
    return [*(label if own else None for label, own in zip(column.labels.tolist(), used, strict=True)), None]


def _first_misfit(column: Column, wanted: Kind, form: str | None, rows: Array) -> str:
    """Bisects for the first cell that cannot be converted."""
    while len(rows) > 1:
        first, second = np.array_split(rows, 2)
        try:
            _convert(column[first], wanted, form)
            rows = second
        except (ValueError, OverflowError):
            rows = first
    return cell_text(column, rows[0])
