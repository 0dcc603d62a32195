"""Confidence and significance levels as they are written."""

from kaiki.inference.quoted import quoted_level
from kaiki.messages import Message
from kaiki.present import numerals


def percent(share: float) -> str:
    """A confidence or significance level."""
    return numerals.short(100 * share, 6)


def confidence() -> str:
    """The percentage of the intervals in sentences and plots."""
    return percent(quoted_level())


def interval_heading(level: float) -> Message:
    return Message("{percent}% CI", percent=percent(level))
