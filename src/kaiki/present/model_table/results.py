"""A frame of results, such as adjusted means or an analysis of variance, laid out by its columns' names."""

import re
from collections.abc import Iterator, Mapping, Sequence
from math import isfinite, isnan, nan
from typing import Any, NamedTuple

from kaiki.data.table import label_text
from kaiki.errors import KaikiError
from kaiki.messages import Message
from kaiki.present import numerals
from kaiki.present.document import Tabular, Text
from kaiki.present.model_table.choice import Patterns, as_patterns, chosen_rows
from kaiki.present.model_table.content import TableContent
from kaiki.present.model_table.figures import ContrastName, Figures, figure, parenthesized
from kaiki.present.model_table.labels import checked_labels
from kaiki.present.model_table.style import NumberStyle
from kaiki.present.penalty import COLUMNS_KEPT, HELD_OUT, STRENGTH

LABEL_HEADINGS: dict[str, Text] = {
    "term": Message("Term"),
    "formula": Message("Formula"),
    "family": Message("Family"),
    "hypothesis": Message("Hypothesis"),
    "category": Message("Category"),
    "contrast": Message("Contrast"),
    "measure": Message("Measure"),
    "group": Message("Group"),
}
NUMBER_HEADINGS: dict[str, Text] = {
    "estimate": Message("Estimate"),
    "std_error": Message("Std. Error"),
    "std_dev": Message("SD"),
    "correlation": Message("Correlation"),
    "statistic": Message("Statistic"),
    "p_value": Message("p-value"),
    "interaction_p_value": Message("p for interaction"),
    "conf_low": Message("Lower"),
    "conf_high": Message("Upper"),
    "df": Message("Df"),
    "df_residual": Message("Resid. Df"),
    "df_denominator": Message("Denom. Df"),
    "sum_sq": Message("Sum Sq"),
    "partial_eta_squared": Message("Partial η²"),
    "nobs": "N",
    "deviance": Message("Deviance"),
    "loglik": Message("Log-likelihood"),
    "aic": "AIC",
    "bic": "BIC",
    "vif": "VIF",
    "r_squared": Message("R-squared"),
    "adj_r_squared": Message("Adjusted R-squared"),
    "rmse": "RMSE",
    "mae": "MAE",
    "auc": "AUC",
    "brier": Message("Brier score"),
    "accuracy": Message("Accuracy"),
    "strength": STRENGTH,
    "nonzero": COLUMNS_KEPT,
    "cv_deviance": HELD_OUT,
    "cv_error": Message("SE"),
}
_DECIMALS = {
    **dict.fromkeys(("statistic", "loglik", "aic", "bic", "vif"), 2),
    **dict.fromkeys(("partial_eta_squared", "r_squared", "adj_r_squared", "auc", "brier", "accuracy"), 3),
}
_COUNTS = "nobs", "nonzero", "df", "df_residual", "df_denominator"
_INTERVAL = "estimate", "conf_low", "conf_high"
# Kaiki's own words among the labels.
_WORDS: dict[str, Mapping[str, Text]] = {
    "term": {"Residuals": Message("Residuals")},
    "contrast": {"slope": Message("slope")},
    "group": {"Residual": Message("Residual")},
    "measure": NUMBER_HEADINGS,
}
_PIECES = re.compile(r"[^:~\[]+(?=\[|:|$)(?![^\[]*\])")


class _ResultColumn(NamedTuple):
    heading: Text
    cells: Sequence[Text]
    side: str = ">"


def result_table(
    columns: Mapping[str, list[Any]],
    labels: Mapping[str, str] | None,
    keep: Patterns,
    drop: Patterns,
    level: float | None,
    style: NumberStyle,
) -> TableContent:
    """Cells are Python's own values, with None for a missing one. A frame does not know its `level`."""
    numeric = [name for name, values in columns.items() if all(map(_is_number, values))]
    first = next((place for place, name in enumerate(columns) if name in NUMBER_HEADINGS), 0)
    # Numbers before the first statistic, such as doses, name the rows.
    numeric = [name for name in list(columns)[first:] if name in numeric]
    texts = {
        name: ["" if cell is None else label_text(cell) for cell in values]
        for name, values in columns.items()
        if name not in numeric
    }
    names = [_names_of_row(texts, row) for row in range(len(next(iter(columns.values()))))]
    given = checked_labels(labels, [*columns, *(name for own in names for name in own)])
    fields, rows = _chosen(
        [name for name in columns if name != "no_test"], numeric, names, as_patterns(keep), as_patterns(drop)
    )
    texts = {name: [texts[name][row] for row in rows] for name in fields if name in texts}
    numbers = {
        name: [nan if (cell := columns[name][row]) is None else float(cell) for row in rows]
        for name in fields
        if name in numeric
    }
    laid_out = dict(_number_columns(numbers, given, level, style))
    laid_out |= {name: _label_column(name, cells, given) for name, cells in texts.items()}
    if not (shown := [laid_out[name] for name in fields if name in laid_out]):
        raise KaikiError("The frame has nothing to show.")
    body = list(zip(*(column.cells for column in shown), strict=True))
    table = Tabular([column.heading for column in shown], body, "".join(column.side for column in shown))
    notes = [Message("{text}", text=style.key)] if style.key and any(map(_is_p, numbers)) else []
    # A reason is a sentence of Kaiki's, so its English is the key to its translation.
    notes += [
        Message("Model {number} has no test: {reason}.", number=row + 1, reason=Message(str(reason)))
        for row, reason in enumerate(columns.get("no_test", ()))
        if reason and row in rows
    ]
    records = list(zip(*(texts[name] if name in texts else numbers[name] for name in fields), strict=True))
    return TableContent(table, notes, fields, records)


def _is_number(cell: object) -> bool:
    return isinstance(cell, int | float | None) and not isinstance(cell, bool)


def _is_p(name: str) -> bool:
    return name == "p_value" or name.endswith("_p_value")


def _names_of_row(texts: Mapping[str, list[str]], row: int) -> list[str]:
    """Its labels, and the variables in its term: `a` and `b` in `a[2]:b`."""
    pieces = _PIECES.findall(texts["term"][row]) if "term" in texts else []
    return [*pieces, *(cells[row] for cells in texts.values() if cells[row])]


def _chosen(
    fields: list[str], numeric: list[str], names: list[list[str]], keep: list[str], drop: list[str]
) -> tuple[list[str], list[int]]:
    """The columns and the rows. A column's name chooses among the columns, and any other among the rows."""
    kept = [name for name in keep if name in numeric]
    kept += [f"{name}_se" for name in kept]
    if "estimate" in kept:
        kept += _INTERVAL
    ranks = chosen_rows(
        {str(row): own for row, own in enumerate(names)},
        [name for name in keep if name not in numeric],
        [name for name in drop if name not in fields],
    )
    fields = [
        name for name in fields if name not in drop and (not kept or name in kept or name not in numeric)
    ]
    return fields, sorted(map(int, ranks), key=lambda row: (ranks[str(row)], row))


def _label_column(name: str, cells: list[str], given: Mapping[str, str]) -> _ResultColumn:
    words: dict[str, Text] = {**_WORDS.get(name, {}), **given}
    if name == "term":
        cells = [
            c if c in given else _PIECES.sub(lambda piece: given.get(piece[0], piece[0]), c) for c in cells
        ]
    if name == "contrast":
        cells = list(map(ContrastName, cells))
    heading = given.get(name) or LABEL_HEADINGS.get(name, name)
    return _ResultColumn(heading, [words.get(cell, cell) for cell in cells], "<")


def _number_columns(
    numbers: Mapping[str, list[float]], given: Mapping[str, str], level: float | None, style: NumberStyle
) -> Iterator[tuple[str, _ResultColumn]]:
    """An estimate shares its column with its limits, and a score with its error. Empty ones are left out."""
    has_limits = numbers.keys() >= set(_INTERVAL) and not all(map(isnan, numbers["conf_low"]))
    joined = {f"{name}_se" for name in numbers} | set(_INTERVAL[1:] if has_limits else ())
    estimates: Sequence[str] = ()
    for name, values in numbers.items():
        if name in joined or all(isnan(v) or (name in _COUNTS and not isfinite(v)) for v in values):
            continue
        heading, cells = given.get(name) or NUMBER_HEADINGS.get(name, name), _cells(name, values, style)
        if name == "estimate" and has_limits:
            kind = Message("{level}% CI", level=100 * level) if level else Message("CI")
            heading = Message("{heading} ({inside})", heading=heading, inside=kind)
            cells = _with_spread(list(zip(*(numbers[own] for own in _INTERVAL), strict=True)), style)
        elif errors := numbers.get(f"{name}_se"):
            heading = Message("{heading} ({inside})", heading=heading, inside=Message("SE"))
            cells = _with_spread(list(zip(values, errors, strict=True)), style)
        if name == "estimate":
            estimates = cells
        elif name == "std_error" and estimates:
            cells = list(map(_as_finely, cells, estimates))
        yield name, _ResultColumn(heading, cells)


def _as_finely(error: str, estimate: str) -> str:
    """An error has no fewer decimals than the estimate beside it."""
    if not (isinstance(error, Figures) and isinstance(estimate, Figures)):
        return error
    (value, text, *_), beside = error.numbers[0], estimate.numbers[0].text
    own, wanted = (len(number.partition(".")[2]) for number in (text, beside))
    return (
        figure(value, numerals.fixed(value, wanted)) if own < wanted and "e" not in text + beside else error
    )


def _with_spread(rows: Sequence[Sequence[float]], style: NumberStyle) -> list[str]:
    cells: list[str] = []
    for row, usual in zip(rows, numerals.column_by_spread(rows), strict=True):
        texts = style.written(row, usual)
        cells.append(figure(row[0], texts[0]) if all(map(isnan, row[1:])) else parenthesized(row, texts))
    return cells


def _cells(name: str, values: list[float], style: NumberStyle) -> list[str]:
    if _is_p(name):
        # One test of interaction is repeated in each of its rows.
        once = name == "interaction_p_value"
        return ["" if once and i and p == values[i - 1] else style.p_value(p) for i, p in enumerate(values)]
    texts: Sequence[str]
    if name in _COUNTS:
        texts = [numerals.whole(v) if v.is_integer() else numerals.fixed(v, 1) for v in values]
    elif name in _DECIMALS:
        texts = style.written(values, [numerals.fixed(value, _DECIMALS[name]) for value in values])
    elif name not in NUMBER_HEADINGS and all(_is_round(value) for value in values if isfinite(value)):
        texts = [label_text(value) if isfinite(value) else numerals.number(value) for value in values]
    else:
        texts = style.written(values, numerals.column(values, 2 if name == "std_error" else 3))
    return ["" if isnan(value) else figure(value, text) for value, text in zip(values, texts, strict=True)]


def _is_round(value: float) -> bool:
    """Whether it looks like a value that the user chose, such as a year, which is not to be rounded."""
    return value.is_integer() or value == float(f"{value:.5g}")
