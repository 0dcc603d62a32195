"""Fitting again on a fit's data: with another formula or other options, and without each fold."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np

from kaiki.api.binding import Binder
from kaiki.api.fit import Fit, FitCall
from kaiki.api.fitting import glm
from kaiki.data.source import InMemory, Source
from kaiki.data.table import Coded, Column
from kaiki.data.threads import Arithmetic
from kaiki.design.folds import deal
from kaiki.design.levels import Levels
from kaiki.design.rows import Rows
from kaiki.diagnostics.validation import cross_validate
from kaiki.errors import KaikiError
from kaiki.estimation.fingerprint import fingerprint_of
from kaiki.estimation.records import Columns, Regression
from kaiki.formula.names import ColumnNames
from kaiki.formula.parser import parse_expression, parse_formula
from kaiki.formula.syntax import columns_in, label, walk
from kaiki.formula.updating import updated
from kaiki.formula.values import Unusable
from kaiki.likelihoods.choose import TWO_PARTS


def update(fit: Fit, formula: str, changes: Mapping[str, Any]) -> Fit:
    """The fit's own call again, with these changes."""
    call, changes = _call_of(fit), dict(changes)
    known = [*_parameters(glm)[1:], *_parameters(call.fitter)[1:]]
    if unknown := [name for name in changes if name not in known]:
        raise KaikiError(
            "update() has no option {name}. It takes: {known}.",
            name=unknown[0],
            known=[*dict.fromkeys(known)],
        )
    binder = Binder(call.spec)
    if (data := changes.pop("data", None)) is None:
        _reopened(fit.regression, binder, data := _data_of(fit))
        names: Sequence[str] | None = binder.names
    else:
        names = None
    text = updated(call.spec.formula, call.screening.formula.dot, formula, names)
    given = {
        name: value
        for name, value in (_inherited(call, text, changes) | changes).items()
        if value is not None
    }
    options: dict[str, Any] = {"family": "gaussian", **given}
    own = _parameters(call.fitter)
    if any(name in given and name not in own for name in changes):
        return glm(text, data, **options)
    return call.fitter(text, data, **{name: value for name, value in options.items() if name in own})


def validate(fit: Fit, folds: int | str, group: str | None, seed: int) -> Columns:
    """The rows of a cluster are not independent, so by default they stay in one fold.

    Nor are neighbours in a series, whose folds are stretches of time. A penalty knows of clusters by its
    column of folds.
    """
    criteria, fit = _call_of(fit).criteria, _call_of(fit).candidates or fit
    call, regression = _call_of(fit), fit.regression
    if not isinstance(group, str | None):
        raise KaikiError("group= takes the name of a column.")
    roles, formula = regression.estimates.spec.roles, call.screening.formula
    named = [name for name in (folds, group) if isinstance(name, str)]
    if not set(named) <= {*formula.predictor_columns, *columns_in(*formula.group_factors), *roles.columns}:
        binder = Binder(call.spec, named)
        regression = replace(regression, rows=_reopened(regression, binder, _data_of(fit)))
        matched = dict(zip(named, binder.groupings, strict=True))
        folds, group = matched[folds] if isinstance(folds, str) else folds, group and matched[group]
    with Arithmetic():
        if roles.folds and not named and isinstance(folds, int):
            folds = min(folds, deal(regression.rows, roles.folds).count)
        dealt = deal(
            regression.rows, folds, group if named else roles.folds or roles.cluster, seed, roles.time
        )
    return cross_validate(regression, call.screening, dealt, criteria)


def _inherited(call: FitCall, formula: str, changes: dict[str, Any]) -> dict[str, Any]:
    """The call's options, but for those that belonged to something which has been changed."""
    options: dict[str, Any] = call.spec.options | {"vcov": call.vcov}
    response, terms = parse_formula(formula)
    if "family" in changes:
        del options["link"]
    if options.get("method") == "reml":  # the default, which another family does not have
        del options["method"]
    if call.spec.roles.time and (changes.get("cluster") or str(changes.get("vcov", "HAC")).upper() != "HAC"):
        options |= dict.fromkeys(("vcov", "time", "lags"))
    if any(changes.get(name) for name in TWO_PARTS):
        options |= dict.fromkeys(TWO_PARTS)
    if response != parse_formula(call.spec.formula)[0]:
        options.pop("event", None)
    seconds = ((options | changes).get(name) for name in TWO_PARTS)
    sides = [parse_expression(text.replace("~", " ")) for text in seconds if isinstance(text, str)]
    used = ColumnNames(label(part) for node in (response, terms, *sides) if node for part in walk(node))
    if "." not in used.names:
        options["reference"] = {k: v for k, v in options.get("reference", {}).items() if used.find(str(k))}
    return options


@cache
def _parameters(fitter: Callable[..., Fit]) -> list[str]:
    return list(signature(fitter).parameters)


def _call_of(fit: Fit) -> FitCall:
    assert fit._call, "a user's fit comes from a call"
    return fit._call


def _data_of(fit: Fit) -> Any:
    """A path is that of the file which was read, wherever the program has moved since."""
    data, paths = _call_of(fit).data, fit._inputs
    if data is None:
        raise KaikiError(
            "A fit that was pickled or copied no longer knows its data. Pass that again: update(data=...)."
        )
    is_one_file = isinstance(data, str | os.PathLike) and [Path(data).name] == [Path(p).name for p in paths]
    return paths[0] if is_one_file else data


@Arithmetic()
def _reopened(regression: Regression, binder: Binder, data: Any) -> Rows:
    """The fit's rows as the data now has them, refused unless they are the same."""
    old, source = regression.rows, binder.open(data)
    rows = Rows(source, old.recipe, old.totals, old.clusters)
    rows.fingerprint = fingerprint_of(old, regression.solution)
    rows.doubt()
    if not _has_other_cells(old.source, source):
        with suppress(Unusable):
            rows.sum(len)
            return rows
    raise KaikiError(
        "The data has changed since the model was fitted, or gives different rows on each reading. "
        "Fit the model again, on a copy if the data is to be edited."
    )


def _has_other_cells(old: Source, new: Source) -> bool:
    """The fingerprint sees only the rows that took part, and a refit may bring in the others."""
    if not (isinstance(old, InMemory) and isinstance(new, InMemory)):
        return False
    return old.size != new.size or not all(
        name in new.columns and _are_equal(column[:], new.columns[name][:])
        for name, column in old.columns.items()
    )


def _are_equal(first: Column, second: Column) -> bool:
    if isinstance(first, Coded) and isinstance(second, Coded):
        # Polars lists the distinct strings in another order each time.
        return len(first.labels) == len(second.labels) and np.array_equal(
            first.codes, Levels(first.labels).encode(second)
        )
    if isinstance(first, Coded) or isinstance(second, Coded):
        return False
    is_a_view = first.__array_interface__ == second.__array_interface__
    return is_a_view or np.array_equal(np.asarray(first), np.asarray(second), equal_nan=True)
