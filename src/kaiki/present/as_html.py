"""Sets a document as HTML. Every piece of text passes through `_tag`, which escapes it."""

from collections.abc import Sequence
from html import escape

from kaiki.messages import Message
from kaiki.present.document import Bullets, Heading, MathLines, Pairs, Paragraph, Part, Tabular, Text, say

# A notebook's own theme does the rest.
_NOTEBOOK_STYLE = (
    ".kaiki table{margin:.6em 0;font-variant-numeric:tabular-nums}"
    ".kaiki caption{caption-side:top;text-align:left;font-weight:bold;color:inherit}"
    ".kaiki table .left{text-align:left}.kaiki table .right{text-align:right;white-space:nowrap}"
    ".kaiki .scroll{overflow-x:auto}.kaiki .aside{font-size:.85em;opacity:.75}"
    ".kaiki .formulas{margin:.6em 1.5em}.kaiki .formulas p{margin:.2em 0}"
    ".kaiki .warning{border-left:4px solid #d55e00;padding-left:.6em}"
)


def as_html(parts: Sequence[Part], lang: str) -> str:
    """A fragment whose headings are h2 and h3."""
    return "\n".join(_html(part, lang) for part in parts)


def for_notebook(parts: Sequence[Part], lang: str) -> str:
    """A fragment with its own style, in which MathJax leaves a name's dollar signs alone."""
    return (
        f'<div class="kaiki tex2jax_ignore mathjax_ignore" lang="{lang}">'
        f"<style>{_NOTEBOOK_STYLE}</style>\n{as_html(parts, lang)}</div>"
    )


def _html(part: Part, lang: str) -> str:
    match part:
        case Heading(text, level):
            return _tag(f"h{level + 1}", text, lang)
        case Paragraph(text, role):
            shown = Message("Warning: {text}", text=text) if role == "warning" else text
            return _tag("p", shown, lang, f' class="{role}"')
        case Bullets(items):
            return f"<ul>{''.join(_tag('li', item, lang) for item in items)}</ul>"
        case MathLines(lines):
            # A long equation breaks between its terms.
            shown_lines = "".join(_tag("p", line, lang) for line in lines).replace(" × ", "&nbsp;×&nbsp;")
            return f'<div class="formulas">{shown_lines}</div>'
        case Pairs(rows):
            return f'<table class="pairs">{"".join(_row(row, "<<", lang) for row in rows)}</table>'
        case Tabular(header, rows, align, caption):
            title = _tag("caption", caption, lang) if caption else ""
            head = "".join(
                _tag("th", cell, lang, f' scope="col"{_side(side)}')
                for cell, side in zip(header, align, strict=True)
            )
            body = "\n".join(_row(row, align, lang) for row in rows)
            table = f"<table>{title}<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
            return f'<div class="scroll" tabindex="0">{table}</div>'


def _row(row: Sequence[Text], align: str, lang: str) -> str:
    if len(row) < len(align):
        cells = [_tag("td", row[0], lang, f' colspan="{len(align)}" class="left aside"')]
    else:
        cells = [_tag("td", cell, lang, _side(side)) for cell, side in zip(row, align, strict=True)]
        if align[0] == "<":
            cells[0] = _tag("th", row[0], lang, ' scope="row" class="left"')
    return f"<tr>{''.join(cells)}</tr>"


def _side(side: str) -> str:
    return ' class="left"' if side == "<" else ' class="right"'


def _tag(name: str, text: Text, lang: str, attributes: str = "") -> str:
    return f"<{name}{attributes}>{escape(say(text, lang))}</{name}>"
