"""The means, spreads, counts and correlations of a model's variables, on the rows that it was fitted on."""

from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from kaiki.data.sums import Extent
from kaiki.data.table import Array, label_text
from kaiki.design.design import Design
from kaiki.design.frames import Frame
from kaiki.estimation.records import Estimates, Regression
from kaiki.formula.values import numbers

MOST_VARIABLES = 20


class Measured(NamedTuple):
    """A numeric variable. The mean of a date is no amount."""

    name: str
    mean: float
    sd: float
    low: float
    high: float
    is_date: bool


class Counted(NamedTuple):
    """A categorical variable, with the observations at each level."""

    name: str
    levels: list[str]
    counts: Array


class FittedVariables(NamedTuple):
    """The response comes first. `correlated` names the numbers, and the factors of two levels as 0 or 1."""

    variables: list[Measured | Counted]
    correlated: list[str]
    correlations: Array
    is_weighted: bool
    left_out: int


class _Whereabouts(NamedTuple):
    """Where a frame has a variable: at its `place`, in a column of the data, or else as the response."""

    name: str
    place: int | None = None
    column: str | None = None
    levels: list[str] | None = None
    is_date: bool = False

    @property
    def is_number(self) -> bool:
        return self.levels is None or len(self.levels) == 2

    def values(self, frame: Frame) -> Array:
        if self.column is not None:
            return np.asarray(numbers(frame.table.columns[self.column]))
        if self.place is None:
            return frame.y
        return np.asarray(frame.values[self.place] if self.levels else frame.values[self.place][0])


@dataclass(frozen=True)
class CoMoments:
    """Σ w, the means m and S = Σ w (z - m)(z - m)′. Parts merge by S = S₁ + S₂ + d d′ w₁w₂/w, d = m₂ - m₁."""

    weight: float
    means: Array
    products: Array

    @classmethod
    def of(cls, values: Array, weights: Array) -> "CoMoments":
        weight = float(weights.sum())
        means = values @ weights / weight
        deviations = values - means[:, None]
        return cls(weight, means, (deviations * weights) @ deviations.T)

    def __add__(self, other: "CoMoments") -> "CoMoments":
        weight, gap = self.weight + other.weight, other.means - self.means
        between = np.outer(gap, gap) * (self.weight * other.weight / weight)
        means = self.means + gap * (other.weight / weight)
        return CoMoments(weight, means, self.products + other.products + between)


def fitted_variables(regression: Regression) -> FittedVariables:
    """One pass. Moments are weighted as the rows are in the fit, so that r² is a simple regression's R²."""
    model = regression.estimates
    every = list({own.name: own for own in (_response(model), *_predictors(model.design))}.values())
    origins = list(islice(every, MOST_VARIABLES))
    moments, extent, counts, weighted = regression.rows.sum(partial(_sums, origins))
    numeric = [own for own in origins if own.is_number]
    squares = np.where(extent.high > extent.low, np.diag(moments.products), 0.0)
    with np.errstate(all="ignore"):
        spreads = np.sqrt(squares / (moments.weight * (1 - 1 / model.nobs)))
        scale = np.where(squares > 0, np.sqrt(squares), np.nan)
        correlations = np.clip(moments.products / np.outer(scale, scale), -1, 1)
    table = np.column_stack([moments.means, spreads, extent.low, extent.high]).tolist()
    measured = {
        own.name: Measured._make([own.name, *row, own.is_date])
        for own, row in zip(numeric, table, strict=True)
    }
    return FittedVariables(
        [
            Counted(own.name, own.levels, counts[own.name]) if own.levels else measured[own.name]
            for own in origins
        ],
        [f"{own.name}[{own.levels[1]}]" if own.levels else own.name for own in numeric],
        correlations,
        bool(weighted),
        len(every) - len(origins),
    )


def _response(model: Estimates) -> _Whereabouts:
    likelihood = model.likelihood
    levels = likelihood.categories if likelihood.models_categories else model.outcomes
    return _Whereabouts(model.design.response_label, levels=list(map(label_text, levels)) if levels else None)


def _predictors(design: Design) -> list[_Whereabouts]:
    """A spline or a polynomial is described by the column that it is made from."""
    found = []
    for place, own in enumerate(design.variables):
        if own.levels:
            found.append(_Whereabouts(own.label, place, levels=list(own.levels.names)))
        elif own.width == 1:
            found.append(_Whereabouts(own.label, place, is_date=design.kinds.get(own.label) == "date"))
        elif len(own.columns) == 1 and (kind := design.kinds[own.columns[0]]) in ("number", "date"):
            found.append(_Whereabouts(own.columns[0], column=own.columns[0], is_date=kind == "date"))
    return found


def _sums(origins: list[_Whereabouts], frame: Frame) -> tuple[Any, ...]:
    values = np.array([own.values(frame) for own in origins if own.is_number], float).reshape(-1, len(frame))
    counts = {
        own.name: np.bincount(own.values(frame).astype(np.intp), frame.frequency, len(own.levels))
        for own in origins
        if own.levels
    }
    weights = np.ones(len(frame)) if frame.weight is None else frame.weight
    return CoMoments.of(values, weights), Extent.of(values), counts, int(frame.prior is not None)
