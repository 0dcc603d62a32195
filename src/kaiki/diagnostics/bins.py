"""Sums of the rows that share a fitted value, or nearly so, in one pass and in bounded room."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kaiki.data.by_key import ByKey
from kaiki.data.table import Array
from kaiki.estimation.records import Regression
from kaiki.likelihoods.likelihood import FAR

# A float has 52 bits after its exponent. Keeping 9 of them cuts each doubling into 512 bins.
_DROPPED_BITS = 52 - 9
_NEAREST, _FARTHEST = 2.0**-30, 2.0**30
_EXACT_STEP, _STEPS = 1e-6, (1 / 64, 1 / 16)


@dataclass(frozen=True)
class FittedValueBins:
    """Gives each linear predictor a key that rises with the fitted mean.

    The key is the leading bits of η's distance from a typical η, so that bins are narrow against
    the spread of the predictions whatever that spread is. If `exact`, only ties share a key.
    """

    centre: float
    direction: float
    exact: bool

    @classmethod
    def of(cls, regression: Regression, exact_rows: int) -> "FittedValueBins":
        """Exact for up to `exact_rows` rows."""
        likelihood, totals = regression.estimates.likelihood, regression.rows.totals
        centre = float(likelihood.link.link(np.array([totals.y_mean]))[0])
        if not np.isfinite(centre):
            centre = regression.solution.problem.typical[0]
        direction = float(np.sign(likelihood.link.derivative(np.array([centre]))[0]))
        return cls(centre, direction, totals.rows <= exact_rows)

    def sums(self, eta: Array, *columns: Array) -> ByKey:
        """The columns' sums for each key."""
        distance = (eta - self.centre) * self.direction
        if self.exact:
            # Rounding keeps equal rows tied, whichever lane of a vector instruction added them up.
            sizes, dropped, nearest, farthest = np.abs(distance.round(12)), 2, 0.0, np.inf
        else:
            sizes, dropped, nearest, farthest = np.abs(distance), _DROPPED_BITS, _NEAREST, _FARTHEST
        first, last = np.array([nearest, farthest]).view(np.int64) >> dropped
        steps = (np.clip(sizes, nearest, farthest).view(np.int64) >> dropped) - first
        return ByKey(np.where(distance < 0, -steps, steps) + (last - first), np.array(columns))


def sums_by_pair(etas: Sequence[Array], weight: Array, exact: bool) -> ByKey:
    """Σw, Σwη₁ and Σwη₂ in the cells of a grid over two linear predictors."""
    pair = np.clip(etas, -FAR, FAR)
    first, second = ((pair + FAR) / (_EXACT_STEP if exact else np.array(_STEPS)[:, None])).astype(np.int64)
    return ByKey(first << 31 | second, np.vstack([weight, weight * pair]))
