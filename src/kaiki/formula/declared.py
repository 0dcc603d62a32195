"""Columns whose levels have a declared order. It is kept with what was learned, so new data has it too."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kaiki.data.table import Coded, Column, label_text, smallest_codes
from kaiki.errors import KaikiError
from kaiki.formula.names import ColumnNames
from kaiki.formula.syntax import Name
from kaiki.formula.values import as_factor, label_texts


def levels_key(column: str) -> str:
    """Where a column's declared levels are among what was learned."""
    return f"levels({Name(column).text})"


def checked_levels(levels: Any) -> dict[str, list[Any]]:
    """The argument `levels=` as lists of plain numbers, or of text."""
    if levels is None:
        return {}
    if not isinstance(levels, Mapping) or any(np.ndim(own) != 1 or not len(own) for own in levels.values()):
        raise KaikiError(
            "levels= takes columns and a list of the values of each, such as {example}.",
            example='{"rating": ["low", "mid", "high"]}',
        )
    checked = {}
    for name, given in levels.items():
        values = [value.item() if isinstance(value, np.number | np.bool_) else value for value in given]
        texts = [label_text(value) for value in values]
        if len(set(texts)) < len(texts) or any(value is None or value != value for value in values):
            raise KaikiError(
                "levels= must list each value of {column} once, and no missing one.", column=name
            )
        checked[str(name)] = values if all(isinstance(value, int | float) for value in values) else texts
    return checked


def levels_by_column(levels: Mapping[str, Sequence[Any]], names: list[str]) -> dict[str, Sequence[Any]]:
    """The same, under the data's own names."""
    columns = ColumnNames(names)
    return {columns.require(name): values for name, values in levels.items()}


def declared(name: str, column: Column, levels: Sequence[Any]) -> Coded:
    """A column as a factor with these levels. Any other value is refused."""
    coded, places = as_factor(column), {label_text(level): place for place, level in enumerate(levels)}
    texts = label_texts(coded)
    recode = smallest_codes(np.array([*(places.get(text, -2) for text in texts), -1]), len(levels))
    codes = recode.take(coded.codes)
    if len(codes) and codes.min() == -2:
        raise KaikiError(
            '{column} has the value "{value}", which is not among its declared levels: {levels}. '
            "Add it to levels=, or make it a missing value.",
            column=name,
            value=texts[coded.codes[codes.argmin()]],
            levels=list(places),
        )
    return Coded(codes, np.array(levels, dtype=object if isinstance(levels[0], str) else None), "declared")
