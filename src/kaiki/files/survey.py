"""A tally of the kinds of cell in a column, which grows chunk by chunk in bounded memory."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from kaiki.files import dates, measures, numerals
from kaiki.files.cells import BOOLEANS, DECIMAL, GAPS, MISSING, PADDING, Kind, classify, tidy

_FEW_CELLS = 200  # below this, Python counts faster than a query starts


class Seen(NamedTuple):
    """The first cell of a kind, and how many there are."""

    row: int
    text: str
    cells: int


@dataclass
class Survey:
    """What has been seen of one column."""

    kinds: dict[Kind, Seen] = field(default_factory=dict)
    padded: bool = False  # some cell may change under `tidy`
    parsed: bool = False  # some chunk came as numbers, so its text is gone

    def add(self, cells: pl.Series, first_row: int = 0, mark: str = ".") -> "Survey":
        """Count the cells of a chunk that starts at `first_row`. `mark` is that of parsed numbers."""
        if cells.null_count() == len(cells):
            return self
        if cells.dtype == pl.String:
            self._add_text(self._without_plain_decimals(cells, first_row), first_row)
            return self
        self.parsed = True
        if cells.dtype.is_integer():
            example = str(cells.min() if str(cells.min()).startswith("-") else cells.max())
            kind = classify(example)
        else:
            example, kind = str(cells.max()).replace(".", mark), classify(f"0{mark}5")
        self._count(kind, Seen(first_row, example, int(cells.count())))
        return self

    def _count(self, kind: Kind, seen: Seen) -> None:
        before = self.kinds.get(kind)
        self.kinds[kind] = min(before, seen)._replace(cells=before.cells + seen.cells) if before else seen

    def _without_plain_decimals(self, cells: pl.Series, first_row: int) -> pl.Series:
        """In a long column of decimals, count at once all cells that Polars can parse, and blank them."""
        head = cells.head(20).to_list() if len(cells) > _FEW_CELLS else []
        row = next((row for row, text in enumerate(head) if text and classify(text) == DECIMAL), None)
        if row is None:
            return cells
        plain = cells.cast(pl.Float64, strict=False).is_not_nan().fill_null(False)
        self._count(DECIMAL, Seen(first_row + row, head[row], int(plain.sum())))
        return cells.set(plain, None)

    def _add_text(self, cells: pl.Series, first_row: int) -> None:
        for row, text, count in self._distinct(cells):
            kind, level = classify(text), tidy(text)
            self.padded |= level != text
            self._count(kind, Seen(first_row + row, level, count))

    def _distinct(self, cells: pl.Series) -> list[tuple[int, str, int]]:
        """The first row, the text and the count of each distinct cell or, if they are many, each shape."""
        if len(cells) <= _FEW_CELLS:
            texts = cells.to_list()
            return [(texts.index(text), text, n) for text, n in Counter(texts).items() if text is not None]
        rows = cells.rename("text").to_frame().with_row_index("row").drop_nulls()
        groups = rows.group_by("text").agg(pl.col("row").min(), count=pl.len())
        if groups.height > _FEW_CELLS * 5:
            self.padded |= bool(groups["text"].str.contains("^ | $|[^ -~]").any())
            shape = _shape(pl.col("text"))
            groups = (
                groups.lazy()
                .sort("row")
                .group_by(shape.alias("shape"))
                .agg(pl.col("row", "text").first(), pl.col("count").sum())
                .collect()
            )
        return groups.sort("row").select("row", "text", "count").rows()


def _shape(cells: pl.Expr) -> pl.Expr:
    """A key that is equal only for cells of the same kind, and has few values."""
    cells = cells.str.strip_chars(PADDING)
    text = numerals.ascii_cells(cells)
    day = text.str.replace(dates.TIME, "")
    dotted_date = text.str.contains(r"^[0-9]+\.[0-9]{1,2}\.[0-9]+$")
    zero_first = text.str.contains("^[^0-9]*0").cast(pl.String)
    words = [*GAPS, *BOOLEANS, *(f"{sign}inf{end}" for sign in ("", "+", "-") for end in ("", "inity"))]
    special = cells.is_in(list(MISSING)) | text.str.to_lowercase().is_in(words)
    return (
        pl.when(special)
        .then(cells)
        .when(text.str.replace(measures.ENDING, "").str.contains(numerals.ROUGHLY) & ~dotted_date)
        .then(zero_first + cells.str.replace_all("[0-9]", "1"))
        .when(day.str.contains(dates.ROUGHLY))
        .then(day + (day == text).cast(pl.String))
        .otherwise(pl.lit("text"))
    )
