"""Where Newton's method starts, so that no user has to say."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from kaiki.data.table import Array
from kaiki.design.rows import Facts, Rows
from kaiki.families.continuous import Gaussian
from kaiki.families.family import Working
from kaiki.families.links import LINKS, Link
from kaiki.families.pairing import Pairing
from kaiki.solve.failure import no_valid_mean
from kaiki.solve.inverse import invert_anyway
from kaiki.solve.newton import Aim, Newton, Outcome
from kaiki.solve.problem import Problem
from kaiki.solve.rank import MAX_INFLATION, inflation, settle

_SAMPLE_SHARE = 32
_LEAST_SAMPLE = 12_000
# The sample's fit takes the effect of a level to be within about a half of zero.
_LEVEL_PRECISION = 4.0


def inner_eta(pairing: Pairing, facts: Facts) -> float:
    """A valid η near the link of the mean response."""
    low, high = pairing.eta_range
    nudged = (facts.y_mean * facts.count + 0.5) / (facts.count + 1)
    for mu in (facts.y_mean, nudged if pairing.family.discrete else np.nan, facts.y_range[1] / 2, 0.5):
        if low < (eta := pairing.eta_at(mu)) < high:
            return eta
    raise no_valid_mean(pairing)


def begin(rows: Rows, problem: Problem, aim: Aim) -> Newton:
    """A search at a valid point: a sample's estimate for large data, else the closest there is
    to a constant.
    """
    return _from_sample(rows, problem, aim) or from_constant(rows, problem, aim)


def from_constant(rows: Rows, problem: Problem, aim: Aim) -> Newton:
    """A search from the first valid point among ever more careful guesses."""
    for coefficients in _guesses(rows, problem):
        if (search := Newton(rows, problem, coefficients, aim)).is_valid:
            return search
    raise no_valid_mean(problem.pairing)


def from_responses(rows: Rows, problem: Problem, aim: Aim) -> Newton:
    """A search from the weighted least squares fit of η to the linked responses."""
    toward = replace(problem, pairing=Pairing(_Toward(problem.pairing, problem.inner_eta), LINKS["identity"]))
    first = Newton(rows, toward, np.zeros(problem.basis.shape.width), Aim(1e-12, finish=False))
    if first.is_valid and first.run() is Outcome.CONVERGED:
        search = Newton(rows, problem, first.coefficients, aim)
        if search.is_valid:
            return search
    raise no_valid_mean(problem.pairing)


def _guesses(rows: Rows, problem: Problem) -> Iterator[Array]:
    coefficients = np.zeros(problem.basis.shape.width)
    if problem.layout.design.intercept and (problem.active is None or problem.active[0]):
        coefficients[0] = problem.inner_eta - rows.facts.offset_mean
        yield coefficients
    elif problem.pairing.link.name in ("logit", "probit", "cauchit") and not problem.layout.design.offsets:
        yield coefficients
    for margin in (1.0, 0.3, 0.03, 1e-3, 1e-5):
        low, high = (
            end + margin * (problem.inner_eta - end) if np.isfinite(end) else end
            for end in problem.pairing.eta_range
        )
        if margin == 1:
            low = high = problem.inner_eta
        inside = replace(problem, pairing=Pairing(_Within(low, high, problem.inner_eta), LINKS["identity"]))
        search = Newton(rows, inside, coefficients, Aim(1e-12, finish=False))
        if not search.is_valid:
            return
        search.run()
        coefficients = search.coefficients
        yield coefficients


class _Within(Gaussian):
    """Not a distribution: the squared distance of η from an interval, with a faint pull toward its middle."""

    _PULL = 1e-12

    def __init__(self, low: float, high: float, middle: float) -> None:
        self.low, self.high, self.middle = low, high, middle

    def working(self, link: Link, eta: Array, y: Array) -> Working:
        gap: Any = np.clip(eta, self.low, self.high) - eta
        drift = self.middle - eta
        outside = (eta <= self.low) | (eta >= self.high)
        return Working(gap**2 + self._PULL * drift**2, gap + self._PULL * drift, outside + self._PULL)


class _Toward(Gaussian):
    """Not a distribution: the weighted squared distance of η from g(y), or from a valid point near it."""

    def __init__(self, pairing: Pairing, inner: float) -> None:
        self.pairing, self.mean = pairing, pairing.link.inverse(np.array([inner]))

    def working(self, link: Link, eta: Array, y: Array) -> Working:
        (low, high), linked = self.pairing.eta_range, self.pairing.link.link
        target = linked(self.mean)
        for nearer in (linked((y + self.mean) / 2), linked(y)):
            target = np.where((low < nearer) & (nearer < high), nearer, target)
        weight = self.pairing.working(target, y).information
        return Working(weight * (target - eta) ** 2, weight * (target - eta), weight)


def _from_sample(rows: Rows, problem: Problem, aim: Aim) -> Newton | None:
    """Fit a sample, with a weak ridge on factor levels, which it may hold few rows of or none."""
    shape, facts = problem.basis.shape, rows.facts
    size = max(facts.rows // _SAMPLE_SHARE, _LEAST_SAMPLE, 100 * len(shape.dense_columns), 30 * shape.width)
    if problem.pairing.is_bounded or not (sample := rows.sample(min(size, 500_000))):
        return None
    # Where a pass costs far more than the sample does, that is worth fitting closely.
    roughly = rows.in_memory and facts.rows < 5_000_000
    search = from_constant(sample, problem, Aim(1e-4, finish=False) if roughly else Aim(1e-5))
    null_deviance = search.point.deviance * facts.weight / sample.facts.weight
    ridge = shape.indicators * (null_deviance / facts.count if problem.pairing.family.has_dispersion else 1.0)
    ridge *= _LEVEL_PRECISION
    ridge[: shape.intercept] = 0
    trial = replace(problem, ridge=ridge if ridge.any() else None)
    assert search.point.gram
    gram = search.point.gram.plus_diagonal(ridge)
    if problem.active is None and inflation(gram, invert_anyway(gram, None), problem.layout) > MAX_INFLATION:
        rank = settle(partial(problem.prior_gram, sample), problem.layout, as_r=False)
        # The whole must judge an aliased column for itself, and not by a remainder that is only noise.
        basis = rank.basis.without(rank.nulls.columns) if rank.nulls else rank.basis
        trial = trial.with_basis(basis, rank.active)
    if trial.ridge is not None or trial.basis is not problem.basis:
        search = from_constant(sample, trial, search.aim)
    if search.run(until_slow=True) is not Outcome.CONVERGED:
        return None
    # The sample's curvature can stand in for the whole's only if it has seen enough of every level.
    representative = trial.active is None and (gram.diagonal() > 10 * ridge).all()
    inverse = search.inverse.divided_by(facts.weight / sample.facts.weight) if representative else None
    search = Newton(
        rows, replace(problem, basis=trial.basis), search.point.coefficients + search.step, aim, inverse
    )
    return search if search.point.deviance <= 1.2 * null_deviance else None
