"""Leaving out the rows that are not data: empty ones, repeated headers, remarks and totals."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

from kaiki.files import totals
from kaiki.files.cells import PADDING, is_value, tidy
from kaiki.files.columns import Decide
from kaiki.files.tables import Chunk, Header, Origin
from kaiki.messages import LONGEST_LIST, Message
from kaiki.notes import Note

REMARK = r"(?i)^(?:# |```|※|\*+ |[(（]?(?:notes?|sources?|注|出典|資料|出所|備考)[0-9]? ?[:：)）])"
_LONGEST_FOOTER = 30


@dataclass
class Sieve:
    """Takes a table's chunks in order, and keeps count of what it leaves out or doubts."""

    header: Header
    origin: Origin
    decide: Decide
    first: bool = True
    counts: dict[str, int] = field(default_factory=dict)
    lines: dict[str, list[int]] = field(default_factory=dict)

    def keep_data(self, chunk: Chunk) -> Chunk:
        """The chunk with only its rows of data."""
        labelled = False
        if chunk.cells.width > 1:  # in a lone column, an empty line is a missing value
            chunk, labelled = self._without_filler(chunk)
            chunk = self._without_footnotes(chunk) if chunk.last else chunk
        if labelled or chunk.last:
            verdicts = totals.find(
                chunk.cells,
                whole=self.first and chunk.last,
                last=chunk.last,
                labelled=labelled,
                decide=self.decide,
            )
            self._record("possible_total", chunk.lines.gather(verdicts.doubtful))
            chunk = self._drop(chunk, "total_row", verdicts.certain)
        if chunk.ragged:
            self._record("ragged_row", chunk.lines.filter(chunk.lines.is_in(chunk.ragged)))
        self.first = False
        return chunk

    def notes(self) -> Iterator[Note]:
        """A note for each kind of row that was left out or is in doubt."""
        for code, lines in self.lines.items():
            place = self.origin.at(lines[0])
            if self.counts[code] > 1:
                others = [*lines[1:], "…"] if self.counts[code] > len(lines) else lines[1:]
                place = Message(
                    "{place} and {others} ({count} rows)", place=place, others=others, count=self.counts[code]
                )
            yield Note(code, _sentences(place)[code], warning=code in ("possible_total", "ragged_row"))

    def _record(self, code: str, lines: pl.Series) -> None:
        if len(lines):
            self.counts[code] = self.counts.get(code, 0) + len(lines)
            self.lines[code] = [*self.lines.get(code, []), *lines.head(LONGEST_LIST)][:LONGEST_LIST]

    def _drop(self, chunk: Chunk, code: str, rows: list[int]) -> Chunk:
        if not rows:
            return chunk
        self._record(code, chunk.lines.gather(rows))
        keep = pl.repeat(True, chunk.cells.height, eager=True).scatter(rows, False)
        return chunk._replace(cells=chunk.cells.filter(keep), lines=chunk.lines.filter(keep))

    def _without_filler(self, chunk: Chunk) -> tuple[Chunk, bool]:
        """Drop empty rows, remarks and repeats of the header. Also say if any cell may label a total."""
        cells = chunk.cells
        texts = [_fewer_cells(column) for column in cells if column.dtype == pl.String]
        labelled = bool(texts) and any(cells.select(t.str.contains(totals.LABEL).any() for t in texts).row(0))
        if not self._may_have_filler(cells):
            return chunk, labelled
        text = [pl.nth(i).cast(pl.String).str.strip_chars(PADDING).fill_null("") for i in range(cells.width)]
        rest_empty = pl.all_horizontal(cell == "" for cell in text[1:])
        tests = {
            "empty_rows": rest_empty & (text[0] == ""),
            "remark_row": rest_empty & text[0].str.contains(REMARK),
            "repeated_header": pl.all_horizontal(
                a == b for a, b in zip(text, self.header.written, strict=True)
            ),
        }
        if all(is_value(name) for name in self.header.written if name):
            del tests["repeated_header"]  # such a header may be data itself
        for code, test in tests.items():
            chunk = self._drop(chunk, code, chunk.cells.select(test).to_series().arg_true().to_list())
        return chunk, labelled

    def _may_have_filler(self, cells: pl.DataFrame) -> bool:
        """Each filler row has a cell that is empty or a name in every column but the first."""
        if any(map(is_value, self.header.written)):  # a repeat of a name such as 2024 passes for a number
            return True
        if any(column.dtype != pl.String and not column.has_nulls() for column in cells.get_columns()[1:]):
            return False
        tests = [
            pl.nth(i).is_null()
            if dtype != pl.String
            else pl.nth(i).str.strip_chars(PADDING).is_in(["", self.header.written[i]]).fill_null(True)
            for i, dtype in list(enumerate(cells.dtypes))[1:4]
        ]
        return bool(cells.select(pl.all_horizontal(tests).any()).item())

    def _without_footnotes(self, chunk: Chunk) -> Chunk:
        """Drop the last rows that hold one cell of prose and nothing else."""
        cells, rows = chunk.cells, []
        for row in range(cells.height - 1, max(cells.height - _LONGEST_FOOTER, 0), -1):
            filled = [
                (i, cell) for i, cell in enumerate(cells.row(row)) if cell is not None and tidy(str(cell))
            ]
            if len(filled) != 1 or not _is_footnote(filled[0][1], cells.to_series(filled[0][0])):
                break
            rows.append(row)
        return self._drop(chunk, "remark_row", rows[::-1])


def _fewer_cells(column: pl.Series) -> pl.Expr:
    """The distinct cells of a long column with few levels, which are quicker to find than to search all."""
    cells = pl.col(column.name)
    return cells.unique() if len(column) > 10_000 and column.head(200).n_unique() < 50 else cells


def _is_footnote(cell: object, column: pl.Series) -> bool:
    """Prose is not a level of its column. One word in its place is a name whose values are missing."""
    if not isinstance(cell, str) or is_value(cell) or (column == cell).sum() > 1:
        return False
    longest_other = (
        column.head(-_LONGEST_FOOTER if len(column) > 60 else len(column) // 2).str.len_chars().max()
    )
    return bool(re.match(REMARK, tidy(cell))) or len(cell) > 2 * int(longest_other or 0)  # type: ignore[arg-type]


def _sentences(place: Message) -> dict[str, Message]:
    return {
        "empty_rows": Message("Empty rows were left out: {place}.", place=place),
        "remark_row": Message("Remarks and footnotes were left out: {place}.", place=place),
        "repeated_header": Message("Repeats of the header were left out: {place}.", place=place),
        "total_row": Message("Totals and other summaries of the rows were left out: {place}.", place=place),
        "possible_total": Message(
            "These rows were kept but may be totals: {place}. If they are, delete them.", place=place
        ),
        "ragged_row": Message(
            "These rows have fewer or more cells than the header: {place}. "
            "They were filled from the left: check that no cell is in the wrong column.",
            place=place,
        ),
    }
