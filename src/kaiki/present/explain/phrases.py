"""The clauses of a comparison: which rows are compared, and what differs between them."""

from kaiki.inference.interpretation import ChangeKind, Comparison, IntervalEstimate
from kaiki.messages import Message
from kaiki.present import numerals
from kaiki.present.document import clip
from kaiki.present.numerals import short, whole
from kaiki.present.wording.records import ChangeReading, ReadAs


def where(comparison: Comparison) -> Message:
    """The rows that are compared."""
    name, size = clip(comparison.name), comparison.size
    match comparison.kind:
        case ChangeKind.LEVEL:
            levels = {"level": clip(comparison.level), "baseline": clip(comparison.baseline)}
            return Message('Where {name} is "{level}" rather than "{baseline}"', name=name, **levels)
        case ChangeKind.UNITS:
            return Message("Where {name} is {amount} higher", name=name, amount=amount(size, comparison.kind))
        case ChangeKind.DAYS:
            return Message("Where {name} is {amount} later", name=name, amount=amount(size, comparison.kind))
        case ChangeKind.TIMES if size == 2:
            return Message("Where {name} is twice as high", name=name)
        case ChangeKind.TIMES:
            return Message("Where {name} is {percent}% higher", name=name, percent=short(100 * (size - 1)))
        case ChangeKind.STANDARD_DEVIATION:
            return Message("Where {name} is one standard deviation ({sd}) higher", name=name, sd=short(size))


def amount(size: float, kind: ChangeKind) -> Message:
    """So many days or units."""
    count = whole(size) if size >= 1 else short(size)
    if kind is ChangeKind.DAYS:
        return Message("1 day") if size == 1 else Message("{count} {count:day|days}", count=count)
    return Message("1 unit") if size == 1 else Message("{count} {count:unit|units}", count=count)


def result(reading: ChangeReading, change: IntervalEstimate) -> Message:
    """What differs, with its interval."""
    change = change.times(reading.factor)
    if reading.form is ReadAs.DIFFERENCE:
        return _difference(reading, change)
    ratio, low, high = numerals.with_limits(change.exp(), null=1)
    multiplied = (
        Message("{odds} are multiplied by {ratio}", odds=reading.quantity, ratio=ratio)
        if reading.form is ReadAs.ODDS
        else Message("{quantity} is multiplied by {ratio}", quantity=reading.quantity, ratio=ratio)
    )
    return with_interval(multiplied, low, high)


def with_interval(result: Message, low: str, high: str) -> Message:
    """Unless there is none."""
    if low == "NA":
        return result
    return Message("{result} (95% CI {low} to {high})", result=result, low=low, high=high)


def _difference(reading: ChangeReading, change: IntervalEstimate) -> Message:
    estimate, low, high = numerals.with_limits(change)
    size, unit = estimate.removeprefix("-"), reading.unit
    amount = Message("{size} {unit}", size=size, unit=unit) if unit else Message("{size}", size=size)
    if change.estimate < 0:
        result = Message("{quantity} is {amount} lower", quantity=reading.quantity, amount=amount)
    else:
        result = Message("{quantity} is {amount} higher", quantity=reading.quantity, amount=amount)
    if low == "NA":
        return result
    # The limits are signed, so the estimate that they surround is given with its sign too.
    values = {"result": result, "difference": estimate, "low": low, "high": high}
    return Message("{result} (difference {difference}, 95% CI {low} to {high})", **values)
