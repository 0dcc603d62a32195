"""Linear mixed models by REML or ML. One pass gives every sum that the search needs."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from kaiki.data.sums import weighted_sum
from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.design.group_effects import GroupEffects, GroupLayout
from kaiki.design.rows import Rows
from kaiki.errors import KaikiError
from kaiki.estimation.failure import not_converged
from kaiki.estimation.groups.common import (
    Columns,
    ColumnSums,
    column_sums,
    random_pattern,
    with_effects,
    within_problem,
)
from kaiki.estimation.groups.solution import EffectCovariance, MixedSolution
from kaiki.estimation.groups.variances import VarianceParameters
from kaiki.estimation.problem import Problem
from kaiki.estimation.solution import Solution
from kaiki.linalg.group_gram import GroupGram
from kaiki.optimize.semidefinite import Neighbourhood, Trial

# The fall in -2ℓ at which to stop: the variances are then within 1e-7, or 1e-5, of a standard error.
_GOAL, _GOAL_IF_LARGE = 1e-14, 1e-10
# With less than the first share of the sum of squares left, differences have lost digits.
# With less than the second, the residuals are rounding error.
_CANCELLED, _EXACT_FIT = 1e-4, 1e-13


class _State(NamedTuple):
    """For the residuals of the fit without groups: the coefficients, R with RR′ = (X′V⁻¹X)⁻¹, and u."""

    coefficients: Array
    root: Array
    effects: Array
    squares: float
    log_det: float
    explained: Array
    covariance: EffectCovariance


def fit_linear_mixed(rows: Rows, plain: Solution, layout: GroupLayout, restricted: bool) -> MixedSolution:
    """`plain` is the fit without groups, which has settled the rank and the working columns."""
    sums, squares = rows.sum(partial(_sums, plain.problem, plain.working, layout))
    objective = _Profiled(layout, sums, squares, Columns(plain.problem), rows.totals.count, restricted)
    variances = objective.variances
    goal = _GOAL if rows.is_small else _GOAL_IF_LARGE
    best = variances.search(objective, np.empty(0), goal, rows.totals.count)
    if best is None:
        raise not_converged(plain.problem.likelihood)
    state, columns = best.state, objective.columns
    scale, roots = state.squares / objective.df, state.covariance.roots
    exact_roots, ranks, values = variances.reported(best.parameters, state.effects)
    working, effects = plain.working + columns.placed(state.coefficients), GroupEffects(layout, values)
    explained = columns.placed(variances.each(roots, state.explained).T).T
    penalty = float(state.effects @ state.effects)
    deviance, spent = max(state.squares - penalty, 0.0), rows.totals.count - objective.df
    if deviance < _CANCELLED * squares:
        deviance = rows.sum(partial(_sums, with_effects(plain.problem, effects), working, layout))[1]
    return MixedSolution(
        within_problem(plain.problem, effects, explained, working),
        working,
        columns.factorization(state.root),
        deviance,
        deviance,
        plain.aliased,
        effects=effects,
        effect_covariance=state.covariance,
        roots=exact_roots,
        ranks=ranks,
        scale=scale,
        correction=state.log_det + penalty / scale - spent * np.log(2 * np.pi * scale),
        sensitivities=partial(objective.sensitivities, best),
    )


def _sums(problem: Problem, working: Array, layout: GroupLayout, frame: Frame) -> tuple[ColumnSums, float]:
    stack, (eta,), weights = problem.etas(frame, working)
    residuals = frame.y - eta
    weighted = residuals if weights is None else residuals * weights
    return column_sums(layout, frame, stack, weights, [weighted]), weighted_sum(residuals, weighted)


class _Profiled:
    """f = log|H| + df·log r², and for REML + log|X′V⁻¹X|, with β and σ² at their best for each G.

    r² = min |y - Xβ - ZΛu|² + |u|², and df is n, less the coefficients for REML.
    """

    def __init__(
        self,
        layout: GroupLayout,
        sums: ColumnSums,
        squares: float,
        columns: Columns,
        count: float,
        restricted: bool,
    ) -> None:
        self.layout, self.columns, self.restricted, self.total = layout, columns, restricted, squares
        self.gram = GroupGram.of(random_pattern(layout, sums.groups), sums.groups)
        self.variances = VarianceParameters(layout, self.gram)
        self.core, self.loads = columns.chosen(sums)
        self.df = count - restricted * len(self.core)

    def __call__(self, parameters: Array, last: Trial | None = None, _: float = 0.0) -> Trial | None:
        variances, count = self.variances, len(self.core)
        roots = variances.roots(factors := variances.factors(parameters))
        solver = self.gram.of_random_effects(roots)
        covariance = EffectCovariance(self.layout, self.gram.pattern, solver, roots)
        loads = variances.each(transposed := [root.T for root in roots], self.loads)
        solved = solver.solve(loads)
        if self.total - loads[:, count] @ solved[:, count] < _CANCELLED * self.total:
            # Huge variances make H ill-conditioned, and a step of refinement wins the digits back.
            product = variances.each(transposed, self.gram.times(variances.each(roots, solved)))
            solved += solver.solve(loads - product - solved)
        taken, explained = loads.T @ solved, solved[:, :count]
        reduced = self.core - taken[:count]
        upper, failed = lapack.dpotrf(reduced[:, :count])
        if failed or np.isnan(solver.log_det):
            return None
        root = lapack.dtrtri(upper)[0] if count else upper
        projected = reduced[:, count] @ root
        squares = self.total - taken[count, count] - projected @ projected
        if not squares > _EXACT_FIT * self.total:
            raise KaikiError(
                "The terms and the groups fit every row exactly, so there is no residual variance. "
                "If the response is the same within each group, fit one row for each group."
            )
        coefficients, spent = root @ projected, explained @ root
        effects = solved[:, count] - explained @ coefficients
        if last is None:
            variances.require_identified(covariance, spent)
        standardized = effects * (self.df / squares) ** 0.5
        slopes = variances.slopes(factors, covariance, standardized, spent if self.restricted else None)
        columns = slopes.columns
        used, shared = spent.T @ columns, standardized @ columns
        curvature = columns.T @ (columns - solver.solve(columns)) - used.T @ used + slopes.floor
        curvature -= np.outer(shared, shared) / self.df
        log_det = solver.log_det + self.restricted * 2 * np.log(upper.diagonal()).sum()
        state = _State(coefficients, root, effects, squares, log_det, explained, covariance)
        noise = 1e-14 * (self.df * self.total / squares + abs(log_det))
        return Trial(
            parameters, log_det + self.df * np.log(squares), slopes.gradient, curvature, noise, state
        )

    def sensitivities(self, best: Trial) -> Array:
        """How V = σ²(X′V⁻¹X)⁻¹ = FF′ moves with each independent error in the variances, as J in FJF′."""
        inverse, unit = np.linalg.inv(best.state.root), np.eye(len(self.core))

        def relative(trial: Trial) -> Array:
            root = inverse @ trial.state.root
            return np.asarray(root @ root.T * (trial.state.squares / best.state.squares))

        changes = Neighbourhood(self, self.variances.space, best, is_fine=True).deviations(relative)
        return np.concatenate([unit[None] * (2 / self.df) ** 0.5, changes])
