"""A penalty is added in one place, as docs/architecture.md shows."""

import numpy as np
import pytest
from oracle import survey, values
from scipy import optimize, special

import kaiki as kk
from kaiki.estimation.penalties import PENALTIES, Penalty
from kaiki.messages import Message
from kaiki.optimize.objective import Ridge


class Shrinkage(Penalty):
    name, label, title = "shrink", "Shrunk", Message("Shrunken likelihood")

    def wrap(self, deviance):
        return Ridge(deviance, np.full(deviance.problem.predictors.width, 5.0))


def test_a_listed_penalty_is_fitted_tested_shown_and_saved(monkeypatch, tmp_path):
    monkeypatch.setitem(PENALTIES, "shrink", Shrinkage())
    data = survey(80)

    def best(columns):
        x, signs = np.column_stack(columns), 2 * data.binary.to_numpy() - 1
        return optimize.minimize(lambda b: 5 * b @ b - 2 * special.log_expit(signs * (x @ b)).sum(), 0 * x[0])

    whole, without = best([np.ones(80), data.x]), best([np.ones(80)])
    fit = kk.glm("binary ~ x", data, "binomial", method="shrink")
    assert values(fit.coef) == pytest.approx(whole.x, abs=1e-5)
    assert fit.anova()["statistic"][0] == pytest.approx(without.fun - whole.fun, abs=1e-6)
    fit.save(tmp_path / "model.json")
    assert "Shrunken likelihood" in kk.load(tmp_path / "model.json").summary()
