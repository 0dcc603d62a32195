"""Checking, before any long work, that each output can be written and would destroy nothing."""

import errno
import os
import stat
import sys
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from kaiki.errors import KaikiError
from kaiki.files.output import identity, refuse_overwriting, unwritable
from kaiki.files.sources import expand


def check_outputs(outputs: Mapping[str, str | None], read: Sequence[str], prints: bool = True) -> None:
    """`outputs` has the path of each flag, and `read` the paths and globs of the inputs."""
    inputs = [file for word in read for file in (_descriptor(sys.stdin) if word == "-" else expand(word))]
    written: dict[str, str | int] = {}
    if prints and (stdout := _descriptor(sys.stdout)):
        written["<stdout>"] = stdout[0]
    for flag, path in outputs.items():
        if path is not None:
            _check_writable(flag, path)
            written[f"{flag} {path}"] = path
    taken: dict[Hashable, str] = {}
    for output, target in written.items():
        refuse_overwriting(target, inputs)
        if (file := identity(target)) and taken.setdefault(file, output) != output:
            raise KaikiError(
                "{first} and {second} are the same file. Give each its own.", first=taken[file], second=output
            )


def _check_writable(flag: str, path: str) -> None:
    if path in ("", "-") or path.endswith(("/", os.sep)):
        raise KaikiError('{flag} needs the name of a file, not "{path}".', flag=flag, path=path)
    try:
        _try_writing(Path(os.path.expanduser(path)))  # noqa: PTH111 (Path fails on an unknown ~user)
    except OSError as error:
        raise unwritable(path, error) from error


def _try_writing(target: Path) -> None:
    """Raise what `atomic_write` would, and leave no trace."""
    import tempfile

    with suppress(FileNotFoundError):
        mode = target.stat().st_mode
        if stat.S_ISDIR(mode):
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        if not stat.S_ISREG(mode):
            return
        target.open("ab").close()
    tempfile.TemporaryFile(dir=target.resolve().parent).close()


def _descriptor(stream: TextIO | None) -> list[int]:
    with suppress(OSError, ValueError):
        return [stream.fileno()] if stream else []
    return []
