"""Every likelihood's derivatives against differences, and what a family of one's own gets for nothing."""

import numpy as np
import pytest
from bernoulli import Bernoulli
from oracle import canonical_fit, survey, values
from scipy import stats

import kaiki as kk
from kaiki.likelihoods.choose import LIKELIHOODS, choose_likelihood
from kaiki.likelihoods.loss import Order


@pytest.mark.parametrize("link", [None, "log"])
@pytest.mark.parametrize(
    "name", [name for name in LIKELIHOODS if not choose_likelihood(name).models_categories]
)
def test_scores_and_information_are_the_derivatives_of_the_deviance(name, link):
    likelihood, step = choose_likelihood(name, link), 1e-6
    y = np.array([0.0, 0.25, 1, 1]) if likelihood.models_events else np.array([1.0, 2, 5, 40])
    etas = [likelihood.link.link(np.array([0.2, 0.4, 0.6, 0.9])), *[0.7] * len(likelihood.extra)]
    _, scores, information = likelihood.derivatives(y, etas, Order.OBSERVED)
    for k in range(len(etas)):
        low, high = (
            likelihood.derivatives(
                y, [eta + sign * step * (k == m) for m, eta in enumerate(etas)], Order.SCORE
            )
            for sign in (-1, 1)
        )
        assert scores[k] == pytest.approx((low.deviance - high.deviance) / (4 * step), rel=1e-5, abs=1e-7)
        for m in range(k, len(etas)):
            slope = (low.scores[m] - high.scores[m]) / (2 * step)
            assert information[k, m] == pytest.approx(slope, rel=1e-5, abs=1e-7)


@pytest.mark.parametrize("theta", [0.05, 3, 29.9, 30.1, 2000])
def test_the_negative_binomial_loss_is_its_likelihood(theta):
    y, mu = np.array([0.0, 1, 7, 300]), np.array([2.0, 0.3, 9, 250])
    loss = choose_likelihood("negbin").derivatives(y, [np.log(mu), np.log(theta)], Order.SCORE).deviance
    expected = 2 * (stats.poisson.logpmf(y, y) - stats.nbinom.logpmf(y, theta, theta / (theta + mu)))
    assert loss == pytest.approx(expected, rel=1e-8)


def test_a_bernoulli_family_of_one_s_own_gets_a_yes_no_response_odds_ratios_and_a_roc_curve():
    data = survey().assign(answer=lambda d: np.where(d.binary, "yes", "no"))
    fit = kk.glm("answer ~ x", data, Bernoulli())
    beta, errors = canonical_fit(np.c_[np.ones(300), data.x], data.binary, "binomial")
    np.testing.assert_allclose([values(fit.coef), values(fit.se)], [beta, errors], rtol=1e-7)
    assert "Odds ratio" in fit.summary()
    assert f'odds of answer = "yes" are multiplied by {np.exp(beta[1]):.2f}' in fit.explain()
    auc = stats.mannwhitneyu(data.x[data.binary == 1], data.x[data.binary == 0]).statistic / np.prod(
        np.bincount(data.binary)
    )
    assert f"AUC = {auc:.3f}" in [text.get_text() for text in fit.plot("roc").axes[0].texts]
    with pytest.raises(kk.KaikiError, match="no prediction interval"):
        fit.predict_interval(data, "prediction")
