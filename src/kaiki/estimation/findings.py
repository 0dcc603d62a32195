"""Notes on what the solver found: aliased columns, separation, a boundary, an exact fit."""

from dataclasses import replace

import numpy as np

from kaiki.data.table import Array
from kaiki.design.design import Design
from kaiki.design.layout import Layout
from kaiki.design.rows import Rows
from kaiki.estimation.records import Equation, Estimates
from kaiki.estimation.solution import Solution
from kaiki.estimation.spec import Spec
from kaiki.linalg.covariance import signed_sum
from kaiki.linalg.null_space import NullSpace
from kaiki.linalg.predictors import Predictors
from kaiki.messages import LONGEST_LIST, Message
from kaiki.notes import Note


def of_solution(spec: Spec, rows: Rows, solution: Solution, equation: Equation) -> list[Note]:
    """Everything about a solution that its numbers alone do not say."""
    likelihood, totals, notes = equation.likelihood, rows.totals, []
    if solution.aliased:
        notes += _aliased_parts(solution.aliased, equation, solution.problem.predictors)
    if solution.unbounded and likelihood.has_margins:
        from kaiki.estimation.margin_notes import at_the_limit

        notes += at_the_limit(rows, solution, equation)
    elif solution.unbounded:
        notes.append(_separation(spec, rows, solution, equation))
    if solution.on_boundary:
        notes.append(Note("boundary", _boundary(spec, equation), warning=True))
    if spec.likelihood.edge and likelihood.theta == np.inf:
        notes.append(
            Note(
                "theta_infinite",
                Message("There is no overdispersion, so theta is infinite and the fit is Poisson's."),
            )
        )
    if not spec.has_tests:
        return notes
    if totals.count <= solution.rank and (likelihood.has_dispersion or spec.is_robust):
        message = Message(
            "There are no residual degrees of freedom: "
            "{count} {count:row fixes|rows fix} {rank} {rank:coefficient|coefficients} "
            "exactly, so there are "
            "no standard errors. Use more rows or fewer terms.",
            count=totals.count,
            rank=solution.rank,
        )
        notes.append(Note("no_residual_df", message, warning=True))
    elif (
        likelihood.has_dispersion
        and not solution.unbounded
        and solution.pearson <= rounding_of_residuals(rows, solution)
    ):
        message = Message(
            "The fit is exact to rounding error, so its standard errors and tests mean nothing."
        )
        notes.append(Note("perfect_fit", message, warning=True))
    return notes


def _boundary(spec: Spec, equation: Equation) -> Message:
    links = {"link": equation.likelihood.link.name, "default": equation.likelihood.default_link}
    if spec.has_tests:
        return Message(
            "The optimum lies on the boundary of what the {link} link allows: some fitted means are at the "
            "end of their range. The standard errors and tests are not reliable there. "
            "Consider the {default} link.",
            **links,
        )
    return Message(
        "The optimum lies on the boundary of what the {link} link allows: some fitted means are at the end "
        "of their range, and predictions for new rows may lie beyond it. Consider the {default} link.",
        **links,
    )


def rounding_of_residuals(rows: Rows, solution: Solution) -> float:
    """The χ² of residuals that are no more than the rounding error of the largest response."""
    likelihood, largest = solution.problem.likelihood, max(map(abs, rows.totals.y_range))
    scale = likelihood.rounding_scale(replace(rows.totals, y_mean=largest)) if largest else 0.0
    return float((1e-29 if likelihood.is_least_squares else 1e-24) * scale)


def without_errors(estimates: Estimates) -> list[Note]:
    """On the coefficients whose robust variance is zero or less, and the tests that too few clusters bar."""
    notes, design = [], estimates.design
    if estimates.covariance is None or estimates.covariance.noise is None:
        return []
    lost = np.isnan(estimates.standard_errors) & np.isfinite(estimates.equation.estimates)
    lost[: design.absorbs] = False
    if lost.any() and (negative := lost & _has_negative_variance(estimates)).any():
        message = Message(
            "There is no standard error for {names}: the two-way clustered variance is negative. It is the "
            "sum of the two one-way variances less that by their combinations, which can be the larger when "
            "clusters are few. Cluster by one column.",
            names=[estimates.names[column] for column in negative.nonzero()[0]],
        )
        notes.append(Note("zero_variance", message, warning=True))
        lost &= ~negative
    if lost.any():
        message = Message(
            "There is no standard error for {names}: the robust variance is zero but for rounding error, as "
            "when a coefficient rests on one cluster, on one row, or on rows that are fitted exactly.",
            names=[estimates.names[column] for column in lost.nonzero()[0]],
        )
        notes.append(Note("zero_variance", message, warning=True))
    if (
        estimates.likelihood.is_least_squares
        and estimates.test_df < estimates.df_model
        and estimates.clusters
    ):
        message = Message(
            "There is no overall F test: {count} clusters can test only {most} "
            "{most:coefficient|coefficients} together.",
            count=estimates.clusters,
            most=estimates.clusters - 1,
        )
        notes.append(Note("too_few_clusters", message))
    return notes


def _has_negative_variance(estimates: Estimates) -> Array | bool:
    """Whether each coefficient's is below 0 by more than rounding error."""
    if not (estimates.spec.roles.second_cluster and (covariance := estimates.uncentred_covariance)):
        return False
    return replace(signed_sum([covariance], [-1]), noise=covariance.noise).variances() > 0


def _aliased_parts(nulls: NullSpace, equation: Equation, predictors: Predictors) -> list[Note]:
    """Linear predictors that share a formula share its aliased columns, which are named once."""
    notes = []
    for formula, basis in enumerate(predictors.bases):
        span = predictors.spans[predictors.formulas.index(formula)]
        own, names = nulls.within(span), equation.names[span] if formula else basis.layout.design.names
        if len(own) and equation.likelihood.bears_on(formula, np.zeros(1)) is not None:
            message = Message(
                "No estimate for {names}: only the counts above 0 bear on {names:it|them}, and there "
                "{names:it is|they are} constant or aliased.",
                names=[names[column] for column in np.sort(own.columns)],
            )
            notes.append(Note("aliased", message))
        elif len(own):
            notes += _aliased(own, basis.layout, names)
    return notes


def _aliased(nulls: NullSpace, layout: Layout, names: list[str]) -> list[Note]:
    notes = []
    constant = np.zeros(len(nulls.empty), bool) if layout.shift is None else layout.shift[nulls.empty] != 0
    if not constant.all():
        message = Message(
            "No estimate for {names}: zero in every row, as when no row has that combination of levels.",
            names=[names[column] for column in nulls.empty[~constant]],
        )
        notes.append(Note("aliased", message))
    relations = [(column, [0]) for column in nulls.empty[constant]]
    for place in np.argsort(nulls.dependent)[:LONGEST_LIST]:
        vector, column = nulls.vectors[place], nulls.dependent[place]
        raw = layout.uncentred(vector)
        if layout.shift is not None and abs(raw[0]) <= nulls.noise[place] + 1e-12 * np.abs(
            layout.shift
        ) @ np.abs(vector):
            raw[0] = 0
        relations.append((column, [other for other in raw.nonzero()[0].tolist() if other != column]))
    for column, others in relations:
        if others == [0] and layout.design.intercept:
            message = Message(
                "No estimate for {name}: it is constant, like the (Intercept).", name=names[column]
            )
        elif factor := _sole_factor(layout.design, column, others):
            message = Message(
                "No estimate for {name}: it is constant within each level of {factor}.",
                name=names[column],
                factor=factor,
            )
        else:
            message = Message(
                "No estimate for {name}: it is a linear combination of {others}.",
                name=names[column],
                others=[names[other] for other in others],
            )
        notes.append(Note("aliased", message))
    if len(others_left := np.sort(nulls.dependent)[LONGEST_LIST:]):
        message = Message(
            "No estimate, for the same reason, for {names}.", names=[names[c] for c in others_left]
        )
        notes.append(Note("aliased", message))
    return notes


def _sole_factor(design: Design, column: int, others: list[int]) -> str | None:
    """The factor, if there is one, that holds all the other columns but the intercept, and not the column."""
    for term, span in zip(design.terms, design.spans, strict=True):
        holds_all = all(other in span or other < design.intercept for other in others)
        if holds_all and column not in span and design.factors_of(term) == term.variables:
            return design.term_label(term)
    return None


def _separation(spec: Spec, rows: Rows, solution: Solution, equation: Equation) -> Note:
    from kaiki.estimation.separation import separated_rows

    design, aliased = equation.design, set(solution.aliased.columns.tolist() if solution.aliased else ())
    columns = sorted(set(equation.shown) - aliased)
    count = separated_rows(rows, solution.problem)
    causes, explained = _pure_cell_causes(rows, solution, design)
    if explained < count:
        terms = _separating_terms(rows, solution, columns)
        causes.append(
            Message(
                "{terms} can predict {response} without error", terms=terms, response=design.response_label
            )
            if terms and 0 < rows.totals.y_mean != 1
            else Message("{response} is the same in every row", response=design.response_label)
        )
    message = Message(
        "Separation in {count} of {total} rows: {causes}. There is no finite estimate for {names}, and any "
        "other estimates come from the other rows. {remedy}",
        remedy=Message('For finite estimates use method="firth", or merge sparse levels.')
        if spec.likelihood.has_jeffreys_prior
        else Message(
            'Merge sparse levels, or use method="firth" with the binomial or Poisson family and '
            "its default link."
        ),
        count=count,
        total=rows.totals.count,
        causes=causes,
        names=[design.names[column] for column in columns],
    )
    return Note("separation", message, warning=True)


def _separating_terms(rows: Rows, solution: Solution, columns: list[int]) -> list[str]:
    """One numeric column that splits the outcomes by itself, if there is one; else every term concerned."""
    from kaiki.estimation.separation import lone_splitters

    design = solution.problem.layout.design
    concerned = set(lone_splitters(rows, solution.problem)) or set(columns)
    spans = zip(design.terms, design.spans, strict=True)
    return [design.term_label(term) for term, span in spans if not concerned.isdisjoint(span)]


def _pure_cell_causes(rows: Rows, solution: Solution, design: Design) -> tuple[list[Message], float]:
    """The levels that have one response throughout, and how many rows they hold together."""
    from kaiki.estimation.separation import pure_cells, rows_within

    pure = pure_cells(rows, replace(solution.problem, limits=()))
    main_effects = [cells for cells in pure if len(cells.term.variables) == 1]
    explained = rows_within(rows, pure)
    if len(main_effects) < len(pure) and rows_within(rows, main_effects) == explained:
        pure = main_effects
    causes, outcomes = [], rows.recipe.outcomes
    for cells in pure:
        variables = [design.variables[place] for place in cells.term.variables]
        places = np.unravel_index(cells.cells.nonzero()[0], cells.level_counts, order="F")
        named = (
            [v.levels.names[level] for level in own]
            for v, own in zip(variables, places, strict=True)
            if v.levels
        )
        message = Message(
            "{response} is always {value} where {term} is {levels}",
            response=design.response_label,
            value=outcomes.names[int(cells.y)] if outcomes else cells.y,
            term=design.term_label(cells.term),
            levels=[":".join(parts) for parts in zip(*named, strict=True)],
        )
        causes.append(message)
    return causes, explained
