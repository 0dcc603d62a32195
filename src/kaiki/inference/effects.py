"""Average marginal effects, with delta-method errors: the variance of a(b) is ∇a′ V ∇a."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import product as combinations_of
from typing import Any, NamedTuple

import numpy as np

from kaiki.data.sums import product, weighted_sum
from kaiki.data.table import Array, Coded, Column, Days
from kaiki.design.frames import Frame
from kaiki.design.layout import Layout
from kaiki.errors import KaikiError
from kaiki.formula.names import ColumnNames
from kaiki.formula.syntax import Name, columns_in
from kaiki.formula.values import as_factor, numbers
from kaiki.inference.contrasts import Settings, Slope, changes_of, given_values, with_values
from kaiki.inference.records import Columns, Equation, Estimates, Study
from kaiki.inference.tables import exponentiated, wald_columns
from kaiki.messages import Message
from kaiki.notes import Note, warn

MAX_LEVELS = 200
MAX_NAMED_LEVELS = 3000
MAX_POINTS = 1000


class Total(NamedTuple):
    """A sum over the rows, its gradient in the coefficients, and how many rows were at a limit."""

    value: float
    gradient: Array
    at_limit: int


def effects(
    study: Study, at: Mapping[str, object] | None, terms: Sequence[str] | None, ratio: bool, level: float
) -> Columns:
    """A row for each slope or difference, averaged over the fit's rows, at each combination of `at`.

    With `ratio`, each row is instead a ratio of average predictions: against the baseline, or for
    one more unit.
    """
    model, design = study.estimates, study.estimates.design
    columns = columns_in(*(variable.node for variable in design.variables))
    if terms is not None:
        columns = [
            ColumnNames(columns).require(name) for name in ([terms] if isinstance(terms, str) else terms)
        ]
    changes = _within_limit(changes_of(study.rows, columns) if columns else [], asked=terms is not None)
    grid = _grid(model, at or {})
    labels, values, gradients, points = [], [], [], []
    for point in grid:
        totals = study.rows.sum(partial(_totals, model.equation, changes, point, ratio))
        for change, own in zip(changes, totals, strict=True):
            for contrast, value, gradient in _contrasts(change, own, ratio, study.rows.facts.count):
                labels.append((change.column, contrast))
                values.append(value)
                gradients.append(gradient)
                points.append(point)
    estimates, errors = _delta_method(
        model, np.array(values), np.array(gradients).reshape(len(values), design.width)
    )
    table = wald_columns(estimates, errors, model.test_df, level)
    table = {"term": [term for term, _ in labels], "contrast": [text for _, text in labels], **table}
    chosen = {
        name if name not in table else f"at_{name}": [_shown(p[name]) for p in points] for name in grid[0]
    }
    return (exponentiated(table) if ratio else table) | chosen


def _within_limit(changes: list[Slope | Settings], asked: bool) -> list[Slope | Settings]:
    """Each level costs a pass over the rows, so a very large factor is left out unless it is named."""
    limit = MAX_NAMED_LEVELS if asked else MAX_LEVELS
    large = [
        change.column for change in changes if isinstance(change, Settings) and len(change.names) > limit
    ]
    if large and asked:
        raise KaikiError(
            "{names} has over {limit} levels, too many for effects. Use predict().", names=large, limit=limit
        )
    if large:
        message = Message(
            "The effects of {names} were left out, having over {limit} levels. "
            "Name it in terms= to get them.",
            names=large,
            limit=MAX_LEVELS,
        )
        warn([Note("effects_left_out", message, warning=True)])
    return [change for change in changes if change.column not in large]


def _grid(model: Estimates, at: Mapping[str, object]) -> list[dict[str, Column]]:
    if not isinstance(at, Mapping):
        raise KaikiError(
            "at= takes columns and their values, such as {example}.", example='{"age": [30, 50]}'
        )
    names = [ColumnNames(model.design.kinds).require(str(name)) for name in at]
    columns = [
        given_values(model.design, name, values) for name, values in zip(names, at.values(), strict=True)
    ]
    if np.prod([float(len(column)) for column in columns]) > MAX_POINTS:
        raise KaikiError("at= gives more than the limit of {limit} combinations.", limit=MAX_POINTS)
    singles = ([column[place : place + 1] for place in range(len(column))] for column in columns)
    return [dict(zip(names, point, strict=True)) for point in combinations_of(*singles)]


def _shown(value: Column) -> Any:
    named = as_factor(value) if isinstance(value, Days) else value
    return (named.labels[named.codes] if isinstance(named, Coded) else named).tolist()[0]


def _totals(
    equation: Equation, changes: list[Slope | Settings], point: dict[str, Column], ratio: bool, frame: Frame
) -> tuple[tuple[Total, ...], ...]:
    design = equation.design
    if point:
        frame = with_values(
            design, frame, {name: value[np.zeros(len(frame), np.intp)] for name, value in point.items()}
        )
    slopes = cache(partial(_Slopes, equation, frame))
    totals = []
    for change in changes:
        if isinstance(change, Settings):
            totals.append(
                tuple(
                    _mean(equation, change.frame(design, frame, place)) for place in range(len(change.names))
                )
            )
        elif ratio:
            raised = with_values(
                design, frame, {change.column: numbers(frame.table.columns[change.column]) + 1}
            )
            totals.append((_mean(equation, frame), _mean(equation, raised)))
        else:
            totals.append((slopes().of(change),))
    return tuple(totals)


def _mean(equation: Equation, frame: Frame) -> Total:
    """Σ μ, whose gradient is Σ μ′x."""
    block, eta = equation.eta(frame)
    slopes = np.asarray(product(equation.mean_slope(eta), frame.frequency))
    total = weighted_sum(equation.pairing.link.inverse(eta), frame.frequency)
    return Total(total, block.transpose_times(slopes), int(np.isinf(eta).sum()) if equation.limits else 0)


class _Slopes:
    """Σ ∂μ/∂v = Σ μ′ ∂η/∂v on one frame, for any column v. Its gradient is Σ μ″ (∂η/∂v) x + μ′ ∂x/∂v."""

    def __init__(self, equation: Equation, frame: Frame) -> None:
        self.equation, self.frame = equation, frame
        self.block, eta = equation.eta(frame)
        self.slopes = np.asarray(product(equation.mean_slope(eta), frame.frequency))
        self.bends = np.where(self.slopes != 0, self.slopes * equation.pairing.link.bend(eta), 0.0)
        self.total, self.bend_sums = self.slopes.sum(), self.block.transpose_times(self.bends)

    def of(self, change: Slope) -> Total:
        design = self.equation.design
        users = {
            place for place, variable in enumerate(design.variables) if change.column in variable.columns
        }
        places = [place for place, term in enumerate(design.terms) if not users.isdisjoint(term.variables)]
        columns = np.array([column for place in places for column in design.spans[place]])
        terms, centred = tuple(design.terms[place] for place in places), self.equation.centred[columns]
        nodes = [design.variables[place].node for term in terms for place in term.variables]
        if nodes == [Name(change.column)] and change.column not in columns_in(*design.offsets):
            value, gradient, own = centred[0] * self.total, centred[0] * self.bend_sums, self.total
        else:
            rises, own = self._differences(
                change, Layout(replace(design, terms=terms, intercept=False)), centred
            )
            value, gradient = rises @ self.slopes, self.block.transpose_times(self.bends * rises)
        gradient[columns] += own
        return Total(
            np.nan if np.isinf(self.equation.estimates[columns]).any() else float(value), gradient, 0
        )

    def _differences(self, change: Slope, layout: Layout, coefficients: Array) -> tuple[Array, Any]:
        """∂η/∂v and Σ μ′ ∂x/∂v by central differences, in v's own terms so that no others swamp them."""
        values = numbers(self.frame.table.columns[change.column])
        sides = [values + sign * change.steps(values) for sign in (-1, 1)]
        widths = np.where(np.isnan(values), np.inf, sides[1] - sides[0])  # a missing value does not move
        try:
            low, high = (
                with_values(layout.design, self.frame, {change.column: side}, hold_factors=True)
                for side in sides
            )
        except KaikiError:
            return widths * np.nan, np.nan  # sqrt(x) has no slope at 0
        below, above = layout.block(low), layout.block(high)
        rises = above.times(coefficients) - below.times(coefficients)
        if low.offset is not None and high.offset is not None:
            rises += high.offset - low.offset
        weights = self.slopes / widths
        return rises / widths, above.transpose_times(weights) - below.transpose_times(weights)


def _contrasts(
    change: Slope | Settings, totals: tuple[Total, ...], ratio: bool, count: float
) -> list[tuple[str, float, Array]]:
    base, *others = totals
    if not others:
        return [("slope", base.value / count, base.gradient / count)] if isinstance(change, Slope) else []
    baseline, *names = change.names if isinstance(change, Settings) else ["x", "(x + 1)"]
    rows = []
    for name, other in zip(names, others, strict=True):
        # The delta method knows nothing of the uncertainty in an estimate that is infinite.
        trust = 1.0 if other.at_limit == base.at_limit < count else np.nan
        if ratio:
            gradient = other.gradient / other.value - base.gradient / base.value
            rows.append(
                (f"{name} / {baseline}", float(np.log(np.divide(other.value, base.value))), gradient * trust)
            )
        else:
            rows.append(
                (
                    f"{name} - {baseline}",
                    (other.value - base.value) / count,
                    (other.gradient - base.gradient) / count * trust,
                )
            )
    return rows


def _delta_method(model: Estimates, values: Array, gradients: Array) -> tuple[Array, Array]:
    assert model.covariance
    errors = np.sqrt(model.covariance.variances_of(gradients))
    if probe := model.equation.undetermined:
        values = np.where(probe.moves(gradients), np.nan, values)
    return values, np.where(np.isnan(values) | (errors == 0), np.nan, errors)
