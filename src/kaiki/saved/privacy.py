"""Keeping the levels that lump() has merged out of a saved model. A rare level may be a person's name."""

from collections.abc import Sequence

from kaiki.design.design import Design
from kaiki.formula.codebooks import codebook_key
from kaiki.formula.declared import levels_key
from kaiki.formula.evaluate import Learned, argument
from kaiki.formula.syntax import Call, Constant, Name, Node, is_call
from kaiki.notes import Note


def without_lumped_levels(design: Design, notes: Sequence[Note]) -> tuple[Learned, list[Note]]:
    """What was learned and noted, less the lists of levels and the cells of a column that is only lumped.

    No prediction needs those, as any value that was not kept is "(other)".
    """
    kept: dict[str, set[str]] = {}
    needed: set[str] = set()

    def visit(node: Node) -> None:
        if isinstance(node, Name):
            needed.add(node.name)
        elif isinstance(node, Call) and is_call(node, "lump") and (name := _column_of(argument(node, "x"))):
            kept.setdefault(name, set()).update(design.learned[node.text]["kept"])
        elif not isinstance(node, Constant):
            for part in node.arguments:
                visit(part)

    for node in design.nodes:
        visit(node)
    learned, hidden = dict(design.learned), kept.keys() - needed
    for name in hidden:
        learned.pop(levels_key(name), None)
        if codebook := learned.get(codebook_key(name)):
            learned[codebook_key(name)] = {
                text: code for text, code in codebook.items() if text in kept[name]
            }
    return learned, [note for note in notes if not _quotes_a_cell(note, hidden)]


def _quotes_a_cell(note: Note, columns: set[str]) -> bool:
    """New data is checked against the note on a column's unit, so that one stays."""
    values = note.message.values
    return "value" in values and str(values.get("column")) in columns and note.code != "unit_of_measure"


def _column_of(node: Node) -> str | None:
    """The column whose own labels an expression has."""
    while isinstance(node, Call) and (
        node.function == "relevel"
        or (node.function in ("factor", "as.character") and len(node.arguments) == 1)
    ):
        node = argument(node, "x")
    return node.name if isinstance(node, Name) else None
