"""The names of columns, from the rows of a header."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, pairwise, zip_longest
from typing import NamedTuple

_WIDE = "[\u3000-\u9fff\uf900-\ufaff\uff01-\uffe6]"


class Merge(NamedTuple):
    """The lines and the columns that a merged cell covers."""

    top: int
    left: int
    bottom: int
    right: int


def column_names(rows: Sequence[tuple[int, list[str]]], merges: Sequence[Merge]) -> list[tuple[str, ...]]:
    """The parts of each column's name, from the top down."""
    columns = [list(column) for column in zip_longest(*(cells for _, cells in rows), fillvalue="")]
    for depth, (line, _) in enumerate(rows[:-1]):
        merged = [range(merge.left, merge.right + 1) for merge in merges if merge.top == line]
        # The name of a group runs on to the right, as far as it is merged or else up to the next name.
        for i, (left, column) in enumerate(pairwise(columns), 1):
            in_group = left[:depth] == column[:depth] and any(left[depth + 1 :]) and any(column[depth + 1 :])
            if not column[depth] and in_group and (not merged or any(i in span for span in merged)):
                column[depth] = left[depth]
    columns[0][0] = columns[0][0].removeprefix("# ")
    return [tuple(_on_one_line(part) for part, _ in groupby(filter(None, column))) for column in columns]


def short_names(names: Sequence[tuple[str, ...]]) -> dict[str, int]:
    """The position of each column that its name's last parts are enough to tell."""
    ends = [(" ".join(name[depth:]), i) for i, name in enumerate(names) for depth in range(1, len(name))]
    counts = Counter(end for end, _ in ends)
    return {end: position for end, position in ends if counts[end] == 1}


def _on_one_line(name: str) -> str:
    """A line break becomes a space, but not beside a script that is written without spaces."""
    if len(lines := name.splitlines()) < 2:
        return name
    return re.sub(f"(?<={_WIDE})\n+|\n+(?={_WIDE})", "", "\n".join(lines)).replace("\n", " ")
