"""Stata, SPSS and SAS files, with their value labels, dates and weights."""

import codecs
import io
import re
import struct
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import Any

import polars as pl

from kaiki.errors import missing_extra
from kaiki.files.cleaning.notes import unit_of_measure
from kaiki.files.options import ReadOptions
from kaiki.files.sources import InputFile, damaged
from kaiki.files.tables import Declared, Header, Location, TypedTable
from kaiki.files.text.cells import without_marks
from kaiki.files.text.decoding import find_encoding, wrong_encoding
from kaiki.files.text.measures import HOURS
from kaiki.messages import Message
from kaiki.notes import Note

# The formats of durations, of moments and of days. The library knows only the commonest.
_DURATION = (
    r"%-?tc(hh|mm|[ap]\.?m|[:._s])+$"
    r"|([DM]?TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|NLTIM\w+|\w+8601(TM|TZ|LZ))[0-9.]*$"
)
_MOMENT = r"%-?tc|DATETIME|YMDHMS|DATEAMPM|MDYAMPM|DT|NLDATM|\w{3}DFDT|JDATEYT|\w+8601(DT|DN|DZ|DX|LX)"
_DAY = (
    r"%-?t?d|([AEJSH]|NL|HEB)?DATE|(Q|MO|WK)YR|DAY|DOWNAME|(DD)?MM(DD)?YY|YY(M|Q|WEEK)|MON(NAME|TH|YY)|QTR|WEEK"
    r"|WORDDAT|YEAR|(PD)?JUL|J?NENGO|MINGUO|\w{3}DF(DD|DE|DN|DW|MN|MY|WD|WK)|\w+8601DA"
)
_PERIODS = {"%th": 2, "%tq": 4, "%tm": 12, "%tw": 52}  # Stata's, in a year


def open_labelled(file: InputFile, options: ReadOptions) -> TypedTable:
    """Read the whole file. User-defined missing values are missing."""
    start, content, encoding, notes = next(file.blocks(80)), file.content(), options.encoding, list[Note]()
    kind = {b"$FL": "sav", b"HEA": "xport", bytes(3): "sas7bdat"}.get(start[:3], "dta")
    unknown = not encoding and kind in ("xport", "dta") and not re.search(b"<release>1(1[89]|2)", start)
    frame, meta = _read(kind, content, file.name, "latin-1" if unknown else encoding)
    if unknown:  # the file does not name its encoding, and Latin-1 has kept the bytes as they are
        texts: list[Any] = [frame.columns, *(c.unique().drop_nulls() for c in frame if c.dtype == pl.String)]
        texts += [labels.values() for labels in meta.value_labels.values()]
        if sample := "\n".join(text for some in texts for text in some if not text.isascii()):
            encoding, notes = find_encoding(sample.encode("latin-1"), file.name, None)
            frame, meta = _read(kind, content, file.name, encoding)
    formats = meta.value_labels
    for stem in ("formats", file.path.stem) if kind == "sas7bdat" and file.path else ():
        if file.path and (catalogue := file.path.with_name(f"{stem}.sas7bcat")).is_file():
            formats |= _read("sas7bcat", catalogue, file.name, encoding)[1].value_labels

    @cache
    def column(position: int) -> tuple[pl.Series, Declared]:
        values = frame.to_series(position)
        values = values.cast(pl.Float64) if values.dtype == pl.Null else values
        values = values.replace("", None) if values.dtype == pl.String else values
        values = without_marks(values, options.missing)
        style = meta.original_variable_types.get(values.name) or ""
        if values.name != weight and (labels := formats.get(meta.variable_to_label.get(values.name))):
            return _labelled(values, labels, options.missing or ())
        return (values, Declared(values.dtype)) if values.dtype == pl.String else _timed(values, style, kind)

    def read(positions: Sequence[int], rows: int, part: int) -> Iterator[list[pl.Series]]:
        yield [column(position)[0] for position in positions]

    if weight := _weight(start, meta.variable_storage_width) if kind == "sav" else None:
        message = Message("{file} weights its rows by {column} (WEIGHT BY).", file=file.name, column=weight)
        notes.append(Note("weight_by", message))
    location = Location(file.name, has_lines=False)
    header = Header(frame.columns, unlisted=[i for i, name in enumerate(frame.columns) if name == weight])
    return TypedTable(location, header, frame.height, lambda i: column(i)[1], read, 1, notes, weight)


def _read(kind: str, content: object, name: str, encoding: str | None) -> tuple[pl.DataFrame, Any]:
    try:
        import pyreadstat
    except ImportError as error:
        raise missing_extra("stats-files") from error
    settings: dict[str, Any] = {} if kind == "sas7bcat" else {"disable_datetime_conversion": True}
    if encoding:  # by the name that iconv knows
        settings["encoding"] = codecs.lookup(encoding).name.replace("_", "-").removesuffix("-sig")
    source = io.BytesIO(content) if isinstance(content, bytes) else str(content)
    try:
        frame, meta = getattr(pyreadstat, f"read_{kind}")(source, output_format="polars", **settings)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        misread = re.search("encoding|character set|codec", str(error))
        raise (wrong_encoding(name, encoding or "utf-8") if misread else damaged(name, error)) from error
    return frame, meta


def _weight(start: bytes, widths: Mapping[str, int]) -> str | None:
    """WEIGHT BY counts the 8-byte slots of a row. Text takes 32 for each 252 bytes, once it is over 255."""
    (wanted,), slot = struct.unpack_from("<i" if start[64] else ">i", start, 76), 1
    for name, width in widths.items():
        if slot == wanted:
            return name
        segments = (width - 1) // 252 if width > 255 else 0
        slot += 32 * segments + (width - 252 * segments + 7) // 8
    return None


def _labelled(values: pl.Series, given: dict[Any, str], marks: Sequence[str]) -> tuple[pl.Series, Declared]:
    """A factor in the order of its codes. A scale with labels on only some values stays as it is."""
    codes = sorted(c for c in given if isinstance(c, str) == (values.dtype == pl.String))  # not Stata's .a
    values = values.replace([code for code in codes if given[code] in marks], None) if marks else values
    shown, uses = {code: str(code).removesuffix(".0") for code in codes}, Counter(given.values())
    labels = {c: given[c] if uses[given[c]] == 1 and given[c] else f"{given[c]} ({shown[c]})" for c in codes}
    named = [code for code in values.unique().sort() if code in labels]
    if len(named) == values.drop_nulls().n_unique():
        message = Message("Column {column} was read as a factor, by its value labels.", column=values.name)
        return values, Declared(values.dtype, labels, True, Note("value_labels", message))
    message = Message(
        "Column {column} has labels for only some of its values, so its codes were kept. "
        "Check that these are not marks for missing answers: {labels}.",
        column=values.name,
        labels=[f"{shown[code]} = {labels[code]}" for code in named or labels],
    )
    return values, Declared(values.dtype, labels, False, Note("partly_labelled", message, bool(named)))


def _timed(values: pl.Series, style: str, kind: str) -> tuple[pl.Series, Declared]:
    """Dates and times as their format has them. A duration is in hours, unless it hides a date."""
    epoch = datetime(1582, 10, 14) if kind == "sav" else datetime(1960, 1, 1)
    numbers = pl.lit(values).cast(pl.Float64)
    seconds, is_duration = numbers / (1000 if kind == "dta" else 1), re.match(_DURATION, style, re.I)
    if is_duration and not pl.select((seconds.abs() > 1e8).any()).item():
        note = unit_of_measure(values.name, HOURS, "1:30:00", "1.5")
        return pl.select(seconds / 3600).to_series(), Declared(pl.Float64(), note=note)
    if is_duration or re.match(_MOMENT, style, re.I):
        timed = epoch + pl.duration(microseconds=(seconds * 1e6).round())
    elif re.match(_DAY, style, re.I) and not (kind == "sav" and style.startswith("MONTH")):
        timed = (epoch + pl.duration(days=numbers // (86400 if kind == "sav" else 1))).dt.date()
    elif count := _PERIODS.get(style.replace("-", "")[:3]):
        year, part, weekly = 1960 + numbers // count, numbers % count, count == 52
        timed = pl.date(year, 1 + part * (12 // count), 1) + pl.duration(weeks=part * weekly)
    else:
        return values, Declared(values.dtype)
    return (values := pl.select(timed).to_series()), Declared(values.dtype)
