"""What one cell of text could be."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from kaiki.files import dates, measures, numerals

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

_CODE = re.compile(r"0[0-9]+|[0-9]{19,}")
_PLAIN = re.compile(r"[-+]?[0-9.]+([eE][-+]?[0-9]+)?|[-+]?inf(inity)?", re.IGNORECASE)


class Kind(NamedTuple):
    """All that typing a column needs to know of a cell."""

    family: str  # blank, missing, gap, number, measure, date, boolean or text
    readings: frozenset[str] = frozenset()  # the decimal marks or date orders under which it is valid
    ambiguous: bool = False  # those readings give different values
    punctuation: str = ""  # a number's points and commas
    unit: str = ""
    whole: bool = False  # an integer, unless its punctuation is the decimal mark
    digits: str = ""  # for bare digits: "code" (007), "hundreds" (could lie among 1.234 as 987) or "other"
    plain: bool = True  # written as a program would write it
    timed: bool = False


TEXT = Kind("text")
DECIMAL = Kind("number", frozenset("."), punctuation=".", whole=True)


def tidy(cell: str) -> str:
    """The cell without padding, with plain spaces for no-break ones, and with its accents composed."""
    cell = cell.strip(PADDING)
    return cell if cell.isascii() else unicodedata.normalize("NFC", cell.replace(NO_BREAK_SPACE, " "))


def classify(cell: str) -> Kind:
    """The kind of a cell."""
    return _classify(cell) if len(cell) < 400 else TEXT


def is_value(cell: str) -> bool:
    """Whether the cell is a number or a date."""
    return classify(cell).family in ("number", "date")


@lru_cache(maxsize=4096)
def _classify(cell: str) -> Kind:
    cell = cell.strip(PADDING)
    if cell in MISSING:
        return Kind("missing" if cell else "blank")
    text = numerals.to_ascii(cell)
    if text.lower() in GAPS:
        return Kind("gap")
    if text.lower() in BOOLEANS:
        return Kind("boolean")
    if numeral := numerals.parse(text):
        marks, punctuation, unit, whole = numeral
        ambiguous = len(marks) > 1 and bool(punctuation)
        plain = bool(_PLAIN.fullmatch(cell))
        return Kind("number", marks, ambiguous, punctuation, unit, whole, _digits(text), plain)
    amount, unit = measures.split(text)
    if unit and (bare := _classify(amount)).family == "number" and not bare.unit:
        return bare._replace(
            family="measure", unit=unit, plain=False, digits=bare.digits.replace("code", "other")
        )
    if sum(map(str.isdigit, text)) < 2:  # too few for a date
        return TEXT
    day, timed = dates.split_time(text)
    if days := dates.parse(day):
        return Kind("date", frozenset(days), len(set(days.values())) > 1, timed=timed)
    return TEXT


def _digits(text: str) -> str:
    if not text.isdigit():
        return ""
    return "code" if _CODE.fullmatch(text) else "hundreds" if len(text) == 3 else "other"
