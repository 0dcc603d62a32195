"""Settings for every test."""

import pytest
from hypothesis import HealthCheck, settings

from kaiki.design import arrangement, rows, shape
from kaiki.estimation.records import Estimates
from kaiki.messages import Message
from kaiki.saved.sentences import templates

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


@pytest.fixture(autouse=True)
def every_note_can_be_saved(monkeypatch):
    """A sentence that has no code in saved/sentences.json would be saved in English alone."""
    coded, build = set(templates().values()), Estimates.__init__

    def check(value):
        if isinstance(value, Message):
            assert value.template in coded
            check(list(value.values.values()))
        elif isinstance(value, list | tuple):
            for item in value[:20]:
                check(item)

    def build_and_check(self, *args, **kwargs):
        build(self, *args, **kwargs)
        check([note.message for note in self.notes])

    monkeypatch.setattr(Estimates, "__init__", build_and_check)


@pytest.fixture(params=["dummies", "codes", "eliminated"])
def every_path(request, monkeypatch):
    """Factors as dummy columns; as codes; and as codes in several blocks with the largest eliminated."""
    if request.param != "dummies":
        monkeypatch.setattr(rows, "_EXPANDED_CELLS", 0)
    if request.param == "eliminated":
        monkeypatch.setattr(shape, "ELIMINATE_FROM_COLUMNS", 1)
        monkeypatch.setattr(arrangement, "ELIMINATE_FROM_COLUMNS", 1)
        monkeypatch.setattr(rows, "block_rows", lambda *_: 64)
        monkeypatch.setattr(arrangement, "_REMEMBERED_WIDTH", -1)
        monkeypatch.setenv("KAIKI_THREADS", "1")
