"""Which comparisons a model supports, and their numbers. The wording is in `meaning`."""

from collections import Counter
from dataclasses import dataclass, replace
from enum import Enum, auto
from math import log
from typing import NamedTuple, TypeAlias

import numpy as np

from kaiki.design.design import Design, Term, Variable
from kaiki.estimation.records import Columns, Regression
from kaiki.formula.syntax import Call, Constant, Name, Node, columns_in, plain_column
from kaiki.inference.estimands import Estimand
from kaiki.inference.grid import CategoricalFocal, NumericFocal, focals_of
from kaiki.inference.tables import wald_columns
from kaiki.likelihoods.links import Scale
from kaiki.present.coefficients import LEVEL, wald_rows
from kaiki.present.numerals import round_step

MOST_COLUMNS = 15
MOST_LEVELS = 12
_LEVELS_OF_A_LARGE_FACTOR = 3
# Each level or slope costs a pass. Past this many visits to rows, averages are taken over a sample.
_MOST_VISITS = 20_000_000
_SAMPLE_ROWS = 100_000


class Interval(NamedTuple):
    """An estimate with its 95% limits."""

    estimate: float
    low: float
    high: float

    def times(self, factor: float) -> "Interval":
        """In other units. The factor is positive."""
        return Interval(*(value * factor for value in self))

    def exp(self) -> "Interval":
        with np.errstate(over="ignore"):
            return Interval(*np.exp(self).tolist())


#: Average effects by the identity of their focal column, and the place of their level.
Averages: TypeAlias = dict[tuple[int, int | None], Interval]


class Move(Enum):
    """How two rows that are compared differ."""

    LEVEL = auto()
    UNITS = auto()
    DAYS = auto()
    TIMES = auto()
    STANDARD_DEVIATION = auto()


@dataclass(frozen=True)
class Comparison:
    """`name` moves by `size`, or from `baseline` to `level`."""

    name: str
    move: Move
    size: float = 1.0
    level: str = ""
    baseline: str = ""


@dataclass(frozen=True)
class Reading:
    """A comparison with the change in η that goes with it, where one coefficient tells that.

    `entangled` says that its column is aliased, or stands in for one that is. `average` is on
    the response's scale: a difference between levels, or a slope for each `per` of `column`.
    """

    comparison: Comparison
    change: Interval | None
    entangled: bool = False
    average: Interval | None = None
    per: float = 1.0


@dataclass(frozen=True)
class Subject:
    """A column of the data, or an expression that has its columns to itself.

    `through` names its terms if no single coefficient describes it.
    """

    name: str
    readings: list[Reading]
    through: list[str]
    levels_left_out: int = 0


@dataclass(frozen=True)
class Subjects:
    """`sampled` is the number of rows behind the averages, if that is not all of them."""

    shown: list[Subject]
    left_out: int
    sampled: int | None


def subjects_of(regression: Regression) -> Subjects:
    """The first of a model's variables, in the order of its formula."""
    design = regression.estimates.design
    terms_of = _terms_by_column(design)
    columns = list(terms_of)[:MOST_COLUMNS]
    if not columns:
        return Subjects([], 0, None)
    changes = focals_of(regression.rows, columns)
    lone = {column: _lone_term(design, terms_of, column) for column in columns}
    averages, sampled = _averages(regression, changes, lone)
    subjects, done = [], set()
    for column, term in lone.items():
        own = [change for change in changes if change.column == column]
        if term is None:
            through = [design.term_label(term) for term in terms_of[column]]
            through += ["offset()"] * (column in columns_in(*design.offsets))
            subjects.append(_by_averages(design, own, averages, through))
        elif term not in done:
            done.add(term)
            subjects.append(_by_coefficients(regression, term, own[0], averages))
    return Subjects(subjects, len(terms_of) - len(columns), sampled)


def log_base(node: Node | None) -> tuple[Node, float] | None:
    """x and the base, if the expression is a logarithm of x to a fixed base above 1."""
    if not isinstance(node, Call) or node.function not in ("log", "log2", "log10"):
        return None
    first, *rest = node.arguments
    if not rest:
        return first, {"log": np.e, "log2": 2.0, "log10": 10.0}[node.function]
    if isinstance(base := rest[0], Constant) and isinstance(base.value, float) and base.value > 1:
        return first, base.value
    return None


def _terms_by_column(design: Design) -> dict[str, list[Term]]:
    terms_of: dict[str, list[Term]] = {}
    for term in design.terms:
        for column in dict.fromkeys(c for place in term.variables for c in design.variables[place].columns):
            terms_of.setdefault(column, []).append(term)
    return terms_of


def _lone_term(design: Design, terms_of: dict[str, list[Term]], column: str) -> Term | None:
    """The column's term, if its coefficients can be read one at a time."""
    term = terms_of[column][0]
    variable = design.variables[term.variables[0]]
    in_offsets = columns_in(*design.offsets)
    shared = any(len(terms_of[name]) > 1 or name in in_offsets for name in variable.columns)
    readable = bool(term.contrasted) if variable.levels else variable.width == 1
    return term if len(term.variables) == 1 and readable and not shared else None


def _averages(
    regression: Regression, changes: list[NumericFocal | CategoricalFocal], lone: dict[str, Term | None]
) -> tuple[Averages, int | None]:
    """Average effects by column and contrast, where they add to what the coefficients say."""
    model, passes = regression.estimates, Counter[str]()
    for change in changes:
        passes[change.column] += len(change.names) if isinstance(change, CategoricalFocal) else 2
    straight = model.likelihood.link.scale is Scale.MEAN
    wanted = [c for c, count in passes.items() if count <= MOST_LEVELS and not (straight and lone[c])]
    if not wanted:
        return {}, None
    costly = regression.rows.totals.rows * sum(passes[column] for column in wanted) > _MOST_VISITS
    sample = regression.rows.sample(_SAMPLE_ROWS) if costly else None
    estimand = Estimand([change for change in changes if change.column in wanted], {})
    found = estimand.estimate(model, sample or regression.rows)
    estimates, errors = np.array([(e.estimate, e.error) for e in found]).reshape(-1, 2).T
    table = wald_columns(estimates, errors, model.test_df, LEVEL)
    averages = {(id(e.focal), e.level): own for e, own in zip(found, _intervals(table), strict=True)}
    return averages, sample.totals.rows if sample else None


def _intervals(table: Columns) -> list[Interval]:
    columns = (table[name].tolist() for name in ("estimate", "conf_low", "conf_high"))
    return [Interval(*row) for row in zip(*columns, strict=True)]


def _with_average(reading: Reading, change: NumericFocal | CategoricalFocal, averages: Averages) -> Reading:
    comparison = reading.comparison
    levels = change.names if isinstance(change, CategoricalFocal) else []
    found = averages.get((id(change), levels.index(comparison.level) if comparison.level in levels else None))
    if not (found and np.isfinite(found.estimate)):
        return reading
    per = _step(change)
    return replace(reading, average=found.times(per), per=per)


def _step(change: NumericFocal | CategoricalFocal) -> float:
    return 1.0 if isinstance(change, CategoricalFocal) else round_step(change.sd)


def _of_column(design: Design, change: NumericFocal | CategoricalFocal) -> list[Comparison]:
    """The comparisons in a column's own units or levels."""
    if isinstance(change, NumericFocal):
        move = Move.DAYS if design.kinds[change.column] == "date" else Move.UNITS
        return [Comparison(change.column, move, _step(change))]
    name = change.column if change.variable is None else design.variables[change.variable].label
    return _of_levels(name, change.names[: MOST_LEVELS + 1])


def _of_levels(name: str, levels: list[str]) -> list[Comparison]:
    return [Comparison(name, Move.LEVEL, level=level, baseline=levels[0]) for level in levels[1:]]


def _by_averages(
    design: Design,
    changes: list[NumericFocal | CategoricalFocal],
    averages: Averages,
    through: list[str],
) -> Subject:
    readings = (
        _with_average(Reading(comparison, None), change, averages)
        for change in changes
        for comparison in _of_column(design, change)
    )
    return Subject(changes[0].column, [reading for reading in readings if reading.average], through)


def _by_coefficients(
    regression: Regression, term: Term, change: NumericFocal | CategoricalFocal, averages: Averages
) -> Subject:
    model, design = regression.estimates, regression.estimates.design
    variable, span = design.variables[term.variables[0]], design.spans[design.terms.index(term)]
    columns = list(span if len(span) < MOST_LEVELS else span[:_LEVELS_OF_A_LARGE_FACTOR])
    name, comparisons, factor = _of_variable(design, variable, change, len(columns))
    intervals, readings = _intervals(wald_rows(model, columns)), []
    probe = regression.solution.aliased.probe() if regression.solution.aliased else None
    for column, comparison, interval in zip(columns, comparisons, intervals, strict=True):
        entangled = bool(probe and probe.moves(np.eye(1, design.width, column))[0])
        reading = Reading(comparison, interval.times(factor), entangled)
        # An average belongs to a column. It goes with the coefficient only if they compare the same things.
        alike = comparison.move is not Move.LEVEL or comparison in _of_column(design, change)
        readings.append(
            _with_average(reading, change, averages) if alike and len(variable.columns) == 1 else reading
        )
    return Subject(name, readings, [], len(span) - len(columns))


def _of_variable(
    design: Design, variable: Variable, change: NumericFocal | CategoricalFocal, count: int
) -> tuple[str, list[Comparison], float]:
    """Its name, the comparison for each of `count` coefficients, and the multiple of them that this makes."""
    node = variable.node
    if variable.levels:
        name = plain_column(node) or variable.label
        return name, _of_levels(name, variable.levels.names[: count + 1]), 1.0
    if isinstance(node, Name):
        return node.name, _of_column(design, change), _step(change)
    if (logarithm := log_base(node)) and isinstance(inner := logarithm[0], Name):
        size = 2.0 if logarithm[1] == 2 else 1.1
        return inner.name, [Comparison(inner.name, Move.TIMES, size)], log(size, logarithm[1])
    match node:
        case Call("scale", (Name(name),)):
            return name, [Comparison(name, Move.STANDARD_DEVIATION, design.learned[node.text][1])], 1.0
    name = variable.columns[0] if len(variable.columns) == 1 else variable.label
    return name, [Comparison(variable.label, Move.UNITS)], 1.0
