"""bs() and ns(): B-splines and natural cubic splines, held as a polynomial for each stretch."""

from functools import lru_cache
from typing import Any

import numpy as np

from kaiki.data.table import Array
from kaiki.formula.learning import EmpiricalDistribution
from kaiki.formula.values import (
    BasisColumns,
    TooAlike,
    Value,
    column_of_numbers,
    constants,
    flag,
    whole_number,
)
from kaiki.messages import Message

MAX_DF = 200


def learn_bs(
    x: EmpiricalDistribution,
    df: Value | None = None,
    knots: Value | None = None,
    degree: Value = 3,
    intercept: Value = False,
    boundary_knots: Value | None = None,
) -> dict[str, Any]:
    """The knots of a B-spline basis."""
    order = whole_number(degree, 1, 10)
    placed = _place_knots(x, df, knots, boundary_knots, order + flag(intercept))
    return {"knots": placed, "degree": order, "intercept": flag(intercept), "natural": False}


def learn_ns(
    x: EmpiricalDistribution,
    df: Value | None = None,
    knots: Value | None = None,
    intercept: Value = False,
    boundary_knots: Value | None = None,
) -> dict[str, Any]:
    """The knots of a natural cubic spline basis."""
    placed = _place_knots(x, df, knots, boundary_knots, 1 + flag(intercept))
    return {"knots": placed, "degree": 3, "intercept": flag(intercept), "natural": True}


def apply_spline(state: dict[str, Any], x: Value) -> BasisColumns:
    """The columns of a spline, by Horner's rule within each row's stretch."""
    values = column_of_numbers(x)
    edges, origins, pieces = _pieces(
        tuple(state["knots"]), state["degree"], state["intercept"], state["natural"]
    )
    counted = np.zeros(len(values), np.uint8)
    for edge in edges:
        counted += values >= edge
    stretch = counted.astype(np.intp)
    local = values - origins[stretch]
    columns = []
    for powers in pieces:
        column = powers[-1].take(stretch)
        for coefficients in powers[-2::-1]:
            column *= local
            column += coefficients.take(stretch)
        columns.append(column)
    return BasisColumns(columns)


def _place_knots(
    x: EmpiricalDistribution,
    df: Value | None,
    knots: Value | None,
    boundary: Value | None,
    df_without_knots: int,
) -> list[float]:
    """The lower boundary, the inner knots and the upper boundary."""
    ends = list(x.extent()) if boundary is None else sorted(constants(boundary))
    if len(ends) != 2 or not -np.inf < ends[0] < ends[1] < np.inf:
        raise TooAlike(Message("it needs values that vary, or two different boundary knots"))
    low, high = ends
    if knots is not None:
        inner = sorted(constants(knots))
    elif df is not None and (count := whole_number(df, df_without_knots, MAX_DF) - df_without_knots):
        inside = x if boundary is None else x.within(low, high)
        if boundary is not None and not inside.sum(lambda values, _: len(values)):
            raise TooAlike(Message("it needs values that vary, or two different boundary knots"))
        inner = _off_the_boundary(inside.quantiles(np.arange(1, count + 1) / (count + 1)), low, high)
    else:
        inner = []
    if len(inner) > MAX_DF or not all(low < knot < high for knot in inner):
        raise TooAlike(Message("its knots must lie between {low} and {high}", low=low, high=high))
    return [low, *inner, high]


def _off_the_boundary(knots: list[float], low: float, high: float) -> list[float]:
    """Tied data can put quantiles on the boundary. As in R, they move an eighth of the way inward."""
    above, below = [knot for knot in knots if knot > low], [knot for knot in knots if knot < high]
    if not above or not below:
        raise TooAlike(Message("too many values are tied to place knots: give knots = c(...)"))
    knots = [low + (above[0] - low) / 8 if knot == low else knot for knot in knots]
    last = max(knot for knot in knots if knot < high)
    return [high - (high - last) / 8 if knot == high else knot for knot in knots]


@lru_cache(maxsize=64)
def _pieces(
    knots: tuple[float, ...], degree: int, intercept: bool, natural: bool
) -> tuple[Array, Array, Array]:
    """Where stretches begin, their origins, and coefficients by [column, power, stretch].

    A natural spline is the part of the cubic basis with no curvature at either boundary, found
    by a QR factorization of those two constraints. Beyond the boundaries it is a straight line.
    """
    origins = np.unique(knots)[:-1]
    padded = np.array([knots[0]] * degree + list(knots) + [knots[-1]] * degree)
    pieces = _b_splines(padded, origins, degree)[0 if intercept else 1 :]
    if not natural:
        return origins[1:], origins, pieces
    width = knots[-1] - origins[-1]
    taylor = np.array([[1, width, width**2, width**3], [0, 1, 2 * width, 3 * width**2], [0, 0, 1, 3 * width]])
    ends = np.stack([pieces[:, :3, 0], pieces[:, :, -1] @ taylor.T], axis=2)
    lines = np.pad(ends[:, :2], ((0, 0), (0, 2), (0, 0)))
    extended = np.concatenate([lines[:, :, :1], pieces, lines[:, :, 1:]], axis=2)
    # Only three splines reach the upper boundary. Rounding noise in the others would flip signs in the QR.
    ends[:-3, 2, 1] = 0
    free = np.linalg.qr(ends[:, 2], mode="complete")[0][:, 2:]
    edges = np.append(origins, knots[-1])
    return edges, np.append(knots[0], edges), np.tensordot(free, extended, axes=(0, 0))


def _b_splines(knots: Array, origins: Array, degree: int) -> Array:
    """Cox-de Boor on polynomials: Bᵢ,ₖ = ωᵢ,ₖ Bᵢ,ₖ₋₁ + (1 - ωᵢ₊₁,ₖ) Bᵢ₊₁,ₖ₋₁, ωᵢ,ₖ = (x - tᵢ)/(tᵢ₊ₖ - tᵢ)."""
    splines = np.zeros((len(knots) - 1, degree + 1, len(origins)))
    splines[:, 0] = (knots[:-1, None] <= origins) & (origins < knots[1:, None])
    for k in range(1, degree + 1):
        spans = knots[k:] - knots[:-k]
        times_x = np.roll(splines, 1, axis=1) + splines * (origins - knots[:-k, None])[:, None]
        ramped = times_x / np.where(spans > 0, spans, 1)[:, None, None]
        splines = ramped[:-1] + splines[1:] - ramped[1:]
    return splines
