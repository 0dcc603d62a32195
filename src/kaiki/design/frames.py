"""A block of rows with the formula's variables evaluated and its factors coded."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kaiki.data.sums import least, product
from kaiki.data.table import Array, Coded, Table
from kaiki.data.whole import is_rounded
from kaiki.design.complete_cases import CompleteCases, all_finite, finite_numbers, undefined
from kaiki.design.conform import as_fitted
from kaiki.design.design import Design, Variable
from kaiki.design.groupings import grouping_columns
from kaiki.design.levels import UNSEEN, Levels
from kaiki.design.panel import Panel
from kaiki.design.response import raw_response
from kaiki.errors import KaikiError
from kaiki.formula.evaluate import Learned, blaming, evaluate
from kaiki.formula.names import nearest
from kaiki.formula.syntax import Name, Node, label, plain_column
from kaiki.formula.values import BasisColumns, as_factor, column_of_numbers, numbers
from kaiki.messages import Message

_NO_RESPONSE = np.empty(0)


@dataclass(slots=True)
class Frame:
    """The rows of a block that take part.

    `values` has, for each variable, a factor's codes or a list of numeric columns. `prior` is the
    prior weight times the trials, and `weight` is that times the frequency. None means all ones.
    """

    table: Table
    values: list[Any]
    offset: Array | None
    y: Array = field(default_factory=lambda: _NO_RESPONSE)
    prior: Array | None = None
    trials: Array | None = None
    frequency: Array | None = None
    weight: Array | None = None
    #: Keeps what is built from a small frame, which is visited many times.
    memo: dict[Any, Any] | None = None
    #: The rows' codes in each grouping, negative for an unknown group. With none, no group has an effect.
    groups: Sequence[Array] = ()
    #: The separating directions that were last applied, and each row's sign under them.
    separated: tuple[object, Array] | None = field(default=None, init=False)
    #: The numeric variables as one view of the user's data. A changed copy of the frame has none.
    panel: Panel | None = field(default=None, init=False)

    def __len__(self) -> int:
        return len(self.table)

    def with_variable(self, place: int, value: Any) -> "Frame":
        """With other `values` of one variable."""
        values, weights = list(self.values), (self.prior, self.trials, self.frequency, self.weight)
        values[place] = value
        frame = Frame(self.table, values, self.offset, self.y, *weights, groups=self.groups)
        frame.panel = self.panel if self.panel and place not in self.panel.variables else None
        return frame


@dataclass(frozen=True)
class Roles:
    """The columns that are not in the formula."""

    weights: str | None = None
    frequency: str | None = None
    cluster: str | None = None
    second_cluster: str | None = None
    time: str | None = None
    folds: str | None = None

    @property
    def clusters(self) -> list[str]:
        return [name for name in (self.cluster, self.second_cluster) if name is not None]

    @property
    def columns(self) -> list[str]:
        return [
            name
            for name in (self.weights, self.frequency, *self.clusters, self.time, self.folds)
            if name is not None
        ]

    def numbers(self, table: Table) -> tuple[Array | None, Array | None]:
        """The prior weights and the frequencies."""
        weights, frequency = (
            None if name is None else numbers(table.columns[name]) for name in (self.weights, self.frequency)
        )
        return weights, frequency


@dataclass(frozen=True, eq=False)
class Recipe:
    """Makes frames from the rows that a model is fitted on. `outcomes` are the response's categories."""

    design: Design
    cases: CompleteCases
    roles: Roles
    outcomes: Levels | None
    #: The designs of the formulas after the first.
    sides: tuple[Design, ...] = ()

    @property
    def designs(self) -> tuple[Design, ...]:
        return (self.design, *self.sides)

    def frame(self, table: Table) -> Frame | None:
        """None if no row takes part."""
        design = self.design
        table, _ = self.cases.apply(table, design.learned)
        groups = [own.codes(table, design.learned) for own in design.groupings] if len(table) else []
        if design.absorbs and any(codes.min() < 0 for codes in groups):
            kept = np.flatnonzero(np.logical_and.reduce([codes >= 0 for codes in groups]))
            table, groups = table.take(kept), [codes[kept] for codes in groups]
        if not len(table):
            return None
        assert design.response
        y, trials = raw_response(design.response, table, design.learned, self.outcomes is not None)
        if isinstance(y, Coded):
            y = self.outcomes.encode(y).astype(float) if self.outcomes else numbers(y)
        weights, frequency = self.roles.numbers(table)
        prior = product(weights, trials)
        values = _values(design, table)
        offset, weight = offset_of(design, table), product(prior, frequency)
        return Frame(table, values, offset, y, prior, trials, frequency, weight, groups=groups)


def new_frame(design: Design, table: Table) -> Frame | None:
    """The complete rows of new data, coded as the model's own were; None if there are none."""
    return complete_frame(design, conformed(design, table))


def conformed(design: Design, table: Table) -> Table:
    """New data with each of a model's columns in the kind and the form that it was fitted on."""
    return table.replace({name: as_fitted(design, table, name) for name in design.kinds})


def complete_frame(design: Design, table: Table) -> Frame | None:
    """`new_frame` of data that has been conformed."""
    table, _ = design.cases.apply(table, design.learned)
    groupings = design.groupings
    if groupings and not table.columns.keys() >= set(grouping_columns(groupings)):
        groupings = ()
    if groupings:
        table, _ = design.group_cases.apply(table, design.learned)
    if not len(table):
        return None
    values = _values(design, table)
    groups = [own.codes(table, design.learned) for own in groupings]
    return Frame(table, values, offset_of(design, table), groups=groups)


def offset_of(design: Design, table: Table) -> Array | None:
    """The sum of the offsets."""
    total = None
    for node in design.offsets:
        values = finite_numbers(node, table, design.learned)
        total = values if total is None else total + values
    return total


def offset_in(design: Design, frame: Frame) -> Array | None:
    """The offset of any of a model's formulas."""
    if not design.is_side:
        return frame.offset
    pairs = zip(design.variables, frame.values, strict=True)
    own = [values[0] for variable, values in pairs if variable.node in design.offsets]
    return np.sum(own, axis=0, dtype=float) if own else None


def _values(design: Design, table: Table) -> list[Any]:
    """Plain numbers are by far the commonest, and with thousands of columns a call for each would show."""
    return [
        [own]
        if name and type(own := table.columns[name]) is np.ndarray
        else variable_values(v, table, design.learned)
        for name, v in zip(design.plain_numbers, design.variables, strict=True)
    ]


def variable_values(variable: Variable, table: Table, learned: Learned) -> Any:
    """A factor's codes, or a list of numeric columns."""
    if not variable.levels and isinstance(node := variable.node, Name):
        column = table.columns[node.name]
        return [numbers(column) if isinstance(column, Coded) else column]
    if not variable.levels:
        value = checked_value(variable.node, table, learned)
        with blaming(variable.node):
            return value if isinstance(value, list) else [column_of_numbers(value)]
    factor = factor_value(variable.node, table, learned)
    codes = variable.levels.encode(factor)
    if least(codes) == UNSEEN:
        raise _unseen(variable.node, variable.levels, factor, table, int(codes.argmin()))
    return codes


def factor_value(node: Node, table: Table, learned: Learned) -> Coded:
    """A factor's categories."""
    value = checked_value(node, table, learned)
    return value if isinstance(value, Coded) else as_factor(value[0])


def checked_value(node: Node, table: Table, learned: Learned) -> Coded | list[Array]:
    """A variable's categories or numeric columns, refused where a complete row gets no finite value."""
    value = evaluate(node, table.columns, learned)
    if isinstance(node, Name) and isinstance(value, Coded | np.ndarray):
        return value if isinstance(value, Coded) else [value]
    if isinstance(value, Coded):
        if np.minimum.reduce(value.codes) < 0:
            raise undefined(node, table, value.codes < 0)
        return value
    with blaming(node):
        columns = value.columns if isinstance(value, BasisColumns) else [column_of_numbers(value)]
    for column in columns:
        if not all_finite(column):
            raise undefined(node, table, ~np.isfinite(column))
    return columns


def _unseen(node: Node, levels: Levels, factor: Coded, table: Table, row: int) -> KaikiError:
    value = Levels(factor.labels).names[factor.codes[row]]
    facts = {"name": label(node), "value": value, "row": table.locate(row)}
    if levels.open_baseline:
        return KaikiError(
            '{name} is "{value}" in {row}, which has no coefficient. Those that have one are: {levels}. '
            "Name the baseline in reference= of Model.from_coefficients(model.formula, model.coef, ...).",
            levels=levels.names[1:],
            **facts,
        )
    if is_rounded(factor.labels[factor.codes[row]]):
        return KaikiError(
            "{name} is the float {value} in {row}, which has lost its last digits. "
            "Keep the column as integers or text.",
            **facts,
        )
    if len(levels) < 1000 and (close := nearest(value, levels.names)):
        problem = Message(
            '{name} is "{value}" in {row}, a level that the model has not seen. Did you mean "{level}"?',
            level=close,
            **facts,
        )
    else:
        problem = Message(
            '{name} is "{value}" in {row}, a level that the model has not seen. It knows: {levels}.',
            levels=levels.names,
            **facts,
        )
    column = plain_column(node)
    return KaikiError(
        '{problem} To go on, pass unseen="nan" or "average", or fit with lump({name}) in the formula.',
        problem=problem,
        name=node.text if column is None else Name(column).text,
    )
