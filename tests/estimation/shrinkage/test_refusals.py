"""What a penalized fit does not take."""

import pytest
from oracle import survey

import kaiki as kk
from kaiki.estimation.shrinkage import surfaces

DATA = survey(60).assign(none=0, half=lambda data: 1 * (data.x > 0))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        *(({"l1_ratio": own}, "l1_ratio=") for own in (-0.1, 2, float("nan"), "1", True)),
        *(({"strength": own}, "strength=") for own in (0, -1, float("inf"), [], [1, 0], "1", [1] * 1001)),
        ({"rule": "max"}, "rule="),
        ({"keep": [1]}, "names of terms"),
        ({"keep": "age"}, "not a term"),
        ({"keep": ["x", "z"]}, "no term to penalize"),
        ({"folds": 1}, "folds="),
        ({"folds": 61}, "too few"),
        ({"folds": "nowhere"}, "nowhere"),
        ({"seed": -1}, "seed"),
    ],
)
def test_a_bad_penalty_is_refused(arguments, cause):
    with pytest.raises(kk.KaikiError, match=cause):
        kk.lm("normal ~ x + z", DATA, penalty=kk.ElasticNet(**{"l1_ratio": 1} | arguments))


@pytest.mark.parametrize(
    ("formula", "family", "options", "cause"),
    [
        ("normal ~ x", "gaussian", {"penalty": "l1"}, "penalty= must be"),
        ("normal ~ x", "gaussian", {"vcov": "HC1"}, "no standard errors"),
        ("binary ~ x", "binomial", {"method": "firth"}, "no standard errors"),
        ("normal ~ x | g", "gaussian", {}, "no penalty"),
        ("w ~ x", "ordinal", {}, "not for this one"),
        ("count ~ x", "poisson", {"zero": "~ 1"}, "not for this one"),
        ("none ~ x", "poisson", {}, "same in every row"),
        ("amount ~ x + z - 1", "gamma", {}, "add an intercept"),
        ("half ~ x + z", "binomial", {"penalty": kk.ElasticNet(1, keep="x")}, "out of keep="),
        ("half ~ x + z", "binomial", {"penalty": kk.ElasticNet(1, folds="half")}, "No fold can be"),
    ],
)
def test_a_model_that_cannot_be_penalized_is_refused(formula, family, options, cause):
    with pytest.raises(kk.KaikiError, match=cause):
        kk.glm(formula, DATA, family, **{"penalty": "lasso"} | options)


def test_what_would_need_too_much_memory_is_refused(monkeypatch):
    with pytest.raises(kk.KaikiError, match="up to 2500 folds"):
        kk.lm("normal ~ x", survey(4000), penalty=kk.ElasticNet(1, folds=4000))
    monkeypatch.setattr(surfaces, "MAX_GRAM_CELLS", 50)
    with pytest.raises(kk.KaikiError, match="too much memory"):
        kk.lm("normal ~ x + z", DATA, penalty="lasso")
