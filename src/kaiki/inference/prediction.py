"""Predictions, their intervals and simulated responses for new rows."""

from typing import Any

import numpy as np

from kaiki.data.table import Array
from kaiki.design.block import Block
from kaiki.design.conform import conform
from kaiki.design.frames import Frame
from kaiki.design.response import trials_node
from kaiki.errors import KaikiError
from kaiki.families.pairing import Pairing
from kaiki.formula.evaluate import evaluate
from kaiki.formula.syntax import columns_in
from kaiki.formula.values import numbers
from kaiki.inference.distributions import critical_value
from kaiki.inference.new_rows import NewRows
from kaiki.inference.records import Columns, Equation, Estimates


def checked_seed(seed: Any) -> Any:
    """A seed that NumPy will take."""
    if not (
        seed is None
        or isinstance(seed, np.random.Generator)
        or (isinstance(seed, int | np.integer) and seed >= 0)
    ):
        raise KaikiError("The seed must be a whole number of 0 or more, not {value}.", value=seed)
    return seed


def optional_columns(model: Estimates) -> list[str]:
    """Columns that say how many trials or how much weight a new row has, if the data has them."""
    trials = model.design.response and trials_node(model.design.response)
    weights = model.setup.roles.weights
    return [*(columns_in(trials) if trials else ()), *([] if weights is None else [weights])]


def predict(equation: Equation, rows: NewRows, scale: str) -> Array:
    """μ or η for each row."""
    if scale not in ("response", "link"):
        raise KaikiError('scale= must be "response" or "link", not "{value}".', value=scale)
    inverse = equation.pairing.link.inverse
    return np.asarray(rows.map(equation, lambda _, __, eta: eta if scale == "link" else inverse(eta), 1)[0])


def predict_interval(model: Estimates, rows: NewRows, kind: str, level: float) -> Columns:
    """Limits for the mean, made on the link scale, or for a new observation."""
    if kind not in ("confidence", "prediction"):
        raise KaikiError('kind= must be "confidence" or "prediction", not "{value}".', value=kind)
    equation, covariance, weights, dispersion = (
        model.equation,
        model.covariance,
        model.setup.roles.weights,
        model.dispersion,
    )
    if covariance is None:
        raise KaikiError("A model made from coefficients has no covariance, so it gives no intervals.")
    if kind == "prediction" and equation.pairing.is_binomial:
        raise KaikiError(
            'A binomial model has no prediction interval. Use kind="confidence" for the probability.'
        )
    critical = critical_value(level, model.test_df)

    def task(frame: Frame, block: Block, eta: Array) -> Array:
        error = np.where(np.isinf(eta), np.nan, np.sqrt(covariance.of_rows(block)))
        mu, mean_error = equation.pairing.link.inverse(eta), np.abs(equation.mean_slope(eta)) * error
        if kind == "confidence":
            return np.array([mu, mean_error, *_mean_limits(equation.pairing, eta, critical * error)])
        spread = dispersion / _row_weights(frame, weights) if equation.pairing.family.has_dispersion else 1.0
        variance = spread * equation.pairing.family.variance(mu) + mean_error**2
        return np.array(
            [mu, np.sqrt(variance), *_observation_limits(equation.pairing, mu, variance, critical)]
        )

    return dict(
        zip(("estimate", "std_error", "conf_low", "conf_high"), rows.map(equation, task, 4), strict=True)
    )


def simulate(model: Estimates, rows: NewRows, seed: int | np.random.Generator | None) -> Array:
    """A new response for each row: the successes for cbind(), else on the response's own scale."""
    equation, weights = model.equation, model.setup.roles.weights
    family, design = equation.pairing.family, equation.design
    trials = design.response and trials_node(design.response)
    if family.has_dispersion and not model.dispersion >= 0:
        raise KaikiError(
            "To simulate, the {family} family needs a dispersion. Give dispersion=.", family=family.name
        )
    if trials and not set(columns_in(trials)) <= set(rows.names):
        raise KaikiError(
            "To simulate counts of successes, the data needs {columns}.", columns=columns_in(trials)
        )

    def task(frame: Frame, _: Block, eta: Array) -> Array:
        sizes = (
            numbers(evaluate(trials, frame.table.columns, design.learned))
            if trials
            else _row_weights(frame, weights)
        )
        return np.array([equation.pairing.link.inverse(eta), sizes * np.ones(len(eta))])

    mu, sizes = rows.map(equation, task, 2)
    known = np.flatnonzero(~np.isnan(mu) & (sizes > 0))
    low, high = family.mean_range
    if (outside := (mu[known] < low) | (mu[known] > high) | np.isinf(mu[known])).any():
        row = int(known[outside.argmax()])
        raise KaikiError(
            "The mean is {value} in {row}, which the {family} family cannot have.",
            value=mu[row],
            row=rows.source.origin.locator(row),
            family=family.name,
        )
    mu, sizes, drawn = mu[known], sizes[known], np.where(sizes == 0, 0.0 if trials else np.nan, np.nan)
    whole = np.where(sizes == np.rint(sizes), sizes, 1.0)
    values = family.draw(np.random.default_rng(checked_seed(seed)), mu, model.dispersion / sizes, whole)
    drawn[known] = np.rint(values * whole) if trials else values
    return drawn


def _row_weights(frame: Frame, column: str | None) -> Array | float:
    """A new row's weight is 1 unless the data has the column that the model was weighted by."""
    if column is None or column not in frame.table.columns:
        return 1.0
    weights: Array = numbers(conform(frame.table, column, "number"))
    return np.where(weights >= 0, weights, np.nan)


def _mean_limits(pairing: Pairing, eta: Array, margin: Array) -> tuple[Array, Array]:
    """g⁻¹(η ± margin), stopping where the inverse link stops being monotone."""
    low, high = (np.clip(eta + sign * margin, *pairing.link.domain) for sign in (-1, 1))
    if pairing.link.name == "inverse":
        low, high = (
            np.where(eta > 0, np.maximum(low, 0.0), low),
            np.where(eta < 0, np.minimum(high, -1e-320), high),
        )
    first, second = pairing.link.inverse(low), pairing.link.inverse(high)
    return np.minimum(first, second), np.maximum(first, second)


def _observation_limits(pairing: Pairing, mu: Array, variance: Array, critical: float) -> tuple[Array, Array]:
    """Quantiles of the family's own shape, widened to the variance of a new response less its
    estimated mean.
    """
    from scipy.special import ndtr

    family, tail = pairing.family, float(ndtr(-critical))
    if family.name == "gaussian":
        return mu - critical * np.sqrt(variance), mu + critical * np.sqrt(variance)
    if family.discrete or family.name == "quasipoisson":
        return _count_quantile(tail, mu, variance), _count_quantile(1 - tail, mu, variance)
    dispersion = variance / family.variance(mu)
    return family.quantile(tail, mu, dispersion), family.quantile(1 - tail, mu, dispersion)


def _count_quantile(probability: float, mu: Array, variance: Array) -> Array:
    """The quantile of the negative binomial with this mean and variance, by bisection from a bracket.

    By Cantelli's inequality the p-quantile lies within μ - σ√((1 - p)/p) and μ + σ√(p/(1 - p)).
    """
    from scipy.special import betaincc

    excess = np.maximum(variance / mu - 1, 1e-9)
    size, chance, odds = mu / excess, excess / (1 + excess), np.sqrt(probability / (1 - probability))
    low, high = (
        np.maximum(np.floor(mu - np.sqrt(variance) / odds), 0) - 1,
        np.ceil(mu + np.sqrt(variance) * odds),
    )
    high = np.where((mu > 0) & (high < 2**52), high, np.nan)
    open_rows = np.flatnonzero(high - low > 1)
    while len(open_rows):
        middle = np.floor((low[open_rows] + high[open_rows]) / 2)
        enough = betaincc(middle + 1, size[open_rows], chance[open_rows]) >= probability
        high[open_rows[enough]], low[open_rows[~enough]] = middle[enough], middle[~enough]
        open_rows = open_rows[high[open_rows] - low[open_rows] > 1]
    return high
