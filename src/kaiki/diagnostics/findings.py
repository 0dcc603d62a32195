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
        for _, title, evidence, remedy in self:
            advice = Message("What to do: {remedy}", remedy=remedy)
            paragraphs.append([("! ", title), ("  ", evidence), ("  ", advice)])
        if self.passed:
            lines = [Message("{title}: {evidence}", title=f.title, evidence=f.evidence) for f in self.passed]
            paragraphs.append(
                [("", Message("Checked, with nothing to act on:")), *(("- ", m) for m in lines)]
            )
        return paragraphs
