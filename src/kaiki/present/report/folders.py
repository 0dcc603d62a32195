"""Keeps the user's folders out of a file that they hand in."""

import os
import re
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import PureWindowsPath

from kaiki.data.table import Locator
from kaiki.inference.records import Study
from kaiki.messages import Message, inert

# The root of an absolute path, at the start of an argument.
_ROOT = re.compile(r"""(?<![^\s'"=])(?:/|~[/\\]|[A-Za-z]:[/\\]|\\\\)""")
_SEPARATOR = re.compile(r"[/\\]+")


def study_without_folders(study: Study) -> Study:
    """The same fit, whose notes and places of rows give a file's name alone. Plots and checks name rows."""
    rows = copy(study.rows)
    rows.source = copy(rows.source)
    rows.source.origin = replace(rows.source.origin, locator=partial(_place, rows.source.origin.locator))
    notes = tuple(replace(note, message=_message(note.message)) for note in study.estimates.notes)
    return replace(study, estimates=replace(study.estimates, notes=notes), rows=rows)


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


def _place(locator: Locator, position: int) -> Message:
    return _message(locator(position))


def _message(message: Message) -> Message:
    return Message(message.template, **{key: _bare(key, value) for key, value in message.values.items()})


def _bare(key: str, value: object) -> object:
    if isinstance(value, Message):
        return _message(value)
    if isinstance(value, list | tuple):
        return [_bare(key, item) for item in value]
    # A Windows path takes either separator.
    return PureWindowsPath(value).name if key in ("file", "path") and isinstance(value, str) else value
