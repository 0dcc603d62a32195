"""The quantiles of many series of values, found in the same few passes."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias, TypeVar

from kaiki.data.quantiles import quantiles
from kaiki.data.table import Array

Key = TypeVar("Key", bound=Hashable)
#: A function of one block's values and their repeat counts.
Question: TypeAlias = Callable[[Array, Array | None], Any]

# Each search holds up to a few megabytes of counts.
_AT_ONCE = 128


class _Unanswered(Exception):
    """Stops a search at the question that needs a new pass."""

    def __init__(self, question: Question) -> None:
        self.question = question


def joint_quantiles(
    series: Sequence[Key],
    ask: Callable[[dict[Key, Question]], Mapping[Key, Any]],
    probabilities: Sequence[float],
) -> dict[Key, Array]:
    """`ask` sums each series' question over its blocks, in one pass.

    A search is run from its start on the answers so far, which costs little, until it asks no more.
    """
    found: dict[Key, Array] = {}
    for start in range(0, len(series), _AT_ONCE):
        answers: dict[Key, list[Any]] = {key: [] for key in series[start : start + _AT_ONCE]}
        while answers:
            questions = {}
            for key, known in answers.items():
                try:
                    found[key] = quantiles(partial(_recall, iter(known)), probabilities)
                except _Unanswered as stop:
                    questions[key] = stop.question
            replies = ask(questions) if questions else {}
            answers = {key: [*answers[key], replies[key]] for key in questions}
    return found


def _recall(answers: Iterator[Any], question: Question) -> Any:
    if (answer := next(answers, None)) is None:
        raise _Unanswered(question)
    return answer
