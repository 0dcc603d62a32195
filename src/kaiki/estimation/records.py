"""The frozen records of a fit, which everything above the solver reads."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from kaiki.data.table import Array
from kaiki.data.threads import Arithmetic
from kaiki.design.design import Design, Term
from kaiki.design.frames import Frame
from kaiki.design.group_effects import GroupEffects
from kaiki.design.layout import Layout
from kaiki.design.ranges import FittedRanges
from kaiki.design.rows import Rows
from kaiki.estimation.degrees_of_freedom import DegreesOfFreedom
from kaiki.estimation.groups.records import GroupEstimates
from kaiki.estimation.shrinkage.records import PenaltyPath
from kaiki.estimation.solution import Solution
from kaiki.estimation.spec import Spec
from kaiki.likelihoods.likelihood import Likelihood
from kaiki.linalg.covariance import Covariance
from kaiki.linalg.null_space import Direction
from kaiki.linalg.predictors import Predictors, Stack
from kaiki.notes import Note

# A table of results, by column. The interface turns it into the user's kind of frame.
Columns: TypeAlias = dict[str, Any]


class ModelTerm(NamedTuple):
    """A term of one of a model's formulas, with its parameters in every linear predictor that has it."""

    label: str
    formula: int
    term: Term
    columns: Array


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
    effects: GroupEffects | None = None

    @property
    def design(self) -> Design:
        """That of the main formula."""
        return self.designs[0]

    @cached_property
    def predictors(self) -> Predictors:
        pairs = zip(self.designs, self.shifts, strict=True)
        layouts = [Layout(design, _shifts_a_dummy(design, shift), shift=shift) for design, shift in pairs]
        return Predictors.plain(layouts, self.likelihood, self.effects)

    @cached_property
    def names(self) -> list[str]:
        """The parameters' names."""
        parts = zip(self.likelihood.prefixes, self.likelihood.formulas, strict=True)
        names: list[str] = []
        for prefix, formula in parts:
            own = self.designs[formula].names
            names += [f"{prefix}~{name}" for name in own] if prefix else own
        names += self.likelihood.extra
        return [first, *names[1:]] if (first := self.likelihood.intercept_name) else names

    @cached_property
    def listed(self) -> list[int]:
        """The parameters that are reported as coefficients, in their order."""
        listed: list[int] = np.arange(len(self.centred))[self.likelihood.listed(len(self.centred))].tolist()
        return listed[self.design.absorbs :]

    @cached_property
    def without_groups(self) -> "Equation":
        """For a typical group, whose effects are 0."""
        if not self.effects:
            return self
        return replace(self, designs=(replace(self.design, groupings=()),), effects=None)

    @cached_property
    def terms(self) -> list["ModelTerm"]:
        """The terms of every formula."""
        likelihood, widths = self.likelihood, (self.designs[own].width for own in self.likelihood.formulas)
        parts = list(zip(likelihood.formulas, accumulate(widths, initial=0), strict=False))
        found = []
        for formula, design in enumerate(self.designs):
            prefix = f"{likelihood.prefixes[likelihood.formulas.index(formula)]}~" if formula else ""
            for term, span in zip(design.terms, design.spans, strict=True):
                columns = [column + start for own, start in parts if own == formula for column in span]
                found.append(
                    ModelTerm(prefix + design.term_label(term), formula, term, np.array(columns, np.intp))
                )
        return found

    @cached_property
    def estimates(self) -> Array:
        """The parameters as they are reported."""
        estimates = self.uncentred(self.centred).copy()
        if self.shown:
            estimates[list(self.shown)] = list(self.shown.values())
        return estimates

    def uncentred(self, centred: Array) -> Array:
        """Parameters, along the first axis, for the columns as the user knows them."""
        as_they_are = self.likelihood.mixing is None and all(shift is None for shift in self.shifts)
        return centred if as_they_are else self.predictors.uncentred(centred)

    def etas(self, frame: Frame) -> tuple[Stack, list[Any]]:
        """The frame's rows of X, and their linear predictors."""
        stack = self.predictors.stack(frame)
        return stack, self._etas(stack, 0.0)

    def eta(self, frame: Frame) -> Array:
        """The first linear predictor."""
        return np.asarray(self.etas(frame)[1][0])

    def mean(self, frame: Frame) -> Array:
        """The fitted means, where the response has one."""
        return self.likelihood.predict(self.etas(frame)[1])[0]

    def is_undetermined(self, stack: Stack, etas: list[Any]) -> Array:
        """The rows that the data do not settle: off its span, or in the gap between separated rows."""
        assert self.undetermined
        means, (moves, slack) = self.likelihood.linked_means(etas), stack.along(self.undetermined)
        doubtful = np.zeros(len(stack), bool)
        for value, slopes in zip(*means, strict=True):
            change = sum(slope * move for slope, move in zip(slopes, moves, strict=True))
            doubtful |= np.isfinite(value) & (
                np.abs(change) > slack * np.maximum(sum(map(np.abs, slopes)), 1)
            )
        if self.limits:
            wary = self._etas(stack, 0.999)
            doubtful |= ~np.isclose(self.likelihood.linked_means(wary).values, means.values, 1e-9).all(axis=0)
        return doubtful

    def _etas(self, stack: Stack, wariness: float) -> list[Any]:
        """A row is at a limit only if it moves by this share of what the separated rows did."""
        etas = stack.etas(self.centred)
        for direction in reversed(self.limits):  # the first that moves a row decides
            moves, slack = stack.along(direction)
            etas = self.likelihood.at_limit(etas, moves, np.maximum(slack, wariness * direction.least))
        return etas


def _shifts_a_dummy(design: Design, shift: Array | None) -> bool:
    """A small fit centres a dummy that is 1 all over its sample. Held as codes, it could not be shifted."""
    if shift is None:
        return False
    pairs = zip(design.terms, design.spans, strict=True)
    return any(design.factors_of(term) and shift[span.start : span.stop].any() for term, span in pairs)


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

    def offer(self, name: str, maker: Callable[[], Any]) -> None:
        """Another value, or another way to make one."""
        self._makers[name] = maker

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
    With groups it has "effect_errors" too.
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
    #: Where each test has its own, in place of `test_df`.
    degrees_of_freedom: DegreesOfFreedom | None = None
    groups: GroupEstimates | None = None
    path: PenaltyPath | None = None
    #: The rows of the data, and those of them that took part.
    input_rows: int = 0
    rows: int = 0
    clusters: int | None = None
    #: The values of a response that has categories. Of a binomial one's two, the event is second.
    outcomes: tuple[str, ...] | None = None
    #: None for given coefficients, and for a file from before ranges were saved.
    ranges: FittedRanges | None = None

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
    def is_mixed(self) -> bool:
        """Whether it has random effects."""
        return bool(self.groups and self.groups.parameters)

    @cached_property
    def without_groups(self) -> "Estimates":
        """For predicting in a typical group."""
        return replace(self, equation=self.equation.without_groups) if self.equation.effects else self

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
        """As in lme4, a mixed model counts its variances too."""
        return self.nobs - (self.parameters if self.is_mixed else self.rank)

    @property
    def df_model(self) -> float:
        """The coefficients that the overall test is of: all but the intercept and any absorbed effects."""
        return self.rank - (
            self.groups.absorbed_rank if self.groups and self.design.absorbs else self.design.intercept
        )

    @property
    def null_rank(self) -> int:
        """The parameters of the model with no terms."""
        likelihood, designs = self.likelihood, self.equation.designs
        return sum(designs[own].intercept for own in likelihood.formulas) + len(likelihood.extra)

    @property
    def df_null(self) -> float:
        return self.nobs - self.null_rank

    @property
    def test_df(self) -> float:
        """The degrees of freedom of t and F tests; infinite for z and χ² tests."""
        if self.clusters:
            return self.clusters - 1
        return self.df_residual if self.likelihood.has_dispersion or self.degrees_of_freedom else np.inf

    @property
    def null_deviance(self) -> float:
        return float(self.lazy["null_deviance"])

    @property
    def loglik(self) -> float:
        return float(self.lazy["loglik"])

    @property
    def parameters(self) -> float:
        """The coefficients, any variances between groups, and the dispersion or θ if that was estimated."""
        variances = self.groups.parameters if self.groups else 0
        return self.rank + variances + self.likelihood.has_dispersion + self.held

    @property
    def aic(self) -> float:
        return 2 * self.parameters - 2 * self.loglik

    @property
    def bic(self) -> float:
        return float(np.log(self.nobs) * self.parameters - 2 * self.loglik)

    @property
    def theta(self) -> float:
        is_parameter = "theta" in self.likelihood.extra
        return float(np.exp(self.equation.estimates[-1])) if is_parameter else self.likelihood.theta

    @property
    def theta_se(self) -> float:
        is_parameter = "theta" in self.likelihood.extra
        return float(self.theta * self.standard_errors[-1] if is_parameter else self.lazy["theta_se"])

    @property
    def sigma(self) -> float:
        return self.dispersion**0.5 if self.likelihood.is_normal else np.nan

    @property
    def r_squared(self) -> float:
        """1 - SSE/SST. With no intercept SST is taken about zero, as in R."""
        if not self.likelihood.is_least_squares or np.isnan(self.deviance) or self.is_mixed:
            return np.nan
        if self.rank <= self.design.intercept:
            return 0.0
        return max(1 - self.deviance / self.null_deviance, 0.0) if self.null_deviance > 0 else np.nan

    @property
    def within_r_squared(self) -> float:
        return self.groups.within_r_squared if self.groups else np.nan

    @property
    def adj_r_squared(self) -> float:
        return 1 - (1 - self.r_squared) * self.df_null / self.df_residual if self.df_residual > 0 else np.nan

    @property
    def f_statistic(self) -> float:
        """The F of all terms against none, from the robust covariance if there is one."""
        df = self.df_model
        if np.isnan(self.r_squared) or not df or not self.df_residual or not self.spec.has_tests:
            return np.nan
        if self.spec.is_robust or self.design.absorbs:
            return float(self.lazy["wald_overall"]) / df
        explained = max(self.null_deviance - self.deviance, 0.0)
        return explained / df / self.dispersion if self.dispersion else np.inf


@dataclass(frozen=True, eq=False)
class Regression:
    """A model with the rows that it was fitted on."""

    estimates: Estimates
    rows: Rows
    solution: Solution
