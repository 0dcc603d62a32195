"""Which of a response's two values is the event, going by their words."""

import re

from kaiki.formula.names import fold

AFFIRMATIVE = frozenset(
    {"1", "y", "t", "yes", "true", "pass", "passed", "success", "case", "positive", "present", "event"}
    | {"はい", "あり", "有り", "有", "合格", "合", "陽性", "成功", "該当", "発症", "○", "〇", "◯"}
)
_NEGATION = re.compile(
    r"(?<![a-z])(?:no|not|non|none|never|without|cannot|negative|absent|false)(?![a-z])|n['’]t"
    r"|非(?!常)|未(?![満来])|[不無否]|陰性|いいえ|なし|(?<![少危])な(?:い|かった)|ません|ず$"
)
# These negate only where the other value is the same without them: "inactive", but not "infant".
_AFFIXES = ("un", "in", "im", "il", "ir", "dis", "non", "not", "no", "ab", "a")


def first_is_event(first: str, second: str) -> bool:
    """Whether the words make the first value the event: the other is negated, or it alone is affirmative."""
    first, second = fold(first), fold(second)
    if (first in AFFIRMATIVE) != (second in AFFIRMATIVE):
        return first in AFFIRMATIVE
    return _negations(first, second) < _negations(second, first)


def _negations(value: str, other: str) -> int:
    letters, others = (re.sub(r"[\W\d_]", "", text) for text in (value, other))
    # A stem of a few letters is no word: "a" does not negate "b" in "ab".
    affixed = len(others) > 2 and any(
        letters == others[:place] + affix + others[place:]
        for affix in _AFFIXES
        if len(letters) == len(others) + len(affix)
        for place in range(len(others) - 2)
    )
    return len(_NEGATION.findall(value)) + affixed
