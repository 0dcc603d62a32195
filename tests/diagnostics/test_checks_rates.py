"""A quick run of validation/check_rates.py: correct models are rarely flagged, and planted faults are."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

rates = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "validation" / "check_rates.py")))


def each(scenarios):
    return pytest.mark.parametrize("scenario", scenarios, ids=[scenario.name for scenario in scenarios])


@each(rates.CORRECT)
def test_correct_models_are_rarely_flagged(scenario):
    small, large = (8, 3) if scenario.part == "zero" else (40, 10)  # a mixture is slow to fit
    assert rates.flagged(scenario, 50, small) <= 1 + small // 12
    assert rates.flagged(scenario, 1000, large) <= 1


@each(rates.HARMLESS)
def test_a_significant_but_small_flaw_is_let_be(scenario):
    assert rates.findings(scenario, 100_000, 0) == []


@each(rates.PLANTED)
def test_planted_faults_are_found(scenario):
    assert rates.flagged(scenario, 1000, 5) == 5
