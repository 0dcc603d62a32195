"""Separation: rows that a direction of the coefficients fits ever better without harm to any other.

The iterates only name suspects. A separating direction must leave all other rows alone, so it lies
in their null space; whether one there moves every suspect the right way is a linear program.
"""

from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any

import numpy as np
from scipy import sparse

from kaiki.data.sums import Extent, weighted_sum
from kaiki.data.table import Array
from kaiki.design.design import Term
from kaiki.design.frames import Frame
from kaiki.design.layout import cell_codes
from kaiki.design.rows import Rows
from kaiki.estimation.cone import Cone, Signs, cancelled, fingerprints, signed_rows
from kaiki.estimation.margins import cone_at_the_limit
from kaiki.estimation.problem import Problem, measure
from kaiki.estimation.search import Search
from kaiki.linalg.null_space import Direction, NullSpace
from kaiki.linalg.predictors import Predictors
from kaiki.linalg.rank import find_rank

# A row is a suspect once its mean is this near its response, against the mean response's distance from it.
_NEARNESS = 1e-3
# Each sign takes a linear program. This is about 150 dense columns that are all unbounded.
_MOST_WORK = 3e6


@dataclass(frozen=True)
class PureCells:
    """The cells of a term of factors in which every row has the response `y`."""

    term: Term
    level_counts: tuple[int, ...]
    y: float
    cells: Array

    def holds(self, frame: Frame) -> Array:
        return np.asarray(self.cells[cell_codes(frame.values, self.term.variables, self.level_counts)])


def suspect_directions(search: Search) -> tuple[Signs, NullSpace | None]:
    """The way that each row may run off, and the directions that move none but those rows."""
    rows, problem = search.rows, search.problem
    nearness = _NEARNESS * min((abs(rows.totals.y_mean - y) or 1.0) for y, _ in problem.likelihood.asymptotes)
    suspects = partial(
        _suspects, problem, search.newton.point.parameters, pure_cells(rows, problem), nearness
    )

    def others(frame: Frame) -> Array:
        present = problem.takes_part(frame)
        return np.asarray((suspects(frame) == 0) * (1.0 if present is None else present))

    active = None if problem.active is None else problem.active[problem.predictors.spans[0]]
    return suspects, find_rank(problem.layout, measure(rows, others), active=active).nulls


def find_direction(search: Search) -> Direction | None:
    """A direction that separates some of the rows that still take part, if the suspects have one."""
    suspects, nulls = suspect_directions(search)
    if nulls is None:
        return None
    problem, newton = search.problem, search.newton
    cone = Cone(search.rows, partial(signed_rows, problem.layout, suspects), nulls)
    # Newton's own heading usually is one, which saves the linear program.
    for guess in (newton.point.parameters, newton.step):
        if direction := cone.separating(problem.predictors.to_design(guess)[nulls.columns]):
            return direction
    return cone.widest()


def pure_cells(rows: Rows, problem: Problem) -> list[PureCells]:
    """Among the rows that take part, the cells that hold only failures, only successes or only zeros."""
    design = problem.layout.design
    terms = [term for term in design.terms if design.factors_of(term) == term.variables]
    counts = [
        tuple(len(design.variables[factor].levels or ()) for factor in term.variables) for term in terms
    ]
    ends = [y for y, _ in problem.likelihood.asymptotes]
    if not terms:
        return []

    def tally(frame: Frame) -> tuple[Array, ...]:
        weights = problem.weights(frame)
        present = np.ones(len(frame), bool) if weights is None else weights > 0
        masks = [present, *(present & (frame.y != y) for y in ends)]
        codes = (
            cell_codes(frame.values, term.variables, sizes) for term, sizes in zip(terms, counts, strict=True)
        )
        return tuple(
            np.array([np.bincount(own, mask, prod(sizes)) for mask in masks])
            for own, sizes in zip(codes, counts, strict=True)
        )

    return [
        PureCells(term, sizes, y, cells)
        for term, sizes, (held, *others) in zip(terms, counts, rows.sum(tally), strict=True)
        for y, differing in zip(ends, others, strict=True)
        if (cells := (held > 0) & (differing == 0)).any()
    ]


def rows_within(rows: Rows, pure: list[PureCells]) -> float:
    """How many rows lie in any of these cells."""
    if not pure:
        return 0.0
    return rows.sum(
        lambda f: weighted_sum(1.0 * np.any([cells.holds(f) for cells in pure], axis=0), f.frequency)
    )


def lone_splitters(rows: Rows, problem: Problem) -> list[int]:
    """The numeric columns in which all successes lie on one side of all failures."""
    layout = problem.layout

    def extents(frame: Frame) -> dict[int, Extent]:
        dense = layout.block(frame).dense
        return {
            y: Extent.of(dense[:, among]) for y, among in enumerate((frame.y < 1, frame.y > 0)) if among.any()
        }

    if not problem.likelihood.models_events or len(found := rows.sum(extents)) < 2:
        return []
    apart = (found[0].high < found[1].low) | (found[1].high < found[0].low)
    return [int(column) for column in layout.shape.dense_columns[apart]]


def separated_rows(rows: Rows, problem: Problem) -> float:
    """How many rows are separated."""
    return rows.sum(lambda frame: weighted_sum(np.abs(_limit_signs(problem, frame)), frame.frequency))


def limiting_values(
    rows: Rows, problem: Problem, parameters: Array, unbounded: NullSpace
) -> dict[int, float]:
    """The limit of each coefficient that separation leaves unbounded.

    It is ±inf if every separating direction agrees on the sign, and NaN if they do not, or if there are
    too many to ask.
    """
    basis = cancelled(_uncentring(problem.predictors), unbounded.matrix())
    columns = np.flatnonzero(np.diff(basis.indptr))
    if problem.likelihood.has_margins:
        cone = cone_at_the_limit(rows, problem, parameters, unbounded)
    else:
        cone = Cone(rows, partial(signed_rows, problem.layout, partial(_limit_signs, problem)), unbounded)
    marks, firsts, places = np.unique(fingerprints(basis[columns]), return_index=True, return_inverse=True)
    own, constraints = basis[columns[firsts]], fingerprints(cone.constraints)
    # A coefficient that is itself a constraint can only go that way.
    rises, falls = np.isin(marks, constraints), np.isin(-marks, constraints)
    unsure = np.flatnonzero(~rises & ~falls)
    if len(unsure) * len(unbounded) * cone.constraints.nnz / cone.constraints.shape[0] > _MOST_WORK:
        unsure = unsure[:0]

    def explore(objective: Array) -> None:
        found = cone.furthest(objective)
        moves = (own @ found)[unsure]
        noticeable = 1e-7 * (abs(own) @ np.abs(found))[unsure]
        rises[unsure] |= moves > noticeable
        falls[unsure] |= moves < -noticeable

    for sign, seen in ((1, rises), (-1, falls)):
        if len(unsure) > 2:
            explore(sign * own[unsure].sum(axis=0))
        for row in unsure:
            if not seen[row]:
                explore(sign * own[[row]].toarray()[0])
    values = np.where(rises == falls, np.nan, np.where(rises, np.inf, -np.inf))
    return dict(zip(columns.tolist(), values[places].tolist(), strict=True))


def _uncentring(predictors: Predictors) -> Any:
    """`Predictors.uncentred` as a sparse matrix."""
    matrix = sparse.eye_array(predictors.width, format="lil")
    for basis, span in predictors.parts:
        if basis.layout.shift is not None:
            matrix[span.start, span] = np.append(1, -basis.layout.shift[1:])
    if (mixing := predictors.loss.mixing) is not None:
        matrix[predictors.mixed] = sparse.csr_array(mixing) @ matrix.tocsr()[predictors.mixed]
    return matrix.tocsr()


def _suspects(
    problem: Problem, parameters: Array, pure: list[PureCells], nearness: float, frame: Frame
) -> Array:
    """The way that each row may run off: one in a pure cell, or one that is already fitted almost exactly."""
    _, etas, weights = problem.etas(frame, parameters)
    suspect = np.abs(problem.likelihood.predict(etas)[0] - frame.y) < nearness
    for cells in pure:
        suspect |= cells.holds(frame)
    if weights is not None:
        suspect &= weights > 0
    return np.asarray(sum(sign * (suspect & (frame.y == y)) for y, sign in problem.likelihood.asymptotes))


def _limit_signs(problem: Problem, frame: Frame) -> Array:
    signs = problem.separated(frame)
    assert signs is not None
    return signs
