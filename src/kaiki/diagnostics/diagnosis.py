"""What a check is given."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from kaiki.design.frames import Frame
from kaiki.design.rows import Rows
from kaiki.diagnostics.influence import Influence
from kaiki.diagnostics.positive_counts import PositiveSpread
from kaiki.estimation.records import Regression

if TYPE_CHECKING:
    from kaiki.diagnostics.classification import Classification
    from kaiki.diagnostics.regressors import AuxiliaryRegressors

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
        return float(np.fmax(1, model.pearson / model.df_residual))

    @property
    def has_certain_variance(self) -> bool:
        """Independent single outcomes can have no other variance than the model's."""
        roles = self.model.spec.roles
        return self._has_single_outcomes and not (roles.weights or roles.cluster)

    @property
    def _has_single_outcomes(self) -> bool:
        return self.likelihood.models_categories or (self.likelihood.models_events and self.is_binary)

    @property
    def is_crowded(self) -> bool:
        """Whether there are so few rows to a coefficient that a GLM's fitted values echo their own noise."""
        return not self.likelihood.is_least_squares and self.model.nobs < 10 * (self.model.rank - 1)

    @property
    def is_robust(self) -> bool:
        """Whether the standard errors hold whatever the variance is."""
        return self.model.spec.is_robust


def _is_not_binary(frame: Frame) -> int:
    return int(bool(np.dot(frame.y, 1 - frame.y)) or (frame.trials is not None and frame.trials.max() > 1))
