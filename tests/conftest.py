"""Settings for every test."""

import pytest
from hypothesis import HealthCheck, settings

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
