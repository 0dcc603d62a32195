"""The fitted equation, written out."""

from collections.abc import Iterator

import numpy as np

from kaiki.design.design import Design
from kaiki.estimation.records import Estimates, Regression
from kaiki.formula.syntax import Call, Name, is_call, label
from kaiki.likelihoods.links import Scale
from kaiki.messages import Message
from kaiki.present.document import Heading, MathLines, Paragraph, Part, Text, clip, sentences
from kaiki.present.naming import mean_name
from kaiki.present.numerals import short, whole

_MOST_TERMS = 12


def exposure(model: Estimates) -> str | None:
    """The t of a lone offset(log(t)) under a log link, which makes the model one of a rate."""
    if (
        model.likelihood.link.scale is not Scale.LOG_MEAN
        or model.likelihood.models_events
        or len(model.design.offsets) != 1
    ):
        return None
    node = model.design.offsets[0]
    if isinstance(node, Call) and is_call(node, "log") and len(node.arguments) == 1:
        return clip(label(node.arguments[0]))
    return None


def estimable_columns(regression: Regression) -> list[int]:
    """The columns of X that are not aliased."""
    kept = np.ones(regression.estimates.design.width, bool)
    if regression.solution.aliased:
        kept[regression.solution.aliased.columns] = False
    return [int(column) for column in np.flatnonzero(kept)]


def equation_parts(regression: Regression) -> list[Part]:
    """The equation, and a key to what is in it."""
    model, columns = regression.estimates, estimable_columns(regression)
    right = _right_side(model, columns)
    lines: list[Text]
    if model.likelihood.is_least_squares:
        lines = [Message("predicted {name} = {right}", name=clip(model.design.response_label), right=right)]
    else:
        link, inverse = model.likelihood.link.formulas
        lines = [f"η = {link} = {right}"]
        lines += [f"μ = {inverse}"] if link != "μ" else []
    parts: list[Part] = [Heading(Message("The fitted equation")), MathLines(lines)]
    key = list(_key(model, len(columns)))
    return [*parts, Paragraph(sentences(*key))] if key else parts


def _right_side(model: Estimates, columns: list[int]) -> str:
    design, estimates = model.design, model.equation.estimates
    # Where a column lies far from zero, the intercept and its slope nearly cancel.
    digits = 4 if model.equation.shifts[0] is None else 7
    text = ""
    for column in columns[:_MOST_TERMS]:
        text += f" {'−' if estimates[column] < 0 else '+'} {short(abs(estimates[column]), digits)}"
        text += "" if design.intercept and not column else f" × {clip(design.names[column])}"
    text += " + …" if len(columns) > _MOST_TERMS else ""
    text += "".join(f" + {offset}" for offset in _offset_names(design))
    return (text[3:] if text.startswith(" +") else "−" + text[3:]) if text else "0"


def _key(model: Estimates, known: int) -> Iterator[Message]:
    design = model.design
    if not model.likelihood.is_least_squares:
        yield Message("Here μ is {mean}, and η is the linear predictor.", mean=mean_name(model))
    if model.likelihood.link.scale is Scale.LATENT:
        yield Message("Φ is the standard normal distribution function.")
    for term, span in zip(design.terms, design.spans, strict=True):
        variable = design.variables[term.variables[0]]
        if len(term.variables) == 1 and variable.levels and span.start < _MOST_TERMS:
            yield Message(
                'A name such as {column} stands for 1 where {name} is "{level}", and for 0 elsewhere.',
                column=clip(design.names[span.start]),
                name=clip(variable.label),
                level=clip(variable.levels.names[bool(term.contrasted)]),
            )
            break
    if known > _MOST_TERMS:
        yield Message(
            "Only the first {shown} of {count} terms are written.", shown=_MOST_TERMS, count=whole(known)
        )
    if known < design.width:
        yield Message("Terms that depend on the others are left out.")
    if model.equation.limits:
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
    elif design.offsets:
        yield Message("The offset {offsets} has its coefficient fixed at 1.", offsets=_offset_names(design))


def _offset_names(design: Design) -> list[str]:
    return [
        clip(
            label(node)
            if isinstance(node, Name) or (isinstance(node, Call) and not node.is_operator)
            else f"({node.text})"
        )
        for node in design.offsets[:_MOST_TERMS]
    ]
