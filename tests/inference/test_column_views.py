"""A large frame's columns are used in place. What follows the fit is as for rows that were copied."""

import numpy as np
import pandas as pd
import pytest

import kaiki as kk

ROWS = 70_000
QUESTIONS = {
    "effects": lambda fit: fit.effects(),
    "effects by a factor": lambda fit: fit.effects(by="g"),
    "one effect by a factor": lambda fit: fit.effects(by="h", terms=["a"]),
    "means": lambda fit: fit.means("g"),
    "contrasts": lambda fit: fit.contrasts("g"),
    "anova": lambda fit: fit.anova(),
}


@pytest.fixture(scope="module", params=["gaussian", "binomial", "multinomial"])
def fits(request):
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(ROWS, 5)), columns=list("abcde"))
    for name, count in (("g", 3), ("h", 6)):
        data[name] = pd.Categorical.from_codes(random.integers(0, count, ROWS), list("pqrstu")[:count])
    latent = data.a - data.b / 2 + random.logistic(size=ROWS)
    data["y"] = np.digitize(latent, [0] if request.param == "binomial" else [-1, 1])
    apart = pd.DataFrame({name: data[name].copy() for name in data}, copy=False)
    return [kk.glm("y ~ a + b + c + d + e + g + h", own, request.param) for own in (data, apart)]


@pytest.mark.parametrize("question", QUESTIONS.values(), ids=QUESTIONS)
def test_the_answer_does_not_depend_on_how_the_columns_lie(fits, question):
    viewed, copied = (question(fit).select_dtypes("number").to_numpy() for fit in fits)
    assert viewed.size
    assert viewed == pytest.approx(copied, rel=1e-5, abs=1e-6, nan_ok=True)
