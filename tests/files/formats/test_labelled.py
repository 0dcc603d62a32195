"""Stata, SPSS and SAS files."""

import gzip
import struct
import sys
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from pytest import approx

import kaiki as kk
from kaiki import KaikiError
from kaiki.files.options import ReadOptions
from kaiki.files.reader import load

Q, Y = np.array([1, 2, 3, 4] * 3), np.array([2.0, 3, 7, 6, 1, 5, 5, 9, 3, 4, 6, 9])
LABELS = {1: "never", 2: "rarely", 3: "often", 4: "always"}
ENDS = {1: "never", 4: "always"}


@pytest.fixture
def write(tmp_path):
    def write(name, columns, **settings):
        function = {"sav": "write_sav", "dta": "write_dta", "xpt": "write_xport"}[name[-3:]]
        getattr(pyreadstat, function)(pd.DataFrame(columns), str(tmp_path / name), **settings)
        return tmp_path / name

    return write


def line(x, y):
    return approx(np.polyfit(np.asarray(x, float), y, 1)[::-1])


def coef(fit):
    return list(fit.coef.values())


@pytest.mark.parametrize("ending", ["dta", "sav"])
def test_value_labels(tmp_path, ending):
    path = tmp_path / f"survey.{ending}"
    frame = pd.DataFrame({"size": [2, 1, None], "age": [30.0, 99, 41], "name": ["a", "", "c"]})
    labels = {"size": {1: "small", 2: "large"}, "age": {99: "refused"}}
    getattr(pyreadstat, f"write_{ending}")(frame, str(path), variable_value_labels=labels)
    loaded = load(path)
    assert loaded.frame.rows() == [("large", 30, "a"), ("small", 99, None), (None, 41, "c")]
    assert loaded.frame["size"].dtype == pl.Enum(["small", "large"])
    assert [note.text[-13:] for note in loaded.notes if note.warning] == ["99 = refused."]
    assert load(path, choose=lambda names, _: ["name"]).notes == []


def test_sas_transport_needs_its_extra(tmp_path, monkeypatch):
    path = tmp_path / "trial.xpt"
    pyreadstat.write_xport(pd.DataFrame({"x": [1.5, 2.5]}), str(path))
    assert load(path).frame["x"].to_list() == [1.5, 2.5]
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(KaikiError, match="stats-files"):
        load(path)


@pytest.mark.parametrize("route", [lambda path: path, kk.scan], ids=["path", "scan"])
@pytest.mark.parametrize("labels", [LABELS, ENDS], ids=["all", "ends"])
@pytest.mark.parametrize("name", ["d.sav", "d.dta"])
@pytest.mark.filterwarnings("ignore:.*only some of its values")
def test_column_has_both_codes_and_labels(write, route, labels, name):
    data = route(write(name, {"q": Q, "y": Y}, variable_value_labels={"q": labels}))
    for term in ("I(q == 4)", 'I(q == "always")', "I(q > 3)", "I(q %in% c(4, 9))", 'I(q %in% c("always"))'):
        assert coef(kk.lm(f"y ~ {term}", data)) == line(Q == 4, Y), term
    for term in ("as.numeric(q)", "I(q + 0)"):
        assert coef(kk.lm(f"y ~ {term}", data)) == line(Q, Y), term
    assert coef(kk.lm("q ~ y", data)) == line(Y, Q)
    for reference in (4, "always"):
        fit = kk.lm("y ~ factor(q)", data, reference={"q": reference})
        assert (fit.coef["(Intercept)"], fit.coef["factor(q)[never]"]) == approx((8, -6))
    assert coef(kk.lm("y ~ factor(q, levels = c(4, 1))", data)) == approx([8, -6])


@pytest.mark.parametrize("labels", [LABELS, ENDS], ids=["all", "ends"])
@pytest.mark.parametrize("term", ["q", "factor(q)", "I(q == 4)", 'I(q == "always")', "as.numeric(q)"])
@pytest.mark.filterwarnings("ignore:.*only some of its values")
def test_new_rows_may_have_codes_or_labels(write, save, tmp_path, labels, term):
    fit = kk.lm(f"y ~ {term}", write("d.sav", {"q": Q, "y": Y}, variable_value_labels={"q": labels}))
    fit.save(tmp_path / "m.json")
    labelled = write("new.sav", {"q": [4, 1]}, variable_value_labels={"q": labels})
    files = save("q\n4\n1\n"), save("q\nalways\nnever\n", "words.csv")
    for new in (labelled, kk.scan(labelled), {"q": [4, 1]}, {"q": ["always", "never"]}, *files):
        for model in (fit, kk.load(tmp_path / "m.json")):
            assert model.predict(new) == approx(np.asarray(fit.fitted)[[3, 0]])


def test_labelled_response_of_a_binomial_model(write):
    path = write("d.sav", {"ill": [1, 1, 1, 2]}, variable_value_labels={"ill": {1: "yes", 2: "no"}})
    for event, odds in [(None, 3), ("no", 1 / 3), (2, 1 / 3)]:
        assert coef(kk.glm("ill ~ 1", path, "binomial", event=event)) == approx([np.log(odds)])


def test_codes_that_are_text(write):
    path = write(
        "d.sav",
        {"sex": [*"MFMF"], "y": [1, 4, 3, 6]},
        variable_value_labels={"sex": {"M": "man", "F": "woman"}},
    )
    for term in ('I(sex == "F")', 'I(sex == "woman")'):
        fit = kk.lm(f"y ~ {term}", path)
        assert [*coef(fit), *fit.predict({"sex": ["F", "man"]})] == approx([2, 3, 5, 2])


def test_given_marks_may_be_codes_or_labels(write):
    path = write("d.sav", {"age": [30, 99, 98]}, variable_value_labels={"age": {98: "unsure", 99: "refused"}})
    loaded = load(path, ReadOptions(missing=["99", "unsure"]))
    assert (loaded.frame["age"].to_list(), [note.warning for note in loaded.notes]) == (
        [30, None, None],
        [False],
    )


DAY = date(2024, 7, 1)
SINCE_1960, SINCE_1582 = (DAY - date(1960, 1, 1)).days, (DAY - date(1582, 10, 14)).days * 86400


@pytest.mark.parametrize(
    ("name", "styles", "stored", "value"),
    [
        ("d.sav", "TIME8 DTIME11 MTIME5", 90_000, 25),
        ("d.sav", "DATE11 SDATE10 QYR8 MOYR8 WKYR10", SINCE_1582, DAY),
        ("d.sav", "DATETIME20", SINCE_1582 + 90, datetime(2024, 7, 1, 0, 1, 30)),
        ("d.sav", "F8.2 DOLLAR8", 5, 5),
        ("d.xpt", "TIME8. HHMM5. MMSS5.", 90_000, 25),
        ("d.xpt", "MONYY7. YYQ6. NENGO10. DDMMYYS10. WORDDATE18.", SINCE_1960, DAY),
        ("d.xpt", "DATETIME20. DTDATE9.", SINCE_1960 * 86400, datetime(2024, 7, 1)),
        ("d.xpt", "BEST12. YEN8.", 5, 5),
        ("d.dta", "%td %tdDD/NN/CCYY %-td %dD_m_Y", SINCE_1960, DAY),
        ("d.dta", "%tc %tcDDmonCCYY_HH:MM %tcHH:MM", SINCE_1960 * 86_400_000, datetime(2024, 7, 1)),
        ("d.dta", "%tcHH:MM:SS", 90_000_000, 25),
        ("d.dta", "%tm", 64 * 12 + 6, DAY),
        ("d.dta", "%tq", 64 * 4 + 2, DAY),
        ("d.dta", "%th", 64 * 2 + 1, DAY),
        ("d.dta", "%tw", 64 * 52 + 26, DAY),
        ("d.dta", "%ty %9.0g", 2024, 2024),
    ],
)
def test_dates_and_times_in_any_format(write, name, styles, stored, value):
    for style in styles.split():
        path = write(name, {"t": [float(stored), None]}, variable_format={"t": style})
        assert load(path).frame["t"].to_list() == [value, None], style


@pytest.fixture
def weighted(write):
    def weighted(weights):
        columns = {"note": "a" * 600, "id": "b" * 9, "n": weights, "x": [0.0, 0, 1, 1], "y": [0.0, 1, 0, 1]}
        path = write("d.sav", columns)
        content = bytearray(path.read_bytes())
        content[76:80] = struct.pack(
            "<i", struct.unpack("<i", content[68:72])[0] - 2
        )  # the third slot from last
        path.write_bytes(content)
        return path

    return weighted


def test_weight_by_counts_the_rows(weighted):
    path = weighted([90.0, 10, 40, 60])
    for data in (path, kk.scan(path)):
        fit = kk.glm("y ~ x", data, "binomial")
        assert fit.coef["x"] == approx(np.log(13.5))
        assert fit.se["x"] == approx(np.sqrt(1 / 90 + 1 / 10 + 1 / 40 + 1 / 60))
        assert "weight_by" in [note.code for note in fit.notes]
    assert coef(kk.glm("n ~ x", path, "poisson")) == approx([np.log(50), 0], abs=1e-9)
    with pytest.warns(kk.KaikiWarning, match="WEIGHT BY"):
        kk.read(path)


def test_weight_by_with_fractions(weighted):
    with pytest.warns(kk.KaikiWarning, match="WEIGHT BY"):
        assert coef(kk.lm("y ~ x", weighted([0.9, 0.1, 0.4, 0.6]))) == approx([0.1, 0.5])


def test_gzipped_file_and_python_names_of_encodings(write, save):
    path = write("d.sav", {"x": [1.5]})
    assert load(save(gzip.compress(path.read_bytes()), "d.sav.gz")).frame.item() == 1.5
    for encoding in ("latin-1", "utf_8", "shift_jis", "cp932", "euc_jp", "utf-8-sig"):
        assert load(path, ReadOptions(encoding=encoding)).frame.item() == 1.5
    with pytest.raises(KaikiError, match="cut short or damaged"):
        load(save(path.read_bytes()[:200], "cut.sav"))


def test_old_stata_file_in_shift_jis(tmp_path):
    cells = [text.encode("cp932").decode("latin-1") for text in ("男性", "女性")]
    pd.DataFrame({"g": cells}).to_stata(tmp_path / "d.dta", version=117, write_index=False)
    loaded = load(tmp_path / "d.dta")
    assert (loaded.frame["g"].to_list(), [note.code for note in loaded.notes]) == (
        ["男性", "女性"],
        ["encoding"],
    )
