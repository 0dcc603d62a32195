"""Whether each residual resembles the one before it, as in a time series."""

from dataclasses import dataclass
from functools import partial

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
def serial_correlation(
    diagnosis: Diagnosis, sums: tuple[_Neighbours, LeadingRows] | list[tuple[Array, Array]]
) -> Verdict | None:
    """Durbin and Watson's d = Σ(eₜ - eₜ₋₁)²/Σe². With no correlation, r = 1 - d/2 is about N(0, 1/n).

    The variance is raised where large residuals come together by more than r itself explains.
    """
    if isinstance(sums, list):
        times, residuals = map(np.concatenate, zip(*sums, strict=True))
        neighbours, leading = _Neighbours.of(residuals[np.argsort(times)]), None
    else:
        neighbours, leading = sums
    count, squares, steps, products = neighbours.sums.tolist()
    if not 0 < squares < np.inf:
        return None
    d, r = steps / squares, 1 - steps / squares / 2
    p = float(ndtr(-r / np.sqrt(max(1 / count, products / squares / squares / (1 + 2 * r * r)))))
    measures = {"durbin_watson": d, "serial_p": p}
    if leading is None:
        evidence = Message(
            "In the order of {column}, the Durbin–Watson statistic is {d}. "
            "The Newey–West standard errors allow "
            "for serial correlation.",
            column=diagnosis.model.spec.roles.time,
            d=rounded(d),
        )
        return Verdict(evidence, None, measures)
    evidence = Message(
        "In the order of the rows, the Durbin–Watson statistic is {d}, "
        "where well below 2 means that neighbouring "
        "residuals are alike ({p}).",
        d=rounded(d),
        p=p_text(p),
    )
    if r <= 0:
        return Verdict(evidence, None, measures)
    if not (p < ALPHA and r > _CORRELATION):
        return Verdict.tested(evidence, None, measures, p)
    if sorting := sorting_of(leading):
        return Verdict(Message("{sentence} {next}", sentence=evidence, next=_excuse(sorting)), None, measures)
    return Verdict(evidence, _remedy(diagnosis), measures)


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
    return Message(
        "The residuals shift in steps, as when rows are sorted by group. If so, add the group to the model."
    )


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
