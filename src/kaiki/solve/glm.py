"""The search for a GLM's estimates, and what it does when Newton's method alone is not enough."""

from dataclasses import replace
from functools import partial

import numpy as np

from kaiki.design.layout import Layout
from kaiki.design.rows import Rows
from kaiki.families.pairing import Pairing
from kaiki.solve.basis import Basis
from kaiki.solve.failure import NoOptimum, not_converged
from kaiki.solve.inverse import invert, invert_anyway
from kaiki.solve.linear import fit_linear
from kaiki.solve.newton import Aim, Newton, Outcome
from kaiki.solve.nulls import NullSpace
from kaiki.solve.problem import Problem, Want
from kaiki.solve.rank import MAX_INFLATION, Rank, inflation, settle
from kaiki.solve.solution import Solution
from kaiki.solve.start import begin, from_constant, from_responses, inner_eta

# A level with more information than this is all but sure to hold both outcomes.
_THIN_LEVEL = 10
_SECOND_START_ROWS = 20_000
_BARRIERS = (1e-2, 3e-4, 1e-5, 3e-7, 1e-8, 1e-9)


def fit(rows: Rows, layout: Layout, pairing: Pairing, aim: Aim | None = None) -> Solution:
    """The maximum likelihood estimates."""
    if pairing.is_linear:
        return fit_linear(rows, layout)
    problem, aim = Problem(Basis.plain(layout), pairing, inner_eta(pairing, rows.facts)), aim or Aim()
    if pairing.is_convex or rows.facts.rows > _SECOND_START_ROWS:
        return _solve(begin(rows, problem, aim))
    # The deviance may have several dips, so a small fit starts from the responses too.
    solutions, failure = [], not_converged(pairing)
    for start in (begin, from_responses):
        try:
            solutions.append(_solve(start(rows, problem, aim)))
        except NoOptimum as error:
            failure = error if start is begin else failure
    if not solutions:
        raise failure
    return solutions[-1] if solutions[-1].deviance < solutions[0].deviance * (1 - 1e-9) else solutions[0]


def _solve(newton: Newton) -> Solution:
    search = _Search(newton)
    search.settle_rank()
    return search.conclude()


def refit(rows: Rows, earlier: Solution, pairing: Pairing, aim: Aim) -> Solution:
    """The estimates under a like family, starting from `earlier` and keeping its rank and separation."""
    problem = replace(earlier.problem, pairing=pairing)
    newton = Newton(rows, problem, earlier.working, aim, earlier.inverse)
    if earlier.on_boundary or not newton.is_valid:
        newton = from_constant(rows, problem, aim)
    return _Search(newton, earlier.aliased, earlier.unbounded).conclude(seek_separation=False)


class _Search:
    def __init__(
        self, newton: Newton, aliased: NullSpace | None = None, unbounded: NullSpace | None = None
    ) -> None:
        self.newton, self.rows, self.aim = newton, newton.rows, newton.aim
        self.aliased, self.unbounded = aliased, unbounded
        self.estimable = newton.problem.active
        self.deviances: list[float] = []
        self.reconditioned = self.blunted = False

    @property
    def problem(self) -> Problem:
        return self.newton.problem

    def settle_rank(self) -> None:
        """The first curvature on all rows proves a healthy design's rank at no cost."""
        newton, problem = self.newton, self.problem
        newton.run(until_measured=True, until_blocked=True)
        gram = newton.point.gram or problem.prior_gram(self.rows, problem.basis)
        inverse = newton.inverse if newton.point.gram and not gram.shape.strips else invert(gram, None)
        if inflation(gram, inverse, problem.layout) > MAX_INFLATION or not gram.core.diagonal().all():
            rank = settle(partial(problem.prior_gram, self.rows), problem.layout)
            self.aliased, self.estimable = rank.nulls, rank.active
            self.restart(problem, rank)

    def restart(self, problem: Problem, rank: Rank) -> None:
        """Carry the present η over to other working columns."""
        coefficients = self.problem.basis.to_design(self.newton.point.coefficients)
        if rank.nulls:
            coefficients = rank.nulls.remove(coefficients)
        problem = problem.with_basis(rank.basis, rank.active)
        self.deviances += self.newton.deviances[:-1]
        previous = self.newton.point.deviance
        self.newton = Newton(self.rows, problem, rank.basis.from_design(coefficients), self.aim)
        if not self.newton.point.deviance <= 2 * previous:
            self.newton = from_constant(self.rows, problem, self.aim)

    def conclude(self, seek_separation: bool = True) -> Solution:
        pairing = self.problem.pairing
        seek_separation &= bool(pairing.escapes)
        if seek_separation and self.has_empty_levels():
            self.set_aside_separated_rows()
        while True:
            outcome = self.newton.run(until_slow=seek_separation, until_blocked=pairing.is_bounded)
            if outcome is Outcome.BLOCKED and pairing.is_bounded:
                if seek_separation and self.set_aside_separated_rows():
                    continue
                outcome = self.follow_barrier(seek_separation)
            doubtful = outcome is not Outcome.CONVERGED or self.problem.barrier or self.near_a_limit()
            if doubtful and seek_separation and self.set_aside_separated_rows():
                continue
            if doubtful and outcome is Outcome.CONVERGED and self.gets_past_far_rows():
                continue
            if self.lost_digits(outcome):
                continue
            if outcome is Outcome.CONVERGED:
                return self.solution()
            if outcome is not Outcome.SLOW:
                raise not_converged(pairing)

    def has_empty_levels(self) -> bool:
        """A large factor with thin levels nearly always has one, and a count finds it sooner
        than iterating does.
        """
        newton = self.newton
        if not newton.point.gram or newton.point.gram.spine.min(initial=np.inf) > _THIN_LEVEL:
            return False
        from kaiki.solve.separation import pure_cells

        newton.step = newton.inverse.solve(newton.point.score)
        return bool(pure_cells(self.rows, self.problem))

    def lost_digits(self, outcome: Outcome) -> bool:
        """If very uneven weights have spoiled the conditioning, move once to columns that suit them."""
        newton, problem = self.newton, self.problem
        if self.reconditioned or outcome is Outcome.SLOW or not newton.point.gram or self.on_boundary():
            return False
        if inflation(newton.point.gram, newton.inverse, problem.layout) <= 100 * MAX_INFLATION:
            return False
        self.reconditioned = True
        measure = partial(problem.gram_at, self.rows, newton.point.coefficients)
        rank = settle(measure, problem.layout, problem.active, as_r=False)
        if rank.nulls is None:
            self.restart(problem, rank)
        return rank.nulls is None

    def gets_past_far_rows(self) -> bool:
        """Try once without the curvature of rows that are already fitted.

        One absurd x, such as -1e38 for "missing", can own the curvature and make every step look tiny.
        """
        if self.blunted or self.on_boundary():
            return False
        self.blunted, point = True, self.newton.point
        search = Newton(
            self.rows, replace(self.problem, blunt=True), point.coefficients, Aim(1e-10, finish=False)
        )
        search.run(until_slow=True)
        if not search.point.deviance < point.deviance * (1 - 1e-9):
            return False
        self.deviances += self.newton.deviances
        self.newton = Newton(self.rows, self.problem, search.point.coefficients, self.aim)
        return True

    def near_a_limit(self) -> bool:
        """Whether some mean is so near 0 or 1 that a small decrement does not rule out separation."""
        point, facts, pairing = self.newton.point, self.rows.facts, self.problem.pairing
        reach = max(1e-12, 1e4 * self.newton.decrement * facts.count / facts.weight)
        for y, sign in pairing.escapes:
            if abs(pairing.link.inverse(np.array([point.eta_range[sign > 0]]))[0] - y) < reach:
                return True
        return False

    def has_drifted_off(self) -> bool:
        """Whether the search has stopped only because the deviance is flat where it has run off to.

        So it is with a negative group mean under a Gaussian log link. Some rows then carry no
        information, and a coefficient's standard error is absurd on the scale of η.
        """
        newton, problem, facts = self.newton, self.problem, self.rows.facts
        etas = np.array([*newton.point.eta_range, problem.inner_eta])
        information = problem.pairing.working(etas, problem.pairing.link.inverse(etas)).information
        if information.min() > 1e-8 * information[2]:
            return False
        squares = problem.prior_gram(self.rows, problem.basis).diagonal() / facts.weight
        spread = newton.inverse.variances() * squares * newton.point.deviance / facts.count
        return bool(spread.max(initial=0) > 1e8 * (1 + problem.inner_eta**2))

    def set_aside_separated_rows(self) -> bool:
        from kaiki.solve.separation import find_direction

        newton = self.newton
        direction = find_direction(self.rows, self.problem, newton.point.coefficients, newton.step)
        if direction is None:
            return False
        problem = replace(self.problem, limits=(*self.problem.limits, direction), barrier=0.0)
        rank = settle(partial(problem.prior_gram, self.rows), problem.layout, self.estimable, as_r=False)
        if len(rank.nulls or ()) <= len(self.unbounded or ()):
            return False
        self.unbounded = rank.nulls
        self.restart(problem, rank)
        return True

    def follow_barrier(self, until_slow: bool) -> Outcome:
        """Approach the optimum from inside under a fading barrier, and then try to do without it."""
        plain, scale = replace(self.problem, barrier=0.0), self.newton.point.deviance / self.rows.facts.weight
        # From a point that is jammed against the boundary, rounding would allow no step at all.
        inside = from_constant(self.rows, plain, self.aim).point.coefficients
        start = 0.9 * self.newton.point.coefficients + 0.1 * inside
        for barrier in _BARRIERS:
            aim = Aim(1e-14 if barrier == _BARRIERS[-1] else 1e-3 * barrier, finish=False)
            self.newton = Newton(self.rows, replace(plain, barrier=barrier * scale), start, aim)
            if self.newton.run() is not Outcome.CONVERGED and barrier > 1e-6:
                return Outcome.FAILED
            start = self.newton.point.coefficients
        free = Newton(self.rows, plain, start, self.aim)
        if free.run(until_blocked=True, until_slow=until_slow) is Outcome.CONVERGED:
            self.newton = free
        return Outcome.CONVERGED

    def on_boundary(self) -> bool:
        problem, pairing = self.problem, self.problem.pairing
        if problem.barrier or not (pairing.is_bounded and pairing.family.reaches_ends):
            return bool(problem.barrier)
        ends = zip(self.newton.point.eta_range, pairing.eta_range, strict=True)
        return any(abs(eta - end) < 1e-8 * abs(problem.inner_eta - end) for eta, end in ends)

    def solution(self) -> Solution:
        newton, problem = self.newton, replace(self.problem, barrier=0.0)
        point, working, inverse = newton.point, newton.coefficients, newton.inverse
        pairing = problem.pairing
        if on_boundary := self.on_boundary():
            working = point.coefficients
            point = problem.evaluate(self.rows, working, Want.EXPECTED)
            assert point.gram
            inverse = invert_anyway(point.gram, problem.active)
        elif not pairing.escapes and self.has_drifted_off():
            raise not_converged(pairing)
        deviances = (*self.deviances, *newton.deviances)
        return Solution(
            problem,
            working,
            inverse,
            max(point.deviance, 0.0),
            point.pearson,
            self.aliased,
            self.unbounded,
            on_boundary,
            deviances,
        )
