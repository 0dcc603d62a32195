"""A penalized fit: the path, the choice of its strength, and the estimates there."""

from dataclasses import replace
from functools import partial

import numpy as np

from kaiki.data.table import Array
from kaiki.design.design import Design
from kaiki.design.folds import deal
from kaiki.design.layout import Layout
from kaiki.design.rows import Rows
from kaiki.errors import KaikiError
from kaiki.estimation.maximize import maximize
from kaiki.estimation.problem import Problem
from kaiki.estimation.shrinkage.batches import Batch, Batches, Scorer
from kaiki.estimation.shrinkage.elastic_net import ElasticNet
from kaiki.estimation.shrinkage.path import PathSearch
from kaiki.estimation.shrinkage.records import PenaltyPath, ShrunkSolution
from kaiki.estimation.shrinkage.surfaces import surface_for
from kaiki.formula.names import ColumnNames
from kaiki.likelihoods.likelihood import Likelihood
from kaiki.likelihoods.loss import Order
from kaiki.linalg.factorization import Factorization
from kaiki.linalg.predictors import Predictors
from kaiki.optimize.tolerances import ROUGH

PATH_LENGTH = 100
# The weakest strength as a share of the strongest: with more rows than columns, and with fewer.
_SPAN, _SPAN_IF_WIDE = 1e-4, 1e-2
# A ridge has no strongest. Its path runs between these multiples of a typical row's information.
_RIDGE_ENDS = 1e3, 1e-4
# If the held-out deviance still falls by this share over the last tenth of a path, the path is drawn out.
_STILL_FALLING, _DRAWN_OUT, _MOST_DRAWINGS = 2e-3, 1e-2, 3
_MOST_THETA_ROUNDS, _LOG_THETA_RANGE = 200, (-10.0, 20.0)


def fit_elastic_net(rows: Rows, problem: Problem, penalty: ElasticNet) -> ShrunkSolution:
    """An estimated θ is the best for the estimates, and is held while the strength is chosen."""
    joint = problem.likelihood
    if joint.is_ordered or joint.side_formulas:
        raise KaikiError("penalty= is for linear models, GLMs and multinomial models, but not for this one.")
    is_free = _free_columns(problem.layout.design, penalty)
    start, problem, is_known = _start(rows, problem, is_free)
    folds = (
        deal(rows, rows.recipe.roles.folds or penalty.folds, None, penalty.seed) if penalty.is_tuned else None
    )
    fit = partial(_Fit, penalty, is_free, is_known, start)
    found = fit(Batches(rows, problem.layout, folds), problem)
    path, standardized = found.choose()
    if not joint.edge:
        return found.solution(path, standardized)
    alone = Batches(rows, problem.layout, None)
    if folds:
        problem = _with_best_theta(fit, alone, found, joint, path.strength).problem
        path, standardized = (found := fit(found.batches, problem)).choose()
    found = _with_best_theta(fit, alone, found, joint, path.strength)
    theta = found.problem.likelihood.theta
    return replace(found.solution(path, standardized), held=np.log([theta] if theta < np.inf else []))


class _Fit:
    def __init__(
        self,
        penalty: ElasticNet,
        is_free: Array,
        is_known: Array,
        start: Array,
        batches: Batches,
        problem: Problem,
    ) -> None:
        self.penalty, self.batches, self.problem = penalty, batches, problem
        count, design = len(problem.likelihood.formulas), problem.layout.design
        by_category = problem.likelihood.models_categories
        self.contrasts = np.hstack([-np.ones((count, int(by_category))), np.eye(count)])
        self.scorer = Scorer(problem.likelihood, self.contrasts, problem.typical[0])
        self.surface = surface = surface_for(batches, self.scorer)
        # A constant column is the intercept over again, unless there is none.
        is_constant = (surface.deviations == 0) & (design.intercept | (surface.means == 0))
        is_constant[:, : design.intercept] = False
        is_frozen = np.tile((is_constant | ~is_known)[:, None], (1, count + by_category, 1))
        is_frozen[:, :by_category, is_free] = True  # what is free needs a baseline
        scales = np.tile(surface.deviations * ~is_free, count + by_category)
        first = np.append(np.zeros(by_category * len(is_free)), start)
        self._begin = partial(
            PathSearch, surface, first, scales, is_frozen.reshape(len(scales), -1), penalty.l1_ratio
        )
        self.search = self._begin()

    def choose(self) -> tuple[PenaltyPath, Array]:
        """Follow the path, and leave the search at the chosen strength."""
        given = self.penalty.strength
        strengths = self._default_strengths() if given is None else np.unique(given)[::-1]
        coefficients, deviance, error = self._follow(strengths)
        for _ in range(_MOST_DRAWINGS if given is None else 0):
            if not deviance[-1] <= min(deviance.min(), deviance[-PATH_LENGTH // 10] * (1 - _STILL_FALLING)):
                break
            strengths, self.search = (
                np.geomspace(strengths[0], strengths[-1] * _DRAWN_OUT, PATH_LENGTH),
                self._begin(),
            )
            coefficients, deviance, error = self._follow(strengths)
        place = int(np.nan_to_num(deviance, nan=np.inf).argmin())
        if self.penalty.rule == "1se" and np.isfinite(error[place]):
            place = int((deviance <= deviance[place] + error[place]).argmax())
        self.search.alone_at(coefficients[place], strengths[place])
        coefficients[place] = self.settle(strengths[place])
        by_class = coefficients.reshape(len(strengths), self.contrasts.shape[1], -1)
        nonzero = by_class[..., self.problem.layout.design.intercept :].any(axis=1).sum(axis=1)
        path = PenaltyPath(
            float(strengths[place]), strengths, nonzero, deviance, error, self.batches.fits - 1
        )
        return path, (self.contrasts @ by_class * self.surface.deviations[0]).reshape(len(strengths), -1)

    def settle(self, strength: float) -> Array:
        """The coefficients to all their digits."""
        self.coefficients = self.search.go_to(strength, is_exact=True)
        return self.coefficients

    def solution(self, path: PenaltyPath, standardized: Array) -> ShrunkSolution:
        predictors, likelihood, search = self.problem.predictors, self.problem.likelihood, self.search
        deviance = pearson = 2 * float(search.values[0] * self.surface.weights[0])
        if not likelihood.is_least_squares or search.values[0] < 1e-3 * search.null_values[0]:
            deviance, pearson = self.batches.sum(partial(_goodness, self.scorer, self.coefficients))
        working = (self.contrasts @ self.coefficients.reshape(self.contrasts.shape[1], -1)).ravel()
        unknown = Factorization.unknown(predictors.width)
        degrees = search.degrees()
        return ShrunkSolution(
            self.problem,
            working,
            unknown,
            deviance,
            pearson,
            penalty=self.penalty,
            path=path,
            standardized=standardized,
            degrees=round(degrees) if self.penalty.l1_ratio == 1 else degrees,
        )

    def _default_strengths(self) -> Array:
        search, rows = self.search, self.batches.rows.totals.count
        if self.penalty.l1_ratio < 1e-3:
            likelihood, typical = self.problem.likelihood, [np.array([eta]) for eta in self.problem.typical]
            information = likelihood.information(
                np.zeros(1) if likelihood.categories else likelihood.predict(typical)[0], typical
            )
            high, low = np.multiply(_RIDGE_ENDS, information[0, 0][0])
            return np.geomspace(high * max(search.scales.shape[1] / rows, 1), low, PATH_LENGTH)
        span = _SPAN if rows > self.problem.layout.shape.width else _SPAN_IF_WIDE
        return np.geomspace(1, span, PATH_LENGTH) * (search.threshold / self.penalty.l1_ratio or 1.0)

    def _follow(self, strengths: Array) -> tuple[Array, Array, Array]:
        """The coefficients, and the mean held-out deviance with its error √(Σ wₖ(mₖ - m)²/Σw/(K - 1))."""
        found = [
            (self.search.go_to(strength), self.search.held[1:].copy()) for strength in strengths.tolist()
        ]
        coefficients, held = map(np.array, zip(*found, strict=True))
        weights = self.surface.held_weights[1:]
        held, weights = held[:, weights > 0], weights[weights > 0]
        mean = held.sum(axis=1) / weights.sum()
        return (
            coefficients,
            mean,
            np.sqrt((held / weights - mean[:, None]) ** 2 @ weights / weights.sum() / (len(weights) - 1)),
        )


def _free_columns(design: Design, penalty: ElasticNet) -> Array:
    """The intercept, and those of the terms in `keep`. A column's name stands for each term of it alone."""
    is_free, keys = np.arange(design.width) < design.intercept, dict[str, list[range]]()
    for term, span in zip(design.terms, design.spans, strict=True) if penalty.keep else ():
        columns = {name for place in term.variables for name in design.variables[place].columns}
        for key in {design.term_label(term), *(columns if len(columns) == 1 else ())}:
            keys.setdefault(key.replace(" ", ""), []).append(span)
    for name in penalty.keep:
        if (key := ColumnNames(keys).find(name.replace(" ", ""))) is None:
            raise KaikiError(
                "keep= names {name}, which is not a term of the formula. Its terms are: {terms}.",
                name=name,
                terms=[design.term_label(term) for term in design.terms],
            )
        for span in keys[key]:
            is_free[span] = True
    if is_free.all():
        raise KaikiError("The formula has no term to penalize. Leave out penalty=.")
    return is_free


def _start(rows: Rows, problem: Problem, is_free: Array) -> tuple[Array, Problem, Array]:
    """The fit of the free columns alone, the problem with its θ, and the columns that it has not aliased."""
    layout, likelihood, count = problem.layout, problem.likelihood, len(problem.likelihood.formulas)
    design, start, is_known = layout.design, np.zeros((count, len(is_free))), np.ones(len(is_free), bool)
    terms = tuple(term for term, span in zip(design.terms, design.spans, strict=True) if is_free[span.start])
    if likelihood.is_least_squares and not terms:
        start[0, : design.intercept] = rows.totals.y_mean - rows.totals.offset_mean
        return start.ravel(), problem, is_known
    own = Layout(
        replace(design, terms=terms),
        rows.is_small,
        shift=None if layout.shift is None else layout.shift[is_free],
    )
    free = maximize(rows, replace(problem, predictors=Predictors.plain([own], likelihood)), ROUGH)
    if free.unbounded:
        raise KaikiError(
            "Separation: {names} can predict some rows without error, "
            "and no penalty keeps that estimate finite. "
            "Take the term out of keep=.",
            names=[design.term_label(term) for term in terms] or design.names[:1],
        )
    start[:, is_free] = free.coefficients.reshape(count, -1)
    is_known[np.flatnonzero(is_free)[free.aliased_columns % max(is_free.sum(), 1)]] = False
    return start.ravel(), problem.with_likelihood(free.problem.likelihood, free.problem.typical), is_known


def _with_best_theta(
    fit: "partial[_Fit]", alone: Batches, found: _Fit, joint: Likelihood, strength: float
) -> _Fit:
    """θ for the estimates, and the estimates for θ, in turn."""
    from scipy.optimize import brentq

    for _ in range(_MOST_THETA_ROUNDS):

        def score(log_theta: float, last: _Fit = found) -> float:
            return alone.sum(partial(_theta_score, joint, last.scorer, last.coefficients, log_theta))

        low, high = _LOG_THETA_RANGE
        held = [] if score(high) >= 0 else [low if score(low) <= 0 else brentq(score, low, high, xtol=1e-11)]
        likelihood = joint.holding(np.array(held))
        if np.isclose(1 / likelihood.theta, 1 / found.problem.likelihood.theta, 1e-9, 0):
            break
        coefficients, found = (
            found.coefficients,
            fit(alone, found.problem.with_likelihood(likelihood, found.problem.typical)),
        )
        found.search.alone_at(coefficients, strength)
        found.settle(strength)
    return found


def _theta_score(
    joint: Likelihood, scorer: Scorer, coefficients: Array, log_theta: float, batch: Batch
) -> float:
    etas = [scorer.etas(coefficients[None], batch)[0][0], log_theta]
    return float(joint.derivatives(batch.y, etas, Order.SCORE).scores[1] @ batch.weight)


def _goodness(scorer: Scorer, coefficients: Array, batch: Batch) -> tuple[float, float]:
    etas, likelihood = scorer.etas(coefficients[None], batch)[0], scorer.likelihood
    derivatives = likelihood.derivatives(batch.y, etas, Order.EXPECTED)
    squares = likelihood.pearson(batch.y, etas, derivatives)
    return float(derivatives.deviance @ batch.weight), np.nan if squares is None else float(
        squares @ batch.weight
    )
