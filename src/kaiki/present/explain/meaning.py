"""Each variable's coefficients as sentences: comparisons between rows, never causes."""

from collections.abc import Iterator
from math import isfinite, isnan

from kaiki.estimation.records import Estimates
from kaiki.inference.interpretation import (
    MOST_PREDICTORS,
    EstimatedComparison,
    Interpretation,
    VariableEffects,
)
from kaiki.inference.penalized_tests import has_penalized_tests
from kaiki.messages import Message
from kaiki.present.confidence import PENALIZED_TESTS
from kaiki.present.document import Bullets, Heading, Paragraph, Part, clip, sentences
from kaiki.present.explain import phrases
from kaiki.present.explain.averages import (
    by_averages,
    no_single_coefficient,
    on_average,
    overall_average_parts,
)
from kaiki.present.explain.conditional import conditional_tables, from_coefficients
from kaiki.present.explain.intercepts import constant_part, joint_intercepts, lone_intercept
from kaiki.present.numerals import whole
from kaiki.present.wording import words_for
from kaiki.present.wording.records import ModelWords, PredictorWords

_TITLE = Message("What the coefficients say")
_MOST_FINDINGS = 3


def meaning_parts(model: Estimates, found: Interpretation) -> list[Part]:
    """A sentence for each variable, and how to take them."""
    words = words_for(model)
    closing = [Paragraph(sentences(*_how_to_read(model, words, found)))] if found.names else []
    if found.overall is None:
        items = [*_comparisons(model, words, found, 0), *_left_out(found), *lone_intercept(model)]
        tables = (t for own in found.by_predictor[0] for t in conditional_tables(model, words.means[0], own))
        return [Heading(_TITLE), Bullets(items), *tables, *closing] if items else []
    parts = [part for place in range(len(found.by_predictor)) for part in _part(model, words, found, place)]
    if rest := list(_left_out(found, len(words.predictors) - len(found.by_predictor))):
        parts.append(Paragraph(sentences(*rest)))
    if found.has_rows:
        parts += overall_average_parts(model, words.means, found.overall)
    elif unread := [own for own in found.overall if own.through]:
        parts += [
            Heading(Message("Interactions and curves")),
            Bullets([_without_rows(model, words, v) for v in unread]),
        ]
    if intercepts := [Paragraph(sentence) for sentence in joint_intercepts(model)]:
        parts += intercepts if parts else [Heading(_TITLE), *intercepts]
    return [*parts, Heading(Message("How to read these")), *closing] if closing else parts


def main_effects(model: Estimates, found: Interpretation) -> list[Message]:
    """The most prominent variables, and then one sentence for the weak ones. At most four, at least one."""
    words = words_for(model)
    # A single set of coefficients is read as it is. Several are told by what they come to together.
    by_coefficients = {own.name: own for own in found.by_predictor[0] if len(words.predictors) == 1}
    variables = [
        own if own.courses else by_coefficients.get(own.name, own)
        for own in found.overall or found.by_predictor[0]
    ]
    ranked = sorted(variables, key=lambda own: (own.is_weak, -round(own.prominence, 6)))
    told = [own for own in ranked if not own.is_weak][:_MOST_FINDINGS] or ranked[:1]
    said = [
        _by_coefficients(model, words, words.predictors[0], own)
        if any(each.change for each in own.comparisons)
        else by_averages(model, words.means, own)[0]
        for own in told
    ]
    if weak := [own for own in ranked[len(told) :] if own.is_weak]:
        said.append(phrases.no_clear_difference(weak))
    intercepts = lone_intercept(model) if found.overall is None else joint_intercepts(model)
    return said or list(intercepts) or [Message("The model has no comparison to report.")]


def _part(model: Estimates, words: ModelWords, found: Interpretation, place: int) -> Iterator[Part]:
    """One linear predictor, under its own heading."""
    predictor = words.predictors[place]
    items = list(_comparisons(model, words, found, place))
    if items or predictor.guide:
        title = predictor.title
        yield Heading(Message("{label}: {value}", label=_TITLE, value=title) if title else _TITLE)
    if predictor.guide:
        yield Paragraph(predictor.guide)
    if items:
        yield Bullets(items)
    elif predictor.guide and predictor.at.design.terms:
        yield Paragraph(Message("No coefficient of this part is read on its own here. See below."))


def _comparisons(model: Estimates, words: ModelWords, found: Interpretation, place: int) -> Iterator[Message]:
    predictor, (clear, weak) = words.predictors[place], phrases.clear_and_weak(found.by_predictor[place])
    for variable in clear:
        if not variable.through:
            yield _by_coefficients(model, words, predictor, variable)
        elif found.has_rows:
            yield from by_averages(model, words.means, variable)
        else:
            yield _without_rows(model, words, variable)
    yield from weak
    yield from constant_part(model, predictor)


def _without_rows(model: Estimates, words: ModelWords, variable: VariableEffects) -> Message:
    predictors = [] if "offset()" in variable.through else words.predictors[:MOST_PREDICTORS]
    said = [from_coefficients(model, own, variable.name) for own in predictors]
    return sentences(*said) if any(said) else no_single_coefficient(variable)


def _left_out(found: Interpretation, categories: int = 0) -> Iterator[Message]:
    if categories and any(found.by_predictor):
        yield Message(
            "There {count:is|are} {count} more {count:category|categories}. See tidy().",
            count=whole(categories),
        )
    if found.left_out:
        yield Message(
            "There {count:is|are} {count} more {count:variable|variables}. See tidy() and effects().",
            count=whole(found.left_out),
        )


def _how_to_read(model: Estimates, words: ModelWords, found: Interpretation) -> Iterator[Message]:
    if len(found.names) > 1:
        yield Message("Each comparison holds the other variables fixed.")
    if model.rows:
        yield Message("These are associations in the data. By themselves they do not show cause and effect.")
    else:
        yield Message("The coefficients were given and not fitted, so there are no intervals or tests.")
    if model.path:
        yield Message("The penalty draws every estimate toward 0, so these sizes tend to be understated.")
    if found.has_rows and has_penalized_tests(model):
        yield PENALIZED_TESTS
    yield from words.cautions
    if found.sampled:
        yield Message(
            "The averages are over a sample of {count} rows from all over the data. effects() uses every "
            "row.",
            count=whole(found.sampled),
        )


def _by_coefficients(
    model: Estimates, words: ModelWords, predictor: PredictorWords, variable: VariableEffects
) -> Message:
    """A factor's levels share one sentence."""
    changes, known, said = [], [], []
    for own in variable.comparisons:
        assert own.change
        if own.is_confounded or not isfinite(own.change.estimate):
            said.append(_no_estimate(model, predictor, own))
        else:
            changes.append((own.comparison, own.change))
            known.append(own)
    if changes:
        where, result = phrases.compared(model, predictor.reading, changes)
        if average := on_average(words.means[0], known):
            told = Message(
                "{where}, {result}; on average, {average}.", where=where, result=result, average=average
            )
        else:
            told = Message("{where}, {result}.", where=where, result=result)
        said[:0] = [told, *[Message("That may be chance.")] * variable.is_weak]
    if count := variable.levels_left_out:
        values = {"name": clip(variable.name), "count": whole(count)}
        said.append(Message("{name} has {count} more {count:level|levels}. See tidy().", **values))
    return sentences(*said)


def _no_estimate(model: Estimates, predictor: PredictorWords, estimated: EstimatedComparison) -> Message:
    assert estimated.change
    where, estimate = phrases.where(model, estimated.comparison), estimated.change.estimate
    if estimated.is_confounded and model.design.absorbs:
        return Message(
            "{where}, the data cannot tell this difference apart from those of the groups and the other "
            "terms.",
            where=where,
        )
    if estimated.is_confounded:
        return Message(
            "{where}, the data cannot tell this difference apart from those of other terms.", where=where
        )
    if predictor.boundary:
        return Message(
            "{where}, there is no finite estimate: {reason}.", where=where, reason=predictor.boundary
        )
    if isnan(estimate):
        return Message(
            "{where}, there is no finite estimate: separation leaves even its sign open.", where=where
        )
    way = Message("upward") if estimate > 0 else Message("downward")
    return Message(
        "{where}, there is no finite estimate: separation drives it {way} without limit.",
        where=where,
        way=way,
    )
