"""The library's advice in the command line's own syntax: `--vcov HC3` for `vcov="HC3"`.

Each option and result of the library is a flag of the same name, so a few rules respell every sentence, in
every language. They work on the template, before its slots are filled, and so never touch a user's text.
"""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from kaiki.cli.assignments import assignment
from kaiki.cli.spelling import flag_of, quoted
from kaiki.messages import Message, catalogue

_OTHER_NAMES = {"kind": "interval", "groups": "no_groups", "tidy": "json"}
_START = r"(?<![A-Za-z0-9_{.-])"
# A call of a method, or of a formula's function, whose arguments are no flags.
_CALL = _START + r"(?P<call>[a-z_]+)\((?P<arguments>[^()]*)\)"
# An option, and perhaps its value with some alternatives.
_OPTION = (
    _START + r"(?P<option>[a-z_]+|\{option\})="
    r'(?!kk\.)(?P<values>True|False|\{levels\}|"[^"]*"(?:(?:, |,? or |、| か | または )"[^"]*")*)?'
)
# The reader's options are named bare: "set encoding", 「encoding を指定」.
_BARE = _START + r"(?P<bare>(?<=[Ss]et )[a-z_]+\b|[a-z_]+(?= [をに]))"
_PYTHON = re.compile(f"{_CALL}|{_OPTION}|{_BARE}")
# The family alone chooses between lm and glm.
_GLM = re.compile(r"glm (?:with|で) (?=family=)")


class Advice:
    """Knows the commands and the flags, by their names in Python."""

    def __init__(self, commands: Collection[str], flags: Collection[str], reading: Collection[str]) -> None:
        self._commands, self._flags, self._reading = commands, {*flags, "{option}"}, reading

    @contextmanager
    def speaking(self) -> Iterator[None]:
        """Meanwhile every message is respelt, before any layout wraps it into lines."""
        render = Message.render

        def respelt(self_: Message, lang: str = "en") -> str:
            template = self_.template if lang == "en" else catalogue(lang).get(self_.template, self_.template)
            values = self_.values
            if "levels={levels}" in template:
                values = values | {"levels": _levels_flags(str(values["levels"]))}
            return render(Message(self.respelt(template), **values), lang)

        Message.render = respelt  # type: ignore[method-assign, assignment]
        try:
            yield
        finally:
            Message.render = render  # type: ignore[method-assign]

    def respelt(self, template: str) -> str:
        """What has no flag or command stays as it is."""
        return _PYTHON.sub(lambda found: self._replacement(found) or found[0], _GLM.sub("", template))

    def _replacement(self, found: re.Match[str]) -> str | None:
        if found["bare"]:
            return flag_of(found["bare"]) if found["bare"] in self._reading else None
        name = found["call"] or found["option"]
        name = "plot_kind" if name == "plot" and found["arguments"] else _OTHER_NAMES.get(name, name)
        if found["call"] and name in self._commands and name not in self._flags:
            return f"kaiki {name}"
        if name not in self._flags or found["call"] == "scale":
            return None
        if found["values"] == "{levels}":
            return "{levels}"
        values = self.respelt(found["arguments"]) if found["call"] else found["values"] or ""
        values = "" if values in ("True", "False") else re.sub(r'"([\w.]+)"', r"\1", values)
        return f"{flag_of(name)} {values}".rstrip()


def _levels_flags(offered: str) -> str:
    """Ready to paste."""
    return " ".join(f"--levels {quoted(assignment(*pair))}" for pair in json.loads(offered).items())
