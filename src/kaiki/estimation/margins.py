"""Separation in a model with several linear predictors, where only a part of a row may run off.

It is found as in a GLM, with the likelihood's margins in the place of rows: those that are nearly at
their limit are the suspects, and a direction must leave all others alone.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import combinations_with_replacement
from typing import TypeAlias

import numpy as np

from kaiki.data.sums import Extent
from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.design.rows import SPOT_ROWS, Rows
from kaiki.estimation.cone import Cone
from kaiki.estimation.deviance import Deviance
from kaiki.estimation.problem import Problem
from kaiki.estimation.search import Search
from kaiki.likelihoods.likelihood import NEAR_A_LIMIT, Margin
from kaiki.likelihoods.loss import Order
from kaiki.linalg.combinations import Combinations
from kaiki.linalg.null_space import Direction, NullSpace
from kaiki.linalg.predictors import Pairs, Predictors
from kaiki.linalg.rank import null_space_of

# Some η must have this variance before any can be on its way to infinity.
_LOOSE = 1e4
# A limit may be higher than the point that it is reached from by this share, for rounding.
_NO_WORSE = 1e-11
# How far an earlier limit's margins are taken out, to stand for it in a guess.
_FAR_ALONG = 1e3
# In more dimensions, more steps cost less than the linear program.
_CHEAP_PROGRAM = 50

#: For a frame, its margins, and for each of them the rows that are in question.
_Question: TypeAlias = Callable[[Frame], list[tuple[Margin, Array]]]


def go_to_the_limit(search: Search, has_ended: bool) -> bool:
    """Take the margins that can run off to their limit, and go on with the rest. False if none can."""
    rows, problem, newton = search.rows, search.problem, search.newton
    if not newton.is_valid or not _is_loose(search):
        return False
    start, known = newton.point.parameters, len(search.unbounded or ())
    estimable = None if search.aliased is None else search.aliased.estimable(len(start))
    suspects = partial(_suspects, problem, start)
    if (nulls := _left_open(rows, problem, suspects, estimable)) is None or len(nulls) <= known:
        return False
    cone = Cone(rows, partial(_in_question, problem.predictors.centred, suspects), _centred(problem, nulls))
    # Newton's own heading usually is a direction, which saves the linear program.
    heading = start + sum(
        _FAR_ALONG / d.least * problem.predictors.from_design(d.vector) for d in problem.limits
    )
    guesses = (cone.separating(guess[nulls.columns]) for guess in (heading, newton.step))
    if any(_take(search, own, estimable) for own in guesses):
        return True
    return (has_ended or len(nulls) <= _CHEAP_PROGRAM) and _take(search, cone.widest(), estimable)


def _take(search: Search, direction: Direction | None, estimable: Array | None) -> bool:
    """Go to a direction's limit, if that leaves more undetermined than before and is no worse."""
    rows, problem, point = search.rows, search.problem, search.newton.point
    if direction is None:
        return False
    nulls = _left_open(rows, problem, partial(_moved, problem, point.parameters, direction), estimable)
    if nulls is None or len(nulls) <= len(search.unbounded or ()):
        return False
    active = np.ones(len(point.parameters), bool) if estimable is None else estimable.copy()
    active[nulls.columns] = False
    limited, start = replace(problem, limits=(direction,), active=active), nulls.remove(point.parameters)
    # A mixture's margin may be near its limit and yet be better off where it is.
    if not Deviance(rows, limited).evaluate(start, Order.SCORE).value <= point.value * (1 + _NO_WORSE):
        return False
    search.unbounded = _centred(problem, nulls)
    search.resume(limited, start)
    return True


def cone_at_the_limit(rows: Rows, problem: Problem, parameters: Array, unbounded: NullSpace) -> Cone:
    """All the directions that lead to the problem's limit."""
    moved = partial(_moved, problem, parameters, problem.limits[0])
    return Cone(rows, partial(_in_question, problem.predictors.centred, moved), unbounded)


def rows_at_the_limit(problem: Problem, parameters: Array, frame: Frame) -> Array:
    """Whether any of each row's margins has run off."""
    return np.asarray(
        np.any([own for _, own in _moved(problem, parameters, problem.limits[0], frame)], axis=0)
    )


def _is_loose(search: Search) -> bool:
    """Whether the curvature leaves any η all but undetermined. If not, no pass need look for suspects."""
    predictors, rows = search.problem.predictors, search.rows.sample(SPOT_ROWS) or search.rows
    extents = rows.sum(lambda frame: tuple(Extent.of(basis.block(frame).dense) for basis in predictors.bases))
    sizes = np.ones(predictors.width)
    for (basis, span), formula in zip(predictors.parts, predictors.formulas, strict=True):
        if len(columns := basis.shape.dense_columns):
            own = np.maximum(extents[formula].high, -extents[formula].low)
            sizes[span.start + columns] = np.where(own > 0, own, 1e100)
    return not (search.newton.curvature.factorization.inverse().variances() * sizes**2 < _LOOSE).all()


def _margins(problem: Problem, parameters: Array, frame: Frame) -> list[Margin]:
    return problem.likelihood.margins(frame.y, problem.etas(frame, parameters)[1])


def _suspects(problem: Problem, parameters: Array, frame: Frame) -> list[tuple[Margin, Array]]:
    return [(margin, margin.gap < NEAR_A_LIMIT) for margin in _margins(problem, parameters, frame)]


def _moved(
    problem: Problem, parameters: Array, direction: Direction, frame: Frame
) -> list[tuple[Margin, Array]]:
    moves, slack = problem.predictors.centred.stack(frame).along(direction)
    return [
        (margin, sum(c * moves[k] for k, c in margin.weights.items()) > slack)
        for margin in _margins(problem, parameters, frame)
    ]


def _in_question(predictors: Predictors, question: _Question, frame: Frame) -> tuple[Combinations, Array]:
    found, zeros = question(frame), np.zeros(len(frame))
    places = range(len(predictors.spans))
    weights = [np.array([margin.weights.get(k, zeros)[own] for k in places]) for margin, own in found]
    rows = np.concatenate([own.nonzero()[0] for _, own in found])
    return Combinations(predictors.stack(frame).rows(rows), np.hstack(weights)), np.ones(len(rows))


def _left_open(rows: Rows, problem: Problem, question: _Question, active: Array | None) -> NullSpace | None:
    """On the working columns, the directions that move no margin but those in question."""
    predictors = problem.predictors

    def gram(frame: Frame) -> Pairs:
        products: Pairs = {(k, k): np.zeros(len(frame)) for k in range(len(predictors.spans))}
        for margin, own in question(frame):
            for (k, left), (m, right) in combinations_with_replacement(sorted(margin.weights.items()), 2):
                if (product := left * right * ~own).any():
                    products[k, m] = products.get((k, m), 0.0) + product
        stack = predictors.stack(frame)
        pairs = combinations_with_replacement(range(len(predictors.spans)), 2)
        return stack.gram({pair: products.get(pair, 0 * products[0, 0]) for pair in pairs}, signed=True)

    return null_space_of(predictors.assemble(rows.sum(gram)), active, rows.totals.rows)


def _centred(problem: Problem, nulls: NullSpace) -> NullSpace:
    """The same space with the same coordinates, on the centred columns."""
    if not any(len(basis.replaced) for basis in problem.predictors.bases):
        return nulls
    vectors = problem.predictors.to_design(nulls.matrix().toarray()).T
    noise = np.append(np.full(len(nulls.empty), 1e-10), nulls.noise)
    return NullSpace(nulls.empty[:0], nulls.columns, vectors, noise, nulls.norms)
