"""Writing files that are either complete or absent, and CSV that is safe to open in a spreadsheet."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from kaiki.errors import KaikiError

if TYPE_CHECKING:
    import polars as pl

_STARTS_FORMULA = r"^(?:[\t\r]|\s*[=+\-@])"
# A sign before digits and the marks of a written number (-1,234.5, -5%, -2e-3) can call nothing.
_HARMLESS = r"^ *(?:-|[+\-][$€£¥]?[0-9.,' ]*[0-9][.,]?(?:[eE][+\-]?[0-9]+)? ?[%€]?) *$"
_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` only if the block succeeds.

    A symbolic link is written through. A device or a pipe cannot be replaced, so it is written directly.
    """
    target = Path(path).expanduser()
    try:
        if str(target).startswith(_DESCRIPTORS) or (target.exists() and not target.is_file()):
            with target.open("ab") as file:
                yield file
        else:
            with _replacing(Path(os.path.realpath(target))) as file:
                yield file
    except BrokenPipeError:
        raise  # the reader has had enough, which is not a refusal
    except OSError as error:
        raise unwritable(str(path), error) from error


def unwritable(name: str, error: OSError) -> KaikiError:
    """The refusal for an output that the system would not take."""
    return KaikiError("Cannot write {path}: {reason}.", path=name, reason=error.strerror or str(error))


@contextmanager
def _replacing(target: Path) -> Iterator[BinaryIO]:
    draft = target.with_name(f".kaiki-{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                target.open("ab").close()  # a read-only file is refused, as by a plain write
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_csv(frame: pl.DataFrame, file: BinaryIO, header: bool = True) -> None:
    """Write UTF-8 CSV in which text that a spreadsheet would run as a formula starts with an apostrophe."""
    import polars as pl

    text = pl.selectors.string(include_categorical=True) | pl.selectors.enum()
    if header:
        names = pl.DataFrame([frame.columns], orient="row")
        _write_rows(names.select(_inert(pl.all())), file)
    cells = pl.DataFrame([_flat(column).alias(str(position)) for position, column in enumerate(frame)])
    _write_rows(cells.with_columns(_inert(text.cast(pl.String))), file)


def _flat(column: pl.Series) -> pl.Series:
    """A column of a type that CSV lacks, such as lists, as text."""
    import polars as pl

    if not (column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration)):
        return column
    return pl.Series([None if value is None else str(value) for value in column.to_list()], dtype=pl.String)


def _write_rows(frame: pl.DataFrame, file: BinaryIO) -> None:
    # Python does the writing, so that a closed pipe or a full disk raises its usual error.
    for part in frame.iter_slices(100_000):
        file.write(part.write_csv(include_header=False).encode())


def _inert(text: pl.Expr) -> pl.Expr:
    import polars as pl

    risky = text.str.contains(_STARTS_FORMULA) & ~text.str.contains(_HARMLESS)
    return pl.when(risky).then("'" + text).otherwise(text).name.keep()
