"""Notes that must name their own cause."""

import numpy as np
from oracle import quietly

import kaiki as kk


def texts(fit, code, tmp_path):
    fit.save(tmp_path / "model.json")
    notes = [note for note in kk.load(tmp_path / "model.json").notes if note.code == code]
    assert all(note.message.render("ja") != note.text for note in notes)
    return [note.text for note in notes]


def test_a_negative_two_way_variance_is_not_called_zero(tmp_path):
    a, b = np.divmod(np.arange(16), 4)
    y = (-1.0) ** (a + b)  # it sums to 0 by a and by b, so only the part that is subtracted is left
    fit = quietly(kk.lm, "y ~ 1", {"y": y, "a": a, "b": b}, cluster=["a", "b"])
    (text,) = texts(fit, "zero_variance", tmp_path)
    assert "(Intercept): the two-way clustered variance is negative" in text
    (text,) = texts(quietly(fit.update, cluster="a"), "zero_variance", tmp_path)
    assert "is zero but for rounding" in text


def test_a_penalized_fit_on_the_boundary_is_not_said_to_have_standard_errors(tmp_path):
    data = {"y": [0, 0, 0, 0, 1, 3, 6, 9], "x": range(8)}  # the best line would be below 0 at x = 0
    plain = quietly(kk.glm, "y ~ x", data, "poisson", link="identity")
    assert "standard errors" in texts(plain, "boundary", tmp_path)[0]
    (text,) = texts(quietly(plain.update, penalty=kk.ElasticNet(1, 0.01)), "boundary", tmp_path)
    assert "standard errors" not in text
