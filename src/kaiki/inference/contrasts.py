"""The table of differences between adjusted means."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from kaiki.data.table import Array
from kaiki.errors import KaikiError
from kaiki.estimation.records import Columns, Estimates, Regression
from kaiki.inference.averaging import GridMargins, Linearized, has_one_link
from kaiki.inference.balanced_grid import BalancedGrid, balanced_grid, listed
from kaiki.inference.delta import check_size, correlations, degrees_of_freedom
from kaiki.inference.distributions import checked_level
from kaiki.inference.grid import chosen_columns
from kaiki.inference.interaction import interaction_p_value
from kaiki.inference.means import margins_of, terms_and_groups
from kaiki.inference.multiplicity import ADJUSTMENTS, ContrastFamily
from kaiki.inference.reasons import missing_estimates, why_no_estimate
from kaiki.inference.tables import exponentiated, label_columns, tested_columns
from kaiki.likelihoods.links import Scale
from kaiki.messages import Message
from kaiki.notes import Note, warn


def contrasts(
    regression: Regression,
    term: str | Sequence[str],
    by: str | Sequence[str] | None,
    at: Mapping[str, object] | None,
    reference: object,
    adjust: str | None,
    exponentiate: bool,
    level: float,
) -> Columns:
    """Later less earlier, or each less the `reference`. Each group of `by` is a family for `adjust`.

    With categories they are differences in each linear predictor, and else in the link of the mean.
    """
    model, equation = regression.estimates, regression.estimates.equation
    terms, groups = terms_and_groups(model.design, term, by)
    _check_options(model, adjust, exponentiate, level)
    chosen = chosen_columns(model.design, at)
    references = {} if reference is None else _references(terms, reference)
    grid = _grid_with(regression, chosen, references)
    margins = margins_of(grid, terms, groups, chosen)
    members, groups = margins.members, margins.groups
    if adjust is None:
        adjust = "none" if grid.continuous.issuperset(terms) else "dunnett" if references else "tukey"
    places = {column: grid.place_of(column, value) for column, value in references.items()}
    families = np.unique(grid.keys(margins.cells, groups), return_inverse=True)[1]
    by_predictor = has_one_link(equation) or bool(model.likelihood.categories)
    count = len(model.likelihood.formulas) if by_predictor else 1
    check_size(model, len(margins) * count)
    if places or adjust == "dunnett":
        later, earlier = _against(margins, families, places)
    else:
        sizes = np.bincount(families)
        check_size(model, count * int(sizes @ (sizes - 1)) // 2)
        later, earlier = _all_pairs(families)
    if not len(later):
        raise KaikiError(
            "There is nothing to compare: {names} {names:takes|take} only one value here.", names=terms
        )

    linked = margins.of_predictors(equation) if by_predictor else margins.of_means(equation)
    table = _tested(model, linked, later, earlier, families, adjust, level)
    names, within, sign = margins.names(members), margins.names(groups), "/" if exponentiate else "-"
    labels = [f"{names[a]} {sign} {names[b]}" for a, b in zip(later.tolist(), earlier.tolist(), strict=True)]

    def explain(row: int) -> tuple[str, Message]:
        pair = row % len(later)
        name = f"{labels[pair]} ({within[later[pair]]})" if groups else labels[pair]
        return name, why_no_estimate(model, table["estimate"][row])

    missing = missing_estimates(model, Message("No contrast"), table, explain)
    warn(Note("contrast_undefined", message, warning=True) for message in missing)
    head: Columns = {"contrast": labels * count}
    if model.likelihood.categories and not model.likelihood.is_ordered:
        head["category"] = [own for own in model.likelihood.categories[1:] for _ in labels]
    table = head | (exponentiated(table) if exponentiate else table)
    if groups:
        p_value = interaction_p_value(regression, linked, grid.keys(margins.cells, members), families)
        table["interaction_p_value"] = np.full(len(later) * count, p_value)
    return label_columns(margins.labels(groups, np.tile(later, count)), table) | table


def _check_options(model: Estimates, adjust: str | None, exponentiate: bool, level: float) -> None:
    checked_level(level)
    if adjust not in (None, *ADJUSTMENTS):
        raise KaikiError(
            'adjust= must be one of {known}, not "{value}".', known=list(ADJUSTMENTS), value=adjust
        )
    if exponentiate and model.likelihood.link.scale in (Scale.LATENT, Scale.OTHER):
        raise KaikiError(
            "Under the {link} link, exp() of a difference is no ratio. Use effects(ratio=True).",
            link=model.likelihood.link.name,
        )


def _references(terms: list[str], reference: object) -> dict[str, object]:
    if len(values := listed(reference)) != len(terms) or isinstance(reference, Mapping):
        raise KaikiError("reference= needs one value for each of: {names}.", names=terms)
    return dict(zip(terms, values, strict=True))


def _grid_with(
    regression: Regression, at: Mapping[str, object], references: Mapping[str, object]
) -> BalancedGrid:
    """A reference need not be among the values of `at`."""
    more = {name: [*listed(at[name]), value] for name, value in references.items() if name in at}
    return balanced_grid(regression, {**at, **more})


def _all_pairs(families: Array) -> tuple[Array, Array]:
    """Each row with each earlier row of its family, whose rows come in a run."""
    starts = np.searchsorted(families, families)
    counts = np.arange(len(families)) - starts
    later = np.arange(len(families)).repeat(counts)
    return later, np.arange(len(later)) + (starts + counts - counts.cumsum())[later]


def _against(margins: GridMargins, families: Array, places: Mapping[str, int]) -> tuple[Array, Array]:
    """Each other row with the row of its family that is in these places, or with the first."""
    is_reference = np.ones(len(families), bool) if places else np.diff(families, prepend=-1) > 0
    for column, place in places.items():
        is_reference &= margins.cells.places[column] == place
    if (np.bincount(families, is_reference) != 1).any():
        raise KaikiError(
            "The reference must be exactly one of the means in each group, and {names} {names:is|are} nested "
            "in another factor. Name that factor in by=, or choose its levels with at=.",
            names=list(places),
        )
    later = np.flatnonzero(~is_reference)
    return later, np.flatnonzero(is_reference)[families[later]]


def _tested(
    model: Estimates,
    linked: Linearized,
    later: Array,
    earlier: Array,
    families: Array,
    adjust: str,
    level: float,
) -> Columns:
    """Only the differences that have a test count in their family."""
    differences = linked.differences(later, earlier)
    estimates, errors = differences.estimate(model)
    gradients, p_values, critical = differences.flat, *np.full((2, len(estimates)), np.nan)
    df = np.broadcast_to(degrees_of_freedom(model, gradients), len(estimates))
    tested = np.flatnonzero(np.isfinite(errors))
    means, pairs = np.divmod(tested, len(later))
    starts = np.flatnonzero(np.diff(means * len(families) + families[later[pairs]], prepend=-1))
    for rows, own in zip(np.split(tested, starts)[1:], np.split(pairs, starts)[1:], strict=True):
        family = ContrastFamily(
            np.abs(estimates[rows] / errors[rows]),
            df[rows],
            len(np.union1d(later[own], earlier[own])),
            partial(_correlations, model, gradients, rows),
        )
        p_values[rows], critical[rows] = ADJUSTMENTS[adjust if len(rows) > 1 else "none"](family, level)
    return tested_columns(estimates, errors, p_values, critical)


def _correlations(model: Estimates, gradients: Array, rows: Array) -> Array:
    return correlations(model, gradients[rows])
