"""A fit's log-likelihood and the deviance of its null model."""

from dataclasses import replace

import numpy as np

from kaiki.data.sums import weighted_sum
from kaiki.design.frames import Frame
from kaiki.design.layout import Layout
from kaiki.design.rows import Rows
from kaiki.solve import glm
from kaiki.solve.failure import NoOptimum
from kaiki.solve.newton import Aim
from kaiki.solve.solution import Solution


def log_likelihood(rows: Rows, solution: Solution) -> float:
    """The saturated model's log-likelihood less deviance/(2φ)."""
    family, facts = solution.problem.pairing.family, rows.facts
    dispersion = family.likelihood_dispersion(solution.deviance, facts.count, facts.weight)
    if facts.zero_one and family.name == "binomial":
        return -solution.deviance / 2
    if not dispersion:
        return np.inf if np.isfinite(family.saturated(np.ones(1), None, None, 1.0)[0]) else np.nan

    def saturated(frame: Frame) -> float:
        return weighted_sum(family.saturated(frame.y, frame.prior, frame.trials, dispersion), frame.frequency)

    return rows.without_predictors().sum(saturated) - solution.deviance / (2 * dispersion)


def null_deviance(rows: Rows, solution: Solution) -> float:
    """The deviance with only the intercept, if the model has one, and the offset."""
    if solution.null_deviance is not None:
        return solution.null_deviance
    rows = rows.without_predictors()
    pairing, design = solution.problem.pairing, solution.problem.layout.design
    if design.intercept and not design.offsets:
        mean = rows.facts.y_mean
        if any(mean == end for end in pairing.family.mean_range):
            return 0.0
        if rows.facts.zero_one:
            at_zero, at_one = pairing.family.unit_deviance(np.array([0.0, 1.0]), np.full(2, mean))
            return float(rows.facts.weight * (mean * at_one + (at_zero * (1 - mean) if mean < 1 else 0)))
        return rows.sum(
            lambda f: weighted_sum(pairing.family.unit_deviance(f.y, np.full(len(f), mean)), f.weight)
        )
    try:
        return glm.fit(rows, Layout(replace(design, terms=())), pairing, Aim(1e-14, finish=False)).deviance
    except NoOptimum:
        return np.nan  # the offset alone gives some row an invalid mean
