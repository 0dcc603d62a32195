"""The regressors along which residuals are searched for a pattern."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from kaiki.data.sums import Moments
from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.design.rows import Rows
from kaiki.estimation.records import Equation

MOST_PREDICTORS = 30


@dataclass(frozen=True, eq=False)
class AuxiliaryRegressors:
    """Numeric predictors by their places among the design's variables; None is the linear predictor."""

    places: tuple[int | None, ...]
    means: Array
    sds: Array

    @classmethod
    def of(cls, equation: Equation, rows: Rows, with_fitted: bool) -> "AuxiliaryRegressors":
        """Those that vary. The means and standard deviations need only be roughly right."""
        design = equation.design
        used = sorted({place for own in equation.terms for place in own.term.variables})
        numeric = [v for v in used if not design.variables[v].levels and design.variables[v].width == 1]
        places: list[int | None] = [*numeric[:MOST_PREDICTORS]]
        # With one plain variable, the fitted values would only repeat it.
        if with_fitted and (sum(design.variables[v].width for v in used) > 1 or design.offsets):
            places.append(None)
        moments = rows.sum(partial(_moments, equation, places)) or (None,) * len(places)
        found = [(p, m) for p, m in zip(places, moments, strict=True) if m and m.sd > 1e-13 * abs(m.mean)]
        means, sds = np.array([(m.mean, m.sd) for _, m in found]).reshape(-1, 2).T
        return cls(tuple(place for place, _ in found), means, sds)

    def __len__(self) -> int:
        return len(self.places)

    def standardized(self, regressor: int, frame: Frame, eta: Array) -> Array:
        """The rows' standard scores along one regressor. An infinite η, which has no weight, gets 0."""
        scores: Array = _along(self.places[regressor], frame, eta) - self.means[regressor]
        scores /= self.sds[regressor]
        return scores if self.places[regressor] is not None else np.where(np.isfinite(eta), scores, 0.0)


def _along(place: int | None, frame: Frame, eta: Array) -> Array:
    return eta if place is None else np.asarray(frame.values[place][0], dtype=float)


def _moments(equation: Equation, places: list[int | None], frame: Frame) -> tuple[Moments, ...] | None:
    eta = equation.eta(frame)
    kept = np.isfinite(eta)
    if not kept.any():
        return None
    frequency = None if frame.frequency is None else frame.frequency[kept]
    return tuple(Moments.of(_along(place, frame, eta)[kept], frequency) for place in places)
