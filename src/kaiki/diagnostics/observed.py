"""New rows with their responses, read as those of the fit were."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from kaiki.data.source import InMemory
from kaiki.data.table import Table
from kaiki.design.complete_cases import CompleteCases
from kaiki.design.conform import conform
from kaiki.design.design import Design
from kaiki.design.frames import Frame, Recipe, Roles
from kaiki.design.levels import Levels
from kaiki.design.response import check_range, trials_node
from kaiki.diagnostics.ranking import ROOM
from kaiki.errors import KaikiError
from kaiki.estimation.records import Estimates
from kaiki.formula.codebooks import in_form
from kaiki.formula.evaluate import blaming, codebook_of, evaluate
from kaiki.formula.missing import may_be_missing, required_columns
from kaiki.formula.syntax import Name, Node, columns_in, label
from kaiki.formula.values import as_factor
from kaiki.inference.new_rows import NewRows
from kaiki.likelihoods.likelihood import Likelihood

T = TypeVar("T")


def scored_columns(model: Estimates) -> list[str]:
    """The response's columns, and the weights and frequencies, which count as 1 if new data lacks them."""
    roles = model.spec.roles
    return [*columns_in(_response(model.design)), *Roles(roles.weights, roles.frequency).columns]


def recipe_with_response(design: Design, roles: Roles, outcomes: Levels | None) -> Recipe:
    """It leaves out the incomplete rows, as a fit would, but keeps those of groups that have no effect."""
    response = _response(design)
    trials = trials_node(response)
    nodes = [*(trials.arguments if trials else [response]), *design.nodes]
    nodes += [node for grouping in design.groupings for node in grouping.factors]
    cases = CompleteCases(
        tuple(dict.fromkeys([*required_columns(nodes), *roles.columns])),
        (*map(Name, roles.columns), *([trials] if trials else [])),
        tuple(filter(may_be_missing, nodes)),
    )
    return Recipe(replace(design, absorbs=False), cases, roles, outcomes)


class ObservedRows:
    """The new rows that have a response and a prediction. They were opened with `scored_columns`."""

    def __init__(self, model: Estimates, rows: NewRows) -> None:
        if lacking := [name for name in columns_in(_response(model.design)) if name not in rows.names]:
            raise KaikiError("To be scored, the data needs the response: {columns}.", columns=lacking)
        self.equation, self._rows, given = rows.opened(model.equation), rows, model.spec.roles
        roles = Roles(*(name if name in rows.names else None for name in (given.weights, given.frequency)))
        outcomes = Levels(np.array(model.outcomes, object)) if model.outcomes else None
        recipe = recipe_with_response(self.equation.design, roles, outcomes)
        self._reader = _ResponseReader(recipe, model.likelihood)
        #: How many distinct scores a pass may keep. Rows in memory have room for all of theirs.
        self.room = rows.source.size if isinstance(rows.source, InMemory) else ROOM

    def sum(self, task: Callable[[Frame, list[Any]], T]) -> T:
        """Σ task(frame, η)."""
        total = self._rows.sum(self.equation, self._reader.frame, task)
        if total is None:
            raise KaikiError("No row of the data has both a response and a prediction.")
        return total


@dataclass(frozen=True)
class _ResponseReader:
    recipe: Recipe
    likelihood: Likelihood

    def frame(self, table: Table) -> Frame | None:
        recipe, response = self.recipe, _response(self.recipe.design)
        table = table.replace({name: conform(table, name, "number") for name in recipe.roles.columns})
        if isinstance(response, Name):
            table = table.replace({response.name: self._as_fitted(response, table)})
        with blaming(response):
            frame = recipe.frame(table)
        if frame and not recipe.outcomes:
            check_range(frame.y, frame.y.min(), frame.y.max(), response, frame.table, self.likelihood)
        elif frame and recipe.outcomes and frame.y[row := int(frame.y.argmin())] < 0:
            given = as_factor(evaluate(response, frame.table.columns, recipe.design.learned))
            raise KaikiError(
                'The response {name} is "{value}" in {row}, which the model does not know. It has: {values}.',
                name=label(response),
                value=Levels(given.labels).names[given.codes[row]],
                row=frame.table.locate(row),
                values=recipe.outcomes.names,
            )
        return frame

    def _as_fitted(self, response: Name, table: Table) -> Any:
        outcomes, column = self.recipe.outcomes, table.columns[response.name]
        if codebook := codebook_of(response, self.recipe.design.learned):
            return in_form(
                column, codebook, "text" if outcomes and outcomes.names[0] in codebook else "number"
            )
        if outcomes is None:
            return conform(table, response.name, "number")
        is_truth = set(outcomes.names) == {"FALSE", "TRUE"}
        return conform(table, response.name, "boolean") if is_truth else column


def _response(design: Design) -> Node:
    if design.response is None:
        raise KaikiError("The formula has no response. Write it before the ~, as in: y ~ x")
    return design.response
