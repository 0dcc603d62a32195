"""From a specification to its solution."""

from dataclasses import replace
from math import isnan

from kaiki.design.centring import lay_out
from kaiki.design.rows import Rows
from kaiki.estimation.failure import no_valid_mean
from kaiki.estimation.maximize import maximize
from kaiki.estimation.problem import Problem
from kaiki.estimation.solution import Solution
from kaiki.estimation.spec import Spec
from kaiki.linalg.predictors import Predictors
from kaiki.optimize.tolerances import EXACT, ROUGH, Tolerance


def solve(spec: Spec, rows: Rows, tolerance: Tolerance = EXACT) -> Solution:
    """The one way to fit or refit. It raises NoOptimum, or NotFinite for a missing or huge value."""
    if rows.recipe.design.groupings and not spec.is_ungrouped:
        from kaiki.estimation.groups.solve import solve_with_groups

        return solve_with_groups(spec, rows, solve(replace(spec, is_ungrouped=True), rows, ROUGH))
    likelihood = spec.likelihood
    layouts = [lay_out(rows, design, spec.sum_coded) for design in spec.narrowed(rows.recipe.designs)]
    if isnan((typical := likelihood.start(rows.totals))[0]):
        raise no_valid_mean(likelihood)
    problem = Problem(Predictors.plain(layouts, likelihood), likelihood, typical)
    if spec.penalty:
        return spec.penalty.maximize(rows, problem, tolerance)
    return maximize(rows if likelihood.is_least_squares else rows.counted(), problem, tolerance)
