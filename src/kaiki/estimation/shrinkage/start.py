"""Where a path starts: which coefficients are penalized, and the fit of those that are not."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kaiki.data.table import Array
from kaiki.design.design import Design
from kaiki.design.layout import Layout
from kaiki.design.rows import Rows
from kaiki.errors import KaikiError
from kaiki.estimation.maximize import maximize
from kaiki.estimation.problem import Problem
from kaiki.estimation.shrinkage.surfaces import Surface
from kaiki.formula.names import ColumnNames
from kaiki.linalg.predictors import Predictors
from kaiki.optimize.tolerances import ROUGH


class Parameters(NamedTuple):
    """By [fit, coefficient]: the first value, the s of the penalty, and whether it must stay at 0."""

    start: Array
    scales: Array
    is_frozen: Array


class FreeFit(NamedTuple):
    """The fit of the free columns alone. `problem` has its θ, and `coefficients` a row for each η."""

    problem: Problem
    coefficients: Array
    is_free: Array
    is_aliased: Array

    def parameters(self, surface: Surface) -> Parameters:
        """For every class, of which a baseline category is the first."""
        intercept, classes = self.problem.layout.design.intercept, surface.scorer.classes
        baselines = classes - len(self.coefficients)
        # A constant column is the intercept over again, unless there is none.
        is_idle = (surface.deviations == 0) & (intercept | (surface.means == 0))
        is_idle[:, :intercept] = False
        is_frozen = np.tile(is_idle | self.is_aliased, classes)
        # No penalty settles the level of a free column's coefficients, so the baseline's is 0.
        is_frozen[:, : len(self.is_free)] |= self.is_free & bool(baselines)
        start = np.append(np.zeros(baselines * len(self.is_free)), self.coefficients)
        scales = np.tile(surface.deviations * ~self.is_free, classes)
        return Parameters(np.where(is_frozen, 0.0, start), scales, is_frozen)


def fit_free_columns(rows: Rows, problem: Problem, keep: tuple[str, ...]) -> FreeFit:
    """A linear model with no `keep` takes no pass."""
    layout, likelihood, design = problem.layout, problem.likelihood, problem.layout.design
    is_free, count = _free_columns(design, keep), len(likelihood.formulas)
    start, is_aliased = np.zeros((count, design.width)), np.zeros(design.width, bool)
    terms = tuple(term for term, span in zip(design.terms, design.spans, strict=True) if is_free[span.start])
    if likelihood.is_least_squares and not terms:
        start[0, : design.intercept] = rows.totals.y_mean - rows.totals.offset_mean
        return FreeFit(problem, start, is_free, is_aliased)
    shift = None if layout.shift is None else layout.shift[is_free]
    own = Layout(replace(design, terms=terms), rows.is_small, shift=shift)
    free = maximize(rows, replace(problem, predictors=Predictors.plain([own], likelihood)), ROUGH)
    if free.unbounded and np.ptp(rows.totals.y_range) == 0:
        raise KaikiError(
            "{response} is the same in every row, so the intercept would be infinite at any strength.",
            response=design.response_label,
        )
    if free.unbounded:
        raise KaikiError(
            "Separation: {names} can predict some rows without error, and no penalty keeps that estimate "
            "finite. Take the term out of keep=.",
            names=[design.term_label(term) for term in terms] or design.names[:1],
        )
    start[:, is_free] = free.coefficients.reshape(count, -1)
    is_aliased[np.tile(np.flatnonzero(is_free), count)[free.aliased_columns]] = True
    problem = problem.with_likelihood(free.problem.likelihood, free.problem.typical)
    return FreeFit(problem, start, is_free, is_aliased)


def _free_columns(design: Design, keep: tuple[str, ...]) -> Array:
    """The intercept, and those of the terms in `keep`. A column's name stands for each term of it alone."""
    is_free, keys = np.arange(design.width) < design.intercept, dict[str, list[range]]()
    for term, span in zip(design.terms, design.spans, strict=True) if keep else ():
        columns = {name for place in term.variables for name in design.variables[place].columns}
        for key in {design.term_label(term), *(columns if len(columns) == 1 else ())}:
            keys.setdefault(key.replace(" ", ""), []).append(span)
    names = ColumnNames(keys)
    for name in keep:
        if (key := names.find(name.replace(" ", ""))) is None:
            raise KaikiError(
                "keep= names {name}, which is not a term of the formula. Its terms are: {terms}.",
                name=name,
                terms=[design.term_label(term) for term in design.terms],
            )
        for span in keys[key]:
            is_free[span] = True
    if is_free.all():
        raise KaikiError("The formula has no term to penalize. Leave out penalty=.")
    return is_free
