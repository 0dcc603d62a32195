"""Telling whether a fit's rows have changed. The fit's own deviance serves, so it costs the fit nothing."""

from dataclasses import replace
from functools import partial

import numpy as np

from kaiki.data.sums import weighted_sum
from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.design.rows import Fingerprint, Rows
from kaiki.estimation.problem import Problem
from kaiki.estimation.solution import Solution
from kaiki.likelihoods.loss import Order

# The deviance is known to about a tenth of this share, since least squares takes it from a difference.
_DEVIANCE_SHARE = 1e-8
_SUM_SHARE = 1e-11


def fingerprint_of(rows: Rows, solution: Solution) -> Fingerprint:
    """The number of rows, Σw, Σwy and the deviance at the estimates."""
    totals, likelihood, deviance = rows.totals, solution.problem.likelihood, solution.deviance
    largest = max(np.abs(totals.y_range))
    scale = likelihood.rounding_scale(replace(totals, y_mean=largest))
    # Squares of residuals are rounded against the responses, and other deviances against their own terms.
    rounding = 1e-12 * (deviance * scale) ** 0.5 + (1e-24 if likelihood.is_least_squares else 1e-13) * scale
    expected = np.array([totals.rows, totals.weight, totals.weight * totals.y_mean, deviance])
    slack = [
        0,
        _SUM_SHARE * totals.weight,
        _SUM_SHARE * totals.weight * largest,
        _DEVIANCE_SHARE * deviance + rounding,
    ]
    return Fingerprint(partial(_sums, solution.problem, solution.working), expected, np.array(slack))


def _sums(problem: Problem, parameters: Array, frame: Frame) -> Array:
    _, etas, weights = problem.etas(frame, parameters)
    deviance = weighted_sum(problem.likelihood.derivatives(frame.y, etas, Order.SCORE).deviance, weights)
    weight = len(frame) if frame.weight is None else frame.weight.sum()
    return np.array([len(frame), weight, weighted_sum(frame.y, frame.weight), deviance])
