"""Which rows take part: not those that are incomplete or have no weight."""

from dataclasses import dataclass
from math import isfinite
from typing import TypeAlias

import numpy as np

from kaiki.data.sums import least
from kaiki.data.table import Array, Coded, Column, Rounded, Table, gaps, label_text
from kaiki.errors import KaikiError
from kaiki.formula.condition import Condition
from kaiki.formula.evaluate import Learned, blaming, evaluate, operand
from kaiki.formula.missing import has_range, may_be_missing, missing_rows
from kaiki.formula.syntax import Node, columns_in, label
from kaiki.formula.values import Value, as_factor, column_of_numbers

# How many rows went for each (reason, name).
Dropped: TypeAlias = dict[tuple[str, str], int]


#: The rows in which `where=` is false, and those in which it is NA.
NOT_CHOSEN, UNDECIDED = ("where", "FALSE"), ("where", "NA")


@dataclass(frozen=True)
class CompleteCases:
    """Of the rows in which `where` holds, it drops those where one of `required` is missing, one of `sizes`
    is zero, or one of `ranges` is missing or has no level.
    """

    required: tuple[str, ...]
    sizes: tuple[Node, ...] = ()
    ranges: tuple[Node, ...] = ()
    where: Condition | None = None

    @property
    def columns(self) -> list[str]:
        """All the columns that it reads."""
        chosen_by = self.where.columns if self.where else ()
        return [*self.required, *columns_in(*self.sizes, *self.ranges), *chosen_by]

    def chosen(self, table: Table) -> tuple[Table, Dropped]:
        """The rows in which `where` holds. Nothing else may look at the others, which can hold anything."""
        if self.where is None:
            return table, {}
        truth = self.where.truth(table)
        return _without(table, {NOT_CHOSEN: truth == 0, UNDECIDED: truth < 0})

    def apply(self, table: Table, learned: Learned) -> tuple[Table, Dropped]:
        """The rows that remain, and why the others went."""
        table, dropped = self.chosen(table)
        if self.required:
            table, more = _without(
                table, {("missing", name): _missing(table, name) for name in self.required}
            )
            dropped |= more
        if self.sizes and len(table):
            table, more = _without(table, {("zero", label(n)): _zeros(n, table, learned) for n in self.sizes})
            dropped |= more
        if self.ranges and len(table):
            found = {_reason(node): missing_rows(node, table.columns, learned) for node in self.ranges}
            table, more = _without(table, found)
            dropped |= more
        return table, dropped

    def narrowed(self, dropped: Dropped) -> "CompleteCases":
        """Only the tests that dropped anything, for later passes over the same rows."""
        return CompleteCases(
            tuple(name for name in self.required if ("missing", name) in dropped),
            tuple(node for node in self.sizes if ("zero", label(node)) in dropped),
            tuple(node for node in self.ranges if _reason(node) in dropped),
            self.where if NOT_CHOSEN in dropped or UNDECIDED in dropped else None,
        )


def lost(dropped: Dropped) -> Dropped:
    """The rows that went although they were chosen."""
    return {reason: count for reason, count in dropped.items() if reason not in (NOT_CHOSEN, UNDECIDED)}


def with_value(node: Node, table: Table, learned: Learned) -> Table:
    """The rows in which an expression is not missing."""
    return _without(table, {("", ""): missing_rows(node, table.columns, learned)})[0]


def all_finite(values: Array) -> bool:
    """Whether there is no NaN or infinity. A dot product settles nearly every case at memory speed."""
    return values.dtype.kind != "f" or isfinite(values.dot(values)) or bool(np.isfinite(values).all())


def finite_numbers(node: Node, table: Table, learned: Learned) -> Array:
    """An expression's number in each row, refused where it is not finite."""
    return as_finite_numbers(node, operand(node, table.columns, learned), table)


def as_finite_numbers(node: Node, value: Value, table: Table) -> Array:
    """The same for an expression that has already been evaluated."""
    if type(values := value) is not np.ndarray or values.dtype != float or not values.ndim:
        with blaming(node):
            values = column_of_numbers(value)
    if not all_finite(values):
        raise undefined(node, table, ~np.isfinite(values))
    return values


def not_negative(node: Node, table: Table, learned: Learned) -> Array:
    """A weight or a count in each row."""
    values = finite_numbers(node, table, learned)
    if (least := values.min()) < 0:
        raise KaikiError(
            "{name} is {value} in {row}, but a weight or a count cannot be negative.",
            name=label(node),
            value=least,
            row=table.locate(int(values.argmin())),
        )
    return values


def undefined(node: Node, table: Table, where: Array) -> KaikiError:
    """The refusal for a transformation that gives no finite value."""
    row = int(where.argmax())
    return KaikiError(
        "{text} is infinite or undefined in {row}, where {values}. Change the formula or leave out that row.",
        text=label(node),
        row=table.locate(row),
        values=[f"{name} = {cell_text(table.columns[name], row)}" for name in columns_in(node)],
    )


def cell_text(column: Column, row: int) -> str:
    """One cell, for a message."""
    cell = column[row : row + 1]
    if gaps(cell)[0]:
        return "NA"
    if isinstance(cell, Coded | Rounded):
        cell = as_factor(cell)
        return label_text(cell.labels[cell.codes[0]])
    return f"{cell[0]:.12g}" if cell.dtype.kind == "f" else str(cell[0])


def _reason(node: Node) -> tuple[str, str]:
    return "outside" if has_range(node) else "missing", label(node)


def _zeros(node: Node, table: Table, learned: Learned) -> Array:
    """Counts that may be NA are checked later, once those rows are gone."""
    if not may_be_missing(node):
        return np.asarray(not_negative(node, table, learned) == 0)
    with blaming(node):
        return np.asarray(column_of_numbers(evaluate(node, table.columns, learned)) == 0)


def _missing(table: Table, name: str) -> Array | None:
    column = table.columns[name]
    if isinstance(column, Coded):
        return column.codes < 0 if len(column) and least(column.codes) < 0 else None
    if column.dtype.kind != "f" or isfinite(column.dot(column)):
        return None
    if (infinite := np.isinf(column)).any():
        raise KaikiError(
            "Column {column} is infinite in {row}. Correct the value, or make it missing.",
            column=name,
            row=table.locate(int(infinite.argmax())),
        )
    return np.asarray(np.isnan(column))


def _without(table: Table, masks: dict[tuple[str, str], Array | None]) -> tuple[Table, Dropped]:
    hits = {
        reason: np.broadcast_to(mask, len(table))
        for reason, mask in masks.items()
        if mask is not None and mask.any()
    }
    if not hits:
        return table, {}
    kept = np.flatnonzero(~np.logical_or.reduce(list(hits.values())))
    return table.take(kept), {reason: int(np.count_nonzero(mask)) for reason, mask in hits.items()}
