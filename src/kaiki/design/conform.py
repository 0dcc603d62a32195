"""New data's columns as the kinds that a model was fitted on: "2024-01-05" as a date, 1 as TRUE."""

import numpy as np

from kaiki.data.from_numpy import column_from_array
from kaiki.data.table import Array, Coded, Column, Days, Kind, Table, booleans, kind_of
from kaiki.design.sieve import cell_text
from kaiki.errors import KaikiError
from kaiki.formula.values import as_factor, numbers
from kaiki.messages import Message

_KINDS = {
    "number": Message("numeric values"),
    "date": Message("dates or times"),
    "boolean": Message("TRUE or FALSE"),
}


def conform(table: Table, name: str, wanted: Kind) -> Column:
    """A column of new data as the kind that the model was fitted on."""
    column = table.columns[name]
    kind = kind_of(column)
    if kind == wanted or (kind, wanted) == ("boolean", "number"):
        return column
    if (kind, wanted) == ("number", "date"):
        return np.asarray(numbers(column)).view(Days)
    if wanted == "text":
        return as_factor(column)
    try:
        return _convert(column, name, wanted)
    except ValueError:
        present = column.codes >= 0 if isinstance(column, Coded) else ~np.isnan(column)
        raise KaikiError(
            "Column {column} must hold the same kind of values as when the model was fitted "
            '({kind}), but it has "{value}".',
            column=name,
            kind=_KINDS[wanted],
            value=_first_misfit(column, name, wanted, np.flatnonzero(present)),
        ) from None


def _convert(column: Column, name: str, wanted: Kind) -> Column:
    if isinstance(column, Coded) and column.labels.dtype == object:
        used = np.isin(np.arange(len(column.labels) + 1), column.codes)
        labels = np.array([*column.labels, None], dtype=object)
        labels[~used] = None
        if wanted == "date":
            return column_from_array(name, labels.astype("datetime64[us]"))[column.codes]
        if wanted == "boolean":
            labels = np.array([{"true": 1, "false": 0}.get(str(text).lower(), text) for text in labels])
        column = labels.astype(float)[column.codes]
    elif kind_of(column) == "date":
        raise ValueError
    values = numbers(column)
    if wanted != "boolean":
        return np.asarray(values)
    if (np.nan_to_num(values * (1 - values)) != 0).any():
        raise ValueError
    return booleans(values == 1, np.isnan(values))


def _first_misfit(column: Column, name: str, wanted: Kind, rows: Array) -> str:
    """Bisects for the first cell that cannot be converted."""
    while len(rows) > 1:
        first, second = np.array_split(rows, 2)
        try:
            _convert(column[first], name, wanted)
            rows = second
        except ValueError:
            rows = first
    return str(as_factor(column[rows]).labels[0]) if kind_of(column) == "date" else cell_text(column, rows[0])
