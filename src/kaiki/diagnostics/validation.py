"""Cross-validation: each fold is scored by the model of the other rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from kaiki.data.sums import weighted_sum
from kaiki.data.table import Array
from kaiki.data.threads import Arithmetic
from kaiki.design.design import Design
from kaiki.design.folds import Folds
from kaiki.design.frames import Frame, Recipe, Roles
from kaiki.design.levels import Levels
from kaiki.design.screening import Screening
from kaiki.design.unseen import averaged_rows, open_factors
from kaiki.diagnostics.observed import recipe_with_response
from kaiki.diagnostics.ranking import ROOM
from kaiki.diagnostics.scoring import Bounds, Scorer, Tally, means_of
from kaiki.errors import KaikiError
from kaiki.estimation.average_level import open_equation
from kaiki.estimation.fold_fits import REPEATS, afresh, from_the_whole
from kaiki.estimation.problem import Problem
from kaiki.estimation.records import Columns, Equation, Regression
from kaiki.inference.selection import reselected
from kaiki.messages import Message
from kaiki.notes import Note, warn


class _FoldScore(NamedTuple):
    """`averaged` counts the rows with a level that the other folds lack, `unsettled` those that the
    other folds cannot estimate, and `ungrouped` those for which they have no absorbed effect.
    """

    tally: Tally
    means: dict[str, float]
    averaged: float = 0.0
    unsettled: float = 0.0
    ungrouped: float = 0.0


@Arithmetic()
def cross_validate(
    regression: Regression, screening: Screening, folds: Folds, criteria: Sequence[str] = ()
) -> Columns:
    """Each score's mean m over the K folds, weighted by their w, and √(Σw(s - m)² / (Σw (K - 1))).

    With `criteria`, the model only gives the candidates, and each fold selects its own terms from them.
    """
    rows, likelihood = regression.rows, regression.estimates.likelihood
    scorer = Scorer(likelihood, rows.totals.rows if rows.in_memory else ROOM)
    scorer = replace(scorer, bounds=Bounds.of(likelihood, rows.totals))
    found = {} if criteria else _scored_together(regression, folds, scorer)
    for fold in range(folds.count):
        if fold not in found and (
            own := _scored_afresh(regression, screening, criteria, folds, fold, scorer)
        ):
            found[fold] = own
    if not found:
        raise KaikiError("No row of the data has both a response and a prediction.")
    scores = [found[fold] for fold in sorted(found)]
    weights, count = np.array([own.tally.weight for own in scores]), sum(own.tally.nobs for own in scores)
    table: Columns = {"nobs": [int(count)]}
    for name in scores[0].means:
        mean, error = _pooled(np.array([own.means[name] for own in scores]), weights)
        if name == "rmse":
            mean, error = mean**0.5, error / (2 * mean**0.5) if mean else error
        table |= {name: [mean], f"{name}_se": [error]}
    warn(_notes(scores, rows.totals.count - count))
    return table


def _pooled(values: Array, weights: Array) -> tuple[float, float]:
    """A fold that has only events, or none, has no AUC and no part in that mean."""
    values, weights = values[~np.isnan(values)], weights[~np.isnan(values)]
    if not len(values):
        return np.nan, np.nan
    mean = float(np.average(values, weights=weights))
    return mean, float(np.sqrt(np.average((values - mean) ** 2, weights=weights) / (len(values) - 1)))


def _scored_together(regression: Regression, folds: Folds, scorer: Scorer) -> dict[int, _FoldScore]:
    """The folds whose fits follow from the whole's, in one pass."""
    if not (working := from_the_whole(regression, folds)):
        return {}
    rows, task = regression.rows, partial(_tallies, regression.solution.problem, folds)

    def again(fold: int, above: float) -> Tally:
        return rows.sum(partial(task, {fold: working[fold]}, replace(scorer, above=above)))[fold]

    shared = scorer if rows.in_memory else replace(scorer, room=scorer.room // len(working) + 1)
    tallies = rows.sum(partial(task, working, shared))
    return {fold: _fold_score(tallies.pop(fold), partial(again, fold)) for fold in list(tallies)}


def _tallies(
    problem: Problem, folds: Folds, working: dict[int, Array], scorer: Scorer, frame: Frame
) -> dict[int, Tally]:
    parts = ((fold, part) for fold, part in folds.split(frame) if fold in working)
    return {fold: scorer(part, problem.etas(part, working[fold])[1]) for fold, part in parts}


def _scored_afresh(
    regression: Regression,
    screening: Screening,
    criteria: Sequence[str],
    folds: Folds,
    fold: int,
    scorer: Scorer,
) -> _FoldScore | None:
    """None if no row of the fold can be predicted."""
    try:
        model = reselected(afresh(regression, screening, folds, fold), criteria).estimates
    except KaikiError as error:
        raise KaikiError(
            "The model cannot be fitted without fold {fold} of {count}. {problem}",
            fold=fold + 1,
            count=folds.count,
            problem=error.message,
        ) from error
    rows, outcomes = regression.rows, regression.rows.recipe.outcomes
    equation = open_equation(model.equation, open_factors(model.design, "average"))
    recipe = recipe_with_response(equation.design, Roles(model.spec.roles.weights, REPEATS), outcomes)
    scorer = replace(scorer, likelihood=model.likelihood)
    if outcomes and model.outcomes:
        scorer = replace(scorer, places=outcomes.encode(Levels(np.array(model.outcomes, object)).as_column()))
    task = partial(_held_out, equation, recipe, folds, fold)
    if (total := rows.sum(partial(task, scorer))) is None:
        return None

    def again(above: float) -> Tally:
        found = rows.sum(partial(task, replace(scorer, above=above)))
        assert found
        return found[0]

    return _fold_score(total[0], again)._replace(averaged=total[1], unsettled=total[2], ungrouped=total[3])


def _held_out(
    equation: Equation, recipe: Recipe, folds: Folds, fold: int, scorer: Scorer, whole: Frame
) -> tuple[Tally, float, float, float] | None:
    shares = folds.shares(whole.table, whole.frequency)
    own = np.flatnonzero(shares.fold == fold)
    repeats = np.ones(len(own)) if shares.repeats is None else shares.repeats[own]
    frame = recipe.frame(whole.table.take(shares.rows[own]).replace({REPEATS: repeats})) if len(own) else None
    if frame is None:
        return None
    stack, etas = equation.etas(frame)
    unsettled = ungrouped = np.zeros(len(frame), bool)
    if equation.design.absorbs:
        ungrouped = np.logical_or.reduce([codes < 0 for codes in frame.groups])
    elif equation.undetermined:
        unsettled = equation.is_undetermined(stack, etas)

    def count(rows: Array) -> float:
        return weighted_sum(1.0 * rows, frame.frequency)

    return (
        scorer(frame, etas),
        count(averaged_rows(_of_kept_terms(equation), frame)),
        count(unsettled),
        count(ungrouped),
    )


def _of_kept_terms(equation: Equation) -> Design:
    """A new level of a factor that was not selected changes no prediction, so its levels are forgotten."""
    used = {place for design in equation.designs for term in design.terms for place in term.variables}
    variables = enumerate(equation.design.variables)
    return replace(
        equation.design, variables=tuple(v if k in used else replace(v, levels=None) for k, v in variables)
    )


def _fold_score(tally: Tally, again: Callable[[float], Tally]) -> _FoldScore:
    return _FoldScore(tally._replace(ranking=None), means_of(tally, again))


def _notes(scores: list[_FoldScore], unscored: float) -> list[Note]:
    notes = []
    if count := sum(own.averaged for own in scores):
        message = Message(
            "{count} held-out {count:row has|rows have} a level that the other folds lack, and "
            "{count:was|were} predicted as the average of their levels. lump() merges rare levels.",
            count=count,
        )
        notes.append(Note("unseen_level", message, warning=True))
    if count := sum(own.ungrouped for own in scores):
        message = Message(
            "{count} held-out {count:row is|rows are} in a group for which the other folds give no absorbed "
            "effect. The average of the known effects stood in for it.",
            count=count,
        )
        notes.append(Note("unseen_level", message, warning=True))
    if count := sum(own.unsettled for own in scores):
        message = Message(
            "The other folds cannot estimate {count} held-out {count:row|rows}, as when they lack a "
            "combination of levels. The coefficients that they lack were taken as zero.",
            count=count,
        )
        notes.append(Note("not_estimable", message, warning=True))
    if count := sum(own.tally.extreme for own in scores):
        message = Message(
            "For {count} held-out {count:row|rows}, the other folds give a prediction at or beyond a limit, "
            "such as a probability of 0 under separation. It was held just inside, "
            "to keep the scores finite.",
            count=count,
        )
        notes.append(Note("bounded_prediction", message, warning=True))
    if unscored:
        message = Message(
            "{count} held-out {count:row lies|rows lie} outside the breaks that cut() takes from the other "
            "folds, and {count:was|were} not scored. Give the breaks as numbers, from -Inf to Inf.",
            count=unscored,
        )
        notes.append(Note("not_scored", message, warning=True))
    if all(np.isnan(own.means.get("auc", 0)) for own in scores):
        message = Message("There is no AUC, as no fold has both events and non-events. Use fewer folds.")
        notes.append(Note("no_auc", message, warning=True))
    return notes
