"""How often each count occurs, and how often the model expects it to."""

from dataclasses import dataclass

import numpy as np

from kaiki.data.sums import ByKey, weighted_sum
from kaiki.data.table import Array
from kaiki.data.threads import Arithmetic
from kaiki.design.frames import Frame
from kaiki.design.rows import Facts
from kaiki.diagnostics.grouping import Grouping
from kaiki.errors import KaikiError
from kaiki.inference.records import Study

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


def has_count_distribution(study: Study) -> bool:
    """Whether the response is counts with no upper limit, and the family says how likely each count is."""
    return not study.estimates.pairing.is_binomial and has_discrete_distribution(study)


def has_discrete_distribution(study: Study) -> bool:
    """Whether the response is whole counts or successes, and the family gives their distribution."""
    pairing = study.estimates.pairing
    if not pairing.family.discrete or study.rows.facts.fractional:
        return False
    try:
        pairing.family.cdf(np.zeros(1), np.full(1, 0.5), 1.0, np.ones(1))
    except KaikiError:
        return False
    return True


@Arithmetic()
def count_frequencies(study: Study) -> CountFrequencies:
    """The expected frequency of a count k is Σ P(Y = k | μᵢ). Many rows are first grouped by their μ."""
    model = study.estimates
    equation, family = model.equation, model.pairing.family
    if not has_count_distribution(study):
        raise KaikiError(
            'Expected counts need a response of whole counts with family="poisson" or "negbin". '
            "This model is {family}.",
            family=family.name,
        )
    grouping = Grouping.of(study, _EXACT_ROWS)
    counts, width = _bins(study.rows.facts)

    def task(frame: Frame) -> tuple[ByKey, Array, float]:
        eta, y = equation.eta(frame)[1], np.rint(frame.y)
        weight = np.ones(len(frame)) if frame.weight is None else frame.weight
        bins = np.minimum((y - counts[0]) / width, len(counts) - 1).astype(np.intp)
        groups = grouping.sums(eta, weight, weight * equation.pairing.link.inverse(eta))
        return groups, np.bincount(bins, weight, len(counts)), weighted_sum(weight, y == 0)

    groups, observed, zeros = study.rows.sum(task)
    sizes, totals = groups.totals()[1]
    means, ones = totals / sizes, np.ones(len(sizes))
    at_most = [sizes @ family.cdf(k * ones, means, model.dispersion, ones) for k in (0, *counts[1:] - 1)]
    expected = np.maximum(np.diff([0, *at_most[1:], sizes.sum()]), 0)
    return CountFrequencies(counts, width, observed, expected, zeros, float(at_most[0]))


def _bins(facts: Facts) -> tuple[Array, int]:
    """One count to a bin where that shows most of the rows, so that a long tail does not blur the rest."""
    least, most = np.rint(facts.y_range)
    first = least if least >= MOST_BINS else 0.0
    last = min(most + 1, first + max(MOST_BINS - 1, 5 * (facts.y_mean - first)))
    width = int(np.ceil((last - first + 1) / MOST_BINS))
    return first + float(width) * np.arange((last - first) // width + 1), width
