"""The grid behind adjusted means: every combination of the factors' levels, with numbers at their means."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from kaiki.data.table import Array, Column, Table, label_text
from kaiki.design.design import Design
from kaiki.design.frames import Frame, offset_of, variable_values
from kaiki.design.levels import Levels
from kaiki.errors import KaikiError
from kaiki.estimation.records import Regression
from kaiki.formula.syntax import columns_in
from kaiki.formula.values import numbers
from kaiki.inference.grid import (
    CategoricalFocal,
    NumericFocal,
    described,
    given_values,
    shown_values,
    steps_of,
    users_of,
    with_columns,
)
from kaiki.inference.groups import cell_keys
from kaiki.inference.nesting import Nest, nests_of, with_parents
from kaiki.messages import Message

MAX_GRID_ROWS = 2_000_000


class GridCells(NamedTuple):
    """Combinations of some columns' values, as each one's `places` along its axis, with their weights."""

    places: dict[str, Array]
    weights: Array

    def rows(self, which: slice | Array) -> "GridCells":
        return GridCells({column: own[which] for column, own in self.places.items()}, self.weights[which])


@dataclass(frozen=True, eq=False)
class BalancedGrid:
    """The values that each column takes. Those of the `continuous` columns are a choice, and no levels.

    The whole product is never built, only its `cells` for the columns that something depends on.
    """

    design: Design
    axes: dict[str, CategoricalFocal]
    continuous: frozenset[str]
    nests: dict[str, Nest]

    @cached_property
    def _parents(self) -> dict[str, list[str]]:
        return {column: nest.parents for column, nest in self.nests.items()}

    def with_parents(self, columns: Iterable[str]) -> list[str]:
        """Some columns, each after those in which it is nested."""
        return with_parents(self._parents, columns)

    def cells(self, columns: Iterable[str], kept: Collection[str]) -> GridCells:
        """The weights add up to 1 within each combination of the `kept` columns.

        A nested factor shares out the weight of its parents' cell. Where it has no level there, a kept
        factor has no cell, and any other has one that the data cannot estimate.
        """
        cells = GridCells({}, np.ones(1))
        for column in self.with_parents(columns):
            places, starts, counts = self._choices(column, cells)
            counts = counts if column in kept else np.maximum(counts, 1)
            if counts.sum() > MAX_GRID_ROWS:
                raise KaikiError(
                    "This needs over {limit} combinations of {names}. Hold some at fewer values with at=.",
                    limit=MAX_GRID_ROWS,
                    names=[own for own in (*cells.places, column) if len(self.axes[own].names) > 1],
                )
            rows = np.arange(len(counts)).repeat(counts)
            chosen = places.take(
                np.arange(len(rows)) + (starts + counts - counts.cumsum())[rows], mode="clip"
            )
            earlier, weights = cells.rows(rows)
            cells = GridCells(
                earlier | {column: chosen.astype(np.int32)},
                weights if column in kept else weights / counts[rows],
            )
        return cells

    def keys(self, cells: GridCells, columns: Sequence[str]) -> Array:
        """A number for each cell's combination of some columns, the first varying fastest."""
        sizes = [len(self.axes[column].names) for column in columns]
        return cell_keys([cells.places[column] for column in columns], sizes, len(cells.weights))

    def frame(self, cells: GridCells, variables: Iterable[int], offset: bool) -> Frame:
        """The cells as rows, with only some variables evaluated, and perhaps the offset.

        A column that the cells lack is at its first value.
        """
        design, first = self.design, np.zeros(len(cells.weights), np.intp)
        wanted = {place: design.variables[place] for place in variables}
        names = [column for own in wanted.values() for column in own.columns]
        names += columns_in(*design.offsets) if offset else []
        columns = {name: self.axes[name].values[cells.places.get(name, first)] for name in names}
        table = with_columns(design, Table({}, range(len(first)), _locate), columns)
        steps = {self.axes[name].variable: cells.places.get(name, first) for name in columns}
        values: list[Any] = [None] * len(design.variables)
        for place, variable in wanted.items():
            values[place] = (
                steps[place] if place in steps else variable_values(variable, table, design.learned)
            )
        return Frame(table, values, offset_of(design, table) if offset else None, frequency=cells.weights)

    def place_of(self, column: str, value: object) -> int:
        """Where a value that the user names lies along a column's axis."""
        return _place_of(self.design, self.axes[column], value)

    def _choices(self, column: str, cells: GridCells) -> tuple[Array, Array, Array]:
        """A list of the column's places, and each cell's start and count in it."""
        size, count = len(self.axes[column].names), len(cells.weights)
        if (nest := self.nests.get(column)) is None:
            return np.arange(size), np.zeros(count, np.intp), np.full(count, size)
        known = GridCells(
            dict(zip(nest.parents, nest.places[1:], strict=True)), np.ones(nest.places.shape[1])
        )
        keys, wanted = self.keys(known, nest.parents), self.keys(cells, nest.parents)
        order = np.argsort(keys, kind="stable")
        starts, stops = np.searchsorted(keys[order], [wanted, wanted + 1])
        return nest.places[0, order], starts, stops - starts


def balanced_grid(regression: Regression, at: Mapping[str, object]) -> BalancedGrid:
    """A number with just two values, or that enters only through one cut() or test, counts as a factor.

    `at` limits a factor to some of its levels, and gives a number values in place of its mean.
    """
    design = regression.estimates.design
    columns = list(design.kinds)
    users, factors, axes = users_of(design, columns), {}, {}
    for column, focal in (described(regression.rows, columns) if columns else {}).items():
        factor = focal if isinstance(focal, CategoricalFocal) else _as_factor(design, focal, users[column])
        if isinstance(focal, NumericFocal) and not (factor and _can_name(factor, at.get(column, ()))):
            axes[column] = _axis_at(
                design,
                column,
                given_values(design, column, at[column]) if column in at else np.array([focal.mean]),
            )
        elif factor:
            factors[column] = factor
    nests = nests_of(regression, factors)
    chosen = {column: _chosen(design, factors[column], at[column]) for column in at if column in factors}
    for child, nest in nests.items():
        if child in at:  # its parents have only the levels that those lie in
            for parent, own in zip(nest.parents, nest.places[1:], strict=True):
                places = chosen.get(parent, np.arange(len(factors[parent].names)))
                chosen[parent] = places[np.isin(places, own[np.isin(nest.places[0], chosen[child])])]
    if not all(map(len, chosen.values())):
        raise _no_such_cell()
    continuous = frozenset(axes)
    axes |= factors | {
        column: replace(
            own := factors[column], names=[own.names[p] for p in places], values=own.values[places]
        )
        for column, places in chosen.items()
    }
    narrowed = {child: _narrowed(child, nest, factors, chosen) for child, nest in nests.items()}
    return BalancedGrid(design, axes, continuous, narrowed)


def listed(values: object) -> list[Any]:
    """One value or several, as a list."""
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def _as_factor(design: Design, focal: NumericFocal, users: list[int]) -> CategoricalFocal | None:
    if focal.pair:
        return _axis_at(design, focal.column, np.array(focal.pair))
    steps = steps_of(design, focal.column, users)
    if len(steps) != 1 or len(design.variables[users[0]].columns) > 1:
        return None
    return replace(steps[0], values=np.full(len(steps[0].names), focal.mean))


def _can_name(factor: CategoricalFocal, values: object) -> bool:
    """Whether some values are all names of levels, and so no other numbers."""
    return set(map(label_text, listed(values))) <= set(factor.names)


def _axis_at(design: Design, column: str, given: Column) -> CategoricalFocal:
    """A number's distinct values, in the order given."""
    values = numbers(given)
    values = values[np.sort(np.unique(values, return_index=True)[1])]
    own = with_columns(design, Table({}, range(len(values)), _locate), {column: values}).columns[column]
    return CategoricalFocal(column, list(map(label_text, shown_values(own))), own)


def _chosen(design: Design, factor: CategoricalFocal, values: object) -> Array:
    if not (given := listed(values)):
        given_values(design, factor.column, given)  # which refuses them
    levels = Levels(np.array(factor.names, dtype=object))
    return np.array(list(dict.fromkeys(_place_of(design, factor, value, levels) for value in given)))


def _place_of(design: Design, axis: CategoricalFocal, value: object, levels: Levels | None = None) -> int:
    """By the name of a level, else by the column's own value."""
    place = (levels or Levels(np.array(axis.names, dtype=object))).find(value)
    if place is None and axis.variable is None:
        found = axis.places_of(given_values(design, axis.column, [value]))[0]
        place = None if np.isnan(found) else int(found)
    if place is None:
        raise KaikiError(
            '{name} has no level "{value}" here. Use one of: {levels}.',
            name=axis.column,
            value=label_text(value),
            levels=axis.names,
        )
    return place


def _narrowed(
    child: str, nest: Nest, factors: Mapping[str, CategoricalFocal], chosen: Mapping[str, Array]
) -> Nest:
    """With places among the chosen levels."""
    places = nest.places.copy()
    for row, column in enumerate([child, *nest.parents]):
        if column in chosen:
            renumbered = np.full(len(factors[column].names), -1)
            renumbered[chosen[column]] = np.arange(len(chosen[column]))
            places[row] = renumbered[places[row]]
    if not (is_left := (places >= 0).all(axis=0)).any():
        raise _no_such_cell()
    return Nest(nest.parents, places[:, is_left])


def _no_such_cell() -> KaikiError:
    return KaikiError("at= chooses levels of nested factors that never occur together.")


def _locate(_: int) -> Message:
    return Message("a row of the grid of means")
