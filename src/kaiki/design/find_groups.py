"""From a formula's group terms, and what the screening has found, to the groupings of a design."""

from dataclasses import replace
from functools import partial

import numpy as np

from kaiki.data.by_key import ByKey
from kaiki.data.table import Table
from kaiki.design.complete_cases import CompleteCases
from kaiki.design.design import Design, code_terms
from kaiki.design.groupings import Grouping
from kaiki.design.lost_rows import AllRows
from kaiki.design.screening import Descriptives
from kaiki.errors import KaikiError
from kaiki.formula.evaluate import Learned
from kaiki.formula.syntax import Node
from kaiki.formula.terms import Formula, GroupTerm

#: With groups every column is held in full, and summed for every effect.
MAX_GROUPED_COLUMNS, MAX_EFFECT_CELLS = 2000, 200_000_000
MAX_EFFECTS_OF_A_GROUP = 20
_BLOCK_ROWS = 1 << 17


def with_groupings(design: Design, formula: Formula, found: Descriptives, rows: AllRows) -> Design:
    """Terms that have the same factors share one grouping."""
    if not formula.groups:
        return design
    pairs = zip(formula.group_factors, found.groups, strict=True)
    levels = {node: seen.levels() for node, seen in pairs}
    shared: dict[frozenset[Node], list[GroupTerm]] = {}
    for term in formula.groups:
        shared.setdefault(frozenset(term.factors), []).append(term)
    groupings = []
    for place, terms in enumerate(shared.values()):
        factors, designs = terms[0].factors, tuple(_columns(design, term) for term in terms)
        grouping = Grouping(factors, tuple(levels[node] for node in factors), designs, place)
        groupings.append(_with_cells(grouping, rows) if len(factors) > 1 else grouping)
    groupings.sort(key=lambda own: -len(own) * len(own.effects))
    _check_size(design, groupings)
    return replace(design, groupings=tuple(groupings), absorbs=formula.absorbs)


def _columns(design: Design, term: GroupTerm) -> Design:
    terms = code_terms(term.terms, design.variables, term.intercept)
    return replace(design, terms=terms, offsets=(), intercept=term.intercept, is_side=True)


def _with_cells(grouping: Grouping, rows: AllRows) -> Grouping:
    """The combinations that occur."""
    if grouping.combinations >= 2**63:
        raise KaikiError(
            "{group} has too many combinations to number. Combine its columns first.", group=grouping.label
        )
    seen = rows.source.sum(partial(_cells, grouping, rows.cases, rows.learned), _BLOCK_ROWS)
    assert seen
    return replace(grouping, cells=seen.totals()[0])


def _cells(grouping: Grouping, cases: CompleteCases, learned: Learned, table: Table) -> ByKey | None:
    table, _ = cases.apply(table, learned)
    return ByKey(grouping.cells_of(table, learned), np.empty((0, len(table)))) if len(table) else None


def _check_size(design: Design, groupings: list[Grouping]) -> None:
    for grouping in groupings:
        if len(grouping.effects) > MAX_EFFECTS_OF_A_GROUP:
            raise KaikiError(
                "Each group of {group} would have {count} effects, and the limit is {limit}. "
                "For a factor with "
                "many levels, write (1 | {group}:factor).",
                group=grouping.label,
                count=len(grouping.effects),
                limit=MAX_EFFECTS_OF_A_GROUP,
            )
    effects = sum(len(own) * len(own.effects) for own in groupings)
    if design.width > MAX_GROUPED_COLUMNS or effects * (design.width + 2) > MAX_EFFECT_CELLS:
        raise KaikiError(
            "The model would have {count} columns and {effects} effects of groups. "
            "The limit is {limit} columns, "
            "and {cells} million for the two multiplied. Absorb a large factor, or make it a random one.",
            count=design.width,
            effects=effects,
            limit=MAX_GROUPED_COLUMNS,
            cells=MAX_EFFECT_CELLS // 1_000_000,
        )
