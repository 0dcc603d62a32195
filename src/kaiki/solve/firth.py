"""Firth's method: maximize ℓ + ½ log |X′WX|, which is finite even under separation."""

from dataclasses import replace
from functools import partial

import numpy as np

from kaiki.data.table import Array
from kaiki.design.block import Block
from kaiki.design.frames import Frame
from kaiki.design.layout import Layout
from kaiki.design.rows import Rows
from kaiki.errors import KaikiError
from kaiki.families.pairing import Pairing
from kaiki.solve.basis import Basis
from kaiki.solve.failure import not_converged
from kaiki.solve.inverse import invert
from kaiki.solve.newton import Aim, Newton, Outcome
from kaiki.solve.problem import Point, Problem, Want
from kaiki.solve.rank import settle
from kaiki.solve.solution import Solution
from kaiki.solve.start import begin, inner_eta


def fit_firth(rows: Rows, layout: Layout, pairing: Pairing) -> Solution:
    """The penalized estimates, with the inverse of X′WX there as their covariance."""
    if not pairing.has_firth:
        raise KaikiError(
            'method="firth" is for the binomial family with the logit, probit, cloglog or cauchit link, '
            "and the Poisson family with the log link."
        )
    problem = Problem(Basis.plain(layout), pairing, inner_eta(pairing, rows.facts))
    rank = settle(partial(problem.prior_gram, rows), layout)
    plain = begin(rows, problem.with_basis(rank.basis, rank.active), Aim(1e-7, finish=False))
    start = plain.point.coefficients
    # With many rows the penalty is a small correction, and unpenalized steps cost a third as much.
    if not rows.is_small and plain.run(until_slow=True) is Outcome.CONVERGED:
        start = plain.coefficients
    problem = plain.problem
    search = penalized_search(rows, problem, start, Aim())
    if not search.is_valid or search.run() is not Outcome.CONVERGED:
        raise not_converged(pairing)
    penalized = search.point.deviance
    deviance = penalized + search.inverse.log_determinant()
    solution = Solution(
        problem, search.coefficients, search.inverse, deviance, search.point.pearson, rank.nulls
    )
    return replace(solution, deviances=tuple(search.deviances), penalized_deviance=penalized)


def penalized_search(rows: Rows, problem: Problem, start: Array, aim: Aim) -> Newton:
    """Newton's method on the penalized deviance."""
    return Newton(
        rows, problem, start, aim, evaluate=lambda coefficients, _: _penalized(rows, problem, coefficients)
    )


def leverages(block: Block, information: Array, factor: Array, diagonal: Array | None) -> Array:
    """hᵢ = wᵢ xᵢ′(X′WX)⁻¹xᵢ, where the inverse is `diagonal` plus `factor` times its transpose."""
    variances = block.quadratic(factor)
    return np.asarray(information * (variances if diagonal is None else variances + block.times(diagonal)))


def _penalized(rows: Rows, problem: Problem, coefficients: Array) -> Point:
    """The penalty adds ½ Σ hᵢ (d log wᵢ/dη) xᵢ to the score."""
    point = problem.evaluate(rows, coefficients, Want.EXPECTED)
    inverse = point.gram and invert(point.gram, problem.active)
    if not inverse:
        return replace(point, deviance=np.inf)
    factor, diagonal = inverse.factor(), inverse.diagonal_part()

    def adjustment(frame: Frame) -> Array:
        block, eta, working = problem.working(frame, coefficients)
        hat = leverages(block, working.information, factor, diagonal)
        return block.transpose_times(
            np.where(hat > 0, 0.5 * hat * problem.pairing.log_information_slope(eta), 0.0)
        )

    return replace(
        point, deviance=point.deviance - inverse.log_determinant(), score=point.score + rows.sum(adjustment)
    )
