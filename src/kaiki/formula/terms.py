"""From a formula's tree to its terms: the algebra of + - * / : ^ %in% and the dot."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from operator import or_

from kaiki.errors import KaikiError
from kaiki.formula.functions import FUNCTIONS, check_call
from kaiki.formula.names import ColumnNames, nearest
from kaiki.formula.parser import error_at, parse_formula
from kaiki.formula.syntax import CONSTANTS, Call, Constant, Name, Node, Sum, columns_in, is_call, label, walk
from kaiki.messages import Message
from kaiki.notes import Note

MAX_TERMS = 10_000
_MAX_PRODUCTS = 1_000_000
_CONTRASTS = re.compile(r"contr(\.|$)|(base|treatment|sum|helmert|poly|diff|sas)(\(|$)", re.IGNORECASE)


@dataclass(frozen=True)
class GroupTerm:
    """Columns whose effects differ between the combinations of some `factors`, as in `(x | a:b)`."""

    factors: tuple[Node, ...]
    terms: tuple[tuple[int, ...], ...] = ()
    intercept: bool = True


@dataclass(frozen=True, eq=False)
class Formula:
    """A formula bound to the data's columns. A term is a tuple of indices into `variables`."""

    text: str
    response: Node | None
    variables: tuple[Node, ...]
    terms: tuple[tuple[int, ...], ...]
    offsets: tuple[Node, ...]
    intercept: bool
    notes: tuple[Note, ...] = ()
    #: The formulas after the first. Their terms index these `variables`, which hold their offsets too.
    sides: tuple["Formula", ...] = ()
    #: The columns that a dot has stood for.
    dot: tuple[str, ...] = ()
    #: Their effects are random, unless the formula `absorbs` them.
    groups: tuple[GroupTerm, ...] = ()
    absorbs: bool = False

    @cached_property
    def group_factors(self) -> list[Node]:
        """The expressions that say which groups a row is in."""
        return list(dict.fromkeys(node for own in self.groups for node in own.factors))

    @cached_property
    def columns(self) -> list[str]:
        """All that it uses."""
        return list(
            dict.fromkeys([*self.response_columns, *self.predictor_columns, *columns_in(*self.group_factors)])
        )

    @cached_property
    def predictor_columns(self) -> list[str]:
        """The columns that a prediction needs."""
        return columns_in(*self.variables, *self.offsets)

    @cached_property
    def response_columns(self) -> list[str]:
        return columns_in(self.response) if self.response else []


def require_text(formula: object) -> None:
    """Refuse what is no formula, as when the arguments are swapped."""
    if not isinstance(formula, str):
        raise KaikiError('The formula must be text, such as "y ~ x". It comes before the data.')


def bind_formula(text: str, columns: Iterable[str] | None, reserved: Iterable[str] = ()) -> Formula:
    """The terms of a formula on data with these columns, or on any columns if None.

    The dot stands for every column but the response's and the `reserved` ones.
    """
    require_text(text)
    return _bind(text, None if columns is None else tuple(columns), tuple(reserved))


def with_side(formula: Formula, text: str, columns: Iterable[str], reserved: Iterable[str]) -> Formula:
    """A formula with a second one that has no response, such as "~ age"."""
    side = bind_formula(text if "~" in text else f"~ {text}", columns, [*reserved, *formula.response_columns])
    if side.response or not set(side.predictor_columns).isdisjoint(formula.response_columns):
        raise KaikiError(
            'The second formula, "{text}", must not hold a response. Write it like "~ age".', text=text
        )
    if side.groups:
        raise KaikiError('The second formula, "{text}", cannot have groups.', text=text)
    variables = {node.text: node for node in (*formula.variables, *side.variables, *side.offsets)}
    places = [list(variables).index(node.text) for node in side.variables]
    side = replace(side, terms=tuple(tuple(places[own] for own in term) for term in side.terms))
    notes = tuple(dict.fromkeys([*formula.notes, *side.notes]))
    return replace(formula, variables=tuple(variables.values()), sides=(*formula.sides, side), notes=notes)


def resolve(node: Node, columns: ColumnNames | None, text: str) -> Node:
    """An expression with its names matched to columns or constants, and its calls checked."""
    if isinstance(node, Constant):
        return node
    if isinstance(node, Name):
        if node.name in CONSTANTS and not node.quoted and not (columns and node.name in columns.names):
            return Constant(CONSTANTS[node.name], node.name, node.at)
        if columns is None:
            return node
        if (found := columns.find(node.name)) is None:
            raise error_at(text, node.at, columns.complaint(node.name))
        return Name(found, at=node.at)
    if isinstance(node, Sum):
        return replace(node, arguments=tuple(resolve(part, columns, text) for part in node.arguments))
    if node.function == "||":
        node = replace(node, function="|")
    if node.function not in FUNCTIONS:
        # 体重（kg） without backticks reads as a call.
        if columns and (found := columns.find(node.text)):
            return Name(found, at=node.at)
        raise error_at(text, node.at, _unknown_function(node.function))
    if problem := _contrasts(node) or check_call(node):
        raise error_at(text, node.at, problem)
    keywords = node.keywords or (None,) * len(node.arguments)
    arguments = (_flag(part) if key else part for key, part in zip(keywords, node.arguments, strict=True))
    return replace(node, arguments=tuple(resolve(part, columns, text) for part in arguments))


def _contrasts(call: Call) -> Message | None:
    """The refusal of R's C(g, contr.sum) and patsy's C(g, Treatment("q"))."""
    if call.function != "factor":
        return None
    words = [*filter(None, call.keywords), *(part.text for part in call.arguments[1:])]
    if not any(map(_CONTRASTS.match, words)):
        return None
    named = (
        p
        for node in call.arguments[1:]
        for p in walk(node)
        if isinstance(p, Constant) and isinstance(p.value, str)
    )
    return Message(
        "Other contrasts than those against a baseline cannot be chosen. To set the baseline, write "
        "relevel({name}, ref = {level}) or pass reference=. anova(3) uses sum contrasts by itself.",
        name=call.arguments[0].text,
        level=next((constant.text for constant in named), '"..."'),
    )


def _flag(node: Node) -> Node:
    """R users shorten `raw = TRUE` to `raw = T`."""
    if isinstance(node, Name) and not node.quoted and node.name in ("T", "F"):
        return Name("TRUE" if node.name == "T" else "FALSE", at=node.at)
    return node


def _unknown_function(name: str) -> Message:
    if name in ("offset", "cbind"):
        return Message("offset() must be a term of its own, and cbind() the whole response.")
    known = [function for function in FUNCTIONS if function[0].isalpha()]
    if close := nearest(name.removeprefix("np.").removeprefix("math."), known, likeness=0.75):
        return Message("There is no function {name}(). Did you mean {known}()?", name=name, known=close)
    return Message(
        "There is no function {name}(). Compute that column before the fit, or, if this is a "
        "column's name, put `backticks` around it.",
        name=name,
    )


@lru_cache(maxsize=64)
def _bind(text: str, names: tuple[str, ...] | None, reserved: tuple[str, ...]) -> Formula:
    left, right = parse_formula(text)
    columns = None if names is None else ColumnNames(names)
    response = None if left is None else resolve_response(left, columns, text)
    right, absorbed = _absorbed(right, text, columns)
    bars = [bar.arguments[1] for part in _parts(right) if (bar := _bar_in(part))]
    grouped = (node for bar in bars for factors in _groupings(bar, text, columns) for node in factors)
    in_groups = columns_in(*grouped, *(node for factors in absorbed for node in factors))
    expansion = _Expansion(
        text, columns, {*reserved, *in_groups, *(columns_in(response) if response else ())}
    )
    masks = sorted(expansion.terms(right, keep=True), key=int.bit_count)
    if absorbed and expansion.groups:
        raise KaikiError("A model can absorb fixed effects after a |, or have random effects, but not both.")
    notes = list(columns.notes.values()) if columns else []
    if response and (own := expansion.bits.get(response.text)) in masks:
        masks.remove(own)
        message = Message(
            "The response {name} is also on the right, where it was left out.", name=label(response)
        )
        notes.append(Note("response_as_predictor", message, warning=True))
    used = reduce(or_, [*masks, *(mask for _, own, _ in expansion.groups for mask in own)], 0)
    variables = [node for node in expansion.variables if expansion.bits[node.text] & used]
    places = {expansion.bits[node.text]: place for place, node in enumerate(variables)}

    def terms(masks: Iterable[int]) -> tuple[tuple[int, ...], ...]:
        return tuple(tuple(places[bit] for bit in _bits_of(mask)) for mask in masks)

    random = (GroupTerm(factors, terms(own), intercept) for factors, own, intercept in expansion.groups)
    return Formula(
        text,
        response,
        tuple(variables),
        terms(masks),
        tuple(expansion.offsets.values()),
        expansion.intercept or bool(absorbed),
        tuple(notes),
        dot=expansion.dot,
        groups=(*map(GroupTerm, absorbed), *random),
        absorbs=bool(absorbed),
    )


def _absorbed(right: Node, text: str, columns: ColumnNames | None) -> tuple[Node, list[tuple[Node, ...]]]:
    """The two sides of the bar in `x | firm + year`."""
    if not isinstance(right, Call) or right.function not in ("|", "||"):
        return right, []
    terms, groups = right.arguments
    if right.function == "||" or is_call(terms, "|") or _bar_in(groups):
        problem = Message("Write absorbed effects as y ~ x | a + b, and random ones as y ~ x + (1 | g).")
        raise error_at(text, right.at, problem)
    return terms, _groupings(groups, text, columns)


def _parts(node: Node) -> tuple[Node, ...]:
    return node.arguments if isinstance(node, Sum) else (node,)


def _bar_in(node: Node) -> Call | None:
    """The `x | g` of a term `(x | g)`."""
    inner = node.arguments[0] if isinstance(node, Call) and node.function == "(" else None
    return inner if isinstance(inner, Call) and inner.function in ("|", "||") else None


def _groupings(node: Node, text: str, columns: ColumnNames | None) -> list[tuple[Node, ...]]:
    """The factors of each grouping that follows a bar. As in fixest, a^b is a:b."""

    def crossed(part: Node) -> Node:
        if isinstance(part, Name | Constant) or not (isinstance(part, Sum) or part.is_operator):
            return part
        part = replace(part, arguments=tuple(map(crossed, part.arguments)))
        return replace(part, function=":") if isinstance(part, Call) and part.function == "^" else part

    expansion = _Expansion(text, columns, set())
    masks = expansion.terms(crossed(node), keep=True)
    if not masks or expansion.offsets or expansion.groups or expansion.dot:
        raise error_at(text, node.at, Message("After a |, name the columns that group the rows."))
    return [tuple(own for own in expansion.variables if expansion.bits[own.text] & mask) for mask in masks]


def resolve_response(node: Node, columns: ColumnNames | None, text: str) -> Node:
    """As `resolve`, for the one place where cbind() may stand."""
    if not (isinstance(node, Call) and is_call(node, "cbind")):
        return resolve(node, columns, text)
    if len(node.arguments) != 2:
        raise error_at(text, node.at, Message("cbind() takes two columns: successes and failures."))
    return replace(node, arguments=tuple(resolve(part, columns, text) for part in node.arguments))


def _bits_of(mask: int) -> Iterable[int]:
    while mask:
        yield mask & -mask
        mask &= mask - 1


#: Its factors, the masks of its terms, and whether it has an intercept.
_RandomTerm = tuple[tuple[Node, ...], tuple[int, ...], bool]


class _Expansion:
    """Expands the right-hand side. A term is a bit mask of its variables, in order of appearance."""

    def __init__(self, text: str, columns: ColumnNames | None, not_in_dot: set[str]) -> None:
        self.text, self.columns, self.not_in_dot = text, columns, not_in_dot
        self.variables: list[Node] = []
        self.bits: dict[str, int] = {}
        self.offsets: dict[str, Node] = {}
        self.intercept = True
        self.products = 0
        self.dot: tuple[str, ...] = ()
        self.groups: list[_RandomTerm] = []

    def terms(self, node: Node, keep: bool) -> list[int]:
        """The terms that a node stands for. `keep` is false under a minus sign."""
        match node:
            case Sum():
                return self.sum(zip(node.negated, node.arguments, strict=True), keep)
            case Call("+" | "-" | "(", (inner,)):
                return self.sum([(node.function == "-", inner)], keep)
            case Constant(value) if value in (0, 1) and not isinstance(value, bool):
                self.intercept = keep == (value == 1)
                return []
            case Name(".", quoted=False) if self.columns:
                self.dot = tuple(name for name in self.columns.names if name not in self.not_in_dot)
                return self.distinct(self.variable(Name(name, at=node.at)) for name in self.dot)
            case Call("offset", (inner,)):
                resolved = resolve(inner, self.columns, self.text)
                self.offsets[resolved.text] = resolved
                if not keep:
                    del self.offsets[resolved.text]
                return []
            case Call("^", (base, exponent)):
                return self.power(base, exponent, keep)
            case Call("*" | ":" | "/" | "%in%", (left, right)):
                return self.combine(node, self.operand(left, keep), self.operand(right, keep))
            case Call("<" | ">" | "<=" | ">=" | "==" | "!=", (Sum(), _) | (_, Sum())):
                problem = Message("This compares a whole sum of terms. Put the comparison inside I().")
                raise error_at(self.text, node.at, problem)
            case Call("|" | "||", (left, right)):
                found = self.random(left, right, node.function == "|")
                self.groups = [own for own in dict.fromkeys(self.groups + found) if keep or own not in found]
                return []
        return [self.variable(resolve(node, self.columns, self.text))]

    def random(self, left: Node, right: Node, is_correlated: bool) -> list[_RandomTerm]:
        """Those that `(left | right)` stands for."""
        fixed, self.intercept, before = self.intercept, True, (len(self.groups), len(self.offsets))
        masks = tuple(sorted(self.terms(left, keep=True), key=int.bit_count))
        intercept, self.intercept = self.intercept, fixed
        if before != (len(self.groups), len(self.offsets)) or not (masks or intercept):
            problem = Message("Before the | of a random term, write 1 or the columns whose slopes differ.")
            raise error_at(self.text, left.at, problem)
        apart = [*[((), True)] * intercept, *(((mask,), False) for mask in masks)]
        parts = [(masks, intercept)] if is_correlated else apart
        return [(factors, *own) for factors in _groupings(right, self.text, self.columns) for own in parts]

    def sum(self, parts: Iterable[tuple[bool, Node]], keep: bool) -> list[int]:
        terms: dict[int, None] = {}
        for negated, part in parts:
            for term in self.terms(part, keep != negated):
                if negated:
                    terms.pop(term, None)
                else:
                    terms[term] = None
            self.spend(0, len(terms))
        return list(terms)

    def operand(self, node: Node, keep: bool) -> list[int]:
        if is_call(node, "offset"):
            raise error_at(self.text, node.at, _unknown_function("offset"))
        if terms := self.terms(node, keep):
            return terms
        raise self.not_a_term(node)

    def combine(self, node: Call, left: list[int], right: list[int]) -> list[int]:
        match node.function:
            case ":":
                return self.cross(left, right)
            case "*":
                return self.distinct(left + right + self.cross(left, right))
            case "/":
                return self.distinct(left + self.cross([reduce(or_, left)], right))
        return self.cross(left, [reduce(or_, right)])

    def power(self, base: Node, exponent: Node, keep: bool) -> list[int]:
        terms = first = self.operand(base, keep)
        if len(first) == 1 and not (isinstance(base, Name) and base.name == "."):
            power = f"{base.text}^{exponent.text}"
            problem = Message("In a formula {power} is no power of a number. Write I({power}).", power=power)
            raise error_at(self.text, base.at, problem)
        order = exponent.value if isinstance(exponent, Constant) else None
        if not isinstance(order, float) or order < 1 or not order.is_integer():
            raise error_at(
                self.text, exponent.at, Message("The order of interactions must be 1, 2, 3 and so on.")
            )
        for _ in range(min(int(order), len(first)) - 1):
            terms = self.cross(first, terms)
        return terms

    def cross(self, left: list[int], right: list[int]) -> list[int]:
        self.spend(len(left) * len(right), 0)
        return self.distinct(a | b for a in left for b in right)

    def distinct(self, terms: Iterable[int]) -> list[int]:
        unique = list(dict.fromkeys(terms))
        self.spend(len(unique), len(unique))
        return unique

    def spend(self, products: int, terms: int) -> None:
        self.products += products
        if self.products > _MAX_PRODUCTS or terms > MAX_TERMS:
            raise KaikiError(
                "The formula expands past the limit of {limit} terms. Use fewer.", limit=MAX_TERMS
            )

    def variable(self, node: Node) -> int:
        if not columns_in(node):
            raise self.not_a_term(node)
        if node.text not in self.bits:
            self.spend(1, len(self.variables))
            self.bits[node.text] = 1 << len(self.variables)
            self.variables.append(node)
        return self.bits[node.text]

    def not_a_term(self, node: Node) -> KaikiError:
        problem = Message(
            "{text} is not a term. Put arithmetic inside I(), and `backticks` around a column's name.",
            text=node.text,
        )
        return error_at(self.text, node.at, problem)
