"""The events that a model's coefficients rest on."""

from typing import NamedTuple

import numpy as np

from kaiki.data.sums import weighted_sum
from kaiki.design.frames import Frame
from kaiki.diagnostics.verdict import rounded
from kaiki.estimation.records import Regression
from kaiki.messages import Message

EVENTS_PER_COEFFICIENT = 5
# Below this many times the rows that its zero part needs, a two-part model has its zeros counted.
_FEW_ROWS = 4


class Events(NamedTuple):
    """A count of events, the coefficients that share them, and the sentence that says what they are."""

    total: float
    coefficients: float
    sentence: Message
    remedy: Message = Message("The estimates are unstable. Use fewer terms or more data.")

    @property
    def each(self) -> float:
        return self.total / self.coefficients

    @property
    def are_few(self) -> bool:
        return self.total + 1e-6 < EVENTS_PER_COEFFICIENT * self.coefficients

    @property
    def evidence(self) -> Message:
        numbers = {"events": round(self.total), "each": rounded(self.each), "least": EVENTS_PER_COEFFICIENT}
        return Message(self.sentence.template, **self.sentence.values, **numbers)


def may_have_few_events(regression: Regression) -> bool:
    """From the totals alone. They do not have the zeros, but at least Σy/max(y) rows are above 0."""
    if not regression.estimates.likelihood.models_zeros:
        return bool((events := scarcest_events(regression)) and events.are_few)
    totals, size = regression.rows.totals, _size(regression)
    needed = EVENTS_PER_COEFFICIENT * max(_slopes(regression, 0), _slopes(regression, 1))
    return bool(size * totals.y_mean / totals.y_range[1] < needed or size < _FEW_ROWS * needed)


def scarcest_events(regression: Regression) -> Events | None:
    """Those with the fewest to a coefficient. Only a two-part model takes a pass."""
    likelihood = regression.estimates.likelihood
    if not (likelihood.discrete or likelihood.models_events):
        return None
    if likelihood.models_categories:
        kinds = _of_categories(regression)
    else:
        kinds = _of_two_parts(regression) if likelihood.models_zeros else [_of_one_mean(regression)]
    return min(kinds, key=lambda events: events.each)


def _size(regression: Regression) -> float:
    """Weights scaled to a small sum hide no events."""
    return max(regression.rows.totals.weight, regression.rows.totals.count)


def _slopes(regression: Regression, predictor: int) -> int:
    """The coefficients of one linear predictor but its intercept; at least 1."""
    aliased = regression.solution.aliased_columns
    basis, span = regression.solution.problem.predictors.parts[predictor]
    lost = np.count_nonzero((span.start <= aliased) & (aliased < span.stop))
    return max(int(span.stop - span.start - lost - basis.layout.design.intercept), 1)


def _of_one_mean(regression: Regression) -> Events:
    spec, mean = regression.estimates.spec, regression.rows.totals.y_mean
    if spec.likelihood.models_events:
        mean = min(mean, 1 - mean)
        sentence = Message(
            "The rarer outcome has a count of {events}: {each} for each coefficient, where {least} is the "
            "least that is advisable."
        )
    else:
        sentence = Message(
            "The counts add up to {events}: {each} for each coefficient, where {least} is the least that is "
            "advisable."
        )
    events = Events(mean * _size(regression), _slopes(regression, 0), sentence)
    if spec.penalty or regression.estimates.groups or not spec.likelihood.has_jeffreys_prior:
        return events
    return events._replace(
        remedy=Message('The estimates tend to be too extreme. Use fewer terms, or method="firth".')
    )


def _of_categories(regression: Regression) -> list[Events]:
    """Ordered categories share their slopes, so the rarest has only a threshold to support."""
    model, slopes = regression.estimates, _slopes(regression, 0)
    counts, names = np.multiply(regression.rows.totals.shares, _size(regression)), model.outcomes
    assert names
    rarest = Events(
        counts.min(),
        slopes,
        Message(
            'The rarest category, "{name}", has a count of {events}: {each} for each of its coefficients, '
            "where {least} is the least that is advisable.",
            name=names[counts.argmin()],
        ),
        Message("The estimates are unstable. Merge rare categories, or use fewer terms."),
    )
    if not model.likelihood.is_ordered:
        return [rarest]
    others = Message(
        'The categories other than "{name}" have a count of {events}: {each} for each coefficient, where '
        "{least} is the least that is advisable.",
        name=names[counts.argmax()],
    )
    threshold = Message(
        'The rarest category, "{name}", has a count of {events}, where a threshold needs {least}.',
        name=names[counts.argmin()],
    )
    merge = Message(
        "Its probability is poorly estimated, though the slopes are unharmed. Merge it with a neighbour."
    )
    shared = Events(counts.sum() - counts.max(), slopes, others)
    return [shared] if shared.are_few else [shared, Events(counts.min(), 1, threshold, merge)]


def _of_two_parts(regression: Regression) -> list[Events]:
    size = _size(regression)
    zeros = regression.rows.sum(_zeros) * size / regression.rows.totals.weight
    count_part = Message(
        "The count part rests on {events} {events:row|rows} above 0: {each} for each coefficient, where "
        "{least} is the least that is advisable."
    )
    zero_part = Message(
        "The part for the zeros rests on {events} {events:row|rows}, the fewer of those at 0 and those above "
        "it: {each} for each coefficient, where {least} is the least that is advisable."
    )
    return [
        Events(size - zeros, _slopes(regression, 0), count_part),
        Events(min(zeros, size - zeros), _slopes(regression, 1), zero_part),
    ]


def _zeros(frame: Frame) -> float:
    return weighted_sum(1.0 * (frame.y == 0), frame.weight)
