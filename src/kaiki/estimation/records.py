"""The frozen records of a fit, which everything above the solver reads."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from kaiki.data.table import Array
from kaiki.data.threads import Arithmetic
from kaiki.design.design import Design
from kaiki.design.frames import Frame
from kaiki.design.layout import Layout
from kaiki.design.rows import Rows
from kaiki.estimation.problem import limit_signs
from kaiki.estimation.solution import Solution
from kaiki.estimation.spec import Spec
from kaiki.likelihoods.likelihood import Likelihood
from kaiki.linalg.covariance import Covariance
from kaiki.linalg.null_space import Direction
from kaiki.linalg.predictors import Predictors, Stack
from kaiki.notes import Note

# A table of results, by column. The interface turns it into the user's kind of frame.
Columns: TypeAlias = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Equation:
    """All that a prediction needs.

    `centred` are finite coefficients for the columns less their `shifts`. `shown` overrides what is
    reported for some: NaN if aliased, a limit under separation. A row that one of the `limits`
    moves has an infinite η, and any other that `undetermined` moves cannot be estimated.
    """

    designs: tuple[Design, ...]
    likelihood: Likelihood
    centred: Array
    shifts: tuple[Array | None, ...] = (None,)
    shown: dict[int, float] = field(default_factory=dict)
    limits: tuple[Direction, ...] = ()
    undetermined: Direction | None = None

    @property
    def design(self) -> Design:
        """That of the main formula."""
        return self.designs[0]

    @cached_property
    def predictors(self) -> Predictors:
        layouts = [
            Layout(design, shift=shift) for design, shift in zip(self.designs, self.shifts, strict=True)
        ]
        return Predictors.plain(layouts, self.likelihood.formulas, len(self.likelihood.extra))

    @cached_property
    def names(self) -> list[str]:
        """The coefficients' names."""
        parts = zip(self.likelihood.prefixes, self.likelihood.formulas, strict=True)
        own = (
            f"{prefix}~{n}" if prefix else n for prefix, formula in parts for n in self.designs[formula].names
        )
        return [*own, *self.likelihood.extra]

    @cached_property
    def estimates(self) -> Array:
        """The coefficients as they are reported."""
        estimates = self.uncentred(self.centred).copy()
        if self.shown:
            estimates[list(self.shown)] = list(self.shown.values())
        return estimates

    def uncentred(self, centred: Array) -> Array:
        """Parameters, along the first axis, for the columns as the user knows them."""
        return centred if all(shift is None for shift in self.shifts) else self.predictors.uncentred(centred)

    def etas(self, frame: Frame) -> tuple[Stack, list[Any]]:
        """The frame's rows of X, and their linear predictors."""
        stack = self.predictors.stack(frame)
        etas = stack.etas(self.centred)
        if self.limits:
            signs = limit_signs(self.limits, stack.blocks[0])
            etas[0] = np.where(signs == 0, etas[0], signs * np.inf)
        return stack, etas

    def eta(self, frame: Frame) -> Array:
        """The first linear predictor."""
        return np.asarray(self.etas(frame)[1][0])

    def mean(self, frame: Frame) -> Array:
        """The fitted means, where the response has one."""
        return self.likelihood.predict(self.etas(frame)[1])[0]

    def is_undetermined(self, stack: Stack, eta: Array) -> Array:
        """The rows that the data do not settle: off its span, or in the gap between separated rows."""
        assert self.undetermined
        parts = zip(stack.blocks, self.predictors.spans, strict=False)
        moved = np.any([self.undetermined.part(span).margins(block) for block, span in parts], axis=0)
        doubtful, open_rows = moved & np.isfinite(eta), np.isinf(eta)
        for direction in self.limits:
            sizes = np.abs(direction.margins(stack.blocks[0]))
            doubtful |= open_rows & (sizes > 0) & (sizes < 0.999 * direction.least)
            open_rows &= sizes == 0
        return np.asarray(doubtful)


class Lazy:
    """Values that few people read, each computed on first use. `before` is called ahead of each."""

    def __init__(
        self,
        known: Mapping[str, Any],
        makers: Mapping[str, Callable[[], Any]] | None = None,
        before: Callable[[], None] | None = None,
    ) -> None:
        self._known, self._makers, self._before = dict(known), dict(makers or {}), before

    def __getitem__(self, name: str) -> Any:
        return self._known[name] if name in self._known else self.compute([name])[name]

    def compute(self, names: Sequence[str] | None = None) -> dict[str, Any]:
        """These values, or all of them."""
        names = [*self._known, *self._makers] if names is None else names
        if missing := [name for name in names if name not in self._known]:
            if self._before:
                self._before()
            with Arithmetic():
                self._known |= {name: self._makers[name]() for name in missing}
        return {name: self._known[name] for name in names}


@dataclass(frozen=True, eq=False)
class Estimates:
    """A model without its rows. A number that does not exist for it is NaN.

    `lazy` has "null_deviance", "loglik", "theta_se", "residual_quartiles" (five numbers, or None unless it
    is a linear model) and "wald_overall" (χ² of all but the intercept, for a robust linear model).
    """

    spec: Spec
    equation: Equation
    covariance: Covariance | None
    notes: tuple[Note, ...]
    lazy: Lazy
    nobs: float = np.nan
    rank: float = np.nan
    deviance: float = np.nan
    pearson: float = np.nan
    dispersion: float = np.nan
    #: The rows of the data, and those of them that took part.
    input_rows: int = 0
    rows: int = 0
    clusters: int | None = None
    #: A two-valued response's values, the event second.
    outcomes: tuple[str, ...] | None = None

    @property
    def design(self) -> Design:
        return self.equation.design

    @property
    def names(self) -> list[str]:
        return self.equation.names

    @property
    def likelihood(self) -> Likelihood:
        """The likelihood at the estimates. Unlike that of `spec`, it knows an estimated θ."""
        return self.equation.likelihood

    @property
    def held(self) -> int:
        """How many parameters were estimated, and are then taken as known."""
        return len(self.spec.likelihood.extra) - len(self.likelihood.extra)

    def noting(self, notes: Sequence[Note]) -> "Estimates":
        """With more notes."""
        return replace(self, notes=(*self.notes, *notes)) if notes else self

    @cached_property
    def uncentred_covariance(self) -> Covariance | None:
        """The covariance of the coefficients as they are reported."""
        return self.covariance and self.covariance.transformed(self.equation.uncentred)

    @cached_property
    def standard_errors(self) -> Array:
        if self.uncentred_covariance is None:
            return np.full(len(self.equation.centred), np.nan)
        errors = np.sqrt(self.uncentred_covariance.variances())
        if self.equation.shown:
            errors[list(self.equation.shown)] = np.nan
        return errors

    @property
    def df_residual(self) -> float:
        return self.nobs - self.rank

    @property
    def df_null(self) -> float:
        return self.nobs - self.design.intercept

    @property
    def test_df(self) -> float:
        """The degrees of freedom of t and F tests; infinite for z and χ² tests."""
        if self.clusters:
            return self.clusters - 1
        return self.df_residual if self.likelihood.has_dispersion else np.inf

    @property
    def null_deviance(self) -> float:
        return float(self.lazy["null_deviance"])

    @property
    def loglik(self) -> float:
        return float(self.lazy["loglik"])

    @property
    def parameters(self) -> float:
        """The coefficients, and the dispersion or θ if that was estimated."""
        return self.rank + self.likelihood.has_dispersion + self.held

    @property
    def aic(self) -> float:
        return 2 * self.parameters - 2 * self.loglik

    @property
    def bic(self) -> float:
        return float(np.log(self.nobs) * self.parameters - 2 * self.loglik)

    @property
    def theta(self) -> float:
        return self.likelihood.theta

    @property
    def theta_se(self) -> float:
        return float(self.lazy["theta_se"])

    @property
    def sigma(self) -> float:
        return self.dispersion**0.5 if self.likelihood.is_normal else np.nan

    @property
    def r_squared(self) -> float:
        """1 - SSE/SST. With no intercept SST is taken about zero, as in R."""
        if not self.likelihood.is_least_squares or np.isnan(self.deviance):
            return np.nan
        if self.rank == self.design.intercept:
            return 0.0
        return max(1 - self.deviance / self.null_deviance, 0.0) if self.null_deviance > 0 else np.nan

    @property
    def adj_r_squared(self) -> float:
        return 1 - (1 - self.r_squared) * self.df_null / self.df_residual if self.df_residual else np.nan

    @property
    def f_statistic(self) -> float:
        """The F of all terms against none, from the robust covariance if there is one."""
        df = self.rank - self.design.intercept
        if np.isnan(self.r_squared) or not df or not self.df_residual:
            return np.nan
        if self.spec.is_robust:
            return float(self.lazy["wald_overall"]) / df
        explained = max(self.null_deviance - self.deviance, 0.0)
        return explained / df / self.dispersion if self.dispersion else np.inf


@dataclass(frozen=True, eq=False)
class Regression:
    """A model with the rows that it was fitted on."""

    estimates: Estimates
    rows: Rows
    solution: Solution
