"""How the lines of a text file split into cells."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

from kaiki.errors import KaikiError
from kaiki.files.cells import classify, is_value
from kaiki.files.header import Row
from kaiki.files.tables import Origin

_SEPARATORS = "\t;,|"
_DECLARATION = re.compile(r'"?sep=([!-~\t])')
_SAMPLE_LINES = 40
_SECOND_HALF = "\0"  # fills the second place that a wide character takes on a screen


@dataclass(frozen=True)
class Dialect:
    """A separator. A space means any run of spaces or, with `starts`, columns that begin at those places."""

    separator: str
    starts: tuple[int, ...] = ()

    def rows(self, lines: Sequence[str], first_line: int, origin: Origin) -> Iterator[Row]:
        """Split lines that have lost their line ends into records."""
        if self.starts:
            for number, line in enumerate(lines, first_line):
                yield Row(number, self._cut(line))
            return
        reader, done = self._reader(lines, strict=False), 0
        try:
            for cells in reader:
                if reader.line_num > done + 1 or (cells and "\n" in cells[-1]):
                    list(self._reader(lines[done : reader.line_num], strict=True))
                if self.separator == " " and cells[:1] == ["#"]:  # the mark of a remark is no cell
                    cells[:2] = [" ".join(cells[:2])]
                yield Row(first_line + done, cells)
                done = reader.line_num
        except csv.Error as error:
            raise KaikiError(
                "A quotation mark on {place} is not closed, or a cell there has over {limit} characters. "
                "Correct that line.",
                place=origin.at(first_line + done),
                limit=csv.field_size_limit(),
            ) from error

    def _reader(self, lines: Sequence[str], strict: bool) -> "csv.Reader":  # type: ignore[name-defined]
        if self.separator == " ":
            lines = [line.replace("\t", " ").replace("\u3000", " ").strip(" ") for line in lines]
        ended = (line + "\n" for line in lines)
        return csv.reader(ended, delimiter=self.separator, skipinitialspace=True, strict=strict)

    def _cut(self, line: str) -> list[str]:
        text = _on_screen(line)
        if any(text[start - 1 : start].strip() for start in self.starts[1:]):
            return [line]  # it runs across the columns, so it is not a row of this table
        return [text[a:b].replace(_SECOND_HALF, "").strip() for a, b in pairwise([*self.starts, None])]


def find_dialect(lines: Sequence[str], declared: str | None, origin: Origin) -> Dialect:
    """The dialect under which the first lines look most like a table."""
    if not declared and lines and (match := _DECLARATION.match(lines[0])):
        declared = match[1]
    if declared and declared != " ":
        return Dialect(declared)
    filled = [line for line in lines if line.strip()]
    sample = ([line for line in filled if not line.startswith(("# ", "```"))] or filled)[:_SAMPLE_LINES]
    text = "".join(sample)
    marked = [] if declared else [Dialect(separator) for separator in _SEPARATORS if separator in text]
    if len(marked) == 1 and all(marked[0].separator in line for line in sample):
        return marked[0]
    spaced = [Dialect(" ")] if " " in text or "\u3000" in text else []
    if "  " in text:
        spaced.append(Dialect(" ", _column_starts(filled)))
    scores = {dialect: _score(dialect, sample, origin) for dialect in (*marked, *spaced)}
    best = max(scores, key=scores.__getitem__, default=None)
    if best and scores[best] > 0:
        return best
    # One column: split on nothing that its cells hold, such as a decimal comma.
    return Dialect(declared or ("\x1f" if _are_values(sample[1:]) else ","))


def _score(dialect: Dialect, lines: Sequence[str], origin: Origin) -> float:
    """The share of the lines that make a table, with bonuses to break ties. 0 for no table."""
    rows = []
    with suppress(KaikiError):  # the sample ends within quotes, or this is the wrong dialect
        for row in dialect.rows(lines, 1, origin):
            rows.append(row.cells)
    lengths = Counter(len(cells) for cells in rows if len(cells) > 1)
    if not lengths:
        return 0
    width = lengths.most_common(1)[0][0]
    full = [cells for cells in rows if len(cells) == width]
    share = len(full) / len(rows)
    words = [cell for cells in full for cell in cells if classify(cell).family == "text"]
    values = 1 - len(words) / (len(full) * width)
    headed = any(len(row) >= width - (width > 2) and not any(map(is_value, row)) for row in rows)
    if dialect.separator != " ":
        if not headed and _are_values(lines[1:]):
            return 0
        return share + headed + values / 100 + (dialect.separator != ",") / 50
    # Names and sentences hold spaces too, so spaces must do better than any other separator.
    other_marks = 2 * sum(any(mark in word for mark in ",;|") for word in words) >= len(full)
    if other_marks or all("\t" in line for line in lines[len(lines) // 2 :]):
        return 0
    if share < (0.5 if values else 1) or not (headed or len(rows[0]) == width):
        return 0
    return share + values / 100 - 0.02 * (1 + bool(dialect.starts))


def _are_values(lines: Sequence[str]) -> bool:
    return all(classify(line).family != "text" for line in lines if line != '""')


def _column_starts(lines: Sequence[str]) -> tuple[int, ...]:
    """Where aligned columns start: after a gutter of spaces that runs through all lines, under a name."""
    texts = [_on_screen(line) for line in lines]
    if max(map(len, texts)) > 2000:
        return ()
    used = {place for text in texts for place, character in enumerate(text) if character != " "}
    starts = [place for place in sorted(used) if place - 1 not in used]

    def is_column(start: int, end: int | None) -> bool:
        filled = [bool(text[start:end].strip()) for text in texts]
        return filled[0] and (len(filled) == 1 or any(filled[1:]))

    return (0, *(start for start, end in pairwise([*starts[1:], None]) if start and is_column(start, end)))


def _on_screen(line: str) -> str:
    if line.isascii():
        return line.expandtabs()
    wide = (c + _SECOND_HALF if unicodedata.east_asian_width(c) in "WF" else c for c in line)
    return "".join(wide).replace("\u3000" + _SECOND_HALF, "  ").expandtabs()
