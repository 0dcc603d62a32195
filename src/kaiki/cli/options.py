"""From the words of a command to the library's arguments."""

import re
from argparse import Namespace
from collections.abc import Collection
from dataclasses import fields
from pathlib import Path
from typing import Any

import kaiki
from kaiki.cli.assignments import baselines, declared_levels
from kaiki.errors import KaikiError
from kaiki.files.options import ReadOptions

_NUMBER = re.compile(r"[-+]?[\d.]+(e[-+]?\d+)?")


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

    def __init__(
        self,
        arguments: Namespace,
        contrasted: Collection[str] = (),
        penalty: "kaiki.ElasticNet | None" = None,
    ) -> None:
        shared = "weights", "frequency", "vcov", "cluster", "time", "lags", "where"
        self._shared = {name: getattr(arguments, name) for name in shared}
        self._shared["penalty"] = penalty
        self._shared["reference"] = _baselines(arguments, contrasted)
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


def chosen_penalty(arguments: Namespace) -> "kaiki.ElasticNet | None":
    """That of `kaiki fit`."""
    if arguments.penalty and arguments.l1_ratio is not None:
        raise KaikiError("Give --penalty or --l1-ratio, not both.")
    l1_ratio = {"lasso": 1.0, "ridge": 0.0}.get(arguments.penalty, arguments.l1_ratio)
    given = {name: value for name in ("strength", "rule", "keep") if (value := getattr(arguments, name))}
    if l1_ratio is None:
        if given or arguments.path:
            raise needs(f"--{next(iter(given), 'path')}", "--penalty")
        return None
    if arguments.step:
        raise KaikiError("Give a penalty or --step, not both.")
    if len(given.get("strength", ())) == 1:
        (given["strength"],) = given["strength"]
    return kaiki.ElasticNet(l1_ratio, folds=chosen_folds(arguments), seed=arguments.seed or 0, **given)


def chosen_folds(arguments: Namespace) -> int | str:
    """A count, or the name of a column."""
    folds: str = "10" if arguments.folds is None else arguments.folds
    return int(folds) if re.fullmatch(r"-?\d{1,9}", folds) else folds


def _baselines(arguments: Namespace, contrasted: Collection[str]) -> dict[str, str]:
    """A number that is contrasted has a reference, but no baseline unless it is made a factor."""

    def is_number(column: str, level: str) -> bool:
        as_factor = re.search(rf"factor\(\s*`?{re.escape(column)}`?\s*[,)]", arguments.formula)
        return (
            bool(_NUMBER.fullmatch(level))
            and not as_factor
            and column not in declared_levels(arguments.levels)
        )

    return {
        column: level
        for column, level in baselines(arguments.reference).items()
        if not (column in contrasted and is_number(column, level))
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
