"""`read` and `scan`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from kaiki.data.forking import refuse_polars_after_fork
from kaiki.files.options import ReadOptions
from kaiki.notes import warn

if TYPE_CHECKING:
    import polars as pl

    from kaiki.files.scan import Scan


def read(
    path: str | os.PathLike[str],
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    dates: str | None = None,
    missing: Sequence[str] | None = None,
    years_from: int | None = None,
) -> "pl.DataFrame":
    """A file as a Polars frame, read as `lm` and `glm` read a path.

    Each option settles what is otherwise inferred. A frame has no notes, so each is raised as a warning.

    Args:
        path: CSV or other delimited text, Excel, Parquet, Arrow, JSON Lines, Stata, SPSS or SAS; or a glob.
        encoding: The text's encoding, such as `"cp932"`.
        separator: The character between cells.
        decimal: `"."` or `","`.
        sheet: The name or number of a workbook's sheet.
        dates: `"dmy"`, `"mdy"` or `"ymd"`, for dates such as 01/02/2024.
        missing: The marks of a missing cell, in place of the usual ones. An empty cell is always missing.
        years_from: The earliest year that two digits can mean, such as `1930`.
    """
    refuse_polars_after_fork()
    from kaiki.files.reader import load

    loaded = load(path, ReadOptions(encoding, separator, decimal, sheet, dates, missing, years_from))
    warn(replace(note, warning=True) for note in loaded.notes)
    return loaded.frame


def scan(
    path: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    dates: str | None = None,
    missing: Sequence[str] | None = None,
    years_from: int | None = None,
) -> "Scan":
    """The same files as `read`, to be fitted a batch at a time, so that they need not fit in memory."""
    refuse_polars_after_fork()
    from kaiki.files.scan import Scan

    return Scan(path, ReadOptions(encoding, separator, decimal, sheet, dates, missing, years_from))
