"""Sums of the rows that share a fitted value, or nearly so, in one pass and in bounded room."""

from dataclasses import dataclass

import numpy as np

from kaiki.data.sums import ByKey
from kaiki.data.table import Array
from kaiki.estimation.records import Regression

# A float has 52 bits after its exponent. Keeping 9 of them cuts each doubling into 512 bins.
_DROPPED_BITS = 52 - 9
_NEAREST, _FARTHEST = 2.0**-30, 2.0**30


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
