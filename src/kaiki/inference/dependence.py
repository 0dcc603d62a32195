"""The variance of a sum over rows that depend on one another as a fit's `cluster=` or `time=` says."""

from collections.abc import Callable, Sequence
from functools import partial
from math import ceil
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from kaiki.data.by_key import ByKey
from kaiki.data.table import Array
from kaiki.design.clusters import Clusters, cluster_ways
from kaiki.design.folds import times_in
from kaiki.design.frames import Frame
from kaiki.design.rows import Rows
from kaiki.estimation.spec import Spec
from kaiki.linalg import sandwich
from kaiki.linalg.covariance import Covariance

#: Several sets of summands, each by [summand, row], with a repeated row counted in full.
Summands: TypeAlias = Callable[[Frame], Sequence[Array]]


class RowSum(NamedTuple):
    """Σ uᵢ, with its covariance if the rows were independent, and as they are."""

    total: Array
    independent: Array
    covariance: Array


def are_dependent(spec: Spec) -> bool:
    """Whether the user has said that rows depend on one another."""
    return bool(spec.roles.cluster or spec.roles.time)


def row_sums(spec: Spec, rows: Rows, summands: Summands) -> list[RowSum]:
    """One for each set, whose summands must have a mean of 0. One pass, and one for a second cluster."""
    ways = cluster_ways(rows) if spec.roles.cluster else []
    sums = []
    for total, independent, by_key, in_time in rows.sum(partial(_sums, ways, spec.roles.time, summands)):
        covariance = independent
        if by_key:
            covariance = _between_clusters(by_key)
        elif in_time:
            covariance = _in_series(in_time, _lags(spec, rows))
        sums.append(RowSum(total, independent, covariance))
    return sums


def series_df(spec: Spec, rows: Rows) -> float:
    """3n/2(L + 1): the degrees of freedom of a variance with Bartlett's weights. Infinite for no series."""
    return 1.5 * rows.totals.rows / (_lags(spec, rows) + 1) if spec.roles.time else np.inf


def _lags(spec: Spec, rows: Rows) -> int:
    """The usual rule's few lags miss much of a strong correlation, which a test at p < 0.005 would feel."""
    return max(spec.lags or 0, ceil(rows.totals.rows**0.5))


def _sums(ways: Sequence[Clusters], time: str | None, summands: Summands, frame: Frame) -> tuple[Any, ...]:
    keys = [way.keys(frame) for way in ways]
    keys += [keys[0] * len(ways[1].levels) + keys[1]] if len(ways) > 1 else []
    times = [times_in(frame.table, time)] if time else []
    repeats = 1.0 if frame.frequency is None else frame.frequency
    return tuple(
        (
            parts.sum(axis=1),
            (parts / repeats) @ parts.T,
            tuple(ByKey(own, parts) for own in keys),
            [(own, parts.T) for own in times],
        )
        for parts in summands(frame)
    )


def _between_clusters(by_key: Sequence[ByKey]) -> Array:
    """Σ SS′ over the clusters' sums. Two ways give M₁₂ + (M₁ - M₁₂)₊ + (M₂ - M₁₂)₊, which is not negative."""
    *each, shared = (np.asarray(sums @ sums.T) for sums in (own.totals()[1] for own in by_key))
    return np.asarray(shared + sum(_positive_part(own - shared) for own in each))


def _positive_part(matrix: Array) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray(vectors * np.maximum(values, 0) @ vectors.T)


def _in_series(pieces: list[tuple[Array, Array]], lags: int) -> Array:
    times, parts = (np.concatenate(own) for own in zip(*pieces, strict=True))
    unit = Covariance(np.eye(parts.shape[1]))
    return sandwich.of_series(unit, parts[np.argsort(times)], lags, 0.0).matrix()
