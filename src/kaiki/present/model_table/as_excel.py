"""Sets a table in a workbook. Each number has a cell, where its format shows it as the table prints it."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from math import isfinite
from typing import BinaryIO

import xlsxwriter
from rich.cells import cell_len

from kaiki.files.output import check_fits_sheet, write_text_cell
from kaiki.present.document import Text, say
from kaiki.present.model_table.content import TableContent
from kaiki.present.model_table.figures import Figures, WrittenNumber

_WIDEST = 60
_NUMERAL = re.compile(r"([<>]?)-?([\d,]+)(\.\d+)?(e.*)?")


def write_excel(content: TableContent, lang: str, file: BinaryIO) -> None:
    """A column whose cells hold several numbers becomes several, under one heading."""
    table = content.table
    rows, last = [table.header, *table.rows], len(table.rows)
    widths = [_widths(cells, lang) for cells in zip(*rows, strict=True)]
    starts = list(accumulate(map(len, widths), initial=0))
    check_fits_sheet(len(rows) + len(content.notes), starts[-1])
    book = xlsxwriter.Workbook(file, {"in_memory": True})
    sheet, style = book.add_worksheet(), cache(lambda **settings: book.add_format(settings))
    sheet.hide_gridlines(2)
    sheet.freeze_panes(1, 0)
    sheet.fit_to_pages(1, 0)
    for column, width in enumerate(width for own in widths for width in own):
        sheet.set_column(column, column, width)
    for row, cells in enumerate(rows):
        rules = {"bold": not row, "top": 0 if row else 2, "bottom": int(row in (0, last - content.footer))}
        rules["bottom"] = 2 if row == last else rules["bottom"]
        for cell, side, start, stop in zip(cells, table.align, starts, starts[1:], strict=False):
            for column in range(start, stop):
                sheet.write_blank(row, column, None, style(**rules))
            if isinstance(cell, Figures):
                for column, own in enumerate(cell.numbers, start):
                    if isfinite(own.value):
                        sheet.write_number(row, column, own.value, style(num_format=_format(own), **rules))
                    else:
                        write_text_cell(sheet, row, column, _text(own), style(align="right", **rules))
            elif text := say(cell, lang):
                align = "left" if side == "<" else "center" if stop - start > 1 else "right"
                # The text format keeps a label text even when someone edits it.
                look = style(align=align, num_format="@" if len(text) < 256 else "General", **rules)
                if stop - start > 1:
                    sheet.merge_range(row, start, row, stop - 1, "", look)
                write_text_cell(sheet, row, start, text, look)
    total = sum(map(sum, widths))
    for row, note in enumerate(content.notes, last + 1):
        text, look = say(note, lang), style(font_size=9, text_wrap=True, valign="top")
        if starts[-1] > 1:
            sheet.merge_range(row, 0, row, starts[-1] - 1, "", look)
        write_text_cell(sheet, row, 0, text, look)
        sheet.set_row(row, min(13 * (1 + cell_len(text) // (1.1 * total)), 400))
    book.close()


def _text(number: WrittenNumber) -> str:
    return (number.before + number.text + number.after).lstrip()


def _widths(cells: Sequence[Text], lang: str) -> list[float]:
    """Those of the sheet's columns that one column of the table takes, in characters."""
    numbers = [cell.numbers for cell in cells if isinstance(cell, Figures)]
    widths = [
        1 + max((cell_len(_text(own[place])) for own in numbers if place < len(own)), default=0)
        for place in range(max(map(len, numbers), default=1))
    ]
    words = max(cell_len(say(cell, lang)) for cell in cells if not isinstance(cell, Figures))
    return [widths[0] + max(min(1.1 * words + 2, _WIDEST) - sum(widths), 1), *widths[1:]]


def _format(number: WrittenNumber) -> str:
    """Excel's number format that shows the value as its text does, with its marks."""
    match = _NUMERAL.fullmatch(number.text)
    assert match
    bound, whole, decimals, exponent = match.groups("")
    digits = ("#,##0" if "," in whole else "0") + re.sub(r"\d", "0", decimals) + ("E+00" if exponent else "")
    before, after = _literal(number.before.strip()), _literal(number.after.rstrip())
    # What pads a missing star takes a star's width.
    after += "_*" * (len(number.after) - len(number.after.rstrip()))
    if bound:
        return f"[{number.text}]{before}{_literal(number.text)}{after};{before}{digits}{after}"
    # Left to itself, Excel would put the minus before the parenthesis.
    return f"{before}{digits}{after}" + (f";{before}-{digits}{after}" if before else "")


def _literal(text: str) -> str:
    return "".join(f"\\{character}" for character in text)
