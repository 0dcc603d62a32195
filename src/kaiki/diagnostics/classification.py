"""How well a fit tells events from non-events, and whether its probabilities come true."""

from dataclasses import dataclass

import numpy as np

from kaiki.data.sums import ByKey
from kaiki.data.table import Array
from kaiki.data.threads import Arithmetic
from kaiki.design.frames import Frame
from kaiki.diagnostics.bins import FittedValueBins
from kaiki.diagnostics.category_groups import CategoryGroups
from kaiki.errors import KaikiError
from kaiki.estimation.records import Regression
from kaiki.inference.distributions import critical_value
from kaiki.inference.tables import LEVEL

EXACT_ROWS = 100_000
CALIBRATION_BINS = 10
_CURVE_POINTS = 1000


@dataclass(frozen=True, eq=False)
class Calibration:
    """Bins of about equal weight, in rising order of the fitted probability. Ties stay together."""

    #: The mean fitted probability.
    predicted: Array
    #: The share of events.
    observed: Array
    #: The trials: the sum of the rows' weights.
    size: Array

    @property
    def limits(self) -> tuple[Array, Array]:
        """Wilson's interval for each share: (p + z²/2n ± z √(p(1 - p)/n + z²/4n²)) / (1 + z²/n)."""
        share, spread = self.observed, critical_value(LEVEL, np.inf) ** 2 / self.size
        centre, margin = share + spread / 2, np.sqrt(spread * share * (1 - share) + spread**2 / 4)
        return (centre - margin) / (1 + spread), (centre + margin) / (1 + spread)


@dataclass(frozen=True, eq=False)
class Classification:
    """The ROC curve from (0, 0) to (1, 1), the area under it, and the calibration.

    The rates and the area are NaN if there are no events or nothing else.
    """

    false_positive_rate: Array
    true_positive_rate: Array
    auc: float
    calibration: Calibration


@Arithmetic()
def classification(regression: Regression) -> Classification:
    """AUC = P(an event has a higher fitted probability than a non-event), with ties counting half.

    It is exact for up to `EXACT_ROWS` rows. Beyond that, rows in the same narrow bin count as ties.
    """
    equation = regression.estimates.equation
    if not equation.likelihood.models_events:
        raise KaikiError(
            "ROC curves and calibration are for the binomial family, and this model is {family}.",
            family=equation.likelihood.name,
        )
    by_mean = FittedValueBins.of(regression, EXACT_ROWS)

    def task(frame: Frame) -> ByKey:
        etas = equation.etas(frame)[1]
        columns = (frame.y, 1 - frame.y, equation.likelihood.predict(etas)[0])
        return by_mean.sums(etas[0], *(c if frame.weight is None else c * frame.weight for c in columns))

    return _classification(regression.rows.sum(task))


@Arithmetic()
def classification_by_group(regression: Regression, groups: CategoryGroups) -> list[Classification]:
    """The same for each group of a response's categories, against all the others."""
    equation, totals = regression.estimates.equation, regression.rows.totals
    logit = equation.likelihood.mean_link.link
    bins = [FittedValueBins(c, 1.0, totals.rows <= EXACT_ROWS) for c in logit(groups.members @ totals.shares)]

    def task(frame: Frame) -> tuple[ByKey, ...]:
        weight = 1.0 if frame.weight is None else frame.weight
        fitted = np.minimum(
            groups.members @ np.array(equation.likelihood.predict(equation.etas(frame)[1])), 1
        )
        return tuple(
            own.sums(logit(p), weight * y, weight * (1 - y), weight * p)
            for own, y, p in zip(bins, groups.observed(frame.y), fitted, strict=True)
        )

    return [_classification(sums) for sums in regression.rows.sum(task)]


def _classification(sums: ByKey) -> Classification:
    events, others, expected = sums.totals()[1]
    false, true = (np.append(0.0, counts[::-1].cumsum()) for counts in (others, events))
    false, true = false / false[-1], true / true[-1]
    shown = _corners(false + true)
    auc = float(np.trapezoid(true, false))
    return Classification(false[shown], true[shown], auc, _calibration(events, events + others, expected))


def _corners(distance: Array) -> Array:
    """The places of enough points to draw the curve, given how far along it each one lies."""
    if len(distance) <= _CURVE_POINTS or np.isnan(distance[-1]):
        return np.arange(min(len(distance), _CURVE_POINTS))
    after = np.searchsorted(distance, np.linspace(0, 2, _CURVE_POINTS // 2))
    return np.unique(np.concatenate([np.maximum(after - 1, 0), after]))


def _calibration(events: Array, sizes: Array, expected: Array) -> Calibration:
    middles = (sizes.cumsum() - sizes / 2) / sizes.sum()
    bins = np.minimum(middles * CALIBRATION_BINS + 1e-9, CALIBRATION_BINS - 1).astype(np.intp)
    events, sizes, expected = ByKey(bins, np.array([events, sizes, expected])).totals()[1]
    return Calibration(expected / sizes, events / sizes, sizes)
