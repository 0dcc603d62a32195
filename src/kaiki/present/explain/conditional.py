"""Interactions and curves in words: the effect under each condition, and where a mean rises and falls."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from math import floor, isfinite, log10

import numpy as np

from kaiki.estimation.records import Estimates
from kaiki.inference.conditional_effects import ConditionalEffect, Course, Setting, Stretch
from kaiki.inference.equation_reading import simple_slopes, vertex
from kaiki.inference.interpretation import ChangeKind, Comparison, Moderation, VariableEffects
from kaiki.inference.intervals import IntervalEstimate
from kaiki.inference.quoted import quoted_level
from kaiki.messages import Message
from kaiki.present.document import Tabular, Text, clip, sentences
from kaiki.present.explain import phrases
from kaiki.present.numerals import p_clause, short
from kaiki.present.wording.records import ChangeReading, PredictorWords
from kaiki.present.wording.units import unit_of

_MOST_IN_A_SENTENCE = 6
MOST_IN_A_TABLE = 48


def conditional_sentences(
    model: Estimates, means: Sequence[ChangeReading], variable: VariableEffects
) -> Iterator[Message]:
    """One for each mean's course, and one for each interaction."""
    moderated = [_moderated(model, means, variable.name, own) for own in variable.moderations]
    for mean, own in groupby(variable.courses, key=lambda course: course.mean):
        told = [_course(model, means[mean], variable.name, course) for course in own]
        # A course over all the rows must not be quoted apart from the interaction that it averages over.
        while moderated and not variable.courses[0].settings:
            told.append(moderated.pop(0))
        yield sentences(*told)
    yield from moderated


def conditional_tables(model: Estimates, mean: ChangeReading, variable: VariableEffects) -> Iterator[Tabular]:
    """The effects that are too many for a sentence."""
    for own in variable.moderations:
        if _MOST_IN_A_SENTENCE < len(own.effects) <= MOST_IN_A_TABLE:
            rows = [
                [comparison_name(model, c), condition(model, e.settings), _figure(mean, _change(c, e, 0))]
                for c, e in zip(own.comparisons, own.effects, strict=True)
            ]
            header = [Message("Comparison"), Message("Condition"), Message("Difference or slope")]
            yield Tabular(header, rows, "<<>", Message("Differences in {quantity}", quantity=mean.quantity))


def from_coefficients(model: Estimates, predictor: PredictorWords, column: str) -> Message | None:
    """What can be told of an interaction or a square with no rows."""
    reading = predictor.reading
    if effects := simple_slopes(model, predictor.at, column):
        kind = ChangeKind.DAYS if model.design.kinds[column] == "date" else ChangeKind.UNITS
        items = [
            _under(model, reading, own.settings, own.by_category[0]) for own in effects[:MOST_IN_A_TABLE]
        ]
        result = phrases.changes_by(reading, phrases.listed(items))
        return Message(
            "{where}, {result}.", where=phrases.where(model, Comparison(column, kind)), result=result
        )
    if not (turn := vertex(model, predictor.at, column)):
        return None
    low, high = (model.ranges.limits if model.ranges else {}).get(column, (-np.inf, np.inf))
    values = {
        "quantity": reading.quantity,
        "name": clip(column),
        "value": _position(model, column, float(short(turn.at))),
    }
    return sentences(
        Message("The curve of {quantity} is lowest where {name} is {value}.", **values)
        if turn.is_lowest == (reading.factor > 0)
        else Message("The curve of {quantity} is highest where {name} is {value}.", **values),
        None if low < turn.at < high else Message("That is outside the data, within which it does not turn."),
    )


def comparison_name(model: Estimates, comparison: Comparison) -> Message:
    """For a row of a table."""
    if comparison.kind is ChangeKind.LEVEL:
        pair = {"category": clip(comparison.level, 40), "baseline": clip(comparison.baseline, 40)}
        change = Message('"{category}" against "{baseline}"', **pair)
    else:
        change = Message("slope per {amount}", amount=phrases.amount(model, comparison))
    return Message("{label}: {value}", label=clip(comparison.name, 40), value=change)


def condition(model: Estimates, settings: Sequence[Setting]) -> Text:
    """The moderators' values."""
    return phrases.listed(
        [
            Message('{name} is "{level}"', name=clip(column), level=clip(value))
            if isinstance(value, str)
            else Message("{name} is {value}", name=clip(column), value=_position(model, column, value))
            for column, value in settings
        ]
    )


def _position(model: Estimates, column: str, value: float, span: float = 0.0) -> Text:
    """A value of a column, to a thousandth of the `span` that it lies in."""
    if model.design.kinds.get(column) == "date":
        return str(np.datetime64(round(value), "D"))
    text = short(round(value, 2 - floor(log10(span))), 10) if span else short(value, 6)
    unit = unit_of(model, column)
    is_like_a_year = 1000 <= value < 3000 and not (unit and unit.value != Message("years"))
    return text if is_like_a_year else phrases.measured(text, unit and unit.value)


def _change(comparison: Comparison, effect: ConditionalEffect, mean: int) -> IntervalEstimate:
    return effect.by_category[mean].times(comparison.size)


def _figure(mean: ChangeReading, change: IntervalEstimate) -> Text:
    return phrases.figure(mean, change) if isfinite(change.estimate) else Message("an unknown amount")


def _under(
    model: Estimates, mean: ChangeReading, settings: Sequence[Setting], change: IntervalEstimate
) -> Message:
    return Message(
        "{figure} where {condition}", figure=_figure(mean, change), condition=condition(model, settings)
    )


def _moderated(model: Estimates, means: Sequence[ChangeReading], name: str, own: Moderation) -> Message:
    pairs = list(zip(own.comparisons, own.effects, strict=True))
    known = [pair for pair in pairs if isfinite(pair[1].by_category[0].estimate)]
    names = {"name": clip(name), "others": [clip(other) for other in own.moderators]}
    if not known:
        return Message(
            "The comparison for {name} varies with {others}. It has too many cases to tell here, "
            "or cannot be "
            "estimated. See effects() with by= or at=.",
            **names,
        )
    # Of several categories, the one whose probability shows the interaction best.
    mean = int(
        np.ptp([[c.estimate for c in effect.by_category] for _, effect in known], axis=0).round(12).argmax()
    )
    mean = len(means) - 1 if model.likelihood.is_ordered or len(means) == 2 else mean
    said = []
    if len(pairs) > _MOST_IN_A_SENTENCE:
        said.append(
            Message(
                "Of {count} comparisons for {name} by {others}, these are the two ends.",
                count=len(pairs),
                **names,
            )
        )
        known.sort(key=lambda pair: pair[1].by_category[mean].estimate)
        pairs = [known[0], known[-1]]
    for comparison, alike in groupby(pairs, key=lambda pair: pair[0]):
        items = phrases.listed(
            [_under(model, means[mean], e.settings, _change(c, e, mean)) for c, e in alike]
        )
        said.append(_comparison(model, means[mean], comparison, items))
    return sentences(*said, _certainty(own))


def _comparison(model: Estimates, mean: ChangeReading, comparison: Comparison, figures: Text) -> Message:
    if comparison.kind is ChangeKind.LEVEL:
        result = phrases.changes_by(mean, figures)
        return Message("{where}, {result}.", where=phrases.where(model, comparison), result=result)
    return Message(
        "Per {amount} of {name}, {quantity} has a slope of {figures}.",
        amount=phrases.amount(model, comparison),
        name=clip(comparison.name),
        quantity=mean.quantity,
        figures=figures,
    )


def _certainty(own: Moderation) -> Message | None:
    values = {"term": clip(own.term), "p": p_clause(own.p)}
    if own.p < 1 - quoted_level():
        return Message("The interaction {term} is significant ({p}).", **values)
    return Message("The interaction {term} may be chance ({p}).", **values) if isfinite(own.p) else None


def _course(model: Estimates, mean: ChangeReading, column: str, course: Course) -> Message:
    stretches, name = course.stretches, clip(column)
    span = stretches[-1].stop - stretches[0].start
    steps = phrases.listed([_stretch(model, mean, column, own, span) for own in stretches])
    values = {"name": name, "quantity": mean.quantity, "steps": steps}
    told = Message("Along {name}, {quantity} {steps}.", **values)
    if course.settings:
        within = condition(model, course.settings)
        told = Message("Where {condition}, along {name}, {quantity} {steps}.", condition=within, **values)
    if len(course.turns) >= len(stretches):
        return sentences(told, Message("It goes on turning beyond that. See plot()."))
    if len(course.turns) != 1 or not isfinite(stretches[0].change.estimate):
        return told
    turn = {"name": name, "value": _position(model, column, course.turns[0], span)}
    if any(own.change.is_open for own in stretches):
        return sentences(
            told, Message("The curve turns where {name} is {value}, but that may be chance.", **turn)
        )
    if stretches[0].change.estimate < 0:
        return sentences(told, Message("Its lowest point is where {name} is {value}.", **turn))
    return sentences(told, Message("Its highest point is where {name} is {value}.", **turn))


def _stretch(model: Estimates, mean: ChangeReading, column: str, stretch: Stretch, span: float) -> Message:
    change = stretch.change
    ends = {
        "start": _position(model, column, stretch.start, span),
        "stop": _position(model, column, stretch.stop, span),
    }
    if change.is_open or not isfinite(change.estimate):
        return Message("changes by {figure} from {start} to {stop}", figure=_figure(mean, change), **ends)
    size, *limits = phrases.magnitude(mean, change)
    figure = phrases.with_interval(phrases.measured(size, mean.unit), *limits)
    if change.estimate < 0:
        return Message("falls by {figure} from {start} to {stop}", figure=figure, **ends)
    return Message("rises by {figure} from {start} to {stop}", figure=figure, **ends)
