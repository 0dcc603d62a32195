"""Penalized and selected fits after the fit, and plots of models without rows."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import kaiki as kk

random = np.random.default_rng(0)
DATA = pd.DataFrame(random.normal(size=(90, 30)), columns=[f"x{k}" for k in range(30)])
WIDE = "y ~ " + " + ".join(DATA.columns)
DATA = DATA.assign(g=random.choice(list("pqr"), 90), fold=np.arange(90) % 3, outer=np.arange(90) // 45)
DATA["y"] = 2 * DATA.x29 + (DATA.g == "q") + random.normal(size=90)
DATA["z"], DATA["m"] = 1 * (DATA.y > 0), pd.qcut(DATA.y, 3, labels=list("uvw")).astype(str)
NET = kk.ElasticNet(1, strength=[0.3, 0.1, 0.05], folds="fold")


@pytest.fixture(scope="module", params=[("y", "gaussian"), ("z", "binomial"), ("m", "multinomial")])
def fit(request):
    response, family = request.param
    return kk.glm(f"{response} ~ x29 + x1 + g", DATA, family, penalty=NET)


def loaded(model, folder):
    model.save(folder / "model.json")
    return kk.load(folder / "model.json")


def lines(axes, gid):
    return [line for line in axes.lines if line.get_gid() == gid]


def test_the_summary_has_only_what_holds(fit, tmp_path):
    text = str(fit)
    assert not any(word in text for word in ("NA", "Std. Error", "AIC", "degrees of freedom"))
    assert all(words in text for words in ("3-fold", "of 4", "Held-out", "no standard errors"))
    assert str(loaded(fit, tmp_path)) == text
    assert "罰則の強さ" in fit.summary("ja")
    assert fit.glance()["cv_deviance"][0] == fit.path()["cv_deviance"].min()


def test_what_needs_errors_is_refused(fit):
    for ask in (
        fit.anova,
        fit.vif,
        lambda: fit.test("x1 = 0"),
        lambda: fit.tidy(ci="profile"),
        lambda: fit.predict_interval(DATA),
        lambda: kk.compare(fit, fit),
        lambda: kk.pool([fit, fit]),
        lambda: kk.table(fit, crude=True),
    ):
        with pytest.raises(kk.KaikiError, match="penalized fit has no tests"):
            ask()
    with pytest.raises(kk.KaikiError, match=r"leverage|order"):
        fit.plot("diagnostics")
    assert not fit.augment().isna().any().any()


def test_the_reason_for_no_errors_is_given_once(fit):
    for ask in (fit.effects, lambda: fit.means("g"), lambda: fit.contrasts("g", "x1", {"x1": [0, 1]})):
        with pytest.warns(kk.KaikiWarning, match="penalized fit has no standard errors") as caught:
            assert ask()["estimate"].notna().all()
        assert len(caught) == 1


def test_many_dropped_columns_are_left_out():
    fit = kk.lm(WIDE, DATA, penalty=kk.ElasticNet(1, strength=0.6))
    assert "29 coefficients that the penalty set to 0" in str(fit)
    for text in (str(fit), str(kk.table(fit))):
        assert "x29" in text
        assert "x1" not in text.split("(Intercept)")[1]
    assert [axes.get_xlabel() for axes in fit.plot().axes] == ["x29"]
    assert [own.get_text() for own in fit.plot("coefficients").axes[0].get_yticklabels()] == ["x29"]
    with pytest.raises(kk.KaikiError, match="single given strength"):
        fit.plot("path")


def test_a_table_leaves_a_dropped_column_blank_and_notes_a_selection():
    plain = kk.lm("y ~ x29 + x1 + g", DATA)
    text = kk.table(plain.update(penalty=kk.ElasticNet(1, strength=0.6)), plain.step()).to_markdown()
    assert "| x1 |  |" in text
    assert "p-values are optimistic" in text


def test_validation_chooses_the_strength_in_each_fold():
    parts = [(DATA[DATA.outer != k], DATA[DATA.outer == k]) for k in range(2)]
    errors = [test.y - kk.lm(WIDE, train, penalty=NET).predict(test) for train, test in parts]
    found = kk.lm(WIDE, DATA, penalty=NET).validate("outer")
    assert found["deviance"][0] == pytest.approx(np.mean(np.square(errors)))


def test_validation_keeps_the_penalty_s_folds_whole():
    fit = kk.lm("y ~ x29 + x1", DATA, penalty=NET)
    assert fit.validate()["deviance"][0] == pytest.approx(fit.validate("fold")["deviance"][0])


def test_the_path_is_drawn(tmp_path):
    fit = kk.lm("y ~ x29", DATA, penalty=NET)
    left, right = fit.plot("path").axes
    np.testing.assert_allclose(lines(left, "mean")[0].get_ydata(), fit.path()["cv_deviance"])
    # With one column, the lasso is the soft threshold of its covariance with y.
    whole = np.cov(DATA.x29, DATA.y, ddof=0)[0, 1] / DATA.x29.std(ddof=0)
    np.testing.assert_allclose(lines(right, "path")[0].get_ydata(), whole - np.array(NET.strength), 1e-4)
    figure = loaded(fit, tmp_path).plot("path", lang="en")
    assert list(lines(figure.axes[1], "kept")[0].get_ydata()) == [1, 1, 1]
    said = " ".join(" ".join(own.get_text() for own in figure.findobj(Text)).split())
    assert "saved model keeps only the coefficients at that strength" in said


def test_a_given_equation_is_plotted():
    model = kk.Model.from_coefficients("y ~ age + log(dose)", [-6, 0.08, 0.5], "binomial")
    (axes,) = model.plot(at={"age": [20, 90], "dose": 2}).axes
    x, y = lines(axes, "mean")[0].get_data()
    assert (x[0], x[-1]) == (20, 90)
    np.testing.assert_allclose(y, 1 / (1 + np.exp(6 - 0.08 * x - 0.5 * np.log(2))))
    assert len(model.plot().axes) == 2
    assert lines(model.plot("coefficients").axes[0], "estimate")[0].get_xdata() == pytest.approx(np.exp(0.08))
    with pytest.raises(kk.KaikiError, match="needs the data"):
        model.plot("roc")


def test_a_loaded_model_is_plotted_over_its_ranges(tmp_path):
    fit = kk.lm("y ~ x29 * g", DATA)
    curves = lines(loaded(fit, tmp_path).plot().axes[0], "mean")
    for level, curve in zip("pqr", curves, strict=True):
        x, y = curve.get_data()
        assert x[0] < DATA.x29.min() < DATA.x29.max() < x[-1]
        own = DATA[DATA.g == level]
        np.testing.assert_allclose(y, np.polyval(np.polyfit(own.x29, own.y, 1), x))
    assert len(loaded(kk.lm("y ~ x29 | g", DATA), tmp_path).plot("groups").axes) == 1
