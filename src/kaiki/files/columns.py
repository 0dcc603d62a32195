"""Deciding a column's type from the survey of all its cells, and converting it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto

import polars as pl

from kaiki.files import dates, measures, numerals
from kaiki.files.cells import MISSING, NO_BREAK_SPACE, NUMERIC, PADDING, Kind
from kaiki.files.options import ReadOptions
from kaiki.files.survey import Seen, Survey

Kinds = dict[Kind, Seen]


class Custom(Enum):
    """What the rest of a file says about 1.234 and 1,234 in a column that does not settle them."""

    POINT = auto()
    COMMA = auto()
    PROBABLY_POINT = auto()
    UNKNOWN = auto()


@dataclass(frozen=True)
class Rule:
    """How to read a column, with the cells that the user should hear of."""

    family: str  # number, date, boolean, code or text
    survey: Survey = field(repr=False)
    reading: str = ""  # the decimal mark, or the order of a date's parts
    stray: Seen | None = None  # the first cell that keeps it from being numbers or dates
    doubt: tuple[str, Seen] | None = None  # the family that it would have, and its first ambiguous cell

    @property
    def measure(self) -> str:
        """The unit of measure in which a column of numbers is written, if any."""
        units = (kind.unit for kind in self.survey.kinds if kind.family == "measure")
        return next(units, "") if self.family == "number" else ""

    def convert(self, cells: pl.Series) -> pl.Series:
        """The typed values of a chunk."""
        if self.family == "number":
            return self._numbers(cells)
        cells = self._text(cells.cast(pl.String))
        if self.family == "date":
            return dates.convert(cells, self.reading, timed=self._any(lambda kind: kind.timed))
        return cells.str.to_lowercase() == "true" if self.family == "boolean" else cells

    def _any(self, test: Callable[[Kind], bool]) -> bool:
        return any(map(test, self.survey.kinds))

    def _text(self, cells: pl.Series) -> pl.Series:
        if self.survey.padded:
            cells = cells.str.strip_chars(PADDING).str.normalize("NFC")
            cells = cells.str.replace_all(NO_BREAK_SPACE, " ", literal=True)
        if self._any(lambda kind: kind.family in ("blank", "missing")):
            cells = cells.set(cells.is_in(list(MISSING)), None)
        return cells

    def _numbers(self, cells: pl.Series) -> pl.Series:
        kinds = [kind for kind in self.survey.kinds if kind.family in NUMERIC]
        percent = any(kind.unit == "%" for kind in kinds)
        whole = bool(kinds) and all(kind.whole and self.reading not in kind.punctuation for kind in kinds)
        dtype = pl.Int64 if whole and not percent else pl.Float64
        if cells.dtype == pl.String:
            cells = cells.str.strip_chars(PADDING) if self.survey.padded else cells
            if self.measure:
                cells = pl.select(
                    numerals.ascii_cells(pl.lit(cells)).str.replace(measures.ENDING, "")
                ).to_series()
            if not all(kind.plain and kind.punctuation in ("", self.reading) for kind in kinds):
                cells = pl.select(numerals.convert(pl.lit(cells), self.reading, dtype, percent)).to_series()
        return without_nan(cells.cast(dtype, strict=False))


Decide = Callable[[Survey], Rule]


def without_nan(values: pl.Series) -> pl.Series:
    """The values with null for NaN. A sum finds out faster than a test of each whether there is any."""
    if values.dtype.is_float() and (total := values.sum()) != total:
        return values.fill_nan(None)
    return values


def decide(survey: Survey, options: ReadOptions, custom: Custom) -> Rule:
    """The rule for a column of which every cell has been surveyed."""
    filled = {k: seen for k, seen in survey.kinds.items() if k.family not in ("blank", "missing", "gap")}
    numbers, days = ({k: seen for k, seen in filled.items() if k.family in f} for f in (NUMERIC, ("date",)))
    text = Rule("text", survey)
    if not filled:
        return Rule("number", survey, ".")
    if all(kind.family == "boolean" for kind in filled):
        return text if any(kind.family == "gap" for kind in survey.kinds) else Rule("boolean", survey)
    if any(kind.digits == "code" for kind in numbers) and all(kind.digits for kind in numbers):
        return Rule("code", survey)
    if 2 * _count(numbers) > _count(filled):
        family, readings = "number", _best_readings(numbers, options.decimal or ".,")
        reading = options.decimal or _decimal_mark(numbers, readings, custom)
    elif 2 * _count(days) > _count(filled):
        family, readings = "date", _best_readings(days, [options.dates] if options.dates else dates.ORDERS)
        reading = readings[0] if len(readings) == 1 or not any(kind.ambiguous for kind in days) else None
    else:
        return text
    odd_units = _odd_units(numbers)
    strays = [s for k, s in filled.items() if (reading or readings[0]) not in k.readings or k in odd_units]
    if strays:
        return replace(text, stray=min(strays))
    if reading is None:
        return replace(text, doubt=(family, min(seen for kind, seen in filled.items() if kind.ambiguous)))
    return Rule(family, survey, reading)


def _count(kinds: Kinds) -> int:
    return sum(seen.cells for seen in kinds.values())


def _best_readings(kinds: Kinds, readings: Sequence[str]) -> list[str]:
    """The readings under which the most cells are valid."""
    valid = {r: sum(seen.cells for kind, seen in kinds.items() if r in kind.readings) for r in readings}
    return [reading for reading in readings if valid[reading] == max(valid.values())]


def _decimal_mark(numbers: Kinds, best: list[str], custom: Custom) -> str | None:
    """The column's decimal mark, or None if it could be either."""
    ambiguous = {kind: seen for kind, seen in numbers.items() if kind.ambiguous}
    if best == [","] and custom != Custom.COMMA:
        # One mistyped 3,5 must not multiply a column of 1.234 by a thousand.
        decisive = sum(seen.cells for kind, seen in numbers.items() if "." not in kind.readings)
        return "," if decisive >= min(2, _count(ambiguous)) else None
    if len(best) == 1 or not ambiguous:
        return best[0]
    if custom == Custom.PROBABLY_POINT:
        # A bare 987 among them shows that the marks group thousands. For a comma, that settles it.
        grouped = any(kind.digits == "hundreds" for kind in numbers)
        return "." if grouped == any(kind.punctuation == "," for kind in numbers) else None
    return {Custom.POINT: ".", Custom.COMMA: ","}.get(custom)


def _odd_units(numbers: Kinds) -> set[Kind]:
    """The kinds whose unit is not the column's. A bare number goes with a currency but not with 5% or 5kg."""
    units: Counter[str] = Counter()
    for kind, seen in numbers.items():
        units[kind.unit] += seen.cells
    if "%" not in units and all(kind.family == "number" for kind in numbers):
        del units[""]
    usual = max(units, key=units.__getitem__, default="")
    return {kind for kind in numbers if kind.unit in units and kind.unit != usual}
