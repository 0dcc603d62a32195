"""What a check is, and what it is given.

To add one, write a function that returns a `Verdict`, under `@CHECKS.add(...)` in one of the
`*_checks` modules.
"""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from scipy.special import chdtrc, ndtr

from kaiki.design.frames import Frame
from kaiki.design.rows import Rows
from kaiki.diagnostics.influence import Influence, RowValues
from kaiki.estimation.records import Regression
from kaiki.messages import Message

if TYPE_CHECKING:
    from kaiki.diagnostics.axes import Axes
    from kaiki.diagnostics.classification import Classification

#: A fit gets up to eight tests, and a correct model should pass them all about 97 times in 100.
ALPHA = 0.005
_SAMPLE_ROWS = 20_000
_LEAST_DF = 3


class Diagnosis:
    """A fit under examination, with what several checks need to know of it."""

    def __init__(self, regression: Regression) -> None:
        self.regression, self.model, self.totals = regression, regression.estimates, regression.rows.totals
        self.likelihood = self.model.likelihood

    @cached_property
    def influence(self) -> Influence:
        return Influence.of(self.regression)

    @cached_property
    def classification(self) -> "Classification":
        from kaiki.diagnostics.classification import classification

        return classification(self.regression)

    @cached_property
    def axes(self) -> "Axes":
        from kaiki.diagnostics.axes import Axes

        return Axes.of(self.model.equation, self.sample, not self.is_crowded)

    @property
    def sample(self) -> Rows:
        """All the rows, or a spread-out part of very many."""
        return self.regression.rows.sample(_SAMPLE_ROWS) or self.regression.rows

    @cached_property
    def is_binary(self) -> bool:
        """Whether each row is a single 0 or 1."""
        return set(self.totals.y_range) <= {0, 1} and not self.sample.sum(_is_not_binary)

    @cached_property
    def has_residuals(self) -> bool:
        """Whether enough is left unexplained for patterns in it to be more than rounding error."""
        model, (least, most) = self.model, self.totals.y_range
        if (
            model.df_residual < _LEAST_DF
            or least == most
            or any(n.code == "perfect_fit" for n in model.notes)
        ):
            return False
        squares = model.deviance if np.isnan(model.pearson) else model.pearson
        if self.likelihood.is_least_squares:
            return bool(squares > 1e-20 * self.totals.weight * (most - least) ** 2)
        typical = self.likelihood.variance(np.array([self.totals.y_mean]))[0]
        return bool(squares * typical > 1e-20 * self.totals.weight * (most - least) ** 2)

    @cached_property
    def scale(self) -> float:
        """The dispersion to judge residuals by, so that overdispersion is not also found as other faults."""
        model = self.model
        if self.likelihood.has_dispersion:
            return model.dispersion
        if self.likelihood.models_events and self.is_binary:
            return self.totals.weight / self.totals.count
        return float(np.fmax(1, model.pearson / model.df_residual))

    @property
    def is_crowded(self) -> bool:
        """Whether there are so few rows to a coefficient that a GLM's fitted values echo their own noise."""
        return not self.likelihood.is_least_squares and self.model.nobs < 10 * (self.model.rank - 1)

    @property
    def is_robust(self) -> bool:
        """Whether the standard errors hold whatever the variance is."""
        return self.model.spec.is_robust


class Verdict(NamedTuple):
    """A check's result. Only a problem has a remedy."""

    evidence: Message
    remedy: Message | None
    measures: dict[str, float]

    @classmethod
    def tested(
        cls, evidence: Message, remedy: Message | None, measures: dict[str, float], p: float
    ) -> "Verdict":
        """The verdict of a check with a test. If it found nothing, the evidence ends by saying why."""
        if remedy:
            return cls(evidence, remedy, measures)
        if p < ALPHA:
            reason = Message("That is too small to matter.")
        elif p < 0.05:
            reason = Message(
                "That may be chance: among so many checks, a finding needs p < {alpha}.", alpha=ALPHA
            )
        else:
            reason = Message("That is no more than chance gives.")
        return cls(Message("{sentence} {next}", sentence=evidence, next=reason), None, measures)


#: Gives sums for one block. It may travel to other processes, so it must not refer to the diagnosis.
Tally: TypeAlias = Callable[[RowValues], Any]
Judge: TypeAlias = Callable[[Diagnosis, Any], Verdict | None]


class Check(NamedTuple):
    code: str
    title: Message
    all_clear: Message | None
    judge: Judge
    tally: Callable[[Diagnosis], Tally | None] | None
    screen: Callable[[Regression], bool] | None


class CheckList(list[Check]):
    """The checks of one module, in the order in which they are shown."""

    def add(
        self,
        code: str,
        title: Message,
        all_clear: Message | None = None,
        tally: Callable[[Diagnosis], Tally | None] | None = None,
        screen: Callable[[Regression], bool] | None = None,
    ) -> Callable[[Judge], Judge]:
        """Register `judge(diagnosis, sums)`, which returns None if the check does not apply.

        Args:
            title: Names the problem.
            all_clear: Stands in place of the title when the problem is not found, if the title would mislead.
            tally: Gives the task whose sums the judge needs, or None if the check does not apply.
                The tasks of all checks share one pass.
            screen: Tells from the fit's own numbers whether the problem may be there.
        """

        def register(judge: Judge) -> Judge:
            self.append(Check(code, title, all_clear, judge, tally, screen))
            return judge

        return register


def repeats(values: RowValues) -> Any:
    """How many times each row counts. A separated row has no residual, and does not."""
    finite, frequency = np.isfinite(values.eta), values.frame.frequency
    return finite.astype(float) if frequency is None else finite * frequency


def upper_tail(total: float, variance: float, third_moment: float) -> float:
    """P(T ≥ total) for a sum T of mean 0, from the shifted χ² that has the same three moments."""
    if third_moment <= 1e-4 * variance**1.5:
        return float(ndtr(-total / np.sqrt(variance)))
    df = 8 * variance**3 / third_moment**2
    return float(chdtrc(df, max(df + total * np.sqrt(2 * df / variance), 0)))


def rounded(number: float, digits: int = 3) -> float:
    """A number with no more significant digits than a sentence needs."""
    return float(f"{number:.{digits}g}")


def p_text(p: float, tests: int = 1) -> Message | str:
    """A p-value as a paper gives it. It has been multiplied by the number of `tests`."""
    text = "p < 0.001" if p < 0.001 else "p > 0.999" if p > 0.999 else f"p = {p:.3f}"
    return Message("{p}, adjusted for {count} tests", p=text, count=tests) if tests > 1 else text


def _is_not_binary(frame: Frame) -> int:
    return int(bool(np.dot(frame.y, 1 - frame.y)) or (frame.trials is not None and frame.trials.max() > 1))
