"""The tree of a parsed formula. A node's `text` is its standard spelling, and its identity."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

_PLAIN_NAME = re.compile(r"(?![\d_])[\w.]+")
_TIGHT_OPERATORS = frozenset({"^", ":", "/", "%%", "%/%"})
CONSTANTS = {
    "TRUE": True,
    "FALSE": False,
    "True": True,
    "False": False,
    "pi": 3.141592653589793,
    "Inf": 1e999,
    "NA": float("nan"),
}


@dataclass(frozen=True)
class Name:
    """A column, or a constant such as `pi` if the data has no such column."""

    name: str
    quoted: bool = field(default=False, compare=False)
    at: int = field(default=0, compare=False)

    @cached_property
    def text(self) -> str:
        if _PLAIN_NAME.fullmatch(self.name) and self.name.strip(".0123456789") and self.name not in CONSTANTS:
            return self.name
        return quote(self.name, "`")


@dataclass(frozen=True)
class Constant:
    """A number, a truth value or a string. A whole number is an int only if a float would round it."""

    value: float | bool | str
    text: str
    at: int = field(default=0, compare=False)


@dataclass(frozen=True)
class Call:
    """A function or an operator with its arguments. Parentheses are the function "("."""

    function: str
    arguments: tuple["Node", ...]
    keywords: tuple[str | None, ...] = ()
    at: int = field(default=0, compare=False)

    @property
    def is_operator(self) -> bool:
        return not self.function[0].isalpha() and self.function[0] in "(+-*/^:%<>=!&|"

    @cached_property
    def text(self) -> str:
        parts = [argument.text for argument in self.arguments]
        if self.function == "(":
            return f"({parts[0]})"
        if not self.is_operator:
            named = (
                f"{key} = {part}" if key else part for key, part in zip(self.keywords, parts, strict=True)
            )
            return f"{self.function}({', '.join(named)})"
        if len(parts) == 1:
            return self.function + parts[0]
        return (self.function if self.function in _TIGHT_OPERATORS else f" {self.function} ").join(parts)


@dataclass(frozen=True)
class Sum:
    """a + b - c. It is flat, so that thousands of terms need no deep recursion."""

    arguments: tuple["Node", ...]
    negated: tuple[bool, ...]
    at: int = field(default=0, compare=False)

    @cached_property
    def text(self) -> str:
        signed = zip(self.negated, self.arguments, strict=True)
        return "".join(f" {'-' if minus else '+'} {node.text}" for minus, node in signed)[3:]


Node: TypeAlias = Name | Constant | Call | Sum


def quote(text: str, mark: str) -> str:
    """Text between quotation marks, as the parser reads it back."""
    return mark + text.replace("\\", "\\\\").replace(mark, "\\" + mark) + mark


def walk(node: Node) -> Iterator[Node]:
    """Every node of an expression, inner ones first."""
    if isinstance(node, Call | Sum):
        for argument in node.arguments:
            yield from walk(argument)
    yield node


def columns_in(*nodes: Node) -> list[str]:
    """The columns that expressions use, in order of appearance."""
    names: list[str] = []
    for node in nodes:
        if isinstance(node, Name):
            names.append(node.name)
        elif not isinstance(node, Constant):
            names += columns_in(*node.arguments)
    return list(dict.fromkeys(names))


def label(node: Node) -> str:
    """How an expression is shown: a lone column needs no backticks."""
    return node.name if isinstance(node, Name) else node.text


def is_call(node: Node | None, function: str) -> bool:
    """Whether a node calls the given function."""
    return isinstance(node, Call) and node.function == function


def calls(node: Node, *functions: str) -> bool:
    """Whether any part of an expression calls one of the functions."""
    if isinstance(node, Name | Constant):
        return False
    if isinstance(node, Call) and node.function in functions:
        return True
    return any(calls(part, *functions) for part in node.arguments)


def plain_column(node: Node) -> str | None:
    """The column that an expression is, if it does no more than make a factor of it."""
    while isinstance(node, Call) and node.function in ("factor", "relevel", "lump"):
        node = node.arguments[0]
    return node.name if isinstance(node, Name) else None
