"""From the words of a command to the library's arguments."""

from argparse import Namespace
from dataclasses import fields
from pathlib import Path
from typing import Any

import kaiki
from kaiki.cli.assignments import baselines, declared_levels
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
        self._shared["reference"] = baselines(arguments.reference)
        self._shared["levels"] = declared_levels(arguments.levels)
        own = {name: getattr(arguments, name) for name in ("link", "event", "zero", "hurdle", "method")}
        own["family"] = _family(arguments.family, arguments.power, arguments.theta)
        self._own = {name: value for name, value in own.items() if value is not None}

    def __call__(self, formula: str, data: Any) -> "kaiki.Fit":
        if self._own:
            return kaiki.glm(formula, data, **{"family": "gaussian", **self._own}, **self._shared)
        return kaiki.lm(formula, data, **self._shared)

    def each(self, arguments: Namespace) -> "list[kaiki.Fit]":
        """A fit for each of the command's formulas."""
        # A pipe can be read only once, and a scan keeps what came of it.
        data = data_to_fit(arguments, stream=arguments.data == "-" or Path(arguments.data).is_fifo())
        return [self(formula, data) for formula in arguments.formulas]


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
