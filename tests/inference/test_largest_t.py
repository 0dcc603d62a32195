"""Tukey's and Dunnett's distributions, against SciPy's and against their limits."""

import numpy as np
import pytest
from scipy import integrate, stats

from kaiki.inference.largest_t import of_correlated, of_pairs
from kaiki.inference.tables import wald_columns


def tail(largest, statistics, df):
    return largest.tail(np.array(statistics, float), np.broadcast_to(df, len(statistics)))


@pytest.mark.parametrize("df", [0.5, 1, 3.7, 40, 1e6, np.inf])
def test_two_means_are_a_t_test_far_into_the_tail(df):
    statistics = [0, 0.01, 2, 8, 30]
    assert tail(of_pairs(2), statistics, df) == pytest.approx(2 * stats.t.sf(statistics, df), rel=1e-7, abs=0)


@pytest.mark.parametrize("means", [3, 12, 200])
def test_the_studentized_range_with_a_df_for_each(means):
    statistics, df = np.array([9, 4, 1.5, 3.5]), np.array([1, 2.5, 11, 300])
    expected = stats.studentized_range.sf(statistics * 2**0.5, means, df)
    assert tail(of_pairs(means), statistics, df) == pytest.approx(expected, rel=1e-6)
    critical = of_pairs(means).critical_values(0.99, df)
    assert stats.studentized_range.sf(critical * 2**0.5, means, df) == pytest.approx(0.01, rel=1e-6)


def test_far_out_only_one_statistic_is_large():
    correlations = np.array([[1, 0.5, 0.1, 0], [0.5, 1, 0.3, 0.2], [0.1, 0.3, 1, -0.4], [0, 0.2, -0.4, 1]])
    for largest, count in ((of_pairs(5), 10), (of_correlated(correlations), 4)):
        assert tail(largest, [30], np.inf) == pytest.approx(count * 2 * stats.norm.sf(30), rel=1e-6, abs=0)


def test_dunnetts_table():
    """Two-sided at 5%, for equal groups: 2, 5 and 9 treatments on 5, 10 and 20 degrees of freedom."""
    for count, df, expected in ((2, 5, 3.03), (5, 10, 2.99), (9, 20, 2.95)):
        largest = of_correlated((np.eye(count) + 1) / 2)
        assert largest.critical_values(0.95, np.array([df])) == pytest.approx(expected, abs=0.005)


def test_correlations_of_no_product_form():
    """Two independent pairs, so that the answer is a product of single integrals."""

    def inside(w, r):
        def slice_at(z):
            return stats.norm.pdf(z) * np.diff(stats.norm.cdf([-w, w], r * z, np.sqrt(1 - r * r)))[0]

        return integrate.quad(slice_at, -w, w)[0]

    correlations = np.array([[1, 0.8, 0, 0], [0.8, 1, 0, 0], [0, 0, 1, -0.6], [0, 0, -0.6, 1]])
    expected = [1 - inside(w, 0.8) * inside(w, -0.6) for w in (1, 2.5, 4)]
    assert tail(of_correlated(correlations), [1, 2.5, 4], np.inf) == pytest.approx(expected, rel=3e-3)
    assert tail(of_correlated(np.ones((3, 3))), [2], 7) == pytest.approx(2 * stats.t.sf(2, 7), rel=5e-3)


def test_wald_columns_take_a_df_for_each():
    df = np.array([1.5, 9, np.inf])
    table = wald_columns(np.full(3, 2.0), np.ones(3), df, 0.9)
    assert table["p_value"] == pytest.approx(2 * stats.t.sf(2, df))
    assert table["conf_high"] == pytest.approx(2 + stats.t.ppf(0.95, df))
