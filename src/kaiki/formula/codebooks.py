"""Columns that have both codes and labels: those of SPSS, and factors whose cells were written as numbers.

A column comes in one of its two forms. Its codebook, which is kept with what the formula has learned, gives
the other.
"""

import re
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from kaiki.data.table import Coded, Column, Kind, label_text
from kaiki.formula.syntax import Name
from kaiki.formula.values import as_factor, is_text, label_texts, numbers, relabel

#: The code of each label, in the labels' order.
Codebook: TypeAlias = Mapping[str, Any]

_KEEP_FORM = ("(", "I", "is.na", "factor", "relevel", "lump")
_MATCH = ("==", "!=", "<", "<=", ">", ">=", "%in%", "factor")


def codebook_key(column: str) -> str:
    """Where a column's codebook is among what was learned."""
    return f"labels({Name(column).text})"


def as_argument(column: Any, codebook: Codebook, function: str, others: list[Any]) -> Column:
    """The form that a function needs: that of the constants which it matches, or else the codes."""
    constants = [item for other in others[:1] for item in (other if isinstance(other, list) else [other])]
    if function in _MATCH and constants and not isinstance(constants[0], bool):
        named = [item for item in constants if is_text(item)]
        is_code = [
            isinstance(item, str) and item not in codebook and item in codebook.values() for item in named
        ]
        return with_labels(column, codebook) if named and not all(is_code) else with_codes(column, codebook)
    if function == "as.character":
        return with_labels(column, codebook)
    return column if function in _KEEP_FORM else with_codes(column, codebook)


def in_form(column: Column, codebook: Codebook, kind: Kind) -> Column:
    """A column of new data in the form that a model was fitted on."""
    return with_labels(column, codebook) if kind == "text" else with_codes(column, codebook)


def with_labels(column: Column, codebook: Codebook) -> Coded:
    """Codes or labels as labels. A value that is neither keeps its own name."""
    coded = as_factor(column if isinstance(column, Coded) else numbers(column))
    texts = label_texts(coded)
    if is_text(column):  # as text 1.1 is not 1.10, though 2.0 is 2
        by_code = _labels_by_code({k: v for k, v in codebook.items() if isinstance(v, str) or v % 1 == 0})
        names = [t if t in codebook else by_code.get(re.sub(r"(?<=[0-9])\.0+$", "", t), t) for t in texts]
    else:
        by_code = _labels_by_code(codebook)
        names = [by_code.get(text, text) for text in texts]
    places = {name: place for place, name in enumerate(dict.fromkeys([*codebook, *names]))}
    return relabel(coded, [places[name] for name in names], list(places))


def with_codes(column: Column, codebook: Codebook) -> Column:
    """Codes or labels as codes. With a value that is neither, the column stays text."""
    if not isinstance(column, Coded) or not is_text(column):
        return column
    codes = [codebook.get(text, text) for text in label_texts(column)]
    if any(isinstance(code, str) for code in codebook.values()):
        return Coded(column.codes, np.array(codes, dtype=object), "factor")
    try:
        return np.asarray(np.array([*codes, np.nan], dtype=float)[column.codes])
    except ValueError:
        return column


def label_of(value: object, codebook: Codebook) -> object:
    """The level that a user names by its label or by its code."""
    is_label = isinstance(value, str) and value in codebook
    return value if is_label else _labels_by_code(codebook).get(label_text(value), value)


def _labels_by_code(codebook: Codebook) -> dict[str, str]:
    return {label_text(code): label for label, code in reversed(list(codebook.items()))}
