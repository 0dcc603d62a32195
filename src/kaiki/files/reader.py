"""Loading a file, or several, into memory."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path

import polars as pl

from kaiki.files.cleaning.reading import read_cells
from kaiki.files.formats import by_kind, format_of, open_table
from kaiki.files.options import DEFAULTS, ReadOptions
from kaiki.files.selection import Choose, Selection, all_names, check_names, chosen_names
from kaiki.files.sources import InputFile, StrPath, expand, find
from kaiki.files.tables import Contents, FileTable
from kaiki.files.typed import TypedColumns


@dataclass
class Loaded(Contents):
    """A table, and what was assumed or found in reading it."""

    frame: pl.DataFrame = field(kw_only=True)


def load(
    path: StrPath,
    options: ReadOptions = DEFAULTS,
    choose: Choose | None = None,
    text: Collection[str] = (),
    factors: Collection[str] = (),
) -> Loaded:
    """Read a file, a glob or standard input ("-"). Columns that `choose` does not pick cause no refusal."""
    files = find(path)
    tables = [open_table(file, options) for file in files]
    names = chosen_names(tables, choose) if choose else all_names(tables)
    loaded = load_tables(tables, Selection(names, set(names) if choose else (), text, factors), options)
    for file in files:
        file.check_unchanged()
    loaded.paths = tuple(str(file.path) for file in files if file.path)
    return loaded


def load_tables(tables: Sequence[FileTable], wanted: Selection, options: ReadOptions = DEFAULTS) -> Loaded:
    """Some columns of tables that are open."""
    check_names(tables, wanted)
    (untyped, typed), chunks = by_kind(tables), list[pl.DataFrame]()
    if untyped:
        contents, convert = read_cells(untyped, wanted, options, chunks)
        return Loaded(**vars(contents), frame=reduce(pl.DataFrame.vstack, map(convert, chunks)))
    columns = TypedColumns(typed, wanted, options.missing)
    chunks = [frame for table in typed for frame in columns.read(table, 1 << 17)]
    return Loaded(**vars(columns.contents), frame=pl.concat(chunks or [pl.DataFrame(schema=columns.schema)]))


def fits_in_memory(path: StrPath) -> bool:
    """Whether the files would take under a third of the free memory. A pipe counts as small."""
    name = os.fspath(path)
    is_pipe = name == "-" or not all(Path(match).is_file() for match in expand(name))
    if is_pipe or (needed := sum(map(_loaded_bytes, find(name)))) < 1_000_000:
        return True
    import psutil  # which takes longer than a small fit

    return bool(3 * needed < psutil.virtual_memory().available)


def _loaded_bytes(file: InputFile) -> int:
    if (form := format_of(file)).opener.startswith("columnar."):
        [table] = by_kind([open_table(file, DEFAULTS)])[1]
        return 12 * table.height * len(table.header.written)
    return form.streams * 4 * (5 if file.is_packed else 1) * file.stamp[0]  # a cell of text takes 16 bytes
