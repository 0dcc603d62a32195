"""What only the XML of an xlsx sheet tells: its merged cells, and the formulas that were never calculated."""

import io
import re
import zipfile
from collections.abc import Iterator
from itertools import islice
from xml.etree import ElementTree

from kaiki.files.sources import check_expansion
from kaiki.files.tables import MOST_CELLS, check_extent

Cell = tuple[int, int]  # row and column, from 0

_MERGE = re.compile(rb'mergeCell ref="([A-Z]+)([0-9]+):([A-Z]+)([0-9]+)"')
_ANY_FORMULA = re.compile(rb"f>(?=\s*<)(?:\s*<[\w:]*v>([^<]*))?")
_EMPTY_FORMULA = re.compile(rb"f>(?=\s*<)(?!\s*<[\w:]*v>[^<])()")
_DIMENSION = re.compile(rb'dimension ref="\w+:([A-Z]+)([0-9]+)"')
_FILLED = re.compile(rb' r="([A-Z]+)([0-9]+)"[^>]*(?<!/)>')
_REFERENCE = re.compile(rb' r="([A-Z]+)([0-9]+)"')
_TOTAL = rb">=?(?:SUM|AVERAGE|SUBTOTAL)\((?:[0-9]+,)?\$?%s\$?[0-9]+:\$?%s\$?[0-9]+\)<"


class SheetXml:
    """The sheets of a workbook. For other formats than xlsx there is nothing to find."""

    def __init__(self, content: bytes, name: str) -> None:
        self._name, self._members = name, dict[str, str]()
        self.is_binary = not content.startswith(b"PK")
        if self.is_binary:
            return
        archive = self._archive = zipfile.ZipFile(io.BytesIO(content))
        check_expansion(name, len(content), sum(member.file_size for member in archive.infolist()))
        self.is_binary = "xl/workbook.bin" in archive.namelist()
        if {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"} <= set(archive.namelist()):
            book, links = archive.read("xl/workbook.xml"), archive.read("xl/_rels/workbook.xml.rels")
            targets = {link.get("Id"): link.get("Target", "") for link in ElementTree.fromstring(links)}
            for sheet in ElementTree.fromstring(book).iterfind(".//{*}sheet"):
                target = next((targets.get(v, "") for key, v in sheet.items() if key.endswith("}id")), "")
                self._members[sheet.get("name", "")] = "xl/" + target.removeprefix("/").removeprefix("xl/")
            # A program that cannot calculate asks for it to be done on opening, and may write 0 meanwhile.
            self._formula = _ANY_FORMULA if b'fullCalcOnLoad="1"' in book else _EMPTY_FORMULA

    def check_extent(self, sheet: str) -> None:
        """Refuse at once a sheet that says it is too large, if its filled cells bear that out."""
        if corner := _DIMENSION.search(b"".join(islice(self._blocks(sheet, 1000), 4))):
            row, column = _cell(*corner.groups())
            for block in self._blocks(sheet) if row * column > MOST_CELLS else ():
                cells = [(0, 0), *(_cell(*cell) for cell in _FILLED.findall(block))]
                check_extent(self._name, *(max(places) + 1 for places in zip(*cells, strict=True)))

    def search(self, sheet: str) -> tuple[list[tuple[Cell, Cell]], list[tuple[int, int, bool]]]:
        """The corners of each merged range, and each formula without a value, with whether it is a total."""
        formulas, calculated, block = [], set(), b""
        for block in self._blocks(sheet):
            # Plain rows hold no f at all, and one byte is found many times faster than two.
            for match in self._formula.finditer(block) if b"f" in block and b"f>" in block else ():
                tag = block[max(block.rfind(b' r="', 0, match.start()), 0) : match.start()]
                if (cell := _REFERENCE.match(tag)) and b't="str"' not in tag and b"c>" not in tag:
                    if match[1] in (None, b"", b"0"):
                        is_total = bool(re.search(_TOTAL % (cell[1], cell[1]), tag))
                        formulas.append((*_cell(cell[1], cell[2]), is_total, match[1]))
                    else:
                        calculated.add(_cell(cell[1], cell[2])[1])
        merges = [(_cell(a, b), _cell(c, d)) for a, b, c, d in _MERGE.findall(block)]
        return merges, [(r, c, total) for r, c, total, value in formulas if not value or c not in calculated]

    def _blocks(self, sheet: str, size: int = 500_000) -> Iterator[bytes]:
        """Whole rows, and last what follows them."""
        if sheet in self._members and self._members[sheet] in self._archive.namelist():
            with self._archive.open(self._members[sheet]) as xml:
                rest = b""
                while block := xml.read(size):
                    rows, _, rest = (rest + block).rpartition(b"row>")
                    yield rows
                yield rest


def _cell(letters: bytes, digits: bytes) -> Cell:
    column = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
    return int(digits) - 1, column - 1
