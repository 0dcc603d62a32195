"""Numbers as people write them: ¥1,234 and 1.234,5 and （１２） and 5%."""

import re

import polars as pl

_ASCII_FOR = {
    **{chr(0xFEE0 + ord(c)): c for c in "0123456789+-.,%$()/:"},
    **dict.fromkeys("−‐‑‒–﹣", "-"),
    **dict.fromkeys("\u00a0\u2007\u2009\u202f\u3000", " "),
    **dict.fromkeys("￥\\", "¥"),  # cp932 has its yen sign where ASCII has the backslash
    "’": "'",
}
_TO_ASCII = str.maketrans(_ASCII_FOR)
CURRENCY = "$€£¥₩₹円"
_MINUS = "-▲△"  # Japanese accounts mark a loss with a triangle

# True of every number and of little else, and simple enough for Polars to test on each row.
ROUGHLY = rf"^[{_MINUS}+( {CURRENCY}]*[0-9.,' ]+(?:[eE][-+]?[0-9]+)?[-) %{CURRENCY}]*$"

_PARTS = re.compile(
    rf"(?P<before>[{_MINUS}+( {CURRENCY}]*)(?P<digits>[0-9.,' ]*[0-9]\.?)(?P<exponent>[eE][-+]?[0-9]+)?"
    rf"(?P<after>[-) %{CURRENCY}]*)"
)
_SIGNS = {("", ""), ("+", ""), ("(", ")"), ("", "-"), *((minus, "") for minus in _MINUS)}
_DIGITS = {
    mark: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}([{group}' ])[0-9]{{3}}(?:\1[0-9]{{3}})*{lakhs})(?:[{mark}][0-9]*)?"
    )
    for mark, group, lakhs in ((".", ",", "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"), (",", ".", ""))
}
_INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)


def to_ascii(text: str) -> str:
    """The text with full-width and typographic forms of digits and signs made plain."""
    return text if text.isascii() and "\\" not in text else text.translate(_TO_ASCII)


def ascii_cells(cells: pl.Expr) -> pl.Expr:
    """`to_ascii` for a column. NFKC would not do: it turns 10² into 102 and ① into 1."""
    return cells.str.replace_many(_ASCII_FOR)


def parse(text: str) -> tuple[frozenset[str], str, str, bool, str] | None:
    """If `text`, made ASCII, is a number: its readings, punctuation, unit, wholeness and closing sign."""
    parts = _PARTS.fullmatch(text)
    if not parts:
        return (frozenset(".,"), "", "", False, "") if _INFINITY.fullmatch(text) else None
    digits = parts["digits"]
    unit = "".join(c for c in parts["before"] + parts["after"] if c in CURRENCY + "%")
    signs = tuple(parts[side].replace(unit, "").replace(" ", "") for side in ("before", "after"))
    marks = frozenset(mark for mark, pattern in _DIGITS.items() if pattern.fullmatch(digits))
    unit = unit.replace("円", "¥")
    if not marks or signs not in _SIGNS or len(unit) > 1 or (unit, signs[1]) == ("¥", "-"):  # ¥500- is 500
        return None
    punctuation = "".join(mark for mark in ".," if mark in digits)
    whole = not parts["exponent"] and sum(map(str.isdigit, digits)) <= 18
    return marks, punctuation, unit, whole, signs[1]


def convert(cells: pl.Expr, mark: str, dtype: type[pl.DataType], percent: bool) -> pl.Expr:
    """The values of cells that `parse` accepts under the decimal `mark`."""
    text = ascii_cells(cells)
    size = text.str.replace_all(rf"^[^0-9a-zA-Z{mark}]+|[^0-9a-zA-Z]+$|[^0-9a-zA-Z{mark}+-]", "")
    size = size.str.replace(",", ".", literal=True)
    if percent:  # moving the point in the text is exact, where 0.7 / 100 is not 0.007
        value = pl.coalesce((size + "e-2").cast(dtype, strict=False), size.cast(dtype, strict=False) / 100)
    else:
        value = size.cast(dtype, strict=False)
    return pl.when(text.str.contains(rf"^[^0-9]*[{_MINUS}(]|-[^0-9]*$")).then(-value).otherwise(value)
