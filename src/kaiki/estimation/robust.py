"""Robust and clustered covariance: V = BMB, with the bread B = (X′WX)⁻¹ and the scores' meat M."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations_with_replacement
from math import isnan
from typing import Any

import numpy as np

from kaiki.data.by_key import ByKey
from kaiki.data.table import Array
from kaiki.design.block import key_totals
from kaiki.design.clusters import Clusters, Nesting, cluster_ways
from kaiki.design.frames import Frame
from kaiki.design.groupings import Grouping
from kaiki.design.rows import Rows
from kaiki.errors import KaikiError
from kaiki.estimation.findings import rounding_of_residuals
from kaiki.estimation.solution import Solution
from kaiki.estimation.spec import Spec
from kaiki.formula.values import as_times, exact
from kaiki.linalg import sandwich
from kaiki.linalg.covariance import Covariance, signed_sum
from kaiki.linalg.predictors import Pairs, Stack
from kaiki.messages import Message
from kaiki.notes import Note

_LEVERAGE_POWERS = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}
_FEW_CLUSTERS = 20
MAX_SERIAL_CELLS = 100_000_000
# A row with less room than this below a leverage of 1 has none.
_NO_ROOM = 1e-10


def robust_covariance(
    spec: Spec, rows: Rows, solution: Solution
) -> tuple[Covariance, int | None, list[Note]]:
    """On the centred columns, knowing which of its variances are only rounding error; and the clusters."""
    clusters = None
    if rows.clusters:
        covariance, noise, scale, clusters = _clustered(rows, solution, spec.vcov)
        notes = _few(clusters)
    elif spec.roles.time:
        covariance, noise, scale, notes = _serial(rows, solution, spec.roles.time, spec.lags)
    else:
        covariance, noise, scale, notes = _by_row(rows, solution, spec.vcov)
    covariance = covariance.transformed(solution.problem.predictors.to_design).times(scale)
    return covariance.with_noise(solution.unscaled.variances() * noise * scale), clusters, notes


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


def _clustered(rows: Rows, solution: Solution, kind: str) -> tuple[Covariance, float, float, int]:
    """M = G/(G - 1) Σ S_g S_g′ over the clusters' summed scores, times (n - 1)/(n - k) for HC1.

    With two columns, M is the sum of theirs less that of their combinations.
    """
    ways, count = cluster_ways(rows), rows.totals.count
    sums, nesting = rows.sum(partial(_Scores(solution, 0).by_cluster, ways, rows.recipe.design.groupings))
    parts, sizes, noise = [], [], 0.0
    for own in sums:
        scores, size = _score_matrix(solution, own)
        noise = _noise(rows, solution, _total(solution, scores))
        parts.append(sandwich.of_scores(solution.inverse, scores, noise).times(size / (size - 1)))
        sizes.append(size)
    covariance = parts[0] if len(parts) == 1 else signed_sum(parts, (1, 1, -1))
    # Effects that lie within the clusters cost the clustered errors no degrees of freedom.
    nested = sum(
        len(own) - 1 for own, seen in zip(rows.recipe.design.groupings, nesting, strict=True) if seen.holds
    )
    rank = max(solution.rank - nested, len(solution.working) - len(solution.aliased_columns))
    return covariance, noise, (count - 1) / (count - rank) if kind == "HC1" else 1.0, min(sizes)


def _few(clusters: int) -> list[Note]:
    if clusters >= _FEW_CLUSTERS:
        return []
    message = Message(
        "With only {count} clusters, clustered standard errors tend to be too small.", count=clusters
    )
    return [Note("few_clusters", message)]


def _score_matrix(solution: Solution, sums: tuple[Any, ...]) -> tuple[list[tuple[Any, Any]], int]:
    """The clusters' scores in parts, as `sandwich.of_scores` takes them, and how many clusters there are."""
    predictors, parts = solution.problem.predictors, list[tuple[Any, Any]]()
    for (basis, span), own in zip(predictors.parts, sums, strict=False):
        parts += [(span.start + columns, values) for columns, values in key_totals(basis.shape, own)]
    first = len(predictors.parts)
    parts += [
        (span, own.totals()[1].T) for span, own in zip(predictors.spans[first:], sums[first:], strict=True)
    ]
    return parts, len(parts[0][1])


def _total(solution: Solution, scores: list[tuple[Any, Any]]) -> Array:
    total = np.zeros(len(solution.working))
    for columns, values in scores:
        total[columns] += np.ones(values.shape[0]) @ values
    return total


def _serial(
    rows: Rows, solution: Solution, time: str, lags: int | None
) -> tuple[Covariance, float, float, list[Note]]:
    """Newey and West's M = Σ (1 - |t - s|/(L + 1)) uₜuₛ′ over the rows within L of each other in time."""
    count = rows.totals.rows
    if count * len(solution.working) > MAX_SERIAL_CELLS:
        raise KaikiError(
            'vcov="HAC" holds a score for each row and coefficient, and the limit is {limit} million. '
            "Use cluster= on blocks of time.",
            limit=MAX_SERIAL_CELLS // 1_000_000,
        )
    pieces = rows.sum(partial(_Scores(solution, 0).in_time, time))
    times, scores = (np.concatenate(own) for own in zip(*pieces, strict=True))
    times = times[order := np.argsort(times, kind="stable")]
    if (times[1:] == times[:-1]).any() or rows.totals.count > count:
        raise KaikiError(
            'Some rows have the same {column}, so they are not one series, as vcov="HAC" needs. For several '
            "series side by side, use cluster=.",
            column=time,
        )
    lags = int(4 * (count / 100) ** (2 / 9)) if lags is None else int(lags)
    if lags >= count:
        raise KaikiError("lags= must be below the number of rows, {count}.", count=count)
    noise = _noise(rows, solution, scores.sum(axis=0))
    message = Message(
        "The standard errors are Newey and West's, with {count} {count:lag|lags} in the order of {column}.",
        count=lags,
        column=time,
    )
    return (
        sandwich.of_series(solution.inverse, scores[order], lags, noise),
        noise,
        1.0,
        [Note("hac", message)],
    )


def _noise(rows: Rows, solution: Solution, total_score: Array) -> float:
    """The dispersion that rounding would give, with what the search has left of the total score."""
    dispersion = 1.0 if isnan(solution.pearson) else solution.pearson / rows.totals.count
    left = min(100 * total_score @ solution.factorization.solve(total_score), 1e-10 * dispersion)
    return float(100 * rounding_of_residuals(rows, solution) / rows.totals.count + 1e-24 * dispersion + left)


class _Scores:
    """The rows' scores on a frame. It holds no rows."""

    def __init__(self, solution: Solution, power: int) -> None:
        self.problem, self.working, self.power = solution.problem, solution.working, power
        self.solution = solution if power else None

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

    def by_cluster(
        self, ways: Sequence[Clusters], groupings: Sequence[Grouping], frame: Frame
    ) -> tuple[Any, ...]:
        """The sums by each way of clustering, and whether each grouping lies within the clusters of one."""
        stack, _, (_, scores, _) = self.problem.derivatives(frame, self.working)

        def sums(keys: Array) -> tuple[Any, ...]:
            own = [block.sums_by_key(part, keys) for block, part in zip(stack.blocks, scores, strict=False)]
            return *own, *(ByKey(keys, part[None]) for part in scores[len(own) :])

        keys = [way.keys(frame) for way in ways]
        nesting = tuple(
            Nesting.of(codes, len(own), keys) for codes, own in zip(frame.groups, groupings, strict=True)
        )
        both = [keys[0] * len(ways[1].levels) + keys[1]] if len(ways) > 1 else []
        return tuple(map(sums, [*keys, *both])), nesting

    def in_time(self, column: str, frame: Frame) -> list[tuple[Array, Array]]:
        """The rows' times, and their scores by [row, parameter]."""
        stack, _, (_, scores, _) = self.problem.derivatives(frame, self.working)
        times = as_times(frame.table.columns[column])
        if not isinstance(times, np.ndarray):
            raise KaikiError("time= needs a column of numbers or dates, and {column} is text.", column=column)
        columns = [block.times(np.eye(block.shape.width)) for block in stack.blocks]
        columns += [np.ones((len(frame), 1))] * stack.predictors.extra
        parts = [own * score[:, None] for own, score in zip(columns, scores, strict=True)]
        return [(np.array(exact(times)), np.hstack(parts))]

    def _adjusted(self, frame: Frame) -> tuple[Stack, Any, list[Array], int]:
        """The scores as they are, and scaled so that their squares are the rows' parts in M."""
        stack, _, (_, scores, information) = self.problem.derivatives(frame, self.working)
        repeats = 1.0 if frame.frequency is None else frame.frequency
        scale, pinned = repeats**-0.5, 0
        if self.solution:
            leverages = self.solution.inverse.leverages(stack, information)
            room = 1 - (leverages + information[0, 0] * self.solution.effect_variances(frame)) / repeats
            if np.isnan(room).any():
                raise KaikiError(
                    "HC2 and HC3 need leverages, which so many absorbed effects do not give. Use HC1."
                )
            scale, pinned = (
                np.where(room < _NO_ROOM, 0.0, scale * room ** (-self.power / 2)),
                (room < _NO_ROOM).sum(),
            )
        return stack, scores, [own * scale for own in scores], int(pinned)
