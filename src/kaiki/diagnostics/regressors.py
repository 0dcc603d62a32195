"""The regressors along which residuals are searched for a pattern."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from kaiki.data.sums import Moments
from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.design.group_effects import GroupEffects
from kaiki.design.rows import Rows
from kaiki.estimation.records import Equation

MOST_PREDICTORS = 30


@dataclass(frozen=True, eq=False)
class AuxiliaryRegressors:
    """Numeric predictors by their places among the design's variables; None is the linear predictor.

    That is taken without the `echoing` effects of groups, which would bring in the rows' own residuals.
    """

    places: tuple[int | None, ...]
    means: Array
    sds: Array
    echoing: GroupEffects | None = None

    @classmethod
    def of(cls, equation: Equation, rows: Rows, with_fitted: bool) -> "AuxiliaryRegressors":
        """Those that vary. The means and standard deviations need only be roughly right."""
        design = equation.design
        used = sorted({place for own in equation.terms for place in own.term.variables})
        numeric = [v for v in used if not design.variables[v].levels and design.variables[v].width == 1]
        places: list[int | None] = [*numeric[:MOST_PREDICTORS]]
        # Only least squares leaves residuals that are independent of the fitted effects.
        keeps_effects = design.absorbs and equation.likelihood.is_least_squares
        echoing = None if keeps_effects else equation.effects
        # With one plain variable, the fitted values would only repeat it.
        is_mixture = sum(design.variables[v].width for v in used) > 1 or design.offsets or keeps_effects
        if with_fitted and is_mixture:
            places.append(None)
        moments = rows.sum(partial(_moments, equation, echoing, places)) or (None,) * len(places)
        found = [(p, m) for p, m in zip(places, moments, strict=True) if m and m.sd > 1e-13 * abs(m.mean)]
        means, sds = np.array([(m.mean, m.sd) for _, m in found]).reshape(-1, 2).T
        return cls(tuple(place for place, _ in found), means, sds, echoing)

    def __len__(self) -> int:
        return len(self.places)

    def standardized(self, regressor: int, frame: Frame, eta: Array) -> Array:
        """The rows' standard scores along one regressor. An infinite η, which has no weight, gets 0."""
        scores: Array = _along(self.places[regressor], self.echoing, frame, eta) - self.means[regressor]
        scores /= self.sds[regressor]
        return scores if self.places[regressor] is not None else np.where(np.isfinite(eta), scores, 0.0)


def _along(place: int | None, echoing: GroupEffects | None, frame: Frame, eta: Array) -> Array:
    if place is not None:
        return np.asarray(frame.values[place][0], dtype=float)
    return eta - echoing.layout.times(frame, echoing.values) if echoing else eta


def _moments(
    equation: Equation, echoing: GroupEffects | None, places: list[int | None], frame: Frame
) -> tuple[Moments, ...] | None:
    eta = equation.eta(frame)
    kept = np.isfinite(eta)
    if not kept.any():
        return None
    frequency = None if frame.frequency is None else frame.frequency[kept]
    return tuple(Moments.of(_along(place, echoing, frame, eta)[kept], frequency) for place in places)
