"""Effect displays: for each covariate, the fitted mean along it and the adjusted data around that."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from kaiki.data.table import Array
from kaiki.design.design import Design
from kaiki.design.frames import Frame
from kaiki.diagnostics.row_sample import RowSample
from kaiki.errors import KaikiError
from kaiki.estimation.records import Equation, Estimates, Regression
from kaiki.formula.syntax import Call, columns_in, walk
from kaiki.formula.values import numbers
from kaiki.inference.grid import CategoricalFocal
from kaiki.inference.reference_grid import Covariate, MeanIntervals, ReferenceGrid, covariates_of
from kaiki.likelihoods.likelihood import Likelihood

MOST_PANELS = 12
MOST_CURVES = 6

_GRID = 200
_MOST_BINS = 10
_ROWS_PER_BIN = 10
#: The one panel of a model without covariates.
_EVERY_ROW = Covariate("", CategoricalFocal("", [""], np.zeros(1)))


class Curve(NamedTuple):
    """One category's fitted mean with its limits. `at` is the value that the moderator has along it."""

    mean: Array
    low: Array
    high: Array
    category: int = 0
    at: float = np.nan


@dataclass(frozen=True, eq=False)
class EffectDisplay:
    """One covariate. `x` and `y` belong to the points, and `groups` says which curve each goes with.

    `ticks` names the values of `grid` if they are levels. `shares` has the x and the observed share
    of events in bins of rows.
    """

    covariate: Covariate
    grid: Array
    ticks: list[str] | None
    is_log: bool
    moderator: Covariate | None
    curves: list[Curve]
    x: Array
    y: Array
    groups: Array | None
    shares: Array | None = None


class EffectDisplays:
    """The panels of a fit. `typical` has the value at which each column is held in the others' panels."""

    def __init__(self, regression: Regression) -> None:
        model, self.rows = regression.estimates, regression.rows.totals.rows
        self.covariates, self.likelihood = covariates_of(regression), model.likelihood
        self._terms = _columns_by_term(model.equation)
        self._logged = _logged_columns(model.design)
        shown = [self.covariates[name] for name in _strongest(model, MOST_PANELS)]
        self.points = regression.rows.sum(partial(_points, model.equation, self.covariates, shown, self.rows))
        self._y, self._fitted, self._repeats, *columns = self.points.values
        self._columns = dict(zip(self.covariates, columns, strict=True))
        self._repeats = self._repeats * (self.points.sampled if self.points.sampled.any() else 1)
        self.typical = {n: p.typical(self._columns[n], self._repeats) for n, p in self.covariates.items()}
        self._grid = ReferenceGrid(model, self.covariates, self.typical)
        self.is_binary = self.likelihood.models_events and not self._y @ (1 - self._y)
        self.is_adjusted = len(self.covariates) > 1
        self.panels = [self._panel(covariate) for covariate in shown or [_EVERY_ROW]]
        self._add_shares(regression)

    @cached_property
    def ceiling(self) -> float:
        """The highest point worth showing. A count of 1 against a mean of 0.001 is adjusted sky-high."""
        if not self.is_adjusted or self.likelihood.mean_range != (0, np.inf):
            return np.inf
        usual = [np.quantile(np.nan_to_num(panel.y), 0.98) for panel in self.panels]
        means = [np.nan_to_num(curve.mean).max() for panel in self.panels for curve in panel.curves]
        return float(3 * max(*usual, *means)) or np.inf

    def keys_of(self, panel: EffectDisplay) -> list[int]:
        """Those keys of the points whose extremes a panel shows: the residual, and its own covariate."""
        numeric = [other for other in self.panels if not other.covariate.levels]
        return [0, *(place for place, other in enumerate(numeric, 1) if other is panel)]

    def _panel(self, covariate: Covariate) -> EffectDisplay:
        x = self._columns.get(covariate.name, np.zeros(len(self.points)))
        low, high = np.nanmin(x), np.nanmax(x)
        is_log = covariate.name in self._logged and not covariate.levels and 0 < 30 * low < high
        ticks = covariate.levels.names if covariate.levels else None
        if ticks:
            grid = np.arange(len(ticks), dtype=float)
        elif np.isin(x, (0, 1)).all() and np.ptp(x):
            grid, ticks = np.array([0.0, 1.0]), ["0", "1"]
        else:
            grid = (np.geomspace if is_log else np.linspace)(low, high, _GRID)
        moderator = self._moderator(covariate)
        try:
            curves = self._curves(covariate, grid, moderator)
        except KaikiError:
            # The formula has no value somewhere between those of the data, as 1/x has none at 0.
            grid = np.unique(x)
            curves = self._curves(covariate, grid, moderator)
        own = {covariate.name: np.nan_to_num(x) if covariate.levels else x}
        groups = None
        if moderator and len(np.unique(self._columns[moderator.name])) <= MOST_CURVES:
            own[moderator.name] = np.nan_to_num(self._columns[moderator.name])
            held = self._held_values(moderator)
            groups = np.searchsorted(held, own[moderator.name]) % len(held)
            if ticks is None:
                curves = [_within(curve, grid, x[held[groups] == curve.at]) for curve in curves]
        y = self._moved(own) if self.is_adjusted else self._y
        return EffectDisplay(covariate, grid, ticks, is_log, moderator, curves, x, y, groups)

    def _moved(self, own: dict[str, Array]) -> Array:
        """The points' responses, had all but their `own` covariates been typical."""
        return _adjusted(self.likelihood, self._y, self._fitted, self._grid.means(own, len(self._y))[0])

    def _intervals(self, varied: dict[str, Array], size: int) -> MeanIntervals:
        return self._grid.intervals(varied, size)

    def _moderator(self, covariate: Covariate) -> Covariate | None:
        """The first column that interacts with this one and has few enough levels for a curve each."""
        if covariate.levels and len(covariate.levels.names) > 2 * MOST_CURVES:
            return None
        others = (self.covariates[c] for term in self._terms if covariate.name in term for c in term)
        few = (p for p in others if not p.levels or len(p.levels.names) <= MOST_CURVES)
        return next((p for p in few if p is not covariate), None)

    def _held_values(self, moderator: Covariate) -> Array:
        """Each of its values if they are few, else its 10th, 50th and 90th percentiles."""
        column = self._columns[moderator.name]
        known = ~np.isnan(column)
        if moderator.levels:
            return np.arange(len(moderator.levels.names), dtype=float)
        if len(values := np.unique(column[known])) <= MOST_CURVES:
            return values
        return np.unique(
            np.quantile(column[known], [0.1, 0.5, 0.9], weights=self._repeats[known], method="inverted_cdf")
        )

    def _curves(self, covariate: Covariate, grid: Array, moderator: Covariate | None) -> list[Curve]:
        if moderator is None:
            return self._along({covariate.name: grid}, len(grid))
        return [
            curve._replace(at=value)
            for value in self._held_values(moderator)
            for curve in self._along({covariate.name: grid, moderator.name: value}, len(grid))
        ]

    def _along(self, varied: dict[str, Array], size: int) -> list[Curve]:
        """A curve for each category. A combination that the data never had is left out.

        Where columns are collinear throughout, nearly every one is such. The curve is then that of
        the coefficients that were kept.
        """
        found = self._intervals(varied, size)
        values = np.array([found.estimate, found.conf_low, found.conf_high])
        if found.is_estimable[0].sum() > 1 or (len(varied) > 1 and size < _GRID):
            values[:, ~found.is_estimable] = np.nan
        low, high = self.likelihood.mean_range
        if not self.likelihood.is_least_squares:
            values[:, (values[0] < low) | (values[0] > high + 1e-12)] = np.nan
        means, lows, highs = np.where(np.isfinite(values), values, np.nan)
        return [Curve(means[k], lows[k], highs[k], k) for k in range(len(means))]

    def _add_shares(self, regression: Regression) -> None:
        """Zeros and ones say little to the eye, so all the rows are counted in bins.

        Levels need none: the share of each is what was fitted.
        """
        count = int(np.clip(regression.rows.totals.count // _ROWS_PER_BIN, 2, _MOST_BINS))
        panels = {i: p for i, p in enumerate(self.panels) if p.ticks is None and p.moderator is None}
        panels = {i: p for i, p in panels.items() if not np.isnan(p.x).any()}
        if not panels or not self.is_binary:
            return
        binned = [(panel.covariate.name, self._bin_starts(panel, count)) for panel in panels.values()]
        sums = regression.rows.sum(partial(_bin_sums, regression.estimates.equation, binned))
        for (place, panel), (weight, *totals) in zip(panels.items(), sums, strict=True):
            x, share, fitted = (total[weight > 0] / weight[weight > 0] for total in totals)
            if self.is_adjusted:
                share = _adjusted(
                    self.likelihood, share, fitted, np.interp(x, panel.grid, panel.curves[0].mean)
                )
            self.panels[place] = replace(panel, shares=np.array([x, share]))

    def _bin_starts(self, panel: EffectDisplay, count: int) -> Array:
        if len(values := np.unique(panel.x)) <= count:
            return values[1:]
        cuts = np.arange(1, count) / count
        return np.unique(np.quantile(panel.x, cuts, weights=self._repeats, method="inverted_cdf"))


def _adjusted(likelihood: Likelihood, y: Array, fitted: Array, target: Array) -> Array:
    """A response moved from its own fitted mean μ to another, m, keeping its residual.

    That is y + m - μ, or y·m/μ for a positive response. For a proportion its odds are scaled so.
    """
    if likelihood.models_events:
        events, others = y * target / fitted, (1 - y) * (1 - target) / (1 - fitted)
        moved = events / (events + others)
    elif likelihood.mean_range[0] == 0:
        moved = y * target / fitted
    else:
        moved = y + target - fitted
    return np.where(y == fitted, target, moved)


def _within(curve: Curve, grid: Array, x: Array) -> Curve:
    """A group's curve stops where its rows do."""
    if len(np.unique(x)) < 2:
        return curve
    first, last = np.searchsorted(grid, [np.nanmin(x), np.nanmax(x)])
    places = np.arange(len(grid))
    hidden = (places < first - 1) | (places > last)
    mean, low, high = np.where(hidden, np.nan, [curve.mean, curve.low, curve.high])
    return curve._replace(mean=mean, low=low, high=high)


def _points(
    equation: Equation, covariates: dict[str, Covariate], shown: list[Covariate], rows: int, frame: Frame
) -> RowSample:
    columns, fitted = frame.table.columns, equation.mean(frame)
    keys = [frame.y - fitted, *(p.encode(columns[p.name]) for p in shown if not p.levels)]

    def values(kept: Array) -> list[Array]:
        repeats = np.ones(len(kept)) if frame.frequency is None else frame.frequency[kept]
        return [
            frame.y[kept],
            fitted[kept],
            repeats,
            *(p.encode(columns[n][kept]) for n, p in covariates.items()),
        ]

    return RowSample.of(frame, rows, keys, values)


def _bin_sums(equation: Equation, binned: list[tuple[str, Array]], frame: Frame) -> tuple[Array, ...]:
    """For each covariate, Σw, Σwx, Σwy and Σwμ in each of its bins."""
    weight = np.ones(len(frame)) if frame.weight is None else frame.weight
    events, expected = weight * frame.y, weight * equation.mean(frame)
    sums = []
    for name, starts in binned:
        x = numbers(frame.table.columns[name])
        bins = np.searchsorted(starts, x, side="right")
        sums.append(
            np.array([np.bincount(bins, v, len(starts) + 1) for v in (weight, weight * x, events, expected)])
        )
    return tuple(sums)


def _columns_by_term(equation: Equation) -> list[list[str]]:
    """The data's columns that each term of each formula is made from."""
    variables = equation.design.variables
    return [columns_in(*(variables[place].node for place in own.term.variables)) for own in equation.terms]


def _strongest(model: Estimates, most: int) -> list[str]:
    """The columns that have an estimate, or the `most` whose terms have the largest Σ(z² - 1)."""
    estimates = model.equation.estimates
    excess = np.where(
        np.isinf(estimates), np.inf, np.nan_to_num((estimates / model.standard_errors) ** 2 - 1)
    )
    strength: dict[str, float] = {}
    # Either of two parts may take a level to its limit, which leaves the coefficients of both unsettled.
    may_be_at_limit = model.likelihood.has_margins and bool(model.equation.limits)
    spans = (term.columns for term in model.equation.terms)
    for columns, span in zip(_columns_by_term(model.equation), spans, strict=True):
        if may_be_at_limit or not np.isnan(estimates[span]).all():
            strength |= {column: strength.get(column, 0.0) + excess[span].sum() for column in columns}
    chosen = set(sorted(strength, key=strength.__getitem__, reverse=True)[:most])
    offsets = (node for design in model.equation.designs for node in design.offsets)
    return [column for column in strength if column in chosen] or columns_in(*offsets)[:most]


def _logged_columns(design: Design) -> set[str]:
    nodes = (node for variable in design.variables for node in walk(variable.node))
    return set(columns_in(*(n for n in nodes if isinstance(n, Call) and n.function.startswith("log"))))
