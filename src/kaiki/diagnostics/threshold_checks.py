"""Whether each term of an ordinal model has the same effect at every threshold."""

from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from kaiki.data.table import Array
from kaiki.diagnostics.diagnosis import Diagnosis
from kaiki.diagnostics.influence import RowDiagnostics
from kaiki.diagnostics.registry import CheckList, Summand
from kaiki.diagnostics.regressors import MOST_PREDICTORS
from kaiki.diagnostics.score_tests import Addition, ScoreTest, score_sums, score_tests
from kaiki.diagnostics.verdict import ALPHA, Verdict, p_text, rounded
from kaiki.estimation.records import ModelTerm
from kaiki.likelihoods.links import Scale
from kaiki.messages import Message

CHECKS = CheckList()

# Cohen's small effect. It is about what slopes of 0.4, 0.5 and 0.6 for a standard deviation give.
_CHANGE = 0.1
_MOST_COLUMNS = 20
_LEAST_ROWS = 5
_MOST_STRETCHES = 11


def _terms(diagnosis: Diagnosis) -> list[ModelTerm]:
    return [term for term in diagnosis.model.equation.terms if len(term.columns) <= _MOST_COLUMNS][
        :MOST_PREDICTORS
    ]


def _directions(diagnosis: Diagnosis) -> Array:
    """How the thresholds may move apart: each by itself, or in line with its neighbours beside few rows."""
    totals = diagnosis.totals
    below = np.cumsum(totals.shares[:-1])
    least = max(_LEAST_ROWS / totals.count, (len(totals.shares) > _MOST_STRETCHES) / _MOST_STRETCHES) - 1e-9
    free, last = [], 0.0
    for place, share in enumerate(below):
        if min(share - last, 1 - share) >= least:
            free.append(place)
            last = share
    heights = diagnosis.likelihood.link.link(below)
    # None moves the first threshold, whose place among the η is that of the linear predictor.
    return np.array([np.interp(heights, heights[free], unit) for unit in np.eye(len(free))[1:]])


def _additions(diagnosis: Diagnosis) -> list[Addition]:
    if not diagnosis.likelihood.is_ordered or not diagnosis.has_residuals:
        return []
    terms, directions = _terms(diagnosis), _directions(diagnosis)
    if not terms or not len(directions):
        return []
    ends = accumulate((len(term.columns) for term in terms), initial=0)
    columns = partial(_columns, np.concatenate([term.columns for term in terms]))
    return [Addition(directions, columns, [slice(*pair) for pair in pairwise(ends)])]


def _columns(places: Array, values: RowDiagnostics) -> Array:
    block = values.influence.equation.predictors.stack(values.frame).blocks[0]
    if not block.codes:
        return np.asarray(block.dense[places])
    return np.ascontiguousarray(block.sparse()[:, places].toarray().T)


def _summand(diagnosis: Diagnosis) -> Summand | None:
    return partial(score_sums, additions) if (additions := _additions(diagnosis)) else None


@CHECKS.add(
    "proportional_odds",
    Message("Effects differ between thresholds"),
    Message("No unequal effects found"),
    _summand,
)
def proportional_odds(diagnosis: Diagnosis, sums: tuple[Any, ...]) -> Verdict | None:
    """For each term, a score test of giving it coefficients of its own at each threshold.

    The size is Cohen's w = √((χ² - df)/n): the root mean square of the probabilities' relative changes.
    """

    def change(test: ScoreTest) -> float:
        return float(np.sqrt(test.gain / diagnosis.totals.weight))

    tests = score_tests(diagnosis, _additions(diagnosis), sums, lambda test: change(test) > _CHANGE)
    if not tests:
        return None
    tests.sort(key=lambda test: (test.p, -test.gain))
    faults = [test for test in tests if test.p < ALPHA and change(test) > _CHANGE]
    worst, terms = (faults or tests)[0], _terms(diagnosis)
    facts = {
        "name": terms[worst.group].label,
        "change": rounded(100 * change(worst), 2),
        "p": p_text(worst.p, len(tests)),
    }
    is_odds = diagnosis.likelihood.link.scale is Scale.LOG_ODDS
    evidence = Message(
        "The model assumes {assumption}. Giving {name} its own effect at each threshold would change the "
        "fitted probabilities by about {change}% of their size ({p}).",
        assumption=Message("proportional odds") if is_odds else Message("parallel slopes"),
        **facts,
    )
    if others := [terms[test.group].label for test in faults[1:]]:
        also = Message("The assumption also fails for {terms}.", terms=others)
        evidence = Message("{sentence} {next}", sentence=evidence, next=also)
    remedy = Message(
        "One coefficient is then an average of effects that differ. "
        'Use family="multinomial", which gives each category its own.'
    )
    measures = {"proportional_odds_change": change(worst), "proportional_odds_p": worst.p}
    return Verdict.tested(evidence, remedy if faults else None, measures, worst.p)
