"""Generalized linear mixed models, by the Laplace approximation.

f = deviance + |u|² + log|H| at the best u, where H = Λ′Z′WZΛ + I and W is the observed information.
"""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag

from kaiki.data.sums import product
from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.design.group_effects import GroupEffects, GroupLayout
from kaiki.design.rows import Rows
from kaiki.errors import KaikiError
from kaiki.estimation.deviance import Deviance
from kaiki.estimation.failure import not_converged
from kaiki.estimation.groups.common import (
    AtTheEdge,
    Columns,
    NewtonSums,
    newton_sums,
    random_pattern,
    with_effects,
    within_problem,
)
from kaiki.estimation.groups.solution import EffectCovariance, MixedSolution
from kaiki.estimation.groups.variances import VarianceParameters
from kaiki.estimation.problem import Problem
from kaiki.estimation.solution import Solution
from kaiki.likelihoods.likelihood import Likelihood
from kaiki.likelihoods.loss import Etas, Order
from kaiki.linalg.group_gram import GroupGram
from kaiki.optimize.semidefinite import Neighbourhood, Trial

_GOAL, _GOAL_IF_LARGE = 1e-13, 1e-10
# The effects are settled to this share of the fall that the search expects, and within these bounds.
_INNER_SHARE, _LOOSEST, _TIGHTEST = 1e-3, 1e-1, 1e-19
_MOST_INNER_PASSES = 100
_LONGEST_EXTRA_STEP = 2.0
_DIFFERENCE = 1e-4


class _Mode(NamedTuple):
    """The best effects for some parameters, with the sums at the last pass and their factorization."""

    effects: Array
    step: Array
    value: float
    problem: Problem
    sums: NewtonSums
    gram: GroupGram
    covariance: EffectCovariance
    #: Λ′Z′ times the columns of the sums, and H⁻¹ times that.
    loads: Array
    solved: Array


def fit_laplace(
    rows: Rows, plain: Solution, problem: Problem, start: Array, layout: GroupLayout, edge: float
) -> MixedSolution:
    """From the fit without groups. It raises AtTheEdge if an extra parameter passes `edge`."""
    objective = _Laplace(rows, problem, start, layout, edge)
    variances, columns, free = objective.variances, objective.columns, objective.free
    goal = _GOAL if rows.is_small else _GOAL_IF_LARGE
    best = variances.search(objective, start[free], goal, rows.totals.count)
    best = best and objective(best.parameters, best, 0.0)
    if not best:
        raise not_converged(problem.likelihood)
    near = Neighbourhood(objective.without_state, variances.space, best, rows.is_small)
    if np.isnan(spread := near.deviations(lambda trial: trial.parameters).T).any():
        raise not_converged(problem.likelihood)
    mode, count = best.state, len(columns.places)
    exact_roots, ranks, values = variances.reported(best.parameters, mode.effects + mode.step)
    working, held = np.split(objective.working(best.parameters), [columns.count])
    likelihood = problem.likelihood.holding(held) if len(held) else problem.likelihood
    explained = columns.placed(variances.each(mode.covariance.roots, mode.solved[:, :count]).T).T
    effects, fixed = GroupEffects(layout, values), problem.with_likelihood(likelihood, problem.typical[:1])
    point = Deviance(rows, with_effects(fixed, effects)).evaluate(working, Order.EXPECTED)
    return MixedSolution(
        within_problem(fixed, effects, explained, working),
        working,
        columns.factorization(np.asarray(np.linalg.qr(spread[:count].T, mode="r")).T),
        point.value,
        point.pearson,
        plain.aliased,
        plain.unbounded,
        held=held if len(held) else None,
        effects=effects,
        effect_covariance=mode.covariance,
        roots=exact_roots,
        ranks=ranks,
        scale=1.0,
        correction=mode.covariance.solver.log_det + float(np.square(mode.effects + mode.step).sum()),
        theta_error=float(np.exp(held[0]) * np.linalg.norm(spread[count])) if len(held) else np.nan,
    )


class _Laplace:
    def __init__(self, rows: Rows, problem: Problem, start: Array, layout: GroupLayout, edge: float) -> None:
        self.rows, self.problem, self.start, self.layout, self.edge = rows, problem, start, layout, edge
        self.columns = Columns(problem)
        self.free = np.append(self.columns.places, np.arange(self.columns.count, len(start)))
        self.first = self._pass(start, np.zeros(layout.size))
        sums = self.first[1].columns
        assert sums
        if not sums.groups.blocks[0].any():
            raise KaikiError(
                "The fixed terms alone predict every row without error, so nothing is left to tell how the "
                "groups differ. Fit the model without the groups to see which terms do."
            )
        self.pattern = random_pattern(layout, sums.groups)
        self.variances = VarianceParameters(layout, GroupGram.of(self.pattern, sums.groups), len(self.free))
        self.variances.space.longest[len(self.columns.places) : len(self.free)] = _LONGEST_EXTRA_STEP

    def working(self, parameters: Array) -> Array:
        working = self.start.copy()
        working[self.free] = parameters[: len(self.free)]
        return working

    def __call__(self, parameters: Array, last: Trial | None, fall: float) -> Trial | None:
        """The weights move with η, by which log|H| adds a = h ∂w/∂η to each row's slope, with h = z′Cz."""
        variances, working, size = self.variances, self.working(parameters), len(self.free)
        if last and (last.parameters[len(self.columns.places) : size] > self.edge).any():
            raise AtTheEdge
        roots = variances.roots(factors := variances.factors(parameters))
        tolerance = float(
            np.clip(_INNER_SHARE * min(fall, fall**2), _TIGHTEST * self.rows.totals.count, _LOOSEST)
        )
        if (mode := self._mode(working, roots, self._guess(parameters, roots, last), tolerance)) is None:
            return None
        solver, loads, solved = mode.covariance.solver, mode.loads[:, :size], mode.solved[:, :size]
        system = self.columns.system(mode.sums)[0]
        information = system[:, :size] - loads.T @ solved
        if last is None:
            count = len(self.columns.places)
            values, vectors = np.linalg.eigh(information[:count, :count])
            variances.require_identified(
                mode.covariance, solved[:, :count] @ vectors / np.sqrt(np.abs(values))
            )
        direct, by_group = self.rows.sum(partial(_weight_slopes, mode.problem, working, mode.covariance))
        pull = variances.each([root.T for root in roots], np.concatenate(by_group)[:, 0])
        shift, effects = solver.solve(pull[:, None])[:, 0], mode.effects + mode.step
        slopes = variances.slopes(factors, mode.covariance, effects, shift=shift)
        columns = slopes.columns
        curvature = block_diag(2 * information, columns.T @ (columns - solver.solve(columns)) + slopes.floor)
        gradient = direct[self.free] - 2 * system[:, size] + loads.T @ (2 * mode.step - shift)
        value = mode.value + solver.log_det + pull @ mode.step
        noise = 1e-14 * (abs(value) + self.rows.totals.weight) + tolerance
        return Trial(parameters, value, np.append(gradient, slopes.gradient), curvature, noise, mode)

    def without_state(self, parameters: Array, last: Trial | None, fall: float) -> Trial | None:
        """For trials that are kept side by side, each of which would hold sums for every group."""
        trial = self(parameters, last, fall)
        return trial and replace(trial, state=None)

    def _guess(self, parameters: Array, roots: list[Array], last: Trial | None) -> Array:
        """The effects that the last trial's quadratic model gives for these parameters."""
        if last is None:
            return np.zeros(self.layout.size)
        mode, size, variances = last.state, len(self.free), self.variances
        loads, change = self.columns.system(mode.sums)[1], (parameters - last.parameters)[:size]
        pull = loads[:, size] - loads[:, :size] @ change
        pull += mode.gram.times(variances.each(mode.covariance.roots, mode.effects))
        same = all(map(np.array_equal, roots, mode.covariance.roots))
        solver = mode.covariance.solver if same else mode.gram.of_random_effects(roots)
        return np.asarray(solver.solve(variances.each([root.T for root in roots], pull)[:, None])[:, 0])

    def _mode(self, working: Array, roots: list[Array], effects: Array, tolerance: float) -> _Mode | None:
        """Newton's method on deviance + |u|², with halved steps. A guess that is not valid gives way to 0."""
        variances, last, step = self.variances, None, effects
        for _ in range(_MOST_INNER_PASSES):
            is_first = not effects.any() and np.array_equal(working, self.start)
            problem, sums = self.first if is_first else self._pass(working, variances.each(roots, effects))
            value = sums.deviance + effects @ effects
            if sums.columns is None or (last and not value <= last[1] + 1e-12 * abs(last[1])):
                if not effects.any():
                    return None
                step = step / 2
                effects = last[0] + step if last else 0 * effects
                continue
            gram = GroupGram.of(self.pattern, sums.columns.groups)
            if np.isnan((solver := gram.of_random_effects(roots)).log_det):
                return None
            loads = variances.each([root.T for root in roots], self.columns.system(sums)[1])
            loads[:, -1] -= effects
            solved = solver.solve(loads)
            step, last = solved[:, -1], (effects, value)
            if (decrement := step @ loads[:, -1]) <= tolerance:
                covariance = EffectCovariance(self.layout, self.pattern, solver, roots)
                return _Mode(effects, step, value - decrement, problem, sums, gram, covariance, loads, solved)
            effects = effects + step
        return None

    def _pass(self, working: Array, effects: Array) -> tuple[Problem, NewtonSums]:
        problem = with_effects(self.problem, GroupEffects(self.layout, effects))
        return problem, self.rows.sum(partial(newton_sums, problem, self.layout, working, Order.OBSERVED))


def _weight_slopes(
    problem: Problem, working: Array, covariance: EffectCovariance, frame: Frame
) -> tuple[Array, tuple[Array, ...]]:
    """Σ h ∂w/∂ηₖ times the columns of each parameter, and of each effect."""
    stack, etas, weights = problem.etas(frame, working)
    leverage = product(covariance.of_rows(frame), weights)
    slopes = [leverage * own for own in _information_slopes(problem.likelihood, frame.y, etas)]
    return stack.transpose_times(slopes), covariance.layout.transpose_times(frame, slopes[0][:, None])


def _information_slopes(likelihood: Likelihood, y: Array, etas: Etas) -> list[Any]:
    """∂w/∂ηₖ of the observed information w in η; by central differences unless the link is canonical."""
    if likelihood.is_canonical:
        return [likelihood.information(y, etas)[0, 0] * likelihood.log_information_slope(etas[0])]

    def information(along: int, step: float) -> Array:
        moved = [eta + step * (k == along) for k, eta in enumerate(etas)]
        return likelihood.derivatives(y, moved, Order.OBSERVED).information[0, 0]

    return [
        (information(k, _DIFFERENCE) - information(k, -_DIFFERENCE)) / (2 * _DIFFERENCE)
        for k in range(len(etas))
    ]
