"""How a table writes its numbers: their decimals, p-values and stars."""

from collections.abc import Mapping, Sequence
from math import isnan
from numbers import Integral, Real
from typing import TypeAlias

from kaiki.errors import KaikiError
from kaiki.present import numerals
from kaiki.present.model_table.figures import figure

Stars: TypeAlias = bool | Sequence[float] | Mapping[str, float]

_USUAL_BOUNDS = 0.05, 0.01, 0.001
_MOST_DECIMALS = 15
_LONGEST_MARK = 5


class NumberStyle:
    """`digits` are the decimals of estimates, errors and limits. Without them, each layout has its own."""

    def __init__(self, stars: Stars, digits: int | None) -> None:
        is_whole = isinstance(digits, Integral) and not isinstance(digits, bool)
        if digits is not None and not (is_whole and 0 <= digits <= _MOST_DECIMALS):
            raise KaikiError("digits= takes a number of decimals from 0 to {most}.", most=_MOST_DECIMALS)
        self._digits, self._marks = digits, _marks(stars)
        #: What the marks mean, or nothing.
        self.key = ", ".join(f"{mark} p < {bound:g}" for mark, bound in self._marks.items())

    def written(self, values: Sequence[float], usual: Sequence[str]) -> Sequence[str]:
        """The values with the decimals that were asked for, or else the `usual` texts."""
        return usual if self._digits is None else [numerals.fixed(value, self._digits) for value in values]

    def mark(self, p: float) -> str:
        """Padded, so that the digits before it line up in plain text."""
        earned = [mark for mark, bound in self._marks.items() if p < bound]
        return (earned[-1] if earned else "").ljust(self.mark_width)

    @property
    def mark_width(self) -> int:
        return max(map(len, self._marks), default=0)

    def p_value(self, p: float) -> str:
        """Three decimals as in a journal, which never prints 0.000 or 1.000."""
        if isnan(p):
            return ""
        text = "<0.001" if p < 0.001 else ">0.999" if p > 0.999 else numerals.fixed(p, 3)
        return figure(p, text, self.mark(p))


def _marks(stars: object) -> dict[str, float]:
    """Each mark's bound, the loosest first."""
    if isinstance(stars, bool):
        stars = _USUAL_BOUNDS if stars else ()
    if isinstance(stars, Sequence) and all(isinstance(bound, Real) for bound in stars):
        stars = {"*" * count: bound for count, bound in enumerate(sorted(set(stars), reverse=True), 1)}
    if not isinstance(stars, Mapping) or not all(map(_is_mark, stars, stars.values())):
        raise KaikiError(
            "stars= takes True, False, up to five p-values such as [0.1, 0.05, 0.01], "
            "or a dict from short marks to p-values."
        )
    return {mark: float(stars[mark]) for mark in sorted(stars, key=stars.__getitem__, reverse=True)}


def _is_mark(mark: object, bound: object) -> bool:
    is_short = isinstance(mark, str) and mark.isprintable() and 0 < len(mark) <= _LONGEST_MARK
    return is_short and isinstance(bound, Real) and 0 < float(bound) < 1
