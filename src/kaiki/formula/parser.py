"""From the text of a formula to its tree, by precedence climbing with R's precedences."""

import re
import unicodedata
from math import inf
from typing import NamedTuple

from kaiki.data.table import LONG
from kaiki.errors import KaikiError
from kaiki.formula.syntax import Call, Constant, Name, Node, Sum, quote
from kaiki.messages import Message, inert

MAX_LENGTH = 200_000
MAX_NESTING = 50

# Full-width and typographic marks, each replaced by one character so that places are kept.
_ASCII_MARKS = str.maketrans(
    "～〜˜∼＋＊－−–／：＾（），、＝＜＞！＆｜％｀“”＂‘’＇", "~~~~+*---/:^(),,=<>!&|%`\"\"\"'''"
)
_WORD = r"[^\s!-\-/:-@\[-^`{-~\x00-\x1f]"
_TOKEN = re.compile(
    rf"""(?P<number>(?:\d+[.．]?\d*|[.．]\d+)(?:[eE][-+]?\d+)?L?(?!{_WORD}))
    |(?P<package>(?:splines|stats|base)::)
    |(?P<name>{_WORD}+)
    |(?P<operator>%in%|%/%|%%|\*\*|[<>=!]=|&&?|\|\|?|[-~+*/:^(),=<>!])
    |(?P<quoted>[`"'])
    |(?P<stray>\S)""",
    re.VERBOSE,
)
_SYNONYMS = {"**": "^", "&&": "&", "C": "factor", "as.factor": "factor"}
_NOT, _SUM, _SIGN = 3, 5, 9
_PRECEDENCE = {
    "|": 1,
    "||": 1,
    "&": 2,
    "+": _SUM,
    "-": _SUM,
    "*": 6,
    "/": 6,
    ":": 8,
    "^": 10,
    **dict.fromkeys(["==", "!=", "<", ">", "<=", ">="], 4),
    **dict.fromkeys(["%in%", "%%", "%/%"], 7),
}


class _Token(NamedTuple):
    kind: str
    text: str
    at: int


def parse_formula(text: str) -> tuple[Node | None, Node]:
    """The two sides of `response ~ terms`. The response may be left out."""
    parser = _FormulaParser(text)
    if not any(token[:2] == ("operator", "~") for token in parser.tokens):
        raise KaikiError(
            'The formula "{formula}" has no ~. Write it as: response ~ terms', formula=text[:200]
        )
    response = None if parser.sees("~") else parser.expression()
    parser.expect("~")
    return response, parser.to_end()


def parse_expression(text: str) -> Node:
    """One expression, with no `~`."""
    return _FormulaParser(text).to_end()


def error_at(text: str, at: int, problem: Message) -> KaikiError:
    """A refusal that shows the formula with a caret under the spot."""
    start = max(at - 40, 0)
    before = ("..." if start else "") + inert(text[start:at])
    width = sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in before)
    excerpt = before + text[at : at + 40] + ("..." if len(text) > at + 40 else "")
    return KaikiError(
        "{problem}\n  {excerpt}\n  {caret}", problem=problem, excerpt=excerpt, caret=" " * width + "^"
    )


class _FormulaParser:
    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise KaikiError("The formula is longer than the limit of {limit} characters.", limit=MAX_LENGTH)
        self.text = text
        self.tokens = _tokenize(text)
        self.place = self.depth = 0

    def sees(self, operator: str, ahead: int = 0) -> bool:
        return self.tokens[min(self.place + ahead, len(self.tokens) - 1)][:2] == ("operator", operator)

    def take(self) -> _Token:
        self.place += 1
        return self.tokens[self.place - 1]

    def expect(self, operator: str) -> None:
        if not self.sees(operator):
            token = self.tokens[self.place]
            if token.kind == "end":
                raise error_at(self.text, token.at, Message("A closing ) is missing."))
            raise self.unexpected(token)
        self.take()

    def to_end(self) -> Node:
        node = self.expression()
        if self.tokens[self.place].kind != "end":
            raise self.unexpected(self.tokens[self.place])
        return node

    def unexpected(self, token: _Token) -> KaikiError:
        if token.kind == "end":
            return error_at(self.text, token.at, Message("The formula ends where a term should follow."))
        problem = Message(
            'Unexpected "{token}". Join terms with +, and put `backticks` around a name that has '
            "spaces or signs.",
            token=token.text[:40],
        )
        return error_at(self.text, token.at, problem)

    def expression(self, floor: int = 0) -> Node:
        """An operand with every following operator that binds more tightly than `floor`."""
        outer_depth = self.depth
        self.descend()
        node = self.operand()
        while (token := self.tokens[self.place]).kind == "operator" and _PRECEDENCE.get(
            token.text, 0
        ) > floor:
            if _PRECEDENCE[token.text] == _SUM:
                node = self.sum(node)
                continue
            self.take()
            self.descend()
            right = self.expression(_SIGN if token.text == "^" else _PRECEDENCE[token.text])
            node = Call(token.text, (node, right), at=token.at)
        self.depth = outer_depth
        return node

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_NESTING:
            problem = Message(
                "The formula is nested deeper than the limit of {limit} levels.", limit=MAX_NESTING
            )
            raise error_at(self.text, self.tokens[self.place].at, problem)

    def sum(self, first: Node) -> Sum:
        nodes, negated = [first], [False]
        while self.sees("+") or self.sees("-"):
            negated.append(self.take().text == "-")
            nodes.append(self.expression(_SUM))
        return Sum(tuple(nodes), tuple(negated), first.at)

    def operand(self) -> Node:
        token = self.take()
        match token.kind, token.text:
            case "number", text:
                digits = unicodedata.normalize("NFKC", text).removesuffix("L")
                long = digits.isdecimal() and LONG <= float(digits) < inf
                return Constant(int(digits.lstrip("0")) if long else float(digits), digits, token.at)
            case "string", text:
                return Constant(text, quote(text, '"'), token.at)
            case "name", text if self.sees("("):
                return self.call(_SYNONYMS.get(text, text), token.at)
            case (("name" | "quoted name"), text):
                return Name(text, token.kind != "name", token.at)
            case "operator", "(":
                inner = self.expression()
                self.expect(")")
                return Call("(", (inner,), at=token.at)
            case "operator", ("+" | "-" | "!"):
                return Call(token.text, (self.expression(_NOT if token.text == "!" else _SIGN),), at=token.at)
        raise self.unexpected(token)

    def call(self, function: str, at: int) -> Call:
        self.take()
        arguments: list[Node] = []
        keywords: list[str | None] = []
        while not self.sees(")"):
            if arguments:
                self.expect(",")
            named = self.tokens[self.place].kind == "name" and self.sees("=", ahead=1)
            keywords.append(self.take().text if named else None)
            self.place += named
            arguments.append(self.expression())
        self.take()
        return Call(function, tuple(arguments), tuple(keywords), at)


def _tokenize(text: str) -> list[_Token]:
    plain, tokens, place = text.translate(_ASCII_MARKS), [], 0
    while found := _TOKEN.search(plain, place):
        kind, word, place = found.lastgroup or "", found[0], found.end()
        if kind == "package":
            continue
        if kind == "quoted":
            # An ASCII mark is closed only by its like, so that a name may hold typographic ones.
            haystack = text if text[found.start()] == word else plain
            rest = re.compile(rf"((?:[^{word}\\]|\\.)*){word}", re.DOTALL).match(haystack, place)
            if not rest:
                raise error_at(text, found.start(), Message("This {mark} is never closed.", mark=word))
            kind = "quoted name" if word == "`" else "string"
            word, place = re.sub(r"""\\([\\`"'])""", r"\1", text[place : rest.end(1)]), rest.end()
        tokens.append(_Token(kind, _SYNONYMS.get(word, word) if kind == "operator" else word, found.start()))
    return [*tokens, _Token("end", "", len(text))]
