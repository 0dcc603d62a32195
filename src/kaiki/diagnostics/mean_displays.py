"""Adjusted means and their contrasts, arranged for a plot. The numbers are those of the two tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import NamedTuple

import numpy as np

from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.diagnostics.effect_displays import Curve, few_values, representative_values
from kaiki.diagnostics.level_order import reading_order
from kaiki.diagnostics.row_sample import RowSample
from kaiki.errors import KaikiError
from kaiki.estimation.records import Columns, Regression
from kaiki.formula.values import numbers
from kaiki.inference.balanced_grid import BalancedGrid, balanced_grid, listed
from kaiki.inference.contrasts import contrasts
from kaiki.inference.grid import chosen_columns, model_columns
from kaiki.inference.means import margins_of, means, terms_and_groups
from kaiki.inference.reference_grid import Covariate

_GRID = 100
#: A curve leaves out this share of the rows at each end, where its band would set the scale.
TAIL = 0.01


class MeansRequest(NamedTuple):
    """The arguments that `means` and `contrasts` share."""

    terms: str | Sequence[str] | None
    by: str | Sequence[str] | None
    at: Mapping[str, object] | None
    level: float


@dataclass(frozen=True, eq=False)
class Series:
    """The estimates of one group of `by` and one category. `places` are among the display's `members`.

    Each contrast is against the member in `earlier`.
    """

    group: tuple[str, ...]
    category: str | None
    places: Array
    curve: Curve
    earlier: Array


class _GridDisplay:
    """`members` has each combination of the terms' values in reading order, and `numbers` a number's own.

    A number without `at` takes values from the data: as the term a fine grid, and in `by` a few.
    """

    def __init__(self, regression: Regression, request: MeansRequest, reference: object = None) -> None:
        design = regression.estimates.design
        others = [name for name in design.kinds if name not in model_columns(design, request.by)]
        if request.terms is None and len(others) != 1:
            raise KaikiError("Say what to plot with terms=, from among: {columns}.", columns=others)
        self.terms, self.by = terms_and_groups(design, request.terms or others, request.by)
        self.at = chosen_columns(design, request.at)
        self._is_chosen = set(self.at)
        grid = balanced_grid(regression, self.at)
        self.is_number = len(self.terms) == 1 and self.terms[0] in grid.continuous
        self.is_trimmed, self.median = False, np.nan
        unset = [name for name in (*self.terms, *self.by) if name in grid.continuous and name not in self.at]
        self._take_from_data(
            regression, list(dict.fromkeys([*self.terms * self.is_number, *unset])), reference
        )
        self._grid = grid

    def _take_from_data(self, regression: Regression, names: list[str], reference: object) -> None:
        if not names:
            return
        points = regression.rows.sum(partial(_sample, names, regression.rows.totals.rows))
        repeats, *columns = points.values
        repeats = repeats * (points.sampled if points.sampled.any() else 1)
        for name, column in zip(names, columns, strict=True):
            values, weights = column[~np.isnan(column)], repeats[~np.isnan(column)]
            if not (self.is_number and name in self.terms):
                chosen = representative_values(values, weights)
                is_date = regression.estimates.design.kinds[name] == "date"
                self.at[name] = chosen if is_date or np.isin(values, chosen).all() else _rounded(chosen)
                continue
            low, self.median, high = np.quantile(
                values, [TAIL, 0.5, 1 - TAIL], weights=weights, method="inverted_cdf"
            )
            if name not in self.at:
                low, high = (low, high) if low < high else (values.min(), values.max())
                if isinstance(reference, Real) and np.isfinite(value := float(reference)):
                    low, high = min(low, value), max(high, value)
                codes = few_values(values, weights)
                self.is_trimmed = codes is None and (low, high) != (values.min(), values.max())
                self.at[name] = np.linspace(low, high, _GRID) if codes is None else codes

    def _arrange(self, regression: Regression, at: Mapping[str, object]) -> BalancedGrid:
        """Find the member and the group of each row of the table of means."""
        design = regression.estimates.design
        grid = balanced_grid(regression, at) if at else self._grid
        self._margins = margins = margins_of(grid, self.terms, self.by, at)
        self.columns, self.group_columns = margins.members, margins.groups
        self.members, self._member, firsts = self._combinations(self.columns)
        self._groups, self._group, _ = self._combinations(self.group_columns)
        name = self.terms[0]
        self.covariate = Covariate(name, None, design.form(name) if design.kinds[name] == "date" else None)
        self.numbers: Array | None = None
        if self.is_number:
            self.numbers = np.asarray(numbers(grid.axes[name].values))[margins.cells.places[name][firsts]]
        return grid

    def _combinations(self, columns: list[str]) -> tuple[list[tuple[str, ...]], Array, Array]:
        """Their names in reading order, each row's place among them, and a row for each."""
        grid, places = self._margins.grid, self._margins.cells.places
        ranks = [np.argsort(self._order(grid, name))[places[name]] for name in reversed(columns)]
        keys = np.array([np.zeros(len(self._margins), np.intp), *ranks])
        _, firsts, codes = np.unique(keys, axis=1, return_index=True, return_inverse=True)
        names = [tuple(grid.axes[name].names[places[name][row]] for name in columns) for row in firsts]
        return names, codes.ravel(), firsts

    def _order(self, grid: BalancedGrid, name: str) -> Array:
        axis = grid.axes[name]
        if name in grid.continuous:
            return np.argsort(numbers(axis.values))
        return np.arange(len(axis.names)) if name in self._is_chosen else reading_order(grid.design, axis)

    def _series(
        self, table: Columns, later: Array, earlier: Array, categories: Sequence[str]
    ) -> Iterator[Series]:
        """The table has, for each category, a row for each of the `later` means."""
        fields = np.reshape(
            [table[name] for name in ("estimate", "conf_low", "conf_high")], (3, -1, len(later))
        )
        order = np.lexsort((self._member[earlier], self._member[later], self._group[later]))
        groups = np.split(order, np.flatnonzero(np.diff(self._group[later][order])) + 1)
        for place, category in enumerate(categories or [None]):
            for rows in groups:
                group, curve = self._groups[self._group[later[rows[0]]]], Curve(*fields[:, place, rows])
                yield Series(group, category, self._member[later[rows]], curve, self._member[earlier[rows]])


class MeanDisplay(_GridDisplay):
    """The table of `means`."""

    def __init__(self, regression: Regression, request: MeansRequest) -> None:
        super().__init__(regression, request)
        table, model = means(regression, self.terms, self.by, self.at, request.level), regression.estimates
        self._arrange(regression, self.at)
        rows, categories = np.arange(len(self._member)), model.likelihood.categories and model.outcomes
        self.series = list(self._series(table, rows, rows, categories or ()))


class ContrastDisplay(_GridDisplay):
    """The table of `contrasts`, on the link scale. A number is compared with its median by default.

    `baseline` is the member that all are compared with, if there is one.
    """

    def __init__(
        self, regression: Regression, request: MeansRequest, reference: object, adjust: str | None
    ) -> None:
        super().__init__(regression, request, reference)
        model = regression.estimates
        reference = self.median if reference is None and self.is_number else reference
        is_number = self._grid.continuous.issuperset(self.terms)
        self.adjust = adjust or ("none" if is_number else "tukey" if reference is None else "dunnett")
        table = contrasts(
            regression, self.terms, self.by, self.at, reference, self.adjust, False, request.level
        )
        self.interaction_p_value = float(table.get("interaction_p_value", [np.nan])[0])
        references = {} if reference is None else dict(zip(self.terms, listed(reference), strict=True))
        more = {name: [*listed(self.at[name]), own] for name, own in references.items() if name in self.at}
        grid = self._arrange(regression, self.at | more)
        later, earlier = self._pairs({name: grid.place_of(name, own) for name, own in references.items()})
        against = np.unique(self._member[earlier])
        self.baseline = int(against[0]) if references and len(against) == 1 else None
        is_by_category = model.likelihood.categories and not model.likelihood.is_ordered
        categories = model.outcomes[1:] if is_by_category and model.outcomes else ()
        self.series = list(self._series(table, later, earlier, categories))

    def _pairs(self, references: Mapping[str, int]) -> tuple[Array, Array]:
        """The two means behind each row of the table. A group's means come in a run."""
        rows, places = np.arange(len(self._group)), self._margins.cells.places
        pairs = []
        for own in np.split(rows, np.flatnonzero(np.diff(self._group)) + 1):
            if references or self.adjust == "dunnett":
                is_reference = np.all([places[name][own] == at for name, at in references.items()], axis=0)
                first = int(is_reference.argmax())
                pairs.append([np.delete(own, first), np.full(len(own) - 1, own[first])])
            else:
                pairs.append([own[side] for side in np.tril_indices(len(own), -1)])
        later, earlier = np.hstack(pairs)
        return later, earlier


def _rounded(values: Array) -> Array:
    """To three digits of their spread, since they are named in a legend. None becomes 0, for log()'s sake."""
    sizes = np.minimum(np.ptp(values), 10 * np.abs(values))
    return np.array(
        [
            round(x, 2 - int(np.floor(np.log10(size)))) if size else x
            for x, size in zip(values, sizes, strict=True)
        ]
    )


def _sample(names: list[str], rows: int, frame: Frame) -> RowSample:
    columns = [np.asarray(numbers(frame.table.columns[name]), float) for name in names]
    repeats = np.ones(len(frame)) if frame.frequency is None else frame.frequency
    return RowSample.of(frame, rows, columns, lambda kept: [own[kept] for own in (repeats, *columns)])
