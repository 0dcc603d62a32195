"""levels=, and the order of a response's categories."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from oracle import codes, quietly, values

import kaiki as kk

SIZES = {"size": ["M", "S", "L", "S", "L", "M"], "y": [3.0, 1, 7, 2, 9, 5]}
ORDER = {"size": ["S", "M", "L"]}


def categories(labels, family="ordinal", **options):
    return quietly(kk.glm, "y ~ 1", {"y": labels}, family, **options).categories


@pytest.mark.parametrize(
    "order",
    [
        ["1. 不満", "2. 普通", "10. 満足"],
        ["①悪い", "②3回", "⑩良い"],
        ["-1 bad", "0 fair", "+1 good"],
        ["５代", "20代", "100代以上"],
        ["500円", "1,000円", "20,000円"],
        ["1 day", "2 days", "10 days"],
        ["1. 30 min", "2. 1 hour"],
        ["1 Poor", "2 Fair", "5 Good"],
        ["1低", "2中", "3高"],
        [2, 10, 30],
    ],
)
def test_numbers_and_numbered_labels_give_the_order(order):
    assert categories(order[::-1] * 2) == order


@pytest.mark.parametrize(
    "labels",
    [
        ["low", "mid", "high"],
        ["30分", "1時間", "2時間"],
        ["6 months", "1 year", "5 years"],
        ["1-2 days", "3-4 weeks"],
        ["1日1回", "3日に1回", "2週間に1回"],
        ["1 a", "1 b", "2 c"],
        pd.Categorical(["low", "mid", "high"]),
        pl.Series(["low", "mid", "high"], dtype=pl.Categorical),
    ],
)
def test_other_text_is_refused_with_the_levels_to_paste(labels):
    with pytest.raises(kk.KaikiError, match=r'levels=\{"y": \["'):
        categories(labels)


@pytest.mark.parametrize(
    "labels",
    [
        pd.Categorical(list("CAB"), list("ABC"), ordered=True),
        pl.Series(list("CAB"), dtype=pl.Enum(list("ABC"))),
    ],
)
def test_a_declared_order_holds_even_if_it_is_the_alphabet_s(labels):
    assert categories(labels) == ["A", "B", "C"]


def test_an_empty_category_is_named_and_left_out():
    fit = quietly(kk.glm, "y ~ 1", {"y": [1, 1, 1, 3, 4, 4]}, "ordinal", levels={"y": [4, 3, 2, 1]})
    assert fit.coef == pytest.approx({"4|3": np.log(2 / 4), "3|1": 0})
    assert "y = 2" in fit.notes[codes(fit).index("empty_category")].text


def test_a_category_that_only_dropped_rows_have_is_named():
    fit = quietly(kk.glm, "y ~ x", {"y": [1, 2, 3, 2, 3], "x": [None, 1, 2, 3, 1]}, "ordinal")
    assert "y = 1" in fit.notes[codes(fit).index("empty_category")].text


@pytest.mark.parametrize("ordered", [False, True])
def test_a_file_declares_an_order_only_as_its_frame_did(ordered, tmp_path):
    frame = pd.DataFrame({"y": pd.Categorical(list("CABAB"), ordered=ordered)})
    frame.to_parquet(path := tmp_path / "y.parquet")
    if ordered:
        assert quietly(kk.glm, "y ~ 1", path, "ordinal").categories == ["A", "B", "C"]
    else:
        with pytest.raises(kk.KaikiError, match="order is not known"):
            kk.glm("y ~ 1", path, "ordinal")


def test_levels_order_a_factor_and_make_one_of_numbers():
    assert kk.lm("y ~ size", SIZES, levels=ORDER).coef == pytest.approx(
        {"(Intercept)": 1.5, "size[M]": 2.5, "size[L]": 6.5}
    )
    fit = kk.lm("y ~ dose", {"dose": [1, 1, 5, 5, 9, 9], "y": [1, 2, 3, 5, 7, 9]}, levels={"dose": [9, 5, 1]})
    assert fit.coef == pytest.approx({"(Intercept)": 8, "dose[5]": -4, "dose[1]": -6.5})
    assert list(fit.effects()["contrast"]) == ["5 - 9", "1 - 9"]


def test_the_last_level_of_a_binomial_response_is_the_event():
    fit = kk.glm("y ~ 1", {"y": ["yes", "no", "no", "no"]}, "binomial", levels={"y": ["yes", "no"]})
    assert values(fit.coef) == pytest.approx([np.log(3)])


@pytest.mark.parametrize("by_option", [True, False])
def test_as_numeric_gives_ranks_also_in_plain_new_data(by_option, tmp_path):
    data = SIZES if by_option else SIZES | {"size": pd.Categorical(SIZES["size"], ORDER["size"])}
    fit = kk.lm("y ~ as.numeric(size)", data, levels=ORDER if by_option else None)
    fit.save(tmp_path / "model.json")
    assert kk.load(tmp_path / "model.json").predict({"size": ["L", "S"]}) == pytest.approx([7.75, 1.25])
    assert list(fit.effects()["contrast"]) == ["M - S", "L - S"]


@pytest.mark.parametrize(
    ("levels", "message"),
    [
        ({"size": ["S", "M"]}, 'the value "L", which is not among'),
        ({"size": ["S", "M", "L", "S"]}, "once"),
        ({"sise": ["S"]}, 'Did you mean "size"'),
        ({"size": "SML"}, "a list of the values"),
    ],
)
def test_bad_levels_are_refused(levels, message):
    with pytest.raises(kk.KaikiError, match=message):
        kk.lm("y ~ size", SIZES, levels=levels)
