"""Which strengths are tried, and which of them is chosen."""

from typing import NamedTuple

import numpy as np

from kaiki.data.table import Array
from kaiki.errors import KaikiError
from kaiki.estimation.problem import Problem
from kaiki.estimation.shrinkage.elastic_net import ElasticNet
from kaiki.estimation.shrinkage.path import PathSearch

PATH_LENGTH = 100
# The weakest strength as a share of the strongest: with more rows than columns, and with fewer.
_SPAN, _SPAN_IF_WIDE = 1e-4, 1e-2
# A ridge has no strongest. Its path runs between these multiples of a typical row's information.
_RIDGE_ENDS = 1e3, 1e-4
# If the held-out deviance still falls by this share over the last tenth of a path, the path is drawn out.
_STILL_FALLING, _DRAWN_OUT, _MOST_DRAWINGS = 2e-3, 1e-2, 3
# The folds are judged at many strengths in one pass, once this many of their coefficients are waiting.
_WAITING_CELLS = 2_000_000


class Trials(NamedTuple):
    """By strength: the coefficients for all the rows, and the mean held-out deviance with its error."""

    strengths: Array
    coefficients: Array
    deviance: Array
    error: Array

    @property
    def is_still_falling(self) -> bool:
        last, earlier = self.deviance[-1], self.deviance[-PATH_LENGTH // 10]
        return bool(last == self.deviance.min() and last < earlier * (1 - _STILL_FALLING))

    def choice(self, rule: str) -> int:
        """The place of the strongest that is as good as the rule asks."""
        best = int(np.nan_to_num(self.deviance, nan=np.inf).argmin())
        if rule == "1se" and np.isfinite(self.error[best]):
            return int((self.deviance <= self.deviance[best] + self.error[best]).argmax())
        return best


def tune(search: PathSearch, problem: Problem, penalty: ElasticNet) -> tuple[Trials, int]:
    """With the place of the chosen strength, at which the search is left with the fit of all the rows."""
    search.begin()
    if penalty.strength is not None:
        trials = _follow(search, np.unique(penalty.strength)[::-1])
    else:
        trials = _follow(search, _default_strengths(search, problem))
        for _ in range(_MOST_DRAWINGS):
            if trials.is_still_falling:
                search.begin()
                high, low = trials.strengths[[0, -1]]
                trials = _follow(search, np.geomspace(high, low * _DRAWN_OUT, PATH_LENGTH))
    place = trials.choice(penalty.rule)
    search.finish(trials.coefficients[place], float(trials.strengths[place]))
    return trials, place


def _default_strengths(search: PathSearch, problem: Problem) -> Array:
    rows = search.surface.batches.rows.totals.count
    if not search.is_ridge:
        span = _SPAN if rows > problem.layout.shape.width else _SPAN_IF_WIDE
        return np.geomspace(1, span, PATH_LENGTH) * (search.strongest or 1.0)
    likelihood, typical = search.surface.scorer.likelihood, [np.array([eta]) for eta in problem.typical]
    y = np.zeros(1) if likelihood.categories else likelihood.predict(typical)[0]
    # The largest of the categories' own, since a rare one says little of the others.
    information = max(own[0] for own in likelihood.information(y, typical).values())
    high, low = np.multiply(_RIDGE_ENDS, information)
    return np.geomspace(high * max(len(search.reached) / rows, 1), low, PATH_LENGTH)


def _follow(search: PathSearch, strengths: Array) -> Trials:
    """With the folds' mean deviances mₖ and their mean m, the error is √(Σ wₖ(mₖ - m)²/Σw/(K - 1))."""
    folds = np.flatnonzero(search.surface.held_weights)
    if len(search.fits) > 1 and not len(folds):
        raise KaikiError(
            "No fold can be predicted from the others, which lack its outcomes. Choose other folds."
        )
    weights, coefficients, waiting, means = search.surface.held_weights[folds], [], [], list[Array]()
    for place, strength in enumerate(strengths.tolist(), 1):
        search.go_to(strength)
        coefficients.append(search.reached)
        waiting.append(search.optima.copy())
        if place == len(strengths) or len(waiting) * search.optima.size >= _WAITING_CELLS:
            held = search.surface.held_out(np.array(waiting)) if len(folds) else np.empty((len(waiting), 0))
            waiting, means = [], [*means, *(held[:, folds] / weights)]
    mean = np.array(means) @ weights / weights.sum()
    variance = (means - mean[:, None]) ** 2 @ weights / weights.sum()
    error = np.sqrt(variance / (len(folds) - 1 or np.nan))
    return Trials(strengths, np.array(coefficients), mean, error)
