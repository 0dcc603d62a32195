"""The table of average marginal effects."""

from collections.abc import Mapping, Sequence

import numpy as np

from kaiki.errors import KaikiError
from kaiki.estimation.records import Columns, Estimates, Regression
from kaiki.formula.names import ColumnNames
from kaiki.formula.syntax import columns_in
from kaiki.inference.delta import check_size
from kaiki.inference.estimands import Effect, Estimand
from kaiki.inference.grid import CategoricalFocal, Focal, focals_of, model_columns, points_of, shown_values
from kaiki.inference.groups import grouping
from kaiki.inference.reasons import missing_estimates, why_no_estimate
from kaiki.inference.tables import exponentiated, label_columns, wald_columns
from kaiki.messages import Message
from kaiki.notes import Note, warn

MAX_LEVELS = 200
MAX_NAMED_LEVELS = 3000


def effects(
    regression: Regression,
    at: Mapping[str, object] | None,
    by: str | Sequence[str] | None,
    terms: Sequence[str] | None,
    ratio: bool,
    level: float,
) -> Columns:
    """A row for each slope or difference, averaged within each group of `by`, at each combination of `at`.

    With `ratio`, each row is instead a ratio of average predictions: against the baseline, or for
    one more unit.
    """
    model, design = regression.estimates, regression.estimates.design
    used = sorted({place for own in model.equation.designs for term in own.terms for place in term.variables})
    columns = columns_in(*(design.variables[place].node for place in used))
    if terms is not None:
        columns = [
            ColumnNames(columns).require(name) for name in ([terms] if isinstance(terms, str) else terms)
        ]
    focals = _within_limit(focals_of(regression.rows, columns) if columns else [], asked=terms is not None)
    grid, groups = points_of(design, at or {}), grouping(regression.rows, model_columns(design, by))
    absorbed = sum(map(len, design.groupings)) * Estimand(focals, {}, ratio).rests_on_absorbed(model.equation)
    if by or absorbed:
        sums = sum(len(focal.names) if isinstance(focal, CategoricalFocal) else 2 for focal in focals)
        check_size(model, sums * len(groups) * (len(model.likelihood.categories) or 1), absorbed)
    found = [
        (effect, point)
        for point in grid
        for effect in Estimand(focals, point, ratio, groups).estimate(regression)
    ]
    own, points = [effect for effect, _ in found], [point for _, point in found]
    estimates, errors, df = np.array([(e.estimate, e.error, e.df) for e in own]).reshape(-1, 3).T
    categories = model.likelihood.categories
    table = {
        "term": [effect.focal.column for effect in own],
        "contrast": [_contrast_name(effect, ratio) for effect in own],
        **({"category": [categories[effect.mean] for effect in own]} if categories else {}),
        **wald_columns(estimates, errors, df, level),
    }
    missing = missing_estimates(
        model,
        Message("No effect"),
        table,
        lambda place: (own[place].focal.column, _reason(model, own[place])),
    )
    warn(Note("effect_undefined", message, warning=True) for message in missing)
    within = {name: [values[effect.group] for effect in own] for name, values in groups.labels.items()}
    table = label_columns(within, table) | (exponentiated(table) if ratio else table)
    return table | label_columns(
        {name: [shown_values(p[name])[0] for p in points] for name in grid[0]}, table
    )


def _within_limit(focals: list[Focal], asked: bool) -> list[Focal]:
    """Each level costs a pass over the rows, so a very large factor is left out unless it is named."""
    limit = MAX_NAMED_LEVELS if asked else MAX_LEVELS
    large = [
        focal.column for focal in focals if isinstance(focal, CategoricalFocal) and len(focal.names) > limit
    ]
    if large and asked:
        raise KaikiError(
            "{names} {names:has|have} over {limit} levels, too many for effects. Use predict().",
            names=large,
            limit=limit,
        )
    if large:
        message = Message(
            "The effects of {names} were left out, having over {limit} levels. "
            "Name {names:it|each} in terms= to get them.",
            names=large,
            limit=MAX_LEVELS,
        )
        warn([Note("effects_left_out", message, warning=True)])
    return [focal for focal in focals if focal.column not in large]


def _contrast_name(effect: Effect, ratio: bool) -> str:
    if effect.level is None:
        return "slope"
    names = effect.focal.names if isinstance(effect.focal, CategoricalFocal) else ["x", "(x + 1)"]
    return f"{names[effect.level]} {'/' if ratio else '-'} {names[0]}"


def _reason(model: Estimates, effect: Effect) -> Message:
    if effect.level is None and np.isnan(effect.estimate) and not model.equation.undetermined:
        return Message("the formula has no finite slope in some row, as sqrt(x) has none at 0")
    return why_no_estimate(model, effect.estimate)
