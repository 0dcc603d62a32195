"""New rows with a level that the fit has not seen: which they are, and which factors take them."""

import numpy as np

from kaiki.data.table import Array, Table, label_text
from kaiki.design.design import Design
from kaiki.design.frames import Frame, factor_value
from kaiki.design.levels import UNSEEN, OpenLevels
from kaiki.design.rows import as_index
from kaiki.errors import KaikiError
from kaiki.formula.declared import levels_key
from kaiki.formula.values import as_factor, label_texts

CHOICES = ("refuse", "nan", "average")


def checked_choice(unseen: str) -> str:
    """The argument `unseen=`."""
    if not isinstance(unseen, str) or unseen not in CHOICES:
        raise KaikiError('unseen= must be one of {known}, not "{value}".', known=CHOICES, value=unseen)
    return unseen


def open_factors(design: Design, unseen: str) -> tuple[int, ...]:
    """The places of the factors whose unseen levels are predicted as the average of their levels."""
    if unseen != "average":
        return design.lumps_without_other
    levels = (variable.levels for variable in design.variables)
    # A given equation does not know its baseline's name, so it cannot tell that from a new level.
    return tuple(place for place, own in enumerate(levels) if own and not own.open_baseline)


def averaged_rows(design: Design, frame: Frame) -> Array:
    """Whether each row has the average level of some factor."""
    found = np.zeros(len(frame), bool)
    for variable, codes in zip(design.variables, frame.values, strict=True):
        if isinstance(variable.levels, OpenLevels):
            found |= codes == len(variable.levels) - 1
    return found


def unseen_rows(design: Design, table: Table) -> Array:
    """Whether each row has a level that would be refused."""
    found = np.zeros(len(table), bool)
    for name in design.kinds:
        if declared := design.learned.get(levels_key(name)):
            column, known = as_factor(table.columns[name]), set(map(label_text, declared))
            found |= np.array([*(text not in known for text in label_texts(column)), False])[column.codes]
    rows = Table(table.columns, range(len(table)), table.locate)
    rows, _ = design.cases.apply(rows.take(np.flatnonzero(~found)) if found.any() else rows, design.learned)
    for variable in design.variables:
        if variable.levels and not variable.levels.open_baseline and len(rows):
            codes = variable.levels.encode(factor_value(variable.node, rows, design.learned))
            found[as_index(rows.positions)] |= codes == UNSEEN
    return found
