"""Keeps the user's folders out of a file that they hand in."""

import os
import re

from kaiki.messages import inert

# The root of an absolute path, at the start of an argument.
_ROOT = re.compile(r"""(?<![^\s'"=])(?:/|~[/\\]|[A-Za-z]:[/\\]|\\\\)""")
_SEPARATOR = re.compile(r"[/\\]+")


def command_without_folders(command: str) -> str:
    """The command less each absolute path's folder. Only a folder that exists is one, so `a /b` is safe."""
    for root in reversed(list(_ROOT.finditer(command))):
        ends = (separator.end() for separator in _SEPARATOR.finditer(command, root.end()))
        folders = [end for end in ends if _is_folder(command[root.start() : end])]
        if folders:
            command = command[: root.start()] + command[folders[-1] :]
    return "\n".join(map(inert, command.splitlines()))


def _is_folder(name: str) -> bool:
    return os.path.isdir(os.path.expanduser(name))  # noqa: PTH111, PTH112 (Path raises on a long name)
