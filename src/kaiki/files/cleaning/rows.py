"""Leaving out the rows that are not data: empty ones, repeated headers, remarks and totals."""

import re
from collections.abc import Collection, Iterator, Mapping

import polars as pl

from kaiki.files.cleaning import totals
from kaiki.files.tables import Chunk, TextTable
from kaiki.files.text.cells import PADDING, is_value, tidy
from kaiki.messages import LONGEST_LIST, Message
from kaiki.notes import Note

REMARK = r"(?i)^(?:# |```|※|\*+ |[(（]?(?:notes?|sources?|注|出典|資料|出所|備考)[0-9]? ?[:：)）])"


class RowFilter:
    """Gives a table's rows of data, and keeps count of what it leaves out or doubts."""

    def __init__(self, table: TextTable, type_of: totals.TypeOf) -> None:
        self.table, self._type_of = table, type_of
        self._totals: tuple[list[int], list[int]] | None = None
        self._may_have_totals = False
        self._recorded: dict[str, tuple[int, list[int]]] = {}  # by code: how many lines, and the first ones

    def chunks(self, verbatim: Collection[int]) -> Iterator[Chunk]:
        """One pass. Totals are among the rows until `find_totals` has found them."""
        for chunk in self._filled_chunks(verbatim):
            if self._totals:
                self._record("possible_total", chunk.lines.filter(chunk.lines.is_in(self._totals[1])))
                chunk = self._drop(chunk, "total_row", chunk.lines.is_in(self._totals[0]))
            if chunk.ragged:
                self._record("ragged_row", chunk.lines.filter(chunk.lines.is_in(chunk.ragged)))
            yield chunk

    def look_for_totals(self, chunk: Chunk, distinct: Mapping[int, pl.Series | None]) -> None:
        """Note whether a chunk may have any. Some columns' `distinct` cells are known."""
        if self.table.by_hand and not self._may_have_totals:
            self._may_have_totals = totals.may_be_in(chunk, distinct, self._type_of)

    def find_totals(self) -> bool:
        """After a pass, check the rows that looked like totals. True if the pass must be made again."""
        if self._totals or not self._may_have_totals:
            return False
        self._totals = totals.find(self._filled_chunks(()), self._type_of)
        return True

    def notes(self) -> Iterator[Note]:
        """A note for each kind of row that was left out or is in doubt."""
        for code, (count, lines) in self._recorded.items():
            place = self.table.location.at(lines[0])
            if count > 1:
                others = [*lines[1:], "…"] if count > len(lines) else lines[1:]
                place = Message(
                    "{place} and {others} ({count} rows)", place=place, others=others, count=count
                )
            yield Note(code, _sentences(place)[code], warning=code in ("possible_total", "ragged_row"))

    def _filled_chunks(self, verbatim: Collection[int]) -> Iterator[Chunk]:
        self._recorded.clear()
        for chunk in self.table.chunks(verbatim):
            if self.table.by_hand and chunk.cells.width > 1:  # in a lone column, an empty line is a gap
                chunk = self._without_filler(chunk) if self._may_have_filler(chunk.cells) else chunk
                chunk = self._without_footnotes(chunk) if chunk.last else chunk
            yield chunk

    def _record(self, code: str, lines: pl.Series) -> None:
        if len(lines):
            count, first = self._recorded.get(code, (0, []))
            self._recorded[code] = count + len(lines), [*first, *lines.head(LONGEST_LIST)][:LONGEST_LIST]

    def _drop(self, chunk: Chunk, code: str, rows: pl.Series) -> Chunk:
        self._record(code, chunk.lines.filter(rows))
        return chunk._replace(cells=chunk.cells.filter(~rows), lines=chunk.lines.filter(~rows))

    def _without_filler(self, chunk: Chunk) -> Chunk:
        """Drop empty rows, remarks and repeats of the header."""
        text = [pl.col(c.name).cast(pl.String).str.strip_chars(PADDING).fill_null("") for c in chunk.cells]
        alone = pl.all_horizontal(cell == "" for cell in text[1:])
        tests = [("empty_rows", alone & (text[0] == ""))]
        tests.append(("remark_row", alone & text[0].str.contains(REMARK)))
        for row in self.table.header.rows:
            if not all(is_value(name) for name in row if name):  # such a header may be data itself
                tests.append(("repeated_header", pl.all_horizontal(map(pl.Expr.eq, text, row))))
        for code, test in tests:
            chunk = self._drop(chunk, code, chunk.cells.select(test).to_series())
        return chunk

    def _may_have_filler(self, cells: pl.DataFrame) -> bool:
        """Each filler row has a cell that is empty or a name in every column but the first."""
        header, columns = self.table.header.rows, cells.get_columns()[1:]
        if any(is_value(name) for row in header for name in row):  # a repeat of 2024 passes for a number
            return True
        if any(column.dtype != pl.String and not column.has_nulls() for column in columns):
            return False
        names = ["", *(name for row in header for name in row)]
        tests = [c.cast(pl.String).str.strip_chars(PADDING).is_in(names) for c in columns[:3]]
        return bool(pl.select(pl.all_horizontal(tests).fill_null(True).any()).item())

    def _without_footnotes(self, chunk: Chunk) -> Chunk:
        """Drop the last rows of one word or sentence each, from the first that is set apart from the data."""
        cells, lines, first = chunk.cells, chunk.lines, None
        for row in range(cells.height - 1, max(cells.height - totals.LONGEST_FOOTER, 0), -1):
            filled = [column for column in cells if column[row] is not None and tidy(str(column[row]))]
            if len(filled) != 1 or is_value(text := tidy(str(filled[0][row]))):
                break
            among_values = is_value(str(filled[0][row - 1]))
            longest = max(len(str(cell or "")) for cell in filled[0][max(row - 200, 0) : row])
            apart = (lines[row] > lines[row - 1] + 1 or lines[row] in chunk.ragged) and len(text) > longest
            # Further to the right, a sentence is as likely an answer.
            sentence = int(filled[0].name) < 2 and (text.endswith("。") or text.count(" ") > 3)
            if re.match(REMARK, text) or among_values or apart or sentence:
                first = lines[row]
        return self._drop(chunk, "remark_row", lines >= first) if first else chunk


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
