"""From the solution of a model with groups to what its records keep of them."""

from dataclasses import replace
from functools import partial

import numpy as np

from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.design.group_effects import GroupEffects, GroupLayout, uncentring
from kaiki.design.rows import Rows
from kaiki.errors import KaikiError
from kaiki.estimation.goodness import log_likelihood
from kaiki.estimation.groups import notes
from kaiki.estimation.groups.records import GroupEstimates, Satterthwaite
from kaiki.estimation.groups.solution import AbsorbedSolution, GroupedSolution, MixedSolution
from kaiki.estimation.problem import Problem
from kaiki.estimation.records import Equation, Estimates
from kaiki.estimation.spec import Spec
from kaiki.likelihoods.links import Scale
from kaiki.likelihoods.loss import Order

# Laplace's fit to separated rows leaves each far less deviance than this.
_SEPARATED_DEVIANCE = 0.2


def require_suited(spec: Spec, rows: Rows) -> None:
    """Refuse groups beside what they cannot go with, or random effects that these rows cannot tell apart."""
    likelihood, design, totals = spec.likelihood, rows.recipe.design, rows.totals
    if likelihood.has_margins or spec.penalty:
        raise KaikiError(
            "Effects of groups go with linear models and GLMs that have no penalty. Here, use the group as a "
            "factor, or as cluster=."
        )
    if design.absorbs:
        return
    if likelihood.has_dispersion and not likelihood.is_least_squares:
        raise KaikiError(
            "Random effects go with linear models and the binomial, Poisson and negative binomial families, "
            "but not with {family} and the {link} link. Absorb the groups, as in y ~ x | g, or use cluster=.",
            family=likelihood.name,
            link=likelihood.link.name,
        )
    if spec.is_robust:
        raise KaikiError(
            "Random effects already model how a group's rows depend on one another, so they take no vcov= or "
            "cluster=. For robust errors, absorb the groups as in y ~ x | g, or leave them out."
        )
    # A count can tell its own noise from its row's effect. A measurement, or one yes or no, cannot.
    is_one_trial = likelihood.models_events and totals.zero_one
    for grouping in design.groupings:
        facts = {"group": grouping.label, "count": len(grouping)}
        if len(grouping) < 2:
            raise KaikiError(
                "{group} has only one group, and a variance between groups needs several. "
                "Leave that term out.",
                group=grouping.label,
            )
        if (likelihood.has_dispersion or is_one_trial) and len(grouping) >= totals.count:
            raise KaikiError(
                "Each of the {count} groups of {group} has one row, so its effect cannot be told from that "
                "row's own noise. Leave that term out.",
                **facts,
            )
        if (
            likelihood.has_dispersion
            and (most := max(own.width for own in grouping.terms)) * len(grouping) >= totals.count
        ):
            raise KaikiError(
                "The {count} groups of {group} have {effects} effects each, and no more rows than that, "
                "so the "
                "effects cannot be told from the rows' own noise. Use (1 | {group}).",
                effects=most,
                **facts,
            )


def with_effects(equation: Equation, solution: GroupedSolution) -> Equation:
    """The equation with the groups' effects, on their columns as the user knows them."""
    layout, shown = solution.effects.layout, equation.shown
    effects = GroupEffects(GroupLayout(layout.groupings), layout.uncentred(solution.effects.values))
    if isinstance(solution, AbsorbedSolution):
        shown = shown | {
            place: solution.runaway[place] * np.inf for place in solution.runaway.nonzero()[0].tolist()
        }
    return replace(equation, effects=effects, shown=shown)


def with_groups(model: Estimates, rows: Rows, solution: GroupedSolution) -> Estimates:
    """The model with its variances, or what its absorbed effects have taken."""
    assert model.equation.effects
    layout = model.equation.effects.layout
    row_variances = None if model.spec.is_robust else partial(_row_variances, solution, model.dispersion)
    model.lazy.offer("effect_errors", partial(_effect_errors, model.spec, solution, model.dispersion))
    if isinstance(solution, AbsorbedSolution):
        is_linear = model.likelihood.is_least_squares and solution.explained + solution.deviance > 0
        within = solution.explained / (solution.explained + solution.deviance) if is_linear else np.nan
        own = GroupEstimates(
            layout, absorbed_rank=solution.absorbed_rank, within_r_squared=within, row_variances=row_variances
        )
        return replace(model, groups=own).noting(notes.of_absorbed(model, solution))
    assert isinstance(solution, MixedSolution)
    covariances = [root @ root.T * solution.scale for root in _uncentred_roots(solution)]
    widths = [term.width for grouping in model.design.groupings for term in grouping.terms]
    own = GroupEstimates(
        layout,
        covariances,
        solution.ranks,
        sum(q * (q + 1) // 2 for q in widths),
        _latent_variance(model, rows),
        row_variances=row_variances,
    )
    model.lazy.offer(
        "loglik", lambda: log_likelihood(rows, solution, solution.scale) - solution.correction / 2
    )
    model.lazy.offer("theta_se", lambda: solution.theta_error)
    for name in ("null_deviance", "wald_overall"):
        model.lazy.offer(name, lambda: np.nan)
    rule = solution.sensitivities and Satterthwaite(solution.sensitivities)
    model = replace(model, groups=own, degrees_of_freedom=rule)
    return model.noting(notes.of_random(model, _is_separated(rows, solution)))


def _is_separated(rows: Rows, solution: MixedSolution) -> bool:
    """Whether every yes or no is the likelier outcome, given its groups. The deviance mostly rules it out."""
    totals, is_binary = rows.totals, solution.problem.likelihood.models_events and rows.totals.zero_one
    if not (is_binary and solution.deviance < _SEPARATED_DEVIANCE * totals.weight):
        return False
    return not rows.sum(partial(_mistakes, solution.problem, solution.working))


def _mistakes(problem: Problem, working: Array, frame: Frame) -> int:
    etas = problem.etas(frame, working)[1]
    return int((problem.likelihood.derivatives(frame.y, etas, Order.SCORE).deviance > np.log(4)).sum())


def _uncentred_roots(solution: MixedSolution) -> list[Array]:
    pairs = zip(solution.effects.layout.layouts, solution.roots, strict=True)
    return [uncentring(layouts) @ root for layouts, root in pairs]


def _latent_variance(model: Estimates, rows: Rows) -> float:
    """σ²; or that of the link's distribution, π²/3, 1 or π²/6; or log(1 + 1/θ + 1/μ) at the mean count."""
    likelihood, scale = model.likelihood, model.likelihood.link.scale
    if likelihood.is_least_squares:
        return model.dispersion
    if likelihood.models_counts and scale is Scale.LOG_MEAN:
        return float(np.log1p(np.nan_to_num(1 / model.theta) + np.divide(1, rows.totals.y_mean)))
    return {Scale.LOG_ODDS: np.pi**2 / 3, Scale.LATENT: 1.0, Scale.LOG_HAZARD: np.pi**2 / 6}.get(
        scale, np.nan
    )


def _row_variances(solution: GroupedSolution, dispersion: float, frame: Frame) -> Array:
    """φ(x̃′Vx̃ + z′Cz). An absorbed effect that is not known has no variance to give."""
    stack = solution.problem.predictors.stack(frame)
    variances = solution.inverse.of_predictors(stack)[0, 0] + solution.effect_variances(frame)
    if isinstance(solution, AbsorbedSolution):
        variances[np.logical_or.reduce([codes < 0 for codes in frame.groups])] = np.nan
    return np.asarray(variances * dispersion)


def _effect_errors(spec: Spec, solution: GroupedSolution, dispersion: float) -> Array:
    """Of a random effect, given the coefficients, as lme4 has it. Of an absorbed one, as its dummy has it."""
    covariance, layout = solution.effect_covariance, solution.effects.layout
    if isinstance(solution, MixedSolution):
        pairs = zip(_uncentred_roots(solution), covariance.whitened_blocks, strict=True)
        variances = np.concatenate(
            [np.einsum("ab,bcg,ac->ag", root, own, root).ravel() for root, own in pairs]
        )
        return np.asarray(np.sqrt(variances * dispersion))
    assert isinstance(solution, AbsorbedSolution)
    if spec.is_robust or solution.absorbed_rank < layout.size - len(layout.groupings) + 1:
        return np.full(layout.size, np.nan)
    return np.asarray(np.sqrt(_dummy_variances(solution) * dispersion))


def _dummy_variances(solution: AbsorbedSolution) -> Array:
    """Of the effects as `against_baselines` combines them, which for the first grouping is at x = 0."""
    layout, solver, basis = solution.effects.layout, solution.effect_covariance.solver, solution.within
    own, baselines, signs = np.arange(layout.size), *layout.baselines()
    places, weights = np.vstack([own, baselines]), np.vstack([np.ones(layout.size), signs])
    variances = sum(
        left * right * solver.entries(rows, columns)
        for rows, left in zip(places, weights, strict=True)
        for columns, right in zip(places, weights, strict=True)
    )
    gradients = -np.einsum("kg,kgj->gj", weights, basis.explained[places])
    if basis.layout.shift is not None:
        gradients[layout.is_first] -= basis.whole.pull_back(basis.layout.shift)
    gradients[:, 0] = 0
    return np.asarray(variances + solution.inverse.variances_of(gradients))
