"""The event is the value that is not negated."""

import numpy as np
import pandas as pd
import pytest

import kaiki as kk

PAIRS = """購入/非購入 受診/未受診 受診済/未受診 発症あり/発症なし 購入した/購入しなかった
買う/買わない 合格/不合格 有効/無効 不眠あり/不眠なし ワクチン接種/ワクチン未接種 既婚/未婚 PCR陽性/PCR陰性
1.はい/2.いいえ 可/否 できる/できません Checked/Unchecked
smoker/non-smoker Smoker/Nonsmoker approved/not_approved Approved/NotApproved active/inactive agree/disagree
normal/abnormal fully_vaccinated/fully_unvaccinated disease/no_disease ever/never bought/didn't_buy"""


@pytest.mark.parametrize("pair", PAIRS.split())
@pytest.mark.parametrize("order", [1, -1])
def test_in_either_order(pair, order):
    event, other = pair.split("/")
    y = pd.Categorical([event] * 3 + [other] * 7, categories=[event, other][::order])
    assert kk.glm("y ~ 1", {"y": y}, "binomial").coef["(Intercept)"] == pytest.approx(np.log(3 / 7))


@pytest.mark.parametrize("pair", ["adult/infant", "south/north", "65歳以上/65歳未満", "多い/少ない", "b/ab"])
def test_without_a_negation_it_is_the_second_level(pair):
    first, second = pair.split("/")
    y = pd.Categorical([first] * 3 + [second] * 7, categories=[first, second])
    assert kk.glm("y ~ 1", {"y": y}, "binomial").coef["(Intercept)"] == pytest.approx(np.log(7 / 3))
