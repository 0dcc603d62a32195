"""Dates as people write them: 2024-01-05, 5.1.2024, Jan 5, 2024, 2024年1月5日, 令和6年1月5日."""

import re
from datetime import date

import polars as pl

from kaiki.files.text.numerals import ascii_cells

ORDERS = ("ymd", "dmy", "mdy")
# Two digits are a year from 1969 on in POSIX, and from 1930 on in Excel. Where they differ, nobody knows.
YEARS_FROM = 1969
DOUBTFUL_YEARS = range(min(2030, date.today().year + 1), 2069)  # nor if it would lie in the future

# Both are written so that Python and Polars read them alike.
TIME = (
    r"(?:T|,? +)(?P<hour>[01]?[0-9]|2[0-3]):(?P<minute>[0-5][0-9])(?::(?P<second>[0-5][0-9](?:\.[0-9]+)?))?"
    r" ?(?P<half>[AaPp][Mm])? ?(?P<zone>Z|UTC|(?P<sign>[-+])(?P<hours>[01][0-9]):?(?P<minutes>[0-5][0-9])?)?$"
)
ROUGHLY = (
    r"^[^0-9]{0,10}[0-9]{1,4}[^0-9]{1,12}[0-9]{1,4}(?:[^0-9]{1,2}[0-9]{1,4})?(?:日? ?\(.\)|[日月])?$"
    r"|元年|^[A-Za-z]{3,9}\.?[- ][0-9]{4}$"
)

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:n]: i for i, name in enumerate(_MONTH_NAMES.split(), 1) for n in (3, 4, None)}
_ERAS = {"令和": 2018, "平成": 1988, "昭和": 1925, "大正": 1911, "明治": 1867}
_ERA_LETTERS = {"R": 2018, "H": 1988, "S": 1925}

# Left for `re` to compile on first use, since most files hold no dates.
_WEEKDAY = r" ?\([月火水木金土日]\)$"
_NUMERIC = r"([0-9]{1,4})([-/.])([0-9]{1,2})\2([0-9]{1,4})"
_JAPANESE = r"(\D\D)? ?([0-9]{1,4}|元)年 ?([0-9]{1,2})月(?: ?([0-9]{1,2})日)?"
_ERA_LETTER = r"([RHS])([0-9]{1,2})[./]([0-9]{1,2})[./]([0-9]{1,2})"
_DAY_MONTH = r"(?P<d>[0-9]{1,2})[-. ] ?(?P<m>[A-Za-z]{3,9})[-., ]+(?P<y>[0-9]{4}|[0-9]{2})"
_MONTH_DAY = r"(?P<m>[A-Za-z]{3,9})\.? (?P<d>[0-9]{1,2}),? (?P<y>[0-9]{4})"
_MONTH_ALONE = (
    r"(?P<y>(?:19|20)[0-9]{2})(?:/|-(?=..))(?P<m>[0-9]{1,2})",
    r"(?P<m>[0-9]{1,2}/|[A-Za-z]{3,9}\.?[- ])(?P<y>(?:19|20)[0-9]{2})",
)


def split_time(text: str) -> tuple[str, str]:
    """The text without its time of day, and that time's offset from UTC."""
    time = re.search(TIME, text) if ":" in text else None
    return (text[: time.start()], time["zone"] or "") if time else (text, "")


def in_zone(moments: pl.Series, offsets: set[str]) -> pl.Series:
    """Times in UTC, shown in the zone that all were written in if that is a whole number of hours away."""
    shared = re.fullmatch("([-+](?:0[0-9]|1[0-2])):?(?:00)?", "|".join(offsets))
    zone = f"Etc/GMT{-int(shared[1]):+}" if shared and int(shared[1]) else "UTC"
    return moments.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)


def is_month(text: str) -> bool:
    """Whether a date is written without its day."""
    return text.endswith("月") or any(re.fullmatch(pattern, text) for pattern in _MONTH_ALONE)


def parse(text: str, years_from: int = YEARS_FROM) -> dict[str, date]:
    """The day that `text`, made ASCII and without a time, means in each order in which it means one."""
    text = re.sub(_WEEKDAY, "", text)
    if match := re.fullmatch(_NUMERIC, text):
        first, separator, middle, last = match.groups()
        if len(first) < 4:
            return _by_order(first, middle, last, separator, years_from)
        day = _day(int(first), int(middle), int(last)) if len(last) <= 2 else None
    else:
        day = _with_words(text, years_from)
    return dict.fromkeys(ORDERS, day) if day else {}


def convert(cells: pl.Series, order: str, timed: bool, years_from: int) -> pl.Series:
    """The values of cells that `parse` accepts in `order`. A time with an offset is moved to UTC."""
    text = pl.select(ascii_cells(pl.lit(cells))).to_series()
    written = text.str.replace(TIME, "") if timed else text
    meanings = {day: parse(day, years_from).get(order) for day in written.drop_nulls().unique()}
    days = written.replace_strict(meanings, default=None, return_dtype=pl.Date)
    if not timed:
        return days
    return text.str.extract_groups(TIME).struct.unnest().select(days.cast(pl.Datetime) + _clock()).to_series()


def _clock() -> pl.Expr:
    """The time since midnight, from the groups of TIME."""
    parts = "hour", "minute", "second", "hours", "minutes"
    hour, minute, second, hours, minutes = (pl.col(part).cast(pl.Float64).fill_null(0) for part in parts)
    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half == "am").then(hour % 12).when(half == "pm").then(hour % 12 + 12).otherwise(hour)
    offset = (hours * 60 + minutes) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    seconds = (hour * 60 + minute - offset) * 60 + second
    return pl.duration(microseconds=(seconds * 1e6).round().cast(pl.Int64))


def _by_order(first: str, middle: str, last: str, separator: str, years_from: int) -> dict[str, date]:
    if len(first) > 2 or (separator != "/" and len(last) < 4 and len(first + middle + last) != 6):
        return {}  # 1.2.10 is a version and 3-2-11 an address
    days = {}
    if len(last) in (2, 4):
        days["dmy"] = _day(_year(last, years_from), int(middle), int(first))
        days["mdy"] = _day(_year(last, years_from), int(first), int(middle))
    if len(first) == 2 and len(last) <= 2:
        days["ymd"] = _day(_year(first, years_from), int(middle), int(last))
    return {order: day for order, day in days.items() if day}


def _with_words(text: str, years_from: int) -> date | None:
    if match := re.fullmatch(_JAPANESE, text) or re.fullmatch(_ERA_LETTER, text):
        era, year, month, day = match.groups()
        start = (_ERAS | _ERA_LETTERS).get(era, 0)
        if start or (not era and len(year) == 4):
            return _day(start + int(year.replace("元", "1")), int(month), int(day or 1))
    for pattern in (_DAY_MONTH, _MONTH_DAY, *_MONTH_ALONE):
        if match := re.fullmatch(pattern, text):
            month = match["m"].lower().rstrip("/.- ")
            number = int(month) if month.isdigit() else _MONTHS.get(month, 0)
            return _day(_year(match["y"], years_from), number, int(match.groupdict().get("d", 1)))
    return None


def _year(digits: str, first: int) -> int:
    return int(digits) if len(digits) == 4 else first + (int(digits) - first) % 100


def _day(year: int, month: int, day: int) -> date | None:
    try:
        return date(year, month, day)
    except ValueError:
        return None
