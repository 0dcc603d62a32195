"""What a fit's numbers mean in plain sentences, and the working behind them."""

from kaiki.estimation.records import Regression
from kaiki.language import choose_language
from kaiki.messages import Message
from kaiki.present.document import Bullets, Heading, Paragraph, Part
from kaiki.present.explain import glm_working, group_working, likelihood_working, linear_working
from kaiki.present.explain.equation import equation_parts
from kaiki.present.explain.meaning import meaning_parts
from kaiki.present.explain.overall import overall_parts
from kaiki.present.explain.variances import variance_meaning_parts
from kaiki.present.printed import Printed
from kaiki.present.summary import note_parts, warning_parts
from kaiki.present.wording import words_for


class Explanation(Printed):
    """A fit in words."""


def explain(regression: Regression, lang: str | None = None) -> Explanation:
    """The equation, each variable in the user's own names and units, and the working."""
    lang, model = choose_language(lang), regression.estimates
    parts = [
        Heading(Message("Findings"), 1),
        *warning_parts(model),
        *finding_parts(regression),
        *note_parts(model),
    ]
    if working := working_parts(regression):
        parts += [Heading(Message("The working"), 1), *working]
    return Explanation.of(parts, lang)


def findings(regression: Regression) -> list[Message]:
    """A few sentences that answer the question: the main effects, and how well the model does."""
    items = [item for part in meaning_parts(regression) if isinstance(part, Bullets) for item in part.items]
    whole = [part.text for part in overall_parts(regression.estimates) if isinstance(part, Paragraph)]
    return [text for text in (*items[:3], *whole) if isinstance(text, Message)]


def finding_parts(regression: Regression) -> list[Part]:
    """What the fit says."""
    model = regression.estimates
    return [
        *equation_parts(regression),
        *meaning_parts(regression),
        *variance_meaning_parts(model),
        *overall_parts(model),
    ]


def working_parts(regression: Regression) -> list[Part]:
    """How it was calculated, with this data's numbers."""
    if regression.estimates.groups:
        return list(group_working.steps(regression.estimates))
    if words_for(regression.estimates).probability:
        return list(likelihood_working.steps(regression))
    working = linear_working if regression.estimates.likelihood.is_least_squares else glm_working
    return list(working.steps(regression))
