"""Which comparisons between rows a model supports, each by a coefficient or by an average effect."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from math import log
from typing import NamedTuple

import numpy as np

from kaiki.design.design import Design, Term, Variable
from kaiki.design.rows import Rows
from kaiki.errors import KaikiError
from kaiki.estimation.records import Estimates, ModelTerm, Regression
from kaiki.formula.syntax import Call, Constant, Name, Node, columns_in, is_call, plain_column
from kaiki.inference.conditional_effects import (
    MOST_COURSES,
    UNCONDITIONAL,
    ConditionalEffect,
    Conditions,
    Course,
    conditional_effects,
    courses,
)
from kaiki.inference.delta import joint_wald
from kaiki.inference.estimands import Effect, Estimand
from kaiki.inference.grid import CategoricalFocal, Focal, NumericFocal, focals_of
from kaiki.inference.intervals import IntervalEstimate, effect_intervals, intervals_of
from kaiki.inference.linear_predictors import LinearPredictor, linear_predictors
from kaiki.inference.overall import NullTest
from kaiki.inference.penalized_tests import has_penalized_tests, penalized_test, quoted_rows
from kaiki.inference.quoted import quoted_level
from kaiki.inference.reasons import aliased_spaces, is_separated
from kaiki.inference.tables import wald_rows
from kaiki.likelihoods.links import Scale
from kaiki.linalg.null_space import Direction

MOST_COLUMNS = 15
MOST_LEVELS = 12
MOST_PREDICTORS = 6
_LEVELS_OF_A_LARGE_FACTOR = 3
# Each level or slope costs a pass. Past this many visits to rows, averages are taken over a sample.
_MOST_VISITS = 20_000_000
_SAMPLE_ROWS = 100_000
_SLIGHT_LOG_RATIO = 0.01
# What a column costs in visits to a row, if its effect is wanted under conditions or along a curve.
_VISITS_IN_DETAIL = 40
_MOST_INTERACTIONS, _MOST_TESTED = 3, 200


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


class Moderation(NamedTuple):
    """A column's effect under the conditions that some `moderators` make; none if they are too many.

    `comparisons` has one for each effect. `p` tests the `term` that joins them all.
    """

    moderators: list[str]
    comparisons: list[Comparison]
    effects: list[ConditionalEffect]
    term: str
    p: float


@dataclass(frozen=True)
class VariableEffects:
    """The comparisons of a column of the data, or of an expression that has its columns to itself.

    `through` names its terms if no single coefficient describes it. Where it interacts or bends, it has
    `moderations` or `courses` and no average, which could hide effects of opposite signs. `p` tests all its
    terms together, and `prominence` ranks it among the variables.
    """

    name: str
    comparisons: list[EstimatedComparison]
    through: list[str]
    levels_left_out: int = 0
    moderations: Sequence[Moderation] = ()
    courses: Sequence[Course] = ()
    p: float = np.nan
    prominence: float = 0.0

    @property
    def is_weak(self) -> bool:
        """Whether neither its test nor any of its intervals tells it from no difference at all."""
        found = [own.change for own in self.comparisons if own.change]
        found += [
            c for own in self.comparisons if own.average and not own.change for c in own.average.by_category
        ]
        interacts = any(own.p < 1 - quoted_level() for own in self.moderations)
        return bool(self.p > 1 - quoted_level()) and not interacts and all(own.is_open for own in found)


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
    has_rows: bool = True

    @property
    def names(self) -> set[str]:
        """Those of the variables that are compared."""
        variables = self.overall or [variable for own in self.by_predictor for variable in own]
        return {variable.name for variable in variables}


def interpret(regression: Regression, tabled: Mapping[str, NullTest] | None = None) -> Interpretation:
    """The first of a model's variables, in the order of its formulas.

    `tabled` has the tests of terms that stand on the same page, and then those decide.
    """
    model = regression.estimates
    columns, left_out = _leading_columns(model)
    focals = focals_of(regression.rows, columns) if columns else []
    lone = [_lone_terms(design, columns) for design in model.equation.designs]
    averaged, detailed, sample = _plan(regression, focals, lone[0])
    details = {
        f.column: own for f in detailed if (own := _in_detail(regression, sample or regression.rows, f))
    }
    averaged = [focal for focal in averaged if focal.column not in details]
    averages = _with_limits(Estimand(averaged, {}).estimate(regression, sample)) if averaged else []
    probes = [space.probe() for space in aliased_spaces(regression)]
    reader = _Reader(
        model, {focal.column: focal for focal in focals}, probes, averages, details, regression, tabled or {}
    )
    return Interpretation(*reader.read(lone), left_out, sample.totals.rows if sample else None)


def interpret_model(model: Estimates) -> Interpretation:
    """The same with no rows, and so with no averages. A quarter of a column's range stands for its spread."""
    columns, left_out = _leading_columns(model)
    limits, probe = model.ranges.limits if model.ranges else {}, model.equation.undetermined
    spans = {column: limits.get(column, (0.0, 4.0)) for column in columns}
    focals = {c: NumericFocal(c, (high - low) / 4, low, (low + high) / 2) for c, (low, high) in spans.items()}
    reader = _Reader(model, focals, [probe] if probe and not is_separated(model) else [], [], {})
    lone = [_lone_terms(design, columns) for design in model.equation.designs]
    return Interpretation(*reader.read(lone), left_out, None, has_rows=False)


def _leading_columns(model: Estimates) -> tuple[list[str], int]:
    """And how many are left out. Those that a penalty dropped are not among either."""
    every = list(dict.fromkeys(c for design in model.equation.designs for c in _terms_by_column(design)))
    if model.path:
        kept = (own.term for own in model.equation.terms if model.equation.centred[own.columns].any())
        every = list(dict.fromkeys(column for term in kept for column in _columns_of(model.design, term)))
    return every[:MOST_COLUMNS], max(len(every) - MOST_COLUMNS, 0)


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
    (interval,) = intervals_of(wald_rows(model, [predictor.start], quoted_level()))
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


def _columns_of(design: Design, term: Term) -> list[str]:
    return list(
        dict.fromkeys(column for place in term.variables for column in design.variables[place].columns)
    )


def _terms_with(model: Estimates, column: str) -> list[ModelTerm]:
    return [own for own in model.equation.terms if column in _columns_of(model.design, own.term)]


@dataclass(frozen=True, eq=False)
class _Reader:
    """A model, with all that its rows have told. `probes` move the coefficients that are confounded."""

    model: Estimates
    focals: Mapping[str, Focal]
    probes: Sequence[Direction]
    averages: Sequence[AverageEffect]
    details: Mapping[str, VariableEffects]
    regression: Regression | None = None
    tabled: Mapping[str, NullTest] = field(default_factory=dict)

    def read(
        self, lone: Sequence[Mapping[str, Term | None]]
    ) -> tuple[list[list[VariableEffects]], list[VariableEffects] | None]:
        """The variables of each linear predictor, and those of the model as a whole."""
        predictors = linear_predictors(self.model)
        if len(predictors) == 1 and not self.model.likelihood.categories:
            terms = {column: None if column in self.details else term for column, term in lone[0].items()}
            return [self._variables(predictors[0], terms)], None
        readable, bare = [{c: t for c, t in own.items() if t} for own in lone], replace(self, averages=[])
        by_predictor = [bare._variables(own, readable[own.formula]) for own in predictors[:MOST_PREDICTORS]]
        overall = [self._by_averages(c, all(own.get(c, True) for own in lone)) for c in self.focals]
        return by_predictor, overall

    def _variables(
        self, predictor: LinearPredictor, lone: Mapping[str, Term | None]
    ) -> list[VariableEffects]:
        variables, done = [], set()
        for column, term in lone.items():
            if term is None:
                variables.append(self._by_averages(column, is_readable=False))
            elif term not in done:
                done.add(term)
                variables.append(self._by_coefficients(predictor, term, self.focals[column]))
        return variables

    def _by_averages(self, column: str, is_readable: bool) -> VariableEffects:
        model, terms = self.model, _terms_with(self.model, column)
        own = (average for average in self.averages if average.focal.column == column)
        found = [EstimatedComparison(_of_focal(model.design, a.focal, a.level), None, average=a) for a in own]
        through = [term.label for term in terms]
        through += ["offset()"] * any(column in columns_in(*each.offsets) for each in model.equation.designs)
        variable = self.details.get(column) or VariableEffects(column, found, [])
        variable = replace(variable, through=[] if is_readable and column not in self.details else through)
        return self._tested(variable, [place for term in terms for place in term.columns.tolist()], column)

    def _by_coefficients(self, predictor: LinearPredictor, term: Term, focal: Focal) -> VariableEffects:
        model, design = self.model, predictor.design
        variable, own = design.variables[term.variables[0]], design.spans[design.terms.index(term)]
        span = range(predictor.start + own.start, predictor.start + own.stop)
        columns = list(span if len(span) < MOST_LEVELS else span[:_LEVELS_OF_A_LARGE_FACTOR])
        name, comparisons, factor = _of_variable(design, variable, focal, len(columns))
        alike = self.averages if _compare_alike(design, term.variables[0], focal) else []
        # A slope goes with the one coefficient, and the first level after the baseline with the first.
        by_column = {span.start + (a.level or 1) - 1: a for a in alike if a.focal.column == focal.column}
        fit, level = self.regression, quoted_level()
        table = quoted_rows(fit, columns, level) if fit else wald_rows(model, columns, level)
        intervals, found = intervals_of(table), []
        for column, comparison, interval in zip(columns, comparisons, intervals, strict=True):
            is_confounded = any(own.moves(np.eye(1, len(model.names), column))[0] for own in self.probes)
            found.append(
                EstimatedComparison(comparison, interval.times(factor), is_confounded, by_column.get(column))
            )
        return self._tested(VariableEffects(name, found, [], len(span) - len(columns)), span, focal.column)

    def _tested(self, variable: VariableEffects, places: Sequence[int], column: str) -> VariableEffects:
        """Its prominence is its χ² beyond chance or, under a penalty, its coefficient for one deviation."""
        if self.model.path:
            focal = self.focals[column]
            spread = focal.sd if isinstance(focal, NumericFocal) else 0.5
            return replace(variable, prominence=spread * np.abs(self.model.equation.centred[places]).max())
        statistic, p = _joint_test(self.model, places, self.regression)
        chi_squared = statistic * (1 if self.model.test_df == np.inf else len(places))
        variable = replace(variable, p=p, prominence=float(np.nan_to_num(chi_squared - len(places))))
        return self._as_tabled(variable, set(places))

    def _as_tabled(self, variable: VariableEffects, places: set[int]) -> VariableEffects:
        """A lone term's test is the variable's. Of several, any that is significant makes it so."""
        terms = [own for own in self.model.equation.terms if places.issuperset(own.columns.tolist())]
        found = {own.label: self.tabled[own.label].p for own in terms if own.label in self.tabled}
        if not found or np.isnan(variable.p):
            return variable
        return replace(
            variable,
            p=min([*found.values(), *[variable.p] * (len(terms) > 1)]),
            moderations=[
                own if np.isnan(own.p) else own._replace(p=found.get(own.term, own.p))
                for own in variable.moderations
            ],
        )


def _joint_test(
    model: Estimates, places: Sequence[int], regression: Regression | None
) -> tuple[float, float]:
    """That these coefficients are all 0. NaN unless each has a standard error, and the data settle it."""
    if len(places) > _MOST_TESTED or not (model.standard_errors[places] > 0).all():
        return np.nan, np.nan
    gradients = np.zeros((len(places), len(model.names)))
    gradients[range(len(places)), places] = 1
    if (probe := model.equation.undetermined) and probe.moves(gradients).any():
        return np.nan, np.nan
    if regression and has_penalized_tests(model):
        return penalized_test(regression, places)
    return joint_wald(model, model.equation.centred[places], gradients)


def _interactions(model: Estimates, column: str) -> dict[tuple[str, ...], ModelTerm]:
    """The largest sets of other columns that share a term with this one, each with its last such term."""
    found = {
        tuple(other for other in _columns_of(model.design, own.term) if other != column): own
        for own in _terms_with(model, column)
        if not model.path or model.equation.centred[own.columns].any()
    }
    return {key: own for key, own in found.items() if key and not any(set(key) < set(k) for k in found)}


def _own_variables(model: Estimates, column: str) -> list[Variable]:
    places = dict.fromkeys(place for own in _terms_with(model, column) for place in own.term.variables)
    return [own for place in places if (own := model.design.variables[place]).columns == [column]]


def _bends(model: Estimates, column: str) -> bool:
    """Whether it has several columns of X to itself, as in a polynomial or a spline."""
    return sum(own.width for own in _own_variables(model, column)) > 1


def _may_turn(model: Estimates, focal: Focal) -> bool:
    nodes = [own.node for own in _own_variables(model, focal.column)]
    is_monotone = all(isinstance(n, Name) or log_base(n) or is_call(n, "scale") for n in nodes)
    return (
        isinstance(focal, NumericFocal)
        and not focal.pair
        and (_bends(model, focal.column) or not is_monotone)
    )


def _in_detail(regression: Regression, rows: Rows, focal: Focal) -> VariableEffects | None:
    """None for an expression of one column that turns out to be monotone."""
    model, column = regression.estimates, focal.column
    moderations, traced = [], list[Course]()

    def trace(conditions: Conditions) -> list[Course]:
        with suppress(KaikiError):  # the formula may be undefined between the data's values
            found = courses(regression, rows, column, conditions) if _may_turn(model, focal) else []
            return found if _bends(model, column) or any(own.turns for own in found) else []
        return []

    for names, term in list(_interactions(model, column).items())[:_MOST_INTERACTIONS]:
        conditions = Conditions.of(rows, names, [name for name in names if _bends(model, name)])
        effects: list[ConditionalEffect] = []
        if conditions and len(conditions) <= MOST_COURSES and (own := trace(conditions)):
            traced += own
            continue
        if (
            conditions
            and _visits(focal) <= MOST_LEVELS
            and not (_may_turn(model, focal) and _bends(model, column))
        ):
            effects = conditional_effects(regression, rows, focal, conditions)
        comparisons = [_of_focal(model.design, focal, own.level) for own in effects]
        # Without its margins, a term's test is not one of equal effects.
        is_contrast = set(model.design.factors_of(term.term)) <= term.term.contrasted
        p = _joint_test(model, term.columns.tolist(), regression)[1] if is_contrast else np.nan
        moderations.append(Moderation(list(names), comparisons, effects, term.label, p))
    moderations.sort(key=lambda own: np.nan_to_num(own.p, nan=1.0))
    if not traced and not any(own.effects for own in moderations):
        traced = trace(UNCONDITIONAL)
    return VariableEffects(column, [], [], 0, moderations, traced) if moderations or traced else None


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


def _visits(focal: Focal) -> int:
    return len(focal.names) if isinstance(focal, CategoricalFocal) else 2


def _plan(
    regression: Regression, focals: list[Focal], lone: dict[str, Term | None]
) -> tuple[list[Focal], list[Focal], Rows | None]:
    """Those whose averages add to the coefficients, those that need more detail, and any sample for them."""
    model, visits = regression.estimates, dict.fromkeys((focal.column for focal in focals), 0)
    for focal in focals:
        visits[focal.column] += _visits(focal)
    straight, means = model.likelihood.link.scale is Scale.MEAN, len(model.likelihood.categories) or 1
    if means > MOST_LEVELS:
        return [], [], None
    averaged = [f for f in focals if visits[f.column] <= MOST_LEVELS and not (straight and lone[f.column])]
    # An expression of several columns that has a coefficient to itself, as I(a / b), is read by that.
    crossed = {c for c in visits if not lone.get(c) or len(model.equation.designs) > 1}
    detailed = [
        f for f in focals if _may_turn(model, f) or (f.column in crossed and _interactions(model, f.column))
    ]
    cost = sum(map(_visits, averaged)) + _VISITS_IN_DETAIL * len(detailed)
    is_costly = regression.rows.totals.rows * means * cost > _MOST_VISITS
    return averaged, detailed, regression.rows.sample(_SAMPLE_ROWS) if is_costly else None


def _with_limits(effects: list[Effect]) -> list[AverageEffect]:
    """Those that are finite. The categories of one effect come in a run."""
    averages: list[AverageEffect] = []
    for effect, interval in zip(effects, effect_intervals(effects), strict=True):
        if effect.mean == 0:
            averages.append(AverageEffect(effect.focal, effect.level, _unit(effect.focal), []))
        averages[-1].by_category.append(interval.times(averages[-1].per))
    return [a for a in averages if np.isfinite([own.estimate for own in a.by_category]).all()]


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
