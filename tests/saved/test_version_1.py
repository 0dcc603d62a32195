"""Files that release 0.1.0 wrote, against what that release gave for them. They are never written again."""

import json
from pathlib import Path

import numpy as np
import pytest

import kaiki as kk

FOLDER = Path(__file__).parent / "version_1"
RELEASED = json.loads(FOLDER.with_name("version_1_results.json").read_text(encoding="utf-8"))


def assert_same(found, released):
    np.testing.assert_allclose(np.asarray(found, float), np.array(released, float), rtol=1e-9, atol=1e-300)


@pytest.mark.filterwarnings("ignore:The fit cannot estimate")  # the new rows break an aliased relation
@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize("name", RELEASED["models"])
def test_a_released_file_opens_whole(name, saved_again, tmp_path):
    path, expected, rows = FOLDER / f"{name}.json", RELEASED["models"][name], RELEASED["rows"]
    written, model = json.loads(path.read_text(encoding="utf-8")), kk.load(path)
    if saved_again:
        model.save(tmp_path / "again.json")
        model = kk.load(tmp_path / "again.json")
    assert list(model.coef) == written["coefficients"]["names"]
    assert_same(list(model.coef.values()), written["coefficients"]["estimates"])
    assert_same(list(model.se.values()), written["coefficients"]["errors"])
    assert_same(model.tidy()["p_value"][:8], expected["p_values"])
    assert_same([model.glance()[key][0] for key in expected["glance"]], list(expected["glance"].values()))
    assert_same(model.predict(rows), expected["predictions"])
    if "prediction_errors" in expected:
        assert_same(model.predict_interval(rows)["std_error"], expected["prediction_errors"])
    assert [(n.code, n.warning) for n in model.notes] == [(n["code"], n["warning"]) for n in written["notes"]]
    # Where spaces go around a name is a matter of typesetting, and no part of the file.
    japanese = [note.message.render("ja").replace(" ", "") for note in model.notes]
    assert japanese == [text.replace(" ", "") for text in expected["japanese_notes"]]
    assert model.formula in model.summary("ja")
