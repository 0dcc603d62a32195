"""A model fitted without each fold in turn: all at once from the whole's estimates, or each afresh."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np

from kaiki.data.source import InMemory, Source
from kaiki.data.sums import add, product
from kaiki.data.table import Array, Table
from kaiki.design.folds import Folds
from kaiki.design.frames import Frame, Recipe, Roles
from kaiki.design.prepare import prepare_part
from kaiki.design.rows import Rows
from kaiki.design.screening import Screening
from kaiki.estimation.estimate import estimate
from kaiki.estimation.problem import Problem
from kaiki.estimation.records import Regression
from kaiki.formula.evaluate import learners
from kaiki.likelihoods.loss import Order
from kaiki.linalg.factorization import Factorization, factorize
from kaiki.linalg.predictors import Pairs
from kaiki.linalg.rank import MAX_INFLATION, inflation

T = TypeVar("T")

#: No formula can name it.
REPEATS = "\0repeats"
# The folds' curvatures are all held at once, so together they may have only this many cells.
_CURVATURE_CELLS = 10_000_000
# Each step must cut the decrement to this share, and what is then left is this share of the deviance.
_LEAST_PROGRESS, _LEFT = 0.5, 1e-18
_MOST_STEPS = 40


def from_the_whole(regression: Regression, folds: Folds) -> dict[int, Array]:
    """The working parameters without each fold, where a few steps from the whole's estimates settle them.

    One pass gives each fold's score g and curvature H at those estimates. Without a fold, the step is
    (ΣH)⁻¹ Σg over the others, which for least squares is the end. Else each further pass gives new scores
    for all the folds, with the same curvatures. A fold is left out of the result if the other rows lose
    rank, or if its steps do not shrink fast, as under separation.
    """
    rows, solution, problem = regression.rows, regression.solution, regression.solution.problem
    if not _steps_will_do(regression, folds):
        return {}
    by_fold = rows.sum(partial(_sums_by_fold, problem, solution.working, folds))
    working: dict[int, Array] = {}
    curvatures: dict[int, Factorization] = {}
    decrements: dict[int, float] = {}
    for fold, (score, sums) in enumerate(_all_but_each([by_fold.get(own) for own in range(folds.count)])):
        gram = problem.predictors.assemble(sums)
        factorization = factorize(gram, problem.active)
        if factorization and inflation(gram, factorization, problem.predictors) <= MAX_INFLATION:
            step, curvatures[fold] = factorization.solve(score), factorization
            working[fold], decrements[fold] = solution.working + step, float(step @ score)
    if problem.likelihood.is_least_squares:
        return working
    settled = {}
    for _ in range(_MOST_STEPS):
        if not working:
            break
        scores, moving = rows.sum(partial(_training_scores, problem, working, folds)), {}
        for fold, score in scores.items():
            step = curvatures[fold].solve(score)
            before, decrement = decrements[fold], float(step @ score)
            decrements[fold], enough = decrement, _LEFT * solution.deviance
            if decrement <= enough or decrement**2 <= enough * before:
                settled[fold] = working[fold] + step
            elif decrement <= _LEAST_PROGRESS * before:
                moving[fold] = working[fold] + step
        working = moving
    return settled


def afresh(regression: Regression, screening: Screening, folds: Folds, fold: int) -> Regression:
    """The fit of the other folds' rows, which learn their own knots, scales, levels and penalty strength."""
    rows, spec = regression.rows, regression.estimates.spec
    roles = Roles(spec.roles.weights, REPEATS, folds=spec.roles.folds)
    source = _with_repeats(rows, partial(_training_repeats, rows.recipe, folds, fold))
    part = prepare_part(replace(screening, roles=roles), source, rows.recipe)
    return estimate(replace(spec, roles=roles, vcov="model"), part)


def _steps_will_do(regression: Regression, folds: Folds) -> bool:
    """Whether the folds have the whole's columns, and one optimum that lies near the whole's.

    The steps would keep the groups' effects, which have seen the held-out rows.
    """
    solution, model = regression.solution, regression.estimates
    likelihood, design = model.spec.likelihood, model.design
    partition = solution.problem.predictors.partition
    return (
        likelihood.is_convex
        and not design.groupings
        and not (likelihood.edge or solution.penalty or solution.unbounded or solution.on_boundary)
        and not learners([*design.nodes, *filter(None, [design.response])])
        and folds.count * len(partition.rest) * partition.width <= _CURVATURE_CELLS
    )


def _sums_by_fold(problem: Problem, working: Array, folds: Folds, frame: Frame) -> dict[int, Any]:
    sums = {}
    for fold, part in folds.split(frame):
        stack, _, (_, scores, information) = problem.derivatives(part, working)
        weights: Pairs = {(0, 0): part.weight} if problem.likelihood.is_least_squares else information
        sums[fold] = stack.transpose_times(scores), stack.gram(weights)
    return sums


def _all_but_each(parts: list[Any]) -> list[Any]:
    """By adding the others. Taking one from the total would leave noise where a column must be zero."""
    before, after = [None, *accumulate(parts[:-1], add)], [None, *accumulate(parts[:0:-1], add)]
    return list(map(add, before, reversed(after)))


def _training_scores(
    problem: Problem, working: dict[int, Array], folds: Folds, frame: Frame
) -> dict[int, Array]:
    """Each fold's is NaN if some row has no valid mean."""
    stack, shares = problem.predictors.stack(frame), folds.shares(frame.table, frame.frequency)
    (low, high), found = problem.likelihood.eta_range, {}
    for fold, parameters in working.items():
        etas, weights = stack.etas(parameters), product(shares.training(fold, frame.frequency), frame.prior)
        deviance, scores, _ = problem.likelihood.derivatives(frame.y, etas, Order.SCORE)
        is_valid = low < etas[0].min() <= etas[0].max() < high and deviance.sum() < np.inf
        found[fold] = stack.transpose_times([own * weights for own in scores]) * (1 if is_valid else np.nan)
    return found


def _training_repeats(recipe: Recipe, folds: Folds, fold: int, table: Table) -> Array:
    """How many times each row counts outside a fold: 0 if it takes no part in the whole fit."""
    repeats, used = np.zeros(len(table)), recipe.cases.apply(table, recipe.design.learned)[0]
    if recipe.design.absorbs:  # some groups may have been left out
        used = frame.table if (frame := recipe.frame(table)) else used.take(np.empty(0, np.intp))
    if len(used):
        frequency = recipe.roles.numbers(used)[1]
        places = slice(None) if used is table else np.asarray(used.positions) - table.positions[0]
        repeats[places] = folds.shares(used, frequency).training(fold, frequency)
    return repeats


def _with_repeats(rows: Rows, make: Callable[[Table], Array]) -> Source:
    """In memory they are a column like any other, so that a sample of the rows has them too."""
    source = rows.source
    if not isinstance(source, InMemory):
        return _SourceWithRepeats(source, make)
    repeats = np.concatenate(source.sum(lambda table: [make(table)], rows.block_rows) or [])
    return InMemory(source.columns | {REPEATS: repeats}, source.size, source.origin, source)


class _SourceWithRepeats(Source):
    def __init__(self, source: Source, make: Callable[[Table], Array]) -> None:
        self._source, self._make, self.origin = source, make, source.origin

    def sum(self, task: Callable[[Table], T], block_rows: int) -> T | None:
        return self._source.sum(partial(_visit, self._make, task), block_rows)

    def sample(self, size: int) -> None:
        """The rows of a sample have lost their positions, and so their folds."""

    def narrowed(self, names: list[str]) -> Source:
        return self


def _visit(make: Callable[[Table], Array], task: Callable[[Table], T], table: Table) -> T:
    return task(table.replace({REPEATS: make(table)}))
