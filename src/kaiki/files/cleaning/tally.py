"""A tally of the kinds of cell in a column, which grows chunk by chunk in bounded memory."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from kaiki.files.levels import few_levels
from kaiki.files.text import dates, measures, numerals
from kaiki.files.text.cells import (
    BOOLEANS,
    DASH,
    DECIMAL,
    GAPS,
    MISSING,
    PADDING,
    TEXT,
    CellKind,
    classify,
    tidy,
    without_marks,
)

_FEW_CELLS = 200  # below this, Python counts faster than a query starts


class Example(NamedTuple):
    """The first cell of a kind, and how many there are."""

    row: int
    text: str
    cells: int


@dataclass
class CellTally:
    """What has been seen of one column. `marks` replace the usual marks of a missing cell."""

    marks: Sequence[str] | None
    kinds: dict[CellKind, Example] = field(default_factory=dict)
    padded: bool = False  # some cell may change under `tidy`
    parsed: set[pl.DataType] = field(default_factory=set)  # the types of chunks whose text is gone
    latest: pl.Series | None = None  # the distinct cells of the last chunk, if it was long and text

    def add(self, cells: pl.Series, first_row: int = 0, mark: str = ".") -> "CellTally":
        """Count the cells of a chunk that starts at `first_row`. `mark` is that of parsed numbers."""
        cells, self.latest = without_marks(cells, self.marks) if self.marks else cells, None
        if cells.dtype == pl.String:
            for row, text, count in self._distinct(self._without_plain_decimals(cells, first_row)):
                kind, level = classify(text), tidy(text)
                self.padded |= level != text
                is_level = self.marks is not None and kind.family in ("missing", "gap")
                self._count(TEXT if is_level else kind, Example(first_row + row, level, count))
        elif count := len(cells) - cells.null_count():
            self.parsed.add(cells.dtype)
            text = str(cells[int(cells.is_not_null().arg_max() or 0) if cells[0] is None else 0])
            kind = classify("1" if cells.dtype.is_integer() else f"0{mark}5")
            self._count(kind, Example(first_row, text.replace(".", mark), count))
        return self

    def _count(self, kind: CellKind, example: Example) -> None:
        before = self.kinds.get(kind, example._replace(cells=0))
        self.kinds[kind] = min(before, example)._replace(cells=before.cells + example.cells)

    def _without_plain_decimals(self, cells: pl.Series, first_row: int) -> pl.Series:
        """In a long column of decimals, count at once all cells that Polars can parse, and blank them."""
        head = cells.head(20).to_list() if len(cells) > _FEW_CELLS else []
        row = next((row for row, text in enumerate(head) if text and classify(text) == DECIMAL), None)
        if row is None:
            return cells
        plain = cells.cast(pl.Float64, strict=False).is_not_nan().fill_null(False)
        self._count(DECIMAL, Example(first_row + row, head[row], int(plain.sum())))
        return cells.set(plain, None)

    def _distinct(self, cells: pl.Series) -> list[tuple[int, str, int]]:
        """The first row, the text and the count of each distinct cell or, if they are many, each shape."""
        if len(cells) <= _FEW_CELLS:
            texts = cells.to_list()
            return [(texts.index(text), text, n) for text, n in Counter(texts).items() if text is not None]
        if levels := few_levels(cells):
            self.latest = pl.Series(list(levels))
            return [(at.arg_max() or 0, text, int(at.sum())) for text, at in levels.items()]
        rows = cells.rename("text").to_frame().with_row_index("row").drop_nulls()
        groups = rows.group_by("text").agg(pl.col("row").min(), count=pl.len())
        self.latest = groups["text"]
        if groups.height > _FEW_CELLS * 5:
            self.padded |= bool(groups["text"].str.contains("^ | $|[^ -~]").any())
            shapes = groups.lazy().sort("row").group_by(_shape(pl.col("text")).alias("shape"))
            groups = shapes.agg(pl.col("row", "text").first(), pl.col("count").sum()).collect()
        return groups.sort("row").select("row", "text", "count").rows()


def _shape(padded: pl.Expr) -> pl.Expr:
    """A key that is equal only for cells of the same kind, and has few values."""
    cells = padded.str.strip_chars(PADDING)
    text = numerals.ascii_cells(cells)
    day = text.str.replace(dates.TIME, "")
    dotted_date = text.str.contains(r"^[0-9]+\.[0-9]{1,2}\.[0-9]+$")
    zero_first = text.str.contains("^[^0-9]*0").cast(pl.String)
    words = [*GAPS, *BOOLEANS, *(f"{sign}inf{end}" for sign in ("", "+", "-") for end in ("", "inity"))]
    special = cells.is_in(list(MISSING)) | text.str.to_lowercase().is_in(words)
    return (
        pl.when(special | text.str.contains(f"{DASH}|^[0-9]{{1,2}},[0-9]{{1,2}}$"))
        .then(padded)
        .when(text.str.replace(measures.ENDING, "").str.contains(numerals.ROUGHLY) & ~dotted_date)
        .then(zero_first + padded.str.replace_all("[0-9]", "1"))
        .when(text.str.contains(measures.CLOCK))
        .then(pl.lit("clock"))
        .when(day.str.contains(dates.ROUGHLY))
        .then(day + (day == text).cast(pl.String) + text.str.extract(dates.TIME, 5).fill_null(""))
        .otherwise(pl.lit("text"))
    )
