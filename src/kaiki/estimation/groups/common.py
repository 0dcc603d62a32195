"""What the fits of absorbed and of random effects share: their pass over the rows, and their columns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kaiki.data.sums import weighted_sum
from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.design.group_effects import GroupEffects, GroupLayout, GroupSums
from kaiki.errors import KaikiError
from kaiki.estimation.problem import Problem, weighted
from kaiki.likelihoods.loss import Order
from kaiki.linalg.factorization import Factorization
from kaiki.linalg.group_gram import GroupPattern
from kaiki.linalg.predictors import Predictors, Stack
from kaiki.linalg.within import Within

#: Random effects that are crossed with the largest grouping are factorized as one dense matrix.
MAX_COUPLED_EFFECTS = 8000


class ColumnSums(NamedTuple):
    """X′[WX V] and the groups' sums with [WX V], for some more columns V."""

    core: Array
    groups: GroupSums


class NewtonSums(NamedTuple):
    """V has the information between η and each extra parameter, and then the score in η."""

    deviance: float
    pearson: float = np.nan
    columns: ColumnSums | None = None
    #: For each extra parameter: its information with each other, and then its score.
    extra: Any = None


class AtTheEdge(Exception):
    """An extra parameter has gone so far that the simpler model is as good."""


def column_sums(
    layout: GroupLayout, frame: Frame, stack: Stack, weights: Array | None, others: Sequence[Array]
) -> ColumnSums:
    """One product with the rows gives every column's sums by group."""
    dense = stack.blocks[0].dense
    by_row = np.empty((len(frame), len(dense) + len(others)))
    if weights is None:
        by_row.T[: len(dense)] = dense
    else:
        np.multiply(dense, weights, out=by_row.T[: len(dense)])
    by_row.T[len(dense) :] = others
    return ColumnSums(np.dot(dense, by_row), layout.sums(frame, weights, by_row))


def newton_sums(
    problem: Problem, layout: GroupLayout, working: Array, order: Order, frame: Frame
) -> NewtonSums:
    """All that a step in the coefficients, the extra parameters and the groups' effects needs."""
    likelihood, (stack, etas, weights) = problem.likelihood, problem.etas(frame, working)
    low, high = likelihood.eta_range
    if not low < etas[0].min() <= etas[0].max() < high:
        return NewtonSums(np.inf)
    own = likelihood.derivatives(frame.y, etas, order)
    squares = likelihood.pearson(frame.y, etas, own) if order is Order.EXPECTED else None
    deviances, scores, information = weighted(own, weights)
    if not (deviance := float(deviances.sum())) < np.inf:
        return NewtonSums(np.inf)
    places, zeros = range(1, len(etas)), np.zeros(len(frame) if len(etas) > 1 else 0)
    across = [information.get((0, k), zeros) for k in places]
    extra = [
        [*(information.get((min(k, m), max(k, m)), zeros).sum() for m in places), scores[k].sum()]
        for k in places
    ]
    return NewtonSums(
        deviance,
        np.nan if squares is None else weighted_sum(squares, weights),
        column_sums(layout, frame, stack, information[0, 0], [*across, scores[0]]),
        np.array(extra),
    )


class Columns:
    """The coefficients that are estimated, among those of a problem."""

    def __init__(self, problem: Problem, without: Sequence[int] | Array = ()) -> None:
        self.predictors, self.count = problem.predictors, problem.coefficient_count
        is_active = (
            np.ones(self.count, bool) if problem.active is None else problem.active[: self.count].copy()
        )
        is_active[list(without)] = False
        self.places = np.flatnonzero(is_active)

    def chosen(self, sums: ColumnSums) -> tuple[Array, Array]:
        """The core and Z′[WX V], less the columns that are not estimated."""
        loads = np.concatenate(sums.groups.loads)
        if len(self.places) == self.count:
            return sums.core, loads
        kept = np.append(self.places, np.arange(self.count, sums.core.shape[1]))
        return sums.core[self.places[:, None], kept], loads.take(kept, axis=1)

    def system(self, sums: NewtonSums) -> tuple[Array, Array]:
        """[H g] for the coefficients and then the extra parameters, and Z′ times the same columns."""
        assert sums.columns
        core, loads = self.chosen(sums.columns)
        if not len(sums.extra):
            return core, loads
        lower = np.hstack([core[:, len(core) : -1].T, sums.extra])
        return np.vstack([core, lower]), loads

    def placed(self, values: Array) -> Array:
        """Along the first axis, with 0 for each coefficient that is not estimated."""
        whole = np.zeros((self.count, *values.shape[1:]))
        whole[self.places] = values
        return whole

    def factorization(self, root: Array) -> Factorization:
        """From R with RR′ = H⁻¹."""
        partition, nothing = self.predictors.bases[0].shape.partition, np.empty(0)
        return Factorization(partition, nothing, np.empty((self.count, 0)), self.placed(root))


def with_effects(problem: Problem, effects: GroupEffects) -> Problem:
    """The problem in which these effects are an offset."""
    return replace(problem, predictors=Predictors(problem.predictors.bases, problem.likelihood, effects))


def within_problem(
    problem: Problem, effects: GroupEffects, explained: Array, working: Array, means: Array | None = None
) -> Problem:
    """On the columns X - ZM, with the effects that give the same η."""
    basis = Within.of(problem.basis, effects.layout, explained, means)
    moved = replace(effects, values=effects.values + explained @ working[: problem.coefficient_count])
    return replace(problem, predictors=Predictors((basis,), problem.likelihood, moved))


def random_pattern(layout: GroupLayout, sums: GroupSums) -> GroupPattern:
    """Refused if it could not be factorized."""
    pattern = GroupPattern(layout.shapes, sums)
    if pattern.coupled > MAX_COUPLED_EFFECTS:
        raise KaikiError(
            "{count} random effects of {names} are crossed with those of {largest}, "
            "and the limit is {limit}. "
            "Absorb the factors, as in y ~ x | a + b, or use fewer groups.",
            count=pattern.coupled,
            names=[own.label for own in layout.groupings[pattern.stages :]],
            largest=layout.groupings[0].label,
            limit=MAX_COUPLED_EFFECTS,
        )
    return pattern
