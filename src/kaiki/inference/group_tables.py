"""The tables of a model with groups: the variances between them, and each one's effect."""

from typing import NamedTuple

import numpy as np

from kaiki.data.table import Array
from kaiki.design.design import Design
from kaiki.design.frames import Frame
from kaiki.errors import KaikiError
from kaiki.estimation.records import Columns, Estimates
from kaiki.inference.distributions import critical_value

RESIDUAL = "Residual"


class RandomEffect(NamedTuple):
    """An effect's standard deviation between groups, and its correlations with its term's earlier ones."""

    group: str
    term: str
    std_dev: float
    correlations: dict[str, float]


def random_effects(model: Estimates) -> list[RandomEffect]:
    """In the formula's order. Any other model has none."""
    if not (model.groups and model.is_mixed):
        return []
    found = []
    pairs = zip(model.design.groupings, model.groups.covariances, strict=True)
    for grouping, covariance in sorted(pairs, key=lambda pair: pair[0].place):
        deviations, start = np.sqrt(covariance.diagonal()), 0
        correlations = _correlations(covariance)
        for term in grouping.terms:
            for place, name in enumerate(term.names, start):
                earlier = {grouping.effects[k]: float(correlations[place, k]) for k in range(start, place)}
                found.append(RandomEffect(grouping.label, name, float(deviations[place]), earlier))
            start += term.width
    return found


def usual_range(effect: RandomEffect, mean: float) -> tuple[float, float]:
    """Where 95% of normal effects lie."""
    margin = float(critical_value(0.95, np.inf)) * effect.std_dev
    return mean - margin, mean + margin


def variances(model: Estimates) -> Columns:
    """A row for each random effect, and one for the residual if there is one.

    An effect's correlations with the earlier ones of its term are in the columns named after those.
    """
    if not model.is_mixed:
        raise KaikiError("variances() needs a model with random effects, such as y ~ x + (1 | g).")
    rows: list[dict[str, object]] = [
        {"group": group, "term": term, "std_dev": std_dev} | {f"corr_{name}": r for name, r in others.items()}
        for group, term, std_dev, others in random_effects(model)
    ]
    if model.likelihood.has_dispersion:
        rows.append({"group": RESIDUAL, "term": "", "std_dev": model.sigma})
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name, np.nan) for row in rows] for name in names}


def intraclass_correlations(model: Estimates) -> dict[str, float]:
    """Each grouping's share of the variance, where every random effect is an intercept; else none."""
    groupings = model.design.groupings
    if not (model.groups and model.is_mixed) or any(term.terms for own in groupings for term in own.terms):
        return {}
    between = {
        own.label: float(matrix[0, 0])
        for own, matrix in zip(groupings, model.groups.covariances, strict=True)
    }
    total = sum(between.values()) + model.groups.row_variance
    return {own.label: between[own.label] / total for own in model.design.written_groupings if total > 0}


def group_effects(model: Estimates) -> Columns:
    """A row for each effect of each group."""
    if not (effects := model.equation.effects):
        raise KaikiError("group_effects() needs a model with groups, such as y ~ x | g or y ~ x + (1 | g).")
    layout, values = effects.layout, reported_effects(model)
    parts = zip(
        layout.groupings, layout.parts(values), layout.parts(model.lazy["effect_errors"]), strict=True
    )
    table: dict[str, list[object]] = {"group": [], "level": [], "term": []}
    numbers = []
    for grouping, estimates, errors in sorted(parts, key=lambda part: part[0].place):
        table["group"] += [grouping.label] * estimates.size
        table["level"] += grouping.names * len(estimates)
        table["term"] += [name for name in grouping.effects for _ in range(len(grouping))]
        numbers.append([estimates.ravel(), errors.ravel()])
    return table | dict(zip(("estimate", "std_error"), np.hstack(numbers), strict=True))


def reported_effects(model: Estimates) -> Array:
    """Absorbed effects are those of dummies.

    The first factor's hold the intercept, and each other's are differences from its first level.
    """
    assert model.equation.effects
    layout, values = model.equation.effects.layout, model.equation.effects.values
    if not model.design.absorbs:
        return values
    baselines, signs = layout.baselines()
    intercept = model.equation.uncentred(model.equation.centred)[0]
    return np.asarray(values + (signs * values[baselines]).sum(axis=0) + intercept * layout.is_first)


def slope_columns(design: Design) -> list[str]:
    """The data's columns whose slopes differ from group to group."""
    terms = (term for grouping in design.groupings for own in grouping.terms for term in own.terms)
    return [name for term in terms for place in term.variables for name in design.variables[place].columns]


def variances_of_new_groups(model: Estimates, frame: Frame) -> Array:
    """z′Gz in each row, over the groupings in which its group is not known."""
    assert model.groups
    total, codes = np.zeros(len(frame)), frame.groups or [np.array(-1)] * len(model.groups.covariances)
    for own, columns, covariance in zip(
        codes, model.groups.layout.columns(frame), model.groups.covariances, strict=True
    ):
        z = np.array([np.ones(len(frame)) if column is None else column for column in columns])
        total += (covariance @ z * z).sum(axis=0) * (own < 0)
    return total


def _correlations(covariance: Array) -> Array:
    """Within rounding error of ±1 they are that."""
    with np.errstate(all="ignore"):
        deviations = np.sqrt(covariance.diagonal())
        correlations = covariance / deviations / deviations[:, None]
    return np.where(np.abs(correlations) > 1 - 1e-12, np.sign(correlations), correlations)
