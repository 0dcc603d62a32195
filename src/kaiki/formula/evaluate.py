"""The value of an expression on a block of rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np

from kaiki.data.table import Column
from kaiki.errors import KaikiError
from kaiki.formula.codebooks import Codebook, as_argument, codebook_key
from kaiki.formula.declared import declared, levels_key
from kaiki.formula.functions import FUNCTIONS, function_of, given
from kaiki.formula.learning import EmpiricalDistribution
from kaiki.formula.syntax import Call, Constant, Name, Node, Sum, columns_in, label, walk
from kaiki.formula.values import Unusable, Value
from kaiki.formula.vectors import elementwise
from kaiki.messages import Message

# What each call such as scale(x) has learned from the data, and the form of some columns, by their text.
Learned: TypeAlias = dict[str, Any]


def evaluate(node: Node, columns: Mapping[str, Column], learned: Learned) -> Value:
    """An expression's value for each row, or a constant."""
    if isinstance(node, Name):
        levels = learned and learned.get(levels_key(node.name))
        return declared(node.name, columns[node.name], levels) if levels else columns[node.name]
    if isinstance(node, Constant):
        return node.value
    with blaming(node):
        if isinstance(node, Sum):
            total: Value = 0.0
            for negated, part in zip(node.negated, node.arguments, strict=True):
                total = elementwise(
                    np.subtract if negated else np.add, total, operand(part, columns, learned)
                )
            return total
        function = function_of(node)
        if function.learn:
            return function.apply(
                learned[node.text], operand(argument(node, "x"), columns, learned, node.function)
            )
        values = tuple(evaluate(part, columns, learned) for part in node.arguments)
        for place, part in enumerate(node.arguments):
            if codebook := codebook_of(part, learned):
                others = [*values[:place], *values[place + 1 :]]
                column = as_argument(values[place], codebook, node.function, others)
                values = (*values[:place], column, *values[place + 1 :])
        if not any(node.keywords):
            return function.apply(*values)
        bound = function.bind(node, values)
        return function.apply(*bound.args, **bound.kwargs)


def codebook_of(node: Node, learned: Learned) -> Codebook:
    """The codebook of an expression that is a column with one."""
    return learned.get(codebook_key(node.name), {}) if learned and isinstance(node, Name) else {}


def operand(node: Node, columns: Mapping[str, Column], learned: Learned, function: str = "+") -> Value:
    """An expression's value for a function, by default a numeric one. A labelled column gives its codes."""
    value, codebook = evaluate(node, columns, learned), codebook_of(node, learned)
    return as_argument(value, codebook, function, []) if codebook else value


@contextmanager
def blaming(node: Node) -> Iterator[None]:
    """Turn an unusable value into a refusal that names the expression."""
    try:
        yield
    except Unusable as error:
        raise cannot_compute(node, error) from None


def cannot_compute(node: Node, error: Unusable) -> KaikiError:
    """The refusal of an expression."""
    return KaikiError("{text} cannot be computed: {problem}.", text=label(node), problem=error.problem)


def argument(call: Call, name: str) -> Node:
    """The expression that a call gives for a parameter."""
    return given(call)[name]


def learners(nodes: Iterable[Node]) -> list[Call]:
    """The calls that must learn from the data, each after those that it contains."""
    calls = (
        part for node in nodes if not isinstance(node, Name) for part in walk(node) if isinstance(part, Call)
    )
    return list({c.text: c for c in calls if c.function in FUNCTIONS and function_of(c).learn}.values())


def learn(call: Call, distribution: Callable[[Node], EmpiricalDistribution], learned: Learned) -> Any:
    """What one call needs to know of the data. It raises Unusable if it cannot learn that."""
    function, nodes = function_of(call), given(call)
    assert function.learn
    subject = nodes.pop("x")
    settings = {name: _setting(node, learned) for name, node in nodes.items()}
    return function.learn(distribution(subject), **settings)


def _setting(node: Node, learned: Learned) -> Value:
    """An argument that must not vary by row, though it may be a statistic such as median(x)."""
    value = evaluate(node, dict.fromkeys(columns_in(node), np.empty(0)), learned)
    if not isinstance(value, str | float | int | list):
        raise Unusable(Message("only its first argument may be a column"))
    return value
