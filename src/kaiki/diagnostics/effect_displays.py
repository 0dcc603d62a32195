"""Effect displays: for each covariate, the fitted mean along it and the adjusted data around that."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias

import numpy as np

from kaiki.data.table import Array, label_text
from kaiki.design.design import Design
from kaiki.design.frames import Frame
from kaiki.diagnostics.level_order import in_reading_order
from kaiki.diagnostics.row_sample import RowSample
from kaiki.errors import KaikiError
from kaiki.estimation.records import Equation, Estimates, Regression
from kaiki.formula.syntax import Call, columns_in, walk
from kaiki.inference.grid import CategoricalFocal, model_columns
from kaiki.inference.reference_grid import Covariate, MeanIntervals, Mixture, ReferenceGrid, covariates_of
from kaiki.inference.shrinkage import chosen_place, dropped, standardized_path
from kaiki.likelihoods.likelihood import Likelihood

MOST_PANELS = 12
MOST_CURVES = 6

_GRID = 200
_MOST_CODES, _LARGEST_CODE = 5, 9
_MOST_BINS = 10
_ROWS_PER_BIN = 10
#: The one panel of a model without covariates.
_EVERY_ROW = Covariate("", CategoricalFocal("", [""], np.zeros(1)))
#: The covariates that vary along a curve, its own first, and the means there.
_Line: TypeAlias = tuple[dict[str, Array], MeanIntervals]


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

    `ticks` names the values of `grid` if they are levels or codes. `fitted` is the curve at each point.
    `shares` has the x and the observed share of events in bins of rows.
    """

    covariate: Covariate
    grid: Array
    ticks: list[str] | None
    is_log: bool
    moderator: Covariate | None
    curves: list[Curve]
    x: Array
    y: Array
    fitted: Array
    groups: Array | None
    is_averaged: bool
    shares: Array | None = None


class EffectDisplays:
    """The panels of a fit, for a typical group if it has groups.

    A panel averages over the other columns that have `mixtures`, and holds the rest at their `typical`
    values. Where it cannot average, it holds them all.
    """

    #: The categories that share each curve.
    _members: Array | None = None

    def __init__(self, regression: Regression, terms: str | Sequence[str] | None = None) -> None:
        model, self.rows = regression.estimates, regression.rows.totals.rows
        design, self.likelihood = model.design, model.likelihood
        self.covariates = {
            name: replace(own, levels=own.levels and in_reading_order(design, own.levels))
            for name, own in covariates_of(regression).items()
        }
        self._terms = columns_by_term(model.equation)
        self._logged = _logged_columns(design)
        names = chosen_covariates(model, terms) or strongest(
            model, MOST_PANELS, standardized_path(regression)
        )
        shown = [self.covariates[name] for name in names]
        self.points = regression.rows.sum(partial(_points, model.equation, self.covariates, shown, self.rows))
        self._y, self._fitted, self._repeats, *columns = self.points.values
        self._columns = dict(zip(self.covariates, columns, strict=True))
        self._repeats = self._repeats * (self.points.sampled if self.points.sampled.any() else 1)
        self.typical = {n: p.typical(self._columns[n], self._repeats) for n, p in self.covariates.items()}
        self.mixtures = {
            name: Mixture.of(self._columns[name], self._repeats)
            for name in dict.fromkeys(name for term in self._terms for name in term)
            if self.covariates[name].levels or self._codes(self.covariates[name]) is not None
        }
        self._grid = ReferenceGrid(model.without_groups, self.covariates, self.typical)
        self.is_binary = self.likelihood.models_events and not self._y @ (1 - self._y)
        self.is_adjusted = len(self.covariates) > 1 or bool(design.groupings)
        self.panels = [self._panel(covariate) for covariate in shown or [_EVERY_ROW]]
        self._add_shares(regression)

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The scale ends here, where a long tail of points would flatten the curves; else at ±inf.

        That is a quarter beyond the range of the curves and the middle 90% of the points.
        """
        points = [own for panel in self.panels if len(own := np.sort(panel.y[np.isfinite(panel.y)]))]
        if not points:
            return -np.inf, np.inf
        middles = (own[[len(own) // 20, -1 - len(own) // 20]] for own in points)
        core = np.hstack([*middles, *(curve.mean for panel in self.panels for curve in panel.curves)])
        low, high = np.nanmin(core), np.nanmax(core)
        spare = (high - low) / 4 or np.inf
        return (
            low - spare if min(own[0] for own in points) < low - 5 * spare else -np.inf,
            high + spare if max(own[-1] for own in points) > high + 5 * spare else np.inf,
        )

    def keys_of(self, panel: EffectDisplay) -> list[int]:
        """Those keys of the points whose extremes a panel shows: the residual, and its own covariate."""
        numeric = [other for other in self.panels if not other.covariate.levels]
        return [0, *(place for place, other in enumerate(numeric, 1) if other is panel)]

    def _codes(self, covariate: Covariate) -> Array | None:
        if covariate.levels or covariate.clock:
            return None
        return few_values(self._columns[covariate.name], self._repeats)

    def _panel(self, covariate: Covariate) -> EffectDisplay:
        x = self._columns.get(covariate.name, np.zeros(len(self.points)))
        low, high, is_log = np.nanmin(x), np.nanmax(x), False
        ticks = covariate.levels.names if covariate.levels else None
        if ticks:
            grid = np.arange(len(ticks), dtype=float)
        elif (codes := self._codes(covariate)) is not None:
            grid, ticks = codes, list(map(label_text, codes.tolist()))
        else:
            is_log = covariate.name in self._logged and 0 < 30 * low < high
            grid = (np.geomspace if is_log else np.linspace)(low, high, _GRID)
        moderator = self._moderator(covariate)
        try:
            held = self._held(covariate, grid, moderator)
        except KaikiError:
            # The formula has no value somewhere between those of the data, as 1/x has none at 0.
            grid = np.unique(x)
            held = self._held(covariate, grid, moderator)
        averaged = self._averaged(held)
        curves = [
            curve._replace(at=float(varied[moderator.name])) if moderator else curve
            for varied, found in averaged or held
            for curve in self._curves(varied, found)
        ]
        own = {covariate.name: np.nan_to_num(x) if covariate.levels else x}
        groups = None
        if moderator and len(np.unique(self._columns[moderator.name])) <= MOST_CURVES:
            own[moderator.name] = np.nan_to_num(self._columns[moderator.name])
            values = self._held_values(moderator)
            groups = np.searchsorted(values, own[moderator.name]) % len(values)
            if ticks is None:
                curves = [_within(curve, grid, x[values[groups] == curve.at]) for curve in curves]
        y, fitted = self._moved(own, held, averaged) if self.is_adjusted else (self._y, self._fitted)
        return EffectDisplay(
            covariate, grid, ticks, is_log, moderator, curves, x, y, fitted, groups, bool(averaged)
        )

    def _moved(self, own: dict[str, Array], held: list[_Line], averaged: list[_Line]) -> tuple[Array, Array]:
        """The points' responses and fitted means, had all but their `own` covariates been as the curve's."""
        target = self._grid.means(own, len(self._y))[0]
        for (varied, before), (_, after) in zip(held, averaged, strict=False):
            (name, grid), *others = varied.items()
            rows = np.ones(len(target), bool)
            for other, value in others:
                rows &= own.get(other, self.typical[other]) == value
            start, end = (np.interp(own[name][rows], grid, found.estimate[0]) for found in (before, after))
            target[rows] = _adjusted(self.likelihood, target[rows], start, end)
        return _adjusted(self.likelihood, self._y, self._fitted, target), target

    def _moderator(self, covariate: Covariate) -> Covariate | None:
        """The first column that interacts with this one and has few enough levels for a curve each."""
        if covariate.levels and len(covariate.levels.names) > 2 * MOST_CURVES:
            return None
        others = (self.covariates[c] for term in self._terms if covariate.name in term for c in term)
        few = (p for p in others if not p.levels or len(p.levels.names) <= MOST_CURVES)
        return next((p for p in few if p is not covariate), None)

    def _held_values(self, moderator: Covariate) -> Array:
        if moderator.levels:
            return np.arange(len(moderator.levels.names), dtype=float)
        column = self._columns[moderator.name]
        return representative_values(column[~np.isnan(column)], self._repeats[~np.isnan(column)])

    def _held(self, covariate: Covariate, grid: Array, moderator: Covariate | None) -> list[_Line]:
        """A line for each value of the moderator, with the other covariates at their typical values."""
        others = [{moderator.name: value} for value in self._held_values(moderator)] if moderator else [{}]
        settings = [{covariate.name: grid, **own} for own in others]
        if self._members is None:
            return [(varied, self._grid.intervals(varied, len(grid))) for varied in settings]
        return [(varied, self._grid.pooled(varied, len(grid), self._members)) for varied in settings]

    def _averaged(self, held: list[_Line]) -> list[_Line]:
        """The same lines averaged over the other mixtures: all of them, or none."""
        lines = []
        for varied, found in held:
            others = {name: own for name, own in self.mixtures.items() if name not in varied}
            if not others or (own := self._grid.averaged(varied, others, found, self._members)) is None:
                return []
            lines.append((varied, own))
        return lines

    def _curves(self, varied: dict[str, Array], found: MeanIntervals) -> list[Curve]:
        """A curve for each category. A combination that the data never had is left out.

        Where columns are collinear throughout, nearly every one is such. The curve is then that of
        the coefficients that were kept.
        """
        size = found.estimate.shape[1]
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

        Levels need none: the share of each is what was fitted. Codes that are taken as amounts do.
        """
        count = int(np.clip(regression.rows.totals.count // _ROWS_PER_BIN, 2, _MOST_BINS))
        panels = {i: p for i, p in enumerate(self.panels) if not p.covariate.levels and not p.moderator}
        panels = {i: p for i, p in panels.items() if not np.isnan(p.x).any()}
        if not panels or not self.is_binary:
            return
        binned = [(panel.covariate, self._bin_starts(panel, count)) for panel in panels.values()]
        sums = regression.rows.sum(partial(_bin_sums, regression.estimates.equation, binned))
        for (place, panel), (weight, *totals) in zip(panels.items(), sums, strict=True):
            x, share, fitted = (total[weight > 0] / weight[weight > 0] for total in totals)
            if self.is_adjusted:
                share = _adjusted(
                    self.likelihood, share, fitted, np.interp(x, panel.grid, panel.curves[0].mean)
                )
            self.panels[place] = replace(panel, shares=np.array([x, share]))

    def _bin_starts(self, panel: EffectDisplay, count: int) -> Array:
        if panel.ticks:
            return panel.grid[1:]
        if len(values := np.unique(panel.x)) <= count:
            return values[1:]
        cuts = np.arange(1, count) / count
        return np.unique(np.quantile(panel.x, cuts, weights=self._repeats, method="inverted_cdf"))


def few_values(column: Array, repeats: Array) -> Array | None:
    """A number's values if they look like codes, between which there is nothing to draw.

    They do if they repeat, and are just two, or a few whole numbers of one digit.
    """
    values = np.unique(column)
    are_digits = len(values) <= _MOST_CODES and np.isin(values, range(_LARGEST_CODE + 1)).all()
    are_few = len(values) > 1 and np.isfinite(values).all() and (len(values) == 2 or are_digits)
    return values if are_few and repeats.sum() >= 2 * len(values) else None


def representative_values(column: Array, repeats: Array) -> Array:
    """Each of a number's values if they are few, else its 10th, 50th and 90th percentiles."""
    if len(values := np.unique(column)) <= MOST_CURVES:
        return values
    return np.unique(np.quantile(column, [0.1, 0.5, 0.9], weights=repeats, method="inverted_cdf"))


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


def _bin_sums(equation: Equation, binned: list[tuple[Covariate, Array]], frame: Frame) -> tuple[Array, ...]:
    """For each covariate, Σw, Σwx, Σwy and Σwμ in each of its bins."""
    weight = np.ones(len(frame)) if frame.weight is None else frame.weight
    events, expected = weight * frame.y, weight * equation.mean(frame)
    sums = []
    for covariate, starts in binned:
        x = covariate.encode(frame.table.columns[covariate.name])
        bins = np.searchsorted(starts, x, side="right")
        sums.append(
            np.array([np.bincount(bins, v, len(starts) + 1) for v in (weight, weight * x, events, expected)])
        )
    return tuple(sums)


def columns_by_term(equation: Equation) -> list[list[str]]:
    """The data's columns that each term of each formula is made from."""
    variables = equation.design.variables
    return [columns_in(*(variables[place].node for place in own.term.variables)) for own in equation.terms]


def chosen_covariates(model: Estimates, terms: str | Sequence[str] | None) -> list[str]:
    """The columns that `terms=` names. An interaction stands for all of its own."""
    labels = (own.label for own in model.equation.terms)
    by_term = dict(zip(labels, columns_by_term(model.equation), strict=True))
    given = [] if terms is None else terms if isinstance(terms, list | tuple) else [terms]
    return model_columns(model.design, [name for own in given for name in by_term.get(str(own), [own])])


def strongest(
    model: Estimates, most: int, standardized: Array | None = None, among: Collection[str] | None = None
) -> list[str]:
    """The columns that have an estimate, or the `most` whose terms have the largest Σ(z² - 1).

    Under a penalty they are those that were kept, by their `standardized` coefficients along the path.
    """
    estimates = model.equation.estimates
    excess = np.where(
        np.isinf(estimates), np.inf, np.nan_to_num((estimates / model.standard_errors) ** 2 - 1)
    )
    if model.path and standardized is not None:
        excess = standardized[chosen_place(model.path)] ** 2
    strength: dict[str, float] = {}
    # Either of two parts may take a level to its limit, which leaves the coefficients of both unsettled.
    may_be_at_limit = model.likelihood.has_margins and bool(model.equation.limits)
    spans = (term.columns for term in model.equation.terms)
    for columns, span in zip(columns_by_term(model.equation), spans, strict=True):
        if may_be_at_limit or not np.isnan(estimates[span]).all():
            strength |= {column: strength.get(column, 0.0) + excess[span].sum() for column in columns}
    is_dropped, kept = dropped(model), set[str]()
    for columns, term in zip(columns_by_term(model.equation), model.equation.terms, strict=True):
        kept.update(() if is_dropped[term.columns].all() else columns)
    wanted = [name for name in strength if (name in kept or not kept) and (among is None or name in among)]
    chosen = set(sorted(wanted, key=strength.__getitem__, reverse=True)[:most])
    offsets = (node for design in model.equation.designs for node in design.offsets)
    return [column for column in strength if column in chosen] or columns_in(*offsets)[:most]


def _logged_columns(design: Design) -> set[str]:
    nodes = (node for variable in design.variables for node in walk(variable.node))
    return set(columns_in(*(n for n in nodes if isinstance(n, Call) and n.function.startswith("log"))))
