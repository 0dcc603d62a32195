"""Checks of a model against its data: all of them on request, and the free ones with every fit."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from kaiki.data.threads import Arithmetic
from kaiki.design.frames import Frame
from kaiki.diagnostics import free_checks
from kaiki.diagnostics.diagnosis import Diagnosis
from kaiki.diagnostics.findings import Checks, Finding
from kaiki.diagnostics.influence import Influence
from kaiki.diagnostics.registry import Check, Summand
from kaiki.diagnostics.verdict import Verdict
from kaiki.estimation.records import Regression
from kaiki.language import choose_language
from kaiki.messages import Message
from kaiki.notes import Note

__all__ = ["Checks", "Finding", "free_notes", "run_checks"]


@Arithmetic()
def run_checks(regression: Regression, lang: str | None = None) -> Checks:
    """Every check that applies to the fit. The result prints in `lang`."""
    from kaiki.diagnostics import (
        curvature_checks,
        design_checks,
        group_checks,
        residual_checks,
        response_checks,
        serial_checks,
        threshold_checks,
    )

    lang = choose_language(lang)
    modules = (
        free_checks,
        threshold_checks,
        curvature_checks,
        residual_checks,
        serial_checks,
        design_checks,
        group_checks,
        response_checks,
    )
    has_tests = regression.estimates.spec.has_tests
    checks = [check for module in modules for check in module.CHECKS if has_tests or check.suits_shrinkage]
    findings = []
    measures: dict[str, float] = {}
    for check, verdict in _verdicts(Diagnosis(regression), checks):
        title = check.title if verdict.remedy else check.all_clear or check.title
        findings.append(Finding(check.code, title, verdict.evidence, verdict.remedy))
        measures |= {name: float(value) for name, value in verdict.measures.items()}
    return Checks((f for f in findings if f.remedy), (f for f in findings if not f.remedy), measures, lang)


def free_notes(regression: Regression) -> list[Note]:
    """Advice from the fit's own numbers. Only a suspicion costs anything: a look at a sample of the rows."""
    suspected = [check for check in free_checks.CHECKS if check.screen and check.screen(regression)]
    if not suspected:
        return []
    return [
        Note(check.code, Message("{evidence} {remedy}", evidence=verdict.evidence, remedy=verdict.remedy))
        for check, verdict in _verdicts(Diagnosis(regression, by_sample=True), suspected)
        if verdict.remedy
    ]


def _verdicts(diagnosis: Diagnosis, checks: Sequence[Check]) -> Iterator[tuple[Check, Verdict]]:
    """The checks' sums are taken in one pass."""
    summands = {
        place: summand
        for place, check in enumerate(checks)
        if check.summand and (summand := check.summand(diagnosis))
    }
    sums = diagnosis.rows.sum(partial(_sum_each, diagnosis.influence, summands)) if summands else {}
    for place, check in enumerate(checks):
        if (not check.summand or place in sums) and (verdict := check.judge(diagnosis, sums.get(place))):
            diagnosis.problems |= {check.code} if verdict.remedy else set()
            yield check, verdict


def _sum_each(influence: Influence, summands: dict[int, Summand], frame: Frame) -> dict[int, Any]:
    values = influence(frame)
    return {place: summand(values) for place, summand in summands.items()}
