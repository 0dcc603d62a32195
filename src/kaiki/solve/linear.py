"""Least squares: one pass for X′WX and X′Wy, and more only where digits would be lost."""

from functools import partial

import numpy as np

from kaiki.data.sums import product, weighted_sum
from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.design.gram import Gram, GramSums, assemble
from kaiki.design.layout import Layout
from kaiki.design.rows import Rows
from kaiki.families.pairing import pair
from kaiki.solve.basis import Basis
from kaiki.solve.exact import Compensated, SplitBlock
from kaiki.solve.problem import Problem
from kaiki.solve.rank import Rank, inflation, settle
from kaiki.solve.solution import Solution


def fit_linear(rows: Rows, layout: Layout) -> Solution:
    """Solve (X′WX)b = X′Wy. The residual sum of squares is y′Wy - b′X′Wy unless that cancels."""
    centre = (rows.facts.y_mean - rows.facts.offset_mean) * layout.design.intercept
    passes: dict[bool, tuple[Array, float, float, Gram]] = {}

    def measure(basis: Basis) -> Gram:
        right_side, total, squares, sums = rows.sum(partial(_normal_equations, basis, centre))
        gram = assemble(basis.shape, sums)
        passes[bool(len(basis.replaced))] = (right_side, total, squares, gram)
        return gram

    rank = settle(measure, layout)
    # The rank rests on X itself, or else on the working columns that were measured last.
    right_side, total, squares, gram = passes[bool(len(rank.basis.replaced))]
    working = rank.inverse.solve(right_side)
    residual = squares - float(working.dot(right_side))
    null = squares - total**2 / rows.facts.weight * layout.design.intercept
    if not np.isfinite(residual):
        raise FloatingPointError("y′Wy is not finite")
    working[: layout.design.intercept] += centre
    refined = None
    if len(rank.basis.replaced) or residual < 1e-3 * squares or inflation(gram, rank.inverse, layout) > 3e3:
        refined, residual = _refine(rows, rank, rank.basis.to_design(working))
        working = rank.basis.from_design(refined)
    problem = Problem(rank.basis, pair("gaussian"), 0.0, rank.active)
    return Solution(
        problem, working, rank.inverse, residual, residual, rank.nulls, null_deviance=null, refined=refined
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
    for _ in range(4):
        gradient, squares = rows.sum(partial(_residual_sums, basis.layout, coefficients))
        pulled = basis.pull_back(gradient.value)
        step = rank.inverse.solve(pulled)
        change, fall = basis.to_design(step), float(step.dot(pulled))
        coefficients = coefficients + change
        if (fall <= 1e-4 * squares and (np.abs(change) <= 1e-7 * np.abs(coefficients)).all()) or not squares:
            break
    return coefficients, max(squares - fall, 0.0)


def _residual_sums(layout: Layout, coefficients: Array, frame: Frame) -> tuple[Compensated, float]:
    block = layout.block(frame)
    split, zeros = SplitBlock(block, max(len(block), len(coefficients))), np.zeros(len(block))
    residuals = Compensated(frame.y, zeros) + split.times(-coefficients)
    if frame.offset is not None:
        residuals += Compensated(-frame.offset, zeros)
    residuals = Compensated(residuals.high, zeros) + Compensated(residuals.low, zeros)
    high, low = (product(part, frame.weight) for part in (residuals.high, residuals.low))
    assert high is not None and low is not None
    gradient = split.transpose_times(high)
    gradient.low += block.transpose_times(low)
    return gradient, float(high.dot(residuals.high))
