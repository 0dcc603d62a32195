"""An argument parser whose help and complaints are Kaiki's messages."""

import argparse
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NoReturn

from kaiki.errors import KaikiError
from kaiki.messages import Message

_PATHS = ("DATA", "MODEL", "HTML", "PNG", "FILE")


class ArgumentGroup:
    """Arguments that the help lists under one heading."""

    def __init__(self, parser: "Parser", title: Message) -> None:
        self._lang, self._group = parser.lang, parser.add_argument_group(title.render(parser.lang))

    def option(self, names: str, value: str | None, help: Message, **settings: Any) -> None:
        """A flag that takes a `value`, or a positional argument shown as that."""
        settings.setdefault("type", str if value in _PATHS else _in_utf8)
        self._add(names, help, metavar=value, **settings)

    def switch(self, names: str, help: Message, action: str = "store_true", **settings: Any) -> None:
        """A flag that takes no value."""
        self._add(names, help, action=action, **settings)

    def _add(self, names: str, help: Message, **settings: Any) -> None:
        self._group.add_argument(*names.split(), help=help.render(self._lang).replace("%", "%%"), **settings)


class Parser(argparse.ArgumentParser):
    """Help is printed as it is written, since argparse would wrap Japanese at twice the width."""

    def __init__(
        self, lang: str, purpose: Message, examples: Sequence[str], guide: Message | None, **settings: Any
    ) -> None:
        shown = "\n  ".join([Message("Examples").render(lang) + ":", *examples])
        super().__init__(
            description=purpose.render(lang),
            epilog=f"{guide.render(lang)}\n\n{shown}" if guide else shown,
            formatter_class=partial(argparse.RawTextHelpFormatter, max_help_position=27),
            add_help=False,
            allow_abbrev=False,
            **settings,
        )
        self.lang = lang

    @property
    def flags(self) -> list[str]:
        """The name in Python of each."""
        return [action.dest for action in self._actions if action.option_strings]

    def error(self, message: str) -> NoReturn:
        self.refuse(Message("{problem}", problem=message))

    def refuse(self, problem: Message) -> NoReturn:
        """Stop at a mistake in the arguments."""
        raise KaikiError("{problem} See: {command} --help", problem=problem, command=self.prog)

    def refuse_leftover(self, word: str) -> NoReturn:
        """Stop at a word that is no argument of this command."""
        from difflib import get_close_matches

        if not word.startswith("--"):
            self.refuse(
                Message(
                    '"{word}" is one argument too many. Put quotes around a formula or a glob.', word=word
                )
            )
        flag = word.partition("=")[0]
        if close := get_close_matches(flag, re.findall(r"--[a-z-]+", self.format_help()), n=1, cutoff=0.7):
            self.refuse(Message("There is no option {flag}. Did you mean {close}?", flag=flag, close=close))
        self.refuse(Message("There is no option {flag}.", flag=flag))


def _in_utf8(word: str) -> str:
    """Under an ASCII locale, Python leaves the bytes of other characters undecoded."""
    return word.encode(errors="surrogateescape").decode(errors="surrogateescape")


@contextmanager
def speaking(lang: str) -> Iterator[None]:
    """Meanwhile, answer argparse's calls of gettext with Kaiki's sentences. They are known by their start."""
    value = "%(value)r"
    sentences = {
        "usage: ": Message("usage: "),
        "the following arguments are required": Message("{names} must be given.", names="%s"),
        "argument %(": Message("{flag} {problem}", flag="%(argument_name)s", problem="%(message)s"),
        "expected one argument": Message("needs a value."),
        "ignored explicit argument": Message("takes no value, but got {value}.", value="%r"),
        "invalid %(type)s value": Message("needs a number, not {value}.", value=value),
        "invalid choice": Message("can be {choices}, but not {value}.", choices="%(choices)s", value=value),
    }

    def translate(text: str) -> str:
        return next((own.render(lang) for start, own in sentences.items() if text.startswith(start)), text)

    hooks = vars(argparse)
    gettext, hooks["_"] = argparse._, translate  # type: ignore[attr-defined]
    try:
        yield
    finally:
        hooks["_"] = gettext
