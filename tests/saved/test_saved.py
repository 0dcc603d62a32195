"""Saving, loading and pickling."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from oracle import CubeRoot, quietly, survey

import kaiki as kk

DATA = survey(600, levels=160).assign(
    flag=lambda d: d.x > 0,
    day=np.datetime64("2024-01-01") + np.timedelta64(1, "D") * (np.arange(600) % 30),
    rare=lambda d: d.binary * (d.a != "r"),
    memo="PRIVATE",
    **{"odd `name`\n": lambda d: d.z**2, "TRUE": lambda d: d.x**3},
)
FITS = {
    "splines": lambda: kk.lm(
        "normal ~ ns(x, 3) * a + poly(z, 2) + flag + day + `TRUE` + log(`odd \\`name\\`\n`)", DATA, vcov="HC3"
    ),
    "cut": lambda: kk.glm("count ~ cut(z, c(-Inf, 2, Inf)) + factor(w) + offset(log(z))", DATA, "negbin"),
    "separated": lambda: quietly(kk.glm, "cbind(rare, 1 - rare) ~ a + x + I(2 * x)", DATA, "binomial"),
    "large factor": lambda: kk.glm("amount ~ x + g", DATA, kk.Tweedie(1.5), vcov="HC1", weights="w"),
    "nothing": lambda: kk.lm("normal ~ 0 + offset(x)", DATA),
}


@pytest.mark.parametrize("name", FITS)
def test_a_loaded_model_is_the_same_bit_for_bit(name, tmp_path):
    fit, path = FITS[name](), tmp_path / "model.json"
    fit.save(path)
    text = path.read_text(encoding="utf-8")
    assert "PRIVATE" not in text
    assert json.loads(text, parse_constant=pytest.fail)["version"] == 2
    for model in (kk.load(path), pickle.loads(pickle.dumps(fit))):
        assert model.predict_interval(DATA).equals(fit.predict_interval(DATA))
        assert model.tidy().equals(fit.tidy())
        assert model.glance().equals(fit.glance())
        assert (model.notes, str(model)) == (fit.notes, str(fit))


def test_size_grows_with_neither_rows_nor_the_square_of_levels(tmp_path):
    def size(rows, levels):
        kk.lm("normal ~ x + g", survey(rows, levels=levels), cluster="w").save(tmp_path / "model.json")
        return (tmp_path / "model.json").stat().st_size

    assert size(30_000, 1000) < 1.1 * size(3000, 1000)
    assert size(30_000, 3000) < 3.3 * size(30_000, 1000)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: text.replace('"centred": [', '"centred": [1, '), "damaged"),
        (lambda text: "[]", "not a saved"),
        (lambda text: text.replace('"version": 2', '"version": 3'), "newer"),
        (lambda text: text.replace('"version": 2', '"version": 1'), "damaged"),
        (lambda text: text.replace('"notes"', '"notez"'), "damaged"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(damage, message, tmp_path):
    path = tmp_path / "model.json"
    kk.lm("normal ~ x", DATA).save(path)
    path.write_text(damage(path.read_text(encoding="utf-8")), encoding="utf-8")
    with pytest.raises(kk.KaikiError, match=message):
        kk.load(path)


def test_a_file_that_an_editor_has_laid_out_anew_still_opens(tmp_path):
    fit, path = kk.lm("normal ~ x", DATA), tmp_path / "model.json"
    fit.save(path)
    path.write_text("\n " + json.dumps(json.loads(path.read_bytes()), indent=2), encoding="utf-8-sig")
    assert kk.load(path).tidy().equals(fit.tidy())


def test_a_note_is_saved_as_a_code_and_values(tmp_path):
    path = tmp_path / "model.json"
    kk.lm("y ~ x", {"y": [1, 2, 4, 3], "x": [1, 2, None, 5]}).save(path)
    reason = {"sentence": "dropped.missing", "values": {"name": "x", "count": 1}}
    values = {"count": 1, "total": 4, "reasons": [reason]}
    assert json.loads(path.read_bytes())["notes"] == [
        {"code": "rows_dropped", "warning": False, "sentence": "dropped_rows", "values": values}
    ]


def test_a_link_of_one_s_own_must_be_given_again(tmp_path):
    fit, path = kk.glm("amount ~ x", DATA, "gamma", link=CubeRoot()), tmp_path / "model.json"
    fit.save(path)
    with pytest.raises(kk.KaikiError, match="link="):
        kk.load(path)
    np.testing.assert_array_equal(kk.load(path, link=CubeRoot()).predict(DATA), fit.predict(DATA))


def test_a_file_of_version_1_opens_for_good():
    """The file is never to be written again. Its model is Insurance from MASS, and the values are R's."""
    model = kk.load(Path(__file__).parents[1] / "saved" / "version_1" / "insurance.json")
    row = model.predict_interval({"District": [4], "Age": [">35"], "Holders": [500]}).iloc[0]
    assert (row["estimate"], row["std_error"]) == pytest.approx((73.35710815, 4.429145983), rel=1e-7)
    assert (model.deviance, model.aic, model.nobs) == pytest.approx((117.4247609, 452.7462822, 64))
    assert [note.code for note in model.notes][:2] == ["baseline", "baseline"]
