"""The table of average marginal effects."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kaiki.data.table import Coded, Column, Days
from kaiki.errors import KaikiError
from kaiki.estimation.records import Columns, Estimates, Regression
from kaiki.formula.names import ColumnNames
from kaiki.formula.syntax import columns_in
from kaiki.formula.values import as_factor
from kaiki.inference.estimands import Effect, Estimand
from kaiki.inference.grid import CategoricalFocal, Focal, focals_of, points_of
from kaiki.inference.reasons import by_reason, why_no_variance
from kaiki.inference.tables import exponentiated, wald_columns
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
    """A row for each slope or difference, averaged over the fit's rows, at each combination of `at`.

    With `ratio`, each row is instead a ratio of average predictions: against the baseline, or for
    one more unit.
    """
    model, design = regression.estimates, regression.estimates.design
    used = sorted({place for own in model.equation.terms for place in own.term.variables})
    columns = columns_in(*(design.variables[place].node for place in used))
    if terms is not None:
        columns = [
            ColumnNames(columns).require(name) for name in ([terms] if isinstance(terms, str) else terms)
        ]
    focals = _within_limit(focals_of(regression.rows, columns) if columns else [], asked=terms is not None)
    grid = points_of(design, at or {})
    found = [
        (e, point) for point in grid for e in Estimand(focals, point, ratio).estimate(model, regression.rows)
    ]
    own, points = [effect for effect, _ in found], [point for _, point in found]
    estimates, errors = np.array([(effect.estimate, effect.error) for effect in own]).reshape(-1, 2).T
    categories = model.likelihood.categories
    table = {
        "term": [effect.focal.column for effect in own],
        "contrast": [_contrast_name(effect, ratio) for effect in own],
        **({"category": [categories[effect.mean] for effect in own]} if categories else {}),
        **wald_columns(estimates, errors, model.test_df, level),
    }
    for lead, lost in (
        (Message("No effect"), np.isnan(estimates)),
        (Message("No standard error"), np.isnan(errors) & ~np.isnan(estimates)),
    ):
        reasons = {own[place].focal.column: _reason(model, own[place]) for place in lost.nonzero()[0]}
        warn(Note("effect_undefined", message, warning=True) for message in by_reason(lead, reasons))
    chosen = {
        name if name not in table else f"at_{name}": [_shown(p[name]) for p in points] for name in grid[0]
    }
    return (exponentiated(table) if ratio else table) | chosen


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


def _shown(value: Column) -> Any:
    named = as_factor(value) if isinstance(value, Days) else value
    return (named.labels[named.codes] if isinstance(named, Coded) else named).tolist()[0]


def _contrast_name(effect: Effect, ratio: bool) -> str:
    if effect.level is None:
        return "slope"
    names = effect.focal.names if isinstance(effect.focal, CategoricalFocal) else ["x", "(x + 1)"]
    return f"{names[effect.level]} {'/' if ratio else '-'} {names[0]}"


def _reason(model: Estimates, effect: Effect) -> Message:
    if model.equation.limits:
        return Message("separation leaves a coefficient without a finite estimate")
    if effect.estimate == 0:
        return Message("the formula makes it 0 whatever the coefficients")
    if not np.isnan(effect.estimate):
        return why_no_variance(model)
    if model.equation.undetermined:
        return Message("it needs a coefficient that is aliased, or a combination of levels that no row has")
    if effect.level is None:
        return Message("the formula has no finite slope in some row, as sqrt(x) has none at 0")
    return Message("the model gives some row no valid mean there")
