"""Matching what a call names to the columns that the data has."""

from collections.abc import Sequence
from typing import Any

from kaiki.data.inputs import open_source
from kaiki.data.source import Source
from kaiki.design.frames import Roles
from kaiki.errors import KaikiError
from kaiki.formula.names import ColumnNames
from kaiki.formula.terms import Formula, bind_formula
from kaiki.notes import Note


class Binder:
    """Matches a formula and the other column arguments to the data's names, once those are known."""

    def __init__(self, text: str, roles: Roles) -> None:
        self.text, self.roles = text, roles
        self.notes: list[Note] = []
        self.formula: Formula

    def open(self, data: Any) -> Source:
        """The columns of `data` that the fit needs."""
        return open_source(data, self)

    def __call__(self, names: list[str], unlisted: Sequence[str] = ()) -> list[str]:
        unlisted = [name for name in unlisted if name not in names]
        names = [*names, *unlisted]
        if self.roles.columns:
            if not all(isinstance(name, str) for name in self.roles.columns):
                raise KaikiError("weights=, frequency= and cluster= each take the name of a column.")
            columns = ColumnNames(names)
            wanted = (self.roles.weights, self.roles.frequency, self.roles.cluster)
            self.roles = Roles(*(None if name is None else columns.require(name) for name in wanted))
            self.notes = list(columns.notes.values())
        formula = self.formula = bind_formula(self.text, names, [*self.roles.columns, *unlisted])
        return list(
            dict.fromkeys([*formula.response_columns, *formula.predictor_columns, *self.roles.columns])
        )
