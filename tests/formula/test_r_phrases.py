"""What R users type gives R's values."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from oracle import quietly, values

import kaiki as kk

ROWS = {
    "x": [43, 45, 57, 67, 21, 27, 61, 67, 32, 35, 63, 41, 33, 61, 32, 40],
    "y": [8.7, 8.8, 9.7, 11.2, 5.4, 6.5, 9.6, 11.3, 7.2, 7.2, 9.5, 7.8, 7.3, 9.8, 8.5, 9.0],
    "age": [43, 45, 999, 67, 21, 27, 61, 67, 32, 999, 63, 41, 33, 61, 32, 40],
    "am": [0, 1, 1, 0] * 4,
    "sex": [1, 2, 2, 1] * 4,
    "dose": [0, 1, 2, 3] * 4,
    "m": [1.5, None, 2, 0.5, 3, None, 1, 2.5, 0.7, 4, None, 1.1, 2.2, 0.3, None, 1.9],
    "g": list("pqrs") * 4,
    "t": ["u", None, "v", "u"] * 4,
    "k": [None, 1, 2, 3, None, 2, 5, 1, None, 4, 1, 2, None, 3, 3, 7],
}
# coef(lm(formula, ROWS)) in R 4.5
FROM_R = {
    "y ~ cut(x, quantile(x), include.lowest = TRUE)": [6.9, 0.925, 2.42, 3.76666667],
    "y ~ cut(x, quantile(x, 0:3/3), include.lowest = TRUE)": [7.01666667, 1.78333333, 3.26333333],
    "y ~ cut(x, quantile(x, probs = seq(0, 1, length = 4), names = FALSE), include = TRUE)": [
        7.01666667,
        1.78333333,
        3.26333333,
    ],
    "y ~ cut(x, seq(20, 70, by = 25))": [7.64, 2.54333333],
    "y ~ cut(x, seq(from = 70, to = 20, length.out = 3))": [7.64, 2.54333333],
    "y ~ cut(x, seq_len(4) * 20 - 10)": [5.95, 2.1125, 4.23333333],
    "y ~ cut(-x, -c(0, 40, 70))": [9.54, -2.52333333],
    "y ~ cut(x, 10^(1:3/1.5))": [5.4, 3.40666667],
    'y ~ cut(x, c(0, 40, 60, 99), labels = rev(c("a", "b", "c")))': [7.3, 1.45, 2.98],
    "y ~ ns(x, knots = mean(x) + c(-1, 1) * sd(x), Boundary.knots = range(x))": [
        5.28972549,
        2.37242829,
        8.22913025,
        3.15892336,
    ],
    "y ~ I(x/var(x))": [4.08092668, 23.0620833],
    "y ~ as.integer(x/10)": [4.3699422, 1.00867052],
    "y ~ x + as.logical(dose)": [4.06328468, 0.095712103, 0.258014206],
    "y ~ as.character(dose * 5)": [7.15, 2.175, 2.675, 0.925],
    "y ~ as.numeric(as.character(factor(dose)))": [7.2025, 0.9275],
    "y ~ as.double(x > 40)": [7.3, 2.3],
    "y ~ xor(am, x > 40)": [8.47777778, 0.265079365],
    "y ~ x + is.na(m)": [4.02991999, 0.100073405, 0.117015342],
    "y ~ m + is.na(t)": [9.86081407, -0.695618336, 0.134765351],
    "y ~ ifelse(is.na(m), 0, m) + is.na(m)": [9.86839827, -0.686994165, -1.54339827],
    "y ~ ifelse(is.na(m), mean(m, na.rm = TRUE), m)": [9.77881494, -0.686994165],
    "y ~ ifelse(is.na(m), k, m)": [9.74114598, -0.662755798],
    "y ~ I(!is.na(m) & m > 1)": [8.8875, -0.5875],
    "y ~ I(is.na(m) | k > 2)": [9.6, -0.7],
    'y ~ ifelse(is.na(t), "none", t)': [8.075, 0.4125, 1.25],
    "y ~ log(ifelse(age == 999, NA, age))": [-7.39762193, 4.26879147],
    "ifelse(age == 999, NA, y) ~ x": [4.15414262, 0.098644555],
    "y ~ x + offset(ifelse(age == 999, NA, am))": [3.97351244, 0.0931608624],
    'y ~ ifelse(g == "p", NA, g)': [8.075, 1.25, 1.75],
    "y ~ ifelse(age == 999, NA, age > 40)": [7.31666667, 2.27083333],
    "y ~ factor(ifelse(dose == 1, NA, dose))": [7.15, 2.175, 2.675],
    "y ~ I(ifelse(age == 999, NA, age) %in% c(NA, 43))": [8.60769231, -0.0743589744],
    'y ~ factor(sex, labels = c("m", "f"), ordered = FALSE)': [8.4875, 0.2125],
    'y ~ k + factor(dose, labels = c("d", "c", "b", "a"))': [
        8.44818841,
        -0.149275362,
        1.28731884,
        1.86195652,
    ],
    'y ~ factor(g, labels = rep(c("hi", "lo"), each = 2))': [7.6125, 1.9625],
    "y ~ factor(levels = 3:1, dose)": [9.825, -0.5, -1.75],
    "y ~ relevel(factor(dose), ref = 2)": [8.075, -0.925, 1.25, 1.75],
    "y ~ k + relevel(factor(dose), 3)": [9.73550725, -0.149275362, -1.28731884, 0.574637681],
    'y ~ relevel(relevel(factor(g), "s"), 3)': [8.075, 1.75, -0.925, 1.25],
    'y ~ relevel(factor(dose), ref = "2")': [9.325, -2.175, -1.25, 0.5],
}


@pytest.mark.parametrize("formula", FROM_R)
def test_rs_coefficients_and_the_same_rows_in_predict(formula, tmp_path):
    fit = kk.lm(formula, ROWS)
    assert values(fit.coef) == pytest.approx(FROM_R[formula], rel=1e-7)
    fit.save(tmp_path / "model.json")
    predicted, used = kk.load(tmp_path / "model.json").predict(ROWS), ~np.isnan(fit.fitted)
    assert predicted[used] == pytest.approx(fit.fitted[used])
    assert formula.startswith("ifelse") or np.isnan(predicted[~used]).all()


@pytest.mark.parametrize(
    "terms",
    [
        "ifelse(is.na(m), 0, m) + is.na(m)",
        "x + is.na(m)",
        "x * is.na(t)",
        "x * ifelse(is.na(m), 0, m)",
        "ifelse(age == 999, NA, age)",
    ],
)
@pytest.mark.filterwarnings("ignore:No standard error for t. the formula makes it 0")
def test_a_fit_with_missing_values_is_explained_and_plotted(terms):
    fit = kk.lm(f"y ~ {terms}", ROWS)
    assert np.isfinite(fit.effects()["estimate"].to_numpy()).all()
    assert "nan" not in str(fit.explain()).split()
    assert fit.plot().axes
    fit.check()


def test_a_column_that_is_always_missing_is_aliased():
    fit = quietly(kk.lm, "y ~ x + is.na(m)", ROWS | {"m": [None] * 16})
    assert np.isnan(fit.coef["is.na(m)[TRUE]"])
    assert fit.explain() and fit.plot().axes


def test_a_missing_value_has_no_slope():
    fit = kk.lm("y ~ ifelse(is.na(m), 0, m)", ROWS)
    slope = np.polyfit(np.nan_to_num(np.array(ROWS["m"], float)), ROWS["y"], 1)[0]
    assert fit.effects()["estimate"][0] == pytest.approx(slope * 12 / 16)


def test_missing_text_is_a_level_of_the_effects():
    with pytest.warns(kk.KaikiWarning, match="No standard error for t: the formula makes it 0"):
        effects, y = kk.lm("y ~ is.na(t)", ROWS).effects(), np.array(ROWS["y"])
    assert effects["contrast"].to_list() == ["v - u", "NA - u"]
    assert effects["estimate"].to_list() == pytest.approx(
        [0, y[1::4].mean() - np.delete(y, np.s_[1::4]).mean()]
    )


def test_rows_that_are_na_are_counted():
    fit = kk.glm("cbind(ifelse(age == 999, NA, am), 1 - am) ~ scale(x)", ROWS, "binomial")
    assert fit.nobs == 14
    assert "ifelse(age == 999, NA, am) is missing in 2" in fit.notes[0].text


def test_labels_keep_their_order_over_blocks_with_other_values():
    frame = pd.DataFrame({"k": [1, 3, 1, 3, 6, 6], "y": [1, 2, 3, 4, 5, 7]})
    fit = kk.lm('y ~ 0 + factor(k, labels = c("z", "y", "x"))', dd.from_pandas(frame, npartitions=3))
    assert values(fit.coef) == pytest.approx([2, 3, 6])


def test_a_value_without_a_label_is_refused_in_new_data():
    with pytest.raises(kk.KaikiError, match='"3" in row 2'):
        kk.lm('y ~ factor(sex, labels = c("m", "f"))', ROWS).predict({"sex": [2, 3]})


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("ifelse(age == 999, NA, log(x - 22))", "undefined in row 5"),
        ("ifelse(is.na(m), 0, sqrt(m - 1))", "undefined in row 4"),
        ("scale(ifelse(age > 0, NA, x))", "No row can be used, out of 16"),
        ("C(g, contr.sum)", "contrasts"),
        ("C(g, Sum)", "contrasts"),
        ("C(g, contr.treatment(4, base = 2))", "contrasts"),
        ("C(g, Treatment(reference = 'q'))", r'relevel\(g, ref = "q"\)'),
        ("factor(g, ordered = TRUE)", "contrasts"),
        ("factor(g, labels = c('a', 'b'))", "each of the levels p, q, r, s"),
        ("relevel(factor(dose), 0)", 'position from 1 to 4.*ref = "0"'),
        ("cut(x, seq(0, 100, -1))", "step"),
        ("cut(x, 1:3 * c(1, 2))", "lengths"),
        ("I(x * c(1, 2))", "one number in each row"),
        ("as.integer(factor(dose))", "labels or the ranks"),
        ("as.logical(g)", 'cannot convert "p"'),
    ],
)
def test_refusals(terms, message):
    with pytest.raises(kk.KaikiError, match=message):
        kk.lm(f"y ~ {terms}", ROWS)
