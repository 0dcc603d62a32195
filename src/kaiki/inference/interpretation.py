"""Which comparisons between rows a model supports, each by a coefficient or by an average effect."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from math import log
from typing import NamedTuple

import numpy as np

from kaiki.design.design import Design, Term, Variable
from kaiki.estimation.records import Columns, Estimates, Regression
from kaiki.formula.syntax import Call, Constant, Name, Node, columns_in, plain_column
from kaiki.inference.estimands import Effect, Estimand
from kaiki.inference.grid import CategoricalFocal, Focal, NumericFocal, focals_of
from kaiki.inference.linear_predictors import LinearPredictor, linear_predictors
from kaiki.inference.reasons import aliased_spaces
from kaiki.inference.tables import LEVEL, wald_columns, wald_rows
from kaiki.likelihoods.links import LINKS, Scale

MOST_COLUMNS = 15
MOST_LEVELS = 12
MOST_PREDICTORS = 6
_LEVELS_OF_A_LARGE_FACTOR = 3
# Each level or slope costs a pass. Past this many visits to rows, averages are taken over a sample.
_MOST_VISITS = 20_000_000
_SAMPLE_ROWS = 100_000
_SLIGHT_LOG_RATIO = 0.01


class IntervalEstimate(NamedTuple):
    """An estimate with its 95% limits."""

    estimate: float
    low: float
    high: float

    def times(self, factor: float) -> "IntervalEstimate":
        """In other units, or of the opposite sign."""
        estimate, low, high = (value * factor for value in self)
        return IntervalEstimate(estimate, low, high) if factor > 0 else IntervalEstimate(estimate, high, low)

    def probability(self) -> "IntervalEstimate":
        """From log odds."""
        return IntervalEstimate(*LINKS["logit"].mean(np.array(self)).value.tolist())

    def exp(self) -> "IntervalEstimate":
        with np.errstate(over="ignore"):
            return IntervalEstimate(*np.exp(self).tolist())


class ChangeKind(Enum):
    """How two rows that are compared differ."""

    LEVEL = auto()
    UNITS = auto()
    DAYS = auto()
    TIMES = auto()
    STANDARD_DEVIATION = auto()


@dataclass(frozen=True)
class Comparison:
    """`name` changes by `size`, or from `baseline` to `level`."""

    name: str
    kind: ChangeKind
    size: float = 1.0
    level: str = ""
    baseline: str = ""


@dataclass(frozen=True)
class AverageEffect:
    """On the response's scale, for each category: a slope for each `per`, or the difference at a `level`."""

    focal: Focal
    level: int | None
    per: float
    by_category: list[IntervalEstimate]


@dataclass(frozen=True)
class EstimatedComparison:
    """A comparison with the `change` in η that goes with it, where one coefficient tells that.

    `is_confounded` says that its column is aliased, or stands in for one that is.
    """

    comparison: Comparison
    change: IntervalEstimate | None
    is_confounded: bool = False
    average: AverageEffect | None = None


@dataclass(frozen=True)
class VariableEffects:
    """The comparisons of a column of the data, or of an expression that has its columns to itself.

    `through` names its terms if no single coefficient describes it.
    """

    name: str
    comparisons: list[EstimatedComparison]
    through: list[str]
    levels_left_out: int = 0


@dataclass(frozen=True)
class Interpretation:
    """The variables of each of the first linear predictors.

    Where one predictor gives one mean, each comparison has its average effect. Elsewhere an average
    belongs to no one coefficient, and is in `overall`, as is a variable that no single one describes.
    `sampled` is the number of rows behind the averages, if that is not all of them.
    """

    by_predictor: list[list[VariableEffects]]
    overall: list[VariableEffects] | None
    left_out: int
    sampled: int | None

    @property
    def names(self) -> set[str]:
        """Those of the variables that are compared."""
        variables = self.overall or [variable for own in self.by_predictor for variable in own]
        return {variable.name for variable in variables}


def interpret(regression: Regression) -> Interpretation:
    """The first of a model's variables, in the order of its formulas."""
    model, designs = regression.estimates, regression.estimates.equation.designs
    predictors = linear_predictors(model)
    every = list(dict.fromkeys(column for design in designs for column in _terms_by_column(design)))
    columns = every[:MOST_COLUMNS]
    focals = focals_of(regression.rows, columns) if columns else []
    lone = [_lone_terms(design, columns) for design in designs]
    averages, sampled = _averages(regression, focals, lone[0])
    left_out = len(every) - len(columns)
    if len(predictors) == 1 and not model.likelihood.categories:
        variables = _variables(regression, predictors[0], lone[0], focals, averages)
        return Interpretation([variables], None, left_out, sampled)
    readable = [{column: term for column, term in own.items() if term} for own in lone]
    by_predictor = [
        _variables(regression, own, readable[own.formula], focals, []) for own in predictors[:MOST_PREDICTORS]
    ]
    overall = [
        _by_averages(model, column, averages, all(own.get(column, True) for own in lone))
        for column in columns
    ]
    return Interpretation(by_predictor, overall, left_out, sampled)


def means_at_intercept(model: Estimates) -> list[float]:
    """Each category's mean where all other columns are 0, if it is valid and no alias decides it."""
    equation, likelihood = model.equation, model.likelihood
    if not all(own.intercept and not own.absorbs for own in equation.designs) or equation.undetermined:
        return []
    values = equation.estimates[[span.start for span in equation.predictors.spans]]
    low, high = likelihood.eta_range
    if not low < values[0] < high or not np.isfinite(values).all():
        return []
    if likelihood.mixing is not None:
        values = np.linalg.solve(likelihood.mixing, values)
    with np.errstate(over="ignore"):
        means = np.concatenate(likelihood.predict(list(values[:, None])))
    return means.tolist() if np.isfinite(means).all() else []


def constant_predictor(model: Estimates, predictor: LinearPredictor) -> IntervalEstimate | None:
    """Its η, if that is the same in every row and the data settle it."""
    if predictor.design.terms or predictor.design.offsets or not predictor.has_intercept:
        return None
    (interval,) = _intervals(wald_rows(model, [predictor.start]))
    return None if np.isnan(interval.estimate) else interval


def larger_units(regression: Regression, terms: list[tuple[Term, range]]) -> dict[int, float]:
    """For each column of X whose ratio for one unit, such as one yen, is all but 1: a larger change."""
    model, places = regression.estimates, {}
    for term, span in terms:
        variable, place = model.design.variables[term.variables[0]], span[0]
        is_plain = len(term.variables) == 1 and not variable.levels and isinstance(variable.node, Name)
        if is_plain and abs(model.equation.estimates[place]) < _SLIGHT_LOG_RATIO:
            places[variable.columns[0]] = place
    focals = focals_of(regression.rows, list(places)) if places else []
    return {places[f.column]: f.unit for f in focals if isinstance(f, NumericFocal) and f.sd > 1}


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


def _variables(
    regression: Regression,
    predictor: LinearPredictor,
    lone: Mapping[str, Term | None],
    focals: list[Focal],
    averages: list[AverageEffect],
) -> list[VariableEffects]:
    variables, done = [], set()
    for column, term in lone.items():
        if term is None:
            variables.append(_by_averages(regression.estimates, column, averages, is_readable=False))
        elif term not in done:
            done.add(term)
            focal = next(focal for focal in focals if focal.column == column)
            own = [average for average in averages if average.focal.column == column]
            variables.append(_by_coefficients(regression, predictor, term, focal, own))
    return variables


def _by_averages(
    model: Estimates, column: str, averages: list[AverageEffect], is_readable: bool
) -> VariableEffects:
    design, own = model.design, (average for average in averages if average.focal.column == column)
    found = [EstimatedComparison(_of_focal(design, a.focal, a.level), None, average=a) for a in own]
    through = [
        term.label
        for term in model.equation.terms
        if any(column in design.variables[place].columns for place in term.term.variables)
    ]
    through += ["offset()"] * any(column in columns_in(*each.offsets) for each in model.equation.designs)
    return VariableEffects(column, found, [] if is_readable else through)


def _lone_terms(design: Design, columns: list[str]) -> dict[str, Term | None]:
    """For those of the columns that a formula has."""
    terms_of = _terms_by_column(design)
    return {column: _lone_term(design, terms_of, column) for column in terms_of if column in columns}


def _lone_term(design: Design, terms_of: dict[str, list[Term]], column: str) -> Term | None:
    """The column's term, if its coefficients can be read one at a time."""
    term = terms_of[column][0]
    variable = design.variables[term.variables[0]]
    in_offsets = columns_in(*design.offsets)
    shared = any(len(terms_of[name]) > 1 or name in in_offsets for name in variable.columns)
    readable = bool(term.contrasted) if variable.levels else variable.width == 1
    return term if len(term.variables) == 1 and readable and not shared else None


def _averages(
    regression: Regression, focals: list[Focal], lone: dict[str, Term | None]
) -> tuple[list[AverageEffect], int | None]:
    """The average effects that add to what the coefficients say, and the size of their sample if any."""
    model, passes = regression.estimates, Counter[str]()
    for focal in focals:
        passes[focal.column] += len(focal.names) if isinstance(focal, CategoricalFocal) else 2
    straight = model.likelihood.link.scale is Scale.MEAN
    wanted = [c for c, count in passes.items() if count <= MOST_LEVELS and not (straight and lone[c])]
    means = len(model.likelihood.categories) or 1
    if not wanted or means > MOST_LEVELS:
        return [], None
    costly = regression.rows.totals.rows * means * sum(passes[column] for column in wanted) > _MOST_VISITS
    sample = regression.rows.sample(_SAMPLE_ROWS) if costly else None
    estimand = Estimand([focal for focal in focals if focal.column in wanted], {})
    averages = _with_limits(estimand.estimate(regression, sample))
    finite = [a for a in averages if np.isfinite([own.estimate for own in a.by_category]).all()]
    return finite, sample.totals.rows if sample else None


def _with_limits(effects: list[Effect]) -> list[AverageEffect]:
    """The categories of one effect come in a run."""
    estimates, errors, df = np.array([(e.estimate, e.error, e.df) for e in effects]).reshape(-1, 3).T
    averages: list[AverageEffect] = []
    for effect, interval in zip(effects, _intervals(wald_columns(estimates, errors, df, LEVEL)), strict=True):
        if effect.mean == 0:
            averages.append(AverageEffect(effect.focal, effect.level, _unit(effect.focal), []))
        averages[-1].by_category.append(interval.times(averages[-1].per))
    return averages


def _intervals(table: Columns) -> list[IntervalEstimate]:
    columns = (table[name].tolist() for name in ("estimate", "conf_low", "conf_high"))
    return [IntervalEstimate(*row) for row in zip(*columns, strict=True)]


def _unit(focal: Focal) -> float:
    return focal.unit if isinstance(focal, NumericFocal) else 1.0


def _of_focal(design: Design, focal: Focal, level: int | None) -> Comparison:
    """A comparison in a column's own units or levels."""
    if isinstance(focal, NumericFocal):
        kind = ChangeKind.DAYS if design.kinds[focal.column] == "date" else ChangeKind.UNITS
        return Comparison(focal.column, kind, focal.unit)
    assert level
    name = focal.column if focal.variable is None else design.variables[focal.variable].label
    return _of_level(name, focal.names, level)


def _of_level(name: str, levels: list[str], level: int) -> Comparison:
    return Comparison(name, ChangeKind.LEVEL, level=levels[level], baseline=levels[0])


def _by_coefficients(
    regression: Regression,
    predictor: LinearPredictor,
    term: Term,
    focal: Focal,
    averages: list[AverageEffect],
) -> VariableEffects:
    model, design = regression.estimates, predictor.design
    variable, own = design.variables[term.variables[0]], design.spans[design.terms.index(term)]
    span = range(predictor.start + own.start, predictor.start + own.stop)
    columns = list(span if len(span) < MOST_LEVELS else span[:_LEVELS_OF_A_LARGE_FACTOR])
    name, comparisons, factor = _of_variable(design, variable, focal, len(columns))
    alike = averages if _compare_alike(design, term.variables[0], focal) else []
    # A slope goes with the one coefficient, and the first level after the baseline with the first.
    by_column = {span.start + (average.level or 1) - 1: average for average in alike}
    probes = [space.probe() for space in aliased_spaces(regression)]
    intervals, found = _intervals(wald_rows(model, columns)), []
    for column, comparison, interval in zip(columns, comparisons, intervals, strict=True):
        is_confounded = any(own.moves(np.eye(1, len(model.names), column))[0] for own in probes)
        found.append(
            EstimatedComparison(comparison, interval.times(factor), is_confounded, by_column.get(column))
        )
    return VariableEffects(name, found, [], len(span) - len(columns))


def _compare_alike(design: Design, place: int, focal: Focal) -> bool:
    """Whether a variable's coefficients and its column's average effects compare the same things."""
    variable = design.variables[place]
    if len(variable.columns) > 1:
        return False
    if isinstance(focal, NumericFocal):
        return not variable.levels
    is_the_column = plain_column(variable.node) if variable.levels else isinstance(variable.node, Name)
    return bool(is_the_column) or focal.variable == place


def _of_variable(
    design: Design, variable: Variable, focal: Focal, count: int
) -> tuple[str, list[Comparison], float]:
    """Its name, the comparison for each of `count` coefficients, and the multiple of them that this makes."""
    node = variable.node
    if variable.levels:
        name = plain_column(node) or variable.label
        return name, [_of_level(name, variable.levels.names, place + 1) for place in range(count)], 1.0
    if isinstance(node, Name):
        return node.name, [_of_focal(design, focal, 1)], _unit(focal)
    if (logarithm := log_base(node)) and isinstance(inner := logarithm[0], Name):
        size = 2.0 if logarithm[1] == 2 else 1.1
        return inner.name, [Comparison(inner.name, ChangeKind.TIMES, size)], log(size, logarithm[1])
    match node:
        case Call("scale", (Name(name),)):
            return name, [Comparison(name, ChangeKind.STANDARD_DEVIATION, design.learned[node.text][1])], 1.0
    name = variable.columns[0] if len(variable.columns) == 1 else variable.label
    return name, [Comparison(variable.label, ChangeKind.UNITS)], 1.0
