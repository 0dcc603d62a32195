"""The orders that as.numeric() takes from the data's own factors. New data need not declare them again."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

from kaiki.data.source import Source
from kaiki.data.table import Coded, Table, kind_of
from kaiki.formula.categories import UNCLEAR_RANKS
from kaiki.formula.evaluate import cannot_compute
from kaiki.formula.syntax import Call, Name, Node, calls, plain_column, walk
from kaiki.formula.values import Unusable

_RANKING = ("as.numeric", "as.double", "as.integer")


def declared_by_the_data(nodes: Sequence[Node], source: Source, known: Collection[str]) -> dict[str, Any]:
    """The levels of each column whose ranks a formula asks for, but for the `known` ones."""
    parts = (part for node in nodes if not isinstance(node, Name) for part in walk(node))
    levels: dict[str, Any] = {}
    for call in (part for part in parts if isinstance(part, Call) and part.function in _RANKING):
        if calls(call, "relevel"):
            raise cannot_compute(call, Unusable(UNCLEAR_RANKS))
        if (column := plain_column(call.arguments[0])) is not None and column not in known:
            orders = source.sum(partial(_order, column), 1 << 20) or {}
            if len(orders) > 1:
                raise cannot_compute(call, Unusable(UNCLEAR_RANKS))
            levels.update((column, order) for order in orders)
    return levels


def _order(name: str, table: Table) -> dict[tuple[Any, ...], int]:
    column = table.columns[name]
    if isinstance(column, Coded) and column.origin == "declared" and kind_of(column) != "boolean":
        return {tuple(column.labels.tolist()): 1}
    return {}
