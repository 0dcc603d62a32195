"""What one cell of text could be."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import polars as pl

from kaiki.files.text import dates, measures, numerals

Marks = Sequence[str] | None  # the user's own for a missing cell

# White space, and the invisible characters that exports leave around a cell.
PADDING = " \t\n\r\f\v\0\x1a\u00a0\u2002\u2003\u2007\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"
NO_BREAK_SPACE = "\u00a0"

MISSING = frozenset(
    ["", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "<NA>", "\\N"]
    + [f"#{error}" for error in ("N/A", "DIV/0!", "VALUE!", "REF!", "NUM!", "NAME?", "NULL!")]
)
# These could be levels of a factor (Na is sodium), so they are missing only among numbers or dates.
GAPS = frozenset(
    ["-", "--", "—", "―", "ー", ".", "..", "...", "…", "na", "n/a", "n.a.", "nan", "nat", "null"]
)
BOOLEANS = frozenset(["true", "false"])
# A measure is a family of its own, because 100m or 20歳 may as well be the name of a column.
NUMERIC = ("number", "measure")

#: How the accounting formats of a spreadsheet show a zero.
DASH = rf"^(?: +- +| *[{numerals.CURRENCY}] *- *| *- +[{numerals.CURRENCY}] *)$"

_CODE = re.compile(r"0[0-9]+|[0-9]{19,}")
_PLAIN = re.compile(r"[-+]?[0-9.]+([eE][-+]?[0-9]+)?|[-+]?inf(inity)?", re.IGNORECASE)
_PAIR = re.compile(r"([1-9][0-9]?|0(?!,5)),([1-9][0-9]?)|[0-9]{2}([0-9]{2})[-/]([0-9]{2})")


class CellKind(NamedTuple):
    """All that typing a column needs to know of a cell."""

    family: str  # blank, missing, gap, dash, number, measure, date, boolean or text
    readings: frozenset[str] = frozenset()  # the decimal marks or date orders under which it is valid
    ambiguous: bool = False  # those readings give different values
    punctuation: str = ""  # a number's points and commas
    unit: str = ""  # for a date: "month" without a day, "time" with one
    whole: bool = False  # an integer, unless its punctuation is the decimal mark
    digits: str = ""  # for bare digits: "code" (007), "hundreds" (could lie among 1.234 as 987) or "other"
    plain: bool = True  # written as a program would write it
    sign: str = ""  # the ")" or "-" that ends a negative number, or a time's offset from UTC
    label: bool = False  # it may as well be a label: the choices 1,2, 5- or 2019-, the season 2010-11
    gutter: int = 0  # the spaces after a dash, or after the one that a number's accounting format would show
    doubtful: frozenset[str] = frozenset()  # the date orders under which the century is in doubt


TEXT = CellKind("text")
DECIMAL = CellKind("number", frozenset("."), punctuation=".", whole=True)


def tidy(cell: str) -> str:
    """The cell without padding, with plain spaces for no-break ones, and with its accents composed."""
    cell = cell.strip(PADDING)
    return cell if cell.isascii() else unicodedata.normalize("NFC", cell.replace(NO_BREAK_SPACE, " "))


def classify(cell: str) -> CellKind:
    """The kind of a cell."""
    return _classify(cell) if len(cell) < 400 else TEXT


def is_value(cell: str) -> bool:
    """Whether the cell is a number, a date or a time."""
    return (kind := classify(cell)).family in ("number", "date") or kind.unit == measures.HOURS


def as_text(values: pl.Series) -> pl.Series:
    """A column as text, with 2 for the number 2.0, and a time at midnight as its date."""
    text = values.cast(pl.String)
    text = text.str.replace(r"( 00:00:00)?\.0+$", "") if values.dtype == pl.Datetime else text
    return text.str.strip_suffix(".0") if values.dtype.is_float() else text


def without_marks(cells: pl.Series, marks: Marks) -> pl.Series:
    """The cells with null for NaN and for the user's marks. The mark 999 is also 999.0."""
    if cells.dtype.is_float() and (total := cells.sum()) != total:  # faster than a test of each
        cells = cells.fill_nan(None)
    if not marks or not (cells.dtype.is_numeric() or cells.dtype in (pl.String, pl.Enum, pl.Categorical)):
        return cells
    text, given = cells.cast(pl.String).str.strip_chars(PADDING), pl.Series(marks, dtype=pl.String)
    zeros = r"^(-?[0-9]+)(?:[.,]0{1,2}|([.,][0-9]*[1-9])0+)$", "${1}${2}"
    marked = text.str.replace(*zeros).is_in(given.str.replace(*zeros).implode())
    return pl.select(pl.when(~marked).then(cells)).to_series()


@lru_cache(maxsize=4096)
def _classify(padded: str) -> CellKind:
    cell = padded.strip(PADDING)
    if cell in MISSING:
        return CellKind("missing" if cell else "blank")
    text = numerals.to_ascii(cell)
    if re.match(DASH, numerals.to_ascii(padded)):
        return CellKind("dash", unit=text.strip(" -"), gutter=len(padded) - len(padded.rstrip()))
    if text.lower() in GAPS or text.lower() in BOOLEANS:
        return CellKind("gap" if text.lower() in GAPS else "boolean")
    if numeral := numerals.parse(text):
        marks, punctuation, unit, whole, sign = numeral
        ambiguous, plain = len(marks) > 1 and bool(punctuation), bool(_PLAIN.fullmatch(cell))
        label = _is_pair(text) or (sign == "-" and not unit and not re.search("[.,][0-9]{2}", text))
        gutter = 3 if re.search("[.,][0-9]{2} $", padded) else int(bool(re.search(",[0-9]{3} $", padded)))
        kind = CellKind("number", marks, ambiguous, punctuation, unit, whole, _digits(text), plain, sign)
        return kind._replace(label=label, gutter=gutter)
    if re.match(measures.CLOCK, text):
        return CellKind("measure", frozenset(".,"), unit=measures.HOURS, plain=False)
    amount, unit = measures.split(text)
    if unit and (bare := _classify(amount)).family == "number" and not bare.unit:
        digits = bare.digits.replace("code", "other")
        return bare._replace(family="measure", unit=unit, plain=False, digits=digits, label=False)
    return _date(text) if any(map(str.isdigit, text)) else TEXT


def _date(text: str) -> CellKind:
    day, offset = dates.split_time(text)
    if not (days := dates.parse(day)):
        return TEXT
    unit = "time" if day != text else "month" if dates.is_month(day) else ""
    short = not re.search("[0-9]{4}|年|^[RHS][0-9]", day)
    doubtful = frozenset(order for order, date in days.items() if short and date.year in dates.DOUBTFUL_YEARS)
    kind = CellKind("date", frozenset(days), len(set(days.values())) > 1, unit=unit, label=_is_pair(text))
    return kind._replace(sign=offset, doubtful=doubtful, plain=not short and unit != "month")


def _is_pair(text: str) -> bool:
    """Whether it could be two choices of a survey, or two years in a row."""
    if not (pair := _PAIR.fullmatch(text)):
        return False
    first, second = map(int, filter(None, pair.groups()))
    return second == first + 1 if pair[3] else first < second <= 50 or second < first <= 20


def _digits(text: str) -> str:
    if not text.isdigit():
        return ""
    return "code" if _CODE.fullmatch(text) else "hundreds" if len(text) == 3 else "other"
