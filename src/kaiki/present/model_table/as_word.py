"""Sets a table in a Word file as a journal would: three rules, aligned numbers, and notes below."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, BinaryIO
from unicodedata import east_asian_width

from docx import Document
from docx.enum.section import WD_ORIENT
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Pt

from kaiki.errors import KaikiError
from kaiki.present.document import Text, say
from kaiki.present.model_table.content import TableContent
from kaiki.present.model_table.figures import ContrastName, Figures

MOST_COLUMNS = 63
# Lengths are in points, and the paper is A4.
_PAPER, _MARGIN, _PADDING, _SIZE, _SMALLEST = (595, 842), 57, 14, 10, 6
_LONGEST_LABEL = 170
# The widths in ems of the marks of Times New Roman, whose digits and stars are half an em.
_EMS = {" ": 0.25, ".": 0.25, ",": 0.25, "(": 0.333, ")": 0.333, "/": 0.278, "%": 0.833}
_EMS |= dict.fromkeys("−<>+", 0.564) | dict.fromkeys("0123456789*", 0.5) | dict.fromkeys("fijlrt:-[]", 0.34)
_WHOLE_PART = re.compile(r"\D*[\d,]*\d|.*")
_LAST_PARENTHESIS = re.compile(r"(?<=\S)(?: (?=\([^(]*\)$)|(?=（[^（]*）$))")
_MINUS = re.compile(r"(?<!\S)-(?=[ \d])")
_NOT_XML = str.maketrans({"\ufffe": r"\ufffe", "\uffff": r"\uffff"})


def write_word(content: TableContent, lang: str, file: BinaryIO) -> None:
    """A table that is too wide turns the page, and then takes smaller type."""
    if len(content.table.align) > MOST_COLUMNS:
        raise KaikiError("A Word table holds {most} columns at most. Save it as .xlsx.", most=MOST_COLUMNS)
    columns = [
        _WordColumn(cells, side, lang)
        for *cells, side in zip(content.table.header, *content.table.rows, content.table.align, strict=True)
    ]
    needed = sum(column.width for column in columns)
    paper = _PAPER if 0.9 * needed <= _PAPER[0] - 2 * _MARGIN else _PAPER[::-1]
    room = paper[0] - 2 * _MARGIN
    size = max(min(int(2 * _SIZE * room / needed) / 2, _SIZE), _SMALLEST)
    scale = min(size / _SIZE, room / needed)
    document = _blank(paper, size, lang)
    table = document.add_table(len(content.table.rows) + 1, len(columns))
    table.autofit = False
    for own, column in zip(table.columns, columns, strict=True):
        own.width = Pt(scale * column.width)
    last = len(content.table.rows)
    for number, row in enumerate(table.rows):
        _add(row._tr.get_or_add_trPr(), "cantSplit")
        if not number:
            _add(row._tr.get_or_add_trPr(), "tblHeader")
        # In eighths of a point.
        rules = {"top": 0 if number else 10, "bottom": 10 if number == last else 0}
        if number < last and number in (0, last - content.footer):
            rules["bottom"] = 4
        for cell, column in zip(row.cells, columns, strict=True):
            column.fill(cell, number, scale)
            _rule(cell, rules)
            if not number:
                _add(cell._tc.get_or_add_tcPr(), "vAlign", val="bottom")
    for note in content.notes:
        document.add_paragraph(_text(note, lang), "Table Note")
    document.save(file)


class _WordColumn:
    """A heading and its cells. Numbers are indented so that their whole parts end one above another.

    A decimal tab would do that only where the reader's own locale writes a point.
    """

    def __init__(self, cells: Sequence[Text], side: str, lang: str) -> None:
        self._texts, self._is_label = [_text(cell, lang) for cell in cells], side == "<"
        self._leads = {
            row: _width(match[0])
            for row, cell in enumerate(cells)
            if isinstance(cell, Figures) and (match := _WHOLE_PART.match(self._texts[row]))
        }
        heading, *widths = map(_width, self._texts)
        tail = max((widths[row - 1] - lead for row, lead in self._leads.items()), default=0)
        lead = max(self._leads.values(), default=0)
        # A heading may take two lines, and long text as many as it needs.
        words = max(map(_width, self._texts[0].split()), default=0)
        least = heading if heading < 60 else max(0.62 * heading, min(words, 70))
        inner = max(lead + tail, min(max([least, *widths]), _LONGEST_LABEL))
        if heading > inner:
            self._texts[0] = _LAST_PARENTHESIS.sub("\n", self._texts[0])
        self.width, self._point = inner + _PADDING + 2, lead + (inner - lead - tail) / 2

    def fill(self, cell: Any, row: int, scale: float) -> None:
        cell.width, paragraph = Pt(scale * self.width), cell.paragraphs[0]
        if self._texts[row]:
            paragraph.add_run(self._texts[row]).bold = None if row else True
        if row in self._leads:
            paragraph.paragraph_format.left_indent = Pt(scale * (self._point - self._leads[row]))
        elif not self._is_label:
            paragraph.alignment = WD_ALIGN_PARAGRAPH.CENTER


def _text(cell: Text, lang: str) -> str:
    if isinstance(cell, Figures):
        cell = Figures.of(*(own._replace(text=own.text.replace("-", "−")) for own in cell.numbers))
    elif isinstance(cell, ContrastName):
        cell = _MINUS.sub("−", cell)
    return say(cell, lang).strip().translate(_NOT_XML)


def _width(text: str) -> float:
    """Exact for numbers, and generous for words."""
    return _SIZE * sum(
        _EMS.get(c) or (1 if east_asian_width(c) in "WF" else 0.8 if c.isupper() or c in "mw" else 0.52)
        for c in text
    )


def _blank(paper: tuple[int, int], size: float, lang: str) -> Any:
    document: Any = Document()
    about, page, normal = document.core_properties, document.sections[0], document.styles["Normal"]
    about.author = about.comments = ""
    about.created = about.modified = datetime.now(UTC)
    page.page_width, page.page_height = map(Pt, paper)
    page.orientation = WD_ORIENT.LANDSCAPE if paper[0] > paper[1] else WD_ORIENT.PORTRAIT
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Pt(_MARGIN)
    normal.font.name, normal.font.size = "Times New Roman", Pt(size)
    normal.element.rPr.rFonts.set(qn("w:eastAsia"), "MS Mincho")
    _add(normal.element.rPr, "lang", val="ja-JP" if lang == "ja" else "en-US", eastAsia="ja-JP")
    spacing = normal.paragraph_format
    # An exact height keeps rows with Japanese as high as the others.
    spacing.space_before, spacing.space_after, spacing.line_spacing = Pt(1), Pt(2), Pt(1.25 * size)
    note = document.styles.add_style("Table Note", WD_STYLE_TYPE.PARAGRAPH)
    note.base_style, note.font.size, note.paragraph_format.space_after = normal, Pt(size - 1), Pt(0)
    return document


def _rule(cell: Any, rules: dict[str, int]) -> None:
    settings = cell._tc.get_or_add_tcPr()
    if any(rules.values()):
        borders = _add(settings, "tcBorders")
        for edge in filter(rules.get, rules):
            _add(borders, edge, val="single", sz=rules[edge], color="000000")


def _add(parent: Any, tag: str, **attributes: object) -> Any:
    """An element for which python-docx has no call."""
    element = OxmlElement(f"w:{tag}", {qn(f"w:{name}"): str(value) for name, value in attributes.items()})
    parent.append(element)
    return element
