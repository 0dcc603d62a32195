"""`read` and `scan`."""

import os
from collections.abc import Sequence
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
) -> "pl.DataFrame":
    """A file as a Polars frame, read as `lm` and `glm` read a path.

    Each option settles what is otherwise inferred.

    Args:
        path: CSV or other delimited text, Excel, Parquet, Arrow, JSON Lines, Stata, SPSS or SAS; or a glob.
        encoding: The text's encoding, such as `"cp932"`.
        separator: The character between cells.
        decimal: `"."` or `","`.
        sheet: The name or number of a workbook's sheet.
        dates: `"dmy"`, `"mdy"` or `"ymd"`, for dates such as 01/02/2024.
    """
    refuse_polars_after_fork()
    from kaiki.files.reader import load

    loaded = load(path, ReadOptions(encoding, separator, decimal, sheet, dates))
    warn(loaded.notes)
    return loaded.frame


def scan(
    path: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    dates: str | None = None,
) -> "Scan":
    """The same files as `read`, to be fitted a batch at a time, so that they need not fit in memory."""
    refuse_polars_after_fork()
    from kaiki.files.scan import Scan

    return Scan(path, ReadOptions(encoding, separator, decimal, sheet, dates))
