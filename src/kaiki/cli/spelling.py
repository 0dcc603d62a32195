"""Commands, and the options that the library's messages name, as one types them in a shell."""

import json
import re
import shlex
from collections.abc import Sequence

from kaiki.cli.assignments import assignment
from kaiki.messages import Message

_OPTION = re.compile(
    r"\b(?:(at|by|ci|cluster|crude|digits|drop|event|exponentiate|family|frequency|hurdle|keep|labels|level"
    r"|levels|link|method|names|reference|scale|stars|terms|vcov|weights|zero)="
    r"|[Ss]et (dates|decimal|encoding|missing|separator|sheet|years_from)\b)"
)


def shell_command(argv: Sequence[str]) -> str:
    """The command for a shell."""
    return " ".join(["kaiki", *map(_quoted, argv)])


def flags_for(message: Message) -> list[str]:
    """The flag of each option that a message names as Python writes it."""
    names = dict.fromkeys(a or b for a, b in _OPTION.findall(message.render()))
    return [_levels_flag(message) if name == "levels" else f"--{name}".replace("_", "-") for name in names]


def _levels_flag(message: Message) -> str:
    """With its values, if the message offers some to paste."""
    if "levels={levels}" not in message.template:
        return "--levels"
    offered = json.loads(str(message.values["levels"]))
    return " ".join(f"--levels {_quoted(assignment(column, values))}" for column, values in offered.items())


def _quoted(word: str) -> str:
    """Double quotes work on Windows too, so they are used where they are safe."""
    if word and all(c.isalnum() or c in "-_./=:,+" for c in word):
        return word
    return shlex.quote(word) if any(c in '"$`\\!' for c in word) else f'"{word}"'
