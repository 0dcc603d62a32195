"""The columns that `kaiki predict` adds. Whatever the model, a row of the input stays one row."""

import numpy as np
import polars as pl

from kaiki.data.table import Array, label_text
from kaiki.estimation.records import Estimates
from kaiki.inference import prediction
from kaiki.inference.new_rows import NewRows
from kaiki.likelihoods.likelihood import Likelihood

_LIMITS = ("std_error", "conf_low", "conf_high")


def on_scale(model: Estimates, rows: NewRows, scale: str) -> list[pl.Series]:
    """The predictions alone."""
    likelihood = model.likelihood
    # The class is taken from the probabilities here, so that its type is the same in every batch.
    by_category = bool(likelihood.categories) and scale != "link"
    values = prediction.predict(model.equation, rows, "response" if by_category else scale)
    if by_category:
        probabilities = [] if scale == "class" else _each("probability", _labels(likelihood), values)
        return [_likeliest(likelihood, values), *probabilities]
    if values.ndim == 1:
        return [_numbers("prediction", values)]
    return _each("link", _predictor_names(likelihood), values)


def with_interval(model: Estimates, rows: NewRows, kind: str, level: float) -> list[pl.Series]:
    """Each mean or probability, followed by its error and limits."""
    table, labels = prediction.predict_interval(model, rows, kind, level), _labels(model.likelihood)
    if not labels:
        return [_numbers("prediction", table["estimate"]), *(_numbers(name, table[name]) for name in _LIMITS)]
    wide = {name: table[name].reshape(-1, len(labels)) for name in ("estimate", *_LIMITS)}
    fields = [_each("probability" if name == "estimate" else name, labels, wide[name]) for name in wide]
    in_turn = (column for own in zip(*fields, strict=True) for column in own)
    return [_likeliest(model.likelihood, wide["estimate"]), *in_turn]


def _labels(likelihood: Likelihood) -> list[str]:
    return [label_text(category) for category in likelihood.categories]


def _predictor_names(likelihood: Likelihood) -> list[str]:
    """As in the coefficients' names. Of a two-part model, the part with no prefix is that of the counts."""
    if likelihood.intercept_name is not None:
        return [likelihood.intercept_name, *likelihood.extra]
    return [prefix or "count" for prefix in likelihood.prefixes]


def _likeliest(likelihood: Likelihood, probabilities: Array) -> pl.Series:
    places = pl.Series(np.where(np.isnan(probabilities[:, 0]), np.nan, probabilities.argmax(axis=1)))
    return _categories(likelihood).gather(places.fill_nan(None).cast(pl.UInt32))


def _categories(likelihood: Likelihood) -> pl.Series:
    """Whole numbers are written without a point, as a rating is."""
    values = likelihood.categories
    whole = all(isinstance(value, float) and value.is_integer() and abs(value) < 1e15 for value in values)
    return pl.Series("prediction", [int(value) for value in values] if whole else values, strict=False)


def _each(field: str, labels: list[str], values: Array) -> list[pl.Series]:
    return [_numbers(f"{field}_{label}", own) for label, own in zip(labels, values.T, strict=True)]


def _numbers(name: str, values: Array) -> pl.Series:
    return pl.Series(name, values, nan_to_null=True)
