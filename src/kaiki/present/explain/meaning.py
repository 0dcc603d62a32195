"""Each variable's coefficients as sentences: comparisons between rows, never causes."""

from collections.abc import Iterator
from math import isfinite, isnan

from kaiki.estimation.records import Estimates, Regression
from kaiki.inference.interpretation import EstimatedComparison, Interpretation, VariableEffects, interpret
from kaiki.messages import Message
from kaiki.present.document import Bullets, Heading, Paragraph, Part, clip, sentences
from kaiki.present.explain import phrases
from kaiki.present.explain.averages import by_averages, on_average, overall_average_parts
from kaiki.present.explain.intercepts import constant_part, joint_intercepts, lone_intercept
from kaiki.present.numerals import whole
from kaiki.present.wording import words_for
from kaiki.present.wording.records import ModelWords, PredictorWords

_TITLE = Message("What the coefficients say")


def meaning_parts(regression: Regression) -> list[Part]:
    """A sentence or two for each comparison, and how to take them."""
    model, found, words = regression.estimates, interpret(regression), words_for(regression.estimates)
    closing = [Paragraph(sentences(*_how_to_read(words, found)))] if found.names else []
    if found.overall is None:
        items = [*_comparisons(model, words, found, 0), *_left_out(found), *lone_intercept(model)]
        return [Heading(_TITLE), Bullets(items), *closing] if items else []
    parts = [part for place in range(len(found.by_predictor)) for part in _part(model, words, found, place)]
    if rest := list(_left_out(found, len(words.predictors) - len(found.by_predictor))):
        parts.append(Paragraph(sentences(*rest)))
    parts += overall_average_parts(model, words.means, found.overall)
    if intercepts := [Paragraph(sentence) for sentence in joint_intercepts(model)]:
        parts += intercepts if parts else [Heading(_TITLE), *intercepts]
    return [*parts, Heading(Message("How to read these")), *closing] if closing else parts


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
        yield Paragraph(
            Message("No coefficient of this part is read on its own here. See the averages below.")
        )


def _comparisons(model: Estimates, words: ModelWords, found: Interpretation, place: int) -> Iterator[Message]:
    predictor = words.predictors[place]
    for variable in found.by_predictor[place]:
        if variable.through:
            yield from by_averages(words.means[0], variable)
        else:
            yield from _by_coefficients(model, words, predictor, variable)
    yield from constant_part(model, predictor)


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


def _how_to_read(words: ModelWords, found: Interpretation) -> Iterator[Message]:
    if len(found.names) > 1:
        yield Message("Each comparison holds the other variables fixed.")
    yield Message("These are associations in the data. By themselves they do not show cause and effect.")
    yield from words.cautions
    if found.sampled:
        yield Message(
            "The averages are over a sample of {count} rows from all over the data. effects() uses every "
            "row.",
            count=whole(found.sampled),
        )


def _by_coefficients(
    model: Estimates, words: ModelWords, predictor: PredictorWords, variable: VariableEffects
) -> Iterator[Message]:
    name = clip(variable.name)
    for estimated in variable.comparisons:
        assert estimated.change
        comparison, change, average = estimated.comparison, estimated.change, estimated.average
        if estimated.is_confounded or not isfinite(change.estimate):
            yield _no_estimate(model, predictor, estimated)
            continue
        result = phrases.result(predictor.reading, change)
        yield sentences(
            Message("{where}, {result}.", where=phrases.where(comparison), result=result),
            Message("The interval allows either direction.") if change.low < 0 < change.high else None,
            on_average(words.means[0], name, comparison, average) if average else None,
        )
    if variable.levels_left_out:
        yield Message(
            "{name} has {count} more {count:level|levels}. See tidy().",
            name=name,
            count=whole(variable.levels_left_out),
        )


def _no_estimate(model: Estimates, predictor: PredictorWords, estimated: EstimatedComparison) -> Message:
    assert estimated.change
    where, estimate = phrases.where(estimated.comparison), estimated.change.estimate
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
