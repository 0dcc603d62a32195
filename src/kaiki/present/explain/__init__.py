"""What a fit's numbers mean in plain sentences, and the working behind them."""

import numpy as np

from kaiki.estimation.records import Estimates, Regression
from kaiki.inference.interpretation import Interpretation, interpret, interpret_model
from kaiki.inference.reasons import is_separated
from kaiki.language import choose_language
from kaiki.messages import Message
from kaiki.present import numerals
from kaiki.present.document import Heading, Part, sentences
from kaiki.present.explain import glm_working, group_working, likelihood_working, linear_working, penalized
from kaiki.present.explain.equation import equation_parts, estimable_columns
from kaiki.present.explain.meaning import main_effects, meaning_parts
from kaiki.present.explain.overall import overall_parts, overall_sentences
from kaiki.present.explain.variances import variance_meaning_parts
from kaiki.present.printed import Printed
from kaiki.present.summary import note_parts, warning_parts
from kaiki.present.wording import words_for


class Explanation(Printed):
    """A fit in words."""


def explain(regression: Regression, lang: str | None = None) -> Explanation:
    """The equation, each variable in the user's own names and units, and the working."""
    said = finding_parts(regression, interpret(regression))
    return _explanation(regression.estimates, said, working_parts(regression), lang)


def explain_model(model: Estimates, lang: str | None = None) -> Explanation:
    """As much of that as needs no rows, for a given equation or a loaded model."""
    # Under separation a coefficient without a sign is NaN too, and must stay in the equation.
    known = np.flatnonzero(~np.isnan(model.equation.estimates) | is_separated(model)).tolist()
    parts = [
        *equation_parts(model, known),
        *meaning_parts(model, interpret_model(model)),
        *variance_meaning_parts(model),
        *overall_parts(model),
    ]
    return _explanation(model, parts, [], lang)


def findings(regression: Regression, found: Interpretation) -> list[Message]:
    """Two to five statements that answer the question: the main effects, and how well the model does."""
    model = regression.estimates
    whole = list(overall_sentences(model, regression.rows.totals.weight))
    rows = Message("The model was fitted on {count} observations.", count=numerals.whole(model.nobs))
    return [*main_effects(model, found), sentences(*whole or [rows])]


def finding_parts(regression: Regression, found: Interpretation) -> list[Part]:
    """What the fit says."""
    model = regression.estimates
    return [
        *equation_parts(model, estimable_columns(regression)),
        *meaning_parts(model, found),
        *variance_meaning_parts(model),
        *overall_parts(model, regression.rows.totals.weight),
    ]


def working_parts(regression: Regression) -> list[Part]:
    """How it was calculated, with this data's numbers."""
    model = regression.estimates
    if model.path:
        return list(penalized.steps(model))
    if model.groups:
        return list(group_working.steps(model))
    if words_for(model).probability:
        return list(likelihood_working.steps(regression))
    working = linear_working if model.likelihood.is_least_squares else glm_working
    return list(working.steps(regression))


def _explanation(model: Estimates, said: list[Part], working: list[Part], lang: str | None) -> Explanation:
    parts = [Heading(Message("Findings"), 1), *warning_parts(model), *said, *note_parts(model)]
    if working:
        parts += [Heading(Message("The working"), 1), *working]
    return Explanation.of(parts, choose_language(lang))
