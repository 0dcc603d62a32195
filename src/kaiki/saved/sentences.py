"""A note's message as a code and values, so that its wording and its translations can change.

sentences.json has the present English of every sentence that a saved note may hold.
"""

import json
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from numbers import Real
from typing import Any

from kaiki.messages import LONGEST_LIST, Message
from kaiki.saved.schema import SentenceRecord


@cache
def templates() -> dict[str, str]:
    """By code. A code keeps its meaning and its slots for good."""
    found: dict[str, str] = json.loads((files("kaiki.saved") / "sentences.json").read_bytes())
    return found


@cache
def _codes() -> dict[str, str]:
    return {template: code for code, template in templates().items()}


def sentence_record(message: Message, plain: Callable[[Any], Any]) -> SentenceRecord:
    """`plain` turns a number into JSON's."""

    def record(value: object) -> Any:
        if isinstance(value, Message):
            return sentence_record(value, plain)
        if isinstance(value, list | tuple):
            # Only the first few items are ever shown, with the count of the rest.
            return [record(item) if place < LONGEST_LIST else 0 for place, item in enumerate(value)]
        return plain(value) if isinstance(value, Real) else str(value)

    if message.template not in _codes():
        return {"sentence": "text", "values": {"text": message.render()}}
    return {
        "sentence": _codes()[message.template],
        "values": {k: record(v) for k, v in message.values.items()},
    }


def message_of(record: SentenceRecord) -> Message:
    """In today's wording."""

    def value_of(saved: Any) -> Any:
        if isinstance(saved, dict):
            return message_of({"sentence": saved["sentence"], "values": saved["values"]})
        return [value_of(item) for item in saved] if isinstance(saved, list) else saved

    return Message(templates()[record["sentence"]], **{k: value_of(v) for k, v in record["values"].items()})
