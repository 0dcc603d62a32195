"""How the level and the kind of intervals are written."""

from kaiki.inference.quoted import quoted_level
from kaiki.messages import Message
from kaiki.present import numerals

PENALIZED_TESTS = Message(
    "The coefficients' tests and intervals come from the penalized likelihood, as those of anova() and "
    'tidy(ci="profile") do. Near separation they are more reliable than Wald\'s, which the summary has.'
)


def percent(share: float) -> str:
    """A confidence or significance level."""
    return numerals.short(100 * share, 6)


def confidence() -> str:
    """The percentage of the intervals in sentences and plots."""
    return percent(quoted_level())


def interval_heading(level: float) -> Message:
    return Message("{percent}% CI", percent=percent(level))
