"""A formula's terms with all that was learned from the data, frozen so that new rows are coded alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

from kaiki.data.table import Kind
from kaiki.design.complete_cases import CompleteCases
from kaiki.design.groupings import Grouping
from kaiki.design.levels import Levels, OpenLevels
from kaiki.formula.evaluate import Learned
from kaiki.formula.lumping import OTHER, lump_in
from kaiki.formula.missing import may_be_missing, required_columns
from kaiki.formula.syntax import Name, Node, calls, columns_in, label

INTERCEPT = "(Intercept)"
DOUBLE = "float64"


@dataclass(frozen=True, eq=False)
class Variable:
    """An expression of the formula: a factor if it has levels, else `width` columns of numbers.

    `precision` is the relative rounding error of its values.
    """

    node: Node
    levels: Levels | None = None
    width: int = 1
    precision: float = 2.0**-53

    @property
    def label(self) -> str:
        return label(self.node)

    @cached_property
    def columns(self) -> list[str]:
        """The data's columns that it is made from."""
        return columns_in(self.node)


@dataclass(frozen=True)
class Term:
    """A product of variables. A factor in `contrasted` has no column for its baseline."""

    variables: tuple[int, ...]
    contrasted: frozenset[int]


@dataclass(frozen=True, eq=False)
class Design:
    """How a row of the data becomes a row of X and an offset."""

    formula: str
    response: Node | None
    variables: tuple[Variable, ...]
    terms: tuple[Term, ...]
    offsets: tuple[Node, ...]
    intercept: bool
    learned: Learned
    #: What each column that a prediction needs held when the model was fitted.
    kinds: dict[str, Kind]
    #: Whether this is a second formula. It shares the first's variables, and its offsets are among them.
    is_side: bool = False
    #: The largest first. Their effects are random, unless the design `absorbs` them.
    groupings: tuple[Grouping, ...] = ()
    absorbs: bool = False

    @property
    def response_label(self) -> str:
        return label(self.response) if self.response else "y"

    def form(self, column: str) -> str | None:
        """The clock or the float type that a column had when the model was fitted."""
        form: str | None = self.learned.get(Name(column).text) if self.learned else None
        return form

    def with_forms(self, forms: Mapping[str, str]) -> "Design":
        """The design with these forms of its columns, which are saved among what was learned."""
        forms = dict.fromkeys(self.tested, DOUBLE) | dict(forms)
        learned = self.learned | {Name(column).text: form for column, form in forms.items()}
        return replace(self, learned=learned) if forms else self

    @property
    def nodes(self) -> list[Node]:
        """The expressions that a prediction needs."""
        return [*(variable.node for variable in self.variables), *self.offsets]

    @cached_property
    def tested(self) -> list[str]:
        """The numeric columns that are compared or cut."""
        nodes = (
            node
            for node in self.nodes
            if not isinstance(node, Name) and calls(node, "==", "!=", "<", "<=", ">", ">=", "cut")
        )
        return [column for column in columns_in(*nodes) if self.kinds[column] == "number"]

    @cached_property
    def plain_numbers(self) -> list[str]:
        """For each variable, its column if it is a number just as that stands, and else ""."""
        return [v.node.name if isinstance(v.node, Name) and v.levels is None else "" for v in self.variables]

    @cached_property
    def plain_terms(self) -> list[str]:
        """The same for each term. Those are by far the commonest, and there may be thousands."""
        return [self.plain_numbers[own.variables[0]] if len(own.variables) == 1 else "" for own in self.terms]

    @cached_property
    def lumps_without_other(self) -> tuple[int, ...]:
        """The places of each lump() that found no rare level, and so has no coefficient for an unseen one."""
        return tuple(
            place
            for place, variable in enumerate(self.variables)
            if variable.levels and lump_in(variable.node) and OTHER not in variable.levels.names
        )

    @cached_property
    def is_open(self) -> bool:
        """Whether some factor has a level for values that the fit has not seen."""
        return any(isinstance(variable.levels, OpenLevels) for variable in self.variables)

    @cached_property
    def cases(self) -> CompleteCases:
        """What tells the rows of new data that cannot be predicted."""
        return CompleteCases(
            tuple(required_columns(self.nodes)), (), tuple(filter(may_be_missing, self.nodes))
        )

    @property
    def written_groupings(self) -> list[Grouping]:
        """In the formula's order."""
        return sorted(self.groupings, key=lambda own: own.place)

    @cached_property
    def group_cases(self) -> CompleteCases:
        """What tells the rows of new data whose groups are missing."""
        nodes = [node for grouping in self.groupings for node in grouping.factors]
        return CompleteCases(tuple(required_columns(nodes)), (), tuple(filter(may_be_missing, nodes)))

    @cached_property
    def level_counts(self) -> list[int]:
        """For each variable; 0 unless it is a factor."""
        return [0 if own.levels is None else len(own.levels.labels) for own in self.variables]

    def sizes(self, term: Term) -> list[int]:
        """How many columns each of a term's variables brings."""
        counts = self.level_counts
        return [
            counts[v] - (v in term.contrasted) if counts[v] else self.variables[v].width
            for v in term.variables
        ]

    @cached_property
    def spans(self) -> list[range]:
        """The columns of X that belong to each term."""
        spans, start = [], int(self.intercept)
        for term, name in zip(self.terms, self.plain_terms, strict=True):
            spans.append(range(start, start := start + (1 if name else prod(self.sizes(term)))))
        return spans

    @cached_property
    def width(self) -> int:
        """The number of columns of X."""
        return self.spans[-1].stop if self.terms else int(self.intercept)

    @cached_property
    def names(self) -> list[str]:
        """The columns' names. Odd names get their backticks back if that is needed to tell them apart."""
        names = self._names([variable.label for variable in self.variables])
        if len(set(names)) < len(names):
            names = self._names([variable.node.text for variable in self.variables])
        if len(set(names)) < len(names):
            names = [f"{name}#{place}" if names.count(name) > 1 else name for place, name in enumerate(names)]
        return names

    @cached_property
    def variables_by_column(self) -> dict[str, list[int]]:
        """The places of the variables that are made from each of the data's columns."""
        places: dict[str, list[int]] = {}
        for place, variable in enumerate(self.variables):
            for column in variable.columns:
                places.setdefault(column, []).append(place)
        return places

    @cached_property
    def terms_by_column(self) -> dict[str, list[int]]:
        """The places of the terms that use each of the data's columns."""
        places: dict[str, list[int]] = {}
        for place, term in enumerate(self.terms):
            for column in {name for own in term.variables for name in self.variables[own].columns}:
                places.setdefault(column, []).append(place)
        return places

    def term_label(self, term: Term) -> str:
        """A term's name, such as `x:race`."""
        return ":".join(self.variables[place].label for place in term.variables)

    def factors_of(self, term: Term) -> tuple[int, ...]:
        """Those of a term's variables that are factors."""
        return tuple(filter(self.level_counts.__getitem__, term.variables))

    def _names(self, labels: list[str]) -> list[str]:
        names = [INTERCEPT] if self.intercept else []
        for term, is_plain in zip(self.terms, self.plain_terms, strict=True):
            if is_plain:
                names.append(labels[term.variables[0]])
                continue
            first, *others = (self._parts(place, labels[place], term) for place in term.variables)
            for parts in others:
                first = [f"{earlier}:{part}" for part in parts for earlier in first]
            names += first
        return names

    def _parts(self, place: int, name: str, term: Term) -> list[str]:
        variable = self.variables[place]
        if variable.levels:
            return [f"{name}[{level}]" for level in variable.levels.names[place in term.contrasted :]]
        if variable.width == 1 or isinstance(variable.node, Name):
            return [name]
        return [f"{name}[{number}]" for number in range(1, variable.width + 1)]


def code_terms(
    terms: Sequence[tuple[int, ...]], variables: Sequence[Variable], intercept: bool
) -> tuple[Term, ...]:
    """Decide which factors get contrasts.

    A factor does if the rest of its term is empty or lies within an earlier term. With no intercept,
    the first factor of the first term that has one gets every level. A term that would have no column goes.
    """
    coded, stand_in_needed = [], not intercept
    containing: list[set[int]] = [set() for _ in variables]
    is_factor = [bool(own.levels) for own in variables]
    for number, term in enumerate(terms):
        contrasted = set(factors := list(filter(is_factor.__getitem__, term)))
        if len(term) > 1:
            rests = ([containing[place] for place in term if place != factor] for factor in factors)
            contrasted = {
                factor for factor, rest in zip(factors, rests, strict=True) if set.intersection(*rest)
            }
        if factors and stand_in_needed:
            contrasted, stand_in_needed = contrasted - {factors[0]}, False
        if not contrasted or all(len(variables[factor].levels or ()) > 1 for factor in contrasted):
            coded.append(Term(term, frozenset(contrasted)))
        for place in term:
            containing[place].add(number)
    return tuple(coded)
