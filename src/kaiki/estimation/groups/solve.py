"""From a specification with groups to its solution."""

from dataclasses import replace
from functools import partial

import numpy as np

from kaiki.design.centring import lay_out
from kaiki.design.group_effects import GroupLayout
from kaiki.design.rows import Rows
from kaiki.estimation.groups.absorbed import fit_absorbed
from kaiki.estimation.groups.common import AtTheEdge
from kaiki.estimation.groups.laplace import fit_laplace
from kaiki.estimation.groups.linear_mixed import fit_linear_mixed
from kaiki.estimation.groups.solution import GroupedSolution
from kaiki.estimation.solution import Solution
from kaiki.estimation.spec import Spec

# A θ of this many times the mean adds a millionth to the variance, and the search is on its way to infinity.
_EDGE_OF_THETA = 1e6
_LARGEST_FIRST_THETA = 50.0


def solve_with_groups(spec: Spec, rows: Rows, plain: Solution) -> GroupedSolution:
    """`plain` is the fit without groups, which settles the rank, the working columns and any separation."""
    design, likelihood, problem = rows.recipe.design, spec.likelihood, plain.problem
    layouts = [[lay_out(rows, term) for term in own.terms] for own in design.groupings]
    layout = GroupLayout(design.groupings, layouts)
    if likelihood.is_least_squares and not design.absorbs:
        return fit_linear_mixed(rows, plain, layout, spec.method == "reml")
    edge = np.log(_EDGE_OF_THETA * max(rows.totals.y_mean, 1))
    fit = partial(fit_absorbed if design.absorbs else fit_laplace, rows, plain, layout=layout, edge=edge)
    if not likelihood.edge:
        return fit(problem, plain.working)
    joint = problem.with_likelihood(likelihood, likelihood.start(rows.totals))
    try:
        return fit(
            joint, np.append(plain.working, np.log(min(problem.likelihood.theta, _LARGEST_FIRST_THETA)))
        )
    except AtTheEdge:
        simpler = problem.with_likelihood(likelihood.holding(held := np.empty(0)), problem.typical)
        return replace(fit(simpler, plain.working), held=held)
