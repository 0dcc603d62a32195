"""Recognising the rows that sum up other rows.

A label alone proves nothing: Total is also a kind of surgery and an oil company, and Max is a person.
So a row is left out only when its numbers agree with the data's, and more closely than chance would have it.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from math import isfinite
from typing import Any

import numpy as np
import polars as pl

from kaiki.files.cleaning.columns import ColumnType
from kaiki.files.tables import Chunk
from kaiki.files.text.cells import NUMERIC, classify

TypeOf = Callable[[pl.Series], ColumnType]
_Array = np.ndarray[Any, np.dtype[Any]]

LONGEST_FOOTER = 30
_ROUNDING = 2e-3  # published totals are sums of figures that were rounded afterwards
_WORDS = {
    "total": r"(?:grand |sub-? ?)?totals?|sum|summe|gesamt|gesamtergebnis|insgesamt|totale|totaal|somme|suma"
    r"|(?:総?合|小|総|累)?[ 　]*計|総数|合计|总计|합계|итого",
    "hint": r"all|overall|全体|全国|.* totals?|totals? .*|.*計",  # these often mean something else
    "mean": r"mean|average|avg|mittelwert|平均[値点]?",
    "other": r"median|s\.?d\.?|std\.? ?dev\.?|stdev|variance|count|中央値|標準偏差|分散|件数",
    "min": r"min|minimum|最[小低][値点]?",
    "max": r"max|maximum|最[大高][値点]?",
}
_LABELS = {kind: rf"(?i)^[ 　(（【<＜*]*(?:{words})[ 　:：)）】>＞*]*$" for kind, words in _WORDS.items()}
_ANY_LABEL = "|".join(_LABELS.values())


def may_be_in(chunk: Chunk, distinct: Mapping[int, pl.Series | None], type_of: TypeOf) -> bool:
    """Whether a chunk has a labelled row, or ends in a row that stands out from those above it."""
    tail, texts = chunk.cells.tail(LONGEST_FOOTER), [c for c in chunk.cells if c.dtype == pl.String]
    # The distinct cells of a long column with few levels are quicker to find than to search all.
    known = (c if (cells := distinct.get(int(c.name))) is None else cells for c in texts)
    fewer = (c.unique() if len(c) > 10_000 and c.head(200).n_unique() < 50 else c for c in known)
    found = [column for column in fewer if column.str.contains(_ANY_LABEL).any()]
    if any(column.str.contains(f"{_LABELS['total']}|{_LABELS['hint']}").any() for column in found):
        return True
    if not chunk.last or tail.height < 2:
        return False
    numeric = (column for column in tail if classify(str(column[-1])).family in NUMERIC)
    parsed = (_numbers(c, type_of) if c.dtype == pl.String else c.to_list() for c in islice(numeric, 12))
    columns = [[x if x and isfinite(x) else 0 for x in column] for column in parsed]
    large = [abs(last) >= max(0.99 * abs(sum(above)), *map(abs, above)) for *above, last in columns if last]
    labelled = bool(found) and any(column.tail(1).str.contains(_ANY_LABEL).any() for column in texts)
    return labelled or _has_gap(tail) or 2 * sum(large) > len(large)


def find(chunks: Iterable[Chunk], type_of: TypeOf) -> tuple[list[int], list[int]]:
    """The lines of the rows that are totals, and of those that may be."""
    rows = _Candidates(chunks, type_of)
    kinds, last = rows.kinds, rows.lines == rows.lines[-1]
    proved = np.zeros(len(kinds), bool)
    # A row that does not add up is data, and then belongs in the sums that the others are held to.
    for tried in (kinds != "", (kinds != "") & (kinds != "hint"), last):
        proved |= rows.add_up(tried | proved)
    # Closing statistics go together, from the first on, if one of them is right for just the rows above.
    for start in np.flatnonzero(rows.footer):
        means = rows.values[start:][kinds[start:] == "mean"]
        is_mean = any(rows.is_mean(values, ~proved & (rows.lines < rows.lines[start])) for values in means)
        is_range = rows.extreme[start] and rows.extreme[start:].sum() > 1
        proved[start:] |= is_mean or is_range or rows.misplaced[start] or proved[start]
    possible = (kinds == "total") | (rows.footer & (~np.isin(kinds, ["min", "max"]) | rows.extreme))
    possible |= rows.add_up(last | proved, least=1) | rows.add_up(kinds != "", least=1)
    return rows.lines[proved].tolist(), rows.lines[possible & ~proved].tolist()


class _Candidates:
    """The labelled rows and the last one, and running sums of the others: of x, of x ≠ 0 and of 1."""

    def __init__(self, chunks: Iterable[Chunk], type_of: TypeOf) -> None:
        found, self.sums = [], np.zeros(1)
        for chunk in (chunk for chunk in chunks if chunk.cells.height):
            values = np.column_stack([_numbers(column, type_of) for column in chunk.cells])
            labels = sorted(_labels(chunk, values))
            rows = [label[0] for label in labels]
            own, values[rows] = values[rows], np.nan
            *above, self.sums = self.sums + np.add.reduceat(_terms(values), [0, *rows]).cumsum(0)
            ends = {"min": np.fmin.reduce(values), "max": np.fmax.reduce(values)}
            for (row, *label), numbers, sums in zip(labels, own, above, strict=True):
                at_end = label[1] in ends and ((numbers == ends[label[1]]) | np.isnan(numbers)).all()
                found.append((chunk.lines[row], *label, at_end, numbers, sums))
            self.gap = _has_gap(chunk.cells)
        columns = map(np.array, zip(*found, strict=True))
        self.lines, self.texts, self.kinds, self.footer, self.misplaced, self.extreme, *rest = columns
        self.values, self.above = rest

    def add_up(self, tried: _Array, least: int = 2) -> _Array:
        """Which `tried` rows sum the run above, the run below or all data. The other candidates are data."""
        data = _terms(np.where(tried[:, None], np.nan, self.values)).cumsum(0)
        marks = np.concatenate([0 * data[:1], (self.above + data)[tried], (self.sums + data[-1])[None]])
        runs, values, kinds = np.diff(marks, axis=0), _terms(self.values[tried])[:, 0], self.kinds[tried]
        count, rounding = (values != 0).sum(1), np.where(kinds == "", 1e-6, _ROUNDING)[:, None]
        adds_up = np.zeros(len(tried), bool)
        for sums in (runs[:-1], runs[1:], marks[-1:]):
            terms = sums[:, 1] * ((values != 0) & (abs(values - sums[:, 0]) <= rounding * abs(values)))
            right, long = (terms > 0).sum(1), (terms >= 4).sum(1)  # the sum of a few terms may be chance
            total = (long > 0) | ((2 * right >= count) & (terms.max(1) > (right < count)))
            hint = (2 * right > count) & (terms.sum(1) >= least + 2)
            bare = (2 * long > count) & (long + self.gap >= least)
            adds_up[tried] |= total & (kinds == "total") | hint & (kinds == "hint") | bare & (kinds == "")
        label = np.unique(self.texts, return_inverse=True)[1]  # rows with one label stand or fall together
        return np.asarray(np.bincount(label, adds_up) > 0.75 * np.bincount(label))[label]

    def is_mean(self, values: _Array, is_data: _Array) -> bool:
        """Whether the values are the data's means, to the digits that they show."""
        total, _, count = self.sums + _terms(self.values[is_data]).sum(0)
        shown, digits = np.isfinite(values), np.array([len(f"{v:.10g}".partition(".")[2]) for v in values])
        # One integer, or a few small ones, are often near the mean: an "Average" rating is.
        rounded = digits.any() or (shown.sum() > 1 and (abs(values[shown]) >= 20).any())
        slack = 0.51 * 10.0**-digits if rounded else 1e-9
        close = (abs(values - total / count.clip(1)) <= slack) & (count > 2)
        return bool(close.sum() > 0.75 * shown.sum())


def _labels(chunk: Chunk, values: _Array) -> Iterator[tuple[int, str, str, bool, bool]]:
    """Each candidate's row, label and kind, whether it is in the footer, and whether it is below a number."""
    height, found = chunk.cells.height, dict[int, tuple[str, str, int]]()
    for kind, pattern in _LABELS.items():
        for column in (column for column in chunk.cells if column.dtype == pl.String):
            rows = column.str.contains(pattern).arg_true()
            for row in rows if 2 * len(rows) <= height + 1 else ():  # a word in most rows describes them all
                found.setdefault(row, (column[row], kind, int(column.name)))
    texts, start = [text for text, _, _ in found.values()], height
    while chunk.last and start - 1 in found and texts.count(found[start - 1][0]) == 1:
        start -= 1
    for row, (text, kind, position) in ({height - 1: ("", "", 0)} | found if chunk.last else found).items():
        if kind in ("total", "hint") or row >= start or (chunk.last and row == height - 1):
            in_footer = row >= start > 1 and kind != "hint"
            yield row, text, kind, in_footer, not np.isnan(values[row - 1, position])


def _terms(values: _Array) -> _Array:
    x = np.where(finite := np.isfinite(values), values, 0).clip(-1e290, 1e290)
    return np.stack([x, x != 0, finite], 1)


def _has_gap(cells: pl.DataFrame) -> bool:
    """Whether the last row is empty where no other is."""
    return any(column.null_count() == 1 and column[-1] is None for column in cells)


def _numbers(column: pl.Series, type_of: TypeOf) -> _Array:
    """A column as numbers, with NaN for any other cell."""
    if column.dtype == pl.String:
        column = column.set(column.str.contains("^[^-0-9０-９]*$").fill_null(False), None)  # such as labels
    column = typed.convert(column) if (typed := type_of(column)).family == "number" else column
    return column.cast(pl.Float64, strict=False).to_numpy()
