"""Finding the header among a table's first rows: below any title, and perhaps several rows deep."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from kaiki.errors import KaikiError
from kaiki.files.cleaning.names import Merge, column_names, short_names
from kaiki.files.tables import DecimalHint, Header, Location, check_extent
from kaiki.files.text import measures
from kaiki.files.text.cells import Marks, classify, is_value, tidy
from kaiki.messages import Message
from kaiki.notes import Note

Names = Sequence[tuple[str, ...]]
Merges = Sequence[Merge]

HEAD_ROWS = 200
_SAMPLE_ROWS = 12
_WORDS = ("text", "measure")
_COMMENT = re.compile(r"#[ #]|```|sep=|.*[:：]$")
_EAST_ASIAN = "[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]"
_UNIT = re.compile(r"[(\[（].*[)\]）]|.*[:：].*")
_BOUND = re.compile(r"[<>≤≥＜＞]=? ?[0-9.]")
_QUESTION = re.compile(r"..[?？]")  # survey tools put the wording under the names
_YEAR = re.compile(r"(?:19|20)[0-9]{2}(?:年度?)?")


class Row(NamedTuple):
    """A record and the line on which it starts."""

    line: int
    cells: list[str]

    def cell(self, position: int) -> str:
        return self.cells[position] if position < len(self.cells) else ""

    def tidied(self) -> "Row":
        text = "".join(self.cells)  # one look at the row is quicker than one at each cell
        is_tidy = text.isascii() and text.isprintable() and " " not in text
        return self if is_tidy else Row(self.line, list(map(tidy, self.cells)))


class _Body:
    """What the rows of data look like, judged from the lower half of the first rows."""

    def __init__(self, rows: Sequence[Row], marks: Sequence[str]) -> None:
        self.rows, self.marks, lower = rows, marks, rows[len(rows) // 2 :]
        wide = [row for row in rows[1:] if len(row.cells) - row.cells.count("") > 1]
        sample = (wide[len(wide) // 2 :] if len(wide) > 1 else lower)[:_SAMPLE_ROWS]
        columns = [list(filter(None, c)) for c in zip_longest(*(row.cells for row in sample))]
        self.length = Counter(len(row.cells) for row in sample).most_common(1)[0][0]
        self.filled = [i for i, cells in enumerate(columns) if 2 * len(cells) >= len(sample)]
        self.valued = [i for i in self.filled if 2 * sum(map(is_value, columns[i])) > len(columns[i])]

    def cover(self, row: Row) -> int:
        return sum(bool(row.cell(i)) for i in self.filled)

    def spans(self, row: Row) -> bool:
        """Whether a row has a cell over every column, but for row names in the first."""
        return self.cover(row) > 0 and all(row.cell(i) for i in self.filled[1:])

    def words(self, row: Row) -> int:
        """How many words a row has in the columns of values, or 0 if it has any value there."""
        cells = [row.cell(i) for i in self.valued if row.cell(i) not in self.marks]
        return 0 if any(map(is_value, cells)) else sum(classify(c).family in _WORDS for c in cells)


def find_header(
    rows: Sequence[Row], location: Location, marks: Marks, row_names: bool = False, merges: Merges = ()
) -> tuple[Header, list[Note]]:
    """The header, and notes on the rows around it that are not data.

    With `row_names`, a header that is one cell short lacks the first, as R's write.table leaves it.
    """
    rows = [row for row in map(Row.tidied, rows) if any(row.cells)]
    if not rows:
        raise KaikiError("{file} is empty.", file=location.file)
    check_extent(location.file, len(rows), max(len(row.cells) for row in rows))
    body = _Body(rows, marks or ())
    lacks_one = row_names and len(rows[0].cells) == body.length - 1 and body.length - 1 in body.filled
    if lacks_one and len({row.cells[0] for row in rows[1:]}) == len(rows) - 1:
        rows[0] = Row(rows[0].line, ["", *rows[0].cells])
    start = end = _position(rows, body)

    def parts() -> list[tuple[str, ...]]:
        return column_names(rows[start : end + 1], merges)

    while start and end < start + 4 and _has_groups(rows[start - 1], rows[start], parts(), body, merges):
        start -= 1
    while end + 2 < len(rows) and end < start + 4 and _has_subnames(rows[end + 1], parts(), body, merges):
        end += 1
    last = end
    while last + 2 < len(rows) and last < end + 2 and _is_units(rows[last + 1], body):
        last += 1
    written = [" ".join(name) for name in parts()]
    cells = [[row.cell(i) for i in range(len(written))] for row in rows[start : end + 1]]
    idle = {i for i, name in enumerate(written) if not name and _is_idle(rows[last + 1 :], i)}
    header = Header(written, cells, rows[start].line, rows[last].line, short_names(parts()), idle=idle)
    return header, _notes(header, start > 0, rows[end + 1 : last + 1], location)


def decimal_hint(rows: Sequence[Row], header: Header, separator: str) -> DecimalHint:
    """What the first rows, and failing them the separator or the script, say about the decimal mark."""
    shown = set()
    body = [row.cells for row in rows if row.line > header.last_line][: _SAMPLE_ROWS * 4]
    for column in zip_longest(*body, fillvalue=""):
        kinds = [classify(cell) for cell in column if "," in cell or (separator != "," and "." in cell)]
        # 1,2 is also how a survey lists two answers. Between semicolons it takes more to doubt a number.
        pairs = [cell.split(",") for cell in column if "," in cell]
        is_list = all(p == sorted(p) and p[0] != "0" for p in pairs) and any(p[1] != "5" for p in pairs)
        trusted = separator == ";" and not (is_list and any(map(str.isdigit, column)))
        sure = [kind for kind in kinds if kind.family == "number" and (trusted or not kind.label)]
        shown |= {mark for mark in ".," if sum(kind.readings == {mark} for kind in sure) > 1}
    if "," in shown:
        return "comma" if separator != "," and "." not in shown else "unknown"
    if shown or separator == "," or re.search(_EAST_ASIAN, "".join(header.written)):
        return "point"
    return "unknown" if separator == ";" else "probably point"


def _position(rows: Sequence[Row], body: _Body) -> int:
    """The index of the header: as a rule, the first row that spans the table."""
    marked = [i for i, row in enumerate(rows[:-1]) if _COMMENT.match(row.cells[0])]
    # NumPy marks its header as a remark too, right above the data.
    remarks = [i for i in marked if not body.spans(rows[i]) or body.words(rows[i]) <= body.words(rows[i + 1])]
    candidates = [i for i in range(len(rows) - 1) if i not in remarks] or [0]
    if not body.valued:  # in a table of words alone, only a title stands out
        least = min(2, len(body.filled))
        return next((i for i in candidates if body.cover(rows[i]) >= least or body.spans(rows[i])), 0)
    first = next((i for i in candidates if body.spans(rows[i])), len(rows) - 1)
    if not body.words(rows[first]):
        # That is data under a header with gaps, unless it is a header of years or a line of details.
        named = [i for i in candidates if i < first and body.words(rows[i]) and body.cover(rows[i]) > 1]
        if named:
            return named[-1]
        if first == len(rows) - 1:
            return candidates[0]
    return _past_preamble(rows, first, body)


def _past_preamble(rows: Sequence[Row], first: int, body: _Body) -> int:
    """Move on to a full row of names if what seemed the header is group names or export details."""
    data_rows = 0
    for index in range(first + 1, min(first + 30, len(rows) - 1)):
        row, top = rows[index], rows[first].cells
        if body.cover(row) == len(body.filled) and body.words(row) == len(body.valued) and row.cells != top:
            after_gap = row.line > rows[index - 1].line + 1 and rows[index + 1].line == row.line + 1
            flawed = body.cover(rows[first]) < body.cover(row) or not body.words(rows[first])
            flawed |= len(top) != body.length == len(row.cells)
            if (after_gap or flawed) and not body.words(rows[index + 1]):
                return index
        data_rows += body.spans(row) and not body.words(row)
        if data_rows > (1 if body.words(rows[first]) and body.cover(rows[first]) == len(body.filled) else 0):
            break
    return first


def _unsettled(names: Names, row: Row, columns: Sequence[int]) -> bool:
    """Whether some of the columns have no name of their own yet."""
    counts = Counter(names)
    return any(i < len(names) and (counts[names[i]] > 1 or (not names[i] and row.cell(i))) for i in columns)


def _has_subnames(row: Row, names: Names, body: _Body, merges: Merges) -> bool:
    """Whether the row below the names belongs to them: it is merged with them, or they are not enough."""
    years = all(_YEAR.fullmatch(row.cell(i)) for i in body.valued) and len(body.valued) > 1
    years = years and not all(_YEAR.fullmatch(body.rows[-1].cell(i)) for i in body.valued)
    joined = any(merge.top < row.line <= merge.bottom for merge in merges)
    # Under groups, pandas gives the name of its index a row of its own.
    joined |= not names[0] and not any(row.cells[1:]) and any(len(name) > 1 for name in names)
    return joined or (bool(body.words(row) or years) and _unsettled(names, row, body.valued))


def _has_groups(row: Row, below: Row, names: Names, body: _Body, merges: Merges) -> bool:
    """Whether the row above the names has those of their groups. A title is one cell, at the left."""
    labels = [i for i, cell in enumerate(row.cells) if cell]
    if row.line + 1 < below.line or labels[-1] <= min(body.filled, default=0) or _COMMENT.match(row.cells[0]):
        return False
    merged = any(merge.top == row.line and merge.left == labels[-1] for merge in merges)
    # Each name of a group runs on over the next column, or repeats.
    runs_on = [row.cell(i + 1) in ("", row.cells[i]) and bool(below.cell(i + 1)) for i in labels]
    wide = all(runs or row.cells[i - 1] == row.cells[i] for i, runs in zip(labels, runs_on, strict=True))
    words = not any(is_value(row.cells[i]) or _UNIT.fullmatch(row.cells[i]) for i in labels)
    return (words and (merged or (wide and len(labels) > 1))) or (
        len(row.cells) >= body.length and _unsettled(names, row, labels)
    )


def _is_units(row: Row, body: _Body) -> bool:
    """A row of data has a value in some column of values, or shares a word with the rows below."""
    if all(re.fullmatch(r"[-=: ]*", cell) for cell in row.cells):  # no units, or a rule under the header
        return True
    words = {row.cell(i) for i in body.valued if classify(row.cell(i)).family in _WORDS}
    named = [i for i in body.filled if i not in body.valued and row.cell(i)]
    below = (other for other in body.rows if other.line > row.line and not body.words(other))
    if not body.words(row) or any(other.cell(i) == row.cell(i) for other in below for i in named):
        return False
    if any(_UNIT.fullmatch(w) or _QUESTION.search(w) or measures.split(f"1{w}")[1] for w in words):
        return True
    # Data too may start with "absent" or "<0.1". But it has a label, and seldom a new word in each column.
    unlabelled = not named and len(body.filled) > len(body.valued)
    return not any(map(_BOUND.match, words)) and (unlabelled or len(words) > 1 + bool(named))


def _is_idle(rows: Sequence[Row], position: int) -> bool:
    """Whether a column is empty or counts the rows."""
    cells = [row.cell(position) for row in rows]
    return not any(cells) or any(cells == [str(n) for n in range(i, i + len(cells))] for i in (0, 1))


def _notes(header: Header, has_title: bool, units: Sequence[Row], location: Location) -> list[Note]:
    notes, place = [], location.at(header.line)
    if has_title:
        message = Message("The header is taken to be {place}. What is above it was left out.", place=place)
        notes.append(Note("title_rows", message))
    if len(header.rows) > 1:
        values = {"place": place, "names": [name for name in header.written if name]}
        message = Message("The header has several rows, from {place} on. Its names are {names}.", **values)
        notes.append(Note("header_rows", message))
    for row in units:
        values = {"place": location.at(row.line), "cells": [cell[:20] for cell in row.cells if cell]}
        message = Message("A row of units or descriptions was left out: {place} ({cells}).", **values)
        notes.append(Note("units_row", message))
    if all(is_value(name) for name in header.written if name):
        message = Message(
            "The header ({place}) looks like data. If it is, add a row of column names above it.", place=place
        )
        notes.append(Note("numeric_header", message, warning=True))
    return notes
