"""What a check is. "A check" in CONTRIBUTING.md has an example."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from kaiki.diagnostics.diagnosis import Diagnosis
from kaiki.diagnostics.influence import RowDiagnostics
from kaiki.diagnostics.verdict import Verdict
from kaiki.estimation.records import Regression
from kaiki.messages import Message

#: Gives sums for one block. It may travel to other processes, so it must not refer to the `Diagnosis`.
Summand: TypeAlias = Callable[[RowDiagnostics], Any]
Judge: TypeAlias = Callable[[Diagnosis, Any], Verdict | None]


class Check(NamedTuple):
    code: str
    title: Message
    all_clear: Message | None
    judge: Judge
    summand: Callable[[Diagnosis], Summand | None] | None
    screen: Callable[[Regression], bool] | None
    suits_shrinkage: bool


class CheckList(list[Check]):
    """The checks of one module, in the order in which they are shown."""

    def add(
        self,
        code: str,
        title: Message,
        all_clear: Message | None = None,
        summand: Callable[[Diagnosis], Summand | None] | None = None,
        screen: Callable[[Regression], bool] | None = None,
        suits_shrinkage: bool = False,
    ) -> Callable[[Judge], Judge]:
        """Register `judge(diagnosis, sums)`, which returns None if the check does not apply.

        Args:
            title: Names the problem.
            all_clear: Stands in place of the title when the problem is not found, if the title would mislead.
            summand: Gives the task whose sums the judge needs, or None if the check does not apply.
                The tasks of all checks share one pass.
            screen: Tells from the fit's own numbers whether the problem may be there. In `free_checks`,
                the check then runs with the fit and leaves a note.
            suits_shrinkage: Whether it holds for a penalized fit, which has no tests or leverages, and
                whose residuals keep part of the signal.
        """

        def register(judge: Judge) -> Judge:
            self.append(Check(code, title, all_clear, judge, summand, screen, suits_shrinkage))
            return judge

        return register
