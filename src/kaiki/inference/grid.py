"""The rows that a model is asked about: its own, with some columns set to other values."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from math import floor, log10
from typing import Any, TypeAlias

import numpy as np

from kaiki.data.from_numpy import column_from_values
from kaiki.data.sums import Moments
from kaiki.data.table import (
    LONG,
    Array,
    Coded,
    Column,
    Days,
    Table,
    gaps,
    label_text,
    locate_by_position,
    smallest_codes,
)
from kaiki.design.complete_cases import all_finite
from kaiki.design.conform import as_fitted
from kaiki.design.design import Design, Variable
from kaiki.design.frames import Frame, offset_of, variable_values
from kaiki.design.levels import Frequencies, Levels
from kaiki.design.rows import Rows
from kaiki.errors import KaikiError
from kaiki.formula.declared import levels_key
from kaiki.formula.evaluate import Learned, evaluate
from kaiki.formula.names import ColumnNames
from kaiki.formula.syntax import Name, plain_column
from kaiki.formula.values import as_factor, exact, numbers

MAX_POINTS = 1000
_ALWAYS_MISSING = Moments(0, np.nan, np.nan), [np.nan]


@dataclass(frozen=True)
class NumericFocal:
    """A numeric column, with the spread and the least value that set the size of a small step."""

    column: str
    sd: float
    least: float
    mean: float
    #: The column's values, if it has just two.
    pair: tuple[float, ...] = ()

    @property
    def unit(self) -> float:
        """The change to quote an effect for: 1, or a power of ten where the spread is far from 1."""
        return 1.0 if 0.3 <= self.sd < 1000 else float(10.0 ** floor(log10(self.sd)))

    def steps(self, values: Array) -> Array:
        """Small against the spread, and against the value itself where a logarithm may bend sharply."""
        smallest = min(1e-4 * self.sd, self.least) if self.least > 0 else 1e-4 * self.sd
        return np.asarray(
            np.maximum(1e-5 * np.minimum(self.sd, np.abs(values) + smallest), 1e-11 * np.abs(values))
        )


@dataclass(frozen=True)
class CategoricalFocal:
    """The values that a column takes in turn, the baseline first.

    With `variable`, they are instead the levels of a factor that was cut from the column.
    """

    column: str
    names: list[str]
    values: Any
    variable: int | None = None

    @cached_property
    def labels(self) -> list[Any]:
        """What a table shows: the values themselves, unless the formula has given them other names."""
        own = shown_values(self.values) if self.variable is None else []
        if list(map(label_text, own)) != self.names:
            return self.names
        are_whole = all(
            isinstance(value, float) and value.is_integer() and abs(value) < LONG for value in own
        )
        return list(map(int, own)) if are_whole else own

    @cached_property
    def _levels(self) -> Levels:
        factor = as_factor(self.values)
        return Levels(factor.labels[factor.codes[factor.codes >= 0]])

    def places_of(self, column: Column) -> Array:
        """Each row's place among the `values`; NaN if it has none of them."""
        places = self._levels.encode(as_factor(column))
        missing = len(self._levels) if len(self.names) > len(self._levels) else np.nan
        return np.where(places == -1, missing, np.where(places < 0, np.nan, places))

    def frames(self, design: Design, frame: Frame) -> Iterator[Frame]:
        """The rows as they would be at each of the values."""
        variable, places = self.variable, list(range(len(self.names)))
        first, *others = design.variables_by_column[self.column]
        only = design.variables[first]
        is_alone = not (others or design.offsets) and isinstance(only.node, Name)
        if variable is None and is_alone and only.levels:
            variable, places = first, only.levels.encode(as_factor(self.values)).tolist()
        for place in smallest_codes(np.array(places), max(places, default=0)):
            if variable is None:
                yield with_values(design, frame, {self.column: self.values[np.full(len(frame), place)]})
            else:
                yield frame.with_variable(variable, np.full(len(frame), place))


#: The column whose effect is asked for.
Focal: TypeAlias = NumericFocal | CategoricalFocal


def points_of(design: Design, at: Mapping[str, object]) -> list[dict[str, Column]]:
    """Every combination of the values that a user has chosen for some columns."""
    chosen = chosen_columns(design, at)
    names, columns = list(chosen), [given_values(design, name, values) for name, values in chosen.items()]
    if np.prod([float(len(column)) for column in columns]) > MAX_POINTS:
        raise KaikiError("at= gives more than the limit of {limit} combinations.", limit=MAX_POINTS)
    singles = ([column[place : place + 1] for place in range(len(column))] for column in columns)
    return [dict(zip(names, point, strict=True)) for point in product(*singles)]


def chosen_columns(design: Design, at: Mapping[str, object] | None) -> dict[str, object]:
    """The argument `at=`, by the model's own names."""
    if not isinstance(at, Mapping | None):
        raise KaikiError(
            "at= takes columns and their values, such as {example}.", example='{"age": [30, 50]}'
        )
    return {model_column(design, name): values for name, values in (at or {}).items()}


def model_columns(design: Design, names: object) -> list[str]:
    """The columns that an argument such as `by=` names: none, one or several."""
    given = () if names is None else names if isinstance(names, list | tuple) else [names]
    return list(dict.fromkeys(model_column(design, name) for name in given))


def model_column(design: Design, name: object) -> str:
    """A column of the model, named as it is or by a variable that is made of it alone, as `factor(dose)`."""
    if (found := ColumnNames(design.kinds).find(str(name))) is not None:
        return found
    for variable in design.variables:
        if variable.label == name and len(variable.columns) == 1:
            return variable.columns[0]
    raise KaikiError(
        '"{name}" is not among the model\'s predictors, which are: {columns}.',
        name=str(name),
        columns=list(design.kinds),
    )


def shown_values(values: Column) -> list[Any]:
    """A column as a table of results shows it. Times are named."""
    named = as_factor(values) if isinstance(values, Days) else values
    if isinstance(named, Coded):
        labels = [*named.labels.tolist(), None]
        return [labels[code] for code in named.codes.tolist()]
    own = np.asarray(exact(named))
    # A float32 shows the fewest digits that tell it from its neighbours.
    return list((own.astype(str).astype(float) if own.dtype.char in "ef" else own).tolist())


def held_at(design: Design, frame: Frame, point: Mapping[str, Column]) -> Frame:
    """The frame with one value throughout each of some columns."""
    first = np.zeros(len(frame), np.intp)
    return (
        with_values(design, frame, {name: value[first] for name, value in point.items()}) if point else frame
    )


def with_values(
    design: Design, frame: Frame, changes: Mapping[str, Column], hold_factors: bool = False
) -> Frame:
    """The frame with some columns changed, and all that depends on them computed again."""
    table = with_columns(design, frame.table, changes)
    values = [
        old
        if changes.keys().isdisjoint(variable.columns) or (hold_factors and variable.levels)
        else variable_values(variable, table, design.learned)
        for variable, old in zip(design.variables, frame.values, strict=True)
    ]
    return replace(frame, table=table, values=values, offset=offset_of(design, table), memo=None)


def with_columns(design: Design, table: Table, changes: Mapping[str, Column]) -> Table:
    """The table with some columns set, each in the form that the model was fitted on."""
    # A bare number in place of a date is the model's own count of days, however large.
    counts = {
        n: c.view(Days) for n, c in changes.items() if design.kinds[n] == "date" and type(c) is np.ndarray
    }
    table = table.replace({**changes, **counts})
    return table.replace({name: as_fitted(design, table, name) for name in changes})


def given_values(design: Design, column: str, values: object) -> Column:
    """The values that a user has chosen for a column."""
    given = column_from_values(column, list(values) if isinstance(values, range | set) else values)
    own = as_fitted(design, Table({column: given}, range(len(given)), locate_by_position), column)
    if not len(own) or ((own.codes < 0) if isinstance(own, Coded) else ~np.isfinite(own)).any():
        raise KaikiError("at= needs one or more values for {column}, none of them missing.", column=column)
    return own


def focals_of(rows: Rows, columns: list[str]) -> list[Focal]:
    """A 0/1 column, and a number that enters only by steps, are categorical too."""
    design, users = rows.recipe.design, users_of(rows.recipe.design, columns)
    focals: list[Focal] = []
    for column, focal in described(rows, columns).items():
        if isinstance(focal, CategoricalFocal):
            focals.append(focal)
        elif focal.pair == (0, 1):
            focals.append(CategoricalFocal(column, ["0", "1"], np.array([0.0, 1.0])))
        else:
            focals += steps_of(design, column, users[column]) or [focal]
    return focals


def described(rows: Rows, columns: list[str]) -> dict[str, Focal]:
    """Each column as the levels that it has, or as a number. One pass."""
    design, users = rows.recipe.design, users_of(rows.recipe.design, columns)
    categorical = {
        column
        for column, places in users.items()
        if design.kinds[column] in ("text", "boolean")
        or levels_key(column) in design.learned
        or any(is_factor_of_column(design.variables[p]) for p in places)
    }
    found = rows.sum(partial(_describe, columns, categorical, design.learned))
    focals: dict[str, Focal] = {}
    for column in columns:
        if column in categorical:
            seen, missing = found[column]
            focal = _levels_of(design, column, seen.present(), [design.variables[p] for p in users[column]])
            focals[column] = _with_missing(focal) if missing else focal
        else:
            moments, some = found.get(column, _ALWAYS_MISSING)
            pair = tuple(sorted(set(some))) if len(set(some)) == 2 else ()
            sd = moments.sd if moments.sd > 0 else 1.0
            focals[column] = NumericFocal(column, sd, min(some), moments.mean, pair)
    return focals


def users_of(design: Design, columns: list[str]) -> dict[str, list[int]]:
    """The places of the variables that are made from each column."""
    return {column: design.variables_by_column.get(column, []) for column in columns}


def steps_of(design: Design, column: str, users: list[int]) -> list[CategoricalFocal]:
    """The factors that are cut from a number, if it enters in no other way."""
    levels = {place: design.variables[place].levels for place in users}
    steps = [CategoricalFocal(column, own.names, None, place) for place, own in levels.items() if own]
    return steps if len(steps) == len(users) else []


def _with_missing(focal: CategoricalFocal) -> CategoricalFocal:
    """A formula with is.na() gives the rows without a value a mean of their own."""
    values = focal.values[np.arange(len(focal.names) + 1) % len(focal.names)]
    if not isinstance(values, Coded):
        return focal
    values.codes[-1] = -1
    return replace(focal, names=[*focal.names, "NA"], values=values)


def is_factor_of_column(variable: Variable) -> bool:
    """Whether it does no more than make a factor of one column."""
    return bool(variable.levels) and plain_column(variable.node) is not None


def _describe(columns: list[str], categorical: set[str], learned: Learned, frame: Frame) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for column in columns:
        if column in categorical:
            factor = as_factor(evaluate(Name(column), frame.table.columns, learned))
            found[column] = Frequencies.of(factor, None), int(gaps(factor).sum())
            continue
        values, repeats = numbers(frame.table.columns[column]), frame.frequency
        if not all_finite(values):  # a formula with is.na() keeps such rows
            known = ~np.isnan(values)
            values, repeats = values[known], None if repeats is None else repeats[known]
        if len(values):
            low, high = values[values.argmin()], values[values.argmax()]
            # The two ends, and a value between them if there is one.
            some = [low, high, values[((low < values) & (values < high)).argmax()]]
            found[column] = Moments.of(values, repeats), list(map(float, some))
    return found


def _levels_of(design: Design, column: str, seen: Frequencies, variables: list[Variable]) -> CategoricalFocal:
    """A column's own values, in the order of the factor that is made from it."""
    levels = Levels(seen.labels)
    values = as_fitted(
        design,
        Table({column: levels.as_column().of_origin("factor")}, range(len(levels)), locate_by_position),
        column,
    )
    names, order = levels.names, np.arange(len(levels))
    if factor := next(filter(is_factor_of_column, variables), None):
        codes = variable_values(
            factor, Table({column: values}, range(len(levels)), locate_by_position), design.learned
        )
        assert factor.levels
        order = np.unique(codes, return_index=True)[1]
        names = [factor.levels.names[code] for code in codes.tolist()]
    return CategoricalFocal(column, [names[place] for place in order], values[order])
