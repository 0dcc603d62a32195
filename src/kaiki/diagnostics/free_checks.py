"""The checks that every fit gets, because its own numbers show when to suspect the problem."""

from functools import partial

import numpy as np

from kaiki.data.sums import Extent
from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.design.response import has_fractions
from kaiki.diagnostics.case import (
    ALPHA,
    Case,
    CheckList,
    Tally,
    Verdict,
    p_text,
    repeats,
    rounded,
    upper_tail,
)
from kaiki.diagnostics.influence import RowValues
from kaiki.families.family import TINY
from kaiki.formula.syntax import Name
from kaiki.formula.values import numbers
from kaiki.inference.records import Study
from kaiki.messages import Message

CHECKS = CheckList()

# Standard errors are then too small by a tenth or more.
_DISPERSION_RATIO = 1.25
_EVENTS_PER_COEFFICIENT = 5
# As logarithms, these would be exposures that differ 500 million times, or 20 times in exact powers of e.
_OFFSET_RANGE, _WHOLE_OFFSET_RANGE = 20, 3


def _bare_offsets(study: Study) -> list[Name]:
    """The columns that are offsets as they stand, where an offset should be a logarithm."""
    model = study.estimates
    if model.pairing.link.name != "log":
        return []
    return [node for node in model.design.offsets if isinstance(node, Name)]


def _extent_and_fractions(column: str, frame: Frame) -> tuple[Extent, int]:
    values = numbers(frame.table.columns[column])
    return Extent.of(values), int(has_fractions(values))


def _unlogged_offset(case: Case) -> tuple[Name, Extent] | None:
    for column in _bare_offsets(case.study):
        extent, fractional = case.sample.sum(partial(_extent_and_fractions, column.name))
        if extent.low > 0 and extent.high - extent.low >= (
            _OFFSET_RANGE if fractional else _WHOLE_OFFSET_RANGE
        ):
            return column, extent
    return None


@CHECKS.add(
    "unlogged_offset",
    Message("Offset without a logarithm"),
    screen=lambda study: bool(_bare_offsets(study)),
)
def unlogged_offset(case: Case, _: None) -> Verdict | None:
    """An offset whose values look like exposures, and not like their logarithms."""
    if not (found := _unlogged_offset(case)):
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


def _fixes_dispersion(study: Study) -> bool:
    model, facts = study.estimates, study.rows.facts
    pairing = model.equation.pairing
    if pairing.family.has_dispersion or model.setup.theta_estimated:
        return False
    return facts.weight != facts.count or not pairing.is_binomial


def _may_be_overdispersed(study: Study) -> bool:
    model = study.estimates
    # Firth's method leaves Pearson's χ² as NaN, which passes this screen.
    return _fixes_dispersion(study) and not model.pearson <= _DISPERSION_RATIO * model.df_residual


def _dispersion_tally(case: Case) -> Tally | None:
    if not _fixes_dispersion(case.study) or not case.model.df_residual > 0:
        return None
    if _unlogged_offset(case):  # the misfit is then the offset's, and no other family would mend it
        return None
    return None if case.pairing.is_binomial and case.is_binary else _dispersion_sums


def _dispersion_sums(values: RowValues) -> Array:
    """Sums of 1, r², r² - (y - μ)V′/V, and the third moment of the last, which is 8 + 4V′²/(wV).

    Taking away (y - μ)V′/V, as Farrington's statistic does, keeps one event on a tiny mean from counting.
    """
    family, times = values.pairing.family, repeats(values)
    slope = family.variance_slope(values.fitted)
    ratio = np.where(times > 0, slope / np.maximum(family.variance(values.fitted), TINY), 0.0)
    squares = values.pearson**2
    third = 8 + 4 * np.minimum(slope * ratio / values.prior, 20)
    return np.array(
        [times.sum(), times @ squares, times @ (squares - values.response * ratio), times @ third]
    )


@CHECKS.add(
    "overdispersion",
    Message("Overdispersion"),
    Message("No overdispersion found"),
    _dispersion_tally,
    _may_be_overdispersed,
)
def overdispersion(case: Case, sums: Array) -> Verdict | None:
    """Pearson's χ² over its degrees of freedom is large, and Farrington's statistic agrees."""
    model, (count, pearson, adjusted, third) = case.model, sums
    if not count:
        return None
    df = model.df_residual * count / model.nobs
    ratio = pearson / df if np.isnan(model.pearson) else model.pearson / model.df_residual
    spread = 1 + np.nan_to_num(1 / model.theta)
    p = upper_tail(adjusted - df, 2 * df * spread, third * df / count * spread**2)
    measures = {"dispersion_ratio": ratio, "overdispersion_p": p}
    if not (min(ratio, adjusted / df) > _DISPERSION_RATIO and p < ALPHA):
        evidence = Message(
            "The variance is {ratio} times what the {family} family expects ({p}).",
            ratio=rounded(ratio),
            family=case.family.name,
            p=p_text(p),
        )
        return Verdict.tested(evidence, None, measures, p)
    evidence = Message(
        "The response is overdispersed: its variance is {ratio} times what the {family} family allows ({p}).",
        ratio=rounded(ratio),
        family=case.family.name,
        p=p_text(p),
    )
    return Verdict(evidence, _dispersion_remedy(case, ratio), measures)


def _dispersion_remedy(case: Case, ratio: float) -> Message:
    if case.is_robust:
        return Message("The robust standard errors allow for this, but AIC and prediction intervals do not.")
    if case.pairing.is_binomial:
        remedy = Message('Use family="quasibinomial".')
    elif case.family.name == "poisson":
        remedy = Message('Use family="quasipoisson" or family="negbin".')
    elif case.family.name == "negbin":
        remedy = Message('Use family="negbin", which estimates theta.')
    else:
        remedy = Message('Use vcov="HC3".')
    return Message(
        "The standard errors should be about {factor} times as large. {remedy}",
        factor=rounded(ratio**0.5, 2),
        remedy=remedy,
    )


def _events(study: Study) -> float:
    """The total count, or the number of the rarer outcome. Weights scaled to a small sum hide no events."""
    pairing, facts = study.estimates.equation.pairing, study.rows.facts
    if pairing.is_binomial:
        return min(facts.y_mean, 1 - facts.y_mean) * max(facts.weight, facts.count)
    return facts.y_mean * max(facts.weight, facts.count) if pairing.family.discrete else np.nan


def _slopes(study: Study) -> float:
    return max(study.estimates.rank - study.estimates.design.intercept, 1)


def _has_few_events(study: Study) -> bool:
    return _events(study) + 1e-6 < _EVENTS_PER_COEFFICIENT * _slopes(study)


@CHECKS.add("few_events", Message("Too few events"), Message("Enough events"), screen=_has_few_events)
def few_events(case: Case, _: None) -> Verdict | None:
    """Estimates are biased away from 0 and Wald intervals are poor with few events to a coefficient."""
    events, slopes = _events(case.study), _slopes(case.study)
    if np.isnan(events) or case.facts.fractional or not (case.family.discrete or case.is_binary):
        return None
    numbers = {"events": round(events), "each": rounded(events / slopes), "least": _EVENTS_PER_COEFFICIENT}
    if case.pairing.is_binomial:
        evidence = Message(
            "The rarer outcome has a count of {events}: {each} for each coefficient, where {least} is the "
            "least that is advisable.",
            **numbers,
        )
    else:
        evidence = Message(
            "The counts add up to {events}: {each} for each coefficient, where {least} is the least that is "
            "advisable.",
            **numbers,
        )
    remedy = None
    if _has_few_events(case.study):
        remedy = Message("The estimates are unstable. Use fewer terms or more data.")
        if case.model.setup.method == "ml" and case.family.name in ("binomial", "poisson"):
            remedy = Message('The estimates tend to be too extreme. Use fewer terms, or method="firth".')
    return Verdict(evidence, remedy, {"events_per_coefficient": events / slopes})


def _may_be_line_on_binary(study: Study) -> bool:
    return study.rows.facts.y_range == (0, 1) and study.estimates.pairing.is_linear


def _binary_tally(case: Case) -> Tally | None:
    return _outside_probabilities if _may_be_line_on_binary(case.study) and case.is_binary else None


def _outside_probabilities(values: RowValues) -> tuple[Extent, float, float]:
    times = repeats(values)
    return Extent.of(values.fitted), times @ (np.abs(values.fitted - 0.5) > 0.5 + 1e-9), times.sum()


@CHECKS.add(
    "linear_on_binary",
    Message("Straight line on a 0/1 response"),
    Message("No impossible probabilities"),
    _binary_tally,
    _may_be_line_on_binary,
)
def linear_on_binary(case: Case, sums: tuple[Extent, float, float]) -> Verdict:
    """A line leaves [0, 1], and its errors cannot have one variance. Plain group means are let be."""
    extent, outside, count = sums
    design = case.model.design
    evidence = Message(
        "{response} is 0 or 1, and the straight line predicts as little as {least}% and as much as {most}%.",
        response=design.response_label,
        least=rounded(100 * round(extent.low, 9)),
        most=rounded(100 * extent.high),
    )
    is_line = case.model.rank > 1 and [design.factors_of(t) == t.variables for t in design.terms] != [True]
    remedy = None
    if outside or (is_line and not case.is_robust):
        remedy = Message(
            'Logistic regression keeps probabilities between 0% and 100%: use glm with family="binomial".'
        )
    return Verdict(evidence, remedy, {"impossible_share": outside / count})
