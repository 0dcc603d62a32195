"""What is read from a penalized fit: the chosen point of its path, and what it has dropped."""

from typing import NamedTuple

import numpy as np

from kaiki.data.table import Array
from kaiki.estimation.records import Estimates, Regression
from kaiki.estimation.shrinkage.records import PenaltyPath, ShrunkSolution


class PathPoint(NamedTuple):
    """A row of `path()`."""

    strength: float
    nonzero: int
    cv_deviance: float
    cv_error: float


def chosen_point(path: PenaltyPath) -> PathPoint:
    """That of the strength which was used."""
    place = chosen_place(path)
    return PathPoint(
        path.strength, int(path.nonzero[place]), float(path.cv_deviance[place]), float(path.cv_error[place])
    )


def chosen_place(path: PenaltyPath) -> int:
    """Where that strength lies along the path."""
    return int(np.abs(path.strengths - path.strength).argmin())


def dropped(model: Estimates) -> Array:
    """For each parameter, whether a penalty has set it to 0."""
    is_dropped = np.zeros(len(model.names), bool)
    for term in model.equation.terms if model.path else ():
        is_dropped[term.columns] = model.equation.estimates[term.columns] == 0
    return is_dropped


def standardized_path(regression: Regression) -> Array | None:
    """By [strength, parameter], each coefficient times its column's deviation. None without a penalty."""
    return regression.solution.standardized if isinstance(regression.solution, ShrunkSolution) else None
