"""From a formula and a source to the rows of a fit: what the screening has found becomes a design."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from kaiki.data.source import InMemory, Source
from kaiki.data.sums import First
from kaiki.data.table import Kind, label_text
from kaiki.design import text_checks
from kaiki.design.categories import category_notes, choose_categories
from kaiki.design.complete_cases import NOT_CHOSEN, UNDECIDED, lost
from kaiki.design.design import Design, Variable, code_terms
from kaiki.design.exact_rows import without_exact_rows
from kaiki.design.find_groups import with_groupings
from kaiki.design.frames import Recipe
from kaiki.design.levels import Frequencies, Levels
from kaiki.design.lost_rows import AllRows, drop_reasons
from kaiki.design.ranges import RangedRows
from kaiki.design.response import choose_outcomes, require_variation, trials_node
from kaiki.design.rows import Rows
from kaiki.design.screening import Descriptives, ScreenedRows, Screening
from kaiki.errors import KaikiError
from kaiki.formula.codebooks import label_of
from kaiki.formula.condition import Condition
from kaiki.formula.evaluate import Learned, argument, codebook_of, evaluate
from kaiki.formula.lumping import OTHER, lump_in
from kaiki.formula.missing import has_range
from kaiki.formula.names import ColumnNames
from kaiki.formula.syntax import Call, Name, Node, columns_in, is_call, label, plain_column
from kaiki.formula.terms import Formula
from kaiki.likelihoods.loss import Totals
from kaiki.messages import Message
from kaiki.notes import Note

_TRUST_FROM_ROWS = 100_000
_FEW_GROUPS = 12


def prepare(screening: Screening, source: Source, reference: Mapping[str, object]) -> tuple[Rows, list[Note]]:
    """The rows of a fit, and notes on what was assumed of them."""
    formula = screening.formula
    _check_request(screening)
    cases, learned, screened = screening.run(source)
    descriptives = screened.descriptives
    assert descriptives
    kinds = _kinds(descriptives, formula.predictor_columns)
    rows = AllRows(source, cases, learned)
    pairs = zip(formula.variables, descriptives.variables, strict=True)
    grouped = _is_table_of_counts(screening, descriptives)
    variables = [_variable(*pair, rows, grouped, screening.is_part) for pair in pairs]
    outcomes = _outcomes(screening, descriptives, rows)
    for name, level in reference.items():
        if outcomes and _names_a_choice(screening, name):
            level = label_of(level, codebook_of(formula.response or Name(name), learned))
            outcomes = _with_baseline(outcomes, level, name, rows)
        else:
            _set_baseline(variables, name, level, rows)
    design, *sides = _designs(formula, variables, learned, kinds, descriptives)
    design = with_groupings(design, formula, descriptives, rows)
    recipe = Recipe(design, cases, screening.roles, outcomes, tuple(sides))
    clusters = descriptives.clusters.levels() if descriptives.clusters else None
    make = Rows if isinstance(source, InMemory) else RangedRows
    found = make(source, recipe, _totals(screened, descriptives, outcomes), clusters)
    notes = _notes(recipe, screened, descriptives, screening, rows)
    if design.absorbs:
        found, exact = without_exact_rows(found, screening.likelihood)
        notes += exact
    return found, notes


def prepare_part(screening: Screening, source: Source, whole: Recipe) -> Rows:
    """Some of the rows of a fit, which learn their own knots and levels, to predict the others from.

    The whole has passed every check, and no baseline changes a prediction that can be estimated. So nothing
    is refused only because a level is lacking.
    """
    cases, learned, screened = screening.run(source)
    descriptives, outcomes = screened.descriptives, whole.outcomes
    assert descriptives
    variables = [
        Variable(node, found.levels()) if isinstance(found, Frequencies) else _numeric_variable(node, found)
        for node, found in zip(screening.formula.variables, descriptives.variables, strict=True)
    ]
    if outcomes and descriptives.outcomes and screening.likelihood.models_categories:
        present = outcomes.encode(descriptives.outcomes.levels().as_column())
        outcomes = Levels(outcomes.labels[np.sort(present[present >= 0])])
        require_variation(outcomes, screening.formula.response or Name("y"))
    design, *sides = _designs(screening.formula, variables, learned, whole.design.kinds, descriptives)
    design = with_groupings(design, screening.formula, descriptives, AllRows(source, cases, learned))
    recipe = Recipe(design, cases, screening.roles, outcomes, tuple(sides))
    rows = Rows(source, recipe, _totals(screened, descriptives, outcomes))
    return without_exact_rows(rows, screening.likelihood)[0] if design.absorbs else rows


def _designs(
    formula: Formula, variables: list[Variable], learned: Learned, kinds: dict[str, Kind], found: Descriptives
) -> list[Design]:
    """That of each of the model's formulas."""
    terms = code_terms(formula.terms, variables, formula.intercept)
    design = Design(
        formula.text,
        formula.response,
        tuple(variables),
        terms,
        formula.offsets,
        formula.intercept,
        learned,
        kinds,
    ).with_forms(_forms(found))
    return [design, *(_side(design, side) for side in formula.sides)]


def _side(first: Design, formula: Formula) -> Design:
    """The design of a second formula."""
    for variable in first.variables:
        if variable.node in formula.offsets and (variable.levels or variable.width > 1):
            raise KaikiError("The offset {name} must be one number in each row.", name=variable.label)
    terms = code_terms(formula.terms, first.variables, formula.intercept)
    return replace(first, terms=terms, offsets=formula.offsets, intercept=formula.intercept, is_side=True)


def _names_a_choice(screening: Screening, name: str) -> bool:
    """Whether a name in `reference=` is that of a response whose categories have no order."""
    likelihood, response = screening.likelihood, screening.formula.response
    if not likelihood.models_categories or response is None:
        return False
    is_response = (
        ColumnNames([label(response), *screening.formula.response_columns]).find(str(name)) is not None
    )
    if is_response and likelihood.is_ordered:
        raise KaikiError(
            "An ordinal response has no baseline. Set the order of {name} with levels=.", name=name
        )
    return is_response


def trusting(screening: Screening, source: Source) -> Screening:
    """A screening that skips the plain numeric predictors of large data, where a sample of them is complete.

    Searching them would cost a pass. A missing value then shows as a NaN in the first sums, and
    the fit starts again with a full screening.
    """
    formula = screening.formula
    if any(own.terms for own in formula.groups) or (
        isinstance(source, InMemory) and source.size < _TRUST_FROM_ROWS
    ):
        return screening
    if not isinstance(sample := source.sample(1024), InMemory):
        return screening
    others = [node for node in (*formula.variables, *formula.offsets) if not isinstance(node, Name)]
    needed = {
        *columns_in(*others, *formula.offsets),
        *formula.response_columns,
        *columns_in(*formula.group_factors),
        *screening.roles.columns,
        *screening.levels,
        *(screening.where.columns if screening.where else ()),
    }
    columns = sample.table(0, 1 << 14).columns
    plain = (name for name in formula.predictor_columns if name not in needed)
    whole = (name for name in plain if isinstance(c := columns[name], np.ndarray) and np.isfinite(c).all())
    # In a product with a factor, a NaN in a baseline row would never reach X'X.
    terms = [term for own in (formula, *formula.sides) for term in own.terms]
    crossed = {label(formula.variables[place]) for term in terms if len(term) > 1 for place in term}
    return replace(screening, trusted={name: columns[name][:1] for name in whole if name not in crossed})


def _check_request(screening: Screening) -> None:
    response = screening.formula.response
    if response is None:
        raise KaikiError("The formula has no response. Write it before the ~, as in: y ~ x")
    if not screening.formula.response_columns:
        raise KaikiError("The response {name} uses no column of the data.", name=label(response))
    if trials_node(response) and not screening.likelihood.models_events:
        raise KaikiError('cbind(successes, failures) needs family="binomial" or "quasibinomial".')
    if screening.event is not None and (trials_node(response) or not screening.likelihood.models_events):
        raise KaikiError("event= is only for a binomial response that is one column with two values.")


def _kinds(descriptives: Descriptives, columns: list[str]) -> dict[str, Kind]:
    kinds: dict[str, Kind] = {}
    for name, kind, _ in descriptives.kinds:
        if kinds.setdefault(name, kind) != kind:
            raise KaikiError(
                "Column {column} has different types in different parts of the data.", column=name
            )
    return {name: kinds.get(name, "number") for name in columns}


def _forms(descriptives: Descriptives) -> dict[str, str]:
    forms: dict[str, str] = {}
    for name, kind, form in descriptives.kinds:
        if form and forms.setdefault(name, form) != form and kind != "number":
            raise KaikiError(
                "Column {column} has different time zones or types in different parts of the data.",
                column=name,
            )
    return forms


def _is_table_of_counts(screening: Screening, descriptives: Descriptives) -> bool:
    """Whether each row is a group whose own count says how precise it is, as in a textbook's table."""
    if screening.likelihood.has_dispersion or not screening.likelihood.discrete:
        return False
    if screening.likelihood.models_categories:
        return bool(screening.roles.weights)
    if screening.likelihood.models_events:
        return bool(
            screening.roles.weights
            or (screening.formula.response and trials_node(screening.formula.response))
        )
    return bool(screening.formula.offsets) or descriptives.rows <= _FEW_GROUPS


def _numeric_variable(node: Node, found: First) -> Variable:
    width, dtype = found.value
    return Variable(node, None, width, 2.0**-24 if dtype == np.float32 else 2.0**-53)


def _variable(
    node: Node, found: Frequencies | First, rows: AllRows, grouped: bool, is_part: bool
) -> Variable:
    if not isinstance(found, Frequencies):
        return _numeric_variable(node, found)
    if found.labels.dtype == bool and len(found.labels) == 2:
        return Variable(node, _releveled(node, Levels(found.labels), rows))
    if found.origin == "text" and isinstance(node, Name):
        seen = found.present()
        text_checks.refuse_numbers_as_text(node, seen, rows.source)
        if not grouped and (refusal := text_checks.identifiers(node, seen)):
            raise rows.mentioning(refusal)
    levels = found.levels()
    if len(levels) < 2 and not is_part:
        if (call := lump_in(node)) and levels.names == [OTHER]:
            raise KaikiError(
                "In {name}, no level has {least} rows, so all would be one. Lower min, or leave it out.",
                name=label(node),
                least=rows.learned[call.text]["min"],
            )
        raise rows.one_level(node, levels.names[0]) or KaikiError(
            '{name} is "{level}" in every row that can be used, so it explains nothing. Leave it out.',
            name=label(node),
            level=levels.names[0],
        )
    return Variable(node, _releveled(node, levels, rows))


def _releveled(node: Node, levels: Levels, rows: AllRows) -> Levels:
    """Apply each relevel() that wraps a factor, from the inside out."""
    if not isinstance(node, Call) or node.function not in ("relevel", "factor", "lump", "I", "("):
        return levels
    inner = argument(node, "x")
    levels = _releveled(inner, levels, rows)
    if node.function != "relevel":
        return levels
    ref = evaluate(argument(node, "ref"), {}, rows.learned)
    if isinstance(ref, float | int) and not isinstance(ref, bool):
        ref = _level_at(ref, inner, rows)
    return _with_baseline(levels, ref, label(node), rows)


def _level_at(position: float, node: Node, rows: AllRows) -> str:
    """As in R, the levels of rows that are left out count, and so do those that are only declared."""
    seen = rows.seen(node)
    declared = seen.has_listed_labels and not (is_call(node, "factor") and not has_range(node))
    names = _releveled(node, Levels(seen.labels if declared else seen.present().labels), rows).names
    if position not in range(1, len(names) + 1):
        raise KaikiError(
            "In relevel(), a number is a position from 1 to {count}. "
            'To name a level, quote it: ref = "{level}".',
            count=len(names),
            level=label_text(position),
        )
    return names[int(position) - 1]


def _with_baseline(levels: Levels, level: object, name: str, rows: AllRows) -> Levels:
    if (place := levels.find(level)) is None:
        raise rows.mentioning(
            KaikiError(
                'The baseline "{level}" is not a level of {name}, which has: {levels}.',
                level=label_text(level),
                name=name,
                levels=levels.names,
            )
        )
    return levels.with_baseline(place)


def _set_baseline(variables: list[Variable], name: str, level: object, rows: AllRows) -> None:
    """`name` is a factor as written in the formula, or the one column that it is made from."""
    keys = {
        place: {variable.label, *(variable.columns if len(variable.columns) == 1 else ())}
        for place, variable in enumerate(variables)
        if variable.levels
    }
    key = ColumnNames(key for names in keys.values() for key in names).find(str(name))
    if key is None:
        raise KaikiError(
            "reference= names {name}, which is not a factor in the formula. A numeric column needs factor().",
            name=name,
        )
    factors = {
        place: levels for place, names in keys.items() if key in names and (levels := variables[place].levels)
    }
    for place, levels in factors.items():
        if column := plain_column(variables[place].node):
            named = label_of(level, codebook_of(Name(column), rows.learned))
            level = level if levels.find(named) is None else named
    # factor(g) has the level, and a test such as I(g > 2) beside it has not.
    having = {place: levels for place, levels in factors.items() if levels.find(level) is not None}
    for place, levels in (having or factors).items():
        variables[place] = replace(variables[place], levels=_with_baseline(levels, level, key, rows))


def _outcomes(screening: Screening, descriptives: Descriptives, rows: AllRows) -> Levels | None:
    response, seen = screening.formula.response, descriptives.outcomes
    if seen is None or response is None:
        return None
    present = seen.present()
    constant = len(present.labels) == 1 and present.labels.dtype != bool
    if constant and (refusal := rows.one_level(response, Levels(present.labels).names[0])):
        raise refusal
    if screening.likelihood.models_categories:
        return choose_categories(seen, response, screening.likelihood.is_ordered)
    two_valued = screening.likelihood.models_events and len(present.labels) <= 2
    if seen.origin == "text" and isinstance(response, Name) and not two_valued:
        text_checks.refuse_numbers_as_text(response, present, rows.source)
    if not screening.likelihood.models_events:
        raise KaikiError(
            "The response {name} is text ({values}), and this model needs numbers. "
            'Use family="binomial" for two values, and "ordinal" or "multinomial" for more.',
            name=label(response),
            values=present.labels.tolist(),
        )
    event = screening.event
    if event is None and plain_column(response) in screening.levels:
        event = present.labels[-1]
    return choose_outcomes(seen, response, label_of(event, codebook_of(response, rows.learned)))


def _totals(screened: ScreenedRows, descriptives: Descriptives, outcomes: Levels | None) -> Totals:
    y_sum, extent, shares = descriptives.y_sum, descriptives.y_extent, np.empty(0)
    if outcomes and (seen := descriptives.outcomes):
        places = outcomes.encode(Levels(seen.labels).as_column())
        counts = np.bincount(places[places >= 0], seen.counts[places >= 0], len(outcomes))
        y_sum, shares = float(counts @ np.arange(len(outcomes))), counts / descriptives.weight
    return Totals(
        input_rows=screened.rows,
        rows=descriptives.rows,
        count=descriptives.repeated_rows,
        weight=descriptives.weight,
        y_mean=y_sum / descriptives.weight,
        y_range=(float(extent.low), float(extent.high)) if extent else (0.0, len(shares) - 1.0),
        offset_mean=descriptives.offset_sum / descriptives.weight,
        fractional=bool(descriptives.fractional),
        zero_one=not descriptives.graded and len(shares) <= 2,
        shares=tuple(shares.tolist()),
    )


def _notes(
    recipe: Recipe, screened: ScreenedRows, descriptives: Descriptives, screening: Screening, rows: AllRows
) -> list[Note]:
    design, notes = recipe.design, []
    if recipe.outcomes and descriptives.outcomes and screening.likelihood.models_categories:
        name, is_ordered = design.response_label, screening.likelihood.is_ordered
        seen = rows.seen(design.response) if screened.dropped and design.response else descriptives.outcomes
        notes += category_notes(seen, recipe.outcomes, name, is_ordered)
        if recipe.outcomes.labels.dtype == object:
            notes += text_checks.look_alike_levels(name, recipe.outcomes.names)
    elif recipe.outcomes:
        other, event = recipe.outcomes.names
        message = Message(
            'The event is {name} = "{event}", against "{other}".',
            name=design.response_label,
            event=event,
            other=other,
        )
        notes.append(Note("event", message))
    if screened.dropped or screening.where:
        notes += _row_notes(screened, descriptives.rows, screening.where)
    contrasted = {place for own in recipe.designs for term in own.terms for place in term.contrasted}
    for place, variable in enumerate(design.variables):
        if variable.levels and place in contrasted:
            level = label_text(variable.levels.labels[0])
            notes.append(
                Note(
                    "baseline",
                    Message('The baseline of {name} is "{level}".', name=variable.label, level=level),
                )
            )
        if design.learned:
            notes += _lump_notes(variable, design.learned)
        if screening.is_part and variable.levels and len(variable.levels) == 1:
            message = Message(
                '{name} is "{level}" in every row that was used, so it explains nothing.',
                name=variable.label,
                level=variable.levels.names[0],
            )
            notes.append(Note("one_level", message))
        if variable.levels and variable.levels.labels.dtype == object:
            notes += text_checks.look_alike_levels(variable.label, variable.levels.names)
    for grouping in design.groupings:
        for node, own in zip(grouping.factors, grouping.levels, strict=True):
            if own.labels.dtype == object and all(node != variable.node for variable in design.variables):
                notes += [
                    note
                    for note in text_checks.look_alike_levels(label(node), own.names)
                    if note not in notes
                ]
    is_grouping = Name(screening.roles.cluster or "") in screening.formula.group_factors
    if descriptives.clusters and descriptives.clusters.labels.dtype == object and not is_grouping:
        notes += text_checks.look_alike_levels(
            str(screening.roles.cluster), descriptives.clusters.present().labels.tolist()
        )
    for name, kind in design.kinds.items():
        if kind == "date" and any(name in own.columns for own in design.variables if not own.levels):
            notes.append(
                Note(
                    "date_as_days",
                    Message("{name} is counted in days: since 1970-01-01, if it is a date.", name=name),
                )
            )
    if descriptives.fractional_totals:
        message = Message(
            "The response {name} does not give whole counts, so the {family} family has no "
            "likelihood for it and "
            "its standard errors are in doubt. Give the trials behind a proportion as weights=, "
            "put exposure in "
            "offset(), or use a quasi family.",
            name=design.response_label,
            family=screening.likelihood.name,
        )
        notes.append(Note("fractional_counts", message, warning=True))
    return notes


def _row_notes(screened: ScreenedRows, used: int, where: Condition | None) -> Iterator[Note]:
    undecided = screened.dropped.get(UNDECIDED, 0)
    chosen = screened.rows - screened.dropped.get(NOT_CHOSEN, 0) - undecided
    if where:
        facts = {"count": chosen, "total": screened.rows, "condition": where.node.text}
        message = Message("{count} of {total} rows {count:was|were} chosen, where {condition}.", **facts)
        if undecided:
            message = Message(
                "{count} of {total} rows {count:was|were} chosen, where {condition}. "
                "That is NA in {undecided} of the others.",
                undecided=undecided,
                **facts,
            )
        yield Note("rows_chosen", message)
    if reasons := lost(screened.dropped):
        message = Message(
            "{count} of {total} rows {count:was|were} left out: {reasons}.",
            count=chosen - used,
            total=chosen,
            reasons=drop_reasons(reasons),
        )
        yield Note("rows_dropped", message)


def _lump_notes(variable: Variable, learned: Learned) -> Iterator[Note]:
    if (call := lump_in(variable.node)) and (state := learned[call.text])["lumped"]:
        message = Message(
            'In {name}, "(other)" stands for {count} {count:level|levels} with under {least} rows.',
            name=variable.label,
            count=state["lumped"],
            least=state["min"],
        )
        yield Note("lumped", message)
