"""The table of adjusted means."""

from collections.abc import Mapping, Sequence

import numpy as np

from kaiki.design.design import Design
from kaiki.errors import KaikiError
from kaiki.estimation.records import Columns, Regression
from kaiki.inference.absorbed_errors import at_the_average_group
from kaiki.inference.averaging import GridMargins, has_one_link
from kaiki.inference.balanced_grid import BalancedGrid, balanced_grid
from kaiki.inference.delta import check_size, degrees_of_freedom, unlinked
from kaiki.inference.distributions import checked_level, critical_value
from kaiki.inference.grid import chosen_columns, model_columns
from kaiki.inference.reasons import missing_estimates, why_no_estimate
from kaiki.inference.tables import label_columns
from kaiki.messages import Message
from kaiki.notes import Note, warn


def means(
    regression: Regression,
    term: str | Sequence[str],
    by: str | Sequence[str] | None,
    at: Mapping[str, object] | None,
    level: float,
) -> Columns:
    """A row for each value of the terms, within each of `by`, for each category.

    A model with one link is averaged on its scale. In any other the means themselves are averaged.
    """
    model, equation = regression.estimates, regression.estimates.equation
    terms, groups = terms_and_groups(model.design, term, by)
    checked_level(level)
    chosen = chosen_columns(model.design, at)
    margins = margins_of(balanced_grid(regression, chosen), terms, groups, chosen)
    likelihood, count = model.likelihood, len(model.likelihood.categories) or 1
    check_size(model, len(margins) * count)
    linked = margins.of_predictors(equation) if has_one_link(equation) else margins.of_means(equation)
    values, errors = linked.estimate(at_the_average_group(regression))
    if likelihood.is_bounded:
        low, high = likelihood.eta_range
        values = np.where((values < low) | (values > high), np.nan, values)
    critical = critical_value(level, degrees_of_freedom(model, linked.flat))
    fields = unlinked(likelihood.mean_link, values, np.where(np.isnan(values), np.nan, errors), critical)
    table: Columns = dict(zip(("estimate", "std_error", "conf_low", "conf_high"), fields, strict=True))
    names = margins.names(margins.named)
    missing = missing_estimates(
        model,
        Message("No mean"),
        table,
        lambda row: (names[row % len(names)], why_no_estimate(model, values[row])),
    )
    warn(Note("mean_undefined", message, warning=True) for message in missing)
    if likelihood.categories:
        table = {"category": [own for own in likelihood.categories for _ in names]} | table
    return label_columns(margins.labels(margins.named, np.tile(range(len(names)), count)), table) | table


def terms_and_groups(design: Design, term: object, by: object) -> tuple[list[str], list[str]]:
    """The columns that the two arguments name."""
    terms, groups = model_columns(design, term), model_columns(design, by)
    if not terms:
        raise KaikiError("Name one or more of the model's predictors: {columns}.", columns=list(design.kinds))
    if both := [column for column in terms if column in groups]:
        raise KaikiError("{names} cannot be both the term and in by=.", names=both)
    return terms, groups


def margins_of(
    grid: BalancedGrid, terms: list[str], groups: list[str], at: Mapping[str, object]
) -> GridMargins:
    """A nested factor brings along those that it lies in."""
    for column in (*terms, *groups):
        if column in grid.continuous and column not in at:
            raise KaikiError(
                "{name} is a number. Choose its values with at=, or write factor({name}) in the formula.",
                name=column,
            )
    outer = [own for own in dict.fromkeys([*groups, *grid.with_parents(groups)]) if own not in terms]
    inner = [own for own in dict.fromkeys([*terms, *grid.with_parents(terms)]) if own not in outer]
    return GridMargins(grid, inner, outer)
