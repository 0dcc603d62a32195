"""What `check()` returns."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from kaiki.messages import Message


class Finding(NamedTuple):
    """What one check saw. `code` is stable. If it found nothing, `title` says so and `remedy` is None."""

    code: str
    title: Message
    evidence: Message
    remedy: Message | None = None

    @property
    def line(self) -> Message:
        """The title and the evidence together."""
        return Message("{title}: {evidence}", title=self.title, evidence=self.evidence)

    @property
    def advice(self) -> Message:
        """A problem's remedy, introduced as such."""
        return Message("What to do: {remedy}", remedy=self.remedy)


class Checks(list[Finding]):
    """The problems that were found.

    `passed` has the checks that found nothing, and `measures` the numbers behind them all.
    """

    def __init__(
        self, found: Iterable[Finding], passed: Iterable[Finding], measures: Mapping[str, float], lang: str
    ) -> None:
        super().__init__(found)
        self.passed, self.measures, self.lang = list(passed), dict(measures), lang

    def __str__(self) -> str:
        return "\n\n".join(
            "\n".join(indent + message.render(self.lang) for indent, message in paragraph)
            for paragraph in self._paragraphs()
        )

    __repr__ = __str__

    def _paragraphs(self) -> list[list[tuple[str, Message]]]:
        if not self and not self.passed:
            return [[("", Message("No check applies to this fit: it leaves too little residual variation."))]]
        head = Message("Problems found: {count}", count=len(self)) if self else Message("No problems found.")
        paragraphs = [[("", head)]]
        paragraphs += [[("! ", found.title), ("  ", found.evidence), ("  ", found.advice)] for found in self]
        if self.passed:
            lines = [("- ", finding.line) for finding in self.passed]
            paragraphs.append([("", Message("Checked, with nothing to act on:")), *lines])
        return paragraphs
