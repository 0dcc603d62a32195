"""A formula changed by another, in which a dot stands for the same side of the first."""

from collections.abc import Sequence
from dataclasses import replace

from kaiki.formula.parser import parse_formula
from kaiki.formula.syntax import Call, Constant, Name, Node, Sum, is_call, walk
from kaiki.formula.terms import Formula, bind_formula, require_text

_NOTHING = Constant(1.0, "1")


def updated(old: str, dot: Sequence[str], new: str, columns: Sequence[str] | None) -> str:
    """As R's update(), with the terms written out. `dot` has the columns that a dot stood for in `old`.

    What follows a bar, as in `y ~ x | firm`, is a side of its own, and `(1 | g)` comes and goes whole.
    """
    require_text(new)
    (response, terms), (new_response, new_terms) = parse_formula(old), parse_formula(new)
    assert response
    response = _put(new_response, response) if new_response else response
    terms = _put(terms, _sum([(False, Name(name)) for name in dot]))
    if not any(map(_is_dot, walk(new_terms))):
        return f"{response.text} ~ {new_terms.text}"
    (main, groups), (new_main, new_groups) = _at_bar(terms), _at_bar(new_terms)
    if new_groups:
        groups = _put(new_groups, groups or _NOTHING)
    sides = [main.text if _is_dot(new_main) and not dot else _changed(main, new_main, columns)]
    if groups and (kept := _written(bind_formula(f"~ {groups.text}", columns))):
        sides.append(" + ".join(kept))
    return f"{response.text} ~ {' | '.join(sides)}"


def _changed(old: Node, new: Node, columns: Sequence[str] | None) -> str:
    plain, barred = _apart(old)
    new_plain, new_barred = _apart(new)
    kept: dict[str, bool] = {}
    for negated, term in [*(barred if any(map(_is_dot, walk(new))) else ()), *new_barred]:
        kept[term.text] = not negated
    formula = bind_formula(f"~ {_put(new_plain, plain).text}", columns)
    terms = [*_written(formula), *(text for text, is_kept in kept.items() if is_kept)]
    if formula.intercept:
        return " + ".join(terms) or "1"
    return f"{' + '.join(terms)} - 1" if terms else "0"


def _written(formula: Formula) -> list[str]:
    """Each term and offset."""
    texts = [f"({v.text})" if _is_compound(v) else v.text for v in formula.variables]
    terms = [":".join(texts[place] for place in term) for term in formula.terms]
    return [*terms, *(f"offset({node.text})" for node in formula.offsets)]


def _at_bar(node: Node) -> tuple[Node, Node | None]:
    if isinstance(node, Call) and node.function == "|":
        return node.arguments[0], node.arguments[1]
    return node, None


def _apart(node: Node) -> tuple[Node, list[tuple[bool, Node]]]:
    """A sum without its terms such as `(1 | g)`, and those with their signs."""
    parts = list(zip(node.negated, node.arguments, strict=True)) if isinstance(node, Sum) else [(False, node)]
    barred = [(negated, part) for negated, part in parts if _is_barred(part)]
    return _sum([own for own in parts if not _is_barred(own[1])]) if barred else node, barred


def _is_barred(node: Node) -> bool:
    if not isinstance(node, Call) or node.function != "(":
        return False
    return is_call(node.arguments[0], "|") or is_call(node.arguments[0], "||")


def _sum(parts: list[tuple[bool, Node]]) -> Node:
    if not parts or parts[0][0]:
        parts = [(False, _NOTHING), *parts]
    return Sum(tuple(node for _, node in parts), tuple(negated for negated, _ in parts))


def _put(node: Node, side: Node, is_operand: bool = False) -> Node:
    """With `side` in the place of each dot."""
    if _is_dot(node):
        return Call("(", (side,)) if is_operand and _is_compound(side) else side
    if isinstance(node, Name | Constant):
        return node
    return replace(node, arguments=tuple(_put(part, side, _is_compound(node)) for part in node.arguments))


def _is_compound(node: Node) -> bool:
    return isinstance(node, Sum) or (isinstance(node, Call) and node.is_operator and node.function != "(")


def _is_dot(node: Node) -> bool:
    return isinstance(node, Name) and node.name == "." and not node.quoted
