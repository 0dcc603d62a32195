"""The file formats. To add one, write a function that opens it as a table, and list it in FORMATS."""

from collections.abc import Sequence
from importlib import import_module
from typing import NamedTuple

from kaiki.errors import KaikiError
from kaiki.files.options import ReadOptions
from kaiki.files.sources import InputFile
from kaiki.files.tables import FileTable, TextTable, TypedTable


class Format(NamedTuple):
    """A format is known by its first bytes. Only one that has no sure ones goes by its name's ending too."""

    opener: str  # module and function, imported on first use
    starts: tuple[bytes, ...] = ()
    endings: tuple[str, ...] = ()
    streams: bool = True


_SAS = bytes(12) + b"\xc2\xea\x81\x60", b"HEADER RECORD*******"
FORMATS = (
    Format("columnar.open_parquet", (b"PAR1\x15", b"PAR1\x00"), (".parquet", ".pq")),
    Format("columnar.open_arrow", (b"ARROW1\0", b"\xff\xff\xff\xff"), (".arrow", ".feather", ".ipc")),
    Format("workbook.open_workbook", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"), streams=False),
    Format("json_lines.open_json_lines", (b'{"', b'{ "', b'\xef\xbb\xbf{"'), (".jsonl", ".ndjson")),
    Format("labelled.open_labelled", (b"<stata_dta>", b"$FL2", b"$FL3", *_SAS), (".dta",), streams=False),
)
DELIMITED = Format("delimited.open_delimited")


def format_of(file: InputFile) -> Format:
    """The format of a file. What is nothing else is delimited text."""
    if not (start := next(file.blocks(32), b"")):
        raise KaikiError("{file} is empty.", file=file.name)
    by_name = (form for form in FORMATS if file.name.lower().removesuffix(".gz").endswith(form.endings))
    return next((form for form in FORMATS if start.startswith(form.starts)), next(by_name, DELIMITED))


def open_table(file: InputFile, options: ReadOptions) -> FileTable:
    """Read as much of a file as it takes to know its columns."""
    module, function = format_of(file).opener.split(".")
    table: FileTable = getattr(import_module(f"{__name__}.{module}"), function)(file, options)
    if not table.header.written:
        raise KaikiError("{file} is empty.", file=file.name)
    return table


def by_kind(tables: Sequence[FileTable]) -> tuple[list[TextTable], list[TypedTable]]:
    """The tables of text and the typed ones. One of the two lists is empty."""
    text = [table for table in tables if isinstance(table, TextTable)]
    typed = [table for table in tables if isinstance(table, TypedTable)]
    if text and typed:
        raise KaikiError(
            "{file} and {other_file} are different kinds of file. Read files of one kind together.",
            file=text[0].location.file,
            other_file=typed[0].location.file,
        )
    return text, typed
