"""Notes on margins that have run off: separation, or a part of the model that the data does not need."""

from functools import partial

import numpy as np

from kaiki.data.sums import weighted_sum
from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.design.rows import Rows
from kaiki.estimation.margins import rows_at_the_limit
from kaiki.estimation.records import Equation, ModelTerm
from kaiki.estimation.solution import Solution
from kaiki.messages import Message
from kaiki.notes import Note


def at_the_limit(rows: Rows, solution: Solution, equation: Equation) -> list[Note]:
    """For a solution that has a limit."""
    aliased = set(solution.aliased.columns.tolist() if solution.aliased else ())
    columns = set(equation.shown) - aliased
    names = [equation.names[c] for c in (*equation.listed, len(equation.names) - 1) if c in columns]
    separated, simpler = rows.sum(partial(_counts, solution))
    facts = {"total": rows.totals.count, "names": list(dict.fromkeys(names))}
    notes = []
    if simpler:
        message = Message(
            "The zero part is not needed in {count} of {total} rows, which have no more zeros than their "
            "counts explain. Its probability is at the boundary, 0, "
            "so there is no finite estimate for {names}.",
            count=simpler,
            **facts,
        )
        notes.append(Note("zero_part_unneeded", message, warning=True))
    if separated:
        terms = [term for term in equation.terms if not columns.isdisjoint(term.columns.tolist())]
        message = Message(
            "Separation in {count} of {total} rows: {causes}. There is no finite estimate for {names}. "
            "The other estimates are their values at that limit. Merge sparse levels or categories, or use "
            "fewer terms.",
            count=separated,
            causes=_causes(rows, solution, equation, terms),
            **facts,
        )
        notes.append(Note("separation", message, warning=True))
    return notes


def _moved_rows(solution: Solution, frame: Frame) -> tuple[Array, Array]:
    """Those that are separated, and those that only do without a part of the model."""
    problem = solution.problem
    simpler = problem.likelihood.is_simpler_at(problem.etas(frame, solution.working)[1])
    return rows_at_the_limit(problem, solution.working, frame) & ~simpler, simpler


def _counts(solution: Solution, frame: Frame) -> tuple[float, float]:
    separated, simpler = _moved_rows(solution, frame)
    return weighted_sum(1.0 * separated, frame.frequency), weighted_sum(1.0 * simpler, frame.frequency)


def _causes(rows: Rows, solution: Solution, equation: Equation, terms: list[ModelTerm]) -> list[Message]:
    """The levels that lack some responses, and the other terms that have run off."""
    design, response = equation.design, equation.design.response_label
    if "theta" in equation.likelihood.extra and len(equation.names) - 1 in equation.shown:
        return [Message("theta goes to 0, where the counts above 0 follow a logarithmic series")]
    classes = rows.recipe.outcomes.names if rows.recipe.outcomes else None
    count = len(classes) if classes else 3  # a count is 0, 1 or more
    if not classes and (overall := _lack(rows.sum(partial(_class_counts, count)) == 0, None)):
        return [Message("{response} {lack}", response=response, lack=overall)]
    causes, others = [], []
    for places, label in {own.term.variables: design.term_label(own.term) for own in terms}.items():
        levels = design.variables[places[0]].levels
        if len(places) > 1 or not levels:
            others.append(label)
            continue
        counts, moved = rows.sum(partial(_cross_table, solution, places[0], len(levels), count))
        lacking = (counts == 0) & (moved > 0)[:, None]
        for pattern in np.unique(lacking, axis=0):
            if lack := _lack(pattern, classes):
                message = Message(
                    "{response} {lack} where {term} is {levels}",
                    response=response,
                    lack=lack,
                    term=label,
                    levels=np.array(levels.names)[(lacking == pattern).all(axis=1)].tolist(),
                )
                causes.append(message)
    if causes or not terms:
        return causes or [Message("{response} lacks values that the model allows for", response=response)]
    return [
        Message(
            "{terms} can rule out some values of {response} without error",
            terms=others or [own.label for own in terms],
            response=response,
        )
    ]


def _lack(absent: Array, categories: list[str] | None) -> Message | None:
    """What some rows' responses never are, if that can separate them."""
    names = np.array(categories or ["0", "1", ""])
    if (~absent).sum() == 1 and names[~absent][0]:
        return Message("is always {value}", value=str(names[~absent][0]))
    if categories or absent[0]:
        return (
            Message("is never {values}", values=names[absent].tolist() if categories else "0")
            if absent.any()
            else None
        )
    return Message("is never above 1") if absent[2] else None


def _class_of(classes: int, frame: Frame) -> Array:
    return np.asarray(np.minimum(frame.y, classes - 1), np.intp)


def _class_counts(classes: int, frame: Frame) -> Array:
    return np.bincount(_class_of(classes, frame), minlength=classes)


def _cross_table(
    solution: Solution, place: int, levels: int, classes: int, frame: Frame
) -> tuple[Array, Array]:
    """The rows by level and class of response, and the separated rows by level."""
    codes = frame.values[place].astype(np.intp)
    cells = codes * classes + _class_of(classes, frame)
    table = np.bincount(cells, minlength=levels * classes).reshape(levels, classes)
    return table, np.bincount(codes, _moved_rows(solution, frame)[0], levels)
