"""Whether each residual resembles the one before it, as in a time series."""

from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np
from scipy.special import ndtr

from kaiki.data.table import Array
from kaiki.design.design import Design
from kaiki.design.folds import times_in
from kaiki.diagnostics.diagnosis import Diagnosis
from kaiki.diagnostics.influence import RowDiagnostics
from kaiki.diagnostics.registry import CheckList, Summand
from kaiki.diagnostics.sorted_rows import LeadingRows, Sorting, sorting_of
from kaiki.diagnostics.verdict import ALPHA, Verdict, p_text, rounded
from kaiki.messages import Message

CHECKS = CheckList()

# With a persistent predictor, this much makes standard errors about a quarter too small.
_CORRELATION = 0.3
_LEAST_ROWS = 10


@dataclass(frozen=True)
class _Neighbours:
    """For a run of residuals: n, Σe², Σ(eₜ - eₜ₋₁)² and Σ(eₜeₜ₋₁)². Its ends join it to the next run."""

    sums: Array
    first: float
    last: float

    @staticmethod
    def of(e: Array) -> "_Neighbours":
        steps, products = np.diff(e), e[1:] * e[:-1]
        return _Neighbours(np.array([len(e), e @ e, steps @ steps, products @ products]), e[0], e[-1])

    def __add__(self, other: "_Neighbours") -> "_Neighbours":
        seam = [0, 0, (other.first - self.last) ** 2, (other.first * self.last) ** 2]
        return _Neighbours(self.sums + other.sums + seam, self.first, other.last)

    @property
    def durbin_watson(self) -> float:
        """d = Σ(eₜ - eₜ₋₁)²/Σe²."""
        return float(self.sums[2] / self.sums[1])

    @property
    def correlation(self) -> float:
        return 1 - self.durbin_watson / 2

    @property
    def p(self) -> float:
        """One-sided. r is about N(0, 1/n), and wider where large residuals meet more than r explains."""
        (count, squares, _, products), r = self.sums, self.correlation
        return float(ndtr(-r / np.sqrt(max(1 / count, products / squares / squares / (1 + 2 * r * r)))))

    @property
    def are_alike(self) -> bool:
        return self.p < ALPHA and self.correlation > _CORRELATION


_Sums: TypeAlias = tuple[_Neighbours, LeadingRows] | list[tuple[Array, Array]]


def _summand(diagnosis: Diagnosis) -> Summand | None:
    """Counted rows have no order, and clusters and random effects already say which rows are alike."""
    model, roles = diagnosis.model, diagnosis.model.spec.roles
    if roles.frequency or roles.cluster or model.is_mixed or diagnosis.likelihood.models_categories:
        return None
    if not diagnosis.has_residuals or diagnosis.df_residual < _LEAST_ROWS:
        return None
    return partial(_in_time, roles.time) if roles.time else partial(_in_row_order, model.design)


def _in_row_order(design: Design, values: RowDiagnostics) -> tuple[_Neighbours, LeadingRows]:
    return _Neighbours.of(values.pearson), LeadingRows.of(design, values.frame, values.pearson)


def _in_time(column: str, values: RowDiagnostics) -> list[tuple[Array, Array]]:
    """Two numbers for each row, which is less than the fit's own errors held."""
    return [(times_in(values.frame.table, column), values.pearson)]


@CHECKS.add(
    "serial_correlation", Message("Serial correlation"), Message("No serial correlation to act on"), _summand
)
def serial_correlation(diagnosis: Diagnosis, sums: _Sums) -> Verdict | None:
    """Positive correlation only, since a negative one errs on the safe side."""
    if isinstance(sums, list):
        times, residuals = map(np.concatenate, zip(*sums, strict=True))
        d = _Neighbours.of(residuals[np.argsort(times)]).durbin_watson
        evidence = Message(
            "In the order of {column}, the Durbin–Watson statistic is {d}. The Newey–West standard errors "
            "allow for serial correlation.",
            column=diagnosis.model.spec.roles.time,
            d=rounded(d),
        )
        return Verdict(evidence, None, {"durbin_watson": d})
    neighbours, leading = sums
    if not np.isfinite(neighbours.durbin_watson):
        return None
    evidence = _evidence(neighbours)
    measures = {"durbin_watson": neighbours.durbin_watson, "serial_p": neighbours.p}
    if neighbours.correlation <= 0:
        return Verdict(evidence, None, measures)
    if not neighbours.are_alike:
        return Verdict.tested(evidence, None, measures, neighbours.p)
    if sorting := sorting_of(leading):
        return Verdict(_evidence(neighbours, sorting), None, measures)
    return Verdict(evidence, _remedy(diagnosis), measures)


@CHECKS.add("pattern_in_rows", Message("A pattern along the rows"), summand=_summand)
def pattern_in_rows(diagnosis: Diagnosis, sums: _Sums) -> Verdict | None:
    """What explains a low Durbin–Watson better than a series does is still missing from the model."""
    if isinstance(sums, list) or not sums[0].are_alike or "curvature" in diagnosis.problems:
        return None
    if not (sorting := sorting_of(sums[1])) or sorting.kind == "response":
        return None
    remedy = Message("Add the group or the period to the model, or give it as cluster=.")
    if sorting.kind == "curve":
        remedy = Message(
            "Let {column} curve with ns(), or let it interact with a factor.", column=sorting.column
        )
    series = Message('If the rows are a time series, use vcov="HAC" as well.')
    return Verdict(
        _evidence(sums[0], sorting), Message("{sentence} {next}", sentence=remedy, next=series), {}
    )


def _evidence(neighbours: _Neighbours, sorting: Sorting | None = None) -> Message:
    evidence = Message(
        "In the order of the rows, the Durbin–Watson statistic is {d}, where well below 2 means that "
        "neighbouring residuals are alike ({p}).",
        d=rounded(neighbours.durbin_watson),
        p=p_text(neighbours.p),
    )
    return Message("{sentence} {next}", sentence=evidence, next=_excuse(sorting)) if sorting else evidence


def _excuse(sorting: Sorting) -> Message:
    if sorting.kind == "response":
        return Message(
            "The rows are sorted by the response, which alone gives that. If they are a time series, "
            'use vcov="HAC".'
        )
    if sorting.kind == "curve":
        return Message(
            "The rows follow {column}, and a curve along it explains that better than a series does.",
            column=sorting.column,
        )
    return Message("The residuals shift in steps, as when rows are sorted by group.")


def _remedy(diagnosis: Diagnosis) -> Message:
    if groupings := diagnosis.model.design.written_groupings:
        return Message(
            "The standard errors are probably too small. Use cluster= with {group}, which allows for any "
            "correlation within a group.",
            group=groupings[0].label,
        )
    return Message(
        "The standard errors are probably too small. If the rows are in order of time, "
        'use vcov="HAC" with time= '
        "naming the column that orders them. If neighbouring rows belong to one group, use cluster=."
    )
