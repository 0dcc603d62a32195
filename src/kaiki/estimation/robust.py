"""Robust and clustered covariance: V = BMB, with the bread B = (X′WX)⁻¹ and the scores' meat M."""

from functools import partial
from itertools import combinations_with_replacement
from math import isnan
from typing import Any

import numpy as np

from kaiki.data.sums import ByKey
from kaiki.data.table import Array
from kaiki.design.block import key_totals
from kaiki.design.frames import Frame
from kaiki.design.levels import Levels
from kaiki.design.rows import Rows
from kaiki.errors import KaikiError
from kaiki.estimation.findings import rounding_of_residuals
from kaiki.estimation.solution import Solution
from kaiki.formula.values import as_factor
from kaiki.linalg import sandwich
from kaiki.linalg.covariance import Covariance
from kaiki.linalg.predictors import Pairs, Stack
from kaiki.messages import Message
from kaiki.notes import Note

_LEVERAGE_POWERS = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}
_FEW_CLUSTERS = 20
# A row with less room than this below a leverage of 1 has none.
_NO_ROOM = 1e-10


def robust_covariance(rows: Rows, solution: Solution, kind: str) -> tuple[Covariance, list[Note]]:
    """On the centred columns, knowing which of its variances are only rounding error."""
    covariance, noise, scale, notes = (_clustered if rows.clusters else _by_row)(rows, solution, kind)
    covariance = covariance.transformed(solution.problem.predictors.to_design).times(scale)
    return covariance.with_noise(solution.unscaled.variances() * noise * scale), notes


def _by_row(rows: Rows, solution: Solution, kind: str) -> tuple[Covariance, float, float, list[Note]]:
    """M = Σ sᵢ²/(1 - hᵢ)ᵏ xᵢxᵢ′, with k = 0 for HC0 and HC1, 1 for HC2 and 2 for HC3. HC1 adds n/(n - p)."""
    scores, count = _Scores(solution, _LEVERAGE_POWERS[kind]), rows.totals.count
    total, pinned, sums = rows.sum(scores.meat)
    noise, meat = _noise(rows, solution, total), solution.problem.predictors.assemble(sums)
    covariance = sandwich.of_meat(solution.inverse, meat, lambda z: rows.sum(partial(scores.along, z)), noise)
    notes = []
    if pinned:
        message = Message(
            "{count} {count:row has|rows have} leverage 1, where {kind} is undefined. "
            "Such a row was given no part in it, so the standard "
            "errors that rest on it are too small. Merge levels that have one row, or use HC1.",
            count=pinned,
            kind=kind,
        )
        notes.append(Note("leverage_one", message, warning=True))
    return covariance, noise, count / (count - solution.rank) if kind == "HC1" else 1.0, notes


def _clustered(rows: Rows, solution: Solution, kind: str) -> tuple[Covariance, float, float, list[Note]]:
    """M = G/(G - 1) Σ S_g S_g′ over the clusters' summed scores, times (n - 1)/(n - k) for HC1."""
    clusters, column, count = rows.clusters, rows.recipe.roles.cluster, rows.totals.count
    assert clusters is not None and column is not None
    if len(clusters) < 2:
        raise KaikiError(
            "The cluster column {column} has one value, and at least two are needed.", column=column
        )
    predictors = solution.problem.predictors
    sums = rows.sum(partial(_Scores(solution, 0).by_cluster, column, clusters))
    parts: list[tuple[Any, Any]] = []
    for (basis, span), own in zip(predictors.parts, sums, strict=False):
        dense, coded = key_totals(basis.shape, own)
        parts += [
            (span.start + basis.shape.dense_columns, dense),
            *([] if coded is None else [(span, coded)]),
        ]
    first = len(predictors.parts)
    parts += [
        (span, own.totals()[1].T) for span, own in zip(predictors.spans[first:], sums[first:], strict=True)
    ]
    total = np.zeros(predictors.width)
    for columns, values in parts:
        total[columns] += values.sum(axis=0)
    noise, notes = _noise(rows, solution, total), []
    if len(clusters) < _FEW_CLUSTERS:
        message = Message(
            "With only {count} clusters, clustered standard errors tend to be too small.", count=len(clusters)
        )
        notes.append(Note("few_clusters", message))
    scale = (
        len(clusters) / (len(clusters) - 1) * ((count - 1) / (count - solution.rank) if kind == "HC1" else 1)
    )
    return sandwich.of_scores(solution.inverse, parts, noise), noise, scale, notes


def _noise(rows: Rows, solution: Solution, total_score: Array) -> float:
    """The dispersion that rounding would give, with what the search has left of the total score."""
    dispersion = 1.0 if isnan(solution.pearson) else solution.pearson / rows.totals.count
    left = min(100 * total_score @ solution.factorization.solve(total_score), 1e-10 * dispersion)
    return float(100 * rounding_of_residuals(rows, solution) / rows.totals.count + 1e-24 * dispersion + left)


class _Scores:
    """The rows' scores on a frame. It holds no rows."""

    def __init__(self, solution: Solution, power: int) -> None:
        self.problem, self.working, self.power = solution.problem, solution.working, power
        self.inverse = solution.inverse if power else None

    def meat(self, frame: Frame) -> tuple[Array, int, Pairs]:
        """The total score, the rows of leverage 1, and M."""
        stack, plain, scores, pinned = self._adjusted(frame)
        pairs = combinations_with_replacement(range(len(scores)), 2)
        return (
            stack.transpose_times(plain),
            pinned,
            stack.gram({(k, m): scores[k] * scores[m] for k, m in pairs}),
        )

    def along(self, directions: Array, frame: Frame) -> tuple[Array, Array]:
        """MZ and Z′MZ."""
        stack, _, scores, _ = self._adjusted(frame)
        projected = sum(
            own[:, None] * moves for own, moves in zip(scores, stack.times(directions), strict=True)
        )
        loaded = [
            stack.transpose_times([own * column for own in scores]) for column in np.transpose(projected)
        ]
        return np.transpose(loaded), np.transpose(projected) @ projected

    def by_cluster(self, column: str, clusters: Levels, frame: Frame) -> tuple[Any, ...]:
        stack, _, (_, scores, _) = self.problem.derivatives(frame, self.working)
        keys = clusters.encode(as_factor(frame.table.columns[column])).astype(np.int64)
        sums = [block.sums_by_key(own, keys) for block, own in zip(stack.blocks, scores, strict=False)]
        return *sums, *(ByKey(keys, own[None]) for own in scores[len(sums) :])

    def _adjusted(self, frame: Frame) -> tuple[Stack, Any, list[Array], int]:
        """The scores as they are, and scaled so that their squares are the rows' parts in M."""
        stack, _, (_, scores, information) = self.problem.derivatives(frame, self.working)
        repeats = 1.0 if frame.frequency is None else frame.frequency
        scale, pinned = repeats**-0.5, 0
        if self.inverse:
            room = 1 - self.inverse.leverages(stack, information) / repeats
            scale, pinned = (
                np.where(room < _NO_ROOM, 0.0, scale * room ** (-self.power / 2)),
                (room < _NO_ROOM).sum(),
            )
        return stack, scores, [own * scale for own in scores], int(pinned)
