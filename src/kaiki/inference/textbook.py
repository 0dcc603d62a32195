"""What a first course sets beside a fit: logit against probit."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from kaiki.data.sums import Extent, weighted_sum
from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.errors import KaikiError
from kaiki.estimation.estimate import estimate
from kaiki.estimation.records import Equation, Estimates, Regression
from kaiki.likelihoods.choose import choose_likelihood

_OTHER_LINK = {"logit": "probit", "probit": "logit"}


class LogitAndProbit(NamedTuple):
    """The same model under both links, and the largest `gap` between their probabilities for a row."""

    logit: Estimates
    probit: Estimates
    #: The least, the mean and the greatest fitted probability, by [which, link].
    probabilities: Array
    gap: float


def logit_and_probit(regression: Regression) -> LogitAndProbit | None:
    """It takes another fit. None unless the model is under one of the two, and has finite estimates."""
    model, rows = regression.estimates, regression.rows
    link = model.likelihood.link.name
    if not model.likelihood.models_events or link not in _OTHER_LINK or model.equation.limits:
        return None
    try:
        likelihood = choose_likelihood(model.likelihood.name, _OTHER_LINK[link])
        other = estimate(replace(model.spec, likelihood=likelihood), rows).estimates
    except KaikiError:
        return None  # a user's own family, or a method that only one of the links has
    logit, probit = (model, other) if link == "logit" else (other, model)
    extent, totals, gaps = rows.sum(partial(_probabilities, logit.equation, probit.equation))
    summary = np.array([extent.low, totals / rows.totals.weight, extent.high])
    return LogitAndProbit(logit, probit, summary, float(gaps.high))


def _probabilities(logit: Equation, probit: Equation, frame: Frame) -> tuple[Extent, Array, Extent]:
    means = np.array([logit.mean(frame), probit.mean(frame)])
    totals = np.array([weighted_sum(own, frame.weight) for own in means])
    return Extent.of(means), totals, Extent.of(np.abs(means[0] - means[1]))
