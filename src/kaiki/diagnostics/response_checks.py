"""Checks of whether the family suits the response: its zeros, its range and its probabilities."""

import numpy as np
from scipy.special import betainc, chdtrc, xlogy

from kaiki.data.sums import Extent
from kaiki.data.table import Array
from kaiki.design.response import has_fractions, trials_node
from kaiki.diagnostics.counts import count_frequencies, has_count_distribution
from kaiki.diagnostics.diagnosis import Diagnosis
from kaiki.diagnostics.influence import RowDiagnostics
from kaiki.diagnostics.registry import CheckList, Summand
from kaiki.diagnostics.verdict import ALPHA, Verdict, p_text, rounded
from kaiki.messages import Message

CHECKS = CheckList()

_ZERO_RATIO = 1.1
_SHARE_OF_ROWS = 0.01
_MISPLACED_EVENTS = 0.05


def _counts_summand(diagnosis: Diagnosis) -> Summand | None:
    least, most = diagnosis.totals.y_range
    may_count = least >= 0 and most > 1 and float(least).is_integer() and float(most).is_integer()
    return _negative_counts if diagnosis.likelihood.is_least_squares and may_count else None


def _negative_counts(values: RowDiagnostics) -> tuple[int, Extent, float]:
    negative = float(values.repeats @ (values.fitted < -1e-6))
    return int(has_fractions(values.frame.y)), Extent.of(values.fitted), negative


@CHECKS.add(
    "linear_on_counts",
    Message("Straight line on counts"),
    Message("Few negative predictions"),
    _counts_summand,
    suits_shrinkage=True,
)
def linear_on_counts(diagnosis: Diagnosis, sums: tuple[int, Extent, float]) -> Verdict | None:
    """Whole numbers are only taken for counts when the line goes below 0, since heights are whole too."""
    fractional, extent, negative = sums
    if fractional or not negative:
        return None
    evidence = Message(
        "{response} is whole numbers from 0 up, as counts are, yet the line predicts a negative value for "
        "{count} of {total} rows, down to {least}.",
        response=diagnosis.model.design.response_label,
        count=negative,
        total=diagnosis.totals.count,
        least=rounded(extent.low),
    )
    share = negative / diagnosis.totals.count
    remedy = Message('If these are counts, use glm with family="poisson" or family="negbin".')
    return Verdict(evidence, remedy if share >= _SHARE_OF_ROWS else None, {"impossible_share": share})


def _zeros_summand(diagnosis: Diagnosis) -> Summand | None:
    if diagnosis.model.is_mixed and diagnosis.is_crowded:  # shrunken effects expect too few zeros
        return None
    if diagnosis.likelihood.models_events:
        return (
            _zero_successes
            if diagnosis.likelihood.discrete and not (diagnosis.is_binary or diagnosis.totals.fractional)
            else None
        )
    applies = has_count_distribution(diagnosis.regression) and not diagnosis.likelihood.models_zeros
    return (lambda _: None) if applies else None


def _zero_successes(values: RowDiagnostics) -> Array:
    """The rows with no success, and Σ (1 - μ)^trials."""
    frame = values.frame
    chances = (1 - values.fitted) ** (values.prior if frame.trials is None else frame.trials)
    times = np.ones(len(frame)) if frame.frequency is None else frame.frequency
    return np.array([times @ (frame.y == 0), times @ chances])


@CHECKS.add("excess_zeros", Message("Too many zeros"), Message("No excess of zeros found"), _zeros_summand)
def excess_zeros(diagnosis: Diagnosis, binomial_zeros: Array | None) -> Verdict:
    """The zeros against a binomial with the expected share of them, whose variance bounds theirs."""
    total = diagnosis.totals.count
    if binomial_zeros is None:
        counts, share = count_frequencies(diagnosis.regression), total / diagnosis.totals.weight
        observed, expected = counts.observed_zeros * share, counts.expected_zeros * share
    else:
        observed, expected = binomial_zeros
    zeros, others = np.divide([observed, total - observed], diagnosis.design_effects.residuals)
    p = float(betainc(zeros, others + 1, min(expected / total, 1))) if observed else 1.0
    evidence = Message(
        "The response is 0 in {observed} rows, and the model expects {expected} ({p}).",
        observed=round(observed),
        expected=round(expected, 1) if expected < 100 else round(expected),
        p=p_text(p),
    )
    remedy = None
    if p < ALPHA and observed > max(_ZERO_RATIO * expected, expected + _SHARE_OF_ROWS * total):
        remedy = _zeros_remedy(diagnosis)
    measures = {"observed_zeros": observed, "expected_zeros": expected, "zeros_p": p}
    return Verdict.tested(evidence, remedy, measures, p)


def _zeros_remedy(diagnosis: Diagnosis) -> Message:
    remedy = Message(
        "Some rows may be unable to have any event. Look for a predictor that tells them apart, or model "
        'whether the response is 0 with family="binomial" and the other rows on their own.'
    )
    if diagnosis.likelihood.models_counts and not diagnosis.model.groups:
        remedy = Message(
            'If some rows are unable to have any event, add zero="~ 1", '
            "or name the predictors that tell them "
            "apart in place of the 1. If the first event comes about differently from the rest, use hurdle=."
        )
    if diagnosis.likelihood.models_counts and np.isnan(diagnosis.model.theta):
        return Message('Try family="negbin", which expects more zeros. {other}', other=remedy)
    return remedy


def _has_both_outcomes(diagnosis: Diagnosis) -> bool:
    """Whether the response is events among trials, and not shares of some amount."""
    response = diagnosis.model.design.response
    if (
        not diagnosis.likelihood.models_events
        or not 0 < diagnosis.totals.y_mean < 1
        or diagnosis.totals.fractional
    ):
        return False
    return diagnosis.likelihood.discrete or diagnosis.is_binary or bool(response and trials_node(response))


def _calibration_summand(diagnosis: Diagnosis) -> Summand | None:
    """The effect of a group has seen its rows' outcomes, so sorting by the fitted values sorts by those."""
    applies = _has_both_outcomes(diagnosis) and diagnosis.has_residuals and not diagnosis.model.groups
    return _squared_weights if applies and not diagnosis.is_crowded else None


def _squared_weights(values: RowDiagnostics) -> float:
    return float(np.sum(values.repeats * values.prior**2))


@CHECKS.add("calibration", Message("Calibration"), Message("No miscalibration found"), _calibration_summand)
def calibration(diagnosis: Diagnosis, squared_weights: float) -> Verdict | None:
    """Hosmer and Lemeshow's tenths, tested by their deviance, which small expected counts upset less."""
    bins = diagnosis.classification.calibration
    size, observed, predicted = bins.size, bins.observed, np.clip(bins.predicted, 1e-12, 1 - 1e-12)
    if len(size) < 3:
        return None
    deviance = size @ (
        xlogy(observed, observed / predicted) + xlogy(1 - observed, (1 - observed) / (1 - predicted))
    )
    # Weights on single outcomes are not trials: they scale the variance by Σw²/Σw.
    scale = squared_weights / size.sum() if diagnosis.is_binary else diagnosis.scale
    scale *= diagnosis.design_effects.residuals
    p = float(chdtrc(len(size) - 2, max(2 * deviance / scale, 0))) if scale else 1.0
    gaps = np.abs(observed - predicted)
    error, worst = size @ gaps / size.sum(), gaps.argmax()
    evidence = Message(
        "Fitted probabilities miss the observed rates by {error} percentage points on average. At worst, "
        "{predicted}% is predicted and {observed}% is observed ({p}).",
        error=rounded(100 * error, 2),
        predicted=rounded(100 * round(predicted[worst], 9)),
        observed=rounded(100 * observed[worst]),
        p=p_text(p),
    )
    remedy = None
    if p < ALPHA and error > _MISPLACED_EVENTS * min(diagnosis.totals.y_mean, 1 - diagnosis.totals.y_mean):
        remedy = Message("Let numeric predictors curve with ns(), add interactions, or try another link.")
    return Verdict.tested(evidence, remedy, {"calibration_error": error, "calibration_p": p}, p)


@CHECKS.add("discrimination", Message("Discrimination"), suits_shrinkage=True)
def discrimination(diagnosis: Diagnosis, _: None) -> Verdict | None:
    """Never a problem: a model with weak predictors can still be right."""
    if not _has_both_outcomes(diagnosis):
        return None
    auc = diagnosis.classification.auc
    evidence = Message(
        "The AUC on the fitted rows is {auc}, where 0.5 is chance and 1 is perfect.", auc=rounded(auc)
    )
    if diagnosis.model.groups:
        flattery = Message("The groups' own effects are part of that. validate() gives it for new rows.")
        evidence = Message("{sentence} {next}", sentence=evidence, next=flattery)
    return Verdict(evidence, None, {"auc": auc})
