"""Factors that are nested in others, so that only some combinations of their levels mean anything."""

from collections.abc import Iterable, Mapping
from functools import partial
from itertools import permutations
from typing import NamedTuple

import numpy as np

from kaiki.data.by_key import ByKey
from kaiki.data.sums import Extent
from kaiki.data.table import Array
from kaiki.design.design import Design
from kaiki.design.frames import Frame
from kaiki.estimation.records import Equation, Regression
from kaiki.inference.grid import CategoricalFocal, is_factor_of_column
from kaiki.inference.groups import cell_keys, distinct

_SAMPLE_ROWS = 5000


class Nest(NamedTuple):
    """The combinations that occur, as places by [column, combination]: the factor's, then its `parents`'."""

    parents: list[str]
    places: Array


def nests_of(regression: Regression, factors: Mapping[str, CategoricalFocal]) -> dict[str, Nest]:
    """By the nested column. It is so if each of its levels lies within one of another's, or by `a/b`."""
    equation, rows = regression.estimates.equation, regression.rows
    coder = _Coder(equation.design, factors)
    # Levels that lie within another factor's make some column aliased. Other fits need not be searched.
    pairs = [
        (c, p) for c, p in permutations(factors if equation.undetermined else (), 2) if coder.is_finer(c, p)
    ]
    for part in (rows.sample(_SAMPLE_ROWS) if pairs else None, rows):
        if pairs and part and (spans := part.sum(partial(coder.spans, pairs))):
            pairs = [
                p for p, (clashes, seen) in spans.items() if not clashes and (seen.low >= seen.high).all()
            ]
    parents: dict[str, list[str]] = {}
    for child, parent in (*pairs, *_by_formula(equation, factors)):
        if child not in with_parents(parents, [parent]):
            parents.setdefault(child, []).append(parent)
    chains = {child: with_parents(parents, [child])[::-1] for child in parents}
    found = rows.sum(partial(coder.combinations, chains)) if chains else {}
    return {
        child: Nest(
            own[1:], np.array(np.unravel_index(found[child].totals()[0], coder.sizes(own), order="F"))
        )
        for child, own in chains.items()
    }


def with_parents(parents: Mapping[str, list[str]], columns: Iterable[str]) -> list[str]:
    """Some columns, each after all those in which it is nested."""
    chains = ([*with_parents(parents, parents.get(column, ())), column] for column in columns)
    return list(dict.fromkeys(column for chain in chains for column in chain))


def _by_formula(equation: Equation, factors: Mapping[str, CategoricalFocal]) -> list[tuple[str, str]]:
    """(b, a) where the factor b is in no term without the factor a, which has a term without b."""
    design, terms = equation.design, dict[str, set[int]]()
    for number, own in enumerate(equation.terms):
        for variable in (design.variables[place] for place in own.term.variables):
            for column in factors.keys() & variable.columns if variable.levels else ():
                terms.setdefault(column, set()).add(number)
    return [(child, parent) for child, parent in permutations(terms, 2) if terms[child] < terms[parent]]


class _Coder:
    """Each row's place among the levels of the factors."""

    def __init__(self, design: Design, factors: Mapping[str, CategoricalFocal]) -> None:
        self.factors = factors
        self.variables = {
            variable.columns[0]: place
            for place, variable in reversed(list(enumerate(design.variables)))
            if is_factor_of_column(variable)
        } | {column: own.variable for column, own in factors.items() if own.variable is not None}

    def is_finer(self, child: str, parent: str) -> bool:
        return len(self.factors[child].names) > len(self.factors[parent].names)

    def sizes(self, columns: list[str]) -> list[int]:
        return [len(self.factors[column].names) for column in columns]

    def places(self, column: str, frame: Frame) -> Array:
        if column in self.variables:
            return np.asarray(frame.values[self.variables[column]], np.intp)
        return np.nan_to_num(self.factors[column].places_of(frame.table.columns[column])).astype(np.intp)

    def spans(self, pairs: list[tuple[str, str]], frame: Frame) -> dict[tuple[str, str], tuple[int, Extent]]:
        """For each pair: the rows that clash with another of the frame, and the parents of each level."""
        places = {column: self.places(column, frame) for column in {own for pair in pairs for own in pair}}
        found = {}
        for child, parent in pairs:
            seen = np.full(len(self.factors[child].names), -np.inf)
            seen[places[child]] = places[parent]
            clashes = int(np.count_nonzero(seen[places[child]] != places[parent]))
            found[child, parent] = clashes, Extent(np.abs(seen), seen)
        return found

    def combinations(self, chains: dict[str, list[str]], frame: Frame) -> dict[str, ByKey]:
        return {
            child: distinct(
                cell_keys([self.places(own, frame) for own in chain], self.sizes(chain), len(frame))
            )
            for child, chain in chains.items()
        }
