"""The numbers of a paper's first table: each column's counts, moments and quartiles, overall and by group."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from kaiki.data.source import Source
from kaiki.data.sums import Extent, Moments, add
from kaiki.data.table import Array
from kaiki.data.times import DURATION, NAIVE, SEVERAL_ZONES, has_zone, moved, on_clock
from kaiki.design.levels import Levels
from kaiki.design.text_checks import look_alike_levels
from kaiki.errors import KaikiError
from kaiki.estimation.records import Columns
from kaiki.inference.census import OVERALL, Census, ColumnCensus
from kaiki.inference.joint_quantiles import Question, joint_quantiles
from kaiki.notes import warn

NUMBERS = ("rows", "count", "missing", "share", "mean", "std_dev", "min", "q1", "median", "q3", "max")
FIELDS = ("variable", "level", "kind", *NUMBERS)
#: The group of the rows in which `by` is missing.
NO_GROUP = "(missing)"
MOST_GROUPS = 50
_BLOCK_ROWS = 1 << 17


def description(source: Source, names: Sequence[str], census: Census) -> Columns:
    """A row for each variable, level and group. One pass finds the groups, one sums, and up to four rank."""
    if census.by is not None:
        census = replace(census, groups=_groups(source, census, census.by))
    sizes, found = source.sum(partial(census.take, names), _BLOCK_ROWS) or (np.zeros(1), {})
    if not sizes.sum():
        raise KaikiError("The data has no rows.")
    groups: dict[int, str | None] = {OVERALL: None}
    if census.groups:
        groups |= dict(enumerate(census.groups.names))
        if sizes[-1]:
            groups[len(census.groups)] = NO_GROUP if NO_GROUP not in groups.values() else "(no value)"
    kinds = {name: _kind(name, found[name]) for name in names}
    spreads = {
        (name, group): spread
        for name in names
        if kinds[name] not in ("category", "text")
        for group, spread in (
            {OVERALL: reduce(add, found[name].spreads.values())} | found[name].spreads
        ).items()
        if group in groups
    }
    quartiles = joint_quantiles(list(spreads), partial(_ask, source, census), (0.25, 0.5, 0.75))
    records = []
    for name in names:
        for level, counts in _counts(name, found[name], kinds[name], sizes):
            for group, label in groups.items():
                rows, missing, count = (
                    int(own.sum() if group == OVERALL else own[group])
                    for own in (sizes, found[name].missing, counts)
                )
                record = {"by": label, "variable": name, "level": level, "kind": kinds[name]}
                numbers: dict[str, float] = {"rows": rows, "count": count, "missing": missing}
                if level is not None and rows > missing:
                    numbers["share"] = count / (rows - missing)
                if (name, group) in spreads:
                    numbers |= _summary(*spreads[name, group], quartiles[name, group], _clock(found[name]))
                records.append(record | numbers)
    table = {field: [record.get(field, np.nan) for record in records] for field in FIELDS}
    if census.by is None:
        return table
    return {f"by_{census.by}" if census.by in FIELDS else census.by: [r["by"] for r in records], **table}


def _narrowed(source: Source, census: Census, names: Sequence[str]) -> Source:
    return source.narrowed([name for name in {*names, census.by, census.frequency} if name is not None])


def _groups(source: Source, census: Census, by: str) -> Levels:
    values = _narrowed(source, census, []).sum(partial(census.values_of, by), _BLOCK_ROWS)
    if values is None:
        raise KaikiError("by= names {name}, which has no value in any row.", name=by)
    if values.seen is None or len(levels := values.seen.levels()) > MOST_GROUPS:
        raise KaikiError(
            "by= names {name}, which has over {most} values. Put them in a few groups first.",
            name=by,
            most=MOST_GROUPS,
        )
    warn(look_alike_levels(by, levels.names))
    return levels


def _ask(source: Source, census: Census, questions: dict[tuple[str, int], Question]) -> Mapping[Any, Any]:
    rows = _narrowed(source, census, [name for name, _ in questions])
    return rows.sum(partial(census.answer, questions), _BLOCK_ROWS) or {}


def _kind(name: str, column: ColumnCensus) -> str:
    if len(column.kinds) > 1:
        raise KaikiError("Column {column} has different types in different parts of the data.", column=name)
    kind, clock = next(iter(column.kinds), ("text", None))
    if kind == "date":
        return "duration" if clock == DURATION else "date"
    if column.values is None or (seen := column.values.seen) is None:
        return kind
    # Names and identifiers are not to be printed in a paper.
    count, total = np.count_nonzero(seen.counts), seen.counts.sum()
    is_identifier = (count > 2 and count == total) or count > max(total / 2, 9)
    return "text" if kind == "text" and seen.origin != "declared" and is_identifier else "category"


def _clock(column: ColumnCensus) -> str | None:
    return next(iter(column.kinds))[1]


def _counts(name: str, column: ColumnCensus, kind: str, sizes: Array) -> Iterator[tuple[str | None, Array]]:
    """Each level with its count in each group. Any other variable has the count of its values."""
    if kind == "category" and column.values and column.values.by_name and (levels := column.values.levels()):
        warn(look_alike_levels(name, levels.names))
        yield from ((level, column.values.by_name.get(level, 0 * sizes)) for level in levels.names)
    else:
        yield None, sizes - column.missing


def _summary(moments: Moments, extent: Extent, quartiles: Array, clock: str | None) -> dict[str, float]:
    """Times of a zone are given as its own clock shows them."""
    places = np.array([moments.mean, extent.low, *quartiles, extent.high])
    if has_zone(clock) and clock != SEVERAL_ZONES:
        places = np.asarray(moved(on_clock(places, clock), NAIVE))
    names = "mean", "min", "q1", "median", "q3", "max"
    return dict(zip(names, places.tolist(), strict=True)) | {"std_dev": moments.sd}
