"""Writing a table, a batch at a time, in the format that its file's ending names."""

import codecs
import tempfile
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from itertools import chain
from math import inf
from pathlib import Path
from typing import BinaryIO

import polars as pl

from kaiki.errors import KaikiError
from kaiki.files.output import flat, write_csv, write_text_cell

SEPARATORS = {".csv": ",", ".tsv": "\t"}
ENDINGS = (*SEPARATORS, ".xlsx", ".parquet")
EXCEL_CHARACTERS = 32_767


def write_text(
    frames: Iterable[pl.DataFrame], headings: Sequence[str], file: BinaryIO, ending: str, bom: bool
) -> None:
    """The headings need not be distinct."""
    file.write(codecs.BOM_UTF8 if bom else b"")
    write_csv(pl.DataFrame([headings], orient="row"), file, False, SEPARATORS[ending])
    for frame in frames:
        write_csv(frame, file, False, SEPARATORS[ending])


def needs_bom(frame: pl.DataFrame, headings: Sequence[str]) -> bool:
    """Whether Excel would misread the CSV without a byte order mark."""
    texts = [pl.Series(headings, dtype=pl.String), *frame.select(pl.col(pl.String))]
    return any(text.str.contains(r"[^\x00-\x7f]").any() for text in texts)


def write_parquet(frames: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    """Polars cannot append to a file, so it joins the batches afterwards."""
    with tempfile.TemporaryDirectory() as folder:
        parts = []
        for number, frame in enumerate(frames):
            parts.append(Path(folder, str(number)))
            frame.write_ipc(parts[-1])
        pl.scan_ipc(parts, glob=False).sink_parquet(file)


def write_workbook(frames: Iterable[pl.DataFrame], headings: Sequence[str], file: BinaryIO) -> None:
    """Text stays text: it never becomes a formula, a link or a number."""
    import xlsxwriter

    with tempfile.TemporaryDirectory() as folder:
        book = xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": folder, "remove_timezone": True})
        sheet = book.add_worksheet()
        styles = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss"}
        formats = {kind: book.add_format({"num_format": style}) for kind, style in styles.items()}
        rows = (row for frame in frames for row in pl.DataFrame([*map(flat, frame)]).iter_rows())
        for number, row in enumerate(chain([headings], rows)):
            for column, cell in enumerate(row):
                if isinstance(cell, bool):
                    sheet.write_boolean(number, column, cell)
                elif isinstance(cell, date) and cell.year > 1900:
                    sheet.write_datetime(number, column, cell, formats[type(cell)])
                elif isinstance(cell, int | float) and abs(cell) < (1e15 if isinstance(cell, int) else inf):
                    sheet.write_number(number, column, cell)
                elif cell is not None and write_text_cell(sheet, number, column, str(cell)):
                    raise KaikiError(
                        "A cell of a sheet holds {limit} characters at most. Write a .csv or .parquet file.",
                        limit=EXCEL_CHARACTERS,
                    )
        book.close()
