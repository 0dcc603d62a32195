"""Notes on what the solver found: aliased columns, separation, a boundary, an exact fit."""

from dataclasses import replace

import numpy as np

from kaiki.design.design import Design
from kaiki.design.layout import Layout
from kaiki.design.rows import Rows
from kaiki.inference.records import Equation, Setup
from kaiki.messages import LONGEST_LIST, Message
from kaiki.notes import Note
from kaiki.solve.nulls import NullSpace
from kaiki.solve.solution import Solution


def of_solution(rows: Rows, solution: Solution, equation: Equation, setup: Setup) -> list[Note]:
    """Everything about a solution that its numbers alone do not say."""
    pairing, facts, notes = equation.pairing, rows.facts, []
    if solution.aliased:
        notes += _aliased(solution.aliased, solution.problem.layout)
    if solution.unbounded:
        notes.append(_separation(rows, solution, equation))
    if solution.on_boundary:
        message = Message(
            "The optimum lies on the boundary of what the {link} link allows: some fitted means "
            "are at the end of "
            "their range. The standard errors and tests are not reliable there. Consider the {default} link.",
            link=pairing.link.name,
            default=pairing.family.default_link,
        )
        notes.append(Note("boundary", message, warning=True))
    if setup.theta_estimated and solution.theta == np.inf:
        notes.append(
            Note(
                "theta_infinite",
                Message("There is no overdispersion, so theta is infinite and the fit is Poisson's."),
            )
        )
    if facts.count <= solution.rank and (pairing.family.has_dispersion or setup.vcov != "model"):
        message = Message(
            "There are no residual degrees of freedom: {count} rows fix {rank} coefficients "
            "exactly, so there are "
            "no standard errors. Use more rows or fewer terms.",
            count=facts.count,
            rank=solution.rank,
        )
        notes.append(Note("no_residual_df", message, warning=True))
    elif pairing.family.has_dispersion and not solution.unbounded and _is_exact(rows, solution):
        message = Message(
            "The fit is exact to rounding error, so its standard errors and tests mean nothing."
        )
        notes.append(Note("perfect_fit", message, warning=True))
    return notes


def _is_exact(rows: Rows, solution: Solution) -> bool:
    """Whether the residuals are no more than the rounding error of the largest response."""
    pairing, largest = solution.problem.pairing, np.abs(rows.facts.y_range).max(keepdims=True)
    scale = rows.facts.weight * (
        1.0 if pairing.is_binomial else largest**2 / pairing.family.variance(largest)
    )
    return bool(solution.pearson <= (1e-29 if pairing.is_linear else 1e-24) * scale)


def _aliased(nulls: NullSpace, layout: Layout) -> list[Note]:
    names, notes = layout.design.names, []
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


def _separation(rows: Rows, solution: Solution, equation: Equation) -> Note:
    from kaiki.solve.separation import separated_rows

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
            if terms and 0 < rows.facts.y_mean != 1
            else Message("{response} is the same in every row", response=design.response_label)
        )
    message = Message(
        "Separation in {count} of {total} rows: {causes}. There is no finite estimate for {names}, and any "
        "other estimates come from the other rows. {remedy}",
        remedy=Message('For finite estimates use method="firth", or merge sparse levels.')
        if equation.pairing.has_firth
        else Message(
            'Merge sparse levels, or use method="firth" with the binomial or Poisson family and '
            "its default link."
        ),
        count=count,
        total=rows.facts.count,
        causes=causes,
        names=[design.names[column] for column in columns],
    )
    return Note("separation", message, warning=True)


def _separating_terms(rows: Rows, solution: Solution, columns: list[int]) -> list[str]:
    """One numeric column that splits the outcomes by itself, if there is one; else every term concerned."""
    from kaiki.solve.separation import lone_splitters

    design = solution.problem.layout.design
    concerned = set(lone_splitters(rows, solution.problem)) or set(columns)
    spans = zip(design.terms, design.spans, strict=True)
    return [design.term_label(term) for term, span in spans if not concerned.isdisjoint(span)]


def _pure_cell_causes(rows: Rows, solution: Solution, design: Design) -> tuple[list[Message], float]:
    """The levels that have one response throughout, and how many rows they hold together."""
    from kaiki.solve.separation import pure_cells, rows_within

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
