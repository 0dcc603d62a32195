"""The fitted equation, written out."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from kaiki.design.design import INTERCEPT, Design
from kaiki.estimation.records import Estimates, Regression
from kaiki.formula.syntax import Call, Name, label
from kaiki.inference.interpretation import MOST_PREDICTORS
from kaiki.inference.linear_predictors import LinearPredictor
from kaiki.inference.reasons import is_separated
from kaiki.messages import Message
from kaiki.present.document import Heading, MathLines, Paragraph, Part, Text, clip, sentences
from kaiki.present.naming import exposure
from kaiki.present.numerals import short, whole
from kaiki.present.wording import words_for
from kaiki.present.wording.records import ModelWords

_MOST_TERMS = 12


def estimable_columns(regression: Regression) -> list[int]:
    """The parameters that are not aliased."""
    kept = np.ones(len(regression.estimates.names), bool)
    kept[regression.solution.aliased_columns] = False
    return [int(column) for column in np.flatnonzero(kept)]


def equation_parts(model: Estimates, parameters: Iterable[int]) -> list[Part]:
    """The equation in those parameters, less any that a penalty dropped, and a key to what is in it."""
    words, estimable = words_for(model), set(parameters)
    written = {own for own in estimable if not model.path or model.equation.estimates[own]}
    shown = words.predictors[:MOST_PREDICTORS]
    columns = [[c for c in own.at.columns if own.at.start + c in written] for own in shown]
    lines: list[Text] = [
        Message("{name} = {value}", name=own.left, value=_right_side(model, own.at, kept))
        for own, kept in zip(shown, columns, strict=True)
    ]
    lines += ["…"] * (len(shown) < len(words.predictors))
    parts: list[Part] = [
        Heading(Message("The fitted equation") if model.rows else Message("The given equation")),
        MathLines([*lines, *words.prediction]),
    ]
    key = [*words.key, *_key(model, words, max(map(len, columns)), len(estimable) < len(model.names))]
    return [*parts, Paragraph(sentences(*key))] if key else parts


def _right_side(model: Estimates, predictor: LinearPredictor, columns: list[int]) -> str:
    design, estimates = predictor.design, model.equation.estimates[predictor.start :]
    # Where a column lies far from zero, the intercept and its slope nearly cancel.
    digits = 4 if model.equation.shifts[predictor.formula] is None else 7
    text = ""
    for column in columns[:_MOST_TERMS]:
        text += f" {'−' if estimates[column] < 0 else '+'} {short(abs(estimates[column]), digits)}"
        text += "" if design.intercept and not column else f" × {clip(design.names[column])}"
    text += " + …" if len(columns) > _MOST_TERMS else ""
    text += "".join(f" + {part}" for part in (*_group_terms(model), *_offset_names(design)))
    return (text[3:] if text.startswith(" +") else "−" + text[3:]) if text else "0"


def _group_terms(model: Estimates) -> list[str]:
    design, terms = model.design, []
    for grouping in design.written_groupings:
        for place, name in enumerate(grouping.effects):
            symbol = "α" if design.absorbs else f"u{place}" if len(grouping.effects) > 1 else "u"
            terms.append(f"{symbol}[{clip(grouping.label)}]" + f" × {clip(name)}" * (name != INTERCEPT))
    return terms[:_MOST_TERMS] + ["…"] * (len(terms) > _MOST_TERMS)


def _key(model: Estimates, words: ModelWords, known: int, has_aliases: bool) -> Iterator[Message]:
    design, designs = model.design, model.equation.designs
    yield from islice((sentence for own in designs for sentence in _dummies(own)), 1)
    if design.absorbs:
        yield Message(
            "Each α is the effect of the row's own group, and together they take the place of the intercept. "
            "group_effects() lists them."
        )
    if model.is_mixed:
        yield Message(
            "Each u is a random effect of the row's own group, which is 0 in a typical group. "
            "group_effects() lists them."
        )
    if known > _MOST_TERMS:
        yield Message(
            "Only the first {shown} of {count} terms are written.", shown=_MOST_TERMS, count=whole(known)
        )
    if has_aliases and design.absorbs:
        yield Message("Terms that the groups' effects or the other terms already give are left out.")
    elif has_aliases:
        yield Message("Terms that depend on the others are left out.")
    if any(own.boundary for own in words.predictors):
        yield Message("Some coefficients are not finite, and the equation holds only as a limit.")
    elif is_separated(model):
        yield Message(
            "Under separation some coefficients are not finite, and the equation holds only as a limit."
        )
    if per := exposure(model):
        yield Message(
            "The offset has its coefficient fixed at 1, so the model describes {name} per unit of "
            "{exposure}.",
            name=clip(design.response_label),
            exposure=per,
        )
    elif offsets := [name for own in designs for name in _offset_names(own)]:
        yield Message("The offset {offsets} has its coefficient fixed at 1.", offsets=offsets)


def _dummies(design: Design) -> Iterator[Message]:
    for term, span in zip(design.terms, design.spans, strict=True):
        variable = design.variables[term.variables[0]]
        if len(term.variables) == 1 and variable.levels and span.start < _MOST_TERMS:
            yield Message(
                'A name such as {column} stands for 1 where {name} is "{level}", and for 0 elsewhere.',
                column=clip(design.names[span.start]),
                name=clip(variable.label),
                level=clip(variable.levels.names[bool(term.contrasted)]),
            )


def _offset_names(design: Design) -> list[str]:
    return [
        clip(
            label(node)
            if isinstance(node, Name) or (isinstance(node, Call) and not node.is_operator)
            else f"({node.text})"
        )
        for node in design.offsets[:_MOST_TERMS]
    ]
