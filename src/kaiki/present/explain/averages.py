"""Average effects on what a model predicts: a sentence for one mean, and a table for several."""

from collections.abc import Iterator, Sequence

from kaiki.estimation.records import Estimates
from kaiki.inference.interpretation import (
    AverageEffect,
    ChangeKind,
    Comparison,
    IntervalEstimate,
    VariableEffects,
)
from kaiki.messages import Message
from kaiki.present import numerals
from kaiki.present.document import Bullets, Heading, Paragraph, Part, Tabular, Text, clip, sentences
from kaiki.present.explain.phrases import amount, result, where, with_interval
from kaiki.present.wording.categories import category_names
from kaiki.present.wording.records import ChangeReading


def on_average(mean: ChangeReading, name: str, comparison: Comparison, average: AverageEffect) -> Message:
    """The sentence that follows one on the same comparison."""
    (change,) = average.by_category
    return _following(mean, name, comparison, average.per, change)


def by_averages(mean: ChangeReading, variable: VariableEffects) -> Iterator[Message]:
    """For a variable that has only average effects to show."""
    found = [
        _alone(mean, clip(variable.name), own.comparison, own.average, 0)
        for own in variable.comparisons
        if own.average
    ]
    if not variable.through:
        yield from found or [_no_average([variable])]
        return
    first, *others = found or [
        Message("No average is given here, as it has many levels or cannot be estimated. See effects().")
    ]
    yield sentences(_no_single_coefficient(variable), first)
    yield from others


def overall_average_parts(
    model: Estimates, means: Sequence[ChangeReading], variables: Sequence[VariableEffects]
) -> list[Part]:
    """What no one coefficient tells, because the model has several predictors or several means."""
    if not variables:
        return []
    if len(means) == 1:
        items = [item for variable in variables for item in by_averages(means[0], variable)]
        return [Heading(Message("Both parts together")), Bullets(items)]
    remarks = [_no_single_coefficient(variable) for variable in variables if variable.through]
    parts: list[Part] = [Heading(Message("The probability of each category"))]
    if remarks:
        parts.append(Bullets(remarks))
    found = [(own.comparison, own.average) for v in variables for own in v.comparisons if own.average]
    if found:
        header = ["", *(clip(name, 20) for name in category_names(model))]
        points = [_points(average) for _, average in found]
        rows = [[_row_name(comparison), *own] for (comparison, _), own in zip(found, points, strict=True)]
        caption = Message("Average differences, in percentage points")
        parts.append(Tabular(header, rows, "<" + ">" * len(means), caption))
        comparison, average = found[0]
        largest = max(range(len(means)), key=lambda place: (abs(float(points[0][place])), place))
        example = _alone(means[largest], clip(comparison.name), comparison, average, largest)
        rest = Message("Each row adds up to 0, but for rounding. effects() gives every interval.")
        parts.append(Paragraph(sentences(example, rest)))
    if lacking := [variable for variable in variables if not variable.comparisons]:
        parts.append(Paragraph(_no_average(lacking)))
    return parts


def _no_single_coefficient(variable: VariableEffects) -> Message:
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


def _alone(
    mean: ChangeReading, name: str, comparison: Comparison, average: AverageEffect, category: int
) -> Message:
    change = average.by_category[category]
    if comparison.kind is not ChangeKind.LEVEL:
        return _following(mean, name, comparison, average.per, change)
    return Message(
        "{where}, {result}, on average over the rows.", where=where(comparison), result=result(mean, change)
    )


def _following(
    mean: ChangeReading, name: str, comparison: Comparison, per: float, change: IntervalEstimate
) -> Message:
    if comparison.kind is ChangeKind.LEVEL:
        return Message("Averaged over the rows, {result}.", result=result(mean, change))
    slope, low, high = numerals.with_limits(change.times(mean.factor))
    slope = slope if slope.startswith("-") else f"+{slope}"
    clause = Message(
        "{mean} has a slope of {slope} per {amount} of {name}",
        mean=mean.quantity,
        slope=Message("{size} {unit}", size=slope, unit=mean.unit) if mean.unit else slope,
        amount=amount(per, comparison.kind),
        name=name,
    )
    return Message("Averaged over the rows, {result}.", result=with_interval(clause, low, high))


def _row_name(comparison: Comparison) -> Text:
    name = clip(comparison.name, 40)
    if comparison.kind is ChangeKind.LEVEL:
        pair = {"category": clip(comparison.level, 40), "baseline": clip(comparison.baseline, 40)}
        change = Message('"{category}" against "{baseline}"', **pair)
    else:
        change = Message("slope per {amount}", amount=amount(comparison.size, comparison.kind))
    return Message("{label}: {value}", label=name, value=change)


def _points(average: AverageEffect) -> list[str]:
    """With the decimals that give the row's largest two digits."""
    points = [own.times(100).estimate for own in average.by_category]
    largest = max(map(abs, points))
    decimals = next((count for count in (1, 2, 3) if largest >= 10.0 ** (1 - count)), 4)
    return [f"{value:+z.{decimals}f}" for value in points]
