"""Arranges a design's columns as dense numbers and groups of dummies."""

from functools import lru_cache, reduce
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from kaiki.data.table import Array
from kaiki.design.design import Design, Term, Variable
from kaiki.design.levels import Levels
from kaiki.design.shape import ELIMINATE_FROM_COLUMNS, Dummies, Multiplier, Shape
from kaiki.formula.syntax import Name

# Small factors share one joint code, so that one count gives the sums for them all.
_JOINT_CELLS = 400
_CROSS_TABLE_CELLS = 200_000
# An arrangement of up to this many columns is remembered, since it is a tenth of a small fit.
_REMEMBERED_WIDTH = 100


class Arrangement(NamedTuple):
    """The products that make the numeric `columns`, and the groups that are `expanded` to dense ones."""

    numeric: list[Multiplier]
    columns: Array
    expanded: list[Dummies]
    shape: Shape


def arrange(design: Design, expanded: bool, sum_coded: bool) -> Arrangement:
    """It depends only on the terms and on the sizes of the variables."""
    if design.width > _REMEMBERED_WIDTH:
        return _arrange(design, expanded, sum_coded)
    sizes = tuple(zip(design.level_counts, [own.width for own in design.variables], strict=True))
    return _remembered(design.terms, sizes, design.intercept, expanded, sum_coded)


@lru_cache(maxsize=64)
def _remembered(
    terms: tuple[Term, ...],
    sizes: tuple[tuple[int, int], ...],
    intercept: bool,
    expanded: bool,
    sum_coded: bool,
) -> Arrangement:
    variables = tuple(
        Variable(Name(""), Levels(np.arange(count)) if count else None, width) for count, width in sizes
    )
    return _arrange(Design("", None, variables, terms, (), intercept, {}, {}), expanded, sum_coded)


def _arrange(design: Design, expanded: bool, sum_coded: bool) -> Arrangement:
    numeric: list[Multiplier] = []
    dense, groups = [0] * design.intercept, []
    indicators = np.zeros(design.width, bool)
    indicators[: design.intercept] = True
    for term, span, is_plain in zip(design.terms, design.spans, design.plain_terms, strict=True):
        if factors := design.factors_of(term):
            groups += _dummies(design, term, span.start, sum_coded)
            indicators[span.start : span.stop] = factors == term.variables
        else:
            numeric += [((term.variables[0], 0),)] if is_plain else _multipliers(design, term.variables)
            dense += span
    columns = np.array(dense, dtype=np.intp)
    if expanded:
        shape = Shape(design.width, np.arange(design.width), (), indicators, design.intercept)
        return Arrangement(numeric, columns, groups, shape)
    return Arrangement(
        numeric, columns, [], Shape(design.width, columns, _bundle(groups), indicators, design.intercept)
    )


def _multipliers(design: Design, variables: tuple[int, ...]) -> list[Multiplier]:
    """Every choice of one column from each variable, the first varying fastest."""
    choices = ([(v, column) for column in range(design.variables[v].width)] for v in reversed(variables))
    return [choice[::-1] for choice in product(*choices)]


def _dummies(design: Design, term: Term, start: int, sum_coded: bool) -> list[Dummies]:
    sizes, factors = design.sizes(term), design.factors_of(term)
    strides = {variable: prod(sizes[:place]) for place, variable in enumerate(term.variables)}
    counts = tuple(design.level_counts[factor] for factor in factors)
    columns = cells = np.zeros(1, np.intp)
    for place, (factor, count) in enumerate(zip(factors, counts, strict=True)):
        first = factor in term.contrasted
        levels = np.arange(first, count)[:, None]
        columns = (columns + (levels - first) * strides[factor]).ravel()
        cells = (cells + levels * prod(counts[:place])).ravel()
    coding = None
    # Beside an intercept, a main effect spans the same space under either coding.
    if sum_coded and term.contrasted and (len(term.variables) > 1 or not design.intercept):
        parts = (
            _sum_to_zero(n) if f in term.contrasted else np.eye(n)
            for f, n in zip(factors, counts, strict=True)
        )
        coding = reduce(lambda earlier, later: np.kron(later, earlier), parts)
    groups = []
    for multiplier in _multipliers(design, tuple(v for v in term.variables if v not in factors)):
        own = columns + (start + sum(column * strides[variable] for variable, column in multiplier))
        groups.append(Dummies(factors, counts, multiplier, own, cells if coding is None else None, coding))
    return groups


def _sum_to_zero(levels: int) -> Array:
    return np.hstack([-np.ones((levels - 1, 1)), np.eye(levels - 1)])


def _bundle(groups: list[Dummies]) -> tuple[Dummies, ...]:
    """Put small groups with the same multiplier together, the largest first."""
    groups = sorted(groups, key=lambda group: -group.size)
    limit = min(_JOINT_CELLS, _CROSS_TABLE_CELLS // groups[0].size) if groups else 0
    bundles: list[tuple[dict[int, int], list[Dummies]]] = []
    for group in groups:
        own = dict(zip(group.factors, group.level_counts, strict=True))
        for counts, members in bundles:
            joinable = (
                members[0].multiplier == group.multiplier and len(members[0].columns) < ELIMINATE_FROM_COLUMNS
            )
            if joinable and prod((counts | own).values()) <= limit:
                counts |= own
                members.append(group)
                break
        else:
            bundles.append((own, [group]))
    return tuple(_joined(counts, members) for counts, members in bundles)


def _joined(counts: dict[int, int], members: list[Dummies]) -> Dummies:
    if len(members) == 1:
        return members[0]
    sizes = tuple(counts.values())
    levels = dict(zip(counts, np.unravel_index(np.arange(prod(sizes)), sizes, order="F"), strict=True))
    cells = (np.ravel_multi_index([levels[f] for f in s.factors], s.level_counts, order="F") for s in members)
    coding = np.vstack([group.matrix[:, own] for group, own in zip(members, cells, strict=True)])
    columns = np.concatenate([group.columns for group in members])
    return Dummies(tuple(counts), sizes, members[0].multiplier, columns, coding=coding)
