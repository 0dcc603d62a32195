"""Average effects on what a model predicts: a sentence for one mean, and a table for several."""

from collections.abc import Iterator, Sequence
from math import isfinite

from kaiki.estimation.records import Estimates
from kaiki.inference.interpretation import ChangeKind, EstimatedComparison, VariableEffects
from kaiki.inference.intervals import IntervalEstimate
from kaiki.messages import Message
from kaiki.present.document import Bullets, Heading, Paragraph, Part, Tabular, Text, clip, sentences
from kaiki.present.explain import phrases
from kaiki.present.explain.conditional import (
    MOST_IN_A_TABLE,
    comparison_name,
    condition,
    conditional_sentences,
    conditional_tables,
)
from kaiki.present.wording.categories import category_names
from kaiki.present.wording.records import ChangeReading


def on_average(mean: ChangeReading, comparisons: Sequence[EstimatedComparison]) -> Message | None:
    """The clause that follows the coefficients of the same comparisons."""
    found = [(own.comparison, own.average.by_category[0]) for own in comparisons if own.average]
    if len(found) < len(comparisons) or not found:
        return None
    if len(found) > 1:
        return phrases.by_level(mean, found, with_limits=False)
    comparison, change = found[0]
    return phrases.result(mean, change) if comparison.kind is ChangeKind.LEVEL else _slope(mean, change)


def by_averages(model: Estimates, means: Sequence[ChangeReading], variable: VariableEffects) -> list[Message]:
    """For a variable that is told on the response's scale. Of several categories, the one that moves most."""
    if variable.moderations or variable.courses:
        return list(conditional_sentences(model, means, variable))
    averages = [(own.comparison, own.average.by_category) for own in variable.comparisons if own.average]
    if not averages:
        return [
            sentences(no_single_coefficient(variable) if variable.through else None, _no_average([variable]))
        ]
    sizes = [round(max(abs(own[place].estimate) for _, own in averages), 12) for place in range(len(means))]
    place = max(range(len(means)), key=lambda own: (sizes[own], own))
    mean, found = means[place], [(comparison, own[place]) for comparison, own in averages]
    comparison, change = found[0]
    if comparison.kind is ChangeKind.LEVEL:
        where, result = phrases.compared(model, mean, found)
        return [Message("{where}, {result}, on average over the rows.", where=where, result=result)]
    values = {"amount": phrases.amount(model, comparison), "name": clip(variable.name)}
    return [Message("Per {amount} of {name}, on average {result}.", result=_slope(mean, change), **values)]


def overall_average_parts(
    model: Estimates, means: Sequence[ChangeReading], variables: Sequence[VariableEffects]
) -> list[Part]:
    """What no one coefficient tells, because the model has several predictors or several means."""
    if not variables:
        return []
    if len(means) == 1:
        clear, weak = phrases.clear_and_weak(variables)
        items = [item for variable in clear for item in by_averages(model, means, variable)]
        tables = (table for variable in clear for table in conditional_tables(model, means[0], variable))
        return [Heading(Message("Both parts together")), Bullets([*items, *weak]), *tables]
    parts: list[Part] = [Heading(Message("The probability of each category"))]
    if told := [item for variable in variables for item in conditional_sentences(model, means, variable)]:
        parts.append(Bullets(told))
    if rows := [row for variable in variables for row in _rows(model, variable)]:
        header = ["", *(clip(name, 20) for name in category_names(model))]
        caption = Message("Average differences, in percentage points")
        parts.append(Tabular(header, rows, "<" + ">" * len(means), caption))
        example = next((by_averages(model, means, own)[0] for own in variables if own.comparisons), None)
        rest = Message("Each row adds up to 0, but for rounding. effects() gives every interval.")
        parts.append(
            Paragraph(sentences(example, rest if model.spec.has_tests else None))
            if example
            else Paragraph(rest)
        )
    if lacking := [own for own in variables if not (own.comparisons or own.moderations or own.courses)]:
        parts.append(Paragraph(_no_average(lacking)))
    return parts


def _rows(model: Estimates, variable: VariableEffects) -> Iterator[list[Text]]:
    for own in variable.comparisons:
        if own.average:
            yield [comparison_name(model, own.comparison), *_points(own.average.by_category)]
    for moderation in (own for own in variable.moderations if len(own.effects) <= MOST_IN_A_TABLE):
        for comparison, effect in zip(moderation.comparisons, moderation.effects, strict=True):
            values = {
                "label": comparison_name(model, comparison),
                "condition": condition(model, effect.settings),
            }
            changes = [own.times(comparison.size) for own in effect.by_category]
            yield [Message("{label}, where {condition}", **values), *_points(changes)]


def _slope(mean: ChangeReading, change: IntervalEstimate) -> Message:
    return Message(
        "{quantity} has a slope of {figure}", quantity=mean.quantity, figure=phrases.figure(mean, change)
    )


def no_single_coefficient(variable: VariableEffects) -> Message:
    """Why a variable has no sentence from its coefficients."""
    return Message(
        "{name} enters the model through {terms}, so no single coefficient gives a comparison for it.",
        name=clip(variable.name),
        terms=[clip(term) for term in variable.through],
    )


def _no_average(variables: Sequence[VariableEffects]) -> Message:
    return Message(
        "No average is given for {names}: there are many levels or categories, or it cannot be estimated. "
        "See effects().",
        names=[clip(variable.name) for variable in variables],
    )


def _points(changes: Sequence[IntervalEstimate]) -> list[str]:
    """With the decimals that give the row's largest two digits."""
    points = [own.times(100).estimate for own in changes]
    largest = max(map(abs, points))
    decimals = next((count for count in (1, 2, 3) if largest >= 10.0 ** (1 - count)), 4)
    return [f"{value:+z.{decimals}f}" if isfinite(value) else "NA" for value in points]
