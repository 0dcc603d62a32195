"""A table for a paper in each of its formats."""

import os
import re
from collections.abc import Sequence
from io import BytesIO
from math import isnan
from typing import Self

from kaiki.files.output import atomic_write, output_ending, write_csv
from kaiki.messages import Message
from kaiki.present.document import Paragraph, Text, say
from kaiki.present.model_table.content import TableContent
from kaiki.present.printed import Printed

ENDINGS = (".txt", ".md", ".html", ".tex", ".csv", ".docx", ".xlsx")
_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>|~&$]")
_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "{}$&#_%"}
    # After the end of a row, LaTeX would take a bare [ or * as an option.
    | {mark: f"{{{mark}}}" for mark in "[*-"}
    | {
        mark: f"\\text{name}{{}}"
        for mark, name in zip(
            "\\^~<>|`",
            ("backslash", "asciicircum", "asciitilde", "less", "greater", "bar", "asciigrave"),
            strict=True,
        )
    }
    | {'"': "\\texttt{\\char34}"}
)
_LATEX_MINUS = re.compile(r"(?<![^\s(])\{-\}(?=\d|Inf)")


class ModelTable(Printed):
    """The table as text, which a notebook shows as HTML."""

    _content: TableContent
    _inputs: Sequence[str]

    @classmethod
    def showing(cls, content: TableContent, lang: str, inputs: Sequence[str]) -> Self:
        """`inputs` are the files that the models were fitted on, which `save` must not overwrite."""
        table = cls.of([content.table, *(Paragraph(note, "aside") for note in content.notes)], lang)
        table._content, table._inputs = content, inputs
        return table

    def to_html(self) -> str:
        """A fragment with its own style."""
        return self._repr_html_()

    def to_markdown(self) -> str:
        """A pipe table, followed by the notes."""
        header, *rows = ([_markdown(cell) for cell in row] for row in self._cells())
        rule = [":--" if side == "<" else "--:" for side in self._content.table.align]
        table = "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))
        return "\n\n".join([table, *map(_markdown, self._notes())]) + "\n"

    def to_latex(self) -> str:
        """A `tabular` that needs the booktabs package, followed by the notes."""
        header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in self._cells())
        if self._content.footer:
            rows.insert(-self._content.footer, r"\midrule")
        sides = self._content.table.align.replace("<", "l").replace(">", "r")
        lines = [rf"\begin{{tabular}}{{{sides}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
        notes = [rf"{{\footnotesize\noindent {_latex(note)}\par}}" for note in self._notes()]
        return "\n".join([*lines, r"\end{tabular}\par", *notes]) + "\n"

    def to_csv(self) -> str:
        """Unrounded numbers, one to a cell: a spreadsheet reads (0.5) as -0.5 and 3/12 as a date."""
        import polars as pl

        content, file = self._content, BytesIO()
        columns = {
            say(name, self._lang): [self._datum(record[place]) for record in content.records]
            for place, name in enumerate(content.fields)
        }
        write_csv(pl.DataFrame(columns, strict=False), file)
        return file.getvalue().decode()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the format that the path's ending names: .docx, .xlsx, .txt, .md, .html, .tex or .csv."""
        data = self._encoded(output_ending(path, ENDINGS))
        with atomic_write(path, self._inputs) as file:
            file.write(data)

    def _encoded(self, ending: str) -> bytes:
        file = BytesIO()
        if ending == ".docx":
            from kaiki.present.model_table.as_word import write_word

            write_word(self._content, self._lang, file)
        elif ending == ".xlsx":
            from kaiki.present.model_table.as_excel import write_excel

            write_excel(self._content, self._lang, file)
        else:
            texts = {".md": self.to_markdown, ".html": self._page, ".tex": self.to_latex, ".csv": self.to_csv}
            text = texts[ending]() if ending in texts else f"{self}\n"
            # Excel needs the byte order mark to read CSV as UTF-8.
            file.write(text.encode("utf-8-sig" if ending == ".csv" and not text.isascii() else "utf-8"))
        return file.getvalue()

    def _datum(self, value: Text | float) -> str | float | None:
        if isinstance(value, str | Message):
            return (value if isinstance(value, str) else value.render(self._lang)) or None
        return None if isnan(value) else int(value) if value.is_integer() and abs(value) < 2**53 else value

    def _page(self) -> str:
        title = Message("Table").render(self._lang)
        style = (
            "body{font-family:sans-serif}table{border-collapse:collapse;border-block:2px solid}"
            "thead{border-bottom:1px solid}td,th{padding:.2em .7em}tbody th{font-weight:normal}"
        )
        head = f'<meta charset="utf-8"><title>{title}</title><style>{style}</style>'
        return f'<!doctype html>\n<html lang="{self._lang}">{head}\n{self.to_html()}</html>\n'

    def _cells(self) -> list[list[str]]:
        table = self._content.table
        return [[say(cell, self._lang).strip() for cell in row] for row in (table.header, *table.rows)]

    def _notes(self) -> list[str]:
        return [say(note, self._lang) for note in self._content.notes]


def _markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", text)


def _latex(text: str) -> str:
    return _LATEX_MINUS.sub("$-$", text.translate(_LATEX))
