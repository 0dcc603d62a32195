"""New data for a model: matching its columns, and mapping a function over its rows of X."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from kaiki.data.source import InMemory, Origin, Source
from kaiki.data.sums import First
from kaiki.data.table import Array, Table, kind_of
from kaiki.design.design import Design
from kaiki.design.frames import Frame, complete_frame, conformed
from kaiki.design.panel import PANEL_FROM_ROWS, Spacing
from kaiki.design.ranges import Fences, FittedRanges
from kaiki.design.rows import as_index, block_rows
from kaiki.design.unseen import averaged_rows, checked_choice, open_factors, unseen_rows
from kaiki.errors import KaikiError
from kaiki.estimation.average_level import open_equation
from kaiki.estimation.records import Equation
from kaiki.formula.codebooks import in_form
from kaiki.formula.names import ColumnNames
from kaiki.formula.syntax import Name, columns_in
from kaiki.likelihoods.likelihood import Likelihood
from kaiki.linalg.predictors import Stack
from kaiki.messages import Message
from kaiki.notes import Note, warn

T = TypeVar("T")
_Task: TypeAlias = Callable[[Frame, Stack, list[Any]], Array]
_Framer: TypeAlias = Callable[[Table], Frame | None]


class _Doubts(NamedTuple):
    #: For each kind, the number of rows and the first of them.
    rows: dict[str, tuple[int, First]]
    #: The column, the value and the row of each number that may be far outside the fitted range.
    extremes: list[tuple[str, float, Message]]


class Matcher:
    """Finds a model's columns, and any of the `optional` ones, among the names of new data.

    Afterwards `names` has the data's name for each, and `text` those that must be read as text: a few
    new rows may hold only levels that look like numbers, such as 10 and 1.50.
    """

    def __init__(self, design: Design, optional: Sequence[str] = ()) -> None:
        self._kinds, self._optional = design.kinds, optional
        for grouping in design.groupings:
            for node, levels in zip(grouping.factors, grouping.levels, strict=True):
                is_text = isinstance(node, Name) and levels.labels.dtype == object
                self._kinds = dict.fromkeys(columns_in(node), "text" if is_text else "number") | self._kinds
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
        self,
        source: Source,
        names: dict[str, str],
        model_notes: Iterable[Note],
        unseen: str = "refuse",
        ranges: FittedRanges | None = None,
    ) -> None:
        self.source, self.names, self.unseen, self._ranges = source, names, checked_choice(unseen), ranges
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

    def opened(self, equation: Equation) -> Equation:
        """The equation with an average level in each factor that is to take unseen ones."""
        return open_equation(equation, open_factors(equation.design, self.unseen))

    def map(self, equation: Equation, task: _Task, width: int) -> Array:
        """`width` values for each row, from its frame, its row of X and its η; NaN if it is incomplete."""
        framer = partial(complete_frame, equation.design)
        if not isinstance(self.source, InMemory):
            pieces = self._visit(equation, framer, partial(_values, task, width))
            return np.concatenate(pieces or [np.empty((width, 0))], axis=1)
        values = np.empty((width, self.source.size))

        def fill(table: Table, found: tuple[Frame, Stack, list[Any]] | None) -> None:
            (values[:, as_index(table.positions)],) = _values(task, width, table, found)

        self._visit(equation, framer, fill)
        return values

    def sum(self, equation: Equation, framer: _Framer, task: Callable[[Frame, list[Any]], T]) -> T | None:
        """Σ task(frame, η), over the frames that `framer` makes of the conformed rows."""
        return self._visit(equation, framer, partial(_of_frame, task))

    def _visit(self, equation: Equation, framer: _Framer, task: Callable[..., T]) -> T | None:
        fences = self._ranges.fences if self._ranges else None
        visitor = _Visitor(equation, self.names, self.source.origin, self.unseen == "nan", fences, framer)
        size = block_rows(equation.designs, len(equation.likelihood.categories))
        if isinstance(self.source, InMemory):
            # Each row takes little work, so threads wait less on one another with longer blocks.
            size = min(max(self.source.size // 8, size), 2 * size)
        if (found := self.source.sum(partial(visitor.visit, task), size)) is None:
            return None
        total, (rows, extremes) = found
        if rows or extremes:
            warn(
                _doubt(code, count, first.value, equation.likelihood) for code, (count, first) in rows.items()
            )
            warn(_far_values(self._ranges, extremes) if self._ranges else ())
        return total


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


@dataclass(slots=True)
class _Visitor:
    """Takes a block of new data to its linear predictors."""

    equation: Equation
    names: dict[str, str]
    origin: Origin
    skips_unseen: bool
    fences: Fences | None
    framer: _Framer

    def visit(self, task: Callable[..., T], table: Table) -> tuple[T, _Doubts]:
        """`task` gets the block, and its frame, rows of X and η if it has any complete row."""
        equation, doubts = self.equation, _Doubts({}, [])
        kept = table = self._conformed(table)
        if self.skips_unseen and (unseen := unseen_rows(equation.design, table)).any():
            doubts.rows["skipped"], kept = _counted(unseen, table), table.take(np.flatnonzero(~unseen))
        if (frame := self.framer(kept) if len(kept) else None) is None:
            return task(table, None), doubts
        if len(frame) >= PANEL_FROM_ROWS:
            frame.panel = Spacing.of(equation.design, frame.values).panel(frame.values)
        stack, etas = equation.etas(frame)
        for code, rows in self._doubtful(frame, stack, etas):
            if rows.any():
                doubts.rows[code] = _counted(rows, frame.table)
        for name, value, row in self.fences.beyond(frame) if self.fences else ():
            doubts.extremes.append((name, value, frame.table.locate(row)))
        return task(table, (frame, stack, etas)), doubts

    def _conformed(self, table: Table) -> Table:
        design, names, origin = self.equation.design, self.names, self.origin
        table = Table(
            {own: table.columns[given] for own, given in names.items()}, table.positions, table.locator
        )
        for own, kind in design.kinds.items():
            if codebook := origin.codebooks.get(names[own]):
                table = table.replace({own: in_form(table.columns[own], codebook, kind)})
        if origin.is_file:
            _refuse_numbers_for_dates(design, table)
        return conformed(design, table)

    def _doubtful(self, frame: Frame, stack: Stack, etas: list[Any]) -> Iterator[tuple[str, Array]]:
        equation = self.equation
        if equation.design.is_open:
            yield "averaged", averaged_rows(equation.design, frame)
        if equation.design.absorbs and frame.groups:
            yield "new_group", np.logical_or.reduce([codes < 0 for codes in frame.groups])
        # Absorbed effects make up for a column that they explain, in every group that they know.
        if equation.undetermined and not equation.design.absorbs:
            yield "not_estimable", equation.is_undetermined(stack, etas)
        if equation.likelihood.is_bounded:
            low, high = equation.likelihood.eta_range
            yield "impossible_mean", (etas[0] < low) | (etas[0] > high)


def _values(
    task: _Task, width: int, table: Table, found: tuple[Frame, Stack, list[Any]] | None
) -> list[Array]:
    if found and len(found[0]) == len(table):
        return [task(*found).reshape(width, -1)]
    values = np.full((width, len(table)), np.nan)
    if found:
        places = np.asarray(found[0].table.positions) - table.positions[0]
        values[:, places] = task(*found).reshape(width, -1)
    return [values]


def _of_frame(
    task: Callable[[Frame, list[Any]], T], _: Table, found: tuple[Frame, Stack, list[Any]] | None
) -> T | None:
    return None if found is None else task(found[0], found[2])


def _counted(rows: Array, table: Table) -> tuple[int, First]:
    return int(rows.sum()), First(table.locate(int(rows.argmax())))


def _far_values(ranges: FittedRanges, extremes: list[tuple[str, float, Message]]) -> Iterator[Note]:
    """The farthest of each column."""
    for name in dict.fromkeys(own[0] for own in extremes):
        _, value, row = max(
            (own for own in extremes if own[0] == name), key=lambda own: ranges.excess(*own[:2])
        )
        if ranges.excess(name, value) > 0:
            low, high = ranges.limits[name]
            message = Message(
                "{name} is {value} in {row}, far outside the range of the fit, which lies within {low} to "
                "{high}. Check for a slip, another unit, or a code for a missing value.",
                name=name,
                value=value,
                row=row,
                low=low,
                high=high,
            )
            yield Note("far_outside", message, warning=True)


def _doubt(code: str, count: int, row: Message, likelihood: Likelihood) -> Note:
    if code == "skipped":
        message = Message(
            "{count} of these rows {count:has|have} a level that the model has not seen, "
            "the first being {row}, "
            "and so no prediction.",
            count=count,
            row=row,
        )
        return Note("unseen_level", message, warning=True)
    if code == "averaged":
        message = Message(
            "{count} of these rows {count:has|have} a level that the model has not seen, "
            "the first being {row}. "
            "It is predicted as the average of the known levels.",
            count=count,
            row=row,
        )
        return Note("unseen_level", message, warning=True)
    if code == "new_group":
        message = Message(
            "{count} of these rows {count:is|are} in a group that has no absorbed effect, the first being "
            "{row}. The average of the known effects stands in for it.",
            count=count,
            row=row,
        )
        return Note("unseen_level", message, warning=True)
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
