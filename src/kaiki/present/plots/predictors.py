"""The data's columns as the axes of a plot, and the model's predictions along them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kaiki.data.source import InMemory, Origin
from kaiki.data.table import Array, Column, Sliceable
from kaiki.data.times import DURATION, on_clock
from kaiki.design.design import Design
from kaiki.design.levels import Levels
from kaiki.estimation.records import Estimates, Regression
from kaiki.formula.syntax import Call, columns_in, walk
from kaiki.formula.values import as_factor, numbers
from kaiki.inference.grid import CategoricalFocal, focals_of
from kaiki.inference.new_rows import NewRows
from kaiki.inference.prediction import predict, predict_interval
from kaiki.present import numerals


@dataclass(frozen=True, eq=False)
class Predictor:
    """A column of the data as numbers: its own, or each row's place among its `settings`."""

    name: str
    settings: CategoricalFocal | None = None
    clock: str | None = None
    is_logged: bool = False

    @property
    def is_date(self) -> bool:
        return self.clock not in (None, DURATION)

    @cached_property
    def _levels(self) -> Levels:
        assert self.settings
        factor = as_factor(self.settings.values)
        return Levels(factor.labels[factor.codes[factor.codes >= 0]])

    def encode(self, column: Column) -> Array:
        """The column as numbers."""
        if self.settings is None:
            return np.asarray(numbers(column))
        places = self._levels.encode(as_factor(column))
        missing = len(self._levels) if len(self.settings.names) > len(self._levels) else np.nan
        return np.where(places == -1, missing, np.where(places < 0, np.nan, places))

    def decode(self, values: Array) -> Column:
        """The column that those numbers stand for."""
        if self.settings is None:
            return on_clock(values, self.clock) if self.clock else values
        column: Column = self.settings.values[values.astype(np.intp)]
        return column

    def typical(self, values: Array, repeats: Array) -> float:
        """The commonest level, or the median."""
        if not (known := ~np.isnan(values)).any():
            return np.nan if self.settings is None else 0.0
        if self.settings is None:
            return float(np.quantile(values[known], 0.5, weights=repeats[known], method="inverted_cdf"))
        return float(np.bincount(values[known].astype(np.intp), repeats[known], 1).argmax())

    def show(self, value: float) -> str:
        """One value as the user knows it."""
        if self.settings:
            return self.settings.names[int(value)]
        if self.is_date:
            return str(as_factor(self.decode(np.array([value]))).labels[0]).replace("T", " ")
        return numerals.short(value)


def predictors_of(regression: Regression) -> dict[str, Predictor]:
    """Each column that a prediction needs, in the formula's order."""
    design = regression.estimates.design
    logged = {
        column
        for variable in design.variables
        for node in walk(variable.node)
        if isinstance(node, Call) and node.function.startswith("log")
        for column in columns_in(node)
    }
    in_factors = {column for variable in design.variables if variable.levels for column in variable.columns}
    maybe = [name for name, kind in design.kinds.items() if name in in_factors or kind in ("text", "boolean")]
    changes = focals_of(regression.rows, maybe) if maybe else []
    settings = {c.column: c for c in changes if isinstance(c, CategoricalFocal) and c.variable is None}
    return {
        name: Predictor(
            name, settings.get(name), design.form(name) if kind == "date" else None, name in logged
        )
        for name, kind in design.kinds.items()
    }


def columns_by_term(design: Design) -> list[list[str]]:
    """The data's columns that each term is made from."""
    return [columns_in(*(design.variables[place].node for place in term.variables)) for term in design.terms]


def strongest(model: Estimates, most: int) -> list[str]:
    """The columns that have an estimate, or the `most` whose terms have the largest Σ(z² - 1)."""
    design, estimates = model.design, model.equation.estimates
    excess = np.where(
        np.isinf(estimates), np.inf, np.nan_to_num((estimates / model.standard_errors) ** 2 - 1)
    )
    strength: dict[str, float] = {}
    for columns, span in zip(columns_by_term(design), design.spans, strict=True):
        if not np.isnan(estimates[span]).all():
            strength |= {column: strength.get(column, 0.0) + excess[span].sum() for column in columns}
    chosen = set(sorted(strength, key=strength.__getitem__, reverse=True)[:most])
    return [column for column in strength if column in chosen] or columns_in(*design.offsets)[:most]


class Profile:
    """Predictions for rows in which some columns vary and the others stay at their `typical` values."""

    def __init__(
        self, model: Estimates, predictors: Mapping[str, Predictor], typical: Mapping[str, float]
    ) -> None:
        self._undetermined = model.equation.undetermined
        # `estimable` tells of the rows that the fit cannot estimate, so a prediction need not warn of them.
        self._model = replace(model, equation=replace(model.equation, undetermined=None))
        self._predictors, self._typical = predictors, typical

    def mean(self, varied: Mapping[str, Array], size: int) -> Array:
        """The fitted mean of each row."""
        return predict(self._model.equation, self._rows(varied, size), "response")

    def interval(self, varied: Mapping[str, Array], size: int) -> Array:
        """The fitted means, and their lower and upper 95% limits."""
        found = predict_interval(self._model, self._rows(varied, size), "confidence", 0.95)
        return np.array([found["estimate"], found["conf_low"], found["conf_high"]])

    def estimable(self, varied: Mapping[str, Array], size: int) -> Array:
        """Whether each row keeps the relations between columns that held in the data."""
        if (direction := self._undetermined) is None:
            return np.ones(size, dtype=bool)
        rows = self._rows(varied, size)
        known = rows.map(
            self._model.equation,
            lambda _, stack, etas: (direction.margins(stack.blocks[0]) == 0) | np.isinf(etas[0]),
            1,
        )
        return np.asarray(known[0] == 1)

    def _rows(self, varied: Mapping[str, Array], size: int) -> NewRows:
        columns: dict[str, Sliceable] = {
            name: predictor.decode(np.full(size, varied.get(name, self._typical[name])))
            for name, predictor in self._predictors.items()
        }
        return NewRows(InMemory(columns, size, Origin()), {name: name for name in columns}, ())
