"""Which rows a table shows: those of `keep=`, less those of `drop=`, with very large factors folded."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TypeAlias

from kaiki.design.design import Design
from kaiki.errors import KaikiError
from kaiki.estimation.records import Estimates
from kaiki.inference.linear_predictors import linear_predictors, thresholds
from kaiki.messages import Message
from kaiki.present.model_table.labels import TermLabels

Patterns: TypeAlias = str | Sequence[str] | None

#: A term of factors with more coefficients than this is one row.
MOST_DUMMIES = 30


def as_patterns(given: Patterns) -> list[str]:
    """The value of `keep=` or `drop=` as a list."""
    listed = [] if given is None else [given] if isinstance(given, str) else given
    if not isinstance(listed, Collection) or not all(isinstance(pattern, str) for pattern in listed):
        raise KaikiError("keep= and drop= each take a name or a list of names.")
    return list(listed)


def chosen_rows(rows: Mapping[str, Collection[str]], keep: Patterns, drop: Patterns) -> dict[str, int]:
    """The rows to show, each with the place in `keep` of what names it. `rows` has the names of each."""
    wanted = as_patterns(keep)
    ranks = {} if wanted else dict.fromkeys(rows, 0)
    for place, pattern in enumerate(wanted):
        ranks = dict.fromkeys(_matching(pattern, rows, "keep"), place) | ranks
    dropped = {row for pattern in as_patterns(drop) for row in _matching(pattern, rows, "drop")}
    if rows and dropped.issuperset(ranks):
        raise KaikiError("keep= and drop= leave no row to show.")
    return {row: rank for row, rank in ranks.items() if row not in dropped}


def _matching(pattern: str, rows: Mapping[str, Collection[str]], option: str) -> list[str]:
    """A name is taken as it stands: as a regular expression, `factor(race)` would not match itself."""
    if named := [row for row, names in rows.items() if pattern in names]:
        return named
    try:
        search = re.compile(pattern).search
        found = [row for row, names in rows.items() if any(map(search, names))]
    except re.error:
        found = []
    if not found:
        raise KaikiError(
            '{option}= has "{pattern}", which matches nothing in the table. It has: {known}.',
            option=option,
            pattern=pattern,
            known=list(dict.fromkeys(next(iter(names)) for names in rows.values() if names)),
        )
    return found


class TermChoice:
    """The choice among the coefficients of some models, which go by their full names."""

    def __init__(self, models: Sequence[Estimates], keep: Patterns, drop: Patterns) -> None:
        rows: dict[str, list[str]] = {}
        for model in models:
            rows |= _names_of_coefficients(model)
        self._ranks = chosen_rows(rows, keep, drop)
        designs = [design for model in models for design in model.equation.designs]
        large = {label for design in designs for label in _large_terms(design)}
        # Whatever `keep` names is shown in full.
        self._folded = (
            set() if as_patterns(keep) else {name for name in self._ranks if rows[name][0] in large}
        )
        undropped = chosen_rows(rows, None, drop)
        shown = {names[0] for name, names in rows.items() if self.shows(name)}
        #: The labels of the terms that are one row.
        self.folded_terms = (large - shown) & {rows[name][0] for name in undropped}

    def includes(self, name: str) -> bool:
        """Whether a coefficient was chosen, even if it is folded away."""
        return name in self._ranks

    def shows(self, name: str) -> bool:
        """Whether a coefficient has a row."""
        return name in self._ranks and name not in self._folded

    def rank(self, names: Iterable[str]) -> float:
        """What puts coefficients in the order of `keep`."""
        return min((self._ranks[name] for name in names if name in self._ranks), default=float("inf"))

    def omissions(self, model: Estimates, labels: TermLabels) -> list[Message]:
        """A note on the terms that lack some of their rows, since the others are adjusted for them."""
        texts = []
        for own in model.equation.terms:
            design = model.equation.designs[own.formula]
            is_whole = all(self.shows(model.names[column]) for column in own.columns)
            if not is_whole and design.term_label(own.term) not in self.folded_terms:
                is_part = any(self.shows(model.names[column]) for column in own.columns)
                text = labels.term(design, own.term)
                texts.append(Message("part of {term}", term=text) if is_part else text)
        listed = list(dict.fromkeys(texts))
        return [Message("In the model but not shown: {terms}.", terms=listed)] if listed else []


def _large_terms(design: Design) -> list[str]:
    terms = zip(design.terms, design.spans, strict=True)
    return [design.term_label(t) for t, span in terms if design.factors_of(t) and len(span) > MOST_DUMMIES]


def _names_of_coefficients(model: Estimates) -> dict[str, list[str]]:
    """All that each answers to. Its term's label is the first."""
    rows = {model.names[place]: [model.names[place]] for place in thresholds(model)}
    for predictor in linear_predictors(model):
        design, of_term = predictor.design, dict[int, list[str]]()
        for term, span in zip(design.terms, design.spans, strict=True):
            variables = [design.variables[place] for place in term.variables]
            names = [design.term_label(term), *(name for v in variables for name in (v.label, *v.columns))]
            of_term |= dict.fromkeys(span, names)
        for column, place in zip(predictor.columns, predictor.parameters, strict=True):
            rows[model.names[place]] = [*of_term.get(column, ()), design.names[column], model.names[place]]
    return rows
