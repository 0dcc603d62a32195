import numpy as np
import pandas as pd
import pytest

import kaiki as kk


@pytest.mark.filterwarnings("ignore::kaiki.KaikiWarning")
@pytest.mark.parametrize("units", [20, 600])
@pytest.mark.parametrize("reference", [0, 2, 4])
def test_an_event_study_is_against_the_chosen_period(units, reference):
    y = np.random.default_rng(0).normal(size=(units, 5))
    unit, t = np.divmod(np.arange(y.size), 5)
    data = pd.DataFrame({"y": y.ravel(), "id": unit, "t": t, "treated": unit % 2})
    fit = kk.lm("y ~ treated:factor(t) | id + t", data, reference={"t": reference} if reference else None)
    gaps = y[1::2].mean(axis=0) - y[::2].mean(axis=0)
    expected = np.where(np.arange(5) == reference, np.nan, gaps - gaps[reference])
    np.testing.assert_allclose([fit.coef[f"treated:factor(t)[{k}]"] for k in range(5)], expected)
