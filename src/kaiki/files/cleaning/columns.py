"""Deciding a column's type from the tally of all its cells, and converting it."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from kaiki.files.cleaning.tally import CellTally, Example
from kaiki.files.options import ReadOptions
from kaiki.files.tables import Codebook, DecimalHint
from kaiki.files.text import dates, measures, numerals
from kaiki.files.text.cells import (
    DASH,
    MISSING,
    NO_BREAK_SPACE,
    NUMERIC,
    PADDING,
    CellKind,
    as_text,
    without_marks,
)

Kinds = dict[CellKind, Example]


@dataclass(frozen=True)
class ColumnType:
    """How to read a column, with the cells that the user should hear of."""

    family: str  # number, date, boolean, code, text or factor
    tally: CellTally = field(repr=False)
    reading: str = ""  # the decimal mark, or the order of a date's parts
    years_from: int = dates.YEARS_FROM
    stray: Example | None = None  # the first cell that keeps it from being numbers or dates
    doubt: tuple[str, Example] | None = None  # what the file leaves open, and the first such cell
    levels: Mapping[str, str] = field(default_factory=dict)  # a factor's level for each cell, in order
    codebook: Codebook = field(default_factory=dict)

    def kinds(self, *families: str) -> Kinds:
        return _of(self.tally.kinds, *families)

    @property
    def measure(self) -> str:
        """The unit of measure in which a column of numbers is written, if any."""
        return next((kind.unit for kind in self.kinds("measure") if self.family == "number"), "")

    def convert(self, cells: pl.Series) -> pl.Series:
        """The typed values of a chunk."""
        if self.family == "number":
            return without_marks(self._numbers(without_marks(cells, self.tally.marks)), None)
        cells = self.text(cells)
        if self.family == "date":
            offsets = {kind.sign for kind in self.kinds("date") if kind.unit == "time"}
            days = dates.convert(cells, self.reading, bool(offsets), self.years_from)
            return dates.in_zone(days, offsets) if any(offsets) else days
        if self.family == "factor":
            return cells.replace_strict(self.levels, default=None, return_dtype=pl.Enum([*self.codebook]))
        return cells.str.to_lowercase() == "true" if self.family == "boolean" else cells

    def text(self, cells: pl.Series) -> pl.Series:
        """The cells as written, but for padding and missing marks."""
        cells = without_marks(as_text(cells), self.tally.marks)
        if self.tally.padded:
            cells = cells.str.strip_chars(PADDING).str.normalize("NFC")
            cells = cells.str.replace_all(NO_BREAK_SPACE, " ", literal=True)
        marks = list(MISSING) if self.tally.marks is None else [""]
        return cells.set(cells.is_in(marks), None) if self.kinds("blank", "missing") else cells

    def as_written(self, distinct: pl.Series) -> "ColumnType":
        """A factor of the distinct cells in the order of their values, unless the values say as much."""
        cells = pl.DataFrame({"text": self.text(distinct), "value": self.convert(distinct).to_physical()})
        cells = cells.drop_nulls().unique("text").sort("value", "text")
        one_spelling = not cells["value"].is_duplicated().any()
        whole = self.family == "number" and (cells["value"] % 1 == 0).all() and self.measure != measures.HOURS
        if whole and one_spelling:
            return self
        levels = {t: re.sub(r"(?<=[0-9])\.0+$", "", t) if one_spelling else t for t in cells["text"]}
        codebook = dict(zip(levels.values(), cells["value"], strict=True))
        return replace(self, family="factor", levels=levels, codebook=codebook)

    def _numbers(self, cells: pl.Series) -> pl.Series:
        kinds = self.kinds(*NUMERIC)
        percent = any(kind.unit == "%" for kind in kinds)
        whole = bool(kinds) and all(kind.whole and self.reading not in kind.punctuation for kind in kinds)
        dtype = pl.Int64 if whole and not percent else pl.Float64
        if cells.dtype != pl.String:
            return cells.cast(dtype, strict=False)
        if self.measure or self.kinds("dash"):
            text = numerals.ascii_cells(pl.lit(cells)).str.replace(DASH, "0").str.strip_chars(PADDING)
            cells = pl.select(text.str.replace(measures.ENDING, "")).to_series()
        cells = cells.str.strip_chars(PADDING) if self.tally.padded else cells
        if self.measure == measures.HOURS:
            return measures.hours(cells)
        if not all(kind.plain and kind.punctuation in ("", self.reading) for kind in kinds):
            cells = pl.select(numerals.convert(pl.lit(cells), self.reading, dtype, percent)).to_series()
        return cells.cast(dtype, strict=False)


def decide(tally: CellTally, options: ReadOptions, hint: DecimalHint) -> ColumnType:
    """The type of a column of which every cell has been counted."""
    filled = _of(tally.kinds, *NUMERIC, "date", "boolean", "text")
    numbers, days, text = _of(filled, *NUMERIC), _of(filled, "date"), ColumnType("text", tally)
    if filled and filled == _of(filled, "boolean"):
        return text if text.kinds("gap", "dash") else ColumnType("boolean", tally)
    if any(kind.digits == "code" for kind in numbers) and all(kind.digits for kind in numbers):
        return ColumnType("code", tally)
    if not filled or (2 * _count(numbers) > _count(filled) and not all(kind.sign for kind in numbers)):
        readings = _best_readings(numbers, options.decimal or ".,")
        mark = options.decimal or _decimal_mark(numbers, readings, hint)
        column, odd = ColumnType("number", tally, mark or readings[0]), _odd_numbers(numbers)
        doubts = {
            "decimal": [] if mark else [k for k in numbers if k.ambiguous],
            "choices": []
            if options.decimal or hint == "comma"
            else _only_labels(numbers, "punctuation", ","),
            "dash": [] if options.missing is not None else _unproved_zeros(text.kinds("dash"), numbers),
        }
    elif 2 * _count(days) > _count(filled) and not all(kind.label for kind in days):
        readings = _best_readings(days, [options.dates] if options.dates else dates.ORDERS)
        column, odd = ColumnType("date", tally, readings[0], options.years_from or dates.YEARS_FROM), []
        doubts = {
            "order": [k for k in days if k.ambiguous and len(readings) > 1],
            "century": [k for k in days if readings[0] in k.doubtful and not options.years_from],
        }
    else:
        return text
    if strays := [example for k, example in filled.items() if column.reading not in k.readings or k in odd]:
        return replace(text, stray=min(strays))
    for doubt, kinds in doubts.items():
        if kinds:
            return replace(text, doubt=(doubt, min(tally.kinds[kind] for kind in kinds)))
    return column


def _of(kinds: Kinds, *families: str) -> Kinds:
    return {kind: example for kind, example in kinds.items() if kind.family in families}


def _count(kinds: Kinds) -> int:
    return sum(example.cells for example in kinds.values())


def _best_readings(kinds: Kinds, readings: Sequence[str]) -> list[str]:
    """The readings under which the most cells are valid."""
    valid = {r: sum(example.cells for kind, example in kinds.items() if r in kind.readings) for r in readings}
    return [reading for reading in readings if valid[reading] == max(valid.values())]


def _decimal_mark(numbers: Kinds, best: list[str], hint: DecimalHint) -> str | None:
    """The column's decimal mark, or None if it could be either."""
    ambiguous = {kind: example for kind, example in numbers.items() if kind.ambiguous}
    if best == [","] and hint != "comma":
        # One mistyped 3,5 must not multiply a column of 1.234 by a thousand.
        decisive = sum(example.cells for kind, example in numbers.items() if "." not in kind.readings)
        return "," if decisive >= min(2, _count(ambiguous)) else None
    if len(best) == 1 or not ambiguous:
        return best[0]
    if hint == "probably point":
        # A bare 987 among them shows that the marks group thousands. For a comma, that settles it.
        grouped = any(kind.digits == "hundreds" for kind in numbers)
        return "." if grouped == any(kind.punctuation == "," for kind in numbers) else None
    return {"point": ".", "comma": ","}.get(hint)


def _only_labels(numbers: Kinds, trait: str, value: str) -> list[CellKind]:
    """The kinds that are spelled in one way, unless some cell proves that this is how numbers are spelled."""
    spelled = [kind for kind in numbers if value in getattr(kind, trait)]
    return spelled if all(kind.label for kind in spelled) else []


def _unproved_zeros(dashes: Kinds, numbers: Kinds) -> list[CellKind]:
    """A dash is zero if it has a currency sign, or is padded just as the numbers' format pads a zero."""
    gutters = {kind.gutter for kind in numbers}
    return [kind for kind in dashes if not kind.unit and kind.gutter not in gutters]


def _odd_numbers(numbers: Kinds) -> list[CellKind]:
    """Grades such as 5-, and other units than the column's. A bare number goes with ¥5, but not with 5%."""
    units: Counter[str] = Counter()
    for kind, example in numbers.items():
        units[kind.unit] += example.cells
    if "%" not in units and all(kind.family == "number" for kind in numbers):
        del units[""]
    usual = max(units, key=units.__getitem__, default="")
    return [k for k in numbers if k.unit in units and k.unit != usual] + _only_labels(numbers, "sign", "-")
