"""A penalized fit: the path, the choice of its strength, and the estimates there."""

from functools import partial

import numpy as np

from kaiki.data.sums import Extent
from kaiki.data.table import Array
from kaiki.design.folds import deal
from kaiki.design.rows import Rows
from kaiki.errors import KaikiError
from kaiki.estimation.failure import not_converged
from kaiki.estimation.problem import Problem
from kaiki.estimation.shrinkage.batches import Batch, FoldBatches
from kaiki.estimation.shrinkage.elastic_net import ElasticNet
from kaiki.estimation.shrinkage.path import PathSearch
from kaiki.estimation.shrinkage.records import PenaltyPath, ShrunkSolution
from kaiki.estimation.shrinkage.scorer import FoldScorer
from kaiki.estimation.shrinkage.start import FreeFit, fit_free_columns
from kaiki.estimation.shrinkage.surfaces import surface_for
from kaiki.estimation.shrinkage.tuning import Trials, tune
from kaiki.likelihoods.likelihood import Likelihood
from kaiki.likelihoods.loss import Order
from kaiki.linalg.factorization import Factorization

_MOST_THETA_ROUNDS, _LOG_THETA_RANGE = 1000, (-10.0, 20.0)
# Below this share of the null deviance, a sum of squares that comes from X′WX has lost too many digits.
_CANCELLED = 1e-3
# An η is on an end of its range within this share of a typical one's distance from it.
_ON_THE_END = 1e-6


def fit_elastic_net(rows: Rows, problem: Problem, penalty: ElasticNet) -> ShrunkSolution:
    """An estimated θ is the best for the estimates, and is held while the strength is chosen."""
    joint = problem.likelihood
    if joint.is_ordered or joint.side_formulas:
        raise KaikiError("penalty= is for linear models, GLMs and multinomial models, but not for this one.")
    folds = None
    if penalty.is_tuned:
        bare = rows if rows.in_memory else rows.without_predictors()
        folds = deal(bare, rows.recipe.roles.folds or penalty.folds, None, penalty.seed)
    free, count = fit_free_columns(rows, problem, tuple(penalty.keep)), len(joint.formulas)
    contrasts = np.hstack([-np.ones((count, int(joint.models_categories))), np.eye(count)])
    scorer = FoldScorer(free.problem.likelihood, contrasts, free.problem.typical[0])
    surface = surface_for(FoldBatches(rows, problem.layout, folds), scorer)
    search = PathSearch(surface, free.parameters(surface), penalty.l1_ratio)
    trials, place = tune(search, free.problem, penalty)
    if joint.edge and folds:
        # The θ of the free columns alone is too small to choose by.
        _estimate_theta(search, joint)
        trials, place = tune(search, free.problem, penalty)
    if joint.edge:
        _estimate_theta(search, joint)
    trials.coefficients[place] = search.reached
    return _solution(search, free, joint, penalty, trials)


def _estimate_theta(search: PathSearch, joint: Likelihood) -> None:
    """θ for the estimates, and the estimates for θ, in turn."""
    from scipy.optimize import brentq

    surface, (low, high) = search.surface, _LOG_THETA_RANGE

    def score(log_theta: float) -> float:
        return surface.batches.sum(partial(_theta_score, joint, surface.scorer, search.reached, log_theta))

    for _ in range(_MOST_THETA_ROUNDS):
        held = [] if score(high) >= 0 else [low if score(low) <= 0 else brentq(score, low, high, xtol=1e-11)]
        likelihood = joint.holding(np.array(held))
        if np.isclose(1 / likelihood.theta, 1 / surface.scorer.likelihood.theta, 1e-9, 1e-12):
            return
        surface.change(likelihood=likelihood)
        search.finish(search.reached, search.strength)
    raise not_converged(joint)


def _solution(
    search: PathSearch, free: FreeFit, joint: Likelihood, penalty: ElasticNet, trials: Trials
) -> ShrunkSolution:
    surface, scorer, design = search.surface, search.surface.scorer, free.problem.layout.design
    likelihood, (deviance, null_deviance) = scorer.likelihood, search.deviances()
    pearson, on_boundary = deviance, False
    if not likelihood.is_least_squares or deviance < _CANCELLED * null_deviance:
        deviance, pearson, extent = surface.batches.sum(partial(_goodness, scorer, search.reached))
        ends = zip((extent.low, extent.high), likelihood.eta_range, strict=True)
        on_boundary = any(abs(eta - end) < _ON_THE_END * abs(scorer.typical - end) for eta, end in ends)
    by_class = trials.coefficients.reshape(len(trials.strengths), scorer.classes, -1)
    nonzero = by_class[..., design.intercept :].any(axis=1).sum(axis=1)
    folds, degrees = surface.batches.fits - 1, search.degrees()
    is_null_model = free.is_free.sum() == design.intercept and not (joint.edge or scorer.barrier)
    return ShrunkSolution(
        free.problem.with_likelihood(likelihood, free.problem.typical),
        (scorer.contrasts @ search.reached.reshape(scorer.classes, -1)).ravel(),
        Factorization.unknown(free.problem.predictors.width),
        deviance,
        pearson,
        on_boundary=on_boundary and bool(scorer.barrier),
        null_deviance=null_deviance if is_null_model else None,
        held=np.log([likelihood.theta] if likelihood.theta < np.inf else []) if joint.edge else None,
        penalty=penalty,
        path=PenaltyPath(search.strength, trials.strengths, nonzero, trials.deviance, trials.error, folds),
        standardized=(scorer.contrasts @ by_class * surface.deviations[0]).reshape(len(by_class), -1),
        degrees=round(degrees) if penalty.l1_ratio == 1 else degrees,
    )


def _theta_score(
    joint: Likelihood, scorer: FoldScorer, coefficients: Array, log_theta: float, batch: Batch
) -> float:
    [eta], _ = scorer.etas(coefficients[None], batch)
    return float(joint.derivatives(batch.y, [eta, log_theta], Order.SCORE).scores[1] @ batch.weight)


def _goodness(scorer: FoldScorer, coefficients: Array, batch: Batch) -> tuple[float, float, Extent]:
    """The deviance, Pearson's χ² and the range of η."""
    etas, likelihood = scorer.etas(coefficients[None], batch)[0], scorer.likelihood
    derivatives = likelihood.derivatives(batch.y, etas, Order.EXPECTED)
    squares = likelihood.pearson(batch.y, etas, derivatives)
    pearson = np.nan if squares is None else float(squares @ batch.weight)
    return float(derivatives.deviance @ batch.weight), pearson, Extent.of(etas[0])
