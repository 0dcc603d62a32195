"""New data for a model: matching its columns, and mapping a function over its rows of X."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from kaiki.data.source import Origin, Source
from kaiki.data.sums import First
from kaiki.data.table import Array, Table, kind_of
from kaiki.design.design import Design
from kaiki.design.frames import Frame, new_frame
from kaiki.design.rows import as_index, block_rows
from kaiki.errors import KaikiError
from kaiki.estimation.records import Equation
from kaiki.formula.codebooks import in_form
from kaiki.formula.names import ColumnNames
from kaiki.likelihoods.likelihood import Likelihood
from kaiki.linalg.predictors import Stack
from kaiki.messages import Message
from kaiki.notes import Note, warn

_Task: TypeAlias = Callable[[Frame, Stack, list[Any]], Array]
# A block's values, and for each kind of doubt the number of rows and the first of them.
_Piece: TypeAlias = tuple[list[Array], dict[str, tuple[int, First]]]


class Matcher:
    """Finds a model's columns, and any of the `optional` ones, among the names of new data.

    Afterwards `names` has the data's name for each, and `text` those that must be read as text: a few
    new rows may hold only levels that look like numbers, such as 10 and 1.50.
    """

    def __init__(self, design: Design, optional: Sequence[str] = ()) -> None:
        self._kinds, self._optional = design.kinds, optional
        self.names: dict[str, str] = {}
        self.text: set[str] = set()
        self.notes: list[Note] = []

    def __call__(self, offered: list[str], unlisted: Sequence[str] = ()) -> list[str]:
        columns = ColumnNames([*offered, *unlisted])
        self.names = {own: columns.require(own) for own in self._kinds}
        self.names |= {own: given for own in self._optional if (given := columns.find(own)) is not None}
        self.text.update(self.names[own] for own, kind in self._kinds.items() if kind == "text")
        self.notes = list(columns.notes.values())
        return list(dict.fromkeys(self.names.values()))


class NewRows:
    """A source of rows to predict, with its name for each of the model's columns."""

    def __init__(
        self, source: Source, names: dict[str, str], model_notes: Iterable[Note], unseen: str = "refuse"
    ) -> None:
        self.source, self.names, self.unseen = source, names, unseen
        given, fitted = _units(source.origin.notes), _units(model_notes)
        for own, column in names.items():
            if own in fitted and given.get(column, fitted[own]) != fitted[own]:
                raise KaikiError(
                    "Column {column} is in {unit}, but the model was fitted on {fitted}. Convert it first.",
                    column=column,
                    unit=given[column],
                    fitted=fitted[own],
                )
        for column, (row, text) in source.origin.strays.items():
            if column in names.values():
                raise KaikiError(
                    'Column {column} is mostly numbers or dates, but {place} has "{value}". '
                    "Correct or empty that cell.",
                    column=column,
                    place=source.origin.locator(row),
                    value=text,
                )

    def map(self, equation: Equation, task: _Task, width: int) -> Array:
        """`width` values for each row, from its frame, its row of X and its η; NaN if it is incomplete."""
        visit = partial(_visit, equation, self.names, self.source.origin, task, width)
        pieces, doubts = self.source.sum(
            visit, block_rows(equation.designs, len(equation.likelihood.categories))
        ) or ([np.empty((width, 0))], {})
        warn(_doubt(code, count, first.value, equation.likelihood) for code, (count, first) in doubts.items())
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis=1)


def _units(notes: Iterable[Note]) -> dict[object, object]:
    """The unit that the reader took off each column's cells."""
    read = (note.message.values for note in notes if note.code == "unit_of_measure")
    return {values["column"]: values["unit"] for values in read}


def _refuse_numbers_for_dates(design: Design, table: Table) -> None:
    """A model counts days from 1970, but in a file 45294 is a spreadsheet's serial and 20240103 a date."""
    for name, kind in design.kinds.items():
        column = table.columns[name]
        if kind == "date" and kind_of(column) == "number" and isinstance(column, np.ndarray):
            for row in np.flatnonzero(~np.isnan(column))[:1].tolist():
                raise KaikiError(
                    "Column {column} must hold dates, but {place} has the number {value}. "
                    "Write it as in 2024-01-05.",
                    column=name,
                    place=table.locate(row),
                    value=column[row],
                )


def _visit(
    equation: Equation, names: dict[str, str], origin: Origin, task: _Task, width: int, table: Table
) -> _Piece:
    table = Table({own: table.columns[given] for own, given in names.items()}, table.positions, table.locator)
    for own, kind in equation.design.kinds.items():
        if codebook := origin.codebooks.get(names[own]):
            table = table.replace({own: in_form(table.columns[own], codebook, kind)})
    if origin.is_file:
        _refuse_numbers_for_dates(equation.design, table)
    frame = new_frame(equation.design, table)
    if frame is None:
        return [np.full((width, len(table)), np.nan)], {}
    stack, etas = equation.etas(frame)
    values = task(frame, stack, etas).reshape(width, -1)
    if len(frame) < len(table):
        found, values = values, np.full((width, len(table)), np.nan)
        values[:, as_index(np.asarray(frame.table.positions) - table.positions[0])] = found
    doubts = {}
    if equation.undetermined:
        doubts["not_estimable"] = equation.is_undetermined(stack, etas)
    if equation.likelihood.is_bounded:
        low, high = equation.likelihood.eta_range
        doubts["impossible_mean"] = (etas[0] < low) | (etas[0] > high)
    locate = frame.table.locate
    return [values], {
        code: (int(at.sum()), First(locate(int(at.argmax())))) for code, at in doubts.items() if at.any()
    }


def _doubt(code: str, count: int, row: Message, likelihood: Likelihood) -> Note:
    if code == "not_estimable":
        message = Message(
            "The fit cannot estimate {count} of these rows, the first being {row}: they break a relation "
            "between the columns that held in its data, or lie in the gap between separated rows. "
            "Their predictions are arbitrary.",
            count=count,
            row=row,
        )
        return Note("not_estimable", message, warning=True)
    message = Message(
        "For {count} of these rows, the first being {row}, the {link} link gives no mean that the {family} "
        "family can have. They lie beyond where the model holds.",
        count=count,
        row=row,
        link=likelihood.link.name,
        family=likelihood.name,
    )
    return Note("impossible_mean", message, warning=True)
