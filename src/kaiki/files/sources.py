"""Finding the local files that a path names, and reading their bytes."""

import glob
import gzip
import os
import re
import shutil
import stat
import sys
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import IO

from kaiki.errors import KaikiError

StrPath = str | os.PathLike[str]

BLOCK_BYTES = 16_000_000
SMALL_BYTES = 20_000  # below this, starting a thread costs more than the work that it would speed up
# A compressed file may unpack to FREE_BYTES, or to MOST_EXPANSION times its size if that is more.
FREE_BYTES = 30_000_000
MOST_EXPANSION = 300


@dataclass(frozen=True)
class InputFile:
    """A file as it was when it was found. A pipe can be read only once, so `copy` holds what came of it."""

    name: str
    path: Path | None
    stamp: tuple[int, int] = (0, 0)  # size and time of last change
    copy: IO[bytes] | None = None

    @property
    def is_small(self) -> bool:
        """Whether it is known to be so short that fixed costs outweigh the reading."""
        return self.path is not None and self.stamp[0] < SMALL_BYTES

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The bytes as they are stored, from the start."""
        with _refusing_os_errors(self.name):
            if self.path:
                with self.path.open("rb") as file:
                    yield file
            elif self.copy:
                self.copy.seek(0)
                yield self.copy

    def content(self) -> Path | bytes:
        """What to hand to a library that reads a whole file."""
        return self.path if self.path and not (self.is_small or self.is_packed) else b"".join(self.blocks())

    @cached_property
    def is_packed(self) -> bool:
        with self.open() as file:
            return file.read(2) == b"\x1f\x8b"

    def blocks(self, size: int | None = None, to_line_end: bool = False) -> Iterator[bytes]:
        """The bytes in blocks, unpacked if gzipped. Letting a block run `to_line_end` saves copying it."""
        size, packed = size or BLOCK_BYTES, self.is_packed
        with self.open() as file:
            plain = iter(lambda: _read_lines(file, size) if to_line_end else file.read(size), b"")
            yield from self._unpack(file, size) if packed else plain

    def _unpack(self, file: IO[bytes], size: int) -> Iterator[bytes]:
        try:
            with gzip.open(file) as unpacked:
                while block := unpacked.read(size):
                    check_expansion(self.name, file.tell(), unpacked.tell())
                    yield block
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise damaged(self.name, error) from error

    def check_unchanged(self) -> None:
        """Refuse a file that is no longer what it was."""
        with suppress(OSError):
            if self.path is None or _stamp(self.path.stat()) == self.stamp:
                return
        raise changed(self.name)


def find(path: StrPath) -> list[InputFile]:
    """The files that a path or a glob names, in order of name. "-" is standard input."""
    name = os.fspath(path)
    if name == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise KaikiError("Nothing is piped to standard input. Give a file name in place of -.")
        return [_copied("<stdin>", sys.stdin.buffer)]
    matches = expand(name)
    # Notes end up in reports and saved models, so a name tells the files apart and no more.
    folder = os.path.commonpath([Path(match).parent for match in matches])
    return [replace(_input_file(match), name=os.path.relpath(match, folder or ".")) for match in matches]


def expand(name: str) -> list[str]:
    """The names that a glob matches. A name that exists is never a glob."""
    if re.match(r"[A-Za-z][\w+.-]+://", name):
        raise KaikiError("Kaiki reads local files only. Download {path} first.", path=name)
    pattern = os.path.expanduser(name)  # noqa: PTH111 (Path would drop a leading ./)
    if os.path.lexists(pattern):
        return [pattern]
    # Brackets are more often part of a name, as in wave[1], than a set of characters.
    folder = next((str(parent) for parent in Path(pattern).parents if os.path.lexists(parent)), "")
    escaped = pattern.replace("[", "[[]"), pattern.replace(folder, glob.escape(folder), 1)
    globs = (glob.glob(form, recursive=True) for form in escaped if "\0" not in name)  # noqa: PTH207
    matches = map(Path, next(filter(None, globs), []))
    # Excel keeps a lock file, ~$name.xlsx, beside an open workbook.
    found = sorted(str(match) for match in matches if match.is_file() and not match.name.startswith("~$"))
    if not found:
        raise KaikiError("There is no file {path}. Check the name and the folder.", path=name)
    return found


def check_expansion(name: str, packed: int, unpacked: int) -> None:
    """Refuse a decompression bomb."""
    if unpacked > max(FREE_BYTES, MOST_EXPANSION * packed):
        raise KaikiError(
            "{file} unpacks to over {limit} times its size. If you trust it, save it as a plain CSV file.",
            file=name,
            limit=MOST_EXPANSION,
        )


def damaged(name: str, error: BaseException) -> KaikiError:
    """The refusal for a file that its format's library cannot read. It is sound if that lacks a feature."""
    values = {"file": name, "reason": gist(error)}
    if re.search("(?i)support|implemented|unknown|crypt", str(error)):
        return KaikiError("{file} uses what Kaiki cannot read ({reason}). Save it as CSV.", **values)
    return KaikiError("{file} is cut short or damaged ({reason}). Save or copy it again.", **values)


def changed(name: str) -> KaikiError:
    """The refusal for data that differs from one pass to the next."""
    return KaikiError("{file} has changed since it was first read. Read it again and refit.", file=name)


def gist(error: BaseException) -> str:
    """The first line of a library's error."""
    return (getattr(error, "strerror", None) or str(error)).partition("\n")[0][:200]


def _read_lines(file: IO[bytes], size: int) -> bytes:
    start = file.tell()
    size = size if start else size // 8  # the first block is copied, to cut off the header
    file.seek(start + size)
    size += len(file.readline(size // 4))
    file.seek(start)
    return file.read(size)


def _input_file(name: str) -> InputFile:
    path = Path(name).absolute()
    with _refusing_os_errors(name):
        status = path.stat()
        if stat.S_ISREG(status.st_mode):
            return InputFile(name, path, _stamp(status))
        if stat.S_ISDIR(status.st_mode):
            raise KaikiError("{path} is a folder. Name a file, or several, as in {path}/*.csv.", path=name)
        if not stat.S_ISFIFO(status.st_mode):
            raise KaikiError("{path} is a device. Name a file.", path=name)
        with path.open("rb") as pipe:
            return _copied(name, pipe)


def _copied(name: str, pipe: IO[bytes]) -> InputFile:
    copy = tempfile.SpooledTemporaryFile(max_size=BLOCK_BYTES)  # noqa: SIM115 (closed with the file)
    file = InputFile(name, None, copy=copy)
    weakref.finalize(file, copy.close)
    with _refusing_os_errors(name):
        shutil.copyfileobj(pipe, copy)
    return file


def _stamp(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


@contextmanager
def _refusing_os_errors(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise KaikiError("Cannot read {path}: {reason}.", path=name, reason=gist(error)) from error
