"""Score tests of giving more columns to some of a model's linear predictors or extra parameters."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc

from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.diagnostics.diagnosis import Diagnosis
from kaiki.diagnostics.influence import Influence, RowDiagnostics
from kaiki.diagnostics.verdict import ALPHA
from kaiki.inference.dependence import row_sums
from kaiki.linalg.factorization import factorize_anyway
from kaiki.linalg.predictors import Pairs, Stack

# A combination of the new columns that keeps less of its information than this is already in the model.
_LEAST_LEFT = 1e-6


class Addition(NamedTuple):
    """Columns that the model lacks. Each gets a coefficient for each of the `directions`.

    A direction is a row of weights, one for each η. `columns` gives a row for each column, and each of the
    `groups` of them is tested by itself.
    """

    directions: Array
    columns: Callable[[RowDiagnostics], Array]
    groups: list[slice]


@dataclass(eq=False)
class ScoreTest:
    """One group of an addition. `p` has been multiplied by the number of tests.

    The new coefficients are combined by `basis` into `df` that have unit information, once their `fits`
    on the model's own parameters are taken off. `information` is Σw over the rows and the directions.
    """

    addition: int
    group: int
    basis: Array
    fits: Array
    statistic: float
    information: float
    p: float = 1.0

    @property
    def df(self) -> int:
        return int(self.basis.shape[1])

    @property
    def gain(self) -> float:
        """The part of the statistic beyond what chance gives."""
        return max(self.statistic - self.df, 0.0)


def score_sums(additions: Sequence[Addition], values: RowDiagnostics) -> tuple[Any, ...]:
    """For each addition Z′WX, Z′s, each group's Z′WZ, and Σw. Then X′s and X′WX."""
    stack, scores, information = _expected(values.influence, values.frame)
    sums = tuple(_sums_of(addition, values, stack, scores, information) for addition in additions)
    pairs = combinations_with_replacement(range(len(scores)), 2)
    zeros = np.zeros(len(stack))
    total = stack.transpose_times(scores)
    return sums, total, stack.gram({pair: information.get(pair, zeros) for pair in pairs}, signed=True)


def score_tests(
    diagnosis: Diagnosis,
    additions: Sequence[Addition],
    sums: tuple[Any, ...],
    confirm: Callable[[ScoreTest], bool],
) -> list[ScoreTest]:
    """χ² = u′(Z′WZ - Z′WX H⁻¹ X′WZ)⁻¹u, with u = Z′s - Z′WX H⁻¹ X′s and the expected information H.

    A significant test that `confirm` picks must also hold with the variance of the scores themselves,
    which takes another pass. That keeps one row, a sparse cell or correlated rows from passing for a fault.
    """
    problem, (parts, total, gram) = diagnosis.regression.solution.problem, sums
    solve = factorize_anyway(problem.predictors.assemble(gram), problem.active).solve
    tests = [
        test
        for place, (addition, own) in enumerate(zip(additions, parts, strict=True))
        for test in _tests_of(place, addition, own, total, solve)
    ]

    def adjusted(test: ScoreTest, statistic: float) -> float:
        return min(len(tests) * float(chdtrc(test.df, statistic)), 1.0)

    for test in tests:
        test.p = adjusted(test, test.statistic / diagnosis.scale)
    if suspects := [test for test in tests if test.p < ALPHA and confirm(test)]:
        for test, statistic in zip(suspects, _robust(diagnosis, additions, suspects), strict=True):
            test.p = max(test.p, adjusted(test, statistic))
    return tests


def _expected(influence: Influence, frame: Frame) -> tuple[Stack, list[Array], Pairs]:
    """The working rows, with their weighted scores and expected information."""
    stack, etas, weights = influence.problem.etas(frame, influence.working)
    _, scores, information = influence.problem.likelihood.fisher_derivatives(frame.y, etas)
    if weights is None:
        return stack, list(scores), information
    return stack, [weights * own for own in scores], {k: weights * own for k, own in information.items()}


def _sums_of(
    addition: Addition, values: RowDiagnostics, stack: Stack, scores: list[Array], information: Pairs
) -> tuple[Array, Array, tuple[Array, ...], float]:
    directions, z, spans = addition.directions, addition.columns(values), stack.predictors.spans
    count = len(directions)
    crossed = np.zeros((count, len(z), stack.predictors.width))
    squares = [np.zeros((count, len(z[group]), count, len(z[group]))) for group in addition.groups]
    weight = 0.0
    for j, direction in enumerate(directions):
        against = np.zeros((len(spans), len(stack)))
        for (k, m), own in information.items():
            for moved, other in {(k, m), (m, k)}:
                if direction[moved]:
                    against[other] += direction[moved] * own
        for m in np.flatnonzero(against.any(axis=1)).tolist():
            crossed[j][:, spans[m]] = (
                stack.blocks[m].transpose_times_each(z * against[m])
                if m < len(stack.blocks)
                else (z @ against[m])[:, None]
            )
        among = directions @ against
        weight += among[j].sum()
        for i in np.flatnonzero(among[: j + 1].any(axis=1)):
            for square, group in zip(squares, addition.groups, strict=True):
                square[j, :, i] = square[i, :, j] = (z[group] * among[i]) @ z[group].T
    return crossed, directions @ np.array(scores) @ z.T, tuple(squares), weight


def _tests_of(
    place: int, addition: Addition, sums: tuple[Any, ...], total: Array, solve: Callable[[Array], Array]
) -> Iterator[ScoreTest]:
    all_crossed, scores, squares, weight = sums
    for number, (group, square) in enumerate(zip(addition.groups, squares, strict=True)):
        crossed = all_crossed[:, group].reshape(-1, len(total))
        square, fits = square.reshape(len(crossed), -1), np.array([solve(row) for row in crossed])
        scales = np.where(square.diagonal() > 0, square.diagonal(), np.inf) ** -0.5
        left = (square - fits @ crossed.T) * scales * scales[:, None]
        if not np.isfinite(left).all():
            continue
        values, vectors = np.linalg.eigh(left)
        if (kept := values > _LEAST_LEFT).any():
            basis = scales[:, None] * vectors[:, kept] / np.sqrt(values[kept])
            u = (scores[:, group].ravel() - fits @ total) @ basis
            yield ScoreTest(place, number, basis, fits.T @ basis, float(u @ u), weight)


def _robust(diagnosis: Diagnosis, additions: Sequence[Addition], tests: list[ScoreTest]) -> Iterator[float]:
    """u′Var(u)⁻¹u, with the variance that the rows, the clusters or a series show."""
    task = partial(_robust_summands, diagnosis.influence, additions, tests)
    for total, _, covariance in row_sums(diagnosis.model.spec, diagnosis.regression.rows, task):
        yield float(total @ np.linalg.pinv(covariance, 1e-10, hermitian=True) @ total)


def _robust_summands(
    influence: Influence, additions: Sequence[Addition], tests: list[ScoreTest], frame: Frame
) -> list[Array]:
    values, (stack, _, (_, scores, _)) = (
        influence(frame),
        influence.problem.derivatives(frame, influence.working),
    )
    columns = {place: additions[place].columns(values) for place in {test.addition for test in tests}}
    summands = []
    for test in tests:
        directions, _, groups = additions[test.addition]
        new = (directions @ np.array(scores))[:, None] * columns[test.addition][groups[test.group]]
        parts = test.basis.T @ new.reshape(-1, len(frame))
        for own, moves in zip(scores, stack.times(test.fits), strict=True):
            parts -= (own[:, None] * moves).T
        summands.append(parts)
    return summands
