"""Stata, SPSS and SAS files, with their value labels."""

import io
from collections import Counter
from collections.abc import Mapping
from typing import Any

import polars as pl

from kaiki.errors import missing_extra
from kaiki.files.options import ReadOptions
from kaiki.files.sources import Source, damaged
from kaiki.files.tables import Origin, TypedTable
from kaiki.messages import Message
from kaiki.notes import Note


def open_stata(source: Source, options: ReadOptions) -> TypedTable:
    """Read a dta file."""
    return _open("read_dta", source, options)


def open_spss(source: Source, options: ReadOptions) -> TypedTable:
    """Read a sav file. Its user-defined missing values are missing."""
    return _open("read_sav", source, options)


def open_sas(source: Source, options: ReadOptions) -> TypedTable:
    """Read a sas7bdat file, with the labels in a catalogue beside it."""
    path = source.path
    beside = [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")] if path else []
    return _open("read_sas7bdat", source, options, next((str(p) for p in beside if p.is_file()), None))


def open_sas_transport(source: Source, options: ReadOptions) -> TypedTable:
    """Read an xpt file."""
    return _open("read_xport", source, options)


def _open(function: str, source: Source, options: ReadOptions, catalogue: str | None = None) -> TypedTable:
    try:
        import pyreadstat
    except ImportError as error:
        raise missing_extra("stats-files") from error

    content = source.content()
    file = io.BytesIO(content) if isinstance(content, bytes) else str(content)
    settings = {"encoding": options.encoding, "output_format": "polars"}
    try:
        frame, meta = getattr(pyreadstat, function)(file, **settings)
        labels = meta.variable_value_labels
        if catalogue:
            formats = pyreadstat.read_sas7bcat(catalogue, **settings)[1].value_labels
            labels = {name: formats.get(label) for name, label in meta.variable_to_label.items()}
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise damaged(source.name, error) from error
    columns, notes = [], {}
    for column in frame:
        column = column.replace("", None) if column.dtype == pl.String else column
        if labels.get(column.name):
            column, notes[column.name] = _labelled(column, labels[column.name])
        columns.append(column)
    frame = pl.DataFrame(columns)
    return TypedTable(Origin(source.name, has_lines=False), frame.lazy(), frame.schema, frame.height, notes)


def _labelled(column: pl.Series, labels: Mapping[Any, str]) -> tuple[pl.Series, Note]:
    """A factor in the order of its codes. A scale with labels on only some values stays as it is."""
    codes = column.drop_nulls().unique().sort().to_list()
    named = [code for code in codes if code in labels]
    if len(named) < len(codes):
        message = Message(
            "Column {column} has labels for only some of its values, so its codes were kept. "
            "Check that these are not marks for missing answers: {labels}.",
            column=column.name,
            labels=[f"{code} = {labels[code]}".replace(".0 = ", " = ") for code in named or labels],
        )
        return column, Note("partly_labelled", message, warning=bool(named))
    uses = Counter(labels[code] for code in codes)
    levels = {code: labels[code] if uses[labels[code]] == 1 else f"{labels[code]} ({code})" for code in codes}
    message = Message("Column {column} was read as a factor, by its value labels.", column=column.name)
    factor = column.replace_strict(levels, default=None, return_dtype=pl.String)
    return factor.cast(pl.Enum(list(levels.values()))), Note("value_labels", message)
