"""Checks of what the estimates rest on: separated and single rows, and predictors that overlap."""

from collections import Counter
from functools import partial
from typing import NamedTuple

import numpy as np

from kaiki.data.sums import Extent
from kaiki.design.design import Design
from kaiki.diagnostics.collinearity import is_too_wide, variance_inflation
from kaiki.diagnostics.diagnosis import Diagnosis
from kaiki.diagnostics.influence import InfluentialRow, MostInfluential, RowDiagnostics
from kaiki.diagnostics.registry import CheckList, Summand
from kaiki.diagnostics.verdict import ALPHA, Verdict, rounded
from kaiki.inference.distributions import critical_value
from kaiki.messages import Message

CHECKS = CheckList()

_NAMED_ROWS = 5
_VIF = 10
# A factor with more levels is expected to have some with a single row.
_MOST_LEVELS = 20


@CHECKS.add("separation", Message("Separation"))
def separation(diagnosis: Diagnosis, _: None) -> Verdict | None:
    """The other checks see only the remaining rows, in which all may be well."""
    model = diagnosis.model
    if not any(note.code == "separation" for note in model.notes):
        return None
    evidence = Message("The model predicts some rows without error, so not every estimate is finite.")
    remedy = Message("Merge sparse levels, or leave out the term or the groups that the fit's warning names.")
    if model.likelihood.has_jeffreys_prior and not model.groups:
        remedy = Message('For finite estimates, use method="firth" or merge sparse levels.')
    return Verdict(evidence, remedy, {})


class _InfluenceLimits(NamedTuple):
    """A row is influential if it is an outlier with Cook's D above 0.5, or is remote with D above 1.

    A remote row that lies within two standard deviations of the fit needs a D above 4.
    """

    scale: float
    residual: float
    leverage: float
    lone_rows: bool


def _influence_summand(diagnosis: Diagnosis) -> Summand | None:
    model = diagnosis.model
    if not (diagnosis.has_residuals and diagnosis.influence.coefficients and diagnosis.has_leverages):
        return None
    df = model.df_residual
    residual = critical_value(1 - ALPHA, df - 1 if diagnosis.likelihood.has_dispersion else np.inf)
    if diagnosis.likelihood.has_dispersion:
        residual *= np.sqrt(df / (df - 1 + residual**2))  # as the row itself inflates the dispersion
    design = model.design
    lone_rows = not design.absorbs and all(len(own.levels or ()) <= _MOST_LEVELS for own in design.variables)
    leverage = 3 * diagnosis.influence.coefficients / model.nobs
    return partial(_influential, _InfluenceLimits(diagnosis.scale, residual, leverage, lone_rows))


def _influential(limits: _InfluenceLimits, values: RowDiagnostics) -> tuple[Extent, float, MostInfluential]:
    adjustment = values.influence.dispersion / limits.scale
    distances = np.nan_to_num(values.coefficient_distance * adjustment)
    largest = Extent.of(distances)
    if limits.lone_rows:
        distances[values.is_lone] = np.inf
    if not len(rows := np.flatnonzero(distances > 0.5)):
        return largest, 0.0, MostInfluential([], _NAMED_ROWS)
    residuals, believed = values.outlyingness(rows)
    pull, residuals = distances[rows] * believed, residuals * np.sqrt(adjustment)
    outlying = (pull > 0.5) & (residuals > limits.residual)
    remote = (pull > np.where(residuals > 2, 1, 4)) & (values.coefficient_leverage[rows] > limits.leverage)
    rows = rows[outlying | remote | np.isinf(distances[rows])]
    worst = rows[np.argsort(-distances[rows], kind="stable")[:_NAMED_ROWS]]
    named = [InfluentialRow(distances[row], values.frame.table.locate(row)) for row in worst]
    return largest, values.repeats[rows].sum(), MostInfluential(named, _NAMED_ROWS)


@CHECKS.add(
    "influential_rows", Message("Influential rows"), Message("No influential rows"), _influence_summand
)
def influential_rows(diagnosis: Diagnosis, sums: tuple[Extent, float, MostInfluential]) -> Verdict:
    """Cook's distance says how far the estimates move without a row, against their own uncertainty."""
    largest, count, worst = sums
    measures = {"max_cooks_distance": largest.high, "influential_rows": count}

    def shown(distance: float) -> float | Message:
        if diagnosis.model.groups:
            return Message("{distance} (for the coefficients alone)", distance=distance)
        adjusted = diagnosis.scale > 1.05 * diagnosis.model.dispersion
        return (
            Message("{distance} (allowing for overdispersion)", distance=distance) if adjusted else distance
        )

    if not worst.rows:
        evidence = Message(
            "The largest Cook's distance is {distance}. Only an unusual row with one above 0.5 is a concern.",
            distance=shown(rounded(largest.high, 2)),
        )
        return Verdict(evidence, None, measures)
    rows = [
        Message("{row} alone fixes a coefficient", row=row)
        if distance == np.inf
        else Message("{row} has a Cook's distance of {distance}", row=row, distance=shown(rounded(distance)))
        for distance, row, _ in worst.rows
    ]
    evidence = Message(
        "The estimates hang on {count} of {total} rows: {rows}.",
        count=count,
        total=diagnosis.totals.count,
        rows=rows,
    )
    remedy = Message(
        "Look for mistakes in these rows. If they are right, keep them, and report the fit without them too."
    )
    return Verdict(evidence, remedy, measures)


def _stand_apart(design: Design) -> list[bool]:
    """Which terms are judged. Terms that share a column, as x and I(x^2) do, overlap by design."""
    columns = [
        {c for place in term.variables for c in design.variables[place].columns} for term in design.terms
    ]
    uses = Counter(column for own in columns for column in own)
    return [design.intercept and len(columns) > 1 and all(uses[c] == 1 for c in own) for own in columns]


@CHECKS.add("collinearity", Message("Collinearity"), Message("No harmful collinearity"))
def collinearity(diagnosis: Diagnosis, _: None) -> Verdict | None:
    """GVIF^(1/df) for each term."""
    apart = [own for design in diagnosis.model.equation.designs for own in _stand_apart(design)]
    if not any(apart) or is_too_wide(diagnosis.model):
        return None
    table = variance_inflation(diagnosis.regression)
    factors = np.asarray(table["vif"]) ** (1 / np.maximum(table["df"], 1))
    ranked = [place for place in np.argsort(-factors) if apart[place] and np.isfinite(factors[place])]
    if not ranked:
        return None
    measures = {"max_vif": factors[ranked[0]]}
    high = [f"{table['term'][place]} ({factors[place]:.1f})" for place in ranked if factors[place] > _VIF]
    if not high:
        evidence = Message(
            "The largest variance inflation factor is {vif}, within the limit of {limit}.",
            limit=_VIF,
            vif=rounded(factors[ranked[0]]),
        )
        return Verdict(evidence, None, measures)
    evidence = Message(
        "The other predictors nearly determine {terms}: the variance inflation factor is above {limit}.",
        limit=_VIF,
        terms=high,
    )
    remedy = Message(
        "Their separate effects are hard to tell apart, though predictions are unharmed. Drop or combine "
        "some of them, or test them together."
    )
    return Verdict(evidence, remedy, measures)


@CHECKS.add("penalized", Message("Penalized fit"), suits_shrinkage=True)
def penalized(diagnosis: Diagnosis, _: None) -> Verdict | None:
    """Never a problem. It says why the other checks are missing."""
    evidence = Message(
        "Checks that rest on tests, leverages or the residuals' shape do not hold under a penalty, "
        "and were not "
        "run. Judge the fit by validate() or score()."
    )
    return None if diagnosis.model.spec.has_tests else Verdict(evidence, None, {})
