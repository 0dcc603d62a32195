"""The checks that every fit gets, because its own numbers show when to suspect the problem."""

from functools import partial

import numpy as np
import scipy

from kaiki.data.sums import Extent
from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.design.response import has_fractions
from kaiki.diagnostics.diagnosis import Diagnosis
from kaiki.diagnostics.events import may_have_few_events, scarcest_events
from kaiki.diagnostics.influence import RowDiagnostics
from kaiki.diagnostics.positive_counts import PositiveSpread, fits_too_badly
from kaiki.diagnostics.registry import CheckList, Summand
from kaiki.diagnostics.verdict import ALPHA, Verdict, p_text, rounded
from kaiki.estimation.records import Regression
from kaiki.formula.syntax import Name
from kaiki.formula.values import numbers
from kaiki.likelihoods.family import TINY
from kaiki.likelihoods.links import Scale
from kaiki.messages import Message

CHECKS = CheckList()

# Standard errors are then too small by a tenth or more.
_DISPERSION_RATIO = 1.25
# As logarithms, these would be exposures that differ 500 million times, or 20 times in exact powers of e.
_OFFSET_RANGE, _WHOLE_OFFSET_RANGE = 20, 3


def _bare_offsets(regression: Regression) -> list[Name]:
    """The columns that are offsets as they stand, where an offset should be a logarithm."""
    model = regression.estimates
    if model.likelihood.link.scale is not Scale.LOG_MEAN:
        return []
    return [node for node in model.design.offsets if isinstance(node, Name)]


def _extent_and_fractions(column: str, frame: Frame) -> tuple[Extent, int]:
    values = numbers(frame.table.columns[column])
    return Extent.of(values), int(has_fractions(values))


def _unlogged_offset(diagnosis: Diagnosis) -> tuple[Name, Extent] | None:
    for column in _bare_offsets(diagnosis.regression):
        extent, fractional = diagnosis.sample.sum(partial(_extent_and_fractions, column.name))
        if extent.low > 0 and extent.high - extent.low >= (
            _OFFSET_RANGE if fractional else _WHOLE_OFFSET_RANGE
        ):
            return column, extent
    return None


@CHECKS.add(
    "unlogged_offset",
    Message("Offset without a logarithm"),
    screen=lambda regression: bool(_bare_offsets(regression)),
    suits_shrinkage=True,
)
def unlogged_offset(diagnosis: Diagnosis, _: None) -> Verdict | None:
    """An offset whose values look like exposures, and not like their logarithms."""
    if not (found := _unlogged_offset(diagnosis)):
        return None
    column, extent = found
    evidence = Message(
        "The offset {column} runs from {least} to {most}, and under the log link it multiplies the mean by "
        "exp({column}).",
        column=column.text,
        least=extent.low,
        most=extent.high,
    )
    remedy = Message(
        "If it is an exposure, such as people or years, write offset(log({column})).", column=column.text
    )
    return Verdict(evidence, remedy, {})


def _fixes_dispersion(regression: Regression) -> bool:
    model, totals = regression.estimates, regression.rows.totals
    likelihood = model.equation.likelihood
    if likelihood.has_dispersion or likelihood.has_margins or model.held:
        return False
    return totals.weight != totals.count or not likelihood.models_events


def _may_be_overdispersed(regression: Regression) -> bool:
    model = regression.estimates
    if model.is_mixed and model.likelihood.models_events:
        return False  # its remedy is not among the sentences that a saved note can hold
    return _fixes_dispersion(regression) and model.pearson > _DISPERSION_RATIO * model.df_residual


def _dispersion_summand(diagnosis: Diagnosis) -> Summand | None:
    if not _fixes_dispersion(diagnosis.regression) or not diagnosis.model.df_residual > 0:
        return None
    if _unlogged_offset(diagnosis):  # the misfit is then the offset's, and no other family would mend it
        return None
    return None if diagnosis.likelihood.models_events and diagnosis.is_binary else _dispersion_sums


def _dispersion_sums(values: RowDiagnostics) -> Array:
    """Sums of 1, r² - (y - μ)V′/V, and the third moment of the last, which is 8 + 4V′²/(wV).

    Taking away (y - μ)V′/V, as Farrington's statistic does, keeps one event on a tiny mean from counting.
    """
    likelihood, times = values.likelihood, values.repeats
    slope = likelihood.variance_slope(values.fitted)
    ratio = np.where(times > 0, slope / np.maximum(likelihood.variance(values.fitted), TINY), 0.0)
    squares = values.pearson**2
    third = 8 + 4 * np.minimum(slope * ratio / values.prior, 20)
    return np.array([times.sum(), times @ (squares - values.response * ratio), times @ third])


@CHECKS.add(
    "overdispersion",
    Message("Overdispersion"),
    Message("No overdispersion found"),
    _dispersion_summand,
    _may_be_overdispersed,
)
def overdispersion(diagnosis: Diagnosis, sums: Array) -> Verdict | None:
    """Pearson's χ² over its degrees of freedom is large, and Farrington's statistic agrees."""
    model, (count, adjusted, third) = diagnosis.model, sums
    if not count:
        return None
    df = diagnosis.df_residual * count / model.nobs
    ratio = model.pearson / diagnosis.df_residual
    spread = (1 + np.nan_to_num(1 / model.theta)) * diagnosis.design_effects.squares
    p = _upper_tail(adjusted - df, 2 * df * spread, third * df / count * spread**2)
    measures = {"dispersion_ratio": ratio, "overdispersion_p": p}
    if not (min(ratio, adjusted / df) > _DISPERSION_RATIO and p < ALPHA):
        evidence = Message(
            "The variance is {ratio} times what the {family} family expects ({p}).",
            ratio=rounded(ratio),
            family=diagnosis.likelihood.name,
            p=p_text(p),
        )
        return Verdict.tested(evidence, None, measures, p)
    evidence = Message(
        "The response is overdispersed: its variance is {ratio} times what the {family} family allows ({p}).",
        ratio=rounded(ratio),
        family=diagnosis.likelihood.name,
        p=p_text(p),
    )
    return Verdict(evidence, _dispersion_remedy(diagnosis, ratio), measures)


def _upper_tail(total: float, variance: float, third_moment: float) -> float:
    """P(T ≥ total) for a sum T of mean 0, from the shifted χ² that has the same three moments."""
    if third_moment <= 1e-4 * variance**1.5:
        return float(scipy.special.ndtr(-total / np.sqrt(variance)))
    df = 8 * variance**3 / third_moment**2
    return float(scipy.special.chdtrc(df, max(df + total * np.sqrt(2 * df / variance), 0)))


def _dispersion_remedy(diagnosis: Diagnosis, ratio: float) -> Message:
    if diagnosis.is_robust:
        return Message("The robust standard errors allow for this, but AIC and prediction intervals do not.")
    remedy = diagnosis.likelihood.overdispersion_remedy
    if diagnosis.model.is_mixed and diagnosis.likelihood.models_counts:
        remedy = Message('Use family="negbin", which estimates theta.')
    elif diagnosis.model.is_mixed:
        remedy = Message("Number the rows in a column, such as row, and add (1 | row) to the formula.")
    return Message(
        "The standard errors should be about {factor} times as large. {remedy}",
        factor=rounded(ratio**0.5, 2),
        remedy=remedy,
    )


def _fixes_positive_spread(regression: Regression) -> bool:
    likelihood = regression.estimates.spec.likelihood
    return likelihood.models_zeros and not likelihood.extra


def _positive_summand(diagnosis: Diagnosis) -> Summand | None:
    applies = _fixes_positive_spread(diagnosis.regression) and not _unlogged_offset(diagnosis)
    return PositiveSpread.of if applies else None


@CHECKS.add(
    "overdispersion",
    Message("Overdispersion"),
    Message("No overdispersion found"),
    _positive_summand,
    lambda regression: _fixes_positive_spread(regression) and fits_too_badly(regression),
)
def overdispersion_above_zero(diagnosis: Diagnosis, spread: PositiveSpread) -> Verdict | None:
    """The same for a two-part model, among the counts above 0."""
    df, ratio = spread.df(diagnosis.regression), spread.ratio(diagnosis.regression)
    if not df > 0:
        return None
    share = df / spread.rows
    excess = spread.excess + (1 - share) * spread.weight
    inflation = diagnosis.design_effects.squares
    p = _upper_tail(excess, spread.variance * share * inflation, spread.third * share * inflation**2)
    evidence = Message(
        "Among the counts above 0, the variance is {ratio} times what the {family} family allows ({p}).",
        ratio=rounded(ratio),
        family=diagnosis.likelihood.name,
        p=p_text(p),
    )
    remedy = None
    if min(ratio, 1 + excess / (share * spread.weight)) > _DISPERSION_RATIO and p < ALPHA:
        # Unlike a GLM's, these estimates are biased too, so robust errors are no remedy.
        remedy = Message(
            "The estimates and their standard errors are in doubt. Keep the part for the zeros, and use "
            'family="negbin", which estimates theta.'
        )
    return Verdict.tested(evidence, remedy, {"dispersion_ratio": ratio, "overdispersion_p": p}, p)


@CHECKS.add("few_events", Message("Too few events"), Message("Enough events"), screen=may_have_few_events)
def few_events(diagnosis: Diagnosis, _: None) -> Verdict | None:
    """Estimates are biased away from 0 and Wald intervals are poor with few events to a coefficient."""
    events = scarcest_events(diagnosis.regression)
    if (
        not events
        or diagnosis.totals.fractional
        or not (diagnosis.likelihood.discrete or diagnosis.is_binary)
    ):
        return None
    remedy = events.remedy if events.are_few else None
    return Verdict(events.evidence, remedy, {"events_per_coefficient": events.each})


def _may_be_line_on_binary(regression: Regression) -> bool:
    return regression.rows.totals.y_range == (0, 1) and regression.estimates.likelihood.is_least_squares


def _binary_summand(diagnosis: Diagnosis) -> Summand | None:
    return (
        _outside_probabilities
        if _may_be_line_on_binary(diagnosis.regression) and diagnosis.is_binary
        else None
    )


def _outside_probabilities(values: RowDiagnostics) -> tuple[Extent, float, float]:
    times = values.repeats
    return Extent.of(values.fitted), float(times @ (np.abs(values.fitted - 0.5) > 0.5 + 1e-9)), times.sum()


@CHECKS.add(
    "linear_on_binary",
    Message("Straight line on a 0/1 response"),
    Message("No impossible probabilities"),
    _binary_summand,
    _may_be_line_on_binary,
    suits_shrinkage=True,
)
def linear_on_binary(diagnosis: Diagnosis, sums: tuple[Extent, float, float]) -> Verdict:
    """A line leaves [0, 1], and its errors cannot have one variance. Plain group means are let be."""
    extent, outside, count = sums
    design = diagnosis.model.design
    evidence = Message(
        "{response} is 0 or 1, and the straight line predicts as little as {least}% and as much as {most}%.",
        response=design.response_label,
        least=rounded(100 * round(extent.low, 9)),
        most=rounded(100 * extent.high),
    )
    is_line = diagnosis.model.rank > 1 and [design.factors_of(t) == t.variables for t in design.terms] != [
        True
    ]
    remedy = None
    if outside or (is_line and not diagnosis.is_robust):
        remedy = Message(
            'Logistic regression keeps probabilities between 0% and 100%: use glm with family="binomial".'
        )
    return Verdict(evidence, remedy, {"impossible_share": outside / count})
