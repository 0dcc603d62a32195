"""The condition of `where=`: its text, and the rows in which it holds."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeGuard

import numpy as np

from kaiki.data.table import BOOLEAN_LABELS, Array, Coded, Table
from kaiki.errors import KaikiError
from kaiki.formula.evaluate import Learned, codebook_of, evaluate
from kaiki.formula.names import ColumnNames
from kaiki.formula.parser import parse_expression
from kaiki.formula.syntax import Call, Constant, Name, Node, columns_in, walk
from kaiki.formula.terms import resolve
from kaiki.formula.values import Value, numbers, telling_label

_ORDERINGS = ("<", "<=", ">", ">=")
_FROM_OTHER_LANGUAGES = re.compile(r"\s(and|or|in)\s|\bnot\s|(?<![<>=!])=(?!=)", re.IGNORECASE)


def bind_condition(text: object, columns: ColumnNames) -> Node:
    """The condition with its names matched to the data's."""
    if not isinstance(text, str) or not text.strip():
        raise KaikiError("where= takes a condition as text, such as {example}.", example='"age >= 20"')
    try:
        node = parse_expression(text)
    except KaikiError as error:
        if not _FROM_OTHER_LANGUAGES.search(text):
            raise
        raise KaikiError(
            "where= is in the language of formulas: write == for equal, & for and, | for or, ! for not, and "
            "%in% c(...) for a list.\n{problem}",
            problem=error.message,
        ) from None
    return resolve(node, columns, text)


def ranked_columns(node: Node) -> list[str]:
    """The columns whose order of levels matters to a condition."""
    calls = _calls_of(node, *_ORDERINGS, "as.numeric", "as.double", "as.integer")
    return columns_in(*calls)


@dataclass(frozen=True, eq=False)
class Condition:
    """What it has `learned` is from all the rows, as in `age > median(age)`, and is no part of the model."""

    node: Node
    learned: Learned

    @cached_property
    def columns(self) -> list[str]:
        return columns_in(self.node)

    def truth(self, table: Table) -> Array:
        """1 where it holds, 0 where it does not, and -1 where it is NA."""
        for name in self._compared_with_numbers:
            if _is_words(column := table.columns[name]):
                raise KaikiError(
                    'where= compares {column} with a number, but it is text, such as "{value}". '
                    "Convert the column to numbers.",
                    column=name,
                    value=telling_label(column),
                )
        value = evaluate(self.node, table.columns, self.learned)
        if isinstance(value, Coded) and value.labels is BOOLEAN_LABELS:
            return value.codes
        if isinstance(value, np.ndarray) or (isinstance(value, Coded) and value.labels.dtype != object):
            values = numbers(value)
            if not np.nan_to_num(values * (1 - values)).any():
                return np.asarray(np.nan_to_num(values, nan=-1), np.int8)
        raise KaikiError(
            "where= must be TRUE or FALSE in each row, and {text} is not. Compare a column with a value.",
            text=self.node.text,
        )

    @cached_property
    def _compared_with_numbers(self) -> list[str]:
        """As text, "9" would be above 20."""
        calls = (call for call in _calls_of(self.node, *_ORDERINGS) if any(map(_is_number, call.arguments)))
        sides = (side for call in calls for side in call.arguments)
        return [side.name for side in sides if isinstance(side, Name) and not codebook_of(side, self.learned)]


def _calls_of(node: Node, *functions: str) -> Iterator[Call]:
    return (part for part in walk(node) if isinstance(part, Call) and part.function in functions)


def _is_number(node: Node) -> bool:
    is_quoted = any(isinstance(part, Constant) and isinstance(part.value, str) for part in walk(node))
    return not is_quoted and not columns_in(node)


def _is_words(value: Value) -> TypeGuard[Coded]:
    return (
        isinstance(value, Coded)
        and value.labels.dtype == object
        and value.times is None
        and bool((value.codes >= 0).any())
    )
