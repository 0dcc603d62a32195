"""The clauses of a comparison: which rows are compared, and what differs between them."""

import re
from collections.abc import Sequence
from functools import reduce

from kaiki.estimation.records import Estimates
from kaiki.inference.interpretation import ChangeKind, Comparison, VariableEffects
from kaiki.inference.intervals import IntervalEstimate
from kaiki.inference.quoted import quoted_level
from kaiki.messages import Message
from kaiki.present import numerals
from kaiki.present.confidence import confidence
from kaiki.present.document import Text, clip
from kaiki.present.numerals import short, whole
from kaiki.present.wording.records import ChangeReading, ReadAs
from kaiki.present.wording.units import unit_of


def where(model: Estimates, comparison: Comparison) -> Message:
    """The rows that are compared."""
    name, size = clip(comparison.name), comparison.size
    match comparison.kind:
        case ChangeKind.LEVEL:
            levels = {"level": clip(comparison.level), "baseline": clip(comparison.baseline)}
            return Message('Where {name} is "{level}" rather than "{baseline}"', name=name, **levels)
        case ChangeKind.UNITS:
            return Message("Where {name} is {amount} higher", name=name, amount=amount(model, comparison))
        case ChangeKind.DAYS:
            return Message("Where {name} is {amount} later", name=name, amount=amount(model, comparison))
        case ChangeKind.TIMES if size == 2:
            return Message("Where {name} is twice as high", name=name)
        case ChangeKind.TIMES:
            return Message("Where {name} is {percent}% higher", name=name, percent=short(100 * (size - 1)))
        case ChangeKind.STANDARD_DEVIATION:
            unit = unit_of(model, comparison.name)
            sd = measured(short(size), unit and unit.many)
            return Message("Where {name} is one standard deviation ({sd}) higher", name=name, sd=sd)


def amount(model: Estimates, comparison: Comparison) -> Text:
    """So many days, or so much in the column's own unit."""
    size = comparison.size
    count = whole(size) if size >= 1 else short(size)
    if comparison.kind is ChangeKind.DAYS:
        return Message("1 day") if size == 1 else Message("{count} {count:day|days}", count=count)
    if unit := unit_of(model, comparison.name):
        return measured(count, unit.one if size == 1 else unit.many)
    return Message("1 unit") if size == 1 else Message("{count} {count:unit|units}", count=count)


def separated(number: str) -> str:
    """A number with its thousands marked."""
    return re.sub(r"^([-+]?)(\d{4,})", lambda found: f"{found[1]}{int(found[2]):,}", number)


def measured(number: str, unit: Text | None) -> Text:
    """A number with its unit, if it has one."""
    if isinstance(unit, Message):
        return Message("{size} {unit}", size=separated(number), unit=unit)
    return separated(number) + (" " * (unit != "%") + unit if unit else "")


def listed(items: Sequence[Text]) -> Text:
    """Clauses in a row."""
    first = reduce(lambda a, b: Message("{clause}, {next}", clause=a, next=b), items[:-1] or items)
    return Message("{clause} and {last}", clause=first, last=items[-1]) if items[1:] else first


def result(reading: ChangeReading, change: IntervalEstimate) -> Message:
    """What differs, with its interval."""
    scaled = change.times(reading.factor)
    if reading.form is not ReadAs.DIFFERENCE or scaled.is_open:
        return changes_by(reading, figure(reading, change))
    size, *limits = magnitude(reading, change)
    values = {"quantity": reading.quantity, "amount": measured(size, reading.unit)}
    if scaled.estimate < 0:
        return with_interval(Message("{quantity} is {amount} lower", **values), *limits)
    return with_interval(Message("{quantity} is {amount} higher", **values), *limits)


def by_level(
    reading: ChangeReading, changes: Sequence[tuple[Comparison, IntervalEstimate]], with_limits: bool = True
) -> Message:
    """What differs at each of a factor's levels."""
    items = [
        Message('{figure} for "{level}"', figure=figure(reading, change, with_limits), level=clip(own.level))
        for own, change in changes
    ]
    return changes_by(reading, listed(items))


def compared(
    model: Estimates, reading: ChangeReading, changes: Sequence[tuple[Comparison, IntervalEstimate]]
) -> tuple[Message, Message]:
    """The rows that are compared and what differs, for one comparison or for several with one baseline."""
    first, change = changes[0]
    if len(changes) == 1:
        return where(model, first), result(reading, change)
    values = {"name": clip(first.name), "baseline": clip(first.baseline)}
    return Message('Compared with rows where {name} is "{baseline}"', **values), by_level(reading, changes)


def clear_and_weak(variables: Sequence[VariableEffects]) -> tuple[list[VariableEffects], list[Message]]:
    """Those that get sentences of their own, and one sentence for the rest if they are several."""
    weak = [own for own in variables if own.is_weak and not (own.moderations or own.courses)]
    if len(weak) < 2:
        return list(variables), []
    return [own for own in variables if all(own is not other for other in weak)], [no_clear_difference(weak)]


def no_clear_difference(variables: Sequence[VariableEffects]) -> Message:
    """The one sentence for weak variables."""
    return Message(
        "No clear difference goes with {names} (p > {alpha}), which does not show that there is none.",
        alpha=1 - quoted_level(),
        names=[clip(own.name) for own in variables],
    )


def magnitude(reading: ChangeReading, change: IntervalEstimate) -> list[str]:
    """The size of a difference and its limits, for a sentence that gives the direction in words."""
    return numerals.with_limits(change.times(reading.factor if change.estimate >= 0 else -reading.factor))


def figure(reading: ChangeReading, change: IntervalEstimate, with_limits: bool = True) -> Text:
    """A signed difference, or a ratio."""
    change = change.times(reading.factor)
    if reading.form is ReadAs.DIFFERENCE:
        size, *limits = numerals.with_limits(change)
        text = measured(size if size.startswith("-") or size == "0" else f"+{size}", reading.unit)
    else:
        size, *limits = numerals.with_limits(change.exp(), null=1)
        text = Message("{ratio}", ratio=separated(size))
    return with_interval(text, *limits) if with_limits and limits[0] != "NA" else text


def changes_by(reading: ChangeReading, figures: Text) -> Message:
    """The clause that holds one or more of `figure`."""
    if reading.form is ReadAs.DIFFERENCE:
        return Message("{quantity} differs by {figures}", quantity=reading.quantity, figures=figures)
    if reading.form is ReadAs.ODDS:
        return Message("{odds} are multiplied by {figures}", odds=reading.quantity, figures=figures)
    return Message("{quantity} is multiplied by {figures}", quantity=reading.quantity, figures=figures)


def with_interval(result: Text, low: str, high: str) -> Message:
    """Unless there is none."""
    if low == "NA":
        return result if isinstance(result, Message) else Message("{size}", size=result)
    return Message(
        "{result} ({level}% CI {low} to {high})",
        result=result,
        level=confidence(),
        low=separated(low),
        high=separated(high),
    )
