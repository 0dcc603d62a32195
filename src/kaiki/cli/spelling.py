"""Commands and flags as one types them in a shell."""

import os
import shlex
from collections.abc import Sequence


def shell_command(argv: Sequence[str]) -> str:
    """The command for a shell."""
    return " ".join(["kaiki", *map(quoted, argv)])


def flag_of(name: str) -> str:
    """The flag of an option or a method of the library."""
    return "--" + name.replace("_", "-")


def quoted(word: str, windows: bool = os.name == "nt") -> str:
    """Double quotes are used where they are safe. Windows' command prompt has no others."""
    if word and all(c.isalnum() or c in "-_./=:,+" for c in word):
        return word
    if windows:
        return '"' + word.replace('"', '""') + '"'
    return shlex.quote(word) if any(c in '"$`\\!' for c in word) else f'"{word}"'
