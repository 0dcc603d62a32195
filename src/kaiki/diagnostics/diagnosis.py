"""What a check is given."""

from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.design.rows import Rows
from kaiki.diagnostics.influence import Influence
from kaiki.diagnostics.positive_counts import PositiveSpread
from kaiki.estimation.records import Regression
from kaiki.inference.dependence import are_dependent, row_sums

if TYPE_CHECKING:
    from kaiki.diagnostics.classification import Classification
    from kaiki.diagnostics.regressors import AuxiliaryRegressors

_SAMPLE_ROWS = 20_000
_LEAST_DF = 3


class DesignEffects(NamedTuple):
    """How many dependent rows are worth one independent row, in a sum of residuals and of their squares."""

    residuals: float = 1.0
    squares: float = 1.0


class Diagnosis:
    """A fit under examination, with what several checks need to know of it."""

    def __init__(self, regression: Regression, by_sample: bool = False) -> None:
        self.regression, self.model, self.totals = regression, regression.estimates, regression.rows.totals
        self.likelihood, self._by_sample = self.model.likelihood, by_sample
        #: The codes of what the earlier checks have found.
        self.problems: set[str] = set()

    @property
    def rows(self) -> Rows:
        """Those that the checks' sums are over."""
        return self.sample if self._by_sample else self.regression.rows

    @cached_property
    def influence(self) -> Influence:
        return Influence.of(self.regression)

    @cached_property
    def classification(self) -> "Classification":
        from kaiki.diagnostics.classification import classification

        return classification(self.regression)

    @cached_property
    def regressors(self) -> "AuxiliaryRegressors":
        from kaiki.diagnostics.regressors import AuxiliaryRegressors

        equation = self.model.equation
        # The fitted values need one η to stand for them, in rows that are wholly at a limit or not at all.
        is_one = len(self.likelihood.formulas) == 1 and not (self.likelihood.has_margins and equation.limits)
        return AuxiliaryRegressors.of(equation, self.sample, is_one and not self.is_crowded)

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
        if self.likelihood.has_margins:
            return bool(model.deviance > 1e-8 * self.totals.weight)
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
        # The weight of a single outcome is no number of trials, and says nothing of its variance.
        mean_weight = self.totals.weight / self.totals.count
        if self._has_single_outcomes:
            return mean_weight
        if self.likelihood.models_zeros:
            if model.spec.likelihood.extra:
                return mean_weight
            influence = self.influence
            spread = self.sample.sum(lambda frame: PositiveSpread.of(influence(frame)))
            return mean_weight * max(1, float(spread.ratio(self.regression)))
        return float(np.fmax(1, model.pearson / self.df_residual))

    @cached_property
    def df_residual(self) -> float:
        """Σ (1 - h). A random effect takes less than a whole degree of freedom, as it is shrunk."""
        if not self.model.is_mixed:
            return self.model.df_residual
        return self.model.nobs * (1 - self._mean_leverage)

    @property
    def has_leverages(self) -> bool:
        """Not so with very many absorbed effects of several factors."""
        return not (self.model.design.absorbs and np.isnan(self._mean_leverage))

    @cached_property
    def _mean_leverage(self) -> float:
        return self.sample.sum(partial(_total_leverage, self.influence)) / self.sample.totals.count

    @cached_property
    def design_effects(self) -> DesignEffects:
        """Under `cluster=` or `time=`. A test that takes the rows as independent is divided by one of them.

        They are the worst case, that of a predictor which is shared by all the rows that are correlated.
        """
        if not are_dependent(self.model.spec) or self.likelihood.models_categories:
            return DesignEffects()
        count, *totals = self.rows.sum(partial(_residual_totals, self.influence))
        task = partial(_centred_residuals, self.influence, np.divide(totals, count))
        sums = row_sums(self.model.spec, self.rows, task)
        return DesignEffects(*(float(np.fmax(own.covariance / own.independent, 1)[0, 0]) for own in sums))

    @property
    def has_certain_variance(self) -> bool:
        """Independent single outcomes can have no other variance than the model's."""
        roles = self.model.spec.roles
        return self._has_single_outcomes and not (roles.weights or are_dependent(self.model.spec))

    @property
    def _has_single_outcomes(self) -> bool:
        return self.likelihood.models_categories or (self.likelihood.models_events and self.is_binary)

    @property
    def is_crowded(self) -> bool:
        """Whether there are so few rows to a coefficient that a GLM's fitted values echo their own noise."""
        model = self.model
        return not self.likelihood.is_least_squares and model.nobs < 10 * (model.nobs - self.df_residual - 1)

    @property
    def is_robust(self) -> bool:
        """Whether the standard errors hold whatever the variance is."""
        return self.model.spec.is_robust


def _is_not_binary(frame: Frame) -> int:
    return int(bool(np.dot(frame.y, 1 - frame.y)) or (frame.trials is not None and frame.trials.max() > 1))


def _total_leverage(influence: Influence, frame: Frame) -> float:
    values = influence(frame)
    return float(values.repeats @ values.leverage)


def _residual_totals(influence: Influence, frame: Frame) -> Array:
    values = influence(frame)
    return np.array([values.repeats @ values.pearson**power for power in range(3)])


def _centred_residuals(influence: Influence, means: Array, frame: Frame) -> list[Array]:
    values = influence(frame)
    return [(values.repeats * (values.pearson**power - mean))[None] for power, mean in enumerate(means, 1)]
