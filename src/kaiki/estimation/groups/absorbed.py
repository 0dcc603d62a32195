"""Absorbed fixed effects: Newton's method on the coefficients and the effects, with the effects eliminated.

Each pass is on the columns less what the effects explained of them in the last, so that nothing cancels.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from kaiki.data.sums import weighted_sum
from kaiki.data.table import Array
from kaiki.design.design import Design
from kaiki.design.frames import Frame
from kaiki.design.group_effects import GroupEffects, GroupLayout
from kaiki.design.rows import Rows
from kaiki.estimation.failure import not_converged
from kaiki.estimation.groups.common import (
    AtTheEdge,
    Columns,
    NewtonSums,
    newton_sums,
    with_effects,
    within_problem,
)
from kaiki.estimation.groups.redundancy import absorbed_rank
from kaiki.estimation.groups.solution import AbsorbedSolution, EffectCovariance
from kaiki.estimation.problem import Problem
from kaiki.estimation.solution import Solution
from kaiki.likelihoods.loss import Order
from kaiki.linalg.group_gram import GroupGram, GroupPattern
from kaiki.linalg.null_space import NullSpace

_MOST_STEPS, _MOST_HALVINGS = 200, 40
_DECREMENT, _DECREMENT_IF_SLOW = 1e-18, 1e-13
# With less than the first share of a sum of squares left, its difference has lost too many digits.
# With less than the others, of that within the groups or of the whole, a column is aliased.
_CANCELLED, _ALIASED_WITHIN, _ALIASED = 1e-4, 1e-10, 1e-16
# After so many steps, a last one that still moves some η this far is on its way to infinity.
_SLOW_STEPS, _RUNNING = 12, 0.1
_LONGEST_EXTRA_STEP, _LONGEST_EFFECT_STEP = 2.0, 10.0


def fit_absorbed(
    rows: Rows, plain: Solution, problem: Problem, start: Array, layout: GroupLayout, edge: float
) -> AbsorbedSolution:
    """From the fit without groups. It raises AtTheEdge if an extra parameter passes `edge`."""
    search = _AbsorbedSearch(rows, problem, start, layout)
    search.run(edge)
    held = None
    if problem.likelihood.extra:
        search.working, held = np.split(search.working, [problem.coefficient_count])
        search.problem = search.problem.with_likelihood(problem.likelihood.holding(held), problem.typical[:1])
    if search.order is not Order.EXPECTED:
        search.order = Order.EXPECTED
        search.eliminate(search.measure(search.working, search.effects))
    return replace(search.solution(), aliased=plain.aliased, unbounded=plain.unbounded, held=held)


class _AbsorbedSearch:
    """η = Xβ + Zα. The effects give the constant too, so the intercept stays as it starts."""

    def __init__(self, rows: Rows, problem: Problem, start: Array, layout: GroupLayout) -> None:
        self.rows, self.problem, self.layout, self.working = rows, problem, layout, start.copy()
        likelihood = problem.likelihood
        is_observed = not likelihood.is_canonical and (likelihood.is_convex or bool(likelihood.extra))
        self.order = Order.OBSERVED if is_observed else Order.EXPECTED
        self.columns, self.effects = Columns(problem, [0]), np.zeros(layout.size)
        self.explained = np.zeros((layout.size, self.columns.count))
        self.steps, self.last_fall = 0, np.inf
        self.absorbed: NullSpace | None = None
        sums = self.measure(self.working, self.effects)
        assert sums.columns
        self.pattern = GroupPattern(layout.shapes, sums.columns.groups)
        self.first, totals = GroupGram.of(self.pattern, sums.columns.groups), sums.columns.core.diagonal()
        self.sizes = np.sqrt(totals / self.first.blocks[0].sum())
        self.eliminate(sums)
        count = len(self.columns.places)
        left = _pivots(self.reduced[:count, :count], np.zeros(count))[1]
        if (left < _CANCELLED * totals[self.columns.places]).any():
            self.eliminate(self.measure(self.working, self.effects))
            self._drop_aliased(totals)

    def measure(self, working: Array, effects: Array) -> NewtonSums:
        own = GroupEffects(self.layout, effects)
        if self.explained.any():
            problem = within_problem(self.problem, own, self.explained, working)
        else:
            problem = with_effects(self.problem, own)
        return self.rows.sum(partial(newton_sums, problem, self.layout, working, self.order))

    def eliminate(self, sums: NewtonSums) -> None:
        """Leaves the `reduced` [H g] of the coefficients, with the effects at their best for each."""
        assert sums.columns
        self.sums, self.gram = sums, GroupGram.of(self.pattern, sums.columns.groups)
        self.solver, count = self.gram.of_absorbed_effects(), len(self.columns.places)
        system, loads = self.columns.system(sums)
        self.solved = self.solver.solve(loads)
        taken = loads.T @ self.solved
        self.reduced, self.own_fall = system - taken[:-1], float(taken[-1, -1])
        self.solved[:, :count] += self.explained[:, self.columns.places]
        self.explained[:, self.columns.places] = self.solved[:, :count]

    def run(self, edge: float) -> None:
        """Until the fall that a step promises is rounding error. That last step is taken without a pass."""
        likelihood, totals = self.problem.likelihood, self.rows.totals
        while self.steps < _MOST_STEPS:
            self._choose_step()
            value = self.sums.deviance
            noise = value if likelihood.has_dispersion else float(np.clip(value, 1, totals.count))
            noise += 1e-8 * likelihood.rounding_scale(totals)
            is_quadratic = likelihood.is_least_squares and self.fall < (1 - _CANCELLED) * value
            is_slow = self.steps > 2 * _SLOW_STEPS or (self.steps > 1 and self.fall > self.last_fall / 2)
            if is_quadratic or self.fall <= (_DECREMENT_IF_SLOW if is_slow else _DECREMENT) * noise:
                self.working, self.effects = self._moved(1.0, self.effect_step)
                return
            if (self.working[self.columns.count :] > edge).any():
                raise AtTheEdge
            self.last_fall = self.fall
            self._line_search(value + 1e-12 * (abs(value) + noise))
            self.steps += 1
        raise not_converged(likelihood)

    def _choose_step(self) -> None:
        count = len(self.columns.places)
        information, score = self.reduced[:, :-1].copy(), self.reduced[:, -1]
        if len(information) > count and not np.linalg.eigvalsh(information)[0] > 0:
            # Far from its optimum, θ's own curvature may have the wrong sign.
            information[:count, count:] = information[count:, :count] = 0
            information[count:, count:] = np.abs(information[count:, count:])
        scales = np.abs(information.diagonal()) ** -0.5
        try:
            self.step = scales * np.linalg.solve(information * scales * scales[:, None], score * scales)
        except np.linalg.LinAlgError:
            raise not_converged(self.problem.likelihood) from None
        self.step /= max(np.abs(self.step[count:]).max(initial=0) / _LONGEST_EXTRA_STEP, 1.0)
        self.effect_step = self.solved[:, -1] - self.solved[:, :-1] @ self.step
        self.fall = self.own_fall + float(self.step @ score)

    def _moved(self, length: float, effect_step: Array) -> tuple[Array, Array]:
        working, count = self.working.copy(), len(self.columns.places)
        working[self.columns.places] += length * self.step[:count]
        working[self.columns.count :] += length * self.step[count:]
        return working, self.effects + effect_step

    def _line_search(self, ceiling: float) -> None:
        # Fisher's steps can swing from side to side of the optimum, and gain next to nothing.
        share = 1e-4 if self.steps < _SLOW_STEPS else 0.25
        for length, effect_step in self._trial_steps():
            moved = self._moved(length, effect_step)
            wanted = share * min(length * self.fall, abs(ceiling))
            if (sums := self.measure(*moved)).deviance <= ceiling - wanted:
                self.working, self.effects = moved
                return self.eliminate(sums)
        raise not_converged(self.problem.likelihood)

    def _trial_steps(self) -> Iterator[tuple[float, Array]]:
        """Under a log link a group that is k times too low needs log k, while Newton's step is k - 1.

        The other groups' gain could hide that one has gone far past its optimum, so no step is very long.
        """
        own, first = self.solved[:, -1], 1.0
        if self.problem.likelihood.asymptotes and (largest := np.abs(self.effect_step).max()) > 2:
            longest = max(_LONGEST_EFFECT_STEP, np.abs(self.effects).max())
            damped = np.sign(own) * np.minimum(np.abs(own), 1 + np.log(np.maximum(np.abs(own), 1)))
            damped -= self.solved[:, :-1] @ self.step
            if np.abs(own).max() > 2 and np.abs(damped).max() <= longest:
                yield 1.0, damped
            first = min(longest / largest, 1.0)
        for length in first * 0.5 ** np.arange(_MOST_HALVINGS):
            yield length, length * self.effect_step

    def _drop_aliased(self, totals: Array) -> None:
        """A column that the effects and the earlier columns explain hands its part in η over to them."""
        places, count = self.columns.places, len(self.columns.places)
        within = self.reduced[:count, :count]
        floor = np.maximum(_ALIASED_WITHIN * within.diagonal(), _ALIASED * totals[places])
        # Without a column that has been mixed into a later working column, its coefficient would not be 0.
        basis = self.problem.basis
        is_mixed_in = basis.remainders[:, np.isin(basis.replaced, places)].any(axis=1)
        is_late = (_baseline_columns(basis.layout.design) & ~is_mixed_in)[places]
        order, is_kept = np.argsort(is_late, kind="stable"), np.empty(count, bool)
        is_kept[order] = _pivots(within[order[:, None], order], floor[order])[0]
        if is_kept.all():
            return
        kept, lost = np.flatnonzero(is_kept), np.flatnonzero(~is_kept)
        relations = np.zeros((count, len(lost)))
        relations[kept] = -np.linalg.solve(within[kept[:, None], kept], within[kept[:, None], lost])
        parts = np.abs(relations) * np.sqrt(np.abs(within.diagonal()))[:, None]
        relations[parts <= 10 * np.sqrt(floor[lost])] = 0
        relations[lost, np.arange(len(lost))] = 1
        vectors = self.columns.placed(relations)
        handed = vectors @ self.working[places[lost]]
        self.working[: len(handed)] -= handed
        self.effects += self.explained @ handed
        on_design = self.problem.basis.to_design(vectors).T
        self.absorbed = NullSpace(
            np.empty(0, np.intp), places[lost], on_design, np.zeros(len(lost)), np.sqrt(totals)
        )
        active = np.ones(len(self.working), bool)
        active[: self.columns.count] = np.isin(np.arange(self.columns.count), [0, *places[kept]])
        self.problem = replace(self.problem, active=active)
        self.columns = Columns(self.problem, [0])
        self.eliminate(self.measure(self.working, self.effects))

    def solution(self) -> AbsorbedSolution:
        problem, layout, count = self.problem, self.layout, len(self.columns.places)
        weights = np.concatenate([own.ravel() for own in self.gram.blocks])
        total, information = float(self.gram.blocks[0].sum()), self.reduced[:count, :count]
        if not total > 0:
            raise not_converged(problem.likelihood)
        # Each grouping's effects get a mean of 0, and the intercept takes the rest.
        effects, working = self.effects.copy(), self.working.copy()
        for part, own in zip(layout.parts(effects), layout.parts(weights), strict=True):
            working[0] += (mean := float((part * own).sum() / total))
            part -= mean
        means = weights @ self.explained / total
        within = within_problem(problem, GroupEffects(layout, effects), self.explained, working, means)
        assert within.predictors.effects
        within.predictors.effects.values[: layout.starts[1]] -= (constant := float(means @ working))
        slopes, working[0] = working[self.columns.places], working[0] + constant
        root = np.zeros((count + 1, count + 1))
        try:
            root[0, 0], root[1:, 1:] = total**-0.5, np.linalg.inv(np.linalg.cholesky(information)).T
        except np.linalg.LinAlgError:
            raise not_converged(problem.likelihood) from None
        columns, is_exact = Columns(problem), problem.likelihood.is_least_squares
        deviance = max(self.sums.deviance - self.fall * is_exact, 0.0)
        runaway, separated = self._runaway()
        return AbsorbedSolution(
            within,
            working,
            columns.factorization(root[count + 1 - len(columns.places) :]),
            deviance,
            deviance if is_exact else self.sums.pearson,
            effects=GroupEffects(layout, effects),
            effect_covariance=EffectCovariance(layout, self.pattern, self.solver),
            absorbed_rank=absorbed_rank(self.first),
            absorbed=self.absorbed,
            explained=float(slopes @ information @ slopes),
            runaway=runaway,
            separated_rows=separated,
        )

    def _runaway(self) -> tuple[Array, float]:
        """Under separation the last step still moves the separated rows' η by about 1."""
        step = self.columns.placed(self.step[: len(self.columns.places)])
        if self.steps < _SLOW_STEPS or not self.problem.likelihood.asymptotes:
            return 0 * step, 0.0
        moved = self.rows.sum(
            partial(_moved_rows, self.problem, GroupEffects(self.layout, self.effect_step), step)
        )
        return np.sign(step) * (np.abs(step) * self.sizes > 1e-5) * bool(moved), moved


def _moved_rows(problem: Problem, effects: GroupEffects, step: Array, frame: Frame) -> float:
    moves = problem.basis.block(frame).times(step) + effects.layout.times(frame, effects.values)
    taking_part = problem.takes_part(frame)
    return weighted_sum(
        (np.abs(moves) > _RUNNING) * (1.0 if taking_part is None else taking_part), frame.frequency
    )


def _baseline_columns(design: Design) -> Array:
    """In a term like treated:factor(t), that of the baseline. It goes first, so the others are against it."""
    found = np.zeros(design.width, bool)
    for term, span in zip(design.terms, design.spans, strict=True):
        factors = design.factors_of(term)
        if len(factors) == 1 and not term.contrasted:
            levels = design.variables[factors[0]].levels
            found[span.start] = levels is not None and len(span) == len(levels)
    return found


def _pivots(matrix: Array, floor: Array) -> tuple[Array, Array]:
    """Whether each column has more than its `floor` left after the earlier ones that have, and how much."""
    rest, pivots = matrix.copy(), np.empty(len(matrix))
    for j in range(len(matrix)):
        pivots[j] = rest[j, j]
        if pivots[j] > floor[j]:
            rest[j + 1 :, j + 1 :] -= np.outer(rest[j, j + 1 :], rest[j, j + 1 :] / pivots[j])
    return pivots > floor, pivots
