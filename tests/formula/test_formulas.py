"""Names, refusals and limits of the formula language."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import codes, quietly, survey

import kaiki as kk

DATA = survey(40).assign(
    flag=lambda d: d.x > 0, day=np.datetime64("2024-01-01") + np.timedelta64(1, "D") * np.arange(40)
)
PIECES = [
    *[
        "x",
        "z",
        "a",
        "g",
        "w",
        "flag",
        "day",
        "normal",
        ".",
        "0",
        "1",
        "2",
        "3",
        "0.5",
        "1e400",
        "TRUE",
        "Inf",
        "'q'",
        "`x`",
        "+",
        "-",
        "*",
        "/",
        ":",
        "^",
        "**",
        "%in%",
        "%%",
        "%/%",
        "(",
        ")",
        ")",
        ")",
        ",",
        ",",
        "=",
        "==",
        "<",
        ">",
        "&",
        "|",
        "!",
        "~",
    ],
    *(
        f"{name}("
        for name in [
            "I",
            "c",
            "log",
            "factor",
            "relevel",
            "cut",
            "poly",
            "ns",
            "bs",
            "scale",
            "mean",
            "ifelse",
            "pmin",
            "offset",
            "cbind",
            "quantile",
            "round",
        ]
    ),
    *["df =", "ref =", "knots =", "raw =", "levels =", "labels ="],
]
ATOMS = st.sampled_from(
    [
        "x",
        "z",
        "a",
        "g",
        "w",
        "flag",
        "day",
        "0",
        "1",
        "3",
        "-1",
        "0.5",
        "Inf",
        "TRUE",
        "'q'",
        "NA",
        "202401010000000001",
        "c(1, 2)",
        "c()",
    ]
)
FUNCTIONS = st.sampled_from(
    [
        "I",
        "c",
        "log",
        "factor",
        "relevel",
        "cut",
        "poly",
        "ns",
        "bs",
        "scale",
        "mean",
        "sd",
        "ifelse",
        "pmin",
        "offset",
        "quantile",
        "round",
        "as.numeric",
        *["seq", "rep", "rev", "is.na", "as.integer", "as.logical", "as.character", "xor", "range"],
    ]
)
OPERATORS = st.sampled_from(["+", "-", "*", "/", ":", "^", "%in%", "%%", "==", "<", "&"])
EXPRESSIONS = st.recursive(
    ATOMS,
    lambda inner: (
        st.builds("({} {} {})".format, inner, OPERATORS, inner)
        | st.builds(
            lambda name, parts: f"{name}({', '.join(parts)})",
            FUNCTIONS,
            st.lists(inner, min_size=1, max_size=3),
        )
    ),
    max_leaves=6,
)


@settings(max_examples=600)
@given(
    st.text(max_size=20) | st.lists(st.sampled_from(PIECES), max_size=9).map(" ".join) | EXPRESSIONS,
    st.booleans(),
)
def test_any_text_gives_a_fit_or_a_refusal(text, as_response):
    try:
        fit = quietly(kk.lm, f"{text} ~ z" if as_response else f"normal ~ {text}", DATA)
    except kk.KaikiError as error:
        assert str(error)
    else:
        np.testing.assert_allclose(
            quietly(fit.predict, DATA)[~np.isnan(fit.fitted)], fit.fitted[~np.isnan(fit.fitted)]
        )


@pytest.mark.parametrize(
    ("terms", "names"),
    [
        ("x * a", ["x", "a[q]", "a[r]", "x:a[q]", "x:a[r]"]),
        ("C(w) + flag", ["factor(w)[2]", "factor(w)[3]", "flag[TRUE]"]),
        ("poly(x,2) + I(z**2)", ["poly(x, 2)[1]", "poly(x, 2)[2]", "I(z^2)"]),
        ("cut(z, c(0, 2.5, 9))", ["cut(z, c(0, 2.5, 9))[(2.5,9]]"]),
        ("x　＋　ｚ", ["x", "z"]),
        ("splines::ns(x, 1)", ["ns(x, 1)"]),
        ("I(day >= '2024-01-20')", ['I(day >= "2024-01-20")[TRUE]']),
    ],
)
def test_names_of_coefficients(terms, names):
    assert list(kk.lm(f"normal ～ {terms}", DATA).coef) == ["(Intercept)", *names]


def test_odd_and_loosely_written_names():
    data = {"売上": DATA.normal, "体重（kg）": DATA.x, " Temp ": DATA.z, "2020年": DATA.w}
    fit = kk.lm("売上 ~ 体重（kg） + log(temp) + 2020年", data)
    assert list(fit.coef)[1:] == ["体重（kg）", "log(` Temp `)", "2020年"]
    assert "name_matched" in codes(fit)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("normal ~ x + zz", r'Did you mean "z"\?\n  normal ~ x \+ zz\n               \^'),
        ("normal ~ x^2", r"I\(x\^2\)"),
        ("normal ~ log(x", r"closing \)"),
        ("normal ~ x +", "ends"),
        ("normal x", "no ~"),
        ("normal ~ np.log(z)", r"Did you mean log\(\)"),
        ("normal ~ __import__('os')", "no function"),
        ("normal ~ 2 * x", r"inside I\(\)"),
        ("normal ~ x + (1 | a) | w", "not both"),
        ("normal ~ log(a)", "needs numbers"),
        ("normal ~ log(w - 1)", r"log\(w - 1\) is infinite or undefined in row \d+ .* w = 1"),
        ("normal ~ poly(w, 3)", "distinct values"),
        ("normal ~ relevel(a, 'zz')", "not a level"),
        ("normal ~ ns(x, degree = 2)", "takes these arguments"),
        ("a ~ x", "is text"),
        ("normal ~ x + z > 2", "whole sum"),
        ("normal ~ " + "(" * 500 + "x" + ")" * 500, "nested"),
        ("normal ~ " + "x + " * 60_000 + "x", "longer"),
        ("normal ~ (" + " + ".join(f"I(x^{n})" for n in range(30)) + ")^20", "limit of 10000 terms"),
    ],
    ids=lambda value: value[:30],
)
def test_refusals_name_the_cause(formula, message):
    with pytest.raises(kk.KaikiError, match=message):
        kk.lm(formula, DATA)


@pytest.mark.parametrize("terms", ["factor(a) * factor(b)", "factor(a):factor(b)"])
def test_crossed_identifiers_are_refused(terms):
    ids = np.arange(20_000)
    with pytest.raises(kk.KaikiError, match="too much memory"):
        kk.lm(f"y ~ {terms}", {"y": ids, "a": ids % 900, "b": ids % 1001})


def test_the_dot_leaves_out_the_response_and_the_weights():
    assert list(kk.lm("log(z) ~ . - a", DATA[["x", "z", "a", "w"]], weights="w").coef) == ["(Intercept)", "x"]
