"""Recognising the rows that sum up other rows.

A label alone proves nothing: Total is also a kind of surgery, and an oil company. So a row is a total for
certain only when its numbers agree, and a row that is merely labelled as one is reported as doubtful.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from math import isclose
from typing import NamedTuple

import polars as pl

from kaiki.files.cells import NUMERIC, classify
from kaiki.files.columns import Decide
from kaiki.files.survey import Survey

_TOTAL = (
    r"(?:grand |sub-? ?)?totals?|sum|summe|gesamt|gesamtergebnis|insgesamt|totale|totaal|somme|suma"
    r"|(?:総?合|小|総|累)?[ 　]*計|総数|合计|总计|합계|итого"
)
_STATISTIC = (
    r"mean|average|avg|median|s\.?d\.?|std\.? ?dev\.?|stdev|variance|min|max|minimum|maximum|count|mittelwert"
    r"|平均値?|中央値|標準偏差|分散|最[大小]値?|件数"
)
_PART = r"all|overall|全体|全国|.* totals?|totals? .*|.*計"


def _whole_cell(words: str) -> str:
    return rf"(?i)^[ 　(（【<＜*]*(?:{words})[ 　:：)）】>＞*]*$"


# Plain words for a total, words for other summaries, and words that often mean something else.
_LABELS = {"total": _whole_cell(_TOTAL), "statistic": _whole_cell(_STATISTIC), "hint": _whole_cell(_PART)}
LABEL = _whole_cell(f"{_TOTAL}|{_STATISTIC}|{_PART}")
_ROUNDING = 2e-3  # published totals are sums of figures that were rounded afterwards


class Verdicts(NamedTuple):
    """Positions of rows."""

    certain: list[int]
    doubtful: list[int]


class _Label(NamedTuple):
    text: str
    kind: str


def find(cells: pl.DataFrame, whole: bool, last: bool, labelled: bool, decide: Decide) -> Verdicts:
    """Judge a chunk, which may be the `whole` table, may be its `last`, and may have `labelled` rows."""
    labels = _labels(cells) if labelled else {}
    footer = _footer(labels, cells.height) if last else []
    sums = sorted(row for row, label in labels.items() if label.kind != "statistic" or row in footer)
    if not sums:
        return _judge_last_row(cells, whole, decide) if last else Verdicts([], [])
    columns = [values for column in cells if (values := _numbers(column, sums, decide)) is not None]
    certain = _verified(columns, sums, labels, cells.height)
    if footer and (certain.intersection(footer) or _summarises(cells, columns, sums, footer, labels)):
        certain.update(footer)
    doubtful = [row for row in sums if row not in certain and labels[row].kind != "hint"]
    if last and not certain and cells.height - 1 not in doubtful:
        certain_last, doubtful_last = _judge_last_row(cells, whole, decide)
        return Verdicts(certain_last, doubtful + doubtful_last)
    return Verdicts(sorted(certain), doubtful)


def _labels(cells: pl.DataFrame) -> dict[int, _Label]:
    labels: dict[int, _Label] = {}
    for kind, pattern in _LABELS.items():
        for column in cells.select(pl.col(pl.String)):
            rows = column.str.contains(pattern).arg_true()
            if 2 * len(rows) <= cells.height + 1:  # a word in most rows describes them all
                for row, text in zip(rows, column.gather(rows), strict=True):
                    labels.setdefault(row, _Label(text, kind))
    return labels


def _footer(labels: dict[int, _Label], height: int) -> list[int]:
    """The last rows, as far as each has a label of its own."""
    texts = [label.text for label in labels.values()]
    start = height
    while (label := labels.get(start - 1)) and label.kind != "hint" and texts.count(label.text) == 1:
        start -= 1
    return list(range(start, height)) if start > 1 else []


def _numbers(column: pl.Series, labelled: list[int], decide: Decide) -> pl.Series | None:
    """The column as numbers, if it is one but for the labels."""
    if column.dtype != pl.String:
        return column.cast(pl.Float64)
    if not any(classify(cell or "").family in NUMERIC for cell in column.gather(labelled[-20:])):
        return None
    values = column.cast(pl.Float64, strict=False)
    if values.null_count() == column.null_count() and "." not in (column[labelled[-1]] or ""):
        return values
    rule = decide(Survey().add(column))
    return rule.convert(column).cast(pl.Float64) if rule.family == "number" else values


def _verified(columns: list[pl.Series], rows: list[int], labels: dict[int, _Label], height: int) -> set[int]:
    """The labelled rows whose numbers add up. Rows with the same label stand or fall together."""
    sizes = [after - before - 1 for before, after in pairwise([-1, *rows, height])]
    compared = [_comparisons(column, rows) for column in columns]
    by_label = defaultdict(list)
    for i, row in enumerate(rows):
        numbers = [comparisons[i] for comparisons in compared if comparisons[i]]
        groups = zip((sizes[i], sizes[i + 1], height - len(rows)), zip(*numbers, strict=True), strict=False)
        plain = labels[row].kind == "total"
        adds_up = any(size and _enough(matches, size, plain) for size, matches in groups)
        by_label[labels[row].text].append((row, adds_up))
    return {row for found in by_label.values() if _mostly([ok for _, ok in found]) for row, _ in found}


def _comparisons(values: pl.Series, rows: list[int]) -> list[tuple[bool, ...]]:
    """For each row with a number: is it the sum of the run above, of the run below, and of all data rows?"""
    running = values.fill_nan(None).fill_null(0).scatter(rows, 0).cum_sum()
    marks = [0, *running.gather(rows), running[-1]]
    return [
        tuple(isclose(value, total, rel_tol=_ROUNDING) for total in (here - before, after - here, marks[-1]))
        if value
        else ()
        for value, before, here, after in zip(values.gather(rows), marks, marks[1:], marks[2:], strict=False)
    ]


def _enough(matches: Sequence[bool], rows_summed: int, plain_label: bool) -> bool:
    if rows_summed == 1:
        return all(matches) and (plain_label or len(matches) > 1)
    return any(matches) if plain_label else 2 * sum(matches) > len(matches)


def _mostly(verdicts: Sequence[bool]) -> bool:
    return sum(verdicts) > 0.75 * len(verdicts)


def _summarises(
    cells: pl.DataFrame,
    columns: list[pl.Series],
    sums: list[int],
    footer: list[int],
    labels: dict[int, _Label],
) -> bool:
    """Whether a footer has a mean, a total far above the data, or a label among numbers."""
    for values in columns:
        data = values.clone().scatter(sums, None).drop_nulls().to_list()
        for row in footer if len(data) > 2 else ():
            if value := values[row]:
                decimals = len(f"{value:.10g}".partition(".")[2])
                is_mean = abs(value - sum(data) / len(data)) <= 0.51 * 10**-decimals and len(set(data)) > 2
                if is_mean or (labels[row].kind == "total" and value > 2 * max(data) > 0):
                    return True
    above = cells.row(footer[0] - 1)
    return any(
        cell == labels[footer[0]].text and classify(str(over)).family in (*NUMERIC, "date")
        for cell, over in zip(cells.row(footer[0]), above, strict=True)
    )


def _judge_last_row(cells: pl.DataFrame, whole: bool, decide: Decide) -> Verdicts:
    """A last row without a known label is a total if it holds the sums of the columns."""
    row = cells.height - 1
    matches, gaps = [], False
    for column, cell in zip(cells, cells.row(row), strict=True) if row >= 4 else ():
        gaps |= cell is None and column.null_count() == 1
        if cell is not None and (values := _numbers(column, [row], decide)) is not None and values[row]:
            matches.append(_is_sum(values[row], values.head(row), whole))
    if 2 * sum(matches) > len(matches) and (sum(matches) > 1 or gaps):
        return Verdicts([row], []) if whole or gaps else Verdicts([], [row])
    return Verdicts([], [row] if any(matches) and 2 * sum(matches) >= len(matches) else [])


def _is_sum(value: float, above: pl.Series, whole: bool) -> bool:
    total = float(above.sum())
    if not whole:  # the earlier chunks are gone, but a grand total is at least the sum of this one
        return value >= total > 0 and not (above < 0).any()
    return isclose(value, total, rel_tol=1e-6) and (above != 0).sum() >= 4
