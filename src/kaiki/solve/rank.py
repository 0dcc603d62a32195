"""Which columns are aliased, and working columns on which Cholesky's method keeps its digits.

X'WX squares the condition number, so it cannot tell a small remainder from none. Each round
therefore replaces the weak columns by their remainders, computed from the rows, and looks again.
A column is aliased when its remainder is within the rounding error of the uncentred columns that
explain it, so that neither units nor a large mean decide.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from kaiki.data.table import Array
from kaiki.design.gram import Gram
from kaiki.design.layout import Layout
from kaiki.errors import KaikiError
from kaiki.solve.basis import Basis
from kaiki.solve.inverse import Inverse, eliminate, invert, invert_anyway
from kaiki.solve.nulls import NullSpace, tidy_null_vectors

# A variance inflation of v costs the standard errors about log10(v) digits.
MAX_INFLATION = 1e5
_UNRELIABLE_PIVOT = 1e-10
_ROUNDS = 12
_PANEL = 96


@dataclass(frozen=True, eq=False)
class Rank:
    """Working columns, which of them are `active` (None for all), the null space, and the inverse of X'WX."""

    basis: Basis
    active: Array | None
    nulls: NullSpace | None
    inverse: Inverse


def inflation(gram: Gram, inverse: Inverse | None, layout: Layout) -> float:
    """The worst variance inflation, or infinity where a column may be aliased."""
    if inverse is None:
        return np.inf
    shape, variances = gram.shape, inverse.rest_variances()
    factors = variances * gram.core.diagonal()
    if shape.strips:
        # Counts of rows are exact, and a rare baseline inflates them harmlessly.
        factors[shape.indicators[shape.rest]] *= MAX_INFLATION * _UNRELIABLE_PIVOT * 10
        if inverse.spine.max(initial=0) > 1e280:
            return np.inf
    if layout.shift is not None:
        rounding = (_rounding(layout) * layout.shift)[shape.rest] ** 2 * gram.core[0, 0]
        if (variances * rounding).max() > 1e-3:
            return np.inf
    return float(np.maximum.reduce(factors, initial=1.0))


def settle(
    measure: Callable[[Basis], Gram], layout: Layout, active: Array | None = None, as_r: bool = True
) -> Rank:
    """The rank among the `active` columns. `measure` gives X'WX for working columns, by a pass over the rows.

    With `as_r`, the later of collinear columns is the aliased one, whatever order they were found in.
    """
    basis = Basis.plain(layout)
    gram = measure(basis)
    inverse = invert(gram, active)
    if inverse and inflation(gram, inverse, layout) <= MAX_INFLATION:
        return Rank(basis, active, None, inverse)
    allowed = np.ones(layout.shape.width, bool) if active is None else active
    rank = _Search(layout, gram, allowed).run(measure)
    if rank.nulls is None or not as_r:
        return rank
    nulls = rank.nulls.last_columns_dependent()
    if set(nulls.dependent) != set(rank.nulls.dependent):
        allowed = allowed.copy()
        allowed[nulls.columns] = False
        rank = _Search(layout, gram, allowed).run(measure)
    return Rank(rank.basis, rank.active, nulls, rank.inverse)


class _Search:
    def __init__(self, layout: Layout, gram: Gram, allowed: Array) -> None:
        self.layout, self.gram, self.basis = layout, gram, Basis.plain(layout)
        self.norms = np.sqrt(gram.diagonal())
        if not np.isfinite(self.norms).all():
            raise FloatingPointError("X'WX is not finite")
        self.uncentred_norms = (
            self.norms if layout.shift is None else self.norms + np.abs(layout.shift) * self.norms[0]
        )
        self.empty = np.flatnonzero(allowed & (self.norms == 0))
        self.active = allowed & (self.norms > 0)
        self.found: list[tuple[Array, Array, Array]] = []

    def run(self, measure: Callable[[Basis], Gram]) -> Rank:
        for _ in range(_ROUNDS):
            columns, remainders = self.examine()
            inverse = invert(self.gram, self.active)
            if inverse and inflation(self.gram, inverse, self.layout) <= MAX_INFLATION:
                return self.result(inverse)
            if not len(columns):
                return self.result(invert_anyway(self.gram, self.active))
            basis = self.basis.with_remainders(columns, remainders)
            self.basis = basis.without(np.flatnonzero(~self.active))
            self.gram = measure(self.basis)
            lengths = np.sqrt(self.gram.diagonal()[self.basis.replaced])
            rounding = self.rounding(self.basis.replaced, self.basis.remainders)
            self.drop(lengths <= rounding, self.basis.replaced, self.basis.remainders)
        raise KaikiError("The columns are too nearly collinear to be told apart. Use poly(), or fewer terms.")

    def examine(self) -> tuple[Array, Array]:
        """Drop the columns that are shown to be aliased. Returns the other weak ones and their remainders."""
        shape = self.gram.shape
        while True:
            columns, pivots, combinations = self.weak_columns()
            remainders = self.basis.to_design(combinations)
            lengths = np.sqrt(np.maximum(pivots, 1e-13) * self.gram.diagonal()[columns])
            counted = shape.indicators[columns] & bool(shape.strips)
            skipped = pivots < _UNRELIABLE_PIVOT
            aliased = np.where(counted, skipped, lengths <= self.rounding(columns, remainders))
            # Columns after one that has turned out to be noise were measured against that noise.
            noise = aliased & ~skipped
            self.drop(aliased & (np.cumsum(noise) == noise), columns, remainders)
            if not noise.any():
                cheap = np.isin(columns, shape.dense_columns)
                weak = ~aliased & ~counted & (pivots < np.where(cheap, 0.5, 1e-3))
                return columns[weak], remainders[:, weak]

    def rounding(self, columns: Array, remainders: Array) -> Array:
        """The length that rounding alone could give each remainder."""
        return np.asarray(_rounding(self.layout)[columns] * (self.uncentred_norms @ np.abs(remainders)))

    def drop(self, aliased: Array, columns: Array, remainders: Array) -> None:
        if aliased.any():
            columns, remainders = columns[aliased], remainders[:, aliased]
            vectors, cut = tidy_null_vectors(remainders.T, self.norms, self.rounding(columns, remainders))
            vectors[np.arange(len(vectors)), columns] = 1
            self.found.append((columns, vectors, cut))
            self.active[columns] = False

    def weak_columns(self) -> tuple[Array, Array, Array]:
        """Columns worth a closer look, the share of each that earlier ones leave, and that
        remainder's recipe.
        """
        shape = self.gram.shape
        _, ratio, schur = eliminate(self.gram, self.active)
        slots = np.flatnonzero(self.active[shape.rest])
        scales = np.sqrt(np.maximum(self.gram.core.diagonal()[slots], 1e-300))
        lower, pivots = _cholesky_skipping(schur[slots[:, None], slots] / scales / scales[:, None])
        shrunk = self.gram.core.diagonal()[slots] < 1e-6 * self.uncentred_norms[shape.rest[slots]] ** 2
        counted = shape.indicators[shape.rest[slots]] & bool(shape.strips)
        weak = np.flatnonzero((pivots < np.where(counted, _UNRELIABLE_PIVOT, 0.5)) | shrunk)
        kept = np.flatnonzero(pivots >= _UNRELIABLE_PIVOT)
        loads = np.tril(lower, -1)[weak[:, None], kept].T
        on_rest = np.zeros((len(shape.rest), len(weak)))
        if loads.size:
            slopes = solve_triangular(lower[kept[:, None], kept], loads, lower=True, trans="T")
            on_rest[slots[kept]] = -slopes * scales[weak] / scales[kept, None]
        on_rest[slots[weak], np.arange(len(weak))] = 1
        combinations = np.empty((shape.width, len(weak)))
        combinations[shape.rest], combinations[shape.eliminated] = on_rest, -ratio.T @ on_rest
        return shape.rest[slots[weak]], pivots[weak], combinations

    def result(self, inverse: Inverse) -> Rank:
        active = None if self.active.all() else self.active
        if not self.found and not len(self.empty):
            return Rank(self.basis, active, None, inverse)
        nothing = (np.empty(0, np.intp), np.empty((0, len(self.norms))), np.empty(0))
        columns, vectors, cuts = (np.concatenate(parts) for parts in zip(nothing, *self.found, strict=True))
        noise = 4 * cuts / np.sqrt(self.gram.weight)
        nulls = NullSpace(self.empty, columns, vectors, noise, self.norms)
        return Rank(self.basis, active, nulls, inverse)


def _rounding(layout: Layout) -> Array:
    """How far each column may be from what it stands for. Text files keep only 15 digits of a float64."""
    return np.asarray(np.maximum(2 * layout.precision, 7e-15))


def _cholesky_skipping(matrix: Array) -> tuple[Array, Array]:
    """The lower Cholesky factor, with a zero column wherever the pivot is unreliable, and the
    squared pivots.
    """
    lower, pivots = np.tril(matrix), np.empty(len(matrix))
    for start in range(0, len(matrix), _PANEL):
        stop = min(start + _PANEL, len(matrix))
        lower[start:, start:stop] -= lower[start:, :start] @ lower[start:stop, :start].T
        for j in range(start, stop):
            column = lower[j:, j] - lower[j:, start:j] @ lower[j, start:j]
            pivots[j] = column[0]
            lower[:j, j] = 0
            lower[j:, j] = column / np.sqrt(column[0]) if column[0] >= _UNRELIABLE_PIVOT else 0
    return lower, pivots
