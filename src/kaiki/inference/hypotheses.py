"""Wald tests of linear hypotheses written with the coefficients' names, such as "a[q] = 2*a[r]"."""

import re
from collections.abc import Sequence

import numpy as np

from kaiki.data.table import Array
from kaiki.errors import KaikiError
from kaiki.estimation.records import Columns, Estimates
from kaiki.formula.names import nearest
from kaiki.inference.delta import joint_wald
from kaiki.inference.reasons import require_tests, warn_of_missing_tests, why_no_variance, why_no_wald_test

_NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_SIGNS = re.compile(r"[-+\s]*")


def wald_test(model: Estimates, hypotheses: Sequence[str]) -> Columns:
    """(Lb - r)′(LVL′)⁻¹(Lb - r), as χ² or F. A single hypothesis gets its estimate Lb - r too."""
    require_tests(model)
    if model.uncentred_covariance is None or model.covariance is None:
        raise KaikiError("A model made from coefficients has no covariance, so it gives no tests.")
    if not hypotheses or not all(isinstance(text, str) for text in hypotheses):
        raise KaikiError('Give one or more hypotheses as text, such as "x = 0".')
    names, equation = model.names, model.equation
    hidden = int(model.design.absorbs)  # that intercept is no coefficient
    forms = np.pad([_parse(text, names[hidden:]) for text in hypotheses], ((0, 0), (hidden, 0)))
    rows, constants = forms[:, :-1], forms[:, -1]
    if lacking := [names[c] for c in equation.shown if rows[:, c].any()]:
        raise KaikiError("There is no finite estimate to test for {names}.", names=lacking)
    kept = _independent(forms / np.abs(rows).max(axis=1, keepdims=True))
    centred = equation.predictors.centred_rows(rows[kept])
    values = centred @ equation.centred + constants[kept]
    statistic, p_value = joint_wald(model, values, centred)
    if np.isnan(p_value):
        too_few = model.clusters and len(kept) >= model.clusters
        reason = (
            why_no_wald_test(model, np.flatnonzero(rows.any(axis=0))) if too_few else why_no_variance(model)
        )
        warn_of_missing_tests({", ".join(hypotheses): reason})
    single = len(hypotheses) == 1
    return {
        "hypothesis": [", ".join(hypotheses)],
        "estimate": [values[0] if single else np.nan],
        "std_error": [np.sqrt(model.covariance.variances_of(centred)[0]) if single else np.nan],
        "df": [len(kept)],
        "statistic": [statistic],
        "p_value": [p_value],
    }


def _independent(forms: Array) -> list[int]:
    """The hypotheses that do not follow from earlier ones."""
    forms = forms[:, np.append(forms[:, :-1].any(axis=0), True)]
    kept: list[int] = []
    for place in range(len(forms)):
        trial = forms[[*kept, place]]
        if np.linalg.matrix_rank(trial[:, :-1]) > len(kept):
            kept.append(place)
        elif np.linalg.matrix_rank(trial) > len(kept):
            raise KaikiError("The hypotheses contradict one another.")
    return kept


def _parse(text: str, names: list[str]) -> Array:
    """Left side less right side, as a weight for each coefficient and then a constant."""
    form, rest, side = np.zeros(len(names) + 1), text.strip(), 1.0
    while True:
        signs = _SIGNS.match(rest)
        assert signs
        weight, column, rest = _product(rest[signs.end() :], names, text)
        form[column] += side * weight * (-1) ** signs[0].count("-")
        if rest.startswith("=") and side > 0:
            rest, side = rest.removeprefix("=").removeprefix("="), -1.0
        elif not rest and form[:-1].any() and np.isfinite(form).all():
            return form
        elif not rest.startswith(("+", "-")):
            raise _unreadable(text)


def _product(rest: str, names: list[str], text: str) -> tuple[float, int, str]:
    """Numbers times at most one coefficient. The column is -1 if there is none."""
    weight, column, divides = np.float64(1), -1, False
    while True:
        number = _NUMBER.match(rest)
        spellings = (
            (c, s) for c, name in enumerate(names) for s in (name, f"`{name}`") if rest.startswith(s)
        )
        found, spelling = max(spellings, key=lambda match: len(match[1]), default=(-1, ""))
        if spelling and not re.match(r"[\w\[.]", rest[len(spelling) :]):
            if column >= 0 or divides:
                raise _unreadable(text)
            column, rest = found, rest[len(spelling) :].lstrip()
        elif number:
            weight, rest = (
                weight / float(number[0]) if divides else weight * float(number[0]),
                rest[number.end() :].lstrip(),
            )
        elif word := re.split(r"^\(|[=+*/]|\s-", rest)[0].strip():
            raise unknown_coefficient(word, names)
        else:
            raise _unreadable(text)
        if not rest.startswith(("*", "/")):
            return float(weight), column, rest
        divides, rest = rest[0] == "/", rest[1:].lstrip()


def unknown_coefficient(name: str, known: list[str]) -> KaikiError:
    """The refusal for a name that is none of the model's."""
    close = nearest(name, known[:5000], likeness=0.65)
    return KaikiError(
        'There is no coefficient "{name}". Use one such as {names}.',
        name=name,
        names=[close] if close else known,
    )


def _unreadable(text: str) -> KaikiError:
    return KaikiError(
        '"{text}" is not a linear hypothesis. Write it like "x = 0" or "2*x - z = 1".', text=text
    )
