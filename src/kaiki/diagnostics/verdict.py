"""What a check returns, and how it quotes its numbers."""

from typing import NamedTuple

from kaiki.messages import Message

#: A fit gets up to eight tests, and a correct model should pass them all about 97 times in 100.
ALPHA = 0.005


class Verdict(NamedTuple):
    """A check's result. Only a problem has a remedy."""

    evidence: Message
    remedy: Message | None
    measures: dict[str, float]

    @classmethod
    def tested(
        cls, evidence: Message, remedy: Message | None, measures: dict[str, float], p: float
    ) -> "Verdict":
        """The verdict of a check with a test. If it found nothing, the evidence ends by saying why."""
        if remedy:
            return cls(evidence, remedy, measures)
        if p < ALPHA:
            reason = Message("That is too small to matter.")
        elif p < 0.05:
            reason = Message(
                "That may be chance: among so many checks, a finding needs p < {alpha}.", alpha=ALPHA
            )
        else:
            reason = Message("That is no more than chance gives.")
        return cls(Message("{sentence} {next}", sentence=evidence, next=reason), None, measures)


def rounded(number: float, digits: int = 3) -> float:
    """A number with no more significant digits than a sentence needs."""
    return float(f"{number:.{digits}g}")


def p_text(p: float, tests: int = 1) -> Message | str:
    """A p-value as a paper gives it. It has been multiplied by the number of `tests`."""
    text = "p < 0.001" if p < 0.001 else "p > 0.999" if p > 0.999 else f"p = {p:.3f}"
    return Message("{p}, adjusted for {count} tests", p=text, count=tests) if tests > 1 else text
