"""A refusal blames the right column, and an unknown value is never taken for the baseline."""

import pytest

import kaiki as kk

DATA = {
    "y": [1, 2, 3, 4, 5, 7],
    "zone": list("aaabbb"),
    "trio": list("pqrpqr"),
    "extra": [1, 3, 2, None, None, None],
    "w": [1, 1, 1, 0, 0, 0],
    "mark": ["○", None, "○", None, None, "○"],
    "same": ["k"] * 6,
}


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ zone + extra", {}, "other values .* extra is missing in 3"),
        ("y ~ zone + mark + extra", {}, "extra is missing in 3, mark is missing in 2"),
        ("y ~ zone", {"weights": "w"}, "w is zero in 3"),
        ("w ~ zone + cut(y, c(0, 2, 3))", {}, r"cut\(y, c\(0, 2, 3\)\) has no level for 3"),
        ("zone ~ extra", {"family": "binomial"}, "extra is missing in 3"),
        ("y ~ mark", {}, r"I\(!is.na\(mark\)\)"),
        ("y ~ factor(mark)", {}, r"I\(!is.na\(mark\)\)"),
        ("mark ~ y", {"family": "binomial"}, r"I\(!is.na\(mark\)\)"),
        ("y ~ same + extra", {}, "Leave it out.$"),
        ("y ~ trio + extra", {}, "differs in every row.*extra is missing in 3"),
        ("y ~ scale(w) + extra", {}, "no scale.*extra is missing in 3"),
        ("y ~ factor(y) + extra", {"reference": {"y": 7}}, "not a level.*extra is missing in 3"),
    ],
)
def test_the_column_that_took_the_rows_is_named(formula, options, message):
    with pytest.raises(kk.KaikiError, match=message):
        kk.glm(formula, DATA, **{"family": "gaussian"} | options)


def test_the_advice_for_marks_works():
    assert list(kk.lm("y ~ I(!is.na(mark))", DATA).coef.values()) == pytest.approx([11 / 3, 0])
    assert kk.glm("I(!is.na(mark)) ~ 1", DATA, "binomial").coef["(Intercept)"] == pytest.approx(0)


def test_a_given_equation_needs_the_name_of_its_baseline(tmp_path):
    kk.Model.from_coefficients("w ~ sex", {"(Intercept)": 60, "sex[male]": 10}).save(tmp_path / "model.json")
    model = kk.load(tmp_path / "model.json")
    assert model.predict({"sex": ["male"]}).tolist() == [70]
    with pytest.raises(kk.KaikiError, match=r'"M" in row 2.*reference='):
        model.predict({"sex": ["male", "M"]})
    named = kk.Model.from_coefficients(model.formula, model.coef, reference={"sex": "female"})
    assert named.predict({"sex": ["female", "male"]}).tolist() == [60, 70]
