"""Fitting new columns z on a model's own columns X and on its groups' columns Z, for a score test."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.estimation.groups.solution import AbsorbedSolution, EffectCovariance, GroupedSolution
from kaiki.estimation.problem import weighted
from kaiki.likelihoods.loss import Order


class GroupedSums(NamedTuple):
    """Z′Wz by grouping and effect; X̃′WX, with the part X̃ of X that the groups leave; and X′s."""

    loads: tuple[Array, ...]
    information: Array
    score: Array


def weights_of(solution: GroupedSolution, frame: Frame) -> Array:
    """The W by which the effects were eliminated. With any other, the differences would not cancel."""
    _, etas, weights = solution.problem.etas(frame, solution.working)
    order = Order.EXPECTED if isinstance(solution, AbsorbedSolution) else Order.OBSERVED
    own = weighted(solution.problem.likelihood.derivatives(frame.y, etas, order), weights)
    return np.asarray(own.information[0, 0])


def grouped_sums(
    solution: GroupedSolution, frame: Frame, weights: Array, scores: Array, weighted_columns: Array
) -> GroupedSums:
    """`weighted_columns` has a row Wz for each z."""
    within, whole = (basis.block(frame).dense for basis in (solution.within, solution.within.whole))
    loads = solution.effects.layout.transpose_times(frame, weighted_columns.T)
    return GroupedSums(loads, (within * weights) @ whole.T, whole @ scores)


def fitted_on_groups(
    solution: GroupedSolution, sums: GroupedSums, crossed: Array
) -> tuple[Array, Array, Array]:
    """From a row X̃′Wz for each z: its coefficients on X̃, its effects CZ′Wz, and what those explain of z′Wz.

    A mixed model's own covariance will not do, as it allows for the variances having been estimated.
    """
    is_active = solution.inverse.variances() > 0
    is_active[: isinstance(solution, AbsorbedSolution)] = False  # the effects give the intercept
    fits, loads = np.zeros_like(crossed), np.concatenate(sums.loads)
    information = sums.information[is_active][:, is_active]
    fits[:, is_active] = np.linalg.solve(information, crossed[:, is_active].T).T
    effects = _times(solution.effect_covariance, loads)
    return fits, effects, np.einsum("ij,ij->j", effects, loads)


def _times(covariance: EffectCovariance, loads: Array) -> Array:
    """C times a matrix, where C = ΛH⁻¹Λ′."""

    def times(roots: Iterable[Array], values: Array) -> Array:
        pairs = zip(roots, covariance.layout.parts(values), strict=True)
        return np.vstack([np.tensordot(root, part, 1).reshape(-1, values.shape[1]) for root, part in pairs])

    if (roots := covariance.roots) is None:
        return covariance.solver.solve(loads)
    return times(roots, covariance.solver.solve(times((root.T for root in roots), loads)))
