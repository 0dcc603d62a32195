"""The directions that move no row the wrong way, searched by linear programs on a working set of rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from kaiki.data.sums import Extent
from kaiki.data.table import Array
from kaiki.design.block import Block
from kaiki.design.frames import Frame
from kaiki.design.layout import Layout
from kaiki.design.rows import Rows
from kaiki.errors import KaikiError
from kaiki.linalg.combinations import Combinations
from kaiki.linalg.null_space import Direction, NullSpace

# For each row of a frame, the way that its η may go: 1, -1, or 0 for a row that is not in question.
Signs: TypeAlias = Callable[[Frame], Array]
# The rows of a frame that are in question, and the way that each may go.
Question: TypeAlias = Callable[[Frame], tuple[Block | Combinations, Array]]

_ROWS_PER_BLOCK = 40
_TIGHT = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
# Each with the bound on a direction's coordinates. A lower one finds fewer of the rows that barely move.
_SOLVERS: tuple[tuple[str, dict[str, Any], float], ...] = (
    ("highs-ds", _TIGHT, 1e7),
    ("highs-ds", _TIGHT | {"presolve": False}, 1e7),
    ("highs-ipm", {}, 1e7),
    ("highs-ds", _TIGHT, 1e3),
    ("highs-ds", {}, 1e2),
)


class Cone:
    """{z : sᵢ xᵢ′Nz ≥ 0 for every row}, in the coordinates z of a null space N."""

    def __init__(self, rows: Rows, question: Question, nulls: NullSpace) -> None:
        self.rows, self.nulls = rows, nulls
        self._rules = _Rules(question, nulls)
        self._working: Any = None

    def separating(self, coordinates: Array | None) -> Direction | None:
        """The direction with these coordinates, if it is in the cone and moves at least one row."""
        if coordinates is None:
            return None
        direction = self.nulls.direction(coordinates)
        extent = self.rows.sum(partial(self._rules.moves, direction))
        return replace(direction, least=float(extent.low)) if extent and extent.low > 0 else None

    @property
    def constraints(self) -> Any:
        """The working set: a sparse row sᵢ xᵢ′N for each, at first for a spread of the distinct ones."""
        if self._working is None:
            self._working = distinct_rows(sparse.vstack(self.rows.sum(self._rules.spread), format="csr"))
        return self._working

    def widest(self) -> Direction | None:
        """A direction that moves as many rows as any does, or None if none moves a row.

        Maximize Σ tᵢ subject to Az ≥ t and 0 ≤ t ≤ 1. The sum of all rows is one of the
        constraints, so that the working set cannot miss the rows that move.
        """
        total = self.rows.sum(self._rules.total) @ self._rules.matrix
        total[np.abs(total) < 1e-9 * np.abs(self.constraints).max(axis=0).toarray().ravel()] = 0
        self._working = sparse.vstack([self.constraints, sparse.csr_array(total[None])], format="csr")
        return self.separating(self._search(None))

    def furthest(self, objective: Array) -> Array:
        """The direction, within a box, that goes furthest along `objective`."""
        found = self._search(objective)
        return np.zeros(len(objective)) if found is None else found

    def _search(self, objective: Array | None) -> Array | None:
        """Solve on the working set, add the rows that the answer moves the wrong way, and repeat."""
        while (found := _linear_program(self.constraints, objective)) is not None:
            violated = self.rows.sum(partial(self._rules.violated, self.nulls.direction(found)))
            if not violated:
                return found
            known = self._working.shape[0]
            self._working = distinct_rows(sparse.vstack([self._working, *violated], format="csr"))
            if self._working.shape[0] <= known:
                break
        return None


class _Rules:
    """The cone's work on a frame. It holds no rows."""

    def __init__(self, question: Question, nulls: NullSpace) -> None:
        self.in_question, self.nulls = question, nulls
        self.matrix, self.probe = nulls.matrix(), nulls.probe()
        self.limit = max(_ROWS_PER_BLOCK, 2 * len(nulls))

    def moves(self, direction: Direction, frame: Frame) -> Extent | None:
        block, signs = self.in_question(frame)
        moves = direction.margins(block) * signs
        return Extent.of(moves[moves != 0]) if moves.any() else None

    def total(self, frame: Frame) -> Array:
        block, signs = self.in_question(frame)
        return block.transpose_times(signs * (self.probe.margins(block) != 0))

    def spread(self, frame: Frame) -> list[Any]:
        block, signs = self.in_question(frame)
        _, firsts = np.unique((self.probe.margins(block) * signs).astype(np.float32), return_index=True)
        limit = self.limit if frame.memo is None else len(frame)
        return [self.constraints(block, signs, firsts[:: max(len(firsts) // limit, 1)])]

    def violated(self, direction: Direction, frame: Frame) -> list[Any]:
        block, signs = self.in_question(frame)
        margins = direction.margins(block) * signs
        wrong = np.flatnonzero(margins < 0)
        return (
            [self.constraints(block, signs, wrong[np.argsort(margins[wrong])[: self.limit]])]
            if len(wrong)
            else []
        )

    def constraints(self, block: Block | Combinations, signs: Array, rows: Array) -> Any:
        signed = sparse.diags_array(signs[rows].astype(float)) @ block.rows(rows).sparse()
        return cancelled(signed, self.matrix)


def signed_rows(layout: Layout, signs: Signs, frame: Frame) -> tuple[Block, Array]:
    """The question of a model with one linear predictor."""
    own = signs(frame)
    rows = own.nonzero()[0]
    return layout.block(frame).rows(rows), own[rows]


def cancelled(left: Any, right: Any) -> Any:
    """The product of sparse matrices, with exact zeros where it is only rounding error."""
    product = (left @ right).tocsr()
    product = product.multiply(abs(product) > 1e-9 * (abs(left) @ abs(right))).tocsr()
    product.eliminate_zeros()
    return product


def fingerprints(matrix: Any) -> Array:
    """A number for each row that is the same for positive multiples of it, and changes sign with it."""
    mixed = matrix @ np.random.default_rng(1).uniform(1, 2, matrix.shape[1])
    sizes = abs(matrix) @ np.random.default_rng(2).uniform(1, 2, matrix.shape[1])
    return np.asarray(np.round(mixed / np.where(sizes > 0, sizes, 1), 13))


def distinct_rows(matrix: Any) -> Any:
    """One of each set of rows that are positive multiples of one another."""
    return matrix[np.sort(np.unique(fingerprints(matrix), return_index=True)[1])]


def _linear_program(constraints: Any, objective: Array | None) -> Array | None:
    from scipy.optimize import linprog

    count, size = constraints.shape
    scales = _reciprocal(abs(constraints).max(axis=0))
    scaled = constraints @ sparse.diags_array(scales)
    scaled = sparse.diags_array(_reciprocal(abs(scaled).max(axis=1))) @ scaled
    if objective is None:
        cost, matrix = (
            np.append(np.zeros(size), -np.ones(count)),
            sparse.hstack([-scaled, sparse.eye_array(count)]),
        )
    else:
        cost, matrix = -objective * scales, -scaled
        cost /= np.abs(cost).max() or 1
    for method, options, most in _SOLVERS:
        bounds = [(-most, most)] * size + [(0, 1)] * count if objective is None else [(-1, 1)] * size
        if (
            result := linprog(cost, matrix, np.zeros(count), bounds=bounds, method=method, options=options)
        ).success:
            break
    else:
        # The program is feasible and bounded, so a failure says nothing about separation.
        raise KaikiError(
            "The data may be separated, and the linear program that would settle it has failed ({reason}). "
            'Use fewer terms, or for a GLM method="firth", whose estimates are finite either way.',
            reason=result.message,
        )
    if result.fun > -1e-9:
        return None
    found = result.x[:size]
    return np.asarray(found * (np.abs(found) > 1e-12 * np.abs(found).max()) * scales)


def _reciprocal(sizes: Any) -> Array:
    values = sizes.toarray().ravel()
    return np.asarray(1 / np.where(values > 0, values, 1))
