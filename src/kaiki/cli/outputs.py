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
from kaiki.files.output import unwritable
from kaiki.files.sources import expand

_STDOUT = "<stdout>"


def check_outputs(
    outputs: Mapping[str, str | None], data: str, also_read: Sequence[str] = (), prints: bool = True
) -> None:
    """`outputs` has the path of each flag. Files are compared by identity, so that a link hides nothing."""
    inputs = {_of_stream(sys.stdin): "<stdin>"} if data == "-" else {_of_path(n): n for n in expand(data)}
    inputs |= {_of_path(name): name for name in also_read}
    written = [(_STDOUT, _of_stream(sys.stdout))] if prints else []
    for flag, path in outputs.items():
        if path is not None:
            _check_writable(flag, path)
            written.append((f"{flag} {path}", _of_path(os.path.expanduser(path))))  # noqa: PTH111
    taken: dict[Hashable, str] = {}
    for output, file in written:
        if file and file in inputs:
            raise KaikiError(
                "{output} would overwrite the input {input}. Choose another name.",
                output=output,
                input=inputs[file],
            )
        if file and file in taken:
            raise KaikiError(
                "{first} and {second} are the same file. Give each its own.", first=taken[file], second=output
            )
        taken[file] = output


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


def _of_path(name: str) -> Hashable:
    try:
        return _identity(Path(name).stat())
    except OSError:
        return os.path.normcase(os.path.realpath(name))


def _of_stream(stream: TextIO | None) -> Hashable:
    with suppress(OSError, ValueError):
        return stream and _identity(os.fstat(stream.fileno()))
    return None


def _identity(status: os.stat_result) -> Hashable:
    """None for a device or a pipe, which can be shared."""
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
