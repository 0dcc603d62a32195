"""Where an expression is missing, as R's NA, which drops a row. An undefined value such as log(-1) is not."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from kaiki.data.table import Column, gaps
from kaiki.formula.evaluate import Learned, argument, evaluate
from kaiki.formula.functions import given
from kaiki.formula.syntax import Call, Constant, Name, Node, calls, columns_in, is_call, walk
from kaiki.formula.values import BasisColumns, is_column, numbers


def required_columns(nodes: Iterable[Node]) -> list[str]:
    """The columns that a row must have. An expression with is.na() sees to its own missing values."""
    return columns_in(*[node for node in nodes if isinstance(node, Name) or not calls(node, "is.na")])


def has_range(node: Node) -> bool:
    """Whether an expression can leave a value without a level, as cut() does outside its breaks."""
    return any(map(_drops_values, walk(node)))


def may_be_missing(node: Node) -> bool:
    """Whether an expression can be missing in a row that has all its required columns."""
    if isinstance(node, Name | Constant):
        return isinstance(node, Constant) and node.text == "NA"
    return is_call(node, "is.na") or _drops_values(node) or any(map(may_be_missing, node.arguments))


def missing_rows(node: Node, columns: Mapping[str, Column], learned: Learned) -> Any:
    """Where an expression has no value because a part of it is missing: by row, or for all at once."""
    if is_call(node, "ifelse"):
        assert isinstance(node, Call)
        test, yes, no = (argument(node, name) for name in ("test", "yes", "no"))
        evaluate(node, columns, learned)  # refuses what cannot be computed
        holds = numbers(evaluate(test, columns, learned))
        unknown, first, second = (missing_rows(part, columns, learned) for part in (test, yes, no))
        return np.where(np.isnan(holds), unknown, np.where(holds != 0, first, second))
    value = evaluate(node, columns, learned)
    value = value.columns[0] if isinstance(value, BasisColumns) else value
    empty = gaps(value) if is_column(value) else np.bool_(value != value)
    if isinstance(node, Name | Constant) or _drops_values(node) or not empty.any():
        return empty
    inherited = np.False_
    for part in node.arguments:
        inherited = inherited | missing_rows(part, columns, learned)
    return empty & inherited


def _drops_values(node: Node) -> bool:
    return isinstance(node, Call) and (
        node.function == "cut"
        or (node.function == "factor" and len(node.arguments) > 1 and "levels" in given(node))
    )
