"""The tables of a model with groups: the variances between them, and each one's effect."""

import numpy as np

from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.errors import KaikiError
from kaiki.estimation.records import Columns, Estimates

RESIDUAL = "Residual"


def variances(model: Estimates) -> Columns:
    """A row for each random effect, and one for the residual if there is one.

    An effect's correlations with the earlier ones of its term are in the columns named after those.
    """
    if not (model.groups and model.is_mixed):
        raise KaikiError("variances() needs a model with random effects, such as y ~ x + (1 | g).")
    rows: list[dict[str, object]] = []
    pairs = zip(model.design.groupings, model.groups.covariances, strict=True)
    for grouping, covariance in sorted(pairs, key=lambda pair: pair[0].place):
        deviations, start = np.sqrt(covariance.diagonal()), 0
        correlations = _correlations(covariance)
        for term in grouping.terms:
            for place, name in enumerate(term.names, start):
                earlier = {f"corr_{grouping.effects[k]}": correlations[place, k] for k in range(start, place)}
                rows.append({"group": grouping.label, "term": name, "std_dev": deviations[place], **earlier})
            start += term.width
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
    """A row for each effect of each group.

    Absorbed effects are those of dummies: the first factor's hold the intercept, and each other's are
    differences from its first level.
    """
    if not (effects := model.equation.effects):
        raise KaikiError("group_effects() needs a model with groups, such as y ~ x | g or y ~ x + (1 | g).")
    layout, values = effects.layout, effects.values
    if model.design.absorbs:
        baselines, signs = layout.baselines()
        intercept = model.equation.uncentred(model.equation.centred)[0]
        values = values + (signs * values[baselines]).sum(axis=0) + intercept * layout.is_first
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
