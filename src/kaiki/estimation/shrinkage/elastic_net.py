"""`ElasticNet`: the penalty as a user asks for it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

import numpy as np

from kaiki.design.rows import Rows
from kaiki.errors import KaikiError
from kaiki.estimation.deviance import Deviance
from kaiki.estimation.penalties import Penalty
from kaiki.estimation.problem import Problem
from kaiki.estimation.solution import Solution
from kaiki.messages import Message
from kaiki.optimize.objective import Objective
from kaiki.optimize.tolerances import Tolerance

MAX_STRENGTHS = 1000


@dataclass(frozen=True, repr=False)
class ElasticNet(Penalty):
    """A penalty of strength · Σ [l1_ratio · |sβ| + (1 - l1_ratio) · (sβ)²/2] on deviance/(2Σw).

    s is the standard deviation of a column, so its units do not matter. The intercept is free.

    Args:
        l1_ratio: From 0, for ridge, to 1, for the lasso.
        strength: A number, a list to choose from, or None for a path of 100.
        folds: How many folds choose the strength, or the column that names each row's.
        rule: `"min"` for the least held-out deviance, or `"1se"` for the strongest within one error of it.
        keep: Terms that are not penalized.
        seed: The same seed gives the same folds.
    """

    l1_ratio: float
    strength: float | Sequence[float] | None = None
    folds: int | str = 10
    rule: str = "min"
    keep: Sequence[str] = ()
    seed: int = 0

    has_tests = False

    def __post_init__(self) -> None:
        if not _is_number(self.l1_ratio) or not 0 <= self.l1_ratio <= 1:
            raise KaikiError("l1_ratio= must lie from 0 to 1, and not be {value}.", value=self.l1_ratio)
        if self.rule not in ("min", "1se"):
            raise KaikiError('rule= must be "min" or "1se", not "{value}".', value=self.rule)
        given: Any = self.strength
        strengths = [] if given is None else list(given) if np.iterable(given) else [given]
        if given is not None and not (
            0 < len(strengths) <= MAX_STRENGTHS
            and all(_is_number(own) and 0 < own < np.inf for own in strengths)
        ):
            raise KaikiError(
                "strength= takes a number above 0, or a list of up to {limit} such.", limit=MAX_STRENGTHS
            )
        keep = (self.keep,) if isinstance(self.keep, str) or not np.iterable(self.keep) else tuple(self.keep)
        if not all(isinstance(name, str) for name in keep):
            raise KaikiError("keep= takes the names of terms.")
        object.__setattr__(self, "keep", keep)
        if given is not None:
            object.__setattr__(
                self, "strength", tuple(map(float, strengths)) if np.iterable(given) else float(given)
            )

    def __repr__(self) -> str:
        own = (
            f"{f.name}={getattr(self, f.name)!r}"
            for f in fields(self)[1:]
            if getattr(self, f.name) != f.default
        )
        return f"kk.ElasticNet({', '.join([repr(self.l1_ratio), *own])})"

    @property
    def name(self) -> str:  # type: ignore[override]
        return {1: "lasso", 0: "ridge"}.get(self.l1_ratio, "elastic_net")  # type: ignore[call-overload, no-any-return]

    @property
    def label(self) -> str:  # type: ignore[override]
        return self.name.replace("_", " ").capitalize()

    @property
    def title(self) -> Message:  # type: ignore[override]
        titles = {"lasso": Message("Lasso penalty"), "ridge": Message("Ridge penalty")}
        return titles.get(self.name, Message("Elastic net penalty"))

    @property
    def options(self) -> dict[str, object]:
        return {"penalty": self.name if self in NAMED.values() else self}

    @property
    def is_tuned(self) -> bool:
        """Whether cross-validation chooses the strength."""
        return not isinstance(self.strength, float)

    def wrap(self, deviance: Deviance) -> Objective:
        raise no_tests()

    def maximize(self, rows: Rows, problem: Problem, tolerance: Tolerance) -> Solution:
        from kaiki.estimation.shrinkage.fit import fit_elastic_net

        return fit_elastic_net(rows, problem, self)


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


NAMED = {"lasso": ElasticNet(1.0), "ridge": ElasticNet(0.0)}


def choose_penalty(penalty: object) -> ElasticNet:
    """The argument `penalty=`."""
    if isinstance(penalty, ElasticNet):
        return penalty
    if not isinstance(penalty, str) or penalty not in NAMED:
        raise KaikiError('penalty= must be "lasso", "ridge" or an ElasticNet, not "{value}".', value=penalty)
    return NAMED[penalty]


def no_tests() -> KaikiError:
    """The refusal of whatever needs standard errors or a likelihood ratio."""
    return KaikiError(
        "A penalized fit has no tests or intervals: its estimates are biased toward 0, by an amount that "
        "is not known. To judge it, use score() or validate()."
    )
