"""Least squares: one pass for X′WX and X′Wy, and more only where digits would be lost."""

from functools import partial

import numpy as np

from kaiki.data.sums import weighted_sum
from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.design.gram import Gram, GramSums, assemble
from kaiki.design.rows import Rows
from kaiki.estimation.problem import Problem
from kaiki.estimation.solution import Solution
from kaiki.linalg.basis import Basis
from kaiki.linalg.extra_digits import Compensated, SplitBlock
from kaiki.linalg.factorization import NotFinite
from kaiki.linalg.rank import Rank, find_aliased, inflation

# Past these, the normal equations have lost over three digits: of the sum of squares, or of the coefficients.
_CANCELLED_SHARE, _LOSSY_INFLATION = 1e-3, 3e3
_MOST_REFINEMENTS = 4


def least_squares(rows: Rows, problem: Problem) -> Solution:
    """Solve (X′WX)b = X′Wy. The residual sum of squares is y′Wy - b′X′Wy unless that cancels."""
    layout = problem.layout
    centre = (rows.totals.y_mean - rows.totals.offset_mean) * layout.design.intercept
    passes: dict[bool, tuple[Array, float, float, Gram]] = {}

    def measure(basis: Basis) -> Gram:
        right_side, total, squares, sums = rows.sum(partial(_normal_equations, basis, centre))
        gram = assemble(basis.shape, sums)
        passes[bool(len(basis.replaced))] = (right_side, total, squares, gram)
        return gram

    rank = find_aliased(layout, measure, problem.prior_measures(rows)[1])
    problem = problem.with_rank(rank)
    # The rank rests on X itself, or else on the working columns that were measured last.
    right_side, total, squares, gram = passes[bool(len(rank.basis.replaced))]
    working = rank.factorization.solve(right_side)
    residual = squares - float(working.dot(right_side))
    null = squares - total**2 / rows.totals.weight * layout.design.intercept
    if not np.isfinite(residual):
        raise NotFinite
    centred, refined = rank.basis.to_design(working), None
    centred[: layout.design.intercept] += centre
    is_lossy = inflation(gram, rank.factorization, problem.predictors) > _LOSSY_INFLATION
    if len(rank.basis.replaced) or residual < _CANCELLED_SHARE * squares or is_lossy:
        refined, residual = _refine(rows, rank, centred)
    working = centred if refined is None else rank.basis.from_design(refined)
    return Solution(
        problem,
        working,
        rank.factorization,
        residual,
        residual,
        rank.nulls,
        null_deviance=null,
        refined=refined,
    )


def _normal_equations(basis: Basis, centre: float, frame: Frame) -> tuple[Array, float, float, GramSums]:
    block = basis.block(frame)
    y = frame.y - centre
    if frame.offset is not None:
        y -= frame.offset
    weighted = y if frame.weight is None else y * frame.weight
    return (
        block.transpose_times(weighted),
        weighted_sum(weighted, None),
        float(y.dot(weighted)),
        block.gram(frame.weight),
    )


def _refine(rows: Rows, rank: Rank, coefficients: Array) -> tuple[Array, float]:
    """b ← b + (X′WX)⁻¹X′W(y - Xb), with the residuals and their sums taken on X itself, in extra digits."""
    basis = rank.basis
    for _ in range(_MOST_REFINEMENTS):
        gradient, on_working, squares = rows.sum(partial(_residual_sums, basis, coefficients))
        pulled = basis.pull_back(gradient.value) if gradient else np.asarray(on_working)
        step = rank.factorization.solve(pulled)
        change, fall = basis.to_design(step), float(step.dot(pulled))
        coefficients = coefficients + change
        if (fall <= 1e-4 * squares and (np.abs(change) <= 1e-7 * np.abs(coefficients)).all()) or not squares:
            break
    return coefficients, max(squares - fall, 0.0)


def _residual_sums(
    basis: Basis, coefficients: Array, frame: Frame
) -> tuple[Compensated | None, Array | None, float]:
    """X′r in extra digits, or else (XT)′Wr: weights round it anyway, and can span too many digits."""
    block = basis.layout.block(frame)
    split, zeros = SplitBlock(block, max(len(block), len(coefficients))), np.zeros(len(block))
    residuals = Compensated(frame.y, zeros) + split.times(-coefficients)
    if frame.offset is not None:
        residuals += Compensated(-frame.offset, zeros)
    residuals = Compensated(residuals.high, zeros) + Compensated(residuals.low, zeros)
    if frame.weight is not None:
        weighted = residuals.high * frame.weight
        return None, basis.block(frame).transpose_times(weighted), float(weighted.dot(residuals.high))
    gradient = split.transpose_times(residuals.high)
    gradient.low += block.transpose_times(residuals.low)
    return gradient, None, float(residuals.high.dot(residuals.high))
