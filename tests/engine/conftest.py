"""Ways to send small data down the paths that large data takes."""

import pytest

from kaiki.design import layout, rows, shape


@pytest.fixture(params=["dummies", "codes", "eliminated"])
def every_path(request, monkeypatch):
    """Factors as dummy columns; as codes; and as codes in several blocks with the largest eliminated."""
    if request.param != "dummies":
        monkeypatch.setattr(rows, "_EXPANDED_CELLS", 0)
    if request.param == "eliminated":
        monkeypatch.setattr(shape, "ELIMINATE_FROM_COLUMNS", 1)
        monkeypatch.setattr(layout, "ELIMINATE_FROM_COLUMNS", 1)
        monkeypatch.setattr(rows, "block_rows", lambda design: 64)
        monkeypatch.setenv("KAIKI_THREADS", "1")
