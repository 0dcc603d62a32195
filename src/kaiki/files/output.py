"""Writing files that are either complete or absent, and cells that are safe to open in a spreadsheet."""

from __future__ import annotations

import os
import stat
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from kaiki.errors import KaikiError
from kaiki.files.sources import StrPath, gist

if TYPE_CHECKING:
    import polars as pl

EXCEL_ROWS, EXCEL_COLUMNS = 1_048_576, 16_384
_STARTS_FORMULA = r"^(?:[\t\r]|\s*[=+\-@])"
# A sign before digits and the marks of a written number (-1,234.5, -5%, -2e-3) can call nothing.
_HARMLESS = r"^ *(?:-|[+\-][$€£¥]?[0-9.,' ]*[0-9][.,]?(?:[eE][+\-]?[0-9]+)? ?[%€]?) *$"
_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")


def output_ending(path: StrPath, endings: Sequence[str]) -> str:
    """Which of a writer's `endings` a path has, in any case. A name without an ending gets the first."""
    ending = Path(path).suffix.lower() or endings[0]
    if ending not in endings:
        raise KaikiError("The name {path} must end in one of {endings}.", path=str(path), endings=endings)
    return ending


def identity(file: StrPath | int) -> Hashable:
    """What is equal for all names, links and descriptors of a file. None for a device or a pipe."""
    file = file if isinstance(file, int) else os.path.expanduser(file)  # noqa: PTH111 (Path fails on ~nobody)
    try:
        status = os.stat(file)  # noqa: PTH116
    except OSError:
        return None if isinstance(file, int) else os.path.normcase(os.path.realpath(file))
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def refuse_overwriting(output: StrPath | int, inputs: Iterable[StrPath | int]) -> None:
    """Refuse an output that is one of the inputs. A number is the descriptor of a standard stream."""
    for given in inputs if (target := identity(output)) else ():
        if identity(given) == target:
            raise KaikiError(
                "{output} would overwrite the input {input}. Choose another name.",
                output="<stdout>" if isinstance(output, int) else str(output),
                input="<stdin>" if isinstance(given, int) else str(given),
            )


@contextmanager
def atomic_write(path: StrPath, inputs: Iterable[StrPath] = ()) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` only if the block succeeds, and never one of the `inputs`.

    A symbolic link is written through. A device or a pipe cannot be replaced, so it is written directly.
    """
    refuse_overwriting(path, inputs)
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
    return KaikiError("Cannot write {path}: {reason}.", path=name, reason=gist(error))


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


def write_csv(frame: pl.DataFrame, file: BinaryIO, header: bool = True, separator: str = ",") -> None:
    """Write UTF-8 CSV in which text that a spreadsheet would run as a formula starts with an apostrophe."""
    import polars as pl

    text = pl.selectors.string(include_categorical=True) | pl.selectors.enum()
    cells = pl.DataFrame([flat(column).alias(str(position)) for position, column in enumerate(frame)])
    # Python does the writing, so that a closed pipe or a full disk raises its usual error.
    for part in [pl.DataFrame([frame.columns], orient="row")] * header + list(cells.iter_slices(100_000)):
        safe = part.with_columns(_inert(text.cast(pl.String)))
        file.write(safe.write_csv(include_header=False, separator=separator).encode())


def check_fits_sheet(rows: int, columns: int) -> None:
    """Refuse a table that Excel could not show."""
    if rows >= EXCEL_ROWS or columns > EXCEL_COLUMNS:
        raise KaikiError(
            "A sheet holds {rows} rows and {columns} columns at most. Write a .csv or .parquet file.",
            rows=EXCEL_ROWS,
            columns=EXCEL_COLUMNS,
        )


def write_text_cell(sheet: Any, row: int, column: int, text: str, *look: object) -> object:
    """True if it is too long. XlsxWriter would take <r>…</r> for its own markup, unless that is in pieces."""
    if text.startswith("<r>") and text.endswith("</r>"):
        return sheet.write_rich_string(row, column, text[0], text[1], text[2:], *look)
    return sheet.write_string(row, column, text, *look)


def flat(column: pl.Series) -> pl.Series:
    """A column of a type that CSV lacks, such as lists, as text."""
    import polars as pl

    if not (column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration)):
        return column
    return pl.Series(
        column.name, [None if cell is None else str(cell) for cell in column.to_list()], pl.String
    )


def _inert(text: pl.Expr) -> pl.Expr:
    import polars as pl

    risky = text.str.contains(_STARTS_FORMULA) & ~text.str.contains(_HARMLESS)
    return pl.when(risky).then("'" + text).otherwise(text).name.keep()
