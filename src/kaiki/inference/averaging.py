"""Averages over a balanced grid, as linear functions of the coefficients."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from kaiki.data.sums import add
from kaiki.data.table import Array
from kaiki.design.design import Design
from kaiki.design.layout import Layout
from kaiki.design.rows import block_rows
from kaiki.estimation.records import Columns, Equation, Estimates
from kaiki.formula.syntax import columns_in
from kaiki.inference.balanced_grid import BalancedGrid, GridCells
from kaiki.inference.delta import Total, total_of_means, with_errors
from kaiki.inference.groups import RowGroups


@dataclass(frozen=True, eq=False)
class Linearized:
    """g′b + c for the centred coefficients b, by [mean, row]. It is exact if `is_linear`, else a tangent."""

    gradients: Array
    constants: Array
    is_linear: bool

    def differences(self, later: Array, earlier: Array) -> "Linearized":
        """Between rows. What differs only by rounding is the same, or it might seem not to be estimable."""
        first = self.gradients[:, earlier]
        gradients = self.gradients[:, later] - first
        gradients[np.abs(gradients) < 1e-13 * np.abs(first)] = 0
        return Linearized(gradients, self.constants[:, later] - self.constants[:, earlier], self.is_linear)

    @property
    def flat(self) -> Array:
        """The gradients, the rows varying faster than the means."""
        return self.gradients.reshape(self.constants.size, -1)

    def estimate(self, model: Estimates) -> tuple[Array, Array]:
        """The values and their errors, in the order of `flat`."""
        equation, gradients = model.equation, self.flat
        # A row of X holds the rounding errors of the means that it is made from.
        slack = equation.undetermined.noise if equation.undetermined and self.is_linear else 0.0
        values, errors = with_errors(
            model, gradients @ equation.centred + self.constants.ravel(), gradients, slack
        )
        if equation.limits and self.is_linear:
            lost = np.isnan(values)
            values[lost] = _limits(equation, gradients[lost])
        return values, errors


@dataclass(frozen=True, eq=False)
class GridMargins:
    """A row for each combination of the `members` within each of the `groups`, the first varying fastest.

    Each is an average over the other columns of the grid.
    """

    grid: BalancedGrid
    members: list[str]
    groups: list[str]

    @property
    def named(self) -> list[str]:
        return [*self.members, *self.groups]

    @cached_property
    def cells(self) -> GridCells:
        cells = self.grid.cells(self.named, self.named)
        return cells.rows(np.argsort(self.grid.keys(cells, self.named)))

    def __len__(self) -> int:
        return len(self.cells.weights)

    def labels(self, columns: Sequence[str], rows: Array) -> Columns:
        """The values of some columns in some rows."""
        axes, places = self.grid.axes, self.cells.places
        return {name: [axes[name].labels[place] for place in places[name][rows].tolist()] for name in columns}

    def names(self, columns: Sequence[str]) -> list[str]:
        """Each row's values in some columns, as text."""
        axes, places = self.grid.axes, self.cells.places
        parts = ([axes[name].names[place] for place in places[name].tolist()] for name in columns)
        return [" ".join(own) for own in zip(*parts, strict=True)]

    def of_predictors(self, equation: Equation) -> Linearized:
        """Each linear predictor. They must all have the first formula."""
        design, parts = equation.design, equation.predictors.parts
        rows = parts[0][0].layout.centred_rows(self._rows_of_x(design))
        gradients = np.zeros((len(parts), len(self), len(equation.centred)))
        for own, (_, span) in zip(gradients, parts, strict=True):
            own[:, span] = rows
        return Linearized(gradients, np.tile(self._offsets(design), (len(parts), 1)), is_linear=True)

    def of_means(self, equation: Equation) -> Linearized:
        """g(average of μ) for each of the likelihood's means, which needs every cell of the grid."""
        grid, link = self.grid, equation.likelihood.mean_link
        cells, groups, rows = self._within(self._varying(grid.axes))
        step = block_rows(equation.designs, len(equation.likelihood.categories))

        def sums(part: slice) -> tuple[Total, Array]:
            frame = grid.frame(cells.rows(part), range(len(grid.design.variables)), offset=True)
            own = RowGroups(groups.codes[part], groups.count)
            is_open = equation.is_undetermined(*equation.etas(frame)) if equation.undetermined else 0
            return total_of_means(equation, frame, own), own.sums(np.broadcast_to(is_open, len(frame)))

        total, open_cells = reduce(
            add, (sums(slice(s, s + step)) for s in range(0, len(cells.weights), step))
        )
        # The weights add up to 1 only to within rounding, and a certain category must stay certain.
        means = total.value / groups.sums(cells.weights)
        linked = np.array([link.link(own) for own in np.where(open_cells > 0, np.nan, means)])
        rates = np.array([np.where(np.isfinite(own), link.derivative(own), np.inf) for own in linked])
        gradients = np.nan_to_num(total.gradient / rates[..., None])
        return Linearized(
            gradients[:, rows], (linked - gradients @ equation.centred)[:, rows], is_linear=False
        )

    def _rows_of_x(self, design: Design) -> Array:
        """Term by term, since each depends on a few columns only. Those with the same columns go together."""
        alike: dict[tuple[str, ...], list[int]] = {}
        for place, term in enumerate(design.terms):
            columns = (column for own in term.variables for column in design.variables[own].columns)
            alike.setdefault(self._varying(columns), []).append(place)
        matrix = np.ones((len(self), design.width))
        for varying, places in alike.items():
            cells, groups, rows = self._within(varying)
            terms = tuple(design.terms[place] for place in places)
            frame = self.grid.frame(cells, {own for term in terms for own in term.variables}, offset=False)
            block = Layout(replace(design, terms=terms, intercept=False)).block(frame)
            spans = np.concatenate(
                [np.arange(design.spans[own].start, design.spans[own].stop) for own in places]
            )
            matrix[:, spans] = groups.column_sums(block, cells.weights)[rows]
        return matrix

    def _offsets(self, design: Design) -> Array:
        cells, groups, rows = self._within(self._varying(columns_in(*design.offsets)))
        offset = self.grid.frame(cells, (), offset=True).offset
        return (
            np.zeros(len(self)) if offset is None else np.asarray(groups.sums(offset * cells.weights)[rows])
        )

    def _varying(self, columns: Iterable[str]) -> tuple[str, ...]:
        grid = self.grid
        return tuple(sorted({own for own in columns if len(grid.axes[own].names) > 1}))

    def _within(self, columns: Sequence[str]) -> tuple[GridCells, RowGroups, Array]:
        """The cells of some columns, grouped by the named ones among them, and the group of each row."""
        cells = self.grid.cells(columns, self.named)
        shared = [column for column in self.named if column in cells.places]
        keys, codes = np.unique(self.grid.keys(cells, shared), return_inverse=True)
        return cells, RowGroups(codes, len(keys)), np.searchsorted(keys, self.grid.keys(self.cells, shared))


def has_one_link(equation: Equation) -> bool:
    """Whether the model has one mean, which is a function of one linear predictor."""
    return len(equation.likelihood.formulas) == 1 and not equation.likelihood.categories


def _limits(equation: Equation, gradients: Array) -> Array:
    """±inf where all the infinite coefficients in a combination pull one way, else NaN."""
    # Centring takes a multiple of the intercept's weight from the others, and this gives it back.
    rows = gradients + (gradients - equation.predictors.centred_rows(gradients))
    columns = list(equation.shown)
    pulls = np.where(rows[:, columns] != 0, rows[:, columns] * equation.estimates[columns], 0).sum(axis=1)
    return np.where(np.isinf(pulls), pulls, np.nan)
