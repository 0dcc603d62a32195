"""What the uncertainty of absorbed effects adds to the errors of means and of average effects."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.estimation.groups.solution import AbsorbedSolution
from kaiki.estimation.records import Estimates, Regression
from kaiki.inference.dependence import row_sums
from kaiki.linalg.covariance import Covariance
from kaiki.linalg.null_space import Direction

# What is left of a difference below this share of its two sides is rounding error.
_CANCELLED = 1e-7


def at_the_average_group(regression: Regression) -> Estimates:
    """The model for estimates that need the intercept, as a mean does and a contrast does not."""
    model, solution = _with_sampled_level(regression), regression.solution
    if not (isinstance(solution, AbsorbedSolution) and solution.absorbed and model.equation.undetermined):
        return model
    # The effects can make up for an absorbed column only about its average. The rest moves the intercept.
    vector, noise = model.equation.undetermined.vector.copy(), model.equation.undetermined.noise
    weight, total, size = regression.rows.sum(partial(_moves, solution, vector))
    vector[0] -= total / weight
    probe = Direction(vector, noise + _CANCELLED * size / weight)
    return replace(model, equation=replace(model.equation, undetermined=probe))


def _moves(solution: AbsorbedSolution, direction: Array, frame: Frame) -> Array:
    """Σ w, Σ w x′d and Σ w |x′d|."""
    weights = solution.problem.information(solution.working, frame)
    moves = solution.problem.layout.block(frame).times(direction)
    return np.array([weights.sum(), weights @ moves, weights @ np.abs(moves)])


def _with_sampled_level(regression: Regression) -> Estimates:
    """The model whose intercept, the groups' average, has an error that clusters do not hide.

    Within a cluster that has an effect of its own the residuals add up to 0, so the fit's sandwich finds no
    variance in that average. But the clusters are a sample, and their effects α differ. So a row's part in
    the average is (s + wα)/Σw, with its score s and its information w.
    """
    model, solution, covariance = regression.estimates, regression.solution, regression.estimates.covariance
    if not (isinstance(solution, AbsorbedSolution) and model.clusters and covariance):
        return model
    (level,) = row_sums(model.spec, regression.rows, partial(_parts_in_level, solution))
    variance = level.covariance[0, 0] * model.clusters / (model.clusters - 1)
    factor = np.pad(solution.within.from_design(covariance.factor), ((0, 0), (1, 0)))
    factor[0] = 0
    factor[0, 0] = variance**0.5 * solution.inverse.variances()[0]
    core = None if covariance.core is None else np.pad(covariance.core, (1, 0))
    if core is not None:
        core[0, 0] = 1
    sampled = Covariance(solution.within.to_design(factor), core=core, noise=covariance.noise)
    return replace(model, covariance=sampled)


def _parts_in_level(solution: AbsorbedSolution, frame: Frame) -> list[Array]:
    _, _, (_, scores, information) = solution.problem.derivatives(frame, solution.working)
    effects = solution.effects.layout.times(frame, solution.effects.values)
    return [(scores[0] + information[0, 0] * effects)[None]]


@dataclass(frozen=True, eq=False)
class AbsorbedGradients:
    """For functions of both the coefficients and the effects, as an average probability is."""

    solution: AbsorbedSolution
    dispersion: float

    @classmethod
    def of(cls, regression: Regression) -> "AbsorbedGradients | None":
        """Robust errors say nothing of the effects, whose variance is then scaled by Pearson's χ²."""
        model, solution = regression.estimates, regression.solution
        if not isinstance(solution, AbsorbedSolution):
            return None
        is_scaled = model.spec.is_robust and model.df_residual > 0
        return cls(solution, model.pearson / model.df_residual if is_scaled else model.dispersion)

    def split(self, gradients: Array) -> tuple[Array, Array]:
        """From rows of [g, a] for the coefficients and the effects: g - M′a, and the variance φa′Ca.

        The effects move with the coefficients by -M, and besides have an independent error of covariance φC.
        """
        basis, width = self.solution.within, len(self.solution.working)
        own, of_effects = basis.whole.pull_back(gradients[:, :width].T), gradients[:, width:].T
        within = own - basis.explained.T @ of_effects
        within[np.abs(within) < _CANCELLED * (np.abs(basis.explained.T) @ np.abs(of_effects))] = 0
        within[0] = 0
        solved = self.solution.effect_covariance.solver.solve(np.nan_to_num(of_effects))
        variances = self.dispersion * np.einsum("ij,ij->j", of_effects, solved)
        return within.T @ basis.from_design(np.eye(width)), variances
