"""How often each count occurs, and how often the model expects it to."""

from dataclasses import dataclass

import numpy as np

from kaiki.data.by_key import ByKey
from kaiki.data.sums import First, weighted_sum
from kaiki.data.table import Array
from kaiki.data.threads import Arithmetic
from kaiki.design.frames import Frame
from kaiki.diagnostics.bins import FittedValueBins, sums_by_pair
from kaiki.errors import KaikiError
from kaiki.estimation.records import Regression
from kaiki.likelihoods.loss import Totals

MOST_BINS = 50
_EXACT_ROWS = 2000


@dataclass(frozen=True, eq=False)
class CountFrequencies:
    """At most `MOST_BINS` bins, each of `width` counts starting at its entry of `counts`.

    The first bin also takes whatever lies below it and the last whatever lies above, so that both
    sets of frequencies add up to the number of rows. Weights count as repeats.
    """

    counts: Array
    width: int
    observed: Array
    expected: Array
    observed_zeros: float
    expected_zeros: float


def has_count_distribution(regression: Regression) -> bool:
    """Whether the response is counts with no upper limit, and the family says how likely each count is."""
    return regression.estimates.likelihood.models_counts and has_discrete_distribution(regression)


def has_discrete_distribution(regression: Regression) -> bool:
    """Whether the response is whole counts or successes, and the family gives their distribution."""
    likelihood = regression.estimates.likelihood
    return likelihood.discrete and likelihood.has_distribution and not regression.rows.totals.fractional


@Arithmetic()
def count_frequencies(regression: Regression) -> CountFrequencies:
    """The expected frequency of a count k is Σ Pᵢ(Y = k). Rows that are much alike are first grouped."""
    model = regression.estimates
    equation, likelihood = model.equation, model.likelihood
    if not has_count_distribution(regression):
        raise KaikiError(
            'Expected counts need a response of whole counts with family="poisson" or "negbin". '
            "This model is {family}.",
            family=likelihood.name,
        )
    by_mean = FittedValueBins.of(regression, _EXACT_ROWS)
    counts, width = _bins(regression.rows.totals)

    def task(frame: Frame) -> tuple[ByKey, First, Array, float]:
        etas, y = equation.etas(frame)[1], np.rint(frame.y)
        weight = np.ones(len(frame)) if frame.weight is None else frame.weight
        bins = np.minimum((y - counts[0]) / width, len(counts) - 1).astype(np.intp)
        if likelihood.models_zeros:
            groups = sums_by_pair(etas[:2], weight, by_mean.exact)
        else:
            groups = by_mean.sums(etas[0], weight, weight * likelihood.predict(etas)[0])
        return groups, First(etas[2:]), np.bincount(bins, weight, len(counts)), weighted_sum(weight, y == 0)

    groups, extra, observed, zeros = regression.rows.sum(task)
    sizes, *totals = groups.totals()[1]
    ones, means = np.ones(len(sizes)), [total / sizes for total in totals]
    etas = [*means, *extra.value] if likelihood.models_zeros else [likelihood.link.link(means[0])]
    distribution = likelihood.distribution(etas, model.dispersion, ones)
    at_most = [sizes @ distribution.cdf(k * ones) for k in (0, *counts[1:] - 1)]
    expected = np.maximum(np.diff([0, *at_most[1:], sizes.sum()]), 0)
    return CountFrequencies(counts, width, observed, expected, zeros, float(at_most[0]))


def _bins(totals: Totals) -> tuple[Array, int]:
    """One count to a bin where that shows most of the rows, so that a long tail does not blur the rest."""
    least, most = np.rint(totals.y_range)
    first = least if least >= MOST_BINS else 0.0
    last = min(most + 1, first + max(MOST_BINS - 1, 5 * (totals.y_mean - first)))
    width = int(np.ceil((last - first + 1) / MOST_BINS))
    return first + float(width) * np.arange((last - first) // width + 1), width
