"""The first look at the rows: which take part, what they hold, and what the formula must learn."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from kaiki.data.source import Source
from kaiki.data.sums import Extent, First, product, weighted_sum
from kaiki.data.table import Array, Coded, Column, Kind, Table, gaps, kind_of
from kaiki.design.categories import require_few
from kaiki.design.complete_cases import (
    CompleteCases,
    Dropped,
    as_finite_numbers,
    finite_numbers,
    lost,
    with_value,
)
from kaiki.design.conform import form_of
from kaiki.design.frames import Roles, checked_value
from kaiki.design.groupings import factor_of
from kaiki.design.levels import Frequencies, Levels
from kaiki.design.lost_rows import AllRows, drop_reasons
from kaiki.design.ranks import declared_by_the_data
from kaiki.design.response import check_range, has_fractions, raw_response, trials_node
from kaiki.design.rows import as_index
from kaiki.errors import KaikiError
from kaiki.formula.codebooks import codebook_key
from kaiki.formula.condition import Condition, ranked_columns
from kaiki.formula.declared import levels_key
from kaiki.formula.evaluate import Learned, cannot_compute, evaluate, learn, learners
from kaiki.formula.learning import EmpiricalDistribution
from kaiki.formula.missing import may_be_missing, required_columns
from kaiki.formula.syntax import Name, Node, columns_in
from kaiki.formula.terms import Formula
from kaiki.formula.values import TooAlike, Unusable, as_factor, numbers
from kaiki.likelihoods.likelihood import Likelihood

_BLOCK_CELLS = 2_000_000
_ROWS_PER_LABEL = 30


class Descriptives(NamedTuple):
    """Sums over the rows that take part. `repeated_rows` and `weight` include frequencies."""

    rows: int
    repeated_rows: float
    weight: float
    #: The (name, kind, form) of the columns that a prediction needs.
    kinds: dict[tuple[str, Kind, str | None], int]
    #: For each variable, its labels or its First((width, dtype)).
    variables: tuple[Any, ...]
    outcomes: Frequencies | None
    clusters: Frequencies | None
    #: The labels of each factor that groups the rows.
    groups: tuple[Frequencies, ...]
    y_sum: float
    y_extent: Extent | None
    offset_sum: float
    #: The blocks with a count that is not whole; not whole even times its weight; and not just 0 or 1.
    fractional: int
    fractional_totals: int
    graded: int


class ScreenedRows(NamedTuple):
    """All the rows, those dropped by (reason, name), and the descriptives of the rest if any are left."""

    rows: int
    dropped: Dropped
    descriptives: Descriptives | None


@dataclass(frozen=True)
class Screening:
    """What a fit asks of its data. `trusted` has one row of each column that it need not read."""

    formula: Formula
    roles: Roles
    likelihood: Likelihood
    event: object = None
    levels: Mapping[str, Sequence[object]] = field(default_factory=dict)
    trusted: Mapping[str, Column] = field(default_factory=dict)
    where: Condition | None = None
    #: Whether a factor with one level is let pass, with no column, as a part of some data can make one.
    is_part: bool = False

    @cached_property
    def _block_rows(self) -> int:
        """A block is copied if it has rows to drop, so a wide one must be short."""
        searched = len(self.formula.predictor_columns) - len(self.trusted)
        return min(max(_BLOCK_CELLS // (searched + 4), 8192), 1 << 18)

    @cached_property
    def _has_gaps(self) -> bool:
        """Whether complete cases may still have missing values, for the formula to see to."""
        formula = self.formula
        return any(
            node and may_be_missing(node) for node in (formula.response, *formula.variables, *formula.offsets)
        )

    def choosing(self, node: Node, source: Source) -> "Screening":
        """The same for only the rows in which a condition holds."""
        names, books, frequency = columns_in(node), source.origin.codebooks, self.roles.frequency
        learned: Learned = {codebook_key(name): dict(books[name]) for name in names if name in books}
        # Declared levels refuse any other value, which may be just what the condition is to leave out.
        ranked = (name for name in ranked_columns(node) if name in self.levels)
        learned |= {levels_key(name): list(self.levels[name]) for name in ranked}
        cases = CompleteCases(()) if frequency is None else CompleteCases((frequency,), (Name(frequency),))
        self._learn([node], source, cases, learned, has_gaps=True)
        return replace(self, where=Condition(node, learned))

    def run(self, source: Source) -> tuple[CompleteCases, Learned, ScreenedRows]:
        """Learn what the formula's functions need, and then screen the rows."""
        formula = self.formula
        used = set(formula.columns) - {
            self.roles.weights,
            self.roles.frequency,
        }
        books = source.origin.codebooks
        learned: Learned = {codebook_key(name): dict(books[name]) for name in books if name in used}
        assert formula.response
        trials = trials_node(formula.response)
        nodes = [*(trials.arguments if trials else [formula.response]), *formula.variables, *formula.offsets]
        nodes += formula.group_factors
        levels = {name: own for name, own in self.levels.items() if name in used}
        levels |= declared_by_the_data(nodes, source, [*levels, *books])
        learned |= {levels_key(name): list(own) for name, own in levels.items()}
        columns = dict.fromkeys([*required_columns(nodes), *self.roles.columns])
        sizes = [Name(name) for name in (self.roles.weights, self.roles.frequency) if name is not None]
        required = tuple(name for name in columns if name not in self.trusted)
        cases = CompleteCases(required, tuple(sizes), where=self.where)
        whole = source
        if self.trusted:
            read = dict.fromkeys([*formula.columns, *cases.columns])
            source = source.narrowed([name for name in read if name not in self.trusted])
        if trials:
            self._learn([trials], source, cases, learned, self._has_gaps)
            cases = replace(cases, sizes=(*sizes, trials))
        # Rows that are NA or outside a cut() are dropped before anything else is learned.
        if ranges := list(filter(may_be_missing, nodes)):
            self._learn(ranges, source, cases, learned, self._has_gaps)
            cases = replace(cases, ranges=tuple(ranges))
        self._learn(nodes, source, cases, learned, self._has_gaps)
        screened = source.sum(partial(self._screen, cases, learned), self._block_rows)
        if screened is None or screened.descriptives is None:
            raise _no_rows(screened)
        cases = cases.narrowed(screened.dropped)
        # A gap in a row that is dropped anyway would never show in the sums, but it belongs in the note.
        if self.trusted and lost(screened.dropped):
            hidden = whole.sum(partial(self._hidden_gaps, cases, learned), self._block_rows)
            if hidden:
                return replace(self, trusted={}).run(whole)
        return cases, learned, screened

    def _hidden_gaps(self, cases: CompleteCases, learned: Learned, table: Table) -> int:
        read = Table({name: table.columns[name] for name in cases.columns}, range(len(table)), table.locator)
        dropped = np.ones(len(table), bool) if cases.where is None else cases.where.truth(read) > 0
        kept, _ = cases.apply(read, learned)
        dropped[as_index(kept.positions)] = False
        rows = np.flatnonzero(dropped)
        return sum(not np.isfinite(numbers(table.columns[name][rows])).all() for name in self.trusted)

    def _learn(
        self, nodes: Sequence[Node], source: Source, cases: CompleteCases, learned: Learned, has_gaps: bool
    ) -> None:
        if not (calls := learners(nodes)):
            return

        def sum_over(node: Node, read: Callable[..., Any], task: Callable[..., Any]) -> Any:
            visit = partial(self._visit, cases, learned, has_gaps, node, read, task)
            if (total := source.sum(visit, self._block_rows)) is None:
                raise _no_rows(
                    source.sum(
                        partial(_count, replace(cases, ranges=(*cases.ranges, node)), learned),
                        self._block_rows,
                    )
                )
            return total

        def counts(node: Node) -> dict[str, float]:
            seen = sum_over(node, factor_of, Frequencies.of).present()
            return dict(zip(Levels(seen.labels).names, seen.counts.tolist(), strict=True))

        def distribution(node: Node) -> EmpiricalDistribution:
            return EmpiricalDistribution(
                partial(sum_over, node, finite_numbers),
                lambda: rows.seen(node).levels().names,
                partial(counts, node),
            )

        rows = AllRows(source, cases, learned)
        for call in calls:
            if call.text not in learned:
                try:
                    learned[call.text] = learn(call, distribution, learned)
                except Unusable as error:
                    refusal = cannot_compute(call, error)
                    raise rows.mentioning(refusal) if isinstance(error, TooAlike) else refusal from None

    def _visit(
        self,
        cases: CompleteCases,
        learned: Learned,
        has_gaps: bool,
        node: Node,
        read: Callable[[Node, Table, Learned], Any],
        task: Callable[..., Any],
        table: Table,
    ) -> Any:
        table, _ = cases.apply(table, learned)
        table = with_value(node, table, learned) if has_gaps and len(table) else table
        return task(read(node, table, learned), self.roles.numbers(table)[1]) if len(table) else None

    def _screen(self, cases: CompleteCases, learned: Learned, table: Table) -> ScreenedRows:
        kept, dropped = cases.apply(table, learned)
        return ScreenedRows(len(table), dropped, self._descriptives(kept, learned) if len(kept) else None)

    def _descriptives(self, table: Table, learned: Learned) -> Descriptives:
        formula, cluster = self.formula, self.roles.cluster
        assert formula.response
        weights, frequency = self.roles.numbers(table)
        table = table.replace(dict(self.trusted))
        if frequency is not None:
            _require_whole(frequency, str(self.roles.frequency), table)
        y, trials = raw_response(formula.response, table, learned, self._has_categories(table, learned))
        weight = product(product(weights, trials), frequency)
        outcomes, y_sum, extent, fractional, graded = None, 0.0, None, (False, False), False
        if isinstance(y, Coded) and self.likelihood.models_categories:
            require_few(outcomes := Frequencies.of(y, weight), formula.response)
        elif isinstance(y, Coded) and (self.likelihood.models_events or y.labels.dtype == object):
            outcomes = Frequencies.of(y, weight if self.likelihood.models_events else None)
        else:
            y = as_finite_numbers(formula.response, y, table) if isinstance(y, Coded) else y
            y_sum, extent = weighted_sum(y, weight), Extent.of(y)
            check_range(y, extent.low, extent.high, formula.response, table, self.likelihood)
            graded = extent.low < 0 or extent.high > 1 or bool(y.dot(1 - y))
            if graded and self.likelihood.discrete:
                fractional = self._fractional(y, weights if trials is None else trials)
        return Descriptives(
            rows=len(table),
            repeated_rows=len(table) if frequency is None else float(frequency.sum()),
            weight=len(table) if weight is None else float(weight.sum()),
            kinds=self._kinds(table),
            variables=tuple(
                _describe(checked_value(node, table, learned), frequency) for node in formula.variables
            ),
            outcomes=outcomes,
            clusters=None if cluster is None else Frequencies.of(as_factor(table.columns[cluster]), None),
            groups=tuple(
                Frequencies.of(factor_of(node, table, learned), None) for node in formula.group_factors
            ),
            y_sum=y_sum,
            y_extent=extent,
            offset_sum=sum(
                weighted_sum(finite_numbers(node, table, learned), weight) for node in formula.offsets
            ),
            fractional=int(fractional[0]),
            fractional_totals=int(fractional[1]),
            graded=int(graded),
        )

    def _kinds(self, table: Table) -> dict[tuple[str, Kind, str | None], int]:
        """A column that is empty in this block tells nothing."""
        columns = ((name, table.columns[name]) for name in self.formula.predictor_columns)
        if self._has_gaps:
            columns = ((name, column) for name, column in columns if not gaps(column).all())
        return {(name, kind_of(column), form_of(column)): 1 for name, column in columns}

    def _has_categories(self, table: Table, learned: Learned) -> bool:
        """Whether the response is to be read as categories."""
        response = self.formula.response
        if not self.likelihood.models_events or response is None or trials_node(response):
            return self.likelihood.models_categories
        return self.event is not None or isinstance(evaluate(response, table.columns, learned), Coded)

    def _fractional(self, y: Array, sizes: Array | None) -> tuple[bool, bool]:
        """A rate that is weighted by its exposure has no likelihood, but is a sound Poisson model."""
        if self.likelihood.models_events:
            broken = sizes is None or has_fractions(sizes * y * (y < 1))
            return broken, broken
        broken = has_fractions(y)
        return broken, broken and (sizes is None or has_fractions(sizes * y))


def _count(cases: CompleteCases, learned: Learned, table: Table) -> ScreenedRows:
    return ScreenedRows(len(table), cases.apply(table, learned)[1], None)


def _describe(value: Coded | list[Array], frequency: Array | None) -> Frequencies | First:
    """Of listed labels it matters only whether each occurs, which the first rows may already show."""
    if not isinstance(value, Coded):
        return First((len(value), value[0].dtype))
    if len(value) > 4 * (enough := _ROWS_PER_LABEL * len(value.labels) + 1000):
        first = Frequencies.of(value[:enough], None)
        if first.has_listed_labels and first.counts.all():
            return first
    return Frequencies.of(value, frequency)


def _require_whole(frequency: Array, name: str, table: Table) -> None:
    if (broken := frequency != np.rint(frequency)).any():
        row = int(broken.argmax())
        raise KaikiError(
            "The frequency {name} is {value} in {row}, but it must be a whole number. "
            "For other weights use weights=.",
            name=name,
            value=frequency[row],
            row=table.locate(row),
        )


def _no_rows(screened: ScreenedRows | None) -> KaikiError:
    if screened is None:
        return KaikiError("The data has no rows.")
    return KaikiError(
        "No row can be used, out of {count}: {reasons}.",
        count=screened.rows,
        reasons=drop_reasons(screened.dropped),
    )
