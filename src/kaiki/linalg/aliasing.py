"""Which of some collinear columns go without a coefficient."""

import numpy as np

from kaiki.data.table import Array
from kaiki.design.design import Design
from kaiki.linalg.null_space import NullSpace


def choose_aliased(nulls: NullSpace, design: Design) -> NullSpace:
    """As in R the later column goes, unless that would take some levels of a factor to keep a whole term.

    Such a term, like schooling beside a dummy for each person, would have an estimate that depends
    on the levels' names. It is the aliased one, wherever it stands.
    """
    columns, is_numeric = np.arange(design.width), np.zeros(design.width, bool)
    for term, span in zip(design.terms, design.spans, strict=True):
        is_numeric[span.start : span.stop] = design.factors_of(term) != term.variables
    nulls = nulls.last_dependent(columns)
    terms = _absorbed_terms(nulls, design)
    while terms:
        absorbed = np.sort(np.concatenate(terms))
        moved = nulls.last_dependent(np.append(np.setdiff1d(columns, absorbed), absorbed))
        # A term that it takes other numbers to explain is not constant within levels.
        needs_numbers = (moved.vectors[:, is_numeric] != 0).sum(axis=1) > is_numeric[moved.dependent]
        constant = [own for own in terms if not np.isin(moved.dependent[needs_numbers], own).any()]
        if len(constant) == len(terms):
            return moved
        terms = constant
    return nulls


def _absorbed_terms(nulls: NullSpace, design: Design) -> list[Array]:
    """The columns of each of the terms that could go whole in place of some levels."""
    is_dependent, is_kept = np.zeros(design.width, bool), np.ones(design.width, bool)
    is_dependent[nulls.dependent], is_kept[nulls.columns] = True, False
    terms = [(term, np.array(span)) for term, span in zip(design.terms, design.spans, strict=True)]
    cut = [
        (t, own)
        for t, own in terms
        if design.factors_of(t) == t.variables and is_dependent[own].any() and is_kept[own].any()
    ]
    absorbed: list[Array] = []
    for term, own in reversed(terms if cut else []):
        # A main effect is never given up for its own interaction.
        others = [columns for larger, columns in cut if not set(term.variables) <= set(larger.variables)]
        if not others or not is_kept[own].any():
            continue
        relations = nulls.vectors[np.isin(nulls.dependent, np.concatenate(others))]
        trial = np.concatenate([*absorbed, own[is_kept[own]]])
        if len(trial) <= len(relations) and _is_full_rank(relations[:, trial] * nulls.norms[trial]):
            absorbed.append(own[is_kept[own]])
    return absorbed


def _is_full_rank(matrix: Array) -> bool:
    sizes = np.abs(matrix).max(axis=0)
    return bool(sizes.all() and np.linalg.matrix_rank(matrix / sizes, rtol=1e-7) == len(sizes))
