"""poly(): raw and orthogonal polynomials."""

from functools import partial
from typing import Any

import numpy as np

from kaiki.data.sums import weighted_sum
from kaiki.data.table import Array
from kaiki.formula.learning import EmpiricalDistribution
from kaiki.formula.values import BasisColumns, TooAlike, Value, column_of_numbers, flag, whole_number
from kaiki.messages import Message

MAX_DEGREE = 50


def learn_poly(x: EmpiricalDistribution, degree: Value = 1, raw: Value = False) -> dict[str, Any]:
    """The recurrence of the polynomials that are orthonormal on the data.

    With u = x - mean: bₖ₊₁ pₖ₊₁ = (u - aₖ) pₖ - bₖ pₖ₋₁, where aₖ = Σ u pₖ² and Σ pₖ² = 1.
    """
    count = whole_number(degree, 1, MAX_DEGREE)
    if flag(raw):
        return {"degree": count}
    moments = x.moments()
    state: dict[str, Any] = {"mean": moments.mean, "centres": [0.0], "norms": [moments.count**0.5]}
    for _ in range(count):
        squares, first_moment = x.sum(partial(_next_sums, state))
        if squares <= 1e-20 * moments.squares / moments.count:
            raise TooAlike(Message("the degree must be less than the number of distinct values"))
        state["norms"].append(squares**0.5)
        state["centres"].append(first_moment / squares)
    return state


def apply_poly(state: dict[str, Any], x: Value) -> BasisColumns:
    """The columns of poly()."""
    values = column_of_numbers(x)
    if "degree" in state:
        return BasisColumns([values**power for power in range(1, state["degree"] + 1)])
    return BasisColumns(_orthonormal(values - state["mean"], state["centres"], state["norms"]))


def _orthonormal(u: Array, centres: list[float], norms: list[float]) -> list[Array]:
    columns: list[Any] = [0.0, 1 / norms[0]]
    for centre, norm, next_norm in zip(centres, norms, norms[1:], strict=False):
        columns.append(((u - centre) * columns[-1] - norm * columns[-2]) / next_norm)
    return columns[2:]


def _next_sums(state: dict[str, Any], values: Array, repeats: Array | None) -> tuple[float, float]:
    u = values - state["mean"]
    squares = np.square(_orthonormal(u, state["centres"], [*state["norms"], 1.0])[-1])
    return weighted_sum(squares, repeats), weighted_sum(squares * u, repeats)
