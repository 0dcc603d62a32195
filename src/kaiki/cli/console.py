"""Standard output for results and standard error for all else, in whatever encoding they have."""

import codecs
import io
import os
import re
import sys
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from kaiki.errors import KaikiWarning
from kaiki.files.output import unwritable
from kaiki.messages import Message

_IN_ASCII = {
    **dict.fromkeys("−–—‐", "-"),
    **dict.fromkeys("‘’′ᵀ", "'"),
    **dict.fromkeys("“”", '"'),
    **dict.fromkeys("×·", "*"),
    **dict.fromkeys("≈∼˜", "~"),
    "²": "^2",
    "³": "^3",
    "⁻": "^-",
    "″": "''",
    "±": "+/-",
    "÷": "/",
    "√": "sqrt",
    "∞": "Inf",
    "≤": "<=",
    "≥": ">=",
    "≠": "!=",
    "→": "->",
    "←": "<-",
    "½": "1/2",
    "∫": "integral ",
    "Σ": "sum",
    "∂": "d",
    "ℓ": "l",
    "\u0302": "_hat",
    "ŷ": "y_hat",
    "\u0304": "_bar",
    "ȳ": "y_bar",
}
_GREEK = re.compile(r"GREEK \w+ LETTER (\w+)")


class Console:
    """`file_lang` is the language asked for. So is `lang`, unless the console can only show English."""

    def __init__(self, lang: str) -> None:
        codecs.register_error("kaiki", _spelled_out)
        self.out, self.err = _forgiving(sys.stdout), _forgiving(sys.stderr)
        self.lang = (
            lang if lang == "en" or _can_show(self.out, Message("Error: {text}").render(lang)) else "en"
        )
        self.file_lang = lang
        self._said: set[Message] = set()

    @contextmanager
    def session(self) -> Iterator[None]:
        """Hold warnings until the work ends, so that they neither break a progress bar nor scroll away."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", KaikiWarning)
            try:
                yield
            finally:
                for warning in (record.message for record in caught):
                    own = warning.message if isinstance(warning, KaikiWarning) else None
                    self.tell(own or Message("{problem}", problem=warning), warning=True)

    @contextmanager
    def writing(self) -> Iterator[TextIO]:
        """Standard output, which is flushed at the end."""
        try:
            yield self.out
            self.out.flush()
        except BrokenPipeError:
            raise
        except OSError as error:
            raise unwritable("<stdout>", error) from error

    def show(self, text: str) -> None:
        """Print a result whose control characters are already inert."""
        with self.writing() as out:
            print(text, file=out)

    def shown(self, messages: list[Message]) -> None:
        """Record that a result holds these warnings, so that one screen does not get them twice."""
        if self.out.isatty() and self.err.isatty():
            self._said.update(messages)

    def tell(self, message: Message, warning: bool) -> None:
        """Print a warning or a note, once."""
        if message not in self._said:
            self._said.add(message)
            line = (
                Message("Warning: {text}", text=message) if warning else Message("Note: {text}", text=message)
            )
            self._say(line)

    def refuse(self, message: Message) -> None:
        """Print an error."""
        self._say(Message("Error: {text}", text=message))

    def _say(self, message: Message) -> None:
        print(message.render(self.lang), file=self.err, flush=True)


def _forgiving(stream: TextIO | None) -> TextIO:
    if stream is None:  # the shell has closed it
        return open(os.devnull, "w", encoding="utf-8")  # noqa: PTH123
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="kaiki")
    return stream


def _can_show(stream: TextIO, text: str) -> bool:
    try:
        text.encode(stream.encoding or "utf-8")
    except UnicodeError:
        return False
    return True


def _spelled_out(error: UnicodeError) -> tuple[bytes, int]:
    """Mathematics that an encoding lacks is written in ASCII. Other text is escaped, to stay distinct."""
    assert isinstance(error, UnicodeEncodeError)
    return "".join(map(_in_ascii, error.object[error.start : error.end])).encode(), error.end


def _in_ascii(character: str) -> str:
    if character in _IN_ASCII:
        return _IN_ASCII[character]
    if greek := _GREEK.fullmatch(unicodedata.name(character, "")):
        return greek[1].lower() if character.islower() else greek[1].title()
    plain = unicodedata.normalize("NFKC", character).replace("−", "-")
    return plain if plain.isascii() else ascii(character)[1:-1]
