"""What a penalized fit keeps of its path."""

from dataclasses import dataclass

from kaiki.data.table import Array
from kaiki.estimation.solution import Solution


@dataclass(frozen=True, eq=False)
class PenaltyPath:
    """The strength that was used, and the path that it was chosen from, strongest first.

    Without cross-validation there is one strength, and its held-out numbers are NaN.
    """

    strength: float
    strengths: Array
    #: The columns, but for the intercept, that have a coefficient.
    nonzero: Array
    cv_deviance: Array
    cv_error: Array
    folds: int


@dataclass(frozen=True, eq=False, kw_only=True)
class ShrunkSolution(Solution):
    """Its factorization knows nothing, so every standard error is NaN."""

    path: PenaltyPath
    #: The coefficients at each strength, by [strength, coefficient], each times its column's deviation.
    standardized: Array
    degrees: float

    @property
    def rank(self) -> float:  # type: ignore[override]
        return self.degrees
