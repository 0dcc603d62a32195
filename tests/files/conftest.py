import pytest
import xlsxwriter

from kaiki.files import sources


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a file, and give its path."""

    def save(content, name="data.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return save


@pytest.fixture
def workbook(tmp_path):
    """Write sheets, each a list of rows, to an xlsx file. Text that starts with # is an error cell."""

    def workbook(*, options=None, hidden=(), **sheets):
        path = tmp_path / "book.xlsx"
        with xlsxwriter.Workbook(path, {"default_date_format": "yyyy/m/d", **(options or {})}) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                sheet.hide() if name in hidden else sheet.activate()
                for i, row in enumerate(rows):
                    for j, cell in enumerate(row):
                        if str(cell).startswith("#"):
                            sheet.write_formula(i, j, "=1/0", None, cell)
                        else:
                            sheet.write(i, j, cell)
        return path

    return workbook


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a file of some kilobytes span many blocks."""
    monkeypatch.setattr(sources, "BLOCK_BYTES", 4000)
