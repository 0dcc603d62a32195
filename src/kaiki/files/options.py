"""What a user can say about a file that the file does not say itself."""

import codecs
from dataclasses import dataclass

from kaiki.errors import KaikiError


@dataclass(frozen=True)
class ReadOptions:
    """Each option that is None is worked out from the file.

    `sheet` is a name, or a position counted from 1. `dates` is "dmy", "mdy" or "ymd".
    """

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    sheet: str | int | None = None
    dates: str | None = None

    def __post_init__(self) -> None:
        if self.separator in ("\\t", "tab"):  # a tab is hard to type in a shell
            object.__setattr__(self, "separator", "\t")
        if self.encoding is not None and not _is_text_encoding(self.encoding):
            raise KaikiError(
                'The encoding "{encoding}" is not known. Usual ones are utf-8, utf-16, cp932 and cp1252.',
                encoding=self.encoding,
            )
        if self.separator is not None and not _is_separator(self.separator):
            raise KaikiError(
                'separator must be one ASCII character, such as "," or ";" or "tab", not "{separator}".',
                separator=self.separator,
            )
        if self.decimal not in (None, ".", ","):
            raise KaikiError('decimal must be "." or ",", not "{decimal}".', decimal=self.decimal)
        if isinstance(self.sheet, bool) or not isinstance(self.sheet, str | int | None):
            raise KaikiError('sheet must be a name or a position, not "{sheet}".', sheet=self.sheet)
        if self.dates not in (None, "dmy", "mdy", "ymd"):
            raise KaikiError(
                'dates must be "dmy" (day first), "mdy" (month first) or "ymd", not "{dates}".',
                dates=self.dates,
            )


def _is_text_encoding(name: str) -> bool:
    try:
        "".encode(codecs.lookup(name).name)  # codecs such as base64 pass the lookup but fail here
    except (LookupError, TypeError, ValueError):
        return False
    return True


def _is_separator(text: object) -> bool:
    return isinstance(text, str) and len(text) == 1 and text.isascii() and text not in '"\r\n\0'
