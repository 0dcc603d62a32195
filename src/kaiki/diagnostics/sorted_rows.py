"""Whether neighbouring residuals are alike only because of how the rows were sorted.

A curve along a predictor, and steps between groups, each compete with an autoregression by BIC.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from kaiki.data.table import Array
from kaiki.design.design import Design
from kaiki.design.frames import Frame
from kaiki.design.ranges import ranged_columns
from kaiki.formula.values import numbers

_ROWS, _MOST_COLUMNS, _MOST_FACTORS = 2000, 30, 10
_MOST_CURVES, _KNOTS, _MOST_COEFFICIENTS = 3, (0, 2, 5, 10, 20), 60
# In coefficients. At BIC's own prices, the best of so many rivals would often beat a true short series.
_STEP_COST, _CURVE_COST = 2.5, 1.5


class Sorting(NamedTuple):
    """What the order of the rows comes from."""

    kind: Literal["response", "curve", "steps"]
    column: str = ""


@dataclass(frozen=True)
class LeadingRows:
    """The first rows, by [quantity, row]: the residual, y, the columns in `names`, and factors' codes."""

    names: list[str]
    values: Array

    @staticmethod
    def of(design: Design, frame: Frame, residuals: Array) -> "LeadingRows":
        dates = [name for name, kind in design.kinds.items() if kind == "date"]
        names = [*dates, *ranged_columns([design])][:_MOST_COLUMNS]
        factors = [
            own for own, variable in zip(frame.values, design.variables, strict=True) if variable.levels
        ]
        columns = [numbers(frame.table.columns[name][np.arange(min(len(frame), _ROWS))]) for name in names]
        rows = [residuals, frame.y, *columns, *[*frame.groups, *factors][:_MOST_FACTORS]]
        return LeadingRows(names, np.array([own[:_ROWS] for own in rows], float))

    def __add__(self, other: "LeadingRows") -> "LeadingRows":
        room = _ROWS - self.values.shape[1]
        return LeadingRows(self.names, np.hstack([self.values, other.values[:, :room]])) if room else self


def sorting_of(rows: LeadingRows) -> Sorting | None:
    """None if a series explains the residuals best."""
    (residuals, y), columns, factors = np.split(rows.values, [2, 2 + len(rows.names)])
    cells = (
        np.unique(factors, axis=1, return_inverse=True)[1].ravel() if len(factors) else np.zeros(len(y), int)
    )
    # Where a predictor rises in every row too, as a year does, the response merely has a trend.
    has_clock = any(abs(np.sign(np.diff(own)).sum()) == len(y) - 1 for own in columns)
    if not has_clock and _is_sorted(y, cells):
        return Sorting("response")
    series = _autoregression(residuals)
    smoothness = np.array([_smoothness(own) for own in columns])
    for place in np.argsort(-smoothness)[:_MOST_CURVES].tolist():
        if (
            smoothness[place] > 0.2
            and min(_curves(residuals, columns[place], cells), default=np.inf) < series
        ):
            return Sorting("curve", rows.names[place])
    return Sorting("steps") if _steps(residuals) < series else None


def _is_sorted(y: Array, cells: Array) -> bool:
    """Throughout, within the model's groups, or in runs: many short steps on, and a few long ones back."""
    steps = np.diff(y)
    within = steps[np.diff(cells) == 0]
    if len(within) >= len(y) / 4 and (within.min() >= 0 or within.max() <= 0):
        return True
    back, on = sorted((steps[steps > 0], -steps[steps < 0]), key=len)
    return not len(back) or bool(3 * len(back) <= len(on) and back.mean() > 2 * on.mean())


def _smoothness(x: Array) -> float:
    """About the correlation between neighbours."""
    return float(1 - np.mean(np.diff(x) ** 2) / (2 * x.var())) if x.var() > 0 else 0.0


def _bic(squares: float, count: int, coefficients: float) -> float:
    return float(count * np.log(max(squares, 1e-300) / count) + coefficients * np.log(count))


def _squares(columns: Array, e: Array) -> float:
    return float(np.square(e - columns @ np.linalg.lstsq(columns, e)[0]).sum())


def _autoregression(e: Array) -> float:
    """eₜ = a + ρeₜ₋₁ + noise."""
    squares = _squares(np.column_stack([np.ones(len(e) - 1), e[:-1]]), e[1:])
    return _bic(squares * len(e) / (len(e) - 1), len(e), 2)


def _curves(e: Array, x: Array, cells: Array) -> Iterator[float]:
    """Cubic splines with ever more knots at quantiles: one for all rows, and one in each cell.

    The model's own line is not charged for.
    """
    u = (x - x.min()) / np.ptp(x)
    for count in _KNOTS:
        knots = np.quantile(u, np.arange(1, count + 1) / (count + 1))
        spline = np.column_stack([np.vander(u, 4), np.maximum(knots - u[:, None], 0) ** 3])
        for groups in (np.zeros_like(cells), cells)[: 1 + cells.any()]:
            if (width := spline.shape[1] * (groups.max() + 1)) <= min(_MOST_COEFFICIENTS, len(e) / 4):
                squares = sum(_squares(spline[groups == own], e[groups == own]) for own in np.unique(groups))
                yield _bic(squares, len(e), _CURVE_COST * (width - 1))


def _steps(e: Array) -> float:
    """Constant stretches, found by splitting again and again where that takes the most from Σe²."""
    squares = float(e.var() * len(e))
    best, splits = _bic(squares, len(e), 1), [_best_split(e)]
    for count in range(1, len(e) // 8):
        gain, parts = splits.pop(max(range(len(splits)), key=lambda place: splits[place][0]))
        if not gain:
            break
        squares -= gain
        splits += map(_best_split, parts)
        best = min(best, _bic(squares, len(e), 1 + _STEP_COST * count))
    return best


def _best_split(e: Array) -> tuple[float, list[Array]]:
    """A split after k of n rows gains n S²/(k(n - k)), where S is the sum of their deviations."""
    sizes = np.arange(1, len(e))
    gains = np.cumsum(e - e.mean())[:-1] ** 2 * len(e) / (sizes * (len(e) - sizes))
    return (float(gains.max()), np.split(e, [gains.argmax() + 1])) if len(gains) else (0.0, [])
