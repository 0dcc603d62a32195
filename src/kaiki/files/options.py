"""What a user can say about a file that the file does not say itself."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from kaiki.errors import KaikiError


@dataclass(frozen=True)
class ReadOptions:
    """The options of `kaiki.read`. Each that is None is worked out from the file."""

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    sheet: str | int | None = None
    dates: str | None = None
    missing: Sequence[str] | None = None
    years_from: int | None = None

    def __post_init__(self) -> None:
        if self.separator in ("\\t", "tab"):  # a tab is hard to type in a shell
            object.__setattr__(self, "separator", "\t")
        if (marks := self.missing) is not None:
            marks = marks if isinstance(marks, Iterable) and not isinstance(marks, str) else [marks]
            object.__setattr__(self, "missing", tuple(str(mark).strip() for mark in marks))
        rules = {
            "encoding": (_is_text_encoding(self.encoding), "utf-8, utf-16, cp932, cp1252, …"),
            "separator": (re.fullmatch(r'(?!["\r\n])[\x01-\x7f]', str(self.separator)), "; | , tab …"),
            "decimal": (self.decimal in (".", ","), '".", ","'),
            "sheet": (isinstance(self.sheet, str) or type(self.sheet) is int, '"Sheet1", 1, 2, …'),
            "dates": (self.dates in ("dmy", "mdy", "ymd"), '"dmy", "mdy", "ymd"'),
            "years_from": (self.years_from in range(1000, 3000), "1930, 1950, …"),
        }
        for name, (valid, examples) in rules.items():
            if (value := getattr(self, name)) is not None and not valid:
                values = {"option": name, "value": value, "examples": examples}
                raise KaikiError('{option} cannot be "{value}". It takes: {examples}', **values)


def _is_text_encoding(name: Any) -> bool:
    try:
        return "".encode(name) is not None  # codecs such as base64 pass a lookup but fail here
    except (LookupError, TypeError, ValueError):
        return False


DEFAULTS = ReadOptions()
