"""Settings for every test."""

import pytest
from hypothesis import HealthCheck, settings

from kaiki.design import layout, rows, shape

settings.register_profile(
    "kaiki",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("kaiki")


@pytest.fixture(autouse=True)
def english(monkeypatch):
    """Output must not depend on the locale of whoever runs the tests."""
    for name in ("LC_ALL", "LC_MESSAGES"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("LANG", "C.UTF-8")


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
