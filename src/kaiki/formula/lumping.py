"""lump(): a factor whose rare levels, and any that the fit has not seen, are one."""

from dataclasses import replace
from typing import Any

from kaiki.data.table import Coded
from kaiki.formula.learning import EmpiricalDistribution
from kaiki.formula.syntax import Call, Node, is_call
from kaiki.formula.values import Value, as_factor, label_texts, relabel, whole_number

OTHER = "(other)"


def learn_lump(x: EmpiricalDistribution, min: Value = 20) -> dict[str, Any]:
    """The levels with at least `min` rows. Of the others it keeps only the number, as they may be names."""
    least, counts = whole_number(min, 1, 10**15), x.counts()
    kept = [name for name, count in counts.items() if count >= least and name != OTHER]
    return {"kept": kept, "lumped": len(counts) - len(kept), "min": least}


def apply_lump(state: dict[str, Any], x: Value) -> Coded:
    """The levels that were kept in their order, and then the rest as one. That order is no ranking."""
    coded, places = as_factor(x), {name: place for place, name in enumerate(state["kept"])}
    recode = [places.get(text, len(places)) for text in label_texts(coded)]
    return replace(relabel(coded, recode, [*places, OTHER]), origin="sorted")


def lump_in(node: Node) -> Call | None:
    """The call of lump() that a variable is, perhaps with another baseline."""
    while isinstance(node, Call) and node.function in ("factor", "relevel", "I", "("):
        node = node.arguments[0]
    return node if isinstance(node, Call) and is_call(node, "lump") else None
