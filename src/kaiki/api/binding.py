"""Matching what a call names to the columns that the data has."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from kaiki.data.inputs import open_source
from kaiki.data.source import InMemory, Source
from kaiki.data.table import Array, Coded, Table, smallest_codes
from kaiki.design.frames import Roles
from kaiki.errors import KaikiError
from kaiki.estimation.spec import Spec
from kaiki.formula.condition import bind_condition
from kaiki.formula.declared import levels_by_column
from kaiki.formula.names import ColumnNames
from kaiki.formula.syntax import Call, Name, Node, columns_in, plain_column, walk
from kaiki.formula.terms import Formula, bind_formula, with_side
from kaiki.formula.values import as_factor, numbers
from kaiki.messages import Message
from kaiki.notes import Note

_CODED_FROM_ROWS = 100_000


class Binder:
    """Matches a formula and the other column arguments to the data's names, once those are known."""

    def __init__(self, spec: Spec, groupings: Sequence[str] = ()) -> None:
        """`groupings` are more columns to read, as factors. They too become the data's own names."""
        self.spec, self.roles, self.levels, self.groupings = spec, spec.roles, spec.levels, groupings
        self.where: Node | None = None
        self.names: list[str] = []
        self.notes: list[Note] = []
        self.formula: Formula
        self._factors: set[str] = set()

    def open(self, data: Any) -> Source:
        """The columns of `data` that the fit needs."""
        source = open_source(data, self, factors=self._factors)
        if weight := source.origin.weight:
            self._weigh_by(weight, source)
        return self._with_coded_groups(source) if isinstance(source, InMemory) else source

    def _with_coded_groups(self, source: InMemory) -> InMemory:
        """Numbers that do nothing but name groups are made codes once, and not in every pass."""
        formula, roles = self.formula, self.roles
        if source.size < _CODED_FROM_ROWS:
            return source
        names = {*roles.clusters, *(node.name for node in formula.group_factors if isinstance(node, Name))}
        computed = columns_in(*(node for node in formula.group_factors if not isinstance(node, Name)))
        names -= {
            *formula.predictor_columns,
            *formula.response_columns,
            *computed,
            *self._chosen_by,
            *self.levels,
        }
        names -= {roles.weights, roles.frequency, *source.origin.codebooks}
        plain = {
            name: own
            for name in names
            if type(own := source.columns[name]) is np.ndarray and own.dtype.kind in "iu"
        }
        return source.replacing({name: _coded(own) for name, own in plain.items()})

    def bound_spec(self) -> Spec:
        """With the data's own names, and the defaults that rest on the formula."""
        spec, formula = self.spec, self.formula
        is_linear_mixed = formula.groups and not formula.absorbs and spec.likelihood.is_least_squares
        # As in fixest, clustered errors beside absorbed effects always have (n - 1)/(n - k).
        kind = "HC1" if formula.absorbs and self.roles.cluster else spec.vcov
        method = spec.method if is_linear_mixed else None
        bound: dict[str, Any] = {"roles": self.roles, "levels": self.levels, "vcov": kind, "method": method}
        return (
            spec if all(getattr(spec, name) is own for name, own in bound.items()) else replace(spec, **bound)
        )

    def __call__(self, names: list[str], unlisted: Sequence[str] = ()) -> list[str]:
        unlisted = [name for name in unlisted if name not in names]
        names = self.names = [*names, *unlisted]
        if self.roles.columns:
            if not all(isinstance(name, str) for name in self.roles.columns):
                raise KaikiError("weights=, frequency=, cluster= and time= each take the name of a column.")
            columns = ColumnNames(names)
            self.roles = Roles(
                *(None if name is None else columns.require(name) for name in vars(self.roles).values())
            )
            self.notes = list(columns.notes.values())
        if self.spec.where is not None or self.groupings:
            columns = ColumnNames(names)
            self.where = None if self.spec.where is None else bind_condition(self.spec.where, columns)
            self.groupings = [columns.require(name) for name in self.groupings]
            self.notes += columns.notes.values()
        likelihood, reserved = self.spec.likelihood, [*self.roles.columns, *unlisted]
        formula = bind_formula(self.spec.formula, names, reserved)
        for text in likelihood.side_formulas:
            formula = with_side(formula, text, names, reserved)
        # As in R, a model whose intercept stands for a threshold cannot do without it.
        self.formula = replace(formula, intercept=True) if likelihood.intercept_name is not None else formula
        if self.levels:
            self.levels = levels_by_column(self.levels, names)
        self._factors.update(_as_written(formula, self.roles))
        used = self._columns()
        if self.where or self.groupings:
            self._factors.update(set(self.groupings) - {*used, *self._chosen_by})
            return list(dict.fromkeys([*used, *self._chosen_by, *self.groupings]))
        return used

    @property
    def _chosen_by(self) -> list[str]:
        return columns_in(self.where) if self.where else []

    def _columns(self) -> list[str]:
        return list(dict.fromkeys([*self.formula.columns, *self.roles.columns]))

    def _weigh_by(self, column: str, source: Source) -> None:
        """Apply a file's own weights, unless the call has another use for the column or for the option."""
        fractional = source.sum(partial(_has_fractions, column), 1 << 18)
        option = "weights" if fractional else "frequency"
        if column in self._columns() or getattr(self.roles, option):
            values = {"column": column, "option": option}
            message = Message("WEIGHT BY was not applied, as the call has {column} or {option}=.", **values)
            self.notes.append(Note("weight_by", message))
            return
        self.roles = replace(self.roles, **{option: column})
        if fractional:
            message = Message(
                "The file's WEIGHT BY has fractions, so {column} was taken as weights=. The estimates are "
                'those of SPSS, but the standard errors are not. For sampling weights, add vcov="HC1".',
                column=column,
            )
        else:
            message = Message(
                "The file's WEIGHT BY was applied: each row counts {column} times.", column=column
            )
        self.notes.append(Note("weight_by", message, warning=bool(fractional)))


def _coded(values: Array) -> Coded:
    factor = as_factor(values)
    return replace(factor, codes=smallest_codes(factor.codes, len(factor.labels)))


def _has_fractions(column: str, table: Table) -> int:
    return int((numbers(table.columns[column]) % 1 > 0).any())


def _as_written(formula: Formula, roles: Roles) -> set[str]:
    """The columns of factor(), of groups and of cluster=, but for those that are also used as they are."""
    nodes = [node for node in (formula.response, *formula.variables) if node]
    inner = (part for node in nodes if not isinstance(node, Name) for part in walk(node))
    factors = {plain_column(part) for part in inner if isinstance(part, Call)} | set(roles.clusters)
    factors |= set(map(plain_column, formula.group_factors))
    bare = {node.name for node in nodes if isinstance(node, Name)} | {roles.weights, roles.frequency}
    return {name for name in factors - bare if name is not None}
