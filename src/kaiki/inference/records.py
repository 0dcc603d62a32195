"""The frozen records of a fit, which everything above the solver reads."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from kaiki.data.table import Array
from kaiki.data.threads import Arithmetic
from kaiki.design.block import Block
from kaiki.design.design import Design
from kaiki.design.frames import Frame, Roles
from kaiki.design.layout import Layout
from kaiki.design.rows import Rows
from kaiki.families.pairing import Pairing
from kaiki.inference.covariance import Covariance
from kaiki.notes import Note
from kaiki.solve.nulls import Direction
from kaiki.solve.problem import limit_signs
from kaiki.solve.solution import Solution

# A table of results, by column. The interface turns it into the user's kind of frame.
Columns: TypeAlias = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Equation:
    """All that a prediction needs.

    `centred` are finite coefficients for the columns less `shift`. `shown` overrides what is
    reported for some: NaN if aliased, a limit under separation. A row that one of the `limits`
    moves has an infinite η, and any other that `undetermined` moves cannot be estimated.
    """

    design: Design
    pairing: Pairing
    centred: Array
    shift: Array | None = None
    shown: dict[int, float] = field(default_factory=dict)
    limits: tuple[Direction, ...] = ()
    undetermined: Direction | None = None

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.design, shift=self.shift)

    @cached_property
    def estimates(self) -> Array:
        """The coefficients as they are reported."""
        estimates = (
            self.layout.uncentred(self.centred).copy() if self.shift is not None else self.centred.copy()
        )
        if self.shown:
            estimates[list(self.shown)] = list(self.shown.values())
        return estimates

    def eta(self, frame: Frame) -> tuple[Block, Array]:
        """The frame's rows of X, and their linear predictors."""
        block = self.layout.block(frame)
        eta = block.times(self.centred)
        if frame.offset is not None:
            eta += frame.offset
        if self.limits:
            signs = limit_signs(self.limits, block)
            eta = np.where(signs == 0, eta, signs * np.inf)
        return block, eta

    def is_undetermined(self, block: Block, eta: Array) -> Array:
        """The rows that the data do not settle: off its span, or in the gap between separated rows."""
        assert self.undetermined
        doubtful, open_rows = (self.undetermined.margins(block) != 0) & np.isfinite(eta), np.isinf(eta)
        for direction in self.limits:
            sizes = np.abs(direction.margins(block))
            doubtful |= open_rows & (sizes > 0) & (sizes < 0.999 * direction.least)
            open_rows &= sizes == 0
        return np.asarray(doubtful)

    def mean_slope(self, eta: Array) -> Array:
        """dμ/dη, which is 0 in the limit."""
        slope = self.pairing.link.derivative(eta)
        return np.asarray(np.where(np.isinf(eta), 0.0, slope) if self.limits else slope)


@dataclass(frozen=True)
class Setup:
    """How a model was fitted. `outcomes` names a two-valued response's values, the event second."""

    roles: Roles = field(default_factory=Roles)
    method: str = "ml"
    vcov: str = "model"
    clusters: int | None = None
    outcomes: tuple[str, ...] | None = None
    theta_estimated: bool = False
    input_rows: int = 0
    rows: int = 0


class Later:
    """Values that few people read, each computed on first use."""

    def __init__(
        self, known: Mapping[str, Any], makers: Mapping[str, Callable[[], Any]] | None = None
    ) -> None:
        self._known, self._makers = dict(known), dict(makers or {})

    def __getitem__(self, name: str) -> Any:
        if name not in self._known:
            with Arithmetic():
                self._known[name] = self._makers[name]()
        return self._known[name]

    def all(self) -> dict[str, Any]:
        """Every value, computed now."""
        return {name: self[name] for name in (*self._known, *self._makers)}


@dataclass(frozen=True, eq=False)
class Estimates:
    """A model without its rows. A number that does not exist for it is NaN.

    `later` has "null_deviance", "loglik", "residual_quartiles" (five numbers, or None unless it
    is a linear model) and "wald_overall" (χ² of all but the intercept, for a robust linear model).
    """

    equation: Equation
    covariance: Covariance | None
    setup: Setup
    notes: tuple[Note, ...]
    later: Later
    nobs: float = np.nan
    rank: float = np.nan
    deviance: float = np.nan
    pearson: float = np.nan
    dispersion: float = np.nan
    theta_se: float = np.nan
    #: Newton's steps on all the rows.
    steps: int = 0

    @property
    def design(self) -> Design:
        return self.equation.design

    @property
    def pairing(self) -> Pairing:
        return self.equation.pairing

    @cached_property
    def uncentred_covariance(self) -> Covariance | None:
        """The covariance of the coefficients as they are reported."""
        if self.covariance is None or self.equation.shift is None:
            return self.covariance
        return replace(self.covariance, factor=self.equation.layout.uncentred(self.covariance.factor))

    @cached_property
    def standard_errors(self) -> Array:
        if self.uncentred_covariance is None:
            return np.full(self.design.width, np.nan)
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
        if self.setup.clusters:
            return self.setup.clusters - 1
        return self.df_residual if self.pairing.family.has_dispersion else np.inf

    @property
    def null_deviance(self) -> float:
        return float(self.later["null_deviance"])

    @property
    def loglik(self) -> float:
        return float(self.later["loglik"])

    @property
    def parameters(self) -> float:
        """The coefficients, and the dispersion or θ if that was estimated."""
        return self.rank + self.pairing.family.has_dispersion + self.setup.theta_estimated

    @property
    def aic(self) -> float:
        return 2 * self.parameters - 2 * self.loglik

    @property
    def bic(self) -> float:
        return float(np.log(self.nobs) * self.parameters - 2 * self.loglik)

    @property
    def theta(self) -> float:
        return float(getattr(self.pairing.family, "theta", np.nan))

    @property
    def sigma(self) -> float:
        return self.dispersion**0.5 if self.pairing.family.name == "gaussian" else np.nan

    @property
    def r_squared(self) -> float:
        """1 - SSE/SST. With no intercept SST is taken about zero, as in R."""
        if not self.pairing.is_linear or np.isnan(self.deviance):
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
        if self.setup.vcov != "model":
            return float(self.later["wald_overall"]) / df
        explained = max(self.null_deviance - self.deviance, 0.0)
        return explained / df / self.dispersion if self.dispersion else np.inf


@dataclass(frozen=True, eq=False)
class Study:
    """A model with the rows that it was fitted on."""

    estimates: Estimates
    rows: Rows
    solution: Solution
