"""Sets a document as plain text, for a terminal."""

from collections.abc import Sequence
from operator import call

from kaiki.messages import Message
from kaiki.present.document import Bullets, Heading, MathLines, Pairs, Paragraph, Part, Tabular, say


def as_text(parts: Sequence[Part], lang: str) -> str:
    """A blank line comes between parts, except after a step's heading and before small print."""
    lines: list[str] = []
    after_step = True
    for part in parts:
        if not after_step and not (isinstance(part, Paragraph) and part.role == "aside"):
            lines.append("")
        lines += _lines(part, lang)
        after_step = isinstance(part, Heading) and part.level == 2
    return "\n".join(line.rstrip() for line in lines)


def _lines(part: Part, lang: str) -> list[str]:
    match part:
        case Heading(text, level):
            title = say(text, lang)
            return [title, ("=" if level == 1 else "-") * min(_width(title), 80)]
        case Paragraph(text, "warning"):
            return [say(Message("Warning: {text}", text=text), lang)]
        case Paragraph(text):
            return [say(text, lang)]
        case Bullets(items):
            return [f"- {say(item, lang)}" for item in items]
        case MathLines(lines):
            return [f"    {say(line, lang)}" for line in lines]
        case Pairs(rows):
            return _aligned([[f"{say(name, lang)}:", say(value, lang)] for name, value in rows], "<<")
        case Tabular(header, rows, align, caption):
            cells = [[say(cell, lang) for cell in row] for row in (header, *rows)]
            return ([f"{say(caption, lang)}:"] if caption else []) + _aligned(cells, align)


def _aligned(rows: list[list[str]], align: str) -> list[str]:
    full = [row for row in rows if len(row) == len(align)]
    if all(map(str.isascii, map("".join, rows))):
        sides = [str.ljust if side == "<" else str.rjust for side in align]
        widths = [max(map(len, column)) for column in zip(*full, strict=True)]
        return ["  ".join(map(call, sides, row, widths)) for row in rows]
    widths = [max(map(_width, column)) for column in zip(*full, strict=True)]
    return ["  ".join(map(_padded, row, widths, align)) for row in rows]


def _padded(text: str, width: int, side: str) -> str:
    space = " " * (width - _width(text))
    return text + space if side == "<" else space + text


def _width(text: str) -> int:
    """The terminal cells that text takes: two for each Japanese character."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
