"""Effect displays of a model without its rows: curves over the saved ranges, or over given values."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from kaiki.data.table import Array, label_text
from kaiki.diagnostics.effect_displays import (
    MOST_CURVES,
    MOST_PANELS,
    Curve,
    chosen_covariates,
    columns_by_term,
    strongest,
)
from kaiki.diagnostics.level_order import natural_order
from kaiki.errors import KaikiError
from kaiki.estimation.records import Estimates
from kaiki.formula.evaluate import evaluate
from kaiki.formula.syntax import columns_in
from kaiki.formula.values import Unusable, numbers
from kaiki.inference.grid import (
    CategoricalFocal,
    chosen_columns,
    given_values,
    is_factor_of_column,
    shown_values,
)
from kaiki.inference.reference_grid import Covariate, ReferenceGrid

_GRID = 101
_ANY_RANGE = 0.0, 10.0
#: Between these values of η, a probability runs through nearly all of its range.
_S_CURVE = np.array([-5.0, 5.0])


class EquationPanel(NamedTuple):
    """A curve for each category, or else for each level of the `moderator`."""

    covariate: Covariate
    grid: Array
    moderator: Covariate | None
    curves: list[Curve]


class EquationDisplays:
    """In `at`, one value holds a column, and more give its range or its levels.

    Else a number is held at the middle of its range, an exposure at 1, and a factor at its baseline.
    """

    def __init__(
        self, model: Estimates, terms: str | Sequence[str] | None, at: Mapping[str, object] | None
    ) -> None:
        self.model, chosen = model.without_groups, chosen_columns(model.design, at)
        self._terms = columns_by_term(model.equation)
        self.covariates: dict[str, Covariate] = {}
        self.held: dict[str, float] = {}
        self._grids: dict[str, Array] = {}
        #: The numbers whose range is only a guess.
        self.guessed: list[str] = []
        for name in model.design.kinds:
            self._add(name, chosen.get(name))
        varying = {name for name, grid in self._grids.items() if len(grid) > 1}
        shown = chosen_covariates(model, terms) or strongest(model, MOST_PANELS, among=varying)
        if not shown:
            raise KaikiError("No column varies, so there is no curve to draw. Give one two values with at=.")
        self._reference = ReferenceGrid(self.model, self.covariates, self.held)
        self.panels = [self._panel(self.covariates[name]) for name in shown]

    def _add(self, name: str, given: object) -> None:
        design, kind = self.model.design, self.model.design.kinds[name]
        factor = next((v for v in design.variables if v.columns == [name] and is_factor_of_column(v)), None)
        if factor or kind in ("text", "boolean"):
            if given is None and factor and factor.levels:
                given = factor.levels.labels[int(factor.levels.open_baseline) :].tolist()
            elif given is None and kind == "boolean":
                given = [False, True]
            values = given_values(design, name, self._required(name, given))
            names = list(map(label_text, shown_values(values)))
            order = natural_order(names)
            levels = CategoricalFocal(name, [names[place] for place in order], values[order])
            self.covariates[name], self._grids[name] = Covariate(name, levels), np.arange(float(len(names)))
            self.held[name] = float(order.argmin())
            return
        self.covariates[name] = Covariate(name, None, design.form(name) if kind == "date" else None)
        if given is not None or kind == "date":
            ends = np.asarray(numbers(given_values(design, name, self._required(name, given))), float)
            grid = np.unique(np.linspace(ends.min(), ends.max(), _GRID))
        else:
            grid = self._usual_grid(name)
        grid = self._defined(name, grid)
        self._grids[name], self.held[name] = grid, float(grid[len(grid) // 2])

    def _required(self, name: str, given: object) -> object:
        if given is None:
            raise KaikiError("The model does not know the values of {name}. Give them with at=.", name=name)
        return given

    def _usual_grid(self, name: str) -> Array:
        model = self.model
        if model.ranges and name in model.ranges.limits:
            return np.linspace(*model.ranges.limits[name], _GRID)
        if not any(name in term for term in self._terms):
            return np.ones(1)
        self.guessed.append(name)
        *first, slope = model.equation.estimates
        if model.likelihood.models_events and model.names[model.design.intercept :] == [name] and slope:
            low, high = sorted(((_S_CURVE - sum(first)) / slope).tolist())
            return np.linspace(float(low), float(high), _GRID)
        return np.linspace(*_ANY_RANGE, _GRID)

    def _defined(self, name: str, grid: Array) -> Array:
        """A saved range was rounded outward, and may have come to reach where log(x) has no value."""
        design, kept = self.model.design, np.ones(len(grid), bool)
        for node in (node for node in design.nodes if columns_in(node) == [name]):
            with suppress(Unusable, TypeError, ValueError):
                values: Any = evaluate(node, {name: self.covariates[name].decode(grid)}, design.learned)
                kept &= np.isfinite(np.atleast_2d(values)).all(axis=0)
        return grid[kept] if kept.any() else grid

    def _panel(self, covariate: Covariate) -> EquationPanel:
        grid, moderator = self._grids[covariate.name], self._moderator(covariate)
        curves = []
        for value in self._grids[moderator.name] if moderator else [np.nan]:
            varied = {covariate.name: grid} | ({moderator.name: np.array(value)} if moderator else {})
            curves += [Curve(*own, k, value) for k, own in enumerate(self._fields(varied, len(grid)))]  # type: ignore[call-arg]
        return EquationPanel(covariate, grid, moderator, curves)

    def _fields(self, varied: dict[str, Array], size: int) -> Array:
        """By [category, mean or limit, row]. A combination that the data never had is left out."""
        if self.model.covariance is None:
            means = self._reference.means(varied, size)
            return np.stack([means, means * np.nan, means * np.nan], axis=1)
        found = self._reference.intervals(varied, size)
        fields = np.array([found.estimate, found.conf_low, found.conf_high])
        if found.is_estimable.any():
            fields[:, ~found.is_estimable] = np.nan
        return fields.swapaxes(0, 1)

    def _moderator(self, covariate: Covariate) -> Covariate | None:
        """The first factor of a few levels that interacts with this column."""
        if self.model.likelihood.models_categories:
            return None
        others = (self.covariates[c] for term in self._terms if covariate.name in term for c in term)
        few = (own for own in others if own.levels and 1 < len(own.levels.names) <= MOST_CURVES)
        return next((own for own in few if own is not covariate), None)
