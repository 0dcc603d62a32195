"""The spread of a two-part model's counts above 0, which its part for the zeros cannot explain."""

from typing import NamedTuple

import numpy as np

from kaiki.diagnostics.influence import RowDiagnostics
from kaiki.estimation.records import Regression


class PositiveSpread(NamedTuple):
    """Sums over the rows above 0, with Pearson's r for the count given that it is above 0.

    `excess` sums Farrington's r² - 1 - (y - m)κ₃/κ₂², whose mean is 0 and which one large count on a small
    mean does not sway. Its variance is 2 + κ₄/κ₂² - κ₃²/κ₂³, and its third moment is about 8 + 4κ₃²/κ₂³.
    """

    rows: float
    weight: float
    squares: float
    excess: float
    variance: float
    third: float

    @classmethod
    def of(cls, values: RowDiagnostics) -> "PositiveSpread":
        mean, second, third, fourth = values.likelihood.cumulants_above_zero(values.etas)
        kept = (values.frame.y > 0) & (second > 0)
        gap, second, third, fourth = (own[kept] for own in (values.frame.y - mean, second, third, fourth))
        times, prior = values.repeats[kept], np.broadcast_to(values.prior, len(kept))[kept]
        weight, squares, skew = times * prior, gap**2 / second, third**2 / second**3
        variance = 2 + fourth / second**2 - skew
        return cls(
            times.sum(),
            weight.sum(),
            weight @ squares,
            weight @ (squares - 1 - gap * third / second**2),
            weight * prior @ variance,
            weight * prior**2 @ ((8 + 4 * np.minimum(skew, 20)) * (variance / 2) ** 2),
        )

    def df(self, regression: Regression) -> float:
        """The rows, less the count part's coefficients."""
        model = regression.estimates
        return self.rows - min(model.design.width, model.rank)

    def ratio(self, regression: Regression) -> float:
        """Pearson's χ² over its degrees of freedom; 1 if there are none."""
        df = self.df(regression)
        return self.squares / self.weight * self.rows / df if df > 0 else 1.0


def fits_too_badly(regression: Regression) -> bool:
    """Whether -ℓ/n is above the most that the entropy could be for any share q of counts above 0.

    Those have the mean m = ȳ/q, and at most a geometric's entropy, or ½ log 2πe(m + m²/θ + 1/12).
    """
    model, totals = regression.estimates, regression.rows.totals
    q = np.linspace(0.02, 0.98, 25) * min(totals.y_mean, 1)
    m = totals.y_mean / q
    normal = 0.5 * np.log(2 * np.pi * np.e * (m + m * m * np.nan_to_num(1 / model.theta) + 1 / 12))
    above = np.minimum(normal, np.log(m) - (m - 1) * np.log1p(-1 / m))
    return bool(model.deviance / 2 / totals.weight > (q * (above - np.log(q)) - (1 - q) * np.log1p(-q)).max())
