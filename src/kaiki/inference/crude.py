"""Each variable without the others: its crude estimates, and the counts at each of its levels."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from kaiki.data.table import Array
from kaiki.design.design import Design
from kaiki.design.frames import Frame
from kaiki.estimation.estimate import estimate
from kaiki.estimation.records import Columns, Estimates, Regression
from kaiki.likelihoods.links import Scale


class CrudeEstimates(NamedTuple):
    """The crude models, and their numbers in the rows of the adjusted model's coefficients.

    The intercept's row is NaN, since each crude model has its own.
    """

    models: list[Estimates]
    coefficients: Columns


class LevelCounts(NamedTuple):
    """For each variable that is a term alone, by its place: the events if any, then the rows or exposure.

    Each has a column for each level. A number's levels are 0, 1 and anything else.
    """

    by_variable: dict[int, Array]
    has_events: bool
    has_exposure: bool


def crude_estimates(regression: Regression, tabulate: Callable[[Regression], Columns]) -> CrudeEstimates:
    """Fit each variable with an intercept, on the same rows. `tabulate` gives a fit's coefficients."""
    model, design = regression.estimates, regression.estimates.design
    models, coefficients = [], dict[str, Array]()
    for group in _groups(design):
        crude = estimate(model.spec.without(set(range(len(design.terms))) - set(group)), regression.rows)
        models.append(crude.estimates)
        columns = [column for place in group for column in design.spans[place]]
        for field, values in tabulate(crude).items():
            if field != "term":
                coefficients.setdefault(field, np.full(design.width, np.nan))[columns] = values[1:]
    return CrudeEstimates(models, coefficients)


def count_by_level(regression: Regression) -> LevelCounts:
    """In one pass. Events are counted where the response is made of them."""
    likelihood, design = regression.estimates.likelihood, regression.estimates.design
    has_events = likelihood.models_counts or likelihood.models_events
    has_exposure = (
        likelihood.models_counts and bool(design.offsets) and likelihood.link.scale is Scale.LOG_MEAN
    )
    counts = regression.rows.sum(partial(_count, design, has_events, has_exposure))
    return LevelCounts(counts, has_events, has_exposure)


def _count(design: Design, has_events: bool, has_exposure: bool, frame: Frame) -> dict[int, Array]:
    weight = frame.weight if has_events else frame.frequency
    weight = np.ones(len(frame)) if weight is None else weight
    size = weight * np.exp(frame.offset) if has_exposure and frame.offset is not None else weight
    summed, counts = [weight * frame.y, size] if has_events else [size], {}
    for place in (term.variables[0] for term in design.terms if len(term.variables) == 1):
        levels, values = design.variables[place].levels, frame.values[place]
        codes = values if levels else np.where(values[0] == 0, 0, np.where(values[0] == 1, 1, 2))
        counts[place] = np.array([np.bincount(codes, v, len(levels) if levels else 3) for v in summed])
    return counts


def _groups(design: Design) -> list[list[int]]:
    """Terms that share a column of the data stay together, as a coefficient would else change its meaning."""
    groups: list[tuple[set[str], list[int]]] = []
    for place, term in enumerate(design.terms):
        columns = {column for variable in term.variables for column in design.variables[variable].columns}
        joined = [group for group in groups if group[0] & columns]
        groups = [group for group in groups if not group[0] & columns]
        places = sorted([place, *(other for _, others in joined for other in others)])
        groups.append((columns.union(*(own for own, _ in joined)), places))
    return [places for _, places in groups]
