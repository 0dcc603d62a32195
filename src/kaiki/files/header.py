"""Finding the header among a table's first rows, below any title and above any row of units."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple

from kaiki.errors import KaikiError
from kaiki.files.cells import classify, is_value, tidy
from kaiki.files.columns import Custom
from kaiki.files.tables import Header, Origin, check_extent
from kaiki.messages import Message
from kaiki.notes import Note

HEAD_ROWS = 200
_SAMPLE_ROWS = 12
_COMMENT = re.compile(r"#[ #]|```|sep=|.*[:：]$")
_EAST_ASIAN = "[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]"
_WIDE = "[\u3000-\u9fff\uf900-\ufaff\uff01-\uffe6]"
_BREAK_IN_WIDE_TEXT = f"(?<={_WIDE})\n+|\n+(?={_WIDE})"


class Row(NamedTuple):
    """A record and the line on which it starts."""

    line: int
    cells: list[str]

    def cell(self, position: int) -> str:
        return self.cells[position] if position < len(self.cells) else ""


class _Body:
    """What the rows of data look like, judged from the lower half of the first rows."""

    def __init__(self, rows: Sequence[Row]) -> None:
        lower = rows[len(rows) // 2 :]
        wide = [row for row in rows[1:] if sum(map(bool, row.cells)) > 1]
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
        families = [classify(row.cell(i)).family for i in self.valued]
        return (
            0
            if "number" in families or "date" in families
            else families.count("text") + families.count("measure")
        )


def find_header(rows: Sequence[Row], origin: Origin, row_names: bool = False) -> tuple[Header, list[Note]]:
    """The header, and notes on the rows around it that are not data.

    With `row_names`, a header that is one cell short lacks the first, as R's write.table leaves it.
    """
    rows = [row for line, cells in rows if any((row := Row(line, [tidy(cell) for cell in cells])).cells)]
    if not rows:
        raise KaikiError("{file} is empty.", file=origin.file)
    check_extent(origin.file, len(rows), max(len(row.cells) for row in rows))
    body = _Body(rows)
    if row_names and _lacks_first_name(rows, body):
        rows[0].cells.insert(0, "")
    start = end = _position(rows, body)
    while end + 2 < len(rows) and end < start + 2 and _is_units(rows[end + 1], body):
        end += 1
    written = _written_names(rows, start)
    header = _name_columns(written, rows[start].line, rows[end].line, rows[end + 1 :])
    return header, _notes(rows, start, end, origin)


def decimal_custom(rows: Sequence[Row], header: Header, separator: str) -> Custom:
    """What the first rows, and failing them the separator or the script, say about the decimal mark."""
    shown = set()
    body = [row.cells for row in rows if row.line > header.last_line][: _SAMPLE_ROWS * 4]
    for column in zip_longest(*body, fillvalue=""):
        kinds = [classify(cell) for cell in column if "," in cell or (separator != "," and "." in cell)]
        counts = Counter(kind.readings for kind in kinds if kind.family == "number")
        shown |= {mark for mark in ".," if counts[frozenset(mark)] > 1}
    if "," in shown:  # "1,2" is also how a survey lists two answers, so it takes semicolons to be sure
        return Custom.COMMA if separator == ";" and "." not in shown else Custom.UNKNOWN
    if shown or separator == "," or re.search(_EAST_ASIAN, "".join(header.written)):
        return Custom.POINT
    return Custom.UNKNOWN if separator == ";" else Custom.PROBABLY_POINT


def _lacks_first_name(rows: Sequence[Row], body: _Body) -> bool:
    below = rows[1:]
    distinct = len({row.cells[0] for row in below}) == len(below)
    return len(rows[0].cells) == body.length - 1 and distinct and body.length - 1 in body.filled


def _position(rows: Sequence[Row], body: _Body) -> int:
    """The index of the header: as a rule, the first row that spans the table."""
    candidates = [i for i, row in enumerate(rows[:-1]) if not _is_comment(row, rows[i + 1], body)] or [0]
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


def _is_comment(row: Row, below: Row, body: _Body) -> bool:
    """Whether a row is marked as a remark. NumPy marks its header so too, right above the data."""
    return bool(_COMMENT.match(row.cells[0])) and not (
        body.spans(row) and body.words(row) > body.words(below)
    )


def _is_units(row: Row, body: _Body) -> bool:
    if all(re.fullmatch(r"[-=: ]*", cell) for cell in row.cells):  # no units, or a rule under the header
        return True
    only_there = not any(row.cell(i) for i in body.filled if i not in body.valued)
    bracketed = any(re.fullmatch(r"[(\[（].*[)\]）]", row.cell(i)) for i in body.valued)
    return body.words(row) > (0 if (only_there and len(body.filled) > 1) or bracketed else 1)


def _written_names(rows: Sequence[Row], start: int) -> list[str]:
    """The header's cells. One that is merged with the cell above it has its text there."""
    names, above = rows[start].cells, rows[start - 1]
    if start and above.line + 1 == rows[start].line and sum(map(bool, above.cells)) > 1:
        names = [name or above.cell(i) for i, name in enumerate(names)]
    return [_on_one_line(name) for name in (names[0].removeprefix("# "), *names[1:])]


def _on_one_line(name: str) -> str:
    """A line break becomes a space, but not beside a script that is written without spaces."""
    lines = name.splitlines()
    return re.sub(_BREAK_IN_WIDE_TEXT, "", "\n".join(lines)).replace("\n", " ") if len(lines) > 1 else name


def _name_columns(written: list[str], line: int, last_line: int, body: Sequence[Row]) -> Header:
    names: list[str] = []
    taken, seen = set(written), set()
    for position, name in enumerate(written, 1):
        if not name or name in seen:
            name = f"{name or 'column'}_{position}"
            while name in taken:
                name += "_"
        names.append(name)
        taken.add(name)
        seen.add(name)
    unnamed = {names[i]: [row.cell(i) for row in body] for i, name in enumerate(written) if not name}
    idle = frozenset(name for name, cells in unnamed.items() if not any(cells) or _counts_rows(cells))
    return Header(written, names, line, last_line, frozenset(unnamed), idle)


def _counts_rows(cells: list[str]) -> bool:
    numbers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 10]
    return len(numbers) == len(cells) and numbers[0] <= 1 and all(b == a + 1 for a, b in pairwise(numbers))


def _notes(rows: Sequence[Row], start: int, end: int, origin: Origin) -> list[Note]:
    notes = []
    place = origin.at(rows[start].line)
    if start:
        message = Message("The header is taken to be {place}. What is above it was left out.", place=place)
        notes.append(Note("title_rows", message))
    for row in rows[start + 1 : end + 1]:
        message = Message(
            "A row of units or descriptions was left out: {place} ({cells}).",
            place=origin.at(row.line),
            cells=[cell[:20] for cell in row.cells if cell],
        )
        notes.append(Note("units_row", message))
    if all(is_value(cell) for cell in rows[start].cells if cell):
        message = Message(
            "The header ({place}) looks like data. If it is, add a row of column names above it.", place=place
        )
        notes.append(Note("numeric_header", message, warning=True))
    return notes
