"""A shortcut for long columns of text with few levels, which are the usual kind."""

import polars as pl

_FEW_LEVELS = 8  # up to here, comparing every cell with each level is quicker than hashing it


def few_levels(cells: pl.Series) -> dict[str, pl.Series]:
    """Where each level is, if there are few and the first rows show them all. Else nothing."""
    levels = dict.fromkeys(cells.head(200).drop_nulls().to_list())
    places = {level: cells == level for level in levels} if len(levels) <= _FEW_LEVELS else {}
    return places if sum(rows.sum() for rows in places.values()) == cells.count() else {}
