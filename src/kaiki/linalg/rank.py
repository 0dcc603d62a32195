"""Which columns are aliased, and working columns on which Cholesky's method keeps its digits.

X'WX squares the condition number, so it cannot tell a small remainder from none. Each round
therefore replaces the weak columns by their remainders, computed from the rows, and looks again.
A column is aliased when its remainder is within the rounding error of the uncentred columns that
explain it, so that neither units nor a large mean decide. Nor do weights, which can hide a row but
not remove it: the rank is that of the unweighted rows.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from scipy.linalg import solve_triangular

from kaiki.data.table import Array
from kaiki.design.gram import Gram
from kaiki.design.layout import Layout
from kaiki.errors import KaikiError
from kaiki.linalg.aliasing import choose_aliased
from kaiki.linalg.basis import Basis
from kaiki.linalg.factorization import Factorization, NotFinite, eliminate, factorize, factorize_anyway
from kaiki.linalg.null_space import NullSpace, tidy_null_vectors
from kaiki.linalg.predictors import Predictors

#: Gives X′WX for some working columns, by a pass over the rows.
Measure: TypeAlias = Callable[[Basis], Gram]

#: A variance inflation of v costs the standard errors about log10(v) digits.
MAX_INFLATION = 1e5
# Counts of rows are exact or nearly so, and bear this much more of it, as from a rare baseline.
_COUNTED_ALLOWANCE = 100
_UNRELIABLE_PIVOT = 1e-10
# A column is worth replacing below this squared pivot: if it is dense already, and if it must become so.
_WEAK_DENSE, _WEAK_CODED = 0.5, 1e-3
_ROUNDS = 12
_PANEL = 96


@dataclass(frozen=True, eq=False)
class Rank:
    """Working columns, which of them are `active` (None for all), the null space, and X′WX factorized."""

    basis: Basis
    active: Array | None
    nulls: NullSpace | None
    factorization: Factorization


def inflation(gram: Gram, factorization: Factorization | None, predictors: Predictors) -> float:
    """The worst variance inflation, or infinity where a column may be aliased."""
    if factorization is None or factorization.has_empty_level:
        return np.inf
    rest, variances = gram.partition.rest, factorization.rest_variances()
    factors = variances * gram.core.diagonal()
    if any(basis.shape.dummies for basis in predictors.bases):
        factors[predictors.spread(lambda basis: basis.counted, False)[rest]] /= _COUNTED_ALLOWANCE
    if any(basis.layout.shift is not None for basis in predictors.bases):
        rounding = predictors.spread(lambda basis: _rounding_of_shift(basis.layout), 0.0)[rest]
        if (variances * rounding**2).max() * gram.weight > 1e-3:
            return np.inf
    worst = max(float(factors[factors.argmax()]), 1.0) if len(factors) else 1.0
    return worst if worst < np.inf else np.inf


def magnification(gram: Gram, factorization: Factorization) -> float:
    """max Hⱼⱼ(H⁻¹)ⱼⱼ, with no allowance for factors, which also magnify an error in the intercept's sums."""
    return float((factorization.rest_variances() * gram.core.diagonal()).max())


def find_rank(
    layout: Layout, weighted: Measure, unweighted: Measure | None = None, active: Array | None = None
) -> Rank:
    """The rank among the `active` columns. Of collinear ones, any may be the one that is left out."""
    basis = Basis.plain(layout)
    gram = weighted(basis)
    if factorization := _sound(gram, basis, active):
        return Rank(basis, active, None, factorization)
    if unweighted is None:
        return _RankSearch(basis, gram, active, finds_rank=True).run(weighted)
    rank = find_rank(layout, unweighted, None, active)
    return replace(_RankSearch(basis, gram, rank.active, finds_rank=False).run(weighted), nulls=rank.nulls)


def find_aliased(layout: Layout, weighted: Measure, unweighted: Measure | None) -> Rank:
    """The rank of a model, with the aliased columns chosen as users expect."""
    rank = find_rank(layout, weighted, unweighted)
    if rank.nulls is None:
        return rank
    nulls = choose_aliased(rank.nulls, layout.design)
    if set(nulls.dependent) != set(rank.nulls.dependent):
        rank = recondition(layout, weighted, nulls.estimable(layout.shape.width))
    return replace(rank, nulls=nulls)


def recondition(layout: Layout, measure: Measure, active: Array | None) -> Rank:
    """Working columns that suit some weights, for `active` columns that are known to be of full rank."""
    basis = Basis.plain(layout)
    return _RankSearch(basis, measure(basis), active, finds_rank=False).run(measure)


def null_space_of(gram: Gram, active: Array | None, rows: int) -> NullSpace | None:
    """From the pivots alone, for unweighted `rows` of columns that are known to be well conditioned."""
    norms = np.sqrt(gram.diagonal())
    active = np.ones(len(norms), bool) if active is None else active
    empty, pivoting = np.flatnonzero(active & (norms == 0)), _Pivoting(gram, active & (norms > 0))
    weak = np.flatnonzero(pivoting.pivots < _UNRELIABLE_PIVOT)
    if not len(empty) and not len(weak):
        return None
    vectors, cuts = tidy_null_vectors(pivoting.remainders(weak).T, norms, np.zeros(len(weak)))
    return NullSpace(empty, pivoting.columns[weak], vectors, 4 * cuts / rows**0.5, norms)


def _sound(gram: Gram, basis: Basis, active: Array | None) -> Factorization | None:
    factorization = factorize(gram, active)
    return factorization if inflation(gram, factorization, Predictors((basis,))) <= MAX_INFLATION else None


class _RankSearch:
    def __init__(self, basis: Basis, gram: Gram, active: Array | None, finds_rank: bool) -> None:
        self.basis, self.gram, self.finds_rank = basis, gram, finds_rank
        self.layout, self.norms = basis.layout, np.sqrt(gram.diagonal())
        if not np.isfinite(self.norms).all():
            raise NotFinite
        shift = self.layout.shift
        self.uncentred_norms = self.norms if shift is None else self.norms + np.abs(shift) * self.norms[0]
        self.active = np.ones(len(self.norms), bool) if active is None else active.copy()
        self.empty = np.flatnonzero(self.active & (self.norms == 0) & finds_rank)
        self.active[self.empty] = False
        self.found: list[tuple[Array, Array, Array]] = []

    def run(self, measure: Measure) -> Rank:
        for _ in range(_ROUNDS):
            columns, remainders = self.examine()
            if factorization := _sound(self.gram, self.basis, self.active):
                return self.result(factorization)
            if not len(columns):
                return self.result(factorize_anyway(self.gram, self.active))
            self.basis = self.basis.with_remainders(columns, remainders).without(np.flatnonzero(~self.active))
            self.gram = measure(self.basis)
            replaced, remainders = self.basis.replaced, self.basis.remainders
            lengths = np.sqrt(self.gram.diagonal()[replaced])
            self.drop(
                (lengths <= self.rounding(replaced, remainders)) & self.finds_rank, replaced, remainders
            )
        raise KaikiError("The columns are too nearly collinear to be told apart. Use poly(), or fewer terms.")

    def examine(self) -> tuple[Array, Array]:
        """Drop the columns that are shown to be aliased. Returns the other weak ones and their remainders."""
        while True:
            columns, pivots, combinations = self.weak_columns()
            remainders, counted = self.basis.to_design(combinations), self.basis.counted[columns]
            lengths = np.sqrt(np.maximum(pivots, 1e-13) * self.gram.diagonal()[columns])
            skipped = pivots < _UNRELIABLE_PIVOT
            aliased = (
                np.where(counted, skipped, lengths <= self.rounding(columns, remainders)) & self.finds_rank
            )
            # Columns after one that has turned out to be noise were measured against that noise.
            noise = aliased & ~skipped
            self.drop(aliased & (np.cumsum(noise) == noise), columns, remainders)
            if not noise.any():
                is_dense = np.isin(columns, self.basis.shape.dense_columns)
                weak = ~aliased & (pivots < np.where(is_dense, _WEAK_DENSE, _WEAK_CODED))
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
        """Columns worth a closer look, the share of each that earlier ones leave, and its recipe."""
        pivoting = _Pivoting(self.gram, self.active)
        columns, pivots = pivoting.columns, pivoting.pivots
        shrunk = self.gram.diagonal()[columns] < 1e-6 * self.uncentred_norms[columns] ** 2
        least = np.where(self.basis.counted[columns], _WEAK_CODED, _WEAK_DENSE)
        weak = np.flatnonzero((pivots < least) | shrunk)
        return columns[weak], pivots[weak], pivoting.remainders(weak)

    def result(self, factorization: Factorization) -> Rank:
        active = None if self.active.all() else self.active
        if not self.found and not len(self.empty):
            return Rank(self.basis, active, None, factorization)
        nothing = (np.empty(0, np.intp), np.empty((0, len(self.norms))), np.empty(0))
        columns, vectors, cuts = (np.concatenate(parts) for parts in zip(nothing, *self.found, strict=True))
        noise = 4 * cuts / np.sqrt(self.gram.weight)
        nulls = NullSpace(self.empty, columns, vectors, noise, self.norms)
        return Rank(self.basis, active, nulls, factorization)


class _Pivoting:
    """For the active `columns` that are not eliminated, the share of each that the earlier ones leave."""

    def __init__(self, gram: Gram, active: Array) -> None:
        self.partition = gram.partition
        _, self.ratio, schur = eliminate(gram, active)
        self.slots = slots = np.flatnonzero(active[self.partition.rest])
        self.columns = self.partition.rest[slots]
        self.scales = scales = np.sqrt(np.maximum(gram.core.diagonal()[slots], 1e-300))
        self.lower, self.pivots = _cholesky_skipping(schur[slots[:, None], slots] / scales / scales[:, None])

    def remainders(self, weak: Array) -> Array:
        """For some of those, a column of the coefficients that give what is left."""
        partition, slots, scales, lower = self.partition, self.slots, self.scales, self.lower
        kept = np.flatnonzero(self.pivots >= _UNRELIABLE_PIVOT)
        loads = np.tril(lower, -1)[weak[:, None], kept].T
        on_rest = np.zeros((len(partition.rest), len(weak)))
        if loads.size:
            slopes = solve_triangular(lower[kept[:, None], kept], loads, lower=True, trans="T")
            on_rest[slots[kept]] = -slopes * scales[weak] / scales[kept, None]
        on_rest[slots[weak], np.arange(len(weak))] = 1
        combinations = np.empty((partition.width, len(weak)))
        combinations[partition.rest], combinations[partition.eliminated] = on_rest, -self.ratio.T @ on_rest
        return combinations


def _rounding(layout: Layout) -> Array:
    """How far each column may be from what it stands for. Text files keep only 15 digits of a float64."""
    return np.asarray(np.maximum(2 * layout.precision, 7e-15))


def _rounding_of_shift(layout: Layout) -> Array:
    return np.zeros(layout.shape.width) if layout.shift is None else _rounding(layout) * layout.shift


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
