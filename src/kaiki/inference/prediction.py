"""Predictions, their intervals and simulated responses for new rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from kaiki.data.table import Array
from kaiki.design.conform import conform
from kaiki.design.frames import Frame
from kaiki.design.response import trials_node
from kaiki.design.unseen import open_factors
from kaiki.errors import KaikiError
from kaiki.estimation.average_level import open_model
from kaiki.estimation.records import Columns, Equation, Estimates, Lazy, Regression
from kaiki.formula.evaluate import evaluate
from kaiki.formula.syntax import columns_in
from kaiki.formula.values import numbers
from kaiki.inference import new_groups
from kaiki.inference.delta import mean_intervals, row_critical_values, unlinked
from kaiki.inference.distributions import checked_level
from kaiki.inference.group_tables import variances_of_new_groups
from kaiki.inference.new_rows import NewRows
from kaiki.inference.reasons import require_tests
from kaiki.likelihoods.likelihood import FAR, Likelihood
from kaiki.linalg.predictors import Stack
from kaiki.messages import Message
from kaiki.notes import Note, warn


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
    weights = model.spec.roles.weights
    return [*(columns_in(trials) if trials else ()), *([] if weights is None else [weights])]


def predict(equation: Equation, rows: NewRows, scale: str) -> Array:
    """μ or η for each row, or a row of them where there are several; or the likeliest category."""
    equation, likelihood = rows.opened(equation), equation.likelihood
    if scale not in (scales := ["response", "link", *(["class"] if likelihood.categories else [])]):
        raise KaikiError('scale= must be one of {known}, not "{value}".', known=scales, value=scale)
    if scale != "link":
        width = len(likelihood.categories) or 1
        means = rows.map(equation, lambda _, __, etas: np.asarray(likelihood.predict(etas)), width)
        if scale == "class":
            return categories_at(likelihood, np.where(np.isnan(means[0]), np.nan, means.argmax(axis=0)))
        return _by_row(means)
    width = len(likelihood.linear_predictors([np.zeros(1)] * len(equation.predictors.spans)))
    etas = rows.map(equation, lambda _, __, etas: np.asarray(likelihood.linear_predictors(etas)), width)
    if equation.limits and likelihood.has_margins:
        etas = np.where(np.abs(etas) > FAR / 2, etas * np.inf, etas)
    return _by_row(etas)


def fitted(regression: Regression) -> Array:
    """`predict` for the fit's own input rows."""
    equation = regression.estimates.equation
    likelihood = equation.likelihood
    width = len(likelihood.categories) or 1
    return _by_row(
        regression.rows.per_row(lambda f: np.asarray(likelihood.predict(equation.etas(f)[1])), width)
    )


def categories_at(likelihood: Likelihood, places: Array) -> Array:
    """The categories in these places. Where the place is NaN, numbers get NaN and other values None."""
    is_text, lost = isinstance(likelihood.categories[0], str | bool), np.isnan(places)
    values = [*likelihood.categories, *([None if is_text else np.nan] if lost.any() else [])]
    return np.array(values, dtype=object if is_text else None)[np.where(lost, -1, places).astype(np.intp)]


def _by_row(values: Array) -> Array:
    return np.asarray(values[0] if len(values) == 1 else values.T)


def predict_interval(model: Estimates, rows: NewRows, kind: str, level: float) -> Columns:
    """Limits for the mean, made on the link scale, or for a new observation.

    With categories, each row of the data gives a row for each.
    """
    require_tests(model)
    if kind not in ("confidence", "prediction"):
        raise KaikiError('kind= must be "confidence" or "prediction", not "{value}".', value=kind)
    model = open_model(model, open_factors(model.design, rows.unseen))
    equation, covariance, likelihood = model.equation, model.covariance, model.likelihood
    if covariance is None:
        raise KaikiError("A model made from coefficients has no covariance, so it gives no intervals.")
    if kind == "prediction" and likelihood.models_events:
        raise KaikiError(
            'A binomial model has no prediction interval. Use kind="confidence" for the probability.'
        )
    checked_level(level)
    if model.groups and model.groups.absorbed_rank and model.clusters:
        raise KaikiError(
            "Under cluster=, absorbed effects have no standard errors, so a prediction has no interval. "
            "Use means(), whose errors allow for the differences between the groups."
        )
    known = model.groups and model.groups.row_variances
    if equation.effects and (not known or equation.design.is_open):
        raise KaikiError(
            "An interval within a known group needs the fit itself, "
            "with the model's own covariance and levels "
            "that it has seen. For a typical group, pass groups=False."
        )
    rowless = replace(model, lazy=Lazy({}), ranges=None)  # the task may be sent to another process

    weights, dispersion = model.spec.roles.weights, model.dispersion

    def task(frame: Frame, stack: Stack, etas: list[Any]) -> Array:
        critical = row_critical_values(rowless, level, stack, likelihood.linked_means(etas).slopes)
        if frame.groups:
            assert known
            errors = np.where(np.isinf(etas[0]), np.nan, np.sqrt(known(frame)))
            intervals = unlinked(likelihood.link, etas[0][None], errors[None], critical)
        else:
            intervals = mean_intervals(equation, covariance, critical, stack, etas)
        if kind == "confidence":
            return intervals
        intervals, critical = intervals[:, 0], np.squeeze(critical)
        distribution = likelihood.distribution(etas, dispersion / _row_weights(frame, weights), 1.0)
        variance = distribution.variance + intervals[1] ** 2
        if rowless.is_mixed:
            between = variances_of_new_groups(rowless, frame)
            variance += between if likelihood.is_least_squares else intervals[0] ** 2 * np.expm1(between)
        return np.array([intervals[0], np.sqrt(variance), *distribution.limits(critical, variance)])

    count = len(likelihood.categories) or 1
    values = rows.map(equation, task, 4 * count).reshape(4, count, -1)
    fields = values.transpose(0, 2, 1).reshape(4, -1)
    table: Columns = dict(zip(("estimate", "std_error", "conf_low", "conf_high"), fields, strict=True))
    if covariance.noise is not None and not equation.limits:
        _warn_of_lost_errors(table)
    if not likelihood.categories:
        return table
    size = values.shape[2]
    return {"row": np.arange(size).repeat(count), "category": list(likelihood.categories) * size} | table


def _warn_of_lost_errors(table: Columns) -> None:
    if count := int((np.isnan(table["std_error"]) & np.isfinite(table["estimate"])).sum()):
        message = Message(
            "There is no standard error for {count} of these predictions: the robust variance is zero but "
            "for rounding error, or negative under two-way clustering, "
            "as when a mean rests on one cluster or on rows that are fitted exactly.",
            count=count,
        )
        warn([Note("zero_variance", message, warning=True)])


def simulate(model: Estimates, rows: NewRows, seed: int | np.random.Generator | None) -> Array:
    """A new response for each row: the successes for cbind(), else on the response's own scale.

    A known group keeps its effect, and a new one draws a random effect.
    """
    equation, weights = rows.opened(model.equation), model.spec.roles.weights
    likelihood, design = model.likelihood, equation.design
    trials = design.response and trials_node(design.response)
    if likelihood.has_dispersion and not model.dispersion >= 0:
        raise KaikiError(
            "To simulate, the {family} family needs a dispersion. Give dispersion=.", family=likelihood.name
        )
    if trials and not set(columns_in(trials)) <= set(rows.names):
        raise KaikiError(
            "To simulate counts of successes, the data needs {columns}.", columns=columns_in(trials)
        )

    layout = equation.effects.layout if equation.effects and model.is_mixed else None

    def task(frame: Frame, _: Stack, etas: list[Any]) -> Array:
        sizes = (
            numbers(evaluate(trials, frame.table.columns, design.learned))
            if trials
            else _row_weights(frame, weights)
        )
        groups = new_groups.described(layout, design.learned, frame) if layout else []
        return np.array(np.broadcast_arrays(sizes, *etas, *groups))

    width, random = 1 + len(equation.predictors.spans), np.random.default_rng(checked_seed(seed))
    found = rows.map(equation, task, width + (new_groups.description_width(layout) if layout else 0))
    sizes, *etas = found[:width]
    if layout and model.groups:
        etas[0] = etas[0] + new_groups.drawn_offsets(model.groups.covariances, found[width:], random)
    known = np.flatnonzero(~np.isnan(etas[0]) & (sizes > 0))
    drawn = np.where(sizes == 0, 0.0 if trials else np.nan, np.nan)
    if not len(known):
        return categories_at(likelihood, drawn) if likelihood.categories else drawn
    etas = [eta[known] for eta in etas]
    mu = likelihood.predict(etas)[0]
    low, high = likelihood.mean_range
    if (outside := (mu < low) | (mu > high) | np.isinf(mu)).any():
        row = int(known[outside.argmax()])
        raise KaikiError(
            "The mean is {value} in {row}, which the {family} family cannot have.",
            value=mu[outside.argmax()],
            row=rows.source.origin.locator(row),
            family=likelihood.name,
        )
    sizes = sizes[known]
    whole = np.where(sizes == np.rint(sizes), sizes, 1.0)
    distribution = likelihood.distribution(etas, model.dispersion / sizes, whole)
    values = distribution.draw(random)
    drawn[known] = np.rint(values * whole) if trials else values
    return categories_at(likelihood, drawn) if likelihood.categories else drawn


def _row_weights(frame: Frame, column: str | None) -> Array | float:
    """A new row's weight is 1 unless the data has the column that the model was weighted by."""
    if column is None or column not in frame.table.columns:
        return 1.0
    weights: Array = numbers(conform(frame.table, column, "number"))
    return np.where(weights >= 0, weights, np.nan)
