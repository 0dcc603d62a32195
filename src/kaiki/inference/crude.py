"""Each variable without the others: its crude estimates, and the counts at each of its levels."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from kaiki.data.table import Array
from kaiki.design.design import Design, Term
from kaiki.design.frames import Frame
from kaiki.design.rows import Rows
from kaiki.estimation.estimate import estimate
from kaiki.estimation.records import Columns, Estimates, Regression
from kaiki.inference.group_tables import slope_columns
from kaiki.inference.reasons import require_tests
from kaiki.likelihoods.links import Scale


class CrudeEstimates(NamedTuple):
    """The crude models, and their numbers in the places of the adjusted model's parameters.

    Intercepts and thresholds are NaN, since each crude model has its own.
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
    """Fit each variable with an intercept, on the same rows and groups, in each formula that has it.

    `tabulate` gives a fit's coefficients.
    """
    model, terms = regression.estimates, regression.estimates.equation.terms
    require_tests(model)
    models, coefficients = [], dict[str, Array]()
    for own_columns, group in _groups(model):
        rows = _with_slopes_of(regression.rows, own_columns)
        crude = estimate(model.spec.without(set(range(len(terms))) - set(group)), rows)
        models.append(crude.estimates)
        columns = np.concatenate([terms[place].columns for place in group])
        own = np.concatenate([term.columns for term in crude.estimates.equation.terms])
        for field, values in by_parameter(crude.estimates, tabulate(crude)).items():
            coefficients.setdefault(field, np.full(len(model.names), np.nan))[columns] = values[own]
    return CrudeEstimates(models, coefficients)


def by_parameter(model: Estimates, table: Columns) -> Columns:
    """The numbers of a table of coefficients, in the order of the parameters."""
    placed = {field: np.full(len(model.names), np.nan) for field in table if field != "term"}
    for field, values in placed.items():
        values[model.equation.listed] = table[field]
    return placed


def count_by_level(regression: Regression) -> LevelCounts:
    """In one pass. Events are counted where the response is made of them, and one formula describes them."""
    model, likelihood = regression.estimates, regression.estimates.likelihood
    has_counts = likelihood.models_counts and not likelihood.side_formulas
    has_events = has_counts or likelihood.models_events
    has_exposure = has_counts and bool(model.design.offsets) and likelihood.link.scale is Scale.LOG_MEAN
    alone = {own.term.variables[0] for own in model.equation.terms if len(own.term.variables) == 1}
    counts = regression.rows.sum(partial(_count, model.design, sorted(alone), has_events, has_exposure))
    return LevelCounts(counts, has_events, has_exposure)


def _count(
    design: Design, places: list[int], has_events: bool, has_exposure: bool, frame: Frame
) -> dict[int, Array]:
    weight = frame.weight if has_events else frame.frequency
    weight = np.ones(len(frame)) if weight is None else weight
    size = weight * np.exp(frame.offset) if has_exposure and frame.offset is not None else weight
    summed, counts = [weight * frame.y, size] if has_events else [size], {}
    for place in places:
        levels, values = design.variables[place].levels, frame.values[place]
        codes = values if levels else np.where(values[0] == 0, 0, np.where(values[0] == 1, 1, 2))
        counts[place] = np.array([np.bincount(codes, v, len(levels) if levels else 3) for v in summed])
    return counts


def _with_slopes_of(rows: Rows, columns: set[str]) -> Rows:
    """The rows without the random slopes of other columns, which would adjust for those."""
    design, groupings = rows.recipe.design, []
    if columns.issuperset(slope_columns(design)):
        return rows

    def is_kept(term: Term) -> bool:
        return all(columns.issuperset(design.variables[place].columns) for place in term.variables)

    for grouping in design.groupings:
        narrowed = (replace(own, terms=tuple(filter(is_kept, own.terms))) for own in grouping.terms)
        terms = tuple(own for own in narrowed if own.width)
        groupings += [replace(grouping, terms=terms)] if terms else []
    groupings.sort(key=lambda own: -len(own) * len(own.effects))
    recipe = replace(rows.recipe, design=replace(design, groupings=tuple(groupings)))
    return type(rows)(rows.source, recipe, rows.totals, rows.clusters)


def _groups(model: Estimates) -> list[tuple[set[str], list[int]]]:
    """Terms that share a column of the data stay together, as a coefficient would else change its meaning."""
    groups: list[tuple[set[str], list[int]]] = []
    for place, own in enumerate(model.equation.terms):
        columns = {column for v in own.term.variables for column in model.design.variables[v].columns}
        joined = [group for group in groups if group[0] & columns]
        groups = [group for group in groups if not group[0] & columns]
        places = sorted([place, *(other for _, others in joined for other in others)])
        groups.append((columns.union(*(own for own, _ in joined)), places))
    return groups
