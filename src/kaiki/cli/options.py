"""From the words of a command to the library's arguments."""

from argparse import Namespace
from dataclasses import fields
from pathlib import Path
from typing import Any

import kaiki
from kaiki.cli.assignments import baselines, declared_levels, held_values
from kaiki.errors import KaikiError
from kaiki.files.options import ReadOptions


def read_options(arguments: Namespace) -> ReadOptions:
    """The reader's options."""
    return ReadOptions(**{field.name: getattr(arguments, field.name) for field in fields(ReadOptions)})


def data_to_fit(arguments: Namespace, path: str | None = None, *, again: bool = False) -> Any:
    """The command's data or another file, of which only a formula's columns will be typed.

    It may be read `again`. A pipe can be read only once, and a scan keeps what came of it.
    """
    path = arguments.data if path is None else path
    if arguments.stream or (again and (path == "-" or Path(path).is_fifo())):
        from kaiki.files.scan import Scan

        return Scan(path, read_options(arguments))
    from kaiki.data.inputs import DataFile

    return DataFile(path, read_options(arguments))


def saved_model(arguments: Namespace) -> "kaiki.Model":
    """The model of `kaiki predict` or `kaiki score`."""
    try:
        return kaiki.load(arguments.model)
    except KaikiError as error:
        if arguments.data.lower().endswith(".json") and not arguments.model.lower().endswith(".json"):
            raise KaikiError(
                "The model comes first, then the data: kaiki {command} {model} {data}",
                command=arguments.command,
                model=arguments.data,
                data=arguments.model,
            ) from error
        raise


class Fitter:
    """`lm`, or `glm` if any of its own options is given. The options are checked before any data is read."""

    def __init__(self, arguments: Namespace) -> None:
        shared = "weights", "frequency", "vcov", "cluster", "time", "lags", "where"
        self._shared = {name: getattr(arguments, name) for name in shared}
        self._shared["reference"] = _baselines(arguments)
        self._shared["levels"] = declared_levels(arguments.levels)
        own = {name: getattr(arguments, name) for name in ("link", "event", "zero", "hurdle", "method")}
        own["family"] = _family(arguments.family, arguments.power, arguments.theta)
        self._own = {name: value for name, value in own.items() if value is not None}

    def __call__(self, formula: str, data: Any) -> "kaiki.Fit":
        if self._own in ({}, {"method": "reml"}):
            return kaiki.lm(formula, data, **self._shared)
        return kaiki.glm(formula, data, **{"family": "gaussian", **self._own}, **self._shared)

    def each(self, arguments: Namespace) -> "list[kaiki.Fit]":
        """A fit for each of the command's formulas."""
        data = data_to_fit(arguments, again=True)
        return [self(formula, data) for formula in arguments.formulas]


def _baselines(arguments: Namespace) -> dict[str, str]:
    """A number that is contrasted at chosen values has a reference, but no baseline."""
    contrasted = set(getattr(arguments, "contrasts", None) or ())
    numbers = contrasted and contrasted & held_values(arguments.at).keys()
    return {
        column: level
        for column, level in baselines(arguments.reference).items()
        if not (column in numbers and level.lstrip("+-.")[:1].isdecimal())
    }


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
