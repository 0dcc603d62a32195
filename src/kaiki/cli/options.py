"""From the words of a command to the library's arguments."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import Any

import kaiki
from kaiki.errors import KaikiError
from kaiki.files.options import ReadOptions


def read_options(arguments: Namespace) -> ReadOptions:
    """The reader's options."""
    return ReadOptions(**{field.name: getattr(arguments, field.name) for field in fields(ReadOptions)})


def data_to_fit(arguments: Namespace, stream: bool = False) -> Any:
    """The data, of which only a formula's columns will be typed."""
    if stream or arguments.stream:
        from kaiki.files.scan import Scan

        return Scan(arguments.data, read_options(arguments))
    from kaiki.data.inputs import DataFile

    return DataFile(arguments.data, read_options(arguments))


class Fitter:
    """`lm`, or `glm` if any of its own options is given. The options are checked before any data is read."""

    def __init__(self, arguments: Namespace) -> None:
        self._shared = {
            name: getattr(arguments, name) for name in ("weights", "frequency", "vcov", "cluster")
        }
        self._shared["reference"] = _baselines(arguments.reference)
        own = {name: getattr(arguments, name) for name in ("link", "event", "method")}
        own["family"] = _family(arguments.family, arguments.power, arguments.theta)
        self._own = {name: value for name, value in own.items() if value is not None}

    def __call__(self, formula: str, data: Any) -> "kaiki.Fit":
        if self._own:
            return kaiki.glm(formula, data, **{"family": "gaussian", **self._own}, **self._shared)
        return kaiki.lm(formula, data, **self._shared)


def held_values(words: Sequence[str]) -> dict[str, list[str]]:
    """The values of each --at. One that holds a comma is put in double quotes, as in CSV."""
    import csv

    values: dict[str, list[str]] = {}
    for column, listed in _assignments(words, "--at", "age=30,50"):
        rows = csv.reader(listed.splitlines(), skipinitialspace=True)
        values.setdefault(column, []).extend(cell for row in rows for cell in row)
    return values


def _baselines(words: Sequence[str]) -> dict[str, str]:
    baselines: dict[str, str] = {}
    for column, level in _assignments(words, "--reference", "race=white"):
        if baselines.setdefault(column, level) != level:
            raise KaikiError("--reference gives {column} two baselines. Give one.", column=column)
    return baselines


def _assignments(words: Sequence[str], flag: str, example: str) -> Iterator[tuple[str, str]]:
    for word in words:
        column, _, value = (part.strip() for part in word.partition("="))
        if not column or not value:
            raise KaikiError(
                '{flag} takes a column and a value, such as {example}, not "{word}".',
                flag=flag,
                example=example,
                word=word,
            )
        yield column, value


def _family(name: str | None, power: float | None, theta: float | None) -> "str | kaiki.Family | None":
    kind = (name or "").lower()
    for flag, value, family in (("--power", power, "tweedie"), ("--theta", theta, "negbin")):
        if value is not None and kind != family:
            raise needs(flag, f"--family {family}")
    if kind == "tweedie":
        if power is None:
            raise needs("--family tweedie", "--power")
        return kaiki.Tweedie(power)
    return name if theta is None else kaiki.NegativeBinomial(theta)


def needs(flag: str, other: str) -> KaikiError:
    """The refusal for an option that would do nothing without another."""
    return KaikiError("{flag} needs {other} too.", flag=flag, other=other)
