"""Stepwise selection among a model's own terms."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from kaiki.design.design import Design, code_terms
from kaiki.errors import KaikiError
from kaiki.estimation.estimate import estimate
from kaiki.estimation.failure import NoOptimum
from kaiki.estimation.records import Regression
from kaiki.estimation.shrinkage.elastic_net import no_tests
from kaiki.estimation.spec import Spec
from kaiki.messages import Message
from kaiki.notes import Note

#: Each step fits a model for each term.
MAX_STEPPED_TERMS = 200
_GAIN = 1e-7


class Step(NamedTuple):
    """The place of a term that was dropped or restored, and the criterion afterwards."""

    term: int
    is_dropped: bool
    value: float


class _Rewritten(Spec):
    """A submodel that is coded as its own formula would be.

    With no intercept, for one, the next factor gets every level once the first has gone.
    """

    def narrowed(self, designs: Sequence[Design]) -> Sequence[Design]:
        first, *sides = super().narrowed(designs)
        terms = code_terms([term.variables for term in first.terms], first.variables, first.intercept)
        return [replace(first, terms=terms), *sides]


def stepwise(regression: Regression, criterion: str) -> tuple[frozenset[int], list[Note]]:
    """The terms that end up left out, and notes that list the steps."""
    _check(regression, criterion)
    omitted, start, steps = _search(regression, criterion)
    return omitted, list(_notes(regression, criterion.upper(), start, steps))


def reselected(regression: Regression, criteria: Sequence[str]) -> Regression:
    """The submodel that is left after a selection by each criterion in turn."""
    for criterion in criteria:
        _check(regression, criterion)
        spec = _Rewritten(**vars(regression.estimates.spec))
        regression = estimate(spec.without(_search(regression, criterion)[0]), regression.rows)
    return regression


def _search(regression: Regression, criterion: str) -> tuple[frozenset[int], float, list[Step]]:
    """The terms that it leaves out, the criterion at the start, and the steps.

    Each drops or restores the term that lowers the criterion most. A term stays while another contains it.
    """
    model, rows = regression.estimates, regression.rows
    spec = _Rewritten(**vars(replace(model.spec, vcov="model", method=model.spec.method and "ml")))
    terms = {k: set(own.variables) for k, own in enumerate(rows.recipe.design.terms) if k not in spec.omitted}
    within = {place: {k for k, other in terms.items() if other < own} for place, own in terms.items()}

    @cache
    def judged(omitted: frozenset[int]) -> tuple[float, float]:
        try:
            own = estimate(spec.without(omitted), rows).estimates
        except NoOptimum:
            return np.inf, np.nan
        return getattr(own, criterion), own.rank

    def moves(omitted: frozenset[int]) -> Iterator[Step]:
        needed = {k for place, inner in within.items() if place not in omitted for k in inner}
        for place, inner in within.items():
            if omitted.isdisjoint(inner) if place in omitted else place not in needed:
                yield Step(place, place not in omitted, judged(omitted ^ {place})[0])

    omitted, steps, seen = frozenset[int](), list[Step](), set[frozenset[int]]()
    while options := [own for own in moves(omitted) if omitted ^ {own.term} not in seen]:
        value, rank = judged(omitted)
        # A term that adds nothing, since others span its columns, goes first.
        ties = [own for own in options if own.is_dropped and abs(own.value - value) < _GAIN]
        idle = [own for own in ties if judged(omitted | {own.term})[1] == rank]
        best = idle[-1] if idle else min(options, key=lambda own: own.value)
        if not (idle or best.value < value - _GAIN):
            break
        seen.add(omitted)
        omitted, steps = omitted ^ {best.term}, [*steps, best]
    return omitted, judged(frozenset())[0], steps


def _check(regression: Regression, criterion: str) -> None:
    model = regression.estimates
    if criterion not in ("aic", "bic"):
        raise KaikiError('criterion= must be "aic" or "bic", not "{value}".', value=criterion)
    if not model.spec.has_tests:
        raise no_tests()
    if model.spec.penalty or not np.isfinite(model.aic):
        raise KaikiError(
            "step() compares maximized likelihoods, and this model has no finite one, as with a quasi "
            "family, Firth's method or an exact fit."
        )
    if len(model.design.terms) > MAX_STEPPED_TERMS:
        raise KaikiError(
            'step() takes up to {limit} terms. For more, use penalty="lasso".', limit=MAX_STEPPED_TERMS
        )


def _notes(regression: Regression, criterion: str, start: float, steps: list[Step]) -> Iterator[Note]:
    design = regression.estimates.design
    message = Message(
        "The terms were selected by {criterion}, from {value} with all of them, "
        "in {count} {count:step|steps}. "
        "The same data chose them, so the p-values are optimistic and the intervals too narrow.",
        criterion=criterion,
        value=round(start, 2),
        count=len(steps),
    )
    yield Note("selected", message)
    for number, (place, is_dropped, value) in enumerate(steps, 1):
        term = design.term_label(design.terms[place])
        facts = {"number": number, "term": term, "criterion": criterion, "value": round(value, 2)}
        if is_dropped:
            yield Note("step", Message("Step {number} dropped {term}: {criterion} {value}.", **facts))
        else:
            yield Note("step", Message("Step {number} restored {term}: {criterion} {value}.", **facts))
