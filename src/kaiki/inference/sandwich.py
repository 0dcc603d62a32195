"""Robust and clustered covariance: V = B M B, with bread B = (X′WX)⁻¹ and the scores' meat M."""

from functools import partial
from typing import Any

import numpy as np

from kaiki.data.sums import ByKey, product
from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.design.gram import GramSums, assemble
from kaiki.design.levels import Levels
from kaiki.design.rows import Rows
from kaiki.errors import KaikiError
from kaiki.formula.values import as_factor
from kaiki.inference.covariance import Covariance
from kaiki.messages import Message
from kaiki.notes import Note
from kaiki.solve.firth import leverages
from kaiki.solve.problem import Problem
from kaiki.solve.solution import Solution

# Up to this many levels, a clustered covariance keeps a large factor's block in full.
MAX_CLUSTERED_LEVELS = 500
_LEVERAGE_POWERS = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}
_FEW_CLUSTERS = 20


def robust(rows: Rows, solution: Solution, kind: str) -> tuple[Covariance, list[Note]]:
    """M = Σ sᵢ²/(1 - hᵢ)ᵏ xᵢxᵢ′, with k = 0 for HC0 and HC1, 1 for HC2 and 2 for HC3."""
    problem, factor, diagonal = solution.problem, solution.inverse.factor(), solution.inverse.diagonal_part()
    task = partial(_meat, problem, solution.working, _LEVERAGE_POWERS[kind], factor, diagonal)
    sums, pinned = rows.sum(task)
    meat = assemble(problem.basis.shape, sums)
    loaded = meat.times(factor)
    covariance = _around(solution, factor, factor.T @ loaded, diagonal, loaded, meat.diagonal())
    count = rows.facts.count
    notes = []
    if pinned:
        message = Message(
            "{count} rows have leverage 1, where {kind} is undefined. "
            "They were given no part in it, so the standard "
            "errors that rest on them are too small. Merge levels that have one row, or use HC1.",
            count=pinned,
            kind=kind,
        )
        notes.append(Note("leverage_one", message, warning=True))
    return covariance.times(count / (count - solution.rank) if kind == "HC1" else 1.0), notes


def clustered(rows: Rows, solution: Solution, kind: str) -> tuple[Covariance, list[Note]]:
    """M = G/(G - 1) Σ S_g S_g′ over the clusters' summed scores, times (n - 1)/(n - k) for HC1."""
    clusters, column, count = rows.facts.clusters, rows.recipe.roles.cluster, rows.facts.count
    assert clusters is not None and column is not None
    if len(clusters) < 2:
        raise KaikiError(
            "The cluster column {column} has one value, and at least two are needed.", column=column
        )
    factor, diagonal = solution.inverse.factor(), solution.inverse.diagonal_part()
    if diagonal is not None and np.count_nonzero(diagonal) <= MAX_CLUSTERED_LEVELS:
        levels = diagonal.nonzero()[0]
        factor, diagonal = (
            np.hstack([factor, np.equal.outer(np.arange(len(factor)), levels) * diagonal[levels] ** 0.5]),
            None,
        )
    shape = solution.problem.basis.shape
    dense, coded = rows.sum(partial(_cluster_scores, solution.problem, solution.working, column, clusters))
    projected = dense.totals()[1].T @ factor[shape.dense_columns]
    loaded, own, partial_block = None, None, False
    if shape.strips:
        scores = _coded_scores(solution.problem, coded, len(clusters))
        projected += scores @ factor
        if diagonal is not None:
            loaded, own = scores.T @ projected, scores.power(2).sum(axis=0)
            partial_block = bool(np.diff(scores[:, diagonal.nonzero()[0]].indptr).max() > 1)
    covariance = _around(solution, factor, projected.T @ projected, diagonal, loaded, own, partial_block)
    scale = (
        len(clusters) / (len(clusters) - 1) * ((count - 1) / (count - solution.rank) if kind == "HC1" else 1)
    )
    notes = []
    if len(clusters) < _FEW_CLUSTERS:
        message = Message(
            "With only {count} clusters, clustered standard errors tend to be too small.", count=len(clusters)
        )
        notes.append(Note("few_clusters", message))
    return covariance.times(scale), notes


def _around(
    solution: Solution,
    factor: Array,
    middle: Array,
    diagonal: Array | None,
    loaded: Array | None,
    own: Array | None,
    partial_block: bool = False,
) -> Covariance:
    """(D + FF′)M(D + FF′) = DMD + F(F′MF)F′ + F(DMF)′ + (DMF)F′, from `middle` F′MF, `loaded`
    MF and M's diagonal.
    """
    to_design = solution.problem.basis.to_design
    if diagonal is None or loaded is None or own is None:
        values, vectors = np.linalg.eigh(middle)
        kept = values > 1e-14 * values.max(initial=0)
        return Covariance(to_design(factor @ (vectors[:, kept] * np.sqrt(values[kept]))))
    identity = np.eye(len(middle))
    core = np.block([[middle, identity], [identity, 0 * identity]])
    both = np.hstack([factor, diagonal[:, None] * loaded])
    return Covariance(to_design(both), diagonal**2 * own, core, partial_block)


def _meat(
    problem: Problem, coefficients: Array, power: int, factor: Array, diagonal: Array | None, frame: Frame
) -> tuple[GramSums, int]:
    block, _, working = problem.working(frame, coefficients)
    repeats = 1.0 if frame.frequency is None else frame.frequency
    squares, pinned = working.score**2 / repeats, 0
    if power:
        room = 1 - leverages(block, working.information / repeats, factor, diagonal)
        pinned = int((room < 1e-10).sum())
        squares = np.where(room < 1e-10, 0.0, squares / room**power)
    return block.gram(squares), pinned


def _cluster_scores(
    problem: Problem, coefficients: Array, column: str, clusters: Levels, frame: Frame
) -> tuple[ByKey, tuple[ByKey, ...]]:
    """The scores by cluster for the dense columns, and by cluster and cell for each strip."""
    block, _, working = problem.working(frame, coefficients)
    cluster = clusters.encode(as_factor(frame.table.columns[column])).astype(np.int64)
    coded = (
        ByKey(cluster * strip.size + codes, np.asarray(product(working.score, multiplier))[None])
        for strip, codes, multiplier in block.strips()
    )
    return ByKey(cluster, block.dense * working.score), tuple(coded)


def _coded_scores(problem: Problem, coded: tuple[ByKey, ...], clusters: int) -> Any:
    """A sparse matrix of clusters by columns of X."""
    from scipy import sparse

    shape = problem.basis.shape
    total = sparse.csr_array((clusters, shape.width))
    for strip, sums in zip(shape.strips, coded, strict=True):
        keys, values = sums.totals()
        by_cell = sparse.csr_array((values[0], np.divmod(keys, strip.size)), shape=(clusters, strip.size))
        total += by_cell @ strip.sparse_coding(shape.width)
    return total
